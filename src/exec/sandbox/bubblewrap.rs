//! One running bubblewrap, seen from outside.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::init::{Order, Reply};

pub struct Bubblewrap {
    bwrap: Child,
    /// Dropping this ends the init and with it the sandbox, also in the middle of a job.
    lifeline: ChildStdin,
    results: BufReader<ChildStdout>,
}

impl Bubblewrap {
    pub fn start(arguments: &[OsString]) -> Result<Self> {
        // Given a bare name and a new environment, `Command` would copy this whole process to search for it.
        let program = which::which("bwrap").context(
            "cannot find bubblewrap. Install it: `apt install bubblewrap` or `dnf install bubblewrap`",
        )?;
        let mut bwrap = Command::new(program)
            .args(arguments)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Keeps a terminal's Ctrl-C from ending a job before the bot has decided to stop.
            .process_group(0)
            .spawn()
            .context("cannot start bubblewrap")?;
        let (lifeline, results) =
            bwrap.stdin.take().zip(bwrap.stdout.take()).context("bubblewrap has no pipes")?;
        Ok(Self { bwrap, lifeline, results: BufReader::new(results) })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.bwrap.try_wait(), Ok(None))
    }

    /// Hands the bubblewrap back where it has answered.
    pub async fn carry_out(mut self, order: &Order) -> Result<(Self, Reply)> {
        // A failed write means that bubblewrap has exited, and its stderr says why.
        let _ = self.lifeline.write_all((serde_json::to_string(order)? + "\n").as_bytes()).await;
        let mut line = vec![];
        self.results.read_until(b'\n', &mut line).await?;
        if let Ok(result) = serde_json::from_slice(&line) {
            return Ok((self, result));
        }
        drop(self.lifeline);
        let output = self.bwrap.wait_with_output().await?;
        let said = crate::text::decode(&output.stderr);
        bail!("the sandbox does not work ({}): {}\n{}", output.status, said.trim(), advice(&said))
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
