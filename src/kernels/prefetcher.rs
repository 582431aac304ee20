//! Prefetching at the pace of the memory.
//!
//! A core has about two dozen loads in flight, and some CPUs drop any prefetch beyond those. So the lines
//! that a step needs are queued, and the scoring loops ask for one with each line that they score.

use super::score::CHUNK;
use super::simd::{Line, Simd, prefetch};
use super::{Kernels, with_simd};

/// Lines that are asked for at once, when a step is queued.
const BURST: usize = 12;
/// The queue's start is dropped once it is this long.
const STALE: usize = 1024;

pub(crate) struct Prefetcher {
    /// The queue is `next..end`. A chunk's worth of harmless addresses follows it.
    addresses: Vec<usize>,
    next: usize,
    end: usize,
}

impl Default for Prefetcher {
    fn default() -> Self {
        Prefetcher { addresses: vec![0; CHUNK], next: 0, end: 0 }
    }
}

/// The next lines of the queue.
#[derive(Clone, Copy)]
pub(super) struct Upcoming<'a>(&'a [usize; CHUNK]);

impl Upcoming<'_> {
    #[inline(always)]
    pub fn issue(self, ahead: usize) {
        prefetch(std::ptr::without_provenance::<u8>(self.0[ahead]));
    }
}

impl Prefetcher {
    /// Queues the `lines` lines of each of `rows` in the order in which they are scored: line by line.
    pub fn queue(&mut self, kernels: Kernels, rows: &[u32], records: &[Line], lines: usize) {
        with_simd!(kernels, _simd => self.queue_records(rows, records, lines))
    }

    #[inline(always)]
    fn queue_records(&mut self, rows: &[u32], records: &[Line], lines: usize) {
        if self.next >= STALE {
            self.addresses.copy_within(self.next..self.end, 0);
            (self.next, self.end) = (0, self.end - self.next);
        }
        if self.addresses.len() < self.end + rows.len() * lines + CHUNK {
            self.addresses.resize(self.end + rows.len() * lines + CHUNK, 0);
        }
        for line in 0..lines {
            let (first, record_bytes) =
                (records.as_ptr().addr() + line * size_of::<Line>(), (lines * size_of::<Line>()) as u32);
            for (address, &row) in self.addresses[self.end..].iter_mut().zip(rows) {
                *address = first + row as usize * record_bytes as usize;
            }
            self.end += rows.len();
        }
        // The queue's own memory is in the cache, so asking for it costs nothing.
        let harmless = self.addresses.as_ptr().addr();
        self.addresses[self.end..][..CHUNK].fill(harmless);
        let upcoming = self.upcoming();
        (0..BURST).for_each(|ahead| upcoming.issue(ahead));
        self.advance(BURST);
    }

    #[inline(always)]
    pub(super) fn upcoming(&self) -> Upcoming<'_> {
        Upcoming(self.addresses[self.next..].first_chunk().expect("a chunk follows the queue"))
    }

    /// Moves past `count` issued lines.
    #[inline(always)]
    pub(super) fn advance(&mut self, count: usize) {
        self.next = self.end.min(self.next + count);
    }
}
