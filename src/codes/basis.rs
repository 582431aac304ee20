//! The principal components of a sample, and the projections that are made from them.

use super::{Matrix, Rows};
use crate::kernels::as_values;
use crate::random::Random;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use std::ops::Range;

/// Codes and the build's working rows never use more components than this.
const MAX_COMPONENTS: usize = 1024;
/// Nor more than fit this many weights, which bounds the model's size in the file.
const MAX_WEIGHTS: usize = 12 << 20;
/// The largest matrix whose eigenvectors are computed. The time grows with its cube.
pub(crate) const MAX_EIGEN_SIZE: usize = 1536;

pub(crate) struct Basis {
    /// One component per row, by falling variance.
    components: Array2<f32>,
    variances: Vec<f32>,
    /// The variance in all directions, also those that have no component.
    total_variance: f32,
}

impl Basis {
    /// Finds the components of `sample`, which is already centred.
    pub fn fit(sample: &Rows, dim: usize) -> Basis {
        let padded = ArrayView2::from_shape((sample.len(), 64 * sample.planes), as_values(&sample.values));
        let rows = padded.expect("whole rows").slice_move(s![.., ..dim]);
        let count = MAX_COMPONENTS.min(MAX_WEIGHTS / dim / 64 * 64);
        if dim <= MAX_EIGEN_SIZE {
            let (components, variances, total_variance) = eigenvectors(&gram(rows.t()), count);
            return Basis { components, variances, total_variance };
        }
        // With more dimensions than that, the components are mixtures of the sample's rows.
        let rows = rows.slice_move(s![..sample.len().min(MAX_EIGEN_SIZE), ..]);
        let (mixtures, variances, total_variance) = eigenvectors(&gram(rows), count);
        let mut components = mixtures.dot(&rows);
        for (mut component, variance) in components.rows_mut().into_iter().zip(&variances) {
            // A direction with next to no variance is rounding noise, and not perpendicular to the others.
            component *= if *variance > 1e-5 * variances[0] { variance.sqrt().recip() } else { 0.0 };
        }
        Basis { components, variances, total_variance }
    }

    pub fn len(&self) -> usize {
        self.components.nrows()
    }

    /// The fewest planes of components that hold `share` of the variance.
    ///
    /// The first few components are left out of the count: one of them may dwarf all the others, and
    /// yet say little about which of a row's neighbours is nearest.
    pub fn planes_holding(&self, share: f32) -> usize {
        const LEFT_OUT: usize = 16;
        let after = |count: usize| self.total_variance - self.variances.iter().take(count).sum::<f32>();
        let most = self.len().div_ceil(64);
        (1..most).find(|planes| after(64 * planes) <= (1.0 - share) * after(LEFT_OUT)).unwrap_or(most)
    }

    /// The projection onto the components themselves.
    pub fn unmixed(&self) -> Matrix {
        Matrix::new(self.components.view())
    }

    /// A projection in which each group's outputs are a random rotation of its components, so that
    /// they have equal variance. A group may have more outputs than components.
    pub fn mixed(&self, planes: usize, groups: &[(Range<usize>, Vec<usize>)], random: &mut Random) -> Matrix {
        let mut weights = Array2::zeros((64 * planes, self.components.ncols()));
        for (components, outputs) in groups.iter().filter(|(components, _)| !components.is_empty()) {
            let noise =
                Array2::from_shape_simple_fn((components.len(), outputs.len()), || random.signed_unit());
            let rotation = orthonormal(noise.t());
            let rotated = rotation.dot(&self.components.slice(s![components.clone(), ..]));
            outputs
                .iter()
                .zip(rotated.rows())
                .for_each(|(&output, row)| weights.row_mut(output).assign(&row));
        }
        Matrix::new(weights.view())
    }
}

/// Perpendicular columns of unit length that span what `columns` do.
pub(crate) fn orthonormal(columns: ArrayView2<f32>) -> Array2<f32> {
    let factors =
        faer::Mat::from_fn(columns.nrows(), columns.ncols(), |row, column| columns[(row, column)]).qr();
    let basis = factors.compute_thin_Q();
    Array2::from_shape_fn(basis.shape(), |at| basis[at])
}

/// The lower triangle of the products of all pairs of rows.
pub(crate) fn gram(rows: ArrayView2<f32>) -> Array2<f32> {
    const BAND: usize = 128;
    let mut products = Array2::zeros((rows.nrows(), rows.nrows()));
    let bands: Vec<_> = products.axis_chunks_iter_mut(Axis(0), BAND).enumerate().collect();
    bands.into_par_iter().with_max_len(1).for_each(|(band, mut out)| {
        let end = band * BAND + out.nrows();
        let (these, earlier) = (rows.slice(s![band * BAND..end, ..]), rows.slice(s![..end, ..]));
        ndarray::linalg::general_mat_mul(1.0, &these, &earlier.t(), 0.0, &mut out.slice_mut(s![.., ..end]));
    });
    products
}

/// Up to `count` eigenvectors of a symmetric matrix as rows, their falling eigenvalues, and the trace.
pub(crate) fn eigenvectors(lower: &Array2<f32>, count: usize) -> (Array2<f32>, Vec<f32>, f32) {
    let (size, trace) = (lower.nrows(), lower.diag().sum());
    let count = count.min(size);
    let matrix = faer::Mat::from_fn(size, size, |row, column| lower[(row, column)]);
    match matrix.self_adjoint_eigen(faer::Side::Lower) {
        Ok(eigen) if eigen.U().is_all_finite() => {
            let vectors = Array2::from_shape_fn((count, size), |(rank, at)| eigen.U()[(at, size - 1 - rank)]);
            (vectors, (0..count).map(|rank| eigen.S()[size - 1 - rank]).collect(), trace)
        }
        // Any perpendicular directions give a right index, if a slower one.
        _ => (
            Array2::eye(size).slice_move(s![..count, ..]),
            lower.diag().iter().take(count).copied().collect(),
            trace,
        ),
    }
}
