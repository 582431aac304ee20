//! `annfile delete`: deletes rows by id or by a filter, as one transaction.

use std::collections::BTreeSet;
use std::path::PathBuf;

use annfile::{AsId, Id, Index, Transaction};
use annfile_import::BATCH_ROWS;
use anyhow::{Result, ensure};

use super::choosing::{FilterOptions, parse_ids};
use super::writing::{self, TransactionOptions};
use crate::failure::missing_ids;
use crate::input;
use crate::output::{self, Progress, counted};

const AFTER_HELP: &str = "\
Examples:
  annfile delete vectors.ann 7 42
  annfile delete vectors.ann --ids stale.txt --ignore-missing
  annfile delete papers.ann --where \"year < 2000\"";

#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP,
    override_usage = "annfile delete [OPTIONS] <FILE> (<ID>... | --ids <FILE> | --where <EXPR>)"
)]
pub struct Args {
    /// The index to delete from
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The ids of the rows; put -- before any that start with a dash
    #[arg(value_name = "ID", allow_negative_numbers = true, required_unless_present_any = ["ids", "filter"], conflicts_with_all = ["ids", "filter"])]
    listed: Vec<String>,
    /// A file of ids, one a line or as a 1-D .npy; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "filter")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterOptions,
    /// Delete the rows that exist, even if some ids have none [default: then delete nothing]
    #[arg(long, conflicts_with = "filter")]
    ignore_missing: bool,
    #[command(flatten)]
    transaction: TransactionOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let open_ids = |path| input::open_ids(path, &Index::open(&args.index)?, &args.index);
    let reader = args.ids.as_deref().map(open_ids).transpose()?;
    let filter = args.filter.parse()?;
    let progress = Progress::new();
    let mut transaction = args.transaction.begin(&args.index, &progress)?;
    let (rows_before, mut missing) = (transaction.before().len(), BTreeSet::new());
    let listed = parse_ids(transaction.before(), &args.listed)?;
    delete(&mut transaction, &listed, &mut missing)?;
    if let Some(filter) = &filter {
        transaction.delete_where(filter)?;
    }
    if let Some(mut reader) = reader {
        while reader.read(BATCH_ROWS)? > 0 {
            delete(&mut transaction, reader.ids(), &mut missing)?;
        }
        reader.notes().for_each(|note| output::say(&format!("warning: {note}")));
    }
    let absence = missing_ids(&args.index, &missing);
    ensure!(
        missing.is_empty() || args.ignore_missing,
        "{absence}; nothing was deleted; pass --ignore-missing to delete the rows that exist"
    );
    let rows = writing::commit(transaction, &progress)?;

    if !missing.is_empty() {
        output::say(&format!("note: {absence}"));
    }
    let (deleted, rows) = (counted(rows_before.saturating_sub(rows), "row"), counted(rows, "row"));
    output::say(&format!("deleted {deleted} from {}; it now has {rows}", args.index.display()));
    Ok(())
}

fn delete(transaction: &mut Transaction, ids: &[impl AsId], missing: &mut BTreeSet<Id>) -> Result<()> {
    for id in transaction.delete(ids)? {
        // An id that is listed twice has no row the second time, but was not missing.
        if !transaction.before().contains(&id)? {
            missing.insert(id);
        }
    }
    Ok(())
}
