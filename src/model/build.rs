use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::text::regex;

/// One build of a channel, whether or not it is on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    /// Grows in the order in which the bot learnt of builds.
    pub id: i64,
    pub name: String,
    pub date: Option<NaiveDate>,
    pub commit: Option<String>,
    /// Its place in the channel, where the channel knows better than the name does.
    pub rank: Option<i64>,
    /// The folder or URL that it comes from.
    pub location: String,
    /// Changes when the contents do. `sha256:HEX` is checked after a download.
    pub digest: String,
    /// Known once it has passed its smoke test.
    pub abilities: Option<Abilities>,
    /// Why it failed to build or failed its smoke test.
    pub fault: Option<String>,
    /// On disk, or still to be had.
    pub available: bool,
    /// It was there when the bot first looked at the channel.
    pub preexisting: bool,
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
    pub id: i64,
    pub name: String,
    pub date: Option<NaiveDate>,
    pub commit: Option<String>,
}

impl Build {
    pub fn usable(&self) -> bool {
        self.available && self.fault.is_none()
    }

    pub fn has_assertions(&self) -> bool {
        self.abilities.as_ref().is_some_and(|abilities| abilities.assertions)
    }

    pub fn reference(&self) -> BuildRef {
        BuildRef { id: self.id, name: self.name.clone(), date: self.date, commit: self.commit.clone() }
    }
}

/// Oldest first: by version, unless the ranks contradict it. Returns whether they do, in which
/// case nothing says where a build without a rank belongs.
pub fn sort_builds(builds: &mut [Build]) -> bool {
    builds.sort_by_cached_key(|build| (version(&build.name), build.id));
    let by_rank = !builds.iter().filter_map(|build| build.rank).is_sorted();
    if by_rank {
        builds.sort_by_key(|build| build.rank);
    }
    by_rank
}

/// Orders 0.9 before 0.10, and 3.12.0rc1 before 3.12.0 before 3.12.0.1.
fn version(name: &str) -> Vec<(u8, u128, String)> {
    let parts = regex!(r"\d+|[A-Za-z]+").find_iter(name).map(|part| match part.as_str().parse() {
        Ok(number) => (2, number, String::new()),
        Err(_) => (0, 0, part.as_str().to_lowercase()),
    });
    parts.chain([(1, 0, String::new())]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(builds: &[(&str, Option<i64>)]) -> Vec<String> {
        let build = |&(name, rank): &(&str, _)| Build { name: name.into(), rank, ..Build::default() };
        let mut builds: Vec<_> = builds.iter().map(build).collect();
        sort_builds(&mut builds);
        builds.into_iter().map(|build| build.name).collect()
    }

    #[test]
    fn versions_order_by_number_with_candidates_first() {
        let names = [("3.12.0", None), ("3.9.0", Some(1)), ("3.12.0rc20260822", None), ("3.12.0.1", None)];
        assert_eq!(sorted(&names), ["3.9.0", "3.12.0rc20260822", "3.12.0", "3.12.0.1"]);
    }

    #[test]
    fn ranks_win_when_every_build_has_one() {
        assert_eq!(sorted(&[("1", Some(9)), ("3", Some(5)), ("2", Some(5))]), ["2", "3", "1"]);
    }

    #[test]
    fn one_build_without_a_rank_does_not_reorder_the_others() {
        assert_eq!(sorted(&[("fff", Some(1)), ("bbb", Some(2)), ("aaa", None)]), ["aaa", "fff", "bbb"]);
    }
}
