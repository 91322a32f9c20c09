//! The parts of GitHub's replies that the bot reads. octocrab's own models fail on a null user.

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tracing::warn;

use crate::model::{Origin, Remark, Report, ReportKind, State, Summary};

/// The entries of a list that can be read, so that one bad entry does not hide the rest.
pub struct Readable<T>(pub Vec<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Readable<T> {
    fn deserialize<D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let read = |entry: Value| {
            let passed_over =
                |error: &_| warn!("passing over {}, which cannot be read: {error}", entry["html_url"]);
            T::deserialize(&entry).inspect_err(passed_over).ok()
        };
        Ok(Self(Vec::<Value>::deserialize(list)?.into_iter().filter_map(read).collect()))
    }
}

#[derive(Debug, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Label {
    Object { name: Option<String> },
    Name(String),
}

impl Label {
    pub fn into_name(self) -> Option<String> {
        match self {
            Self::Object { name } => name,
            Self::Name(name) => Some(name),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub updated_at: DateTime<Utc>,
    title: String,
    body: Option<String>,
    html_url: Option<String>,
    user: Option<User>,
    #[serde(default)]
    labels: Vec<Label>,
    state: String,
    state_reason: Option<String>,
    #[serde(default)]
    locked: bool,
    #[serde(default)]
    comments: u64,
    created_at: DateTime<Utc>,
    pull_request: Option<PullLink>,
}

#[derive(Debug, Deserialize)]
struct PullLink {
    merged_at: Option<DateTime<Utc>>,
}

impl From<Issue> for Report {
    fn from(issue: Issue) -> Self {
        let labels: Vec<_> = issue.labels.into_iter().filter_map(Label::into_name).collect();
        let state = match &issue.pull_request {
            _ if issue.state == "open" => State::Open,
            Some(PullLink { merged_at: Some(_) }) => State::Merged,
            Some(_) => State::Dismissed,
            None => State::closed_as(issue.state_reason.as_deref(), &labels),
        };
        let summary = Summary {
            id: issue.number.into(),
            kind: if issue.pull_request.is_some() { ReportKind::Pull } else { ReportKind::Issue },
            origin: Origin::Github,
            title: issue.title,
            url: issue.html_url,
            author: issue.user.map(|user| user.login).unwrap_or_default(),
            labels,
            state,
            locked: issue.locked,
            created_at: Some(issue.created_at),
            updated_at: Some(issue.updated_at),
            reopened_at: State::was_reopened(issue.state_reason.as_deref()).then_some(issue.updated_at),
        };
        Self {
            summary,
            body: issue.body.unwrap_or_default(),
            remark_count: issue.comments,
            ..Self::default()
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct IssueComment {
    pub id: u64,
    pub updated_at: DateTime<Utc>,
    #[serde(default)]
    pub issue_url: String,
    body: Option<String>,
    user: Option<User>,
    created_at: DateTime<Utc>,
}

impl From<IssueComment> for Remark {
    fn from(comment: IssueComment) -> Self {
        Self {
            id: comment.id,
            author: comment.user.map(|user| user.login).unwrap_or_default(),
            body: comment.body.unwrap_or_default(),
            created_at: Some(comment.created_at),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub merged_at: Option<DateTime<Utc>>,
    pub merge_commit_sha: Option<String>,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Debug, Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    pub repo: Option<Repository>,
}

#[derive(Debug, Deserialize)]
pub struct Repository {
    pub default_branch: String,
}

#[derive(Debug, Deserialize)]
pub struct ChangedFile {
    pub filename: String,
    /// Missing where the file is binary or its diff is huge.
    pub patch: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Commit {
    pub sha: String,
    pub commit: CommitDetails,
    #[serde(default)]
    pub files: Vec<ChangedFile>,
}

#[derive(Debug, Deserialize)]
pub struct CommitDetails {
    pub message: String,
    pub committer: Option<Signature>,
}

#[derive(Debug, Deserialize)]
pub struct Signature {
    pub date: Option<DateTime<Utc>>,
}

#[derive(Debug, Deserialize)]
pub struct Release {
    pub id: u64,
}

#[derive(Debug, Deserialize)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub state: String,
    pub digest: Option<String>,
    pub browser_download_url: String,
    pub created_at: DateTime<Utc>,
}
