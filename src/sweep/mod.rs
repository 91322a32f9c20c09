//! One pass: poll, take the newest build, rerun what is due, narrow changes, draft or send.

mod assess;
mod check;
mod commands;
mod deliver;
mod details;
mod intake;
mod lock;

pub use check::{Checked, check};
pub use details::Completer;
pub use lock::Lock;

use anyhow::Result;
use chrono::Utc;
use tracing::info;

use crate::builds::{self, Repository};
use crate::config::{self, Channel, Config};
use crate::github::GitHub;
use crate::health::{Nightly, Pulse};
use crate::investigate::{Blame, Rules, Series};
use crate::lab::Lab;
use crate::model::Build;
use crate::sources::links::Fetcher;
use crate::store::Store;
use crate::triage;

/// The outside world as the configuration describes it.
pub struct Context {
    pub config: Config,
    /// Also lists releases, so it exists even where no repository is watched.
    github: GitHub,
    fetcher: Option<Fetcher>,
    pub lab: Lab,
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
            lab: Lab::new(&config)?,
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
        builds::list(channel, &self.github, self.lab.archive()).await
    }

    pub fn series(&self, channel: &Channel, builds: Vec<Build>) -> Series {
        let fetches = match channel {
            config::Channel::Source(source) => source.builds_per_sweep,
            _ => self.config.archive.fetches_per_sweep,
        };
        Series::new(channel.clone(), builds, fetches)
    }

    fn blame<'a>(&'a self, series: &'a Series, store: Option<&'a Store>) -> Blame<'a> {
        Blame {
            repository: Repository::of(&series.channel, self.lab.archive(), self.watched()),
            store,
            repo: self
                .config
                .github
                .as_ref()
                .map(|github| (github.repo.as_str(), github.web_url(&github.repo))),
            builds: &series.builds,
            cache: Default::default(),
        }
    }
}

/// The bot at work on its data folder.
pub struct Bot {
    pub context: Context,
    pub store: Store,
}

/// What a pass did.
#[derive(Debug, Default, serde::Serialize)]
pub struct Tally {
    /// Reports whose verdict was worked out again.
    pub assessed: usize,
    /// Answers obtained from builds, each of one or more runs.
    pub answers: usize,
    pub changed: usize,
    pub sent: usize,
    /// What was left undone. The next pass takes it up.
    pub problems: Vec<String>,
}

impl Tally {
    fn note(&mut self, problem: anyhow::Error) {
        let problem = format!("{problem:#}");
        if !self.problems.contains(&problem) {
            tracing::error!("{problem}");
            self.problems.push(problem);
        }
    }

    fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.note(problem)).ok()
    }
}

impl Bot {
    /// A part that fails is noted and the others carry on.
    pub async fn sweep(&self) -> Result<Tally> {
        let mut tally = Tally::default();
        Pulse::update(&self.store, |pulse| pulse.first_started = pulse.first_started.or(Some(Utc::now())))
            .await?;
        // Builds are listed before reports are read, so that a report knows which builds came before it.
        let mut all_series = self.list_channels(&mut tally).await?;
        let github_answers = self.take_in(&mut tally).await?;
        // With a channel missing, reports would move to another and lose their history.
        if all_series.len() == self.context.config.channels.len() {
            let acted = self.act(&mut all_series, github_answers, &mut tally).await;
            tally.attempt(acted);
        }
        self.record_pulse(&all_series, &tally).await?;
        info!(
            "sweep done: {} reports assessed, {} answers from builds, {} verdicts changed, {} comments sent",
            tally.assessed, tally.answers, tally.changed, tally.sent
        );
        Ok(tally)
    }

    async fn list_channels(&self, tally: &mut Tally) -> Result<Vec<Series>> {
        let mut all_series = vec![];
        for channel in &self.context.config.channels {
            let Some(listing) = tally.attempt(self.context.list(channel).await) else { continue };
            let builds = match listing.problem {
                Some(problem) => {
                    tally.note(
                        problem.context(format!("cannot list the builds of channel {}", channel.name())),
                    );
                    self.store.builds(channel.name()).await?
                }
                None => self.store.sync_builds(channel.name(), listing.builds).await?,
            };
            all_series.push(self.context.series(channel, builds));
        }
        Ok(all_series)
    }

    async fn act(&self, all_series: &mut [Series], github_answers: bool, tally: &mut Tally) -> Result<()> {
        if github_answers {
            tally.attempt(self.accept_commands().await);
        }
        self.assess(all_series, tally).await?;
        self.answer_commands(all_series, tally).await?;
        if github_answers { self.deliver(tally).await } else { Ok(()) }
    }

    async fn record_pulse(&self, all_series: &[Series], tally: &Tally) -> Result<()> {
        let live = if tally.assessed > 0 {
            Some(self.store.rows().await?.iter().filter(|row| triage::is_live(row)).count())
        } else {
            None
        };
        let now = Utc::now();
        Pulse::update(&self.store, |pulse| {
            (pulse.last_finished, pulse.problems) = (Some(now), tally.problems.clone());
            for (channel, build) in
                all_series.iter().filter_map(|series| Some((series.channel.name(), series.newest()?)))
            {
                if pulse
                    .newest
                    .get(channel)
                    .is_none_or(|known| (&known.name, known.date) != (&build.name, build.date))
                {
                    pulse.newest.insert(
                        channel.to_owned(),
                        Nightly { name: build.name.clone(), date: build.date, arrived: now },
                    );
                }
            }
            let day = pulse.newest.values().map(Nightly::made).max().unwrap_or(now).date_naive();
            pulse.census.extend(live.map(|live| (day, live as u32)));
        })
        .await
    }
}
