//! Whether a program printed the right thing.

use std::borrow::Cow;
use std::collections::HashSet;

use itertools::Itertools;

use crate::model::{Crash, CrashKind, ExpectedOutput, Outcome};
use crate::text::{regex, shorten};

const QUOTED_LIMIT: usize = 80;

/// `None` where it did. `reference` is what the other pipeline printed, if there is one.
pub fn fault_in(
    printed: &str,
    reference: Option<&str>,
    expected: &ExpectedOutput,
    step: usize,
) -> Option<Outcome> {
    let wrong_result = |text: String| {
        let outputs = [printed].into_iter().chain(reference).map(essence).collect();
        Some(Outcome::Crash { crash: Crash { outputs, ..Crash::new(CrashKind::WrongResult, &text) }, step })
    };
    if let Some(reference) = reference.filter(|reference| words(reference) != words(printed)) {
        let (own, other) = first_difference(printed, reference);
        return wrong_result(format!("prints {own} where the other pipeline prints {other}"));
    }
    let [mut right, wrong] = [&expected.right, &expected.wrong].map(|given| fit(printed, given.as_deref()));
    // A value that the wrong output holds too does not tell the two apart.
    if right == Fit::Part
        && fit(expected.wrong.as_deref().unwrap_or_default(), expected.right.as_deref()) > Fit::Absent
    {
        right = Fit::Absent;
    }
    match (&expected.right, &expected.wrong) {
        (Some(instead), Some(given)) if wrong > right => {
            let (own, other) = first_difference(given, instead);
            wrong_result(format!("prints {own} in place of {other}"))
        }
        (None, Some(given)) if wrong == Fit::Whole || wrong == Fit::Part && reference.is_none() => {
            wrong_result(format!("prints {}", quoted(&values(given))))
        }
        // The report may complain of the rest too, in words that were not understood.
        (Some(given), _) if right > wrong && reference.is_none() && !accounts_for(given, printed) => {
            Some(Outcome::InvalidResult {
                error: format!(
                    "it prints {}, of which only {} is known to be right",
                    quoted(&values(printed)),
                    quoted(&values(given))
                ),
            })
        }
        _ if right > wrong => None,
        (None, _) if reference.is_some() && wrong == Fit::Absent => None,
        (Some(instead), _) if right == Fit::Absent => Some(Outcome::InvalidResult {
            error: format!(
                "it prints {}, which is neither the expected {} nor what was reported",
                quoted(&values(printed)),
                quoted(&values(instead))
            ),
        }),
        (Some(_), _) if reference.is_some() => None,
        _ => Some(Outcome::InvalidResult {
            error: format!(
                "it prints {}, and the report does not tell whether that is right",
                quoted(&values(printed))
            ),
        }),
    }
}

/// Equal for outputs that differ only in layout.
pub fn essence(output: &str) -> String {
    crate::text::fingerprint_of(&words(output))
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Fit {
    Absent,
    Part,
    Whole,
}

fn fit(printed: &str, given: Option<&str>) -> Fit {
    let given = given.unwrap_or_default();
    // The numbers that describe a memref are not its values.
    let printed = if regex!(r"\b(rank|offset|sizes|strides)\b").is_match(given) {
        printed.into()
    } else {
        values(printed)
    };
    let (printed, given) = (words(&printed), words(given));
    match given.len() {
        0 => Fit::Absent,
        _ if printed == given => Fit::Whole,
        length if printed.windows(length).any(|part| part == given) => Fit::Part,
        _ => Fit::Absent,
    }
}

/// Whether no other value is printed. A program often prints its result, and the runner prints it again.
fn accounts_for(given: &str, printed: &str) -> bool {
    let given: HashSet<_> = words(given).into_iter().collect();
    words(&values(printed)).iter().all(|word| given.contains(word))
}

fn values(output: &str) -> Cow<'_, str> {
    regex!(r"(Unranked )?Memref base@.*?data =").replace_all(output, "")
}

/// Without brackets, commas and addresses, and with `7.000000e+00` as `7`.
fn words(output: &str) -> Vec<String> {
    let output = regex!(r"base@ = \w+").replace_all(output, "");
    let plain = |word: &str| match word.parse::<f64>() {
        // An integer may have more digits than a float holds.
        Ok(number) if word.contains(['.', 'e']) => number.to_string(),
        _ => word.to_owned(),
    };
    regex!(r"[^\s,()\[\]=]+").find_iter(&output).map(|word| plain(word.as_str())).collect()
}

fn first_difference(left: &str, right: &str) -> (String, String) {
    let lines = |text| str::lines(text).filter(|line| !line.trim().is_empty());
    let mut pairs = lines(left).zip_longest(lines(right)).map(|pair| pair.or("", ""));
    let (left, right) = pairs.find(|(left, right)| words(left) != words(right)).unwrap_or_default();
    (quoted(left), quoted(right))
}

fn quoted(text: &str) -> String {
    match text.split_whitespace().join(" ") {
        text if text.is_empty() => "nothing".into(),
        text => format!("\"{}\"", shorten(&text, QUOTED_LIMIT)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(printed: &str, reference: Option<&str>, right: &str, wrong: &str) -> String {
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let expected =
            ExpectedOutput { right: given(right), wrong: given(wrong), ..ExpectedOutput::default() };
        fault_in(printed, reference, &expected, 0)
            .map_or("right".into(), |outcome| outcome.label().to_owned())
    }

    #[test]
    fn right_takes_the_right_output_or_two_pipelines_that_agree() {
        for (printed, reference, right, wrong, expected) in [
            ("9\n", Some("7\n"), "", "", "wrong-result"),
            ("Memref base@ = 0x1 [7]", Some("Memref base@ = 0x2 [7]"), "", "", "right"),
            ("9\n", Some("9\n"), "7", "9", "wrong-result"),
            ("9\n", Some("9\n"), "", "9", "wrong-result"),
            ("5\n9\n", Some("5\n9\n"), "", "9", "invalid-result"),
            ("7\n", Some("7\n"), "", "9", "right"),
            ("7\n300\n", None, "7", "9", "invalid-result"),
            ("7\n7\n", None, "7", "9", "right"),
            ("7.000000e+00\n", None, "7", "9", "right"),
            ("%3=256\n%5=256\n", None, "%5=0", "%5=256", "wrong-result"),
            ("7\n9\n", None, "7", "9", "invalid-result"),
            ("9\n", Some("9\n"), "7", "", "invalid-result"),
            ("Memref base@ = 0x1 rank = 1 sizes = [1] data = \n[5]", None, "1", "9", "invalid-result"),
            ("Memref base@ = 0x1 rank = 1 sizes = [1] data = \n[9]", None, "1", "9", "wrong-result"),
            ("[5, 1]", None, "1", "[9, 1]", "invalid-result"),
            ("17\n", None, "7", "9", "invalid-result"),
            ("7\n", None, "", "9", "invalid-result"),
            ("9007199254740993", Some("9007199254740992"), "", "", "wrong-result"),
        ] {
            assert_eq!(judged(printed, reference, right, wrong), expected, "{printed:?}");
        }
    }
}
