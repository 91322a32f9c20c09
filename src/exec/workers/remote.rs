//! Hands tasks to workers and waits for their results.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::sync::{OnceCell, Semaphore, oneshot};

use super::queue::{self, Queue, Request, Response};
use crate::config::{Channel, Workers};
use crate::exec::task::{Done, Task};

/// Results are pulled this many at a time.
const BATCH: usize = 256;
/// A check needs no build, so a worker that is there answers at once.
const CHECK_PATIENCE: Duration = Duration::from_secs(60);

type Waiting = Arc<Mutex<HashMap<u64, oneshot::Sender<Result<Done, String>>>>>;

pub struct Remote {
    settings: Workers,
    name: String,
    queue: OnceCell<Queue>,
    slots: Semaphore,
    next_id: AtomicU64,
    waiting: Waiting,
    /// Set by a task that no one answered, so that a thousand more do not each wait as long.
    deserted: AtomicBool,
}

impl Remote {
    pub fn new(settings: Workers) -> Self {
        let name =
            crate::text::fingerprint(format!("{} {:?}", std::process::id(), std::time::SystemTime::now()));
        Self {
            slots: Semaphore::new(settings.jobs.get().into()),
            settings,
            name,
            queue: OnceCell::new(),
            next_id: 0.into(),
            waiting: Waiting::default(),
            deserted: false.into(),
        }
    }

    pub fn width(&self) -> usize {
        self.settings.jobs.get().into()
    }

    pub async fn perform(&self, task: Task, channel: Option<&Channel>) -> Result<Done> {
        let _slot = self.slots.acquire().await?;
        let patience = match channel {
            None => CHECK_PATIENCE.min(self.settings.timeout),
            // Any worker may have to compile the build first.
            Some(Channel::Source(source)) => source.timeout + self.settings.timeout,
            Some(_) => self.settings.timeout,
        };
        if channel.is_none() || !self.deserted.load(Ordering::Relaxed) {
            let queue = self.queue.get_or_try_init(|| self.connect()).await?;
            let id = self.next_id.fetch_add(1, Ordering::Relaxed);
            let packed = queue.encode(&Request {
                id,
                asker: self.name.clone(),
                version: queue::VERSION.into(),
                task,
            })?;
            let (sender, result) = oneshot::channel();
            self.waiting.lock().expect("no holder panics").insert(id, sender);
            let exchange = async {
                queue.publish("tasks", &self.name, id, packed).await;
                result.await
            };
            let answer = tokio::time::timeout(patience, exchange).await;
            self.waiting.lock().expect("no holder panics").remove(&id);
            self.deserted.store(answer.is_err(), Ordering::Relaxed);
            if let Ok(result) = answer {
                return result?.map_err(|problem| anyhow!("on a worker: {problem}"));
            }
        }
        bail!("no worker answered in time. Start one with `mlir-recheck worker`, or raise workers.timeout")
    }

    async fn connect(&self) -> Result<Queue> {
        let queue = Queue::connect(&self.settings).await?;
        queue.tasks().await?;
        let (results, waiting) = (queue.results(&self.name).await?, self.waiting.clone());
        tokio::spawn(async move {
            let deliver = |message: async_nats::jetstream::Message| {
                // A task that was delivered twice has two results, and the second finds no one waiting.
                if let Ok(Response { id, result }) = crate::packing::unpack(&message.payload)
                    && let Some(sender) = waiting.lock().expect("no holder panics").remove(&id)
                {
                    let _ = sender.send(result);
                }
                tokio::spawn(async move { message.ack().await });
            };
            loop {
                queue::pull(&results, BATCH, deliver).await;
            }
        });
        Ok(queue)
    }
}
