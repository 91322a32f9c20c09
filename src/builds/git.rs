//! Git commands, each with a deadline.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::process;
use crate::config::SourceChannel;
use crate::text;

const DEADLINE: Duration = Duration::from_mins(10);
/// LLVM's history is several gigabytes.
const FIRST_FETCH_DEADLINE: Duration = Duration::from_hours(2);

pub async fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    git_within(DEADLINE, folder, arguments).await
}

/// Brings the channel's branch to `refs/upstream`.
pub async fn fetch(source: &SourceChannel, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    git(folder, &["init", "--quiet"]).await?;
    let is_first = git(folder, &["rev-parse", "--verify", "refs/upstream"]).await.is_err();
    let deadline = source.timeout.min(if is_first { FIRST_FETCH_DEADLINE } else { DEADLINE });
    let (remote, refspec) =
        (source.git.to_string_lossy(), format!("+refs/heads/{}:refs/upstream", source.branch));
    git_within(deadline, folder, &["fetch", "--quiet", "--no-tags", "--", &remote, &refspec]).await.map(drop)
}

async fn git_within(deadline: Duration, folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = process::command("git", folder);
    // A server may be silent for minutes while it packs, but not for longer.
    git.args(arguments).env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env("GIT_HTTP_LOW_SPEED_TIME", "300");
    let output =
        process::run(&mut git, deadline).await.with_context(|| format!("git {} failed", arguments[0]))?;
    ensure!(output.status.success(), "git {} failed: {}", arguments[0], text::decode(&output.stderr).trim());
    Ok(text::decode(&output.stdout))
}
