//! What this machine or a worker is asked to do.

use serde::{Deserialize, Serialize};

use super::sandbox::Sharing;
use crate::model::{Build, Job, Readiness, Run};

/// A build is named by its channel and digest, never by a path.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Check,
    Prepare { channel: String, build: Build },
    Run { channel: String, build: Build, job: Job, sharing: Sharing },
}

#[derive(Serialize, Deserialize)]
pub enum Done {
    Checked,
    Prepared(Readiness),
    Ran(Run),
}
