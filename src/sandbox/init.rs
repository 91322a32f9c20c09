//! The bot's own binary as process 1 of the sandbox.
//!
//! bubblewrap reports 139 for both a segfault and `exit 139`; only a parent inside sees the
//! difference. When this process exits, the kernel kills all others in the sandbox.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Seek, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::{Ending, Job, RawResult};
use crate::config::Limits;
use crate::model::Limit;

pub const INIT: &str = "/.recheck/init";
pub const SYMBOLIZER: &str = "/.recheck/llvm-symbolizer";
pub const SCRATCH: &str = "/tmp";

/// How deep a recursion gets decides whether it crashes, so this must not depend on the host.
const STACK_BYTES: u64 = 8 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(20);
/// A diagnostic comes first and a backtrace last; IR dumps fill the middle.
const STDERR_HEAD: u64 = 64 << 10;
const STDERR_TAIL: u64 = 512 << 10;

/// What the host sends on standard input, as one line.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub programs: Vec<PathBuf>,
    pub bin: PathBuf,
    pub limits: Limits,
}

/// Plays init or symbolizer if the binary was started under one of those names.
pub fn run_if_inside() -> Option<ExitCode> {
    let played = match std::env::args_os().next()?.to_str()? {
        INIT => init(),
        // LLVM starts it under this name, whatever its path.
        "llvm-symbolizer" => symbolize_nothing(),
        _ => return None,
    };
    Some(played.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

/// Answers "unknown" for each address, which makes every LLVM version print `module+0xoffset`.
/// The host then looks the names up far faster than `llvm-symbolizer` loads.
fn symbolize_nothing() -> io::Result<()> {
    let addresses = io::stdin().lock().split(b'\n').count();
    io::stdout().write_all("??\n??:0:0\n\n".repeat(addresses).as_bytes())
}

fn init() -> io::Result<()> {
    if std::process::id() != 1 {
        return Err(io::Error::other("this only runs as process 1 of the sandbox"));
    }
    // Keeps tools from reaching the result pipe through /proc or ptrace.
    nix::sys::prctl::set_dumpable(false)?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    // The host holds stdin open for as long as it wants the result, however it dies.
    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    set_limits(&order.limits)?;
    let result = run(&order)?;
    io::stdout().write_all(&serde_json::to_vec(&result)?)?;
    io::stdout().flush()
}

/// Backstops only. A tool that hits one prints a crash dump, so the watcher's limits come first.
fn set_limits(limits: &Limits) -> io::Result<()> {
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

fn run(order: &Order) -> io::Result<RawResult> {
    let reproducer = &order.job.reproducer;
    let mut result =
        RawResult { step: 0, ending: Ending::Exit(0), stderr: String::new(), stdout: String::new() };
    for input in &reproducer.inputs {
        let name = crate::text::safe_name(&input.name);
        if fs::write(&name, input.bytes()).is_err() {
            return Ok(RawResult { ending: Ending::OverLimit(Limit::Disk), ..result });
        }
        fs::set_permissions(
            &name,
            fs::Permissions::from_mode(if input.is_script() { 0o755 } else { 0o644 }),
        )?;
    }
    let deadline = Instant::now() + order.limits.timeout;
    let (mut stdout, stderr) = (buffer()?, buffer()?);
    for (index, (step, program)) in reproducer.steps.iter().zip(&order.programs).enumerate() {
        let mut stdin = std::mem::replace(&mut stdout, buffer()?);
        stdin.rewind()?;
        let mut command = Command::new(program);
        command.args(step.arguments()).env_clear().envs(environment(order));
        command.stdin(Stdio::from(stdin)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        result.step = index;
        result.ending = watch(command, deadline, || exceeded(&order.limits, [&stdout, &stderr]));
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        if result.ending != Ending::Exit(0) {
            break;
        }
    }
    result.stderr = both_ends(&stderr, STDERR_HEAD, STDERR_TAIL)?;
    if order.job.keep_stdout {
        result.stdout = both_ends(&stdout, order.limits.output.0, 0)?;
    }
    Ok(result)
}

fn environment(order: &Order) -> Vec<(&'static str, String)> {
    let sanitizer = format!(
        "symbolize=0:detect_leaks=0:halt_on_error=1:print_stacktrace=1:help={}",
        order.job.list_sanitizers
    );
    let sanitizers = ["ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS"]
        .map(|name| (name, sanitizer.clone()));
    let path = format!("{}:/usr/bin:/bin", order.bin.display());
    [("PATH", path), ("LLVM_SYMBOLIZER_PATH", SYMBOLIZER.to_owned())].into_iter().chain(sanitizers).collect()
}

fn buffer() -> io::Result<File> {
    Ok(memfd_create("output", MFdFlags::MFD_CLOEXEC)?.into())
}

fn watch(mut command: Command, deadline: Instant, exceeded: impl Fn() -> Option<Limit>) -> Ending {
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ending::NotStarted(error.to_string()),
    };
    let (sender, exited) = mpsc::channel();
    // A fork bomb can leave no room for a thread.
    if std::thread::Builder::new().spawn(move || sender.send(child.wait())).is_err() {
        return Ending::OverLimit(Limit::Processes);
    }
    loop {
        let status = exited.recv_timeout(WATCH_EVERY);
        // Asked even after an exit: a limit may be what caused it.
        if let Some(limit) = exceeded() {
            return Ending::OverLimit(limit);
        }
        match status {
            Ok(Ok(status)) => return ending(status),
            Ok(Err(error)) => return Ending::NotStarted(error.to_string()),
            Err(_) if Instant::now() >= deadline => return Ending::Timeout,
            Err(_) => {}
        }
    }
}

fn ending(status: ExitStatus) -> Ending {
    match status.signal() {
        Some(number) => Ending::Signal(
            Signal::try_from(number).map_or_else(|_| number.to_string(), |signal| signal.to_string()),
        ),
        None => Ending::Exit(status.code().unwrap_or(-1)),
    }
}

/// Memory is watched rather than limited: under `RLIMIT_AS`, blow-ups look like real crashes.
fn exceeded(limits: &Limits, outputs: [&File; 2]) -> Option<Limit> {
    let (mut threads, mut resident_kib) = (0, 0);
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()).is_none_or(|pid| pid == 1) {
            continue;
        }
        let status = fs::read(entry.path().join("status")).unwrap_or_default();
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
    let printed: u64 = outputs.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    // Empty files take no blocks but do take kernel memory.
    let scratch_full = nix::sys::statvfs::statvfs(SCRATCH).is_ok_and(|scratch| {
        scratch.blocks_free() == 0 || scratch.files() - scratch.files_free() > scratch.blocks()
    });
    [
        (resident_kib * 1024 > limits.memory.0, Limit::Memory),
        (printed > limits.output.0, Limit::Output),
        (scratch_full, Limit::Disk),
    ]
    .into_iter()
    .find_map(|(exceeded, limit)| exceeded.then_some(limit))
}

fn both_ends(file: &File, head: u64, tail: u64) -> io::Result<String> {
    let length = file.metadata()?.len();
    let read = |from: u64, to: u64| {
        let mut bytes = vec![0; (to - from) as usize];
        file.read_exact_at(&mut bytes, from).map(|()| String::from_utf8_lossy(&bytes).into_owned())
    };
    if length <= head + tail {
        return read(0, length);
    }
    Ok(read(0, head)? + "\n[…]\n" + &read(length - tail, length)?)
}
