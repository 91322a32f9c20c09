//! Channels to builds on disk.

mod archive;
mod download;
mod folder;
mod listing;
mod repository;
mod source;
mod thinning;
mod unpack;

pub use archive::Archive;
pub use listing::{Listing, list};
pub use repository::Repository;
