//! One reproducer's outcomes over a channel's builds, and where they show the reported failure.

use chrono::{DateTime, NaiveDate, Utc};

use super::case::{Case, Observations};
use super::symptom::{Presence, Sighting, Symptom};
use crate::crash;
use crate::model::{Build, Extraction, Fix, Observation, Outcome, Reproducer, Summary, is_certainly_older};

/// What a report says, and what has happened to it.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub symptom: Symptom,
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
            symptom: Symptom { reported: extraction.crashes.clone() },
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
    /// For a stand-in, the build that it was made on.
    pub made_on: Option<usize>,
}

impl<'a> History<'a> {
    pub fn build(&self, build: usize) -> &'a Build {
        &self.case.timeline.builds[build]
    }

    pub fn name(&self, build: usize) -> &'a str {
        &self.build(build).name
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
        is_certainly_older(self.build(older), self.build(newer))
    }

    pub fn predates_report(&self, build: usize) -> bool {
        self.build(build).date.zip(self.claim.filed).is_some_and(|(built, filed)| built < filed)
    }

    /// Whether the reporter could have had this build.
    pub fn existed_when_filed(&self, build: usize) -> bool {
        self.build(build).date.zip(self.claim.filed).is_some_and(|(built, filed)| built <= filed)
    }

    /// The builds that have an outcome, less the broken ones.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let working =
            self.observations.iter().filter(|(_, seen)| !matches!(seen.outcome, Outcome::Broken { .. }));
        working.map(|(&build, _)| build)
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
        self.outcome(build).is_failure() && self.presence(build, None) == Presence::Present
            || self.outcome(build).crash().is_some() && any_crash_will_do()
    }

    /// Whether this build shows that the witnessed failure is not there.
    pub fn is_gone(&self, build: usize, witness: usize) -> bool {
        self.outcome(build).is_good() && self.presence(build, Some(witness)) == Presence::Absent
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
            let carries_on = |known: usize| match (self.outcome(known), self.outcome(build)) {
                (Outcome::Crash { crash: known, .. }, Outcome::Crash { crash, .. }) => {
                    crash == known || crash::follows(known, crash)
                }
                (known, outcome) => known == outcome,
            };
            if carries_on(streak[streak.len() - 1]) || carries_on(witness) {
                streak.push(build);
            }
        }
        streak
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
