//! Where jobs run: on this machine, or on workers that take them from a NATS queue.

mod bench;
mod queue;
mod remote;
mod worker;

pub use worker::work;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use self::bench::Bench;
use self::remote::Remote;
use crate::builds::{Archive, Readiness};
use crate::config::{Channel, Config};
use crate::model::Build;
use crate::sandbox::{Job, RawResult};

/// What a lab is asked to do. A build is named by its channel and digest, never by a path.
#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Check,
    Prepare { channel: String, build: Build },
    Run { channel: String, build: Build, job: Job },
}

#[derive(Serialize, Deserialize)]
enum Done {
    Checked,
    Prepared(Readiness),
    Ran(RawResult),
}

pub struct Lab {
    bench: Bench,
    remote: Option<Remote>,
}

impl Lab {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self { bench: Bench::new(config)?, remote: config.workers.clone().map(Remote::new) })
    }

    pub fn archive(&self) -> &Archive {
        &self.bench.archive
    }

    /// How many jobs run at once.
    pub fn width(&self) -> usize {
        self.remote.as_ref().map_or(self.bench.sandbox.width(), Remote::width)
    }

    /// Whether using the build costs no download or compilation.
    pub fn has(&self, channel: &Channel, build: &Build) -> bool {
        match self.remote {
            Some(_) => matches!(channel, Channel::Folder(_)) || build.abilities.is_some(),
            None => self.archive().has(channel, build),
        }
    }

    /// Fails, with advice, where no job could run.
    pub async fn check(&self) -> Result<()> {
        self.perform(Task::Check, None).await.map(drop)
    }

    pub async fn prepare(&self, channel: &Channel, build: &Build) -> Result<Readiness> {
        let done = self
            .perform(Task::Prepare { channel: channel.name().into(), build: build.clone() }, Some(channel))
            .await;
        match done
            .with_context(|| format!("cannot get build {} of channel {}", build.name, channel.name()))?
        {
            Done::Prepared(readiness) => Ok(readiness),
            _ => bail!("a worker answered another question"),
        }
    }

    pub async fn run(&self, channel: &Channel, build: &Build, job: Job) -> Result<RawResult> {
        let build = Build { abilities: None, ..build.clone() };
        match self.perform(Task::Run { channel: channel.name().into(), build, job }, Some(channel)).await? {
            Done::Ran(result) => Ok(result),
            _ => bail!("a worker answered another question"),
        }
    }

    async fn perform(&self, task: Task, channel: Option<&Channel>) -> Result<Done> {
        match &self.remote {
            Some(remote) => remote.perform(task, channel).await,
            None => self.bench.perform(task).await,
        }
    }
}
