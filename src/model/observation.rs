use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Crash, CrashKind, Limit, Reproducer, StandInKind};

/// What one reproducer did on one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    /// Also invalid IR or a wrong result, where that is what the report is about.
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
    /// The verifier rejects what a pass produced, and the report is about something else.
    InvalidIr {
        error: String,
    },
    /// It ended in a way that is neither a failure nor clean, which `error` gives as a clause.
    InvalidResult {
        error: String,
    },
    Timeout,
    /// The sandbox stopped it, which says nothing about the bug.
    OverLimit {
        limit: Limit,
    },
    /// The build has no such tool, library or target, or no test passes.
    Lacks {
        what: String,
    },
    /// The tool did not work, which says nothing about the bug.
    Broken {
        error: String,
    },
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

    /// The tool stopped with a message, and so may not have come as far as a crash.
    pub fn is_an_error(&self) -> bool {
        matches!(
            self,
            Self::Ran { diagnostic: Some(_), .. }
                | Self::Refused { .. }
                | Self::DoesNotLoad { .. }
                | Self::InvalidIr { .. }
                | Self::InvalidResult { .. }
        )
    }

    /// One word or two, for tables and style sheets.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Crash { crash: Crash { kind: CrashKind::InvalidIr, .. }, .. } | Self::InvalidIr { .. } => {
                "invalid-ir"
            }
            Self::Crash { crash: Crash { kind: CrashKind::WrongResult, .. }, .. } => "wrong-result",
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
            | Self::InvalidIr { error } => write!(f, "error: {error}"),
            Self::Timeout => f.write_str("does not finish within the time limit"),
            Self::OverLimit { limit } => write!(f, "stopped at the sandbox's {limit} limit"),
            Self::Lacks { what } => write!(f, "the build lacks {what}"),
            Self::InvalidResult { error } | Self::Broken { error } => f.write_str(error),
        }
    }
}

/// What the runs of one reproducer on one build come to. It is derived from them whenever it is needed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// A crash if any run crashed.
    pub outcome: Outcome,
    /// 0 where the build is only presumed to do what an earlier one did.
    pub runs: u32,
    pub failures: u32,
    /// The runs that say nothing: they timed out while others finished, or the tool did not work.
    #[serde(default)]
    pub spoilt: u32,
    /// Of the fastest run that finished. Where none did, the longest that one was given.
    #[serde(default)]
    pub took: Duration,
    /// The rewrite that the build needed.
    #[serde(default)]
    pub update: Option<Update>,
    /// For an input that does not load: the complaint about the last rewrite that was tried.
    #[serde(default)]
    pub error_after_rewriting: Option<String>,
    /// Where it was rewritten: what the build said of it as it stood.
    #[serde(default)]
    pub error_before_rewriting: Option<String>,
    /// The fingerprint of what it printed, where the report is about that.
    #[serde(default)]
    pub printed: Option<String>,
}

impl Observation {
    /// A program that gives a wrong result exits with 0 too, so that says nothing of one.
    pub fn in_words(&self) -> String {
        match &self.outcome {
            Outcome::Ran { .. } if self.printed.is_some() => "prints the right output".into(),
            outcome => outcome.to_string(),
        }
    }

    pub fn once(outcome: Outcome) -> Self {
        Self {
            runs: 1,
            failures: outcome.is_failure().into(),
            outcome,
            spoilt: 0,
            took: Duration::ZERO,
            update: None,
            error_after_rewriting: None,
            error_before_rewriting: None,
            printed: None,
        }
    }

    pub fn clean_runs(&self) -> u32 {
        self.runs.saturating_sub(self.failures + self.spoilt)
    }

    pub fn is_flaky(&self) -> bool {
        self.failures > 0 && self.clean_runs() > 0
    }

    /// All its runs did the same.
    pub fn is_steady(&self) -> bool {
        !self.is_flaky() && self.spoilt == 0 && !matches!(self.outcome, Outcome::InvalidResult { .. })
    }

    /// What was really run for `original`.
    pub fn as_run<'a>(&'a self, original: &'a Reproducer) -> &'a Reproducer {
        self.update.as_ref().map_or(original, |update| &update.reproducer)
    }
}

/// A reproducer as the bot changed it, and the names of the rules that did so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub rules: Vec<String>,
    pub reproducer: Reproducer,
}

impl Update {
    pub fn is_cut_down(&self) -> bool {
        self.rules.contains(&StandInKind::CutDown.to_string())
    }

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
