use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Store, outbox};
use crate::model::{
    Assessment, BuildId, Comment, Doubt, Extraction, Report, ReportId, Reproducer, State, Summary, Verdict,
};

/// Whether a report's comments, diff and links have been fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Details {
    Complete,
    /// It cannot be judged before they are.
    Needed,
    /// A link failed in a way that may pass.
    Retry,
}

/// A report as lists show it.
#[derive(Clone, Debug, Deserialize)]
pub struct Row {
    pub summary: Summary,
    pub brief: Brief,
    pub muted: bool,
}

impl Row {
    pub fn verdict_name(&self) -> &'static str {
        self.brief.verdict.map_or("pending", Into::into)
    }
}

/// A report took a verdict that it did not have before.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct VerdictChange {
    pub at: DateTime<Utc>,
    pub verdict: String,
}

/// An assessment in brief.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// `None` until the first sweep has got to it.
    pub verdict: Option<Verdict>,
    pub doubts: BTreeSet<Doubt>,
    pub reason: String,
    pub signature: Option<String>,
    pub first_good: Option<String>,
    pub first_bad: Option<String>,
    pub updated: bool,
    pub about_crash: bool,
    pub dialects: Vec<String>,
}

impl Brief {
    fn new(extraction: &Extraction, assessment: Option<&Assessment>) -> Self {
        let dialects = extraction.reproducers.iter().flat_map(|reproducer| reproducer.dialects());
        let known = Self {
            about_crash: extraction.about_crash,
            dialects: dialects.unique().collect(),
            ..Self::default()
        };
        let Some(assessment) = assessment.cloned() else {
            return Self { reason: Assessment::pending().reason, ..known };
        };
        let Assessment { verdict, doubts, reason, signature, first_good, first_bad, update, .. } = assessment;
        Self {
            verdict: Some(verdict),
            doubts,
            reason,
            signature,
            first_good,
            first_bad,
            updated: update.is_some(),
            ..known
        }
    }
}

/// All that is stored of one report.
#[derive(Clone, Debug)]
pub struct StoredReport {
    pub report: Report,
    pub extraction: Extraction,
    pub assessment: Option<Assessment>,
    pub details: Details,
    pub muted: bool,
    /// The newest build that the bot knew when it first saw these reproducers.
    pub known_build: BuildId,
}

impl StoredReport {
    pub fn deciding_reproducer(&self) -> Option<&Reproducer> {
        self.extraction.runnable().nth(self.assessment.as_ref().map_or(0, |assessment| assessment.reproducer))
    }
}

impl Store {
    pub async fn report(&self, id: &ReportId) -> Result<Option<StoredReport>> {
        type Columns = (Json<Report>, Json<Extraction>, Option<Json<Assessment>>, Details, bool, BuildId);
        let query = "SELECT report, extraction, assessment, details, muted, known_build FROM reports JOIN documents USING (id) WHERE id = ?";
        let row: Option<Columns> = sqlx::query_as(query).bind(id).fetch_optional(&self.pool).await?;
        Ok(row.map(|(report, extraction, assessment, details, muted, known_build)| StoredReport {
            report: report.0,
            extraction: extraction.0,
            assessment: assessment.map(|assessment| assessment.0),
            details,
            muted,
            known_build,
        }))
    }

    /// Stores a new version of `old`, and makes it due. Other reproducers void its verdict.
    pub async fn save_report(
        &self,
        old: Option<&StoredReport>,
        report: &Report,
        extraction: &Extraction,
        details: Details,
    ) -> Result<()> {
        let same = old.filter(|old| old.extraction.reproducers == extraction.reproducers);
        let assessment = match &extraction.missing {
            Some(reason) => Some(Assessment::with_nothing_to_run(reason)),
            None => same.and_then(|old| {
                let says_the_same = old.extraction == *extraction
                    && old.report.summary.reopened_at == report.summary.reopened_at;
                old.assessment.clone().map(|kept| if says_the_same { kept } else { kept.overtaken() })
            }),
        };
        let query = "INSERT INTO reports (id, summary, brief, details, runnable, known_build)
                         VALUES (?1, ?2, ?3, ?4, ?5, coalesce(?6, (SELECT max(id) FROM builds), 0))
                         ON CONFLICT DO UPDATE SET summary = ?2, brief = ?3, details = ?4, runnable = ?5,
                             known_build = excluded.known_build, assessed_for = '';
                     INSERT OR REPLACE INTO documents (id, report, extraction, assessment) VALUES (?1, ?7, ?8, ?9)";
        let mut transaction = self.begin().await?;
        sqlx::query(query)
            .bind(&report.summary.id)
            .bind(Json(&report.summary))
            .bind(Json(Brief::new(extraction, assessment.as_ref())))
            .bind(details)
            .bind(!extraction.reproducers.is_empty() && report.summary.state != State::Gone)
            .bind(same.map(|old| old.known_build))
            .bind(Json(report))
            .bind(Json(extraction))
            .bind(assessment.as_ref().map(Json))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Stores a verdict together with what it sets off. `assessed_for` is empty where work is left.
    pub async fn save_assessment(
        &self,
        id: &ReportId,
        extraction: &Extraction,
        assessment: &Assessment,
        comments: &[Comment],
        assessed_for: &str,
    ) -> Result<()> {
        let query = "INSERT INTO verdict_changes (report, at, verdict) SELECT id, ?2, ?3 FROM reports WHERE id = ?1 AND brief ->> 'verdict' IS NOT ?3;
                     UPDATE reports SET brief = ?4, assessed_for = ?5, witness = ?6, last_failure = ?7 WHERE id = ?1;
                     UPDATE documents SET assessment = ?8 WHERE id = ?1";
        let last_failure = if assessment.verdict.is_live() {
            assessment.newest.as_ref()
        } else {
            assessment.change.as_ref().map(|change| &change.before)
        };
        let mut transaction = self.begin().await?;
        sqlx::query(query)
            .bind(id)
            .bind(Utc::now())
            .bind(assessment.verdict.to_string())
            .bind(Json(Brief::new(extraction, Some(assessment))))
            .bind(assessed_for)
            .bind(assessment.witness.as_ref().map(|build| build.id))
            .bind(last_failure.map(|build| build.id))
            .bind(Json(assessment))
            .execute(&mut *transaction)
            .await?;
        for comment in comments {
            outbox::save(&mut transaction, comment).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The reports whose verdict is not complete for these builds and rules.
    pub async fn due(&self, assessed_for: &str) -> Result<Vec<ReportId>> {
        let query = "SELECT id FROM reports WHERE runnable AND assessed_for != ? AND details != 'needed' ORDER BY length(id), id";
        Ok(sqlx::query_scalar(query).bind(assessed_for).fetch_all(&self.pool).await?)
    }

    pub async fn make_due(&self, id: &ReportId) -> Result<()> {
        sqlx::query("UPDATE reports SET assessed_for = '' WHERE id = ?").bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Shuffled, so that reports which always fail cannot keep the others waiting.
    pub async fn incomplete(&self) -> Result<Vec<ReportId>> {
        Ok(sqlx::query_scalar("SELECT id FROM reports WHERE details != 'complete' ORDER BY random()")
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn need_details(&self, id: &ReportId) -> Result<()> {
        sqlx::query("UPDATE reports SET details = 'needed' WHERE id = ?")
            .bind(id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn ids(&self) -> Result<Vec<ReportId>> {
        Ok(sqlx::query_scalar("SELECT id FROM reports").fetch_all(&self.pool).await?)
    }

    /// Every report, in no order.
    pub async fn rows(&self) -> Result<Vec<Row>> {
        // One string, because handing over 20,000 rows takes longer than parsing them.
        let query = r#"SELECT '[' || coalesce(group_concat('{"summary":' || summary || ',"brief":' || brief
                       || ',"muted":' || iif(muted, 'true', 'false') || '}'), '') || ']' FROM reports"#;
        Ok(sqlx::query_scalar::<_, Json<Vec<Row>>>(query).fetch_one(&self.pool).await?.0)
    }

    /// At most a page of the reports that have this signature.
    pub async fn rows_with_signature(&self, signature: Option<&str>) -> Result<Vec<Row>> {
        let query = "SELECT summary, brief, muted FROM reports WHERE brief ->> 'signature' = ? AND summary ->> 'state' != 'gone' LIMIT 50";
        let rows: Vec<(Json<Summary>, Json<Brief>, bool)> =
            sqlx::query_as(query).bind(signature).fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(summary, brief, muted)| Row { summary: summary.0, brief: brief.0, muted })
            .collect())
    }

    /// Oldest first.
    pub async fn verdict_changes(&self, id: &ReportId) -> Result<Vec<VerdictChange>> {
        let query = "SELECT at, verdict FROM verdict_changes WHERE report = ? ORDER BY id";
        Ok(sqlx::query_as(query).bind(id).fetch_all(&self.pool).await?)
    }
}
