//! Reports as people write them, to reproducers.

use std::fs;

use itertools::Itertools;
use mlir_recheck::intake::extract::extract;
use mlir_recheck::intake::sources::{Item, file};
use mlir_recheck::model::{Extraction, Remark, Report, Summary};
use proptest::prelude::*;
use serde_json::Value;

use crate::support::bot::{Bot, text};
use crate::support::cases::fixtures;

fn read(bytes: &[u8], name: &str) -> anyhow::Result<Extraction> {
    let items = file::parse(bytes, name, "llvm/llvm-project")?;
    Ok(extract(items.iter().find_map(Item::report).unwrap_or(&Report::default())))
}

/// Each fixture's name, content and right extraction.
fn reports() -> Vec<(String, Vec<u8>, Value)> {
    let paths = fs::read_dir(fixtures("reports"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() != "expected");
    let expected = |path: &std::path::Path| {
        serde_json::from_slice(&fs::read(path.with_extension("expected")).unwrap()).unwrap()
    };
    paths
        .sorted()
        .map(|path| {
            (
                path.file_name().unwrap().to_str().unwrap().to_owned(),
                fs::read(&path).unwrap(),
                expected(&path),
            )
        })
        .collect()
}

/// Reproducers without their dashes, indentation, blank lines and comments.
fn essence(reproducers: &Value) -> Vec<(Vec<String>, Vec<String>)> {
    let list = |value: &Value| value.as_array().cloned().unwrap();
    let step = |step: &Value| {
        format!(
            "{} {}",
            text(&step["tool"]),
            list(&step["flags"]).iter().map(|flag| text(flag).trim_start_matches('-').to_owned()).join(" ")
        )
    };
    let input = |input: &Value| {
        text(input.get("text").unwrap_or(input))
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("//"))
            .join("\n")
    };
    list(reproducers)
        .iter()
        .map(|one| {
            (
                list(&one["steps"]).iter().map(step).collect(),
                list(&one["inputs"]).iter().map(input).sorted().collect(),
            )
        })
        .sorted()
        .collect()
}

#[test]
fn every_layout_is_read_exactly() {
    let reports = reports();
    assert!(reports.len() >= 70);
    for (name, bytes, expected) in reports {
        let extraction = read(&bytes, &name).unwrap();
        assert_eq!(
            essence(&serde_json::to_value(&extraction.reproducers).unwrap()),
            essence(&expected["reproducers"]),
            "{name}"
        );
        let crash = serde_json::to_value(extraction.crashes.first()).unwrap();
        assert_eq!(crash["kind"], expected["crash"]["kind"], "{name}");
        assert!(text(&crash["text"]).contains(&text(&expected["crash"]["text"])), "{name}: {crash}");
        assert_eq!(extraction.missing.is_some(), extraction.reproducers.is_empty(), "{name}");
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    for (name, bytes, _) in reports() {
        let clean = String::from_utf8(bytes).unwrap().replace("\r\n", "\n");
        let utf16 = [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let mut variants = vec![
            clean.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{clean}").into_bytes(),
            clean.replace('\n', "  \n").into_bytes(),
            format!("\n\n{clean}\n\n").into_bytes(),
            utf16,
        ];
        if name.ends_with(".md") {
            variants.push([clean.as_bytes(), b"\n\nGr\xfc\xdfe\n"].concat());
        }
        let expected = read(clean.as_bytes(), &name).unwrap();
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(read(variant, &name).unwrap(), expected, "{name}, variant {index}");
        }
    }
}

const IR: &str = "```\nfunc.func @a() {\n  return\n}\n```\n";
const OTHER_IR: &str = "```\nfunc.func @b() {\n  return\n}\n```\n";

/// Each reproducer as its command and its first function.
fn found(body: &str, comments: &[(&str, &str)]) -> Vec<String> {
    let remarks = comments
        .iter()
        .map(|(author, body)| Remark { author: (*author).into(), body: (*body).into(), ..Remark::default() })
        .collect();
    let report = Report {
        summary: Summary { author: "reporter".into(), ..Summary::default() },
        body: body.into(),
        remarks,
        ..Report::default()
    };
    let function = |text: &str| text.split('@').nth(1).unwrap().split('(').next().unwrap().to_owned();
    extract(&report)
        .reproducers
        .iter()
        .map(|reproducer| format!("{} @{}", reproducer.command(), function(&reproducer.inputs[0].text)))
        .collect()
}

#[test]
fn comments_complete_correct_and_add_but_quotations_and_bots_do_not() {
    let body = format!("It crashes: `mlir-opt a.mlir --cse`\n{IR}");
    let complete = format!("Reduced, with `mlir-opt b.mlir --sccp`:\n{OTHER_IR}");
    let (first, second) = ("mlir-opt a.mlir --cse @a", "mlir-opt b.mlir --sccp @b");
    assert_eq!(
        found(&body, &[("reporter", &format!("Sorry, wrong file. It should be:\n{OTHER_IR}"))]),
        ["mlir-opt a.mlir --cse @b"]
    );
    assert_eq!(
        found(&body, &[("reporter", "Typo: I meant `mlir-opt a.mlir --inline`")]),
        ["mlir-opt a.mlir --inline @a"]
    );
    assert_eq!(
        found(&body, &[("stranger", &format!("It should be:\n{OTHER_IR}"))]),
        [first, "mlir-opt a.mlir --cse @b"]
    );
    assert_eq!(found(&body, &[("stranger", &complete)]), [first, second]);
    assert_eq!(
        found(&body, &[("stranger", &complete.lines().map(|line| format!("> {line}")).join("\n"))]),
        [first]
    );
    assert_eq!(
        found(
            &body,
            &[
                ("llvmorg-github-actions[bot]", &complete),
                ("me", &format!("{complete}<!-- mlir-recheck:fixed-1 -->"))
            ]
        ),
        [first]
    );
}

#[test]
fn commands_chained_through_a_file_become_a_pipe() {
    let body =
        format!("{IR}```\nmlir-opt a.mlir --cse -o b.mlir\nmlir-translate --mlir-to-llvmir b.mlir\n```");
    assert_eq!(found(&body, &[]), ["mlir-opt a.mlir --cse | mlir-translate --mlir-to-llvmir @a"]);
}

#[test]
fn where_nothing_can_be_run_it_says_what_is_missing() {
    for (name, expected) in [
        ("none-ir-without-any-command.md", "has IR but no command"),
        ("none-trace-only.html", "runs mlir-opt but does not give stage2.mlir"),
        ("none-input-only-as-attachment.md", "big.mlir.txt was not fetched"),
        ("none-nfc-commit-mail.txt", "not about a crash"),
    ] {
        let missing =
            read(&fs::read(fixtures("reports").join(name)).unwrap(), name).unwrap().missing.unwrap();
        assert!(missing.contains(expected), "{missing}");
    }
}

#[test]
fn a_file_that_is_no_report_is_refused_by_name() {
    let bot = Bot::new("");
    fs::File::create(bot.path("huge.md")).unwrap().set_len(1 << 40).unwrap();
    bot.write("cut.json", "{\"body\": \"abc");
    bot.write("other.json", "{\"title\": \"only\"}");
    bot.write("picture.md", [0; 100]);
    for (name, cause) in [
        ("huge.md", "larger than the limit of 8.0 MiB"),
        ("cut.json", "not valid JSON"),
        ("other.json", "missing field `body`"),
        ("picture.md", "not text"),
        ("absent.md", "is not a file"),
    ] {
        let said = bot.fail(&["extract", name]);
        assert!(said.contains(name) && said.contains(cause), "{said}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// `PROPTEST_CASES=500000` turns this into a fuzz run.
    #[test]
    fn damaged_reports_cause_no_panic_and_no_unsafe_name(
        picks in prop::collection::vec(any::<prop::sample::Index>(), 2),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<prop::sample::Index>(), 0..200usize, "(```|\n|é|–|\"|'|\\\\|[({<>})|#%@:/ ]|\\.\\./|\\PC){0,4}"), 1..12),
    ) {
        static REPORTS: std::sync::LazyLock<Vec<(String, Vec<u8>, Value)>> = std::sync::LazyLock::new(reports);
        let (name, mut bytes, _) = picks[0].get(&REPORTS).clone();
        let donor = &picks[1].get(&REPORTS).1;
        for (at, from, length, noise) in edits {
            let (at, from) = (at.index(bytes.len() + 1), from.index(donor.len()));
            let spliced = donor[from..].iter().take(length * (length % 2)).copied().chain(noise.bytes());
            bytes.splice(at..bytes.len().min(at + length % 7), spliced);
        }
        for reproducer in read(&bytes, &name).map(|extraction| extraction.reproducers).unwrap_or_default() {
            prop_assert!(!reproducer.steps.is_empty() && !reproducer.inputs.is_empty());
            prop_assert!(reproducer.inputs.iter().all(|input| !input.name.contains('/') && !input.name.starts_with(['.', '-'])));
            prop_assert!(reproducer.steps.iter().all(|step| !step.tool.contains('/')));
        }
    }
}
