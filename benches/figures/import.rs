//! The first import and the quiet poll, against the fake GitHub, which shares the cores.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use crate::support::bot::{Bot, FOLDER_CHANNEL};
use crate::support::cases;
use crate::support::github::{GitHub, Pull};
use crate::{print, timed};

/// Two in five are pull requests. A quarter are crashes; each issue has a subscriber bot's comment.
fn repository(size: u64) -> GitHub {
    let (github, cases) = (GitHub::start(), cases::all());
    for number in 1..=size {
        let crash = cases[number as usize % cases.len()].variant(number as usize).body();
        let body = if number % 4 == 0 {
            crash
        } else {
            "It would be good if `--canonicalize` also folded this, as discussed.\n".repeat(20)
        };
        github.open(number, &body);
        let mut world = github.world();
        if number % 5 >= 2 {
            world.add_comment(
                number,
                Some("llvmbot"),
                &format!("@llvm/issue-subscribers-mlir\n\n<details>\n{body}</details>"),
            );
            world.comments.last_mut().unwrap().updated_at -= TimeDelta::minutes((size - number) as i64);
        }
        let issue = world.issues.get_mut(&number).unwrap();
        issue.updated_at -= TimeDelta::minutes((size - number) as i64);
        issue.pull = (number % 5 < 2).then(Pull::default);
        issue.labels = vec![["mlir", "mlir:core", "mlir:linalg"][number as usize % 3].into()];
    }
    github.world().validate = false;
    github
}

/// How long a sweep takes, and its peak resident memory in MB.
fn watched_sweep(bot: &Bot) -> (Duration, u64) {
    let (start, mut running, mut peak) = (Instant::now(), bot.start("sweep", &["sweep"]), 0);
    while running.child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", running.child.id())).unwrap_or_default();
        peak = status
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            .unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(running.child.wait().unwrap().success(), "{}", running.log());
    (start.elapsed(), peak / 1000)
}

pub fn import() {
    for (size, interrupted) in [(2_000, false), (20_000, false), (20_000, true)] {
        let github = repository(size);
        let bot = Bot::watching(&github, &[FOLDER_CHANNEL]);
        let mut before = Duration::ZERO;
        if interrupted {
            github.world().budget = Some((7_000, Utc::now() + TimeDelta::hours(2)));
            before = timed(|| assert!(bot.fail(&["sweep"]).contains("rate limit")));
            github.world().budget = None;
        }
        let (time, memory) = watched_sweep(&bot);
        assert_eq!(bot.json(&["list"]).as_array().unwrap().len() as u64, size);
        let how = if interrupted { ", out of rate limit halfway" } else { "" };
        print(
            &format!("{size} issues and pull requests{how}"),
            format!("{:.1?}, {memory} MB, {} requests", before + time, github.take_requests().len()),
        );
        let quiet = timed(|| bot.sweep());
        let requests = github.take_requests();
        print(
            "  then a poll with nothing new",
            format!(
                "{quiet:.1?}, {} requests, {} counted",
                requests.len(),
                requests.iter().filter(|request| request.status != 304).count()
            ),
        );
    }
}
