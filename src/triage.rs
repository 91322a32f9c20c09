//! Picks and groups reports for `list`, the dashboard and the digest.

use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use wildmatch::WildMatch;

use crate::model::{ReportKind, State, Verdict};
use crate::store::Row;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub verdicts: Vec<Verdict>,
    /// `*` stands for any text.
    pub label: Option<String>,
    pub open: bool,
    pub older_than: Option<Duration>,
    pub quiet_for: Option<Duration>,
}

impl Filter {
    /// The matching reports, by verdict and then newest first.
    pub fn apply<'a>(&self, rows: &'a [Row], now: DateTime<Utc>) -> Vec<&'a Row> {
        let label = self.label.as_deref().map(WildMatch::new_case_insensitive);
        let passed = |since: Option<DateTime<Utc>>, least: Option<Duration>| {
            least.is_none_or(|least| since.and_then(|since| (now - since).to_std().ok()) >= Some(least))
        };
        let matches = |row: &&Row| {
            row.summary.state != State::Gone
                && (!self.open || row.summary.state == State::Open)
                && (self.verdicts.is_empty()
                    || row.standing.verdict.is_some_and(|verdict| self.verdicts.contains(&verdict)))
                && label.as_ref().is_none_or(|label| row.summary.labels.iter().any(|own| label.matches(own)))
                && passed(row.summary.created_at, self.older_than)
                && passed(row.summary.updated_at, self.quiet_for)
        };
        let mut rows: Vec<_> = rows.iter().filter(matches).collect();
        rows.sort_by_cached_key(|row| {
            (
                row.standing.verdict.is_none(),
                row.standing.verdict,
                std::cmp::Reverse(row.summary.number()),
                &row.summary.id,
            )
        });
        rows
    }
}

/// An open issue whose reproducer fails on the newest build.
pub fn is_live(row: &Row) -> bool {
    row.summary.kind == ReportKind::Issue
        && row.summary.state == State::Open
        && row.standing.verdict.is_some_and(Verdict::is_live)
}

/// The live crashes that share a signature: the largest group first, and in each the oldest report first.
pub fn duplicates<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<Vec<&'a Row>> {
    let signed = rows
        .into_iter()
        .filter(|row| is_live(row))
        .filter_map(|row| Some((row.standing.signature.as_ref()?, row)));
    let mut groups: Vec<_> = signed.into_group_map().into_values().filter(|group| group.len() > 1).collect();
    groups.iter_mut().for_each(|group| group.sort_by_key(|row| (row.summary.number(), &row.summary.id)));
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), &group[0].summary.id));
    groups
}
