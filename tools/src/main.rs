//! The `annfile` command: parses the arguments, runs one subcommand and sets the exit status.

mod commands;
mod input;
mod options;
mod output;

use std::io;
use std::process::ExitCode;

use annfile::ErrorKind;
use clap::Parser;

const BAD_INPUT: u8 = 1;
const BAD_INDEX: u8 = 3;

const AFTER_HELP: &str = "\
Examples:
  annfile build vectors.npy -o vectors.ann
  annfile query vectors.ann queries.npy -k 5
  annfile info vectors.ann
  annfile eval recall vectors.ann queries.npy

Exit status:
  0  done
  1  bad input, a held lock or an I/O error
  2  wrong usage
  3  the index is damaged, too new, or not an index";

/// Nearest-neighbour search in one memory-mapped file.
#[derive(Parser)]
#[command(name = "annfile", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(&format!("error: {error:#}"));
            ExitCode::from(exit_status(&error))
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref().map(annfile::Error::kind) {
        Some(ErrorKind::Damaged | ErrorKind::Foreign | ErrorKind::TooNew) => BAD_INDEX,
        _ => BAD_INPUT,
    }
}
