//! Failures that are no crashes, reports that are not judged, and reproducers that need a second reading.

use std::fs;

use serde_json::json;

use crate::support::bot::{AUTO, Bot, FOLDER_CHANNEL, text};
use crate::support::builds::cached;
use crate::support::cases::fixtures;
use crate::support::github::GitHub;

const LOWERING: &str = "--lower-affine --convert-arith-to-llvm --convert-func-to-llvm --reconcile-unrealized-casts | mlir-runner --entry-point-result=i32";

pub fn report(name: &str) -> String {
    fs::read_to_string(fixtures("faults").join(format!("{name}.md"))).unwrap()
}

/// LLVM 16 and 19 simplify the remainder of a negative number to 4, where it is 3.
pub fn miscompile(outputs: &str) -> String {
    let program = "func.func @main() -> i32 {\n  %one = arith.constant 1 : index\n  %unused = arith.constant 5 : i8\n  \
        %0 = affine.apply affine_map<(d0) -> (((d0 - (d0 + 3)) floordiv 4) mod 4)>(%one)\n  \
        %1 = arith.index_cast %0 : index to i32\n  return %1 : i32\n}";
    format!(
        "The result is wrong.\n```mlir\n{program}\n```\n```\nmlir-opt a.mlir --affine-simplify-structures {LOWERING}\n```\n{outputs}"
    )
}

pub fn with_second_pipeline() -> String {
    miscompile(&format!("Compare:\n```\nmlir-opt a.mlir {LOWERING}\n```"))
}

pub fn checked(body: &str, builds: &str) -> (String, serde_json::Value) {
    let bot = Bot::new("");
    bot.write("bug.md", body);
    let result = bot.json(&["check", "bug.md", "--builds", cached(builds).to_str().unwrap()]);
    (format!("{}: {}", text(&result["verdict"]), text(&result["reason"])), result)
}

#[test]
fn invalid_ir_goes_from_its_witness_to_a_comment_on_the_fix_and_one_on_its_return() {
    let github = GitHub::start();
    github.open(1, &report("invalid-ir-fixed"));
    let bot = Bot::watching(&github, &[AUTO, FOLDER_CHANNEL]);
    for (day, version, verdict) in
        [(1, "0.11.0", "1 fails"), (2, "0.12.0", "1 fixed"), (3, "0.11.0", "1 regressed")]
    {
        bot.add_build(day, version);
        bot.sweep();
        assert_eq!(bot.verdicts(), verdict);
    }
    assert_eq!(github.posted(), "1 fixed-1, 1 regressed-1");
    insta::assert_snapshot!(
        text(&bot.json(&["comments", "--all"])[0]["body"]).replace(&github.url, "https://github.com")
    );
}

#[test]
fn the_verifiers_error_may_be_quoted_without_its_place() {
    let bot = Bot::new("");
    let error = "'arith.addi' op operand #0 must be signless-integer-like";
    for quoted in [format!("It ends with `{error}`."), format!("```\n{error}\n```")] {
        bot.write(
            "bug.md",
            format!("```\nmlir-opt a.mlir --cse\n```\n```mlir\nmodule {{\n}}\n```\n{quoted}"),
        );
        let expects = &bot.json(&["extract", "bug.md"])["reproducers"][0]["expects"];
        assert_eq!(expects["valid-ir"]["error"], error);
    }
}

#[test]
fn bad_output_is_reduced_and_stays_what_it_was() {
    let bot = Bot::new("");
    let reduced = |body: &str, build: &str| {
        bot.write("bug.md", body);
        text(&bot.json(&["reduce", "bug.md", "--builds", cached(build).to_str().unwrap()])["input"])
    };
    let program = reduced(&with_second_pipeline(), "releases/19.1.7");
    assert!(!program.contains("%unused") && program.contains("mod 4"), "{program}");
    let input = reduced(&report("invalid-ir-fixed"), "asserts/0.11.0");
    let again =
        format!("It leaves invalid IR.\n```\nmlir-opt a.mlir --remove-dead-values\n```\n```\n{input}```");
    assert!(checked(&again, "asserts/0.11.0").0.ends_with("error: null operand found"), "{input}");
}

#[test]
fn what_is_not_judged_is_never_called_gone_or_outdated() {
    let stale = "```\nmlir-opt a.mlir --no-such-pass\n```\n```mlir\nmodule {\n}\n```";
    let own_error = "```\nmlir-opt a.mlir --cse\n```\n```mlir\nfunc.func @f(%x: f32) {\n  %0 = \"arith.addi\"(%x, %x) : (f32, f32) -> f32\n  return\n}\n```\n\
        ```\na.mlir:2:8: error: 'arith.addi' op operand #0 must be\n```";
    for (body, reason) in [
        (format!("It doesn't crash, but CSE misses a chance.\n{stale}"), "The report is not about a crash"),
        (format!("This is a miscompile.\n{stale}"), "A wrong result is judged only where"),
        (
            "It segfaults:\n```python\nfrom mlir import ir\nir.Module.parse('x')\n```".into(),
            "the bot does not run Python",
        ),
        (own_error.into(), "for the input and not for what a pass made of it"),
    ] {
        let (said, _) = checked(&body, "asserts/0.15.0");
        assert!(said.starts_with("not-judged: ") && said.contains(reason), "{said}");
    }
}

#[test]
fn a_second_reading_is_kept_only_where_it_fails_as_reported() {
    let (said, result) = checked(&report("trace-command-ignored"), "asserts/0.15.0");
    assert!(
        said.starts_with("crashes: ") && text(&result["command"]).ends_with("--affine-loop-fusion"),
        "{said}"
    );

    let typo =
        crate::support::cases::body(crate::support::cases::LIVE).replace("--canonicalize", "--canonicalise");
    let in_a_pipeline = typo.replace("--canonicalise", "'--pass-pipeline=builtin.module(canonicalise)'");
    for typo in [typo, in_a_pipeline] {
        let (said, result) = checked(&typo, "asserts/0.15.0");
        assert_eq!(
            (said.split(':').next(), &result["rules"]),
            (Some("crashes"), &json!(["respelt"])),
            "{said}"
        );
    }
    let (said, _) = checked(&report("misspelt-pass"), "asserts/0.15.0");
    assert!(
        said.starts_with("inconclusive: No build knows --canonicalise, so it is likely misspelt"),
        "{said}"
    );
}

#[test]
fn stale_reproducers_are_revived_or_told_why_not() {
    let (said, _) = checked(&report("no-rule-renamed-option"), "releases");
    assert!(said.starts_with("fixed: "), "{said}");
    let (said, _) = checked(&report("rewritten-then-refused"), "asserts");
    assert!(
        said.contains("expected 2 operands, but found 1. Rewritten by tosa-tile, the verifier refuses it"),
        "{said}"
    );
}

#[test]
fn an_input_steps_up_through_the_forms_that_older_builds_print() {
    // No rule knows which clause each segment of this op stood for, but LLVM 16 prints that.
    let input = r#"func.func @f() -> index {
  %threads = arith.constant 2 : i32
  "omp.parallel"(%threads) ({
    "omp.terminator"() : () -> ()
  }) {operand_segment_sizes = array<i32: 0, 1, 0, 0, 0>} : (i32) -> ()
  %zero = index.constant 0
  %seven = index.constant 7
  %0 = index.remu %seven, %zero
  return %0 : index
}"#;
    let (said, result) = checked(
        &format!("It crashes.\n```\nmlir-opt a.mlir --canonicalize\n```\n```mlir\n{input}\n```"),
        "releases",
    );
    assert!(said.starts_with("fixed: Crashed on 16.0.6"), "{said}");
    assert_eq!(result["rules"], json!(["custom-form"]));
}

#[test]
fn inputs_and_commands_are_told_apart_and_paired() {
    let bot = Bot::new("");
    let read = |name: &str| {
        let extraction =
            bot.json(&["extract", fixtures("faults").join(format!("{name}.md")).to_str().unwrap()]);
        let brief = |reproducer: &serde_json::Value| {
            let input = text(&reproducer["inputs"][0]["text"]);
            let function =
                input.lines().find(|line| line.contains('@')).unwrap().split(' ').nth(1).unwrap().to_owned();
            format!("{function} {}", reproducer["steps"][0]["flags"].as_array().unwrap().len())
        };
        extraction["reproducers"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>()
    };
    assert_eq!(read("lowered-input-wrong-command"), ["@short(%t: 1", "@long(%t: 3"]);
    assert_eq!(read("output-taken-for-input"), ["@keep(%x: 1"]);
    assert_eq!(read("inline-command-over-lines"), ["@pick(%a: 3"]);
}

#[test]
fn a_test_of_the_repository_is_fetched_once() {
    let github = GitHub::start();
    let path = "mlir/test/Transforms/canonicalize.mlir";
    github.open(1, &report("input-is-in-tree-test"));
    github.world().contents.insert(path.into(), "func.func private @then()\n".into());
    let bot = Bot::watching(&github, &["[links]", FOLDER_CHANNEL]);
    bot.add_build(2, "0.15.0");
    let input = || {
        bot.sweep();
        text(&bot.json(&["show", "1"])["reproducers"][0]["inputs"][0]["text"])
    };
    assert_eq!(input(), "func.func private @then()\n");
    github.world().contents.insert(path.into(), "func.func private @now()\n".into());
    github.comment(1, "someone", "Any news?");
    assert_eq!(input(), "func.func private @then()\n");
}

#[test]
fn a_further_pipeline_or_program_is_judged_by_what_belongs_to_it() {
    let bot = Bot::new("");
    let extracted = |body: &str, comment: &str| {
        let report = json!({ "number": 1, "title": "Wrong result", "body": body, "comments": [{ "author": { "login": "b" }, "body": comment }] });
        bot.write("bug.json", report.to_string());
        bot.json(&["extract", "bug.json"])
    };
    let body = miscompile("It prints 4 instead of 3.");
    let pipeline =
        extracted(&body, &format!("Also with:\n```\nmlir-opt a.mlir --canonicalize {LOWERING}\n```"));
    assert_eq!(pipeline["guesses"][0]["reproducer"]["expects"]["output"]["right"], "3");
    let other = "This one is miscompiled too:\n```mlir\nfunc.func @main() -> i32 {\n  %0 = arith.constant 3 : i32\n  return %0 : i32\n}\n```";
    assert_eq!(extracted(&body, other).to_string().matches("\"right\":\"3\"").count(), 1);
    let unverified =
        "It leaves invalid IR.\n```\nmlir-opt a.mlir --cse --verify-each=0\n```\n```mlir\nmodule {\n}\n```";
    assert_eq!(extracted(unverified, "Thanks.")["reproducers"][0]["steps"][0]["flags"], json!(["--cse"]));
}

#[test]
fn a_crash_of_mlir_tblgen_is_run_on_its_tablegen_input() {
    let endless =
        "class Shape;\nclass Deep<int n> : Shape { int rank = Deep<!add(n, 1)>.rank; }\ndef Top : Deep<0>;";
    let body = format!("It segfaults: `mlir-tblgen --gen-op-decls ops.td`\n```tablegen\n{endless}\n```");
    let (said, _) = checked(&body, "releases/22.1.8");
    assert!(said.starts_with("crashes: "), "{said}");
}

#[test]
fn extract_names_each_kind_of_failure() {
    let bot = Bot::new("");
    for (body, failure) in [
        (with_second_pipeline(), "a wrong result"),
        ("`mlir-opt a.mlir --cse` crashes.\n```\nmodule {\n}\n```".into(), "a crash"),
        (
            "`mlir-opt a.mlir --cse` is slow.\n```\nmodule {\n}\n```".into(),
            "none found. The report is not about",
        ),
    ] {
        bot.write("bug.md", body);
        let said = bot.run(&["extract", "bug.md"]);
        assert!(said.contains(&format!("Reported failure: {failure}")), "{said}");
    }
}
