//! The `annfile` command: parses the arguments, runs one subcommand and sets the exit status.

mod commands;
mod failure;
mod input;
mod options;
mod output;

use std::ffi::OsString;

use clap::Parser;

const AFTER_HELP: &str = "\
Examples:
  annfile build vectors.npy -o vectors.ann
  annfile query vectors.ann queries.npy -k 5
  annfile build papers.parquet -o papers.ann --metric cosine
  annfile query papers.ann queries.npy --where \"year >= 2020 AND lang = 'en'\" --show title
  annfile add vectors.ann more.npy
  annfile delete vectors.ann 7 42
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

/// Runs the command once, as the only work of its process, and returns the exit status. `arguments` begin
/// with the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        // The message may repeat an argument, and with it an escape sequence.
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(output::say);
            return failure::WRONG_USAGE;
        }
        Err(help) => help.exit(),
    };
    match cli.command.run() {
        Ok(()) => 0,
        Err(error) if failure::is_closed_pipe(&error) => 0,
        Err(error) => {
            failure::report(&error);
            failure::exit_status(&error)
        }
    }
}
