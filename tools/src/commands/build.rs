//! `annfile build`: streams the inputs into a new index, which appears whole or not at all.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::schema::{MethodOptions, SchemaOptions, blame_options};
use super::writing::{self, WorkOptions};
use crate::input::{RowOptions, limit_threads};
use crate::output::Progress;

const AFTER_HELP: &str = "\
Examples:
  annfile build vectors.npy -o vectors.ann
  annfile build part-*.fvecs -o all.ann --metric cosine --ids ids.txt
  annfile build docs.parquet -o docs.ann --id-column url --columns title,year
  annfile build vectors.npy --fields titles.csv -o titles.ann
  annfile build base.fbin.gz -o base.ann --memory 512M
  annfile build words.svm -o words.ann --metric jaccard
  annfile build vectors.npy -o itq.ann --projection itq --bits 32 --graph none
  annfile build vectors.npy -o aknn.ann --graph aknn --degree 20 --rounds 4";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files of vectors, joined in this order; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The index to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    schema: SchemaOptions,
    #[command(flatten)]
    work: WorkOptions,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    rows: RowOptions,
    #[command(flatten)]
    method: MethodOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    limit_threads(args.work.threads)?;
    let mut feed = args.rows.open(&args.inputs, &args.output, None, args.schema.metric.asked)?;
    let progress = Progress::new();
    let builder = args.schema.builder(&args.output, feed.dim(), feed.metric())?.element(feed.element());
    let mut builder = args.method.configure(builder, feed.code_bytes()).overwrite(args.force);
    if let Some(rows) = feed.expected_rows() {
        builder = builder.expected_rows(rows);
    }
    let mut build = args.work.configure(builder, &progress).start().map_err(blame_options)?;
    if let Some(label) = &args.method.label {
        let is_found = feed.fields().any(|field| field.name.to_lowercase() == label.to_lowercase());
        ensure!(is_found, "the input has no field {label:?} for --label");
    }
    writing::pour(&mut feed, &progress, |batch, ids| match ids {
        Some(ids) => build.add_with_ids(batch, ids),
        None => build.add(batch),
    })?;
    let index = build.finish().map_err(|error| feed.locate(error))?;
    progress.clear();
    writing::summarise("built", &args.output, &index, started)
}
