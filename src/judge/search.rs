//! Which builds a reproducer has yet to be run on. It follows from the history alone, so it resumes anywhere.

use super::history::History;
use super::table::Row;
use crate::model::{Outcome, Verdict};

/// Up to this many builds are all run, because a crash can come and go.
const FEW_BUILDS: usize = 12;
/// How many builds inside a range may fail to answer before the search ends with "unknown".
const MOST_SKIPS: usize = 8;
/// How many broken builds in a row are passed over in search of the newest that answers.
const MOST_BROKEN: usize = 3;

pub fn next_builds(history: &History, row: &Row) -> Vec<usize> {
    let is_open = |build: &usize| !history.observations.contains_key(build);
    let newer = history.runnable.iter().copied().rev().take_while(|&build| row.newest < Some(build));
    let made_on = history.made_on.filter(|&build| history.can_run(build));
    if let Some(build) = newer.take(1 + MOST_BROKEN).chain(made_on).find(is_open) {
        return vec![build];
    }
    // Older builds cannot change these verdicts, and each timeout is expensive.
    if row
        .newest
        .is_none_or(|newest| matches!(history.outcome(newest), Outcome::Timeout | Outcome::Lacks { .. }))
    {
        return vec![];
    }
    let timeline = history.case.timeline;
    let has_few_builds = timeline.usable.len() <= FEW_BUILDS && !timeline.is_compiled;
    let mut not_run = history.runnable.iter().copied().filter(is_open);
    if has_few_builds && !history.claim.symptom.is_a_hang() {
        return not_run.collect();
    }
    // A hang is looked for one build at a time, and only until it is found.
    let any_other = || not_run.next_back().filter(|_| has_few_builds && row.witness.is_none());
    let narrowing = || ranges(row).find_map(|(low, high)| bisect(history, low, high));
    look_for_witness(history, row.witness.is_some())
        .or_else(narrowing)
        .or_else(any_other)
        .into_iter()
        .collect()
}

/// Starts at the last build before the report and works outwards in growing steps.
fn look_for_witness(history: &History, found: bool) -> Option<usize> {
    let builds = history.runnable;
    let start = builds.iter().rposition(|&build| history.existed_when_filed(build)).unwrap_or(0);
    // Once there is a witness, only the build that the reporter most likely had can add to it.
    let steps: &[isize] = if found { &[0] } else { &[0, 1, -1, -4, 4, -16, isize::MIN] };
    let candidates = steps.iter().filter_map(|step| builds.get(start.saturating_add_signed(*step)));
    candidates.copied().find(|build| !history.observations.contains_key(build))
}

/// The ranges to narrow, without their ends. No lower end means that the cause may be older than any build.
fn ranges(row: &Row) -> impl Iterator<Item = (Option<usize>, usize)> {
    let cause = row.streak.first().filter(|_| row.verdict == Verdict::Crashes && row.edge.is_none());
    let edges = row.edge.into_iter().chain(row.recovery).map(|edge| (Some(edge.before), edge.after));
    edges.chain(cause.map(|&first| (None, first)))
}

/// Whatever was run inside a range could not answer, or showed an unrelated crash; it is passed over.
fn bisect(history: &History, low: Option<usize>, high: usize) -> Option<usize> {
    let first = low.map_or(0, |low| low + 1);
    let faulty =
        history.case.timeline.builds[first..high].iter().filter(|build| build.fault.is_some()).count();
    let mostly_faulty = faulty >= MOST_SKIPS && faulty * 2 > high - first;
    if mostly_faulty || history.observations.range(first..high).count() >= MOST_SKIPS {
        return None;
    }
    let position = |limit: usize| history.runnable.partition_point(|&build| build < limit);
    let inside = history.runnable[position(first)..position(high)].iter().copied();
    // Not the exact middle but the roundest position, so that all reports ask for the same few builds.
    inside
        .filter(|build| !history.observations.contains_key(build))
        .max_by_key(|build| (build + 1).trailing_zeros())
}
