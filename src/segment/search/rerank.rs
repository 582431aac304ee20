//! Exact distances for as few of a walk's candidates as will do.
//!
//! The best candidates are reranked first. Their exact distances show how far off this query's estimates
//! are, in bias and in spread. Further candidates are reranked only while that error leaves them a chance.
//! The queries of a wave go through these rounds together, so that their reads overlap.

use super::{Policy, Seeker};
use crate::codes::Space;
use crate::error::Result;
use crate::kernels::{Candidate, Kernels, prefetch, prefetch_all};
use crate::segment::Segment;
use crate::storage::Phase;
use std::ops::Range;

/// Fewer exact distances say too little about the estimates' error.
const LEAST_FIRST_ROUND: usize = 5;
/// Vectors are prefetched about this far ahead.
const AHEAD_BYTES: usize = 2048;

/// One query's progress.
struct Query {
    seeker: usize,
    /// The candidates not yet reranked.
    waiting: Range<usize>,
    /// The count, sum and sum of squares of exact distance less estimate.
    errors: [f64; 3],
    /// The least spread to assume. Rows of one tight cluster share their errors, which hides them.
    resolution: f32,
}

#[derive(Default)]
pub(super) struct Rerank {
    queries: Vec<Query>,
    candidates: Vec<Candidate>,
    /// This round's candidates, each with its place in `queries`.
    round: Vec<(usize, Candidate)>,
}

impl Rerank {
    /// Takes a finished walk's candidates.
    pub fn add(&mut self, seeker: usize, candidates: &[Candidate], resolution: f32) {
        let waiting = self.candidates.len()..self.candidates.len() + candidates.len();
        self.candidates.extend(candidates);
        self.queries.push(Query { seeker, waiting, errors: [0.0; 3], resolution });
    }

    /// Reranks for all added queries, and returns the number of rows read.
    pub fn run<'a>(
        &mut self,
        kernels: Kernels,
        (segment, space): (&'a Segment, &Space),
        policy: &Policy,
        seekers: &mut [Seeker<'a>],
        phase: &mut Phase,
    ) -> Result<usize> {
        let (mut reranked, mut round_size) = (0, policy.k.max(LEAST_FIRST_ROUND));
        loop {
            self.round.clear();
            for (place, query) in self.queries.iter_mut().enumerate() {
                let limit = query.limit(&mut seekers[query.seeker], space, policy.confidence);
                // With k hits from other segments, the first round is only there to show the error.
                let size = if reranked == 0 && seekers[query.seeker].nearest.is_full() {
                    LEAST_FIRST_ROUND
                } else {
                    round_size
                };
                let next = self.candidates[query.waiting.clone()].iter().take(size);
                let before = self.round.len();
                self.round.extend(
                    next.take_while(|next| f64::from(next.estimate()) <= limit).map(|&next| (place, next)),
                );
                query.waiting.start += self.round.len() - before;
            }
            if self.round.is_empty() {
                self.queries.clear();
                self.candidates.clear();
                return Ok(reranked);
            }
            self.run_round(kernels, segment, space, seekers, phase)?;
            round_size = if reranked == 0 { 2 + policy.k / 8 } else { round_size.saturating_mul(2) };
            reranked += self.round.len();
        }
    }

    fn run_round<'a>(
        &mut self,
        kernels: Kernels,
        segment: &'a Segment,
        space: &Space,
        seekers: &mut [Seeker<'a>],
        phase: &mut Phase,
    ) -> Result<()> {
        let rows = self.round.iter().map(|(_, candidate)| candidate.row());
        if phase.announcing {
            rows.clone().for_each(|row| segment.want_for_hit(row, phase));
            phase.announce();
        }
        let ahead = (AHEAD_BYTES / segment.row_bytes).clamp(1, 12);
        rows.take(ahead).for_each(|row| prefetch_all(segment.unverified_vector(row)));
        let (mut current, mut next_query) = (usize::MAX, [].chunks(1));
        for (at, &(place, candidate)) in self.round.iter().enumerate() {
            let row_after = |distance: usize| self.round[(at + distance).min(self.round.len() - 1)].1;
            let upcoming = row_after(ahead);
            segment
                .side_reads(row_after(ahead + 2).row())
                .into_iter()
                .for_each(|bytes| prefetch(bytes.as_ptr()));
            // In the first round the queries are cold too. The next one comes in piece by piece.
            if place != std::mem::replace(&mut current, place)
                && let Some(next) = self.queries.get(place + 1).filter(|next| next.errors[0] == 0.0)
            {
                let values = seekers[next.seeker].query.values;
                next_query = values.chunks(values.len() / 8 + 1);
            }
            next_query.next().into_iter().for_each(prefetch_all);
            let (query, row) = (&mut self.queries[place], candidate.row());
            let seeker = &mut seekers[query.seeker];
            let (vector, upcoming) =
                (segment.unverified_vector(row), segment.unverified_vector(upcoming.row()));
            let distance = kernels.distance(&seeker.query, segment.descriptor.encoding, vector, upcoming);
            // The checksum comes second, when the vector is in the cache.
            segment.verify_vector(row)?;
            if !distance.is_finite() {
                return Err(segment.not_finite(row));
            }
            seeker.offer(segment, row, distance)?;
            let error =
                space.as_estimate(distance, seeker.query.squared_norm) - f64::from(candidate.estimate());
            query.errors = [query.errors[0] + 1.0, query.errors[1] + error, query.errors[2] + error * error];
        }
        Ok(())
    }
}

impl Query {
    /// The largest estimate that may still belong to a hit.
    fn limit(&self, seeker: &mut Seeker, space: &Space, confidence: f64) -> f64 {
        let [count, sum, squares] = self.errors;
        if count < 2.0 || self.waiting.is_empty() {
            return f64::INFINITY;
        }
        seeker.nearest.tighten();
        let (bias, bound) =
            (sum / count, space.as_estimate(seeker.nearest.bound(), seeker.query.squared_norm));
        let spread = ((squares - sum * bias).max(0.0) / (count - 1.0)).sqrt();
        bound - bias + confidence * spread.max(self.resolution.into())
    }
}
