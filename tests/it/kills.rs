//! The kill campaign: `kill -9` at any moment of any job loses and doubles nothing.

use std::time::{Duration, Instant};

use crate::sources::{commit_mail, list_section, month};
use crate::support::bot::{AUTO, Bot, RELEASE_CHANNEL};
use crate::support::cases::{ALSO_FIXED, FIXED, LIVE, case};
use crate::support::github::{GitHub, REPORTER};
use crate::support::repository::Repository;

const SOURCE_CHANNEL: &str = "[[channel]]\nkind = 'source'\ngit = 'repo'\nsince = 2026-01-01\nbuild = 'mkdir $OUT/bin; sleep 0.2; install runner $OUT/bin/mlir-runner'";
const MOST_KILLS_A_NIGHT: usize = 40;

/// Three nights that keep every job busy: polling GitHub, a list and a folder, fetching details, downloading,
/// compiling, assessing, answering and sending. Returns the end state.
fn three_nights(mut sweep: impl FnMut(&Bot, usize)) -> [String; 3] {
    let github = GitHub::start();
    github.world().page_size = 2;
    for (number, name) in (1..).zip([FIXED, ALSO_FIXED, LIVE, LIVE, LIVE]) {
        github.open(number, &case(name).variant(number as usize).body());
        github.comment(number, "someone", "Same here.");
    }
    let sources = format!("{}\n[reports]", list_section(&github));
    let bot = Bot::watching(&github, &["timeout = '2s'", AUTO, &sources, RELEASE_CHANNEL, SOURCE_CHANNEL]);
    bot.write("reports/runner.md", "It crashes: `mlir-runner a.mlir`\n```\nmodule {\n}\n```");
    let (mut repository, mut mailbox) = (Repository::new(bot.path("repo")), String::new());
    for (night, version) in (1..).zip(["0.11.0", "0.12.0", "0.11.0"]) {
        github.publish(night, version);
        repository.commit("runner", "#!/bin/sh\n[ \"$1\" != a.mlir ] || kill -SEGV $$\n", "Tidy");
        mailbox += &commit_mail(night * 10 - 5, &format!("[mlir] Tidy (#3{night})"), "Nothing more.");
        github.serve(&month(0), mailbox.clone());
        github.comment(3, REPORTER, "@recheck-bot bisect");
        sweep(&bot, night as usize - 1);
    }
    assert!(!bot.path("data/builds/.staging-source").exists());
    [bot.verdicts(), bot.outbox(), github.posted()]
}

/// `KILLS=1000` runs the whole campaign, and `SEED` another one.
#[test]
fn being_killed_at_any_moment_changes_nothing() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |number| number.parse::<u64>().unwrap());
    let (wanted, mut random) = (setting("KILLS", 6), fastrand::Rng::with_seed(setting("SEED", 1)));
    let mut lengths = vec![];
    let undisturbed = three_nights(|bot, _| {
        let start = Instant::now();
        bot.sweep();
        lengths.push(start.elapsed());
    });
    assert!(undisturbed[0].starts_with("runner crashes"), "{undisturbed:?}");
    assert!(
        undisturbed[2].starts_with("1 fixed-1, 1 regressed-1, 2 fixed-1, 2 regressed-1, 3 reply"),
        "{undisturbed:?}"
    );
    let mut kills = 0;
    while kills < wanted {
        let disturbed = three_nights(|bot, night| {
            for _ in 0..MOST_KILLS_A_NIGHT.min(wanted as usize) {
                // Most lives are short, and a few are long enough to get past a download.
                let life = Duration::from_millis(40) + lengths[night].mul_f64(0.6 * random.f64().powi(5));
                let mut running = bot.start("sweep", &["sweep"]);
                let born = Instant::now();
                while born.elapsed() < life && running.child.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(2));
                }
                if running.child.try_wait().unwrap().is_some() {
                    break;
                }
                kills += 1;
            }
            bot.sweep();
        });
        assert_eq!(disturbed, undisturbed, "after {kills} kills");
        eprintln!("{kills} kills");
    }
}
