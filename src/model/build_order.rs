//! Which of a channel's builds is the older, and whether that is certain.

use std::cmp::Ordering;

use super::Build;
use crate::text::regex;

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

/// Sorting must put any two builds in some order. This says whether there are grounds for it.
pub fn is_certainly_older(older: &Build, newer: &Build) -> bool {
    let by_rank = older.rank.zip(newer.rank).map(|(older, newer)| older.cmp(&newer));
    let by_name = compare_names(&older.name, &newer.name);
    match by_rank {
        // A date that someone typed can be wrong, and a name that contradicts it is the only sign of that.
        Some(Ordering::Less) => !older.dated_by_hand || by_name != Some(Ordering::Greater),
        Some(Ordering::Greater) => false,
        // It was rebuilt in place.
        _ if older.name == newer.name => older.id < newer.id,
        _ => by_name == Some(Ordering::Less),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Word(String),
    End,
    Number(u128),
}

/// Orders 0.9 before 0.10, and 3.12.0rc1 before 3.12.0 before 3.12.0.1.
fn version(name: &str) -> Vec<Part> {
    let parts = regex!(r"\d+|[A-Za-z]+").find_iter(name).map(|part| match part.as_str().parse() {
        Ok(number) => Part::Number(number),
        Err(_) => Part::Word(part.as_str().to_lowercase()),
    });
    parts.chain([Part::End]).collect()
}

/// `None` unless the names are numbers of one series: hashes and words have no order.
fn compare_names(left: &str, right: &str) -> Option<Ordering> {
    let (left, right) = (version(before_hash(left)), version(before_hash(right)));
    let (left, right) = left.iter().zip(&right).find(|(left, right)| left != right)?;
    let is_candidate = |word: &str| ["rc", "dev", "pre", "alpha", "beta"].contains(&word);
    match (left, right) {
        (Part::Number(_), Part::Number(_)) => Some(left.cmp(right)),
        (Part::Word(word), Part::End) | (Part::End, Part::Word(word)) if is_candidate(word) => {
            Some(left.cmp(right))
        }
        _ => None,
    }
}

fn before_hash(name: &str) -> &str {
    let is_hash = |word: &str| {
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        let is_time = regex!(r"^(20\d\d[01]\d[0-3]\d\d*|[12]\d{9})$").is_match(word);
        if is_number { word.len() >= 7 && !is_time } else { regex!(r"^g?[0-9a-f]{3,}$").is_match(word) }
    };
    let hash = regex!(r"[0-9A-Za-z]+").find_iter(name).find(|word| is_hash(word.as_str()));
    hash.map_or(name, |hash| &name[..hash.start()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(&(name, rank): &(&str, Option<i64>)) -> Build {
        Build { name: name.into(), rank, dated_by_hand: true, ..Build::default() }
    }

    fn sorted(builds: &[(&str, Option<i64>)]) -> Vec<String> {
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

    #[test]
    fn only_dates_and_numbered_names_make_an_order_certain() {
        for (older, newer, certain) in [
            (("night-9", None), ("night-10", None), true),
            (("0.15.0", Some(1)), ("0.16.0-reverted", Some(1)), true),
            (("3.12.0rc20260822", None), ("3.12.0", None), true),
            (("20260101+f00ba4", None), ("20260102+0a1b2c", None), true),
            (("f00ba41", Some(1)), ("0a1b2c3", Some(2)), true),
            (("0a1b2c3", Some(1)), ("9f00ba4", Some(1)), false),
            (("llvm-1234567", Some(1)), ("llvm-7654321", Some(1)), false),
            (("20260101-3fa", None), ("20260101-9c1", None), false),
            (("build-7", None), ("latest", None), false),
            (("night-2", Some(1)), ("night-1", Some(2)), false),
        ] {
            assert_eq!(is_certainly_older(&build(&older), &build(&newer)), certain, "{older:?}, {newer:?}");
        }
    }
}
