//! Each channel's builds during a sweep, and getting those that reports need.

use std::collections::BTreeSet;

use anyhow::Result;
use tracing::warn;

use super::{Bot, SweepSummary};
use crate::config::Channel;
use crate::exec::Runner;
use crate::investigate::Investigator;
use crate::judge::Timeline;
use crate::model::{Build, Readiness};

/// How many faulty builds in a row are tried in search of a channel's newest working one.
const MOST_FAULTY: usize = 4;

pub struct ChannelBuilds {
    pub channel: Channel,
    pub timeline: Timeline,
    /// The usable builds, less the postponed ones.
    obtainable: Vec<usize>,
    /// Those that are on disk and have passed their smoke test.
    at_hand: BTreeSet<usize>,
    /// Not to be had in this sweep.
    postponed: BTreeSet<usize>,
    /// How many more builds may be downloaded or compiled.
    fetches_left: usize,
}

impl ChannelBuilds {
    pub fn investigator<'a>(&'a self, runner: &'a Runner, quick_checks: bool) -> Investigator<'a> {
        Investigator {
            runner,
            channel: &self.channel,
            runnable: &self.obtainable,
            at_hand: &self.at_hand,
            quick_checks,
        }
    }

    pub fn is_on_disk(&self, runner: &Runner, build: usize) -> bool {
        runner.has(&self.channel, &self.timeline.builds[build])
    }

    fn set_builds(&mut self, builds: Vec<Build>, runner: &Runner) {
        self.timeline =
            Timeline::new(self.channel.name(), builds, matches!(self.channel, Channel::Source(_)));
        self.obtainable =
            self.timeline.usable.iter().copied().filter(|build| !self.postponed.contains(build)).collect();
        self.at_hand =
            self.timeline.tested.iter().copied().filter(|&build| self.is_on_disk(runner, build)).collect();
    }
}

impl Bot {
    /// A channel whose builds cannot be listed at all is left out.
    pub(super) async fn list_channels(&self, sweep: &mut SweepSummary) -> Result<Vec<ChannelBuilds>> {
        let mut channels = vec![];
        for channel in &self.context.config.channels {
            let Some(listing) = sweep.attempt(self.context.list(channel).await) else { continue };
            let builds = match listing.problem {
                Some(problem) => {
                    sweep.note(
                        problem.context(format!("cannot list the builds of channel {}", channel.name())),
                    );
                    let known = self.store.builds(channel.name()).await?;
                    if known.is_empty() {
                        self.store.sync_builds(channel.name(), listing.builds).await?
                    } else {
                        known
                    }
                }
                None => self.store.sync_builds(channel.name(), listing.builds).await?,
            };
            let mut listed = ChannelBuilds {
                channel: channel.clone(),
                timeline: Timeline::default(),
                obtainable: vec![],
                at_hand: BTreeSet::new(),
                postponed: BTreeSet::new(),
                fetches_left: match channel {
                    Channel::Source(source) => source.builds_per_sweep,
                    _ => self.context.config.archive.fetches_per_sweep,
                },
            };
            listed.set_builds(builds, &self.context.runner);
            channels.push(listed);
        }
        Ok(channels)
    }

    /// Tells the archive which builds to delete last.
    pub(super) async fn keep_witnesses(&self, channels: &[ChannelBuilds]) -> Result<()> {
        let (witnesses, archive) = (self.store.witnesses().await?, self.context.runner.archive());
        let paths = channels.iter().flat_map(|ChannelBuilds { channel, timeline, .. }| {
            let positions = witnesses.iter().filter_map(|&witness| timeline.position(witness));
            positions.map(|position| archive.path(channel, &timeline.builds[position]))
        });
        archive.keep(paths.collect());
        Ok(())
    }

    /// Gets the channel's newest working build, whose abilities decide what goes to the channel.
    pub(super) async fn take_newest(
        &self,
        listed: &mut ChannelBuilds,
        sweep: &mut SweepSummary,
    ) -> Result<()> {
        // Where every build failed, the host may have lacked a library. A folder's are cheap to try again.
        if matches!(listed.channel, Channel::Folder(_)) && !listed.timeline.builds.iter().any(Build::usable) {
            listed
                .timeline
                .builds
                .iter_mut()
                .filter(|build| build.available)
                .for_each(|build| build.fault = None);
        }
        let builds = &listed.timeline.builds;
        let newest_first: Vec<_> =
            (0..builds.len()).rev().filter(|&build| builds[build].usable()).take(MOST_FAULTY).collect();
        for build in newest_first {
            if !listed.at_hand.contains(&build) {
                self.prepare(listed, &[build], sweep).await?;
            }
            if listed.at_hand.contains(&build) {
                break;
            }
        }
        Ok(())
    }

    /// Afterwards each of `wanted` is at hand, faulty or postponed.
    pub(super) async fn prepare(
        &self,
        listed: &mut ChannelBuilds,
        wanted: &[usize],
        sweep: &mut SweepSummary,
    ) -> Result<()> {
        let runner = &self.context.runner;
        let mut affordable = vec![];
        for &build in wanted {
            let cost = usize::from(!listed.is_on_disk(runner, build));
            match listed.fetches_left.checked_sub(cost) {
                Some(left) => {
                    listed.fetches_left = left;
                    affordable.push(build);
                }
                None => listed.postponed.extend([build]),
            }
        }
        let mut builds = listed.timeline.builds.clone();
        let preparing = affordable.iter().map(|&build| runner.prepare(&listed.channel, &builds[build]));
        let prepared = futures::future::join_all(preparing).await;
        for (position, readiness) in affordable.into_iter().zip(prepared) {
            let build = &mut builds[position];
            match sweep.attempt(readiness) {
                Some(Readiness::Ready(abilities)) => build.abilities = Some(abilities),
                Some(Readiness::Faulty(fault)) => {
                    warn!("passing over build {}: {fault}", build.name);
                    build.fault = Some(fault);
                }
                None => listed.postponed.extend([position]),
            }
            self.store.save_inspection(build).await?;
        }
        listed.set_builds(builds, runner);
        Ok(())
    }
}
