//! Rewrite rules, on real builds.

use mlir_recheck::rewrite::Rules;
use serde_json::json;

use crate::support::bot::{Bot, text};
use crate::support::builds::{self, cached};
use crate::support::cases::{Case, FIXED, LIVE, body, case, stale_body};

#[test]
fn every_rule_mends_its_example() {
    let (bot, rules) = (Bot::new(""), Rules::load(None).unwrap());
    let mut failures = vec![];
    for (name, example) in rules.examples() {
        let example = example.unwrap_or_else(|| panic!("rule {name} has no example"));
        let tool = if example.on.starts_with("iree") { "iree-opt" } else { "mlir-opt" };
        let input = if example.input.is_empty() { "module {\n}\n" } else { &example.input };
        // A report from the future needs no confirming runs.
        let body = format!(
            "```\n{tool} a.mlir {}\n```\n```\n{input}```",
            shell_words::join(&example.flags).replace("'|'", "|")
        );
        bot.write("example.json", json!({ "body": body, "createdAt": "2999-01-01T00:00:00Z" }).to_string());
        let checked = bot.json(&["check", "example.json", "--builds", cached(&example.on).to_str().unwrap()]);
        let applied = checked["rules"].as_array().is_some_and(|rules| rules.contains(&name.into()));
        if !applied || checked["history"][0]["detail"] != "exits with status 0" {
            failures.push(format!("{name}: {} after {}", checked["history"][0]["detail"], checked["rules"]));
        }
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn a_users_rule_revives_a_report_that_was_outdated() {
    let bot = Bot::offline("rules = 'mine.toml'");
    bot.write("mine.toml", "");
    bot.write("reports/1.md", stale_body());
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 outdated");

    bot.write("mine.toml", "[[rule]]\nname = 'mine'\nwhen = 'finalizing-bufferize'\npasses = [['finalizing-bufferize', '${0|nonsense}']]");
    assert!(bot.fail(&["sweep"]).contains("in rule \"mine\": there is no filter \"nonsense\""));
    bot.write("mine.toml", "\u{feff}[[rule]]\r\nname = 'mine'\r\nwhen = 'finalizing-bufferize'\r\nflags = [[',finalizing-bufferize', '']]");
    bot.sweep();
    let shown = bot.json(&["show", "1"]);
    assert_eq!((&shown["verdict"], &shown["updated"]), (&json!("crashes"), &json!(true)));
    assert!(text(&shown["diff"]).contains("+mlir-opt input.mlir --inline=default-pipeline=canonicalize\n"));
}

#[test]
fn a_rewrite_that_removes_the_trigger_proves_no_fix() {
    let bot = Bot::offline("rules = 'mine.toml'");
    bot.write(
        "mine.toml",
        "[[rule]]\nname = 'careless'\nwhen = 'finalizing-bufferize'\npasses = [['.*', 'symbol-dce']]",
    );
    bot.write("bug.md", stale_body());
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    let checked = bot.json(&["check", "bug.md"]);
    assert_eq!(checked["verdict"], "outdated");
    assert!(text(&checked["reason"]).contains("does not fail on night-1 either"), "{checked}");
}

#[test]
fn the_generic_form_mends_what_no_rule_knows() {
    let bot = Bot::offline("");
    let stale = concat!(
        "func.func @old(%x: f32, %sums: vector<32xf32>) {\n",
        "  %0 = amdgpu.mfma %x * %x + %sums {m = 32 : i32, n = 32 : i32, k = 1 : i32, blocks = 2 : i32}\n",
        "    blgp = none : f32, f32, vector<32xf32>\n  return\n}\n"
    );
    bot.write("bug.md", body(LIVE).replace(&case(LIVE).input, &format!("{stale}{}", case(LIVE).input)));
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.15.0");
    let checked = bot.json(&["check", "bug.md"]);
    assert_eq!(
        (&checked["verdict"], &checked["rules"]),
        (&json!("crashes"), &json!(["generic-form"])),
        "{checked}"
    );
}

#[test]
fn a_crash_that_goes_with_the_repair_of_its_input_is_rejected() {
    let bot = Bot::offline("rules = 'mine.toml'");
    let rule = "[[rule]]\nname = 'stride'\nwhen = 'stride values'\ninput = [['stride = array<i64: 0, 0>', 'stride = array<i64: 1, 1>']]";
    bot.write("bug.md", body(crate::support::cases::REJECTED));
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    for (repairs, expected) in [(false, "outdated"), (true, "rejected: rewritten")] {
        bot.write("mine.toml", format!("{rule}\nrepairs = {repairs}"));
        assert_eq!(bot.judged(&["check", "bug.md"]), expected);
    }
}

/// What `check` says of a report on these releases.
fn on_releases(versions: &[&str], command: &str, input: &str) -> String {
    let bot = Bot::offline("");
    for version in versions {
        builds::link_any(&bot.path("builds"), version, &format!("releases/{version}"), "");
    }
    bot.write("bug.md", format!("It crashes.\n```\nmlir-opt a.mlir {command}\n```\n```mlir\n{input}\n```"));
    let checked = bot.json(&["check", "bug.md"]);
    format!("{} {}: {}", text(&checked["verdict"]), checked["doubts"], text(&checked["reason"]))
}

#[test]
fn a_crash_of_a_pass_that_a_rule_drops_is_not_fixed() {
    let input = "func.func @count(%n: index) {\n  affine.for %i = 0 to %n {\n  }\n  return\n}";
    let said = on_releases(&["16.0.6", "22.1.8"], "--buffer-deallocation", input);
    assert!(said.starts_with("outdated") && said.ends_with("does not fail on 16.0.6 either"), "{said}");
    // The witness does not know the new name of the second pass, so nothing shows what the first had to do with it.
    let said = on_releases(&["16.0.6", "22.1.8"], "--buffer-deallocation --convert-memref-to-llvm", input);
    assert!(said.starts_with("outdated"), "{said}");
}

#[test]
fn a_cut_down_reproducer_answers_for_a_stale_one_only_if_that_was_seen_to_run() {
    let input = "func.func @rest() -> index {\n  %zero = index.constant 0\n  \
        %0 = index.remu %zero, %zero\n  return %0 : index\n}";
    let said = |versions| on_releases(versions, "--launch-func-to-vulkan --canonicalize", input);
    let seen = said(&["16.0.6", "19.1.7", "22.1.8"]);
    assert!(seen.starts_with("fixed") && seen.contains("\"rewritten\""), "{seen}");
    let unseen = said(&["16.0.6", "22.1.8"]);
    assert!(unseen.starts_with("outdated"), "{unseen}");
}

#[test]
fn a_run_without_assertions_does_not_clear_what_was_cut_away() {
    let bot = Bot::offline("");
    let both = Case {
        flags: vec!["--canonicalize".into(), "--launch-func-to-vulkan".into()],
        input: case(FIXED).input + &case(LIVE).input.replace('@', "@other_"),
        ..case(FIXED)
    };
    bot.write("bug.md", both.body());
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.15.0");
    builds::link_any(&bot.path("releases"), "19.1.7", "releases/19.1.7", "");
    assert_eq!(bot.judged(&["check", "bug.md", "--builds", "builds", "--builds", "releases"]), "outdated");
}

#[test]
fn a_witness_is_not_forgotten_for_a_reprint_that_it_cannot_load() {
    let input = r#"#all = affine_map<(i) -> (i)>
func @mixed(%t: tensor<?xf32>, %m: memref<?xf32>) {
  linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel"]}
    ins(%t : tensor<?xf32>) outs(%m : memref<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}"#;
    let said = on_releases(&["14.0.6", "16.0.6", "22.1.8"], "--linalg-fuse-elementwise-ops", input);
    assert!(said.contains("14.0.6") && !said.contains("no-witness"), "{said}");
}

#[test]
fn the_reason_gives_the_error_at_which_the_rules_ended() {
    let said =
        on_releases(&["22.1.8"], "--convert-scf-to-std --convert-std-to-llvm --linalg-tile", "module {\n}");
    assert!(said.ends_with("it still does not: Unknown command line argument '--linalg-tile'."), "{said}");
}
