//! `annfile eval recall`: recall, speed and work of an index on the user's own queries.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use annfile::eval::{Evaluation, Measurement};
use annfile::{Index, Quality, Selection, Vectors};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::choosing::FilterOptions;
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{self, Destination, Progress};

const ASKED_RECALLS: [f64; 3] = [0.9, 0.95, 0.99];

const AFTER_HELP: &str = "\
Examples:
  annfile eval recall vectors.ann queries.npy
  annfile eval recall sift.ann query.fvecs --truth groundtruth.ivecs --threads 1 --plot recall.svg";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to measure
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// A file of query vectors; - is standard input
    queries: PathBuf,
    /// An array with the ids of each query's true neighbours, nearest first [default: exact search]
    #[arg(long, value_name = "FILE", conflicts_with = "filter")]
    truth: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterOptions,
    /// Hits for each query
    #[arg(short, default_value_t = 10, value_parser = options::positive)]
    k: usize,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    /// Draw speed and distance computations against recall
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each measurement
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputOptions,
}

pub fn run(args: &Args) -> Result<()> {
    limit_threads(args.threads)?;
    let index = Index::open(&args.index)?;
    ensure!(!index.is_empty(), "{} has no rows, so there is no recall to measure", args.index.display());
    let selection = args.filter.select(&index)?;
    let k = selection.as_ref().map_or(index.len(), Selection::len).min(args.k as u64) as usize;
    ensure!(k > 0, "no row matches the filter, so there is no recall to measure");
    let read_paths: Vec<&Path> =
        args.truth.iter().chain([&args.index, &args.queries]).map(PathBuf::as_path).collect();
    annfile_import::check_stdin_used_once(&read_paths)?;
    let plot = args.plot.as_deref().map(|path| Destination::create(path, &read_paths)).transpose()?;

    let reader = args.input.read_all_queries(&args.queries, &index)?;
    let (curve, asked) = measure(args, &index, selection.as_ref(), reader.vectors()?, k)
        .map_err(|error| reader.locate(error))?;

    // The plot goes first, so that a closed pipe cannot cost the user the file.
    if let Some(mut plot) = plot {
        plot.write_all(output::recall_plot(&curve, &asked, k)?.as_bytes())?;
        plot.commit()?;
    }
    let mut out = Destination::stdout();
    let mut measurements = curve.iter().chain(&asked);
    if args.json {
        measurements
            .try_for_each(|measurement| output::write_json_line(&mut out, &as_json(measurement, k)))?;
    } else {
        write_table(&mut out, measurements, k)?;
    }
    out.commit()
}

/// Returns the measurements at rising efforts, and those at the asked recalls.
fn measure(
    args: &Args,
    index: &Index,
    selection: Option<&Selection>,
    queries: Vectors,
    k: usize,
) -> Result<(Vec<Measurement>, Vec<Measurement>)> {
    let progress = Progress::new();
    progress.show("finding the truth", 0, None);
    let mut evaluation = match (&args.truth, selection) {
        (Some(path), _) => {
            let ids = annfile_import::read_truth(path, queries.rows(), k, index)?;
            Evaluation::with_truth(index, queries, k, &ids, k)
                .with_context(|| format!("cannot measure against {}", path.display()))?
        }
        (None, Some(selection)) => Evaluation::filtered(index, queries, k, selection)?,
        (None, None) => Evaluation::exact(index, queries, k)?,
    };
    if let Some(count) = args.threads {
        evaluation = evaluation.threads(count);
    }
    progress.show("measuring", 0, None);
    let curve = evaluation.curve()?;
    let asked = ASKED_RECALLS.iter().map(|&recall| evaluation.measure(Quality::Recall(recall)));
    Ok((curve, asked.collect::<Result<_, _>>()?))
}

fn as_json(measurement: &Measurement, k: usize) -> Value {
    let (effort, asked_recall) = match measurement.quality {
        Quality::Effort(effort) => (Some(effort), None),
        Quality::Recall(recall) => (None, Some(recall)),
        _ => (None, None),
    };
    json!({
        "k": k,
        "effort": effort,
        "asked_recall": asked_recall,
        "recall": measurement.recall,
        "queries_per_second": measurement.queries_per_second,
        "codes_scored": measurement.codes_scored,
        "exact_distances": measurement.exact_distances,
    })
}

fn write_table<'a>(
    out: impl Write,
    measurements: impl Iterator<Item = &'a Measurement>,
    k: usize,
) -> io::Result<()> {
    let mut table = output::number_table(out);
    writeln!(table, "asked for\trecall@{k}\tqueries/s\tcodes/query\texact distances/query\t")?;
    for Measurement { quality, recall, queries_per_second, codes_scored, exact_distances, .. } in measurements
    {
        let asked = match quality {
            Quality::Effort(effort) => format!("effort {effort}"),
            Quality::Recall(recall) => format!("recall {recall:.2}"),
            other => format!("{other:?}"),
        };
        writeln!(
            table,
            "{asked}\t{recall:.4}\t{queries_per_second:.0}\t{codes_scored:.0}\t{exact_distances:.1}\t"
        )?;
    }
    table.flush()
}
