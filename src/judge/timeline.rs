//! A channel's builds in order. The rest of `judge` names a build by its position here.

use std::collections::HashMap;

use crate::model::{Abilities, Build, BuildId};

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub channel: String,
    /// Oldest first.
    pub builds: Vec<Build>,
    /// Those that can be run or fetched, up to the newest that is known to work.
    pub usable: Vec<usize>,
    /// Those of `usable` that have passed their smoke test.
    pub tested: Vec<usize>,
    /// Each build costs a compilation.
    pub is_compiled: bool,
    positions: HashMap<BuildId, usize>,
}

impl Timeline {
    pub fn new(channel: &str, builds: Vec<Build>, is_compiled: bool) -> Self {
        let works = |&build: &usize| builds[build].usable() && builds[build].abilities.is_some();
        let tested: Vec<_> = (0..builds.len()).filter(works).collect();
        let end = tested.last().map_or(0, |newest| newest + 1);
        Self {
            channel: channel.to_owned(),
            usable: (0..end).filter(|&build| builds[build].usable()).collect(),
            tested,
            is_compiled,
            positions: builds.iter().enumerate().map(|(position, build)| (build.id, position)).collect(),
            builds,
        }
    }

    pub fn position(&self, build: BuildId) -> Option<usize> {
        self.positions.get(&build).copied()
    }

    /// The newest build that works.
    pub fn newest(&self) -> Option<&Build> {
        self.tested.last().map(|&newest| &self.builds[newest])
    }

    pub fn abilities(&self) -> Option<&Abilities> {
        self.newest()?.abilities.as_ref()
    }
}
