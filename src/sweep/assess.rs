//! Reruns the reports that are due, and stores their verdicts with the comments that those set off.

use std::collections::HashMap;

use anyhow::{Context, Result};
use chrono::Utc;
use tracing::info;

use super::check::{Inquiry, investigate};
use super::{Bot, Lock, Tally};
use crate::github::ApiError;
use crate::investigate::{Case, Investigator, Series};
use crate::model::{Build, Comment, Finding, Outcome, fixed_issues};
use crate::notify::{Situation, reconcile};
use crate::store::Dossier;
use crate::text::fingerprint_of;

/// Lookups in a row that GitHub may leave unanswered before a sweep gives them up: each waits out its retries.
const MOST_UNANSWERED: usize = 3;

impl Bot {
    pub(super) async fn assess(&self, all_series: &mut [Series], tally: &mut Tally) -> Result<()> {
        let Self { context, store } = self;
        let mut investigator = Investigator::new(&context.lab, &context.rules, Some(store));
        self.keep_witnesses(all_series).await?;
        context.lab.check().await?;
        for series in all_series.iter_mut() {
            investigator.take_newest(series).await?;
        }
        self.rerun_on_request(&mut investigator, all_series).await?;
        let assessed_for = self.assessment_key(all_series);
        let due = store.due(&assessed_for).await?;
        let mut inquiries = vec![];
        for id in &due {
            inquiries.push(self.inquiry(&self.dossier(id).await?, all_series).await?);
        }
        investigate(&mut investigator, all_series, &mut inquiries).await?;
        tally.answers += investigator.answered;
        investigator.problems.into_iter().for_each(|problem| tally.note(problem));

        let mut blames: Vec<_> = all_series.iter().map(|series| context.blame(series, Some(store))).collect();
        let bot = if due.is_empty() { String::new() } else { self.bot_name().await };
        let mut unanswered = 0;
        for (id, inquiry) in due.iter().zip(&inquiries) {
            let dossier = self.dossier(id).await?;
            let number = dossier.report.summary.number();
            let mut finding = inquiry.finding(all_series);
            // Without a working build nothing is known, and what was known stands.
            let lacks_builds =
                inquiry.is_unfinished() || all_series.iter().any(|series| series.newest().is_none());
            if finding.newest.is_none() && lacks_builds && dossier.finding.is_some() {
                continue;
            }
            let fixes = store.fixes(number.unwrap_or(0)).await?;
            let explained = inquiry
                .explain(&mut finding, &mut blames, number, &fixes)
                .await
                .context("cannot look at the git history");
            match explained.as_ref().err().and_then(anyhow::Error::downcast_ref::<ApiError>) {
                Some(error) if error.stops_everything() => unanswered = MOST_UNANSWERED,
                Some(ApiError::Failed { .. }) => unanswered += 1,
                _ => unanswered = 0,
            }
            if unanswered >= MOST_UNANSWERED {
                blames.iter_mut().for_each(|blame| blame.repository = None);
            }
            let lookup_failed = tally.attempt(explained).is_none();
            let history_is_missing = lookup_failed
                || blames.iter().zip(&*all_series).any(|(blame, series)| {
                    blame.repository.is_none() && context.blame(series, None).repository.is_some()
                });
            let unexplained = history_is_missing && (finding.change.is_some() || !fixes.is_empty());
            let unconfirmed = inquiry.is_unfinished()
                && finding.change.as_ref().is_none_or(|change| {
                    // Narrowing may yet show that the change is older than the bot's knowledge of the report.
                    !change.confirmed || !change.preexisting && change.before.id < dossier.known_build
                });
            let builds = all_series
                .iter()
                .find(|series| Some(series.channel.name()) == finding.channel.as_deref())
                .map_or(&[][..], |series| &series.builds);

            let _outbox = Lock::outbox(&context.config.data_dir).await?;
            // It waits for the next pass rather than be drafted for lack of what that pass will bring.
            let speaks = !unexplained && !unconfirmed;
            let mut comments = self.comments_for(&dossier, Some(&finding), builds, &bot).await?;
            comments.retain(|comment| speaks || !comment.state.is_waiting() && !comment.edited);
            let complete = !unexplained && !inquiry.is_unfinished();
            store
                .save_finding(
                    id,
                    &dossier.extraction,
                    &finding,
                    &comments,
                    if complete { &assessed_for } else { "" },
                )
                .await?;
            tally.assessed += 1;
            if dossier.finding.as_ref().map(|old| old.verdict) != Some(finding.verdict) {
                tally.changed += 1;
                info!("{} {}: {}", dossier.report.summary.name(), finding.verdict, finding.reason);
            }
        }
        Ok(())
    }

    pub(super) async fn dossier(&self, id: &str) -> Result<Dossier> {
        self.store.dossier(id).await?.with_context(|| format!("report {id} has vanished from the database"))
    }

    /// Changes with anything that could change a verdict without its report changing.
    fn assessment_key(&self, all_series: &[Series]) -> String {
        let usable = |series: &Series| {
            (
                series.newest().map(|build| build.id),
                series
                    .builds
                    .iter()
                    .filter(|build| build.available)
                    .map(|build| (build.id, build.rank, build.date))
                    .collect::<Vec<_>>(),
            )
        };
        fingerprint_of(&(
            env!("CARGO_PKG_VERSION"),
            self.context.rules.fingerprint(),
            all_series.iter().map(usable).collect::<Vec<_>>(),
        ))
    }

    async fn keep_witnesses(&self, all_series: &[Series]) -> Result<()> {
        let (witnesses, archive) = (self.store.witnesses().await?, self.context.lab.archive());
        let builds = all_series
            .iter()
            .flat_map(|series| series.builds.iter().map(move |build| (&series.channel, build)));
        archive.keep(
            builds
                .filter(|(_, build)| witnesses.contains(&build.id))
                .map(|(channel, build)| archive.path(channel, build))
                .collect(),
        );
        Ok(())
    }

    /// A report's cases, with the answers that they already have.
    pub(super) async fn inquiry(&self, dossier: &Dossier, all_series: &[Series]) -> Result<Inquiry> {
        let mut inquiry = Inquiry::new(&dossier.report.summary, &dossier.extraction, all_series);
        let claimed_fixed = !self.store.fixes(dossier.report.summary.number().unwrap_or(0)).await?.is_empty();
        for (series, case) in &mut inquiry.cases {
            case.subject.claimed_fixed = claimed_fixed;
            if let Some(series) = series {
                self.recall(case, &all_series[*series].builds).await?;
            }
        }
        Ok(inquiry)
    }

    async fn recall(&self, case: &mut Case, builds: &[Build]) -> Result<()> {
        let mut answers: HashMap<_, _> = self.store.answers(&case.subject.reproducer).await?;
        case.answers = builds
            .iter()
            .enumerate()
            .filter_map(|(index, build)| Some((index, answers.remove(&build.id)?)))
            .collect();
        let (rules, newest) =
            (Some(self.context.rules.fingerprint()), builds.iter().rposition(Build::usable));
        case.answers.retain(|&build, answer| match answer.outcome {
            // New rules may mend what the old ones could not.
            Outcome::DoesNotLoad { .. } => answer.rules_tried.as_deref() == rules || !builds[build].usable(),
            // The fault may have been the host's.
            Outcome::Broken { .. } => newest != Some(build),
            // A build that was taken back cannot vouch for a fix.
            ref outcome => !outcome.is_good() || newest.is_none_or(|newest| build <= newest),
        });
        Ok(())
    }

    /// The changes to a report's outbox that a finding calls for.
    pub(super) async fn comments_for(
        &self,
        dossier: &Dossier,
        finding: Option<&Finding>,
        builds: &[Build],
        bot: &str,
    ) -> Result<Vec<Comment>> {
        let report = &dossier.report;
        let situation = Situation {
            summary: &report.summary,
            extraction: &dossier.extraction,
            finding,
            muted: dossier.muted,
            fixes_an_issue: !fixed_issues(
                &format!("{}\n{}", report.summary.title, report.body),
                self.context.repo(),
            )
            .is_empty(),
            known_build: dossier.known_build,
            builds,
            config: &self.context.config.comments,
            bot,
            now: Utc::now(),
        };
        Ok(reconcile(&situation, &self.store.comments_on(&report.summary.id).await?))
    }
}
