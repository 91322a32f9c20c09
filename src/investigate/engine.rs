//! Carries out the plans of many reproducers together, so that each build is fetched once for all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use itertools::Itertools;
use tracing::warn;

use super::Rules;
use super::plan::{FEW_BUILDS, Need, plan};
use super::probe::Probe;
use super::screen::{FEWEST_SCREENED, is_no_news, is_worth_forking};
use crate::builds::Readiness;
use crate::config::Channel;
use crate::lab::Lab;
use crate::model::{Abilities, Answer, Build, Finding, Verdict};
use crate::progress;
use crate::sandbox::Sharing;
use crate::store::Store;
use crate::verdict::{History, Subject, judge};

/// How many faulty builds in a row are tried in search of a channel's newest working one.
const MOST_FAULTY: usize = 4;

/// The cases that have one reproducer, and so share all answers.
type Twins = Arc<[usize]>;

/// A channel and its builds, oldest first.
pub struct Series {
    pub channel: Channel,
    pub builds: Vec<Build>,
    /// How many more builds may be downloaded or compiled.
    fetches_left: usize,
    /// Builds that are not to be had for now.
    postponed: HashSet<usize>,
}

impl Series {
    pub fn new(channel: Channel, builds: Vec<Build>, fetches: usize) -> Self {
        Self { channel, builds, fetches_left: fetches, postponed: HashSet::new() }
    }

    pub fn newest(&self) -> Option<&Build> {
        self.builds.iter().rev().find(|build| build.usable() && build.abilities.is_some())
    }

    pub fn abilities(&self) -> Option<&Abilities> {
        self.newest()?.abilities.as_ref()
    }

    fn usable(&self, with_postponed: bool) -> Vec<usize> {
        (0..self.builds.len())
            .filter(|build| {
                self.builds[*build].usable() && (with_postponed || !self.postponed.contains(build))
            })
            .collect()
    }

    fn plan(&self, case: &Case, usable: &[usize]) -> Vec<(usize, Need)> {
        let run_all = usable.len() <= FEW_BUILDS && !matches!(self.channel, Channel::Source(_));
        plan(&case.history(&self.builds), usable, run_all)
    }
}

/// One reproducer on one channel.
#[derive(Default)]
pub struct Case {
    pub subject: Subject,
    pub answers: BTreeMap<usize, Arc<Answer>>,
    /// Something that it needs could not be done in this pass.
    pub unfinished: bool,
}

impl Case {
    pub fn history<'a>(&'a self, builds: &'a [Build]) -> History<'a> {
        History { subject: &self.subject, builds, answers: &self.answers }
    }

    pub fn finding(&self, series: &Series) -> Finding {
        let history = self.history(&series.builds);
        let mut finding = Finding {
            channel: Some(series.channel.name().to_owned()),
            ..judge(&history).into_finding(&history)
        };
        if self.unfinished && finding.verdict == Verdict::NotReproduced {
            (finding.verdict, finding.reason) = (
                Verdict::Inconclusive,
                "The builds that might show the crash have not all been run yet".into(),
            );
        }
        finding
    }
}

pub struct Investigator<'a> {
    pub lab: &'a Lab,
    pub rules: &'a Rules,
    /// Without one, nothing is remembered.
    pub store: Option<&'a Store>,
    /// What went wrong without stopping the rest.
    pub problems: Vec<anyhow::Error>,
    /// How many answers were obtained.
    pub answered: usize,
}

impl<'a> Investigator<'a> {
    pub fn new(lab: &'a Lab, rules: &'a Rules, store: Option<&'a Store>) -> Self {
        Self { lab, rules, store, problems: vec![], answered: 0 }
    }

    /// Gets the channel's newest working build, whose abilities decide what goes to the channel.
    pub async fn take_newest(&mut self, series: &mut Series) -> Result<()> {
        // Where every build failed, the host may have lacked a library. A folder's are cheap to try again.
        if matches!(series.channel, Channel::Folder(_)) && series.usable(true).is_empty() {
            series.builds.iter_mut().filter(|build| build.available).for_each(|build| build.fault = None);
        }
        for build in series.usable(false).into_iter().rev().take(MOST_FAULTY) {
            if !self.is_ready(series, build) {
                self.prepare(series, &[build]).await?;
            }
            if self.is_ready(series, build) {
                break;
            }
        }
        Ok(())
    }

    pub async fn investigate(&mut self, series: &mut Series, cases: &mut [&mut Case]) -> Result<()> {
        let mut usable = series.usable(false);
        let twins = twins(cases);
        let mut needs: Vec<_> = cases.iter().map(|case| series.plan(case, &usable)).collect();
        loop {
            let demand = needs.iter().flatten().map(|&(build, _)| build).counts();
            let (ready, unready): (Vec<_>, Vec<_>) =
                demand.keys().copied().partition(|&build| self.is_ready(series, build));
            let on_disk = unready
                .iter()
                .copied()
                .filter(|&build| self.lab.has(&series.channel, &series.builds[build]))
                .collect_vec();
            let changed = if !on_disk.is_empty() || ready.is_empty() {
                // Only when nothing else can run, so that all who will want a build have asked for it.
                let most_wanted = unready.iter().copied().max_by_key(|build| (demand[build], *build));
                let Some(most_wanted) = most_wanted else { break };
                self.prepare(
                    series,
                    if on_disk.is_empty() { std::slice::from_ref(&most_wanted) } else { &on_disk },
                )
                .await?;
                usable = series.usable(false);
                (0..cases.len())
                    .filter(|&case| needs[case].iter().any(|(build, _)| usable.binary_search(build).is_err()))
                    .collect()
            } else {
                let due = needs
                    .iter()
                    .enumerate()
                    .flat_map(|(case, needs)| needs.iter().map(move |&(build, need)| (build, case, need)));
                let due = due.filter(|(build, ..)| ready.contains(build)).sorted_by_key(|&(build, ..)| build);
                self.run(series, cases, &twins, due.collect()).await?
            };
            for case in changed {
                needs[case] = if cases[case].unfinished { vec![] } else { series.plan(cases[case], &usable) };
            }
        }
        if !series.postponed.is_empty() {
            let all = series.usable(true);
            cases.iter_mut().for_each(|case| case.unfinished |= !series.plan(case, &all).is_empty());
        }
        Ok(())
    }

    /// Adds one run to the answer of the newest build.
    pub async fn rerun_newest(&mut self, series: &Series, case: &mut Case) -> Result<()> {
        let newest = case.answers.last_key_value().filter(|(build, answer)| {
            self.is_ready(series, **build) && (answer.outcome.is_good() || answer.outcome.is_failure())
        });
        let due = newest.map(|(&build, answer)| (build, 0, Need::Runs(answer.runs + 1)));
        self.run(series, &mut [case], &[[0].into()], due.into_iter().collect()).await.map(drop)
    }

    fn is_ready(&self, series: &Series, build: usize) -> bool {
        series.builds[build].abilities.is_some()
            && series.builds[build].usable()
            && self.lab.has(&series.channel, &series.builds[build])
    }

    async fn prepare(&mut self, series: &mut Series, builds: &[usize]) -> Result<()> {
        let mut affordable = vec![];
        for &build in builds {
            let cost = usize::from(!self.lab.has(&series.channel, &series.builds[build]));
            match series.fetches_left.checked_sub(cost) {
                Some(left) => {
                    series.fetches_left = left;
                    affordable.push(build);
                }
                None => series.postponed.extend([build]),
            }
        }
        let prepared = futures::future::join_all(
            affordable.iter().map(|&build| self.lab.prepare(&series.channel, &series.builds[build])),
        )
        .await;
        for (index, readiness) in affordable.into_iter().zip(prepared) {
            let build = &mut series.builds[index];
            match readiness {
                Ok(Readiness::Ready(abilities)) => build.abilities = Some(abilities),
                Ok(Readiness::Faulty(fault)) => {
                    warn!("passing over build {}: {fault}", build.name);
                    build.fault = Some(fault);
                }
                Err(problem) => {
                    series.postponed.insert(index);
                    self.problems.push(problem);
                }
            }
            if let Some(store) = self.store {
                store.save_inspection(build).await?;
            }
        }
        Ok(())
    }

    /// Returns the cases that have something new.
    async fn run(
        &mut self,
        series: &Series,
        cases: &mut [&mut Case],
        twins: &[Twins],
        due: Vec<(usize, usize, Need)>,
    ) -> Result<Vec<usize>> {
        // What else a twin needs of the build is planned again once it has the answer.
        let due = due.into_iter().unique_by(|&(build, case, _)| (build, twins[case][0])).collect_vec();
        let asking = due.iter().filter(|(.., need)| *need == Need::Answer).counts_by(|&(build, ..)| build);
        let bar = progress::steps(format!("Running on {}", series.channel.name()), due.len());
        let (lab, rules, shared) = (self.lab, self.rules, &*cases);
        let jobs = due.into_iter().map(|(build, case, need)| {
            let screens = asking.get(&build).is_some_and(|&count| count >= FEWEST_SCREENED);
            async move { (build, case, meet(lab, rules, series, shared[case], build, need, screens).await) }
        });
        // Twice the width keeps the sandbox busy while results are read and stored.
        let mut results = stream::iter(jobs).buffer_unordered(2 * lab.width());
        let mut answers = vec![];
        while let Some((build, case, answer)) = results.next().await {
            bar.inc(1);
            if let (Some(store), Ok(answer)) = (self.store, &answer) {
                store.save_answer(&shared[case].subject.reproducer, series.builds[build].id, answer).await?;
            }
            answers.push((build, case, answer));
        }
        drop(results);
        let mut changed = vec![];
        for (build, case, answer) in answers {
            match answer.map(Arc::new) {
                Ok(answer) => {
                    self.answered += 1;
                    for &twin in twins[case].iter() {
                        cases[twin].answers.insert(build, answer.clone());
                        changed.push(twin);
                    }
                }
                Err(problem) => {
                    cases[case].unfinished = true;
                    changed.push(case);
                    self.problems.push(problem);
                }
            }
        }
        Ok(changed.into_iter().unique().collect())
    }

    /// The probe of a channel's build that has passed its smoke test.
    pub(super) fn probe<'s>(
        lab: &'s Lab,
        rules: &'s Rules,
        series: &'s Series,
        build: usize,
        case: &Case,
    ) -> Result<Probe<'s>> {
        let build = &series.builds[build];
        let abilities = build
            .abilities
            .as_ref()
            .with_context(|| format!("build {} has not been inspected", build.name))?;
        let sharing =
            Sharing::Own { build: build.digest.clone(), reproducer: case.subject.reproducer.fingerprint() };
        Ok(Probe { lab, rules, channel: &series.channel, build, abilities, sharing })
    }
}

fn twins(cases: &[&mut Case]) -> Vec<Twins> {
    let groups = (0..cases.len()).into_group_map_by(|&case| &cases[case].subject.reproducer);
    let groups: HashMap<_, Twins> =
        groups.into_iter().map(|(reproducer, group)| (reproducer, group.into())).collect();
    cases.iter().map(|case| groups[&case.subject.reproducer].clone()).collect()
}

async fn meet(
    lab: &Lab,
    rules: &Rules,
    series: &Series,
    case: &Case,
    build: usize,
    need: Need,
    screens: bool,
) -> Result<Answer> {
    let probe_of = |build| Investigator::probe(lab, rules, series, build, case);
    let (probe, reproducer) = (probe_of(build)?, &case.subject.reproducer);
    match need {
        Need::Answer => {
            let previous = case.answers.range(..build).next_back().map(|(_, answer)| &**answer);
            let history = case.history(&series.builds);
            if screens && is_worth_forking(&history, build) {
                let sharing = Sharing::Forked { build: probe.build.digest.clone() };
                let answer = Probe { sharing, ..probe }.answer(reproducer, previous).await?;
                if is_no_news(&history, build, &answer) {
                    return Ok(Answer { forked: true, ..answer });
                }
            }
            probe.answer(reproducer, previous).await
        }
        Need::Runs(runs) => probe.repeat(reproducer, &case.answers[&build], runs).await,
        Need::Control(older) => probe_of(older)?.control(reproducer, &case.answers[&build]).await,
        Need::Reprint(older) => {
            let loaded = case.answers[&older].as_run(reproducer);
            probe.reprint(&probe_of(older)?, loaded, &case.answers[&build]).await
        }
    }
}
