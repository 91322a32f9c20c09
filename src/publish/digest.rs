//! What the digest says: all that has changed since the last one.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Doubt, ReportId, ReportKind, State, Verdict};
use crate::store::Row;
use crate::triage;

const STALEST: usize = 10;
/// The first digest would otherwise hold the whole backlog, and mail servers cap a message's size.
const MOST_ENTRIES: usize = 50;
const LONGEST_TITLE: usize = 256;

#[derive(Debug, Serialize)]
pub struct Digest {
    pub subject: String,
    pub sections: Vec<Section>,
    pub health: String,
    pub dashboard: Option<String>,
    /// Whether any verdict has changed in a way that it tells of.
    pub has_news: bool,
    #[serde(skip)]
    pub news: BTreeMap<ReportId, News>,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub entries: Vec<Entry>,
    /// How many more there are.
    pub left_out: usize,
}

impl Section {
    fn new(title: &'static str, mut entries: Vec<Entry>) -> Self {
        let left_out = entries.len().saturating_sub(MOST_ENTRIES);
        entries.truncate(MOST_ENTRIES);
        Self { title, entries, left_out }
    }
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub title: String,
    pub url: Option<String>,
    pub detail: String,
    pub doubts: Vec<Doubt>,
}

pub struct Material<'a> {
    pub rows: &'a [Row],
    /// What earlier digests last said of each report.
    pub told: &'a BTreeMap<ReportId, News>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    Regressed,
    Fixed,
    ProbablyFixed,
    Crashes,
}

/// What there is to say of a report, given what was said last. A night without an answer changes nothing.
fn news(row: &Row, told: Option<News>) -> Option<News> {
    let is_issue = row.summary.kind == ReportKind::Issue;
    let now = match row.brief.verdict.filter(|_| row.summary.state != State::Dismissed)? {
        Verdict::Regressed => News::Regressed,
        verdict if verdict.is_resolved() && is_issue && row.brief.doubts.is_empty() => News::Fixed,
        verdict if verdict.is_resolved() && is_issue => News::ProbablyFixed,
        _ if triage::is_live(row) => News::Crashes,
        _ => return None,
    };
    match (told, now) {
        (Some(News::Fixed), News::ProbablyFixed) | (Some(News::Regressed), News::Crashes) => None,
        _ => Some(now).filter(|_| told != Some(now)),
    }
}

impl Material<'_> {
    fn entry(&self, row: &Row, detail: String) -> Entry {
        let page = |dashboard: &String| {
            format!("{}/report/{}.html", dashboard.trim_end_matches('/'), row.summary.id)
        };
        Entry {
            name: row.summary.name(),
            title: crate::text::shorten(&row.summary.title.split_whitespace().join(" "), LONGEST_TITLE),
            url: row.summary.url.clone().or_else(|| self.dashboard.as_ref().map(page)),
            detail,
            doubts: row.brief.doubts.iter().copied().collect(),
        }
    }

    fn new_duplicates(&self, rows: &[&Row], news: &BTreeMap<ReportId, News>) -> Vec<Entry> {
        let mut entries = vec![];
        for group in triage::duplicates(rows.iter().copied()) {
            if group.iter().any(|row| news.contains_key(&row.summary.id)) {
                let detail = format!("Same signature as {}", group[0].summary.name());
                entries.extend(group[1..].iter().map(|row| self.entry(row, detail.clone())));
            }
        }
        entries
    }

    fn stalest(&self, rows: &[&Row]) -> Vec<Entry> {
        let live = rows.iter().filter(|row| triage::is_live(row));
        let quietest = live.sorted_by_key(|row| (row.summary.updated_at.is_none(), row.summary.updated_at));
        let quiet_for = |row: &Row| match row.summary.updated_at {
            Some(time) => format!("Quiet for {} days", (self.now - time).num_days()),
            None => "No activity is known".into(),
        };
        quietest.take(STALEST).map(|row| self.entry(row, quiet_for(row))).collect()
    }
}

impl Digest {
    pub fn new(material: Material) -> Self {
        let rows = triage::Filter::default().apply(material.rows, material.now);
        let news_of = |row: &&Row| {
            Some((row.summary.id.clone(), news(row, material.told.get(&row.summary.id).copied())?))
        };
        let news: BTreeMap<_, _> = rows.iter().filter_map(news_of).collect();
        let entries = |kind: News| {
            let of_kind = rows.iter().filter(|row| news.get(&row.summary.id) == Some(&kind));
            of_kind.map(|row| material.entry(row, row.brief.reason.clone())).collect_vec()
        };
        let count = |kind: News| news.values().filter(|&&news| news == kind).count();
        let sections = [
            ("Regressions", entries(News::Regressed)),
            ("Fixed", entries(News::Fixed)),
            ("Probably fixed", entries(News::ProbablyFixed)),
            ("New crashes", entries(News::Crashes)),
            ("Duplicates", material.new_duplicates(&rows, &news)),
            ("Stalest live crashes", material.stalest(&rows)),
        ];
        let [regressed, fixed, new] = [News::Regressed, News::Fixed, News::Crashes].map(count);
        let sections = sections.into_iter().filter(|(_, entries)| !entries.is_empty());
        Self {
            subject: format!("mlir-recheck: {regressed} regressed, {fixed} fixed, {new} new"),
            sections: sections.map(|(title, entries)| Section::new(title, entries)).collect(),
            health: material.health,
            dashboard: material.dashboard,
            has_news: !news.is_empty(),
            news,
        }
    }

    pub fn text(&self) -> Result<String> {
        Ok(Text(self).render()?)
    }

    pub fn html(&self) -> Result<String> {
        Ok(Html(self).render()?)
    }
}
