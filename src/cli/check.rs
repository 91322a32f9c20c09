//! `extract`, `check` and `reduce`: one report, and nothing stored.

use std::time::Duration;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use serde_json::json;

use super::args::Target;
use super::output::{Output, indent};
use super::{Setup, report, show};
use crate::config::{Channel, FolderChannel};
use crate::investigate::{self, Reduction};
use crate::model::{Extraction, Report};
use crate::sweep::{self, Context};

pub async fn extract(setup: &Setup, report: &str, output: Output) -> Result<()> {
    let extraction = crate::extract::extract(&report::load(report, setup.config_if_any()?.as_ref()).await?);
    let json = || json!({ "reproducers": extraction.reproducers, "crash": extraction.crashes.first(), "missing": extraction.missing });
    output.print(json, || {
        let reproducers = extraction.reproducers.iter().map(|reproducer| {
            let inputs = reproducer.inputs.iter().map(|input| {
                format!("{}:\n{}", input.name, indent(if input.base64 { "(bytecode)" } else { &input.text }))
            });
            format!("$ {}\n\n{}", reproducer.command(), inputs.format("\n"))
        });
        let missing = extraction.missing.iter().map(|missing| format!("Nothing to run. {missing}.\n"));
        let crash = extraction.crashes.first().map_or("none found".to_owned(), |crash| crash.headline());
        reproducers.chain(missing).chain([format!("Reported failure: {crash}")]).join("\n")
    })
}

/// The report, and the channels to run it on.
async fn prepare(setup: &Setup, target: &Target) -> Result<(Context, Report, Extraction)> {
    let config = match &target.builds {
        Some(_) => setup.config_if_any()?,
        None if setup.path().exists() || setup.path.is_some() => Some(setup.config()?),
        None => anyhow::bail!(
            "there are no builds to run on. Give --builds DIR, or a configuration with a [[channel]]"
        ),
    };
    let report = report::load(&target.report, config.as_ref()).await?;
    let mut config = config.unwrap_or_default();
    if let Some(path) = target.builds.clone() {
        config.channels = vec![Channel::Folder(FolderChannel { path, ..FolderChannel::default() })];
    }
    let extraction = crate::extract::extract(&report);
    Ok((Context::new(config)?, report, extraction))
}

pub async fn check(setup: &Setup, target: &Target, output: Output) -> Result<()> {
    let (context, report, extraction) = prepare(setup, target).await?;
    let checked = sweep::check(&context, &report.summary, &extraction).await?;
    let history = checked.evidence.iter().flat_map(|(series, case)| {
        case.answers.iter().map(|(&build, answer)| (&series.builds[build], answer.clone()))
    });
    let evidence = show::Evidence {
        finding: &checked.finding,
        reproducer: extraction.reproducers.get(checked.finding.reproducer),
        history: history.collect(),
    };
    output.print(|| evidence.json(), || evidence.text())
}

pub async fn reduce(setup: &Setup, target: &Target, budget: Duration, output: Output) -> Result<()> {
    let (context, report, extraction) = prepare(setup, target).await?;
    let checked = sweep::check(&context, &report.summary, &extraction).await?;
    let (series, case) = checked
        .evidence
        .with_context(|| format!("there is nothing to reduce. {}", checked.finding.reason))?;
    let reduction = investigate::reduce(&context.lab, &context.rules, &series, &case, budget).await?;
    let Reduction { reproducer, build, signature, lines_before, runs, finished } = &reduction;
    let hint = if *finished { "" } else { "; the time ran out, so a larger --budget may get further" };
    tracing::info!(
        "reduced {lines_before} lines to {} in {runs} runs on {build}{hint}",
        reduction.input().lines().count()
    );
    let json = || json!({ "input": reduction.input(), "flags": reproducer.steps[0].flags, "command": reproducer.command(), "signature": signature, "build": build, "finished": finished });
    output.print(json, || format!("// {}\n{}", reproducer.command().replace('\n', " "), reduction.input()))
}
