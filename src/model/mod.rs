//! The plain types that the layers hand to each other.

mod build;
mod command;
mod commit;
mod crash;
mod finding;
mod outbox;
mod report;
mod reproducer;
mod run;

pub use build::{Abilities, Build, BuildRef, sort_builds};
pub use command::{Command, Verb};
pub use commit::{Commit, Fix, fixed_issues, pull_number, reverted, same_commit};
pub use crash::{Crash, CrashKind};
pub use finding::{Change, Finding, MergedFix, Suspect, Verdict};
pub use outbox::{Comment, CommentState, Event, MARKER};
pub use report::{Linked, Origin, Remark, Report, ReportKind, State, Summary};
pub use reproducer::{Extraction, Input, Reproducer, Step};
pub use run::{Answer, Limit, Outcome, Update};
