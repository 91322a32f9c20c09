//! The commands as a newcomer meets them.

use serde_json::json;

use crate::speaking::one_issue;
use crate::support::bot::{Bot, FOLDER_CHANNEL, text};
use crate::support::builds;
use crate::support::cases::{FIXED, LIVE, body};

#[test]
fn doctor_passes_a_good_setup_and_says_how_to_mend_a_bad_one() {
    let github = one_issue(LIVE);
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    assert!(
        bot.fail(&["doctor"]).contains("FAIL channel local: it has no builds; each needs a folder NAME/bin/")
    );
    bot.add_build(1, "0.15.0");
    assert!(bot.run(&["doctor"]).contains("mlir-opt, with assertions, without test passes"));
    github.world().token = "another".into();
    for command in ["doctor", "sweep"] {
        assert!(bot.fail(&[command]).contains("put a valid token into GITHUB_TOKEN"));
    }
    bot.write("config.toml", "[github]\nlabel = ['mlir']");
    let said = bot.fail(&["doctor"]);
    assert!(said.contains("line 2") && said.contains("unknown field `label`, expected one of"), "{said}");
}

#[test]
fn commands_say_what_they_lack() {
    let bot = Bot::offline("");
    bot.write("bug.md", body(LIVE));
    assert!(bot.fail(&["list"]).contains("run `mlir-recheck sweep` first"));
    assert!(bot.fail(&["check", "bug.md"]).contains("found no builds"));
    assert!(bot.fail(&["sweep", "--config", "absent.toml"]).contains("cannot read absent.toml"));
    bot.add_build(1, "0.15.0");
    bot.write("builds/night-1/build.toml", "date = 'yesterday'");
    assert!(bot.fail(&["check", "bug.md"]).contains("write it as 2026-01-31"));
    std::fs::remove_file(bot.path("config.toml")).unwrap();
    assert!(bot.fail(&["check", "bug.md"]).contains("Give --builds DIR"));
    assert_eq!(
        bot.json(&["check", "bug.md", "--builds", builds::asserts("0.15.0").to_str().unwrap()])["verdict"],
        "crashes"
    );
}

#[test]
fn list_filters_and_show_saves_a_reproducer_that_runs() {
    let bot = Bot::offline("");
    let recently = chrono::Utc::now().to_rfc3339();
    for (number, name, label, updated) in [
        (1, FIXED, "mlir", "2026-01-01T00:00:00Z"),
        (2, LIVE, "mlir:arith", "2026-01-01T00:00:00Z"),
        (3, LIVE, "mlir", &recently),
    ] {
        let issue = json!({ "number": number, "title": "\u{1b}[2J", "body": body(name), "labels": [{ "name": label }], "createdAt": "2026-01-01T00:00:00Z", "updatedAt": updated });
        bot.write(&format!("reports/{number}.json"), issue.to_string());
    }
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    let listed = |filter: &[&str]| {
        bot.json(&[&["list"], filter].concat())
            .as_array()
            .unwrap()
            .iter()
            .map(|row| text(&row["id"]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(listed(&[]), "3 2 1");
    assert_eq!(listed(&["--verdict", "Fixed,rejected"]), "1");
    assert_eq!(listed(&["--label", "MLIR:*"]), "2");
    assert_eq!(listed(&["--verdict", "crashes", "--quiet-for", "30d"]), "2");
    assert_eq!(listed(&["--older-than", "100y"]), "");
    assert_eq!(listed(&["--duplicates"]), "2 3");
    assert!(!bot.run(&["list"]).contains('\u{1b}'));

    assert!(
        bot.run(&["show", "#2", "--save", "out"]).contains("cd out && mlir-opt input.mlir --canonicalize")
    );
    let path = format!("{}:/usr/bin:/bin", builds::asserts("0.12.0").join("bin").display());
    let rerun = std::process::Command::new("sh")
        .arg(bot.path("out/run-reproducer.sh"))
        .env("PATH", path)
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&rerun.stderr).contains("type must have static shape"));
    assert!(bot.fail(&["show", "1", "--save", "out"]).contains("already exists"));

    std::fs::remove_file(bot.path("reports/3.json")).unwrap();
    bot.sweep();
    assert_eq!(listed(&[]), "2 1");
}
