//! Ids that cannot be mixed up.

use derive_more::{Deref, Display, From, FromStr};
use serde::{Deserialize, Serialize};

/// Grows in the order in which the bot learnt of builds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct BuildId(pub i64);

/// An entry of the outbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, FromStr, Serialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct CommentId(pub i64);

/// Counts the changes to a report and to what is known of it. A verdict is stored only for the one it was reached on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, sqlx::Type)]
#[sqlx(transparent)]
pub struct Revision(pub i64);

/// A job's fingerprint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct JobId(pub String);

/// The number of an issue or pull request as text, or a file's name where the report has no number.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Deref,
    Display,
    From,
    Serialize,
    Deserialize,
    sqlx::Type,
)]
#[from(String, &str)]
#[sqlx(transparent)]
pub struct ReportId(String);

impl ReportId {
    pub fn number(&self) -> Option<u64> {
        self.0.parse().ok()
    }
}

impl From<u64> for ReportId {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}
