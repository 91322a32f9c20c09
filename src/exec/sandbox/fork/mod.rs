//! Runs a tool without loading it again, which is up to five sixths of a run.

mod held;
mod huge_pages;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;

use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use self::held::{Held, blanks_for};
use super::launch::{Launch, Streams, spawn};

/// The tools that are held, by how they were started. `None` is one that cannot be.
#[derive(Default)]
pub struct Forks(HashMap<Launch, Option<Held>>);

impl Forks {
    /// Starts the tool afresh where it cannot be forked.
    pub fn run(&mut self, launch: &Launch, streams: &Streams) -> io::Result<WaitStatus> {
        let launch = match unwrap_script(launch, streams) {
            Ok(Unwrapped::Tool(tool)) => tool,
            Ok(Unwrapped::Ended(status)) => return Ok(status),
            Err(_) => return launch.run(streams),
        };
        let Some(arguments) = blanks_for(&launch.arguments) else { return launch.run(streams) };
        let loader = Launch { arguments, ..launch.clone() };
        let Some(held) = self.0.remove(&loader).unwrap_or_else(|| load(&loader, streams).ok()) else {
            self.0.insert(loader, None);
            return launch.run(streams);
        };
        // One that something has killed is forgotten, and loaded again for the next run.
        let Ok(child) = held.fork(&launch.arguments) else { return launch.run(streams) };
        self.0.insert(loader, Some(held));
        Ok(waitpid(child, None)?)
    }

    pub fn holds(&self, process: Pid) -> bool {
        self.0.values().flatten().any(|held| held.pid == process)
    }
}

fn load(loader: &Launch, streams: &Streams) -> io::Result<Held> {
    // A tool that knows no `@FILE` complains, which is no part of any run.
    streams.unchanged_by(|| {
        let pid = start_traced(loader, streams)?;
        Held::load(pid).inspect_err(|_| drop(discard(pid)))
    })
}

enum Unwrapped {
    Tool(Launch),
    Ended(WaitStatus),
}

/// A wrapper script may look at its arguments, so it runs each time, until it becomes another program.
fn unwrap_script(launch: &Launch, streams: &Streams) -> io::Result<Unwrapped> {
    let mut magic = [0; 2];
    File::open(&launch.program)?.read_exact(&mut magic)?;
    if &magic != b"#!" {
        return Ok(Unwrapped::Tool(launch.clone()));
    }
    let pid = start_traced(launch, streams)?;
    ptrace::setoptions(pid, Options::PTRACE_O_TRACEEXEC)?;
    let words = |file: &str| -> io::Result<Vec<OsString>> {
        let bytes = fs::read(format!("/proc/{pid}/{file}"))?;
        let words = bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0);
        Ok(words.map(|word| OsStr::from_bytes(word).into()).collect())
    };
    let mut pending = None;
    loop {
        ptrace::cont(pid, pending.take())?;
        match waitpid(pid, None)? {
            WaitStatus::Stopped(_, signal) => pending = Some(signal),
            // `#!/usr/bin/env` has started the script's interpreter.
            WaitStatus::PtraceEvent(..) if words("cmdline")?.contains(&launch.program) => {}
            WaitStatus::PtraceEvent(..) => break,
            ended => return Ok(Unwrapped::Ended(ended)),
        }
    }
    let (mut arguments, environment) = (words("cmdline")?, words("environ")?);
    let variables = environment.iter().filter_map(|variable| variable.to_str()?.split_once('='));
    let environment = variables.map(|(name, value)| (name.into(), value.into())).collect();
    arguments.remove(0);
    let program = fs::read_link(format!("/proc/{pid}/exe"))?.into();
    discard(pid)?;
    Ok(Unwrapped::Tool(Launch { program, arguments, environment }))
}

fn start_traced(launch: &Launch, streams: &Streams) -> io::Result<Pid> {
    let mut command = launch.command(streams)?;
    // SAFETY: between fork and exec this makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(ptrace::traceme()?)) };
    let pid = spawn(command)?;
    waitpid(pid, None)?;
    Ok(pid)
}

fn discard(pid: Pid) -> io::Result<WaitStatus> {
    kill(pid, Signal::SIGKILL)?;
    Ok(waitpid(pid, None)?)
}
