//! Verdicts on real builds.

use itertools::Itertools;
use serde_json::json;

use crate::support::bot::{Bot, text};
use crate::support::builds::{self, ASSERTS};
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
