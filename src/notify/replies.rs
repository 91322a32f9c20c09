//! The bot's answers to commands.

use super::markdown::{block, code};
use super::wording::{build, range};
use crate::investigate::Reduction;
use crate::model::Finding;

const INPUT_LINES: usize = 60;

pub fn muted(bot: &str) -> String {
    format!(
        "Muted. The bot keeps rerunning this but stays silent here until {}.",
        code(&format!("@{bot} unmute"))
    )
}

pub fn unmuted() -> String {
    "Unmuted. The bot will say here when this is fixed or comes back.".into()
}

pub fn too_many(limit: u32) -> String {
    format!(
        "That is more than {limit} commands in a day, so this one was not carried out. Further ones get no answer until the day is over."
    )
}

pub fn nothing_to_use() -> String {
    "That comment holds no reproducer that the bot can read, so nothing changed. Put the command, the input or both into code blocks below the command word.".into()
}

/// The verdict as it stands, as a fact about builds and not as advice to close.
fn verdict(opening: &str, finding: &Finding) -> String {
    let newest = finding
        .newest
        .as_ref()
        .map(|newest| format!("\n\n- **On** {}\n  {}", build(newest), code(&finding.outcome)));
    let rewritten = if finding.update.is_some() { " The reproducer had to be updated to load." } else { "" };
    format!(
        "{opening} The verdict is **{}**.{rewritten}\n\n{}{}",
        finding.verdict,
        block("text", &finding.reason, 3),
        newest.unwrap_or_default()
    )
}

pub fn rechecked(finding: &Finding) -> String {
    verdict("Rechecked.", finding)
}

pub fn used(finding: &Finding) -> String {
    verdict("The bot now uses that reproducer.", finding)
}

pub fn bisected(finding: &Finding) -> String {
    let Some(change) = &finding.change else {
        return verdict(
            "The result of the bisection is unknown: no two builds at hand differ on this.",
            finding,
        );
    };
    let what = if finding.verdict.is_resolved() { "went away" } else { "began" };
    let caveat = if change.adjacent {
        ""
    } else {
        " The builds between these gave no answer, or have not been tried yet."
    };
    format!("The failure {what} between these builds.{caveat}\n\n{}", range(change, finding.verdict))
}

pub fn reduced(reduction: &Reduction) -> String {
    let lines = reduction.input().lines().count();
    let cut = if lines > INPUT_LINES {
        format!(" Only the first {INPUT_LINES} are shown; `mlir-recheck reduce` prints all.")
    } else {
        String::new()
    };
    format!(
        "Reduced from {} lines to {lines}, with the same crash on {}.{cut}\n\n{}\n\n{}",
        reduction.lines_before,
        code(&reduction.build),
        block("sh", &reduction.reproducer.command(), 5),
        block("mlir", reduction.input(), INPUT_LINES)
    )
}

pub fn not_reduced(why: &str) -> String {
    format!("This could not be reduced: {}", code(why))
}
