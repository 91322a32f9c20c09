//! The verdict table, row by row.

use super::{CONFIRMATION_RUNS, History};
use crate::crash::{same_bug, signature};
use crate::model::{Change, CrashKind, Finding, Outcome, Verdict};

/// A verdict on one reproducer, with builds named by their index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub newest: Option<usize>,
    pub witness: Option<usize>,
    /// The builds on which the failure in question shows.
    pub streak: Vec<usize>,
    /// The two builds between which it came or went.
    pub edge: Option<(usize, usize)>,
    /// The last failure of any kind, and the first good build after it.
    pub recovery: Option<(usize, usize)>,
}

pub fn judge(history: &History) -> Judgement {
    let Some(newest) = history.newest() else {
        let broken = history.answers.iter().next_back();
        let why = broken.map(|(&build, answer)| {
            format!("No build gave an answer; {} {}", history.builds[build].name, answer.outcome)
        });
        return Judgement {
            verdict: Verdict::Inconclusive,
            reason: why.unwrap_or("No working build is available".into()),
            ..Judgement::default()
        };
    };
    let witness = history.witness();
    let streak = witness.map(|witness| history.streak(witness)).unwrap_or_default();
    let mut judgement = Judgement { newest: Some(newest), witness, streak, ..Judgement::default() };
    (judgement.verdict, judgement.reason) = match history.outcome(newest) {
        Outcome::Crash { .. } => while_crashing(history, newest, &mut judgement),
        _ => while_not_crashing(history, newest, &mut judgement),
    };
    judgement
}

fn while_crashing(history: &History, newest: usize, judgement: &mut Judgement) -> (Verdict, String) {
    let name = |build: usize| &history.builds[build].name;
    let (answer, now) = (&history.answers[&newest], name(newest));
    let current = history.streak(newest);
    if let Some((witness, gone)) = earlier_life(history, newest, current[0]) {
        let reason = format!(
            "Crashed on {}, was gone on {}, and is back with the same signature from {}",
            name(witness),
            name(gone),
            name(current[0])
        );
        *judgement = Judgement {
            witness: Some(witness),
            edge: Some((gone, current[0])),
            streak: current,
            ..judgement.clone()
        };
        return (Verdict::Regressed, reason);
    }
    if answer.is_flaky() {
        return (Verdict::Flaky, format!("Crashes in {} of {} runs on {now}", answer.failures, answer.runs));
    }
    if !judgement.streak.contains(&newest) {
        let known =
            judgement.witness.map_or("reported".to_owned(), |witness| format!("on {}", name(witness)));
        return (
            Verdict::CrashesDifferently,
            format!("Crashes on {now}, but not as {known}: {}", answer.outcome),
        );
    }
    let first = judgement.streak[0];
    let ran = history
        .answered()
        .rev()
        .find(|&build| build < first && matches!(history.outcome(build), Outcome::Ran { .. }));
    judgement.edge = ran.map(|ran| (ran, first));
    let since = match ran {
        Some(ran) => format!(", since {} ({} ran it)", name(first), name(ran)),
        None if first < newest => format!(", as on {}", name(first)),
        None => String::new(),
    };
    (Verdict::Crashes, format!("Crashes on {now}{since}: {}", answer.outcome))
}

/// A witness of the very crash that `newest` shows, and the last build between them on which it was gone.
fn earlier_life(history: &History, newest: usize, back_on: usize) -> Option<(usize, usize)> {
    let crash = |build: usize| history.outcome(build).crash();
    let matches = |build: usize| crash(build).zip(crash(newest)).is_some_and(|(old, new)| same_bug(old, new));
    let gone = history.answered().rev().find(|&build| build < back_on && history.is_gone(build, newest))?;
    let lived = history.answered().rev().find(|&build| build < gone && matches(build))?;
    // A crash may have changed its wording between the witness and its fix.
    history
        .streak(lived)
        .into_iter()
        .rev()
        .find(|&build| history.is_witness(build))
        .map(|witness| (witness, gone))
}

fn while_not_crashing(history: &History, newest: usize, judgement: &mut Judgement) -> (Verdict, String) {
    let name = |build: usize| &history.builds[build].name;
    let (outcome, now, witness) = (history.outcome(newest), name(newest), judgement.witness);
    let inconclusive = |why: String| (Verdict::Inconclusive, format!("{now} {why}"));
    match outcome {
        Outcome::Timeout => {
            return (
                Verdict::Hangs,
                format!("Does not finish on {now} within the time limit, even when run alone"),
            );
        }
        Outcome::DoesNotLoad { error } => {
            return (
                Verdict::Outdated,
                format!("Does not load on {now}, and no rewrite rule mends that: {error}"),
            );
        }
        Outcome::Lacks { what } => return inconclusive(format!("lacks {what}")),
        Outcome::InvalidResult { error } => return inconclusive(format!("gives an invalid result: {error}")),
        Outcome::OverLimit { .. } => return inconclusive(format!("is {outcome}")),
        _ => {}
    }
    if let Some(dialect) = witness.and_then(|witness| history.vanished_dialect(newest, witness)) {
        return (
            Verdict::Outdated,
            format!("{now} no longer knows the {dialect} dialect and lets its ops through unchecked"),
        );
    }
    if let Some((built, filed)) =
        history.builds[newest].date.zip(history.subject.filed).filter(|(built, filed)| built < filed)
    {
        return inconclusive(format!("was built on {built}, before the report of {filed}"));
    }
    if let Some(why) = history.blind_spot(newest, witness) {
        return inconclusive(why);
    }
    let Some(witness) = witness else {
        let tried = history.answered().count();
        return (
            Verdict::NotReproduced,
            format!("The reported failure shows on no build tried ({tried}); {now}: {outcome}"),
        );
    };
    let good_after = |failure: usize| {
        let good = |&build: &usize| {
            build > failure
                && history.outcome(build).is_good()
                && history.vanished_dialect(build, witness).is_none()
        };
        (failure, history.answered().find(good).unwrap_or(newest))
    };
    // After a regression it is the latest life of the bug that ended.
    let crash = |build: usize| history.outcome(build).crash();
    let same = |&build: &usize| crash(build).zip(crash(witness)).is_some_and(|(a, b)| same_bug(a, b));
    judgement.streak = history.streak(history.answered().rev().find(same).unwrap_or(witness));
    let last_seen = judgement.streak[judgement.streak.len() - 1];
    let recovery = good_after(
        history.answered().rev().find(|&build| history.outcome(build).is_failure()).unwrap_or(last_seen),
    );
    (judgement.edge, judgement.recovery) = (Some(good_after(last_seen)), Some(recovery));
    let failed = if *history.outcome(last_seen) == Outcome::Timeout { "Hung" } else { "Crashed" };
    let (before, after) = (name(last_seen), name(recovery.1));
    match outcome {
        Outcome::Refused { error } => (
            Verdict::Rejected,
            format!("{failed} on {before}, not from {after}; the verifier now refuses the input: {error}"),
        ),
        _ => (Verdict::Fixed, format!("{failed} on {before}, not from {after}; {now}: {outcome}")),
    }
}

impl Judgement {
    /// The build nearest to the edge on which the failure can be run again, or has been.
    fn failing_side(&self, history: &History) -> Option<usize> {
        let repeatable =
            |&&build: &&usize| history.builds[build].usable() || history.runs(build) >= CONFIRMATION_RUNS;
        let (before, after) = self.edge?;
        Some(match self.verdict {
            Verdict::Regressed => self.streak.iter().find(repeatable).copied().unwrap_or(after),
            _ => self.streak.iter().rev().find(repeatable).copied().unwrap_or(before),
        })
    }

    /// The runs, by build, that must back this verdict before the bot may say it.
    pub fn confirmations(&self, history: &History) -> Vec<(usize, u32)> {
        let (failing, good) = match (self.verdict, self.failing_side(history).zip(self.edge), self.recovery) {
            (Verdict::Regressed, Some((failing, (gone, _))), _) => (failing, vec![gone]),
            (Verdict::Fixed | Verdict::Rejected, Some((failing, (_, gone))), Some((_, first_good))) => {
                (failing, vec![gone, first_good])
            }
            // A crash that only sometimes shows must not pass for one that was fixed long ago.
            (Verdict::NotReproduced, ..)
                if history.answered().all(|build| history.runs(build) < CONFIRMATION_RUNS) =>
            {
                return self.newest.map(|newest| (newest, CONFIRMATION_RUNS)).into_iter().collect();
            }
            _ => return vec![],
        };
        let clean_runs = history.clean_runs_needed(failing);
        let mut wanted: Vec<_> =
            good.into_iter().map(|build| (build, clean_runs)).chain([(failing, CONFIRMATION_RUNS)]).collect();
        wanted.retain(|&(build, runs)| history.runs(build) < runs);
        if self.verdict.is_resolved() && !wanted.is_empty() {
            wanted.extend(
                self.newest
                    .filter(|&newest| history.runs(newest) < clean_runs)
                    .map(|newest| (newest, clean_runs)),
            );
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    pub fn into_finding(self, history: &History) -> Finding {
        let build = |index: usize| &history.builds[index];
        let reproducer = &history.subject.reproducer;
        let shown = self.newest.filter(|_| self.verdict.is_live()).or(self.streak.last().copied());
        let crash = shown.and_then(|shown| history.outcome(shown).crash());
        // Without a place in the code, nothing says that another reproducer has the same bug.
        let own_signature = |what: String| {
            format!("{what}, with no backtrace (reproducer {})", &reproducer.fingerprint()[..8])
        };
        // A signal's name alone would not let anyone recognise the crash.
        let describe = |index: usize| {
            let signal = history.outcome(index).crash().filter(|crash| crash.kind == CrashKind::Signal);
            signal.and_then(signature).unwrap_or_else(|| history.outcome(index).to_string())
        };
        let change = self.edge.map(|(before, after)| Change {
            before: build(before).reference(),
            after: build(after).reference(),
            outcome_before: describe(before),
            outcome_after: describe(after),
            runs_before: history.runs(before),
            runs_after: history.runs(after),
            confirmed: self.verdict != Verdict::Crashes
                && self.confirmations(history).is_empty()
                && self.failing_side(history).is_some_and(|failing| !history.answers[&failing].forked),
            adjacent: after == before + 1,
            preexisting: build(after).preexisting,
            ..Change::default()
        });
        Finding {
            verdict: self.verdict,
            newest: self.newest.map(|newest| build(newest).reference()),
            outcome: self.newest.map(describe).unwrap_or_default(),
            assertions: self.newest.is_some_and(|newest| build(newest).has_assertions()),
            witness: self.witness.map(|witness| build(witness).reference()),
            first_good: self.recovery.map(|(_, good)| build(good).name.clone()),
            first_bad: self.edge.filter(|_| self.verdict.is_live()).map(|(_, bad)| build(bad).name.clone()),
            change,
            signature: shown.map(|_| match crash {
                Some(crash) => signature(crash).unwrap_or_else(|| own_signature(crash.headline())),
                None => own_signature(crate::model::Crash::new(CrashKind::Hang, "").headline()),
            }),
            crash: crash.cloned(),
            update: self.newest.and_then(|newest| history.answers[&newest].update.clone()),
            reason: self.reason,
            ..Finding::default()
        }
    }
}

/// A report's finding from those of its reproducers: the first row that any has.
pub fn combine(findings: Vec<Finding>) -> Option<Finding> {
    let all_confirmed =
        findings.iter().all(|finding| finding.change.as_ref().is_none_or(|change| change.confirmed));
    let rewritten = findings.iter().any(|finding| finding.update.is_some());
    let all_checked = findings.iter().all(|finding| finding.assertions);
    let in_step =
        findings.iter().all(|a| findings.iter().all(|b| a.channel != b.channel || a.newest == b.newest));
    // Among equals, the one that speaks most cautiously, and then the one that changed last.
    let last_change = |finding: &Finding| {
        std::cmp::Reverse(finding.change.as_ref().map(|change| (change.after.date, change.after.id)))
    };
    let numbered =
        findings.into_iter().enumerate().map(|(reproducer, finding)| Finding { reproducer, ..finding });
    let cautious = |finding: &Finding| {
        (finding.verdict, finding.verdict.is_resolved() && rewritten && finding.update.is_none())
    };
    let mut first = numbered.min_by_key(|finding| (cautious(finding), last_change(finding)))?;
    if let Some(change) = first.change.as_mut().filter(|_| first.verdict.is_resolved()) {
        // What is said of one reproducer must not cover up a doubt about another.
        change.confirmed = all_confirmed && in_step && rewritten == first.update.is_some();
        first.assertions = all_checked;
    }
    Some(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::BuildRef;

    #[test]
    fn a_fix_is_only_as_sure_as_its_weakest_reproducer() {
        let change = Some(Change { confirmed: true, ..Change::default() });
        let sure = Finding { verdict: Verdict::Fixed, assertions: true, change, ..Finding::default() };
        let with = |other: Finding| {
            let both = combine(vec![sure.clone(), other]).unwrap();
            (both.assertions, both.change.unwrap().confirmed)
        };
        assert_eq!(with(sure.clone()), (true, true));
        assert_eq!(with(Finding { assertions: false, ..sure.clone() }), (false, true));
        assert_eq!(with(Finding { newest: Some(BuildRef::default()), ..sure.clone() }), (true, false));
    }
}
