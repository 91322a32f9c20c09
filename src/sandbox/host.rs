//! The side of the sandbox that stays outside.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::init::Order;
use super::mounts::{View, bwrap_arguments};
use super::symbols::Symbols;
use super::{Ending, Job, RawResult};
use crate::config::Limits;

/// How long past the time limit the init may take to answer.
const GRACE: Duration = Duration::from_secs(30);

pub struct Sandbox {
    init: PathBuf,
    limits: Limits,
    slots: Semaphore,
    symbols: Arc<Symbols>,
}

impl Sandbox {
    /// `init` is the bot's own binary.
    pub fn new(init: PathBuf, limits: Limits) -> Self {
        Self { init, slots: Semaphore::new(limits.jobs.get().into()), limits, symbols: Arc::default() }
    }

    /// How many jobs run at once.
    pub fn width(&self) -> usize {
        self.limits.jobs.get().into()
    }

    /// Runs an empty job, to fail early and with advice where nothing could run.
    pub async fn check(&self) -> Result<()> {
        self.enter(Job::default(), None).await.map(drop)
    }

    /// An error means that the sandbox failed, and says nothing about the job.
    pub async fn run(&self, job: &Job, build: &Path) -> Result<RawResult> {
        let _slots =
            self.slots.acquire_many(if job.alone { self.limits.jobs.get().into() } else { 1 }).await?;
        let tools = job.reproducer.steps.iter().map(|step| step.tool.as_str());
        let view = View::new(build, tools)
            .with_context(|| format!("cannot find the tool in {}/bin", build.display()))?;
        let mut result = self.enter(job.clone(), Some(&view)).await?;
        if result.ending != Ending::Exit(0) {
            let symbols = self.symbols.clone();
            let name_frames = move || view.hide_root(&symbols.name_frames(&result.stderr, &view));
            result.stderr = tokio::task::spawn_blocking(name_frames).await?;
        }
        Ok(result)
    }

    async fn enter(&self, job: Job, view: Option<&View>) -> Result<RawResult> {
        let mut child = Command::new("bwrap")
            .args(bwrap_arguments(view, &self.init, self.limits.disk.0))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Keeps a terminal's Ctrl-C from ending a job before the bot has decided to stop.
            .process_group(0)
            .spawn()
            .map_err(|error| anyhow!("cannot start bubblewrap ({error}). Install it: `apt install bubblewrap` or `dnf install bubblewrap`"))?;
        let order = Order {
            job,
            programs: view.map(|view| view.programs.clone()).unwrap_or_default(),
            bin: view.map(|view| view.bin().to_owned()).unwrap_or_default(),
            limits: self.limits.clone(),
        };
        // Dropping this ends the init and with it the sandbox, also when this future is cancelled.
        let mut lifeline = child.stdin.take().context("bubblewrap has no stdin")?;
        let exchange = async {
            // A failed write means that bubblewrap has exited, and its stderr says why.
            let _ = lifeline.write_all((serde_json::to_string(&order)? + "\n").as_bytes()).await;
            anyhow::Ok(child.wait_with_output().await?)
        };
        let output = tokio::time::timeout(self.limits.timeout + GRACE, exchange)
            .await
            .context("the sandbox did not answer")??;
        match serde_json::from_slice(&output.stdout) {
            Ok(result) => Ok(result),
            Err(_) => {
                let said = crate::text::decode(&output.stderr);
                bail!("the sandbox does not work ({}): {}\n{}", output.status, said.trim(), advice(&said))
            }
        }
    }
}

/// How to mend what bubblewrap complains of.
fn advice(complaint: &str) -> &'static str {
    if complaint.contains("Unknown option") {
        "Install bubblewrap 0.8 or later."
    } else if ["uid map", "RTM_NEWADDR"].iter().any(|sign| complaint.contains(sign)) {
        "On Ubuntu 24.04 and later, AppArmor keeps ordinary users from using user namespaces. Allow bubblewrap by \
         installing the profile deploy/apparmor-bwrap as /etc/apparmor.d/bwrap and running `systemctl reload apparmor`, or \
         lift the rule with `sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
    } else if ["namespace", "mount", "pivot_root", "Operation not permitted"]
        .iter()
        .any(|sign| complaint.contains(sign))
    {
        "bubblewrap needs user namespaces and a /proc of its own. On a host, check that `sysctl user.max_user_namespaces` \
         is above 0 (and kernel.unprivileged_userns_clone is 1 where it exists). In a container, start it with \
         `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. \
         Under systemd, start from deploy/mlir-recheck.service."
    } else {
        "Run `bwrap --unshare-all --ro-bind / / true` to see whether bubblewrap works here at all."
    }
}

#[cfg(test)]
mod tests {
    use super::advice;

    #[test]
    fn each_known_complaint_gets_its_own_advice() {
        assert!(advice("bwrap: setting up uid map: Permission denied").contains("Ubuntu 24.04"));
        assert!(advice("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted").contains("AppArmor"));
        assert!(advice("bwrap: No permissions to create new namespace").contains("container"));
        assert!(
            advice("bwrap: Can't mount proc on /newroot/proc: Operation not permitted")
                .contains("systempaths")
        );
        assert!(advice("bwrap: Unknown option --disable-userns").contains("0.8"));
    }
}
