//! The directions of PCAH and SSH: the leading eigenvectors of `X'(S + I)X`, for centred rows `X`.
//!
//! `S` holds 1 for two rows of one class, -1 for rows of different classes, and 0 where a class is
//! unknown. It is never formed, and sparse rows are never centred.

use super::map::{Map, gaussian};
use super::projector::centred;
use super::space::Input;
use crate::codes::{MAX_EIGEN_SIZE, eigenvectors, gram, orthonormal};
use crate::error::Result;
use crate::job::Watcher;
use crate::kernels::{Entry, Kernels};
use crate::random::Random;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use std::collections::HashMap;

/// Rounds of subspace iteration.
const ROUNDS: usize = 12;

/// Rows, as the matrix `X` that has their mean subtracted.
pub(super) struct Sample {
    kernels: Kernels,
    rows: Input,
    width: usize,
    /// The transpose of sparse rows.
    columns: Input,
}

impl Sample {
    pub fn new(kernels: Kernels, rows: Input, width: usize) -> Sample {
        let mut columns = Vec::new();
        if let Input::Sparse(rows) = &rows {
            columns.resize(width, Vec::new());
            for (index, row) in (0..).zip(rows) {
                row.iter().for_each(|entry| columns[entry.index as usize].push(Entry { index, ..*entry }));
            }
        }
        Sample { kernels, rows, width, columns: Input::Sparse(columns) }
    }

    /// The first `count` centred rows, as columns.
    pub fn first_rows(&self, count: usize) -> Array2<f32> {
        self.mix_rows(Array2::from_shape_fn((self.rows.rows(), count), |(a, b)| f32::from(a == b)))
    }

    /// `X'M`.
    fn mix_rows(&self, mixtures: Array2<f32>) -> Array2<f32> {
        let mixtures = centred(mixtures);
        match &self.rows {
            Input::Dense(rows) => product(rows.t(), mixtures.view()),
            Input::Sparse(_) => Map::weighted(mixtures.view()).apply_in_parallel(self.kernels, &self.columns),
        }
    }

    /// `X'(S + I)XD`.
    fn scatter(&self, directions: ArrayView2<f32>, labels: &[u32]) -> Array2<f32> {
        let coordinates = Map::weighted(directions).apply_in_parallel(self.kernels, &self.rows);
        self.mix_rows(add_similar(centred(coordinates), labels))
    }

    /// The `count` directions with the greatest eigenvalues, as columns.
    pub fn directions(
        &self,
        count: usize,
        labels: &[u32],
        random: &mut Random,
        watcher: &Watcher,
    ) -> Result<Array2<f32>> {
        let mut directions = match &self.rows {
            Input::Dense(rows) if self.width <= MAX_EIGEN_SIZE => {
                let scatter = match labels {
                    [] => gram(rows.t()),
                    _ => self.mix_rows(add_similar(rows.clone(), labels)),
                };
                eigenvectors(&scatter, count).0.reversed_axes()
            }
            _ => {
                // The spare directions speed convergence, and hold the one that `S` can make negative.
                let carried = (count + count / 4 + 8).next_multiple_of(16).min(self.width);
                let mut subspace = gaussian(self.width, carried, random);
                for _ in 0..ROUNDS {
                    watcher.check_cancelled()?;
                    subspace = self.scatter(subspace.view(), labels);
                    subspace = orthonormal(subspace.view());
                }
                let within = product(subspace.t(), self.scatter(subspace.view(), labels).view());
                product(subspace.view(), eigenvectors(&within, count).0.t())
            }
        };
        // An eigenvector's sign is arbitrary. This fixes it.
        for mut direction in directions.columns_mut() {
            let largest = direction.fold(0.0, |a: f32, &b| if b.abs() > a.abs() { b } else { a });
            direction *= largest.signum();
        }
        Ok(directions)
    }
}

/// `(S + I)Y`: each labelled row gains the sum of its class, and loses that of the other classes.
fn add_similar(mut rows: Array2<f32>, labels: &[u32]) -> Array2<f32> {
    let mut all = Array1::<f32>::zeros(rows.ncols());
    let mut classes = HashMap::<u32, Vec<usize>>::new();
    for (row, &label) in labels.iter().enumerate().take(rows.nrows()).filter(|(_, label)| **label != 0) {
        all += &rows.row(row);
        classes.entry(label).or_default().push(row);
    }
    for members in classes.values() {
        let mut gain = -&all;
        members.iter().for_each(|&row| gain.scaled_add(2.0, &rows.row(row)));
        members.iter().for_each(|&row| rows.row_mut(row).scaled_add(1.0, &gain));
    }
    rows
}

/// A matrix product, shared among threads in bands that do not depend on their number.
pub(super) fn product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let band = left.nrows().div_ceil(16).max(64);
    let mut out = Array2::zeros((left.nrows(), right.ncols()));
    let bands: Vec<_> =
        out.axis_chunks_iter_mut(Axis(0), band).zip(left.axis_chunks_iter(Axis(0), band)).collect();
    bands
        .into_par_iter()
        .for_each(|(mut out, left)| ndarray::linalg::general_mat_mul(1.0, &left, &right, 0.0, &mut out));
    out
}
