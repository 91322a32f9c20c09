//! Runs a job on a build inside bubblewrap. Jobs and results are plain data, so they can travel.

mod host;
mod init;
mod job;
mod mounts;
mod symbols;

pub use host::Sandbox;
pub use init::run_if_inside;
pub use job::{BUILD_ROOT, Ending, Job, RawResult};
