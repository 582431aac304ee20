//! Memory mappings, and the few system calls that have no safe wrapper.
//!
//! Advice to the kernel never changes what a mapping holds, so its failures are ignored.
#![allow(unsafe_code)]

use memmap2::{Mmap, MmapMut, MmapOptions};
use same_file::Handle;
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

#[cfg(target_os = "linux")]
const HUGE_BYTES: usize = 2 << 20;

/// A long pass over a file reads so much at a time.
pub(crate) const PIECE_BYTES: usize = 8 << 20;

/// The committed bytes of an index file, read-only.
pub(crate) struct Mapping {
    map: Mmap,
    pub file: Arc<Handle>,
}

fn map_range(file: &File, range: Range<usize>) -> io::Result<Mmap> {
    // SAFETY: annfile never rewrites or truncates committed bytes, apart from the slots, which are not
    // read through the mapping. The crate's documentation says that other programs must not either.
    unsafe { MmapOptions::new().offset(range.start as u64).len(range.len()).map(file) }
}

impl Mapping {
    pub fn new(file: Arc<Handle>, bytes: usize) -> io::Result<Mapping> {
        let map = map_range(file.as_file(), 0..bytes)?;
        // A miss then reads one page. Huge pages that are already cached are still mapped whole.
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Random);
        Ok(Mapping { map, file })
    }

    /// A mapping for one pass from front to back. The system reads ahead by itself, in huge pages where it
    /// has them, which is several times faster than announced reads.
    pub fn sequential(file: Arc<Handle>, bytes: usize) -> io::Result<Mapping> {
        let map = map_range(file.as_file(), 0..bytes)?;
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Sequential);
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Mapping { map, file })
    }

    /// Starts reading `range` from the disk, and returns at once.
    pub fn announce(&self, range: Range<usize>) {
        // The kernel silently cuts each announcement down to about its read-ahead size.
        const ANNOUNCED_BYTES: usize = 128 << 10;
        let end = range.end.min(self.map.len());
        for _start in (range.start..end).step_by(ANNOUNCED_BYTES) {
            #[cfg(unix)]
            let _ =
                self.map.advise_range(memmap2::Advice::WillNeed, _start, ANNOUNCED_BYTES.min(end - _start));
        }
    }

    /// Cuts the `bytes` bytes at `start` into pieces of whole `unit`s, counted from `start`. Each is read
    /// from the disk in one go as it is taken.
    pub fn stream(&self, start: usize, bytes: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
        let piece_bytes = PIECE_BYTES.next_multiple_of(unit);
        (0..bytes).step_by(piece_bytes).map(move |offset| {
            let piece = offset..bytes.min(offset + piece_bytes);
            self.fetch(start + piece.start..start + piece.end, bytes > piece_bytes);
            piece
        })
    }

    /// Reads one piece of a pass. Only a long pass is worth huge pages.
    pub fn fetch(&self, range: Range<usize>, is_long_pass: bool) {
        if is_long_pass { self.read_in(range) } else { self.announce(range) }
    }

    /// Reads `range` into the page cache, in huge pages where the system has them.
    pub fn read_in(&self, range: Range<usize>) {
        // Huge-page advice cannot be taken back, and would make every later miss read 2 MiB.
        // So it goes on a mapping of its own.
        #[cfg(target_os = "linux")]
        if let Ok(map) = map_range(self.file.as_file(), range.start / HUGE_BYTES * HUGE_BYTES..range.end) {
            let starts = (range.start / HUGE_BYTES * HUGE_BYTES..range.end).step_by(HUGE_BYTES);
            starts.for_each(|start| self.drop_if_patchy(start..self.map.len().min(start + HUGE_BYTES)));
            let _ = map.advise(memmap2::Advice::HugePage);
            if map.advise(memmap2::Advice::PopulateRead).is_ok() {
                return;
            }
        }
        self.announce(range);
    }

    /// Drops one huge page's worth of the file from the cache if only some of it is there.
    /// A single small page would keep all of it small, and a walk over small pages is a third slower.
    #[cfg(target_os = "linux")]
    fn drop_if_patchy(&self, range: Range<usize>) {
        // Pages are at least this small, so there is a flag for each.
        let mut flags = [0u8; HUGE_BYTES / 4096];
        let (bytes, pages) = (&self.map[range.clone()], range.len().div_ceil(rustix::param::page_size()));
        // SAFETY: the bytes are mapped, and the call writes one flag for each of their pages.
        unsafe { libc::mincore(bytes.as_ptr().cast_mut().cast(), bytes.len(), flags.as_mut_ptr()) };
        if (1..pages).contains(&flags.iter().filter(|&&flag| flag & 1 == 1).count()) {
            // SAFETY: the mapping is shared and read-only, so a dropped page comes back with the same bytes.
            let _ = unsafe {
                self.map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, range.len())
            };
            let length = std::num::NonZero::new(range.len() as u64);
            let _ = rustix::fs::fadvise(
                self.file.as_file(),
                range.start as u64,
                length,
                rustix::fs::Advice::DontNeed,
            );
        }
    }
}

impl Deref for Mapping {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map
    }
}

/// Asks for huge pages behind fresh `memory`, which saves most of the faults of first touching it.
pub(crate) fn prefer_huge_pages<T>(_memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        let (start, bytes) = (_memory.as_mut_ptr().cast::<u8>(), size_of_val(_memory));
        let skipped = start.align_offset(HUGE_BYTES);
        if let Some(whole) = bytes.checked_sub(skipped).filter(|&whole| whole >= HUGE_BYTES) {
            // SAFETY: the range lies within `memory`, and this advice does not change its content.
            unsafe {
                libc::madvise(start.add(skipped).cast(), whole / HUGE_BYTES * HUGE_BYTES, libc::MADV_HUGEPAGE)
            };
        }
    }
}

/// Zeroed memory, backed by `file` if there is one.
pub(super) fn map_scratch(file: Option<&File>, bytes: usize) -> io::Result<MmapMut> {
    let Some(file) = file else {
        let map = MmapMut::map_anon(bytes)?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        return Ok(map);
    };
    // SAFETY: the file has no name, so nothing else can change it.
    unsafe { MmapOptions::new().len(bytes).map_mut(file) }
}

/// A count of the pages that this thread has had read from storage, announced or not.
#[cfg(unix)]
pub(super) fn pages_read() -> u64 {
    #[cfg(target_os = "linux")]
    let (who, blocks_per_page) = (libc::RUSAGE_THREAD, 8);
    #[cfg(not(target_os = "linux"))]
    let (who, blocks_per_page) = (libc::RUSAGE_SELF, 1);
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to that.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    // Kernels without I/O accounting count only the faults that had to wait.
    if usage.ru_inblock > 0 { usage.ru_inblock as u64 / blocks_per_page } else { usage.ru_majflt as u64 }
}

#[cfg(not(unix))]
pub(super) fn pages_read() -> u64 {
    0
}

/// Windows keeps other handles from reading locked bytes, so the lock is on one byte that no file has.
#[cfg(windows)]
pub(super) mod far_byte {
    use std::fs::{File, TryLockError};
    use std::io;
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
    use windows_sys::Win32::Storage::FileSystem::{LockFile, UnlockFile};

    /// The upper half of its offset, which is 2^62.
    const OFFSET_HIGH: u32 = 1 << 30;

    pub fn try_lock(file: &File) -> Result<(), TryLockError> {
        // SAFETY: the handle is open for the length of the call, which takes no pointer.
        if unsafe { LockFile(file.as_raw_handle(), 0, OFFSET_HIGH, 1, 0) } != 0 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        let is_taken = error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32);
        Err(if is_taken { TryLockError::WouldBlock } else { TryLockError::Error(error) })
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        // SAFETY: as above.
        let done = unsafe { UnlockFile(file.as_raw_handle(), 0, OFFSET_HIGH, 1, 0) } != 0;
        if done { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
