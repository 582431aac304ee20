//! `annfile query`: searches an index for batches of queries and writes the hits.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use annfile::{Hit, Index, Quality, Row, Selection, Strategy, Vectors};
use annfile_import::{Codes, Format};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::choosing::{FilterOptions, parse_id};
use super::strategy::{self, StrategyOptions};
use crate::failure::missing_ids;
use crate::input::{InputOptions, limit_threads};
use crate::options;
use crate::output::{self, Destination, HitWriter, Progress, ShowOptions};

/// Batches are large because the library sorts each one for locality. This bounds the queries
/// of a batch, and also its hits.
pub const BATCH_BYTES: usize = 64 << 20;

const AFTER_HELP: &str = "\
Examples:
  annfile query vectors.ann queries.npy
  annfile query vectors.ann --id 42 -k 5 --json
  annfile query papers.ann queries.npy --where \"year >= 2020 AND lang = 'en'\" --show title
  annfile query vectors.ann queries.fvecs -k 100 --recall 0.99 -o neighbours.npy
  annfile query vectors.ann queries.npy -k 1000 --radius 0.25 --exact
  annfile query itq.ann queries.npy --search buckets --max-hamming 2
  annfile query aknn.ann queries.npy --search gnns --restarts 4 --start hash";

#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP,
    override_usage = "annfile query [OPTIONS] <FILE> <QUERIES>\n       annfile query [OPTIONS] <FILE> --id <ID>"
)]
pub struct Args {
    /// The index to search
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// A file of query vectors; - is standard input
    #[arg(required_unless_present = "id")]
    queries: Option<PathBuf>,
    /// Use the stored vector with this id as the query
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["queries", "InputOptions"])]
    id: Option<String>,
    /// Hits for each query
    #[arg(short, default_value_t = 10, value_parser = options::positive)]
    k: usize,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    fields: ShowOptions,
    #[command(flatten)]
    quality: QualityOptions,
    /// Keep only those of the k hits that are at most this far
    #[arg(long, value_name = "R", allow_hyphen_values = true, value_parser = options::radius)]
    radius: Option<f64>,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    /// Print one JSON object for each query
    #[arg(long)]
    json: bool,
    /// Write the hits to a file: as TSV, as JSON to a .json or .jsonl, or as a matrix of ids to a .npy
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write timings and work counts to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    strategy: StrategyOptions,
    /// For gnns: the number of walks [default: 10]
    #[arg(long, value_name = "R", value_parser = options::positive)]
    restarts: Option<usize>,
    /// For buckets: visit those whose codes are at most this far from the query's [default: 2; 0 for minhash]
    #[arg(long, value_name = "R")]
    max_hamming: Option<usize>,
    /// The queries' own codes, for an index that was built with --codes
    #[arg(long, value_name = "FILE", conflicts_with = "id")]
    codes: Option<PathBuf>,
    #[command(flatten)]
    input: InputOptions,
}

#[derive(clap::Args)]
pub struct QualityOptions {
    /// The share of the true neighbours to find, on average [default: 0.95]
    #[arg(long, value_name = "R", group = "quality", value_parser = options::recall)]
    recall: Option<f64>,
    /// Set the work directly, from about 10 (fast) to 1400 (thorough)
    #[arg(long, value_name = "N", group = "quality", value_parser = options::positive)]
    effort: Option<usize>,
    /// Compare each query with every row
    #[arg(long, group = "quality")]
    exact: bool,
}

impl QualityOptions {
    pub fn quality(&self) -> Option<Quality> {
        let exact = self.exact.then_some(Quality::Exact);
        exact.or(self.effort.map(Quality::Effort)).or(self.recall.map(Quality::Recall))
    }
}

impl Args {
    fn strategy(&self) -> Result<Strategy> {
        let strategy = self.strategy.strategy(self.max_hamming, self.restarts)?;
        self.quality.quality().map_or(Ok(()), |quality| strategy::check_quality(strategy, quality))?;
        Ok(strategy)
    }

    fn hit_writer(&self, index: &Index, out: Destination) -> Result<HitWriter> {
        let extension = self.output.as_deref().and_then(Path::extension).unwrap_or_default();
        match (extension.to_string_lossy().parse().ok(), self.json) {
            (Some(Format::Npy), _) => {
                ensure!(
                    !self.json,
                    "--json cannot be written to a .npy file; drop it, or name another output"
                );
                ensure!(
                    self.fields.show.is_empty(),
                    "a .npy file holds no fields; drop --show, or name another output"
                );
                HitWriter::npy(out, index, self.k)
            }
            (Some(Format::Json | Format::Jsonl), _) | (_, true) => {
                Ok(HitWriter::json(out, index, self.fields.choose(index)?, self.threads))
            }
            (format, _) => {
                if let Some(format) = format.filter(|&format| format != Format::Tsv) {
                    output::say(&format!(
                        "warning: {} gets tab-separated text, and not {format}",
                        out.name()
                    ));
                }
                Ok(HitWriter::table(out, index, self.fields.choose(index)?, self.threads))
            }
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let strategy = args.strategy()?;
    limit_threads(args.threads)?;
    let opening = Instant::now();
    let index = Index::open(&args.index)?;
    let open_time = opening.elapsed();

    let read_paths: Vec<&Path> =
        args.queries.iter().chain(&args.codes).chain([&args.index]).map(PathBuf::as_path).collect();
    annfile_import::check_stdin_used_once(&read_paths)?;
    let hits_path = args.output.as_deref().unwrap_or(Path::new("-"));
    let hits = Destination::create(hits_path, &read_paths)?;
    let mut stats = args.stats.as_deref().map(|path| Destination::create(path, &read_paths)).transpose()?;
    ensure!(
        !stats.as_ref().is_some_and(|stats| stats.replaces_same_file(&hits)),
        "-o and --stats both name {}",
        hits_path.display()
    );

    let mut run = Run::new(args, &index, strategy, hits)?;
    if let Some(path) = &args.queries {
        run.search_file(path)?;
    }
    if let Some(id) = &args.id {
        let id = parse_id(&index, id)?;
        let row = index.get(id)?.with_context(|| missing_ids(&args.index, &[id.into()].into()))?;
        run.search_row(&row)?;
    }

    // Both outputs are complete before either replaces a file.
    let hits = run.writer.finish(run.queries)?;
    if let Some(stats) = &mut stats {
        let summary = json!({
            "queries": run.queries,
            "matching_rows": run.selection.as_ref().map_or(index.len(), Selection::len),
            "open_seconds": open_time.as_secs_f64(),
            "search_seconds": run.search_time.as_secs_f64(),
            "codes_scored": run.codes_scored,
            "exact_distances": run.exact_distances,
            "kernels": annfile::kernel_level()?,
        });
        output::write_json_line(stats, &summary)?;
        stats.flush()?;
    }
    hits.commit()?;
    if run.selection.is_some_and(|selection| selection.is_empty()) {
        output::say("note: no row matches the filter");
    }
    stats.map_or(Ok(()), Destination::commit)
}

/// The searches of one command, and their totals so far.
struct Run<'a> {
    args: &'a Args,
    index: &'a Index,
    strategy: Strategy,
    selection: Option<Selection>,
    writer: HitWriter,
    progress: Progress,
    queries: u64,
    search_time: Duration,
    codes_scored: u64,
    exact_distances: u64,
}

impl<'a> Run<'a> {
    fn new(args: &'a Args, index: &'a Index, strategy: Strategy, hits: Destination) -> Result<Self> {
        // A bar would tear the lines of hits that go to the same terminal, even through a pipe.
        let progress = if args.output.is_some() { Progress::new() } else { Progress::hidden() };
        let writer = args.hit_writer(index, hits)?;
        let started = Instant::now();
        let selection = args.filter.select(index)?;
        let search_time = started.elapsed();
        Ok(Run {
            args,
            index,
            strategy,
            selection,
            writer,
            progress,
            queries: 0,
            search_time,
            codes_scored: 0,
            exact_distances: 0,
        })
    }

    fn search_file(&mut self, path: &Path) -> Result<()> {
        let mut reader = self.args.input.open_queries(path, self.index)?;
        let mut codes =
            self.args.codes.as_deref().map(|path| strategy::open_codes(path, self.index)).transpose()?;
        let hits_per_query = self.index.len().clamp(1, self.args.k as u64) as usize;
        let batch_rows = reader.rows_in(BATCH_BYTES).min(BATCH_BYTES / size_of::<Hit>() / hits_per_query);
        loop {
            self.progress.show("searching", self.queries, reader.found().expected_rows);
            let rows = reader.read(batch_rows.max(1))?;
            if rows == 0 {
                return codes.as_mut().map_or(Ok(()), Codes::finish);
            }
            let codes = codes.as_mut().map(|codes| codes.read(rows)).transpose()?;
            self.search(reader.vectors()?, codes).map_err(|error| reader.locate(error))?;
        }
    }

    fn search_row(&mut self, row: &Row) -> Result<()> {
        let has_given_codes = self.index.method().given_code_bytes.is_some();
        let code = if has_given_codes { self.index.code_of(&row.id)? } else { None };
        let (starts, dim) = ([0, row.vector.len() as u64], self.index.dim());
        let query = match &row.indices {
            Some(indices) => Vectors::sparse(&starts, indices, &row.vector, dim)?,
            None => Vectors::new(&row.vector, dim)?,
        };
        self.search(query, code.as_deref())
    }

    fn search(&mut self, queries: Vectors, codes: Option<&[u8]>) -> Result<()> {
        let mut search = self.index.search_batch(queries).top(self.args.k).strategy(self.strategy);
        if let Some(codes) = codes {
            search = search.codes(codes);
        }
        if let Some(quality) = self.args.quality.quality() {
            search = search.quality(quality);
        }
        if let Some(selection) = &self.selection {
            search = search.filter(selection);
        }
        if let Some(radius) = self.args.radius {
            search = search.radius(radius);
        }
        if let Some(count) = self.args.threads {
            search = search.threads(count);
        }
        let started = Instant::now();
        let answers = search.run()?;
        self.search_time += started.elapsed();

        self.writer.write(self.queries, &answers)?;
        self.queries += answers.len() as u64;
        self.codes_scored += answers.work().codes_scored;
        self.exact_distances += answers.work().exact_distances;
        Ok(())
    }
}
