//! Streams a build to disk and checks it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::http::Body;
use crate::model::Build;
use crate::{config, progress};

pub async fn download(build: &Build, file: &Path, settings: &config::Archive) -> Result<()> {
    let response = crate::http::client().build()?.get(&build.location).send().await?.error_for_status()?;
    let bar = progress::bytes(format!("Downloading {}", build.name), response.content_length().unwrap_or(0));
    let (mut output, mut hasher, mut size) = (std::fs::File::create(file)?, Sha256::new(), 0);
    let (mut body, limit) = (Body::new(response, settings.timeout), settings.max_size);
    while let Some(chunk) = body.chunk().await.context("the download was cut off")? {
        size += chunk.len() as u64;
        ensure!(size <= limit.0, "the download is larger than archive.max_size ({limit})");
        hasher.update(&chunk);
        output.write_all(&chunk).with_context(|| format!("cannot write {}", file.display()))?;
        bar.set_position(size);
    }
    let actual = hex::encode(hasher.finalize());
    if let Some(expected) = build.digest.strip_prefix("sha256:") {
        ensure!(
            actual.eq_ignore_ascii_case(expected),
            "the download has the wrong digest: sha256:{actual} instead of sha256:{expected}"
        );
    }
    Ok(())
}
