//! `annfile eval plot`: draws what `eval recall` or `eval graph` has printed as JSON, a curve for each file.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};

use super::{eval_graph, eval_recall};
use crate::output::{Destination, Plot};

const AFTER_HELP: &str = "\
Examples:
  annfile eval plot GNNS.jsonl 'ITQ lookup.jsonl' -o compared.svg

Such a file comes from:
  annfile eval recall knn.ann queries.npy --search gnns --json > GNNS.jsonl";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// What `eval recall --json` or `eval graph --json` printed; each file's name labels its curve
    #[arg(value_name = "RESULTS", required = true)]
    results: Vec<PathBuf>,
    /// The picture to write
    #[arg(short, long, value_name = "OUT.svg")]
    output: PathBuf,
    /// A line above the picture
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let paths: Vec<&Path> = args.results.iter().map(PathBuf::as_path).collect();
    let out = Destination::create(&args.output, &paths)?;
    let mut files: Vec<Results> = Vec::new();
    for path in paths {
        let mut file = Results::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if files.iter().any(|earlier| earlier.label == file.label) {
            file.label = path.display().to_string();
        }
        files.push(file);
    }
    let plot = if files[0].objects[0].get("scan_rate").is_some() {
        eval_graph::plot(&runs(&files, "eval graph")?)
    } else {
        let runs = runs::<eval_recall::Point>(&files, "eval recall")?;
        let mut ks = runs.iter().flat_map(|(_, points)| points).map(|point| point.k);
        let first_k = ks.next();
        ensure!(ks.all(|k| Some(k) == first_k), "the results are for different -k, so they do not compare");
        eval_recall::plot(&runs)
    };
    Plot { title: args.title.clone(), ..plot }.write(out)
}

struct Results<'a> {
    path: &'a Path,
    label: String,
    objects: Vec<Value>,
}

impl<'a> Results<'a> {
    fn read(path: &'a Path) -> Result<Self> {
        let objects = Deserializer::from_reader(BufReader::new(File::open(path)?)).into_iter();
        let objects: Vec<Value> = objects.collect::<Result<_, _>>().context("it is not JSON")?;
        ensure!(!objects.is_empty(), "there are no results in it");
        Ok(Results { path, label: path.file_stem().unwrap_or_default().to_string_lossy().into(), objects })
    }
}

fn runs<T: DeserializeOwned>(files: &[Results], command: &str) -> Result<Vec<(String, Vec<T>)>> {
    let run = |file: &Results| {
        let points = file.objects.iter().map(Deserialize::deserialize).collect::<Result<_, _>>();
        let complaint = || format!("{} does not hold results of `{command} --json`", file.path.display());
        Ok((file.label.clone(), points.with_context(complaint)?))
    };
    files.iter().map(run).collect()
}
