//! Which builds leave a full archive.

/// A build on disk.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub channel: String,
    pub size: u64,
    /// Days since it was built.
    pub age: i64,
    /// A verdict rests on it.
    pub witness: bool,
    /// This sweep has run something on it, and may again.
    pub in_use: bool,
}

/// The indices to delete so that `kept`, which is oldest first, fits into `room`.
///
/// The build that leaves the smallest gap for its age goes first, which keeps recent days dense
/// and old months sparse. Witnesses go only when nothing else is left, and a channel's newest never.
pub fn thin(kept: &[Kept], room: u64) -> Vec<usize> {
    let mut left: Vec<_> = (0..kept.len()).collect();
    let mut deleted = vec![];
    while left.iter().map(|&index| kept[index].size).sum::<u64>() > room {
        let cost = |at: usize| {
            let build = &kept[left[at]];
            let of_channel = |index: &&usize| kept[**index].channel == build.channel;
            let newer = &kept[*left[at + 1..].iter().find(of_channel)?];
            let older = left[..at].iter().rev().find(of_channel).map(|&index| &kept[index]);
            let gap = older.map_or(i64::MAX, |older| (older.age - newer.age) * 1000 / build.age.max(1));
            Some((build.witness, build.in_use, gap, at))
        };
        let Some((.., at)) = (0..left.len()).filter_map(cost).min() else { break };
        deleted.push(left.remove(at));
    }
    deleted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survivors(witness_age: i64, room: u64) -> Vec<i64> {
        let kept: Vec<_> = (0..100)
            .rev()
            .map(|age| Kept { size: 1, age, witness: age == witness_age, ..Kept::default() })
            .collect();
        let deleted = thin(&kept, room);
        (0..kept.len()).filter(|index| !deleted.contains(index)).map(|index| kept[index].age).collect()
    }

    #[test]
    fn old_builds_thin_out_and_the_ends_and_witnesses_stay() {
        let ages = survivors(77, 12);
        assert_eq!(ages.len(), 12);
        assert!([99, 77, 0].iter().all(|age| ages.contains(age)), "{ages:?}");
        assert!(
            ages.iter().filter(|&&age| age < 25).count() > ages.iter().filter(|&&age| age >= 50).count(),
            "{ages:?}"
        );
    }

    #[test]
    fn the_cap_wins_over_a_witness_but_not_over_the_newest() {
        assert_eq!(survivors(77, 2), [77, 0]);
        assert_eq!(survivors(77, 0), [0]);
    }
}
