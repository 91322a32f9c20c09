use serde::{Deserialize, Serialize};

/// Jobs that have this in common may follow each other in one sandbox, which saves setting one up.
/// No process or file outlasts a job, but hostile code could leave other traces for the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sharing {
    /// A sandbox of its own.
    Never,
    /// The runs of one reproducer, by its fingerprint, on a build, by its digest.
    Own { build: String, reproducer: String },
    /// Any reproducer, each in a fork of a tool that is loaded once. Such a run is no evidence.
    Forked { build: String },
}
