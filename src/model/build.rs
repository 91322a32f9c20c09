use std::collections::BTreeSet;
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use super::BuildId;

/// One build of a channel, whether or not it is on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub id: BuildId,
    pub name: String,
    pub date: Option<NaiveDate>,
    pub commit: Option<String>,
    /// Its place in the channel, where the channel knows better than the name does.
    pub rank: Option<i64>,
    /// The date and rank come from a `build.toml`, and not from its commit.
    pub dated_by_hand: bool,
    /// The folder or URL that it comes from.
    pub location: String,
    /// Changes when the contents do. `sha256:HEX` is checked after a download.
    pub digest: String,
    /// What else decides whether it works: a folder's files and their modes, or the compilers on this machine.
    pub surroundings: Option<String>,
    /// Known once it has passed its smoke test.
    pub abilities: Option<Abilities>,
    /// Why it failed to build or failed its smoke test.
    pub fault: Option<String>,
    /// On disk, or still to be had.
    pub available: bool,
    /// It was there when the bot first looked at the channel.
    pub preexisting: bool,
    pub first_listed: Option<DateTime<Utc>>,
}

/// What came of getting a build and putting it through the smoke test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Readiness {
    Ready(Abilities),
    /// It will not work, for this reason.
    Faulty(String),
}

/// What a build can show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Abilities {
    pub tools: BTreeSet<String>,
    pub assertions: bool,
    /// And with them the test dialect.
    pub test_passes: bool,
    /// Such as `AddressSanitizer`.
    pub sanitizers: BTreeSet<String>,
    pub dialects: BTreeSet<String>,
}

/// How a verdict or comment names a build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BuildRef {
    pub id: BuildId,
    pub name: String,
    pub date: Option<NaiveDate>,
    pub commit: Option<String>,
}

impl Build {
    pub fn usable(&self) -> bool {
        self.available && self.fault.is_none()
    }

    /// None before its smoke test.
    pub fn known_abilities(&self) -> &Abilities {
        static NONE: LazyLock<Abilities> = LazyLock::new(Abilities::default);
        self.abilities.as_ref().unwrap_or(&NONE)
    }

    /// Whether it holds all that was on the main branch at that time. A date says no more than the day.
    pub fn is_newer_than(&self, time: DateTime<Utc>) -> bool {
        match self.date {
            Some(date) => date > time.date_naive(),
            None => !self.preexisting && self.first_listed > Some(time + chrono::Days::new(1)),
        }
    }

    pub fn reference(&self) -> BuildRef {
        BuildRef { id: self.id, name: self.name.clone(), date: self.date, commit: self.commit.clone() }
    }
}
