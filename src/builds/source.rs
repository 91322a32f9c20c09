//! Builds compiled from a git repository, one for each commit.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Days, Utc};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Command;
use tracing::info;

use crate::config::SourceChannel;
use crate::model::Build;
use crate::text;

/// What a compiler may need of the bot's environment. Tokens are not among it.
const INHERITED: [&str; 12] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "CC",
    "CXX",
    "CCACHE_DIR",
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSH_AUTH_SOCK",
];

pub fn checkout(channel_folder: &Path) -> PathBuf {
    channel_folder.join("checkout")
}

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command
        .current_dir(folder)
        .env_clear()
        .envs(inherited)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

pub async fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = command("git", folder)
        .args(arguments)
        .output()
        .await
        .context("cannot run git; install it for source channels")?;
    ensure!(output.status.success(), "git {} failed: {}", arguments[0], text::decode(&output.stderr).trim());
    Ok(text::decode(&output.stdout))
}

async fn fetch(source: &SourceChannel, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    git(folder, &["init", "--quiet"]).await?;
    let refspec = format!("+refs/heads/{}:refs/upstream", source.branch);
    git(folder, &["fetch", "--quiet", "--no-tags", "--", &source.git.to_string_lossy(), &refspec])
        .await
        .map(drop)
}

pub async fn list(source: &SourceChannel, channel_folder: &Path) -> Result<Vec<Build>> {
    let folder = checkout(channel_folder);
    fetch(source, &folder).await?;
    let today = Utc::now().date_naive();
    let since = format!("--since={}T00:00:00Z", source.since.unwrap_or(today - Days::new(365)));
    // Depth in the history ranks commits for good; their dates may go backwards.
    let depth: i64 =
        git(&folder, &["rev-list", "--first-parent", "--count", "refs/upstream"]).await?.trim().parse()?;
    let log = git(&folder, &["log", "--first-parent", "--format=%H %ct", &since, "refs/upstream"]).await?;
    let builds = log.lines().zip((0..=depth).rev()).filter_map(|(line, rank)| {
        let (sha, time) = line.split_once(' ')?;
        Some(Build {
            name: sha.get(..12)?.to_owned(),
            date: Some(DateTime::from_timestamp(time.parse().ok()?, 0)?.date_naive()),
            commit: Some(sha.to_owned()),
            rank: Some(rank),
            // Another recipe gives another build.
            digest: format!("recipe:{}", text::fingerprint(&source.build)),
            available: true,
            ..Build::default()
        })
    });
    Ok(builds.skip_while(|build| source.nightly && build.date >= Some(today)).collect())
}

/// Kills a build's compilers when its future is dropped or runs out of time.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

/// Compiles into `out`, or says why this commit does not build.
pub async fn build(
    source: &SourceChannel,
    channel_folder: &Path,
    build: &Build,
    out: &Path,
) -> Result<Option<String>> {
    let (folder, commit) =
        (checkout(channel_folder), build.commit.as_deref().context("a source build needs a commit")?);
    if !folder.join(".git").exists() || git(&folder, &["cat-file", "-e", commit]).await.is_err() {
        fetch(source, &folder).await?;
    }
    // The archive's lock is held, so this can only be what a killed sweep left.
    let _ = fs::remove_file(folder.join(".git/index.lock"));
    git(&folder, &["checkout", "--quiet", "--force", "--detach", commit]).await?;
    info!("building {}", build.name);
    let log_path = channel_folder.join("build.log");
    let log = File::create(&log_path)?;
    let mut shell = command("sh", &folder);
    if std::env::var_os("CCACHE_DIR").is_none() {
        shell.env("CCACHE_DIR", channel_folder.join("ccache"));
    }
    let mut child = shell
        .args(["-ec", &source.build])
        .env("OUT", out)
        .stdout(log.try_clone()?)
        .stderr(log)
        .process_group(0)
        .spawn()?;
    let _group = child.id().map(|id| ProcessGroup(Pid::from_raw(id as i32)));
    let status = tokio::time::timeout(source.timeout, child.wait())
        .await
        .context("the build ran past the channel's timeout")??;
    if status.success() {
        return Ok(None);
    }
    let said = text::decode(&fs::read(&log_path)?);
    // These are the machine's faults; blaming the commit would rule it out for good.
    if status.code().is_none_or(|code| code >= 126)
        || said.contains("No space left")
        || said.contains("Killed")
    {
        bail!("the build could not run ({status}); see {}", log_path.display());
    }
    let error = said.lines().find(|line| line.contains("error")).or(said.lines().last()).unwrap_or_default();
    Ok(Some(format!("it does not build: {}", text::shorten(error, 200))))
}
