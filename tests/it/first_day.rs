//! Where the outside differs from what a bot might assume: tools, tokens, limits and list archives.

use crate::channels::source_bot;
use crate::sources::{commit_mail, list_section, month};
use crate::speaking::{one_issue, witnessed};
use crate::support::bot::{Bot, FOLDER_CHANNEL};
use crate::support::builds::write_script;
use crate::support::cases::{FIXED, LIVE, body, case};
use crate::support::github::{Fault, GitHub, REPORTER};
use crate::support::repository::Repository;

#[test]
fn an_old_cmake_condemns_no_commit_and_doctor_names_it() {
    let bot = source_bot("cmake .; mkdir $OUT/bin; install runner $OUT/bin/mlir-runner", "");
    let mut repository = Repository::new(bot.path("repo"));
    (0..3).for_each(|_| {
        repository.commit("runner", "#!/bin/sh\n[ \"$1\" != a.mlir ] || kill -SEGV $$\n", "Tidy")
    });
    bot.write("reports/1.md", "It crashes: `mlir-runner a.mlir`\n```\nmodule {\n}\n```");
    let path = format!("{}:{}", bot.path("tools").display(), std::env::var("PATH").unwrap());
    let said = |command: &str| {
        let output = bot.command(&[command]).env("PATH", &path).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let too_old = "echo '  CMake 3.20.0 or higher is required.  You are running version 3.16.3'; exit 1";
    write_script(
        &bot.path("tools/cmake"),
        &format!("[ $1 = --version ] && echo cmake version 3.16.3 && exit; {too_old}"),
    );
    assert!(said("doctor").1.contains("cmake is version 3.16; install 3.20 or later"));
    let (worked, log) = said("sweep");
    assert!(!worked && log.contains("this machine cannot build it: CMake 3.20.0"), "{log}");
    assert!(log.matches("building ").count() == 1 && !log.contains("passing over"), "{log}");
    write_script(&bot.path("tools/cmake"), "echo cmake version 3.28.3");
    assert!(said("doctor").0 && said("sweep").0);
    assert!(bot.run(&["show", "1"]).contains(repository.name(2)));
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn a_403_on_a_comment_names_the_token_that_works_for_outsiders() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    bot.add_build(2, "0.12.0");
    github.fail("POST", Fault::Status(403));
    assert!(bot.fail(&["sweep"]).contains("classic token with the scope public_repo"));
    assert_eq!(bot.outbox(), "1 fixed draft");
}

#[test]
fn a_failing_list_of_comments_stops_no_import_and_loses_no_comment() {
    let github = one_issue(LIVE);
    (0..4).for_each(|_| github.fail("/issues/comments", Fault::Status(502)));
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    bot.add_build(1, "0.11.0");
    assert!(bot.fail(&["sweep"]).contains("502"));
    assert_eq!(bot.verdicts(), "1 crashes");
    github.comment(1, REPORTER, "@recheck-bot bisect");
    bot.sweep();
    assert_eq!(bot.outbox(), "1 reply draft");
}

#[test]
fn an_import_that_is_cut_short_has_judged_the_open_issues_of_every_label() {
    let github = GitHub::start();
    github.world().page_size = 2;
    for number in 1..=30 {
        github.open(number, &case(LIVE).variant(number as usize).body());
        github.edit(number, |issue| issue.closed = (number > 2).then_some("completed"));
    }
    github.edit(2, |issue| issue.labels = vec!["mlir:core".into()]);
    github.world().budget = Some((9, chrono::Utc::now() + chrono::TimeDelta::hours(2)));
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    bot.add_build(1, "0.11.0");
    assert!(bot.fail(&["sweep"]).contains("rate limit"));
    assert!(bot.verdicts().starts_with("1 crashes, 2 crashes"), "{}", bot.verdicts());
}

#[test]
fn a_list_archive_without_mailboxes_is_an_error_and_its_password_stays_secret() {
    let github = GitHub::start();
    let list = list_section(&github).replace("http://", "http://user:canary@");
    let bot = Bot::new(&format!("{list}\n{FOLDER_CHANNEL}"));
    bot.add_build(1, "0.11.0");
    for cause in ["has no mailbox", "a web page where a mailbox should be"] {
        for command in ["sweep", "doctor"] {
            let said = bot.fail(&[command]);
            assert!(said.contains(cause) && !said.contains("canary"), "{said}");
        }
        bot.run(&["dashboard", "--export", "site"]);
        let files = ["site", "data"]
            .map(|folder| walkdir::WalkDir::new(bot.path(folder)))
            .into_iter()
            .flatten()
            .flatten();
        for file in files.filter(|file| file.file_type().is_file()) {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("canary"),
                "{file:?}"
            );
        }
        github.serve(&month(0), "\n<!doctype html><title>Sign in</title>");
    }
    // A quiet list is no fault.
    github.world().files.clear();
    github.serve(&month(8), commit_mail(15, "[mlir] Tidy (#31)", "Nothing more."));
    bot.sweep();
    bot.run(&["doctor"]);
}

#[test]
fn a_gist_outlasts_the_rate_limit() {
    let github = GitHub::start();
    github.open(1, "It crashes: `mlir-opt a.mlir --canonicalize` on https://gist.github.com/someone/0123456789abcdef0123");
    github.world().gist = vec![("a.mlir".into(), case(LIVE).input)];
    (0..8).for_each(|_| github.fail("/gists/", Fault::RetryAfter(403, 3600)));
    let bot = witnessed(&github, &format!("[links]\nhosts = ['{}']", github.url));
    (0..8).for_each(|_| drop(bot.sweep()));
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[tokio::test]
async fn reports_are_read_again_when_the_extraction_code_has_changed() {
    let bot = Bot::offline("");
    bot.write("reports/1.md", body(LIVE));
    bot.add_build(1, "0.11.0");
    bot.sweep();
    // What other code of the same crate version would have left.
    let store = mlir_recheck::store::Store::open(&bot.path("data")).await.unwrap();
    let old = store.report(&"1".into()).await.unwrap().unwrap();
    assert!(store.save_report(Some(&old), &old.report, &Default::default(), old.details).await.unwrap());
    bot.sweep();
    assert_ne!(bot.verdicts(), "1 crashes");
    store.set("extracted-by", &"other code").await.unwrap();
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn a_commit_that_did_not_build_is_tried_again_once_something_is_installed() {
    let bot = source_bot(
        "CXX=their-compiler; mkdir $OUT/bin; command -v $CXX || exit 1; install runner $OUT/bin/mlir-runner",
        "",
    );
    Repository::new(bot.path("repo")).commit(
        "runner",
        "#!/bin/sh\n[ \"$1\" != a.mlir ] || kill -SEGV $$\n",
        "Start",
    );
    bot.write("reports/1.md", "It crashes: `mlir-runner a.mlir`\n```\nmodule {\n}\n```");
    let path = format!("{}:{}", bot.path("tools").display(), std::env::var("PATH").unwrap());
    let run = |command: &str| bot.command(&[command]).env("PATH", &path).output().unwrap();
    assert!(String::from_utf8(run("doctor").stdout).unwrap().contains("cannot run their-compiler"));
    run("sweep");
    assert_ne!(bot.verdicts(), "1 crashes");
    write_script(&bot.path("tools/their-compiler"), "echo version 18.1");
    assert!(run("doctor").status.success() && run("sweep").status.success());
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn a_mistyped_url_is_refused_without_its_password() {
    for url in
        ["bob:canary@127.0.0.1:9/a/", "http://bob:canary/2@127.0.0.1:9/", "htp://bob:canary@127.0.0.1:9/"]
    {
        let said = Bot::new(&format!("[mailing_list]\nurls = ['{url}']\n{FOLDER_CHANNEL}")).fail(&["sweep"]);
        assert!(said.contains("is not a valid configuration") && !said.contains("canary"), "{said}");
    }
}
