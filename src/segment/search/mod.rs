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
pub(crate) use plan::LEAST_PLANNED_BATCH;
pub(super) use scan::Scanner;

use super::Segment;
use super::reader::IndexView;
use crate::error::Result;
use crate::format::Tuning;
use crate::kernels::{ExactQuery, Kernels};
use plan::Plan;
use std::collections::BTreeMap;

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
    /// Those of the whole search, of which this may be given a share.
    pub queries: usize,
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
        let first = Next::Walk((self.k as f64 * rows_per_hit).ceil() as usize);
        let (mut work, mut unserved) = self.take_step(&index, plan.as_ref(), first, seekers)?;
        // The queries that need the same step take it together.
        let mut waiting = BTreeMap::<Next, Vec<usize>>::new();
        loop {
            for Unserved { seeker, next } in unserved {
                waiting.entry(self.worthwhile(&index, plan.as_ref(), next)?.0).or_default().push(seeker);
            }
            let Some((next, places)) = waiting.pop_first() else { return Ok(work) };
            let lend = |&place: &usize| Seeker {
                nearest: std::mem::take(&mut seekers[place].nearest),
                ..seekers[place]
            };
            let mut lent: Vec<_> = places.iter().map(lend).collect();
            let more;
            (more, unserved) = self.take_step(&index, plan.as_ref(), next, &mut lent)?;
            work += more;
            unserved.iter_mut().for_each(|query| query.seeker = places[query.seeker]);
            places.iter().zip(lent).for_each(|(&place, seeker)| seekers[place] = seeker);
        }
    }

    /// The first step from `next` on that is worth taking, with its policy if it is a walk.
    fn worthwhile(
        &self,
        index: &IndexView,
        plan: Option<&Plan>,
        next: Next,
    ) -> Result<(Next, Option<Policy>)> {
        if let Next::Walk(depth) = next
            && let Some(effort) = self.quality.effort(self.segment, self.tuning, self.k, depth)?
            && let Some(policy) = Policy::of_walk(index, self.k, depth, effort)
            && plan.is_none_or(|plan| (policy.width as f64) < plan.most_width)
        {
            return Ok((next, Some(policy)));
        }
        let may_sweep = plan.is_some_and(|plan| plan.sweep_policy.is_some());
        Ok((next.max(if may_sweep { Next::Sweep } else { Next::Scan }), None))
    }

    fn take_step(
        &self,
        index: &IndexView,
        plan: Option<&Plan>,
        next: Next,
        seekers: &mut [Seeker<'a>],
    ) -> Result<(Work, Vec<Unserved>)> {
        match (self.worthwhile(index, plan, next)?, plan) {
            ((_, Some(policy)), _) => batch::search_codes(self, index, &policy, None, seekers),
            ((Next::Sweep, _), Some(Plan { sweep_policy: Some(policy), .. })) => {
                batch::search_codes(self, index, policy, plan, seekers)
            }
            _ => Ok((self.scan(seekers)?, Vec::new())),
        }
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

/// A query takes its steps in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    /// Rows that are not eligible stay in the graph. So a walk seeks so many nearest rows, of which `k` should
    /// be eligible. A query with fewer of those around it walks again, deeper.
    Walk(usize),
    Sweep,
    Scan,
}
