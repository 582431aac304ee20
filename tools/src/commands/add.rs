//! `annfile add`: streams the inputs into an existing index, as one transaction.

use std::path::PathBuf;

use annfile::Index;
use anyhow::Result;
use clap::error::ErrorKind;

use super::writing::{self, TransactionOptions};
use crate::input::RowOptions;
use crate::output::{self, Progress, counted};

const AFTER_HELP: &str = "\
Examples:
  annfile add vectors.ann more.npy
  annfile add vectors.ann changed.npy --ids changed.txt --upsert
  annfile add docs.ann new.jsonl.gz --upsert";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to add to
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// Files of vectors, joined in this order; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Replace the rows that have these ids; of several with one id, the last wins
    #[arg(long, conflicts_with = "number_rows")]
    upsert: bool,
    #[command(flatten)]
    transaction: TransactionOptions,
    #[command(flatten)]
    rows: RowOptions,
}

pub fn run(args: &Args) -> Result<()> {
    // The inputs are checked first, so that a slow pipe or a wrong name keeps no other writer waiting.
    let mut feed = args.rows.open(&args.inputs, &args.index, Some(&Index::open(&args.index)?))?;
    if args.upsert && feed.ids().is_none() {
        let message = "--upsert needs ids, but the input has none; give --ids FILE or --id-column NAME\n";
        clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
    }
    let progress = Progress::new();
    let mut transaction = args.transaction.begin(&args.index, &progress)?;
    let (rows_before, mut first_id) = (transaction.before().len(), None);
    let added = writing::pour(&mut feed, &progress, |batch, ids| match ids {
        Some(ids) if args.upsert => transaction.upsert(batch, ids),
        Some(ids) => transaction.add_with_ids(batch, ids),
        None => transaction.add(batch).map(|ids| first_id = first_id.or(Some(ids.start))),
    })?;
    let rows = writing::commit(transaction, &progress)?;

    let detail = match first_id {
        Some(first) if added == 1 => format!(", with id {first}"),
        Some(first) => format!(", with ids {first} to {}", first + (added - 1)),
        None if args.upsert => format!(", replacing {}", (rows_before + added).saturating_sub(rows)),
        None => String::new(),
    };
    let (added, rows) = (counted(added, "row"), counted(rows, "row"));
    output::say(&format!("added {added} to {}{detail}; it now has {rows}", args.index.display()));
    Ok(())
}
