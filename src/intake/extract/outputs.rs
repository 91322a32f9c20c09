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
    /// As in "but it prints 9", which beside another pipeline's output may be the right one.
    Contrary,
    Nothing,
}

/// What the text says should be printed, and what was.
pub struct Said {
    pub right: Option<String>,
    pub wrong: Option<String>,
    /// False where `wrong` is only the output that is not called right.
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
            let printed = block
                .text
                .contains("-runner")
                .then(|| after_commands(&lines))
                .flatten()
                .filter(|printed| !has_ir(printed));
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
    if let Some((wrong, right)) = blocks.iter().find_map(|block| replaced_value(&block.text)) {
        outputs.extend([(Called::Wrong, wrong.to_owned()), (Called::Right, right.to_owned())]);
    }
    let called_one_of =
        |wanted: &'static [Called]| outputs.iter().filter(move |(called, _)| wanted.contains(called));
    let right = called_one_of(&[Called::Right]).next().map(|(_, output)| output);
    let is_another = |(_, output): &&(Called, String)| Some(output) != right;
    let only_unnamed = || called_one_of(&[Called::Nothing]).filter(is_another).dedup().exactly_one().ok();
    let wrong =
        called_one_of(&[Called::Wrong, Called::Contrary]).next().or_else(only_unnamed).filter(is_another);
    Said {
        right: right.map(|output| shorten(output, OUTPUT_LIMIT)),
        wrong: wrong.map(|(_, output)| shorten(output, OUTPUT_LIMIT)),
        is_called_wrong: wrong.is_some_and(|(called, _)| *called == Called::Wrong),
    }
}

fn has_ir(text: &str) -> bool {
    text.lines().any(ir::starts_ir)
}

/// The first "9 instead of 7". After "should", the two stand the other way round.
fn replaced_value(text: &str) -> Option<(&str, &str)> {
    let pair = regex!(r"(?:^|[\s(])`?(-?\d+(?:\.\d+)?)`? instead of `?(-?\d+(?:\.\d+)?)\b");
    let found = pair.captures(text)?;
    let is_a_wish = regex!(r"(?i)\b(should|expect\w*|must|ought)\b[^.;\n]*$").is_match(lead_in(text, &found));
    (!is_a_wish).then(|| found.extract().1.into())
}

fn lead_in<'a>(text: &'a str, found: &regex::Captures) -> &'a str {
    let start = found.get_match().start();
    &text[text.floor_char_boundary(start.saturating_sub(LEAD_IN))..start]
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
        let is_of_another_pipeline = called == Called::Nothing
            && regex!(r"(?i)\b(without|removing|dropping|(i|we|you) (remove|drop))\b[^.;\n]*$")
                .is_match(lead_in(text, &found));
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
        (regex!(r"(?i)\b(but|instead)\b"), Called::Contrary),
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
            "The folder drops the cast, so it prints 9. The expected output is 7.",
            "```\n9\n```\nIt should print 7 instead of 9.",
            "It prints 9 instead of 7, as bit 3 is 1 instead of 0.",
            "It is wrong for this one, 9 instead of 7:",
            "```\nExpected: 7\nActual: 9\n```",
        ] {
            let said = said_outputs(&split(text));
            assert_eq!((said.right, said.wrong), (Some("7".into()), Some("9".into())), "{text}");
        }
    }

    #[test]
    fn a_value_is_not_called_wrong_on_a_guess() {
        assert_eq!(said_outputs(&split("Without the hoisting it prints 7, with it 9.")).wrong, None);
        assert_eq!(said_outputs(&split("I would expect to see 7 instead of 9.")).wrong, None);
        assert!(
            !said_outputs(&split("The first pipeline prints 9 but the second prints 7.")).is_called_wrong
        );
    }
}
