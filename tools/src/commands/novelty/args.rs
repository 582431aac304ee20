//! The options of `annfile novelty`.

use std::path::PathBuf;
use std::time::Duration;

use annfile::novelty::{Detector, Options};
use annfile_import::{StreamFormat, StreamOptions};
use anyhow::Result;

use crate::failure::WrongUsage;
use crate::{input, options};

const AFTER_HELP: &str = "\
Examples:
  tail -f posts.txt | annfile novelty --threshold 0.7 --state posts.ann
  annfile novelty posts.jsonl --text-column body --json
  annfile novelty stories.csv --label event --plot det.svg > scores.tsv

A line or CSV record may have up to 1 MiB.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Lines of text, JSON Lines, CSV, svmlight counts or embeddings, in time order; - is standard input
    #[arg(value_name = "INPUT", default_value = "-")]
    pub inputs: Vec<PathBuf>,
    /// Print one JSON object for each document
    #[arg(long)]
    pub json: bool,
    /// Print only first stories: the documents whose novelty is at least this
    #[arg(long, value_name = "NOVELTY", value_parser = options::radius)]
    pub threshold: Option<f64>,
    /// Write the counts, the times and the detection cost as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Draw the DET curve of the labelled documents
    #[arg(long, value_name = "OUT.svg", conflicts_with = "no_label")]
    pub plot: Option<PathBuf>,

    /// lines, jsonl, csv, tsv, svmlight, or another that `build` reads [default: from the extension or the
    /// first line]
    #[arg(long, help_heading = "Input options")]
    format: Option<StreamFormat>,
    /// The column of the texts [default: text]
    #[arg(long, value_name = "NAME", help_heading = "Input options")]
    text_column: Option<String>,
    /// The column of the embeddings [default: vector, if there is one and no --text-column]
    #[arg(long, value_name = "NAME", help_heading = "Input options")]
    vector_column: Option<String>,
    /// The column of each document's event, from which the detection cost is found [default: svmlight's label]
    #[arg(long, value_name = "NAME", help_heading = "Input options")]
    pub label: Option<String>,
    /// Ignore svmlight's labels
    #[arg(long, conflicts_with = "label", help_heading = "Input options")]
    pub no_label: bool,
    /// What separates the cells of a CSV file: one character, or `tab` [default: found from the header]
    #[arg(long, value_name = "CHAR", value_parser = input::delimiter, help_heading = "Input options")]
    delimiter: Option<u8>,
    /// Skip and count malformed records
    #[arg(long, help_heading = "Input options")]
    pub skip_bad: bool,

    /// Resume from this index file if it is there, and save to it
    #[arg(long, value_name = "FILE", help_heading = "State")]
    pub state: Option<PathBuf>,
    /// The time between saves; the end, an error, Ctrl-C and SIGTERM also save
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = options::seconds)]
    #[arg(requires = "state", help_heading = "State")]
    pub save_every: Duration,
    /// Pass over as many documents as the state has seen, to go on in the same file
    #[arg(long, requires = "state", help_heading = "State")]
    pub skip_seen: bool,

    #[command(flatten)]
    detector: DetectorArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Detector")]
struct DetectorArgs {
    /// The number of hash tables
    #[arg(long, value_name = "N", default_value_t = Options::default().tables)]
    tables: usize,
    /// The bits of each table's keys
    #[arg(long, value_name = "N", default_value_t = Options::default().bits)]
    bits: usize,
    /// A fuller bucket forgets its oldest document
    #[arg(long, value_name = "N", default_value_t = Options::default().bucket_size)]
    bucket_size: usize,
    /// The number of recent documents that the back-off compares
    #[arg(long, value_name = "N", default_value_t = Options::default().recent)]
    recent: usize,
    /// Back off where the tables find nothing nearer than this
    #[arg(long, value_name = "DISTANCE", default_value_t = Options::default().back_off)]
    back_off: f64,
    /// A document joins the thread of its nearest one if that is nearer than this
    #[arg(long, value_name = "DISTANCE", default_value_t = Options::default().thread_distance)]
    thread_distance: f64,
    /// The room for documents, beyond which the oldest are forgotten [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = options::size_bytes)]
    history: Option<u64>,
    /// Compare each document with all earlier ones; time and memory then grow with the stream
    #[arg(long, conflicts_with_all = ["tables", "bits", "bucket_size", "recent", "back_off", "history", "seed"])]
    exact: bool,
    /// The seed of the hash tables' planes
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,
}

impl Args {
    pub fn stream_options(&self) -> StreamOptions {
        StreamOptions {
            format: self.format,
            text_column: self.text_column.clone(),
            vector_column: self.vector_column.clone(),
            label_column: self.label.clone(),
            delimiter: self.delimiter,
        }
    }

    pub fn detector_options(&self) -> Options {
        let DetectorArgs {
            tables,
            bits,
            bucket_size,
            recent,
            back_off,
            thread_distance,
            history,
            exact,
            seed,
        } = self.detector;
        let history_bytes = history.unwrap_or(Options::default().history_bytes);
        Options { tables, bits, bucket_size, recent, back_off, thread_distance, history_bytes, exact, seed }
    }

    pub fn new_detector(&self) -> Result<Detector> {
        Ok(Detector::new(self.detector_options()).map_err(|error| WrongUsage(error.to_string()))?)
    }
}
