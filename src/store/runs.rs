use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use sqlx::types::Json;

use super::Store;
use crate::crash::{signature, sites};
use crate::model::{Answer, Build, Outcome, Reproducer};
use crate::text::fingerprint_of;

impl Store {
    /// A reproducer's answers, by build id.
    pub async fn answers(&self, reproducer: &Reproducer) -> Result<HashMap<i64, Arc<Answer>>> {
        let query = "SELECT answers.answer, json_group_array(build) FROM runs JOIN answers ON answers.id = runs.answer
                     WHERE reproducer = (SELECT id FROM reproducers WHERE fingerprint = ?) GROUP BY runs.answer";
        type Columns = (Json<Arc<Answer>>, Json<Vec<i64>>);
        let rows: Vec<Columns> =
            sqlx::query_as(query).bind(reproducer.fingerprint()).fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .flat_map(|(answer, builds)| builds.0.into_iter().map(move |build| (build, answer.0.clone())))
            .collect())
    }

    /// Those of `builds` that have answered for a reproducer, with their answers.
    pub async fn history<'a>(
        &self,
        builds: &'a [Build],
        reproducer: Option<&Reproducer>,
    ) -> Result<Vec<(&'a Build, Arc<Answer>)>> {
        let Some(reproducer) = reproducer else { return Ok(vec![]) };
        let mut answers = self.answers(reproducer).await?;
        Ok(builds.iter().filter_map(|build| Some((build, answers.remove(&build.id)?))).collect())
    }

    pub async fn save_answer(&self, reproducer: &Reproducer, build: i64, answer: &Answer) -> Result<()> {
        self.save_answers(reproducer, &[build], answer).await
    }

    /// Records the same answer for each of `builds`.
    pub async fn save_answers(&self, reproducer: &Reproducer, builds: &[i64], answer: &Answer) -> Result<()> {
        let reproducer = reproducer.fingerprint();
        let query = "INSERT OR IGNORE INTO reproducers (fingerprint) VALUES (?1);
                     INSERT OR IGNORE INTO answers (fingerprint, answer) VALUES (?2, ?3);
                     INSERT OR REPLACE INTO runs SELECT reproducers.id, value, answers.id FROM reproducers, answers, json_each(?4)
                         WHERE reproducers.fingerprint = ?1 AND answers.fingerprint = ?2";
        sqlx::query(query)
            .bind(&reproducer)
            .bind(essence(&reproducer, answer))
            .bind(Json(answer))
            .bind(Json(builds))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

/// Leaves out the outer frames, which inlining changes from night to night and no verdict reads.
fn essence(reproducer: &str, answer: &Answer) -> String {
    let mut brief = answer.clone();
    let Outcome::Crash { crash, .. } = &mut brief.outcome else {
        return fingerprint_of(&(reproducer, answer));
    };
    crash.frames = signature(crash).into_iter().chain(sites(crash).take(3).map(str::to_owned)).collect();
    fingerprint_of(&(reproducer, brief))
}
