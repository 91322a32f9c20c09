//! Gauges in Prometheus's text format.

use anyhow::Result;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use strum::IntoEnumIterator;

use super::Site;
use crate::health::{SweepStatus, TroubleKind};
use crate::model::Verdict;

impl Site {
    pub(super) async fn metrics(&self) -> Result<String> {
        let (status, rows) = (SweepStatus::load(&self.store).await?, self.store.rows().await?);
        let troubles = status.troubles(&self.config, Utc::now());
        let verdicts = rows.iter().counts_by(|row| row.brief.verdict);
        // Every label value is a fixed word or a channel's name, so none needs escaping.
        let labelled = |label: &str, value: &str, number: i64| (format!("{{{label}=\"{value}\"}}"), number);
        let time =
            |time: Option<DateTime<Utc>>| vec![(String::new(), time.map_or(0, |time| time.timestamp()))];

        let gauges = [
            (
                "trouble",
                "1 while the bot has this trouble.",
                TroubleKind::iter()
                    .map(|kind| {
                        labelled(
                            "kind",
                            &kind.to_string(),
                            troubles.iter().any(|trouble| trouble.kind == kind).into(),
                        )
                    })
                    .collect(),
            ),
            ("last_poll_timestamp_seconds", "When every source last answered.", time(status.last_poll)),
            ("last_sweep_timestamp_seconds", "When the last sweep ended.", time(status.last_finished)),
            (
                "newest_build_timestamp_seconds",
                "When the newest working build was made.",
                status
                    .newest
                    .iter()
                    .map(|(channel, nightly)| labelled("channel", channel, nightly.made().timestamp()))
                    .collect(),
            ),
            (
                "reports",
                "Reports by verdict.",
                Verdict::iter()
                    .map(|verdict| {
                        labelled(
                            "verdict",
                            verdict.into(),
                            verdicts.get(&Some(verdict)).map_or(0, |&count| count as i64),
                        )
                    })
                    .collect(),
            ),
            (
                "waiting_comments",
                "Comments that are drafted or queued.",
                vec![(String::new(), self.store.waiting_comments().await?.len() as i64)],
            ),
        ];
        let render = |(name, help, samples): (&str, &str, Vec<(String, i64)>)| {
            let samples = samples
                .iter()
                .map(|(labels, value)| format!("mlir_recheck_{name}{labels} {value}\n"))
                .join("");
            format!("# HELP mlir_recheck_{name} {help}\n# TYPE mlir_recheck_{name} gauge\n{samples}")
        };
        Ok(gauges.map(render).concat())
    }
}
