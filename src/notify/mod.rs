//! Verdicts to comments and the digest.

mod digest;
mod mailing;
mod markdown;
pub mod replies;
mod rules;
pub mod smtp;
mod wording;

pub use digest::Digest;
pub use mailing::Mailing;
pub use rules::{Situation, reason_to_hold_reply, reconcile};
