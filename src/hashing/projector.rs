//! The real columns of one part: a map, then a line or a wave through each of its outputs.

use super::map::Map;
use crate::random::Random;
use ndarray::{Array2, ArrayView2, Axis, Zip};
use std::f32::consts::PI;
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Projector {
    pub map: Map,
    pub has_waves: bool,
    pub columns: Vec<Column>,
}

/// Its value is `output * factor + offset`, or with waves the cosine of that plus `shift`.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Column {
    pub output: u32,
    pub factor: f32,
    pub offset: f32,
    pub shift: f32,
}

impl Projector {
    /// The columns for rows of the map's outputs.
    pub fn finish(&self, outputs: &Array2<f32>) -> Array2<f32> {
        let mut values = Vec::with_capacity(outputs.nrows() * self.columns.len());
        for outputs in outputs.rows() {
            values.extend(self.columns.iter().map(|column| {
                let value = outputs[column.output as usize] * column.factor + column.offset;
                if self.has_waves { value.cos() + column.shift } else { value }
            }));
        }
        Array2::from_shape_vec((outputs.nrows(), self.columns.len()), values).expect("whole rows")
    }
}

pub(super) fn column_means(rows: ArrayView2<f32>) -> Vec<f32> {
    let sums = rows.fold_axis(Axis(0), 0.0, |sum, &value| sum + f64::from(value));
    sums.iter().map(|sum| (sum / rows.nrows() as f64) as f32).collect()
}

pub(super) fn centred(mut rows: Array2<f32>) -> Array2<f32> {
    let means = column_means(rows.view());
    for row in rows.rows_mut() {
        Zip::from(row).and(&means).for_each(|value, mean| *value -= mean);
    }
    rows
}

/// Columns that subtract `means` from the outputs. This is what centres sparse rows.
pub(super) fn centring_columns(means: &[f32]) -> Vec<Column> {
    (0..).zip(means).map(|(output, mean)| Column { output, factor: 1.0, offset: -mean, shift: 0.0 }).collect()
}

/// SIKH's waves, for Gaussian outputs with `means`.
pub(super) fn kernel_columns(means: &[f32], bandwidth: f32, random: &mut Random) -> Vec<Column> {
    let column = |(output, mean): (u32, &f32)| Column {
        output,
        factor: bandwidth.recip(),
        offset: PI * (1.0 + random.signed_unit()) - mean / bandwidth,
        shift: random.signed_unit(),
    };
    (0..).zip(means).map(column).collect()
}

/// Spectral hashing's waves: the `count` slowest that fit a whole number of half periods into the
/// range of an output.
pub(super) fn spectral_columns(outputs: ArrayView2<f32>, count: usize) -> Vec<Column> {
    let lows = outputs.fold_axis(Axis(0), f32::INFINITY, |low, &value| low.min(value));
    let highs = outputs.fold_axis(Axis(0), f32::NEG_INFINITY, |high, &value| high.max(value));
    let mut modes = vec![1.0; outputs.ncols()];
    let next_slowest = |_| {
        let frequencies = (0..modes.len()).map(|at| (at, modes[at] * PI / (highs[at] - lows[at])));
        let slowest = frequencies.filter(|(_, factor)| factor.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
        // Where all rows are equal, so are all columns.
        let (output, factor) = slowest.unwrap_or((0, 0.0));
        modes[output] += 1.0;
        Column { output: output as u32, factor, offset: -(lows[output] * factor), shift: 0.0 }
    };
    (0..count).map(next_slowest).collect()
}
