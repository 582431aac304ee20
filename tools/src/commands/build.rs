//! `annfile build`: streams the inputs into a new index, which appears whole or not at all.

use std::path::{Path, PathBuf};
use std::time::Instant;

use annfile::{Build, Builder, Error, Metric, Store};
use anyhow::{Result, anyhow, ensure};
use indicatif::HumanBytes;

use crate::input::{self, IdReader, InputOptions, Inputs};
use crate::options;
use crate::output::{self, Progress, counted};

/// Large enough to read at the disk's speed, and small beside any memory budget.
const BATCH_BYTES: usize = 4 << 20;

const AFTER_HELP: &str = "\
Examples:
  annfile build vectors.npy -o vectors.ann
  annfile build part-*.fvecs -o all.ann --metric cosine --ids ids.txt
  zcat base.fbin.gz | annfile build - --format fbin -o base.ann --memory 512M";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files of vectors, joined in this order; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The index to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The distance: l2, cosine or ip (inner product)
    #[arg(long, default_value_t)]
    metric: Metric,
    /// The rows' ids, one a line or as a 1-D .npy [default: row numbers from 0]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Round the stored vectors to f16 or i8, for a smaller file [default: as they come]
    #[arg(long, value_name = "TYPE")]
    store: Option<Store>,
    /// Bytes of each row's search code, a multiple of 64 up to 512 [default: chosen from the data]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    code_bytes: Option<usize>,
    /// Memory budget, such as 512M or 4G [default: half of the memory available]
    #[arg(long, value_name = "SIZE", value_parser = options::size_bytes)]
    memory: Option<u64>,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<usize>,
    /// Seed of the random choices [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    input: InputOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    let read_paths: Vec<&Path> = args.inputs.iter().chain(&args.ids).map(PathBuf::as_path).collect();
    input::check_stdin_used_once(&read_paths)?;
    ensure!(
        !output::is_stream(&args.output),
        "{}: an index must be written to a regular file",
        args.output.display()
    );
    output::check_not_an_input(&args.output, &read_paths)?;

    let scratch_folder = output::folder_of(&args.output);
    let mut inputs = Inputs::open(&args.inputs, args.input, scratch_folder)?;
    let mut ids = args.ids.as_deref().map(|path| IdReader::open(path, scratch_folder)).transpose()?;
    let progress = Progress::new();
    let index = builder(args, &inputs, &progress)
        .start()
        .map_err(anyhow::Error::from)
        .and_then(|mut build| {
            add_all(&mut build, &mut inputs, ids.as_mut(), &progress)?;
            Ok(build.finish()?)
        })
        .map_err(|error| explain(error, &inputs, ids.as_ref()))?;
    progress.clear();

    let info = index.info()?;
    output::say(&format!(
        "built {}: {} of dimension {} ({}, {}), {}, in {:.1} s",
        args.output.display(),
        counted(info.rows, "row"),
        info.dim,
        info.element,
        info.metric,
        HumanBytes(info.file_bytes),
        started.elapsed().as_secs_f64()
    ));
    Ok(())
}

fn builder(args: &Args, inputs: &Inputs, progress: &Progress) -> Builder {
    let progress = progress.clone();
    let mut builder = Builder::new(&args.output, inputs.dim())
        .element(inputs.element())
        .metric(args.metric)
        .store(args.store.unwrap_or_default())
        .overwrite(args.force)
        .progress(move |step| progress.show(step.stage, step.done, Some(step.total)));
    if let Some(bytes) = args.code_bytes {
        builder = builder.code_bytes(bytes);
    }
    if let Some(bytes) = args.memory {
        builder = builder.memory(bytes);
    }
    if let Some(count) = args.threads {
        builder = builder.threads(count);
    }
    if let Some(seed) = args.seed {
        builder = builder.seed(seed);
    }
    if let Some(rows) = inputs.expected_rows() {
        builder = builder.expected_rows(rows);
    }
    builder
}

fn add_all(
    build: &mut Build,
    inputs: &mut Inputs,
    mut ids: Option<&mut IdReader>,
    progress: &Progress,
) -> Result<()> {
    let expected_rows = inputs.expected_rows();
    let mut rows = 0;
    while let Some(batch) = inputs.next_batch(BATCH_BYTES)? {
        match &mut ids {
            Some(ids) => {
                let batch_ids = ids.read(batch.rows())?;
                // Once the ids run out, the rows are only counted, for the message below.
                if batch_ids.len() == batch.rows() {
                    build.add_with_ids(batch, batch_ids)?;
                }
            }
            None => build.add(batch)?,
        }
        rows += batch.rows() as u64;
        progress.show("reading", rows, expected_rows);
    }
    ids.map_or(Ok(()), |ids| ids.check_count(rows))
}

/// Restates a library error in the user's terms: their files, lines and options.
fn explain(error: anyhow::Error, inputs: &Inputs, ids: Option<&IdReader>) -> anyhow::Error {
    match (error.downcast_ref(), ids) {
        (Some(Error::Exists { path, .. }), _) => {
            anyhow!("{} already exists; pass --force to replace it", path.display())
        }
        (Some(Error::BudgetTooSmall { given_bytes, needed_bytes, .. }), _) => anyhow!(
            "a memory budget of {} is too small for this build; --memory {}M would do",
            HumanBytes(*given_bytes),
            needed_bytes.div_ceil(1 << 20)
        ),
        (Some(&Error::RepeatedId { id, first_row, second_row, .. }), Some(ids)) => {
            ids.repeated(id, first_row, second_row)
        }
        _ => input::locate_bad_value(error, |row| inputs.place(row)),
    }
}
