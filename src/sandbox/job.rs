use serde::{Deserialize, Serialize};

use crate::model::{Limit, Reproducer};

/// Stands for the build's folder in a flag, as in `-shared-libs=/build/lib/libx.so`.
pub const BUILD_ROOT: &str = "/build";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub reproducer: Reproducer,
    /// Return what the last step printed.
    pub keep_stdout: bool,
    /// Run with nothing else running, so that a timeout cannot be put down to load.
    pub alone: bool,
    /// Have any sanitizer in the build announce itself.
    pub list_sanitizers: bool,
    pub sharing: Sharing,
}

/// Jobs that have this in common may follow each other in one sandbox, which saves setting one up.
/// No process or file outlasts a job, but hostile code could leave other traces for the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Sharing {
    /// A sandbox of its own.
    #[default]
    Never,
    /// The runs of one reproducer, by its fingerprint, on a build, by its digest.
    Own { build: String, reproducer: String },
    /// Any reproducer, each in a fork of a tool that is loaded once. Nothing may be announced on such a run.
    Forked { build: String },
}

impl Job {
    pub fn new(reproducer: Reproducer) -> Self {
        Self { reproducer, ..Self::default() }
    }
}

/// How a job ended. It stops at the first step that does not exit with 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawResult {
    /// The last step that ran.
    pub step: usize,
    pub ending: Ending,
    /// Of every step that ran, with the middle left out where it is long.
    pub stderr: String,
    pub stdout: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Exit(i32),
    /// By name, such as `SIGSEGV`.
    Signal(String),
    Timeout,
    OverLimit(Limit),
    /// The tool could not be started.
    NotStarted(String),
}
