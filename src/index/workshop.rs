//! The threads and the memory of one commit in the making.
//!
//! Asking the system what it has, and starting threads, would cost a small commit more than its own work.
//! So both wait until there is work for them.

use super::Index;
use super::settings::Settings;
use crate::error::{During, Error, Result};
use crate::format::Schema;
use crate::kernels::Kernels;
use crate::method::Method;
use crate::segment::{Segment, WriteContext, memory_needed};
use crate::storage::{Folder, Scratch, available_heap_bytes};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::Arc;

pub(super) struct Workshop {
    pub context: WriteContext,
    pub settings: Settings,
    /// The most rows that may have to be indexed.
    most_rows: u64,
    pool: Option<Arc<ThreadPool>>,
    scratch_bytes: u64,
}

impl Index {
    /// Its one segment, and all that is needed to build parts of `method` for that outside the file.
    pub(crate) fn workbench(&self, method: Method) -> Result<(WriteContext, &Segment)> {
        let (snapshot, settings) = (&*self.0, Settings::default());
        let segment = match &snapshot.members[..] {
            [only] if only.deleted.rows() == 0 && self.len() > 1 && !self.method().has_codes() => {
                &only.segment
            }
            _ => {
                return Err(Error::invalid(
                    "this needs an index of one segment with two rows or more, no deleted rows and no codes",
                ));
            }
        };
        let (schema, place) = (
            Schema { method, ..snapshot.manifest.schema }.checked()?,
            settings.place(&snapshot.path, &snapshot.location)?,
        );
        let context = Workshop::new(&settings, schema, &place.folder, 0)?.context;
        context.scratch.raise_budget(available_heap_bytes() / 2);
        Ok((context, segment))
    }
}

impl Workshop {
    pub fn new(settings: &Settings, schema: Schema, folder: &Folder, most_rows: u64) -> Result<Workshop> {
        let context = WriteContext {
            kernels: Kernels::selected()?,
            schema,
            thresholds: settings.thresholds,
            scratch: Scratch::new(folder.clone()),
            watcher: settings.watcher.clone(),
            hasher: None,
        };
        Ok(Workshop { context, settings: settings.clone(), most_rows, pool: None, scratch_bytes: 0 })
    }

    /// Says that only `rows` rows are left to index. If more were expected, the budget is divided anew.
    pub fn expect(&mut self, rows: u64) {
        if rows < self.most_rows {
            (self.most_rows, self.pool) = (rows, None);
        }
    }

    /// The threads. The first call divides the budget between them and the scratch arrays.
    pub fn pool(&mut self) -> Result<Arc<ThreadPool>> {
        if let Some(pool) = &self.pool {
            return Ok(pool.clone());
        }
        let (Settings { budget_bytes, threads, thresholds, .. }, context) = (&self.settings, &self.context);
        let needed = |threads| memory_needed(self.most_rows, &context.schema, thresholds, threads);
        let budget_bytes = budget_bytes.unwrap_or_else(|| available_heap_bytes() / 2);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // Threads beyond the cores gain nothing, and a slip of the finger should not exhaust the system.
        let most_threads = if *threads == 0 { cores } else { (8 * cores).min(*threads) };
        let threads = (1..=most_threads).rfind(|&threads| needed(threads) <= budget_bytes).unwrap_or(1);
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other);
        let pool = Arc::new(pool.during("start threads to write in", &context.scratch.folder.path)?);
        let more_bytes = budget_bytes.saturating_sub(needed(threads) + self.scratch_bytes);
        context.scratch.raise_budget(more_bytes);
        self.scratch_bytes += more_bytes;
        Ok(self.pool.insert(pool).clone())
    }
}
