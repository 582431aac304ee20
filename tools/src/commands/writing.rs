//! The options and steps that the subcommands which write an index have in common.

use std::path::Path;
use std::time::{Duration, Instant};

use annfile::{Batch, Builder, Id, Index, Transaction, Writer};
use annfile_import::Feed;
use anyhow::Result;
use indicatif::HumanBytes;

use crate::output::{self, Progress, counted};
use crate::{failure, input, options};

#[derive(clap::Args)]
pub struct LockOptions {
    /// How long to wait for another writer of the index; inf waits for ever
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = options::seconds)]
    pub wait: Duration,
}

#[derive(clap::Args)]
pub struct WorkOptions {
    /// Memory budget, such as 512M or 4G [default: half of the memory available]
    #[arg(long, value_name = "SIZE", value_parser = options::size_bytes)]
    memory: Option<u64>,
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    pub threads: Option<usize>,
    #[command(flatten)]
    lock: LockOptions,
}

/// A builder and a writer have these methods, but no trait, in common.
macro_rules! configured {
    ($target:expr, $options:expr, $progress:expr) => {{
        let progress = $progress.clone();
        let target = $target
            .threads($options.threads.unwrap_or(0))
            .wait($options.lock.wait)
            .progress(move |step| progress.show(step.stage, step.done, Some(step.total)));
        match $options.memory {
            Some(bytes) => target.memory(bytes),
            None => target,
        }
    }};
}

impl WorkOptions {
    pub fn configure(&self, builder: Builder, progress: &Progress) -> Builder {
        configured!(builder, self, progress)
    }

    pub fn writer(&self, path: &Path, progress: &Progress) -> Writer {
        configured!(Writer::new(path), self, progress)
    }
}

#[derive(clap::Args)]
pub struct TransactionOptions {
    /// Leave merging and reclaiming to a later change, or to `compact --if-due`
    #[arg(long)]
    no_upkeep: bool,
    #[command(flatten)]
    pub work: WorkOptions,
}

impl TransactionOptions {
    pub fn begin(&self, path: &Path, progress: &Progress) -> Result<Transaction> {
        Ok(self.work.writer(path, progress).defer_upkeep(self.no_upkeep).begin()?)
    }
}

/// Hands each batch of `feed` to `take`, and returns the number of rows.
pub fn pour(
    feed: &mut Feed,
    progress: &Progress,
    take: impl FnMut(Batch, Option<&[Id]>) -> annfile::Result<()>,
) -> Result<u64> {
    let expected_rows = feed.expected_rows();
    let rows = feed.pour(|rows| progress.show("reading", rows, expected_rows), take)?;
    input::say_notes(feed.take_notes());
    Ok(rows)
}

/// Returns the index's new number of rows. A failed upkeep is only a warning, as the commit stands.
pub fn commit(transaction: Transaction, progress: &Progress) -> Result<u64> {
    let committed = transaction.commit()?;
    progress.clear();
    if let Err(error) = committed.upkeep {
        let cause = failure::describe(&error.into());
        output::say(&format!("warning: the change is committed, but the upkeep after it failed: {cause}"));
    }
    Ok(committed.index.len())
}

/// Says what a whole new file holds. `deed` is such as "built".
pub fn summarise(deed: &str, path: &Path, index: &Index, started: Instant) -> Result<()> {
    let info = index.info()?;
    output::say(&format!(
        "{deed} {}: {} of dimension {} ({}, {}), {}, in {:.1} s",
        path.display(),
        counted(info.rows, "row"),
        info.dim,
        info.element,
        info.metric,
        HumanBytes(info.file_bytes),
        started.elapsed().as_secs_f64()
    ));
    Ok(())
}
