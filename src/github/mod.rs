//! The one GitHub client: REST only, through octocrab.

mod api;
mod client;
mod paging;
mod wire;

pub use client::{ApiError, GitHub, Page};
pub use paging::Paging;
pub use wire::{Asset, Issue, IssueComment, Pull, Readable};

pub const WRITE_ACCESS_ADVICE: &str = "To comment, use a classic token with the scope public_repo (https://github.com/settings/tokens) or an app that the project has installed. A fine-grained token can write only for a member of the organisation, with the permission Issues: write, and a workflow's token only to its own repository";
