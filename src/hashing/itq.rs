//! Iterative quantisation (Gong and Lazebnik 2011): the rotation that brings rows nearest to their signs.

use super::components::product;
use super::map::gaussian;
use super::projector::centred;
use crate::codes::orthonormal;
use crate::error::Result;
use crate::job::Watcher;
use crate::random::Random;
use ndarray::{Array2, ArrayView2, s};

const ROUNDS: usize = 50;
const MOST_ROWS: usize = 10_000;

pub(super) fn random_rotation(size: usize, random: &mut Random) -> Array2<f32> {
    orthonormal(gaussian(size, size, random).view())
}

pub(super) fn rotation(rows: ArrayView2<f32>, random: &mut Random, watcher: &Watcher) -> Result<Array2<f32>> {
    let rows = centred(rows.slice(s![..rows.nrows().min(MOST_ROWS), ..]).to_owned());
    let mut rotation = random_rotation(rows.ncols(), random);
    for _ in 0..ROUNDS {
        watcher.check_cancelled()?;
        rotation = improve(rows.view(), rotation);
    }
    Ok(rotation)
}

/// The best rotation for the signs that `rotation` gives.
pub(super) fn improve(rows: ArrayView2<f32>, rotation: Array2<f32>) -> Array2<f32> {
    let signs = product(rows, rotation.view()).mapv_into(|value| if value < 0.0 { -1.0 } else { 1.0 });
    let (agreement, size) = (product(rows.t(), signs.view()), rows.ncols());
    match faer::Mat::from_fn(size, size, |row, column| agreement[(row, column)]).svd() {
        Ok(svd) if svd.U().is_all_finite() && svd.V().is_all_finite() => {
            let [left, right] =
                [svd.U(), svd.V()].map(|side| Array2::from_shape_fn((size, size), |at| side[at]));
            product(left.view(), right.t())
        }
        _ => rotation,
    }
}
