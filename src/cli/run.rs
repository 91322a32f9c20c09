//! `sweep` and `run`.

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};

use super::output::Output;
use super::{Setup, dashboard, digest};
use crate::config::Schedule;
use crate::jobs::{Bot, Context, Lock};
use crate::publish::Mailing;
use crate::store::Store;
use crate::web::{self, Site};

async fn start(setup: &Setup) -> Result<(Bot, Lock)> {
    let config = setup.config()?;
    config.require_channel()?;
    ensure!(
        config.github.is_some() || config.reports.is_some() || config.mailing_list.is_some(),
        "there is nothing to watch. Add [github], [reports] or [mailing_list] to the configuration"
    );
    let lock = Lock::instance(&config.data_dir)?;
    let context = Context::new(config)?;
    if context.watched().is_some_and(|github| !github.is_authenticated()) {
        tracing::warn!(
            "GITHUB_TOKEN is not set, so GitHub allows only 60 requests an hour. A token without any permission is enough for drafts"
        );
    }
    let store = Store::open(&context.config.data_dir).await?;
    Ok((Bot::new(context, store), lock))
}

/// Runs `work` until it ends or a signal comes. Work is safe to drop at any point.
pub async fn until_stopped<T>(work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        result = work => return result.map(Some),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("stopping");
    Ok(None)
}

pub async fn sweep(setup: &Setup, output: Output) -> Result<()> {
    let (bot, _lock) = start(setup).await?;
    let Some(summary) = until_stopped(bot.sweep()).await? else {
        bail!("the sweep was interrupted; the next one carries on")
    };
    let waiting = bot.store.waiting_comments().await?.len();
    bot.store.close().await;
    output.print(
        || &summary,
        || {
            format!(
                "Reports assessed: {}. Verdicts changed: {}. Comments sent: {}, waiting: {waiting}.",
                summary.assessed, summary.changed, summary.sent
            )
        },
    )?;
    match summary.problems.first() {
        Some(first) => bail!("the pass is incomplete: {first}"),
        None => Ok(()),
    }
}

pub async fn run(setup: &Setup) -> Result<()> {
    let (bot, _lock) = start(setup).await?;
    let Bot { context: Context { config, runner, .. }, store, .. } = &bot;
    let sweeps = async {
        loop {
            if let Err(problem) = bot.sweep().await {
                error!("the sweep failed, and the next will try again: {problem:#}");
            }
            wait_for(&config.schedule).await;
        }
    };
    let pages = async {
        let Some(settings) = &config.dashboard else { return std::future::pending().await };
        let site = Site::new(config.clone(), store.clone())?;
        tokio::spawn(web::serve(site, dashboard::listen(settings.listen).await?)).await?
    };
    let mailing = Mailing { config, store };
    let all = async {
        // Workers may well come up after the bot does.
        if config.workers.is_none() {
            runner.check().await?;
        }
        tokio::select! {
            biased;
            stopped = pages => stopped,
            () = sweeps => Ok(()),
            () = digest::on_schedule(&mailing) => Ok(()),
        }
    };
    until_stopped(all).await.map(drop)
}

async fn wait_for(schedule: &Schedule) {
    let Some(next) = schedule.next_after(Utc::now()) else { return std::future::pending().await };
    info!("next sweep at {next}");
    // In short naps, since the clock that timers use stands still while a machine sleeps.
    while let Ok(left) = (next - Utc::now()).to_std() {
        tokio::time::sleep(left.min(std::time::Duration::from_secs(60))).await;
    }
}
