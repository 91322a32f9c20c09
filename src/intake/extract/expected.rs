//! What a report without a crash expects: valid IR, or the right output of a program.

use itertools::Itertools;

use super::blocks::Block;
use super::labels::Stance;
use super::pieces::{Pieces, Source};
use super::{extent, ir, pair, twin};
use crate::model::{Expectation, ExpectedOutput, Reproducer};
use crate::text::{regex, shorten};

const MESSAGE_LIMIT: usize = 300;
/// What a program prints beyond this is not told apart.
const OUTPUT_LIMIT: usize = 4000;

/// `words` are the title and the prose.
pub fn valid_ir(words: &str, part: &Pieces) -> Option<Expectation> {
    let from_the_verifier = regex!(
        r"^'[\w.]+' op |does not dominate|null operand|<<(NULL|UNKNOWN)|no terminator|^empty block|^type of return operand|defined outside the region|^redefinition of symbol"
    );
    let says_so = regex!(
        r"(?i)\b(invalid|illegal|broken|malformed|ill-formed|unverifiable) (ir|mlir|ops?|operations?|code|output)\b|verif(ier|ication) (fail|error|reject|complain|refus)\w*|fails? (to |the )?verif|(n't|not) verify|dominance (error|violation)"
    );
    let error = part.errors.iter().find(|error| from_the_verifier.is_match(error));
    let error = match error {
        None if says_so.is_match(words) => part.errors.first().map_or("", String::as_str),
        error => error?,
    };
    Some(Expectation::ValidIr { error: shorten(error, MESSAGE_LIMIT) })
}

pub fn speaks_of_a_wrong_result(words: &str) -> bool {
    regex!(
        r"(?i)\bmis-?(compil|optimi)|semantic\w* inconsisten|\b(wrong|incorrect|unsound)\w* (fold|canonicali[sz]|lower|optimi|simplif)|\b(wrong|incorrect|inconsistent|different|unexpected|changes the|mismatch\w*)\w* (\w+ )?(results?|outputs?|values?|answers?|code|behaviou?r)\b|\b(results?|outputs?) (\w+ )?(differs?|mismatch|(is|are) (wrong|incorrect|different|inconsistent))|incorrectly prints|should (print|return)|is wrong\b"
    )
    .is_match(words)
}

/// The commands that run a program, each with what it is to print. Empty where the text does not tell that.
pub fn with_expected_output(part: &Pieces, blocks: &[Block]) -> Vec<Reproducer> {
    // The pipeline that is said to be right is needed too.
    let mut all = part.clone();
    all.commands.retain(|command| command.source <= Source::RunLine);
    all.commands.iter_mut().for_each(|command| command.stance = Stance::Unsaid);
    let mut programs = pair::pair(&all).into_iter().filter(Reproducer::runs_a_program).unique().collect_vec();
    // With several programs, it is not known which one an output belongs to.
    let is_one_program = programs.iter().map(Reproducer::main_text).all_equal();
    let Said { right, wrong, is_called_wrong } =
        if is_one_program { said_outputs(blocks) } else { Said::default() };
    if let [stated] = programs.as_slice() {
        let needs_a_reference = right.is_none() || wrong.is_none();
        let twin = twin::without_blamed_flag(stated, blocks).filter(|_| needs_a_reference);
        programs.extend(twin.or_else(|| twin::with_added_flag(stated, blocks, wrong.as_deref())));
    }
    let mut reproducers = vec![];
    for pipelines in programs.chunk_by(|a, b| a.main_text() == b.main_text()) {
        // The pass under suspicion is the one that was added.
        let length = |reproducer: &&Reproducer| {
            reproducer.steps.iter().map(|step| step.flags.concat().len()).sum::<usize>()
        };
        let reference = pipelines.iter().min_by_key(length).filter(|_| pipelines.len() > 1);
        let inputs = pipelines.iter().flat_map(|pipeline| pipeline.inputs.clone()).unique().collect_vec();
        let expected = ExpectedOutput {
            reference: reference.map(|reference| reference.steps.clone()).unwrap_or_default(),
            right: right.clone(),
            // Of two outputs that are not called anything, either may be the right one.
            wrong: wrong.clone().filter(|_| reference.is_none() || right.is_some() || is_called_wrong),
        };
        let suspects = pipelines
            .iter()
            .filter(|&pipeline| Some(pipeline) != reference && (reference.is_some() || wrong.is_some()));
        reproducers.extend(suspects.map(|suspect| Reproducer {
            steps: suspect.steps.clone(),
            inputs: inputs.clone(),
            expects: Some(Expectation::Output(expected.clone())),
        }));
    }
    reproducers
}

#[derive(Clone, Copy, PartialEq)]
enum Called {
    Right,
    Wrong,
    Nothing,
}

/// What the text says should be printed, and what was.
#[derive(Default)]
struct Said {
    right: Option<String>,
    wrong: Option<String>,
    /// False where `wrong` is only the one output that is not called right.
    is_called_wrong: bool,
}

fn said_outputs(blocks: &[Block]) -> Said {
    let mut outputs = vec![];
    for (index, block) in blocks.iter().enumerate() {
        let lines = block.text.lines().collect_vec();
        if block.fenced && (lines.iter().any(|line| ir::starts_ir(line)) || extent::is_program(&lines)) {
            continue;
        }
        let in_sentences = values_in(&block.text);
        if block.fenced && in_sentences.is_empty() {
            let label = blocks[..index]
                .iter()
                .rev()
                .take(1)
                .flat_map(|prose| prose.text.lines().rev())
                .find(|line| !line.trim().is_empty());
            let label = label.unwrap_or_default().rsplit(". ").next().unwrap_or_default();
            outputs.extend(after_commands(&lines).map(|output| (called(label), output)));
        }
        outputs.extend(in_sentences);
    }
    let first = |wanted: Called| {
        outputs.iter().find(|(called, _)| *called == wanted).map(|(_, output)| shorten(output, OUTPUT_LIMIT))
    };
    let right = first(Called::Right);
    let unnamed = || {
        outputs.iter().filter(|(called, output)| *called == Called::Nothing && Some(output) != right.as_ref())
    };
    let wrong = first(Called::Wrong)
        .or_else(|| unnamed().exactly_one().ok().map(|(_, output)| shorten(output, OUTPUT_LIMIT)));
    let wrong = wrong.filter(|wrong| Some(wrong) != right.as_ref());
    Said { right, wrong, is_called_wrong: first(Called::Wrong).is_some() }
}

/// What a block holds after its last command, if anything.
fn after_commands(lines: &[&str]) -> Option<String> {
    let (mut at, mut start) = (0, 0);
    while at < lines.len() {
        let command = extent::shell_line(&lines[at..]);
        at += command.as_ref().map_or(1, |(_, length)| *length);
        start = if command.is_some() { at } else { start };
    }
    Some(lines[start..].join("\n")).filter(|output| !output.trim().is_empty())
}

/// As in "it prints `9` instead of 7".
fn values_in(text: &str) -> Vec<(Called, String)> {
    let said = regex!(concat!(
        r"(?im)(?<before>(?:\b(?:but|however|incorrectly|wrongly|correctly|correct|wrong|should|actual|expected|expect|instead)\b[^.,;:()`\n]{0,30}?)?",
        r"\b(?:prints?|printed|outputs?|returns?|gives?|yields?|results?|got|get|be|is|of|expected|expects?|actual)\b)(?: out| is| was)?[:*]* +",
        r"(?:`(?<code>[^`\n]{1,200})`|(?<number>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b)(?<after>,? \(?(?:which is |as )?(?:right|correct|expected|wrong|incorrect)\b(?:[:.,)]|$))?",
    ));
    let value = |found: regex::Captures| {
        let value = found.name("code").or(found.name("number"))?.as_str();
        let is_output =
            !value.starts_with("--") && !regex!(r"^-?[a-z][\w]*[.-][a-z]|-opt\b|^[if]\d+$").is_match(value);
        let called = called(found.name("after").map_or(&found["before"], |after| after.as_str()));
        let is_about_printing = called != Called::Nothing
            || regex!(r"(?i)print|output|return|result|g[eo]t").is_match(&found["before"]);
        (is_output && is_about_printing).then(|| (called, value.to_owned()))
    };
    said.captures_iter(text).filter_map(value).collect()
}

fn called(words: &str) -> Called {
    let strongest_first = [
        (regex!(r"(?i)instead of$"), Called::Right),
        (
            regex!(r"(?i)\b(wrong\w*|incorrect\w*|actual\w*|unexpected\w*|bad|should ?n[o']t)\b"),
            Called::Wrong,
        ),
        // In "but it should be 3", the turn is towards what is right.
        (regex!(r"(?i)\bbut (\w+ ){0,2}(should|expect\w*|correct|right)\b"), Called::Right),
        (regex!(r"(?i)\b(but|instead)\b"), Called::Wrong),
        (regex!(r"(?i)\b(expect\w*|should|correct\w*|right)\b"), Called::Right),
    ];
    let first = strongest_first.into_iter().find(|(pattern, _)| pattern.is_match(words));
    first.map_or(Called::Nothing, |(_, called)| called)
}

#[cfg(test)]
mod tests {
    use super::super::blocks::split;
    use super::*;

    #[test]
    fn the_right_and_the_wrong_output_in_peoples_words() {
        for text in [
            "It prints 9 instead of 7.",
            "I get 9, but it should be 7.",
            "It prints 9 but should print 7.",
            "It should print 7 but prints 9.",
            "It should not print 9. I expect 7.",
            "The result is 9; the correct value is 7.",
            "This prints 7, which is right. That prints 9, which is wrong.",
            "It incorrectly prints out `9` (the correct result should be `7`).",
            "Expected output:\n```\n7\n```\nActual output:\n```\n9\n```",
            "```\n$ mlir-opt a.mlir | mlir-runner\n9\n```\nI expected 7.",
            "```\nExpected: 7\nActual: 9\n```",
        ] {
            let said = said_outputs(&split(text));
            assert_eq!((said.right, said.wrong), (Some("7".into()), Some("9".into())), "{text}");
        }
    }
}
