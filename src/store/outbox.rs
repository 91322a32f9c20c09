use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{FromRow, Row, SqliteConnection};

use super::Store;
use crate::model::{BuildId, BuildRange, Comment, CommentId, Event, Reason, ReportId};

impl Store {
    /// The whole outbox, oldest first.
    pub async fn comments(&self) -> Result<Vec<Comment>> {
        Ok(sqlx::query_as("SELECT * FROM outbox ORDER BY id").fetch_all(&self.pool).await?)
    }

    pub async fn waiting_comments(&self) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE state IN ('draft', 'queued', 'approved') ORDER BY id";
        Ok(sqlx::query_as(query).fetch_all(&self.pool).await?)
    }

    /// What a delivery has to look at: what is to be sent or edited, and what may have been sent.
    pub async fn undelivered_comments(&self) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE state IN ('queued', 'approved') OR edited OR attempted AND state != 'sent'
                     ORDER BY event != 'regressed', length(report), report, id";
        Ok(sqlx::query_as(query).fetch_all(&self.pool).await?)
    }

    pub async fn comments_on(&self, report: &ReportId) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE report = ? ORDER BY id";
        Ok(sqlx::query_as(query).bind(report).fetch_all(&self.pool).await?)
    }

    pub async fn comment(&self, id: CommentId) -> Result<Option<Comment>> {
        Ok(sqlx::query_as("SELECT * FROM outbox WHERE id = ?").bind(id).fetch_optional(&self.pool).await?)
    }

    pub async fn save_comment(&self, comment: &Comment) -> Result<()> {
        save(&mut *self.pool.acquire().await?, comment).await
    }

    /// Withdraws all that waits for a report which can no longer be commented on.
    pub async fn withdraw_comments(&self, report: &ReportId) -> Result<()> {
        for comment in
            self.comments_on(report).await?.into_iter().filter(|comment| comment.state.is_waiting())
        {
            self.save_comment(&comment.withdraw(Reason::ReportGone)).await?;
        }
        Ok(())
    }

    /// Replies and other comments are counted apart, so that neither can crowd out the other.
    pub async fn sent_since(&self, since: DateTime<Utc>, like: Event) -> Result<u32> {
        let query = "SELECT count(*) FROM outbox WHERE sent_at > ? AND (event = 'reply') = ?";
        Ok(sqlx::query_scalar(query).bind(since).bind(like == Event::Reply).fetch_one(&self.pool).await?)
    }

    /// The queued comments of each build that has set off more than [`Comment::MOST_PER_BUILD`].
    pub async fn flooding_comments(&self) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE state = 'queued' AND trigger_build IN (
                         SELECT trigger_build FROM outbox WHERE state IN ('queued', 'sent') OR reason = ?1
                         GROUP BY trigger_build HAVING count(*) > ?2)";
        Ok(sqlx::query_as(query)
            .bind(Json(Reason::Flood))
            .bind(Comment::MOST_PER_BUILD)
            .fetch_all(&self.pool)
            .await?)
    }
}

pub(super) async fn save(connection: &mut SqliteConnection, comment: &Comment) -> Result<()> {
    let query = "INSERT OR REPLACE INTO outbox (
                     id, report, event, key, build_before, build_after, trigger_build,
                     state, reason, body, was_draft, attempted, edited, github_id, created_at, sent_at
                 ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    sqlx::query(query)
        .bind(comment.id)
        .bind(&comment.report)
        .bind(comment.event)
        .bind(&comment.key)
        .bind(comment.range.map(|range| range.before))
        .bind(comment.range.map(|range| range.after))
        .bind(comment.trigger)
        .bind(comment.state)
        .bind(comment.reason.as_ref().map(Json))
        .bind(&comment.body)
        .bind(comment.was_draft)
        .bind(comment.attempted)
        .bind(comment.edited)
        .bind(comment.github_id.map(|id| id as i64))
        .bind(comment.created_at)
        .bind(comment.sent_at)
        .execute(connection)
        .await?;
    Ok(())
}

impl FromRow<'_, SqliteRow> for Comment {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        let build = |column: &str| row.try_get::<Option<BuildId>, _>(column);
        Ok(Self {
            id: row.try_get("id")?,
            report: row.try_get("report")?,
            event: row.try_get("event")?,
            key: row.try_get("key")?,
            range: build("build_before")?
                .zip(build("build_after")?)
                .map(|(before, after)| BuildRange { before, after }),
            trigger: build("trigger_build")?,
            state: row.try_get("state")?,
            reason: row.try_get::<Option<Json<Reason>>, _>("reason")?.map(|reason| reason.0),
            body: row.try_get("body")?,
            was_draft: row.try_get("was_draft")?,
            attempted: row.try_get("attempted")?,
            edited: row.try_get("edited")?,
            github_id: row.try_get("github_id")?,
            created_at: row.try_get("created_at")?,
            sent_at: row.try_get("sent_at")?,
        })
    }
}
