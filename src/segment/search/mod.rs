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
            Strategy::Codes => self.rank_by_codes(self.usual_depth(), seekers),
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
        } else {
            self.search_classic(self.usual_depth(), seekers)
        }
    }

    /// Looks among the `depth` nearest rows by a kNN graph or by codes, where a calibration allows it.
    fn search_classic(&self, depth: usize, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        if let Some((graph, width)) = self.segment.graph()?.zip(self.width_on_knn_graph(depth)?) {
            self.walk_best_first(graph, depth, width, seekers)
        } else if self.strategy == Strategy::Auto {
            self.rank_by_codes(depth, seekers)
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

    /// The number of nearest rows that hold `k` eligible ones, on average.
    fn usual_depth(&self) -> usize {
        self.k.saturating_mul(self.segment.rows()).div_ceil(self.eligible.count(self.segment))
    }

    /// Whether the asked recall depends on how many deleted rows lie around each query.
    fn minds_deleted_rows(&self) -> bool {
        matches!((self.quality, self.eligible), (Quality::Recall(_), Eligible::Live(deleted)) if deleted.rows() > 0)
    }

    /// The greater depth that a query needs, if deleted rows crowd the nearest of the rows it has `measured`.
    fn depth_past_deleted(
        &self,
        depth: usize,
        measured: impl Iterator<Item = (f64, u32)>,
    ) -> Result<Option<usize>> {
        let (mut measured, mut live_ranks) = (Vec::from_iter(measured), Vec::new());
        measured.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        for (rank, &(_, row)) in (1..).zip(&measured) {
            if live_ranks.len() < self.k && self.eligible.contains(row)? {
                live_ranks.push(rank);
            }
        }
        Ok(effort::deeper(self.k, depth, &live_ranks, measured.len()))
    }

    fn codes_to_rerank(&self, depth: usize) -> Result<Option<usize>> {
        let depth = if self.minds_deleted_rows() { depth } else { self.k };
        // For a little more depth, scaling the effort costs less than the next curve of the calibration.
        let calibrated = if depth <= effort::served_depth(self.k) { self.k } else { depth };
        let effort = self.classic_effort(self.segment.code_calibration()?, calibrated);
        let count = effort.map(|effort| (effort.saturating_mul(depth) / calibrated).max(depth));
        Ok(count.filter(|&count| self.shape.is_some() && (depth == self.k || count < self.segment.rows())))
    }

    fn width_on_knn_graph(&self, depth: usize) -> Result<Option<usize>> {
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

    fn offer_admitted(
        &self,
        seeker: &mut Seeker<'a>,
        measured: impl Iterator<Item = (f64, u32)>,
    ) -> Result<()> {
        for (distance, row) in measured {
            if distance <= seeker.nearest.bound() && self.admits(seeker, row)? {
                seeker.offer(self.segment, row, distance)?;
            }
        }
        Ok(())
    }

    /// Finds the exact hits.
    fn scan(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        if self.segment.has_rows_as_codes() && !self.has_few_matches() {
            return self.search_bits(seekers);
        }
        scan::scan_segment(self.kernels, self.segment, self.eligible, seekers)
    }
}
