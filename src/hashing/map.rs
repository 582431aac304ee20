//! The maps from rows to real outputs: stored weights, hashed planes and MinHash.

use super::space::Input;
use crate::kernels::{Block, Entry, Kernels};
use crate::random::{Random, scramble};
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

/// Rows that make a task for a thread.
const TASK_ROWS: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Map {
    pub outputs: usize,
    pub kind: MapKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum MapKind {
    /// The outputs are the dense inputs.
    Same,
    /// Whole blocks for each input in turn.
    Weights(Vec<Block>),
    Planes(HashedPlanes),
    MinHash(MinHash),
}

impl Map {
    /// `weights` has a row for each input.
    pub fn weighted(weights: ArrayView2<f32>) -> Map {
        let outputs = weights.ncols();
        let mut padded = Array2::zeros((weights.nrows(), outputs.next_multiple_of(16)));
        padded.slice_mut(s![.., ..outputs]).assign(&weights);
        let blocks = padded.as_slice().expect("a new array").as_chunks().0.to_vec();
        Map { outputs, kind: MapKind::Weights(blocks) }
    }

    pub fn apply(&self, kernels: Kernels, input: &Input) -> Array2<f32> {
        self.collect(input, |out| self.fill(kernels, input, 0, out))
    }

    pub fn apply_in_parallel(&self, kernels: Kernels, input: &Input) -> Array2<f32> {
        self.collect(input, |out| {
            let tasks = out.par_chunks_mut(TASK_ROWS * self.outputs.div_ceil(16)).enumerate();
            tasks.for_each(|(task, out)| self.fill(kernels, input, task * TASK_ROWS, out));
        })
    }

    fn collect(&self, input: &Input, fill: impl FnOnce(&mut [Block])) -> Array2<f32> {
        let mut out = Array2::zeros((input.rows(), self.outputs.next_multiple_of(16)));
        fill(out.as_slice_mut().expect("a new array").as_chunks_mut().0);
        out.slice_move(s![.., ..self.outputs])
    }

    /// Maps as many rows as `out` holds, from row `first`.
    fn fill(&self, kernels: Kernels, input: &Input, first: usize, out: &mut [Block]) {
        let blocks = self.outputs.div_ceil(16);
        if let (MapKind::Weights(weights), Input::Dense(all)) = (&self.kind, input) {
            let rows = all.slice(s![first..first + out.len() / blocks, ..]).into_outer_iter();
            let rows: Vec<_> = rows.map(|row| row.to_slice().expect("a row lies in one piece")).collect();
            return kernels.map_dense(weights, &rows, out);
        }
        for (row, out) in (first..).zip(out.chunks_mut(blocks)) {
            let row = input.entries(row);
            match &self.kind {
                MapKind::Same => {
                    row.iter().for_each(|entry| out.as_flattened_mut()[entry.index as usize] = entry.value);
                }
                MapKind::Weights(weights) => kernels.map_sparse(weights, &row, out),
                MapKind::Planes(planes) => planes.project(kernels, &row, out.as_flattened_mut()),
                MapKind::MinHash(hash) => hash.project(&row, &mut out.as_flattened_mut()[..self.outputs]),
            }
        }
    }
}

/// A matrix of independent standard normal values.
pub(super) fn gaussian(rows: usize, columns: usize, random: &mut Random) -> Array2<f32> {
    Array2::from_shape_simple_fn((rows, columns), || random.gaussian())
}

/// Random planes over any number of dimensions. Their weights are near to standard normal, and are
/// hashed when they are needed, so a vocabulary can grow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HashedPlanes {
    pub seed: u64,
}

impl HashedPlanes {
    /// The products of `row` with the first `out.len()` planes.
    pub fn project(self, kernels: Kernels, row: &[Entry], out: &mut [f32]) {
        kernels.map_hashed(self.seed, row, out);
    }
}

/// Broder's signatures of the set of a row's indices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MinHash {
    pub seed: u64,
}

impl MinHash {
    /// Spreads each entry of the signature over 8 outputs between -1 and 1, so that equal entries give
    /// equal outputs and others give independent ones. An empty set gives zeros.
    fn project(self, set: &[Entry], out: &mut [f32]) {
        for (entry, out) in (0..).zip(out.chunks_mut(8)) {
            let key = scramble(self.seed.wrapping_add(entry));
            let Some(least) = set.iter().map(|member| scramble(key ^ u64::from(member.index))).min() else {
                return;
            };
            // A minimum is small, so its bytes are uniform only after another hash.
            for (out, byte) in out.iter_mut().zip(scramble(least).to_le_bytes()) {
                *out = (f32::from(byte) - 127.5) / 128.0;
            }
        }
    }
}
