//! The smoke test, which also finds out what a build can show.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::extract::tool_name;
use crate::model::{Abilities, Input, Reproducer, Step};
use crate::sandbox::{Ending, Job, RawResult, Sandbox};
use crate::text::{regex, shorten};

/// Only the builtin dialect is in every tool. The value is printed in decimal, which `cat` would not do.
const SMOKE_INPUT: &str = "module attributes {recheck.smoke = 0x2a : i64} {\n}\n";
const SMOKE_OUTPUT: &str = "recheck.smoke = 42";
/// Some ordinary passes are named `test-…` too, and other projects have a `test` dialect of their own.
const TEST_PASS: &str = "--test-symbol-uses";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Readiness {
    Ready(Abilities),
    /// It will never work, for this reason.
    Faulty(String),
}

pub async fn inspect(sandbox: &Sandbox, build: &Path) -> Result<Readiness> {
    let tools = tools(build);
    let Some(tool) = tools.iter().min_by_key(|tool| (*tool != "mlir-opt", !tool.ends_with("-opt"))) else {
        return Ok(Readiness::Faulty("its bin folder holds no MLIR tool that can be run".into()));
    };
    let run = async |flags: &[&str], inputs: Vec<Input>| {
        let files = inputs.iter().map(|input| input.name.clone()).collect();
        let steps =
            vec![Step { tool: tool.clone(), flags: flags.iter().map(|&flag| flag.into()).collect(), files }];
        let job = Job {
            keep_stdout: true,
            list_sanitizers: flags == ["--version"],
            ..Job::new(Reproducer { steps, inputs })
        };
        let mut result = sandbox.run(&job, build).await?;
        if result.ending == Ending::Timeout {
            result = sandbox.run(&Job { alone: true, ..job }, build).await?;
        }
        ensure!(
            !matches!(result.ending, Ending::Timeout | Ending::OverLimit(_)),
            "{tool} does not start within the sandbox's limits of time and memory"
        );
        Ok(result)
    };
    let module = || vec![Input::new("smoke.mlir", SMOKE_INPUT)];
    let (version, dialects, smoke, test_pass) = tokio::try_join!(
        run(&["--version"], vec![]),
        run(&["--show-dialects"], vec![]),
        run(&[], module()),
        run(&[TEST_PASS], module())
    )?;
    let failure = |what: &str, result: &RawResult| {
        let said = result.stderr.lines().find(|line| !line.trim().is_empty()).unwrap_or("no message");
        Ok(Readiness::Faulty(format!(
            "it fails its smoke test: {tool} {what} ({:?}): {}",
            result.ending,
            shorten(said, 200)
        )))
    };
    if version.ending != Ending::Exit(0) {
        return failure("--version fails", &version);
    }
    if tool.ends_with("-opt") && (smoke.ending != Ending::Exit(0) || !smoke.stdout.contains(SMOKE_OUTPUT)) {
        return failure("does not print an empty module back", &smoke);
    }
    let listed = dialects.stdout.split_once("Dialects:").map(|(_, listed)| listed).unwrap_or_default();
    Ok(Readiness::Ready(Abilities {
        assertions: version.stdout.contains("with assertions"),
        test_passes: test_pass.ending == Ending::Exit(0),
        sanitizers: regex!(r"Available flags for (\w+Sanitizer)")
            .captures_iter(&version.stderr)
            .map(|name| name[1].to_owned())
            .collect(),
        dialects: regex!(r"\w+").find_iter(listed).map(|name| name.as_str().to_owned()).collect(),
        tools,
    }))
}

fn tools(build: &Path) -> BTreeSet<String> {
    let entries = std::fs::read_dir(build.join("bin")).into_iter().flatten().flatten();
    let runnable = entries.filter(|entry| {
        entry.path().metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    });
    runnable
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| tool_name(name).as_ref() == Some(name))
        .collect()
}
