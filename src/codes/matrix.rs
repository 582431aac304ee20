//! A linear map with its weights rounded to bytes.
//!
//! Rows and queries go through the same rounded map, so the rounding only bends the space a little.

use super::Rows;
use crate::kernels::{Kernels, Plane, Projection, ProjectionBuffer, as_values_mut, planes_for};
use ndarray::ArrayView2;

pub(crate) struct Matrix {
    dim: usize,
    weights: Vec<[u8; 32]>,
    scales: Vec<Plane>,
}

impl Matrix {
    /// `exact` has one row of weights for each output.
    pub fn new(exact: ArrayView2<f32>) -> Matrix {
        let (planes, dim) = (planes_for(exact.nrows()), exact.ncols());
        let pairs = dim.div_ceil(2);
        let (mut weights, mut scales) = (vec![[0; 32]; 4 * planes * pairs], vec![Plane::default(); planes]);
        for (output, (row, scale)) in exact.rows().into_iter().zip(as_values_mut(&mut scales)).enumerate() {
            *scale = row.fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs() / 127.0));
            for (input, weight) in row.iter().enumerate() {
                let rounded = (weight / *scale + 0.5f32.copysign(*weight)) as i8;
                weights[output / 16 * pairs + input / 2][output % 16 * 2 + input % 2] = rounded as u8;
            }
        }
        Matrix { dim, weights, scales }
    }

    pub fn view(&self) -> Projection<'_> {
        Projection { dim: self.dim, weights: &self.weights, scales: &self.scales }
    }

    pub fn planes(&self) -> usize {
        self.scales.len()
    }

    pub fn project(&self, kernels: Kernels, rows: &Rows) -> Rows {
        let mut projected = Rows::zeros(rows.len(), self.planes());
        self.project_into(kernels, rows, &mut projected.values);
        projected
    }

    pub fn project_into(&self, kernels: Kernels, rows: &Rows, out: &mut [Plane]) {
        kernels.project(self.view(), &rows.values, out, &mut ProjectionBuffer::default());
    }
}
