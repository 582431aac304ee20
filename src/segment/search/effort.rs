//! From the quality that a caller asks for to the settings of a walk.

use crate::buckets::LEVELS;
use crate::error::{Error, Result};
use crate::format::{Calibration, CalibrationPoint, Tuning};
use crate::kernels::Reach;
use crate::metric::Metric;
use crate::segment::reader::IndexView;

/// How good a search must be.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Quality {
    /// Find at least this share of the true nearest rows, on average over queries that resemble the data.
    /// A share beyond what the file's calibration has shown, such as 1, means an exact search.
    /// Only where [lossy storage](crate::Store) caps the recall does a share below 1 get the best walk instead.
    Recall(f64),
    /// Work about as much as a graph walk of this width. Useful values run from 10 to 1,400.
    Effort(usize),
    /// Compare the query with every row.
    Exact,
}

impl Default for Quality {
    fn default() -> Self {
        Quality::Recall(0.95)
    }
}

pub(crate) const LEAST_EFFORT: usize = 10;
/// The walk takes its bearings from this many best estimates, if `k` is smaller.
const LEAST_REFERENCE: usize = 10;
/// A walk any wider, or over a larger share of the rows, is slower than a scan.
const MAX_WIDTH: usize = 16_384;
const ROWS_PER_WIDTH: usize = 16;

impl Quality {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Quality::Recall(recall) if !(recall > 0.0 && recall <= 1.0) => {
                Err(Error::invalid(format!("recall must be above 0 and at most 1, not {recall}")))
            }
            Quality::Effort(0) => Err(Error::invalid("effort must be at least 1")),
            _ => Ok(()),
        }
    }

    pub(super) fn with_misses_times(self, factor: f64) -> Quality {
        if let Quality::Recall(recall) = self { Quality::Recall(1.0 - (1.0 - recall) * factor) } else { self }
    }

    /// About the share of the nearest rows that may be missed.
    pub(super) fn miss(self) -> f64 {
        match self {
            Quality::Recall(recall) => 1.0 - recall,
            Quality::Effort(effort) => 1.0 / effort.max(LEAST_EFFORT) as f64,
            Quality::Exact => 0.0,
        }
    }

    /// The effort of a walk that finds `k` hits among the `depth` nearest rows, or none for a scan.
    pub(super) fn effort(
        self,
        calibration: Option<Calibration>,
        tuning: Option<&Tuning>,
        k: usize,
        depth: usize,
    ) -> Option<usize> {
        match self {
            Quality::Recall(recall) => {
                let own = calibration.and_then(|table| calibrated_effort(table, depth, recall));
                let ratio = tuning.map_or(Some(1.0), |tuning| effort_ratio(tuning, depth, recall));
                own.zip(ratio).map(|(own, ratio)| (own * ratio).ceil() as usize)
            }
            Quality::Effort(effort) => Some((effort as f64 * depth as f64 / k as f64) as usize),
            Quality::Exact => None,
        }
    }
}

/// How many times the effort of a segment's own calibration the user's queries need, if any effort has served them.
pub(crate) fn effort_ratio(tuning: &Tuning, k: usize, recall: f64) -> Option<f64> {
    // Where the tuned segment was too small to walk, a lesser search tells the ratio.
    let shown = [(k, recall), (LEAST_REFERENCE, recall), (LEAST_REFERENCE, 0.9)].into_iter().find_map(
        |(k, recall)| {
            let own = calibrated_effort(Calibration(&tuning.by_rows), k, recall)?;
            Some(calibrated_effort(Calibration(&tuning.by_queries), k, recall).map(|needed| needed / own))
        },
    );
    shown.unwrap_or(Some(1.0)).filter(|_| recall < 1.0)
}

fn calibrated_effort(table: Calibration, k: usize, recall: f64) -> Option<f64> {
    let k_of = |curve: &[CalibrationPoint]| f64::from(curve[0].k.max(1));
    let below = table.curves().filter(|curve| k_of(curve) <= k as f64).last()?;
    let effort = effort_on_curve(below, recall)?;
    Some(match table.curves().find(|curve| k_of(curve) > k as f64) {
        _ if k_of(below) == k as f64 => effort,
        Some(above) => effort.max(effort_on_curve(above, recall)?),
        // The width that a recall needs grows more slowly than k.
        None => effort * k as f64 / k_of(below),
    })
}

/// Between two points, the share of misses falls about as a power of the effort.
fn effort_on_curve(curve: &[CalibrationPoint], recall: f64) -> Option<f64> {
    let reached =
        curve.iter().position(|point| f64::from(point.recall) >= recall).filter(|_| recall < 1.0)?;
    let [low, high] = [reached.saturating_sub(1), reached]
        .map(|at| (f64::from(curve[at].effort), f64::from(curve[at].recall)));
    if reached == 0 || high.1 >= 1.0 {
        return Some(high.0);
    }
    let share = ((1.0 - low.1) / (1.0 - recall)).ln() / ((1.0 - low.1) / (1.0 - high.1)).ln();
    Some(low.0 * (high.0 / low.0).powf(share))
}

/// The settings of one search, which all follow from its effort.
pub(crate) struct Policy {
    pub k: usize,
    /// The number of nearest rows, deleted or not, that the walk is good for.
    pub depth: usize,
    /// The rows that a typical query expands.
    pub width: usize,
    pub beams: [usize; LEVELS],
    pub reach: Reach,
    /// The rows expanded in one step of the walk.
    pub stride: usize,
    /// A candidate is reranked unless it lies this many standard errors beyond the k-th hit.
    pub confidence: f64,
}

impl Policy {
    /// None where a scan is the better way.
    pub(in crate::segment) fn of_walk(
        index: &IndexView,
        k: usize,
        depth: usize,
        effort: usize,
    ) -> Option<Policy> {
        Policy::new(index, k, depth, effort)
            .filter(|policy| policy.width * ROWS_PER_WIDTH <= index.rows as usize)
    }

    /// None where even keeping so many candidates would be slower than a scan.
    pub(super) fn new(index: &IndexView, k: usize, depth: usize, effort: usize) -> Option<Policy> {
        let (reference, extra) = (depth.max(LEAST_REFERENCE), effort.saturating_sub(LEAST_EFFORT));
        let width = Some(reference.saturating_add(extra)).filter(|&width| width <= MAX_WIDTH)?;
        // A typical query expands `width` rows. One whose distances rise slowly is harder, and expands more.
        let rise = index.model.head.growth * (width as f32 / reference as f32).ln();
        let (growth, shift) =
            if index.space.metric == Metric::InnerProduct { (1.0, rise) } else { (rise.exp(), 0.0) };
        let least_expanded = reference + extra / 4;
        // Rows a little beyond are kept for reranking, as their estimates may be too high.
        let least_kept = least_expanded + 8 + reference / 8;
        let capacity = least_kept + 3 * (extra + 4);
        Some(Policy {
            k,
            depth,
            width,
            beams: [2 + width / 64, 3 + width / 48, 2 + width / 24],
            reach: Reach { reference, growth, shift, least_expanded, least_kept, capacity, distinct: false },
            stride: (3 + width / 20).min(super::walk::MAX_STRIDE),
            // The last term lets a high effort get past errors with far heavier tails than normal ones.
            confidence: 1.3 + 0.5 * (1.0 + extra as f64 / LEAST_EFFORT as f64).ln() + extra as f64 / 150.0,
        })
    }
}

/// What a search of `depth` will do for. A query that needs a little more is made up for by those that need less.
pub(super) fn served_depth(depth: usize) -> usize {
    depth + depth / 5
}

/// The greater depth that a query needs, if any, given the ranks from 1 of its live candidates among
/// all `candidates`. Recall falls with the rank, so both the last and the mean of the first `k` count.
pub(super) fn deeper(k: usize, depth: usize, live_ranks: &[usize], candidates: usize) -> Option<usize> {
    let needed = match live_ranks.get(..k) {
        Some(ranks) => ranks[k - 1].max(2 * ranks.iter().sum::<usize>() / k - 1),
        None => (2 * candidates * k / live_ranks.len().max(1)).clamp(2 * depth, 8 * depth),
    };
    (needed > served_depth(depth)).then(|| {
        // Queries that need about the same depth get the same, and so walk together.
        let needed = needed + needed / 16;
        needed.next_multiple_of(needed.next_power_of_two().div_ceil(8))
    })
}
