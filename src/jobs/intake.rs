//! Takes what the sources find into the store.

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use tracing::warn;

use super::{Bot, SweepSummary};
use crate::github::ApiError;
use crate::health::SweepStatus;
use crate::intake::extract::extract;
use crate::intake::sources::{self, Item};
use crate::model::{Origin, Report, ReportId, ReportKind, State};
use crate::progress;
use crate::store::{Details, StoredReport};
use crate::text::regex;

/// Well below GitHub's limit on concurrent requests.
const FETCHES_AT_ONCE: usize = 4;
/// The release that last extracted every stored report.
const EXTRACTED_BY: &str = "extracted-by";

impl Bot {
    /// Polls every source. Returns whether GitHub, if it is watched, has answered.
    pub(super) async fn take_in(&self, sweep: &mut SweepSummary) -> Result<bool> {
        let (config, store, repo) = (&self.context.config, &self.store, self.context.repo());
        self.extract_again_after_upgrade().await?;
        let accept = async |item| self.accept(item).await;
        let (mut github_answers, earlier_problems) = (true, sweep.problems.len());
        if let Some(github) = self.context.watched() {
            github_answers = sweep
                .attempt(sources::github::poll(github, store, accept).await.context("cannot poll GitHub"))
                .is_some();
        }
        if let Some(reports) = &config.reports {
            sweep.attempt(sources::folder::poll(&reports.path, repo, store, accept).await);
        }
        for (list, base) in
            config.mailing_list.iter().flat_map(|list| list.urls.iter().map(move |url| (list, url.clone())))
        {
            sweep
                .attempt(sources::archive::Poller { base, store, repo, accept }.poll(list.months_back).await);
        }
        if github_answers {
            github_answers = self.complete_all(sweep).await?;
        }
        if sweep.problems.len() == earlier_problems {
            SweepStatus::update(store, |status| status.last_poll = Some(chrono::Utc::now())).await?;
        }
        Ok(github_answers)
    }

    /// A new release may read more out of the same text.
    async fn extract_again_after_upgrade(&self) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        if self.store.get::<String>(EXTRACTED_BY).await?.as_deref() != Some(version) {
            for id in self.store.ids().await? {
                if let Some(old) = self.store.report(&id).await? {
                    self.save(Some(&old), &old.report, |_| old.details).await?;
                }
            }
            self.store.set(EXTRACTED_BY, &version).await?;
        }
        Ok(())
    }

    async fn accept(&self, item: Item) -> Result<()> {
        match item {
            Item::Fix(fix) => self.store.add_fix(&fix).await,
            Item::Revert(revert) => self.store.add_revert(&revert).await,
            Item::Touched(number) => match self.store.report(&number.into()).await? {
                Some(old) if old.report.summary.kind == ReportKind::Issue || old.extraction.about_crash => {
                    self.store.need_details(&old.report.summary.id).await
                }
                _ => Ok(()),
            },
            Item::Removed(id) => match self.store.report(&id).await? {
                Some(old) if old.report.summary.origin != Origin::Github => self.mark_gone(&old).await,
                _ => Ok(()),
            },
            Item::Report(ref report) | Item::Part(ref report) | Item::Reply(ref report) => {
                let old = self.store.report(&report.summary.id).await?;
                let Some(report) = self.merge(old.as_ref().map(|old| &old.report), item) else {
                    return Ok(());
                };
                let completer = self.context.completer();
                self.save(old.as_ref(), &report, |extraction| {
                    if completer.has_work(&report, extraction) { Details::Needed } else { Details::Complete }
                })
                .await
            }
        }
    }

    /// As [`sources::merge`], for what belongs to the watched labels and repository.
    fn merge(&self, old: Option<&Report>, mut item: Item) -> Option<Report> {
        let summary = &mut item.report_mut()?.summary;
        let github = self.context.config.github.clone().unwrap_or_default();
        let is_watched = summary.labels.iter().any(|label| github.watches(label));
        match summary.origin {
            Origin::Github if !is_watched => {
                summary.state = old.filter(|old| old.summary.origin != Origin::File).map(|_| State::Gone)?
            }
            // llvm-bugs carries every issue, and mails it before most labels are on.
            Origin::Mail
                if summary.kind == ReportKind::Issue
                    && !is_watched
                    && !regex!(r"(?i)\bmlir\b").is_match(&summary.title) =>
            {
                return None;
            }
            // Its number is one of another repository's.
            Origin::Mail
                if summary.url.as_ref().is_some_and(|url| !url.contains(&format!("/{}/", github.repo))) =>
            {
                summary.origin = Origin::File
            }
            _ => {}
        }
        sources::merge(old, &item)
    }

    pub(super) async fn save(
        &self,
        old: Option<&StoredReport>,
        report: &Report,
        details: impl Fn(&crate::model::Extraction) -> Details,
    ) -> Result<()> {
        let extraction = extract(report);
        let details = details(&extraction);
        if old.is_some_and(|old| {
            old.report == *report && old.extraction == extraction && old.details == details
        }) {
            return Ok(());
        }
        self.store.save_report(old, report, &extraction, details).await?;
        // No assessment will come to withdraw what was drafted for it.
        if old.is_some_and(|old| !old.extraction.reproducers.is_empty())
            && (extraction.reproducers.is_empty() || report.summary.state == State::Gone)
        {
            self.store.withdraw_comments(&report.summary.id).await?;
        }
        Ok(())
    }

    async fn mark_gone(&self, old: &StoredReport) -> Result<()> {
        let mut report = old.report.clone();
        report.summary.state = State::Gone;
        self.save(Some(old), &report, |_| Details::Complete).await
    }

    /// Returns whether GitHub is still answering.
    async fn complete_all(&self, sweep: &mut SweepSummary) -> Result<bool> {
        let ids = self.store.incomplete().await?;
        let bar = progress::steps("Fetching comments, tests and links".into(), ids.len());
        let mut results = stream::iter(ids)
            .map(|id| async move {
                self.complete(&id, false).await.with_context(|| format!("cannot complete report {id}"))
            })
            .buffer_unordered(FETCHES_AT_ONCE);
        let mut failures_in_a_row = 0;
        while let Some(result) = results.next().await {
            bar.inc(1);
            let unanswered = result
                .as_ref()
                .is_err_and(|problem| matches!(problem.downcast_ref(), Some(ApiError::Failed { .. })));
            failures_in_a_row = if unanswered { failures_in_a_row + 1 } else { 0 };
            match result {
                Ok(()) => {}
                Err(problem) if problem.downcast_ref().is_none_or(ApiError::stops_everything) => {
                    sweep.note(problem);
                    return Ok(false);
                }
                // The rest wait for the next sweep. Delivery goes on, as it fetches each report itself.
                Err(problem) if failures_in_a_row > FETCHES_AT_ONCE => {
                    sweep.note(problem);
                    break;
                }
                // One bad report never stops a sweep.
                Err(problem) => warn!("{problem:#}"),
            }
        }
        Ok(true)
    }

    /// Fetches a report's details, and with `refresh` the report itself.
    pub(super) async fn complete(&self, id: &ReportId, refresh: bool) -> Result<()> {
        let Some(old) = self.store.report(id).await? else { return Ok(()) };
        let mut report = old.report.clone();
        let fetched = async {
            if let (true, Some(github), Some(number)) =
                (refresh, self.context.watched(), report.summary.number())
            {
                let current = Item::Report(github.issue(number).await?.into());
                report = self.merge(Some(&old.report), current).unwrap_or_else(|| old.report.clone());
            }
            self.context.completer().complete(&mut report).await
        };
        match fetched.await {
            Ok(items) => {
                for item in items {
                    Box::pin(self.accept(item)).await?;
                }
                self.notice_commands(&report, old.report.remarks.is_empty() && old.assessment.is_none())
                    .await?;
                let may_pass = report.linked.iter().any(|linked| linked.retries_left > 0);
                self.save(Some(&old), &report, |_| if may_pass { Details::Retry } else { Details::Complete })
                    .await
            }
            Err(problem) if matches!(problem.downcast_ref(), Some(ApiError::Gone { .. })) => {
                // A token that has lost its access gets a 404 for everything.
                if let Some(github) = self.context.watched() {
                    github.get::<serde::de::IgnoredAny>(&github.changed_issues_path()).await?;
                }
                self.mark_gone(&old).await
            }
            Err(problem) => Err(problem),
        }
    }
}
