//! The options that every kind of writing has.

use crate::error::{Error, Result};
use crate::format::Schema;
use crate::job::Watcher;
use crate::segment::{Thresholds, memory_needed};
use crate::storage::{Disk, Patience, Place, SystemDisk};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub(super) struct Settings {
    pub budget_bytes: Option<u64>,
    pub threads: usize,
    pub overwrite: bool,
    pub wait: Duration,
    pub watcher: Watcher,
    pub thresholds: Thresholds,
    pub disk: Arc<dyn Disk>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            budget_bytes: None,
            threads: 0,
            overwrite: false,
            wait: Duration::from_secs(5),
            watcher: Watcher::default(),
            thresholds: Thresholds::default(),
            disk: Arc::new(SystemDisk),
        }
    }
}

impl Settings {
    pub fn place(&self, path: &Path, location: &Path) -> Result<Place> {
        Place::resolve(path, location, self.disk.clone())
    }

    pub fn patience(&self) -> Patience<'_> {
        Patience { limit: self.wait, watcher: &self.watcher }
    }

    /// Fails if the caller's budget is too small to index `rows` rows.
    pub fn check_budget(&self, rows: u64, schema: &Schema) -> Result<()> {
        let needed_bytes = memory_needed(rows, schema, &self.thresholds, 1);
        match self.budget_bytes {
            Some(given_bytes) if given_bytes < needed_bytes => {
                Err(Error::BudgetTooSmall { given_bytes, needed_bytes })
            }
            _ => Ok(()),
        }
    }
}

/// The methods that change the field `settings` of a builder.
macro_rules! settings_methods {
    () => {
        /// The most memory to allocate. What does not fit goes to scratch files beside the index.
        /// The default is half of what is available, within the limits of the process and its container.
        pub fn memory(mut self, budget_bytes: u64) -> Self {
            self.settings.budget_bytes = Some(budget_bytes);
            self
        }

        /// The most threads to use. The default, 0, means one per core.
        pub fn threads(mut self, threads: usize) -> Self {
            self.settings.threads = threads;
            self
        }

        /// Whether a new index may replace a file at the path. That happens in one step, at the end.
        pub fn overwrite(mut self, overwrite: bool) -> Self {
            self.settings.overwrite = overwrite;
            self
        }

        /// How long to wait for another writer of the file, before failing with
        /// [`Error::Locked`](crate::Error::Locked). The default is 5 seconds.
        pub fn wait(mut self, limit: std::time::Duration) -> Self {
            self.settings.wait = limit;
            self
        }

        /// A function that is told how long work goes on. It is called often, from any of the work's threads.
        pub fn progress(mut self, report: impl Fn($crate::Progress) + Send + Sync + 'static) -> Self {
            self.settings.watcher.report = Some(std::sync::Arc::new(report));
            self
        }

        /// A flag that, once set, makes the work end soon with [`Error::Cancelled`](crate::Error::Cancelled)
        /// and leave nothing behind.
        pub fn cancel_on(mut self, flag: std::sync::Arc<std::sync::atomic::AtomicBool>) -> Self {
            self.settings.watcher.cancel = Some(flag);
            self
        }

        #[doc(hidden)]
        pub fn thresholds(mut self, thresholds: $crate::Thresholds) -> Self {
            self.settings.thresholds = thresholds;
            self
        }

        #[doc(hidden)]
        pub fn disk(mut self, disk: std::sync::Arc<dyn $crate::Disk>) -> Self {
            self.settings.disk = disk;
            self
        }
    };
}
pub(super) use settings_methods;
