//! `show`, and the account of a finding that it shares with `check`.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use super::Setup;
use super::output::{Output, indent, table};
use crate::model::{Answer, Build, Finding, Reproducer};

pub struct Evidence<'a> {
    pub finding: &'a Finding,
    pub reproducer: Option<&'a Reproducer>,
    pub history: Vec<(&'a Build, Arc<Answer>)>,
}

impl Evidence<'_> {
    fn diff(&self) -> Option<String> {
        Some(self.finding.update.as_ref()?.diff(self.reproducer?))
    }

    pub fn json(&self) -> Value {
        let finding = self.finding;
        let run = |(build, answer): &(&Build, Arc<Answer>)| {
            json!({
                "build": build.name, "date": build.date, "commit": build.commit, "outcome": answer.outcome.label(),
                "detail": answer.outcome.to_string(), "runs": answer.runs, "failures": answer.failures, "updated": answer.update.is_some(),
            })
        };
        let change = finding.change.as_ref();
        json!({
            "verdict": finding.verdict, "reason": finding.reason, "first_good": finding.first_good, "first_bad": finding.first_bad,
            "signature": finding.signature, "updated": finding.update.is_some(), "diff": self.diff(),
            "rules": finding.update.as_ref().map(|update| &update.rules), "channel": finding.channel,
            "witness": finding.witness.as_ref().map(|build| &build.name), "crash": finding.crash,
            "range": change.map(|change| json!({ "before": change.before.name, "after": change.after.name, "adjacent": change.adjacent, "confirmed": change.confirmed, "compare_url": change.compare_url })),
            "likely_commit": change.and_then(|change| change.suspect.as_ref()),
            "command": self.reproducer.map(Reproducer::command),
            "history": self.history.iter().map(run).collect_vec(),
        })
    }

    pub fn text(&self) -> String {
        let finding = self.finding;
        let change = finding.change.as_ref();
        let range = change.map(|change| {
            format!(
                "{} to {}{}",
                change.before.name,
                change.after.name,
                if change.adjacent { "" } else { ", with builds between that gave no answer" }
            )
        });
        let suspect = change.and_then(|change| change.suspect.as_ref());
        let commit = suspect.map(|suspect| {
            format!(
                "{}{:.12} {}, which {}",
                if suspect.proven { "" } else { "likely " },
                suspect.commit,
                suspect.title,
                suspect.why
            )
        });
        let fields = [
            ("Command", self.reproducer.map(Reproducer::command)),
            ("Signature", finding.signature.clone()),
            ("First good", finding.first_good.clone()),
            ("First bad", finding.first_bad.clone()),
            ("Range", range),
            ("Commit", commit),
            ("Compare", change.and_then(|change| change.compare_url.clone())),
            ("Updated by", finding.update.as_ref().map(|update| update.rules.join(", "))),
        ];
        let mut text = format!("{}: {}\n\n", finding.verdict, finding.reason);
        for (name, value) in fields.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            let _ = writeln!(text, "{name:<11}{value}");
        }
        text.extend(self.diff().map(|diff| indent(&diff)));
        if !self.history.is_empty() {
            text += &format!(
                "\n{}",
                table(["build", "date", "runs", "outcome", "detail"], self.history.iter().map(history_row))
            );
        }
        text
    }
}

fn history_row((build, answer): &(&Build, Arc<Answer>)) -> [String; 5] {
    let runs = if answer.is_flaky() {
        format!("{} of {}", answer.failures, answer.runs)
    } else {
        answer.runs.to_string()
    };
    let outcome =
        format!("{}{}", answer.outcome.label(), if answer.update.is_some() { " (updated)" } else { "" });
    [
        build.name.clone(),
        build.date.map(|date| date.to_string()).unwrap_or_default(),
        runs,
        outcome,
        answer.outcome.to_string(),
    ]
}

pub async fn show(setup: &Setup, id: &str, folder: Option<&Path>, output: Output) -> Result<()> {
    let store = setup.store().await?;
    let id = id.trim_start_matches('#');
    let dossier = store.dossier(id).await?.with_context(|| {
        format!("there is no report {id}; `mlir-recheck list` shows those that there are")
    })?;
    let (summary, reproducers) = (&dossier.report.summary, &dossier.extraction.reproducers);
    let finding = &dossier.finding.clone().unwrap_or_else(Finding::pending);
    let builds = store.builds(finding.channel.as_deref().unwrap_or_default()).await?;
    let reproducer = reproducers.get(finding.reproducer);
    let evidence = Evidence { finding, reproducer, history: store.history(&builds, reproducer).await? };
    let saved = match folder {
        Some(folder) => {
            let current = finding.update.as_ref().map(|update| &update.reproducer).or(reproducer);
            Some(save(
                current.with_context(|| format!("there is nothing to save. {}", finding.reason))?,
                folder,
            )?)
        }
        None => None,
    };
    let comments = store.comments_on(id).await?;
    let json = || {
        let mut json = evidence.json();
        let more = json!({ "number": summary.number(), "report": summary, "muted": dossier.muted, "reproducers": reproducers, "comments": comments });
        json.as_object_mut()
            .into_iter()
            .for_each(|json| json.extend(more.as_object().cloned().unwrap_or_default()));
        json
    };
    output.print(json, || {
        let facts =
            [Some(summary.state.to_string()), dossier.muted.then(|| "muted".into()), summary.url.clone()]
                .into_iter()
                .flatten()
                .join(", ");
        let others = (reproducers.len() > 1).then(|| {
            format!(
                "This is reproducer {} of {}; it decided the verdict.",
                finding.reproducer + 1,
                reproducers.len()
            )
        });
        let comments = comments
            .iter()
            .map(|comment| format!("Comment {}: {}, {}", comment.id, comment.event, comment.state));
        format!(
            "{} {}\n{facts}\n\n{}\n{}",
            summary.name(),
            summary.title,
            evidence.text(),
            others.into_iter().chain(comments).chain(saved).join("\n")
        )
    })
}

/// Returns how to run it.
fn save(reproducer: &Reproducer, folder: &Path) -> Result<String> {
    const SCRIPT: &str = "run-reproducer.sh";
    let script = format!(
        "#!/bin/sh\n# From a stranger's report, and not sandboxed here: read it first.\ncd \"$(dirname \"$0\")\" || exit\n{}\n",
        reproducer.command()
    );
    let files: Vec<_> =
        reproducer.inputs.iter().cloned().chain([crate::model::Input::new(SCRIPT, script)]).collect();
    for file in &files {
        let path = folder.join(&file.name);
        ensure!(
            !path.exists() || std::fs::read(&path)? == file.bytes(),
            "{} already exists; choose an empty folder",
            path.display()
        );
    }
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for file in &files {
        std::fs::write(folder.join(&file.name), file.bytes())?;
        std::fs::set_permissions(
            folder.join(&file.name),
            std::fs::Permissions::from_mode(if file.is_script() { 0o755 } else { 0o644 }),
        )?;
    }
    Ok(format!(
        "Saved. With the tools on your PATH, run {}, or:\n  cd {} && {}",
        folder.join(SCRIPT).display(),
        shell_words::quote(&folder.to_string_lossy()),
        reproducer.command()
    ))
}
