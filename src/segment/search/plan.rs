//! Choosing among an exact scan, a sweep of codes and a walk, by rough costs in nanoseconds.
//!
//! The choice follows from sizes alone, so that the hits do not depend on timing or threads.

use super::matches::{Cells, Matches};
use super::product::Product;
use super::sweep::witness_count;
use super::{Policy, Target};
use crate::error::Result;
use crate::segment::reader::IndexView;

/// Projecting the query and ordering its candidates: at least, and for each dimension.
const SETUP: f64 = 3000.0;
const SETUP_PER_VALUE: f64 = 10.0;
/// The first line of a code, and each further one, which only some rows need.
const PER_CODE: f64 = 5.5;
const PER_FURTHER_LINE: f64 = 3.0;
/// One unit of a walk's width.
const PER_EXPANSION: f64 = 500.0;
/// An exact distance alone.
const PER_VECTOR: f64 = 12.0;
const BYTES_PER_NANOSECOND: f64 = 16.0;
/// The same as part of a batch's product.
const PER_PAIR: f64 = 0.4;
const PRODUCTS_PER_NANOSECOND: f64 = 100.0;
/// Preparing a row for that product, which the batch shares.
const PER_PREPARED_ROW: f64 = 30.0;
const PREPARED_VALUES_PER_NANOSECOND: f64 = 3.0;
/// Fewer queries are planned as single ones.
pub(crate) const LEAST_PLANNED_BATCH: usize = 64;
/// Keeping one more candidate in order, and what each other one adds to that.
const PER_CANDIDATE: f64 = 30.0;
const PER_PAIR_OF_CANDIDATES: f64 = 0.2;
/// A sweep visits about so many times the root of the number of cells, and of the effort that a walk would need.
const SWEPT_CELLS: f64 = 1.25;
/// Fewer rows are swept whole, without a look at their cells.
const LEAST_ROWS_FOR_CELLS: usize = 2000;

pub(super) struct Plan<'a> {
    pub matches: &'a Matches,
    /// None if a scan is better than a sweep.
    pub sweep_policy: Option<Policy>,
    /// What a sweep goes by, if that is worth it.
    pub cells: Option<&'a Cells>,
    /// How many rows a walk should expect for each match.
    pub rows_per_match: f64,
    /// A wider walk costs more than a sweep or a scan.
    pub most_width: f64,
}

impl<'a> Plan<'a> {
    pub fn new(target: &Target, index: &IndexView, matches: &'a Matches) -> Result<Plan<'a>> {
        // The cells that a sweep leaves out and the errors of the codes both lose hits, so each gets a share.
        let Target { segment, tuning, k, .. } = *target;
        let effort = target.quality.with_misses_times(0.5).effort(segment.calibration()?, tuning, k, k);
        let sweep_policy = effort.and_then(|effort| Policy::new(index, k, k, effort));
        let width = sweep_policy.as_ref().map_or(f64::INFINITY, |policy| policy.width as f64);

        let rows = matches.len() as f64;
        let cells = (matches.len() >= LEAST_ROWS_FOR_CELLS).then(|| matches.cells(index));
        let rows_per_match = cells.map_or(f64::from(index.rows) / rows, |cells| cells.rows_per_match);
        let codes = cells.map_or(rows, |cells| swept_codes(rows, cells, width).min(rows));
        // Going by few cells may save nothing, but it costs nothing either.
        let cells = cells.filter(|cells| codes < rows || 32 * cells.nodes.len() < matches.len());
        let witnesses = cells.map_or(0.0, |_| witness_count(k, target.quality.miss()) as f64);

        let (setup_cost, scan_cost) = (setup_cost(target), rows * scan_cost_per_row(target));
        let sweep_cost = setup_cost + ranking_cost(index, codes, width.max(witnesses).min(rows));
        let sweep_policy = sweep_policy.filter(|_| sweep_cost < scan_cost);
        let least_cost = if sweep_policy.is_some() { sweep_cost } else { scan_cost };
        let most_width = (least_cost - setup_cost) / PER_EXPANSION;
        Ok(Plan { matches, sweep_policy, cells, rows_per_match, most_width })
    }
}

/// The codes that a sweep by cells scores among `rows` matches, where a walk would need `width`.
fn swept_codes(rows: f64, cells: &Cells, width: f64) -> f64 {
    let count = cells.nodes.len() as f64;
    // Putting a cell in its place costs about as much again as scoring it.
    2.0 * count + rows * SWEPT_CELLS * (width / count).sqrt()
}

fn ranking_cost(index: &IndexView, codes: f64, candidates: f64) -> f64 {
    let per_code = PER_CODE + PER_FURTHER_LINE * (index.model.lines().len() - 1) as f64;
    codes * per_code + candidates * (PER_CANDIDATE + PER_PAIR_OF_CANDIDATES * candidates)
}

fn distance_cost(target: &Target) -> f64 {
    PER_VECTOR + target.segment.row_bytes as f64 / BYTES_PER_NANOSECOND
}

/// What a search on codes costs beside scoring them.
fn setup_cost(target: &Target) -> f64 {
    SETUP
        + SETUP_PER_VALUE * target.segment.descriptor.schema.dim as f64
        + distance_cost(target) * target.k as f64
}

fn scan_cost_per_row(target: &Target) -> f64 {
    let descriptor = &target.segment.descriptor;
    if target.queries < LEAST_PLANNED_BATCH || !Product::serves(descriptor.encoding, descriptor.schema.metric)
    {
        return distance_cost(target);
    }
    let dim = descriptor.schema.dim as f64;
    let preparing = PER_PREPARED_ROW + dim / PREPARED_VALUES_PER_NANOSECOND;
    PER_PAIR + dim / PRODUCTS_PER_NANOSECOND + preparing / target.queries as f64
}
