//! The product of rows with an 8-bit matrix, in 16-bit integers.
//!
//! Integer sums do not depend on their order, so a row's result is the same alone and in a batch.

use super::floats::{dot, step_for};
use super::simd::{Line, Plane, Simd};
use super::{Kernels, with_simd};
use zerocopy::IntoBytes;

/// A linear map from rows of `dim` values to whole planes.
#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    pub dim: usize,
    /// For each 16 outputs and each pair of inputs, the two signed weights of each output.
    pub weights: &'a [[u8; 32]],
    /// What one unit of each output's weights is worth.
    pub scales: &'a [Plane],
}

/// Room for the rows of one tile, as integers.
#[derive(Default)]
pub(crate) struct ProjectionBuffer(Vec<Line>);

/// Rows that share each load of the weights.
const TILE_ROWS: usize = 4;

impl Kernels {
    /// Projects each row of `rows`, which are padded to whole planes, into `out`.
    pub fn project(self, map: Projection, rows: &[Plane], out: &mut [Plane], buffer: &mut ProjectionBuffer) {
        let (inputs, outputs) = (super::planes_for(map.dim), map.scales.len());
        buffer.0.resize(TILE_ROWS * 2 * inputs, Line::ZERO);
        let shorts = &mut buffer.0[..];
        with_simd!(self, simd => {
            for (rows, out) in rows.chunks(TILE_ROWS * inputs).zip(out.chunks_mut(TILE_ROWS * outputs)) {
                if rows.len() == TILE_ROWS * inputs {
                    match simd.has_many_registers() {
                        true => tile::<_, TILE_ROWS, 4>(simd, map, rows, out, shorts),
                        false => tile::<_, TILE_ROWS, 1>(simd, map, rows, out, shorts),
                    }
                    continue;
                }
                for (row, out) in rows.chunks(inputs).zip(out.chunks_mut(outputs)) {
                    tile::<_, 1, 4>(simd, map, row, out, shorts);
                }
            }
        })
    }
}

/// Projects `ROWS` rows, `BLOCKS` times 16 outputs at a time.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    map: Projection,
    rows: &[Plane],
    out: &mut [Plane],
    shorts: &mut [Line],
) {
    let (inputs, pairs) = (rows.len() / ROWS, map.dim.div_ceil(2));
    let mut steps = [0.0; ROWS];
    for (step, (row, shorts)) in steps.iter_mut().zip(rows.chunks(inputs).zip(shorts.chunks_mut(2 * inputs)))
    {
        *step = round_row(simd, row, shorts);
    }
    let mut words: [&[[u8; 4]]; ROWS] = [&[]; ROWS];
    for (words, shorts) in words.iter_mut().zip(shorts.chunks(2 * inputs)) {
        *words = &shorts.as_bytes().as_chunks().0[..pairs];
    }
    let (scales, out) = (map.scales.as_flattened(), out.as_flattened_mut());
    for first in (0..scales.len()).step_by(BLOCKS) {
        let mut weights: [&[[u8; 32]]; BLOCKS] = [&[]; BLOCKS];
        for (block, weights) in weights.iter_mut().enumerate() {
            *weights = &map.weights[(first + block) * pairs..][..pairs];
        }
        let mut sums = [[simd.splat_int(0); ROWS]; BLOCKS];
        for pair in 0..pairs {
            for (sums, weights) in sums.iter_mut().zip(weights) {
                // SAFETY: every slice in `weights` was cut to `pairs` entries.
                let weights = simd.load_shorts(unsafe { weights.get_unchecked(pair) });
                for (sum, words) in sums.iter_mut().zip(words) {
                    // SAFETY: every slice in `words` was cut to `pairs` entries.
                    *sum = simd.dot_shorts(
                        *sum,
                        weights,
                        simd.splat_word(unsafe { *words.get_unchecked(pair) }),
                    );
                }
            }
        }
        for (block, sums) in (first..).zip(sums) {
            for (row, sum) in sums.into_iter().enumerate() {
                let scale = simd.mul(simd.load(&scales[block]), simd.splat(steps[row]));
                out[row * scales.len() + block] = simd.store(simd.mul(simd.to_floats(sum), scale));
            }
        }
    }
}

/// Rounds a row to 16-bit integers and returns their step.
///
/// The row gets length 32,000. A column of weights is at most 127 * sqrt(dim) long, so by
/// Cauchy-Schwarz no sum overflows 32 bits up to 250,000 dimensions.
#[inline(always)]
pub(super) fn round_row<S: Simd>(simd: S, row: &[Plane], shorts: &mut [Line]) -> f32 {
    let step = step_for(dot(simd, row, row).sqrt().max(1e-15), 32_000.0);
    let factor = simd.splat(1.0 / step);
    for (line, [low, high]) in shorts.iter_mut().zip(row.as_flattened().as_chunks().0) {
        let scaled = [simd.mul(simd.load(low), factor), simd.mul(simd.load(high), factor)];
        *line = simd.store_line(simd.round_to_shorts(scaled));
    }
    step
}
