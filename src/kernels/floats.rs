//! Elementwise kernels on rows of floats that are padded with zeros to whole planes.

use super::simd::{Plane, Simd};
use super::{Kernels, with_simd};

/// Coordinates are cut off here, so that sums of their squares cannot overflow.
const COORDINATE_LIMIT: f32 = (1u64 << 36) as f32;

/// The number of planes that hold `dim` values.
pub(crate) fn planes_for(dim: usize) -> usize {
    dim.div_ceil(64)
}

pub(crate) fn as_values(planes: &[Plane]) -> &[f32] {
    planes.as_flattened().as_flattened()
}

pub(crate) fn as_values_mut(planes: &mut [Plane]) -> &mut [f32] {
    planes.as_flattened_mut().as_flattened_mut()
}

impl Kernels {
    /// Replaces each value by `(value * factor - mean) * scale`, cut off at a safe size.
    pub fn centre(self, row: &mut [Plane], factor: f32, mean: &[Plane], scale: f32) {
        with_simd!(self, simd => {
            let (factor, scale) = (simd.splat(factor), simd.splat(scale));
            let (low, high) = (simd.splat(-COORDINATE_LIMIT), simd.splat(COORDINATE_LIMIT));
            for (values, mean) in row.as_flattened_mut().iter_mut().zip(mean.as_flattened()) {
                let centred = simd.sub(simd.mul(simd.load(values), factor), simd.load(mean));
                *values = simd.store(simd.min(simd.max(simd.mul(centred, scale), low), high));
            }
        })
    }

    /// `sum += row * factor`.
    pub fn add_scaled(self, sum: &mut [Plane], row: &[Plane], factor: f32) {
        with_simd!(self, simd => {
            for (sum, values) in sum.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
                *sum = simd.store(simd.mul_add(simd.load(values), simd.splat(factor), simd.load(sum)));
            }
        })
    }

    /// `mean += (row - mean) * share`.
    pub fn move_towards(self, mean: &mut [Plane], row: &[Plane], share: f32) {
        with_simd!(self, simd => {
            for (mean, values) in mean.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
                let difference = simd.sub(simd.load(values), simd.load(mean));
                *mean = simd.store(simd.mul_add(difference, simd.splat(share), simd.load(mean)));
            }
        })
    }

    pub fn dot(self, a: &[Plane], b: &[Plane]) -> f32 {
        with_simd!(self, simd => dot(simd, a, b))
    }

    pub fn squared_distance(self, a: &[Plane], b: &[Plane]) -> f32 {
        with_simd!(self, simd => {
            let mut sums = [simd.splat(0.0); 4];
            for (a, b) in a.iter().zip(b) {
                for (sum, (a, b)) in sums.iter_mut().zip(a.iter().zip(b)) {
                    let difference = simd.sub(simd.load(a), simd.load(b));
                    *sum = simd.mul_add(difference, difference, *sum);
                }
            }
            sum_all(simd, sums)
        })
    }
}

#[inline(always)]
pub(super) fn sum_all<S: Simd>(simd: S, sums: [S::Floats; 4]) -> f32 {
    simd.sum(simd.add(simd.add(sums[0], sums[1]), simd.add(sums[2], sums[3])))
}

#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, a: &[Plane], b: &[Plane]) -> f32 {
    let mut sums = [simd.splat(0.0); 4];
    for (a, b) in a.iter().zip(b) {
        for (sum, (a, b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum = simd.mul_add(simd.load(a), simd.load(b), *sum);
        }
    }
    sum_all(simd, sums)
}

/// Multiplies a plane by `factor` and rounds it to signed bytes.
#[inline(always)]
pub(super) fn round_plane<S: Simd>(simd: S, plane: &Plane, factor: f32) -> S::Bytes {
    let mut scaled = [simd.splat(factor); 4];
    for (scaled, values) in scaled.iter_mut().zip(plane) {
        *scaled = simd.mul(*scaled, simd.load(values));
    }
    simd.round_to_bytes(scaled)
}

/// The step that maps values up to `largest` onto integers up to `top`. It is never zero.
#[inline(always)]
pub(super) fn step_for(largest: f32, top: f32) -> f32 {
    (largest / top).max(1e-30)
}
