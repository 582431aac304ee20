//! One query's best-first walk over the graph, in steps that can be interleaved with other queries'.
//!
//! Each step ends by asking for the memory that the next one reads. The rows that a walk visits depend
//! on its query alone, never on the interleaving or on how memory is asked for.

use super::Policy;
use crate::kernels::{Codebook, Kernels, Plane, Pool, Scorer, prefetch, prefetch_all};
use crate::segment::reader::IndexView;
use crate::storage::Phase;

pub(super) const MAX_STRIDE: usize = 8;

/// What all walks of a search share.
pub(super) struct Terrain<'a> {
    pub kernels: Kernels,
    pub index: &'a IndexView<'a>,
    pub book: Codebook<'a>,
    pub policy: &'a Policy,
}

#[derive(Default)]
pub(super) struct Walk {
    pub scorer: Scorer,
    pub pool: Pool,
    seen: Seen,
    /// The rows in `seen` up to here have been scored, or are hidden.
    scored: usize,
    /// The rows whose edges are on their way from memory.
    expanding: [u32; MAX_STRIDE],
    expanding_count: usize,
}

/// The rows that a walk has met, as a set and in order.
#[derive(Default)]
struct Seen {
    bits: Vec<u64>,
    /// Longer than `count`, so that a row can be written before it is known to be new.
    rows: Vec<u32>,
    count: usize,
}

impl Seen {
    fn reset(&mut self, rows: u32) {
        self.rows[..self.count].iter().for_each(|&row| self.bits[row as usize / 64] = 0);
        self.count = 0;
        if self.bits.len() < rows.div_ceil(64) as usize {
            self.bits = vec![0; rows.div_ceil(64) as usize];
        }
    }

    /// Appends the rows that are new. Those from `limit` on, which only damage yields, count as the last.
    #[inline]
    fn add(&mut self, rows: impl ExactSizeIterator<Item = u32>, limit: u32) {
        if self.rows.len() < self.count + rows.len() {
            self.rows.resize(2 * (self.count + rows.len()), 0);
        }
        let (bits, list, mut count) =
            (&mut self.bits[..=(limit - 1) as usize / 64], &mut self.rows[..], self.count);
        let first_new = count;
        // Marking comes second, so that no test waits for the store of the one before it. A row that
        // a damaged list repeats is therefore met twice, which `Rerank` allows for.
        for row in rows.map(|row| row.min(limit - 1)) {
            list[count] = row;
            count += (!bits[row as usize / 64] >> (row % 64) & 1) as usize;
        }
        list[first_new..count].iter().for_each(|&row| bits[row as usize / 64] |= 1 << (row % 64));
        self.count = count;
    }
}

impl Walk {
    /// Starts at the rows of `leaves`.
    pub fn start(
        &mut self,
        terrain: &Terrain,
        query: &[Plane],
        leaves: &[u32],
        hidden: &[u32],
        phase: &mut Phase,
    ) {
        let index = terrain.index;
        self.scorer.start(&terrain.book, query);
        self.pool.start(terrain.policy.reach);
        self.seen.reset(index.rows);
        self.seen.add(hidden.iter().copied(), index.rows);
        (self.scored, self.expanding_count) = (self.seen.count, 0);
        leaves.iter().for_each(|&leaf| self.seen.add(index.tree.rows(leaf, index.rows), index.rows));
        self.ask_for_codes(terrain, phase);
    }

    /// Does one step, and tells whether there is another.
    #[inline]
    pub fn step(&mut self, terrain: &Terrain, phase: &mut Phase) -> bool {
        let index = terrain.index;
        if self.expanding_count > 0 {
            for &row in &self.expanding[..std::mem::take(&mut self.expanding_count)] {
                self.seen.add(index.graph.edges_of(row).iter().copied(), index.rows);
            }
            self.ask_for_codes(terrain, phase);
            return true;
        }
        let fresh = &self.seen.rows[self.scored..self.seen.count];
        terrain.kernels.offer(
            &terrain.book,
            &mut self.scorer,
            index.codes,
            fresh,
            &mut self.pool,
            index.graph.offsets,
        );
        self.scored = self.seen.count;
        self.expanding_count = self.pool.expand(&mut self.expanding[..terrain.policy.stride]);
        let expanding = &self.expanding[..self.expanding_count];
        if phase.announcing {
            expanding.iter().for_each(|&row| phase.want(index.graph.edges_of(row)));
            phase.announce();
        }
        expanding.iter().for_each(|&row| prefetch_all(index.graph.edges_of(row)));
        !expanding.is_empty()
    }

    #[inline]
    fn ask_for_codes(&self, terrain: &Terrain, phase: &mut Phase) {
        let (codes, lines) = (terrain.index.codes, terrain.book.lines.len());
        let fresh = &self.seen.rows[self.scored..self.seen.count];
        if phase.announcing {
            fresh.iter().for_each(|&row| phase.want(&codes[row as usize * lines..][..lines]));
            phase.announce();
        }
        for &row in fresh {
            (0..lines).for_each(|line| prefetch(codes.as_ptr().wrapping_add(row as usize * lines + line)));
        }
    }

    /// The number of rows met so far.
    pub fn rows_seen(&self) -> usize {
        self.seen.count
    }
}
