//! `annfile export`: streams all rows of an index to a file, in the order of their ids.

use std::io::Write;
use std::path::{Path, PathBuf};

use annfile::Index;
use anyhow::{Context, Result, ensure};

use crate::output::{self, Destination, IdWriter, Progress, RowFormat, RowWriter, counted};

/// Rows between two reports of progress.
const PROGRESS_ROWS: u64 = 1024;

const AFTER_HELP: &str = "\
Examples:
  annfile export vectors.ann -o vectors.npy --ids ids.txt
  annfile export vectors.ann -o - --format jsonl | gzip > rows.jsonl.gz";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to read
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, ibin or jsonl [default: from the extension]
    #[arg(long, value_parser = RowFormat::named)]
    format: Option<RowFormat>,
    /// Write the ids to this file, one a line or as a 1-D .npy; of the formats, only jsonl holds them
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let out = Destination::create(&args.output, &[&args.index])?;
    let format = args.format.map_or_else(|| format_of(&args.output), Ok)?;
    ensure!(
        !out.is_terminal() || matches!(format, RowFormat::Json),
        "this format is binary, and the output is a terminal; name a file, or use --format jsonl"
    );
    let mut ids = None;
    if let Some(path) = &args.ids {
        let ids_out = Destination::create(path, &[&args.index])?;
        ensure!(!ids_out.collides_with(&out), "-o and --ids both name {}", path.display());
        ids = Some(IdWriter::new(ids_out, path, index.len())?);
    }
    let progress = if output::is_stream(&args.output) { Progress::hidden() } else { Progress::new() };
    let (mut rows, mut ids_are_row_numbers) = (RowWriter::new(out, format, &index)?, true);
    for (number, row) in (0..).zip(index.rows()) {
        let row = row?;
        rows.write(&row.id, &row.vector)?;
        ids.iter_mut().try_for_each(|ids| ids.write(&row.id))?;
        ids_are_row_numbers &= row.id == number;
        if number % PROGRESS_ROWS == 0 {
            progress.show("writing", number, Some(index.len()));
        }
    }

    // Both outputs are complete before either replaces a file.
    ids.iter_mut().try_for_each(|ids| ids.out.flush())?;
    let name = rows.out.name().to_owned();
    rows.out.commit()?;
    ids.map_or(Ok(()), |ids| ids.out.commit())?;
    progress.clear();
    if args.ids.is_none() && !ids_are_row_numbers && matches!(format, RowFormat::Matrix(_)) {
        output::say(
            "warning: the ids are not the row numbers, and this format holds none; --ids FILE saves them",
        );
    }
    output::say(&format!("exported {} to {name}", counted(index.len(), "row")));
    Ok(())
}

fn format_of(path: &Path) -> Result<RowFormat> {
    RowFormat::named(&path.extension().unwrap_or_default().to_string_lossy())
        .with_context(|| format!("cannot tell the format of {}; give --format", path.display()))
}
