//! Carries out the commands in comments, and answers each once through the outbox.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use itertools::Itertools;
use tracing::info;

use super::channels::ChannelBuilds;
use super::{Bot, Lock, SweepSummary, timeline_of};
use crate::intake::{extract, sources};
use crate::investigate::Irreducible;
use crate::judge::{Stage, examine};
use crate::model::{BotCommand, Report, ReportId, Verb};
use crate::publish::replies::{self, Answer};
use crate::store::{CommandState, StoredReport};

const COMMANDS_PER_DAY: u32 = 10;
/// On a report that the bot meets for the first time, older commands are history.
const HISTORY_AFTER: TimeDelta = TimeDelta::days(7);
const REDUCTION_BUDGET: Duration = Duration::from_secs(120);

impl Bot {
    /// Notes the commands in a report's comments.
    pub(super) async fn notice_commands(&self, report: &Report, is_new: bool) -> Result<()> {
        let candidates: Vec<_> =
            report.remarks_by_people().filter(|remark| remark.id != 0 && remark.body.contains('@')).collect();
        let bot = if candidates.is_empty() { String::new() } else { self.bot_name().await };
        for remark in candidates {
            if let Some(verb) = sources::commands::parse(&extract::own_words(&remark.body), &bot) {
                let historical = is_new && remark.created_at < Some(Utc::now() - HISTORY_AFTER);
                let command = BotCommand {
                    remark: remark.id,
                    report: report.summary.id.clone(),
                    author: remark.author.clone(),
                    verb,
                    seen_at: Utc::now(),
                    historical,
                };
                self.store.add_command(&command).await?;
            }
        }
        Ok(())
    }

    /// Checks who asks, and does what must be done before the reports are assessed.
    pub(super) async fn accept_commands(&self) -> Result<()> {
        let Some(github) = self.context.watched() else { return Ok(()) };
        for command in self.store.commands(CommandState::New).await? {
            let stored = self.report(&command.report).await?;
            let author = &command.author;
            let allowed = !author.is_empty()
                && (author.eq_ignore_ascii_case(&stored.report.summary.author)
                    || github.may_triage(author).await?);
            let earlier = self.store.commands_allowed_since(author, Utc::now() - TimeDelta::days(1)).await?;
            let within_limit = command.historical || earlier < COMMANDS_PER_DAY;
            let mut reply = None;
            match command.verb {
                _ if !allowed => {}
                // Asking for silence always works.
                Verb::Mute => self.store.set_muted(&command.report, true).await?,
                _ if !within_limit => reply = Some(replies::too_many(COMMANDS_PER_DAY)),
                Verb::Unmute => self.store.set_muted(&command.report, false).await?,
                Verb::Use => reply = self.use_reproducer(&command, &stored).await?,
                Verb::Recheck | Verb::Bisect | Verb::Reduce => {}
            }
            match reply {
                // Answering strangers would let anyone make the bot speak.
                _ if !allowed || command.historical || earlier > COMMANDS_PER_DAY => {
                    info!("not answering `{}` by {author} on #{}", command.verb, command.report);
                    self.store.advance_command(&command, CommandState::Ignored).await?;
                }
                Some(reply) => self.reply(&command, reply).await?,
                None => self.store.advance_command(&command, CommandState::Accepted).await?,
            }
        }
        Ok(())
    }

    /// Returns the answer where there is nothing to use.
    async fn use_reproducer(&self, command: &BotCommand, stored: &StoredReport) -> Result<Option<Answer>> {
        let remark = stored.report.remarks.iter().find(|remark| remark.id == command.remark);
        let chosen = remark
            .map(|remark| extract::corrected(&remark.body, &stored.extraction.reproducers))
            .unwrap_or_default();
        if chosen.is_empty() {
            return Ok(Some(replies::nothing_to_use()));
        }
        self.save(Some(stored), &Report { chosen, ..stored.report.clone() }, |_| stored.details)
            .await
            .map(|()| None)
    }

    pub(super) async fn answer_commands(
        &self,
        channels: &mut [ChannelBuilds],
        sweep: &mut SweepSummary,
    ) -> Result<()> {
        for command in self.store.commands(CommandState::Accepted).await? {
            let answer = self.answer(&command, channels, sweep).await;
            if let Some(Some(body)) = sweep.attempt(answer) {
                self.reply(&command, body).await?;
            }
        }
        Ok(())
    }

    /// `None` where it has to wait for a verdict.
    async fn answer(
        &self,
        command: &BotCommand,
        channels: &mut [ChannelBuilds],
        sweep: &mut SweepSummary,
    ) -> Result<Option<Answer>> {
        let was_run = command.verb == Verb::Recheck && self.run_again(&command.report, channels).await?;
        if was_run {
            self.assess_due(channels, Stage::Confirm, sweep).await?;
        }
        let stored = self.report(&command.report).await?;
        Ok(Some(match (command.verb, &stored.assessment) {
            (Verb::Mute, _) => replies::muted(&self.bot_name().await),
            (Verb::Unmute, _) => replies::unmuted(),
            (_, None) => return Ok(None),
            (Verb::Recheck, Some(assessment)) if was_run => replies::rechecked(assessment),
            (Verb::Recheck, Some(assessment)) => replies::not_rechecked(assessment),
            (Verb::Use, Some(assessment)) => replies::used(assessment),
            (Verb::Bisect, Some(assessment)) => replies::bisected(assessment),
            (Verb::Reduce, Some(_)) => match self.reduce(&stored, channels, REDUCTION_BUDGET).await {
                Ok(reduced) => replies::reduced(&reduced.reduction, reduced.is_reported_crash),
                Err(why) if why.is::<Irreducible>() => replies::not_reduced(&why.to_string()),
                Err(problem) => return Err(problem),
            },
        }))
    }

    /// Runs each of a report's reproducers once more on the newest build. Returns whether any could be.
    async fn run_again(&self, id: &ReportId, channels: &[ChannelBuilds]) -> Result<bool> {
        let stored = self.report(id).await?;
        let (claim, _) = self.claim(&stored).await?;
        let mut was_run = false;
        for reproducer in stored.extraction.reproducers.iter().chain(stored.deciding_reproducer()).unique() {
            let Some((channel, case)) = self.case(reproducer, &claim, channels).await? else { continue };
            let investigator = channels[channel].investigator(&self.context.runner, false);
            let Some((newest, job)) = examine(&case, &claim, investigator.runnable).job_on_newest() else {
                continue;
            };
            let records: Vec<_> =
                investigator.on_build(&case, newest).record(vec![job]).await.into_iter().try_collect()?;
            self.store.add_evidence(reproducer, &records).await?;
            self.store.make_due(id).await?;
            was_run = true;
        }
        Ok(was_run)
    }

    async fn reply(&self, command: &BotCommand, body: Answer) -> Result<()> {
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let (key, outbox) =
            (format!("reply-{}", command.remark), self.store.comments_on(&command.report).await?);
        if outbox.iter().all(|comment| comment.key != key) {
            let stored = self.report(&command.report).await?;
            let timeline = timeline_of(&self.store, &stored).await?;
            let situation = self.situation(&stored, stored.assessment.as_ref(), &timeline, "");
            self.store.save_comment(&situation.reply(key, body, &outbox)).await?;
        }
        self.store.advance_command(command, CommandState::Answered).await
    }
}
