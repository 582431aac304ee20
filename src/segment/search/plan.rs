//! Choosing among an exact scan, a sweep of codes and a walk, by rough costs in nanoseconds.
//!
//! The choice follows from sizes alone, so that the hits do not depend on timing or threads.

use super::matches::{Cells, Matches};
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
    /// A wider walk costs more than the better of those two.
    pub most_width: f64,
}

impl<'a> Plan<'a> {
    pub fn new(target: &Target, index: &IndexView, matches: &'a Matches) -> Result<Plan<'a>> {
        // The cells that a sweep leaves out and the errors of the codes both lose hits, so each gets a share.
        let effort = target.quality.with_misses_times(0.5).effort(
            target.segment,
            target.tuning,
            target.k,
            target.k,
        )?;
        let sweep_policy = effort.and_then(|effort| Policy::new(index, target.k, target.k, effort));
        let width = sweep_policy.as_ref().map_or(f64::INFINITY, |policy| policy.width as f64);
        let (rows, dim) = (matches.len() as f64, target.segment.descriptor.schema.dim as f64);
        let codes_by = |cells: &Cells| {
            let count = cells.nodes.len() as f64;
            // Putting a cell in its place costs about as much again as scoring it.
            2.0 * count + rows * SWEPT_CELLS * (width / count).sqrt()
        };
        let cells = (matches.len() >= LEAST_ROWS_FOR_CELLS).then(|| matches.cells(index));
        let rows_per_match = cells.map_or(f64::from(index.rows) / rows, |cells| cells.rows_per_match);
        // Going by few cells may save nothing, but it costs nothing either.
        let cells = cells.filter(|cells| codes_by(cells) < rows || 32 * cells.nodes.len() < matches.len());
        let per_code = PER_CODE + PER_FURTHER_LINE * (index.model.lines().len() - 1) as f64;
        let per_distance = PER_VECTOR + target.segment.row_bytes as f64 / BYTES_PER_NANOSECOND;
        let prepared = (PER_PREPARED_ROW + dim / PREPARED_VALUES_PER_NANOSECOND) / target.queries as f64;
        let per_vector = if target.queries >= LEAST_PLANNED_BATCH {
            PER_PAIR + dim / PRODUCTS_PER_NANOSECOND + prepared
        } else {
            per_distance
        };
        let witnesses =
            if cells.is_some() { witness_count(target.k, target.quality.miss()) as f64 } else { 0.0 };
        let candidates = width.max(witnesses).min(rows);
        let pool_cost = candidates * (PER_CANDIDATE + PER_PAIR_OF_CANDIDATES * candidates);
        let setup_cost = SETUP + SETUP_PER_VALUE * dim + per_distance * target.k as f64;
        let (scan_cost, sweep_cost) =
            (rows * per_vector, setup_cost + pool_cost + per_code * cells.map_or(rows, codes_by).min(rows));
        let sweep_policy = sweep_policy.filter(|_| sweep_cost < scan_cost);
        let least_cost = if sweep_policy.is_some() { sweep_cost } else { scan_cost };
        Ok(Plan {
            matches,
            sweep_policy,
            cells,
            rows_per_match,
            most_width: (least_cost - setup_cost) / PER_EXPANSION,
        })
    }
}
