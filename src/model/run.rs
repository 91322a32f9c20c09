use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Crash, Reproducer};

/// What one reproducer did on one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Crash {
        crash: Crash,
        step: usize,
    },
    /// A clean exit, or a pass's own diagnostic in `step`.
    Ran {
        diagnostic: Option<String>,
        step: usize,
    },
    /// The verifier rejects the input before any pass.
    Refused {
        error: String,
    },
    DoesNotLoad {
        error: String,
    },
    /// The verifier rejects what a pass produced, or the result changes from run to run.
    InvalidResult {
        error: String,
    },
    Timeout,
    /// The sandbox stopped it, which says nothing about the bug.
    OverLimit {
        limit: Limit,
    },
    /// The build has no such tool or no test passes.
    Lacks {
        what: String,
    },
    /// The tool did not work, which says nothing about the bug.
    Broken {
        error: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Limit {
    Memory,
    Processes,
    Disk,
    Output,
}

impl Outcome {
    pub fn crash(&self) -> Option<&Crash> {
        match self {
            Self::Crash { crash, .. } => Some(crash),
            _ => None,
        }
    }

    /// A crash of any kind, or a hang.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Crash { .. } | Self::Timeout)
    }

    /// The tool dealt with the input: it ran it or refused it.
    pub fn is_good(&self) -> bool {
        matches!(self, Self::Ran { .. } | Self::Refused { .. })
    }

    /// One word or two, for tables and style sheets.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Crash { .. } => "crash",
            Self::Ran { .. } => "ran",
            Self::Refused { .. } => "refused",
            Self::DoesNotLoad { .. } => "does-not-load",
            Self::InvalidResult { .. } => "invalid-result",
            Self::Timeout => "timeout",
            Self::OverLimit { .. } => "over-limit",
            Self::Lacks { .. } => "lacks",
            Self::Broken { .. } => "broken",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crash { crash, .. } => f.write_str(&crash.headline()),
            Self::Ran { diagnostic: None, .. } => f.write_str("exits with status 0"),
            Self::Ran { diagnostic: Some(error), .. }
            | Self::Refused { error }
            | Self::DoesNotLoad { error }
            | Self::InvalidResult { error } => write!(f, "error: {error}"),
            Self::Timeout => f.write_str("does not finish within the time limit"),
            Self::OverLimit { limit } => write!(f, "stopped at the sandbox's {limit} limit"),
            Self::Lacks { what } => write!(f, "the build lacks {what}"),
            Self::Broken { error } => f.write_str(error),
        }
    }
}

/// All that is known of one reproducer on one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// A failure if any run failed.
    pub outcome: Outcome,
    pub runs: u32,
    pub failures: u32,
    /// The rewrite that the build needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
    /// For an input that does not load: the rules that were tried, as their fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules_tried: Option<String>,
    /// For an input that does not load: whether its generic form was tried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reprint_tried: bool,
    /// For a rewritten input that no longer crashes: whether the rewrite was tried on a build that did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub controlled: bool,
    /// Only a fork of the loaded tool has shown this outcome, so it confirms nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forked: bool,
}

impl Answer {
    pub fn once(outcome: Outcome) -> Self {
        let failures = outcome.is_failure().into();
        Self {
            outcome,
            runs: 1,
            failures,
            update: None,
            rules_tried: None,
            reprint_tried: false,
            controlled: false,
            forked: false,
        }
    }

    pub fn is_flaky(&self) -> bool {
        0 < self.failures && self.failures < self.runs
    }

    /// What was really run for `original`.
    pub fn as_run<'a>(&'a self, original: &'a Reproducer) -> &'a Reproducer {
        self.update.as_ref().map_or(original, |update| &update.reproducer)
    }
}

/// A stale reproducer, rewritten so that it loads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub rules: Vec<String>,
    pub reproducer: Reproducer,
}

impl Update {
    /// What changed in the command and the inputs, as a unified diff.
    pub fn diff(&self, original: &Reproducer) -> String {
        let files = |reproducer: &Reproducer| {
            let inputs = reproducer.inputs.iter().map(|input| (input.name.clone(), input.text.clone()));
            [("command".to_owned(), reproducer.command() + "\n")]
                .into_iter()
                .chain(inputs)
                .collect::<Vec<_>>()
        };
        let mut diff = String::new();
        for ((name, old), (_, new)) in files(original).into_iter().zip(files(&self.reproducer)) {
            if old != new {
                let mut options = diffy::DiffOptions::new();
                options.set_context_len(0).set_original_filename(name.clone()).set_modified_filename(name);
                diff += &options.create_patch(&old, &new).to_string();
            }
        }
        diff
    }
}
