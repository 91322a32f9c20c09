use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use serde_json::json;
use tracing::{error, info};

use super::Setup;
use super::output::Output;
use crate::jobs::Lock;
use crate::publish::Mailing;
use crate::store::Store;

const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_mins(15);

pub async fn digest(setup: &Setup, send: bool, html: Option<&Path>, output: Output) -> Result<()> {
    let config = setup.config()?;
    let mailing = Mailing { store: &Store::open_existing(&config.data_dir).await?, config: &config };
    let digest = mailing.preview().await?;
    if let Some(file) = html {
        std::fs::write(file, digest.html()?).with_context(|| format!("cannot write {}", file.display()))?;
    }
    if send {
        let sent = send_alone(&mailing).await?;
        return output.print(
            || json!({ "sent": sent }),
            || {
                if sent {
                    "The digest was sent."
                } else {
                    "There is nothing new since the last digest, so none was sent."
                }
                .into()
            },
        );
    }
    let text = digest.text()?;
    output.print(|| &digest, || text)
}

async fn send_alone(mailing: &Mailing<'_>) -> Result<bool> {
    let _lock = Lock::wait_for(&mailing.config.data_dir, "digest").await?;
    mailing.send().await
}

/// Sends each digest when it is due, and keeps trying while the mail server is down.
pub async fn on_schedule(mailing: &Mailing<'_>) {
    let mut pause = FIRST_RETRY_PAUSE;
    loop {
        let step = async {
            let due = mailing.due_at().await?;
            if due.is_some_and(|due| due <= Utc::now()) {
                info!(
                    "{}",
                    if send_alone(mailing).await? {
                        "sent the digest"
                    } else {
                        "the digest had nothing to say"
                    }
                );
            }
            anyhow::Ok(due.map_or(LONGEST_RETRY_PAUSE, |due| (due - Utc::now()).to_std().unwrap_or_default()))
        };
        let (wait, next_pause) = match step.await {
            // In short naps, since `digest --send` may move the next one.
            Ok(until_due) => (until_due.min(Duration::from_secs(60)), FIRST_RETRY_PAUSE),
            Err(problem) => {
                error!("{problem:#}; trying again in {} s", pause.as_secs());
                (pause, (2 * pause).min(LONGEST_RETRY_PAUSE))
            }
        };
        pause = next_pause;
        tokio::time::sleep(wait).await;
    }
}
