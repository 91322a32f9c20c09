//! Runs a tool without loading it again, which is up to five sixths of a run.
//!
//! LLVM's tools register their passes and dialects before they parse options, and expand `@FILE` among
//! those. So a tool is started once as `TOOL @FILE` and held with ptrace where it opens that file. For each
//! run, the file is written and the tool is made to fork.

mod huge_pages;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;

use nix::libc::{self, user_regs_struct};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::launch::{Launch, Streams, spawn};

/// In the scratch folder, where no input's name starts with a dot.
const ARGUMENTS: &str = "/tmp/.arguments";
/// The length of the `syscall` instruction.
const SYSCALL_BYTES: u64 = 2;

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
        let quoted = launch
            .arguments
            .iter()
            .flat_map(|argument| argument.as_bytes().iter().flat_map(|&byte| [b'\\', byte]).chain([b'\n']));
        fs::write(ARGUMENTS, quoted.collect::<Vec<_>>())?;
        let loader = Launch { arguments: vec![format!("@{ARGUMENTS}").into()], ..launch.clone() };
        let Some(held) = self.0.remove(&loader).unwrap_or_else(|| Held::load(&loader, streams).ok()) else {
            self.0.insert(loader, None);
            return launch.run(streams);
        };
        // One that something has killed is forgotten, and loaded again for the next run.
        let Ok(child) = held.fork() else { return launch.run(streams) };
        self.0.insert(loader, Some(held));
        Ok(waitpid(child, None)?)
    }

    pub fn holds(&self, process: Pid) -> bool {
        self.0.values().flatten().any(|held| held.pid == process)
    }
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
    let pid = start_traced(launch, streams, Options::PTRACE_O_TRACEEXEC)?;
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

fn start_traced(launch: &Launch, streams: &Streams, options: Options) -> io::Result<Pid> {
    let mut command = launch.command(streams)?;
    // SAFETY: between fork and exec this makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(ptrace::traceme()?)) };
    let pid = spawn(command)?;
    waitpid(pid, None)?;
    ptrace::setoptions(pid, options)?;
    Ok(pid)
}

fn discard(pid: Pid) -> io::Result<WaitStatus> {
    kill(pid, Signal::SIGKILL)?;
    Ok(waitpid(pid, None)?)
}

/// A tool that stands at the entry of the system call that opens [`ARGUMENTS`].
struct Held {
    pid: Pid,
    at_open: user_regs_struct,
}

impl Held {
    fn load(loader: &Launch, streams: &Streams) -> io::Result<Self> {
        // A tool that knows no `@FILE` complains, which is no part of any run.
        streams.unchanged_by(|| {
            let pid = start_traced(loader, streams, Options::PTRACE_O_TRACESYSGOOD)?;
            // Where the tool has ended by itself, there is nothing to discard.
            Self::hold(pid).inspect_err(|_| drop(discard(pid)))
        })
    }

    fn hold(pid: Pid) -> io::Result<Self> {
        let memory = File::open(format!("/proc/{pid}/mem"))?;
        let opens_arguments = |call: &user_regs_struct| {
            let mut path = [0; ARGUMENTS.len()];
            call.orig_rax == libc::SYS_openat as u64
                && memory.read_exact_at(&mut path, call.rsi).is_ok()
                && path == ARGUMENTS.as_bytes()
        };
        let mut at_open = next_stop(pid)?;
        while !opens_arguments(&at_open) {
            at_open = next_stop(pid)?;
        }
        if fs::read_dir(format!("/proc/{pid}/task"))?.count() > 1 {
            return Err(io::Error::other("a fork would lose the tool's other threads"));
        }
        ptrace::setoptions(pid, Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEFORK)?;
        huge_pages::ask_for(pid)?;
        let held = Self { pid, at_open };
        // Keeps one fork from writing to the memory that the next one starts with.
        held.call(libc::SYS_prctl, libc::PR_SET_DUMPABLE)?;
        Ok(held)
    }

    /// The fork is a child of the init, which so learns how it ends.
    fn fork(&self) -> io::Result<Pid> {
        let child = Pid::from_raw(self.call(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD)?);
        if waitpid(child, None)? != WaitStatus::Stopped(child, Signal::SIGSTOP) {
            return Err(io::Error::other("the fork did not start"));
        }
        ptrace::setregs(child, self.before_open())?;
        ptrace::detach(child, None)?;
        Ok(child)
    }

    /// Has the tool make another system call instead, with one argument and then zeros, and come back.
    fn call(&self, number: libc::c_long, first: libc::c_int) -> io::Result<i32> {
        let (orig_rax, rdi) = (number as u64, first as u64);
        ptrace::setregs(self.pid, user_regs_struct { orig_rax, rdi, rsi: 0, rdx: 0, ..self.at_open })?;
        let returned = next_stop(self.pid)?.rax as i32;
        ptrace::setregs(self.pid, self.before_open())?;
        next_stop(self.pid)?;
        if returned < 0 { Err(io::Error::from_raw_os_error(-returned)) } else { Ok(returned) }
    }

    fn before_open(&self) -> user_regs_struct {
        user_regs_struct { rip: self.at_open.rip - SYSCALL_BYTES, rax: self.at_open.orig_rax, ..self.at_open }
    }
}

/// Runs on to the next entry or exit of a system call.
fn next_stop(pid: Pid) -> io::Result<user_regs_struct> {
    loop {
        ptrace::syscall(pid, None)?;
        match waitpid(pid, None)? {
            WaitStatus::PtraceSyscall(_) => return Ok(ptrace::getregs(pid)?),
            WaitStatus::PtraceEvent(..) => {}
            other => return Err(io::Error::other(format!("the tool cannot be held: {other:?}"))),
        }
    }
}
