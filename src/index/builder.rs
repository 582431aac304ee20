//! The options of a build.

use super::{Build, Index};
use crate::error::{Error, Result};
use crate::format::Schema;
use crate::job::{Progress, Watcher};
use crate::kernels::{Kernels, Line, MAX_LINES};
use crate::metric::Metric;
use crate::segment::{Store, Thresholds, WriteContext, memory_needed};
use crate::storage::{Output, Scratch, available_heap_bytes};
use crate::vectors::{Element, Vectors, check_dim};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Makes an index file.
///
/// [`Builder::build`] takes all vectors at once. [`Builder::start`] takes them in batches, with or
/// without ids, and never needs them all in memory:
///
/// ```
/// use annfile::{Builder, Metric, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("colours.ann");
/// let mut build = Builder::new(&path, 3).metric(Metric::Cosine).start()?;
/// build.add_with_ids(Vectors::new(&[1.0f32, 0.0, 0.0, 0.0, 1.0, 0.0], 3)?, &[100, 200])?;
/// build.add_with_ids(Vectors::new(&[0.0f32, 0.0, 1.0], 3)?, &[300])?;
/// let index = build.finish()?;
/// assert_eq!(index.search(&[0.1, 0.2, 0.9]).top(1).run()?[0].id, 300);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The file's bytes depend on the input, the options, the seed, the [kernel level](crate::kernel_level)
/// and the kind of CPU, and never on the threads or the memory budget.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    path: PathBuf,
    schema: Schema,
    code_bytes: Option<usize>,
    budget_bytes: Option<u64>,
    threads: usize,
    overwrite: bool,
    expected_rows: u64,
    thresholds: Thresholds,
    watcher: Watcher,
}

impl Builder {
    /// A build of the file at `path`, for vectors of dimension `dim`.
    pub fn new(path: impl AsRef<Path>, dim: usize) -> Builder {
        Builder {
            path: path.as_ref().to_owned(),
            schema: Schema {
                dim,
                metric: Metric::L2,
                element: Element::F32,
                lossy: None,
                code_lines: None,
                seed: 0,
            },
            code_bytes: None,
            budget_bytes: None,
            threads: 0,
            overwrite: false,
            expected_rows: u64::MAX,
            thresholds: Thresholds::default(),
            watcher: Watcher::default(),
        }
    }

    /// The distance. The default is [`Metric::L2`].
    pub fn metric(mut self, metric: Metric) -> Self {
        self.schema.metric = metric;
        self
    }

    /// The type of the vectors that will be added. The default is [`Element::F32`].
    pub fn element(mut self, element: Element) -> Self {
        self.schema.element = element;
        self
    }

    /// Asks for lossy storage, and so a smaller file. Distances are then those of the rounded vectors.
    /// Recall is still calibrated against the original ones.
    pub fn store(mut self, store: Store) -> Self {
        self.schema.lossy = store.lossy_encoding();
        self
    }

    /// Fixes the size of each row's code: a multiple of 64, up to 512. Shorter codes keep less memory busy
    /// and need more reranking. By default the size is chosen from the data, for speed.
    pub fn code_bytes(mut self, code_bytes: usize) -> Self {
        self.code_bytes = Some(code_bytes);
        self
    }

    /// The most memory to allocate. What does not fit goes to scratch files beside the output.
    /// The default is half of what is available, within the limits of the process and its container.
    pub fn memory(mut self, budget_bytes: u64) -> Self {
        self.budget_bytes = Some(budget_bytes);
        self
    }

    /// The most threads to use. The default, 0, means one per core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The seed of all random choices. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.schema.seed = seed;
        self
    }

    /// Whether a file at the path may be replaced. That happens in one step, at the end.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// How many rows will come. Without this, the memory budget must do for any number.
    pub fn expected_rows(mut self, rows: u64) -> Self {
        self.expected_rows = rows;
        self
    }

    /// A function that is told how the build goes on. It is called often, from any of the build's threads.
    pub fn progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.watcher.report = Some(Arc::new(report));
        self
    }

    /// A flag that, once set, makes the build end soon with [`Error::Cancelled`] and leave nothing behind.
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.watcher.cancel = Some(flag);
        self
    }

    #[doc(hidden)]
    pub fn thresholds(mut self, thresholds: Thresholds) -> Self {
        self.thresholds = thresholds;
        self
    }

    /// Builds from `vectors`, whose ids are their row numbers.
    pub fn build(self, vectors: Vectors) -> Result<Index> {
        let mut build = self.element(vectors.element()).expected_rows(vectors.rows() as u64).start()?;
        build.add(vectors)?;
        build.finish()
    }

    /// Checks the options, the path and the budget, and gets ready for vectors.
    pub fn start(self) -> Result<Build> {
        check_dim(self.schema.dim)?;
        let schema = Schema { code_lines: self.code_bytes.map(lines_of).transpose()?, ..self.schema };
        let needed = |threads| memory_needed(self.expected_rows, schema.dim, &self.thresholds, threads);
        let budget_bytes = self.budget_bytes.unwrap_or_else(|| (available_heap_bytes() / 2).max(needed(1)));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // Threads beyond the cores gain nothing, and a slip of the finger should not exhaust the system.
        let most_threads = if self.threads == 0 { cores } else { self.threads.min(8 * cores) };
        let threads = (1..=most_threads).rfind(|&threads| needed(threads) <= budget_bytes);
        let threads =
            threads.ok_or(Error::BudgetTooSmall { given_bytes: budget_bytes, needed_bytes: needed(1) })?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::Io {
            action: "start threads for",
            path: self.path.clone(),
            cause: std::io::Error::other(cause),
        })?;
        let kernels = Kernels::selected()?;
        let output = Output::create(&self.path, self.overwrite)?;
        let scratch = Scratch::new(output.folder(), budget_bytes - needed(threads));
        let context =
            WriteContext { kernels, schema, thresholds: self.thresholds, scratch, watcher: self.watcher };
        Ok(Build::new(self.path, context, pool, output))
    }
}

fn lines_of(code_bytes: usize) -> Result<usize> {
    let (lines, most) = (code_bytes / size_of::<Line>(), MAX_LINES * size_of::<Line>());
    if code_bytes.is_multiple_of(size_of::<Line>()) && (1..=MAX_LINES).contains(&lines) {
        return Ok(lines);
    }
    Err(Error::invalid(format!(
        "a code cannot have {code_bytes} bytes: use a multiple of 64, from 64 to {most}"
    )))
}
