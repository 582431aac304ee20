//! `annfile get`: prints the stored vectors that have the given ids.

use std::collections::BTreeSet;
use std::path::PathBuf;

use annfile::Index;
use anyhow::{Result, ensure};

use crate::failure::missing_ids;
use crate::output::{Destination, RowFormat, RowWriter};

const AFTER_HELP: &str = "\
Examples:
  annfile get vectors.ann 7 42
  annfile get vectors.ann 7 --json | jq .vector";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to read
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The ids of the rows
    #[arg(value_name = "ID", required = true)]
    ids: Vec<u64>,
    /// Print one JSON object for each row [default: the id and the values, separated by tabs]
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let format = if args.json { RowFormat::Json } else { RowFormat::Text };
    let (mut rows, mut missing) = (RowWriter::new(Destination::stdout(), format, &index)?, BTreeSet::new());
    for &id in &args.ids {
        match index.get(id)? {
            Some(row) => rows.write(&row.id, &row.vector)?,
            None => _ = missing.insert(id.into()),
        }
    }
    rows.out.commit()?;
    ensure!(missing.is_empty(), missing_ids(&args.index, &missing));
    Ok(())
}
