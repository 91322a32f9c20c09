//! No job waits for another, and every wait on the outside ends.

use std::net::TcpListener;
use std::time::Instant;

use crate::speaking::{SHORT_TIMEOUT, one_issue, witnessed};
use crate::support::bot::{AUTO, Bot, FOLDER_CHANNEL, RELEASE_CHANNEL, eventually};
use crate::support::builds;
use crate::support::cases::{FIXED, LIVE, body};
use crate::support::github::{Fault, REPORTER};
use crate::support::repository::Repository;
use crate::support::servers::{dashboard_url, get};

/// Nothing here ends within the test's life, so a comment that waited for any of it would never come.
#[test]
fn a_fix_is_told_beside_a_build_that_never_ends_and_50_hanging_reproducers() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    let hanging = |index| {
        format!(
            "```\n$ cat hangs{index}.mlir\nfunc.func @f{index}() {{\n  return\n}}\n$ mlir-opt hangs{index}.mlir --canonicalize\n```\n"
        )
    };
    github.open(2, &format!("These crash.\n{}", (0..50).map(hanging).collect::<String>()));
    bot.add_staged_build(2, "0.12.0", "[[ $* == *hangs* ]] && sleep 3600");
    Repository::new(bot.path("repo")).commit("file", "", "Start");
    let endless = "[[channel]]\nkind = 'source'\ngit = 'repo'\nsince = 2026-01-01\nbuild = 'sleep 3600'";
    bot.configure(&github, &[AUTO, "[dashboard]\nlisten = '127.0.0.1:0'", FOLDER_CHANNEL, endless]);

    let (started, mut running) = (Instant::now(), bot.start("run", &["run"]));
    eventually("the fix is told", || github.posted() == "1 fixed-1");
    eprintln!("the comment took {:.1?}", started.elapsed());
    assert_eq!(bot.json(&["show", "2"])["reproducers"].as_array().unwrap().len(), 50);
    let url = dashboard_url(&running);
    eventually("the dashboard shows the work", || {
        let page = get(&url).1;
        page.contains("compiling ") && page.contains("running ")
    });
    assert!(running.terminate().success());
}

#[test]
fn a_stalled_git_remote_is_given_up_on() {
    let (github, silent) = (one_issue(LIVE), TcpListener::bind("127.0.0.1:0").unwrap());
    let remote = format!("http://user:canary@{}/repo.git", silent.local_addr().unwrap());
    let source = format!("[[channel]]\nkind = 'source'\ngit = '{remote}'\ntimeout = '2s'\nbuild = 'true'");
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL, &source]);
    bot.add_build(1, "0.11.0");
    let said = bot.fail(&["sweep"]);
    assert!(
        said.contains("git fetch failed: it ran past its timeout of 2 s") && !said.contains("canary"),
        "{said}"
    );
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn an_answer_that_drips_is_cut_off() {
    let github = one_issue(LIVE);
    github.publish(1, "0.11.0");
    github.fail("/labels", Fault::Drip);
    github.fail("/objects/", Fault::Drip);
    let bot = Bot::watching(&github, &[SHORT_TIMEOUT, "[archive]\ntimeout = '1s'", RELEASE_CHANNEL]);
    let said = bot.fail(&["sweep"]);
    assert!(said.contains("the answer came too slowly") && said.contains("trying again"), "{said}");
    bot.configure(&github, &[RELEASE_CHANNEL]);
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn pages_that_lead_in_a_circle_are_an_error() {
    for list in ["/labels", "state=open"] {
        let github = one_issue(LIVE);
        (0..10).for_each(|_| github.fail(list, Fault::LinkToItself));
        let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
        bot.add_build(1, "0.11.0");
        assert!(bot.fail(&["sweep"]).contains("lead in a circle"));
        github.world().faults.clear();
        bot.sweep();
        assert_eq!(bot.verdicts(), "1 crashes");
    }
}

#[test]
fn a_report_that_is_edited_while_it_runs_never_gets_the_old_texts_verdict() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    bot.add_staged_build(2, "0.12.0", "grep -qs subi *.mlir && sleep 2");
    let config = std::fs::read_to_string(bot.path("config.toml")).unwrap();
    bot.write(
        "config.toml",
        format!("schedule = '* * * * * *'\n{config}[dashboard]\nlisten = '127.0.0.1:0'"),
    );
    let running = bot.start("run", &["run"]);
    let health = format!("{}/healthz", dashboard_url(&running).trim_end_matches('/'));
    eventually("it runs", || get(&health).1.contains("running "));
    github.edit(1, |issue| issue.body = Some(body(LIVE)));
    eventually("the new text has its verdict", || {
        let shown = bot.json(&["show", "1"]);
        shown["verdict"] == "crashes" && shown.to_string().contains("xori")
    });
    assert!(!running.log().contains("#1 fixed") && github.posted().is_empty(), "{}", running.log());
}

#[test]
fn one_404_or_408_while_sending_loses_no_comment() {
    for (request, status) in [("POST", 404), ("POST", 408), ("GET /repos/llvm/llvm-project/issues/1", 404)] {
        let github = one_issue(FIXED);
        let bot = witnessed(&github, "");
        bot.add_build(2, "0.12.0");
        github.fail(request, Fault::Status(status));
        let said = bot.fail(&["sweep"]);
        assert!(!said.contains("public_repo"), "{said}");
        assert_eq!(bot.outbox(), "1 fixed queued");
        bot.sweep();
        assert_eq!((bot.verdicts(), github.posted()), ("1 fixed".into(), "1 fixed-1".into()));
    }
}

#[test]
fn a_comment_that_arrives_after_its_504_is_not_posted_again() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    bot.add_build(2, "0.12.0");
    github.fail("POST", Fault::ArriveLate(5));
    bot.fail(&["sweep"]);
    bot.sweep();
    assert_eq!((github.posted(), bot.outbox()), ("1 fixed-1".into(), "1 fixed sent".into()));
    assert_eq!(github.take_requests().iter().filter(|request| request.line.starts_with("POST")).count(), 1);
}

#[test]
fn with_another_apps_token_a_lost_reply_doubles_nothing() {
    let github = one_issue(FIXED);
    github.world().token = "ghs_of_an_app".into();
    let bot = Bot::watching(&github, &[SHORT_TIMEOUT, "token_file = 'token'", AUTO, FOLDER_CHANNEL]);
    bot.write("token", "ghs_of_an_app");
    bot.add_build(1, "0.11.0");
    bot.sweep();
    bot.add_build(2, "0.12.0");
    github.fail("POST", Fault::DropReply);
    bot.fail(&["sweep"]);
    bot.sweep();
    assert_eq!((github.world().comments.len(), bot.outbox().as_str()), (1, "1 fixed sent"));
}

#[test]
fn a_narrower_range_keeps_what_a_person_has_added() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    bot.add_build(9, "0.12.0");
    bot.sweep();
    github.world().comments[0].body.insert_str(0, "Checked by a maintainer.\r\n\r\n");
    bot.add_build(5, "0.12.0");
    bot.sweep();
    let [comment] = github.bot_comments().try_into().unwrap();
    assert!(
        comment.body.starts_with("Checked by a maintainer.") && comment.body.contains("`night-5`"),
        "{}",
        comment.body
    );
}

#[test]
fn an_issue_that_is_no_valid_json_or_cannot_be_read_stops_no_other() {
    let github = one_issue(FIXED);
    github.open(2, &format!("HALF {}", body(LIVE)));
    github.open(3, "A question.");
    github.world().spoil =
        vec![("HALF".into(), r"\ud83d".into()), ("\"[mlir] Report 3\"".into(), "7".into())];
    let bot = witnessed(&github, "");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    assert_eq!((bot.verdicts(), github.posted()), ("1 fixed, 2 crashes".into(), "1 fixed-1".into()));
}

#[test]
fn a_change_that_is_dated_in_the_future_hides_no_later_one() {
    let github = one_issue(LIVE);
    github.comment(1, REPORTER, "More");
    let future = chrono::Utc::now() + chrono::TimeDelta::hours(5);
    github.world().issues.get_mut(&1).unwrap().updated_at = future;
    github.world().comments[0].updated_at = future;
    let bot = witnessed(&github, "");
    github.open(2, &body(LIVE));
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 crashes, 2 crashes");
}

#[test]
fn a_build_that_failed_its_smoke_test_is_used_once_it_is_mended() {
    let bot = Bot::offline("");
    bot.write("reports/1.md", body(FIXED));
    bot.add_build(1, "0.11.0");
    bot.add_staged_build(2, "0.12.0", "");
    let chmod = |mode| {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(mode);
        std::fs::set_permissions(bot.path("builds/night-2/bin/mlir-opt"), mode).unwrap();
    };
    chmod(0o644);
    builds::link(&bot.path("builds"), "night-3", "0.12.0", "date = 2026-01-03");
    let fixed_by = || {
        bot.sweep();
        bot.json(&["show", "1"])["range"].to_string()
    };
    assert!(fixed_by().contains("night-3"));
    chmod(0o755);
    assert!(fixed_by().contains("night-2"));
}

#[test]
fn a_run_that_is_both_broken_and_slow_does_not_keep_a_sweep_going() {
    let bot = Bot::offline("");
    builds::write_script(
        &bot.path("builds/1/bin/mlir-runner"),
        "[ \"$1\" != a.mlir ] || { sleep 2.2; exit 127; }",
    );
    bot.write("reports/1.md", "It crashes: `mlir-runner a.mlir`\n```\nmodule {\n}\n```");
    let mut running = bot.start("sweep", &["sweep"]);
    eventually("the sweep ends", || running.child.try_wait().unwrap().is_some());
    assert_eq!(bot.verdicts(), "1 inconclusive");
}

#[test]
fn a_post_that_may_have_arrived_counts_towards_the_daily_cap() {
    let github = one_issue(FIXED);
    (2..=3).for_each(|number| github.open(number, &body(FIXED)));
    let bot = witnessed(&github, "per_day = 1");
    (0..3).for_each(|_| github.fail("POST", Fault::DropReply));
    bot.add_build(2, "0.12.0");
    bot.fail(&["sweep"]);
    assert_eq!(github.bot_comments().len(), 1);
}
