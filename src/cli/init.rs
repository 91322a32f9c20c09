use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Setup;
use super::output::Output;

const COMMENTED: &str = include_str!("../../config.toml");

pub fn init(setup: &Setup, output: Output) -> Result<()> {
    let path = setup.path();
    match std::fs::File::create_new(path).and_then(|mut file| file.write_all(COMMENTED.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists, and was left as it is", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    output.print(|| json!({ "config": path }), || format!("Wrote {}. It watches LLVM and only drafts comments.\nNext: set GITHUB_TOKEN, then run `mlir-recheck doctor` and `mlir-recheck sweep`.", path.display()))
}
