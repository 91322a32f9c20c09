//! Most nights change nothing for most reproducers, and a fork of the loaded tool is enough to see that.
//!
//! Forks share a sandbox and an address layout, so what one does is compared with an ordinary run and
//! then thrown away.

use crate::crash::{find_crashes, same_bug};
use crate::model::{Ending, Job, Output};
use crate::text::regex;

pub fn is_possible(job: &Job, earlier: &Output) -> bool {
    matches!(earlier.ending, Ending::Exit(_) | Ending::Signal(_)) && runs_only_the_tool(job)
}

pub fn agrees(fork: &Output, earlier: &Output) -> bool {
    if (fork.step, &fork.ending) != (earlier.step, &earlier.ending) {
        return false;
    }
    if fork.stderr == earlier.stderr {
        return true;
    }
    // Line numbers and outer frames change from build to build.
    let (now, then) = (find_crashes(&fork.stderr), find_crashes(&earlier.stderr));
    now.first().zip(then.first()).is_some_and(|(now, then)| same_bug(now, then))
}

/// What is known to run code or other programs stays out of the shared sandbox.
fn runs_only_the_tool(Job { reproducer, .. }: &Job) -> bool {
    let is_plain =
        |flag: &String| !regex!(r"^@|plugin|command|linker|toolkit|executables-with").is_match(flag);
    reproducer.inputs.iter().all(|input| !input.is_script())
        && reproducer.steps.iter().all(|step| {
            (step.is_opt() || step.tool.ends_with("-translate")) && step.flags.iter().all(is_plain)
        })
}
