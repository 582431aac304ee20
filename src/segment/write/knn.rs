//! The kNN graph of a segment, and the two exact ways to find it.
//!
//! A row's list is the best under a total order, so it depends neither on the order of the work nor on the threads.

use super::{WriteContext, aknn};
use crate::error::Result;
use crate::kernels::{Kernels, OwnedQuery};
use crate::method::Graph;
use crate::segment::search::{scan_pairs, scan_rows};
use crate::segment::{Nearest, Seeker, Segment};
use crate::storage::Buffer;
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The fast build compares blocks of rows. Larger ones spend less on getting ready, and take more memory.
const MOST_BLOCK_ROWS: usize = 4096;
const MOST_BLOCK_BYTES: usize = 24 << 20;
const LEAST_BLOCKS: usize = 8;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub(crate) struct Neighbour {
    pub distance: f64,
    pub row: u32,
}

/// It fills up a short list.
const NO_NEIGHBOUR: Neighbour = Neighbour { distance: f64::INFINITY, row: u32::MAX };

pub(crate) struct KnnGraph {
    /// For each row its nearest others in order, in a slot of `degree` entries.
    slots: Buffer<Neighbour>,
    pub(super) degree: usize,
}

/// Some rows as queries.
pub(super) struct Queries<'a> {
    kernels: Kernels,
    segment: &'a Segment,
    queries: Vec<OwnedQuery>,
    /// Each row itself, and then any rows that it has been compared with.
    hidden: Vec<Vec<u32>>,
}

impl<'a> Queries<'a> {
    pub fn new(kernels: Kernels, segment: &'a Segment, hidden: Vec<Vec<u32>>) -> Result<Self> {
        let queries = hidden.iter().map(|rows| segment.query_of(kernels, rows[0])).collect::<Result<_>>()?;
        Ok(Queries { kernels, segment, queries, hidden })
    }

    /// Each seeker starts with the neighbours in its slot.
    pub fn seekers<'s>(&self, slots: impl Iterator<Item = &'s [Neighbour]>) -> Result<Vec<Seeker<'_>>> {
        let metric = self.segment.descriptor.schema.metric;
        let seekers = self.queries.iter().zip(&self.hidden).zip(slots).map(|((query, hidden), slot)| {
            Ok(Seeker {
                query: query.query(self.kernels, metric),
                nearest: load(self.segment, slot)?,
                hidden,
                code: &[],
            })
        });
        seekers.collect()
    }
}

fn listed(slot: &[Neighbour]) -> &[Neighbour] {
    &slot[..slot.partition_point(|neighbour| neighbour.row != NO_NEIGHBOUR.row)]
}

fn load<'a>(segment: &'a Segment, slot: &[Neighbour]) -> Result<Nearest<'a>> {
    let mut nearest = Nearest::new(slot.len(), f64::INFINITY);
    for &Neighbour { distance, row } in listed(slot) {
        nearest.push(segment.id(row)?, row, distance);
    }
    nearest.tighten();
    Ok(nearest)
}

pub(super) fn sorted(nearest: Nearest) -> impl Iterator<Item = Neighbour> {
    nearest.into_sorted().into_iter().map(|found| Neighbour { distance: found.distance, row: found.row })
}

fn store<'a>(lists: impl Iterator<Item = Nearest<'a>>, slots: &mut [Neighbour], degree: usize) {
    for (nearest, slot) in lists.zip(slots.chunks_mut(degree)) {
        slot.iter_mut().zip(sorted(nearest)).for_each(|(entry, neighbour)| *entry = neighbour);
    }
}

impl KnnGraph {
    /// By the method of `context`.
    pub fn build(context: &WriteContext, segment: &Segment) -> Result<KnnGraph> {
        let method = &context.schema.method;
        let degree = method.degree.unwrap_or(1).min(segment.rows() - 1).max(1);
        let mut graph = KnnGraph { slots: context.scratch.buffer(segment.rows() * degree)?, degree };
        graph.slots.fill(NO_NEIGHBOUR);
        match method.graph {
            Some(Graph::Naive) => graph.sort_all_distances(context, segment)?,
            Some(Graph::Aknn) => aknn::compare_near_codes(&mut graph, context, segment)?,
            _ => graph.compare_each_pair(context, segment)?,
        }
        Ok(graph)
    }

    /// Each row's neighbours.
    pub fn lists(&self) -> impl ExactSizeIterator<Item = &[Neighbour]> + Clone {
        self.slots.chunks(self.degree).map(listed)
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Vec<u32>> + Clone {
        self.lists().map(|list| list.iter().map(|neighbour| neighbour.row).collect())
    }

    pub(super) fn slot(&self, row: u32) -> &[Neighbour] {
        &self.slots[row as usize * self.degree..][..self.degree]
    }

    /// The row, and then its neighbours so far.
    pub(super) fn known_to(&self, row: u32) -> Vec<u32> {
        std::iter::once(row).chain(listed(self.slot(row)).iter().map(|neighbour| neighbour.row)).collect()
    }

    /// The new list is no shorter than the old.
    pub(super) fn replace(&mut self, row: u32, list: &[Neighbour]) {
        self.slots[row as usize * self.degree..][..list.len()].copy_from_slice(list);
    }

    fn sort_all_distances(&mut self, context: &WriteContext, segment: &Segment) -> Result<()> {
        let (kernels, rows, encoding) = (context.kernels, segment.rows(), segment.descriptor.encoding);
        let (stage, vectors) = (context.watcher.stage("comparing", rows)?, segment.vectors(0..rows)?);
        let by_id = segment.rows_by_id_rank(0..rows)?;
        let mut ranks = context.scratch.buffer::<u32>(rows)?;
        (0..).zip(by_id).for_each(|(rank, &row)| ranks[row as usize] = rank);
        self.slots.par_chunks_mut(self.degree).enumerate().try_for_each_init(Vec::new, |all, (own, slot)| {
            let query = segment.query_of(kernels, own as u32)?;
            let query = query.query(kernels, context.schema.metric);
            let distances = encoding
                .rows(context.schema.dim, vectors)
                .map(|vector| kernels.distance(&query, encoding, vector, &[]));
            all.clear();
            // Adding zero turns minus zero, which would sort before it, into zero.
            all.extend(distances.map(|distance| distance + 0.0).zip(ranks.iter().copied()));
            all.swap_remove(own);
            all.sort_unstable_by(|a: &(f64, u32), b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            for (entry, &(distance, rank)) in slot.iter_mut().zip(all.iter()) {
                *entry = Neighbour { distance, row: by_id[rank as usize] };
            }
            stage.advance(1)
        })
    }

    fn compare_each_pair(&mut self, context: &WriteContext, segment: &Segment) -> Result<()> {
        let (rows, degree) = (segment.rows(), self.degree);
        let row_bytes = 6 * context.schema.planned_dim() + 160 * degree;
        let most_rows = MOST_BLOCK_ROWS.min(MOST_BLOCK_BYTES / row_bytes).max(64);
        let block_rows =
            rows.div_ceil(LEAST_BLOCKS.max(4 * rayon::current_num_threads())).clamp(64, most_rows);
        let blocks: Vec<_> = self.slots.chunks_mut(block_rows * degree).map(Mutex::new).collect();
        let count = blocks.len();
        let stage = context.watcher.stage("comparing", count * (count + 1) / 2)?;
        let compare = |[low, high]: [usize; 2]| {
            let lock = |block: usize| blocks[block].lock().unwrap_or_else(PoisonError::into_inner);
            let mut slots = lock(low);
            let own_rows: Vec<u32> = ((low * block_rows) as u32..).take(slots.len() / degree).collect();
            let queries =
                Queries::new(context.kernels, segment, own_rows.iter().map(|&row| vec![row]).collect())?;
            let mut seekers = queries.seekers(slots.chunks(degree))?;
            if low == high {
                scan_rows(context.kernels, segment, &own_rows, &mut seekers)?;
            } else {
                let mut slots = lock(high);
                let mut others =
                    slots.chunks(degree).map(|slot| load(segment, slot)).collect::<Result<Vec<_>>>()?;
                scan_pairs(context.kernels, segment, &mut seekers, (high * block_rows, &mut others))?;
                store(others.into_iter(), &mut slots, degree);
            }
            store(seekers.into_iter().map(|seeker| seeker.nearest), &mut slots, degree);
            stage.advance(1)
        };
        // A block meets itself first, which gives its rows their first bounds.
        (0..count).into_par_iter().try_for_each(|block| compare([block, block]))?;
        // The pairs with one sum share no block, so threads seldom wait for each other.
        let with_sum = |sum: usize| (0..count).map(move |low| [low, (count + sum - low) % count]);
        (0..count).flat_map(with_sum).filter(|[low, high]| low < high).par_bridge().try_for_each(compare)
    }
}
