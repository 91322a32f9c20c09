//! The digest, through a real SMTP server.

use std::process::Command;

use mail_parser::MessageParser;

use crate::dashboard::{HOSTILE, triaged};
use crate::support::bot::{Bot, Running, eventually};
use crate::support::cases::{FIXED, body};
use crate::support::servers::{certificates, delivered, free_port, smtp};

const PASSWORD: &str = "canary password";

fn settings(port: u16, schedule: &str) -> String {
    format!(
        "[health]\nnightly_within = '100y'\n[digest]\nsmtp_url = 'smtp://bot@localhost:{port}?tls=required'\nfrom = 'Bot <bot@example.org>'\nto = ['team@example.org']\nschedule = '{schedule}'"
    )
}

fn trusting(bot: &Bot, arguments: &[&str]) -> Command {
    let mut command = bot.command(arguments);
    command.env("SSL_CERT_FILE", bot.path("ca.pem")).env("SMTP_PASSWORD", PASSWORD);
    command
}

#[test]
fn it_is_sent_over_tls_with_a_login_as_text_and_html() {
    let port = free_port();
    let bot = triaged(&settings(port, "0 8 * * Mon"));
    certificates(&bot);
    let _server = smtp(&bot, port, PASSWORD);
    let send = |password: &str| {
        trusting(&bot, &["digest", "--send"]).env("SMTP_PASSWORD", password).output().unwrap()
    };
    let refused = String::from_utf8(send("wrong secret").stderr).unwrap();
    assert!(refused.contains("cannot send the digest") && !refused.contains("wrong secret"), "{refused}");
    let untrusted = bot.command(&["digest", "--send"]).env("SMTP_PASSWORD", PASSWORD).output().unwrap();
    assert!(!untrusted.status.success());
    assert!(
        String::from_utf8(trusting(&bot, &["doctor"]).output().unwrap().stdout)
            .unwrap()
            .contains("ok   mail")
    );

    let preview = bot.run(&["digest"]);
    assert!(delivered(&bot).is_empty() && send(PASSWORD).status.success());
    assert!(String::from_utf8(send(PASSWORD).stdout).unwrap().contains("nothing new"));
    let [mail] = delivered(&bot).try_into().unwrap();
    let mail = MessageParser::default().parse(&mail).unwrap();
    assert_eq!(mail.subject(), Some("mlir-recheck: 1 regressed, 1 fixed, 2 new"));
    assert_eq!(mail.body_text(0).unwrap().replace("\r\n", "\n").trim(), preview.trim());
    let html = mail.body_html(0).unwrap();
    assert!(
        html.contains("href=\"https://github.com/llvm/llvm-project/issues/1\"")
            && !html.contains("<script")
            && !html.contains("<img"),
        "{html}"
    );
    let without_clock =
        preview.lines().filter(|line| !line.contains("Quiet for") && !line.contains("Last sweep"));
    insta::assert_snapshot!(without_clock.collect::<Vec<_>>().join("\n").replace(HOSTILE, "HOSTILE"));
}

#[test]
fn a_night_without_an_answer_does_not_make_a_fix_news_again() {
    let port = free_port();
    let bot = Bot::offline(&settings(port, "0 8 * * Mon"));
    certificates(&bot);
    let _server = smtp(&bot, port, PASSWORD);
    let send = || assert!(trusting(&bot, &["digest", "--send"]).output().unwrap().status.success());
    bot.write("reports/1.md", body(FIXED));
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    send();
    bot.add_staged_build(
        3,
        "0.12.0",
        "[[ -f input.mlir ]] && echo 'LLVM ERROR: out of memory' >&2 && exit 1",
    );
    bot.sweep();
    assert_eq!(bot.verdicts(), "1 inconclusive");
    send();
    bot.add_build(4, "0.12.0");
    bot.sweep();
    send();
    assert_eq!((bot.verdicts().as_str(), delivered(&bot).len()), ("1 fixed", 1));
}

#[test]
#[ignore]
fn make_fixture() {
    let github = crate::upgrade::five_issues();
    let port = free_port();
    let bot = Bot::watching(
        &github,
        &[crate::support::bot::AUTO, &settings(port, "0 8 * * Mon"), crate::support::bot::FOLDER_CHANNEL],
    );
    certificates(&bot);
    let _server = smtp(&bot, port, PASSWORD);
    let go = |arguments: &[&str]| {
        let mut command = Command::new(std::env::var("MAKER").unwrap());
        command
            .args(arguments)
            .current_dir(bot.path(""))
            .env("GITHUB_TOKEN", crate::support::github::TOKEN)
            .env("NO_PROXY", "*")
            .env("SSL_CERT_FILE", bot.path("ca.pem"))
            .env("SMTP_PASSWORD", PASSWORD);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    bot.add_build(1, "0.11.0");
    go(&["sweep"]);
    bot.add_build(2, "0.12.0");
    go(&["sweep"]);
    let all: serde_json::Value = serde_json::from_str(&go(&["comments", "--json"])).unwrap();
    let id = all.as_array().unwrap().iter().find(|c| c["report"] == "4").unwrap()["id"].to_string();
    go(&["comments", "drop", &id]);
    go(&["digest", "--send"]);
    go(&["sweep"]);
    std::fs::copy(bot.path("data/recheck.db"), std::env::var("OUT").unwrap()).unwrap();
}

#[test]
fn it_is_neither_lost_nor_repeated_when_the_bot_or_the_server_was_down() {
    let port = free_port();
    let bot = Bot::offline(&settings(port, "* * * * * *"));
    certificates(&bot);
    bot.write("reports/1.md", body(FIXED));
    bot.add_build(1, "0.11.0");
    bot.add_build(2, "0.12.0");
    bot.sweep();
    let run = || {
        let log = bot.path("run.log");
        Running {
            child: trusting(&bot, &["run"]).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(),
            log,
        }
    };
    let running = run();
    eventually("sending has failed", || running.log().contains("trying again"));
    let _server = smtp(&bot, port, PASSWORD);
    eventually("it is sent", || running.log().contains("sent the digest"));
    drop(running);

    // The bot is down over the next scheduled time, which is the only one for years.
    bot.add_build(3, "0.11.0");
    bot.sweep();
    let missed = chrono::Utc::now() + chrono::TimeDelta::seconds(1);
    let config = std::fs::read_to_string(bot.path("config.toml")).unwrap();
    bot.write("config.toml", config.replace("* * * * * *", &missed.format("%S %M %H %d %m *").to_string()));
    eventually("that time has passed", || chrono::Utc::now() > missed);
    let running = run();
    eventually("it is sent late", || running.log().contains("sent the digest"));
    let subjects: Vec<_> = delivered(&bot)
        .iter()
        .map(|mail| MessageParser::default().parse(mail).unwrap().subject().unwrap().to_owned())
        .collect();
    assert_eq!(
        subjects,
        ["mlir-recheck: 0 regressed, 1 fixed, 0 new", "mlir-recheck: 1 regressed, 0 fixed, 0 new"]
    );
}
