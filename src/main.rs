use std::process::ExitCode;

fn main() -> ExitCode {
    mlir_recheck::exec::sandbox::run_if_inside().unwrap_or_else(mlir_recheck::cli::main)
}
