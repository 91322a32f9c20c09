use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

/// Starts the hidden marker that ends each of the bot's comments.
pub const MARKER: &str = "<!-- mlir-recheck:";

/// Why the bot has something to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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

/// An entry of the outbox.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comment {
    /// 0 until it is stored.
    pub id: i64,
    pub report: String,
    pub event: Event,
    /// Tells this event from others on the report. GitHub keeps it in a hidden marker.
    pub key: String,
    /// The builds before and after the change that it tells of.
    #[serde(skip)]
    pub range: Option<(i64, i64)>,
    /// The build that set it off.
    #[serde(skip)]
    pub trigger: Option<i64>,
    pub state: CommentState,
    /// Why it is a draft, or was withdrawn.
    pub note: String,
    pub body: String,
    /// A request to post it has left, so it may be on GitHub whatever `state` says.
    #[serde(skip)]
    pub attempted: bool,
    /// The body has changed since it was sent.
    pub edited: bool,
    pub github_id: Option<i64>,
    pub created_at: DateTime<Utc>,
    pub sent_at: Option<DateTime<Utc>>,
}

impl Comment {
    /// A draft where there is a reason to hold it, else queued.
    pub fn new(
        report: &str,
        event: Event,
        key: String,
        body: String,
        held: Option<&str>,
        now: DateTime<Utc>,
    ) -> Self {
        let state = if held.is_some() { CommentState::Draft } else { CommentState::Queued };
        let note = held.unwrap_or_default().into();
        Self {
            id: 0,
            report: report.into(),
            event,
            key,
            range: None,
            trigger: None,
            state,
            note,
            body,
            attempted: false,
            edited: false,
            github_id: None,
            created_at: now,
            sent_at: None,
        }
    }

    pub fn marker(&self) -> String {
        format!("{MARKER}{} -->", self.key)
    }

    /// The text as it goes to GitHub.
    pub fn marked_body(&self) -> String {
        format!("{}\n{}", self.body, self.marker())
    }
}
