//! One reproducer's answers over one channel's builds, and what they show of the reported failure.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use chrono::NaiveDate;

use super::unknown_dialects;
use crate::crash;
use crate::model::{Abilities, Answer, Build, Crash, CrashKind, Outcome, Reproducer};

/// Runs on each side of an edge before a change counts.
pub const CONFIRMATION_RUNS: u32 = 10;
const MOST_CONFIRMATION_RUNS: u32 = 100;
/// The accepted chance that a crash which only sometimes shows passes for fixed.
const MISS_CHANCE: f64 = 0.001;

/// What a report claims of one reproducer.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub reproducer: Reproducer,
    pub reported: Vec<Crash>,
    pub filed: Option<NaiveDate>,
    /// A merged change says that it fixes the report.
    pub claimed_fixed: bool,
}

impl Subject {
    pub fn reports(&self, kind: impl Fn(CrashKind) -> bool) -> bool {
        self.reported.iter().any(|crash| kind(crash.kind))
    }

    /// Whether a crash on a build with these abilities may be the reported one.
    pub fn is_shown_by(&self, seen: &Crash, build: &Abilities) -> bool {
        self.reported.is_empty() || self.reported.iter().any(|crash| crash::witnesses(crash, seen, build))
    }

    /// What a build lacks to show the reported failure at all.
    pub fn missing_check(&self, build: &Abilities) -> Option<&str> {
        let mut sanitizers = self.reported.iter().filter(|crash| crash.kind == CrashKind::Sanitizer);
        let lacked = sanitizers
            .find_map(|crash| crash.text.split(':').next().filter(|name| !build.sanitizers.contains(*name)));
        lacked.or((self.reports(CrashKind::needs_assertions) && !build.assertions).then_some("assertions"))
    }
}

/// Builds are named by their index, oldest first.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub subject: &'a Subject,
    pub builds: &'a [Build],
    pub answers: &'a BTreeMap<usize, Arc<Answer>>,
}

impl<'a> History<'a> {
    pub fn outcome(&self, build: usize) -> &'a Outcome {
        &self.answers[&build].outcome
    }

    pub fn runs(&self, build: usize) -> u32 {
        self.answers[&build].runs
    }

    /// The builds that have answered, less the broken ones.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        self.answers
            .iter()
            .filter(|(_, answer)| !matches!(answer.outcome, Outcome::Broken { .. }))
            .map(|(&build, _)| build)
    }

    pub fn newest(&self) -> Option<usize> {
        self.answered().next_back()
    }

    pub fn abilities(&self, build: usize) -> &'a Abilities {
        static NONE: LazyLock<Abilities> = LazyLock::new(Abilities::default);
        self.builds[build].abilities.as_ref().unwrap_or(&NONE)
    }

    /// Whether the bot saw the reported failure on this build.
    pub fn is_witness(&self, build: usize) -> bool {
        match self.outcome(build) {
            Outcome::Timeout => self.subject.reports(|kind| kind == CrashKind::Hang),
            Outcome::Crash { crash, .. } => self.subject.is_shown_by(crash, self.abilities(build)),
            _ => false,
        }
    }

    /// The witness that best stands for what the reporter saw: the last one before the report, else the first.
    pub fn witness(&self) -> Option<usize> {
        let before_report = |&build: &usize| {
            self.builds[build].date.zip(self.subject.filed).is_some_and(|(built, filed)| built <= filed)
        };
        let witnessed = |&build: &usize| self.is_witness(build);
        self.answered()
            .rev()
            .filter(before_report)
            .find(witnessed)
            .or_else(|| self.answered().find(witnessed))
    }

    /// The builds on which the witnessed failure shows, followed in both directions while it lasts.
    pub fn streak(&self, witness: usize) -> Vec<usize> {
        let follow = |builds: &mut dyn Iterator<Item = usize>| {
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
        };
        let mut streak = follow(&mut self.answered().rev().filter(|&build| build < witness));
        streak.reverse();
        streak.extend(&follow(&mut self.answered().filter(|&build| build > witness))[1..]);
        streak
    }

    /// Whether this build shows that the witnessed failure is no longer there.
    pub fn is_gone(&self, build: usize, witness: usize) -> bool {
        self.outcome(build).is_good()
            && self.blind_spot(build, Some(witness)).is_none()
            && self.vanished_dialect(build, witness).is_none()
    }

    /// Why a good outcome on this build proves nothing.
    pub fn blind_spot(&self, build: usize, witness: Option<usize>) -> Option<String> {
        let outcome = self.outcome(build);
        let diagnosed = matches!(outcome, Outcome::Refused { .. } | Outcome::Ran { diagnostic: Some(_), .. });
        let witnessed = witness.map(|witness| self.outcome(witness));
        // The witness, too, may be a check that this build leaves out.
        let witness_asserted =
            witnessed.and_then(Outcome::crash).is_some_and(|crash| crash.kind.needs_assertions());
        let missing = self.subject.missing_check(self.abilities(build));
        match missing.or((witness_asserted && !self.abilities(build).assertions).then_some("assertions")) {
            Some("assertions") if diagnosed && witness.is_some() => {}
            Some(check) => return Some(format!("is built without {check}, so it cannot show this failure")),
            None => {}
        }
        match (outcome, witnessed?) {
            (Outcome::Ran { step, .. }, Outcome::Crash { step: crashed, .. }) if step < crashed => {
                Some(format!("stops before the tool that crashed: {outcome}"))
            }
            (Outcome::Refused { .. }, Outcome::Crash { step: 1.., .. }) => {
                Some(format!("stops before the tool that crashed: {outcome}"))
            }
            _ => None,
        }
    }

    /// A dialect that the witness knew and that this build lets through unchecked.
    pub fn vanished_dialect(&self, build: usize, witness: usize) -> Option<String> {
        let as_run = self.answers[&build].as_run(&self.subject.reproducer);
        unknown_dialects(as_run, self.abilities(build))
            .into_iter()
            .find(|name| self.abilities(witness).dialects.contains(name))
    }

    /// How many clean runs rule out the failure seen on `failing`: more where it shows only sometimes.
    pub fn clean_runs_needed(&self, failing: usize) -> u32 {
        let answer = &self.answers[&failing];
        if !answer.is_flaky() {
            return CONFIRMATION_RUNS;
        }
        let pass_rate = 1.0 - f64::from(answer.failures) / f64::from(answer.runs);
        (MISS_CHANCE.log(pass_rate).ceil() as u32).clamp(CONFIRMATION_RUNS, MOST_CONFIRMATION_RUNS)
    }
}
