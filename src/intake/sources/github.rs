//! Polls GitHub: a resumable first import, and from then on only what has changed.

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::Item;
use crate::github::{ApiError, GitHub, Issue, IssueComment, Paging, Readable};
use crate::store::Store;

const CURSOR: &str = "github";
/// GitHub's lists can show a change a little late.
const LATENESS: TimeDelta = TimeDelta::minutes(1);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    repo: String,
    /// The labels that the import was made for.
    labels: Vec<String>,
    /// The next page of each list that the import has yet to finish.
    import: Vec<String>,
    issues: Feed,
    comments: Feed,
}

/// A list sorted by last change, newest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Feed {
    etag: Option<String>,
    /// Everything changed before this has been seen. It is GitHub's time, so our clock does not matter.
    seen_until: Option<DateTime<Utc>>,
}

pub async fn poll(github: &GitHub, store: &Store, accept: impl AsyncFn(Item) -> Result<()>) -> Result<()> {
    let mut cursor: Cursor = store.get(CURSOR).await?.unwrap_or_default();
    anyhow::ensure!(
        cursor.repo.is_empty() || cursor.repo.eq_ignore_ascii_case(&github.config.repo),
        "this data folder belongs to {}; give {} a data_dir of its own",
        cursor.repo,
        github.config.repo
    );
    let started = Utc::now();
    // Changes come first, so that nothing slips between them and the import.
    let on_issue = async |issue: Issue| accept(Item::Report(issue.into())).await;
    let (issues, saw_all_issues) = follow(
        github,
        &github.changed_issues_path(),
        &cursor.issues,
        |issue: &Issue| issue.updated_at,
        &on_issue,
    )
    .await?;
    // Editing a comment does not always move its issue to the front.
    let on_comment = async |comment: IssueComment| match comment
        .issue_url
        .rsplit('/')
        .next()
        .and_then(|number| number.parse().ok())
    {
        Some(number) => accept(Item::Touched(number)).await,
        None => Ok(()),
    };
    let comments_path =
        github.changed_comments_path(cursor.comments.seen_until.unwrap_or(started).min(started) - LATENESS);
    let comments = follow(
        github,
        &comments_path,
        &cursor.comments,
        |comment: &IssueComment| comment.updated_at,
        on_comment,
    )
    .await;
    cursor.issues = issues;
    // A failure is reported after the import, which does not depend on it.
    match &comments {
        Ok((feed, _)) => cursor.comments = feed.clone(),
        Err(_) => cursor.comments.seen_until = cursor.comments.seen_until.or(Some(started)),
    }
    if let Ok((_, false)) = comments {
        for number in store.ids().await?.iter().filter_map(|id| id.parse().ok()) {
            accept(Item::Touched(number)).await?;
        }
    }
    if !saw_all_issues || cursor.labels != github.config.labels {
        let labels = github.watched_labels().await?;
        let lists =
            |closed_since| labels.iter().map(move |label| github.labelled_issues_path(label, closed_since));
        // Taken from the end, so that open issues come first.
        cursor.import = lists(Some(started - github.config.closed_within)).chain(lists(None)).collect();
        (cursor.repo, cursor.labels) = (github.config.repo.clone(), github.config.labels.clone());
    }
    store.set(CURSOR, &cursor).await?;
    if !cursor.import.is_empty() {
        info!("importing from {}; this can be interrupted and carries on where it stopped", cursor.repo);
    }
    let mut paging = Paging::default();
    while let Some(path) = cursor.import.pop() {
        let page = github.get::<Readable<Issue>>(&path).await?;
        for issue in page.content.0 {
            on_issue(issue).await?;
        }
        cursor.import.extend(paging.check(page.next)?);
        store.set(CURSOR, &cursor).await?;
    }
    comments.map(drop)
}

/// Hands over what has changed since `feed`, and returns the feed after it and whether that was
/// all: GitHub ends a list at about 30,000 items, which a long outage can exceed.
async fn follow<T: DeserializeOwned>(
    github: &GitHub,
    path: &str,
    feed: &Feed,
    changed_at: impl Fn(&T) -> DateTime<Utc>,
    accept: impl AsyncFn(T) -> Result<()>,
) -> Result<(Feed, bool)> {
    // A cursor in the future has hidden changes for nobody knows how long.
    let is_sound = feed.seen_until.is_none_or(|seen| seen <= Utc::now() + TimeDelta::days(1));
    let feed = if is_sound { feed.clone() } else { Feed::default() };
    let Some(mut page) = github.get_if_changed::<Readable<T>>(path, feed.etag.as_deref()).await? else {
        return Ok((feed, true));
    };
    let has_passed = |time: &DateTime<Utc>| *time <= page.served_at + TimeDelta::seconds(1);
    let newest = page.content.0.iter().map(&changed_at).filter(has_passed).max();
    let after =
        Feed { etag: page.etag.take(), seen_until: newest.or(feed.seen_until).or(Some(page.served_at)) };
    // The first time, the import brings in all that is older.
    let Some(seen_until) = feed.seen_until else { return Ok((after, is_sound)) };
    let (since, mut paging) = (seen_until - LATENESS, Paging::default());
    loop {
        let reaches_the_known = page.content.0.iter().any(|item| changed_at(item) < since);
        for item in page.content.0.into_iter().filter(|item| changed_at(item) >= since) {
            accept(item).await?;
        }
        let Some(next) = paging.check(page.next.filter(|_| !reaches_the_known))? else {
            return Ok((after, true));
        };
        page = match github.get(&next).await {
            Err(ApiError::Refused { status: 422, .. }) => return Ok((after, false)),
            page => page?,
        };
    }
}
