//! Holds the processes of the sandbox to their limits.

use std::fs;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;

use super::init::SCRATCH;
use super::launch::Streams;
use crate::config::Limits;
use crate::model::{Ending, Limit};

/// How deep a recursion gets decides whether it crashes, so this must not depend on the host.
const STACK_BYTES: u64 = 8 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(20);

/// Backstops only. A tool that hits one prints a crash dump, so the watcher's limits come first.
pub fn set_limits(limits: &Limits) -> io::Result<()> {
    setrlimit(Resource::RLIMIT_STACK, STACK_BYTES, STACK_BYTES)?;
    for (resource, wanted) in [
        // Unlike 0, 1 also keeps the kernel from piping a core to the host's crash handler.
        (Resource::RLIMIT_CORE, 1),
        (Resource::RLIMIT_FSIZE, limits.output.0.max(limits.disk.0) + 1),
        (Resource::RLIMIT_NOFILE, 256),
        (Resource::RLIMIT_NPROC, limits.processes * 4),
    ] {
        let limit = wanted.min(getrlimit(resource)?.1);
        setrlimit(resource, limit, limit)?;
    }
    Ok(())
}

/// Lets `run` wait for a tool, and kills everything once a limit is passed.
pub fn watch(
    limits: &Limits,
    deadline: Instant,
    streams: &Streams,
    run: impl FnOnce() -> io::Result<WaitStatus>,
) -> Ending {
    let (running, finished) = mpsc::channel::<()>();
    let watcher = move || {
        let mut stopped = None;
        loop {
            let is_running = finished.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Timeout);
            // Asked even after an exit: a limit may be what caused it.
            stopped = stopped
                .or_else(|| exceeded(limits, streams).map(Ending::OverLimit))
                .or((is_running && Instant::now() >= deadline).then_some(Ending::Timeout));
            if !is_running {
                return stopped;
            }
            if stopped.is_some() {
                kill_all();
            }
        }
    };
    std::thread::scope(|scope| {
        let Ok(watcher) = std::thread::Builder::new().spawn_scoped(scope, watcher) else {
            return Ending::OverLimit(Limit::Processes);
        };
        let status = run();
        drop(running);
        watcher.join().expect("the watcher does not panic").unwrap_or_else(|| match status {
            Ok(WaitStatus::Exited(_, code)) => Ending::Exit(code),
            Ok(WaitStatus::Signaled(_, signal, _)) => Ending::Signal(signal.to_string()),
            Ok(other) => Ending::NotStarted(format!("{other:?}")),
            Err(error) => Ending::NotStarted(error.to_string()),
        })
    })
}

/// All in the sandbox but the init, with those that have ended and were not waited for.
pub fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    numbers.filter(|&number| number != 1).map(Pid::from_raw)
}

/// Returns once the init is alone.
pub fn end_all() {
    kill_all();
    while wait() != Err(nix::Error::ECHILD) {}
}

fn kill_all() {
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
}

/// Memory is watched rather than limited: under `RLIMIT_AS`, blow-ups look like real crashes.
fn exceeded(limits: &Limits, streams: &Streams) -> Option<Limit> {
    let (mut threads, mut resident_kib) = (0, 0);
    for process in processes() {
        let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
        for (key, value) in String::from_utf8_lossy(&status).lines().filter_map(|line| line.split_once(':')) {
            let number = || value.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0);
            match key {
                "Threads" => threads += number(),
                "RssAnon" | "RssShmem" | "VmSwap" => resident_kib += number(),
                _ => {}
            }
        }
        if threads > limits.processes {
            return Some(Limit::Processes);
        }
    }
    // Empty files take no blocks but do take kernel memory.
    let scratch_full = nix::sys::statvfs::statvfs(SCRATCH).is_ok_and(|scratch| {
        scratch.blocks_free() == 0 || scratch.files() - scratch.files_free() > scratch.blocks()
    });
    [
        (resident_kib * 1024 > limits.memory.0, Limit::Memory),
        (streams.bytes_printed() > limits.output.0, Limit::Output),
        (scratch_full, Limit::Disk),
    ]
    .into_iter()
    .find_map(|(exceeded, limit)| exceeded.then_some(limit))
}
