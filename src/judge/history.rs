//! One reproducer's outcomes over all builds, and where they show the reported failure.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};

use super::answering::Answering;
use super::case::{Case, Observations};
use super::symptom::{Presence, Sighting, Symptom};
use crate::crash;
use crate::model::{Build, Extraction, Fix, Observation, Outcome, Reproducer, Summary};

/// Half a year and some grace: one of the two releases on either side of any report is this near.
const RELEASE_CYCLE_DAYS: i64 = 200;

/// What a report says, and what has happened to it.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub symptom: Symptom,
    /// Why only a failure of the newest build would say anything.
    pub not_judged: Option<String>,
    /// Further inputs, which need not fail in the same way as the first.
    pub without_a_trace: Vec<Reproducer>,
    pub filed: Option<NaiveDate>,
    pub reopened_at: Option<DateTime<Utc>>,
    /// A merged change says that it fixes the report.
    pub has_merged_fix: bool,
    /// When such a change was last reverted.
    pub fix_reverted_at: Option<DateTime<Utc>>,
}

impl Claim {
    pub fn new(
        summary: &Summary,
        extraction: &Extraction,
        fixes: &[Fix],
        fix_reverted_at: Option<DateTime<Utc>>,
    ) -> Self {
        Self {
            symptom: Symptom::of(extraction),
            not_judged: extraction.not_judged.clone(),
            without_a_trace: extraction.without_a_trace().cloned().collect(),
            filed: summary.created_at.map(|time| time.date_naive()),
            reopened_at: summary.reopened_at,
            has_merged_fix: !fixes.is_empty(),
            fix_reverted_at,
        }
    }
}

#[derive(Clone, Copy)]
pub struct History<'a> {
    pub case: &'a Case<'a>,
    pub claim: &'a Claim,
    /// The case's reproducer, or a stand-in for it.
    pub reproducer: &'a Reproducer,
    pub observations: &'a Observations,
    /// The builds on which more may be run, in order.
    pub runnable: &'a [usize],
    pub answering: Answering,
    /// For a stand-in, the build that it was made on.
    pub made_on: Option<usize>,
}

impl<'a> History<'a> {
    pub fn build(&self, build: usize) -> &'a Build {
        &self.case.timeline.builds[build]
    }

    pub fn name(&self, build: usize) -> String {
        self.case.timeline.unambiguous_name(build)
    }

    pub fn has_assertions(&self, build: usize) -> bool {
        self.build(build).known_abilities().assertions
    }

    pub fn seen(&self, build: usize) -> &'a Observation {
        &self.observations[&build]
    }

    pub fn outcome(&self, build: usize) -> &'a Outcome {
        &self.seen(build).outcome
    }

    pub fn as_run(&self, build: usize) -> &'a Reproducer {
        self.seen(build).as_run(self.reproducer)
    }

    pub fn can_run(&self, build: usize) -> bool {
        self.runnable.binary_search(&build).is_ok()
    }

    pub fn is_certainly_older(&self, older: usize, newer: usize) -> bool {
        self.case.timeline.is_certainly_older(older, newer)
    }

    pub fn predates_report(&self, build: usize) -> bool {
        self.date_of(build).zip(self.claim.filed).is_some_and(|(built, filed)| built < filed)
    }

    /// The day up to which a build holds fixes. A release holds later ones where they are seen to have been backported.
    pub fn date_of(&self, build: usize) -> Option<NaiveDate> {
        let release = |build: usize| self.build(build).llvm().filter(|version| version.is_release);
        let Some(own) = release(build) else { return self.build(build).date };
        let earlier_on_its_branch =
            |other: usize| release(other).is_some_and(|other| other.major == own.major && other < own);
        let mut failures = self.observations.iter().filter(|(_, seen)| seen.outcome.is_failure());
        let has_backport = failures.any(|(&other, _)| earlier_on_its_branch(other));
        self.build(build).date.filter(|_| has_backport).or(self.build(build).main_date())
    }

    /// Whether the reporter could have had this build.
    pub fn existed_when_filed(&self, build: usize) -> bool {
        self.build(build).main_date().zip(self.claim.filed).is_some_and(|(built, filed)| built <= filed)
    }

    /// The builds whose outcome counts. One that is newer than the answering build counts only if it fails.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let answering = self.answering.build.unwrap_or(usize::MAX);
        let counts = move |(build, seen): &(&usize, &Arc<Observation>)| match &seen.outcome {
            Outcome::Broken { .. } => false,
            Outcome::Lacks { .. } => **build == answering,
            outcome => **build <= answering || outcome.is_failure(),
        };
        self.observations.iter().filter(counts).map(|(&build, _)| build)
    }

    pub fn has_answer_from(&self, build: usize) -> bool {
        self.observations.get(&build).is_some_and(|seen| !matches!(seen.outcome, Outcome::Broken { .. }))
    }

    /// Whether the build that should answer has done so.
    pub fn is_up_to_date(&self) -> bool {
        self.answering.build.is_none_or(|build| self.has_answer_from(build))
    }

    pub fn newest(&self) -> Option<usize> {
        self.answered().next_back()
    }

    pub fn presence(&self, build: usize, witness: Option<usize>) -> Presence {
        let sighting = |build| Sighting {
            seen: self.seen(build),
            build: self.build(build).known_abilities(),
            as_run: self.as_run(build),
        };
        self.claim.symptom.presence(sighting(build), witness.map(sighting))
    }

    /// Whether the bot saw the reported failure on this build.
    pub fn is_witness(&self, build: usize) -> bool {
        let any_crash_will_do = || self.claim.without_a_trace.contains(self.case.reproducer());
        self.outcome(build).is_failure()
            && self.presence(build, None) == Presence::Present
            && !self.is_another_bug(build)
            || self.outcome(build).crash().is_some() && any_crash_will_do()
    }

    /// Without assertions any crash may stand for a reported one. It does not if it was gone before the report,
    /// or if a build of its time with assertions shows it to be something else.
    pub fn is_another_bug(&self, build: usize) -> bool {
        let mut reported = self.claim.symptom.reported.iter();
        let only_stands_in = !self.has_assertions(build)
            && reported.any(|crash| crash.kind.needs_assertions())
            && !self.resembles_the_report(build);
        only_stands_in && (self.was_gone_before_the_report(build) || self.exposing_it(build).is_some())
    }

    /// A build with assertions, of the same major version of LLVM, that crashes and not as reported.
    pub fn exposing_it(&self, build: usize) -> Option<usize> {
        let major = |build: usize| self.build(build).llvm().map(|version| version.major);
        let of_its_time = self.answered().filter(|&other| {
            self.has_assertions(other) && major(other).is_some() && major(other) == major(build)
        });
        let (as_reported, otherwise): (Vec<_>, Vec<_>) = of_its_time
            .filter(|&other| self.outcome(other).crash().is_some())
            .partition(|&other| self.presence(other, None) == Presence::Present);
        otherwise.first().copied().filter(|_| as_reported.is_empty())
    }

    /// Whether the report has a trace, and the witnesses have only their reproducer in common with it.
    pub fn has_only_a_remote_witness(&self) -> bool {
        let is_near_the_report = |build: usize| {
            let dates = self.build(build).main_date().zip(self.claim.filed);
            dates.is_some_and(|(built, filed)| (built - filed).num_days().abs() <= RELEASE_CYCLE_DAYS)
        };
        let mut witnesses = self.answered().filter(|&build| self.is_witness(build));
        self.claim.symptom.reported.iter().any(crash::has_a_trace)
            && !self.claim.without_a_trace.contains(self.case.reproducer())
            && !witnesses.any(|build| self.resembles_the_report(build) || is_near_the_report(build))
    }

    /// Whether the crash has the reported message or frames.
    pub fn resembles_the_report(&self, build: usize) -> bool {
        let Some(seen) = self.outcome(build).crash() else { return false };
        self.claim.symptom.reported.iter().any(|reported| crash::resembles(reported, seen))
    }

    /// Whether the last build before the report that could have failed in the same way ran it.
    pub fn was_gone_before_the_report(&self, failing: usize) -> bool {
        let tells = |&build: &usize| {
            let (outcome, has_its_checks) =
                (self.outcome(build), self.has_assertions(build) || !self.has_assertions(failing));
            self.is_certainly_older(failing, build)
                && self.predates_report(build)
                && (outcome.is_failure() || outcome.is_good() && has_its_checks)
        };
        self.answered().rev().find(tells).is_some_and(|build| self.outcome(build).is_good())
    }

    /// Whether this build shows that the witnessed failure is not there. Where some builds have assertions and
    /// others do not, a clean run without them may be luck, and counts only where no better build answers.
    pub fn is_gone(&self, build: usize, witness: usize) -> bool {
        let is_as_the_newest =
            || self.newest().is_some_and(|newest| self.outcome(newest) == self.outcome(build));
        self.outcome(build).is_good()
            && (!self.is_refused_rewrite(build) || is_as_the_newest())
            && (self.has_assertions(build)
                || !self.answering.takes_assertions
                || Some(build) == self.newest())
            && self.presence(build, Some(witness)) == Presence::Absent
    }

    /// The verifier refuses what a rule made of it, which may be the rule's fault.
    pub fn is_refused_rewrite(&self, build: usize) -> bool {
        matches!(self.outcome(build), Outcome::Refused { .. }) && self.seen(build).update.is_some()
    }

    /// The verifier's objection, where the rules did no more than to repair what it objects to.
    pub fn error_before_repair(&self, build: usize) -> Option<&'a str> {
        let (seen, rules) = (self.seen(build), self.case.observer(build).rules);
        let is_repair = seen.update.as_ref()?.rules.iter().all(|name| rules.is_a_repair(name));
        seen.error_before_rewriting.as_deref().filter(|_| is_repair)
    }

    /// Whether the rules dropped a pass for this build that was still run on the `failing` one.
    pub fn lost_a_pass(&self, build: usize, failing: usize) -> bool {
        let applied = |build: usize| self.seen(build).update.iter().flat_map(|update| &update.rules);
        let mut further = applied(build).filter(|&name| applied(failing).all(|other| other != name));
        further.any(|name| self.case.observer(build).rules.drops_passes(name))
    }

    /// What the build said of the reproducer as it stood, and what came of rewriting it.
    pub fn after_rewriting(&self, build: usize) -> String {
        let seen = self.seen(build);
        let rules = seen.update.as_ref().map(|update| update.rules.join(", ")).unwrap_or_default();
        let error = seen.error_before_rewriting.as_deref().unwrap_or_default().trim_end_matches('.');
        let then = if self.is_refused_rewrite(build) {
            format!("the verifier refuses it with {}", seen.outcome.to_string().trim_end_matches('.'))
        } else {
            "it loads".into()
        };
        format!("Does not load on {}: {error}. Rewritten by {rules}, {then}", self.name(build))
    }

    /// Whether a failure was certainly absent from LLVM before it showed on `failing`.
    pub fn was_good_before(&self, good: usize, failing: usize) -> bool {
        // A release gets fixes from main for half a year after it has branched.
        let may_have_backport =
            self.build(good).llvm().zip(self.build(failing).llvm()).is_some_and(|(good, failing)| {
                good.is_release && !failing.is_release && failing.major == good.major + 1
            });
        let came_out_before = self
            .build(good)
            .date
            .zip(self.build(failing).commit_date())
            .is_some_and(|(good, failing)| good < failing);
        self.is_certainly_older(good, failing)
            && self.is_gone(good, failing)
            && (!may_have_backport || came_out_before)
    }

    /// The witness that best stands for what the reporter saw: the last one before the report, else the first.
    pub fn witness(&self) -> Option<usize> {
        let made_on = self.made_on.filter(|build| self.observations.contains_key(build));
        let before_report = self.answered().rev().filter(|&build| self.existed_when_filed(build));
        made_on.into_iter().chain(before_report).chain(self.answered()).find(|&build| self.is_witness(build))
    }

    /// The builds on which the witnessed failure shows, followed in both directions while it lasts.
    pub fn streak(&self, witness: usize) -> Vec<usize> {
        let mut streak = self.follow(witness, self.answered().rev().filter(|&build| build < witness));
        streak.reverse();
        streak.extend(&self.follow(witness, self.answered().filter(|&build| build > witness))[1..]);
        streak
    }

    fn follow(&self, witness: usize, builds: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut streak = vec![witness];
        for build in builds.take_while(|&build| !self.is_gone(build, witness)) {
            let carries_on = |known_on: usize| match (self.outcome(known_on), self.outcome(build)) {
                (Outcome::Crash { crash: known, .. }, Outcome::Crash { crash, .. }) => {
                    crash == known
                        || crash::follows(known, crash)
                        || self.differ_by_assertions(known_on, build)
                }
                (known, outcome) => known == outcome,
            };
            if carries_on(streak[streak.len() - 1]) || carries_on(witness) {
                streak.push(build);
            }
        }
        streak
    }

    /// One build stops at an assertion, and the other, which has none, crashes further on.
    fn differ_by_assertions(&self, left: usize, right: usize) -> bool {
        let asserts =
            |build: usize| self.outcome(build).crash().is_some_and(|crash| crash.kind.needs_assertions());
        let is_such_a_pair =
            |checked: usize, unchecked: usize| asserts(checked) && !self.has_assertions(unchecked);
        (is_such_a_pair(left, right) || is_such_a_pair(right, left))
            && self.is_witness(left)
            && self.is_witness(right)
    }

    /// The streak of the last time that the witnessed bug was there. After a regression, that is not the witness's own.
    pub fn last_streak(&self, witness: usize) -> Vec<usize> {
        let last = self.answered().rev().find(|&build| self.crash_in_one_place(build, witness));
        self.streak(last.unwrap_or(witness))
    }

    pub fn crash_in_one_place(&self, left: usize, right: usize) -> bool {
        let place = |build: usize| self.outcome(build).crash().and_then(crash::place);
        place(left).is_some_and(|left| Some(left) == place(right))
    }
}
