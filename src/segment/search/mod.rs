//! Searching one segment: by a scan, or by routing, walking the graph on codes, and reranking.

mod batch;
mod effort;
mod nearest;
mod rerank;
mod scan;
mod walk;

pub use effort::Quality;
pub(super) use effort::{LEAST_EFFORT, Policy};
pub use nearest::Hit;
pub(crate) use nearest::Nearest;
pub(super) use scan::Scanner;

use super::Segment;
use crate::error::Result;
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
    pub nearest: Nearest,
    /// Rows of the segment to treat as absent. Calibration hides a query's own row.
    pub hidden: &'a [u32],
}

/// Offers the segment's nearest rows to each seeker. All want `k` hits.
pub(crate) fn search_segment(
    kernels: Kernels,
    segment: &Segment,
    seekers: &mut [Seeker],
    k: usize,
    quality: Quality,
) -> Result<Work> {
    if let Some(effort) = quality.effort(segment, k)?
        && let Some(index) = segment.index_view()?
        && let Some(policy) = Policy::new(&index, k, effort)
    {
        return batch::search_graph(kernels, segment, &index, &policy, seekers);
    }
    scan::scan_segment(kernels, segment, seekers)
}
