//! Channels to builds on disk, and what each build can show.

mod archive;
mod download;
mod folder;
mod inspect;
mod listing;
mod repository;
mod source;
mod thinning;
mod unpack;

pub use archive::Archive;
pub use inspect::{Readiness, inspect};
pub use listing::{Listing, list};
pub use repository::Repository;
