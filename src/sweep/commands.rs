//! Carries out the commands in comments, and answers each once through the outbox.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use tracing::info;

use super::{Bot, Lock, Tally};
use crate::config::Mode;
use crate::investigate::{self, Investigator, Irreducible, Series};
use crate::model::{Command, Comment, Event, Report, Verb};
use crate::notify::{reason_to_hold_reply, replies};
use crate::store::{Dossier, Stage};
use crate::{extract, sources};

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
                let command = Command {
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
        for command in self.store.commands(Stage::New).await? {
            let dossier = self.dossier(&command.report).await?;
            let author = &command.author;
            let allowed = !author.is_empty()
                && (author.eq_ignore_ascii_case(&dossier.report.summary.author)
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
                Verb::Use => reply = self.use_reproducer(&command, &dossier).await?,
                Verb::Recheck | Verb::Bisect | Verb::Reduce => {}
            }
            match reply {
                // Answering strangers would let anyone make the bot speak.
                _ if !allowed || command.historical || earlier > COMMANDS_PER_DAY => {
                    info!("not answering `{}` by {author} on #{}", command.verb, command.report);
                    self.store.advance_command(&command, Stage::Ignored).await?;
                }
                Some(reply) => self.reply(&command, reply, None).await?,
                None => self.store.advance_command(&command, Stage::Accepted).await?,
            }
        }
        Ok(())
    }

    /// Returns the answer where there is nothing to use.
    async fn use_reproducer(&self, command: &Command, dossier: &Dossier) -> Result<Option<String>> {
        let remark = dossier.report.remarks.iter().find(|remark| remark.id == command.remark);
        let chosen = remark
            .map(|remark| extract::corrected(&remark.body, &dossier.extraction.reproducers))
            .unwrap_or_default();
        if chosen.is_empty() {
            return Ok(Some(replies::nothing_to_use()));
        }
        self.save(Some(dossier), &Report { chosen, ..dossier.report.clone() }, |_| dossier.details)
            .await
            .map(|()| None)
    }

    /// Gives the reports that ask for a recheck more runs on the newest build, before they are assessed.
    pub(super) async fn rerun_on_request(
        &self,
        investigator: &mut Investigator<'_>,
        all_series: &[Series],
    ) -> Result<()> {
        for command in
            self.store.commands(Stage::Accepted).await?.iter().filter(|command| command.verb == Verb::Recheck)
        {
            let dossier = self.dossier(&command.report).await?;
            for (series, mut case) in self.inquiry(&dossier, all_series).await?.cases {
                if let Some(series) = series {
                    investigator.rerun_newest(&all_series[series], &mut case).await?;
                }
            }
            self.store.make_due(&command.report).await?;
        }
        Ok(())
    }

    pub(super) async fn answer_commands(&self, all_series: &[Series], tally: &mut Tally) -> Result<()> {
        for command in self.store.commands(Stage::Accepted).await? {
            let dossier = self.dossier(&command.report).await?;
            let reply = match (command.verb, &dossier.finding) {
                (Verb::Mute, _) => replies::muted(&self.bot_name().await),
                (Verb::Unmute, _) => replies::unmuted(),
                // The next sweep will have a verdict.
                (_, None) => continue,
                (Verb::Recheck, Some(finding)) => replies::rechecked(finding),
                (Verb::Use, Some(finding)) => replies::used(finding),
                (Verb::Bisect, Some(finding)) => replies::bisected(finding),
                (Verb::Reduce, Some(finding)) => {
                    match self.inquiry(&dossier, all_series).await?.cases.get(finding.reproducer) {
                        Some((Some(series), case)) => match investigate::reduce(
                            &self.context.lab,
                            &self.context.rules,
                            &all_series[*series],
                            case,
                            REDUCTION_BUDGET,
                        )
                        .await
                        {
                            Ok(reduction) => replies::reduced(&reduction),
                            Err(why) if why.is::<Irreducible>() => replies::not_reduced(&why.to_string()),
                            Err(problem) => {
                                tally.note(problem);
                                continue;
                            }
                        },
                        _ => replies::not_reduced(&finding.reason),
                    }
                }
            };
            let held = reason_to_hold_reply(command.verb, dossier.finding.as_ref());
            self.reply(&command, reply, held).await?;
        }
        Ok(())
    }

    async fn reply(&self, command: &Command, body: String, held: Option<&str>) -> Result<()> {
        let _outbox = Lock::outbox(&self.context.config.data_dir).await?;
        let key = format!("reply-{}", command.remark);
        if self.store.comments_on(&command.report).await?.iter().all(|comment| comment.key != key) {
            let held = held
                .or((self.context.config.comments.mode == Mode::Draft).then_some("comments.mode is draft"));
            self.store
                .save_comment(&Comment::new(&command.report, Event::Reply, key, body, held, Utc::now()))
                .await?;
        }
        self.store.advance_command(command, Stage::Answered).await
    }
}
