//! Brings a stale reproducer up to date, by rules that are data. Nothing here runs anything.

pub mod passes;
mod rules;
mod template;

pub use rules::{Example, Rules};
