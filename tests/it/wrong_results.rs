//! Programs that print the wrong thing, on real runners.

use crate::support::bot::{AUTO, Bot, FOLDER_CHANNEL, text};
use crate::support::builds;
use crate::support::github::GitHub;
use crate::symptoms::{checked, miscompile, report, with_second_pipeline};

const HOISTING: &str = "--affine-loop-invariant-code-motion";
const LOWERING: &str = "--lower-affine --convert-scf-to-cf --finalize-memref-to-llvm --convert-func-to-llvm \
    --reconcile-unrealized-casts | mlir-runner --entry-point-result=i32";

/// It returns 7, and 9 where the store is hoisted out of a loop that never runs. `nine` defines that value there.
fn never_stores(nine: &str) -> String {
    format!(
        "```mlir
func.func @f(%t: tensor<1xi32>) -> i32 {{
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %m = memref.alloca() : memref<1xi32>
  affine.store %seven, %m[0] : memref<1xi32>
  affine.for %i = 0 to 0 {{
    %nine = {nine}
    affine.store %nine, %m[0] : memref<1xi32>
  }}
  %x = affine.load %m[0] : memref<1xi32>
  return %x : i32
}}
func.func @main() -> i32 {{
  %nine = arith.constant 9 : i32
  %t = tensor.from_elements %nine : tensor<1xi32>
  %y = call @f(%t) : (tensor<1xi32>) -> i32
  return %y : i32
}}
```"
    )
}

fn command(passes: &str) -> String {
    format!("```\nmlir-opt a.mlir {passes} {LOWERING}\n```")
}

#[test]
fn a_wrong_result_goes_from_its_witness_to_a_comment() {
    let github = GitHub::start();
    github.open(1, &with_second_pipeline());
    github.open(2, &miscompile("It prints 4 instead of 3."));
    let bot = Bot::watching(&github, &[AUTO, FOLDER_CHANNEL]);
    for (day, version, verdicts) in [(1, "19.1.7", "1 fails, 2 fails"), (2, "22.1.8", "1 fixed, 2 fixed")] {
        builds::link_any(
            &bot.path("builds"),
            version,
            &format!("releases/{version}"),
            &format!("date = 2026-02-0{day}"),
        );
        bot.sweep();
        assert_eq!(bot.verdicts(), verdicts);
    }
    assert_eq!(bot.judged(&["show", "1"]), "fixed: no-assertions");
    let comments = bot.json(&["comments"]);
    let draft = comments.as_array().unwrap().iter().find(|comment| comment["report"] == "1").unwrap();
    bot.run(&["comments", "send", &draft["id"].to_string()]);
    assert_eq!(github.posted(), "1 fixed-1");
    insta::assert_snapshot!(text(&draft["body"]));
}

#[test]
fn a_program_is_fixed_only_where_it_prints_what_is_right() {
    for (body, expected) in [
        (
            report("wrong-output-live"),
            "fails: Gives a wrong result on 22.1.8: prints \"9\" where the other pipeline prints \"7\"",
        ),
        (
            miscompile("It prints 4 instead of 2."),
            "inconclusive: 22.1.8 gives no clear result: it prints \"3\", which is neither the expected \"2\"",
        ),
        (
            miscompile(
                "The fold is wrong, as in:\n```\nfunc.func @main() -> i32 {\n  %0 = arith.constant 4 : i32\n  return %0 : i32\n}\n```\nSo it prints 4 instead of 3.",
            ),
            "not-judged",
        ),
        (miscompile(""), "not-judged: The report gives neither a second pipeline"),
    ] {
        let (said, _) = checked(&body, "releases/22.1.8");
        assert!(said.starts_with(expected), "{said}");
    }
}

#[test]
fn a_second_pipeline_may_be_given_in_words() {
    let plain = |words: &str| miscompile("").replace("--affine-simplify-structures ", "") + words;
    let differs = "fails: Gives a wrong result on 19.1.7: prints \"4\" where the other pipeline prints \"3\"";
    for (body, expected) in [
        (miscompile("Without `--affine-simplify-structures` the result is right."), differs),
        (miscompile("It prints 4. If I remove the pass -affine-simplify-structures, I get 3."), differs),
        (plain("With `--affine-simplify-structures` added it prints something else."), differs),
        (plain("It prints 3. Adding --affine-simplify-structures, I get 4."), differs),
        (
            miscompile("If I drop `affine-simplify-structures` from the pipeline, the result is right."),
            differs,
        ),
        (miscompile("It incorrectly prints 4. Adding `--cse` gives the same result."), "fails: "),
        (miscompile("The result is wrong even without `--affine-simplify-structures`."), "not-judged"),
        (
            plain("With `--affine-simplify-structures` added after `--lower-affine` it prints 4."),
            "not-reproduced",
        ),
        (miscompile("Without `--lower-affine` it gives an error."), "not-judged"),
        (miscompile("Adding `--canonicalize` gives the right result."), "not-judged"),
    ] {
        let (said, _) = checked(&body, "releases/19.1.7");
        assert!(said.starts_with(expected), "{said}\n{body}");
    }
}

#[test]
fn a_program_that_cannot_be_run_to_its_end_is_not_fixed() {
    let calling = "func.func private @gone()\nfunc.func @main() -> i32 {\n  call @gone() : () -> ()";
    let without_a_function =
        miscompile("It prints 4 instead of 3.").replace("func.func @main() -> i32 {", calling);
    let (said, _) = checked(&without_a_function, "releases/22.1.8");
    assert!(said.starts_with("outdated: ") && said.ends_with("Symbols not found: [ gone ]"), "{said}");

    let with_another_type = miscompile("It prints 4 instead of 3.").replace("result=i32", "result=f32");
    let (said, _) = checked(&with_another_type, "releases/22.1.8");
    assert!(said.starts_with("inconclusive: 22.1.8 stops before the program has printed"), "{said}");
}

#[test]
fn a_live_miscompile_is_found_behind_passes_that_no_longer_exist() {
    let program = never_stores("arith.constant 9 : i32");
    let old = "--tensor-bufferize --func-bufferize --finalizing-bufferize --buffer-deallocation";
    let body = format!(
        "The results differ.\n{program}\n{}\n{}",
        command(old),
        command(&format!("{HOISTING} {old}"))
    );
    let (said, _) = checked(&body, "releases/22.1.8");
    assert_eq!(
        said,
        "fails: Gives a wrong result on 22.1.8: prints \"9\" where the other pipeline prints \"7\""
    );
}

#[test]
fn two_pipelines_that_come_to_agree_on_the_wrong_output_are_no_fix() {
    // LLVM 19 hoists this only once it is canonicalized, and LLVM 22 always.
    let program =
        never_stores("scf.execute_region -> i32 { %v = arith.constant 9 : i32 scf.yield %v : i32 }");
    let command =
        command(&format!("--one-shot-bufferize=bufferize-function-boundaries --canonicalize {HOISTING}"));
    for (words, expected) in [
        ("It incorrectly prints 9. Without `--canonicalize` the result is right.", "fails: "),
        ("Without `--canonicalize` the result is right.", "inconclusive: 22.1.8 prints from both pipelines"),
    ] {
        let (said, _) = checked(&format!("The result is wrong.\n{program}\n{command}\n{words}"), "releases");
        assert!(said.starts_with(expected), "{said}");
    }
}

#[test]
fn a_rewrite_that_takes_the_miscompile_out_of_the_shorter_pipeline_is_no_fix() {
    let program = never_stores("tensor.extract %t[%c0] : tensor<1xi32>");
    let faulty = format!("--func-bufferize {HOISTING} --tensor-bufferize --finalizing-bufferize");
    let (shorter, longer) = (command(&faulty), command(&format!("--tensor-bufferize {faulty}")));
    let body = format!("The results differ.\n{program}\n{shorter}\n{longer}\nIt prints 9 instead of 7.");
    let (said, _) = checked(&body, "releases");
    assert!(said.starts_with("outdated: ") && said.ends_with("does not fail on 19.1.7 either"), "{said}");
}

#[test]
fn a_second_program_that_is_still_wrong_keeps_the_report_open() {
    let first = miscompile("It prints 4 instead of 3.");
    let second = never_stores("arith.constant 9 : i32");
    let its_command = command(&format!("--one-shot-bufferize=bufferize-function-boundaries {HOISTING}"));
    let with_its_own = format!("{first}\n\nCase 2:\n{second}\n{its_command}\nIt prints 9 instead of 7.");
    let (said, _) = checked(&with_its_own, "releases");
    assert!(said.starts_with("fails: "), "{said}");

    for words in ["This one gives a wrong result too:", "With a loop the output is 9, expected 7:"] {
        let (said, result) = checked(&format!("{first}\n\n{words}\n{second}"), "releases");
        assert!(result["doubts"].as_array().unwrap().contains(&"input-not-run".into()), "{said}");
    }
}

#[test]
fn extract_names_a_reference_only_where_there_is_one() {
    let bot = Bot::new("");
    let over_lines = "It crashes.\n```mlir\nmodule {\n}\n```\n```\nmlir-opt a.mlir --pass-pipeline='builtin.module(\n  cse)'\n```";
    for (body, references) in [(over_lines.to_owned(), 0), (with_second_pipeline(), 1)] {
        bot.write("bug.md", body);
        let shown = bot.run(&["extract", "bug.md"]);
        assert_eq!(shown.matches("This must print the same:").count(), references, "{shown}");
    }
}
