//! Shrinks a reproducer while its signature stays the same.
//!
//! It edits text and never needs the input to parse, so it also works on crashes in the parser and the verifier.

mod details;
mod edits;
mod outline;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use indicatif::ProgressBar;
use itertools::Itertools;

use self::edits::Edit;
use self::outline::{Line, Outline};
use super::OnBuild;
use crate::crash::{masked_message, place, signature};
use crate::judge::{outcome_of, read, variations};
use crate::model::{Crash, Input, Job, Reproducer};
use crate::rewrite::passes::{self, is_bookkeeping_flag};

/// The fault lies with the report, and not with the bot.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Irreducible(pub &'static str);

pub struct Reduction {
    pub reproducer: Reproducer,
    pub build: String,
    pub signature: Option<String>,
    pub lines_before: usize,
    pub runs: usize,
    /// False where the time ran out first.
    pub finished: bool,
}

impl Reduction {
    pub fn input(&self) -> &str {
        self.reproducer.main_text()
    }
}

/// How far to go.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Passes and whole ops. What is left is still the reporter's, and so can stand in for it.
    Ops,
    /// Also types, shapes, attributes and operands.
    Details,
}

/// Keeps `crash`, which the reproducer has on this build.
pub async fn reduce(
    on_build: &OnBuild<'_>,
    reproducer: &Reproducer,
    crash: &Crash,
    depth: Depth,
    budget: Duration,
) -> Result<Reduction> {
    let best = reproducer.clone();
    let main = best
        .main_input()
        .filter(|&main| !best.inputs[main].base64)
        .ok_or(Irreducible("only an input in text form can be reduced"))?;
    if best.expected_output().is_some() && best.reference().is_none() {
        bail!(Irreducible("without a second pipeline, nothing tells what a smaller program should print"));
    }
    let lines_before = best.inputs[main].text.lines().count();
    let mut reducer = Reducer {
        on_build,
        crash,
        depth,
        best,
        main,
        deadline: Instant::now().checked_add(budget).context("the time budget is too large")?,
        bar: crate::progress::steps("Reducing".into(), lines_before),
        tried: HashSet::new(),
    };
    reducer.drop_passes().await?;
    reducer.skip_ahead().await?;
    reducer.shrink_input().await?;
    if depth == Depth::Details {
        reducer.shrink_in_the_tools_layout().await?;
    }
    reducer.drop_passes().await?;
    let (finished, runs) = (Instant::now() < reducer.deadline, reducer.tried.len());
    Ok(Reduction {
        reproducer: reducer.best,
        build: on_build.build.name.clone(),
        signature: signature(crash).or_else(|| place(crash)),
        lines_before,
        runs,
        finished,
    })
}

pub async fn still_crashes(on_build: &OnBuild<'_>, candidate: &Reproducer, crash: &Crash) -> Result<bool> {
    if crash.kind.is_bad_output() {
        return still_gives_bad_output(on_build, candidate, crash).await;
    }
    let output = on_build.run(Job::new(candidate.clone())).await?.output;
    let Some(mut seen) = read(&output).crash().cloned() else { return Ok(false) };
    if place(&seen).is_none()
        && let Some(on_one_thread) = variations::on_one_thread(candidate, output.step)
    {
        let again = on_build.run(Job::new(on_one_thread)).await?.output;
        seen = read(&again).crash().cloned().unwrap_or(seen);
    }
    let is_same_place = (place(&seen), signature(&seen)) == (place(crash), signature(crash));
    Ok(is_same_place && (place(crash).is_some() || seen.text == crash.text))
}

/// It takes further runs to know that the input itself is valid, or what the other pipeline prints.
async fn still_gives_bad_output(
    on_build: &OnBuild<'_>,
    candidate: &Reproducer,
    known: &Crash,
) -> Result<bool> {
    let mut runs = vec![];
    loop {
        match outcome_of(candidate, &runs, on_build.build.known_abilities()) {
            Ok(outcome) => {
                return Ok(outcome.crash().is_some_and(|seen| {
                    seen.kind == known.kind && masked_message(seen) == masked_message(known)
                }));
            }
            Err(jobs) => runs.extend(try_join_all(jobs.into_iter().map(|job| on_build.run(job))).await?),
        }
    }
}

struct Reducer<'a> {
    on_build: &'a OnBuild<'a>,
    crash: &'a Crash,
    depth: Depth,
    best: Reproducer,
    /// Which input is reduced.
    main: usize,
    deadline: Instant,
    bar: ProgressBar,
    tried: HashSet<String>,
}

impl Reducer<'_> {
    /// Tries candidates side by side, and keeps the first that has the same crash.
    async fn adopt_first(&mut self, candidates: Vec<Reproducer>) -> Result<Option<usize>> {
        let fresh = candidates
            .iter()
            .enumerate()
            .filter(|(_, candidate)| **candidate != self.best && self.tried.insert(candidate.fingerprint()))
            .collect_vec();
        let (on_build, crash) = (self.on_build, self.crash);
        let keeps_crash = async |(index, candidate): (usize, &Reproducer)| {
            anyhow::Ok(still_crashes(on_build, candidate, crash).await?.then_some(index))
        };
        let Ok(results) =
            tokio::time::timeout_at(self.deadline.into(), try_join_all(fresh.into_iter().map(keeps_crash)))
                .await
        else {
            return Ok(None);
        };
        let first = results?.into_iter().flatten().next();
        if let Some(index) = first {
            self.best.clone_from(&candidates[index]);
            self.bar.set_position(self.bar.length().unwrap_or(0).saturating_sub(self.line_count() as u64));
        }
        Ok(first)
    }

    fn with_input(&self, text: String) -> Reproducer {
        let mut candidate = self.best.clone();
        candidate.inputs[self.main].text = text;
        candidate
    }

    /// The reproducer with only those passes of a step that `keep` accepts by position, and how many there were.
    fn with_passes(&self, step: usize, keep: impl Fn(usize) -> bool) -> (Reproducer, usize) {
        let (mut candidate, mut count) = (self.best.clone(), 0);
        passes::edit_step(&mut candidate.steps[step], &mut |_| {
            count += 1;
            (!keep(count - 1)).then(String::new)
        });
        (candidate, count)
    }

    async fn drop_passes(&mut self) -> Result<()> {
        for step in
            (0..self.best.steps.len()).rev().filter(|&step| self.best.steps[step].is_opt()).collect_vec()
        {
            for pass in (0..passes::count(&self.best.steps[step])).rev() {
                self.adopt_first(vec![self.with_passes(step, |other| other != pass).0]).await?;
            }
            for flag in self.best.steps[step].flags.clone().iter().filter(|flag| is_bookkeeping_flag(flag)) {
                let mut candidate = self.best.clone();
                candidate.steps[step].remove_flag(crate::model::Step::flag_name(flag));
                self.adopt_first(vec![candidate]).await?;
            }
        }
        Ok(())
    }

    /// Replaces the input with what the first tool or pass makes of it, for as long as the crash stays.
    async fn skip_ahead(&mut self) -> Result<()> {
        // A reference pipeline needs the input as it is.
        while self.best.steps[0].is_opt() && self.best.reference().is_none() {
            let (mut first, passes) = self.with_passes(0, |pass| pass == 0);
            let mut rest = self.with_passes(0, |pass| pass > 0).0;
            if self.best.steps.len() > 1 && self.best.steps[1].files.is_empty() {
                (first, rest) = (self.best.clone(), self.best.clone());
                let files = rest.steps.remove(0).files;
                rest.steps[0].files = files;
            } else if passes < 2 {
                break;
            }
            first.steps.truncate(1);
            let Some(printed) = self.print(first).await? else { break };
            rest.inputs[self.main] = Input::new(&rest.inputs[self.main].name, printed);
            if self.adopt_first(vec![rest]).await?.is_none() {
                break;
            }
        }
        Ok(())
    }

    async fn print(&self, printer: Reproducer) -> Result<Option<String>> {
        let printing = self.on_build.print(Job::printing(printer));
        tokio::time::timeout_at(self.deadline.into(), printing).await.unwrap_or(Ok(None))
    }

    /// The input's lines, with the result types that the tool gives for them where it can load the input.
    async fn typed_lines(&self) -> Result<Vec<Line>> {
        let generic = match variations::load_only(&self.best, 0, self.on_build.build.known_abilities()) {
            Some(mut printer) => {
                printer.steps[0].flags.extend(
                    ["--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope"]
                        .map(str::to_owned),
                );
                self.print(printer).await?
            }
            None => None,
        };
        Ok(outline::lines(&self.best.inputs[self.main].text, &generic.unwrap_or_default()))
    }

    fn line_count(&self) -> usize {
        self.best.main_text().lines().count()
    }

    /// People spread an op or a function's header over lines, where most edits do not reach it. The tool prints each on one.
    async fn shrink_in_the_tools_layout(&mut self) -> Result<()> {
        let (as_written, lines_as_written) = (self.best.clone(), self.line_count());
        if let Some(printer) = variations::printer(&self.best, self.on_build.build.known_abilities())
            && let Some(printed) = self.print(printer).await?
        {
            self.adopt_first(vec![self.with_input(printed)]).await?;
        }
        self.shrink_fully().await?;
        if self.line_count() > lines_as_written {
            self.best = as_written;
            self.shrink_fully().await?;
        }
        Ok(())
    }

    async fn shrink_fully(&mut self) -> Result<()> {
        self.shrink_input().await?;
        while self.shrink_details().await? {
            self.shrink_input().await?;
        }
        Ok(())
    }

    async fn shrink_input(&mut self) -> Result<()> {
        let mut lines = self.typed_lines().await?;
        // An edit that failed may work once others have been made, so rounds go on until one changes nothing.
        loop {
            let (before, mut failed) = (self.best.clone(), vec![]);
            while let Some(smaller) = self.shrink_once(&lines, &mut failed).await? {
                lines = smaller;
            }
            if self.best == before {
                return Ok(());
            }
        }
    }

    /// Returns whether it got any further.
    async fn shrink_details(&mut self) -> Result<bool> {
        // After a success it carries on at the same place in the new list, since what came before has mostly failed.
        let (before, mut place) = (self.best.clone(), 0);
        while Instant::now() < self.deadline {
            let text = self.best.inputs[self.main].text.clone();
            let mut candidates = details::simpler(&text).skip(place);
            while self.best.inputs[self.main].text == text && Instant::now() < self.deadline {
                let batch = candidates
                    .by_ref()
                    .take(self.on_build.jobs_at_once)
                    .map(|text| self.with_input(text))
                    .collect_vec();
                if batch.is_empty() {
                    return Ok(self.best != before);
                }
                let tried = batch.len();
                place += self.adopt_first(batch).await?.unwrap_or(tried);
            }
        }
        Ok(false)
    }

    async fn shrink_once(&mut self, lines: &[Line], failed: &mut Vec<Edit>) -> Result<Option<Vec<Line>>> {
        let outline = Outline::new(lines);
        failed.retain_mut(|edit| edit.narrow_to(&outline));
        let mut edits = edits::all(&outline, self.depth);
        while Instant::now() < self.deadline {
            let promising = edits.by_ref().filter(|edit| !failed.iter().any(|known| edit.includes(known)));
            let batch = promising
                .filter_map(|edit| Some((edit.apply(&outline)?, edit)))
                .take(self.on_build.jobs_at_once)
                .collect_vec();
            if batch.is_empty() {
                break;
            }
            let adopted = self
                .adopt_first(batch.iter().map(|(lines, _)| self.with_input(outline::text(lines))).collect())
                .await?;
            for (index, (lines, edit)) in batch.into_iter().enumerate() {
                if Some(index) == adopted {
                    return Ok(Some(lines));
                }
                failed.push(edit);
            }
        }
        Ok(None)
    }
}
