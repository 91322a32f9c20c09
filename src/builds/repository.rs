//! The git history that a channel's builds come from.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::git::git;
use super::{Archive, source};
use crate::config::Channel;
use crate::github::{ApiError, GitHub};
use crate::model::Commit;

pub enum Repository<'a> {
    Github(&'a GitHub),
    Checkout(PathBuf),
}

impl<'a> Repository<'a> {
    /// A source channel's own checkout, else the watched repository.
    pub fn of(channel: &Channel, archive: &Archive, watched: Option<&'a GitHub>) -> Option<Self> {
        match channel {
            Channel::Source(_) => Some(Self::Checkout(source::checkout(&archive.channel_folder(channel)))),
            _ => watched.map(Self::Github),
        }
    }

    /// The commits after `from` up to `to`, oldest first and without their files. Empty where that is not to be had.
    pub async fn commits_between(&self, from: &str, to: &str) -> Result<Vec<Commit>> {
        match self {
            Self::Github(github) => {
                Ok(unless_unknown(github.commits_between(from, to).await)?.flatten().unwrap_or_default())
            }
            Self::Checkout(folder) => {
                let log = git(
                    folder,
                    &["log", "--first-parent", "--reverse", "-z", "--format=%H %B", &format!("{from}..{to}")],
                )
                .await?;
                let commit = |(sha, message): (&str, &str)| Commit {
                    sha: sha.into(),
                    message: message.into(),
                    ..Commit::default()
                };
                Ok(log.split('\0').filter_map(|entry| entry.split_once(' ')).map(commit).collect())
            }
        }
    }

    pub async fn with_files(&self, commit: &Commit) -> Result<Commit> {
        match self {
            Self::Github(github) => Ok(unless_unknown(github.commit(&commit.sha).await)?
                .map_or_else(|| commit.clone(), |(commit, _)| commit)),
            Self::Checkout(folder) => {
                let diff =
                    git(folder, &["show", "--first-parent", "--format=", "--unified=0", &commit.sha]).await?;
                let files =
                    diff.lines().filter_map(|line| line.strip_prefix("+++ b/")).map(str::to_owned).collect();
                let functions = diff
                    .lines()
                    .filter_map(|line| Some(line.strip_prefix("@@ ")?.split_once(" @@ ")?.1))
                    .join("\n");
                Ok(Commit { files, functions, ..commit.clone() })
            }
        }
    }

    /// `None` where the repository does not know one of the two.
    pub async fn contains(&self, build: &str, commit: &str) -> Result<Option<bool>> {
        match self {
            Self::Github(github) => unless_unknown(github.is_ancestor(commit, build).await),
            Self::Checkout(folder) => {
                let base = git(folder, &["merge-base", "--end-of-options", build, commit]).await.ok();
                Ok(base.map(|base| crate::model::same_commit(base.trim(), commit)))
            }
        }
    }
}

/// A build may name a commit of a fork, which is no fault.
fn unless_unknown<T>(reply: Result<T, ApiError>) -> Result<Option<T>> {
    match reply {
        Err(ApiError::Gone { .. }) => Ok(None),
        reply => Ok(Some(reply?)),
    }
}
