//! The shorthands in a rewrite rule's patterns and the filters in its replacements.

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use crate::text::{self, regex};

/// Compiles a pattern in which `{{name}}` is a shorthand, or a group of the rule's `when`.
pub fn compile(pattern: &str, when: impl Fn(&str) -> Option<String>) -> Result<Regex> {
    // `->` may appear inside a type, and types nest.
    let angled = (0..4).fold(r"<(?:->|[^<>])*>".to_owned(), |inner, _| format!("<(?:->|[^<>]|{inner})*>"));
    let mut unknown = None;
    let expanded = regex!(r"\{\{(\w+)\}\}").replace_all(pattern, |name: &Captures| match &name[1] {
        "value" => r"%[\w$.#-]+".to_owned(),
        "angled" => angled.clone(),
        "type" => format!(r"!?[\w.]+(?:{angled})?"),
        "dict" => r"\{(?:[^{}]|\{[^{}]*\})*\}".to_owned(),
        "result" => r"(?m:^)(?<indent>[ \t]*)(?<result>%[^=\n]+=\s*)".to_owned(),
        name => when(name).map(|text| regex::escape(&text)).unwrap_or_else(|| {
            unknown = Some(name.to_owned());
            String::new()
        }),
    });
    anyhow::ensure!(
        unknown.is_none(),
        "{{{{{}}}}} is neither a shorthand nor a group of `when`",
        unknown.unwrap_or_default()
    );
    text::ascii_regex(&expanded).context("not a regular expression")
}

pub const FILTERS: [&str; 9] =
    ["count", "element", "tensor", "constant", "scalar", "fresh", "list", "upper", "type"];

/// Fills in `${group}` and `${group|filter|…}`. `None` where a filter has no answer, which leaves the match alone.
pub fn fill(
    template: &str,
    found: &Captures,
    text: &str,
    when: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let before = &text[..found.get_match().start()];
    let mut complete = true;
    let filled = placeholder().replace_all(template, |placeholder: &Captures| {
        let mut words = placeholder[1].split('|');
        let name = words.next().unwrap_or_default();
        let group = name.parse().map_or_else(|_| found.name(name), |index| found.get(index));
        let start = group.map(|group| group.as_str().to_owned()).or_else(|| when(name)).unwrap_or_default();
        let value = words.try_fold(start, |value, filter| apply(filter, &value, before));
        complete &= value.is_some();
        value.unwrap_or_default()
    });
    complete.then(|| filled.into_owned())
}

pub fn placeholder() -> &'static Regex {
    regex!(r"\$\{([\w|]+)\}")
}

fn apply(filter: &str, value: &str, before: &str) -> Option<String> {
    match filter {
        "count" => Some(value.split(',').filter(|item| !item.trim().is_empty()).count().to_string()),
        "upper" => Some(value.to_uppercase()),
        "element" => Some(shaped(value)?.1.to_owned()),
        "tensor" => shaped(value).map(|(shape, element)| format!("tensor<{shape}{element}>")),
        "list" => Some(value.replace(['[', ']'], "").trim().to_owned()),
        // An SSA name that nothing else has: this match's offset is its own.
        "fresh" => Some(
            format!("%{}_{}", regex!(r"^[^a-z]+|[^a-z_]").replace_all(value, ""), before.len())
                .replace("%_", "%v"),
        ),
        "constant" => {
            let constant = regex!(r"dense<(\[[^>]*\]|[^>\[\]]+)>\s*:\s*\w+<((?:\d+x)*)")
                .captures(definition(value, before)?)?;
            if constant[1].starts_with('[') {
                return Some(constant[1].replace(['[', ']'], ""));
            }
            let count = constant[2]
                .split_terminator('x')
                .try_fold(1usize, |count, size| count.checked_mul(size.parse().ok()?))?;
            (count <= 64 && !constant[1].starts_with('"')).then(|| vec![&constant[1]; count].join(", "))
        }
        "scalar" => {
            Some(regex!(r"constant\s*\(?\s*(-?\d+)\s*:").captures(definition(value, before)?)?[1].to_owned())
        }
        "type" => {
            let declared =
                regex::Regex::new(&format!(r"{}\s*:\s*(!?[\w.]+(?:<[^<>]*>)?)\s*[,)]", regex::escape(value)))
                    .ok()?;
            let as_argument = declared.captures_iter(before).last().map(|argument| argument[1].to_owned());
            let as_result = || {
                Some(
                    regex!(r"(?::|->|\bto)\s*(!?[\w.]+(?:<[^<>]*>)?)\s*$")
                        .captures(definition(value, before)?)?[1]
                        .to_owned(),
                )
            };
            as_result().or(as_argument)
        }
        _ => None,
    }
}

/// The line that last defined an SSA value.
fn definition<'a>(value: &str, before: &'a str) -> Option<&'a str> {
    before.lines().rev().find(|line| {
        line.trim_start().strip_prefix(value).is_some_and(|rest| rest.trim_start().starts_with('='))
    })
}

/// The dimensions, each with its `x`, and the element type of a vector, tensor or memref type.
fn shaped(shaped_type: &str) -> Option<(&str, &str)> {
    let parts =
        regex!(r"^\w+<\s*((?:(?:\d+|\?|\*|\[\d+\])\s*x\s*)*)(!?[\w.]+(?:<[^<>]*(?:<[^<>]*>[^<>]*)*>)?)")
            .captures(shaped_type)?;
    Some((parts.get(1)?.as_str(), parts.get(2)?.as_str()))
}
