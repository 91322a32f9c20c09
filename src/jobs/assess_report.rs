//! Gathers one report's evidence, and stores its assessment with the comments that this sets off.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tracing::info;

use super::channels::ChannelBuilds;
use super::git_history::GitLookup;
use super::{Bot, Lock};
use crate::builds::Repository;
use crate::github::ApiError;
use crate::investigate::Gathered;
use crate::judge::{Case, Claim, GitHistory, Stage, Timeline, assess, examine, with_git_history};
use crate::model::{Assessment, Fix, ReportId, Reproducer, Verdict};
use crate::publish::reconcile;
use crate::store::StoredReport;

/// Lookups in a row that GitHub may leave unanswered before a sweep gives them up: each waits out its retries.
const MOST_UNANSWERED: usize = 3;

/// What the reports of one pass share.
pub struct Pass {
    /// The last stage whose work is done.
    pub last: Stage,
    assessed_for: String,
    quick_checks: bool,
    bot_name: String,
    /// Reports with one reproducer take turns with it, and so share its runs.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    unanswered_lookups: AtomicUsize,
}

impl Pass {
    pub fn new(assessed_for: String, quick_checks: bool, bot_name: String) -> Self {
        let (turns, unanswered_lookups) = Default::default();
        Self { last: Stage::CrossCheck, assessed_for, quick_checks, bot_name, turns, unanswered_lookups }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WantedBuild {
    pub channel: usize,
    pub build: usize,
}

#[derive(Default)]
pub enum Progress {
    #[default]
    Done,
    /// It has a verdict, and work left for a later pass.
    Unfinished,
    Waiting(BTreeSet<WantedBuild>),
}

#[derive(Default)]
pub struct Assessed {
    pub progress: Progress,
    /// How many times a build gave new evidence on a reproducer.
    pub answers: usize,
    /// The verdict before and after, where one was stored.
    pub verdicts: Option<(Option<Verdict>, Verdict)>,
    /// What went wrong without costing the verdict.
    pub problem: Option<anyhow::Error>,
}

impl Bot {
    pub(super) async fn assess_report(
        &self,
        id: &ReportId,
        pass: &Pass,
        channels: &[ChannelBuilds],
    ) -> Result<Assessed> {
        let stored = self.report(id).await?;
        let (claim, fixes) = self.claim(&stored).await?;
        let (mut assessed, mut wanted, mut cases) = (Assessed::default(), BTreeSet::new(), vec![]);
        for (index, reproducer) in stored.extraction.runnable().enumerate() {
            // Guesses can only make a report less fixed.
            let is_live = |case: &Case| examine(case, &claim, &[]).verdict().is_live();
            if index == stored.extraction.reproducers.len() && cases.iter().flatten().any(is_live) {
                break;
            }
            let Some(Gathering { channel, case, result }) =
                self.gather(reproducer, &claim, pass, channels).await?
            else {
                cases.push(None);
                continue;
            };
            match result {
                Ok(gathered) => {
                    assessed.answers += gathered.used.len();
                    wanted.extend(gathered.wanted.into_iter().map(|build| WantedBuild { channel, build }));
                }
                Err(problem) => assessed.problem = Some(problem),
            }
            cases.push(Some(case));
        }
        if !wanted.is_empty() {
            return Ok(Assessed { progress: Progress::Waiting(wanted), ..assessed });
        }
        let assessment = assess(&stored.extraction, &claim, &cases);
        // Without a working build nothing is known, and what was known stands.
        let lacks_builds =
            assessment.unfinished || channels.iter().any(|listed| listed.timeline.newest().is_none());
        if assessment.newest.is_none() && lacks_builds && stored.assessment.is_some() {
            return Ok(assessed);
        }
        let listed =
            channels.iter().find(|listed| Some(listed.channel.name()) == assessment.channel.as_deref());
        let git = match listed {
            Some(listed) => self.look_up_git_history(&stored, &assessment, &fixes, listed, pass).await,
            None => Ok(GitHistory::default()),
        };
        let (has_git_history, no_builds) = (git.is_ok(), Timeline::default());
        let git = git.map_err(|problem| assessed.problem.get_or_insert(problem)).unwrap_or_default();
        let timeline = listed.map_or(&no_builds, |listed| &listed.timeline);
        let assessment = with_git_history(assessment, git, timeline);
        self.save_assessment(&stored, &assessment, timeline, pass, has_git_history).await?;

        let before = stored.assessment.map(|old| old.verdict);
        if before != Some(assessment.verdict) && self.speaks {
            info!(parent: None, "{} {}: {}", stored.report.summary.name(), assessment.verdict, assessment.reason);
        }
        let has_work_left = assessment.unfinished && assessed.problem.is_none();
        let progress = if has_work_left { Progress::Unfinished } else { Progress::Done };
        Ok(Assessed { progress, verdicts: Some((before, assessment.verdict)), ..assessed })
    }

    async fn gather<'a>(
        &'a self,
        reproducer: &Reproducer,
        claim: &Claim,
        pass: &Pass,
        channels: &'a [ChannelBuilds],
    ) -> Result<Option<Gathering<'a>>> {
        let turn =
            pass.turns.lock().expect("no holder panics").entry(reproducer.fingerprint()).or_default().clone();
        let _turn = turn.lock().await;
        let Some((channel, mut case)) = self.case(reproducer, claim, channels).await? else {
            return Ok(None);
        };
        let investigator = channels[channel].investigator(&self.context.runner, pass.quick_checks);
        let keep = async |records: &[_]| self.store.add_evidence(reproducer, records).await;
        let result = investigator.gather(&mut case, claim, pass.last, keep).await;
        Ok(Some(Gathering { channel, case, result }))
    }

    async fn look_up_git_history(
        &self,
        stored: &StoredReport,
        assessment: &Assessment,
        fixes: &[Fix],
        listed: &ChannelBuilds,
        pass: &Pass,
    ) -> Result<GitHistory> {
        if assessment.change.is_none() && fixes.is_empty() {
            return Ok(GitHistory::default());
        }
        anyhow::ensure!(
            pass.unanswered_lookups.load(Ordering::Relaxed) < MOST_UNANSWERED,
            "cannot look at the git history: GitHub has stopped answering"
        );
        let lookup = GitLookup {
            repository: Repository::of(
                &listed.channel,
                self.context.runner.archive(),
                self.context.watched(),
            ),
            store: &self.store,
            github: self.context.config.github.as_ref(),
            timeline: &listed.timeline,
        };
        let found = lookup.about(assessment, stored.report.summary.number(), fixes).await;
        let unanswered = match found.as_ref().err().and_then(anyhow::Error::downcast_ref::<ApiError>) {
            Some(error) if error.stops_everything() => MOST_UNANSWERED,
            Some(ApiError::Failed { .. }) => pass.unanswered_lookups.load(Ordering::Relaxed) + 1,
            _ => 0,
        };
        pass.unanswered_lookups.store(unanswered, Ordering::Relaxed);
        found.context("cannot look at the git history")
    }

    async fn save_assessment(
        &self,
        stored: &StoredReport,
        assessment: &Assessment,
        timeline: &Timeline,
        pass: &Pass,
        has_git_history: bool,
    ) -> Result<()> {
        let id = &stored.report.summary.id;
        let (mut comments, mut _outbox) = (vec![], None);
        if self.speaks {
            _outbox = Some(Lock::outbox(&self.context.config.data_dir).await?);
            let situation = self.situation(stored, Some(assessment), timeline, &pass.bot_name);
            comments = reconcile(&situation, &self.store.comments_on(id).await?);
            // It waits for the next pass rather than be drafted for lack of what that pass will bring.
            comments.retain(|comment| has_git_history || !comment.state.is_waiting() && !comment.edited);
        }
        let assessed_for = if has_git_history && !assessment.unfinished { &pass.assessed_for } else { "" };
        self.store.save_assessment(id, &stored.extraction, assessment, &comments, assessed_for).await
    }
}

/// A reproducer's case after its runs. A run that failed leaves the evidence before it in place.
struct Gathering<'a> {
    channel: usize,
    case: Case<'a>,
    result: Result<Gathered>,
}
