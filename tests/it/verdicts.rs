//! Verdicts: on real builds for the measured histories, and as a pure function for the rows that those cannot stage.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use mlir_recheck::model::{Abilities, Answer, Build, Crash, CrashKind, Finding, Limit, Outcome, Verdict};
use mlir_recheck::verdict::{History, Subject, combine, judge};
use proptest::prelude::*;
use serde_json::json;

use crate::support::bot::{Bot, text};
use crate::support::builds::{self, ASSERTS, write_script};
use crate::support::cases::{self, FIXED, body};

#[test]
fn every_measured_history_gets_its_verdict_range_and_group() {
    let (mut faults, mut signatures) = (vec![], vec![]);
    let cases = cases::all();
    let (bot, reverted) = (Bot::offline(""), Bot::offline(""));
    for case in &cases {
        let filed = ASSERTS.iter().position(|version| *version == case.first_crash()).unwrap() + 1;
        let issue = json!({ "body": case.body(), "createdAt": format!("2026-01-{filed:02}T12:00:00Z") });
        (if case.reverts_to.is_some() { &reverted } else { &bot })
            .write(&format!("reports/{}.json", case.name), issue.to_string());
    }
    for (day, version) in (1..).zip(ASSERTS) {
        for bot in [&bot, &reverted] {
            builds::link(&bot.path("builds"), version, version, &format!("date = 2026-01-{day:02}"));
        }
    }
    builds::link(&reverted.path("builds"), "99.0", "0.11.0", "date = 2026-12-31");
    for bot in [&bot, &reverted] {
        bot.sweep();
        for row in bot.json(&["list"]).as_array().unwrap() {
            let case = cases::case(&text(&row["id"]));
            let edges_fit = [(&case.first_good, "first_good"), (&case.first_bad, "first_bad")]
                .iter()
                .all(|(edge, key)| edge.as_ref().is_none_or(|edge| row[key] == **edge));
            let honest_update =
                case.class != "outdated" || row["verdict"] == "outdated" || row["updated"] == true;
            if !case.accept.contains(&text(&row["verdict"])) || !edges_fit || !honest_update {
                faults.push(row.to_string());
            }
            signatures.push((case.bug, text(&row["signature"])));
        }
    }
    assert_eq!((faults, signatures.len()), (vec![], cases.len()));
    for [(bug, signature), (other_bug, other)] in
        signatures.iter().filter(|(bug, _)| bug.is_some()).array_combinations()
    {
        assert_eq!(bug == other_bug, signature == other, "{signature} and {other}");
    }
    assert_eq!(bot.run(&["list", "--duplicates"]).matches("from-elements-poison").count(), 3);
}

#[test]
fn one_crash_in_ten_is_not_fixed() {
    let bot = Bot::offline("");
    bot.write("bug.md", body(FIXED));
    bot.add_build(1, "0.11.0");
    // Runs share nothing, so chance is all that can make one differ. Ten clean runs in a row have odds of 1 in 60,000.
    let tool = "[[ $1 == input.mlir ]] && ((SRANDOM % 3)) && kill -SEGV $$; exec \"${0%/*}/catalyst\" --tool=opt --cse \"$@\"";
    write_script(&bot.path("builds/night-2/bin/mlir-opt"), tool);
    builds::copy(&builds::asserts("0.12.0").join("bin/catalyst"), &bot.path("builds/night-2/bin"));
    for _ in 0..5 {
        let verdict = text(&bot.json(&["check", "bug.md"])["verdict"]);
        assert!(["flaky", "crashes-differently"].contains(&verdict.as_str()), "{verdict}");
    }
}

#[test]
fn a_build_without_the_tool_or_the_test_passes_cannot_tell() {
    let bot = Bot::offline("");
    bot.add_build(1, "0.15.0");
    for (command, lacked) in [
        ("mlir-translate --mlir-to-llvmir", "mlir-translate"),
        ("mlir-opt --test-loop-fusion", "test passes"),
    ] {
        bot.write("bug.md", format!("Crashes: `{command} a.mlir`\n```\nmodule {{\n}}\n```"));
        let checked = bot.json(&["check", "bug.md"]);
        assert!(
            checked["verdict"] == "inconclusive" && text(&checked["reason"]).contains(lacked),
            "{checked}"
        );
    }
}

#[test]
fn flags_that_change_what_an_exit_status_means_are_seen_through() {
    let bot = Bot::offline("");
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    let stale_chunk = "func.func @f() {\n  tosa.fully_connected\n}\n// -----\n";
    for (name, flag, prefix, verdict) in [
        (cases::LIVE, "--mlir-pass-pipeline-crash-reproducer=r.mlir", "", "crashes"),
        (cases::REJECTED, "--verify-diagnostics", "", "rejected"),
        (FIXED, "--split-input-file", "module {\n}\n// -----\n", "fixed"),
        (FIXED, "--split-input-file", stale_chunk, "outdated"),
    ] {
        let mut case = cases::case(name);
        case.flags.push(flag.into());
        case.input.insert_str(0, prefix);
        bot.write("bug.md", case.body());
        assert_eq!(bot.json(&["check", "bug.md"])["verdict"], verdict, "{flag}");
    }
}

fn crash(kind: CrashKind, site: &str) -> Crash {
    Crash { frames: vec![site.into()], ..Crash::new(kind, site) }
}

/// One letter for each build's outcome. `A` is the reported crash and `B` another.
fn judged(outcomes: &str, reported: CrashKind, assertions: bool) -> Finding {
    let error = || "e".to_owned();
    let seen =
        if reported == CrashKind::Assertion && assertions { CrashKind::Assertion } else { CrashKind::Signal };
    let answer = |letter| {
        let outcome = match letter {
            'A' | 'f' => Outcome::Crash { crash: crash(seen, "a"), step: 0 },
            'B' => Outcome::Crash { crash: crash(seen, "b"), step: 0 },
            '.' => Outcome::Ran { diagnostic: None, step: 0 },
            'd' => Outcome::Ran { diagnostic: Some(error()), step: 0 },
            'r' => Outcome::Refused { error: error() },
            'o' => Outcome::DoesNotLoad { error: error() },
            'i' => Outcome::InvalidResult { error: error() },
            't' => Outcome::Timeout,
            'm' => Outcome::OverLimit { limit: Limit::Memory },
            _ => Outcome::Broken { error: error() },
        };
        let failures = if letter == 'f' { 3 } else { 10 * u32::from(outcome.is_failure()) };
        Arc::new(Answer { runs: 10, failures, ..Answer::once(outcome) })
    };
    let abilities = Some(Abilities { assertions, ..Abilities::default() });
    let builds = (0..outcomes.len())
        .map(|index| Build {
            name: index.to_string(),
            abilities: abilities.clone(),
            available: true,
            ..Build::default()
        })
        .collect_vec();
    let answers: BTreeMap<_, _> = outcomes.chars().map(answer).enumerate().collect();
    let subject = Subject { reported: vec![crash(reported, "a")], ..Subject::default() };
    let history = History { subject: &subject, builds: &builds, answers: &answers };
    judge(&history).into_finding(&history)
}

#[test]
fn each_row_of_the_table() {
    use CrashKind::{Assertion, Hang, Sanitizer, Signal};
    for (outcomes, reported, assertions, expected) in [
        ("A..A", Assertion, true, "regressed 3"),
        ("A.fA", Assertion, true, "regressed 2"),
        ("A.B", Assertion, true, "crashes-differently"),
        ("AoA", Assertion, true, "crashes"),
        ("A.A", Assertion, false, "crashes"),
        ("Af", Signal, true, "flaky"),
        (".dAA!", Signal, true, "crashes 2"),
        (".BA", Signal, true, "crashes 2"),
        ("At", Signal, true, "hangs"),
        ("Ao", Signal, true, "outdated"),
        ("Ai", Signal, true, "inconclusive"),
        ("Am", Signal, true, "inconclusive"),
        ("!", Signal, true, "inconclusive"),
        ("A.", Assertion, false, "inconclusive"),
        ("dd", Assertion, false, "inconclusive"),
        ("A.", Sanitizer, true, "inconclusive"),
        ("B.", Assertion, true, "not-reproduced"),
        ("t.", Signal, true, "not-reproduced"),
        ("Ar", Assertion, false, "rejected 1"),
        ("Ad", Assertion, false, "fixed 1"),
        ("ABo..", Signal, true, "fixed 3"),
        ("A.A.", Signal, true, "fixed 3"),
        ("tt.", Hang, true, "fixed 2"),
    ] {
        let finding = judged(outcomes, reported, assertions);
        let summary = [Some(finding.verdict.to_string()), finding.first_good, finding.first_bad]
            .into_iter()
            .flatten()
            .join(" ");
        assert_eq!(summary, expected, "{outcomes}: {}", finding.reason);
    }
}

#[test]
fn a_crash_that_only_sometimes_showed_needs_more_clean_runs() {
    assert!(judged("A.", CrashKind::Signal, true).change.unwrap().confirmed);
    assert!(!judged("f.", CrashKind::Signal, true).change.unwrap().confirmed);
}

#[test]
fn several_reproducers_take_the_first_row_that_any_has() {
    let finding =
        combine(["A.", "Ao", "Ar"].map(|outcomes| judged(outcomes, CrashKind::Signal, true)).into()).unwrap();
    assert_eq!((finding.verdict, finding.reproducer), (Verdict::Outdated, 1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_fix_needs_a_witness_and_a_good_newest_build(outcomes in "[ABf.droitm!]{1,8}") {
        let finding = judged(&outcomes, CrashKind::Assertion, true);
        let answered = outcomes.replace('!', "");
        prop_assert_eq!(finding.verdict.is_resolved(), answered.contains(['A', 'f']) && answered.ends_with(['.', 'd', 'r']));
        if let Some(first_good) = finding.first_good {
            prop_assert!(!outcomes[first_good.parse::<usize>().unwrap()..].contains(['A', 'B', 'f', 't']));
        }
    }
}

#[test]
fn functions_that_the_build_does_not_export_are_named() {
    let bot = Bot::offline("");
    bot.add_build(1, "0.15.0");
    bot.write("bug.md", body("generic-atomic-yields-argument"));
    let signature = text(&bot.json(&["check", "bug.md"])["signature"]);
    assert!(signature.ends_with(" in GenericAtomicRMWOpLowering::matchAndRewrite"), "{signature}");
}

#[test]
fn a_chunk_may_begin_with_a_comment_that_looks_like_a_split_marker() {
    let (bot, build) = (Bot::new(""), builds::cached("iree/3.14.0"));
    let input = "// --- Second case ---\nmodule {\n}\n";
    bot.write("bug.md", format!("Crashes: `iree-opt --split-input-file a.mlir`\n```mlir\n{input}```"));
    let checked = bot.json(&["check", "bug.md", "--builds", build.to_str().unwrap()]);
    assert_eq!(checked["verdict"], "not-reproduced");
}
