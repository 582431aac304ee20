//! Linear maps in single precision, for hash functions.
//!
//! Each output adds up its products in the order of the inputs, and no product is fused with its sum.
//! So a row's result is the same alone and in a batch, and at every level.

use super::simd::Simd;
use super::{Entry, Kernels, with_simd};
use crate::random::scramble;
use std::array::from_fn;

/// Sixteen outputs, or one input's weights in them.
pub(crate) type Block = [f32; 16];

/// Rows that share each load of the weights.
const TILE_ROWS: usize = 4;

impl Kernels {
    /// Maps dense rows to `out`, which has equally many blocks for each row as `weights` has for each input.
    pub fn map_dense(self, weights: &[Block], rows: &[&[f32]], out: &mut [Block]) {
        let Some(blocks) = out.len().checked_div(rows.len()) else { return };
        with_simd!(self, simd => {
            let (tiles, rest) = rows.as_chunks::<TILE_ROWS>();
            let (tiles_out, rest_out) = out.split_at_mut(tiles.len() * TILE_ROWS * blocks);
            for (rows, out) in tiles.iter().zip(tiles_out.chunks_mut(TILE_ROWS * blocks)) {
                let rows = rows.map(|row| &row[..rows[0].len()]);
                let inputs = (0..rows[0].len()).map(|input| (input, from_fn(|row| rows[row][input])));
                for block in 0..blocks {
                    tile::<_, TILE_ROWS, 1>(simd, weights, inputs.clone(), block, out);
                }
            }
            for (row, out) in rest.iter().zip(rest_out.chunks_mut(blocks)) {
                one_row(simd, weights, row.iter().map(|&value| [value]).enumerate(), out);
            }
        })
    }

    /// Maps one sparse row, whose indices are inputs of `weights`.
    pub fn map_sparse(self, weights: &[Block], row: &[Entry], out: &mut [Block]) {
        let inputs = row.iter().map(|entry| (entry.index as usize, [entry.value]));
        with_simd!(self, simd => one_row(simd, weights, inputs, out))
    }

    /// Maps one row by weights that are hashed from the seed, the input's index and the output's.
    pub fn map_hashed(self, seed: u64, row: &[Entry], out: &mut [f32]) {
        out.fill(0.0);
        with_simd!(self, _simd => {
            for entry in row {
                let key = scramble(seed ^ u64::from(entry.index));
                for (output, sum) in out.iter_mut().enumerate() {
                    *sum += entry.value * hashed_weight(key, output as u32);
                }
            }
        })
    }
}

/// The sum of four random bytes, brought to mean 0 and variance 1. It needs only 32-bit arithmetic,
/// which compilers vectorise.
#[inline(always)]
fn hashed_weight(key: u64, output: u32) -> f32 {
    let hash = (key as u32).wrapping_add(output.wrapping_mul(0x9E37_79B9));
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B) ^ (key >> 32) as u32;
    let hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    let hash = hash ^ hash >> 16;
    let halves = (hash & 0x00FF_00FF).wrapping_add(hash >> 8 & 0x00FF_00FF);
    ((halves & 0xFFFF).wrapping_add(halves >> 16) as i32).wrapping_sub(510) as f32 * 0.006_765_875
}

#[inline(always)]
fn one_row<S: Simd>(
    simd: S,
    weights: &[Block],
    inputs: impl Iterator<Item = (usize, [f32; 1])> + Clone,
    out: &mut [Block],
) {
    let in_fours = out.len() / 4 * 4;
    for first in (0..in_fours).step_by(4) {
        tile::<_, 1, 4>(simd, weights, inputs.clone(), first, out);
    }
    for block in in_fours..out.len() {
        tile::<_, 1, 1>(simd, weights, inputs.clone(), block, out);
    }
}

/// Fills `BLOCKS` blocks, from block `first`, of each of `ROWS` rows.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    weights: &[Block],
    inputs: impl Iterator<Item = (usize, [f32; ROWS])>,
    first: usize,
    out: &mut [Block],
) {
    let blocks = out.len() / ROWS;
    let mut sums = [[simd.splat(0.0); ROWS]; BLOCKS];
    for (input, values) in inputs {
        let weights = &weights[input.wrapping_mul(blocks).wrapping_add(first)..][..BLOCKS];
        for (sums, weights) in sums.iter_mut().zip(weights) {
            let weights = simd.load(weights);
            for (sum, value) in sums.iter_mut().zip(values) {
                *sum = simd.add(*sum, simd.mul(weights, simd.splat(value)));
            }
        }
    }
    for (block, sums) in (first..).zip(sums) {
        for (row, sum) in sums.into_iter().enumerate() {
            out[row * blocks + block] = simd.store(sum);
        }
    }
}
