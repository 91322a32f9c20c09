//! The one GitHub client: REST only, through octocrab.

mod api;
mod client;
mod wire;

pub use client::{ApiError, GitHub, Page};
pub use wire::{Asset, Issue, IssueComment, Pull};
