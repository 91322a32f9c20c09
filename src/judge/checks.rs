//! What a verdict must be backed by. Each check that fails is a doubt, and asks for the runs that may settle it.

use std::collections::BTreeSet;

use super::control::{Control, control};
use super::failing_pass::reaches_failing_pass;
use super::finding::{Finding, Need, Stage};
use super::history::History;
use super::ignored_attributes::{Ignored, has_renumbered_kind, ignored_attributes};
use super::search::next_builds;
use super::table::{Edge, find_row};
use crate::model::{Doubt, Outcome, Verdict};
use crate::rewrite::passes;

/// Runs on each side of a change, and of a failure that shows nowhere.
const REPEATS: u32 = 10;
/// Clean runs that make a fix sure: a crash in one run of ten gets through them once in 37,000 times.
const CLEAN_RUNS: u32 = 100;
/// A failure that would take more than this to rule out stays in doubt.
const MOST_CLEAN_RUNS: u32 = 1000;
/// The accepted chance that a crash which was seen to be rare passes for fixed.
const MISS_CHANCE: f64 = 0.001;

/// The verdict on one history, without a look at any stand-in.
pub fn check(history: History) -> Finding {
    let row = find_row(&history);
    let mut finding = Finding { history, stand_in: vec![], row, doubts: BTreeSet::new(), needs: vec![] };
    if history.claim.not_judged.is_some() && history.is_up_to_date() && !finding.row.verdict.is_live() {
        return finding;
    }
    for build in next_builds(&history, &finding.row) {
        finding.ask_for_runs(Stage::Search, build, 1);
    }
    let Some(newest) = finding.row.newest else { return finding };
    let is_old = history.answering.far_newer_than(newest, history.case).is_some();
    finding.doubt_if(is_old && finding.row.verdict != Verdict::Inconclusive, Doubt::OldBuild);
    match (finding.row.verdict, finding.row.edge) {
        (Verdict::Fixed | Verdict::Rejected, Some(edge)) => finding.check_fix(newest, edge),
        (Verdict::Regressed, Some(edge)) => finding.check_regression(newest, edge),
        (Verdict::NotReproduced, _) => finding.check_absence(newest),
        (Verdict::Crashes | Verdict::Flaky, _) => finding.check_live_crash(newest),
        _ => {}
    }
    finding
}

impl Finding<'_> {
    pub(super) fn doubt(&mut self, doubt: Doubt) {
        self.doubts.insert(doubt);
    }

    pub(super) fn doubt_if(&mut self, holds: bool, doubt: Doubt) {
        self.doubts.extend(holds.then_some(doubt));
    }

    fn check_fix(&mut self, newest: usize, edge: Edge) {
        let history = self.history;
        let failing = self.repeatable(self.row.streak.iter().rev()).unwrap_or(edge.before);
        if has_renumbered_kind(&history, failing, newest) {
            let reason = format!(
                "The input gives a kind of reduction by its number, which means another kind on {} than on {}",
                history.name(newest),
                history.name(failing)
            );
            self.overrule(Verdict::Outdated, reason);
            return;
        }
        if history.seen(newest).update.is_some() {
            match control(&history, failing, newest) {
                Ok(Control::SameFailure) => {}
                Ok(Control::Untested)
                    if history.lost_a_pass(newest, failing)
                        || history.is_refused_rewrite(newest)
                            && !self.is_refused_as_it_stands(failing, newest) =>
                {
                    let reason = format!(
                        "{}. {}, which failed, cannot load that",
                        history.after_rewriting(newest),
                        history.name(failing)
                    );
                    self.overrule(Verdict::Outdated, reason);
                    return;
                }
                Ok(Control::Untested) => self.doubt(Doubt::RewriteUntested),
                // What the verifier now objects to is just what set the crash off.
                Ok(Control::TriggerRemoved) if let Some(error) = history.error_before_repair(newest) => {
                    self.row.verdict = Verdict::Rejected;
                    self.row.reason = format!(
                        "Crashed on {}; the verifier now refuses the input: {error}. Repaired, it crashes on neither build",
                        history.name(failing)
                    );
                }
                Ok(Control::TriggerRemoved) => {
                    let reason = format!(
                        "{}, but then does not fail on {} either",
                        history.after_rewriting(newest),
                        history.name(failing)
                    );
                    self.overrule(Verdict::Outdated, reason);
                    return;
                }
                Err(need) => {
                    self.doubt(Doubt::RewriteUntested);
                    self.ask(Stage::CrossCheck, need);
                }
            }
        }
        let first_good = self.row.recovery.map_or(edge.after, |recovery| recovery.after);
        self.check_newest(newest);
        self.doubt_if(
            history.predates_report(first_good) || history.was_gone_before_the_report(edge.before),
            Doubt::GoneBeforeReport,
        );
        self.doubt_if(history.has_only_a_remote_witness(), Doubt::WitnessDiffers);
        self.check_failure_repeats(failing);
        // A hang cannot be cut down, so nothing shows that an error or an earlier pass does not just hide it.
        let may_be_hidden = history.outcome(newest).is_an_error() || passes::has_several(history.reproducer);
        self.doubt_if(*history.outcome(failing) == Outcome::Timeout && may_be_hidden, Doubt::NotCutDown);

        // The clean runs may be on an earlier build, if nothing speaks against it that does not against the newest.
        let against_newest = self.objections_to(newest);
        let hides_less =
            |build: usize| !history.outcome(build).is_an_error() || history.outcome(newest).is_an_error();
        let may_prove = |build: usize| {
            build > self.row.recovery.map_or(edge.before, |recovery| recovery.before)
                && history.is_gone(build, failing)
                && !history.predates_report(build)
                && hides_less(build)
                && self.objections_to(build).is_subset(&against_newest)
        };
        let proof = self.build_with_enough_clean_runs(may_prove);
        self.doubts.extend(against_newest);
        if proof.is_none() {
            self.ask_for_clean_runs(newest);
        }
        for build in [edge.after, first_good] {
            self.ask_for_repeats(build);
        }
        let reached = reaches_failing_pass(&history, failing, proof.unwrap_or(newest));
        self.doubt_if(reached != Ok(true), Doubt::PassNotReached);
        if let Err(need) = reached {
            self.ask(Stage::Confirm, need);
        }
        self.check_attributes(failing, proof.unwrap_or(newest));
    }

    fn check_attributes(&mut self, failing: usize, good: usize) {
        let history = self.history;
        match ignored_attributes(&history, failing, good) {
            Ok(Ignored::Harmless) => {}
            Ok(Ignored::Trigger(names)) => {
                let reason = format!(
                    "{} ignores the attribute `{}`, without which {} does not fail either",
                    history.name(good),
                    names.join("`, `"),
                    history.name(failing)
                );
                self.overrule_once_checked(Verdict::Outdated, reason);
            }
            Ok(Ignored::MayBeTrigger) => self.doubt(Doubt::AttributeIgnored),
            Err(need) => {
                self.doubt(Doubt::AttributeIgnored);
                self.ask(Stage::CrossCheck, need);
            }
        }
    }

    /// Whether some build gives the same refusal for the input as reported or as it crashed. The rewrite is then not to blame.
    fn is_refused_as_it_stands(&self, failing: usize, newest: usize) -> bool {
        let history = self.history;
        let stands = |build: usize| {
            history.seen(build).update.is_none() || history.as_run(build) == history.as_run(failing)
        };
        history.answered().any(|build| stands(build) && history.outcome(build) == history.outcome(newest))
    }

    fn check_regression(&mut self, newest: usize, edge: Edge) {
        let history = self.history;
        self.check_failure_repeats(self.repeatable(self.row.streak.iter()).unwrap_or(edge.after));
        let gone_update = &history.seen(edge.before).update;
        self.doubt_if(gone_update.is_some() && *gone_update != history.seen(newest).update, Doubt::Rewritten);

        let earlier_failure =
            history.answered().rev().find(|&build| build < edge.before && history.is_witness(build));
        let was_gone = |build: usize| {
            Some(build) > earlier_failure && build <= edge.before && history.was_good_before(build, newest)
        };
        if self.build_with_enough_clean_runs(was_gone).is_none() {
            let runnable = history.answered().rev().find(|&build| was_gone(build) && history.can_run(build));
            self.ask_for_clean_runs(runnable.unwrap_or(edge.before));
        }
        self.ask_for_repeats(edge.before);
    }

    /// A crash that only sometimes shows must not pass for one that was fixed long ago.
    fn check_absence(&mut self, newest: usize) {
        let history = self.history;
        self.doubt(Doubt::NoWitness);
        self.check_newest(newest);
        if history.answered().all(|build| history.seen(build).runs < REPEATS) {
            self.doubt(Doubt::TooFewRuns);
            self.ask_for_runs(Stage::Confirm, newest, REPEATS);
        }
    }

    fn check_live_crash(&mut self, newest: usize) {
        let history = self.history;
        let in_its_series = |&build: &usize| history.case.timeline.in_one_series(build, newest);
        let last_good =
            history.answered().rev().filter(in_its_series).find(|&build| history.is_gone(build, newest));
        self.doubt_if(
            last_good.is_some_and(|good| !history.is_certainly_older(good, newest)),
            Doubt::OrderUncertain,
        );
        // That a merged fix did not help is announced, and so must be seen.
        if history.claim.has_merged_fix {
            self.ask_for_runs(Stage::Search, newest, 1);
        }
    }

    fn check_newest(&mut self, newest: usize) {
        let history = self.history;
        self.doubt_if(!history.has_assertions(newest), Doubt::NoAssertions);
        self.doubt_if(history.seen(newest).update.is_some(), Doubt::Rewritten);
        self.doubt_if(!history.is_up_to_date(), Doubt::NewestNotRun);
    }

    /// Why clean runs on this build would not settle the matter.
    fn objections_to(&self, build: usize) -> BTreeSet<Doubt> {
        let (history, claim) = (&self.history, self.history.claim);
        let predates = |time: Option<_>| time.is_some_and(|time| !history.build(build).is_newer_than(time));
        let mut failures = history.answered().filter(|&other| history.seen(other).failures > 0);
        let objections = [
            (predates(claim.reopened_at), Doubt::Reopened),
            (predates(claim.fix_reverted_at), Doubt::FixReverted),
            (!history.has_assertions(build), Doubt::NoAssertions),
            (!failures.all(|failure| history.is_certainly_older(failure, build)), Doubt::OrderUncertain),
        ];
        objections.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt).collect()
    }

    /// The first of `builds` on which the failure can be run again, or has been.
    fn repeatable<'b>(&self, builds: impl Iterator<Item = &'b usize>) -> Option<usize> {
        builds
            .copied()
            .find(|&build| self.history.build(build).usable() || self.history.seen(build).runs >= REPEATS)
    }

    /// Only repeats show how rare the failure is, and so how many clean runs rule it out.
    fn check_failure_repeats(&mut self, failing: usize) {
        self.doubt_if(self.history.seen(failing).runs < REPEATS, Doubt::FailureNotRepeated);
        self.ask_for_repeats(failing);
    }

    fn ask_for_repeats(&mut self, build: usize) {
        let asks_more = |(_, need): &(_, Need)| matches!(need, Need::Runs { .. }) && need.build() == build;
        if !self.needs.iter().any(asks_more) {
            self.ask_for_runs(Stage::Confirm, build, REPEATS);
        }
    }

    fn build_with_enough_clean_runs(&self, may_prove: impl Fn(usize) -> bool) -> Option<usize> {
        let (history, needed) = (&self.history, self.clean_runs_needed());
        history.answered().find(|&build| history.seen(build).clean_runs() >= needed && may_prove(build))
    }

    fn ask_for_clean_runs(&mut self, build: usize) {
        let (needed, spoilt) = (self.clean_runs_needed(), self.history.seen(build).spoilt);
        self.doubt(Doubt::TooFewRuns);
        // A busy machine may spoil a few runs. More than that is the reproducer's doing.
        if needed <= MOST_CLEAN_RUNS && spoilt <= needed / 20 {
            self.ask_for_runs(Stage::Confirm, build, needed + spoilt);
        }
    }

    fn clean_runs_needed(&self) -> u32 {
        let flaky = self.history.observations.values().filter(|seen| seen.is_flaky());
        let needed = flaky
            .map(|seen| MISS_CHANCE.log(1.0 - f64::from(seen.failures) / f64::from(seen.runs)).ceil() as u32);
        needed.fold(CLEAN_RUNS, u32::max)
    }
}
