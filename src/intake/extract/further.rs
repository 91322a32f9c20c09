//! What is left of a report once its reproducers have been taken: inputs without a command, and the reverse.
//!
//! "This one crashes too" needs no command of its own, and overlooking it would let the report pass for fixed.

use std::collections::HashSet;

use itertools::Itertools;

use super::labels::Stance;
use super::pieces::{Command, Piece, Pieces, Source};
use super::{essence, ir, lines_of_code};
use crate::model::{Expectation, Guess, Reproducer, Step};
use crate::text::regex;

/// Each costs runs on every build.
const MOST_GUESSES: usize = 20;
const MOST_OTHER_COMMANDS: usize = 3;

#[derive(Default)]
pub struct Further {
    /// Inputs that are said to fail, with the report's command.
    pub reproducers: Vec<Reproducer>,
    pub guesses: Vec<Guess>,
    /// Some input that may matter is in neither.
    pub is_incomplete: bool,
}

pub fn further(parts: &[Pieces], known: &[Reproducer]) -> Further {
    let mut further = Further::default();
    let used: HashSet<_> =
        known.iter().flat_map(|known| &known.inputs).map(|input| lines_of_code(&input.text)).collect();
    let commands = known.iter().unique_by(|known| essence(known).0).collect_vec();
    for (index, part) in parts.iter().enumerate() {
        let left_over = part
            .inputs
            .iter()
            .filter(|piece| may_be_an_input(piece) && !used.contains(&lines_of_code(&piece.input.text)));
        for piece in left_over {
            if further.reproducers.len() + further.guesses.len() >= MOST_GUESSES {
                further.is_incomplete |= piece.stance != Stance::Aside;
                continue;
            }
            let with_each = commands.iter().filter_map(|known| with_input(known, piece)).collect_vec();
            // Words such as "gives" and "expected" bring in a second program as often as what became of the first.
            let is_another_program = known[0].expected_output().is_some();
            further.is_incomplete |= with_each.is_empty() && (piece.said_to_fail || is_another_program);
            let is_whole = piece.input.base64 || !ir::is_excerpt(&piece.input.text);
            if piece.said_to_fail && piece.stance == Stance::Fails && is_whole && commands.len() == 1 {
                further.reproducers.extend(with_each);
            } else {
                let is_aside = piece.stance == Stance::Aside;
                further
                    .guesses
                    .extend(with_each.into_iter().map(|reproducer| Guess { reproducer, is_aside }));
            }
        }
        // The trace may be of another command than the one that is stated, and that may be the one that crashes.
        let traced = part.commands.iter().filter(|command| command.source == Source::ProgramArguments);
        // So may one that was wrongly taken to work.
        let set_aside = part.commands.iter().filter(|command| {
            index == 0 && command.source == Source::Stated && command.stance == Stance::Aside
        });
        for other in traced.take(MOST_OTHER_COMMANDS).chain(set_aside.take(MOST_OTHER_COMMANDS)) {
            let with_it =
                known.iter().unique_by(|known| &known.inputs).filter_map(|known| with_command(known, other));
            further.guesses.extend(with_it.map(|reproducer| Guess { reproducer, is_aside: true }));
        }
        // A comment may have a command of its own, for its own input or for the report's.
        if index > 0 && further.guesses.len() < MOST_GUESSES {
            let is_aside = part.commands.iter().all(|command| command.stance != Stance::Fails);
            let own = super::amend(part, &known[..1]).into_iter().filter(|_| !part.commands.is_empty());
            for mut reproducer in own {
                reproducer.expects = expectation_for(&reproducer, &known[0]);
                let is_about_output = reproducer.runs_a_program() && known[0].expected_output().is_some();
                further.is_incomplete |= is_about_output && reproducer.expects.is_none();
                further.guesses.push(Guess { reproducer, is_aside: is_aside && !is_about_output });
            }
        }
    }
    let mut seen: HashSet<_> = known.iter().map(essence).collect();
    further.reproducers.retain(|reproducer| seen.insert(essence(reproducer)));
    further.guesses.retain(|guess| seen.insert(essence(&guess.reproducer)));
    further.guesses.truncate(2 * MOST_GUESSES);
    further
}

/// How often the text brings in code with words such as "this crashes too".
pub fn announced_in(text: &str) -> usize {
    let announcement = regex!(
        r"(?i)\b(?:also (?:crash|fail|assert|segfault)\w*|(?:crash|fail|assert|segfault)\w* (?:too|as well)|same (?:crash|assertion|failure) (?:also )?(?:happens|occurs))\b[^\n.`]{0,60}(?:`[^`\n]*[%.<-]|:\s*```diff)"
    );
    announcement.find_iter(text).count()
}

/// People quote a few lines to explain, and tools print dumps. Neither is offered to be run.
fn may_be_an_input(piece: &Piece) -> bool {
    let text = &piece.input.text;
    piece.input.base64
        || !piece.input.is_script()
            && !text.contains("IR Dump ")
            && (piece.said_to_fail || !ir::is_excerpt(text))
}

/// A trace names only the tool that crashed, which takes the place of the same tool's last step.
fn with_command(known: &Reproducer, traced: &Command) -> Option<Reproducer> {
    let [traced] = &traced.steps[..] else { return None };
    let flags =
        |step: &Step| step.flags.iter().map(|flag| flag.trim_start_matches('-').replace(' ', "")).join("");
    // The trace leaves out quotes, and shows each step of a pipe as if it stood alone.
    if known.steps.iter().any(|step| flags(step) == flags(traced))
        || traced.flags.iter().any(|flag| flag.contains(".mlir"))
    {
        return None;
    }
    let at = known.steps.iter().rposition(|step| step.tool == traced.tool)?;
    let mut changed = known.clone();
    changed.steps.truncate(at + 1);
    changed.steps[at].flags.clone_from(&traced.flags);
    changed.expects = expectation_for(&changed, known);
    Some(changed)
}

fn with_input(known: &Reproducer, piece: &Piece) -> Option<Reproducer> {
    let main = known.main_input()?;
    let fits =
        piece.input.base64 || ir::language_of(&piece.input.text) == ir::language_of(&known.inputs[main].text);
    let mut changed = known.clone();
    (changed.inputs[main].text, changed.inputs[main].base64) = (piece.input.text.clone(), piece.input.base64);
    if let Some(Expectation::Output(expected)) = &mut changed.expects {
        // Another program prints something else, so only a second pipeline can judge it.
        (expected.right, expected.wrong) = (None, None);
        if expected.reference.is_empty() {
            return None;
        }
    }
    fits.then_some(changed)
}

/// What `known` expects, if that holds for `other` too: an output belongs to its program.
fn expectation_for(other: &Reproducer, known: &Reproducer) -> Option<Expectation> {
    let runs_the_same_program = other.inputs == known.inputs && other.runs_a_program();
    known.expects.clone().filter(|_| known.expected_output().is_none() || runs_the_same_program)
}
