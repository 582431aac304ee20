//! A writer's working storage. Its files have no name, lie beside the output, and end with the process.

use super::mapping::map_scratch;
use super::{Folder, Operation, PAGE_BYTES, read_at, read_pending};
use crate::error::{During, Result};
use crate::kernels::Line;
use memmap2::MmapMut;
use std::fs::File;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// An array up to this size is not worth a mapping.
const SMALL_BYTES: usize = 128 << 10;
/// Every budget has room for so much in small arrays. Hundreds of fields need more, and are charged for it.
const SMALL_ALLOWANCE_BYTES: u64 = 8 << 20;

/// Hands out large arrays: from memory while the budget lasts, and then as mapped scratch files.
pub(crate) struct Scratch {
    pub folder: Folder,
    free_bytes: Arc<AtomicU64>,
    free_small_bytes: Arc<AtomicU64>,
}

impl Scratch {
    /// The budget starts at nothing.
    pub fn new(folder: Folder) -> Scratch {
        Scratch {
            folder,
            free_bytes: Arc::default(),
            free_small_bytes: Arc::new(SMALL_ALLOWANCE_BYTES.into()),
        }
    }

    pub fn raise_budget(&self, bytes: u64) {
        self.free_bytes.fetch_add(bytes, Relaxed);
    }

    /// An array of `len` zeros.
    pub fn buffer<T: FromBytes>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len * size_of::<T>();
        let has_room = |account: &&Arc<AtomicU64>| {
            account.try_update(Relaxed, Relaxed, |free| free.checked_sub(bytes as u64)).is_ok()
        };
        let is_small = bytes <= SMALL_BYTES;
        let account =
            is_small.then_some(&self.free_small_bytes).into_iter().chain([&self.free_bytes]).find(has_room);
        let memory = match account {
            None if bytes > PAGE_BYTES => self.map_file(bytes).map(Memory::Mapped),
            _ if is_small => Ok(Memory::Heap(vec![Line([0; 64]); bytes.div_ceil(64)], bytes)),
            _ => map_scratch(None, bytes).map(Memory::Mapped),
        };
        let memory = memory.during("make scratch space in", &self.folder.path)?;
        Ok(Buffer {
            memory,
            charge: account.map(|account| (account.clone(), bytes as u64)),
            values: PhantomData,
        })
    }

    fn map_file(&self, bytes: usize) -> std::io::Result<MmapMut> {
        let file = tempfile::tempfile_in(&self.folder.path)?;
        // Without its blocks, a store to the mapping would meet a full disk as a signal.
        self.folder.disk.perform(Operation::Allocate { file: &file, bytes: bytes as u64 })?;
        map_scratch(Some(&file), bytes)
    }
}

enum Memory {
    /// Whole lines, and the bytes that are used.
    Heap(Vec<Line>, usize),
    Mapped(MmapMut),
}

pub(crate) struct Buffer<T> {
    memory: Memory,
    /// The account that gets these bytes back.
    charge: Option<(Arc<AtomicU64>, u64)>,
    values: PhantomData<T>,
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some((account, bytes)) = &self.charge {
            account.fetch_add(*bytes, Relaxed);
        }
    }
}

impl<T: FromBytes + Immutable + KnownLayout> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let bytes = match &self.memory {
            Memory::Heap(lines, bytes) => &lines.as_bytes()[..*bytes],
            Memory::Mapped(map) => map,
        };
        FromBytes::ref_from_bytes(bytes).expect("the memory is aligned and holds whole values")
    }
}

impl<T: FromBytes + IntoBytes + Immutable + KnownLayout> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes = match &mut self.memory {
            Memory::Heap(lines, bytes) => &mut lines.as_mut_bytes()[..*bytes],
            Memory::Mapped(map) => map,
        };
        FromBytes::mut_from_bytes(bytes).expect("the memory is aligned and holds whole values")
    }
}

/// Appended rows wait in memory up to this size.
const PENDING_BYTES: usize = 2 << 20;

/// Rows of one size, appended once and then read in any order.
pub(crate) struct Spool {
    pub folder: Folder,
    file: Option<File>,
    row_bytes: usize,
    /// The bytes from `written` on. Both hold whole rows.
    pending: Vec<u8>,
    written: usize,
    /// Whether the file may be too large to stay in the page cache.
    on_disk: bool,
}

impl Spool {
    pub fn new(folder: &Folder, row_bytes: usize) -> Spool {
        Spool {
            folder: folder.clone(),
            file: None,
            row_bytes,
            pending: Vec::new(),
            written: 0,
            on_disk: false,
        }
    }

    pub fn rows(&self) -> usize {
        (self.written + self.pending.len()) / self.row_bytes
    }

    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    pub fn append(&mut self, rows: &[u8]) -> Result<()> {
        if self.pending.len() + rows.len() <= PENDING_BYTES {
            self.pending.extend_from_slice(rows);
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(
                tempfile::tempfile_in(&self.folder.path)
                    .during("create a scratch file in", &self.folder.path)?,
            ),
        };
        for bytes in [&self.pending, rows] {
            self.folder
                .write(file, self.written, bytes)
                .during("write a scratch file in", &self.folder.path)?;
            self.written += bytes.len();
        }
        self.pending.clear();
        Ok(())
    }

    /// Says that all rows are there, and that reading begins.
    pub fn seal(&mut self) {
        self.on_disk = self.written > 0 && 3 * self.written as u64 > super::memory::available_bytes();
    }

    /// Fills `bytes` with the rows from `first` on.
    pub fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let offset = first * self.row_bytes;
        let flushed = read_pending(&self.pending, self.written, offset, bytes);
        let Some(file) = &self.file else { return Ok(()) };
        read_at(file, flushed, offset as u64).during("read a scratch file in", &self.folder.path)
    }

    pub fn read_all(&self, scratch: &Scratch) -> Result<Buffer<u8>> {
        let mut bytes = scratch.buffer(self.rows() * self.row_bytes)?;
        self.read(0, &mut bytes).map(|()| bytes)
    }

    /// Fills `bytes` with the named rows.
    pub fn gather(&self, rows: &[u32], mut bytes: &mut [u8]) -> Result<()> {
        let runs = rows.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0] as usize, run.len() * self.row_bytes));
        #[cfg(target_os = "linux")]
        if let Some(file) = self.file.as_ref().filter(|_| self.on_disk) {
            // Reads that are announced together overlap. Advice cannot change what is read.
            for (first, length) in runs.clone() {
                let (offset, length) =
                    ((first * self.row_bytes) as u64, std::num::NonZero::new(length as u64));
                let _ = rustix::fs::fadvise(file, offset, length, rustix::fs::Advice::WillNeed);
            }
        }
        for (first, length) in runs {
            self.read(first, bytes.split_off_mut(..length).expect("room for every row"))?;
        }
        Ok(())
    }
}
