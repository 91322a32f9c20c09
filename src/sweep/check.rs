//! From a report's reproducers to its finding: the part that a sweep and `check` share.

use anyhow::Result;

use super::Context;
use crate::investigate::{Blame, Case, Investigator, Series};
use crate::model::{Extraction, Finding, Fix, Summary, Verdict};
use crate::verdict::{Subject, combine, route};

/// One report's reproducers, each with the channel that it goes to.
pub struct Inquiry {
    pub cases: Vec<(Option<usize>, Case)>,
}

impl Inquiry {
    pub fn new(summary: &Summary, extraction: &Extraction, all_series: &[Series]) -> Self {
        let abilities: Vec<_> = all_series.iter().map(Series::abilities).collect();
        let cases = extraction.reproducers.iter().map(|reproducer| {
            let subject = Subject {
                reproducer: reproducer.clone(),
                reported: extraction.crashes.clone(),
                filed: summary.created_at.map(|time| time.date_naive()),
                ..Subject::default()
            };
            (route(&subject, &abilities), Case { subject, ..Case::default() })
        });
        Self { cases: cases.collect() }
    }

    pub fn is_unfinished(&self) -> bool {
        self.cases.iter().any(|(_, case)| case.unfinished)
    }

    pub fn finding(&self, all_series: &[Series]) -> Finding {
        let no_build = || Finding {
            verdict: Verdict::Inconclusive,
            reason: "No channel has a working build".into(),
            ..Finding::default()
        };
        let findings = self
            .cases
            .iter()
            .map(|(series, case)| series.map_or_else(no_build, |series| case.finding(&all_series[series])));
        combine(findings.collect()).unwrap_or_default()
    }

    /// Adds what the git history says to a finding of this inquiry.
    pub async fn explain(
        &self,
        finding: &mut Finding,
        blames: &mut [Blame<'_>],
        number: Option<u64>,
        fixes: &[Fix],
    ) -> Result<()> {
        let Some((Some(series), case)) = self.cases.get(finding.reproducer) else { return Ok(()) };
        blames[*series].explain(finding, number, fixes).await?;
        // The fix was not known when the fork ran. The next build gets an ordinary run.
        if case.history(blames[*series].builds).newest().is_some_and(|newest| case.answers[&newest].forked) {
            finding.failed_fix = None;
        }
        Ok(())
    }
}

/// Runs what each of the inquiries needs, channel by channel.
pub async fn investigate(
    investigator: &mut Investigator<'_>,
    all_series: &mut [Series],
    inquiries: &mut [Inquiry],
) -> Result<()> {
    for (index, series) in all_series.iter_mut().enumerate() {
        let cases = inquiries.iter_mut().flat_map(|inquiry| &mut inquiry.cases);
        let mut cases: Vec<_> =
            cases.filter(|(series, _)| *series == Some(index)).map(|(_, case)| case).collect();
        investigator.investigate(series, &mut cases).await?;
    }
    Ok(())
}

/// One report's finding, with what it rests on.
pub struct Checked {
    pub finding: Finding,
    /// The channel and the case of the reproducer that decided it.
    pub evidence: Option<(Series, Case)>,
}

/// Judges one report and stores nothing.
pub async fn check(context: &Context, summary: &Summary, extraction: &Extraction) -> Result<Checked> {
    if let Some(reason) = &extraction.missing {
        return Ok(Checked {
            finding: Finding { reason: reason.clone(), ..Finding::default() },
            evidence: None,
        });
    }
    context.config.require_channel()?;
    context.lab.check().await?;
    let mut investigator = Investigator::new(&context.lab, &context.rules, None);
    let mut all_series = vec![];
    for channel in &context.config.channels {
        let listing = context.list(channel).await?;
        investigator.problems.extend(listing.problem);
        let builds =
            listing.builds.into_iter().zip(1..).map(|(build, id)| crate::model::Build { id, ..build });
        let mut series = context.series(channel, builds.collect());
        investigator.take_newest(&mut series).await?;
        all_series.push(series);
    }
    if all_series.iter().all(|series| series.builds.is_empty()) {
        let empty = anyhow::anyhow!(
            "found no builds. A folder of builds holds NAME/bin/TOOL for each, or has a bin/ of its own"
        );
        return Err(investigator.problems.pop().unwrap_or(empty));
    }
    let mut inquiries = [Inquiry::new(summary, extraction, &all_series)];
    investigate(&mut investigator, &mut all_series, &mut inquiries).await?;
    let [mut inquiry] = inquiries;
    let mut finding = inquiry.finding(&all_series);
    let mut blames: Vec<_> = all_series.iter().map(|series| context.blame(series, None)).collect();
    investigator
        .problems
        .extend(inquiry.explain(&mut finding, &mut blames, summary.number(), &[]).await.err());
    investigator.problems.iter().for_each(|problem| tracing::warn!("{problem:#}"));
    let (series, case) = inquiry.cases.swap_remove(finding.reproducer);
    Ok(Checked { evidence: series.map(|series| (all_series.swap_remove(series), case)), finding })
}
