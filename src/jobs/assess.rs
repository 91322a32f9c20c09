//! Works through the reports that are due: first to a verdict for each, and then to its confirmation.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, stream};
use itertools::Itertools;
use tracing::{Instrument, info, info_span};

use super::assess_report::{Pass, Progress, WantedBuild};
use super::channels::ChannelBuilds;
use super::{Bot, SweepSummary};
use crate::judge::Stage;
use crate::model::ReportId;
use crate::progress;
use crate::text::fingerprint_of;

/// With fewer reports due, setting up for quick checks costs more than they save.
const FEWEST_FOR_QUICK_CHECKS: usize = 10;

impl Bot {
    /// Gets each channel's newest working build.
    pub(super) async fn get_ready(
        &self,
        channels: &mut [ChannelBuilds],
        sweep: &mut SweepSummary,
    ) -> Result<()> {
        self.keep_witnesses(channels).await?;
        self.context.runner.check().await?;
        for listed in channels {
            self.take_newest(listed, sweep).await?;
        }
        Ok(())
    }

    pub(super) async fn assess_due(
        &self,
        channels: &mut [ChannelBuilds],
        last: Stage,
        sweep: &mut SweepSummary,
    ) -> Result<()> {
        let assessed_for = self.assessment_key(channels);
        let due = self.store.due(&assessed_for).await?;
        if due.is_empty() {
            return Ok(());
        }
        let quick_checks = due.len() >= FEWEST_FOR_QUICK_CHECKS;
        let mut pass = Pass::new(assessed_for, quick_checks, self.bot_name().await);
        let unfinished = self.work_through(due, &pass, channels, sweep).await?;
        if last == Stage::Confirm && !unfinished.is_empty() {
            info!("every verdict is in; confirming {}", unfinished.len());
            pass.last = Stage::Confirm;
            self.work_through(unfinished, &pass, channels, sweep).await?;
        }
        Ok(())
    }

    /// Returns the reports that have work left after this pass.
    async fn work_through(
        &self,
        mut ready: Vec<ReportId>,
        pass: &Pass,
        channels: &mut [ChannelBuilds],
        sweep: &mut SweepSummary,
    ) -> Result<Vec<ReportId>> {
        let mut waiting: BTreeMap<ReportId, BTreeSet<WantedBuild>> = BTreeMap::new();
        let mut unfinished = vec![];
        let bar = progress::steps(
            if pass.last == Stage::Confirm { "Confirming" } else { "Running" }.into(),
            ready.len(),
        );
        loop {
            let shared = &*channels;
            let assess = async |id: ReportId| {
                let span = info_span!("report", %id);
                (self.assess_report(&id, pass, shared).instrument(span).await, id)
            };
            // Twice the width keeps the sandbox busy while results are read and stored.
            let mut results =
                stream::iter(ready).map(assess).buffer_unordered(2 * self.context.runner.width());
            while let Some((assessed, id)) = results.next().await {
                match sweep.attempt(assessed).map(|assessed| sweep.count(&id, assessed)) {
                    Some(Progress::Waiting(builds)) => {
                        waiting.insert(id, builds);
                        continue;
                    }
                    Some(Progress::Unfinished) => unfinished.push(id),
                    Some(Progress::Done) | None => {}
                }
                bar.inc(1);
            }
            drop(results);
            // Only now, so that all who will want a build have asked for it, and it is fetched once.
            let Some((channel, builds)) = self.next_to_prepare(&waiting, channels) else {
                return Ok(unfinished);
            };
            self.prepare(&mut channels[channel], &builds, sweep).await?;
            let was_prepared =
                |wanted: &WantedBuild| wanted.channel == channel && builds.contains(&wanted.build);
            ready = waiting
                .extract_if(.., |_, wanted| wanted.iter().any(was_prepared))
                .map(|(id, _)| id)
                .collect();
        }
    }

    /// A channel's wanted builds that only need their smoke test, else the one build that most reports wait for.
    fn next_to_prepare(
        &self,
        waiting: &BTreeMap<ReportId, BTreeSet<WantedBuild>>,
        channels: &[ChannelBuilds],
    ) -> Option<(usize, Vec<usize>)> {
        let demand = waiting.values().flatten().counts();
        let is_on_disk =
            |wanted: &WantedBuild| channels[wanted.channel].is_on_disk(&self.context.runner, wanted.build);
        let first = **demand.keys().max_by_key(|&&wanted| (is_on_disk(wanted), demand[wanted], wanted))?;
        let with_it = demand
            .keys()
            .filter(|&&&wanted| wanted == first || wanted.channel == first.channel && is_on_disk(&wanted));
        Some((first.channel, with_it.map(|wanted| wanted.build).collect()))
    }

    /// Changes with anything that could change a verdict without its report changing.
    fn assessment_key(&self, channels: &[ChannelBuilds]) -> String {
        let builds = channels.iter().map(|ChannelBuilds { timeline, .. }| {
            let available = timeline.builds.iter().filter(|build| build.available);
            (
                timeline.newest().map(|build| build.id),
                available.map(|build| (build.id, build.rank, build.date)).collect_vec(),
            )
        });
        let limits = self.context.config.sandbox.for_a_run();
        fingerprint_of(&(
            env!("CARGO_PKG_VERSION"),
            self.context.rules.fingerprint(),
            limits,
            builds.collect_vec(),
        ))
    }
}
