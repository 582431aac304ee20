//! Finding out whether a search's pages are in memory, and announcing reads while they are not.
//!
//! While pages are resident a search makes no system call and only watches the clock. A phase that was
//! too slow for memory makes the next one count the pages it reads, and that count decides whether reads
//! are announced. `mincore` would not do: it calls every page resident in a file that we cannot write.

use super::Mapping;
use super::mapping::pages_read;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

pub(crate) const PAGE_BYTES: usize = 4096;

/// An announcement costs about this many times less than a fault that waits for the disk.
const ANNOUNCEMENTS_PER_FAULT: u64 = 64;
/// A part is read in whole once single pages have cost this share of it. The pages of one sequential
/// read are many times cheaper, and a run of queries that has come so far is likely to go on.
const READ_IN_AFTER: u64 = 64;
/// Fewer queries than this are no run.
const LEAST_RUN: u64 = 16;

const RESIDENT: u8 = 0;
const DOUBTED: u8 = 1;
const MISSING: u8 = 2;

/// The two parts of a segment, which enter and leave memory independently.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// Codes, buckets, graph and ids: all that every query touches a little of.
    Hot,
    /// The vectors.
    Cold,
}

struct PartState {
    range: Range<usize>,
    mode: AtomicU8,
    /// Since the part was last read in, or found too large for that.
    missed_pages: AtomicU64,
    missing_queries: AtomicU64,
    /// How often it was read in. Each time doubles the misses that the next needs, in case it does not stay.
    read_ins: AtomicU8,
}

pub(crate) struct Pager {
    parts: [PartState; 2],
    /// The size of each part over the whole file: all of it competes for the same memory.
    file_bytes: [AtomicU64; 2],
}

impl Pager {
    pub fn new(hot: Range<usize>, cold: Range<usize>) -> Pager {
        let file_bytes = [&hot, &cold].map(|range| AtomicU64::new(range.len() as u64));
        let state = |range| PartState {
            range,
            mode: MISSING.into(),
            missed_pages: 0.into(),
            missing_queries: 0.into(),
            read_ins: 0.into(),
        };
        Pager { parts: [state(hot), state(cold)], file_bytes }
    }

    pub fn range(&self, part: Part) -> Range<usize> {
        self.parts[part as usize].range.clone()
    }

    /// Tells each of a file's pagers about the others.
    pub fn share_memory<'a>(pagers: impl Iterator<Item = &'a Pager> + Clone) {
        for part in [Part::Hot, Part::Cold] {
            let total = pagers.clone().map(|pager| pager.range(part).len() as u64).sum();
            pagers.clone().for_each(|pager| pager.file_bytes[part as usize].store(total, Relaxed));
        }
    }

    pub fn is_missing(&self, part: Part) -> bool {
        self.parts[part as usize].mode.load(Relaxed) == MISSING
    }

    /// Starts a phase of a search that reads `part`.
    pub fn begin<'a>(&'a self, mapping: &'a Mapping, part: Part) -> Phase<'a> {
        let mode = self.parts[part as usize].mode.load(Relaxed);
        let start =
            if mode == RESIDENT { Start::Clock(Instant::now()) } else { Start::PagesRead(pages_read()) };
        Phase { pager: self, mapping, part, announcing: mode == MISSING, pages: Vec::new(), start }
    }

    /// Whether `part` would stay in memory, next to the hot part.
    fn fits(&self, part: Part) -> bool {
        let bytes: u64 = self.file_bytes[..=part as usize].iter().map(|bytes| bytes.load(Relaxed)).sum();
        bytes + bytes / 8 < super::memory::available_bytes()
    }
}

enum Start {
    Clock(Instant),
    PagesRead(u64),
}

pub(crate) struct Phase<'a> {
    pager: &'a Pager,
    mapping: &'a Mapping,
    part: Part,
    /// Whether to call [`Phase::want`] ahead of reads.
    pub announcing: bool,
    pages: Vec<usize>,
    start: Start,
}

impl Phase<'_> {
    /// Notes that `values`, which lie in the mapping, will be read soon.
    pub fn want<T>(&mut self, values: &[T]) {
        let start = values.as_ptr().addr().wrapping_sub(self.mapping.as_ptr().addr());
        if size_of_val(values) > 0 && start < self.mapping.len() {
            self.pages.extend(start / PAGE_BYTES..(start + size_of_val(values)).div_ceil(PAGE_BYTES));
        }
    }

    /// Starts reading the wanted pages, with one call for each run of them.
    pub fn announce(&mut self) {
        self.pages.sort_unstable();
        for run in self.pages.chunk_by(|a, b| b - a <= 1) {
            self.mapping.announce(run[0] * PAGE_BYTES..(run[run.len() - 1] + 1) * PAGE_BYTES);
        }
        self.pages.clear();
    }

    /// Ends the phase, in which `queries` queries touched about `pages` pages. From memory that takes
    /// well under `limit_nanoseconds`.
    pub fn end(self, queries: usize, pages: u64, limit_nanoseconds: u64) {
        let state = &self.pager.parts[self.part as usize];
        let missed = match self.start {
            Start::Clock(start) => {
                if start.elapsed().as_nanos() > limit_nanoseconds.into() {
                    state.mode.store(DOUBTED, Relaxed);
                }
                return;
            }
            Start::PagesRead(before) => pages_read().saturating_sub(before),
        };
        let mode = match missed {
            0 => RESIDENT,
            _ if missed * ANNOUNCEMENTS_PER_FAULT < pages => DOUBTED,
            _ => MISSING,
        };
        state.mode.store(mode, Relaxed);
        if missed == 0 {
            return;
        }
        let missed = state.missed_pages.fetch_add(missed, Relaxed) + missed;
        let run = state.missing_queries.fetch_add(queries as u64, Relaxed) + queries as u64;
        let enough =
            ((state.range.len() / PAGE_BYTES) as u64 / READ_IN_AFTER) << state.read_ins.load(Relaxed).min(20);
        // Of the threads that get this far, only one finds the count still standing.
        if run >= LEAST_RUN && missed >= enough && state.missed_pages.swap(0, Relaxed) >= enough {
            state.missing_queries.store(0, Relaxed);
            if self.pager.fits(self.part) {
                state.read_ins.store(state.read_ins.load(Relaxed).saturating_add(1), Relaxed);
                self.mapping.read_in(state.range.clone());
            }
        }
    }
}
