//! Raw results to outcomes, and outcomes to verdicts. Nothing here does I/O.

mod diagnostic;
mod history;
mod judge;
mod outcome;
mod routing;

pub use diagnostic::Diagnostic;
pub use history::{CONFIRMATION_RUNS, History, Subject};
pub use judge::{Judgement, combine, judge};
pub use outcome::{
    Reading, after_load_error, after_pass_error, load_only, read, unknown_dialects, without_verifier,
};
pub use routing::route;
