//! `annfile classify`: labels queries by a vote of their neighbours, or bags of them by NBNN.

mod queries;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use annfile::classify::{Classifier, Confusion, Label, Nbnn, Verdict, Vote};
use annfile::{FieldType, Hit, Index, Value};
use annfile_import::Format;
use anyhow::{Result, ensure};

use super::choosing::FilterOptions;
use super::query::{BATCH_BYTES, QualityOptions};
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{self, Destination, PredictionWriter, Progress, count_value};
use queries::Queries;

/// Bounds the labels and bags of a batch, which may take more memory than short vectors do.
const MOST_BATCH_ROWS: usize = 1 << 16;

const AFTER_HELP: &str = "\
Examples:
  annfile classify digits.ann new.npy --label digit
  annfile classify digits.ann test.npy --fields test-labels.csv --label digit -k 3 -o found.tsv
  annfile classify patches.ann test.parquet --label class --bag image --json";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index of labelled rows
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// A file of query vectors; - is standard input
    queries: PathBuf,
    /// The field of the labels. If the queries have it too, the accuracy is reported
    #[arg(long, value_name = "FIELD")]
    label: String,
    /// Classify by NBNN each bag of queries that have one value in this column
    #[arg(long, value_name = "FIELD")]
    bag: Option<String>,
    /// The neighbours that vote
    #[arg(short, default_value_t = 10, conflicts_with = "bag", value_parser = options::positive)]
    k: usize,
    #[command(flatten)]
    quality: QualityOptions,
    #[command(flatten)]
    filter: FilterOptions,
    /// A table with the label or bag of each query, in the same order
    #[arg(long, value_name = "FILE")]
    fields: Option<PathBuf>,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    /// Print one JSON object for each query or bag
    #[arg(long)]
    json: bool,
    /// Write the labels to a file: as TSV, or as JSON to a .json or .jsonl
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write timings, the accuracy and the confusion matrix to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    input: InputOptions,
}

impl Args {
    fn writer(&self, out: Destination, classifier: &Classifier, queries: &Queries) -> PredictionWriter {
        let extension = self.output.as_deref().and_then(Path::extension).unwrap_or_default();
        let format = extension.to_string_lossy().parse().ok();
        let as_json = self.json || matches!(format, Some(Format::Json | Format::Jsonl));
        if let Some(format) = format.filter(|&format| !as_json && format != Format::Tsv) {
            output::say(&format!("warning: {} gets tab-separated text, and not {format}", out.name()));
        }
        let (query, label) = (("query", FieldType::Integer), ("label", classifier.field().field_type()));
        let mut columns = match self.bag {
            Some(_) => vec![query, ("bag", FieldType::Text), label, ("sum", FieldType::Float)],
            None => vec![query, label, ("votes", FieldType::Integer)],
        };
        columns.extend(queries.have_labels().then_some(("actual", label.1)));
        PredictionWriter::new(out, &columns, as_json)
    }
}

pub fn run(args: &Args) -> Result<()> {
    limit_threads(args.threads)?;
    let opening = Instant::now();
    let index = Index::open(&args.index)?;
    let open_time = opening.elapsed();

    let read_paths: Vec<&Path> =
        args.fields.iter().chain([&args.queries, &args.index]).map(PathBuf::as_path).collect();
    annfile_import::check_stdin_used_once(&read_paths)?;
    let out = Destination::create(args.output.as_deref().unwrap_or(Path::new("-")), &read_paths)?;
    let mut stats = args.stats.as_deref().map(|path| Destination::create(path, &read_paths)).transpose()?;
    ensure!(
        !stats.as_ref().is_some_and(|stats| stats.replaces_same_file(&out)),
        "-o and --stats both name {}",
        out.name()
    );

    let mut search_time = Duration::ZERO;
    let filter = args.filter.parse()?;
    let classifier = timed(&mut search_time, || Classifier::new(&index, &args.label, filter))?
        .quality(args.quality.quality().unwrap_or_default());
    let nbnn = args.bag.as_ref().map(|_| Nbnn::new(classifier.clone())).transpose()?;
    let queries = Queries::open(args, &index, classifier.field())?;
    let mut run = Run {
        writer: args.writer(out, &classifier, &queries),
        // A bar would tear the lines that go to the same terminal.
        progress: if args.output.is_some() || nbnn.is_some() { Progress::new() } else { Progress::hidden() },
        confusion: Confusion::default(),
        count: 0,
        search_time,
    };
    match nbnn {
        Some(nbnn) => run.classify_bags(nbnn, queries)?,
        None => run.vote(&classifier, queries, args.k)?,
    }
    run.progress.clear();

    // Both outputs are complete before either replaces a file.
    let out = run.writer.finish()?;
    let figures = [
        ("queries", count_value(run.count)),
        ("matching_rows", count_value(classifier.examples())),
        ("open_seconds", open_time.as_secs_f64().into()),
        ("search_seconds", run.search_time.as_secs_f64().into()),
    ];
    stats.iter_mut().try_for_each(|stats| output::write_classify_stats(stats, &figures, &run.confusion))?;
    out.commit()?;
    stats.map_or(Ok(()), Destination::commit)?;
    Ok(output::say_confusion(&run.confusion)?)
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = work();
    *total += started.elapsed();
    outcome
}

/// The results of one command so far.
struct Run {
    writer: PredictionWriter,
    progress: Progress,
    confusion: Confusion,
    count: u64,
    search_time: Duration,
}

impl Run {
    fn vote(&mut self, classifier: &Classifier, mut queries: Queries, k: usize) -> Result<()> {
        let hits_per_query = classifier.examples().min(k as u64) as usize;
        let batch_rows = (BATCH_BYTES / size_of::<Hit>() / hits_per_query).clamp(1, MOST_BATCH_ROWS);
        while queries.read(batch_rows)? {
            self.progress.show("classifying", self.count, queries.input.found().expected_rows);
            let vectors = queries.input.vectors()?;
            let votes = timed(&mut self.search_time, || classifier.vote(vectors, k))
                .map_err(|error| queries.input.locate(error.into()))?;
            for (Vote { label, votes, .. }, actual) in votes.iter().zip(queries.labels()?) {
                self.record(&[label.value(), &count_value(*votes as u64)], label, actual)?;
            }
        }
        Ok(())
    }

    fn classify_bags(&mut self, mut nbnn: Nbnn, mut queries: Queries) -> Result<()> {
        let mut actual_labels = BTreeMap::new();
        while queries.read(MOST_BATCH_ROWS)? {
            let (vectors, bags) = (queries.input.vectors()?, queries.bags()?);
            timed(&mut self.search_time, || nbnn.add(vectors, &bags))
                .map_err(|error| queries.input.locate(error.into()))?;
            queries.note_labels_of(bags, &mut actual_labels)?;
        }
        let report = |done, all| self.progress.show("classifying", done as u64, Some(all as u64));
        let verdicts = timed(&mut self.search_time, || nbnn.finish(report))?;
        self.progress.clear();
        for Verdict { bag, label, sum, .. } in &verdicts {
            self.record(
                &[bag.value(), label.value(), &Value::Float(*sum)],
                label,
                actual_labels.remove(bag),
            )?;
        }
        Ok(())
    }

    /// `values` stand between the query's number and its own label.
    fn record(&mut self, values: &[&Value], label: &Label, actual: Option<Label>) -> Result<()> {
        let own = actual.as_ref().map_or(&Value::Null, Label::value);
        self.writer.write(&[&[&count_value(self.count)], values, &[own]].concat())?;
        self.count += 1;
        if let Some(actual) = actual {
            self.confusion.add(actual, label.clone());
        }
        Ok(())
    }
}
