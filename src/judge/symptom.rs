//! What a report complains of, and whether one build shows it.

use itertools::Itertools;

use super::variations::unknown_dialects;
use crate::crash;
use crate::model::{Abilities, Crash, CrashKind, Expectation, Extraction, Observation, Outcome, Reproducer};

/// A hang is gone only where the run is this many times as fast as the limit that stopped it before.
const HANG_MARGIN: u32 = 4;
const ASSERTIONS: &str = "assertions";

/// The failures that the report shows. With none, any crash will do.
#[derive(Clone, Debug, Default)]
pub struct Symptom {
    pub reported: Vec<Crash>,
}

/// What a reproducer did on a build.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub seen: &'a Observation,
    pub build: &'a Abilities,
    pub as_run: &'a Reproducer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Present,
    Absent,
    CannotTell(Obstacle),
}

/// Each reads on from a build's name.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Obstacle {
    #[display("does something else")]
    OtherOutcome,
    #[display("no longer knows the {_0} dialect and lets its ops through unchecked")]
    UnknownDialect(String),
    #[display("is built without {_0}, so it cannot show this failure")]
    LacksCheck(String),
    #[display("stops before the tool that crashed")]
    StopsEarly,
    #[display("stops before the program has printed its result")]
    NoOutput,
    #[display("prints what neither pipeline printed before")]
    OtherOutput,
    #[display(
        "prints from both pipelines what only the longer did before, and the report does not call that right"
    )]
    SuspectOutput,
    #[display("finishes in some runs and not in others")]
    SometimesFinishes,
    #[display("finishes, but too slowly to tell that from the earlier timeout")]
    NearlyAsSlow,
}

impl Symptom {
    pub fn of(extraction: &Extraction) -> Self {
        let expected = extraction.reproducers.iter().filter_map(|reproducer| reproducer.expects.as_ref());
        let bad_output = expected.unique().map(|expects| match expects {
            Expectation::ValidIr { error } => Crash::new(CrashKind::InvalidIr, error),
            Expectation::Output(_) => Crash::new(CrashKind::WrongResult, ""),
        });
        Self { reported: extraction.crashes.iter().cloned().chain(bad_output.unique()).collect() }
    }

    pub fn is_a_hang(&self) -> bool {
        self.reported.iter().any(|crash| crash.kind == CrashKind::Hang)
    }

    /// What a build lacks to show the reported failure, or one of those that were `seen` elsewhere.
    pub fn missing_check<'a>(
        &'a self,
        seen: impl Iterator<Item = &'a Crash> + Clone,
        build: &Abilities,
    ) -> Option<&'a str> {
        let mut crashes = self.reported.iter().chain(seen);
        let sanitizers = crashes.clone().filter(|crash| crash.kind == CrashKind::Sanitizer);
        let mut names = sanitizers.filter_map(|crash| crash.text.split(':').next());
        let lacks_assertions = !build.assertions && crashes.any(|crash| crash.kind.needs_assertions());
        names.find(|name| !build.sanitizers.contains(*name)).or(lacks_assertions.then_some(ASSERTIONS))
    }

    /// `witness` is a sighting of the symptom itself, where there is one.
    pub fn presence(&self, now: Sighting, witness: Option<Sighting>) -> Presence {
        let is_present = match &now.seen.outcome {
            Outcome::Timeout => self.is_a_hang(),
            Outcome::Crash { crash: seen, .. } => {
                self.reported.is_empty()
                    || self.reported.iter().any(|crash| crash::witnesses(crash, seen, now.build))
            }
            Outcome::Ran { .. } | Outcome::Refused { .. } => {
                return self.obstacle(now, witness).map_or(Presence::Absent, Presence::CannotTell);
            }
            _ => false,
        };
        if is_present { Presence::Present } else { Presence::CannotTell(Obstacle::OtherOutcome) }
    }

    /// Why a run that ended well proves nothing.
    fn obstacle(&self, now: Sighting, witness: Option<Sighting>) -> Option<Obstacle> {
        let witnessed = witness.map(|witness| &witness.seen.outcome);
        let was_known =
            |dialect: &String| witness.is_some_and(|witness| witness.build.dialects.contains(dialect));
        if let Some(dialect) = unknown_dialects(now.as_run, now.build).into_iter().find(was_known) {
            return Some(Obstacle::UnknownDialect(dialect));
        }
        // The witness, too, may be a check that this build leaves out.
        match self.missing_check(witnessed.and_then(Outcome::crash).into_iter(), now.build) {
            // A diagnostic in place of the assertion shows with or without assertions.
            Some(ASSERTIONS) if witness.is_some() && now.seen.outcome.is_an_error() => {}
            Some(check) => return Some(Obstacle::LacksCheck(check.to_owned())),
            None => {}
        }
        if now.as_run.expected_output().is_some() && now.seen.outcome.is_an_error() {
            return Some(Obstacle::NoOutput);
        }
        if self.is_a_hang() && now.seen.spoilt > 0 {
            return Some(Obstacle::SometimesFinishes);
        }
        let last_step = if let Outcome::Ran { step, .. } = now.seen.outcome { step } else { 0 };
        let is_right_known = now.as_run.expected_output().is_some_and(|expected| expected.right.is_some());
        match witnessed? {
            Outcome::Crash { crash, .. }
                if let ([of_suspect, of_reference], Some(printed)) =
                    (&crash.outputs[..], &now.seen.printed)
                    && printed != of_reference =>
            {
                match printed == of_suspect {
                    true => (!is_right_known).then_some(Obstacle::SuspectOutput),
                    false => Some(Obstacle::OtherOutput),
                }
            }
            Outcome::Crash { step, .. } if last_step < *step => Some(Obstacle::StopsEarly),
            Outcome::Timeout if now.seen.took * HANG_MARGIN >= witness?.seen.took => {
                Some(Obstacle::NearlyAsSlow)
            }
            _ => None,
        }
    }
}
