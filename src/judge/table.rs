//! The verdict table of `docs/verdicts.md`, row by row.

use super::history::History;
use super::symptom::{Obstacle, Presence};
use crate::crash::{self, same_bug};
use crate::model::{Crash, CrashKind, Outcome, Verdict};

/// A verdict on one reproducer, and the builds that it rests on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub verdict: Verdict,
    pub reason: String,
    pub newest: Option<usize>,
    pub witness: Option<usize>,
    /// The builds on which the failure in question shows.
    pub streak: Vec<usize>,
    /// Where it came or went.
    pub edge: Option<Edge>,
    /// The last failure of any kind, and the first good build after it.
    pub recovery: Option<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub before: usize,
    pub after: usize,
}

pub fn find_row(history: &History) -> Row {
    let Some(newest) = history.newest() else {
        let reason = match history.observations.last_key_value() {
            Some((&build, seen)) => {
                format!("No build gave an answer; {} {}", history.name(build), seen.outcome)
            }
            None => "No working build is available".into(),
        };
        return Row { verdict: Verdict::Inconclusive, reason, ..Row::default() };
    };
    let witness = history.witness();
    let row = match history.outcome(newest) {
        Outcome::Crash { .. } => while_crashing(history, newest, witness),
        _ => while_not_crashing(history, newest, witness),
    };
    Row { newest: Some(newest), witness: row.witness.or(witness), ..row }
}

fn while_crashing(history: &History, newest: usize, witness: Option<usize>) -> Row {
    let (seen, now, streak) = (history.seen(newest), history.name(newest), history.streak(newest));
    let (fails, failed) = verbs(&seen.outcome);
    if let Some((witness, gone)) = earlier_life(history, newest, streak[0]) {
        let [crashed, good, back] = [witness, gone, streak[0]].map(|build| history.name(build));
        return Row {
            verdict: Verdict::Regressed,
            reason: format!(
                "{failed} on {crashed}, was gone on {good}, and is back with the same signature from {back}"
            ),
            witness: Some(witness),
            edge: Some(Edge { before: gone, after: streak[0] }),
            streak,
            ..Row::default()
        };
    }
    let witnessed = witness.map(|witness| history.streak(witness)).unwrap_or_default();
    if seen.is_flaky() {
        let reason = format!("{fails} in {} of {} runs on {now}", seen.failures, seen.runs);
        return Row { verdict: Verdict::Flaky, reason, streak: witnessed, ..Row::default() };
    }
    let streak = match witness {
        _ if witnessed.contains(&newest) => witnessed,
        // It came back, but the builds' order or the signature is too unsure to call that a regression.
        Some(witness) if history.crash_in_one_place(witness, newest) => streak,
        _ if history.is_witness(newest) && is_the_better_witness(history, newest, witness) => streak,
        _ => {
            let known =
                witness.map_or("reported".to_owned(), |witness| format!("on {}", history.name(witness)));
            let differs =
                what_differs(history, newest, witness).map(|what| format!(" ({what})")).unwrap_or_default();
            let reason = format!("{fails} on {now}, but not as {known}{differs}: {}", seen.outcome);
            return Row { verdict: Verdict::CrashesDifferently, reason, streak: witnessed, ..Row::default() };
        }
    };
    let first = streak[0];
    let ran_it = |&build: &usize| {
        matches!(history.outcome(build), Outcome::Ran { .. }) && history.was_good_before(build, first)
    };
    let ran = history.answered().take_while(|&build| build < first).filter(ran_it).last();
    let since = match ran {
        Some(ran) => format!(", since {} ({} ran it)", history.name(first), history.name(ran)),
        None if first < newest => format!(", as on {}", history.name(first)),
        None => String::new(),
    };
    Row {
        verdict: Verdict::Crashes,
        reason: format!("{fails} on {now}{since}: {}", seen.outcome),
        edge: ran.map(|ran| Edge { before: ran, after: first }),
        streak,
        ..Row::default()
    }
}

/// Whether `newest` is the reported crash more surely than the witness is, or than the witness could be.
fn is_the_better_witness(history: &History, newest: usize, witness: Option<usize>) -> bool {
    history.resembles_the_report(newest)
        || witness.is_some_and(|witness| history.has_assertions(witness) != history.has_assertions(newest))
}

/// Why the crash on `build` is not the witnessed one, or without a witness the reported one.
fn what_differs(history: &History, build: usize, witness: Option<usize>) -> Option<String> {
    let seen = history.outcome(build).crash()?;
    if witness.is_none() && history.is_another_bug(build) {
        return Some(match history.exposing_it(build) {
            Some(other) => {
                format!("{} shows that crash to be another: {}", history.name(other), history.outcome(other))
            }
            None => "that crash was gone before the report".into(),
        });
    }
    let known = match witness {
        Some(witness) => history.outcome(witness).crash(),
        None => history.claim.symptom.reported.first(),
    };
    Some(crash::difference(known?, seen))
}

/// A witness of the very crash that `newest` shows, and the last build between them on which it was gone.
fn earlier_life(history: &History, newest: usize, back_on: usize) -> Option<(usize, usize)> {
    let certainly_before = |later: usize| {
        history
            .answered()
            .rev()
            .filter(move |&build| build < later && history.is_certainly_older(build, later))
    };
    let gone = certainly_before(back_on)
        .find(|&build| history.was_good_before(build, back_on) && history.is_gone(build, newest))?;
    let current = history.outcome(newest).crash()?;
    let had_it = |&build: &usize| history.outcome(build).crash().is_some_and(|old| same_bug(old, current));
    let lived = certainly_before(gone).find(had_it)?;
    // What one configuration survives between two crashes of others says more about it than about LLVM.
    let is_comparable = |build: usize| history.case.timeline.in_one_series(build, gone);
    if !history.streak(lived).into_iter().chain(history.streak(back_on)).any(is_comparable) {
        return None;
    }
    // A crash may have changed its wording between the witness and its fix.
    let witness = history.streak(lived).into_iter().rev().find(|&build| history.is_witness(build))?;
    Some((witness, gone))
}

fn while_not_crashing(history: &History, newest: usize, witness: Option<usize>) -> Row {
    let streak = witness.map(|witness| history.last_streak(witness)).unwrap_or_default();
    if let Some((verdict, reason)) = short_of_an_answer(history, newest, witness) {
        return Row { verdict, reason, streak, ..Row::default() };
    }
    let (outcome, now) = (history.outcome(newest), history.name(newest));
    let (Some(witness), Some(&last_seen)) = (witness, streak.last()) else {
        let tried = history.answered().count();
        let mut reason = format!("The reported failure shows on no build tried ({tried}); {now}: {outcome}");
        let other_crash =
            history.answered().rev().find_map(|build| Some((build, what_differs(history, build, None)?)));
        reason.extend(
            other_crash.map(|(build, what)| format!(". {} crashes, but {what}", history.name(build))),
        );
        return Row { verdict: Verdict::NotReproduced, reason, ..Row::default() };
    };
    let good_after = |failure: usize| {
        let is_good = |&build: &usize| {
            history.is_certainly_older(failure, build)
                && history.is_gone(build, witness)
                && history.is_gone(build, last_seen)
        };
        Edge { before: failure, after: history.answered().find(is_good).unwrap_or(newest) }
    };
    let last_failure = history.answered().rev().find(|&build| history.outcome(build).is_failure());
    let recovery = good_after(last_failure.unwrap_or(last_seen));
    let (_, failed) = verbs(history.outcome(last_seen));
    let change =
        format!("{failed} on {}, not from {}", history.name(last_seen), history.name(recovery.after));
    let (verdict, reason) = match outcome {
        Outcome::Refused { error } => {
            (Verdict::Rejected, format!("{change}; the verifier now refuses the input: {error}"))
        }
        _ => (Verdict::Fixed, format!("{change}; {now}: {}", history.seen(newest).in_words())),
    };
    Row {
        verdict,
        reason,
        streak,
        edge: Some(good_after(last_seen)),
        recovery: Some(recovery),
        ..Row::default()
    }
}

fn gives_reported_error_without_a_pass_at_fault(history: &History, newest: usize) -> bool {
    let (Outcome::Ran { diagnostic: Some(error), .. } | Outcome::Refused { error }) = history.outcome(newest)
    else {
        return false;
    };
    let seen = Crash::new(CrashKind::InvalidIr, error);
    history.claim.symptom.reported.iter().any(|reported| crash::resembles(reported, &seen))
}

/// As "Crashes" and "Crashed".
fn verbs(outcome: &Outcome) -> (&'static str, &'static str) {
    match outcome.crash().map(|crash| crash.kind) {
        Some(CrashKind::InvalidIr) => ("Leaves invalid IR", "Left invalid IR"),
        Some(CrashKind::WrongResult) => ("Gives a wrong result", "Gave a wrong result"),
        Some(_) => ("Crashes", "Crashed"),
        None => ("Hangs", "Hung"),
    }
}

/// The rows in which the newest build does not crash, and yet does not show that the failure is absent.
fn short_of_an_answer(history: &History, newest: usize, witness: Option<usize>) -> Option<(Verdict, String)> {
    let (seen, now) = (history.seen(newest), history.name(newest));
    let inconclusive = |why: String| Some((Verdict::Inconclusive, format!("{now} {why}")));
    match (&seen.outcome, history.presence(newest, witness)) {
        (Outcome::Timeout, _) => Some((
            Verdict::Hangs,
            format!(
                "Does not finish on {now} within the limit of {:?}, even with a core to itself",
                seen.took
            ),
        )),
        (Outcome::DoesNotLoad { error }, _) if !history.predates_report(newest) => Some((
            Verdict::Outdated,
            match seen.error_after_rewriting.as_ref().filter(|&then| then != error) {
                Some(then) => {
                    format!(
                        "Does not load on {now}: {}. Rewritten, it still does not: {then}",
                        error.trim_end_matches('.')
                    )
                }
                None => format!("Does not load on {now}, and no rewrite rule mends that: {error}"),
            },
        )),
        _ if witness.is_none() && history.is_refused_rewrite(newest) => Some((
            Verdict::Outdated,
            format!("{}. No build was seen to crash on that", history.after_rewriting(newest)),
        )),
        (Outcome::InvalidIr { .. }, _) => Some((
            Verdict::Fails,
            format!("Does not crash on {now}, but leaves invalid IR: {}", seen.outcome),
        )),
        _ if witness.is_none() && gives_reported_error_without_a_pass_at_fault(history, newest) => Some((
            Verdict::NotJudged,
            format!(
                "{now} gives the reported error, but for the input and not for what a pass made of it: {}",
                seen.outcome
            ),
        )),
        (Outcome::Lacks { what }, _) => inconclusive(format!("lacks {what}")),
        (Outcome::InvalidResult { error }, _) => inconclusive(format!("gives no clear result: {error}")),
        (Outcome::OverLimit { .. }, _) => inconclusive(format!("is {}", seen.outcome)),
        (_, Presence::CannotTell(obstacle @ Obstacle::UnknownDialect(_))) => {
            Some((Verdict::Outdated, format!("{now} {obstacle}")))
        }
        _ if history.predates_report(newest) => {
            let (date, filed) = history.date_of(newest).zip(history.claim.filed)?;
            let made = if history.build(newest).date == Some(date) {
                "was built"
            } else {
                "left LLVM's main branch"
            };
            inconclusive(format!("{made} on {date}, before the report of {filed}: {}", seen.outcome))
        }
        (outcome, Presence::CannotTell(obstacle @ (Obstacle::StopsEarly | Obstacle::NoOutput))) => {
            inconclusive(format!("{obstacle}: {outcome}"))
        }
        (_, Presence::CannotTell(obstacle)) => inconclusive(obstacle.to_string()),
        (_, Presence::Present | Presence::Absent) => {
            let timeline = history.case.timeline;
            let may_be_newer = |&build: &usize| {
                !timeline.in_one_series(build, newest) && !history.is_certainly_older(build, newest)
            };
            let rival = history.answered().filter(may_be_newer).find(|&build| history.is_witness(build))?;
            inconclusive(format!(
                "does not fail, but {} does, and may be the newer of the two",
                history.name(rival)
            ))
        }
    }
}
