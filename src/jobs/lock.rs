use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// A lock on the data folder. The kernel drops it however its holder ends.
pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl Lock {
    /// Held by `sweep` and `run` for as long as they live.
    pub fn instance(data_dir: &Path) -> Result<Self> {
        let file = open(data_dir, "instance.lock")?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => bail!(
                "another mlir-recheck is already working in {}; stop it first, or give this one its own data_dir",
                data_dir.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the data folder"),
        }
    }

    /// Held while the outbox is read and then changed, since `comments` may run beside a sweep.
    pub async fn outbox(data_dir: &Path) -> Result<Self> {
        Self::wait_for(data_dir, "outbox").await
    }

    pub async fn wait_for(data_dir: &Path, name: &str) -> Result<Self> {
        let file = open(data_dir, &format!("{name}.lock"))?;
        Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| Self(file))).await??)
    }
}

fn open(data_dir: &Path, name: &str) -> Result<File> {
    let created = std::fs::create_dir_all(data_dir).and_then(|()| File::create(data_dir.join(name)));
    created.with_context(|| format!("cannot write to the data folder {}", data_dir.display()))
}
