//! `annfile tune`: calibrates an index on the user's own queries, or takes that back.

use std::path::PathBuf;

use annfile::{Index, Tuned};
use anyhow::Result;

use super::writing::WorkOptions;
use crate::input::{InputOptions, limit_threads};
use crate::output::{self, Progress};

/// What the summary speaks of. The tuning holds for other k and recalls too.
const REPORTED_K: usize = 10;
const REPORTED_RECALLS: [f64; 3] = [0.9, 0.95, 0.99];

const AFTER_HELP: &str = "\
Examples:
  annfile tune passages.ann questions.npy
  annfile tune passages.ann --reset

An index calibrates itself on its rows. Tune it if the queries do not resemble them, and
`annfile eval recall` shows less recall than was asked for.";

#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP,
    override_usage = "annfile tune [OPTIONS] <FILE> <QUERIES>\n       annfile tune [OPTIONS] <FILE> --reset"
)]
pub struct Args {
    /// The index to tune
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// A file of at least 100 typical query vectors; - is standard input
    #[arg(required_unless_present = "reset")]
    queries: Option<PathBuf>,
    /// Go back to the index's own calibration
    #[arg(long, conflicts_with_all = ["queries", "InputOptions"])]
    reset: bool,
    #[command(flatten)]
    work: WorkOptions,
    #[command(flatten)]
    input: InputOptions,
}

pub fn run(args: &Args) -> Result<()> {
    limit_threads(args.work.threads)?;
    let (before, name) = (Index::open(&args.index)?, args.index.display());
    let queries =
        args.queries.as_deref().map(|path| args.input.read_all_queries(path, &before)).transpose()?;
    let progress = Progress::new();
    let writer = args.work.writer(&args.index, &progress);
    let Some(queries) = queries else {
        writer.forget_tuning()?;
        progress.clear();
        let outcome = if before.is_tuned() { "has its own calibration again" } else { "was not tuned" };
        output::say(&format!("{name} {outcome}"));
        return Ok(());
    };
    let tuned = writer.tune(queries.vectors()?).map_err(|error| queries.locate(error.into()));
    progress.clear();
    match tuned? {
        Tuned { queries: 0, .. } => {
            output::say(&format!("{name} needs no tuning: it is so small that every search is exact"))
        }
        Tuned { queries, index, .. } => {
            output::say(&format!(
                "tuned {name} on {queries} queries; a search for {REPORTED_K} hits now takes:"
            ));
            REPORTED_RECALLS.iter().for_each(|&recall| output::say(&describe_effort(&index, recall)));
        }
    }
    Ok(())
}

fn describe_effort(index: &Index, recall: f64) -> String {
    match index.tuned_effort_ratio(REPORTED_K, recall) {
        Some(ratio) => format!("  at recall {recall:.2}, {ratio:.2} times the untuned effort"),
        None => {
            format!("  at recall {recall:.2}, an exact scan, as these queries show no effort to reach it")
        }
    }
}
