//! Fetches what a listing leaves out of a report: comments, added tests and linked files.

use anyhow::Result;

use crate::github::{ApiError, GitHub};
use crate::intake::extract;
use crate::intake::sources::links::Fetcher;
use crate::intake::sources::{self, Item};
use crate::model::{Extraction, Origin, Report, ReportKind, State, fixed_issues};

pub struct Completer<'a> {
    pub github: Option<&'a GitHub>,
    pub fetcher: Option<&'a Fetcher>,
}

impl Completer<'_> {
    /// Whether [`Self::complete`] would make any request. Most pull requests cost none.
    pub fn has_work(&self, report: &Report, extraction: &Extraction) -> bool {
        let matters = report.summary.kind == ReportKind::Issue || extraction.about_crash;
        let on_github = self.github.is_some() && report.summary.origin == Origin::Github;
        let is_unfetched = |url: &String| report.linked.iter().all(|linked| linked.url != *url);
        report.summary.state != State::Gone
            && (on_github
                && (matters && (report.remark_count > 0 || report.summary.kind == ReportKind::Pull)
                    || self.changes_an_issue(report))
                || matters && self.fetcher.is_some() && extract::links(report).iter().any(is_unfetched))
    }

    fn changes_an_issue(&self, report: &Report) -> bool {
        let repo = self.github.map_or("", |github| &github.config.repo);
        report.summary.state == State::Merged
            && (report.summary.title.contains("Revert")
                || !fixed_issues(&format!("{}\n{}", report.summary.title, report.body), repo).is_empty())
    }

    /// Returns the fixes and reverts that a merged pull request amounts to.
    pub async fn complete(&self, report: &mut Report) -> Result<Vec<Item>> {
        let matters = report.summary.kind == ReportKind::Issue || extract::extract(report).about_crash;
        let mut items = vec![];
        if let (Some(github), Some(number), Origin::Github) =
            (self.github, report.summary.number(), report.summary.origin)
        {
            if matters {
                report.remarks = github.comments(number).await?;
            }
            if report.summary.kind == ReportKind::Pull && (matters || self.changes_an_issue(report)) {
                items = complete_pull(github, number, report, matters).await?;
            }
        }
        if let Some(fetcher) = self.fetcher.filter(|_| matters) {
            let urls = extract::links(report);
            let fetches = urls
                .iter()
                .map(|url| fetcher.fetch(url, report.linked.iter().find(|linked| linked.url == *url)));
            report.linked = futures::future::join_all(fetches).await;
        }
        Ok(items)
    }
}

async fn complete_pull(
    github: &GitHub,
    number: u64,
    report: &mut Report,
    with_tests: bool,
) -> Result<Vec<Item>> {
    let pull = github.pull(number).await?;
    if with_tests {
        report.diff = sources::test_changes(&github.pull_diff(number).await?);
        report.test_headers.clear();
        for path in extract::tests_lacking_header(report) {
            match github.file(&path, &pull.head.sha).await {
                Ok(file) => drop(report.test_headers.insert(path, extract::test_header(&file))),
                Err(ApiError::Gone { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    // Closing keywords count only on the default branch: a backport fixes nothing in the nightly.
    let on_main = pull.base.repo.is_none_or(|repo| repo.default_branch == pull.base.name);
    Ok(match pull.merge_commit_sha.filter(|_| on_main && pull.merged_at.is_some()) {
        Some(commit) => sources::merged(
            &report.summary.title,
            &report.body,
            &commit,
            Some(number),
            pull.merged_at,
            &github.config.repo,
        ),
        None => vec![],
    })
}
