//! Most nights change nothing for most reproducers, and a fork of the loaded tool is enough to see that.
//!
//! Forks share a sandbox and an address layout, so a fork's answer is kept only where it is no news.
//! Anything else is run again in the ordinary way.

use crate::crash::{same_bug, signature};
use crate::model::{Answer, CrashKind, Outcome, Reproducer};
use crate::text::regex;
use crate::verdict::{History, Subject};

/// With fewer reproducers for one build, loading the tool to fork it does not pay.
pub const FEWEST_SCREENED: usize = 10;

pub fn is_worth_forking(history: &History, build: usize) -> bool {
    let subject = history.subject;
    let may_show_reported = history.answers.is_empty()
        && !subject.claimed_fixed
        && !subject.reports(|kind| kind == CrashKind::Hang);
    runs_only_the_tool(&subject.reproducer)
        && (may_show_reported || neighbours(history, build).any(|known| may_keep(subject, &known.outcome)))
}

/// Whether it repeats the answer of a nearest build or, where there is none, shows the reported crash.
pub fn is_no_news(history: &History, build: usize, answer: &Answer) -> bool {
    let repeats = |known: &Answer| {
        known.update == answer.update
            && match (&known.outcome, &answer.outcome) {
                (Outcome::Crash { crash: a, step: i }, Outcome::Crash { crash: b, step: j }) => {
                    same_bug(a, b) && i == j
                }
                (known, outcome) => known == outcome,
            }
    };
    let is_reported = |seen| history.subject.is_shown_by(seen, history.abilities(build));
    may_keep(history.subject, &answer.outcome)
        && (neighbours(history, build).any(repeats)
            || history.answers.is_empty() && answer.outcome.crash().is_some_and(is_reported))
}

fn may_keep(subject: &Subject, outcome: &Outcome) -> bool {
    match outcome {
        // That a merged fix did not stop the crash is announced too.
        Outcome::Crash { crash, .. } => signature(crash).is_some() && !subject.claimed_fixed,
        outcome => outcome.is_good() || matches!(outcome, Outcome::DoesNotLoad { .. }),
    }
}

fn neighbours<'a>(history: &History<'a>, build: usize) -> impl Iterator<Item = &'a Answer> {
    let (before, after) = (history.answers.range(..build).next_back(), history.answers.range(build..).next());
    before.into_iter().chain(after).map(|(_, answer)| &**answer)
}

/// What is known to run code or other programs stays out of the shared sandbox.
fn runs_only_the_tool(reproducer: &Reproducer) -> bool {
    let is_plain =
        |flag: &String| !regex!(r"^@|plugin|command|linker|toolkit|executables-with").is_match(flag);
    reproducer.inputs.iter().all(|input| !input.is_script())
        && reproducer.steps.iter().all(|step| {
            (step.is_opt() || step.tool.ends_with("-translate")) && step.flags.iter().all(is_plain)
        })
}
