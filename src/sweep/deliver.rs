//! Sends the outbox: each comment once, and only while it is still true.

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use tracing::{info, warn};

use super::{Bot, Lock, Tally};
use crate::config::Mode;
use crate::github::{ApiError, GitHub};
use crate::model::{Comment, CommentState, Event, Origin, State};
use crate::store::{Dossier, Stage};

/// So many changes from one build more likely mean that the build or the bot is broken.
const MOST_PER_BUILD: u32 = 25;
const LOGIN: &str = "login";
const DEFAULT_NAME: &str = "mlir-recheck";

impl Bot {
    /// The name that people address the bot by.
    pub(super) async fn bot_name(&self) -> String {
        if let Some(name) = &self.context.config.comments.bot_name {
            return name.trim_start_matches('@').to_owned();
        }
        let login = match (self.store.get::<String>(LOGIN).await, self.context.watched()) {
            (Ok(None), Some(github)) if github.is_authenticated() => self.login(github).await.ok(),
            (known, _) => known.ok().flatten(),
        };
        let own = login.filter(|login| login != "github-actions[bot]");
        own.map_or(DEFAULT_NAME.to_owned(), |login| login.trim_end_matches("[bot]").to_owned())
    }

    async fn login(&self, github: &GitHub) -> Result<String> {
        let login = github.own_login().await?;
        self.store.set(LOGIN, &login).await?;
        Ok(login)
    }

    pub(super) async fn deliver(&self, tally: &mut Tally) -> Result<()> {
        let Some(github) = self.context.watched() else { return Ok(()) };
        let auto = self.context.config.comments.mode == Mode::Auto;
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let held = self
            .store
            .hold_floods(MOST_PER_BUILD, &format!("one build set off more than {MOST_PER_BUILD} comments"))
            .await?;
        if held > 0 {
            warn!("one build set off more than {MOST_PER_BUILD} comments, so {held} were turned into drafts");
        }
        for comment in self.store.undelivered_comments().await? {
            let sent_today = self.store.sent_since(Utc::now() - TimeDelta::days(1), comment.event).await?;
            let may_write = match comment.state {
                CommentState::Approved => true,
                CommentState::Queued => auto && sent_today < self.context.config.comments.per_day,
                _ => auto && comment.edited,
            };
            if may_write || comment.attempted && comment.state != CommentState::Sent {
                match self.send(github, comment.id, may_write).await {
                    Ok(sent) => tally.sent += usize::from(sent),
                    Err(problem) if problem.downcast_ref().is_some_and(ApiError::stops_everything) => {
                        return Err(problem);
                    }
                    Err(problem) => tally.note(problem),
                }
            }
        }
        Ok(())
    }

    /// Sends a comment because a person says so.
    pub async fn send_approved(&self, id: i64) -> Result<()> {
        let github = self.context.watched().context(
            "there is no [github] section in the configuration, so there is nowhere to send comments",
        )?;
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let comment = self.stored_comment(id).await?;
        let summary = self.dossier(&comment.report).await?.report.summary;
        ensure!(
            summary.origin != Origin::File && summary.number().is_some(),
            "comment {id} is for a report that was not read from GitHub; copy its text from `comments --full`"
        );
        if comment.state.is_waiting() {
            self.store.save_comment(&Comment { state: CommentState::Approved, ..comment }).await?;
        } else {
            ensure!(comment.edited, "comment {id} is already {}", comment.state);
        }
        self.send(github, id, true).await?;
        match self.stored_comment(id).await? {
            comment if comment.state == CommentState::Sent => Ok(()),
            comment if comment.state == CommentState::Approved => {
                bail!("comment {id} waits for the next sweep, which sends it if it still holds")
            }
            comment => bail!("comment {id} was not sent: {}", comment.note),
        }
    }

    pub async fn drop_comment(&self, id: i64) -> Result<()> {
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let comment = self.stored_comment(id).await?;
        ensure!(comment.state.is_waiting(), "comment {id} is already {}", comment.state);
        self.store
            .save_comment(&Comment { state: CommentState::Dropped, note: String::new(), ..comment })
            .await
    }

    async fn stored_comment(&self, id: i64) -> Result<Comment> {
        self.store
            .comment(id)
            .await?
            .with_context(|| format!("there is no comment {id}; `mlir-recheck comments` lists them"))
    }

    /// Returns whether it wrote to GitHub. Without `may_write`, it only finds out what became of an earlier attempt.
    async fn send(&self, github: &GitHub, id: i64, may_write: bool) -> Result<bool> {
        ensure!(github.is_authenticated(), "sending comments needs a token; put one into GITHUB_TOKEN");
        let report = self.stored_comment(id).await?.report;
        self.complete(&report, true)
            .await
            .with_context(|| format!("cannot check #{report} before commenting"))?;
        let dossier = self.dossier(&report).await?;
        let number = dossier.report.summary.number().context("the report has no number")?;

        // An earlier attempt may have arrived although its reply did not. Anyone can type a marker, so the author counts.
        let (mut comment, login) = (self.stored_comment(id).await?, self.login(github).await?);
        let posted = dossier.report.remarks.iter().find(|remark| {
            remark.author.eq_ignore_ascii_case(&login) && remark.body.trim_end().ends_with(&comment.marker())
        });
        if comment.state != CommentState::Sent {
            comment.attempted = false;
            if let Some(posted) = posted {
                comment = Comment {
                    state: CommentState::Sent,
                    note: String::new(),
                    github_id: Some(posted.id as i64),
                    sent_at: posted.created_at,
                    ..comment
                };
            }
            self.store.save_comment(&comment).await?;
            if posted.is_some() {
                return Ok(false);
            }
        }
        let summary = &dossier.report.summary;
        if comment.edited && (dossier.muted || summary.locked || summary.state == State::Gone) {
            self.store.save_comment(&Comment { edited: false, ..comment }).await?;
            return Ok(false);
        }
        if !may_write || !self.still_holds(&dossier, &comment).await? {
            return Ok(false);
        }
        let mut comment = self.stored_comment(id).await?;
        let written = match comment.state {
            // Where someone deleted the comment, it stays deleted.
            CommentState::Sent if posted.is_none() => Ok(0),
            CommentState::Sent => github
                .edit_comment(comment.github_id.unwrap_or(0) as u64, &comment.marked_body())
                .await
                .map(|()| 0),
            CommentState::Queued | CommentState::Approved => {
                self.store.save_comment(&Comment { attempted: true, ..comment.clone() }).await?;
                github.post_comment(number, &comment.marked_body()).await
            }
            _ => return Ok(false),
        };
        comment.edited = false;
        match written {
            Ok(_) if comment.state == CommentState::Sent => {
                info!("edited the {} comment on #{number}", comment.event)
            }
            Ok(github_id) => {
                info!("commented on #{number}: {}", comment.event);
                comment = Comment {
                    state: CommentState::Sent,
                    note: String::new(),
                    github_id: Some(github_id as i64),
                    sent_at: Some(Utc::now()),
                    ..comment
                };
            }
            // Asking again would get the same answer.
            Err(refusal @ (ApiError::Refused { .. } | ApiError::Gone { .. })) => {
                let state =
                    if comment.state == CommentState::Sent { comment.state } else { CommentState::Draft };
                self.store.save_comment(&Comment { state, note: refusal.to_string(), ..comment }).await?;
                return Err(refusal).with_context(|| format!("cannot comment on #{number}; the token needs write access to issues and pull requests"));
            }
            Err(error) => {
                return Err(error).with_context(|| {
                    format!("cannot tell whether the comment on #{number} arrived; the next sweep finds out")
                });
            }
        }
        self.store.save_comment(&comment).await?;
        Ok(true)
    }

    /// Applies the speaking rules again to a report that was just fetched.
    async fn still_holds(&self, dossier: &Dossier, comment: &Comment) -> Result<bool> {
        let summary = &dossier.report.summary;
        if summary.locked || summary.state == State::Gone {
            self.store.withdraw_comments(&summary.id, "the report is locked or gone").await?;
            return Ok(false);
        }
        if comment.event == Event::Reply {
            return Ok(true);
        }
        // It may be a `mute` that has only just been seen.
        if self.store.commands(Stage::New).await?.iter().any(|command| command.report == summary.id) {
            return Ok(false);
        }
        let finding = dossier.finding.as_ref();
        let builds = self
            .store
            .builds(finding.and_then(|finding| finding.channel.as_deref()).unwrap_or_default())
            .await?;
        for change in self.comments_for(dossier, finding, &builds, &self.bot_name().await).await? {
            // New comments are the sweep's to make, which knows whether its work is complete.
            if change.id != 0 && (change.id == comment.id || !change.state.is_waiting()) {
                self.store.save_comment(&change).await?;
            }
        }
        // A newer build that has not answered yet may say otherwise.
        let newest = builds.iter().rev().find(|build| build.usable());
        let judged_by = finding
            .and_then(|finding| finding.newest.as_ref())
            .and_then(|judged| builds.iter().position(|build| build.id == judged.id));
        Ok(!dossier.muted
            && judged_by >= newest.and_then(|newest| builds.iter().position(|build| build.id == newest.id)))
    }
}
