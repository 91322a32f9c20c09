//! What the digest says: all that has changed since the last one.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

use crate::model::{ReportKind, State, Verdict};
use crate::store::{Row, VerdictChange};
use crate::triage;

const STALEST: usize = 10;

#[derive(Debug, Serialize)]
pub struct Digest {
    pub subject: String,
    pub sections: Vec<Section>,
    pub health: String,
    pub dashboard: Option<String>,
    /// Whether any verdict has changed in a way that it tells of.
    pub has_news: bool,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub title: String,
    pub url: Option<String>,
    pub detail: String,
}

pub struct Material<'a> {
    pub rows: &'a [Row],
    /// All of them, oldest first.
    pub changes: &'a [VerdictChange],
    /// The id of the last change that a digest has covered.
    pub covered: i64,
    pub health: String,
    pub dashboard: Option<String>,
    pub now: DateTime<Utc>,
}

#[derive(Template)]
#[template(path = "digest.html")]
struct Html<'a>(&'a Digest);

#[derive(Template)]
#[template(path = "digest.txt")]
struct Text<'a>(&'a Digest);

impl Digest {
    pub fn new(material: Material) -> Self {
        let (old, new) = material
            .changes
            .split_at(material.changes.partition_point(|change| change.id <= material.covered));
        let before: HashMap<_, _> = old.iter().map(|change| (&change.report, change.verdict)).collect();
        let changed = new.iter().map(|change| &change.report).counts();
        let rows = triage::Filter::default().apply(material.rows, material.now);
        let became = |row: &Row, is: fn(Verdict) -> bool| {
            changed.contains_key(&row.summary.id) && row.standing.verdict.is_some_and(is)
        };
        let was_live = |row: &Row| before.get(&row.summary.id).is_some_and(|verdict| verdict.is_live());
        let pick =
            |wanted: &dyn Fn(&Row) -> bool| rows.iter().copied().filter(|row| wanted(row)).collect_vec();
        let regressions = pick(&|row| {
            became(row, |verdict| verdict == Verdict::Regressed) && row.summary.state != State::Dismissed
        });
        let fixes = pick(&|row| {
            became(row, Verdict::is_resolved)
                && row.summary.kind == ReportKind::Issue
                && row.summary.state != State::Dismissed
        });
        let crashes = pick(&|row| {
            triage::is_live(row) && became(row, |verdict| verdict != Verdict::Regressed) && !was_live(row)
        });
        let mut groups = triage::duplicates(rows.iter().copied());
        groups.retain(|group| group.iter().any(|row| changed.contains_key(&row.summary.id)));
        let stalest = pick(&triage::is_live)
            .into_iter()
            .sorted_by_key(|row| (row.summary.updated_at.is_none(), row.summary.updated_at))
            .take(STALEST);

        let entry = |row: &Row, detail: String| Entry {
            name: row.summary.name(),
            title: row.summary.title.split_whitespace().join(" "),
            url: row.summary.url.clone().or_else(|| {
                Some(format!(
                    "{}/report/{}.html",
                    material.dashboard.as_ref()?.trim_end_matches('/'),
                    row.summary.id
                ))
            }),
            detail,
        };
        let with_reasons =
            |rows: &[&Row]| rows.iter().map(|row| entry(row, row.standing.reason.clone())).collect();
        let same_as_first = |group: &Vec<&Row>| {
            group[1..]
                .iter()
                .map(|row| entry(row, format!("Same signature as {}", group[0].summary.name())))
                .collect_vec()
        };
        let quiet = |row: &Row| {
            row.summary.updated_at.map_or("No activity is known".into(), |time| {
                format!("Quiet for {} days", (material.now - time).num_days())
            })
        };
        let sections = [
            ("Regressions", with_reasons(&regressions)),
            ("Fixed", with_reasons(&fixes)),
            ("New crashes", with_reasons(&crashes)),
            ("Duplicates", groups.iter().flat_map(same_as_first).collect()),
            ("Stalest live crashes", stalest.map(|row| entry(row, quiet(row))).collect()),
        ];
        Self {
            subject: format!(
                "mlir-recheck: {} regressed, {} fixed, {} new",
                regressions.len(),
                fixes.len(),
                crashes.len()
            ),
            has_news: sections[..4].iter().any(|(_, entries): &(_, Vec<Entry>)| !entries.is_empty()),
            sections: sections
                .into_iter()
                .filter(|(_, entries)| !entries.is_empty())
                .map(|(title, entries)| Section { title, entries })
                .collect(),
            health: material.health,
            dashboard: material.dashboard.clone(),
        }
    }

    pub fn text(&self) -> Result<String> {
        Ok(Text(self).render()?)
    }

    pub fn html(&self) -> Result<String> {
        Ok(Html(self).render()?)
    }
}
