//! One query's best-first walk over the graph, in parts that can be interleaved with other queries'.
//!
//! A step gathers the neighbours of the best rows not yet expanded, screens them by the first line of
//! their codes, and advances with those that remain. Each part ends by asking for the memory that the
//! next one reads. The rows that a walk visits depend on its query alone, never on the interleaving or
//! on how memory is asked for.

use super::Policy;
use super::ranking::Ranking;
use crate::kernels::{
    Candidate, Codebook, Kernels, Line, Plane, Prefetcher, Reach, Seen, prefetch, prefetch_all,
};
use crate::segment::reader::IndexView;
use crate::storage::Phase;

pub(super) const MAX_STRIDE: usize = 8;

/// What all walks of a search share.
pub(super) struct Terrain<'a> {
    pub kernels: Kernels,
    pub index: &'a IndexView<'a>,
    pub books: Vec<Codebook<'a>>,
    pub policy: &'a Policy,
}

/// The ways in which a walk asks for memory: from the CPU's caches, and from the disk.
pub(super) struct Memory<'a, 'b> {
    pub prefetcher: &'a mut Prefetcher,
    pub phase: &'a mut Phase<'b>,
}

impl Memory<'_, '_> {
    #[inline]
    pub fn ask_for(&mut self, kernels: Kernels, rows: &[u32], records: &[Line], lines: usize) {
        if self.phase.announcing {
            rows.iter().for_each(|&row| self.phase.want(&records[row as usize * lines..][..lines]));
            self.phase.announce();
        }
        self.prefetcher.queue(kernels, rows, records, lines);
    }
}

/// The part of a step that is due. The others do nothing when called.
#[derive(Default, PartialEq)]
enum Due {
    #[default]
    Nothing,
    Gather,
    Screen,
    Advance,
    Locate,
}

#[derive(Default)]
pub(super) struct Walk {
    pub ranking: Ranking,
    due: Due,
    seen: Seen,
    /// Where in `seen` the rows of this step start.
    fresh: usize,
    /// The candidates of the first pass, during a second.
    earlier: Vec<Candidate>,
    seeds: Vec<u32>,
    expanding: [u32; MAX_STRIDE],
    expanding_count: usize,
}

impl Walk {
    /// Starts at the rows of `leaves`.
    pub fn start(&mut self, terrain: &Terrain, query: &[Plane], leaves: &[u32], hidden: &[u32]) {
        let index = terrain.index;
        self.ranking.take_query(terrain, query);
        self.seeds.clear();
        leaves.iter().for_each(|&leaf| self.seeds.extend(index.tree.rows(leaf, index.rows)));
        self.earlier.clear();
        self.start_pass(terrain, terrain.policy.reach, hidden);
    }

    fn start_pass(&mut self, terrain: &Terrain, reach: Reach, hidden: &[u32]) {
        self.ranking.start(reach);
        self.seen.start(terrain.index.rows);
        if !hidden.is_empty() {
            self.seen.add(terrain.kernels, &[hidden]);
        }
        (self.due, self.expanding_count) = (Due::Gather, 0);
    }

    /// Many copies of one vector can end a walk early, by filling the ranks that set its reach. Such a
    /// walk gets a second pass in which they count as one. Tells whether that has begun.
    pub fn start_again_if_crowded(&mut self, terrain: &Terrain, hidden: &[u32]) -> bool {
        let again = self.earlier.is_empty() && self.ranking.pool.is_crowded();
        if again {
            self.earlier.extend(self.ranking.pool.candidates());
            self.start_pass(terrain, Reach { distinct: true, ..terrain.policy.reach }, hidden);
        }
        again
    }

    /// The candidates of a finished walk, best first.
    pub fn candidates(&mut self) -> &[Candidate] {
        let had_two_passes = !self.earlier.is_empty();
        self.earlier.extend(self.ranking.pool.candidates());
        if had_two_passes {
            self.earlier.sort_unstable_by(Candidate::order);
        }
        // Both passes may have a row, and a damaged graph can bring one up twice.
        self.earlier.dedup_by_key(|candidate| candidate.row());
        &self.earlier
    }

    #[inline]
    pub fn gather(&mut self, terrain: &Terrain, memory: &mut Memory) {
        if self.due != Due::Gather {
            return;
        }
        let (index, mut lists) = (terrain.index, [&self.seeds[..]; MAX_STRIDE]);
        let expanding = &self.expanding[..self.expanding_count];
        lists.iter_mut().zip(expanding).for_each(|(list, &row)| *list = index.graph.edges_of(row));
        self.fresh = self.seen.rows().len();
        self.seen.add(terrain.kernels, &lists[..expanding.len().max(1)]);
        memory.ask_for(terrain.kernels, &self.seen.rows()[self.fresh..], index.codes, 1);
        self.due = Due::Screen;
    }

    #[inline]
    pub fn screen(&mut self, terrain: &Terrain, memory: &mut Memory) {
        if self.due != Due::Screen {
            return;
        }
        self.ranking.screen(terrain, &self.seen.rows()[self.fresh..], memory);
        self.due = Due::Advance;
    }

    /// Tells whether this ended the walk.
    #[inline]
    pub fn advance(&mut self, terrain: &Terrain, memory: &mut Memory) -> bool {
        if self.due != Due::Advance {
            return false;
        }
        let Terrain { index, policy, .. } = terrain;
        self.ranking.refine(terrain, memory);
        self.expanding_count = self.ranking.pool.expand(&mut self.expanding[..policy.stride]);
        // The rows next in line are likely to be expanded by the next step.
        let rows = self.expanding[..self.expanding_count]
            .iter()
            .copied()
            .chain(self.ranking.pool.upcoming(policy.stride));
        rows.for_each(|row| prefetch(index.graph.offsets.as_ptr().wrapping_add(row as usize)));
        self.due = if self.expanding_count == 0 { Due::Nothing } else { Due::Locate };
        self.expanding_count == 0
    }

    /// Asks for the edges of the rows to expand.
    #[inline]
    pub fn locate(&mut self, terrain: &Terrain, memory: &mut Memory) {
        if self.due != Due::Locate {
            return;
        }
        let lists =
            self.expanding[..self.expanding_count].iter().map(|&row| terrain.index.graph.edges_of(row));
        if memory.phase.announcing {
            lists.clone().for_each(|edges| memory.phase.want(edges));
            memory.phase.announce();
        }
        lists.for_each(prefetch_all);
        self.due = Due::Gather;
    }
}
