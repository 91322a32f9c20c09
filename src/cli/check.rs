//! `extract`, `check` and `reduce`: one report, and nothing stored.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::account::Account;
use super::args::Target;
use super::output::{Output, indent};
use super::{Exit, Setup, report};
use crate::config::{Channel, Config, FolderChannel};
use crate::investigate::Reduction;
use crate::jobs::{self, Checked, Context, Reduced};
use crate::judge::{Stage, Symptom};
use crate::model::{Assessment, Doubt, Report, ReportKind, Verdict};
use crate::text;

pub async fn extract(setup: &Setup, report: &str, output: Output) -> Result<()> {
    let extraction =
        crate::intake::extract::extract(&report::load(report, setup.config_if_any()?.as_ref()).await?);
    let json = || json!({ "reproducers": extraction.reproducers, "crash": extraction.crashes.first(), "missing": extraction.missing, "guesses": extraction.guesses });
    output.print(json, || {
        let reproducers = extraction.reproducers.iter().map(|reproducer| {
            let inputs = reproducer.inputs.iter().map(|input| {
                format!("{}:\n{}", input.name, indent(if input.base64 { "(bytecode)" } else { &input.text }))
            });
            let outputs = reproducer
                .expected_output()
                .into_iter()
                .flat_map(|expected| [("Right", &expected.right), ("Wrong", &expected.wrong)]);
            let outputs = outputs.filter_map(|(called, output)| {
                Some(format!("{called} output:\n{}", indent(output.as_ref()?)))
            });
            let pipelines = [reproducer.clone()].into_iter().chain(reproducer.reference());
            let command =
                pipelines.map(|pipeline| pipeline.own_command()).join("\nThis must print the same:\n$ ");
            format!("$ {command}\n\n{}", inputs.chain(outputs).format("\n"))
        });
        let missing = extraction.missing.iter().map(|missing| format!("Nothing to run. {missing}.\n"));
        let guesses = (!extraction.guesses.is_empty()).then(|| {
            format!(
                "Further inputs or commands that are tried before it is called fixed: {} (--json shows them)",
                extraction.guesses.len()
            )
        });
        let failure = match (Symptom::of(&extraction).reported.first(), &extraction.not_judged) {
            (Some(failure), _) => failure.headline(),
            (None, _) if extraction.about_crash => "a crash".to_owned(),
            (None, Some(why)) => format!("none found. {why}"),
            (None, None) => "none found".to_owned(),
        };
        reproducers.chain(missing).chain(guesses).chain([format!("Reported failure: {failure}")]).join("\n")
    })
}

/// The configuration as it was read, if any, and the report.
async fn load(setup: &Setup, target: &Target) -> Result<(Option<Config>, Report)> {
    let config = match target.builds.as_slice() {
        [_, ..] => setup.config_if_any()?,
        [] if setup.path().exists() || setup.path.is_some() => Some(setup.config()?),
        [] => anyhow::bail!(
            "there are no builds to run on. Give --builds DIR before any `--`, or a configuration with a [[channel]]"
        ),
    };
    let report = match target.command.as_slice() {
        [] => report::load(&target.report, config.as_ref()).await?,
        command => report::typed(&target.report, command)?,
    };
    if target.report.ends_with(".mlir") && crate::intake::extract::extract(&report).reproducers.is_empty() {
        tracing::warn!("to run this file, type its command after `--`, as in `-- mlir-opt --cse`");
    }
    Ok((config, report))
}

async fn run_report(
    config: Option<&Config>,
    target: &Target,
    report: &Report,
    last: Stage,
) -> Result<Checked> {
    let mut config = config.cloned().unwrap_or_default();
    if !target.builds.is_empty() {
        config.channels = folder_channels(&target.builds)?;
    }
    jobs::check(Context::new(config)?, report, last).await
}

/// Each is named after its folder.
fn folder_channels(folders: &[PathBuf]) -> Result<Vec<Channel>> {
    if let [path] = folders {
        return Ok(vec![Channel::Folder(FolderChannel { path: path.clone(), ..FolderChannel::default() })]);
    }
    let mut channels: Vec<Channel> = vec![];
    for path in folders.iter().unique_by(|path| path.canonicalize().unwrap_or_else(|_| (*path).clone())) {
        anyhow::ensure!(path.is_dir(), "--builds {}: there is no such folder", path.display());
        let folder = std::path::absolute(path)?;
        // A single build has its folder's name already.
        let named = if folder.join("bin").is_dir() { folder.parent().unwrap_or(&folder) } else { &folder };
        let mut name = text::safe_name(&named.file_name().unwrap_or_default().to_string_lossy());
        if channels.iter().any(|channel| channel.name() == name) {
            name = format!("{name}-{}", channels.len() + 1);
        }
        channels.push(Channel::Folder(FolderChannel { name, path: path.clone() }));
    }
    Ok(channels)
}

/// What `--exit-code` says, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Live,
    Unknown,
    Gone,
}

impl Standing {
    fn of(assessment: &Assessment) -> Self {
        match assessment.verdict {
            verdict if verdict.is_live() => Self::Live,
            Verdict::NotReproduced if assessment.doubts.contains(&Doubt::NoAssertions) => Self::Unknown,
            verdict if verdict.is_gone() => Self::Gone,
            _ => Self::Unknown,
        }
    }
}

/// One report's verdict, in both forms.
struct Told {
    gravity: (Standing, Verdict),
    json: Value,
    text: String,
}

async fn tell(config: Option<&Config>, target: &Target, report: &Report) -> Result<Told> {
    let Checked { bot, stored } = &run_report(config, target, report, Stage::Confirm).await?;
    let account = Account::load(bot, stored).await?;
    let gravity = (Standing::of(&account.assessment), account.assessment.verdict);
    Ok(Told { gravity, json: account.json(), text: account.text() })
}

pub async fn check(setup: &Setup, target: &Target, exit_code: bool, output: Output) -> Result<()> {
    let (config, report) = load(setup, target).await?;
    let Told { mut gravity, mut json, mut text } = tell(config.as_ref(), target, &report).await?;
    let has_nothing_to_run = json["command"].is_null();
    let mut claimed = vec![];
    if report.summary.kind == ReportKind::Pull || has_nothing_to_run {
        for (number, issue) in report::claimed_by(&report, config.as_ref()).await {
            let mut told = match issue {
                Ok(issue) => tell(config.as_ref(), target, &issue).await?,
                Err(problem) => {
                    let (verdict, reason) =
                        (Verdict::Inconclusive, format!("#{number} could not be read: {problem:#}"));
                    Told {
                        gravity: (Standing::Unknown, verdict),
                        json: json!({ "verdict": verdict, "doubts": [], "reason": reason }),
                        text: format!("{verdict}: {reason}\n"),
                    }
                }
            };
            told.json["number"] = number.into();
            told.text = format!("It says that it fixes #{number}, which is now:\n{}", told.text);
            claimed.push(told);
        }
    }
    if !claimed.is_empty() {
        // The gravest verdict stands for them all.
        let gravest = claimed
            .iter()
            .min_by_key(|told| told.gravity)
            .filter(|told| has_nothing_to_run || told.gravity < gravity);
        if let Some(gravest) = gravest {
            (gravity, json) = (gravest.gravity, gravest.json.clone());
        }
        json["claimed"] = claimed.iter().map(|told| told.json.clone()).collect();
        text = (!has_nothing_to_run)
            .then_some(&text)
            .into_iter()
            .chain(claimed.iter().map(|told| &told.text))
            .join("\n");
    }
    output.print(|| json, || text)?;
    match gravity.0 {
        Standing::Live if exit_code => Err(Exit(1).into()),
        // As `git bisect run` wants it.
        Standing::Unknown if exit_code => Err(Exit(125).into()),
        _ => Ok(()),
    }
}

pub async fn reduce(
    setup: &Setup,
    target: &Target,
    budget: Duration,
    lit: bool,
    output: Output,
) -> Result<()> {
    let (config, report) = load(setup, target).await?;
    let checked = run_report(config.as_ref(), target, &report, Stage::CrossCheck).await?;
    if let Some(missing) = &checked.stored.extraction.missing {
        anyhow::bail!("there is nothing to reduce. {missing}");
    }
    let Reduced { reduction, is_reported_crash } = checked.reduce(budget).await?;
    let Reduction { reproducer, build, signature, lines_before, runs, finished } = &reduction;
    let hint = if *finished { "" } else { "; the time ran out, so a larger --budget may get further" };
    tracing::info!(
        "reduced {lines_before} lines to {} in {runs} runs on {build}{hint}",
        reduction.input().lines().count()
    );
    let mut header = format!("// {}\n", reproducer.command().replace('\n', "\n// "));
    if !is_reported_crash {
        let warning = "This is not the reported failure, which no build at hand shows.";
        tracing::warn!("{warning}");
        header += &format!("// {warning}\n");
    }
    let test = if lit { Some(checked.lit_test(reproducer).await?) } else { None };
    if let Some(why) = test.as_ref().and_then(|test| test.untried) {
        tracing::warn!("the test has not been seen to pass: {why}");
    }
    let json = || {
        json!({
            "lit": test.as_ref().map(|test| &test.text),
            "input": reduction.input(), "flags": reproducer.steps[0].flags, "command": reproducer.command(),
            "signature": signature, "is_reported_crash": is_reported_crash, "build": build, "finished": finished,
        })
    };
    output.print(json, || test.as_ref().map_or_else(|| header + reduction.input(), |test| test.text.clone()))
}
