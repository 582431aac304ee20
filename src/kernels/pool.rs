//! The best candidates of a walk: a sorted array with branch-free insertion.

use super::score::{CHUNK, Estimates, at_most};
use super::simd::Simd;

/// An estimate and its row in one double, which orders by the estimate.
///
/// A float widened to a double leaves the lowest 29 bits free: they hold the row and one flag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate(f64);

impl Candidate {
    const EXPANDED: u64 = 1;
    const PAYLOAD: u64 = (1 << 29) - 1;

    #[inline(always)]
    fn new(estimate: f32, row: u32) -> Candidate {
        Candidate(f64::from_bits(f64::from(estimate).to_bits() | u64::from(row) << 1 & Self::PAYLOAD))
    }

    #[inline(always)]
    pub fn estimate(self) -> f32 {
        f64::from_bits(self.0.to_bits() & !Self::PAYLOAD) as f32
    }

    pub fn order(&self, other: &Candidate) -> std::cmp::Ordering {
        self.0.total_cmp(&other.0)
    }

    #[inline(always)]
    pub fn row(self) -> u32 {
        ((self.0.to_bits() & Self::PAYLOAD) >> 1) as u32
    }
}

/// Which candidates a pool keeps and expands. Ranks count from 1.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reach {
    /// The rank of the estimate that `growth` and `shift` apply to.
    pub reference: usize,
    /// Candidates up to `reference estimate * growth + shift` are kept and expanded.
    pub growth: f32,
    pub shift: f32,
    /// So many of the best are expanded in any case.
    pub least_expanded: usize,
    /// So many of the best are kept in any case.
    pub least_kept: usize,
    /// No more than this are kept.
    pub capacity: usize,
    /// Whether to keep only one of several candidates with equal estimates.
    pub distinct: bool,
}

impl Reach {
    /// Keeps exactly the `count` best.
    pub fn best(count: usize) -> Reach {
        Reach {
            reference: count,
            growth: 1.0,
            shift: 0.0,
            least_expanded: count,
            least_kept: count,
            capacity: count,
            distinct: false,
        }
    }
}

const EMPTY: f64 = f32::MAX as f64;
/// The greatest estimate whose keys are all less than [`EMPTY`].
const GREATEST: f32 = f32::MAX.next_down();

#[derive(Default)]
pub(crate) struct Pool {
    /// Sorted, and [`EMPTY`] from `len` on.
    keys: Vec<[f64; 8]>,
    len: usize,
    /// Every candidate before this place has been expanded.
    next: usize,
    reach: Reach,
    limit: f32,
}

impl Pool {
    /// Empties the pool. No rank of `reach` may exceed its capacity.
    pub fn start(&mut self, reach: Reach) {
        self.keys[..self.len.div_ceil(8)].fill([EMPTY; 8]);
        let blocks = (reach.capacity + CHUNK) / 8 + 2;
        if self.keys.len() < blocks {
            self.keys.resize(blocks, [EMPTY; 8]);
        }
        (self.len, self.next, self.reach, self.limit) = (0, 0, reach, GREATEST);
    }

    /// The candidates, best first.
    pub fn candidates(&self) -> impl ExactSizeIterator<Item = Candidate> + Clone {
        self.keys.as_flattened()[..self.len].iter().map(|&key| Candidate(key))
    }

    #[inline(always)]
    fn estimate_at(&self, rank: usize) -> f32 {
        Candidate(self.keys.as_flattened()[rank - 1]).estimate()
    }

    /// The estimate up to which candidates count, given that the `least` best always do.
    #[inline(always)]
    fn bound(&self, least: usize) -> f32 {
        let near = self.estimate_at(self.reach.reference) * self.reach.growth + self.reach.shift;
        let bound = if near > self.estimate_at(least) { near } else { self.estimate_at(least) };
        let last = self.estimate_at(self.reach.capacity);
        if bound < last { bound } else { last }
    }

    /// Whether copies of one vector, which have equal estimates, hold much of the reference's ranks.
    pub fn is_crowded(&self) -> bool {
        let best = self.candidates().take(self.reach.reference);
        2 * best.clone().zip(best.skip(1)).filter(|(a, b)| a.estimate() == b.estimate()).count()
            >= self.reach.reference
    }

    /// No candidate beyond this can enter.
    #[inline]
    pub fn limit(&self) -> f32 {
        self.limit
    }

    /// The rows of the next few candidates that may be expanded.
    #[inline]
    pub fn upcoming(&self, count: usize) -> impl Iterator<Item = u32> {
        self.keys.as_flattened()[self.next..][..count].iter().map(|&key| Candidate(key).row())
    }

    /// Marks the best candidates that are within reach and not yet expanded, as many as `rows` has room
    /// for. Writes their rows there and returns their number.
    #[inline]
    pub fn expand(&mut self, rows: &mut [u32]) -> usize {
        let bound = self.bound(self.reach.least_expanded);
        let keys = &mut self.keys.as_flattened_mut()[..self.len];
        let mut count = 0;
        while count < rows.len() && self.next < keys.len() {
            let key = &mut keys[self.next];
            if Candidate(*key).estimate() > bound {
                break;
            }
            rows[count] = Candidate(*key).row();
            count += usize::from(key.to_bits() & Candidate::EXPANDED == 0);
            *key = f64::from_bits(key.to_bits() | Candidate::EXPANDED);
            self.next += 1;
        }
        count
    }

    /// Inserts the rows whose estimates are within reach.
    #[inline(always)]
    pub(super) fn offer<S: Simd>(&mut self, simd: S, rows: &[u32], estimates: &Estimates) {
        // While the pool fills, its bound tightens with every few rows.
        let span = if self.next == 0 { 16 } else { CHUNK };
        let mut best = EMPTY;
        for first in (0..rows.len()).step_by(span) {
            let mut within = at_most(simd, estimates, rows.len(), self.limit) >> first;
            within &= u64::MAX >> (64 - span);
            if within == 0 {
                continue;
            }
            let len = self.len + within.count_ones() as usize;
            let blocks = &mut self.keys[..len.min(self.reach.capacity).div_ceil(8)];
            while within != 0 {
                let at = first + within.trailing_zeros() as usize;
                within &= within - 1;
                let key = Candidate::new(estimates.as_flattened()[at], rows[at]).0;
                best = if key < best { key } else { best };
                insert(simd, blocks, key);
            }
            self.len = len.min(8 * blocks.len());
            if self.reach.distinct {
                self.drop_equals();
            }
            self.trim();
        }
        let mut place = 0;
        for block in &self.keys[..self.next.div_ceil(8)] {
            place += block.iter().filter(|&&key| key < best).count();
        }
        self.next = self.next.min(place);
    }

    #[cold]
    fn drop_equals(&mut self) {
        let (keys, mut kept) = (&mut self.keys.as_flattened_mut()[..self.len], 1);
        for at in 1..keys.len() {
            let key = std::mem::replace(&mut keys[at], EMPTY);
            if Candidate(key).estimate() != Candidate(keys[kept - 1]).estimate() {
                keys[kept] = key;
                kept += 1;
            }
        }
        (self.len, self.next) = (kept, 0);
    }

    /// Drops the candidates that have fallen out of reach.
    #[inline(always)]
    fn trim(&mut self) {
        let bound = self.bound(self.reach.least_kept);
        self.limit = bound.min(GREATEST);
        let keys = &mut self.keys.as_flattened_mut()[..self.len];
        while self.len > self.reach.capacity
            || (self.len > 0 && Candidate(keys[self.len - 1]).estimate() > bound)
        {
            self.len -= 1;
            keys[self.len] = EMPTY;
        }
    }
}

/// Inserts `key` in order. The last entry falls off.
#[inline(always)]
fn insert<S: Simd>(simd: S, blocks: &mut [[f64; 8]], key: f64) {
    // In a short array a search costs more than passing over the blocks that do not change.
    let short = if simd.has_many_registers() { 32 } else { 8 };
    let first = if blocks.len() > short { blocks.partition_point(|block| block[7] <= key) } else { 0 };
    let (key, mut carry) = (simd.splat_key(key), simd.splat_key(f64::NEG_INFINITY));
    for block in &mut blocks[first..] {
        carry = simd.merge_key(block, carry, key);
    }
}
