//! Derives what a reproducer did on one build from the runs that are stored for that build.
//!
//! An error message alone does not say whether the input, a pass or a pass's result is at fault, and
//! a stale input needs rewriting. Each step that takes another run looks that run up, and where it is
//! not there, the derivation stops and names it. So the same code reads the past and plans what is next.

use std::collections::HashSet;

use itertools::Itertools;

use super::reading::{after_load_error, after_pass_error};
use super::{Diagnostic, Reading, printed, read, variations};
use crate::crash;
use crate::model::{
    Abilities, Crash, CrashKind, Ending, Expectation, ExpectedOutput, Job, Observation, Outcome, Reproducer,
    Run, Update,
};
use crate::rewrite::{Rules, passes};
use crate::text::regex;

/// How many rewritten versions of one reproducer are tried on one build.
const MOST_REWRITES: usize = 80;

pub const TEST_PASSES: &str = "the test passes and the test dialect";

/// The jobs that must be run before a derivation can go on.
#[derive(Debug)]
pub struct Missing(pub Vec<Job>);

pub struct Observer<'a> {
    pub rules: &'a Rules,
    pub abilities: &'a Abilities,
    pub runs: &'a [Run],
    /// False for a build that is gone, of which no more will ever be known.
    pub can_run: bool,
}

/// An observation, and the complaint that a rewrite rule might mend.
struct Classified {
    seen: Observation,
    mendable: Option<Diagnostic>,
}

/// All the runs of one job, taken together.
struct Repeats {
    /// Of the run that says most: a crash if there is one.
    reading: Reading,
    step: usize,
    /// With a placeholder for the outcome.
    counts: Observation,
}

impl<'a> Observer<'a> {
    pub fn observe(&self, reproducer: &Reproducer) -> Result<Observation, Missing> {
        if let Some(tool) = reproducer.tool_missing_from(self.abilities) {
            return Ok(Observation::once(Outcome::Lacks { what: tool.to_owned() }));
        }
        let Classified { seen, mendable } = self.classify(reproducer)?;
        let Some(complaint) = mendable else { return Ok(seen) };
        match self.for_want_of_test_passes(&seen, &complaint) {
            Some(lacking) => Ok(lacking),
            None => self.mend(reproducer, &complaint, seen),
        }
    }

    fn for_want_of_test_passes(&self, seen: &Observation, complaint: &Diagnostic) -> Option<Observation> {
        let needs_them = matches!(seen.outcome, Outcome::DoesNotLoad { .. })
            && regex!(r#"['`"(,!#-]test[-.']"#).is_match(&complaint.message);
        let outcome = Outcome::Lacks { what: TEST_PASSES.into() };
        (needs_them && !self.abilities.test_passes).then(|| Observation { outcome, ..seen.clone() })
    }

    /// The outcome of the reproducer as it stands, with no rewriting.
    pub fn outcome(&self, reproducer: &Reproducer) -> Result<Outcome, Missing> {
        Ok(self.classify(reproducer)?.seen.outcome)
    }

    pub fn run_of(&self, job: Job) -> Result<&'a Run, Missing> {
        let id = job.id();
        self.runs.iter().find(|run| run.job == id).ok_or(Missing(vec![job]))
    }

    /// Applies the rules that answer each complaint in turn, depth first, until the reproducer loads.
    fn mend(
        &self,
        stale: &Reproducer,
        complaint: &Diagnostic,
        mut unmended: Observation,
    ) -> Result<Observation, Missing> {
        let rewrites = |from: &Reproducer, complaint: &Diagnostic, applied: &[String]| {
            let with_rule = |rule| applied.iter().cloned().chain([rule]).unique().collect();
            let rewrites = self.rules.rewrites(from, &complaint.context).into_iter().rev();
            rewrites.map(|(rule, reproducer)| Update { rules: with_rule(rule), reproducer }).collect_vec()
        };
        let mut open = rewrites(stale, complaint, &[]);
        let rewritten = |seen: Observation, mut update: Update| {
            // The reference pipeline had to be rewritten too.
            if let Some(of_both) = seen.update.clone() {
                update.rules = update.rules.into_iter().chain(of_both.rules).unique().collect();
                update.reproducer = of_both.reproducer;
            }
            Observation {
                update: Some(update),
                error_before_rewriting: Some(complaint.message.clone()),
                ..seen
            }
        };
        let (mut refused, mut most_rules) = (None, 0);
        let mut tried = HashSet::from([stale.clone()]);
        while let Some(update) = open.pop().filter(|_| tried.len() <= MOST_REWRITES) {
            if !tried.insert(update.reproducer.clone()) {
                continue;
            }
            match self.classify(&update.reproducer) {
                Ok(Classified { seen, mendable: None }) => {
                    return Ok(rewritten(seen, update));
                }
                Ok(Classified { seen, mendable: Some(complaint) }) => {
                    if let Some(lacking) = self.for_want_of_test_passes(&seen, &complaint) {
                        return Ok(lacking);
                    }
                    let further = rewrites(&update.reproducer, &complaint, &update.rules);
                    // The error to tell of is the one where the rules got furthest.
                    if further.is_empty() && update.rules.len() > most_rules {
                        most_rules = update.rules.len();
                        unmended.error_after_rewriting = Some(complaint.message);
                    }
                    if further.is_empty() && matches!(seen.outcome, Outcome::Refused { .. }) {
                        refused.get_or_insert_with(|| rewritten(seen, update));
                    }
                    open.extend(further);
                }
                Err(missing) if self.can_run => return Err(missing),
                Err(_) => {}
            }
        }
        // The refusal may be the rewrite's fault, which only other builds can tell.
        Ok(refused.filter(|_| matches!(unmended.outcome, Outcome::DoesNotLoad { .. })).unwrap_or(unmended))
    }

    fn classify(&self, reproducer: &Reproducer) -> Result<Classified, Missing> {
        let Repeats { mut reading, mut step, counts } = self.repeats(reproducer)?;
        let mut plain = reproducer.clone();
        plain.steps.iter_mut().for_each(|step| step.remove_flag("verify-diagnostics"));
        // With that flag, an expected error exits with 0 and a missing one with 1.
        let may_be_inverted =
            matches!(reading, Reading::Complaint(_) | Reading::Settled(Outcome::Ran { .. }));
        if may_be_inverted && plain != *reproducer {
            Repeats { reading, step, .. } = self.repeats(&plain)?;
        }
        let (outcome, mendable) = match reading {
            Reading::Settled(outcome) => (outcome, None),
            Reading::Complaint(complaint) => match variations::chunks(&plain) {
                Some(chunks) => self.gravest_chunk(&chunks)?,
                None => self.trace_complaint(&plain, complaint, step)?,
            },
        };
        let mendable = mendable.or_else(|| self.unspoken_complaint(reproducer, &outcome));
        let seen = match (&reproducer.expects, outcome) {
            (Some(Expectation::ValidIr { .. }), Outcome::InvalidIr { error }) => {
                let passes = reproducer.steps.iter().flat_map(passes::names).collect();
                let crash = Crash { passes, ..Crash::new(CrashKind::InvalidIr, &error) };
                Observation { outcome: Outcome::Crash { crash, step }, ..counts }
            }
            (Some(Expectation::Output(expected)), Outcome::Ran { diagnostic: None, .. })
                if mendable.is_none() =>
            {
                self.check_output(reproducer, expected, step, counts)?
            }
            (_, outcome) => Observation { outcome, ..counts },
        };
        let failures = match seen.outcome.crash() {
            // Such runs are all alike, or the outcome would say that they vary.
            Some(crash) if crash.kind.is_bad_output() => seen.runs - seen.spoilt,
            // The failure may have shown only in a variation.
            _ => seen.failures.max(seen.outcome.is_failure().into()),
        };
        Ok(Classified { seen: Observation { failures, ..seen }, mendable })
    }

    /// For a program that ran to its end. `counts` are those of its runs.
    fn check_output(
        &self,
        reproducer: &Reproducer,
        expected: &ExpectedOutput,
        step: usize,
        mut counts: Observation,
    ) -> Result<Observation, Missing> {
        let printed_by = |reproducer: &Reproducer| {
            let id = Job::new(reproducer.clone()).id();
            let finished =
                self.runs.iter().filter(|run| run.job == id && run.output.ending == Ending::Exit(0));
            finished.map(|run| run.output.stdout.as_str()).all_equal_value().ok()
        };
        let Some(printed) = printed_by(reproducer) else {
            let outcome = Outcome::InvalidResult { error: "what it prints changes from run to run".into() };
            return Ok(Observation { outcome, ..counts });
        };
        let mut of_reference = None;
        if let Some(reference) = reproducer.reference() {
            let seen = self.observe(&reference)?;
            if !matches!(seen.outcome, Outcome::Ran { diagnostic: None, .. }) {
                return Ok(Observation { outcome: as_outcome_of_both(seen.outcome), ..counts });
            }
            of_reference = printed_by(seen.as_run(&reference));
            counts.update = seen.update.map(|Update { rules, reproducer: rewritten }| {
                let expects = Some(Expectation::Output(ExpectedOutput {
                    reference: rewritten.steps,
                    ..expected.clone()
                }));
                Update { rules, reproducer: Reproducer { expects, ..reproducer.clone() } }
            });
        }
        // A reference is itself held to nothing.
        let is_judged = *expected != ExpectedOutput::default();
        let fault = printed::fault_in(printed, of_reference, expected, step).filter(|_| is_judged);
        let outcome = fault.unwrap_or(Outcome::Ran { diagnostic: None, step });
        Ok(Observation { outcome, printed: Some(printed::essence(printed)), ..counts })
    }

    /// Nothing complains of a renamed dialect that is let through, so the rules are asked as if it had.
    fn unspoken_complaint(&self, reproducer: &Reproducer, outcome: &Outcome) -> Option<Diagnostic> {
        let unknown = variations::unknown_dialects(reproducer, self.abilities);
        if unknown.is_empty() || !matches!(outcome, Outcome::Ran { .. }) {
            return None;
        }
        let complaint =
            Diagnostic::new(&unknown.iter().map(|name| format!("Dialect `{name}' not found")).join("\n"));
        (!self.rules.rewrites(reproducer, &complaint.context).is_empty()).then_some(complaint)
    }

    /// One chunk's expected error must not hide that another has gone stale.
    fn gravest_chunk(&self, chunks: &[Reproducer]) -> Result<(Outcome, Option<Diagnostic>), Missing> {
        let (classified, missing): (Vec<_>, Vec<_>) =
            chunks.iter().map(|chunk| self.classify(chunk)).partition_result();
        if !missing.is_empty() {
            return Err(Missing(missing.into_iter().flat_map(|Missing(jobs)| jobs).collect()));
        }
        let gravity = |chunk: &Classified| match &chunk.seen.outcome {
            Outcome::Ran { diagnostic, .. } => usize::from(diagnostic.is_some()),
            Outcome::Refused { .. } => 2,
            outcome if outcome.is_failure() => 4,
            _ => 3,
        };
        let gravest = classified.into_iter().max_by_key(gravity).expect("a split input has chunks");
        Ok((gravest.seen.outcome, gravest.mendable))
    }

    /// Finds out whether the input, a pass or a pass's result is behind a complaint.
    fn trace_complaint(
        &self,
        reproducer: &Reproducer,
        complaint: Diagnostic,
        step: usize,
    ) -> Result<(Outcome, Option<Diagnostic>), Missing> {
        if complaint.is_unknown_name() && !complaint.is_expected_by(reproducer) {
            return Ok((Outcome::DoesNotLoad { error: complaint.message.clone() }, Some(complaint)));
        }
        let load_error = match variations::load_only(reproducer, step, self.abilities) {
            Some(loader) => match self.repeats(&loader)?.reading {
                Reading::Complaint(error) => Some(error),
                Reading::Settled(Outcome::Ran { .. }) => None,
                Reading::Settled(outcome) => {
                    let error = format!("without passes: {outcome}. With them, error: {}", complaint.message);
                    return Ok((Outcome::InvalidResult { error }, None));
                }
            },
            // No tool here can only load it. A parser points at a line; an importer does not.
            None if regex!(r"^(\S*:0:(0:)? )?error: ").is_match(&complaint.context) => None,
            None => Some(complaint.clone()),
        };
        if let Some(error) = load_error {
            let outcome = after_load_error(&error, reproducer, step);
            return Ok((outcome, Some(error).filter(|error| !error.is_expected_by(reproducer))));
        }
        let unverified = match variations::without_verifier(reproducer, step) {
            Some(unverified) => Some(self.repeats(&unverified)?.reading),
            None => None,
        };
        Ok((after_pass_error(&complaint, unverified.as_ref(), step), None))
    }

    fn repeats(&self, reproducer: &Reproducer) -> Result<Repeats, Missing> {
        let job = Job::new(reproducer.clone());
        let id = job.id();
        let mut runs = self.runs.iter().filter(|run| run.job == id).collect_vec();
        if runs.is_empty() {
            return Err(Missing(vec![job]));
        }
        // A timeout counts only where it also happens with a core to itself.
        if runs.iter().any(|run| run.output.ending == Ending::Timeout) {
            match self.run_of(Job { alone: true, ..job }) {
                Ok(alone) => runs.push(alone),
                Err(missing) if runs.iter().all(|run| run.output.ending == Ending::Timeout) => {
                    return Err(missing);
                }
                Err(_) => {}
            }
        }
        let mut repeats = take_together(&runs);
        if repeats.reading.crash().is_some_and(|crash| crash::place(crash).is_none())
            && let Some(on_one_thread) = variations::on_one_thread(reproducer, repeats.step)
        {
            match self.run_of(Job::new(on_one_thread)).map(|run| read(&run.output)) {
                Ok(again) if again.crash().and_then(crash::place).is_some() => repeats.reading = again,
                Err(missing) if self.can_run => return Err(missing),
                _ => {}
            }
        }
        Ok(repeats)
    }
}

/// An error of the reference pipeline leaves nothing to compare with, and is no fix.
fn as_outcome_of_both(of_reference: Outcome) -> Outcome {
    match of_reference {
        outcome if outcome.is_good() => {
            Outcome::InvalidResult { error: format!("the other pipeline stops with {outcome}") }
        }
        outcome => outcome,
    }
}

/// What a reproducer does as it stands, or the jobs that it takes to know.
pub fn outcome_of(reproducer: &Reproducer, runs: &[Run], abilities: &Abilities) -> Result<Outcome, Vec<Job>> {
    let observer = Observer { rules: Rules::built_in(), abilities, runs, can_run: true };
    observer.outcome(reproducer).map_err(|Missing(jobs)| jobs)
}

fn take_together(runs: &[&Run]) -> Repeats {
    let all = runs.iter().map(|&run| (run, read(&run.output))).collect_vec();
    let count = |runs: &[&(&Run, Reading)]| runs.iter().map(|(run, _)| run.times).sum::<u32>();
    let (spoilt, finished): (Vec<_>, Vec<_>) = all.iter().partition(|(_, reading)| {
        matches!(reading, Reading::Settled(Outcome::Timeout | Outcome::Broken { .. }))
    });
    let crashes = finished.iter().copied().filter(|(_, reading)| reading.crash().is_some()).collect_vec();
    let timeouts =
        spoilt.iter().copied().filter(|(run, _)| run.output.ending == Ending::Timeout).collect_vec();

    let (telling, reading) = crashes.first().or(finished.first()).or(timeouts.first()).unwrap_or(&&all[0]);
    let kind = |reading: &Reading| match reading {
        Reading::Settled(outcome) => Some(outcome.label()),
        Reading::Complaint(_) => None,
    };
    let is_steady = !crashes.is_empty() || finished.iter().map(|(_, reading)| kind(reading)).all_equal();
    let unsteady = || Outcome::InvalidResult { error: "the result changes from run to run".into() };
    let (failures, took) = match finished.iter().map(|(run, _)| run.took).min() {
        Some(fastest) => (count(&crashes), fastest),
        None => {
            (count(&timeouts), timeouts.iter().map(|(run, _)| run.limits.timeout).max().unwrap_or_default())
        }
    };
    let runs = count(&finished) + count(&spoilt);
    let clean = count(&finished) - count(&crashes);
    Repeats {
        reading: if is_steady { reading.clone() } else { Reading::Settled(unsteady()) },
        step: telling.output.step,
        counts: Observation {
            runs,
            failures,
            spoilt: runs - failures - clean,
            took,
            ..Observation::once(Outcome::Timeout)
        },
    }
}
