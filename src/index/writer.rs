//! The options and the entry points for changing a file.

use super::draft::Draft;
use super::intake::Intake;
use super::rewrite::{Rewrite, check_mergeable};
use super::settings::{Settings, settings_methods};
use super::{Index, Transaction};
use crate::error::{Error, Result};
use crate::storage::{Appender, NewFile, Place, remove_leftovers};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// Changes the index file at one path.
///
/// A file has one writer at a time. A `Writer` holds its lock only during a transaction or a call, so
/// it can be kept for long, and should be: it remembers what it has verified. Readers never wait for it.
///
/// ```
/// use annfile::{Builder, Vectors, Writer};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("points.ann");
/// let mut index = Builder::new(&path, 2).create()?;
/// let writer = Writer::new(&path);
///
/// let mut transaction = writer.begin()?;
/// let ids = transaction.add(Vectors::new(&[0.0f32, 0.0, 3.0, 4.0], 2)?)?;
/// transaction.upsert(Vectors::new(&[6.0f32, 8.0], 2)?, &[70])?;
/// transaction.delete(&[ids.start])?;
/// transaction.commit()?;
///
/// assert_eq!(index.len(), 0);
/// index.refresh()?;
/// assert_eq!(index.ids().collect::<Result<Vec<_>, _>>()?, [1, 70]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Writer {
    path: PathBuf,
    /// The path made absolute, where that was possible.
    location: PathBuf,
    pub(super) settings: Settings,
    defer_upkeep: bool,
    last_seen: Arc<Mutex<Option<Index>>>,
    /// Whether the folder has been searched for leftovers, which is too slow to do for every commit.
    has_tidied: Arc<AtomicBool>,
}

impl Index {
    /// A writer for the file that has this index's path.
    pub fn writer(&self) -> Writer {
        let last_seen = Arc::new(Mutex::new(Some(self.clone())));
        Writer { location: self.0.location.clone(), last_seen, ..Writer::new(&self.0.path) }
    }
}

impl Writer {
    /// A writer for the file at `path`. Nothing is opened yet.
    pub fn new(path: impl AsRef<Path>) -> Writer {
        let path = path.as_ref().to_owned();
        let location = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        Writer {
            path,
            location,
            settings: Settings::default(),
            defer_upkeep: false,
            last_seen: Arc::default(),
            has_tidied: Arc::default(),
        }
    }

    settings_methods!();

    /// Whether commits leave all [upkeep](Writer::upkeep) to the application, which keeps each of them short.
    /// Only past 256 segments do they still merge those that are too small for an index.
    pub fn defer_upkeep(self, defer_upkeep: bool) -> Self {
        Writer { defer_upkeep, ..self }
    }

    /// Locks the file, and starts a transaction on its newest commit.
    pub fn begin(&self) -> Result<Transaction> {
        let (file, base) = self.lock()?;
        self.settings.check_budget(0, &base.0.manifest.schema)?;
        let intake = Intake::new(Draft::after(&self.settings, file, &base.0, u64::MAX)?);
        Ok(Transaction::new(self.clone(), base, intake))
    }

    /// Merges small segments, rebuilds those with many deleted rows, and rewrites the file if much of it
    /// is dead. It does only what is due, which may be nothing, and every commit does so unless that is deferred.
    pub fn upkeep(&self) -> Result<Index> {
        let (file, index) = self.lock()?;
        self.keep_up(file, &index).inspect(|index| self.remember(index))
    }

    /// Replaces the file, in one step, with one that is as small and as fast as a fresh build.
    /// That holds no byte of a deleted row. It takes about as long as a build, and needs room for both files.
    pub fn compact(&self) -> Result<Index> {
        let (file, index) = self.lock()?;
        let rewrite = Rewrite::compacting(&self.settings, std::slice::from_ref(&index))?;
        let successor = NewFile::replacing(file.place.clone(), file.lock.clone())?;
        rewrite.replace(&index, successor).inspect(|index| self.remember(index))
    }

    /// Makes a new, compact index at this writer's path, with the rows of all `sources`.
    ///
    /// They must agree in dimension, metric, element type, storage and kind of ids, and share no id. Their
    /// fields are joined by name. The metadata, the tuning, the seed, the method and its hash function are those of the first.
    pub fn merge(&self, sources: &[impl AsRef<Path>]) -> Result<Index> {
        // The lock comes first, as the file to be replaced may be a source.
        let file = self.new_file()?;
        let sources: Vec<Index> = sources.iter().map(Index::open).collect::<Result<_>>()?;
        let first = sources.first().ok_or_else(|| Error::invalid("there are no files to merge"))?;
        check_mergeable(&sources)?;
        Rewrite::compacting(&self.settings, &sources)?.replace(first, file)
    }

    /// A file that will take this writer's path.
    pub(super) fn new_file(&self) -> Result<NewFile> {
        NewFile::create(self.place()?, self.settings.overwrite, self.settings.patience())
    }

    pub(super) fn place(&self) -> Result<Place> {
        self.settings.place(&self.path, &self.location)
    }

    pub(super) fn lock(&self) -> Result<(Appender, Index)> {
        let mut file = Appender::lock(self.place()?, self.settings.patience())
            .map_err(|error| error.in_file(&self.path))?;
        let last_seen = self.last_seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if !self.has_tidied.swap(true, Relaxed) {
            remove_leftovers(&file.place.folder.path);
        }
        let index = Index::load((&self.path, &self.location), &mut file.opened, last_seen.as_ref())?;
        self.remember(&index);
        Ok((file, index))
    }

    pub(super) fn remember(&self, index: &Index) {
        *self.last_seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(index.clone());
    }

    pub(super) fn defers_upkeep(&self) -> bool {
        self.defer_upkeep
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Writer").field("path", &self.path).finish_non_exhaustive()
    }
}
