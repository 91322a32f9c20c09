//! What to run next for one reproducer. A pure function of its history, so it resumes anywhere.

use crate::model::{CrashKind, Outcome, Verdict};
use crate::verdict::{History, Judgement, judge};

/// Up to this many builds are all run, because a crash can come and go.
pub const FEW_BUILDS: usize = 12;
/// How many builds inside a range may fail to answer before the search ends with "unknown".
const MOST_SKIPS: usize = 8;
/// How many broken builds in a row are passed over in search of the newest that answers.
const MOST_BROKEN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Answer,
    /// Bring the build's answer up to this many ordinary runs.
    Runs(u32),
    /// Try the input in the generic form that this older build prints.
    Reprint(usize),
    /// Try the rewritten input on this older build, which crashed.
    Control(usize),
}

/// `usable` lists the builds that can be run, in order. With `run_all`, they are few and cheap.
pub fn plan(history: &History, usable: &[usize], run_all: bool) -> Vec<(usize, Need)> {
    let is_open = |build: &usize| !history.answers.contains_key(build);
    let answer = |build: usize| vec![(build, Need::Answer)];
    let newest_first =
        usable.iter().rev().take(1 + MOST_BROKEN).take_while(|&&build| history.newest() < Some(build));
    if let Some(&build) = newest_first.into_iter().find(|build| is_open(build)) {
        return answer(build);
    }
    let judgement = judge(history);
    let Some(newest) = judgement.newest else { return vec![] };
    // Older builds cannot change these verdicts, and each timeout is expensive.
    if matches!(history.outcome(newest), Outcome::Timeout | Outcome::Lacks { .. }) {
        return vec![];
    }
    if run_all && !history.subject.reports(|kind| kind == CrashKind::Hang) && usable.iter().any(is_open) {
        return usable.iter().filter(|build| is_open(build)).map(|&build| (build, Need::Answer)).collect();
    }
    if let Some(build) = look_for_witness(history, usable, judgement.witness.is_some()) {
        return answer(build);
    }
    if let Some(source) = reprint_source(history, usable, newest) {
        return vec![(newest, Need::Reprint(source))];
    }
    if let Some(build) = ranges(&judgement).find_map(|(low, high)| bisect(history, usable, low, high)) {
        return answer(build);
    }
    if let Some(crashed) = control_build(history, usable, &judgement) {
        return vec![(newest, Need::Control(crashed))];
    }
    let confirmations =
        judgement.confirmations(history).into_iter().filter(|(build, _)| usable.binary_search(build).is_ok());
    confirmations.map(|(build, runs)| (build, Need::Runs(runs))).collect()
}

/// Starts at the last build before the report and works outwards in growing steps.
fn look_for_witness(history: &History, usable: &[usize], found: bool) -> Option<usize> {
    let filed = history.subject.filed;
    let before_report = usable.iter().rposition(|&build| {
        history.builds[build].date.zip(filed).is_some_and(|(built, filed)| built <= filed)
    });
    let start = before_report.unwrap_or(0) as isize;
    // Once there is a witness, only the build that the reporter most likely had can add to it.
    let steps: &[isize] = if found { &[0] } else { &[0, 1, -1, -4, 4, -16, isize::MIN] };
    let candidates = steps.iter().filter_map(|step| usable.get(start.saturating_add(*step).max(0) as usize));
    candidates.copied().find(|build| !history.answers.contains_key(build))
}

/// The last build that loaded an input which the newest does not.
fn reprint_source(history: &History, usable: &[usize], newest: usize) -> Option<usize> {
    let answer = &history.answers[&newest];
    let worth_trying = matches!(answer.outcome, Outcome::DoesNotLoad { .. })
        && !answer.reprint_tried
        && usable.binary_search(&newest).is_ok();
    let loaded = |build: &usize| {
        matches!(history.outcome(*build), Outcome::Crash { .. } | Outcome::Ran { .. })
            && usable.binary_search(build).is_ok()
    };
    history.answered().rev().filter(|_| worth_trying).find(loaded)
}

/// The last build that crashed, where a fix rests on a rewrite which that build has not seen.
fn control_build(history: &History, usable: &[usize], judgement: &Judgement) -> Option<usize> {
    let (newest, (crashed, _)) = (judgement.newest?, judgement.edge?);
    let answer = &history.answers[&newest];
    let unchecked = judgement.verdict.is_resolved() && !answer.controlled && answer.update.is_some();
    let runnable = [newest, crashed].iter().all(|build| usable.binary_search(build).is_ok());
    (unchecked && runnable && answer.update != history.answers[&crashed].update).then_some(crashed)
}

/// The ranges to narrow, without their ends. No lower end means that the cause may be older than any build.
fn ranges(judgement: &Judgement) -> impl Iterator<Item = (Option<usize>, usize)> {
    let cause = judgement
        .streak
        .first()
        .filter(|_| judgement.verdict == Verdict::Crashes && judgement.edge.is_none());
    let edges = judgement.edge.into_iter().chain(judgement.recovery).map(|(low, high)| (Some(low), high));
    edges.chain(cause.map(|&first| (None, first)))
}

/// Whatever was run inside a range could not answer, or showed an unrelated crash; it is passed over.
fn bisect(history: &History, usable: &[usize], low: Option<usize>, high: usize) -> Option<usize> {
    let first = low.map_or(0, |low| low + 1);
    let faulty = history.builds[first..high].iter().filter(|build| build.fault.is_some()).count();
    if history.answers.range(first..high).count() >= MOST_SKIPS
        || faulty >= MOST_SKIPS && faulty * 2 > high - first
    {
        return None;
    }
    let inside = &usable
        [usable.partition_point(|&build| build < first)..usable.partition_point(|&build| build < high)];
    // Not the exact middle but the roundest index, so that all reports ask for the same few builds.
    inside
        .iter()
        .copied()
        .filter(|build| !history.answers.contains_key(build))
        .max_by_key(|build| (build + 1).trailing_zeros())
}
