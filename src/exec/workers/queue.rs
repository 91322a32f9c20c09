//! The two JetStream work queues, one for tasks and one for their results.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, stream};
use async_nats::{ConnectOptions, Event};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::config::{self, Workers};
use crate::exec::task::Done;

/// What a bot that died has left in the queues is dropped after this.
const MESSAGE_LIFE: Duration = Duration::from_hours(24);
/// A task that kills every worker it reaches is given up.
const MOST_DELIVERIES: i64 = 5;
/// Room for a message's headers.
const HEADER_BYTES: usize = 512;

/// Bot and workers must agree on it.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " with job format ", env!("JOB_FORMAT"));

/// All but the task keeps its form in every version, so that a worker can say why it refuses.
#[derive(Serialize, Deserialize)]
pub struct Request<T> {
    pub id: u64,
    /// Names the process that waits for the result.
    pub asker: String,
    pub version: String,
    pub task: T,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub id: u64,
    pub result: Result<Done, String>,
}

#[derive(Clone)]
pub struct Queue {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    settings: Workers,
}

impl Queue {
    pub async fn connect(settings: &Workers) -> Result<Self> {
        let mut options = ConnectOptions::new().name("mlir-recheck").require_tls(settings.requires_tls());
        if let Some(file) = &settings.credentials_file {
            options = options
                .credentials_file(file)
                .await
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        if let Some(user) = &settings.user {
            let password = config::secret("NATS_PASSWORD", settings.password_file.as_deref())?;
            options = options.user_and_password(
                user.clone(),
                password
                    .context(
                        "workers.user is set; put the password into NATS_PASSWORD or workers.password_file",
                    )?
                    .expose_secret()
                    .to_owned(),
            );
        }
        if let Some(file) = &settings.ca_file {
            options = options.add_root_certificates(file.clone());
        }
        if let Some((certificate, key)) = settings.certificate_file.clone().zip(settings.key_file.clone()) {
            options = options.add_client_certificate(certificate, key);
        }
        let options = options.event_callback(async |event| {
            if event == Event::Disconnected {
                warn!("lost the connection to NATS; reconnecting");
            }
        });
        let client = options
            .connect(settings.url.as_str())
            .await
            .with_context(|| format!("cannot connect to NATS at {}", settings.url))?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, settings: settings.clone() })
    }

    /// All workers share this one.
    pub async fn tasks(&self) -> Result<PullConsumer> {
        let config = pull::Config {
            ack_wait: self.settings.redeliver_after,
            max_deliver: MOST_DELIVERIES,
            ..Default::default()
        };
        self.consumer("tasks", "workers", config).await
    }

    pub async fn results(&self, asker: &str) -> Result<PullConsumer> {
        let filter_subject = self.subject("results", asker);
        let config = pull::Config {
            filter_subject,
            ack_wait: self.settings.redeliver_after,
            inactive_threshold: MESSAGE_LIFE,
            ..Default::default()
        };
        self.consumer("results", asker, config).await
    }

    async fn consumer(&self, kind: &str, name: &str, config: pull::Config) -> Result<PullConsumer> {
        let stream = stream::Config {
            name: format!("{}-{kind}", self.settings.queue),
            subjects: vec![self.subject(kind, "*")],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: MESSAGE_LIFE,
            ..Default::default()
        };
        let stream = self
            .jetstream
            .get_or_create_stream(stream)
            .await
            .context("cannot set up the work queue; start nats-server with JetStream (-js)")?;
        Ok(stream
            .get_or_create_consumer(name, pull::Config { durable_name: Some(name.into()), ..config })
            .await?)
    }

    fn subject(&self, kind: &str, asker: &str) -> String {
        format!("{}.{kind}.{asker}", self.settings.queue)
    }

    pub fn encode(&self, message: &impl Serialize) -> Result<Vec<u8>> {
        let (packed, limit) = (crate::packing::pack(message)?, self.client.max_payload());
        ensure!(
            packed.len() + HEADER_BYTES <= limit,
            "a message of {} bytes is over the NATS server's max_payload of {limit}; raise it",
            packed.len()
        );
        Ok(packed)
    }

    /// Keeps trying until the server has stored it. The id lets the server drop a repeat.
    pub async fn publish(&self, kind: &str, asker: &str, id: u64, packed: Vec<u8>) {
        let message = PublishMessage::build().message_id(format!("{asker}-{id}")).payload(packed.into());
        while let Err(problem) =
            async { self.jetstream.send_publish(self.subject(kind, asker), message.clone()).await?.await }
                .await
        {
            warn!("NATS has not taken a message ({problem}); trying again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Waits briefly for up to `most` messages. A pull that a server restart swallowed only costs this wait.
pub async fn pull(consumer: &PullConsumer, most: usize, mut take: impl FnMut(jetstream::Message)) {
    use futures::StreamExt;
    const WAIT: Duration = Duration::from_secs(2);
    let pulling = async {
        let mut batch = consumer.batch().max_messages(most).expires(WAIT).messages().await?;
        while let Some(message) = batch.next().await {
            take(message?);
        }
        Ok::<(), async_nats::Error>(())
    };
    if let Ok(Err(problem)) = tokio::time::timeout(2 * WAIT, pulling).await {
        tracing::debug!("cannot pull from NATS: {problem}");
        tokio::time::sleep(WAIT / 4).await;
    }
}
