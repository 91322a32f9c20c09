use anyhow::{Result, ensure};
use itertools::Itertools;

use super::Setup;
use super::args::{CommentAction, CommentOptions};
use super::output::{Output, indent, table};
use crate::model::Comment;

pub async fn comments(setup: &Setup, options: CommentOptions, output: Output) -> Result<()> {
    let Some(action) = &options.action else {
        let mut comments = setup.store().await?.comments().await?;
        comments.retain(|comment| options.all || comment.state.is_waiting() || comment.edited);
        return output.print(|| &comments, || describe(&comments, options.full));
    };
    let bot = setup.bot().await?;
    let (CommentAction::Send { ids } | CommentAction::Drop { ids }) = action;
    let mut done = vec![];
    for &id in ids {
        let result = match action {
            CommentAction::Send { .. } => bot.send_approved(id).await,
            CommentAction::Drop { .. } => bot.drop_comment(id).await,
        };
        match result {
            Ok(()) => done.extend(bot.store.comment(id).await?),
            Err(error) => eprintln!("error: {error:#}"),
        }
    }
    output.print(
        || &done,
        || {
            done.iter()
                .map(|comment| format!("Comment {} is {}.", comment.number(), comment.state))
                .join("\n")
        },
    )?;
    ensure!(
        done.len() == ids.len(),
        "{} of {} comments were left as they are",
        ids.len() - done.len(),
        ids.len()
    );
    Ok(())
}

fn describe(comments: &[Comment], full: bool) -> String {
    let state = |comment: &Comment| {
        if comment.edited { "sent, edit waiting".to_owned() } else { comment.state.to_string() }
    };
    if comments.is_empty() {
        return "No comments are waiting.".to_owned();
    }
    if full {
        let why = |comment: &Comment| {
            comment.reason.as_ref().map(|reason| format!(", because {reason}")).unwrap_or_default()
        };
        return comments
            .iter()
            .map(|comment| {
                format!(
                    "Comment {} on report {}: {} ({}{})\n\n{}",
                    comment.number(),
                    comment.report,
                    comment.event,
                    state(comment),
                    why(comment),
                    indent(&comment.body)
                )
            })
            .join("\n");
    }
    let rows = comments.iter().map(|comment| {
        [
            comment.number(),
            comment.report.to_string(),
            comment.event.to_string(),
            state(comment),
            comment.note(),
        ]
    });
    table(["id", "report", "event", "state", "because"], rows)
        + "\nRead them with `comments --full`; then `comments send ID` or `comments drop ID`."
}
