//! The rows that a hash function learns from, and which of them are neighbours.

use crate::kernels::{Encoding, Kernels, OwnedQuery};
use crate::metric::Metric;
use rayon::prelude::*;

/// Training uses no more rows than this.
pub(crate) const MOST_EXAMPLES: usize = 20_000;
/// Nor more dense values.
const MOST_VALUES: usize = 16 << 20;

/// The radius of a neighbourhood is the mean, over this many rows, of the distance to this neighbour.
const RADIUS_ROWS: usize = 100;
const RADIUS_RANK: usize = 50;

/// Queries that share one pass over the rows.
const GROUP_QUERIES: usize = 10;

pub(crate) struct Examples<'a> {
    pub kernels: Kernels,
    pub encoding: Encoding,
    pub dim: usize,
    pub metric: Metric,
    /// In random order.
    pub rows: Vec<&'a [u8]>,
    /// Empty, or a class for each row, with 0 for unknown.
    pub labels: Vec<u32>,
}

/// For each of some queries, a bit for each of some rows.
pub(crate) struct Neighbours(pub(super) Vec<Vec<u64>>);

impl Neighbours {
    pub fn has(&self, query: usize, row: usize) -> bool {
        self.0[query][row / 64] >> (row % 64) & 1 == 1
    }
}

impl<'a> Examples<'a> {
    /// The first rows, as many as training can hold.
    pub(super) fn sample(&self) -> &[&'a [u8]] {
        let fitting = if self.encoding == Encoding::Sparse { usize::MAX } else { MOST_VALUES / self.dim };
        &self.rows[..self.rows.len().min(MOST_EXAMPLES).min(fitting)]
    }

    /// The metric that says which rows are neighbours. An inner product has no neighbourhoods.
    pub(super) fn judge(&self) -> Metric {
        if self.metric == Metric::InnerProduct { Metric::L2 } else { self.metric }
    }

    /// For each query, folds its distances to `rows` into a copy of `start`.
    pub(super) fn scan<T: Clone + Send + Sync>(
        &self,
        metric: Metric,
        queries: &[&[u8]],
        rows: &[&[u8]],
        start: T,
        visit: impl Fn(&mut T, usize, f64) + Sync,
    ) -> Vec<T> {
        let Examples { kernels, encoding, dim, .. } = *self;
        let mut states = vec![start; queries.len()];
        states.par_chunks_mut(GROUP_QUERIES).zip(queries.par_chunks(GROUP_QUERIES)).for_each(
            |(states, queries)| {
                let owned: Vec<_> =
                    queries.iter().map(|query| OwnedQuery::of_row(kernels, encoding, dim, query)).collect();
                let queries: Vec<_> = owned.iter().map(|query| query.query(kernels, metric)).collect();
                for (place, row) in rows.iter().enumerate() {
                    let upcoming = rows.get(place + 1).unwrap_or(row);
                    for (state, query) in states.iter_mut().zip(&queries) {
                        visit(state, place, kernels.distance(query, encoding, row, upcoming));
                    }
                }
            },
        );
        states
    }

    /// The mean of `length` of the distance from a row to its 50th neighbour.
    /// Among fewer than 101 rows, the neighbour of middle rank stands in.
    pub(super) fn radius(&self, metric: Metric, length: impl Fn(f64) -> f64) -> f64 {
        // A row finds itself too, at rank 0.
        let rank = RADIUS_RANK.min(self.rows.len() / 2);
        let keep_nearest = |nearest: &mut Vec<f64>, _, distance| {
            if distance < nearest[rank] {
                nearest.pop();
                nearest.insert(nearest.partition_point(|&nearer| nearer <= distance), distance);
            }
        };
        let centres = &self.rows[..self.rows.len().min(RADIUS_ROWS)];
        let nearest = self.scan(metric, centres, &self.rows, vec![f64::INFINITY; rank + 1], keep_nearest);
        nearest.iter().map(|nearest| length(nearest[rank])).sum::<f64>() / centres.len() as f64
    }

    /// Which of `rows` are closer than `radius` to each query.
    pub fn neighbours(&self, queries: &[&[u8]], rows: &[&[u8]], radius: f64) -> Neighbours {
        let mark = |words: &mut Vec<u64>, row: usize, distance| {
            words[row / 64] |= u64::from(distance < radius) << (row % 64);
        };
        Neighbours(self.scan(self.judge(), queries, rows, vec![0; rows.len().div_ceil(64)], mark))
    }
}
