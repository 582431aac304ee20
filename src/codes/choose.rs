//! Choosing a code's layout from the data.
//!
//! For a few sample queries and their true neighbours, the error of each layout's estimates is predicted
//! and set against the gaps between the neighbours' distances. That gives the extra rows to walk and to
//! rerank. The layout with the least predicted time wins. No clock is read, so a build repeats.

use super::layout::PlaneGroup;
use super::{Layout, Matrix, Rows};
use crate::kernels::{Kernels, as_values};
use crate::metric::Metric;
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// Every group of planes ends on a multiple of this many components.
const BAND: usize = 8;

/// What the layout's predicted time depends on, beside its errors.
pub(crate) struct Workload {
    pub dim: usize,
    pub stored_row_bytes: usize,
    /// The walk's width that exact distances would need.
    pub width: f32,
    pub lines: RangeInclusive<usize>,
}

pub(crate) struct CodeChoice {
    pub layout: Layout,
    /// The share of a residual's squared length in each component.
    pub variances: Vec<f32>,
    /// How much of the squared length that is left out after the first line, and after all, is added to its estimates.
    pub dropped_weights: [f32; 2],
}

/// Moments, over one query's neighbours, of what a code would drop after some component.
#[derive(Clone, Copy, Default)]
struct Dropped {
    /// The variance of the dropped part of the distance, beyond what follows the distance itself.
    distance: f32,
    /// The variance of the dropped part of the residual's squared length.
    residual: f32,
    covariance: f32,
}

/// One query's true neighbours, summed up by bands of components.
pub(crate) struct Neighbourhood {
    /// The mean squared differences from the query, and squared residuals, before each band.
    differences: Vec<f32>,
    residuals: Vec<f32>,
    /// The mean squared difference in all.
    distance: f32,
    dropped: Vec<Dropped>,
    shares: Vec<f32>,
    /// How much the estimate rises when a neighbour's rank grows e-fold.
    spacing: f32,
}

impl Neighbourhood {
    /// `differences` are the neighbours less the query, and `residuals` the neighbours less their anchors.
    pub fn measure(
        kernels: Kernels,
        components: &Matrix,
        differences: &Rows,
        residuals: &Rows,
        spacing: f32,
        metric: Metric,
    ) -> Self {
        let count = differences.len() as f32;
        let [differences, residuals] =
            [differences, residuals].map(|rows| Squares::of(kernels, components, rows));
        let bands = differences[0].before.len();
        let mean_before = |rows: &[Squares]| -> Vec<f32> {
            (0..bands).map(|band| rows.iter().map(|row| row.before[band]).sum::<f32>() / count).collect()
        };
        let mean_total = differences.iter().map(|row| row.total).sum::<f32>() / count;
        let (mean_differences, mean_residuals) = (mean_before(&differences), mean_before(&residuals));
        let moments = |band: usize| {
            // A dropped part in proportion to the distance leaves the order as it is. That does not hold for
            // the inner product, whose neighbours are ordered by something else than this distance.
            let mean_dropped = mean_total - mean_differences[band];
            let slope =
                if metric == Metric::InnerProduct { 0.0 } else { mean_dropped / mean_total.max(1e-30) };
            let mean_residual = residuals.iter().map(|row| row.total - row.before[band]).sum::<f32>() / count;
            differences.iter().zip(&residuals).fold(Dropped::default(), |sums, (difference, residual)| {
                let expected = mean_dropped + slope * (difference.total - mean_total);
                let distance = (difference.total - difference.before[band] - expected) / spacing;
                let residual = (residual.total - residual.before[band] - mean_residual) / spacing;
                Dropped {
                    distance: sums.distance + distance * distance / count,
                    residual: sums.residual + residual * residual / count,
                    covariance: sums.covariance + distance * residual / count,
                }
            })
        };
        let share = |band: usize| {
            residuals.iter().map(|row| (row.before[band] - row.before[band - 1]) / row.total.max(1e-30)).sum()
        };
        let (dropped, shares) = ((0..bands).map(moments).collect(), (1..bands).map(share).collect());
        Neighbourhood {
            differences: mean_differences,
            residuals: mean_residuals,
            distance: mean_total,
            dropped,
            shares,
            spacing,
        }
    }

    /// The standard error of estimates from `groups`, which end at `band`, in units of their own spacing.
    fn noise(&self, groups: &[PlaneGroup], band: usize, dropped_weight: f32) -> f32 {
        let rounding = groups.iter().map(|group| {
            let [start, end] = [group.components.start, group.components.end].map(|at| at.div_ceil(BAND));
            let [difference, residual] =
                [&self.differences, &self.residuals].map(|sums| (sums[end] - sums[start]) / self.spacing);
            4.0 * group.unit_error() * difference * residual / group.slots() as f32
        });
        let Dropped { distance, residual, covariance } = self.dropped[band];
        let dropping = (distance + dropped_weight * (dropped_weight * residual - 2.0 * covariance)).max(0.0);
        // Its errors have longer tails than those of rounding, and cost more than their variance says.
        let dropping = 1.4 * dropping;
        // Estimates that hold only a share of the distance lie that much closer together.
        let noise = (rounding.sum::<f32>() + dropping).sqrt() * self.distance / self.differences[band];
        // A query whose neighbours no code can tell apart must not decide alone.
        noise.min(2.0)
    }
}

/// A row's squared length, and how much of it lies before each band.
struct Squares {
    total: f32,
    before: Vec<f32>,
}

impl Squares {
    fn of(kernels: Kernels, components: &Matrix, rows: &Rows) -> Vec<Squares> {
        let projected = components.project(kernels, rows);
        let squares = projected.iter().zip(rows.iter()).map(|(projected, row)| {
            let mut before = vec![0.0];
            for band in as_values(projected).chunks(BAND) {
                before.push(before[before.len() - 1] + band.iter().map(|value| value * value).sum::<f32>());
            }
            Squares { total: kernels.dot(row, row), before }
        });
        squares.collect()
    }
}

/// The weight that best predicts the dropped part of a distance from the dropped part of the residual.
fn fit_dropped_weight(samples: &[Neighbourhood], band: usize) -> f32 {
    // Each query counts for no more than one whose noise is about its spacing.
    let weighted = samples.iter().map(|sample| sample.dropped[band]).map(|dropped| {
        let weight = 1.0 / (1.0 + dropped.distance + dropped.residual);
        (weight * dropped.covariance, weight * dropped.residual)
    });
    let (covariance, variance) =
        weighted.filter(|sums| sums.1.is_finite()).fold((0.0, 1e-9), |a, b| (a.0 + b.0, a.1 + b.1));
    (covariance / variance).clamp(0.0, 1.0)
}

impl Workload {
    /// The predicted nanoseconds of a query for ten hits, given the noise of the first line's estimates
    /// and of the whole code's. The constants are rough costs on a current x86-64 core, of which only the
    /// ratios matter.
    fn time(&self, layout: &Layout, [first_noise, noise]: [f32; 2]) -> f32 {
        // Rows get e times as many with each spacing, and those within the noise of the tenth are in doubt.
        // Where the walk is hard it loses hits of its own, and reranking can afford to lose fewer.
        let caution = 0.5 + 0.35 * (self.width / 10.0).ln();
        let inflation = 1.15 * (noise * (caution + noise / 2.0)).exp();
        let width = self.width * (0.7 + 0.27 * inflation);
        let (planes, first_planes) = (layout.planes() as f32, layout.lines[0].planes() as f32);
        let screened = 130.0 + 22.0 * width;
        let mut time = 0.85 * planes * self.dim as f32 + screened * (13.0 + 1.2 * first_planes);
        if layout.lines.len() > 1 {
            let refined = (40.0 + width * (3.0 + 8.0 * first_noise)).min(screened);
            time += (layout.lines.len() - 1) as f32 * (600.0 + 20.0 * width + 7.0 * refined);
            time += 1.2 * (planes - first_planes) * refined;
        }
        time + 10.0 * inflation * (110.0 + 0.1 * self.stored_row_bytes as f32)
    }
}

/// `components` is the size of the basis.
pub(crate) fn choose_code(samples: &[Neighbourhood], components: usize, workload: &Workload) -> CodeChoice {
    let weights: Vec<f32> =
        (0..=components.div_ceil(BAND)).map(|band| fit_dropped_weight(samples, band)).collect();
    let rate = |layout: Layout| {
        let groups = layout.groups(components);
        let stages = [&groups[..groups.partition_point(|group| group.line == 0)], &groups[..]];
        let ends = stages.map(|groups| groups[groups.len() - 1].components.end.div_ceil(BAND));
        let times = samples.iter().map(|sample| {
            let noises = [0, 1].map(|stage| sample.noise(stages[stage], ends[stage], weights[ends[stage]]));
            workload.time(&layout, noises)
        });
        // The last term decides where there are no samples.
        let time = times.sum::<f32>() + workload.time(&layout, [0.0; 2]);
        (time, layout, ends.map(|band| weights[band]))
    };
    let layouts: Vec<_> = workload.lines.clone().flat_map(Layout::all).collect();
    let rated: Vec<_> = layouts.into_par_iter().map(rate).collect();
    let (_, layout, dropped_weights) =
        rated.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("at least one layout");
    let variance =
        |component: usize| samples.iter().map(|sample| sample.shares[component / BAND]).sum::<f32>() + 1e-9;
    CodeChoice { layout, variances: (0..components).map(variance).collect(), dropped_weights }
}
