//! Running reproducers.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::bot::Bot;
use crate::support::{builds, cases};
use crate::{median, print, print_time, timed};

/// A sweep on a new build, beside `xargs` running the same commands without a sandbox.
pub fn against_xargs(count: usize) {
    let bot = Bot::offline("[sandbox]\njobs = 2");
    let mut commands = String::new();
    for (number, case) in
        cases::all().iter().filter(|case| case.reverts_to.is_none()).cycle().take(count).enumerate()
    {
        let case = case.variant(number);
        bot.write(&format!("reports/{number}.md"), case.body());
        bot.write(&format!("inputs/{number}.mlir"), &case.input);
        let flags = case.flags.iter().map(|flag| format!(" '{flag}'")).collect::<String>();
        commands += &format!("inputs/{number}.mlir{flags}\n");
    }
    bot.write("commands", commands);
    let xargs = |symbolizer_off: bool| {
        let mut xargs = Command::new("xargs");
        // xargs gives up at the first command that a signal kills, so a shell stands between.
        xargs
            .args(["-a", "commands", "-P2", "-L1", "sh", "-c", "\"$0\" \"$@\"; true"])
            .arg(builds::asserts("0.15.0").join("bin/mlir-opt"));
        xargs
            .envs(symbolizer_off.then_some(("LLVM_DISABLE_SYMBOLIZATION", "1")))
            .current_dir(bot.path(""))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        timed(|| assert!(xargs.status().unwrap().success()))
    };
    bot.add_build(1, "0.14.1");
    bot.sweep();
    let (floor, baseline) = (xargs(true), xargs(false));
    print_time("xargs -P2 with LLVM's defaults", baseline);
    print_time("xargs -P2 without the symbolizer (no signatures)", floor);
    for (day, night) in [(2, "two months newer"), (3, "on which nothing changes")] {
        bot.add_build(day, "0.15.0");
        let mut tally = json!({});
        let time = timed(|| tally = bot.sweep());
        assert_eq!(tally["assessed"], count);
        print(
            &format!("sweep of a build {night}"),
            format!(
                "{time:.1?}, {:.1} times faster, {} verdicts changed",
                baseline.div_duration_f64(time),
                tally["changed"]
            ),
        );
    }
    print_time("sweep with nothing new", timed(|| assert_eq!(bot.sweep()["answers"], 0)));
}

/// `check` on each report over the five assertion builds.
pub fn check() {
    let (bot, ladder) = (Bot::new(""), builds::cached("asserts"));
    let time = |case: &cases::Case| {
        bot.write("bug.md", case.body());
        timed(|| bot.run(&["check", "bug.md", "--builds", ladder.to_str().unwrap()]))
    };
    let times: Vec<_> = cases::all().iter().map(time).collect();
    print_time(&format!("slowest of {} reports", times.len()), *times.iter().max().unwrap());
    print_time("median", median(times));
}
