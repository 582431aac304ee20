//! Making a new file.

use crate::arguments::{self, cleared, into_handle, required, string};
use crate::index::annfile_index;
use crate::rows::{Rows, annfile_element, annfile_rows, element};
use crate::status::{Result, Unfinished, annfile_status, guard, release};
use annfile::{Build, Builder, Index};
use std::ffi::c_char;
use std::mem::MaybeUninit;

/// What a build, transaction or compaction may use.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct annfile_limits {
    /// The rest goes to scratch files beside the index. The default is half of the available memory.
    pub memory_bytes: u64,
    /// The default is one for each core.
    pub threads: usize,
    /// How long to wait for another writer. The default is 5 seconds, and a negative number does not wait.
    pub wait_milliseconds: i64,
}

/// Applies limits to a `Builder` or a `Writer`, which have the same methods but no common trait.
macro_rules! limited {
    ($work:expr, $limits:expr) => {{
        let $crate::build::annfile_limits { memory_bytes, threads, wait_milliseconds } = $limits;
        let mut work = $work.threads(threads);
        if memory_bytes != 0 {
            work = work.memory(memory_bytes);
        }
        if wait_milliseconds != 0 {
            work = work.wait(std::time::Duration::from_millis(wait_milliseconds.max(0) as u64));
        }
        work
    }};
}
pub(crate) use limited;

/// How to make a file.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct annfile_build_options {
    /// Optional: "l2", the default, "cosine", "ip", "l1", "lp:P", "hamming" or "jaccard".
    pub metric: *const c_char,
    /// Optional: "f16" or "i8", for lossy storage.
    pub store: *const c_char,
    pub seed: u64,
    /// Replace a file that has the path, in one step at the end.
    pub overwrite: bool,
    pub limits: annfile_limits,
}

/// A build that is taking rows.
pub struct annfile_builder {
    build: Unfinished<Build>,
}

/// # Safety
/// The header's contract.
unsafe fn configured(
    path: *const c_char,
    dim: usize,
    options: Option<&annfile_build_options>,
) -> Result<Builder> {
    let annfile_build_options { metric, store, seed, overwrite, limits } =
        options.copied().unwrap_or_default();
    // SAFETY: The caller's promise.
    unsafe {
        let mut builder = Builder::new(arguments::path(path)?, dim).seed(seed).overwrite(overwrite);
        if !metric.is_null() {
            builder = builder.metric(string(metric, "metric")?.parse()?);
        }
        if !store.is_null() {
            builder = builder.store(string(store, "store")?.parse()?);
        }
        Ok(limited!(builder, limits))
    }
}

fn add(build: &mut Build, rows: &Rows) -> annfile::Result<()> {
    match &rows.ids {
        Some(ids) => build.add_with_ids(rows.batch(), ids),
        None => build.add(rows.batch()),
    }
}

/// Gives the caller the new index, if it asked for that.
fn making(
    place: Option<&mut MaybeUninit<*mut annfile_index>>,
    make: impl FnOnce() -> Result<Index>,
) -> annfile_status {
    guard(|| {
        let (place, made) = (cleared(place), make()?);
        if let Some(place) = place {
            *place = annfile_index::handle(made);
        }
        Ok(())
    })
}

/// Builds a file from `rows`, and publishes it whole or not at all. The optional `index` gets it opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_build(
    path: *const c_char,
    rows: Option<&annfile_rows>,
    options: Option<&annfile_build_options>,
    index: Option<&mut MaybeUninit<*mut annfile_index>>,
) -> annfile_status {
    making(index, || {
        // SAFETY: The header's contract.
        let rows @ Rows { vectors, .. } = &unsafe { Rows::read(rows) }?;
        // SAFETY: The header's contract.
        let builder = unsafe { configured(path, vectors.dim(), options) }?;
        let mut build = builder.element(vectors.element()).expected_rows(vectors.rows() as u64).start()?;
        add(&mut build, rows)?;
        Ok(build.finish()?)
    })
}

/// Makes a file without rows, for transactions to fill. The optional `index` gets it opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_create(
    path: *const c_char,
    dim: usize,
    element_type: annfile_element,
    options: Option<&annfile_build_options>,
    index: Option<&mut MaybeUninit<*mut annfile_index>>,
) -> annfile_status {
    making(index, || {
        // SAFETY: The header's contract.
        Ok(unsafe { configured(path, dim, options) }?.element(element(element_type)?).create()?)
    })
}

/// Starts a build that takes its rows in batches, which together need not fit in memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_builder_new(
    path: *const c_char,
    dim: usize,
    element_type: annfile_element,
    options: Option<&annfile_build_options>,
    builder: Option<&mut MaybeUninit<*mut annfile_builder>>,
) -> annfile_status {
    guard(|| {
        let builder = required(cleared(builder), "builder")?;
        // SAFETY: The header's contract.
        let build = unsafe { configured(path, dim, options) }?.element(element(element_type)?).start()?;
        *builder = into_handle(annfile_builder { build: Unfinished::new(build) });
        Ok(())
    })
}

/// Adds a batch. One that is refused for its content adds nothing, and the build can go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_builder_add(
    builder: Option<&mut annfile_builder>,
    rows: Option<&annfile_rows>,
) -> annfile_status {
    guard(|| {
        // SAFETY: The header's contract.
        let rows = unsafe { Rows::read(rows) }?;
        required(builder, "builder")?.build.change(|build| add(build, &rows))
    })
}

/// Builds and publishes the file, and frees the builder even if that fails. The optional `index` gets it opened.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_builder_finish(
    builder: Option<Box<annfile_builder>>,
    index: Option<&mut MaybeUninit<*mut annfile_index>>,
) -> annfile_status {
    making(index, || Ok(required(builder, "builder")?.build.take()?.finish()?))
}

/// Abandons a build, which leaves nothing behind.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_builder_free(builder: Option<Box<annfile_builder>>) {
    release(builder);
}
