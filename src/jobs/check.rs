//! `check` and `reduce`: a sweep of one report, with a store that is thrown away.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::channels::ChannelBuilds;
use super::{Bot, Context, SweepSummary};
use crate::investigate::{self, Irreducible, Reduction};
use crate::judge::{Stage, examine};
use crate::model::Report;
use crate::store::{Details, Store, StoredReport};

pub struct Checked {
    pub bot: Bot,
    pub stored: StoredReport,
    channels: Vec<ChannelBuilds>,
}

pub struct Reduced {
    pub reduction: Reduction,
    /// False where no build at hand has the reported crash, and another was kept.
    pub is_reported_crash: bool,
}

/// Does the work of every stage up to `last`.
pub async fn check(context: Context, report: &Report, last: Stage) -> Result<Checked> {
    let bot = Bot { context, store: Store::in_memory().await?, speaks: false };
    let extraction = crate::intake::extract::extract(report);
    bot.store.save_report(None, report, &extraction, Details::Complete).await?;
    let mut channels = vec![];
    if extraction.missing.is_none() {
        bot.context.config.require_channel()?;
        let mut sweep = SweepSummary::default();
        channels = bot.list_channels(&mut sweep).await?;
        if channels.len() < bot.context.config.channels.len()
            || channels.iter().all(|listed| listed.timeline.builds.is_empty())
        {
            let empty =
                "found no builds. A folder of builds holds NAME/bin/TOOL for each, or has a bin/ of its own";
            return Err(anyhow!(sweep.problems.pop().unwrap_or(empty.into())));
        }
        bot.get_ready(&mut channels, &mut sweep).await?;
        bot.assess_due(&mut channels, last, &mut sweep).await?;
    }
    Ok(Checked { stored: bot.report(&report.summary.id).await?, bot, channels })
}

impl Checked {
    pub async fn reduce(&self, budget: Duration) -> Result<Reduced> {
        self.bot.reduce(&self.stored, &self.channels, budget).await
    }
}

impl Bot {
    /// Works on the newest build that has the reported crash.
    pub(super) async fn reduce(
        &self,
        stored: &StoredReport,
        channels: &[ChannelBuilds],
        budget: Duration,
    ) -> Result<Reduced> {
        let reproducer =
            stored.deciding_reproducer().ok_or(Irreducible("there is no reproducer to reduce"))?;
        let (claim, _) = self.claim(stored).await?;
        let (channel, case) = self
            .case(reproducer, &claim, channels)
            .await?
            .ok_or(Irreducible("no channel has a working build"))?;
        let investigator = channels[channel].investigator(&self.context.runner, false);
        let (build, reproducer, crash, is_reported_crash) =
            examine(&case, &claim, investigator.runnable).best_crash().ok_or(Irreducible(
                "it crashes on no build that is at hand, so there is nothing to keep while reducing",
            ))?;
        let reduction =
            investigate::reduce(&investigator.on_build(&case, build), reproducer, crash, budget).await?;
        Ok(Reduced { reduction, is_reported_crash })
    }
}
