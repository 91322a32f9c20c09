//! The one place that says what a report's verdict is and whether it may be believed.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use super::finding::Finding;
use super::history::History;
use super::table::Edge;
use super::{Case, Claim, Strand, Timeline, examine};
use crate::crash::{place, resembles, signature, sites, witnesses};
use crate::model::{
    Assessment, BuildId, Change, Crash, CrashKind, Doubt, Extraction, Guess, MergedFix, Observation, Suspect,
    Update, Verdict,
};

/// `cases` has one entry for each of [`Extraction::runnable`]: `None` where no channel has a working build.
pub fn assess(extraction: &Extraction, claim: &Claim, cases: &[Option<Case>]) -> Assessment {
    let mut each = cases.iter().enumerate().map(|(reproducer, case)| {
        let assessment = case.as_ref().map(|case| describe(&examine(case, claim, &case.timeline.usable)));
        Assessment { reproducer, ..assessment.unwrap_or_else(without_a_build) }
    });
    let mut counted: Vec<_> = each.by_ref().take(extraction.reproducers.len()).collect();
    if counted.iter().any(|assessment| assessment.verdict.is_live()) {
        return combine(counted);
    }
    if let Some(reason) = claim.not_judged.clone() {
        let Assessment {
            unfinished,
            channel,
            last_run_on,
            newest,
            outcome,
            runs_on_newest,
            assertions,
            update,
            ..
        } = combine(counted);
        let verdict = Verdict::NotJudged;
        return Assessment {
            verdict,
            reason,
            unfinished,
            channel,
            last_run_on,
            newest,
            outcome,
            runs_on_newest,
            assertions,
            update,
            ..Assessment::default()
        };
    }
    let (mut doubts, mut unfinished) = (vec![], false);
    for (assessment, guess) in each.zip(&extraction.guesses) {
        if assessment.witness.is_some() {
            counted.push(assessment);
        } else {
            doubts.extend(doubt_from(guess, &assessment));
            unfinished |= assessment.unfinished;
        }
    }
    let has_witness = counted.iter().any(|assessment| assessment.witness.is_some());
    doubts
        .extend((has_witness && has_unseen_trace(claim, &counted, cases)).then_some(Doubt::OtherTraceUnseen));
    doubts.extend(extraction.has_unread_input.then_some(Doubt::InputNotRun));
    let mut assessment = combine(counted);
    assessment.unfinished |= unfinished;
    if assessment.verdict.is_gone() {
        assessment.doubts.extend(doubts);
    }
    assessment
}

/// Whether the report shows several crashes, of which one has no witness.
fn has_unseen_trace(claim: &Claim, assessments: &[Assessment], cases: &[Option<Case>]) -> bool {
    let saw = |assessment: &Assessment, reported: &Crash| {
        let timeline = cases[assessment.reproducer].as_ref()?.timeline;
        let witness = &timeline.builds[timeline.position(assessment.witness.as_ref()?.id)?];
        let seen = assessment.crash.as_ref()?;
        let fits_another_better = !resembles(reported, seen)
            && claim
                .symptom
                .reported
                .iter()
                .any(|other| resembles(other, seen) && sites(other).next().is_some());
        Some(witnesses(reported, seen, witness.known_abilities()) && !fits_another_better)
    };
    let is_seen =
        |reported: &Crash| assessments.iter().any(|assessment| saw(assessment, reported) == Some(true));
    let traces: Vec<_> =
        claim.symptom.reported.iter().filter(|crash| crash.kind != CrashKind::Hang).collect();
    traces.len() > 1 && !traces.into_iter().all(is_seen)
}

fn without_a_build() -> Assessment {
    let reason = "No channel has a working build".into();
    Assessment { verdict: Verdict::Inconclusive, reason, ..Assessment::default() }
}

/// For a guess that has not been seen to fail as reported.
fn doubt_from(guess: &Guess, assessment: &Assessment) -> Option<Doubt> {
    match assessment.verdict {
        _ if assessment.unfinished => Some(Doubt::InputNotRun),
        _ if guess.is_aside => None,
        Verdict::NotReproduced => None,
        verdict if verdict.is_live() => Some(Doubt::OtherInputFails),
        _ => Some(Doubt::InputNotRun),
    }
}

/// The first row of the table that any reproducer has, and among equals the one that changed last.
fn combine(each: Vec<Assessment>) -> Assessment {
    let last_change = |assessment: &Assessment| {
        assessment.change.as_ref().map(|change| (change.after.main_date(), change.after.id))
    };
    let first = each.iter().min_by_key(|assessment| (assessment.verdict, Reverse(last_change(assessment))));
    let mut combined = first.cloned().unwrap_or_default();
    combined.unfinished = each.iter().any(|assessment| assessment.unfinished);
    // A report is only as fixed as its least sure reproducer.
    if combined.verdict.is_gone() {
        combined.doubts.extend(each.iter().flat_map(|assessment| &assessment.doubts));
    }
    combined
}

fn describe(finding: &Finding) -> Assessment {
    let Finding { history, row, .. } = finding;
    let timeline = history.case.timeline;
    let home = row.newest.map(|newest| timeline.channel_of(newest));
    let caveat = row.newest.and_then(|newest| history.answering.caveat(newest, history.case, history.claim));
    let shown =
        row.newest.filter(|&newest| history.outcome(newest).is_failure()).or(row.streak.last().copied());
    let crash = shown.and_then(|shown| history.outcome(shown).crash());
    let failing_between = |edge: Edge| {
        let between = history.answered().filter(|&build| edge.before < build && build < edge.after);
        between.filter(|&build| history.outcome(build).is_failure()).count()
    };
    let change = row.edge.map(|edge| Change {
        failing_between: failing_between(edge),
        unanswered_between: (edge.before + 1..edge.after).len() - failing_between(edge),
        before: timeline.reference(edge.before),
        after: timeline.reference(edge.after),
        outcome_before: in_words(history.seen(edge.before)),
        outcome_after: in_words(history.seen(edge.after)),
        runs_before: history.seen(edge.before).runs,
        runs_after: history.seen(edge.after).runs,
        adjacent: edge.after == edge.before + 1,
        preexisting: history.build(edge.after).preexisting
            || home.is_some_and(|home| !home.all.contains(&edge.after)),
        ..Change::default()
    });
    let assessment = Assessment {
        verdict: match row.verdict {
            Verdict::Crashes | Verdict::CrashesDifferently
                if crash.is_some_and(|crash| crash.kind.is_bad_output()) =>
            {
                Verdict::Fails
            }
            verdict => verdict,
        },
        doubts: finding.doubts.clone(),
        unfinished: !finding.needs.is_empty(),
        reason: match &caveat {
            Some(caveat) => format!("{}. {caveat}", row.reason.trim_end_matches('.')),
            None => row.reason.clone(),
        },
        caveat: caveat.clone(),
        channel: home.map(|home| home.name.clone()),
        last_run_on: home.and_then(|home| last_run_on(finding, home)),
        newest: row.newest.map(|newest| timeline.reference(newest)),
        outcome: row.newest.map(|newest| in_words(history.seen(newest))).unwrap_or_default(),
        runs_on_newest: row.newest.map_or(0, |newest| history.seen(newest).runs),
        assertions: row.newest.is_some_and(|newest| history.has_assertions(newest)),
        witness: row.witness.map(|witness| timeline.reference(witness)),
        first_good: row.recovery.map(|recovery| history.build(recovery.after).name.clone()),
        first_bad: row
            .edge
            .filter(|_| row.verdict.is_live())
            .map(|edge| history.build(edge.after).name.clone()),
        change,
        signature: shown.map(|_| signature_of(crash, history.case)),
        crash: crash.cloned(),
        crash_seen_on: shown.filter(|_| crash.is_some()).map(|shown| timeline.reference(shown)),
        update: update_of(finding),
        ..Assessment::default()
    };
    if row.verdict == Verdict::NotReproduced && finding.is_searching() {
        let reason = "The builds that might show the crash have not all been run yet".into();
        return Assessment {
            verdict: Verdict::Inconclusive,
            doubts: Default::default(),
            reason,
            ..assessment
        };
    }
    assessment
}

fn last_run_on(finding: &Finding, channel: &Strand) -> Option<BuildId> {
    let history = History {
        observations: finding.history.case.observations(finding.history.case.reproducer()),
        ..finding.history
    };
    let last = channel.all.iter().rev().find(|&&build| history.has_answer_from(build))?;
    Some(history.build(*last).id)
}

/// A signal's name alone would not let anyone recognise the crash.
fn in_words(seen: &Observation) -> String {
    let signal = seen.outcome.crash().filter(|crash| crash.kind == CrashKind::Signal);
    signal.and_then(place).unwrap_or_else(|| seen.in_words())
}

/// Where nothing tells which bug it is, the reproducer's own fingerprint keeps it from being grouped.
fn signature_of(crash: Option<&Crash>, case: &Case) -> String {
    let unknown = |what: String| format!("{what} (reproducer {})", &case.reproducer().fingerprint()[..8]);
    match crash.map(|crash| (crash, signature(crash), place(crash))) {
        Some((_, Some(signature), _)) => signature,
        Some((_, None, Some(shared_place))) => unknown(shared_place),
        Some((crash, None, None)) => unknown(format!("{}, with no backtrace", crash.headline())),
        None => unknown("a hang, with no backtrace".into()),
    }
}

/// What was run on the newest build, where that is not what the report gives.
fn update_of(finding: &Finding) -> Option<Update> {
    let (history, newest) = (&finding.history, finding.row.newest?);
    let rewrites = history.seen(newest).update.iter().flat_map(|update| update.rules.clone());
    let rules: Vec<_> = finding.stand_in.iter().map(ToString::to_string).chain(rewrites).collect();
    (!rules.is_empty()).then(|| Update { rules, reproducer: history.as_run(newest).clone() })
}

/// What the repository says about an assessment's builds.
#[derive(Debug, Default)]
pub struct GitHistory {
    pub compare_url: Option<String>,
    pub suspect: Option<Suspect>,
    pub suspect_reverted_at: Option<DateTime<Utc>>,
    /// The last merged fix, if the newest build contains it or seems to.
    pub merged_fix: Option<MergedFix>,
}

/// The second half of [`assess`], since what to look up follows from the first.
pub fn with_git_history(mut assessment: Assessment, git: GitHistory, timeline: &Timeline) -> Assessment {
    if let Some(change) = &mut assessment.change {
        (change.compare_url, change.suspect) = (git.compare_url, git.suspect);
    }
    let newest = assessment.newest.as_ref().and_then(|newest| timeline.position(newest.id));
    if let Some((newest, reverted_at)) = newest.zip(git.suspect_reverted_at)
        && assessment.verdict.is_resolved()
        && !timeline.builds[newest].is_newer_than(reverted_at)
    {
        assessment.doubts.insert(Doubt::FixReverted);
    }
    let still_crashes = assessment.shows_reported_failure() && assessment.runs_on_newest > 0;
    if let Some(merged) = git.merged_fix.filter(|_| still_crashes) {
        assessment.doubts.extend((!merged.certain).then_some(Doubt::FixMayBeMissing));
        assessment.doubts.extend(assessment.update.is_some().then_some(Doubt::Rewritten));
        assessment.failed_fix = Some(merged);
    }
    assessment
}
