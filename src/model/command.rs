use chrono::{DateTime, Utc};

use super::ReportId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Verb {
    Recheck,
    Bisect,
    Reduce,
    Mute,
    Unmute,
    Use,
}

/// Something that a comment asks of the bot.
#[derive(Clone, Debug)]
pub struct BotCommand {
    /// GitHub's id of the comment.
    pub remark: u64,
    pub report: ReportId,
    pub author: String,
    pub verb: Verb,
    pub seen_at: DateTime<Utc>,
    /// It was written long before the bot came, so it gets no answer.
    pub historical: bool,
}
