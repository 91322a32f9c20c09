use std::cell::Cell;

use anyhow::Result;
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::config::Channel;
use crate::exec::Runner;
use crate::model::{Build, Ending, Job, Record, Run};

/// Runs jobs on one build for one reproducer.
pub struct OnBuild<'a> {
    pub runner: &'a Runner,
    pub channel: &'a Channel,
    pub build: &'a Build,
    /// The reproducer's fingerprint.
    pub owner: String,
    pub jobs_at_once: usize,
}

impl OnBuild<'_> {
    pub async fn run(&self, job: Job) -> Result<Run> {
        self.runner.run(self.channel, self.build, job, &self.owner).await
    }

    /// What the job prints, if it succeeds.
    pub async fn print(&self, job: Job) -> Result<Option<String>> {
        let output = self.run(job).await?.output;
        Ok((output.ending == Ending::Exit(0)).then(|| output.stdout.clone()))
    }

    /// Runs the jobs side by side, and starts no more after a slow one. One that fails loses none of the others.
    pub async fn record(&self, jobs: Vec<Job>) -> Vec<Result<Record>> {
        let ran_slowly = Cell::new(false);
        let record = async |job: Job| {
            let run = self.run(job.clone()).await?;
            ran_slowly.set(ran_slowly.get() || run.is_slow());
            Ok(Record::Run { build: self.build.id, job, run })
        };
        let started = jobs.into_iter().take_while(|_| !ran_slowly.get()).map(record);
        let records: Vec<_> = stream::iter(started).buffer_unordered(self.jobs_at_once).collect().await;
        #[expect(clippy::result_large_err, reason = "`coalesce` sets the type")]
        let join_repeats = |left: Result<Record>, right: Result<Record>| match (left, right) {
            (Ok(Record::Run { build, job, run }), Ok(Record::Run { run: again, .. }))
                if run.is_like(&again) =>
            {
                Ok(Ok(Record::Run { build, job, run: Run { times: run.times + again.times, ..run } }))
            }
            apart => Err(apart),
        };
        records.into_iter().coalesce(join_repeats).collect()
    }
}
