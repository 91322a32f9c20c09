use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};

use super::Store;
use crate::model::{Comment, Event};

impl Store {
    /// The whole outbox, oldest first.
    pub async fn comments(&self) -> Result<Vec<Comment>> {
        sqlx::query("SELECT * FROM outbox ORDER BY id")
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(comment)
            .collect()
    }

    pub async fn waiting_comments(&self) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE state IN ('draft', 'queued', 'approved') ORDER BY id";
        sqlx::query(query).fetch_all(&self.pool).await?.iter().map(comment).collect()
    }

    /// What a delivery has to look at: what is to be sent or edited, and what may have been sent.
    pub async fn undelivered_comments(&self) -> Result<Vec<Comment>> {
        let query = "SELECT * FROM outbox WHERE state IN ('queued', 'approved') OR edited OR attempted AND state != 'sent'
                     ORDER BY event != 'regressed', id";
        sqlx::query(query).fetch_all(&self.pool).await?.iter().map(comment).collect()
    }

    pub async fn comments_on(&self, report: &str) -> Result<Vec<Comment>> {
        sqlx::query("SELECT * FROM outbox WHERE report = ? ORDER BY id")
            .bind(report)
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(comment)
            .collect()
    }

    pub async fn comment(&self, id: i64) -> Result<Option<Comment>> {
        sqlx::query("SELECT * FROM outbox WHERE id = ?")
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
            .as_ref()
            .map(comment)
            .transpose()
    }

    pub async fn save_comment(&self, comment: &Comment) -> Result<()> {
        save(&mut *self.pool.acquire().await?, comment).await
    }

    pub async fn withdraw_comments(&self, report: &str, note: &str) -> Result<()> {
        let query = "UPDATE outbox SET state = 'withdrawn', note = ? WHERE report = ? AND state IN ('draft', 'queued', 'approved')";
        sqlx::query(query).bind(note).bind(report).execute(&self.pool).await?;
        Ok(())
    }

    /// Replies and findings are counted apart, so that neither can crowd out the other.
    pub async fn sent_since(&self, since: DateTime<Utc>, like: Event) -> Result<u32> {
        let query = "SELECT count(*) FROM outbox WHERE sent_at > ? AND (event = 'reply') = ?";
        Ok(sqlx::query_scalar(query).bind(since).bind(like == Event::Reply).fetch_one(&self.pool).await?)
    }

    /// Turns into drafts all that a build has queued, where it has set off more than `limit` comments.
    pub async fn hold_floods(&self, limit: u32, note: &str) -> Result<u64> {
        let query = "UPDATE outbox SET state = 'draft', note = ?2 WHERE state = 'queued' AND trigger_build IN
                     (SELECT trigger_build FROM outbox WHERE state IN ('queued', 'sent') OR note = ?2 GROUP BY 1 HAVING count(*) > ?1)";
        Ok(sqlx::query(query).bind(limit).bind(note).execute(&self.pool).await?.rows_affected())
    }
}

pub(super) async fn save(connection: &mut SqliteConnection, comment: &Comment) -> Result<()> {
    sqlx::query(
        "INSERT OR REPLACE INTO outbox VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )
    .bind(comment.id)
    .bind(&comment.report)
    .bind(comment.event.to_string())
    .bind(&comment.key)
    .bind(comment.range.map(|(before, _)| before))
    .bind(comment.range.map(|(_, after)| after))
    .bind(comment.trigger)
    .bind(comment.state.to_string())
    .bind(&comment.note)
    .bind(&comment.body)
    .bind(comment.attempted)
    .bind(comment.edited)
    .bind(comment.github_id)
    .bind(comment.created_at)
    .bind(comment.sent_at)
    .execute(connection)
    .await?;
    Ok(())
}

fn comment(row: &SqliteRow) -> Result<Comment> {
    Ok(Comment {
        id: row.try_get("id")?,
        report: row.try_get("report")?,
        event: row.try_get::<&str, _>("event")?.parse()?,
        key: row.try_get("key")?,
        range: row.try_get::<Option<i64>, _>("build_before")?.zip(row.try_get("build_after")?),
        trigger: row.try_get("trigger_build")?,
        state: row.try_get::<&str, _>("state")?.parse()?,
        note: row.try_get("note")?,
        body: row.try_get("body")?,
        attempted: row.try_get("attempted")?,
        edited: row.try_get("edited")?,
        github_id: row.try_get("github_id")?,
        created_at: row.try_get("created_at")?,
        sent_at: row.try_get("sent_at")?,
    })
}
