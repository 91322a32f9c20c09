//! What a report says that its program should print, and what it printed.

use itertools::Itertools;

use super::blocks::Block;
use super::{extent, ir};
use crate::text::{regex, shorten};

/// What a program prints beyond this is not told apart.
const OUTPUT_LIMIT: usize = 4000;
/// How far before a value its sentence is read.
const LEAD_IN: usize = 120;

#[derive(Clone, Copy, PartialEq)]
enum Called {
    Right,
    Wrong,
    Nothing,
}

/// What the text says should be printed, and what was.
pub struct Said {
    pub right: Option<String>,
    pub wrong: Option<String>,
    /// False where `wrong` is only the one output that is not called right.
    pub is_called_wrong: bool,
}

pub fn said_outputs(blocks: &[Block]) -> Said {
    let mut outputs = vec![];
    for (index, block) in blocks.iter().enumerate() {
        let lines = block.text.lines().collect_vec();
        if block.fenced && extent::is_program(&lines) {
            continue;
        }
        if block.fenced && has_ir(&block.text) {
            // A transcript may show the program before it runs it.
            let printed = after_commands(&lines).filter(|printed| !has_ir(printed));
            outputs.extend(printed.map(|printed| (Called::Nothing, printed)));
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
    let pairs = blocks.iter().flat_map(|block| replaced_values(&block.text)).unique();
    let (wrong, right): (Vec<_>, Vec<_>) = pairs.unzip();
    let is_whole = |(called, output): &(Called, String)| {
        *called == Called::Right && output.contains(char::is_whitespace)
    };
    // Of several values, one that is mended must not pass for all.
    if right.len() > 1 && !outputs.iter().any(is_whole) {
        outputs.clear();
    }
    if !right.is_empty() {
        outputs.extend([(Called::Wrong, wrong.join(" ")), (Called::Right, right.join(" "))]);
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

fn has_ir(text: &str) -> bool {
    text.lines().any(ir::starts_ir)
}

/// Each "9 instead of 7".
fn replaced_values(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pair = regex!(r"(?:^|[\s(])`?(-?\d+(?:\.\d+)?)`? instead of `?(-?\d+(?:\.\d+)?)\b");
    pair.captures_iter(text).map(|found| found.extract().1.into())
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
        r"\b(?:prints?|printed|outputs?|returns?|gives?|yields?|results?|got|get|be|is|of|expected|expects?|actual)\b)(?: out| is| was)?[:*]*(?: *\|)? +",
        r"(?:`(?<code>[^`\n]{1,200})`|(?<number>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b)(?<after>,? \(?(?:which is |as )?(?:right|correct|expected|wrong|incorrect)\b(?:[:.,)]|$))?",
    ));
    let value = |found: regex::Captures| {
        let value = found.name("code").or(found.name("number"))?.as_str();
        let is_output =
            !value.starts_with("--") && !regex!(r"^-?[a-z][\w]*[.-][a-z]|-opt\b|^[if]\d+$").is_match(value);
        let called = called(found.name("after").map_or(&found["before"], |after| after.as_str()));
        let is_about_printing = called != Called::Nothing
            || regex!(r"(?i)print|output|return|result|g[eo]t").is_match(&found["before"]);
        let start = found.get_match().start();
        let lead_in = &text[text.floor_char_boundary(start.saturating_sub(LEAD_IN))..start];
        let is_of_another_pipeline = called == Called::Nothing
            && regex!(r"(?i)\b(without|remov\w+|dropp?\w*)\b[^.;\n]*$").is_match(lead_in);
        (is_output && is_about_printing && !is_of_another_pipeline).then(|| (called, value.to_owned()))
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
            "| | output |\n|---|---|\n| expected | 7 |\n| actual | 9 |",
            "```\n$ cat a.mlir\nfunc.func @main() {\n}\n$ mlir-opt a.mlir | mlir-runner\n9\n```\nIt should be 7.",
            "It is wrong for this one, 9 instead of 7:",
            "```\nExpected: 7\nActual: 9\n```",
        ] {
            let said = said_outputs(&split(text));
            assert_eq!((said.right, said.wrong), (Some("7".into()), Some("9".into())), "{text}");
        }
    }

    #[test]
    fn a_value_is_not_called_wrong_on_a_guess_or_for_others() {
        assert_eq!(said_outputs(&split("Without the hoisting it prints 7, with it 9.")).wrong, None);
        let two = said_outputs(&split("One line has 9 instead of 7, the next 1 instead of 0."));
        assert_eq!((two.right, two.wrong), (Some("7 0".into()), Some("9 1".into())));
    }
}
