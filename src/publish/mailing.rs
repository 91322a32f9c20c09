//! When the digest goes out, and what it has already covered.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Material, News};
use super::smtp;
use crate::config::Config;
use crate::health::{DigestFailure, SweepStatus};
use crate::model::ReportId;
use crate::store::Store;

const KEY: &str = "digest";

/// Moves on only once the mail server has taken a digest, so an outage loses nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Coverage {
    /// What the digests last said of each report.
    told: BTreeMap<ReportId, News>,
    /// When a digest was last sent, or found to have nothing to say.
    at: Option<DateTime<Utc>>,
    troubles: Vec<String>,
}

pub struct Mailing<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
}

impl Mailing<'_> {
    /// The next digest, as it stands.
    pub async fn preview(&self) -> Result<Digest> {
        Ok(self.compose().await?.0)
    }

    /// Returns whether there was anything to say.
    pub async fn send(&self) -> Result<bool> {
        let settings =
            self.config.digest.as_ref().context(
                "there is no [digest] section in the configuration, so there is no one to send it to",
            )?;
        let (digest, before, after) = self.compose().await?;
        // Trouble is news when it starts, not every week that it lasts.
        let worth_sending =
            digest.has_news || after.troubles.iter().any(|kind| !before.troubles.contains(kind));
        if worth_sending {
            let id =
                crate::text::fingerprint_of(&(&before, &digest.news, &after.troubles, &self.config.data_dir));
            if let Err(problem) = smtp::send(settings, &digest, &id).await {
                let message = crate::text::without_credentials(&format!("{problem:#}"));
                let refused_at = smtp::is_permanent(&problem).then(Utc::now);
                DigestFailure::record(self.store, Some(DigestFailure { message, refused_at })).await?;
                return Err(problem);
            }
        }
        DigestFailure::record(self.store, None).await?;
        self.store.set(KEY, &after).await?;
        Ok(worth_sending)
    }

    /// When the next one is due. That is in the past where the bot was down at the time.
    pub async fn due_at(&self) -> Result<Option<DateTime<Utc>>> {
        let Some(settings) = &self.config.digest else { return Ok(None) };
        let coverage: Coverage = self.store.get(KEY).await?.unwrap_or_default();
        let status = SweepStatus::load(self.store).await?;
        let refused_at = status.digest_failure.and_then(|failure| failure.refused_at);
        let since = coverage.at.max(refused_at).or(status.first_started);
        Ok(settings.schedule.next_after(since.unwrap_or_else(Utc::now)))
    }

    async fn compose(&self) -> Result<(Digest, Coverage, Coverage)> {
        let before: Coverage = self.store.get(KEY).await?.unwrap_or_default();
        let (rows, now) = (self.store.rows().await?, Utc::now());
        // Whoever reads this one has got it.
        let status = SweepStatus { digest_failure: None, ..SweepStatus::load(self.store).await? };
        let troubles = status.troubles(self.config, now);
        let dashboard =
            self.config.dashboard.as_ref().and_then(|dashboard| Some(dashboard.url.as_ref()?.to_string()));
        let digest = Digest::new(Material {
            rows: &rows,
            told: &before.told,
            health: status.summary(&troubles),
            dashboard,
            now,
        });
        let told = before.told.clone().into_iter().chain(digest.news.clone()).collect();
        Ok((
            digest,
            before,
            Coverage {
                told,
                at: Some(now),
                troubles: troubles.iter().map(|trouble| trouble.kind.to_string()).unique().collect(),
            },
        ))
    }
}
