//! `annfile eval graph`: builds kNN graphs of a file's vectors, and compares each with the exact one.

use std::path::PathBuf;

use annfile::{Builder, Graph, Method, Projection, eval};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::schema::{MetricOptions, blame_options};
use crate::failure::WrongUsage;
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{Axis, Curve, Panel, Plot, Progress, ReportOptions, Scale};

const SETTINGS: [&str; 5] = ["graph", "projection", "bits", "max-hamming", "rounds"];

const AFTER_HELP: &str = "\
Examples:
  annfile eval graph sift.bvecs --graph aknn --projection pcah --bits 8 --max-hamming 2
  annfile eval graph sift.bvecs --graph naive,fast,aknn
  annfile eval graph gist.npy --graph aknn --projection lsh,pcah --bits 16 --max-hamming 1,2,4 --plot aknn.svg";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A file of vectors; - is standard input
    #[arg(value_name = "INPUT")]
    vectors: PathBuf,
    /// naive, fast or aknn
    #[arg(long, value_name = "G,..", value_delimiter = ',', required = true, value_parser = knn_graph)]
    graph: Vec<Graph>,
    /// For aknn: lsh, pcah, itq, sh, sikh, bre or minhash [default: pcah; minhash for jaccard]
    #[arg(long, value_name = "P,..", value_delimiter = ',')]
    projection: Vec<Projection>,
    /// For aknn: the bits of a code [default: by the number of rows]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = options::positive)]
    bits: Vec<usize>,
    /// For aknn: compare the rows whose codes are at most this far apart [default: 2; 0 for minhash]
    #[arg(long, value_name = "R,..", value_delimiter = ',')]
    max_hamming: Vec<usize>,
    /// For aknn: do that so often, with other codes each time [default: 1; 32 for minhash]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = options::positive)]
    rounds: Vec<usize>,
    /// The neighbours of each row
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = options::positive)]
    degree: usize,
    #[command(flatten)]
    metric: MetricOptions,
    /// Seed of the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    input: InputOptions,
}

fn knn_graph(text: &str) -> Result<Graph> {
    let is_knn = |&graph: &Graph| Method { graph: Some(graph), ..Method::default() }.has_knn_graph();
    text.parse().ok().filter(is_knn).context("only the kNN graphs are measured: naive, fast and aknn")
}

impl Args {
    /// Each exact graph once, and AKNN with every combination of its options.
    fn methods(&self) -> Result<Vec<Method>> {
        let usual = Method { degree: Some(self.degree), ..Method::default() };
        let hashed = vary(vec![usual], &self.projection, |method| &mut method.projection);
        let hashed = vary(hashed, &self.bits, |method| &mut method.bits);
        let hashed = vary(hashed, &self.max_hamming, |method| &mut method.max_hamming);
        let hashed = vary(hashed, &self.rounds, |method| &mut method.rounds);
        ensure!(
            hashed == [usual] || self.graph.contains(&Graph::Aknn),
            WrongUsage("--projection, --bits, --max-hamming and --rounds are for --graph aknn".to_owned())
        );
        let of_graph = |&graph: &Graph| {
            let methods = if graph == Graph::Aknn { hashed.clone() } else { vec![usual] };
            vary(methods, &[graph], |method| &mut method.graph)
        };
        Ok(self.graph.iter().flat_map(of_graph).collect())
    }
}

fn vary<T: Copy>(methods: Vec<Method>, values: &[T], part: fn(&mut Method) -> &mut Option<T>) -> Vec<Method> {
    let with = |mut method: Method, value: T| {
        *part(&mut method) = Some(value);
        method
    };
    let varied = methods.iter().flat_map(|&method| values.iter().map(move |&value| with(method, value)));
    if values.is_empty() { methods.clone() } else { varied.collect() }
}

pub fn run(args: &Args) -> Result<()> {
    let methods = args.methods()?;
    limit_threads(args.threads)?;
    let report = args.report.begin(&[&args.vectors])?;
    let input = args.input.read_all(&args.vectors, None, args.metric.asked)?;
    let (vectors, threads) = (input.vectors()?, args.threads.unwrap_or(0));

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let builder = Builder::new(folder.path().join("rows.ann"), vectors.dim())
        .metric(args.metric.choose(input.found().metric.as_deref())?)
        .element(vectors.element())
        .seed(args.seed)
        .threads(threads)
        .overwrite(true);
    // An index without rows refuses nonsense before any work, and tells the defaults.
    let settle = |&method: &Method| builder.clone().method(method).create().map(|empty| empty.method());
    let settled: Vec<Method> = methods.iter().map(settle).collect::<Result<_, _>>().map_err(blame_options)?;

    let progress = Progress::new();
    progress.show("reading", 0, None);
    let bare = builder.method(Method { graph: Some(Graph::None), ..Method::default() });
    let index = bare.build(vectors).map_err(|error| input.locate(error.into()))?;
    let mut points = Vec::new();
    for method in settled {
        progress.show("building graphs", points.len() as u64, Some(methods.len() as u64));
        points.push(Point::new(method, &eval::graph(&index, method, threads)?));
    }
    progress.clear();
    let header = SETTINGS.join("\t") + "\trecall\tscan rate\tseconds";
    report.write(&points, &header, Point::line, &plot(&curves(&points)))
}

/// A graph's settings and its score, as `--json` prints them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    graph: String,
    degree: Option<usize>,
    projection: Option<String>,
    bits: Option<usize>,
    max_hamming: Option<usize>,
    rounds: Option<usize>,
    recall: f64,
    scan_rate: f64,
    seconds: f64,
}

impl Point {
    fn new(method: Method, score: &eval::GraphScore) -> Point {
        Point {
            graph: method.graph.unwrap_or(Graph::None).to_string(),
            degree: method.degree,
            projection: method.projection.map(|projection| projection.to_string()),
            bits: method.bits,
            max_hamming: method.max_hamming,
            rounds: method.rounds,
            recall: score.recall,
            scan_rate: score.scan_rate,
            seconds: score.seconds,
        }
    }

    /// In the order of [`SETTINGS`].
    fn settings(&self) -> [Option<String>; 5] {
        let [bits, radius, rounds] =
            [self.bits, self.max_hamming, self.rounds].map(|it| Some(it?.to_string()));
        [Some(self.graph.clone()), self.projection.clone(), bits, radius, rounds]
    }

    fn line(&self) -> String {
        let settings = self.settings().map(|setting| setting.unwrap_or("-".to_owned())).join("\t");
        format!("{settings}\t{:.4}\t{:.4}\t{:.3}", self.recall, self.scan_rate, self.seconds)
    }
}

/// A curve runs along the radius, or else the rounds or the bits. Its label names the other settings that vary.
fn curves(points: &[Point]) -> Vec<(String, Vec<Point>)> {
    let [_, _, bits, radius, rounds] = [0, 1, 2, 3, 4];
    let varies = |place: usize| {
        let mut values = points.iter().filter_map(|point| point.settings()[place].clone());
        values.next().is_some_and(|first| values.any(|value| value != first))
    };
    let along = [radius, rounds, bits].into_iter().find(|&place| varies(place));
    let named: Vec<usize> =
        (bits..SETTINGS.len()).filter(|&place| varies(place) && Some(place) != along).collect();
    let mut curves: Vec<(String, Vec<Point>)> = Vec::new();
    for point in points {
        let settings = point.settings();
        let mut label = point.projection.clone().unwrap_or(point.graph.clone());
        label.extend(
            named.iter().filter_map(|&at| Some(format!(", {} {}", SETTINGS[at], settings[at].as_ref()?))),
        );
        match curves.iter_mut().find(|(known, _)| *known == label) {
            Some((_, points)) => points.push(point.clone()),
            None => curves.push((label, vec![point.clone()])),
        }
    }
    curves
}

pub fn plot(runs: &[(String, Vec<Point>)]) -> Plot {
    let panel = |title: &str, cost: fn(&Point) -> f64| {
        let curves = runs.iter().map(|(label, points)| {
            let mut points = points.clone();
            points.sort_by(|a, b| a.scan_rate.total_cmp(&b.scan_rate));
            Curve::line(label, points.iter().map(|point| (cost(point), point.recall)))
        });
        let (x, y) = (Axis::new(title, Scale::Logarithmic), Axis::new("graph recall", Scale::UpToOne));
        Panel { title: None, x, y, curves: curves.collect() }
    };
    let panels = [panel("scan rate", |point| point.scan_rate), panel("seconds", |point| point.seconds)];
    Plot { title: None, panels: panels.into() }
}
