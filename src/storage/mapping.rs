//! Memory mappings, and the few system calls that have no safe wrapper.
//!
//! Advice to the kernel never changes what a mapping holds, so its failures are ignored.
#![allow(unsafe_code)]

use memmap2::{Mmap, MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};

#[cfg(target_os = "linux")]
const HUGE_BYTES: usize = 2 << 20;

/// The committed bytes of an index file, read-only.
pub(crate) struct Mapping {
    map: Mmap,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only reading ahead maps it again"))]
    file: File,
}

fn map_range(file: &File, range: Range<usize>) -> io::Result<Mmap> {
    // SAFETY: annfile never rewrites or truncates committed bytes, apart from the slots, which are not
    // read through the mapping. The crate's documentation says that other programs must not either.
    unsafe { MmapOptions::new().offset(range.start as u64).len(range.len()).map(file) }
}

impl Mapping {
    pub fn new(file: File, bytes: usize) -> io::Result<Mapping> {
        let map = map_range(&file, 0..bytes)?;
        // A miss then reads one page. Huge pages that are already cached are still mapped whole.
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Random);
        Ok(Mapping { map, file })
    }

    /// Starts reading `range` from the disk, and returns at once.
    pub fn announce(&self, range: Range<usize>) {
        // The kernel silently cuts each announcement down to about its read-ahead size.
        const PIECE_BYTES: usize = 128 << 10;
        let end = range.end.min(self.map.len());
        for _start in (range.start..end).step_by(PIECE_BYTES) {
            #[cfg(unix)]
            let _ = self.map.advise_range(memmap2::Advice::WillNeed, _start, PIECE_BYTES.min(end - _start));
        }
    }

    /// Reads `range` into the page cache, in huge pages where the system has them.
    pub fn read_in(&self, range: Range<usize>) {
        // Huge-page advice cannot be taken back, and would make every later miss read 2 MiB.
        // So it goes on a mapping of its own.
        #[cfg(target_os = "linux")]
        if let Ok(map) = map_range(&self.file, range.start / HUGE_BYTES * HUGE_BYTES..range.end) {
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
            let _ = rustix::fs::fadvise(&self.file, range.start as u64, length, rustix::fs::Advice::DontNeed);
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
