//! The steps that a query takes through the small-world graph's codes, until one serves it.

use super::plan::Plan;
use super::{Eligible, Policy, Seeker, Target, Work, batch};
use crate::error::Result;
use crate::segment::reader::IndexView;
use std::collections::BTreeMap;

impl<'a> Target<'a, '_> {
    pub(super) fn take_steps(&self, index: &IndexView, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let (rows, count) = (self.segment.rows(), self.eligible.count(self.segment));
        let plan = match self.eligible {
            Eligible::Matching(matches) if count < rows => Some(Plan::new(self, index, matches)?),
            _ => None,
        };
        let rows_per_hit = plan.as_ref().map_or(rows as f64 / count as f64, |plan| plan.rows_per_match);
        let first = Next::Walk((self.k as f64 * rows_per_hit).ceil() as usize);
        let (mut work, mut unserved) = self.take_step(index, plan.as_ref(), first, seekers)?;
        // The queries that need the same step take it together.
        let mut waiting = BTreeMap::<Next, Vec<usize>>::new();
        loop {
            for Unserved { seeker, next } in unserved {
                waiting.entry(self.worthwhile(index, plan.as_ref(), next)?.0).or_default().push(seeker);
            }
            let Some((next, places)) = waiting.pop_first() else { return Ok(work) };
            let lend = |&place: &usize| Seeker {
                nearest: std::mem::take(&mut seekers[place].nearest),
                ..seekers[place]
            };
            let mut lent: Vec<_> = places.iter().map(lend).collect();
            let more;
            (more, unserved) = self.take_step(index, plan.as_ref(), next, &mut lent)?;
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
            && let Some(effort) = self.quality.effort(self.segment.calibration()?, self.tuning, self.k, depth)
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
}

/// A query that still needs an answer.
pub(super) struct Unserved {
    pub seeker: usize,
    pub next: Next,
}

/// A query takes its steps in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    /// Rows that are not eligible stay in the graph. So a walk seeks so many nearest rows, of which `k` should
    /// be eligible. A query with fewer of those around it walks again, deeper.
    Walk(usize),
    Sweep,
    Scan,
}
