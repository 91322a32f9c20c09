use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::text::regex;

/// A commit between two builds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commit {
    pub sha: String,
    pub message: String,
    pub files: Vec<String>,
    /// The function names in its hunk headers.
    pub functions: String,
}

impl Commit {
    pub fn title(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// A merged change that says it fixes an issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub issue: u64,
    pub commit: String,
    pub pull: Option<u64>,
    pub merged_at: Option<DateTime<Utc>>,
}

/// A merged change that takes another back.
#[derive(Clone, Debug, PartialEq)]
pub struct Revert {
    /// A commit's hash, or `#` and the number of a pull request.
    pub target: String,
    pub merged_at: Option<DateTime<Utc>>,
}

/// Whether two hashes, either of them perhaps shortened, name one commit.
pub fn same_commit(a: &str, b: &str) -> bool {
    a.len().min(b.len()) >= 7 && (a.starts_with(b) || b.starts_with(a))
}

/// The issues of `repo` that a description or commit message says it fixes.
pub fn fixed_issues(text: &str, repo: &str) -> Vec<u64> {
    let closing = regex!(
        r"(?i)(\bnot |n't |\bpartially |\bpartly )?\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+(?:([\w.-]+/[\w.-]+)?#|https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d{1,15})\b"
    );
    let is_ours = |found: &regex::Captures| {
        found.get(1).is_none()
            && found.get(2).or(found.get(3)).is_none_or(|named| named.as_str().eq_ignore_ascii_case(repo))
    };
    let own_words = regex!(r"(?m)^>.*$|(?s:<!--.*?-->)").replace_all(text, "");
    closing
        .captures_iter(&own_words)
        .filter(is_ours)
        .filter_map(|found| found[4].parse().ok())
        .unique()
        .collect()
}

/// What a revert takes back: hashes, and `#` with the number of a pull request. `None` for other commits.
pub fn reverted(title: &str, message: &str) -> Option<Vec<String>> {
    // Reverting a revert brings the fix back.
    let is_revert = regex!(r"^(\[[^\]]*\] ?)*Revert\b").is_match(title) && !title.contains("Revert \"Revert");
    let targets = regex!(r"(?i)reverts (?:commit:? ([0-9a-f]{7,40})|(?:[\w.-]+/[\w.-]+)?(#\d+))")
        .captures_iter(message)
        .filter_map(|target| Some(target.get(1).or(target.get(2))?.as_str().to_owned()));
    is_revert.then(|| targets.collect())
}

/// The pull request that a squashed commit's title names.
pub fn pull_number(title: &str) -> Option<u64> {
    regex!(r"\((?:PR )?#(\d{1,15})\)\s*$").captures(title)?[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_keywords_as_github_reads_them() {
        let text = "Fixes #1, closes: a/b#2 and Resolved https://github.com/a/b/issues/3.\nSee #4. Fixes c/d#5. Does not fix #6.\n> Fixes #7\nprefix #8";
        assert_eq!(fixed_issues(text, "a/b"), [1, 2, 3]);
    }
}
