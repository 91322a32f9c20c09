//! Where reports come from, and what they give the bot to run.

pub mod extract;
pub mod sources;
