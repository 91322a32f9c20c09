//! GitHub, list archives and folders to reports and fixes.

pub mod archive;
mod bugs_page;
pub mod commands;
pub mod file;
pub mod folder;
pub mod github;
pub mod links;
mod mail;
mod mbox;
mod versions;

pub use versions::merge;

use chrono::{DateTime, Utc};

use crate::model::{Fix, Origin, Report, ReportId, Revert, State, Summary, fixed_issues, reverted};
use crate::text::regex;

/// Something that a source has found.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A report as a whole.
    Report(Report),
    /// A mail about a pull request, which gives only some of its fields.
    Part(Report),
    /// A comment on a pull request, as a report that has the comment for its body.
    Reply(Report),
    /// A comment on the report with this number was written or edited.
    Touched(u64),
    /// The file of the report with this id is gone.
    Removed(ReportId),
    Fix(Fix),
    Revert(Revert),
}

impl Item {
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Report(report) | Self::Part(report) | Self::Reply(report) => Some(report),
            _ => None,
        }
    }

    pub fn report_mut(&mut self) -> Option<&mut Report> {
        match self {
            Self::Report(report) | Self::Part(report) | Self::Reply(report) => Some(report),
            _ => None,
        }
    }
}

/// The fixes or reverts that a commit on the main branch of `repo` amounts to.
pub fn merged(
    title: &str,
    message: &str,
    commit: &str,
    pull: Option<u64>,
    merged_at: Option<DateTime<Utc>>,
    repo: &str,
) -> Vec<Item> {
    // A revert quotes the old message, "Fixes" and all.
    if let Some(targets) = reverted(title, message) {
        return targets.into_iter().map(|target| Item::Revert(Revert { target, merged_at })).collect();
    }
    let issues = fixed_issues(&format!("{title}\n{message}"), repo);
    issues
        .into_iter()
        .map(|issue| Item::Fix(Fix { issue, commit: commit.to_owned(), pull, merged_at }))
        .collect()
}

/// What a merged pull request takes back, known before its details are. Its last change stands in for its merge.
pub fn reverts_in_listing(report: &Report) -> Vec<Revert> {
    let Summary { origin: Origin::Github, state: State::Merged, title, updated_at, .. } = &report.summary
    else {
        return vec![];
    };
    let targets = reverted(title, &report.body).unwrap_or_default();
    targets.into_iter().map(|target| Revert { target, merged_at: *updated_at }).collect()
}

/// Only the parts of a diff that change tests, since nothing else is ever read.
pub fn test_changes(diff: &str) -> String {
    let starts: Vec<_> =
        regex!(r"(?m)^diff +--git ").find_iter(diff).map(|start| start.start()).chain([diff.len()]).collect();
    let files = starts.windows(2).map(|file| &diff[file[0]..file[1]]);
    files.filter(|file| regex!(r"(?m)^\+\+\+ b/.*\.(mlir|ll)\s*$").is_match(file)).collect()
}
