//! Where jobs run: a sandbox together with the builds that it runs them on.

use anyhow::{Context, Result, bail};

use crate::builds::{Archive, Readiness};
use crate::config::{Channel, Config};
use crate::model::Build;
use crate::sandbox::{Job, RawResult, Sandbox};

pub struct Lab {
    pub archive: Archive,
    sandbox: Sandbox,
}

impl Lab {
    pub fn new(config: &Config) -> Result<Self> {
        let init = std::env::current_exe()
            .context("cannot find this program's own file, which the sandbox needs")?;
        Ok(Self {
            archive: Archive::new(&config.data_dir, config.archive.max_size),
            sandbox: Sandbox::new(init, config.sandbox.clone()),
        })
    }

    /// Fails, with advice, where no job could run.
    pub async fn check(&self) -> Result<()> {
        self.sandbox.check().await
    }

    /// How many jobs run at once.
    pub fn width(&self) -> usize {
        self.sandbox.width()
    }

    /// Whether using the build costs no download or compilation.
    pub fn has(&self, channel: &Channel, build: &Build) -> bool {
        self.archive.has(channel, build)
    }

    pub async fn prepare(&self, channel: &Channel, build: &Build) -> Result<Readiness> {
        self.archive
            .prepare(channel, build, &self.sandbox)
            .await
            .with_context(|| format!("cannot get build {} of channel {}", build.name, channel.name()))
    }

    pub async fn run(&self, channel: &Channel, build: &Build, job: &Job) -> Result<RawResult> {
        let path = self.archive.path(channel, build);
        self.archive.mark_in_use(&path);
        if !self.has(channel, build)
            && let Readiness::Faulty(fault) = self.prepare(channel, build).await?
        {
            bail!("build {} is unusable: {fault}", build.name);
        }
        self.sandbox.run(job, &path).await
    }
}
