//! Workers, through a real `nats-server`.

use std::fs::File;

use serde_json::Value;

use crate::support::bot::{Bot, RELEASE_CHANNEL, Running, eventually};
use crate::support::cases::{self, LIVE, body};
use crate::support::github::GitHub;
use crate::support::servers::{certificates, free_port, nats};

/// A worker in a folder of its own, without the token.
fn worker(config: &str) -> (Bot, Running) {
    let machine = Bot::new(config);
    let log = machine.path("worker.log");
    let child = machine
        .command(&["worker"])
        .env_remove("GITHUB_TOKEN")
        .env("RUST_LOG", "debug")
        .env("NATS_PASSWORD", "secret")
        .stderr(File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let running = Running { child, log };
    eventually("the worker is up", || running.log().contains("taking jobs"));
    (machine, running)
}

fn findings(bot: &Bot) -> Vec<Value> {
    let rows = bot.json(&["list"]);
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| {
            ["id", "verdict", "reason", "signature", "first_good", "first_bad"]
                .map(|key| row[key].clone())
                .into_iter()
                .collect()
        })
        .collect()
}

#[test]
fn two_workers_give_the_local_verdicts_although_one_is_killed_and_the_server_restarts() {
    let github = GitHub::start();
    (1..).zip(cases::all().iter().step_by(3)).for_each(|(number, case)| github.open(number, &case.body()));
    github.publish(1, "0.11.0");
    github.publish(2, "0.12.0");
    let local = Bot::watching(&github, &[RELEASE_CHANNEL]);
    local.sweep();

    let port = free_port();
    let queue =
        format!("[workers]\nurl = 'nats://127.0.0.1:{port}'\nredeliver_after = '3s'\n{RELEASE_CHANNEL}");
    let bot = Bot::watching(&github, &[&queue]);
    let server = nats(&bot, port, &[]);
    let ((_first_machine, first), (second_machine, second)) = (worker(&queue), worker(&queue));
    // The bot's machine needs no sandbox.
    let log = bot.path("sweep.log");
    let mut sweep = Running {
        child: bot
            .command(&["sweep"])
            .env("PATH", "/nowhere")
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap(),
        log,
    };
    let started = |worker: &Running| worker.log().matches("starting task").count();
    eventually("the first worker is busy", || started(&first) >= 12);
    drop(first);
    let so_far = started(&second);
    eventually("the second has taken over", || started(&second) >= so_far + 10);
    drop(server);
    assert!(sweep.child.try_wait().unwrap().is_none(), "the sweep must still be under way");
    let _server = nats(&bot, port, &[]);
    assert!(sweep.child.wait().unwrap().success(), "{}", sweep.log());

    assert_eq!(findings(&bot), findings(&local));
    assert!(
        !second_machine.path("data/recheck.db").exists()
            && second_machine.path("data/builds/nightly").exists()
    );
}

#[test]
fn tls_and_a_password_are_used_and_a_missing_worker_is_named() {
    let (port, bot) = (free_port(), Bot::new(""));
    certificates(&bot);
    bot.add_build(1, "0.15.0");
    bot.write("reports/1.md", body(LIVE));
    let _server = nats(
        &bot,
        port,
        &["--user", "bot", "--pass", "secret", "--tls", "--tlscert", "server.pem", "--tlskey", "server.key"],
    );
    let config = |timeout: &str| {
        let (ca, builds) = (bot.path("ca.pem"), bot.path("builds"));
        format!(
            "[reports]\n[workers]\nurl = 'tls://localhost:{port}'\nca_file = {ca:?}\nuser = 'bot'\ntimeout = '{timeout}'\n[[channel]]\nkind = 'folder'\npath = {builds:?}"
        )
    };
    let sweep = |password: &str| {
        String::from_utf8(bot.command(&["sweep"]).env("NATS_PASSWORD", password).output().unwrap().stderr)
            .unwrap()
    };
    bot.write("config.toml", config("1s"));
    assert!(sweep("wrong").contains("cannot connect to NATS"));
    assert!(sweep("secret").contains("Start one with `mlir-recheck worker`"));
    bot.write("config.toml", config("2m"));
    let _worker = worker(&config("2m"));
    sweep("secret");
    assert_eq!(bot.verdicts(), "1 crashes");
}

#[test]
fn a_worker_refuses_a_task_of_another_format_and_says_why() {
    use futures::StreamExt;
    use mlir_recheck::packing::{pack, unpack};

    let port = free_port();
    let config = format!("[workers]\nurl = 'nats://127.0.0.1:{port}'\nqueue = 'jobs'\n{RELEASE_CHANNEL}");
    let bot = Bot::new(&config);
    let _server = nats(&bot, port, &[]);
    let _worker = worker(&config);
    let answer: Value = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = async_nats::connect(format!("127.0.0.1:{port}")).await.unwrap();
        let mut results = client.subscribe("jobs.results.me").await.unwrap();
        let request = serde_json::json!({ "id": 1, "asker": "me", "version": env!("CARGO_PKG_VERSION"), "task": { "Unheard": 1 } });
        client.publish("jobs.tasks.me", pack(&request).unwrap().into()).await.unwrap();
        let result = tokio::time::timeout(std::time::Duration::from_secs(60), results.next()).await;
        unpack(&result.unwrap().unwrap().payload).unwrap()
    });
    let refusal = answer["result"]["Err"].as_str().unwrap();
    assert!(refusal.contains("with job format") && refusal.contains("upgrade both together"), "{refusal}");
}
