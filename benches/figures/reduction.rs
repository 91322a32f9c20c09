//! `reduce` beside `mlir-reduce`, on the large cases.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::bot::{Bot, text};
use crate::support::{builds, cases};
use crate::{print, timed};

const LARGE: [&str; 5] = [
    "emulate-narrow-i0-buffer",
    "lower-affine-assign-reduction",
    "promote-to-stack-buffer-table",
    "strided-metadata-dynamic-expand",
    "torch-remainder-by-zero",
];

pub fn against_mlir_reduce() {
    let upstream = PathBuf::from(
        std::env::var_os("LLVM_22").expect("scripts/bench sets LLVM_22 to a folder with bin/mlir-reduce"),
    );
    let (mut our_total, mut their_total) = (Duration::ZERO, Duration::ZERO);
    for name in LARGE {
        let (bot, case) = (Bot::new(""), cases::case(&format!("large-{name}")));
        let build = if case.ladder == "iree" { builds::cached("iree/3.14.0") } else { upstream.clone() };
        bot.write("bug.md", case.body());
        bot.write("input.mlir", &case.input);
        let mut reduced = serde_json::Value::Null;
        let ours = timed(|| reduced = bot.json(&["reduce", "bug.md", "--builds", build.to_str().unwrap()]));

        // The cheapest test there is: any signal counts, and nothing is symbolized.
        let tool = build.join("bin").join(&case.tool);
        let test = format!(
            "LLVM_DISABLE_SYMBOLIZATION=1 {} \"$1\" {} >/dev/null 2>&1\n(($? < 128))",
            tool.display(),
            shell_words::join(&case.flags)
        );
        builds::write_script(&bot.path("crashes.sh"), &test);
        let mut peer = Command::new(upstream.join("bin/mlir-reduce"));
        peer.args(["input.mlir", "-reduction-tree=traversal-mode=0 test=./crashes.sh", "-o", "peer.mlir"])
            .current_dir(bot.path(""))
            .stderr(Stdio::null());
        let theirs = timed(|| peer.status().unwrap());
        let peer = match std::fs::read_to_string(bot.path("peer.mlir")) {
            Ok(left) => {
                (our_total, their_total) = (our_total + ours, their_total + theirs);
                format!("{theirs:.1?} and {} lines", left.lines().count())
            }
            Err(_) => "cannot load it".into(),
        };
        print(
            &format!("{name}, {} lines", case.input.lines().count()),
            format!("{ours:.1?} and {} lines; mlir-reduce {peer}", text(&reduced["input"]).lines().count()),
        );
    }
    print(
        "total where both run",
        format!(
            "{our_total:.1?} against {their_total:.1?}, {:.1} times faster",
            their_total.div_duration_f64(our_total)
        ),
    );
}
