//! `annfile add`: streams the inputs into an existing index, as one transaction.

use std::path::{Path, PathBuf};

use annfile::{IdKind, Index};
use annfile_import::Feed;
use anyhow::{Result, bail, ensure};
use clap::error::ErrorKind;

use super::writing::{self, TransactionOptions};
use crate::input::{RowOptions, limit_threads};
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
    limit_threads(args.transaction.work.threads)?;
    // The inputs are checked first, so that a slow pipe or a wrong name keeps no other writer waiting.
    let mut feed = open_feed(args)?;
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

fn open_feed(args: &Args) -> Result<Feed> {
    const NO_IDS: &str = "the input has no ids; give --ids FILE or --id-column NAME";
    let index = Index::open(&args.index)?;
    let feed = args.rows.open(&args.inputs, &args.index, Some(&index), None)?;
    if args.upsert && feed.ids().is_none() {
        clap::Error::raw(ErrorKind::MissingRequiredArgument, format!("--upsert is given, but {NO_IDS}\n"))
            .exit();
    }
    ensure!(
        feed.ids().is_some() || index.id_kind() != Some(IdKind::Text),
        "{} has text ids, but {NO_IDS}",
        args.index.display()
    );
    check_codes(feed.code_bytes(), &index, &args.index).map(|()| feed)
}

fn check_codes(code_bytes: Option<usize>, index: &Index, path: &Path) -> Result<()> {
    let name = path.display();
    match (code_bytes, index.method().given_code_bytes) {
        (None, Some(_)) => bail!("{name} was built with --codes, so the new rows need them too"),
        (Some(_), None) => bail!("{name} was built without --codes, so it takes none"),
        (Some(given), Some(own)) if given != own => {
            bail!("--codes: its codes have {}, but those of {name} have {own}", counted(given as u64, "byte"))
        }
        _ => Ok(()),
    }
}
