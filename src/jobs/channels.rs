//! A channel's builds as the other jobs see them, and the job that lists and gets them.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use tracing::warn;

use super::Bot;
use super::board::BackgroundJob;
use crate::builds::MachineFault;
use crate::config::Channel;
use crate::exec::Runner;
use crate::investigate::Investigator;
use crate::judge::Timeline;
use crate::model::{Build, BuildId, Readiness};

/// How many faulty builds in a row are tried in search of a channel's newest working one.
const MOST_FAULTY: usize = 4;

#[derive(Clone)]
pub struct ChannelBuilds {
    pub channel: Channel,
    pub timeline: Timeline,
    /// The usable builds, less the postponed ones.
    obtainable: Vec<usize>,
    /// Those that are on disk and have passed their smoke test.
    at_hand: BTreeSet<usize>,
    /// Not to be had in this sweep.
    postponed: BTreeSet<BuildId>,
    /// How many more builds may be downloaded or compiled in this sweep.
    fetches_left: usize,
    /// Whether the search for a working build has been made since the bot started.
    was_searched: bool,
}

impl ChannelBuilds {
    pub fn new(channel: &Channel, builds: Vec<Build>, runner: &Runner) -> Self {
        let mut listed = Self {
            channel: channel.clone(),
            timeline: Timeline::default(),
            obtainable: vec![],
            at_hand: BTreeSet::new(),
            postponed: BTreeSet::new(),
            fetches_left: 0,
            was_searched: false,
        };
        listed.set_builds(builds, runner);
        listed
    }

    pub fn investigator<'a>(&'a self, runner: &'a Runner) -> Investigator<'a> {
        Investigator {
            runner,
            channel: &self.channel,
            runnable: &self.obtainable,
            at_hand: &self.at_hand,
            quick_checks: false,
            jobs_at_once: runner.width(),
        }
    }

    pub fn is_on_disk(&self, runner: &Runner, build: usize) -> bool {
        runner.has(&self.channel, &self.timeline.builds[build])
    }

    /// Whether a build can be had, and is not at hand yet.
    pub fn is_to_come(&self, build: BuildId) -> bool {
        let position = self.timeline.position(build);
        position.is_some_and(|build| {
            self.obtainable.binary_search(&build).is_ok() && !self.at_hand.contains(&build)
        })
    }

    pub fn is_getting_its_first_build(&self) -> bool {
        !self.was_searched && self.timeline.newest().is_none()
    }

    fn set_builds(&mut self, builds: Vec<Build>, runner: &Runner) {
        self.timeline =
            Timeline::new(self.channel.name(), builds, matches!(self.channel, Channel::Source(_)));
        let is_obtainable = |build: &usize| !self.postponed.contains(&self.timeline.builds[*build].id);
        self.obtainable = self.timeline.usable.iter().copied().filter(is_obtainable).collect();
        self.at_hand =
            self.timeline.tested.iter().copied().filter(|&build| self.is_on_disk(runner, build)).collect();
    }
}

impl Bot {
    /// Once a sweep, lists the channel and gets its newest build. Then gets what reports are waiting for.
    pub(super) async fn tend_builds(&self, index: usize) -> Result<()> {
        let (round, current) = (self.board.round(), self.board.channels().swap_remove(index));
        if self.board.control().borrow().listed.get(&index) != Some(&round) {
            let mut listed = ChannelBuilds::clone(&current);
            let listing = self.list_builds(index, &mut listed).await;
            self.board.mark_listed(index, round);
            self.board.attempt(BackgroundJob::Builds(index), listing);
            let searched = self.take_newest(index, &mut listed).await;
            self.share(index, ChannelBuilds { was_searched: true, ..listed });
            return searched;
        }
        let wanted = self.next_to_prepare(index, &current);
        if !wanted.is_empty() {
            let mut listed = ChannelBuilds::clone(&current);
            self.prepare(index, &mut listed, &wanted).await?;
            self.share(index, listed);
        }
        Ok(())
    }

    fn share(&self, index: usize, listed: ChannelBuilds) {
        self.board.set_channels(|channels| channels[index] = Arc::new(listed));
        self.board.wake(BackgroundJob::Assess);
    }

    /// Where that fails, the builds that were known stand.
    async fn list_builds(&self, index: usize, listed: &mut ChannelBuilds) -> Result<()> {
        let name = listed.channel.name().to_owned();
        self.board.say(BackgroundJob::Builds(index), "listing the builds");
        listed.postponed.clear();
        listed.fetches_left = match &listed.channel {
            Channel::Source(source) => source.builds_per_sweep,
            _ => self.context.config.archive.fetches_per_sweep,
        };
        let (found, problem) = match self.context.list(&listed.channel).await {
            Ok(listing) => (listing.builds, listing.problem),
            Err(problem) => (vec![], Some(problem)),
        };
        let known = self.store.builds(&name).await?;
        let builds = if problem.is_some() && !known.is_empty() {
            known
        } else {
            self.store.sync_builds(&name, found).await?
        };
        listed.set_builds(builds, &self.context.runner);
        let witnesses = self.store.witnesses().await?;
        let witnesses = witnesses.iter().filter_map(|&witness| listed.timeline.position(witness));
        self.context
            .runner
            .archive()
            .keep(&listed.channel, witnesses.map(|build| &listed.timeline.builds[build]));
        problem.map_or(Ok(()), |problem| {
            Err(problem.context(format!("cannot list the builds of channel {name}")))
        })
    }

    /// Gets the channel's newest working build, whose abilities decide what goes to the channel.
    async fn take_newest(&self, index: usize, listed: &mut ChannelBuilds) -> Result<()> {
        // The host may have lacked a library. A folder's builds are cheap to try again.
        let tries_again = matches!(listed.channel, Channel::Folder(_));
        let builds = &listed.timeline.builds;
        let is_candidate = |&build: &usize| builds[build].usable() || tries_again && builds[build].available;
        let (untried, faulty): (Vec<_>, Vec<_>) =
            (0..builds.len()).rev().filter(is_candidate).partition(|&build| builds[build].usable());
        let candidates = untried.into_iter().take(MOST_FAULTY).chain(faulty.into_iter().take(MOST_FAULTY));
        for build in candidates.sorted().rev() {
            if !listed.at_hand.contains(&build) {
                self.prepare(index, listed, &[build]).await?;
            }
            if listed.at_hand.contains(&build) {
                break;
            }
        }
        Ok(())
    }

    /// The wanted builds that only need their smoke test, else the one that most reports wait for.
    fn next_to_prepare(&self, index: usize, listed: &ChannelBuilds) -> Vec<usize> {
        let (demand, have_all_asked) = {
            let queue = self.board.queue();
            (queue.demand(index), queue.verdicts_to_come() == 0)
        };
        let to_come = demand.iter().filter(|(build, _)| listed.is_to_come(**build));
        let wanted = to_come
            .filter_map(|(&build, &count)| Some((count, listed.timeline.position(build)?)))
            .collect_vec();
        let on_disk = wanted
            .iter()
            .map(|&(_, build)| build)
            .filter(|&build| listed.is_on_disk(&self.context.runner, build))
            .collect_vec();
        // A fetch waits for the reports that are about to ask, so that the build serves them all before it may be deleted.
        let is_time_to_fetch = on_disk.is_empty() && have_all_asked && wanted.len() == demand.len();
        if is_time_to_fetch {
            wanted.into_iter().max().map(|(_, build)| build).into_iter().collect()
        } else {
            on_disk
        }
    }

    /// Afterwards each of `wanted` is at hand, faulty or postponed.
    async fn prepare(&self, index: usize, listed: &mut ChannelBuilds, wanted: &[usize]) -> Result<()> {
        let (job, runner) = (BackgroundJob::Builds(index), &self.context.runner);
        let mut builds = listed.timeline.builds.clone();
        let mut affordable = vec![];
        for &build in wanted {
            let (is_on_disk, name) = (listed.is_on_disk(runner, build), &builds[build].name);
            let Some(left) = listed.fetches_left.checked_sub(usize::from(!is_on_disk)) else {
                listed.postponed.insert(builds[build].id);
                continue;
            };
            let getting = if listed.timeline.is_compiled { "compiling" } else { "downloading" };
            self.board.say(job, format!("{} {name}", if is_on_disk { "testing" } else { getting }));
            listed.fetches_left = left;
            affordable.push(build);
        }
        let preparing = affordable.iter().map(|&build| runner.prepare(&listed.channel, &builds[build]));
        let prepared = futures::future::join_all(preparing).await;
        for (position, readiness) in affordable.into_iter().zip(prepared) {
            let build = &mut builds[position];
            match readiness {
                Ok(Readiness::Ready(abilities)) => (build.abilities, build.fault) = (Some(abilities), None),
                Ok(Readiness::Faulty(fault)) => {
                    if build.fault.as_ref() != Some(&fault) {
                        warn!("passing over build {}: {fault}", build.name);
                    }
                    build.fault = Some(fault);
                }
                Err(problem) => {
                    // Every other commit would fail in the same way.
                    if problem.is::<MachineFault>() {
                        listed.fetches_left = 0;
                    }
                    listed.postponed.insert(build.id);
                    self.board.note(job, problem);
                }
            }
            self.store.save_inspection(build).await?;
        }
        listed.set_builds(builds, runner);
        Ok(())
    }
}
