//! Commands in comments.

use crate::speaking::{one_issue, witnessed};
use crate::support::bot::{Bot, FOLDER_CHANNEL};
use crate::support::cases::{FIXED, LIVE, case};
use crate::support::github::{BOT, GitHub, REPORTER};

fn answers(github: &GitHub) -> Vec<String> {
    github.bot_comments().into_iter().map(|comment| comment.body).collect()
}

#[test]
fn each_command_is_answered_once() {
    let github = GitHub::start();
    let mut padded = case(FIXED);
    padded.input += "func.func @unrelated(%x: i32) -> i32 {\n  return %x : i32\n}\n";
    github.open(1, &padded.body());
    github.world().roles.insert("triager".into(), "triage");
    let bot = witnessed(&github, "");
    github.comment(1, REPORTER, &format!("@{BOT} mute"));
    bot.add_build(2, "0.12.0");
    for command in
        ["Thanks!\r\n\r\n@Recheck-Bot: Recheck", "@recheck-bot bisect", "@recheck-bot please reduce"]
    {
        github.comment(1, "triager", command);
    }
    bot.sweep();
    bot.sweep();
    insta::assert_snapshot!(answers(&github).join("\n\n----\n\n").replace(&github.url, "https://github.com"));
    assert!(!github.posted().contains("fixed"), "it is muted");

    github.comment(1, REPORTER, &format!("@{BOT} unmute"));
    bot.sweep();
    assert!(github.posted().starts_with("1 fixed-1, ") && answers(&github).len() == 6, "{}", github.posted());
}

#[test]
fn strangers_quotations_and_code_give_no_commands() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    github.comment(1, "stranger", "@recheck-bot mute");
    github.comment(
        1,
        "stranger",
        &format!("@recheck-bot use\n\nA better reproducer:\n{}", case(LIVE).body()),
    );
    for text in [
        "> @recheck-bot mute",
        "`@recheck-bot mute`",
        "```\n@recheck-bot mute\n```",
        "Try @recheck-bot mute",
        "@recheck-bot2 mute",
        "<!--\n@recheck-bot mute\n-->",
    ] {
        github.comment(1, REPORTER, text);
    }
    bot.add_build(2, "0.12.0");
    bot.sweep();
    assert_eq!(github.posted(), "1 fixed-1");
}

#[test]
fn use_replaces_the_reproducer_and_starts_a_new_history() {
    let github = one_issue(FIXED);
    let bot = witnessed(&github, "");
    github.comment(1, REPORTER, "@recheck-bot use\n\nthe other one");
    github.comment(1, REPORTER, &format!("@recheck-bot use\n```mlir\n{}```", case(LIVE).input));
    bot.add_build(2, "0.12.0");
    bot.sweep();
    let [nothing, used] = answers(&github).try_into().unwrap();
    assert!(
        nothing.contains("holds no reproducer") && used.contains("now uses that reproducer"),
        "{nothing}{used}"
    );
    assert!(bot.json(&["show", "1"])["reproducers"].to_string().contains("arith.xori"));
    assert!(bot.verdicts().starts_with("1 crashes"));
}

#[test]
fn commands_are_rate_limited_and_in_draft_mode_only_drafted() {
    let github = one_issue(LIVE);
    let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
    bot.add_build(1, "0.11.0");
    for _ in 0..14 {
        github.comment(1, REPORTER, "@recheck-bot bisect");
    }
    github.comment(1, REPORTER, "@recheck-bot mute");
    bot.sweep();
    let drafts = bot.run(&["comments", "--full"]);
    assert_eq!(
        (drafts.matches("is unknown").count(), drafts.matches("more than 10 commands").count()),
        (10, 1)
    );
    assert_eq!((bot.json(&["show", "1"])["muted"].as_bool(), github.posted().as_str()), (Some(true), ""));
}

#[test]
fn an_old_mute_is_honoured_without_an_answer() {
    let github = one_issue(FIXED);
    github.comment(1, REPORTER, "@recheck-bot mute");
    github.world().comments[0].created_at -= chrono::TimeDelta::days(30);
    let bot = witnessed(&github, "");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    assert_eq!((bot.verdicts().as_str(), bot.outbox().as_str()), ("1 fixed", ""));
}

#[test]
fn an_answer_that_tells_of_a_doubtful_fix_is_a_draft() {
    let github = one_issue("old-to-tensor-syntax-dim");
    let bot = witnessed(&github, "");
    bot.add_build(2, "0.12.0");
    github.comment(1, REPORTER, "@recheck-bot recheck");
    bot.sweep();
    assert_eq!(bot.outbox(), "1 fixed draft, 1 reply draft");
}
