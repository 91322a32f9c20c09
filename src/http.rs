//! The HTTP client's common settings, and capped reading.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;

pub const USER_AGENT: &str = concat!("mlir-recheck/", env!("CARGO_PKG_VERSION"));
/// How long a server may stay silent.
const STALL: Duration = Duration::from_secs(30);

/// It carries no credentials.
pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(STALL).read_timeout(STALL)
}

pub async fn read_capped(mut response: reqwest::Response, limit: ByteSize) -> Result<Vec<u8>> {
    let mut bytes = vec![];
    ensure!(response.content_length().unwrap_or(0) <= limit.0, "is larger than the limit of {limit}");
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() as u64 <= limit.0, "is larger than the limit of {limit}");
    }
    Ok(bytes)
}
