//! Makes one report of what several sources say about it.

use chrono::{DateTime, Utc};

use super::Item;
use crate::model::{Origin, Remark, Report, State, Summary};

/// The report with what `item` adds to it. `None` where that is nothing.
pub fn merge(old: Option<&Report>, item: &Item) -> Option<Report> {
    let new = item.report()?.clone();
    let Some(old) = old else { return Some(new) };
    let mut merged = match item {
        _ if new.summary.origin < old.summary.origin => return None,
        Item::Part(_) if new.summary.origin == old.summary.origin => with_part(old, new),
        Item::Reply(_) if new.summary.origin == old.summary.origin => with_reply(old, new),
        // What costs requests stays until it has been fetched again.
        _ if new.summary.origin == Origin::Github => {
            let remarks = if new.remark_count == 0 { vec![] } else { old.remarks.clone() };
            // The latest word wins: an edit of the body ends what `use` chose.
            let chosen = if new.body == old.body { old.chosen.clone() } else { vec![] };
            Report {
                summary: new.summary,
                body: new.body,
                remark_count: new.remark_count,
                remarks,
                chosen,
                ..old.clone()
            }
        }
        _ => Report { linked: old.linked.clone(), ..new },
    };
    merged.summary.reopened_at = reopened_at(&old.summary, &merged.summary);
    (merged != *old).then_some(merged)
}

/// GitHub says that an issue was reopened but not when, so the first update that shows it stands for the time.
fn reopened_at(old: &Summary, new: &Summary) -> Option<DateTime<Utc>> {
    match (old.state, new.state) {
        (State::Closed | State::Dismissed, State::Open) => new.updated_at.or_else(|| Some(Utc::now())),
        _ => old.reopened_at.or(new.reopened_at),
    }
}

/// A mail gives a description, a diff or a merge, and leaves the rest as it was.
fn with_part(old: &Report, part: Report) -> Report {
    let mut merged = old.clone();
    let summary = &mut merged.summary;
    let is_merge = part.summary.state == State::Merged;
    if summary.state == State::Merged && !is_merge {
        return merged;
    }
    // An update repeats only the commit messages, which say less than the description did.
    if is_merge || part.summary.created_at.is_some() || summary.created_at.is_none() {
        merged.body = part.body;
    }
    if is_merge || !part.diff.is_empty() {
        merged.diff = part.diff;
    }
    (summary.title, summary.state) = (part.summary.title, part.summary.state);
    summary.url = part.summary.url.or(summary.url.take());
    summary.created_at = summary.created_at.or(part.summary.created_at);
    summary.updated_at = summary.updated_at.max(part.summary.updated_at);
    merged
}

fn with_reply(old: &Report, reply: Report) -> Report {
    let remark = Remark {
        id: 0,
        author: reply.summary.author,
        body: reply.body,
        created_at: reply.summary.updated_at,
    };
    let mut merged = old.clone();
    if remark.body != old.body && !old.remarks.contains(&remark) {
        // The last mail of a poll may have been cut short, and comes again whole.
        merged.remarks.retain(|known| {
            remark.created_at.is_none()
                || (&known.author, known.created_at) != (&remark.author, remark.created_at)
        });
        merged.summary.updated_at = merged.summary.updated_at.max(remark.created_at);
        merged.remarks.push(remark);
    }
    merged
}
