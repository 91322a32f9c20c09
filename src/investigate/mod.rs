//! Decides what to run and runs it: witnesses, bisection, rewriting and the likely commit.

mod blame;
mod engine;
mod passes;
mod plan;
mod probe;
mod reduce;
mod rewrite;
mod screen;
mod template;

pub use blame::Blame;
pub use engine::{Case, Investigator, Series};
pub use reduce::{Irreducible, Reduction, reduce};
pub use rewrite::{Example, Rules};
