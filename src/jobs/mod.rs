//! One pass: poll, take the newest build, rerun what is due, narrow changes, draft or send.

mod assess;
mod assess_report;
mod cases;
mod channels;
mod check;
mod commands;
mod deliver;
mod details;
mod git_history;
mod intake;
mod lock;

pub use cases::{outcomes_by_build, timeline_of};
pub use check::{Checked, Reduced, check};
pub use details::Completer;
pub use lock::Lock;

use std::collections::HashMap;

use anyhow::Result;
use chrono::Utc;
use tracing::info;

use self::assess_report::{Assessed, Progress};
use self::channels::ChannelBuilds;
use crate::builds;
use crate::config::{Channel, Config};
use crate::exec::Runner;
use crate::github::GitHub;
use crate::health::{Nightly, SweepStatus};
use crate::intake::sources::links::Fetcher;
use crate::judge::Stage;
use crate::model::{ReportId, Verdict};
use crate::rewrite::Rules;
use crate::store::Store;
use crate::triage;

/// The outside world as the configuration describes it.
pub struct Context {
    pub config: Config,
    /// Also lists releases, so it exists even where no repository is watched.
    github: GitHub,
    fetcher: Option<Fetcher>,
    pub runner: Runner,
    pub rules: Rules,
}

impl Context {
    pub fn new(config: Config) -> Result<Self> {
        let github = GitHub::new(&config.github.clone().unwrap_or_default())?;
        let fetcher =
            config.links.as_ref().map(|links| Fetcher::new(links, &github.config.api_url)).transpose()?;
        Ok(Self {
            github,
            fetcher,
            runner: Runner::new(&config)?,
            rules: Rules::load(config.rules.as_deref())?,
            config,
        })
    }

    pub fn watched(&self) -> Option<&GitHub> {
        self.config.github.as_ref().map(|_| &self.github)
    }

    pub fn repo(&self) -> &str {
        &self.github.config.repo
    }

    pub fn completer(&self) -> Completer<'_> {
        Completer { github: self.watched(), fetcher: self.fetcher.as_ref() }
    }

    pub async fn list(&self, channel: &Channel) -> Result<builds::Listing> {
        builds::list(channel, &self.github, self.runner.archive()).await
    }
}

/// The bot at work on its data folder.
pub struct Bot {
    pub context: Context,
    pub store: Store,
    /// False for `check`, which neither drafts comments nor logs verdicts.
    speaks: bool,
}

/// What a pass did.
#[derive(Debug, Default, serde::Serialize)]
pub struct SweepSummary {
    /// Reports whose verdict was worked out again.
    pub assessed: usize,
    /// Answers obtained from builds, each of one or more runs.
    pub answers: usize,
    pub changed: usize,
    pub sent: usize,
    /// What was left undone. The next pass takes it up.
    pub problems: Vec<String>,
    /// The verdict that each assessed report had before the pass.
    #[serde(skip)]
    verdicts_before: HashMap<ReportId, Option<Verdict>>,
}

impl SweepSummary {
    fn note(&mut self, problem: anyhow::Error) {
        let problem = format!("{problem:#}");
        if !self.problems.contains(&problem) {
            tracing::error!("{problem}");
            self.problems.push(problem);
        }
    }

    fn count(&mut self, report: &ReportId, assessed: Assessed) -> Progress {
        self.answers += assessed.answers;
        if let Some((last, now)) = assessed.verdicts {
            let first = *self.verdicts_before.entry(report.clone()).or_insert(last);
            self.assessed = self.verdicts_before.len();
            self.changed = self.changed + usize::from(first != Some(now)) - usize::from(first != last);
        }
        assessed.problem.into_iter().for_each(|problem| self.note(problem));
        assessed.progress
    }

    fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.note(problem)).ok()
    }
}

impl Bot {
    pub fn new(context: Context, store: Store) -> Self {
        Self { context, store, speaks: true }
    }

    /// A part that fails is noted and the others carry on.
    pub async fn sweep(&self) -> Result<SweepSummary> {
        let mut summary = SweepSummary::default();
        SweepStatus::update(&self.store, |status| {
            status.first_started = status.first_started.or(Some(Utc::now()))
        })
        .await?;
        // Builds are listed before reports are read, so that a report knows which builds came before it.
        let mut channels = self.list_channels(&mut summary).await?;
        let github_answers = self.take_in(&mut summary).await?;
        // With a channel missing, reports would move to another and lose their history.
        if channels.len() == self.context.config.channels.len() {
            let acted = self.act(&mut channels, github_answers, &mut summary).await;
            summary.attempt(acted);
        }
        self.record_status(&channels, &summary).await?;
        info!(
            "sweep done: {} reports assessed, {} answers from builds, {} verdicts changed, {} comments sent",
            summary.assessed, summary.answers, summary.changed, summary.sent
        );
        Ok(summary)
    }

    async fn act(
        &self,
        channels: &mut [ChannelBuilds],
        github_answers: bool,
        summary: &mut SweepSummary,
    ) -> Result<()> {
        if github_answers {
            summary.attempt(self.accept_commands().await);
        }
        self.get_ready(channels, summary).await?;
        self.assess_due(channels, Stage::Confirm, summary).await?;
        self.answer_commands(channels, summary).await?;
        if github_answers { self.deliver(summary).await } else { Ok(()) }
    }

    async fn record_status(&self, channels: &[ChannelBuilds], summary: &SweepSummary) -> Result<()> {
        let live = if summary.assessed > 0 {
            Some(self.store.rows().await?.iter().filter(|row| triage::is_live(row)).count())
        } else {
            None
        };
        let now = Utc::now();
        SweepStatus::update(&self.store, |status| {
            (status.last_finished, status.problems) = (Some(now), summary.problems.clone());
            for (channel, build) in
                channels.iter().filter_map(|listed| Some((listed.channel.name(), listed.timeline.newest()?)))
            {
                if status
                    .newest
                    .get(channel)
                    .is_none_or(|known| (&known.name, known.date) != (&build.name, build.date))
                {
                    status.newest.insert(
                        channel.to_owned(),
                        Nightly { name: build.name.clone(), date: build.date, arrived: now },
                    );
                }
            }
            let day = status.newest.values().map(Nightly::made).max().unwrap_or(now).date_naive();
            status.census.extend(live.map(|live| (day, live as u32)));
        })
        .await
    }
}
