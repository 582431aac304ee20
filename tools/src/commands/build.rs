//! `annfile build`: streams the inputs into a new index, which appears whole or not at all.

use std::path::PathBuf;
use std::time::Instant;

use annfile::Metric;
use anyhow::{Context, Result};

use super::schema::SchemaOptions;
use super::writing::{self, WorkOptions};
use crate::input::{RowOptions, limit_threads, say_notes};
use crate::output::Progress;

const AFTER_HELP: &str = "\
Examples:
  annfile build vectors.npy -o vectors.ann
  annfile build part-*.fvecs -o all.ann --metric cosine --ids ids.txt
  annfile build docs.parquet -o docs.ann --id-column url --columns title,year
  annfile build vectors.npy --fields titles.csv -o titles.ann
  annfile build base.fbin.gz -o base.ann --memory 512M";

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
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    limit_threads(args.work.threads)?;
    let mut feed = args.rows.open(&args.inputs, &args.output, None, args.schema.metric)?;
    let progress = Progress::new();
    let mut builder = args
        .schema
        .builder(&args.output, feed.dim())
        .metric(choose_metric(args.schema.metric, feed.metric())?)
        .element(feed.element())
        .overwrite(args.force);
    if let Some(rows) = feed.expected_rows() {
        builder = builder.expected_rows(rows);
    }
    let mut build = args.work.configure(builder, &progress).start()?;
    writing::pour(&mut feed, &progress, |batch, ids| match ids {
        Some(ids) => build.add_with_ids(batch, ids),
        None => build.add(batch),
    })?;
    let index = build.finish().map_err(|error| feed.locate(error))?;
    progress.clear();
    writing::summarise("built", &args.output, &index, started)
}

/// `stated` is what the input says that its vectors are for, in its own word or that of ann-benchmarks.
fn choose_metric(asked: Option<Metric>, stated: Option<&str>) -> Result<Metric> {
    let Some(word) = stated else { return Ok(asked.unwrap_or_default()) };
    let meant = match word.to_lowercase().as_str() {
        "euclidean" => Some(Metric::L2),
        "angular" => Some(Metric::Cosine),
        "dot" => Some(Metric::InnerProduct),
        name => name.parse().ok(),
    };
    let statement = format!("the input says that its distance is \"{word:.40}\"");
    let metric = asked
        .or(meant)
        .with_context(|| format!("{statement}, which is not supported; choose one with --metric"))?;
    if Some(metric) != meant {
        say_notes([format!("{statement}, but --metric is {metric}")]);
    } else if asked.is_none() && metric != Metric::default() {
        say_notes([format!("{statement}, so the metric is {metric}; --metric chooses another")]);
    }
    Ok(metric)
}
