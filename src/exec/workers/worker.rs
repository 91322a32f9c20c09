//! Takes tasks from the queue. It needs neither GitHub's token nor the database.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::{AckKind, Message};
use serde::de::IgnoredAny;
use tracing::{debug, info, warn};

use super::queue::{self, Queue, Request, Response, VERSION};
use crate::config::Config;
use crate::exec::local::LocalRunner;
use crate::exec::task::Task;
use crate::packing::unpack;

/// Runs until it is dropped. What it was doing then goes to another worker.
pub async fn work(config: &Config) -> Result<()> {
    let settings = config.workers.as_ref().context(
        "there is no [workers] section in the configuration, so there is no queue to take jobs from",
    )?;
    let local = LocalRunner::new(config)?;
    local.sandbox.check().await?;
    let queue = Queue::connect(settings).await?;
    let tasks = queue.tasks().await?;
    let heartbeat = tasks.cached_info().config.ack_wait / 3;
    info!("taking jobs from {}, {} at once", settings.url, local.sandbox.width());
    let slot = async || {
        loop {
            // One at a time, so that no task waits here while another worker is idle.
            let mut pulled = None;
            queue::pull(&tasks, 1, |message| pulled = Some(message)).await;
            if let Some(message) = pulled {
                tokio::select! {
                    () = handle(&local, &queue, &message) => {}
                    () = keep_claim(&message, heartbeat) => {}
                }
            }
        }
    };
    futures::future::join_all((0..local.sandbox.width()).map(|_| slot())).await;
    Ok(())
}

async fn keep_claim(message: &Message, every: Duration) {
    loop {
        tokio::time::sleep(every).await;
        let _ = message.ack_with(AckKind::Progress).await;
    }
}

async fn handle(local: &LocalRunner, queue: &Queue, message: &Message) {
    let Request::<IgnoredAny> { id, asker, version, .. } = match unpack(&message.payload) {
        Ok(request) => request,
        Err(problem) => {
            warn!("dropping a message that is no task ({problem})");
            let _ = message.ack_with(AckKind::Term).await;
            return;
        }
    };
    debug!("starting task {id}");
    let performing = async {
        if version != VERSION {
            warn!("refusing a task of version {version}; this worker is {VERSION}");
            bail!("it is version {VERSION} and the bot is {version}; upgrade both together");
        }
        local.perform(unpack::<Request<Task>>(&message.payload)?.task).await
    };
    let result = performing.await;
    let respond = |result: Result<_>| {
        queue.encode(&Response { id, result: result.map_err(|problem| format!("{problem:#}")) })
    };
    if let Ok(packed) = respond(result).or_else(|too_large| respond(Err(too_large))) {
        queue.publish("results", &asker, id, packed).await;
    }
    // Only now: a task whose result is not stored must be delivered again.
    let _ = message.ack().await;
}
