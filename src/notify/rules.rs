//! When the bot speaks. Pure: from a report's situation and its outbox to the changes in that outbox.

use chrono::{DateTime, Utc};

use super::wording::{self, Facts};
use crate::config::{Comments, Mode};
use crate::model::{
    Build, Comment, CommentState, Event, Extraction, Finding, Origin, ReportKind, State, Summary, Verb,
    Verdict,
};

const STALE: &str = "it no longer holds, or the report's state no longer fits";
const STALE_DRAFT: &str = "the draft no longer holds, or the report's state no longer fits";

pub struct Situation<'a> {
    pub summary: &'a Summary,
    pub extraction: &'a Extraction,
    pub finding: Option<&'a Finding>,
    pub muted: bool,
    /// A pull request that names an issue leaves the talking to that issue.
    pub fixes_an_issue: bool,
    /// The newest build that the bot knew when it first saw these reproducers.
    pub known_build: i64,
    /// The channel's builds, oldest first.
    pub builds: &'a [Build],
    pub config: &'a Comments,
    pub bot: &'a str,
    pub now: DateTime<Utc>,
}

/// The outbox entries to add or replace, so that it says what is true now and says each thing once.
pub fn reconcile(situation: &Situation, outbox: &[Comment]) -> Vec<Comment> {
    let wanted = situation.finding.and_then(|finding| situation.wanted(finding, outbox));
    let is_stale = |comment: &&Comment| {
        comment.state.is_waiting()
            && comment.event != Event::Reply
            && wanted.as_ref().is_none_or(|wanted| wanted.key != comment.key)
    };
    let withdraw = |comment: &Comment| Comment {
        state: CommentState::Withdrawn,
        note: if comment.state == CommentState::Draft { STALE_DRAFT } else { STALE }.into(),
        ..comment.clone()
    };
    let mut changes: Vec<_> = outbox.iter().filter(is_stale).map(withdraw).collect();
    changes.extend(wanted.and_then(|wanted| match outbox.iter().find(|comment| comment.key == wanted.key) {
        Some(known) => situation.revise(known, wanted).filter(|revised| revised != known),
        None => Some(wanted),
    }));
    changes
}

/// Why a person must look at the answer to a command first.
pub fn reason_to_hold_reply(verb: Verb, finding: Option<&Finding>) -> Option<&'static str> {
    let told = finding.filter(|_| matches!(verb, Verb::Recheck | Verb::Use | Verb::Bisect))?;
    let is_confirmed = told.change.as_ref().is_some_and(|change| change.confirmed);
    (told.verdict.is_resolved() && (told.update.is_some() || !is_confirmed))
        .then_some("it tells of a fix that is unconfirmed or rests on a rewrite")
}

impl Situation<'_> {
    fn wanted(&self, finding: &Finding, outbox: &[Comment]) -> Option<Comment> {
        let event = self.event(finding)?;
        let change = finding.change_told_by(event);
        let range = change.map(|change| (change.before.id, change.after.id));
        let held = self.reason_to_hold(event, finding, outbox);
        let facts = Facts {
            finding,
            reproducer: self.extraction.reproducers.get(finding.reproducer)?,
            kind: self.summary.kind,
            bot: self.bot,
        };
        let (key, body) = (self.key(event, finding, range, outbox), wording::comment(event, &facts));
        let trigger = finding.newest.as_ref().map(|newest| newest.id);
        Some(Comment { range, trigger, ..Comment::new(&self.summary.id, event, key, body, held, self.now) })
    }

    /// What there is to say, if anything.
    fn event(&self, finding: &Finding) -> Option<Event> {
        let Summary { kind, state, locked, .. } = *self.summary;
        let is_pull = kind == ReportKind::Pull;
        let listens = if is_pull {
            state == State::Merged && !self.fixes_an_issue
        } else {
            matches!(state, State::Open | State::Closed)
        };
        if self.muted || locked || !listens {
            return None;
        }
        match finding.verdict {
            Verdict::Regressed => Some(Event::Regressed),
            Verdict::Fixed | Verdict::Rejected if state != State::Closed => Some(Event::Fixed),
            Verdict::NotReproduced if state == State::Open && self.extraction.about_crash => {
                Some(Event::NotReproduced)
            }
            _ if finding.failed_fix.is_some() && !is_pull => Some(Event::StillCrashes),
            _ => None,
        }
    }

    /// Why a person must look first.
    fn reason_to_hold(&self, event: Event, finding: &Finding, outbox: &[Comment]) -> Option<&'static str> {
        let change = finding.change_told_by(event);
        let fix_is_named =
            change.and_then(|change| change.suspect.as_ref()).is_some_and(|suspect| suspect.names_issue);
        let needs_named_fix = event == Event::Fixed && !fix_is_named;
        let sent = outbox
            .iter()
            .filter(|comment| comment.state == CommentState::Sent && comment.event != Event::Reply)
            .count();
        [
            (
                self.summary.origin == Origin::File || self.summary.number().is_none(),
                "the report is not on GitHub",
            ),
            (event == Event::NotReproduced, "the bot never saw the crash"),
            (!self.extraction.about_crash, "the report does not speak of a crash"),
            (change.is_some_and(|change| !change.confirmed), "it could not be confirmed by repeated runs"),
            (event != Event::Regressed && finding.update.is_some(), "the reproducer had to be rewritten"),
            (
                change.is_some_and(|change| change.preexisting || change.after.id <= self.known_build),
                "both builds were there before the bot saw the report",
            ),
            (
                needs_named_fix && finding.verdict == Verdict::Rejected,
                "the input is now rejected, and no merged fix names the issue",
            ),
            (
                needs_named_fix && !finding.assertions,
                "the builds have no assertions, and no merged fix names the issue",
            ),
            (
                event == Event::StillCrashes
                    && finding.failed_fix.as_ref().is_some_and(|merged| !merged.certain),
                "only the dates suggest that the build contains the fix",
            ),
            (sent >= self.config.per_issue as usize, "the report has had comments.per_issue comments"),
            (self.config.mode == Mode::Draft, "comments.mode is draft"),
        ]
        .into_iter()
        .find_map(|(holds, reason)| holds.then_some(reason))
    }

    /// Fixes and regressions are numbered, and take turns: a fix is news again only after a regression.
    fn key(&self, event: Event, finding: &Finding, range: Option<(i64, i64)>, outbox: &[Comment]) -> String {
        if let (Event::StillCrashes, Some(merged)) = (event, &finding.failed_fix) {
            return format!(
                "{event}-{}",
                crate::text::safe_name(merged.fix.commit.get(..12).unwrap_or(&merged.fix.commit))
            );
        }
        let Some((before, _)) = range else { return event.to_string() };
        let told: Vec<_> = outbox
            .iter()
            .filter(|comment| comment.range.is_some() && comment.state != CommentState::Withdrawn)
            .filter(|comment| comment.event == event || !comment.state.is_waiting())
            .collect();
        // A closed issue hears of no fix, so there two regressions can follow each other.
        let is_later_regression = |last: &Comment| {
            event == Event::Regressed
                && last
                    .range
                    .and_then(|(_, after)| self.position(after))
                    .is_some_and(|after| Some(after) < self.position(before))
        };
        match told
            .iter()
            .max_by_key(|comment| comment.created_at)
            .filter(|last| last.event == event && !is_later_regression(last))
        {
            Some(same) => same.key.clone(),
            None => {
                let number =
                    |comment: &&Comment| comment.key.strip_prefix(&format!("{event}-"))?.parse::<u32>().ok();
                format!("{event}-{}", told.iter().filter_map(number).max().unwrap_or(0) + 1)
            }
        }
    }

    fn revise(&self, known: &Comment, wanted: Comment) -> Option<Comment> {
        let rewritten = Comment { body: wanted.body.clone(), range: wanted.range, ..known.clone() };
        match known.state {
            CommentState::Dropped => None,
            CommentState::Sent => {
                self.is_narrower(wanted.range?, known.range?).then_some(Comment { edited: true, ..rewritten })
            }
            CommentState::Withdrawn
                if known.note == STALE_DRAFT
                    && known.range == wanted.range
                    && wanted.state == CommentState::Queued =>
            {
                Some(Comment {
                    state: CommentState::Draft,
                    note: "it was a draft before it was withdrawn".into(),
                    ..rewritten
                })
            }
            CommentState::Withdrawn => Some(Comment { id: known.id, attempted: known.attempted, ..wanted }),
            // What a person approved is sent as they read it.
            CommentState::Approved => None,
            // A draft never becomes sendable by itself.
            _ if wanted.state == CommentState::Draft => {
                Some(Comment { state: wanted.state, note: wanted.note, ..rewritten })
            }
            _ => Some(rewritten),
        }
    }

    fn is_narrower(&self, new: (i64, i64), old: (i64, i64)) -> bool {
        let positions = [old.0, new.0, new.1, old.1].map(|id| self.position(id));
        new != old && positions[0].is_some() && positions.is_sorted()
    }

    fn position(&self, build: i64) -> Option<usize> {
        self.builds.iter().position(|known| known.id == build)
    }
}
