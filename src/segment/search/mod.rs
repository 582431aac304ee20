//! Searching one segment: choosing among its structures, each of which ends in exact distances.

mod batch;
mod code_guard;
mod effort;
mod explore;
mod hashed;
mod line_up;
mod matches;
mod meter;
mod nearest;
mod pairs;
mod plan;
mod product;
mod ranking;
mod rerank;
mod scan;
mod sparse;
mod steps;
mod strategy;
mod sweep;
mod walk;

pub use effort::Quality;
pub(crate) use effort::effort_ratio;
pub(super) use effort::{LEAST_EFFORT, Policy};
pub(crate) use matches::{Eligible, Matches};
pub use nearest::Hit;
pub(crate) use nearest::{Found, Nearest};
pub(super) use pairs::scan_pairs;
pub(crate) use plan::LEAST_PLANNED_BATCH;
pub(super) use scan::{Scanner, scan_rows};
pub use strategy::{Gnns, Start, Strategy};

use super::Segment;
use crate::buckets::CodeShape;
use crate::error::Result;
use crate::format::{Calibration, Tuning};
use crate::kernels::{ExactQuery, Kernels};

/// With more effort than one in so many rows, a scan is about as fast.
const ROWS_PER_RERANKED: usize = 8;
const ROWS_PER_WIDTH_ON_KNN_GRAPH: usize = 32;
/// Going through a whole segment's codes or postings costs as much as exact distances for one row in so many.
const FEW_MATCHES_ONE_IN: usize = 32;

/// How much a search computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// Distances estimated from codes.
    pub codes_scored: u64,
    /// Distances computed from stored vectors.
    pub exact_distances: u64,
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Work) {
        self.codes_scored += other.codes_scored;
        self.exact_distances += other.exact_distances;
    }
}

/// One query and what it has found so far, in any segment.
pub(crate) struct Seeker<'a> {
    pub query: ExactQuery<'a>,
    pub nearest: Nearest<'a>,
    /// Rows of the segment to treat as absent. Calibration hides a query's own row.
    pub hidden: &'a [u32],
    /// Its hash code, if the search has a use for one.
    pub code: &'a [u8],
}

impl<'a> Seeker<'a> {
    #[inline]
    fn offer(&mut self, segment: &'a Segment, row: u32, distance: f64) -> Result<()> {
        if distance <= self.nearest.bound() {
            self.nearest.push(segment.id(row)?, row, distance);
        }
        Ok(())
    }
}

/// A segment, and what is sought in it.
pub(crate) struct Target<'a, 'b> {
    pub kernels: Kernels,
    pub segment: &'a Segment,
    pub eligible: Eligible<'b>,
    pub k: usize,
    pub radius: f64,
    pub quality: Quality,
    pub strategy: Strategy,
    /// That of the seekers' codes, if they have any.
    pub shape: Option<&'b CodeShape>,
    pub tuning: Option<&'b Tuning>,
    /// Those of the whole search, of which this may be given a share.
    pub queries: usize,
}

impl<'a> Target<'a, '_> {
    /// Offers the nearest eligible rows to each seeker. All want `k` hits.
    pub fn search(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        if self.eligible.count(self.segment) == 0 || seekers.is_empty() {
            return Ok(Work::default());
        }
        match self.strategy {
            _ if self.quality == Quality::Exact => self.scan(seekers),
            Strategy::Buckets { max_hamming } => self.search_buckets(max_hamming, seekers),
            Strategy::Gnns(settings) => match self.segment.graph()? {
                Some(graph) => self.gnns(graph, settings, seekers),
                None => self.scan(seekers),
            },
            Strategy::Codes => match self.codes_to_rerank()? {
                Some(count) => self.rank_by_codes(count, seekers),
                None => self.scan(seekers),
            },
            Strategy::Auto | Strategy::Walk => self.search_at_quality(seekers),
        }
    }

    /// Takes the first of the segment's structures that reaches the asked quality.
    fn search_at_quality(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let (segment, is_free) = (self.segment, self.strategy == Strategy::Auto);
        if is_free && self.has_small_hamming_radius()? {
            self.scan(seekers)
        } else if let Some(index) = segment.index_view()? {
            self.take_steps(&index, seekers)
        } else if let Some(postings) = segment.postings()?.filter(|_| is_free && !self.has_few_matches()) {
            self.search_postings(&postings, seekers)
        } else if let Some((graph, width)) = segment.graph()?.zip(self.width_on_knn_graph()?) {
            self.walk_best_first(graph, width, seekers)
        } else if let Some(count) = self.codes_to_rerank()?.filter(|_| is_free) {
            self.rank_by_codes(count, seekers)
        } else {
            self.scan(seekers)
        }
    }

    /// Whether a search by this strategy and `effort` is any faster than a scan.
    pub fn is_worth(&self, strategy: Strategy, effort: usize) -> Result<bool> {
        let (rows, method) = (self.segment.rows(), &self.segment.descriptor.schema.method);
        Ok(match (strategy, self.segment.index_view()?) {
            (Strategy::Codes, _) => effort <= rows / ROWS_PER_RERANKED,
            (_, Some(index)) => Policy::of_walk(&index, self.k, self.k, effort).is_some(),
            _ => method.has_knn_graph() && effort.max(self.k) <= rows / ROWS_PER_WIDTH_ON_KNN_GRAPH,
        })
    }

    /// The effort that a calibration shows to be enough. None has seen the rows that a filter leaves.
    fn classic_effort(&self, calibration: Option<Calibration>, depth: usize) -> Option<usize> {
        let is_filtered = matches!(self.eligible, Eligible::Matching(_));
        let lacks_codes = self.segment.descriptor.schema.method.has_codes() && self.shape.is_none();
        let effort = self.quality.effort(calibration.filter(|_| !is_filtered), self.tuning, self.k, depth);
        effort.filter(|_| !lacks_codes)
    }

    fn codes_to_rerank(&self) -> Result<Option<usize>> {
        Ok(self.classic_effort(self.segment.code_calibration()?, self.k).filter(|_| self.shape.is_some()))
    }

    fn width_on_knn_graph(&self) -> Result<Option<usize>> {
        let depth = (self.k * self.segment.rows()).div_ceil(self.eligible.count(self.segment));
        let Some(effort) = self.classic_effort(self.segment.calibration()?, depth) else { return Ok(None) };
        Ok(self.is_worth(Strategy::Walk, effort.max(depth))?.then_some(effort.max(depth)))
    }

    fn has_few_matches(&self) -> bool {
        matches!(self.eligible, Eligible::Matching(matches) if matches.len() < self.segment.rows() / FEW_MATCHES_ONE_IN)
    }

    /// Whether `row` may be a hit of `seeker`.
    #[inline]
    fn admits(&self, seeker: &Seeker, row: u32) -> Result<bool> {
        Ok(self.eligible.contains(row)? && !seeker.hidden.contains(&row))
    }

    /// Finds the exact hits.
    fn scan(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        if self.segment.has_rows_as_codes() && !self.has_few_matches() {
            return self.search_bits(seekers);
        }
        scan::scan_segment(self.kernels, self.segment, self.eligible, seekers)
    }
}
