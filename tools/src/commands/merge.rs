//! `annfile merge`: joins the rows of several indexes in a new one.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::writing::{self, WorkOptions};
use crate::output::{self, Progress};

const AFTER_HELP: &str = "\
Examples:
  annfile merge january.ann february.ann -o winter.ann
  annfile merge all.ann today.ann -o all.ann --force";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The indexes to join, whose ids must be of one kind and all different
    #[arg(value_name = "FILE", required = true)]
    indexes: Vec<PathBuf>,
    /// The index to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace the output if it exists, even if it is one of the indexes
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    work: WorkOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    // The output may be a source, as that is locked before it is read and none of its rows is lost.
    output::check_index_output(&args.output, &[])?;
    let progress = Progress::new();
    let index = args.work.writer(&args.output, &progress).overwrite(args.force).merge(&args.indexes)?;
    progress.clear();
    writing::summarise("merged into", &args.output, &index, started)
}
