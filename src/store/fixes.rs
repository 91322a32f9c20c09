use anyhow::Result;

use super::Store;
use crate::model::Fix;

impl Store {
    /// Makes the issue due, since its builds may now contain a fix.
    pub async fn add_fix(&self, fix: &Fix) -> Result<()> {
        let mut transaction = self.begin().await?;
        let added = sqlx::query("INSERT OR IGNORE INTO fixes VALUES (?, ?, ?, ?)")
            .bind(fix.issue as i64)
            .bind(&fix.commit)
            .bind(fix.pull.map(|pull| pull as i64))
            .bind(fix.merged_at)
            .execute(&mut *transaction)
            .await?;
        if added.rows_affected() > 0 {
            sqlx::query("UPDATE reports SET assessed_for = '' WHERE id = ?")
                .bind(fix.issue.to_string())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// `target` is a commit's hash, or `#` and the number of a pull request.
    pub async fn add_revert(&self, target: &str) -> Result<()> {
        let query = "UPDATE reports SET assessed_for = '' WHERE ?1 NOT IN reverts
                         AND id IN (SELECT CAST(issue AS TEXT) FROM fixes WHERE sha LIKE ?1 || '%' OR '#' || pull = ?1);
                     INSERT OR IGNORE INTO reverts VALUES (?1)";
        sqlx::query(query).bind(target).execute(&self.pool).await?;
        Ok(())
    }

    /// The merged changes that say they fix an issue, less the reverted ones.
    pub async fn fixes(&self, issue: u64) -> Result<Vec<Fix>> {
        let query = "SELECT sha, pull, merged_at FROM fixes WHERE issue = ?
                     AND NOT EXISTS (SELECT 1 FROM reverts WHERE sha LIKE target || '%' OR target = '#' || pull) ORDER BY merged_at";
        let rows: Vec<(String, Option<u64>, _)> =
            sqlx::query_as(query).bind(issue as i64).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(commit, pull, merged_at)| Fix { issue, commit, pull, merged_at }).collect())
    }
}
