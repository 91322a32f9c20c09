//! Gets one build's answer for one reproducer, with the reruns and rewrites which that takes.

use std::collections::HashSet;

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;

use super::Rules;
use crate::config::Channel;
use crate::crash::signature;
use crate::lab::Lab;
use crate::model::{Abilities, Answer, Build, Input, Outcome, Reproducer, Update};
use crate::sandbox::{BUILD_ROOT, Ending, Job, RawResult, Sharing};
use crate::text::regex;
use crate::verdict::{self, Diagnostic, Reading};

/// How many rewritten versions of one reproducer are tried on one build.
const MOST_REWRITES: usize = 80;
const MOST_CHUNKS: usize = 200;
const REPRINT: &str = "generic-form";

pub struct Probe<'a> {
    pub lab: &'a Lab,
    pub rules: &'a Rules,
    pub channel: &'a Channel,
    pub build: &'a Build,
    pub abilities: &'a Abilities,
    /// Of every job that it runs.
    pub sharing: Sharing,
}

/// An outcome, and the complaint that a rewrite rule might mend.
type Classified = (Outcome, Option<Diagnostic>);

impl Probe<'_> {
    /// `previous` is the answer of the nearest older build, which most nights saves all reruns.
    pub async fn answer(&self, reproducer: &Reproducer, previous: Option<&Answer>) -> Result<Answer> {
        if let Some(step) = reproducer.steps.iter().find(|step| !self.abilities.tools.contains(&step.tool)) {
            return Ok(Answer::once(Outcome::Lacks { what: step.tool.clone() }));
        }
        let known = previous.map(|previous| &previous.outcome);
        if let Some(previous @ Answer { update: Some(update), .. }) = previous
            && let (outcome, None) = self.classify(&update.reproducer, known).await?
        {
            return Ok(Answer {
                update: Some(update.clone()),
                controlled: previous.controlled,
                ..Answer::once(outcome)
            });
        }
        let (outcome, complaint) = self.classify(reproducer, known).await?;
        let Some(complaint) = complaint else { return Ok(Answer::once(outcome)) };
        if !self.abilities.test_passes
            && regex!(r#"['`"(,!#-]test[-.']"#).is_match(&complaint.message)
            && matches!(outcome, Outcome::DoesNotLoad { .. })
        {
            return Ok(Answer::once(Outcome::Lacks { what: "the test passes and the test dialect".into() }));
        }
        let unmended =
            Answer { rules_tried: Some(self.rules.fingerprint().to_owned()), ..Answer::once(outcome) };
        Ok(self.mend(reproducer, &complaint, vec![]).await?.unwrap_or(unmended))
    }

    /// Runs it again until the answer rests on `runs` ordinary runs.
    pub async fn repeat(&self, original: &Reproducer, known: &Answer, runs: u32) -> Result<Answer> {
        if known.forked && known.runs == 1 {
            let ordinary = self.answer(original, Some(known)).await?;
            let repeated = Box::pin(self.repeat(original, &ordinary, runs)).await?;
            // A crash that was seen is never taken back: it is a rare one, which takes more runs to rule out.
            let is_rare = known.outcome.is_failure() && !repeated.outcome.is_failure();
            return Ok(if is_rare { Answer { runs: repeated.runs + 1, ..known.clone() } } else { repeated });
        }
        let reproducer = known.as_run(original);
        let again = async || match known.outcome {
            // The first timeout was already repeated alone.
            Outcome::Timeout => Ok(verdict::read(&self.run(Job::new(reproducer.clone())).await?)),
            _ => self.read(reproducer).await.map(|(reading, _)| reading),
        };
        let readings = try_join_all((known.runs..runs).map(|_| again())).await?;
        let settled = readings
            .iter()
            .filter_map(|reading| if let Reading::Settled(outcome) = reading { Some(outcome) } else { None });
        let failures: Vec<_> = settled.clone().filter(|outcome| outcome.is_failure()).collect();
        let steady =
            readings.iter().map(std::mem::discriminant).all_equal() && settled.clone().all(Outcome::is_good);
        let outcome = match failures.iter().max_by_key(|outcome| outcome.crash().is_some()) {
            _ if known.outcome.is_failure() => known.outcome.clone(),
            Some(&failure) => failure.clone(),
            None if steady => known.outcome.clone(),
            None => Outcome::InvalidResult { error: "the result changes from run to run".into() },
        };
        let forked = known.forked && failures.is_empty();
        Ok(Answer {
            outcome,
            runs,
            failures: known.failures + failures.len() as u32,
            forked,
            ..known.clone()
        })
    }

    /// Tries the input as an older build, on which it loaded as `loaded`, prints it in generic form.
    pub async fn reprint(&self, older: &Self, loaded: &Reproducer, known: &Answer) -> Result<Answer> {
        let unmended = Answer { reprint_tried: true, ..known.clone() };
        let (Some(main), Some(generic)) = (loaded.main_input(), older.generic_form(loaded).await?) else {
            return Ok(unmended);
        };
        let mut reprinted = loaded.clone();
        reprinted.inputs[main] = Input::new(&loaded.inputs[main].name, generic);
        let mended = match self.classify(&reprinted, None).await? {
            (_, Some(complaint)) => self.mend(&reprinted, &complaint, vec![REPRINT.into()]).await?,
            (outcome, None) => Some(Answer {
                update: Some(Update { rules: vec![REPRINT.into()], reproducer: reprinted }),
                ..Answer::once(outcome)
            }),
        };
        let Some(mended) = mended else { return Ok(unmended) };
        // A build silently drops properties that it does not know, which may be what set the bug off.
        let given = mended.as_run(loaded);
        let keeps_meaning = mended.outcome.is_failure()
            || self.generic_form(given).await?.is_some_and(|kept| same_keys(&given.inputs[main].text, &kept));
        Ok(if keeps_meaning { mended } else { unmended })
    }

    /// A rewrite that takes the crash away on the build that had it proves nothing on a later one.
    pub async fn control(&self, original: &Reproducer, known: &Answer) -> Result<Answer> {
        let (outcome, _) = self.classify(known.as_run(original), None).await?;
        if !matches!(outcome, Outcome::Ran { .. }) {
            return Ok(Answer { controlled: true, ..known.clone() });
        }
        let error = format!("it loads once rewritten, but then does not crash on {} either", self.build.name);
        let rules_tried = Some(self.rules.fingerprint().to_owned());
        Ok(Answer { reprint_tried: true, rules_tried, ..Answer::once(Outcome::DoesNotLoad { error }) })
    }

    async fn generic_form(&self, reproducer: &Reproducer) -> Result<Option<String>> {
        let Some(mut printer) = verdict::load_only(reproducer, 0, self.abilities) else { return Ok(None) };
        // Printing would lose an embedded pipeline and the expected errors.
        if printer
            .inputs
            .iter()
            .any(|input| input.text.contains("mlir_reproducer") || input.text.contains("expected-error"))
        {
            return Ok(None);
        }
        printer.steps[0].flags.push("--mlir-print-op-generic".into());
        let printed = self.run(Job { keep_stdout: true, ..Job::new(printer) }).await?;
        Ok((printed.ending == Ending::Exit(0) && printed.stdout.contains("\"builtin.module\""))
            .then_some(printed.stdout))
    }

    /// Applies the rules that answer each complaint in turn, depth first, until the reproducer loads.
    async fn mend(
        &self,
        stale: &Reproducer,
        complaint: &Diagnostic,
        applied: Vec<String>,
    ) -> Result<Option<Answer>> {
        let candidates = |from: &Reproducer, complaint: &Diagnostic, applied: &[String]| {
            let rewrites = self.rules.rewrites(from, &complaint.context).into_iter().rev();
            rewrites
                .map(|(rule, reproducer)| Update {
                    rules: applied.iter().cloned().chain([rule]).unique().collect(),
                    reproducer,
                })
                .collect_vec()
        };
        let (mut open, mut seen) = (candidates(stale, complaint, &applied), HashSet::from([stale.clone()]));
        while let Some(update) = open.pop().filter(|_| seen.len() <= MOST_REWRITES) {
            if seen.insert(update.reproducer.clone()) {
                match self.classify(&update.reproducer, None).await? {
                    // A refusal after a rewrite may be the rewrite's fault, so it is never the answer.
                    (_, Some(complaint)) => {
                        open.extend(candidates(&update.reproducer, &complaint, &update.rules))
                    }
                    (outcome, None) => {
                        return Ok(Some(Answer { update: Some(update), ..Answer::once(outcome) }));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The error of a `known` outcome has been traced to its source before.
    async fn classify(&self, reproducer: &Reproducer, known: Option<&Outcome>) -> Result<Classified> {
        let (mut reading, mut step) = self.read(reproducer).await?;
        let mut plain = reproducer.clone();
        plain.steps.iter_mut().for_each(|step| step.remove_flag("verify-diagnostics"));
        // With that flag, an expected error exits with 0 and a missing one with 1.
        if plain != *reproducer
            && matches!(reading, Reading::Complaint(_) | Reading::Settled(Outcome::Ran { .. }))
        {
            (reading, step) = self.read(&plain).await?;
        }
        let outcome = match reading {
            Reading::Settled(outcome) => (outcome, None),
            Reading::Complaint(complaint) => match (chunks(&plain), known) {
                (Some(chunks), _) => return self.classify_chunks(&chunks).await,
                (
                    None,
                    Some(same @ (Outcome::Ran { diagnostic: Some(error), .. } | Outcome::Refused { error })),
                ) if *error == complaint.message => (same.clone(), None),
                (None, _) => self.explain(&plain, complaint, step).await?,
            },
        };
        Ok(match (outcome, verdict::unknown_dialects(reproducer, self.abilities)) {
            // Nothing complains of a renamed dialect that is let through, so the rules are asked as if it had.
            ((outcome @ Outcome::Ran { .. }, None), unknown) if !unknown.is_empty() => {
                let complaint = Diagnostic::new(
                    &unknown.iter().map(|name| format!("Dialect `{name}' not found")).join("\n"),
                );
                (
                    outcome,
                    Some(complaint)
                        .filter(|complaint| !self.rules.rewrites(reproducer, &complaint.context).is_empty()),
                )
            }
            (classified, _) => classified,
        })
    }

    /// One chunk's expected error must not hide that another has gone stale.
    async fn classify_chunks(&self, chunks: &[Reproducer]) -> Result<Classified> {
        let classified =
            try_join_all(chunks.iter().map(|chunk| Box::pin(self.classify(chunk, None)))).await?;
        let gravity = |(outcome, _): &Classified| match outcome {
            Outcome::Ran { diagnostic, .. } => usize::from(diagnostic.is_some()),
            Outcome::Refused { .. } => 2,
            outcome if outcome.is_failure() => 4,
            _ => 3,
        };
        Ok(classified.into_iter().max_by_key(gravity).expect("a split input has chunks"))
    }

    /// Finds out whether the input, a pass or a pass's result is behind a complaint.
    async fn explain(
        &self,
        reproducer: &Reproducer,
        complaint: Diagnostic,
        step: usize,
    ) -> Result<Classified> {
        if complaint.is_unknown_name() && !complaint.is_expected_by(reproducer) {
            return Ok((Outcome::DoesNotLoad { error: complaint.message.clone() }, Some(complaint)));
        }
        let load_error = match verdict::load_only(reproducer, step, self.abilities) {
            Some(loader) if loader == *reproducer => Some(complaint.clone()),
            Some(loader) => match self.read(&loader).await?.0 {
                Reading::Complaint(error) => Some(error),
                Reading::Settled(Outcome::Ran { .. }) => None,
                Reading::Settled(outcome) => {
                    return Ok((
                        Outcome::InvalidResult {
                            error: format!("{}; without passes: {outcome}", complaint.message),
                        },
                        None,
                    ));
                }
            },
            // No tool here can only load it. A parser points at a line; an importer does not.
            None => Some(complaint.clone())
                .filter(|complaint| !regex!(r"^(\S*:0:(0:)? )?error: ").is_match(&complaint.context)),
        };
        if let Some(error) = load_error {
            let outcome = verdict::after_load_error(&error, reproducer, step);
            let mendable = !error.is_expected_by(reproducer);
            return Ok((outcome, mendable.then_some(error)));
        }
        let unverified = match verdict::without_verifier(reproducer, step) {
            Some(unverified) => Some(self.read(&unverified).await?.0),
            None => None,
        };
        Ok((verdict::after_pass_error(&complaint, unverified.as_ref(), step), None))
    }

    /// One run, made sure of, and the step in which it ended.
    async fn read(&self, reproducer: &Reproducer) -> Result<(Reading, usize)> {
        let mut raw = self.run(Job::new(reproducer.clone())).await?;
        // A fork that times out is run again in any case.
        if raw.ending == Ending::Timeout && !matches!(self.sharing, Sharing::Forked { .. }) {
            raw = self.run(Job { alone: true, ..Job::new(reproducer.clone()) }).await?;
        }
        Ok((self.read_with_backtrace(reproducer, &raw).await?, raw.step))
    }

    /// A crash on a worker thread can lose its backtrace, and is then run again on one thread.
    pub async fn read_with_backtrace(&self, reproducer: &Reproducer, raw: &RawResult) -> Result<Reading> {
        let reading = verdict::read(raw);
        let lacks_backtrace = |reading: &Reading| matches!(reading, Reading::Settled(Outcome::Crash { crash, .. }) if signature(crash).is_none());
        if lacks_backtrace(&reading)
            && reproducer.steps[raw.step].is_opt()
            && !reproducer.steps[raw.step].has_flag("mlir-disable-threading")
        {
            let mut on_one_thread = reproducer.clone();
            on_one_thread.steps[raw.step].flags.push("--mlir-disable-threading".into());
            let again = verdict::read(&self.run(Job::new(on_one_thread)).await?);
            if matches!(again, Reading::Settled(Outcome::Crash { .. })) && !lacks_backtrace(&again) {
                return Ok(again);
            }
        }
        Ok(reading)
    }

    pub async fn run(&self, mut job: Job) -> Result<RawResult> {
        for step in &mut job.reproducer.steps {
            // These turn a crash into exit status 1.
            for flag in [
                "mlir-pass-pipeline-crash-reproducer",
                "pass-pipeline-crash-reproducer",
                "mlir-pass-pipeline-local-reproducer",
            ] {
                step.remove_flag(flag);
            }
            step.flags.iter_mut().for_each(|flag| *flag = in_this_build(flag));
        }
        // `--split-input-file` swallows this at the very start of a file, where a chunk's comment can end up.
        for input in job.reproducer.inputs.iter_mut().filter(|input| input.text.starts_with("// ---")) {
            input.text.insert(0, ' ');
        }
        job.sharing = self.sharing.clone();
        self.lab.run(self.channel, self.build, job).await
    }
}

/// Points the reporter's runtime libraries and include folders at the build's own.
fn in_this_build(flag: &str) -> String {
    let library = regex!(
        r"(^|[=,])(?:(?:[^=,]*[/\\])?(?:lib)?(mlir\w+)(?:\.so[.\d]*|\.dylib|\.dll|%shlibext)|%(mlir_\w+))"
    );
    let flag = library.replace_all(flag, format!("$1{BUILD_ROOT}/lib/lib$2$3.so"));
    regex!(r"^(-I=?)?(?:[^-]\S*)?[/\\]include[/\\]?$")
        .replace(&flag, format!("$1{BUILD_ROOT}/include"))
        .into_owned()
}

/// The reproducer once for each chunk, where `--split-input-file` would run several.
fn chunks(reproducer: &Reproducer) -> Option<Vec<Reproducer>> {
    let main = reproducer.main_input().filter(|_| reproducer.steps[0].has_flag("split-input-file"))?;
    let one = |text: &str| {
        let mut chunk = reproducer.clone();
        text.clone_into(&mut chunk.inputs[main].text);
        chunk
    };
    let texts: Vec<_> = Input::chunks(&reproducer.inputs[main].text).collect();
    (2..=MOST_CHUNKS).contains(&texts.len()).then(|| texts.into_iter().map(one).collect())
}

/// Whether two generic forms set the same attributes, defaults that the newer one adds aside.
fn same_keys(given: &str, kept: &str) -> bool {
    let keys = |text| {
        regex!(r"[{,] ?([\w.]+)\b")
            .captures_iter(text)
            .filter_map(|key| key.get(1))
            .map(|key| key.as_str())
            .collect::<HashSet<_>>()
    };
    keys(given).is_subset(&keys(kept))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reporters_libraries_and_headers_become_the_builds() {
        assert_eq!(
            in_this_build(
                "-shared-libs=/home/a/lib/libmlir_c_runner_utils.so.19,../libmlir_runner_utils.dylib"
            ),
            "-shared-libs=/build/lib/libmlir_c_runner_utils.so,/build/lib/libmlir_runner_utils.so"
        );
        assert_eq!(
            in_this_build("--shared-libs=%mlir_runner_utils"),
            "--shared-libs=/build/lib/libmlir_runner_utils.so"
        );
        assert_eq!(in_this_build("-I/src/mlir/include"), "-I/build/include");
        assert_eq!(in_this_build("--mlir-print-op-generic"), "--mlir-print-op-generic");
    }
}
