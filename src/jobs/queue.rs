//! Which report gets the sandbox next. Pure: it is told what is due and how each turn ended.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use crate::judge::Stage;
use crate::model::{BuildId, ReportId, Revision};
use crate::store::Due;

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// The verdict of a report that has had one, and so may have news.
    Known,
    /// The confirmation of a change that may be announced.
    News,
    FirstVerdict,
    Confirmation,
    /// All the work of a report with slow runs. It gets half of the sandbox while others wait.
    Slow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WantedBuild {
    pub channel: usize,
    pub build: BuildId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub report: ReportId,
    pub stage: Stage,
    pub lane: Lane,
    /// What the builds and rules were when it was queued.
    pub key: String,
}

/// How a turn ended.
#[derive(Clone, Debug, Default)]
pub struct TurnEnd {
    /// Of the report as the turn saw it.
    pub revision: Revision,
    pub next: Next,
    pub wanted: BTreeSet<WantedBuild>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Next {
    /// Nothing more, until the report or the builds change or the next sweep begins.
    #[default]
    Rest,
    /// The report changed during the turn.
    StartOver,
    /// It stopped after a slow run, to let others have a turn.
    GoOnSlowly,
    Confirm {
        is_news: bool,
    },
}

#[derive(Default)]
pub struct Queue {
    key: String,
    round: u64,
    queued: BTreeMap<(Lane, u64), Turn>,
    tickets: u64,
    running: HashMap<ReportId, Lane>,
    /// How many are queued or running in each lane.
    in_lane: HashMap<Lane, usize>,
    /// The queued and running reports, with the latest revision that was found due.
    active: HashMap<ReportId, Revision>,
    resting: HashMap<ReportId, Revision>,
    wanted: HashMap<ReportId, BTreeSet<WantedBuild>>,
    slow: HashSet<ReportId>,
}

impl Queue {
    /// Takes in what is due for `key`. `is_to_come` says whether a build is still being waited for.
    pub fn refresh(
        &mut self,
        key: &str,
        round: u64,
        due: Vec<Due>,
        is_to_come: impl Fn(&WantedBuild) -> bool,
    ) {
        if self.key != key {
            for turn in std::mem::take(&mut self.queued).into_values() {
                self.leave(&turn.report, turn.lane);
            }
            (self.key, self.resting, self.wanted) = (key.to_owned(), HashMap::new(), HashMap::new());
        }
        if self.round != round {
            self.round = round;
            self.resting.retain(|report, _| self.wanted.contains_key(report));
        }
        let still_due: HashSet<_> = due.iter().map(|due| &due.report).collect();
        self.wanted.retain(|report, _| still_due.contains(report));
        for Due { report, revision, has_verdict, is_slow } in due {
            self.slow.extend(is_slow.then(|| report.clone()));
            let has_its_builds =
                self.wanted.get(&report).is_some_and(|wanted| !wanted.iter().all(&is_to_come));
            if let Some(latest) = self.active.get_mut(&report) {
                *latest = revision.max(*latest);
            } else if has_its_builds || self.resting.get(&report) < Some(&revision) {
                self.wanted.remove(&report);
                self.enqueue(
                    report,
                    revision,
                    Stage::CrossCheck,
                    if has_verdict { Lane::Known } else { Lane::FirstVerdict },
                );
            }
        }
    }

    /// `width` is how many jobs run at once.
    pub fn next_turn(&mut self, width: usize) -> Option<Turn> {
        let running_slow = self.running.values().filter(|&&lane| lane == Lane::Slow).count();
        let slow_share = if self.count(..Lane::Slow) > 0 { (width / 2).max(1) } else { width };
        let first_slow = self.queued.range((Lane::Slow, 0)..).next().filter(|_| running_slow < slow_share);
        // Twice the width keeps the sandbox busy while results are read and stored.
        let has_room = self.running.len() - running_slow < 2 * width;
        let first_quick = self.queued.range(..(Lane::Slow, 0)).next().filter(|_| has_room);
        let place = *first_quick.or(first_slow)?.0;
        let turn = self.queued.remove(&place)?;
        self.running.insert(turn.report.clone(), turn.lane);
        Some(turn)
    }

    pub fn end_turn(&mut self, turn: Turn, end: TurnEnd, is_to_come: impl Fn(&WantedBuild) -> bool) {
        let Turn { report, stage, lane, key } = turn;
        self.running.remove(&report);
        let latest = self.leave(&report, lane).max(end.revision);
        self.wanted.remove(&report);
        let first_lane = if lane == Lane::FirstVerdict { lane } else { Lane::Known };
        if key != self.key
            || latest != end.revision
            || end.next == Next::StartOver
            || !end.wanted.iter().all(is_to_come)
        {
            return self.enqueue(report, latest, Stage::CrossCheck, first_lane);
        }
        self.wanted.extend((!end.wanted.is_empty()).then(|| (report.clone(), end.wanted)));
        match end.next {
            Next::GoOnSlowly => {
                self.slow.insert(report.clone());
                self.enqueue(report, latest, stage, Lane::Slow);
            }
            Next::Confirm { is_news } => self.enqueue(
                report,
                latest,
                Stage::Confirm,
                if is_news { Lane::News } else { Lane::Confirmation },
            ),
            Next::Rest | Next::StartOver => {
                self.slow.remove(&report);
                self.resting.insert(report, latest);
            }
        }
    }

    fn enqueue(&mut self, report: ReportId, revision: Revision, stage: Stage, lane: Lane) {
        let lane = if self.slow.contains(&report) { Lane::Slow } else { lane };
        self.tickets += 1;
        *self.in_lane.entry(lane).or_default() += 1;
        self.resting.remove(&report);
        self.active.insert(report.clone(), revision);
        self.queued.insert((lane, self.tickets), Turn { report, stage, lane, key: self.key.clone() });
    }

    fn leave(&mut self, report: &ReportId, lane: Lane) -> Revision {
        *self.in_lane.entry(lane).or_default() -= 1;
        self.active.remove(report).unwrap_or_default()
    }

    /// How many reports are queued or running in these lanes.
    pub fn count(&self, lanes: impl std::ops::RangeBounds<Lane>) -> usize {
        self.in_lane.iter().filter(|(lane, _)| lanes.contains(lane)).map(|(_, count)| count).sum()
    }

    pub fn verdicts_to_come(&self) -> usize {
        self.count(..=Lane::Known) + self.count(Lane::FirstVerdict..=Lane::FirstVerdict)
    }

    /// How many more comments may be set off shortly.
    pub fn news_to_come(&self) -> usize {
        self.count(..=Lane::News)
    }

    pub fn running(&self) -> Vec<&ReportId> {
        self.running.keys().sorted().collect()
    }

    pub fn queued(&self) -> usize {
        self.queued.len()
    }

    pub fn waiting_for_builds(&self) -> usize {
        self.wanted.len()
    }

    /// How many reports want each of a channel's builds.
    pub fn demand(&self, channel: usize) -> HashMap<BuildId, usize> {
        self.wanted
            .values()
            .flatten()
            .filter(|wanted| wanted.channel == channel)
            .map(|wanted| wanted.build)
            .counts()
    }

    /// Whether all that can be done for this revision of a report has been, short of waiting for `slow_builds`.
    pub fn is_settled(
        &self,
        report: &ReportId,
        revision: Revision,
        slow_builds: impl Fn(&WantedBuild) -> bool,
    ) -> bool {
        self.resting.get(report) == Some(&revision)
            && self.wanted.get(report).is_none_or(|wanted| wanted.iter().all(slow_builds))
    }

    pub fn revision_of(&self, report: &ReportId) -> Revision {
        self.active.get(report).copied().unwrap_or_default()
    }

    pub fn round(&self) -> u64 {
        self.round
    }

    pub fn key(&self) -> &str {
        &self.key
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn due(number: u64, revision: i64, is_slow: bool) -> Due {
        Due { report: number.into(), revision: Revision(revision), has_verdict: true, is_slow }
    }

    #[test]
    fn slow_reports_leave_half_of_the_sandbox_to_the_others() {
        let mut queue = Queue::default();
        queue.refresh("key", 1, (1..=50).map(|number| due(number, 0, number < 50)).collect(), |_| true);
        let lanes = |queue: &mut Queue| std::iter::from_fn(|| queue.next_turn(4)).collect_vec();
        let turns = lanes(&mut queue);
        assert_eq!(turns.iter().map(|turn| turn.lane).collect_vec(), [Lane::Known, Lane::Slow, Lane::Slow]);
        queue.end_turn(turns[0].clone(), TurnEnd::default(), |_| true);
        assert_eq!(lanes(&mut queue).len(), 2);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_report_ends_up_assessed_as_it_last_stood(steps in prop::collection::vec((0..5u8, 0..4usize), 1..60)) {
            let (mut queue, mut key, mut revisions) = (Queue::default(), 0, [0; 4]);
            let (mut running, mut assessed) = (vec![], HashMap::new());
            let drain = (0..200).map(|step| (2 + step % 2, 0));
            for (step, which) in [(0, 0)].into_iter().chain(steps).chain(drain) {
                match step {
                    0 => revisions[which] += 1,
                    1 => key += 1,
                    2 => running.extend(queue.next_turn(1).map(|turn| {
                        let revision = revisions[turn.report.number().unwrap() as usize];
                        (turn, Revision(revision))
                    })),
                    _ if running.is_empty() => {}
                    _ => {
                        let (turn, revision) = running.remove(which % running.len());
                        let next = match turn.stage {
                            _ if step == 4 => Next::GoOnSlowly,
                            Stage::Confirm => Next::Rest,
                            _ => Next::Confirm { is_news: which % 2 == 0 },
                        };
                        assessed.extend((next == Next::Rest).then(|| (turn.report.clone(), (turn.key.clone(), revision))));
                        queue.end_turn(turn, TurnEnd { revision, next, ..TurnEnd::default() }, |_| true);
                    }
                }
                if step < 2 {
                    let all = (0..4).map(|number| due(number, revisions[number as usize], false)).collect();
                    queue.refresh(&key.to_string(), 1, all, |_| true);
                }
                prop_assert!(running.iter().map(|(turn, _)| &turn.report).all_unique());
            }
            prop_assert_eq!(queue.count(..), 0);
            for number in 0..4 {
                prop_assert_eq!(&assessed[&number.into()], &(key.to_string(), Revision(revisions[number as usize])));
            }
        }
    }
}
