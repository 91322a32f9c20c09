//! From a GitHub issue to a comment, with builds from the release.

use crate::support::bot::{AUTO, Bot, FOLDER_CHANNEL, RELEASE_CHANNEL, eventually};
use crate::support::cases::{ALSO_FIXED, FIXED, LIVE, body, stale_body};
use crate::support::github::{GitHub, TOKEN};

fn four_issues() -> GitHub {
    let github = GitHub::start();
    github.world().page_size = 2;
    for (number, body) in
        [(1, body(FIXED)), (2, body(ALSO_FIXED)), (3, body(LIVE)), (4, stale_body()), (5, body(FIXED))]
    {
        github.open(number, &body);
    }
    github.edit(3, |issue| issue.labels = vec!["mlir:arith".into(), "crash".into()]);
    github.edit(5, |issue| issue.labels = vec!["clang".into()]);
    github
}

#[test]
fn a_fix_and_a_regression_each_get_exactly_one_comment() {
    let github = four_issues();
    let bot = Bot::watching(&github, &[AUTO, RELEASE_CHANNEL]);
    github.publish(1, "0.11.0");
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 crashes, 2 crashes, 3 crashes, 4 crashes");

    github.edit(2, |issue| issue.closed = Some("completed"));
    github
        .world()
        .commits
        .insert(15, ("[mlir][arith] Guard the subi folder (#90)\n\nFixes #1".into(), vec![]));
    github.publish(2, "0.12.0");
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 fixed, 2 fixed, 3 crashes, 4 outdated");
    assert_eq!(github.posted(), "1 fixed-1");

    github.edit(1, |issue| (issue.closed, issue.locked) = (Some("completed"), true));
    github.publish(3, "0.11.0");
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 regressed, 2 regressed, 3 crashes, 4 crashes");
    assert_eq!(github.posted(), "1 fixed-1, 2 regressed-1");
    let [fixed, regressed] = github.bot_comments().try_into().unwrap();
    insta::assert_snapshot!(
        format!("{}\n\n----\n\n{}", fixed.body, regressed.body).replace(&github.url, "https://github.com")
    );

    let requests = github.take_requests();
    let downloads: Vec<_> = requests.iter().filter(|request| request.line.contains("/objects/")).collect();
    assert_eq!(downloads.len(), 3);
    assert!(downloads.iter().all(|download| download.authorization.is_none()));

    // The first takes in the bot's own comment.
    bot.sweep();
    github.take_requests();
    assert_eq!(bot.sweep()["answers"], 0);
    let statuses: Vec<_> = github.take_requests().iter().map(|request| request.status).collect();
    assert_eq!(statuses, [304; 3], "a quiet poll costs no rate limit");
    assert_eq!(github.posted(), "1 fixed-1, 2 regressed-1");
}

#[test]
fn the_default_mode_never_writes_until_a_person_sends_a_draft() {
    let github = four_issues();
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    for (day, version) in [(1, "0.11.0"), (2, "0.12.0")] {
        bot.add_build(day, version);
        bot.sweep();
    }
    bot.sweep();
    assert_eq!(bot.outbox(), "1 fixed draft, 2 fixed draft");
    assert!(github.take_requests().iter().all(|request| request.line.starts_with("GET ")));

    let [first, second] =
        ["1", "2"].map(|report| bot.json(&["show", report])["comments"][0]["id"].to_string());
    bot.run(&["comments", "send", &first]);
    bot.run(&["comments", "drop", &second]);
    assert!(bot.fail(&["comments", "send", &first]).contains("already sent"));
    bot.configure(&github, &[AUTO, FOLDER_CHANNEL]);
    bot.add_build(3, "0.13.0");
    bot.sweep();
    assert_eq!(bot.outbox(), "1 fixed sent, 2 fixed dropped");
    assert_eq!(github.posted(), "1 fixed-1");
}

#[test]
fn a_new_build_runs_each_reproducer_once_and_no_old_build_again() {
    let github = GitHub::start();
    (1..=3).for_each(|number| {
        github.open(number, &crate::support::cases::case(LIVE).variant(number as usize).body())
    });
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    bot.add_build(1, "0.11.0");
    assert_eq!(bot.sweep()["answers"], 3);
    bot.add_build(2, "0.12.0");
    github.comment(1, "someone", "Still there?");
    assert_eq!(bot.sweep()["answers"], 3);
    github.edit(2, |issue| issue.body = Some(body(FIXED)));
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 crashes, 2 fixed, 3 crashes");
}

#[test]
fn run_sweeps_on_its_schedule_stops_on_sigterm_and_leaks_no_token() {
    let github = four_issues();
    let bot = Bot::new(&format!(
        "schedule = '* * * * * *'\n[github]\napi_url = '{}'\n{AUTO}{FOLDER_CHANNEL}",
        github.url
    ));
    bot.add_build(1, "0.11.0");
    let log = bot.path("run.log");
    let child = bot
        .command(&["run"])
        .env("RUST_LOG", "trace")
        .stderr(std::fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let mut running = crate::support::bot::Running { child, log };
    eventually("the first sweep is done", || running.log().contains("sweep done"));
    assert!(bot.fail(&["sweep"]).contains("already working"));
    bot.add_build(2, "0.12.0");
    eventually("both fixes are announced", || github.posted() == "1 fixed-1, 2 fixed-1");
    assert!(running.terminate().success());

    for file in
        walkdir::WalkDir::new(bot.path("")).into_iter().flatten().filter(|file| file.file_type().is_file())
    {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(TOKEN),
            "{file:?} holds the token"
        );
    }
}
