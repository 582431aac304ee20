//! `annfile eval codes`: how well the distances of hash codes tell neighbours from other rows.

use std::collections::HashMap;
use std::path::PathBuf;

use annfile::eval::{self, CodeScore, CodeTrial};
use annfile::{Column, Projection, Quantizer, Value};
use anyhow::{Result, ensure};
use serde::Serialize;

use crate::failure::WrongUsage;
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{Axis, Curve, Panel, Plot, Progress, ReportOptions, Scale};

const AFTER_HELP: &str = "\
Examples:
  annfile eval codes gist.npy --projection lsh,pcah,itq --quantizer sbq --bits 32 --plot curves.svg
  annfile eval codes gist.npy --projection lsh --quantizer sbq,mq,vbq --bits 16,32,64 --plot lengths.svg
  annfile eval codes news.svm.gz --tfidf --projection pcah,ssh --label label --bits 128 --splits 1";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A file of vectors; - is standard input
    #[arg(value_name = "INPUT")]
    vectors: PathBuf,
    /// lsh, pcah, itq, sh, sikh, ssh, bre or minhash
    #[arg(long, value_name = "P,..", value_delimiter = ',', required = true)]
    projection: Vec<Projection>,
    /// sbq, dbq, mq, npq or vbq
    #[arg(long, alias = "quantiser", value_name = "Q,..", value_delimiter = ',', default_value = "sbq")]
    quantizer: Vec<Quantizer>,
    /// The lengths of the codes
    #[arg(long, value_name = "N,..", value_delimiter = ',', default_value = "32", value_parser = options::positive)]
    bits: Vec<usize>,
    /// For ssh: the column whose equal values mark similar rows
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// The values are counts of terms: weight them by tf · ln(n/df), and scale each row to unit length
    #[arg(long)]
    tfidf: bool,
    /// Average over so many random splits into queries and rows
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = options::positive)]
    splits: usize,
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

pub fn run(args: &Args) -> Result<()> {
    let (has_ssh, has_label) = (args.projection.contains(&Projection::Ssh), args.label.is_some());
    ensure!(
        has_label || !has_ssh,
        WrongUsage("ssh learns from labels; name their column with --label".into())
    );
    ensure!(has_ssh || !has_label, WrongUsage("--label has no effect without --projection ssh".into()));
    limit_threads(args.threads)?;
    let report = args.report.begin(&[&args.vectors])?;
    let input = args.input.read_all(&args.vectors, args.label.as_deref(), None)?;
    let trial = CodeTrial {
        projections: distinct(&args.projection),
        quantizers: distinct(&args.quantizer),
        bits: distinct(&args.bits),
        splits: args.splits,
        tfidf: args.tfidf,
        seed: args.seed,
        labels: input.columns().first().map(classes),
    };
    let progress = Progress::new();
    let scores =
        eval::codes(input.vectors()?, &trial, |step| progress.show(step.stage, step.done, Some(step.total)))
            .map_err(|error| input.locate(error.into()))?;
    progress.clear();
    let scores: Vec<Score> = scores.into_iter().map(Score::from).collect();
    report.write(&scores, "projection\tquantizer\tbits\tAUPRC", Score::line, &plot(&scores, &trial))
}

fn distinct<T: Copy + PartialEq>(values: &[T]) -> Vec<T> {
    let firsts = values.iter().enumerate().filter(|&(place, value)| !values[..place].contains(value));
    firsts.map(|(_, &value)| value).collect()
}

/// Numbers the column's values from 1. Null is 0.
fn classes(column: &Column) -> Vec<u32> {
    // A float has no hash, but its text has.
    let mut numbers = HashMap::from([(format!("{:?}", Value::Null), 0)]);
    let number = |value: &Value| {
        let next = numbers.len() as u32;
        *numbers.entry(format!("{value:?}")).or_insert(next)
    };
    column.values.iter().map(number).collect()
}

#[derive(Serialize)]
struct Score {
    projection: &'static str,
    quantizer: &'static str,
    bits: usize,
    auprc: f64,
    curve: Vec<(f64, f64)>,
}

impl From<CodeScore> for Score {
    fn from(CodeScore { projection, quantizer, bits, auprc, curve, .. }: CodeScore) -> Score {
        Score { projection: projection.name(), quantizer: quantizer.name(), bits, auprc, curve }
    }
}

impl Score {
    fn line(&self) -> String {
        format!("{}\t{}\t{}\t{:.4}", self.projection, self.quantizer, self.bits, self.auprc)
    }
}

/// With several quantisers, each projection has a panel. With one, the projections share a panel.
fn plot(scores: &[Score], trial: &CodeTrial) -> Plot {
    let names = |score: &Score| match trial.quantizers.len() {
        1 => (score.quantizer, score.projection),
        _ => (score.projection, score.quantizer),
    };
    let curve = |title, label| {
        let scores = scores.iter().filter(|score| names(score) == (title, label));
        if trial.bits.len() == 1 {
            return Curve::line(label, scores.flat_map(|score| score.curve.iter().copied()));
        }
        let mut curve = Curve::line(label, scores.map(|score| (score.bits as f64, score.auprc)));
        curve.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        curve
    };
    let (titles, labels): (Vec<_>, Vec<_>) = scores.iter().map(names).unzip();
    let panels = distinct(&titles).into_iter().map(|title| {
        let curves = distinct(&labels).into_iter().map(|label| curve(title, label)).collect();
        let (title, x, y) = match trial.bits[..] {
            [bits] => (format!("{title}, {bits} bits"), Axis::new("recall", Scale::FromZero), "precision"),
            _ => (title.to_owned(), Axis::new("bits", Scale::Doubling), "AUPRC"),
        };
        Panel { title: Some(title), x, y: Axis::new(y, Scale::FromZero), curves }
    });
    Plot { title: None, panels: panels.collect() }
}
