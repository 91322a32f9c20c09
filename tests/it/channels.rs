//! Each kind of channel, and bisection over them.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use crate::support::bot::{AUTO, Bot, FOLDER_CHANNEL, RELEASE_CHANNEL, text};
use crate::support::builds::{self, ASSERTS, cached, write_script};
use crate::support::cases::{self, FIXED, LIVE, body};
use crate::support::github::{GitHub, Served, commit};
use crate::support::repository::{Repository, day};

pub fn source_bot(build: &str, more: &str) -> Bot {
    Bot::new(&format!(
        "[reports]\n[[channel]]\nkind = 'source'\ngit = 'repo'\nsince = 2026-01-01\nbuild = '''{build}'''\n{more}"
    ))
}

#[test]
fn twenty_reports_are_bisected_over_64_builds_fetching_none_twice() {
    const ARRIVALS: [usize; 5] = [0, 11, 30, 37, 58];
    let recipe = format!(
        "git rev-parse HEAD >> ../fetched; ln -s {}/$(cat version)/bin $OUT/bin",
        cached("asserts").display()
    );
    let bot = source_bot(&recipe, "builds_per_sweep = 64");
    let mut repository = Repository::new(bot.path("repo"));
    for index in 0..64 {
        repository.commit(
            "version",
            ASSERTS[ARRIVALS.partition_point(|&arrival| arrival <= index) - 1],
            "Change",
        );
    }
    let arrival = |version: &str| ARRIVALS[ASSERTS.iter().position(|known| *known == version).unwrap()];
    let changing = cases::all()
        .into_iter()
        .filter(|case| case.reverts_to.is_none() && (case.first_good.is_some() || case.first_bad.is_some()));
    let cases = changing.take(20).collect_vec();
    assert_eq!(cases.len(), 20);
    for (number, case) in cases.iter().enumerate() {
        let filed = format!("{}T12:00:00Z", day(arrival(case.first_crash()) + number % 5));
        bot.write(
            &format!("reports/{}.json", case.name),
            json!({ "body": case.body(), "createdAt": filed }).to_string(),
        );
    }
    bot.sweep();
    for case in &cases {
        let shown = bot.json(&["show", &case.name]);
        let edge = arrival(case.first_good.as_ref().or(case.first_bad.as_ref()).unwrap());
        assert_eq!(
            (&shown["range"]["before"], &shown["range"]["after"]),
            (&json!(repository.name(edge - 1)), &json!(repository.name(edge))),
            "{}",
            case.name
        );
        assert!(shown["history"].as_array().unwrap().len() <= 8, "{}: {}", case.name, shown["history"]);
    }
    let fetched = fs::read_to_string(bot.path("data/builds/source/fetched")).unwrap();
    assert!(fetched.lines().all_unique(), "{fetched}");
}

const TOY: &str = r#"
#include <stdio.h>
#include <string.h>
#include "fold.h"
int main(int argc, char **argv) {
  char text[4096] = "";
  if (argv[1][0] == '-') return puts("Optimized build with assertions.") < 0;
  fread(text, 1, sizeof text - 1, fopen(argv[1], "r"));
  if (strstr(text, "arith.divsi")) fold(0);
  return puts(strstr(text, "0x2a") ? "recheck.smoke = 42" : text) < 0;
}
"#;

#[test]
fn a_source_channel_proves_the_commit_and_steps_over_one_that_does_not_build() {
    let sound = "void fold(int divisor) {}";
    let buggy = "void fold(int divisor) {\n  if (!divisor) fputs(\"fold.h:1: void fold(int): Assertion `divisor' failed.\\n#0 0x1 fold(int) fold.h:1:1\\n\", stderr), __builtin_abort();\n}";
    let bot = source_bot(
        "test -z \"$GITHUB_TOKEN\"; mkdir $OUT/bin; cc main.c -o $OUT/bin/mlir-opt",
        "builds_per_sweep = 20",
    );
    let mut repository = Repository::new(bot.path("repo"));
    fs::write(bot.path("repo/main.c"), TOY).unwrap();
    let mut grow = |changes: &[(&str, &str)]| {
        changes.iter().for_each(|(code, message)| repository.commit("fold.h", code, message));
        bot.sweep();
        let shown = bot.json(&["show", "7"]);
        let commit = &shown["likely_commit"];
        format!("{}: {}, proven: {}", text(&shown["verdict"]), text(&commit["title"]), commit["proven"])
    };
    let report = "`mlir-opt a.mlir`\n```\nmodule {\n  arith.divsi\n}\n```\n```\nfold.h:1: void fold(int): Assertion `divisor' failed.\n```";
    bot.write(
        "reports/7.json",
        json!({ "body": report, "createdAt": format!("{}T12:00:00Z", day(4)) }).to_string(),
    );
    assert_eq!(
        grow(&[
            (sound, "Start"),
            (sound, "Tidy"),
            (sound, "Tidy"),
            (buggy, "Add the folder"),
            (buggy, "Tidy")
        ]),
        "crashes: Add the folder, proven: true"
    );
    assert_eq!(
        grow(&[
            (buggy, "Tidy"),
            (buggy, "Tidy"),
            ("syntax error", "Break the build"),
            (buggy, "Mend it"),
            (sound, "Guard the folder"),
            (sound, "Tidy")
        ]),
        "fixed: Guard the folder, proven: true"
    );
    assert_eq!(
        grow(&[(sound, "Tidy"), (buggy, "Drop the guard"), (buggy, "Tidy")]),
        "regressed: Drop the guard, proven: true"
    );
    // Next to a commit that does not build, either of the two may be the one.
    assert_eq!(
        grow(&[("syntax error", "Guard it, badly"), (sound, "Mend it\n\nFixes #7")]),
        "fixed: Mend it, proven: false"
    );
    assert_eq!(bot.json(&["show", "7"])["range"]["adjacent"], false);
}

#[test]
fn a_wheel_index_serves_real_iree_builds() {
    let index = GitHub::start();
    let mut page = String::new();
    for version in ["3.14.0", "3.13.0"] {
        let wheel = fs::read_dir(cached(&format!("iree/{version}")))
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .find(|path| path.extension() == Some("whl".as_ref()))
            .unwrap();
        let name = wheel.file_name().unwrap().to_str().unwrap().to_owned();
        page += &format!(
            "<a href=\"../files/{name}#{}\">{name}</a><a href='iree_base_runtime-{version}-linux_x86_64.whl'>x</a>",
            builds::digest(&wheel).replace(':', "=")
        );
        index.world().files.insert(format!("/files/{name}"), Served::File(wheel));
    }
    index.serve("/pip/links.html", page);
    // The first channel has no iree-opt, so the report goes to the second.
    let bot = Bot::new(&format!(
        "[reports]\n{FOLDER_CHANNEL}[[channel]]\nkind = 'wheel-index'\nurl = '{}/pip/links.html'",
        index.url
    ));
    bot.add_build(1, "0.15.0");
    bot.write("reports/1.md", body("iree-specialize-index-matmul"));
    bot.write("reports/2.md", body(LIVE));
    bot.sweep();
    let shown = bot.json(&["show", "1"]);
    assert_eq!([&shown["verdict"], &shown["first_good"], &shown["channel"]], ["fixed", "3.14.0", "wheels"]);
    assert_eq!(bot.json(&["show", "2"])["channel"], "local");
}

#[test]
fn a_nightly_that_fails_its_smoke_test_changes_nothing() {
    let github = GitHub::start();
    github.open(1, &body(FIXED));
    let bot = Bot::watching(&github, &[AUTO, RELEASE_CHANNEL]);
    github.publish(1, "0.11.0");
    bot.sweep();
    // It exits with 0 whatever it is given, which would make every crash look fixed.
    let digest = builds::zip(&bot.path("hollow.whl"), &[("x/bin/mlir-opt".into(), b"#!/bin/sh\n".into())]);
    github.publish_file(2, bot.path("hollow.whl"), &digest);
    let said = String::from_utf8(bot.output(&["sweep"]).stderr).unwrap();
    assert!(said.contains("fails its smoke test"), "{said}");
    github.take_requests();
    bot.sweep();
    assert!(
        github.take_requests().iter().all(|request| !request.line.contains("/download/")),
        "it is not fetched again"
    );
    assert_eq!((bot.verdicts().as_str(), bot.outbox().as_str()), ("1 crashes", ""));
}

#[test]
fn the_archive_stays_under_its_cap_keeps_the_witness_and_outlasts_upstream() {
    let github = GitHub::start();
    github.open(1, &body(FIXED));
    let bot = Bot::watching(&github, &["[archive]\nmax_size = '750 MB'", RELEASE_CHANNEL]);
    for (day, version) in (1..).zip(["0.11.0", "0.12.0", "0.12.0", "0.12.0"]) {
        github.world().assets.clear();
        github.publish(day, version);
        bot.sweep();
    }
    let on_disk = fs::read_dir(bot.path("data/builds/nightly"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    assert_eq!(
        on_disk.map(|entry| entry.file_name().to_str().unwrap()[..8].to_owned()).sorted().collect_vec(),
        ["20260101", "20260103", "20260104"]
    );
    github.open(2, &body(cases::ALSO_FIXED));
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 fixed, 2 fixed");
}

#[test]
fn an_old_commit_built_again_later_is_no_regression() {
    let github = GitHub::start();
    github.open(1, &body(FIXED));
    let bot = Bot::watching(&github, &[AUTO, RELEASE_CHANNEL]);
    github.publish(2, "0.12.0");
    github.publish(1, "0.11.0");
    {
        let mut world = github.world();
        let name = world.assets[1].0.clone();
        let renamed = name.replace("20260101", "20260109");
        world.assets[1].0.clone_from(&renamed);
        let file = world.files[&format!("/objects/{name}")].clone();
        world.files.insert(format!("/download/{renamed}"), file);
    }
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 fixed");
}

#[test]
fn the_likely_commit_is_the_one_that_touches_the_crashing_function() {
    let github = GitHub::start();
    github.open(1, &body(FIXED));
    let change = |title: &str, file: &str, function: &str| {
        (title.to_owned(), vec![(file.to_owned(), format!("@@ -1,2 +1,3 @@ {function}\n+x"))])
    };
    github.world().commits.extend([
        (13, change("[mlir] Tidy attributes", "mlir/lib/IR/BuiltinAttributes.cpp", "void print() {")),
        (
            17,
            change(
                "[mlir][arith] Check the shape (#55)",
                "mlir/lib/Dialect/Arith/IR/ArithOps.cpp",
                "OpFoldResult arith::SubIOp::fold(FoldAdaptor adaptor) {",
            ),
        ),
    ]);
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    let checked = bot.json(&["check", "1"]);
    assert_eq!(
        (&checked["likely_commit"]["commit"], &checked["likely_commit"]["proven"]),
        (&json!(commit(17)), &json!(false))
    );
    assert!(bot.run(&["check", "#1"]).contains("likely c0017"));
    assert!(!bot.path("data/recheck.db").exists());
}

#[test]
fn a_single_build_that_is_rebuilt_in_place_keeps_its_history() {
    let bot = Bot::new("[reports]\n[[channel]]\nkind = 'folder'\npath = 'mine'");
    bot.write("reports/1.md", body(FIXED));
    for version in ["0.11.0", "0.12.0"] {
        let _ = fs::remove_dir_all(bot.path("mine"));
        write_script(&bot.path("mine/bin/unrelated"), "");
        std::os::unix::fs::symlink(
            builds::asserts(version).join("bin/mlir-opt"),
            bot.path("mine/bin/mlir-opt"),
        )
        .unwrap();
        std::os::unix::fs::symlink(
            builds::asserts(version).join("bin/catalyst"),
            bot.path("mine/bin/catalyst"),
        )
        .unwrap();
        bot.sweep();
    }
    let shown = bot.json(&["show", "1"]);
    assert_eq!(
        (&shown["verdict"], &shown["range"]["confirmed"]),
        (&json!("fixed"), &json!(false)),
        "the old build is gone and cannot confirm it"
    );
    assert!(text(&shown["signature"]).ends_with("SubIOp::fold"));
}
