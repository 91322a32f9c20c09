use std::collections::BTreeSet;
use std::fmt;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{BuildId, CommentId, Doubt, ReportId};

/// Starts the hidden marker that ends each of the bot's comments.
pub const MARKER: &str = "<!-- mlir-recheck:";

/// Why the bot has something to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum Event {
    /// `fixed` or `rejected`.
    Fixed,
    Regressed,
    NotReproduced,
    /// A merged fix did not stop the crash.
    StillCrashes,
    /// The answer to a command.
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum CommentState {
    /// Waits for a person.
    Draft,
    /// Waits for `auto` mode's next delivery.
    Queued,
    /// A person asked for it to be sent.
    Approved,
    Sent,
    /// A person decided against it.
    Dropped,
    /// It stopped being true before it was sent.
    Withdrawn,
}

impl CommentState {
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Draft | Self::Queued | Self::Approved)
    }
}

/// Why a comment is a draft, or was withdrawn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Doubts(BTreeSet<Doubt>),
    NotOnGithub,
    OldNews,
    OnlyRejected,
    PerIssueCap,
    DraftMode,
    Flood,
    WasDraft,
    FixIsHeldBack,
    /// With GitHub's words.
    Refused(String),
    NoLongerHolds,
    ReportGone,
}

impl fmt::Display for Reason {
    /// Reads on from "because".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Doubts(doubts) => write!(f, "the verdict has doubts: {}", doubts.iter().format(", ")),
            Self::NotOnGithub => f.write_str("the report is not on GitHub"),
            Self::OldNews => f.write_str("both builds were there before the bot saw the report"),
            Self::OnlyRejected => f.write_str("the input is now rejected, and no merged fix names the issue"),
            Self::PerIssueCap => f.write_str("the report has had comments.per_issue comments"),
            Self::DraftMode => f.write_str("comments.mode is draft"),
            Self::Flood => write!(f, "one build set off more than {} comments", Comment::MOST_PER_BUILD),
            Self::WasDraft => f.write_str("it has been a draft, and those wait for a person"),
            Self::FixIsHeldBack => f.write_str("it tells of a fix whose own comment is held back"),
            Self::Refused(refusal) => f.write_str(refusal),
            Self::NoLongerHolds => f.write_str("it no longer holds, or the report's state no longer fits"),
            Self::ReportGone => f.write_str("the report is locked or gone, or has lost its reproducer"),
        }
    }
}

/// The builds on either side of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildRange {
    pub before: BuildId,
    pub after: BuildId,
}

/// An entry of the outbox. Its state changes only through the methods below.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comment {
    /// `None` until it is stored.
    pub id: Option<CommentId>,
    pub report: ReportId,
    pub event: Event,
    /// Tells this event from others on the report. GitHub keeps it in a hidden marker.
    pub key: String,
    /// The change that it tells of.
    #[serde(skip)]
    pub range: Option<BuildRange>,
    /// The build that set it off.
    #[serde(skip)]
    pub trigger: Option<BuildId>,
    pub state: CommentState,
    #[serde(rename = "note", serialize_with = "in_words")]
    pub reason: Option<Reason>,
    pub body: String,
    /// It has been a draft, and so is never sent without a person.
    #[serde(skip)]
    pub was_draft: bool,
    /// When a request to post it left, whose result is not known. It may be on GitHub whatever `state` says.
    #[serde(skip)]
    pub attempted_at: Option<DateTime<Utc>>,
    /// It was looked for since then, too early to be sure that it will not arrive.
    #[serde(skip)]
    pub was_looked_for: bool,
    /// The body as it was last written to GitHub.
    #[serde(skip)]
    pub posted_body: Option<String>,
    /// The body has changed since it was sent.
    pub edited: bool,
    pub github_id: Option<u64>,
    pub created_at: DateTime<Utc>,
    pub sent_at: Option<DateTime<Utc>>,
}

fn in_words<S: serde::Serializer>(reason: &Option<Reason>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&reason.iter().format(""))
}

impl Comment {
    /// So many changes from one build more likely mean that the build or the bot is broken.
    pub const MOST_PER_BUILD: u32 = 25;

    /// A draft where there is a reason to hold it, else queued.
    pub fn new(
        report: &ReportId,
        event: Event,
        key: String,
        body: String,
        held: Option<Reason>,
        now: DateTime<Utc>,
    ) -> Self {
        let queued = Self {
            id: None,
            report: report.clone(),
            event,
            key,
            range: None,
            trigger: None,
            state: CommentState::Queued,
            reason: None,
            body,
            was_draft: false,
            attempted_at: None,
            was_looked_for: false,
            posted_body: None,
            edited: false,
            github_id: None,
            created_at: now,
            sent_at: None,
        };
        match held {
            Some(reason) => queued.hold(reason),
            None => queued,
        }
    }

    pub fn hold(self, reason: Reason) -> Self {
        Self { state: CommentState::Draft, reason: Some(reason), was_draft: true, ..self }
    }

    /// The reason stays, as the record of which doubts the person accepted.
    pub fn approve(self) -> Self {
        Self { state: CommentState::Approved, ..self }
    }

    pub fn drop_for_good(self) -> Self {
        Self { state: CommentState::Dropped, reason: None, ..self }
    }

    pub fn withdraw(self, reason: Reason) -> Self {
        Self { state: CommentState::Withdrawn, reason: Some(reason), ..self }
    }

    pub fn attempt(self, at: DateTime<Utc>) -> Self {
        let posted_body =
            self.posted_body.clone().filter(|_| self.is_uncertain()).or_else(|| Some(self.body.clone()));
        Self { attempted_at: Some(at), was_looked_for: false, posted_body, ..self }
    }

    pub fn is_uncertain(&self) -> bool {
        self.attempted_at.is_some() && self.state != CommentState::Sent
    }

    pub fn mark_edited(self) -> Self {
        Self { edited: false, posted_body: Some(self.body.clone()), ..self }
    }

    pub fn mark_sent(self, github_id: u64, at: DateTime<Utc>) -> Self {
        let (github_id, sent_at) = (Some(github_id), Some(at));
        let posted_body = self.posted_body.clone().or_else(|| Some(self.body.clone()));
        Self {
            state: CommentState::Sent,
            reason: None,
            attempted_at: None,
            posted_body,
            github_id,
            sent_at,
            ..self
        }
    }

    /// As people type it.
    pub fn number(&self) -> String {
        self.id.iter().join("")
    }

    /// The reason in words, or nothing.
    pub fn note(&self) -> String {
        self.reason.iter().join("")
    }

    pub fn marker(&self) -> String {
        format!("{MARKER}{} -->", self.key)
    }

    /// The text as it goes to GitHub.
    pub fn marked_body(&self) -> String {
        format!("{}\n{}", self.body, self.marker())
    }
}
