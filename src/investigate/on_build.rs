use anyhow::Result;
use futures::future::join_all;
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

    /// Runs the jobs side by side. One that fails loses none of the others.
    pub async fn record(&self, jobs: Vec<Job>) -> Vec<Result<Record>> {
        let runs = join_all(jobs.iter().map(|job| self.run(job.clone()))).await;
        let records = jobs
            .into_iter()
            .zip(runs)
            .map(|(job, run)| Ok(Record::Run { build: self.build.id, job, run: run? }));
        let join_repeats = |left: Result<Record>, right: Result<Record>| match (left, right) {
            (Ok(Record::Run { build, job, run }), Ok(Record::Run { run: again, .. }))
                if run.is_like(&again) =>
            {
                Ok(Ok(Record::Run { build, job, run: Run { times: run.times + again.times, ..run } }))
            }
            apart => Err(apart),
        };
        records.coalesce(join_repeats).collect()
    }
}
