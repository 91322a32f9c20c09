//! A tool that has loaded and is about to parse its options, held there with ptrace.
//!
//! LLVM's tools register their passes and dialects first, and then expand each `@FILE` among their
//! arguments. So the tool is started with `@/dev/null` and blank arguments, and stopped where it opens that
//! file. A fork gets the real arguments written over the blanks. They cannot go into the file: MLIR keeps
//! pointers to pass options, and LLVM frees what it has read from there.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IoSlice};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use nix::libc::{self, user_regs_struct};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::huge_pages;

/// An argument that expands to nothing.
const NOTHING: &str = "@/dev/null";
/// With its closing NUL.
const BLANK_BYTES: usize = 4096;
const FEWEST_BLANKS: usize = 4;
/// The length of the `syscall` instruction.
const SYSCALL_BYTES: u64 = 2;

/// What to start a tool with so that these arguments fit, unless one is too long.
pub fn blanks_for(arguments: &[OsString]) -> Option<Vec<OsString>> {
    let blanks = vec!["_".repeat(BLANK_BYTES - 1).into(); count_blanks(arguments)];
    let fits = arguments.iter().all(|argument| argument.len() < BLANK_BYTES);
    fits.then(|| [vec![NOTHING.into()], blanks].concat())
}

/// Rounded, so that a few held tools serve all commands.
fn count_blanks(arguments: &[OsString]) -> usize {
    arguments.len().next_power_of_two().max(FEWEST_BLANKS)
}

pub struct Held {
    pub pid: Pid,
    /// The registers at the entry of the system call that it waits to make.
    at_open: user_regs_struct,
    first_blank: usize,
}

impl Held {
    /// Takes a traced process that has only just been started with [`blanks_for`].
    pub fn load(pid: Pid) -> io::Result<Self> {
        // The stack begins with `argc`, and then the addresses of the tool's name, `NOTHING` and the blanks.
        let first_blank = ptrace::read(pid, (ptrace::getregs(pid)?.rsp + 3 * 8) as _)? as usize;
        let (memory, file) = (File::open(format!("/proc/{pid}/mem"))?, &NOTHING.as_bytes()[1..]);
        let opens_nothing = |call: &user_regs_struct| {
            let mut path = vec![0; file.len()];
            call.orig_rax == libc::SYS_openat as u64
                && memory.read_exact_at(&mut path, call.rsi).is_ok()
                && path == file
        };
        ptrace::setoptions(pid, Options::PTRACE_O_TRACESYSGOOD)?;
        let mut at_open = next_stop(pid)?;
        while !opens_nothing(&at_open) {
            at_open = next_stop(pid)?;
        }
        if fs::read_dir(format!("/proc/{pid}/task"))?.count() > 1 {
            return Err(io::Error::other("a fork would lose the tool's other threads"));
        }
        ptrace::setoptions(pid, Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEFORK)?;
        huge_pages::ask_for(pid)?;
        let held = Self { pid, at_open, first_blank };
        // Keeps one fork from writing to the memory that the next one starts with.
        held.call(libc::SYS_prctl, libc::PR_SET_DUMPABLE, 0)?;
        Ok(held)
    }

    /// The fork is a child of the init, which so learns how it ends.
    pub fn fork(&self, arguments: &[OsString]) -> io::Result<Pid> {
        let pid = Pid::from_raw(self.call(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0)?);
        if waitpid(pid, None)? != WaitStatus::Stopped(pid, Signal::SIGSTOP) {
            return Err(io::Error::other("the fork did not start"));
        }
        let fork = Self { pid, ..*self };
        fork.return_to_open()?;
        fork.call(libc::SYS_prctl, libc::PR_SET_DUMPABLE, 1)?;
        for blank in 0..count_blanks(arguments) {
            let word = arguments.get(blank).map_or(NOTHING.as_bytes(), |argument| argument.as_bytes());
            let place = RemoteIoVec { base: self.first_blank + blank * BLANK_BYTES, len: word.len() + 1 };
            process_vm_writev(pid, &[IoSlice::new(word), IoSlice::new(&[0])], &[place])?;
        }
        ptrace::detach(pid, None)?;
        Ok(pid)
    }

    /// Has the tool make another system call first.
    fn call(&self, number: libc::c_long, first: libc::c_int, second: u64) -> io::Result<i32> {
        let (orig_rax, rdi) = (number as u64, first as u64);
        ptrace::setregs(self.pid, user_regs_struct { orig_rax, rdi, rsi: second, rdx: 0, ..self.at_open })?;
        let returned = next_stop(self.pid)?.rax as i32;
        self.return_to_open()?;
        if returned < 0 { Err(io::Error::from_raw_os_error(-returned)) } else { Ok(returned) }
    }

    fn return_to_open(&self) -> io::Result<()> {
        let (rip, rax) = (self.at_open.rip - SYSCALL_BYTES, self.at_open.orig_rax);
        ptrace::setregs(self.pid, user_regs_struct { rip, rax, ..self.at_open })?;
        next_stop(self.pid).map(drop)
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
