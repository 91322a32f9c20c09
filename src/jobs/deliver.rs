//! Sends the outbox: each comment once, and only while it is still true.

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use tracing::{info, warn};

use super::{Bot, Lock, SweepSummary, timeline_of};
use crate::config::Mode;
use crate::github::{ApiError, GitHub};
use crate::judge::Timeline;
use crate::model::{
    Assessment, Comment, CommentId, CommentState, Event, Origin, Reason, ReportKind, State, fixed_issues,
};
use crate::publish::{Situation, reconcile};
use crate::store::{CommandState, StoredReport};

const LOGIN: &str = "login";
const DEFAULT_NAME: &str = "mlir-recheck";

impl Bot {
    /// The name that people address the bot by.
    pub(super) async fn bot_name(&self) -> String {
        if let Some(name) = &self.context.config.comments.bot_name {
            return name.trim_start_matches('@').to_owned();
        }
        let login = match (self.store.get::<String>(LOGIN).await, self.context.watched()) {
            (Ok(None), Some(github)) if self.speaks && github.is_authenticated() => {
                self.login(github).await.ok()
            }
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

    pub(super) async fn deliver(&self, sweep: &mut SweepSummary) -> Result<()> {
        let Some(github) = self.context.watched() else { return Ok(()) };
        let auto = self.context.config.comments.mode == Mode::Auto;
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        for comment in self.store.flooding_comments().await? {
            warn!("the comment on #{} is now a draft: {}", comment.report, Reason::Flood);
            self.store.save_comment(&comment.hold(Reason::Flood)).await?;
        }
        for comment in self.store.undelivered_comments().await? {
            let sent_today = self.store.sent_since(Utc::now() - TimeDelta::days(1), comment.event).await?;
            let may_write = match comment.state {
                CommentState::Approved => true,
                CommentState::Queued => auto && sent_today < self.context.config.comments.per_day,
                _ => auto && comment.edited,
            };
            if let Some(id) =
                comment.id.filter(|_| may_write || comment.attempted && comment.state != CommentState::Sent)
            {
                match self.send(github, id, may_write).await {
                    Ok(sent) => sweep.sent += usize::from(sent),
                    Err(problem) if problem.downcast_ref().is_some_and(ApiError::stops_everything) => {
                        return Err(problem);
                    }
                    Err(problem) => sweep.note(problem),
                }
            }
        }
        Ok(())
    }

    /// Sends a comment because a person says so.
    pub async fn send_approved(&self, id: CommentId) -> Result<()> {
        let github = self.context.watched().context(
            "there is no [github] section in the configuration, so there is nowhere to send comments",
        )?;
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let comment = self.stored_comment(id).await?;
        let summary = self.report(&comment.report).await?.report.summary;
        ensure!(
            summary.origin != Origin::File && summary.number().is_some(),
            "comment {id} is for a report that was not read from GitHub; copy its text from `comments --full`"
        );
        if comment.state.is_waiting() {
            self.store.save_comment(&comment.approve()).await?;
        } else {
            ensure!(comment.edited, "comment {id} is already {}", comment.state);
        }
        self.send(github, id, true).await?;
        match self.stored_comment(id).await? {
            comment if comment.state == CommentState::Sent => Ok(()),
            comment if comment.state == CommentState::Approved => {
                bail!("comment {id} waits for the next sweep, which sends it if it still holds")
            }
            comment => bail!("comment {id} was not sent: {}", comment.note()),
        }
    }

    pub async fn drop_comment(&self, id: CommentId) -> Result<()> {
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let comment = self.stored_comment(id).await?;
        ensure!(comment.state.is_waiting(), "comment {id} is already {}", comment.state);
        self.store.save_comment(&comment.drop_for_good()).await
    }

    async fn stored_comment(&self, id: CommentId) -> Result<Comment> {
        self.store
            .comment(id)
            .await?
            .with_context(|| format!("there is no comment {id}; `mlir-recheck comments` lists them"))
    }

    /// Returns whether it wrote to GitHub. Without `may_write`, it only finds out what became of an earlier attempt.
    async fn send(&self, github: &GitHub, id: CommentId, may_write: bool) -> Result<bool> {
        ensure!(github.is_authenticated(), "sending comments needs a token; put one into GITHUB_TOKEN");
        let report = self.stored_comment(id).await?.report;
        self.complete(&report, true)
            .await
            .with_context(|| format!("cannot check #{report} before commenting"))?;
        let stored = self.report(&report).await?;
        let number = stored.report.summary.number().context("the report has no number")?;

        // An earlier attempt may have arrived although its reply did not. Anyone can type a marker, so the author counts.
        let (mut comment, login) = (self.stored_comment(id).await?, self.login(github).await?);
        let posted = stored.report.remarks.iter().find(|remark| {
            remark.author.eq_ignore_ascii_case(&login) && remark.body.trim_end().ends_with(&comment.marker())
        });
        if comment.state != CommentState::Sent {
            comment.attempted = false;
            if let Some(posted) = posted {
                comment = comment.mark_sent(posted.id, posted.created_at.unwrap_or_else(Utc::now));
            }
            self.store.save_comment(&comment).await?;
            if posted.is_some() {
                return Ok(false);
            }
        }
        let summary = &stored.report.summary;
        if comment.edited && (stored.muted || summary.locked || summary.state == State::Gone) {
            self.store.save_comment(&Comment { edited: false, ..comment }).await?;
            return Ok(false);
        }
        if !may_write || !self.still_holds(&stored, &comment).await? {
            return Ok(false);
        }
        let mut comment = self.stored_comment(id).await?;
        let written = match comment.state {
            // Where someone deleted the comment, it stays deleted.
            CommentState::Sent if posted.is_none() => Ok(0),
            CommentState::Sent => {
                github.edit_comment(comment.github_id.unwrap_or(0), &comment.marked_body()).await.map(|()| 0)
            }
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
                comment = comment.mark_sent(github_id, Utc::now());
            }
            // Asking again would get the same answer.
            Err(refusal @ (ApiError::Refused { .. } | ApiError::Gone { .. })) => {
                if comment.state != CommentState::Sent {
                    comment = comment.hold(Reason::Refused(refusal.to_string()));
                }
                self.store.save_comment(&comment).await?;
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
    async fn still_holds(&self, stored: &StoredReport, comment: &Comment) -> Result<bool> {
        let summary = &stored.report.summary;
        if summary.locked || summary.state == State::Gone {
            self.store.withdraw_comments(&summary.id).await?;
            return Ok(false);
        }
        if comment.event == Event::Reply && comment.range.is_none() {
            return Ok(true);
        }
        // It may be a `mute` that has only just been seen.
        if self.store.commands(CommandState::New).await?.iter().any(|command| command.report == summary.id) {
            return Ok(false);
        }
        let (timeline, bot) = (timeline_of(&self.store, stored).await?, self.bot_name().await);
        let situation = self.situation(stored, stored.assessment.as_ref(), &timeline, &bot);
        for change in reconcile(&situation, &self.store.comments_on(&summary.id).await?) {
            // New comments are the sweep's to make, which knows whether its work is complete.
            if change.id.is_some() && (change.id == comment.id || !change.state.is_waiting()) {
                self.store.save_comment(&change).await?;
            }
        }
        // A newer build that has not answered yet may say otherwise.
        let judged_by = stored
            .assessment
            .as_ref()
            .and_then(|assessment| timeline.position(assessment.newest.as_ref()?.id));
        let is_current = judged_by >= timeline.builds.iter().rposition(|build| build.usable());
        Ok(is_current && !situation.must_wait() && (!stored.muted || comment.event == Event::Reply))
    }

    pub(super) fn situation<'a>(
        &'a self,
        stored: &'a StoredReport,
        assessment: Option<&'a Assessment>,
        timeline: &'a Timeline,
        bot: &'a str,
    ) -> Situation<'a> {
        let (report, summary) = (&stored.report, &stored.report.summary);
        let names_an_issue =
            || !fixed_issues(&format!("{}\n{}", summary.title, report.body), self.context.repo()).is_empty();
        Situation {
            summary,
            extraction: &stored.extraction,
            assessment,
            muted: stored.muted,
            fixes_an_issue: summary.kind == ReportKind::Pull && names_an_issue(),
            known_build: stored.known_build,
            timeline,
            config: &self.context.config.comments,
            bot,
            now: Utc::now(),
        }
    }
}
