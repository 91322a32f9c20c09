//! Most nights change nothing for most reproducers, and a fork of the loaded tool is enough to see that.
//!
//! Forks share a sandbox and an address layout, so a fork's answer is kept only where it is no news.
//! Anything else is run again in the ordinary way.

use crate::crash::{same_bug, signature};
use crate::model::{Answer, Outcome, Reproducer};
use crate::verdict::History;

/// With fewer reproducers for one build, loading the tool to fork it does not pay.
pub const FEWEST_SCREENED: usize = 10;

pub fn is_worth_forking(history: &History, build: usize) -> bool {
    let may_recur = |answer: &Answer| match &answer.outcome {
        Outcome::Crash { crash, .. } => signature(crash).is_some(),
        outcome => outcome.is_good() || matches!(outcome, Outcome::DoesNotLoad { .. }),
    };
    runs_only_the_tool(&history.subject.reproducer)
        && (history.answers.is_empty() || neighbours(history, build).any(may_recur))
}

/// Whether it repeats the answer of a nearest build or, where there is none, shows the reported crash.
pub fn is_no_news(history: &History, build: usize, answer: &Answer) -> bool {
    let repeats = |known: &Answer| {
        known.update == answer.update
            && match (&known.outcome, &answer.outcome) {
                (Outcome::Crash { crash: a, step: i }, Outcome::Crash { crash: b, step: j }) => {
                    same_bug(a, b) && i == j
                }
                (known, outcome) => {
                    known == outcome && (outcome.is_good() || matches!(outcome, Outcome::DoesNotLoad { .. }))
                }
            }
    };
    let is_reported = || {
        let seen = answer.outcome.crash().filter(|crash| signature(crash).is_some());
        seen.is_some_and(|seen| history.subject.is_shown_by(seen, history.abilities(build)))
    };
    neighbours(history, build).any(repeats) || history.answers.is_empty() && is_reported()
}

fn neighbours<'a>(history: &History<'a>, build: usize) -> impl Iterator<Item = &'a Answer> {
    let (before, after) = (history.answers.range(..build).next_back(), history.answers.range(build..).next());
    before.into_iter().chain(after).map(|(_, answer)| &**answer)
}

/// What is meant to run its own code stays out of the shared sandbox.
fn runs_only_the_tool(reproducer: &Reproducer) -> bool {
    let is_plain = |flag: &String| !flag.starts_with('@') && !flag.contains("plugin");
    reproducer.inputs.iter().all(|input| !input.is_script())
        && reproducer.steps.iter().all(|step| {
            (step.is_opt() || step.tool.ends_with("-translate")) && step.flags.iter().all(is_plain)
        })
}
