//! Commands that stand in an input's own comments.

use super::command::{self, Pipeline};
use crate::text::regex;

/// Substitutions that name each other can double a line's length with each one.
const LONGEST_RUN_LINE: usize = 4096;
const MOST_DEFINITIONS: usize = 50;

/// A test's RUN lines or, where it has none, the commands in its plain comments.
pub fn commands(text: &str) -> Vec<Pipeline> {
    if text.contains("RUN:") { run_lines(text) } else { commented_commands(text) }
}

/// The commands of a test's `RUN:` lines.
fn run_lines(text: &str) -> Vec<Pipeline> {
    let mut script = continued(regex!(r"(?m)^\s*(?://|;|#)\s*((?:RUN|(?:RE)?DEFINE):.*)$"), text);
    script = regex!(r"(?m)(.) (?:RUN|(?:RE)?DEFINE):").replace_all(&script, "$1 ").into_owned();
    // lit's own substitutions, which may name each other.
    let mut defined: Vec<(&str, &str)> = vec![];
    let mut commands = vec![];
    for (keyword, rest) in script.lines().filter_map(|line| line.split_once(':')) {
        if keyword == "RUN" {
            let expand = |line: String, (name, value): &(&str, &str)| {
                if line.len() + value.len() < LONGEST_RUN_LINE { line.replace(name, value) } else { line }
            };
            let line = defined.iter().rev().fold(rest.to_owned(), expand);
            commands.extend(command::parse(&line).into_iter().flat_map(|line| line.pipelines));
        } else if let Some((name, value)) = rest
            .split_once('=')
            .filter(|(name, _)| name.trim().starts_with("%{") && defined.len() < MOST_DEFINITIONS)
        {
            match defined.iter_mut().find(|(known, _)| *known == name.trim()) {
                Some(known) => known.1 = value.trim(),
                None => defined.push((name.trim(), value.trim())),
            }
        }
    }
    commands
}

/// Commands that the reporter has put into a plain comment.
fn commented_commands(text: &str) -> Vec<Pipeline> {
    let comment = regex!(
        r"(?m)^\s*(?://|;) *(?:[A-Za-z ]{1,20}: *|\$ )?`?(\S*-(?:opt|translate|compile) [^`\n]*|--?[a-z].*)`?$"
    );
    let found = continued(comment, text)
        .lines()
        .filter_map(command::parse)
        .flat_map(|line| line.pipelines)
        .collect::<Vec<_>>();
    found.into_iter().filter(|pipeline| pipeline.steps.iter().any(|step| !step.flags.is_empty())).collect()
}

/// The marked lines without their marks, joined where they end in a backslash.
fn continued(marked_line: &regex::Regex, text: &str) -> String {
    let line = |found: regex::Captures| {
        found[1]
            .trim()
            .strip_suffix('\\')
            .map_or_else(|| found[1].to_owned() + "\n", |start| start.to_owned() + " ")
    };
    marked_line.captures_iter(text).map(line).collect()
}
