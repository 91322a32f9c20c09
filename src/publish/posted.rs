//! The bot's comments as they stand on GitHub, where people may have added to them.

use crate::model::{Comment, Remark};

/// Anyone can type a marker, so the author counts. `login` is what GitHub says now, which for an app's
/// or a workflow's token is nothing; `last_login` is what the bot last posted as.
pub fn find<'a>(
    comment: &Comment,
    remarks: &'a [Remark],
    login: Option<&str>,
    last_login: Option<&str>,
) -> Option<&'a Remark> {
    let is_own = |remark: &Remark| {
        let is_by = |name: Option<&str>| name.is_some_and(|name| remark.author.eq_ignore_ascii_case(name));
        // No person's name can end like this.
        is_by(login) || is_by(last_login) || login.is_none() && remark.author.ends_with("[bot]")
    };
    let by_id = remarks.iter().find(|remark| Some(remark.id) == comment.github_id);
    by_id.or_else(|| remarks.iter().find(|remark| is_own(remark) && remark.body.contains(&comment.marker())))
}

/// The comment with the bot's earlier text replaced by its new one. `None` where that is no longer there whole.
pub fn with_new_text(comment: &Comment, on_github: &str) -> Option<String> {
    // GitHub's editor saves CRLF.
    let (on_github, earlier) = (on_github.replace("\r\n", "\n"), comment.posted_body.as_ref()?);
    on_github.contains(earlier).then(|| on_github.replacen(earlier, &comment.body, 1))
}
