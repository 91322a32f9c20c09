//! Decides what to run and runs it: witnesses, bisection, rewriting and the likely commit.

mod blame;
mod engine;
mod passes;
mod plan;
mod probe;
mod rewrite;
mod template;

pub use blame::Blame;
pub use engine::{Case, Investigator, Series};
pub use rewrite::{Example, Rules};
