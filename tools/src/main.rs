//! The `annfile` command as a program of its own.

use std::process::ExitCode;

fn main() -> ExitCode {
    annfile_cli::run(std::env::args_os()).into()
}
