//! Runs and the other facts about a reproducer.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sqlx::SqliteConnection;
use sqlx::types::Json;

use super::Store;
use crate::model::{
    BuildId, Evidence, Job, JobId, Observation, Output, Record, Reproducer, Run, RunLimits, Unchanged,
};
use crate::packing::{pack, unpack};
use crate::text::fingerprint_of;

// A year has hundreds of rows for a reproducer and few distinct values, so the queries group by value.
impl Store {
    pub async fn evidence(&self, reproducer: &Reproducer) -> Result<Evidence> {
        let mut connection = self.pool.acquire().await?;
        let id = sqlx::query_scalar("SELECT id FROM reproducers WHERE fingerprint = ?")
            .bind(reproducer.fingerprint())
            .fetch_optional(&mut *connection);
        let mut evidence = Evidence::default();
        if let Some(id) = id.await? {
            load_runs(&mut connection, id, &mut evidence).await?;
            load_unchanged(&mut connection, id, &mut evidence).await?;
            load_stand_ins(&mut connection, id, &mut evidence).await?;
            load_inherited(&mut connection, id, &mut evidence).await?;
        }
        Ok(evidence)
    }

    pub async fn add_evidence(&self, reproducer: &Reproducer, records: &[Record]) -> Result<()> {
        let mut transaction = self.begin().await?;
        let query = "INSERT OR IGNORE INTO reproducers (fingerprint) VALUES (?1);
                     SELECT id FROM reproducers WHERE fingerprint = ?1";
        let id =
            sqlx::query_scalar(query).bind(reproducer.fingerprint()).fetch_one(&mut *transaction).await?;
        for record in records {
            match record {
                Record::Run { build, job, run } => add_run(&mut transaction, id, *build, job, run).await?,
                Record::Unchanged { build, unchanged } => {
                    add_unchanged(&mut transaction, id, *build, unchanged).await?
                }
                Record::StandIn(stand_in) => {
                    let query = sqlx::query("INSERT INTO stand_ins (reproducer, stand_in) VALUES (?, ?)");
                    query.bind(id).bind(Json(stand_in)).execute(&mut *transaction).await?;
                }
            }
        }
        Ok(transaction.commit().await?)
    }
}

async fn add_run(
    connection: &mut SqliteConnection,
    reproducer: i64,
    build: BuildId,
    job: &Job,
    run: &Run,
) -> Result<()> {
    let output = fingerprint_of(&run.output);
    let values = "INSERT OR IGNORE INTO jobs (fingerprint, job) VALUES (?, ?);
                  INSERT OR IGNORE INTO outputs (fingerprint, output) VALUES (?, ?);
                  INSERT OR IGNORE INTO limits (limits) VALUES (?)";
    let values = sqlx::query(values).bind(&run.job).bind(pack(job)?).bind(&output).bind(pack(&run.output)?);
    values.bind(Json(run.limits)).execute(&mut *connection).await?;

    let query = "INSERT INTO runs (reproducer, build, took_ms, times, job, output, limits)
                 SELECT ?, ?, ?, ?, jobs.id, outputs.id, limits.id FROM jobs, outputs, limits
                 WHERE jobs.fingerprint = ? AND outputs.fingerprint = ? AND limits.limits = ?";
    let query =
        sqlx::query(query).bind(reproducer).bind(build).bind(run.took.as_millis() as i64).bind(run.times);
    query.bind(&run.job).bind(&output).bind(Json(run.limits)).execute(connection).await?;
    Ok(())
}

async fn add_unchanged(
    connection: &mut SqliteConnection,
    reproducer: i64,
    build: BuildId,
    unchanged: &Unchanged,
) -> Result<()> {
    let query = "INSERT OR REPLACE INTO unchanged (reproducer, build, since, job) SELECT ?, ?, ?, id FROM jobs WHERE fingerprint = ?";
    sqlx::query(query)
        .bind(reproducer)
        .bind(build)
        .bind(unchanged.since)
        .bind(&unchanged.job)
        .execute(connection)
        .await?;
    Ok(())
}

async fn load_runs(
    connection: &mut SqliteConnection,
    reproducer: i64,
    evidence: &mut Evidence,
) -> Result<()> {
    /// Its row's id, its build, its milliseconds and its count.
    type Instance = (i64, BuildId, u64, u32);
    let query = "SELECT jobs.fingerprint, limits.limits, outputs.output, instances FROM (
                     SELECT job, limits, output, json_group_array(json_array(id, build, took_ms, times)) AS instances
                     FROM runs WHERE reproducer = ? GROUP BY job, limits, output
                 ) AS alike
                 JOIN jobs ON jobs.id = alike.job JOIN limits ON limits.id = alike.limits JOIN outputs ON outputs.id = alike.output";
    type AlikeRuns = (JobId, Json<RunLimits>, Vec<u8>, Json<Vec<Instance>>);
    let rows: Vec<AlikeRuns> = sqlx::query_as(query).bind(reproducer).fetch_all(connection).await?;
    let mut runs = vec![];
    for (job, Json(limits), output, Json(instances)) in rows {
        let output: Arc<Output> = unpack(&output)?;
        for (id, build, milliseconds, times) in instances {
            let took = Duration::from_millis(milliseconds);
            runs.push((id, build, Run { job: job.clone(), limits, took, output: output.clone(), times }));
        }
    }
    runs.sort_by_key(|(id, ..)| *id);
    runs.into_iter().for_each(|(_, build, run)| evidence.add_run(build, run));
    Ok(())
}

async fn load_unchanged(
    connection: &mut SqliteConnection,
    reproducer: i64,
    evidence: &mut Evidence,
) -> Result<()> {
    let query = "SELECT jobs.fingerprint, json_group_array(json_array(build, since))
                 FROM unchanged JOIN jobs ON jobs.id = unchanged.job WHERE reproducer = ? GROUP BY unchanged.job";
    type Columns = (JobId, Json<Vec<(BuildId, BuildId)>>);
    let rows: Vec<Columns> = sqlx::query_as(query).bind(reproducer).fetch_all(connection).await?;
    for (job, Json(builds)) in rows {
        for (build, since) in builds {
            evidence.add(Record::Unchanged { build, unchanged: Unchanged { job: job.clone(), since } });
        }
    }
    Ok(())
}

async fn load_stand_ins(
    connection: &mut SqliteConnection,
    reproducer: i64,
    evidence: &mut Evidence,
) -> Result<()> {
    let query = "SELECT stand_in FROM stand_ins WHERE reproducer = ? ORDER BY id";
    let rows: Vec<Json<_>> = sqlx::query_scalar(query).bind(reproducer).fetch_all(connection).await?;
    evidence.stand_ins = rows.into_iter().map(|Json(stand_in)| stand_in).collect();
    Ok(())
}

async fn load_inherited(
    connection: &mut SqliteConnection,
    reproducer: i64,
    evidence: &mut Evidence,
) -> Result<()> {
    let query = "SELECT answers.answer, json_group_array(build) FROM inherited JOIN answers ON answers.id = inherited.answer
                 WHERE reproducer = ? GROUP BY inherited.answer";
    type Columns = (Json<Arc<Observation>>, Json<Vec<BuildId>>);
    let rows: Vec<Columns> = sqlx::query_as(query).bind(reproducer).fetch_all(connection).await?;
    for (Json(seen), Json(builds)) in rows {
        evidence.inherited.extend(builds.into_iter().map(|build| (build, seen.clone())));
    }
    Ok(())
}
