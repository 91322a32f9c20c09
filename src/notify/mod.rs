//! Verdicts to comments.

mod markdown;
mod rules;
pub mod wording;

pub use rules::{Situation, reconcile};
