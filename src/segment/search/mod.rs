//! Searching one segment: by an exact scan, or on codes, by a walk or a sweep, and then reranking.

mod batch;
mod effort;
mod line_up;
mod matches;
mod nearest;
mod plan;
mod product;
mod ranking;
mod rerank;
mod scan;
mod sweep;
mod walk;

pub use effort::Quality;
pub(crate) use effort::effort_ratio;
pub(super) use effort::{LEAST_EFFORT, Policy};
pub(crate) use matches::{Eligible, Matches};
pub use nearest::Hit;
pub(crate) use nearest::{Found, Nearest};
pub(super) use scan::Scanner;

use super::Segment;
use super::reader::IndexView;
use crate::error::Result;
use crate::format::Tuning;
use crate::kernels::{ExactQuery, Kernels};
use plan::Plan;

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
    pub is_batch: bool,
}

impl<'a> Target<'a, '_> {
    /// Offers the nearest eligible rows to each seeker. All want `k` hits.
    pub fn search(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let (rows, count) = (self.segment.rows(), self.eligible.count(self.segment));
        if count == 0 {
            return Ok(Work::default());
        }
        let index = if self.quality == Quality::Exact { None } else { self.segment.index_view()? };
        let Some(index) = index else { return self.scan(seekers) };
        let plan = match self.eligible {
            Eligible::Matching(matches) if count < rows => Some(Plan::new(self, &index, matches)?),
            _ => None,
        };
        let rows_per_hit = plan.as_ref().map_or(rows as f64 / count as f64, |plan| plan.rows_per_match);
        self.walk(&index, plan.as_ref(), seekers, (self.k as f64 * rows_per_hit).ceil() as usize)
    }

    /// Rows that are not eligible stay in the graph. So a walk seeks the `depth` nearest rows, of which `k`
    /// should be eligible. A query with fewer of those around it walks again, deeper, while that is worth it.
    fn walk(
        &self,
        index: &IndexView,
        plan: Option<&Plan>,
        seekers: &mut [Seeker<'a>],
        depth: usize,
    ) -> Result<Work> {
        let effort = self.quality.effort(self.segment, self.tuning, self.k, depth)?;
        let policy = effort.and_then(|effort| Policy::of_walk(index, self.k, depth, effort));
        let Some(policy) =
            policy.filter(|policy| plan.is_none_or(|plan| (policy.width as f64) < plan.most_width))
        else {
            return self.sweep(index, plan, seekers);
        };
        let (work, unserved) = batch::search_codes(self, index, &policy, None, seekers)?;
        self.serve(index, plan, seekers, work, unserved)
    }

    fn sweep(&self, index: &IndexView, plan: Option<&Plan>, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let Some(plan @ Plan { sweep_policy: Some(policy), .. }) = plan else { return self.scan(seekers) };
        let (work, unserved) = batch::search_codes(self, index, policy, Some(plan), seekers)?;
        self.serve(index, Some(plan), seekers, work, unserved)
    }

    /// Takes the queries that need the same next step through it together.
    fn serve(
        &self,
        index: &IndexView,
        plan: Option<&Plan>,
        seekers: &mut [Seeker<'a>],
        mut work: Work,
        mut unserved: Vec<Unserved>,
    ) -> Result<Work> {
        unserved.sort_by_key(|query| query.next);
        for group in unserved.chunk_by(|a, b| a.next == b.next) {
            let lend = |query: &Unserved| {
                let seeker = &mut seekers[query.seeker];
                Seeker { nearest: std::mem::take(&mut seeker.nearest), ..*seeker }
            };
            let mut lent: Vec<_> = group.iter().map(lend).collect();
            work += match group[0].next {
                Next::Walk(depth) => self.walk(index, plan, &mut lent, depth)?,
                Next::Sweep => self.sweep(index, plan, &mut lent)?,
                Next::Scan => self.scan(&mut lent)?,
            };
            group.iter().zip(lent).for_each(|(query, seeker)| seekers[query.seeker] = seeker);
        }
        Ok(work)
    }

    fn scan(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        scan::scan_segment(self.kernels, self.segment, self.eligible, seekers)
    }
}

/// A query that still needs an answer.
struct Unserved {
    seeker: usize,
    next: Next,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    /// To this depth.
    Walk(usize),
    Sweep,
    Scan,
}
