//! Does tasks on this machine. The bot itself and a worker run the same code.

use anyhow::{Context, Result, bail};

use super::{Done, Task};
use crate::builds::{Archive, Readiness};
use crate::config::{Channel, Config};
use crate::sandbox::Sandbox;

pub struct Bench {
    pub archive: Archive,
    pub sandbox: Sandbox,
    channels: Vec<Channel>,
}

impl Bench {
    pub fn new(config: &Config) -> Result<Self> {
        let init = std::env::current_exe()
            .context("cannot find this program's own file, which the sandbox needs")?;
        Ok(Self {
            archive: Archive::new(&config.data_dir, config.archive.max_size),
            sandbox: Sandbox::new(init, config.sandbox.clone()),
            channels: config.channels.clone(),
        })
    }

    pub async fn perform(&self, task: Task) -> Result<Done> {
        // A folder or a build command comes from this machine's configuration, never from the task.
        let find = |name: &str| {
            self.channels
                .iter()
                .find(|channel| channel.name() == name)
                .with_context(|| format!("the worker's configuration has no channel named {name}"))
        };
        match task {
            Task::Check => self.sandbox.check().await.map(|()| Done::Checked),
            Task::Prepare { channel, build } => {
                self.archive.prepare(find(&channel)?, &build, &self.sandbox).await.map(Done::Prepared)
            }
            Task::Run { channel, build, job } => {
                let channel = find(&channel)?;
                if !self.archive.claim(channel, &build)
                    && let Readiness::Faulty(fault) =
                        self.archive.prepare(channel, &build, &self.sandbox).await?
                {
                    bail!("build {} is unusable: {fault}", build.name);
                }
                self.sandbox.run(&job, &self.archive.path(channel, &build)).await.map(Done::Ran)
            }
        }
    }
}
