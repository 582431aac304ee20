//! `annfile eval recall`: recall, speed and work of an index on the user's own queries.

use std::path::{Path, PathBuf};

use annfile::eval::{Evaluation, Measurement};
use annfile::{Index, Quality, Selection, Strategy, Vectors};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::choosing::FilterOptions;
use super::strategy::{self, StrategyOptions};
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{Axis, Curve, Panel, Plot, Progress, ReportOptions, Scale};

const ASKED_RECALLS: [f64; 3] = [0.9, 0.95, 0.99];

const AFTER_HELP: &str = "\
Examples:
  annfile eval recall vectors.ann queries.npy
  annfile eval recall sift.ann query.fvecs --truth groundtruth.ivecs --threads 1 --plot recall.svg
  annfile eval recall aknn.ann queries.npy --search gnns --start hash
  annfile eval recall itq.ann queries.npy --max-hamming 0,1,2,3";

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
    /// Measure only these efforts [default: rising ones]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = options::positive)]
    effort: Vec<usize>,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    strategy: StrategyOptions,
    /// For gnns: measure only these numbers of walks [default: rising ones]
    #[arg(long, value_name = "R,..", value_delimiter = ',', value_parser = options::positive)]
    restarts: Vec<usize>,
    /// For buckets: measure only these distances from the query's code [default: rising ones]
    #[arg(long, value_name = "R,..", value_delimiter = ',')]
    max_hamming: Vec<usize>,
    /// The queries' own codes, for an index that was built with --codes
    #[arg(long, value_name = "FILE")]
    codes: Option<PathBuf>,
    #[command(flatten)]
    input: InputOptions,
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        let strategy =
            self.strategy.strategy(self.max_hamming.first().copied(), self.restarts.first().copied())?;
        let mut listed = Vec::new();
        for quality in self.effort.iter().copied().map(Quality::Effort) {
            strategy::check_quality(strategy, quality)?;
            listed.push((strategy, quality));
        }
        for &radius in &self.max_hamming {
            listed.push((self.strategy.strategy(Some(radius), None)?, Quality::default()));
        }
        for &restarts in &self.restarts {
            listed.push((self.strategy.strategy(None, Some(restarts))?, Quality::default()));
        }
        Ok(Plan { strategy, listed })
    }
}

struct Plan {
    strategy: Strategy,
    /// Without any, the strategy is swept.
    listed: Vec<(Strategy, Quality)>,
}

impl Plan {
    fn measure(&self, mut evaluation: Evaluation) -> Result<Vec<Measurement>> {
        let mut measurements = Vec::new();
        if let Some(&first) = self.listed.first() {
            // The first is measured twice, as its first pass brings the pages in.
            for &(strategy, quality) in [&first].into_iter().chain(&self.listed) {
                evaluation = evaluation.strategy(strategy);
                measurements.push(evaluation.measure(quality)?);
            }
            return Ok(measurements.split_off(1));
        }
        evaluation = evaluation.strategy(self.strategy);
        measurements = evaluation.curve()?;
        for quality in ASKED_RECALLS.map(Quality::Recall) {
            if strategy::check_quality(self.strategy, quality).is_ok() {
                measurements.push(evaluation.measure(quality)?);
            }
        }
        Ok(measurements)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let plan = args.plan()?;
    limit_threads(args.threads)?;
    let index = Index::open(&args.index)?;
    ensure!(!index.is_empty(), "{} has no rows, so there is no recall to measure", args.index.display());
    let selection = args.filter.select(&index)?;
    let k = selection.as_ref().map_or(index.len(), Selection::len).min(args.k as u64) as usize;
    ensure!(k > 0, "no row matches the filter, so there is no recall to measure");
    let read_paths = args.truth.iter().chain(&args.codes).chain([&args.index, &args.queries]);
    let read_paths: Vec<&Path> = read_paths.map(PathBuf::as_path).collect();
    annfile_import::check_stdin_used_once(&read_paths)?;
    let report = args.report.begin(&read_paths)?;

    let reader = args.input.read_all_queries(&args.queries, &index)?;
    let measurements = measure(args, &plan, &index, selection.as_ref(), reader.vectors()?, k)
        .map_err(|error| reader.locate(error))?;
    let points: Vec<Point> = measurements.iter().map(|measurement| Point::new(measurement, k)).collect();
    let header = format!("asked for\trecall@{k}\tqueries/s\tcodes/query\texact distances/query");
    let label = format!("--search {}", strategy::name_of(plan.strategy));
    report.write(&points, &header, Point::line, &plot(&[(label, points.clone())]))
}

fn measure(
    args: &Args,
    plan: &Plan,
    index: &Index,
    selection: Option<&Selection>,
    queries: Vectors,
    k: usize,
) -> Result<Vec<Measurement>> {
    let codes = args.codes.as_deref().map(|path| read_codes(path, index, queries.rows())).transpose()?;
    let codes = codes.as_deref().unwrap_or_default();
    // A search for no hits costs little, and refuses a strategy that the file lacks the parts for.
    index.search_batch(queries).top(0).strategy(plan.strategy).codes(codes).run()?;
    let progress = Progress::new();
    progress.show("finding the truth", 0, None);
    let evaluation = match (&args.truth, selection) {
        (Some(path), _) => {
            let ids = annfile_import::read_truth(path, queries.rows(), k, index)?;
            Evaluation::with_truth(index, queries, k, &ids, k)
                .with_context(|| format!("cannot measure against {}", path.display()))?
        }
        (None, Some(selection)) => Evaluation::filtered(index, queries, k, selection)?,
        (None, None) => Evaluation::exact(index, queries, k)?,
    };
    progress.show("measuring", 0, None);
    plan.measure(evaluation.codes(codes).threads(args.threads.unwrap_or(0)))
}

fn read_codes(path: &Path, index: &Index, rows: usize) -> Result<Vec<u8>> {
    let mut file = strategy::open_codes(path, index)?;
    let codes = file.read(rows)?.to_vec();
    file.finish().map(|()| codes)
}

/// A measurement as `--json` prints it. One of the four settings is there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Point {
    pub k: usize,
    search: String,
    effort: Option<usize>,
    asked_recall: Option<f64>,
    max_hamming: Option<usize>,
    restarts: Option<usize>,
    recall: f64,
    queries_per_second: f64,
    codes_scored: f64,
    exact_distances: f64,
}

impl Point {
    fn new(measurement: &Measurement, k: usize) -> Point {
        let &Measurement { strategy, recall, queries_per_second, codes_scored, exact_distances, .. } =
            measurement;
        let search = strategy::name_of(strategy);
        let mut point = Point {
            k,
            search,
            recall,
            queries_per_second,
            codes_scored,
            exact_distances,
            ..Point::default()
        };
        match (strategy, measurement.quality) {
            (Strategy::Buckets { max_hamming }, _) => point.max_hamming = max_hamming,
            (Strategy::Gnns(gnns), _) => point.restarts = Some(gnns.restarts),
            (_, Quality::Effort(effort)) => point.effort = Some(effort),
            (_, Quality::Recall(recall)) => point.asked_recall = Some(recall),
            _ => {}
        }
        point
    }

    fn line(&self) -> String {
        let asked = (self.effort.map(|effort| format!("effort {effort}")))
            .or(self.asked_recall.map(|recall| format!("recall {recall:.2}")))
            .or(self.max_hamming.map(|radius| format!("max-hamming {radius}")))
            .or(self.restarts.map(|restarts| format!("restarts {restarts}")))
            .unwrap_or_default();
        let Point { recall, queries_per_second, codes_scored, exact_distances, .. } = self;
        format!("{asked}\t{recall:.4}\t{queries_per_second:.0}\t{codes_scored:.0}\t{exact_distances:.1}")
    }
}

/// Draws a curve for each label, and rings for the recalls that were asked for.
pub fn plot(runs: &[(String, Vec<Point>)]) -> Plot {
    let k = runs.iter().flat_map(|(_, points)| points).map(|point| point.k).next().unwrap_or_default();
    let panel = |title: &str, value: fn(&Point) -> f64| {
        let curves = runs.iter().flat_map(|(label, points)| {
            let curve = |label: &str, is_rings| {
                let points = points.iter().filter(|point| point.asked_recall.is_some() == is_rings);
                Curve { is_rings, ..Curve::line(label, points.map(|point| (point.recall, value(point)))) }
            };
            [curve(label, false), curve("asked for by recall", true)]
        });
        let (x, y) = (Axis::new(format!("recall@{k}"), Scale::UpToOne), Axis::new(title, Scale::Logarithmic));
        Panel { title: None, x, y, curves: curves.collect() }
    };
    let panels = [
        panel("queries per second", |point| point.queries_per_second),
        panel("exact distances per query", |point| point.exact_distances),
        panel("codes scored per query", |point| point.codes_scored),
    ];
    Plot { title: None, panels: panels.into_iter().filter(|panel| panel.points().next().is_some()).collect() }
}
