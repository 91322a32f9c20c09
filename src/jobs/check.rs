//! `check` and `reduce`: a sweep of one report, with a store that is thrown away.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::{Bot, Context, Running};
use crate::investigate::{self, Depth, Diagnosis, Irreducible, LitTest, OnBuild, Reduction};
use crate::judge::{Stage, Timeline, examine};
use crate::model::{BuildId, Report, Reproducer, Verdict};
use crate::store::{Details, Store, StoredReport};

pub struct Checked {
    pub bot: Arc<Bot>,
    pub stored: StoredReport,
}

pub struct Reduced {
    pub reduction: Reduction,
    /// False where no build at hand has the reported crash, and another was kept.
    pub is_reported_crash: bool,
}

/// Does the work of every stage up to `last`.
pub async fn check(context: Context, report: &Report, last: Stage) -> Result<Checked> {
    let bot =
        Arc::new(Bot { speaks: false, last_stage: last, ..Bot::new(context, Store::in_memory().await?) });
    let extraction = crate::intake::extract::extract(report);
    bot.store.save_report(None, report, &extraction, Details::Complete).await?;
    let mut problems = vec![];
    if extraction.missing.is_none() {
        bot.context.config.require_channel()?;
        let running = Running::start(&bot).await?;
        let summary = running.sweep().await;
        running.stop().await;
        problems = summary?.problems;
        if bot.board.pool().timeline.builds.is_empty() {
            let empty =
                "found no builds. A folder of builds holds NAME/bin/TOOL for each, or has a bin/ of its own";
            bail!(problems.pop().unwrap_or(empty.into()));
        }
    }
    let stored = bot.report(&report.summary.id).await?;
    match problems.into_iter().next() {
        Some(problem) if stored.assessment.as_ref().is_none_or(|assessment| assessment.newest.is_none()) => {
            bail!(problem)
        }
        _ => Ok(Checked { bot, stored }),
    }
}

impl Checked {
    pub async fn reduce(&self, budget: Duration) -> Result<Reduced> {
        self.bot.reduce(&self.stored, budget).await
    }

    pub async fn lit_test(&self, reduced: &Reproducer) -> Result<LitTest> {
        let fixed = self.stored.assessment.as_ref().filter(|assessment| assessment.verdict.is_resolved());
        let (pool, newest) = (self.bot.board.pool(), fixed.and_then(|assessment| assessment.newest.as_ref()));
        let on_build = newest.and_then(|newest| self.bot.on_build(&pool.timeline, newest.id, reduced));
        investigate::lit_test(reduced, on_build.as_ref()).await
    }
}

impl Bot {
    /// `None` unless the build is on this machine's disk and its channel is configured.
    fn on_build<'a>(
        &'a self,
        timeline: &'a Timeline,
        build: BuildId,
        reproducer: &Reproducer,
    ) -> Option<OnBuild<'a>> {
        let (position, runner) = (timeline.position(build)?, &self.context.runner);
        let (channel, build) = (
            self.context.config.channels.get(timeline.channel_number(position))?,
            &timeline.builds[position],
        );
        let is_here =
            build.usable() && self.context.config.workers.is_none() && runner.archive().claim(channel, build);
        is_here.then(|| OnBuild { runner, channel, build, owner: reproducer.fingerprint(), jobs_at_once: 1 })
    }

    /// Runs the report's failure in full on the last of `failing` that is at hand.
    pub async fn diagnose(
        &self,
        timeline: &Timeline,
        failing: &[(BuildId, Reproducer)],
    ) -> Result<Option<Diagnosis>> {
        let at_hand = failing
            .iter()
            .rev()
            .find_map(|(build, as_run)| Some((self.on_build(timeline, *build, as_run)?, as_run)));
        let Some((on_build, as_run)) = at_hand else { return Ok(None) };
        investigate::diagnose(&on_build, as_run).await.map(Some)
    }

    /// Works on the newest build that has the reported crash.
    pub(super) async fn reduce(&self, stored: &StoredReport, budget: Duration) -> Result<Reduced> {
        let reproducer =
            stored.deciding_reproducer().ok_or(Irreducible("there is no reproducer to reduce"))?;
        let ((claim, _), pool) = (self.claim(stored).await?, self.board.pool());
        let case =
            self.case(reproducer, &pool).await?.ok_or(Irreducible("no channel has a working build"))?;
        let investigator = self.investigator(&pool);
        let finding = examine(&case, &claim, investigator.runnable);
        let why_not = match finding.verdict() {
            Verdict::NotJudged => "the report tells of no failure that the bot can judge; `check` says why",
            Verdict::Hangs => "it hangs, and a hang is not reduced",
            _ => "it fails on no build that is at hand, so there is nothing to keep while reducing",
        };
        let (build, reproducer, crash, is_reported_crash) =
            finding.best_crash().ok_or(Irreducible(why_not))?;
        let reduction = investigate::reduce(
            &investigator.on_build(&case, build),
            reproducer,
            crash,
            Depth::Details,
            budget,
        )
        .await?;
        Ok(Reduced { reduction, is_reported_crash })
    }
}
