//! `annfile get`: prints the rows that have the given ids.

use std::collections::BTreeSet;
use std::path::PathBuf;

use annfile::Index;
use anyhow::{Result, ensure};

use super::choosing::parse_ids;
use crate::failure::missing_ids;
use crate::output::{Destination, RecordWriter, ShowOptions};

const AFTER_HELP: &str = "\
Examples:
  annfile get vectors.ann 7 42
  annfile get papers.ann doc-7 --show title,year
  annfile get vectors.ann 7 --json | jq .vector";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to read
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The ids of the rows; put -- before any that start with a dash
    #[arg(value_name = "ID", required = true, allow_negative_numbers = true)]
    ids: Vec<String>,
    #[command(flatten)]
    fields: ShowOptions,
    /// Print one JSON object for each row
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let mut rows = RecordWriter::new(Destination::stdout(), &index, args.fields.choose(&index)?, args.json);
    let mut missing = BTreeSet::new();
    for id in parse_ids(&index, &args.ids)? {
        match index.get(id)? {
            Some(row) => rows.write(row)?,
            None => _ = missing.insert(id.into()),
        }
    }
    rows.finish()?;
    ensure!(missing.is_empty(), missing_ids(&args.index, &missing));
    Ok(())
}
