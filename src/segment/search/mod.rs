//! Searching one segment: by a scan, or by routing, walking the graph on codes, and reranking.

mod batch;
mod effort;
mod matches;
mod nearest;
mod rerank;
mod scan;
mod walk;

pub use effort::Quality;
pub(crate) use effort::effort_ratio;
pub(super) use effort::{LEAST_EFFORT, Policy};
pub(crate) use matches::{Eligible, Matches};
pub use nearest::Hit;
pub(crate) use nearest::{Found, Nearest};
pub(super) use scan::Scanner;

use super::Segment;
use crate::error::Result;
use crate::format::Tuning;
use crate::kernels::{ExactQuery, Kernels};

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
}

/// A segment, and what is sought in it.
pub(crate) struct Target<'a, 'b> {
    pub kernels: Kernels,
    pub segment: &'a Segment,
    pub eligible: Eligible<'b>,
    pub k: usize,
    pub quality: Quality,
    pub tuning: Option<&'b Tuning>,
}

impl<'a> Target<'a, '_> {
    /// Offers the nearest eligible rows to each seeker. All want `k` hits.
    pub fn search(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        match self.eligible.count(self.segment) {
            0 => Ok(Work::default()),
            count => self.walk(seekers, self.k.saturating_mul(self.segment.rows()).div_ceil(count)),
        }
    }

    /// Rows that are not eligible stay in the graph. So a walk seeks the `depth` nearest rows, of which `k`
    /// should be eligible, and a query with fewer of those around it walks again, deeper.
    fn walk(&self, seekers: &mut [Seeker<'a>], depth: usize) -> Result<Work> {
        let Some(effort) = self.quality.effort(self.segment, self.tuning, self.k, depth)? else {
            return self.scan(seekers);
        };
        let Some(index) = self.segment.index_view()? else { return self.scan(seekers) };
        let Some(policy) = Policy::new(&index, self.k, depth, effort) else { return self.scan(seekers) };
        let (mut work, unserved) = batch::search_graph(self, &index, &policy, seekers)?;
        for Unserved { seeker, depth } in unserved {
            let seeker = &mut seekers[seeker..=seeker];
            work += match depth {
                Some(depth) => self.walk(seeker, depth)?,
                None => self.scan(seeker)?,
            };
        }
        Ok(work)
    }

    fn scan(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        scan::scan_segment(self.kernels, self.segment, self.eligible, seekers)
    }
}

/// A query that a walk did not answer.
struct Unserved {
    seeker: usize,
    /// The depth to walk to next, or none for a scan.
    depth: Option<usize>,
}
