//! The approximate kNN graph: each row is compared only with those whose codes are near its own.
//!
//! Rows with one code share their candidates, so each bucket is one batch of an exact scan.

use super::WriteContext;
use super::classic::{code_shape, hash_rows};
use super::knn::{KnnGraph, Neighbour, Queries, sorted};
use crate::buckets::{CodeShape, HashTable, Lookup, Seek};
use crate::error::Result;
use crate::kernels::CodeQuery;
use crate::segment::Segment;
use crate::segment::search::scan_rows;
use crate::storage::Buffer;
use rayon::prelude::*;

/// A larger bucket is cut up.
const MOST_BATCH_ROWS: usize = 512;
/// Buckets whose candidates are found together.
const TASK_BUCKETS: usize = 8;
/// About so many new neighbours wait to be stored.
const WAVE_NEIGHBOURS: usize = 1 << 19;

/// The codes of one round.
struct Round {
    shape: CodeShape,
    codes: Buffer<u8>,
    radius: u16,
}

impl Round {
    fn new(context: &WriteContext, segment: &Segment, round: usize) -> Result<Round> {
        let (method, hasher) = (&context.schema.method, context.hasher.as_deref());
        let (shape, tables) = (code_shape(method, hasher, round..round + 1), method.tables.unwrap_or(1));
        let codes = match hasher {
            Some(hasher) if round >= tables || !segment.descriptor.schema.method.has_codes() => {
                hash_rows(context, hasher, segment, round..round + 1)?
            }
            _ => {
                let (mut codes, bytes) =
                    (context.scratch.buffer(segment.rows() * shape.bytes())?, shape.bytes());
                let stored = segment
                    .codes_of(0..segment.rows(), tables * bytes)?
                    .chunks(bytes)
                    .skip(round)
                    .step_by(tables);
                codes.chunks_mut(bytes).zip(stored).for_each(|(code, stored)| code.copy_from_slice(stored));
                codes
            }
        };
        Ok(Round { shape, codes, radius: method.max_hamming.unwrap_or(0) as u16 })
    }

    fn code(&self, row: u32) -> &[u8] {
        &self.codes[row as usize * self.shape.bytes()..][..self.shape.bytes()]
    }

    /// Passes the rows of each bucket and their candidates to `visit`, in parallel, and its results to `take`.
    /// Both get `state`.
    fn for_each_bucket<S: Sync, T: Send>(
        &self,
        context: &WriteContext,
        state: &mut S,
        visit: impl Fn(&S, &[u32], &[u32]) -> Result<T> + Sync,
        take: impl Fn(&mut S, &[u32], T),
    ) -> Result<()> {
        let rows = self.codes.len() / self.shape.bytes();
        let stage = context.watcher.stage("comparing", rows)?;
        let words = HashTable::build_all(&self.shape, &self.codes, &context.scratch)?;
        let tables = HashTable::parse_all(&words, &self.shape, rows).expect("they have just been built");
        let mut order = context.scratch.buffer::<u32>(rows)?;
        (0..).zip(order.iter_mut()).for_each(|(row, entry)| *entry = row);
        order.par_sort_unstable_by_key(|&row| (self.code(row), row));
        for wave in order.chunks(WAVE_NEIGHBOURS / context.schema.method.degree.unwrap_or(1).max(8)) {
            let buckets = wave
                .chunk_by(|&a, &b| self.code(a) == self.code(b))
                .flat_map(|rows| rows.chunks(MOST_BATCH_ROWS));
            let (buckets, shared) = (Vec::from_iter(buckets), &*state);
            let results = buckets.par_chunks(TASK_BUCKETS).with_max_len(4).map(|buckets| -> Result<Vec<T>> {
                let seek = |rows: &&[u32]| Seek {
                    code: self.code(rows[0]),
                    count: usize::MAX,
                    limit: self.radius,
                    found: Vec::new(),
                };
                let mut seeks: Vec<_> = buckets.iter().map(seek).collect();
                Lookup::new(context.kernels, &self.codes, &self.shape, &tables, 0..1).run(
                    &mut seeks,
                    |_, _| Ok(true),
                    &mut (),
                )?;
                stage.advance(buckets.iter().map(|rows| rows.len()).sum())?;
                let candidates =
                    seeks.into_iter().map(|seek| Vec::from_iter(seek.found.into_iter().map(|(row, _)| row)));
                buckets
                    .iter()
                    .zip(candidates)
                    .map(|(rows, candidates)| visit(shared, rows, &candidates))
                    .collect()
            });
            let results: Vec<Vec<T>> = results.collect::<Result<_>>()?;
            buckets
                .into_iter()
                .zip(results.into_iter().flatten())
                .for_each(|(rows, result)| take(state, rows, result));
        }
        Ok(())
    }
}

pub(super) fn compare_near_codes(
    graph: &mut KnnGraph,
    context: &WriteContext,
    segment: &Segment,
) -> Result<()> {
    let compare = |graph: &KnnGraph, rows: &[u32], candidates: &[u32]| -> Result<Vec<Vec<Neighbour>>> {
        let queries =
            Queries::new(context.kernels, segment, rows.iter().map(|&row| graph.known_to(row)).collect())?;
        let mut seekers = queries.seekers(rows.iter().map(|&row| graph.slot(row)))?;
        scan_rows(context.kernels, segment, candidates, &mut seekers)?;
        Ok(seekers.into_iter().map(|seeker| sorted(seeker.nearest).collect()).collect())
    };
    let store = |graph: &mut KnnGraph, rows: &[u32], lists: Vec<Vec<Neighbour>>| {
        rows.iter().zip(lists).for_each(|(&row, list)| graph.replace(row, &list))
    };
    (0..context.schema.method.rounds.unwrap_or(1)).try_for_each(|round| {
        Round::new(context, segment, round)?.for_each_bucket(context, graph, compare, store)
    })
}

/// The number of ordered pairs of different rows that the build compares in any round.
pub(crate) fn compared_pairs(context: &WriteContext, segment: &Segment) -> Result<u64> {
    let rounds =
        (0..context.schema.method.rounds.unwrap_or(1)).map(|round| Round::new(context, segment, round));
    let (rounds, mut pairs) = (rounds.collect::<Result<Vec<_>>>()?, 0);
    for (place, round) in rounds.iter().enumerate() {
        let count_new = |_: &u64, rows: &[u32], candidates: &[u32]| {
            let of_row = |&row: &u32| {
                let earlier = rounds[..place]
                    .iter()
                    .map(|round| (round, CodeQuery::new(&round.shape.masks, round.code(row))));
                let earlier: Vec<_> = earlier.collect();
                let is_new = |&&other: &&u32| {
                    earlier.iter().all(|(round, own)| own.distance(round.code(other)) > round.radius.into())
                };
                candidates.iter().filter(is_new).count() as u64
            };
            Ok(rows.iter().map(of_row).sum())
        };
        round.for_each_bucket(context, &mut pairs, count_new, |pairs, _, more: u64| *pairs += more)?;
    }
    Ok(pairs - segment.rows() as u64)
}
