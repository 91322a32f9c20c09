//! Loads what the store knows of a report in the form that `judge` takes.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Bot;
use super::channels::ChannelBuilds;
use crate::judge::{Case, Claim, Timeline, discard_stale, route};
use crate::model::{Build, Fix, Observation, ReportId, Reproducer};
use crate::rewrite::Rules;
use crate::store::{Store, StoredReport};

impl Bot {
    pub(super) async fn report(&self, id: &ReportId) -> Result<StoredReport> {
        self.store.report(id).await?.with_context(|| format!("report {id} has vanished from the database"))
    }

    /// With the merged fixes that name the report.
    pub(super) async fn claim(&self, stored: &StoredReport) -> Result<(Claim, Vec<Fix>)> {
        let summary = &stored.report.summary;
        let (fixes, reverted_at) = match summary.number() {
            Some(number) => (self.store.fixes(number).await?, self.store.fix_reverted_at(number).await?),
            None => (vec![], None),
        };
        Ok((Claim::new(summary, &stored.extraction, &fixes, reverted_at), fixes))
    }

    /// The channel that a reproducer goes to, and its evidence there. `None` where no channel has a working build.
    pub(super) async fn case<'a>(
        &'a self,
        reproducer: &Reproducer,
        claim: &Claim,
        channels: &'a [Arc<ChannelBuilds>],
    ) -> Result<Option<(usize, Case<'a>)>> {
        let abilities: Vec<_> = channels.iter().map(|listed| listed.timeline.abilities()).collect();
        let Some(channel) = route(reproducer, &claim.symptom, &abilities) else { return Ok(None) };
        let (timeline, mut evidence) = (&channels[channel].timeline, self.store.evidence(reproducer).await?);
        discard_stale(&mut evidence, timeline, &self.context.config.sandbox.for_a_run());
        Ok(Some((channel, Case::new(reproducer, evidence, timeline, &self.context.rules))))
    }
}

/// The builds of the channel that a report was assessed on.
pub async fn timeline_of(store: &Store, stored: &StoredReport) -> Result<Timeline> {
    let channel =
        stored.assessment.as_ref().and_then(|assessment| assessment.channel.as_deref()).unwrap_or_default();
    Ok(Timeline::new(channel, store.builds(channel).await?, false))
}

/// What the reproducer that decided a report's verdict did on each build, oldest first.
pub async fn outcomes_by_build<'a>(
    store: &Store,
    rules: &Rules,
    timeline: &'a Timeline,
    stored: &StoredReport,
) -> Result<Vec<(&'a Build, Arc<Observation>)>> {
    let (Some(assessment), Some(reproducer)) = (&stored.assessment, stored.deciding_reproducer()) else {
        return Ok(vec![]);
    };
    let case = Case::new(reproducer, store.evidence(reproducer).await?, timeline, rules);
    let observations = case.observations_behind(assessment.update.as_ref());
    Ok(observations.into_iter().map(|(build, seen)| (&timeline.builds[build], seen)).collect())
}
