//! An error on the newest build may only stand in the way of the crash. Stand-ins get past it.
//!
//! A stand-in has a history of its own, which is judged like any other. This file says when one is
//! needed, and when its finding replaces the reproducer's.

use std::cmp::Ordering;

use super::answering::find_answering;
use super::checks::check;
use super::finding::{Finding, Need, Stage};
use super::history::History;
use super::reprinting::with_reprint;
use super::respelling::with_respelling;
use super::{Case, Claim};
use crate::model::{CrashKind, Doubt, Job, StandIn, StandInKind, Verdict};
use crate::rewrite::passes;

/// The verdict on one reproducer, its doubts, and the work that remains on the `runnable` builds.
pub fn examine<'a>(case: &'a Case<'a>, claim: &'a Claim, runnable: &'a [usize]) -> Finding<'a> {
    let reproducer = case.reproducer();
    let observations = case.observations(reproducer);
    let answering = find_answering(case, claim, runnable);
    let own = check(History { case, claim, reproducer, observations, runnable, answering, made_on: None });
    let own = with_respelling(own);
    match reason_to_cut_down(&own) {
        Some(reason) => with_cut_down(&own, with_reprint(own.clone()), reason),
        None => with_reprint(own),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ReasonToCutDown {
    /// The crash has given way to an error.
    Error,
    /// It ends well, but an earlier pass may now take away what the crashing one tripped over.
    SeveralPasses,
    /// It is back after an error on this build, which may only have hidden it.
    BackAfterError(usize),
}

fn reason_to_cut_down(own: &Finding) -> Option<ReasonToCutDown> {
    let (history, row) = (&own.history, &own.row);
    // Cutting a program down changes what it should print.
    history.outcome(*row.streak.last()?).crash().filter(|crash| crash.kind != CrashKind::WrongResult)?;
    match row.verdict {
        Verdict::Regressed => {
            let gone = row.edge?.before;
            history.outcome(gone).is_an_error().then_some(ReasonToCutDown::BackAfterError(gone))
        }
        verdict if verdict == Verdict::Outdated || history.outcome(row.newest?).is_an_error() => {
            Some(ReasonToCutDown::Error)
        }
        Verdict::Fixed => passes::has_several(history.reproducer).then_some(ReasonToCutDown::SeveralPasses),
        _ => None,
    }
}

/// `current` is `own`, or the finding of its reprint.
fn with_cut_down<'a>(own: &Finding<'a>, mut current: Finding<'a>, reason: ReasonToCutDown) -> Finding<'a> {
    let history = own.history;
    let tells_of_a_change =
        current.row.verdict.is_resolved() || matches!(reason, ReasonToCutDown::BackAfterError(_));
    if current.row.verdict.is_live() && !tells_of_a_change {
        return current;
    }
    let stand_in = find(&history, StandInKind::CutDown, &own.row.streak);
    let Some(cut) = stand_in.and_then(|stand_in| check_stand_in(own, stand_in)).map(with_reprint) else {
        let crashing = own.best_crash().filter(|&(.., is_reported)| is_reported && stand_in.is_none());
        if let Some((build, of, crash, _)) = crashing {
            current.ask(
                Stage::CrossCheck,
                Need::CutDown { build, of: of.clone().into(), crash: crash.clone().into() },
            );
        }
        let matters = reason != ReasonToCutDown::SeveralPasses || crashing.is_some();
        current.doubt_if(tells_of_a_change && matters, Doubt::NotCutDown);
        return current;
    };
    current.ask_like(&cut, Stage::CrossCheck);
    let is_whole = stand_in.is_some_and(|stand_in| !stand_in.unfinished);
    match reason {
        ReasonToCutDown::Error => after_error(own, current, cut, is_whole),
        ReasonToCutDown::SeveralPasses => {
            current.doubt_if(cut.row.verdict.is_live(), Doubt::CutDownStillFails);
            current.doubt_if(cut.is_searching(), Doubt::NotCutDown);
            current
        }
        ReasonToCutDown::BackAfterError(gone) => after_regression(current, cut, gone),
    }
}

fn after_error<'a>(
    own: &Finding<'a>,
    mut current: Finding<'a>,
    mut cut: Finding<'a>,
    is_whole: bool,
) -> Finding<'a> {
    let same_crash_lives = matches!(cut.row.verdict, Verdict::Crashes | Verdict::Flaky | Verdict::Regressed);
    let tells_of_the_fix = cut.row.verdict.is_resolved()
        && match cut.row.streak.last().cmp(&own.row.streak.last()) {
            Ordering::Greater => true,
            Ordering::Equal => current.row.verdict == Verdict::Outdated && ran_before_it_went_stale(own),
            Ordering::Less => false,
        };
    if cut.row.witness.is_some() && (same_crash_lives || tells_of_the_fix) {
        cut.doubt_if(tells_of_the_fix, Doubt::Rewritten);
        cut.ask_like(own, Stage::Search);
        if let Some(newest) = own.row.newest.filter(|_| same_crash_lives) {
            cut.row.reason +=
                &format!(" (once cut down; as reported it stops with {})", own.history.outcome(newest));
        }
        return cut;
    }
    if current.row.verdict.is_resolved() {
        if cut.row.verdict.is_resolved() && is_whole {
            // The stand-in begins at the failing pass, so it shows what the reproducer may not reach.
            current.doubts.remove(&Doubt::PassNotReached);
            current.doubts.extend(&cut.doubts);
            current.ask_like(&cut, Stage::Confirm);
        } else if cut.row.verdict.is_live() {
            current.doubt(Doubt::CutDownStillFails);
        } else {
            current.doubt(Doubt::NotCutDown);
        }
    }
    current
}

/// What was cut away may set off the same crash, and outlive the fix for what was kept. A clean run of the whole rules that out.
fn ran_before_it_went_stale(own: &Finding) -> bool {
    let history = own.history;
    let Some(failing) = history.answered().rev().find(|&build| history.outcome(build).is_failure()) else {
        return false;
    };
    let ran_the_same = |build: usize| {
        history.is_gone(build, failing)
            && !history.outcome(build).is_an_error()
            && history.as_run(build) == history.as_run(failing)
    };
    own.row.newest.is_some_and(|newest| history.outcome(newest).is_an_error())
        && history.answered().filter(|&build| history.is_certainly_older(failing, build)).any(ran_the_same)
}

fn after_regression<'a>(mut current: Finding<'a>, mut cut: Finding<'a>, gone: usize) -> Finding<'a> {
    match cut.history.observations.get(&gone).map(|seen| &seen.outcome) {
        Some(outcome) if outcome.is_good() => {}
        Some(outcome) if outcome.is_failure() => {
            let now = current.row.newest.map(|newest| current.history.name(newest)).unwrap_or_default();
            let reason =
                format!("Crashes on {now}; an error only hid that on {}", current.history.name(gone));
            current.overrule_once_checked(Verdict::Crashes, reason);
        }
        _ => {
            cut.ask_for_runs(Stage::CrossCheck, gone, 1);
            current.ask_like(&cut, Stage::CrossCheck);
            current.doubt(Doubt::NotCutDown);
        }
    }
    current
}

/// A stand-in that was made on one of `builds`, from the reproducer as it is run there today.
pub(super) fn find<'a>(history: &History<'a>, kind: StandInKind, builds: &[usize]) -> Option<&'a StandIn> {
    let fits = |stand_in: &&StandIn| {
        let made_on = history.case.timeline.position(stand_in.made_on).filter(|build| builds.contains(build));
        stand_in.kind == kind
            && made_on.is_some_and(|build| Job::new(history.as_run(build).clone()).id() == stand_in.made_from)
    };
    history.case.evidence().stand_ins.iter().rev().find(fits)
}

pub(super) fn check_stand_in<'a>(parent: &Finding<'a>, stand_in: &'a StandIn) -> Option<Finding<'a>> {
    let (case, reproducer) = (parent.history.case, stand_in.reproducer.as_ref()?);
    let made_on = case.timeline.position(stand_in.made_on);
    let history =
        History { reproducer, observations: case.observations(reproducer), made_on, ..parent.history };
    Some(Finding { stand_in: [parent.stand_in.as_slice(), &[stand_in.kind]].concat(), ..check(history) })
}
