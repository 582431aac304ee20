//! The way from a stored row to the input of a linear map: unit length, centring and scale.

use super::Examples;
use crate::kernels::{Encoding, Entry, Kernels, entries};
use ndarray::Array2;
use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Space {
    /// Whether each entry of a sparse row counts as 1.
    pub has_sets: bool,
    pub unit_length: bool,
    /// A power of two that keeps sums of squares far from overflow and underflow.
    pub scale: f32,
    pub inputs: Inputs,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Inputs {
    /// The mean is subtracted first, so that a large offset costs no precision.
    Dense { mean: Vec<f32> },
    /// Sparse rows, of which only these ascending indices count. Their places here are the inputs.
    Terms(Vec<u32>),
    /// Sparse rows, with any indices.
    Open,
}

/// Rows that are ready for a linear map.
pub(super) enum Input {
    Dense(Array2<f32>),
    Sparse(Vec<Vec<Entry>>),
}

impl Input {
    pub fn rows(&self) -> usize {
        match self {
            Input::Dense(rows) => rows.nrows(),
            Input::Sparse(rows) => rows.len(),
        }
    }

    /// The values of a row that are not zero.
    pub fn entries(&self, row: usize) -> Cow<'_, [Entry]> {
        match self {
            Input::Dense(rows) => {
                let all = (0..).zip(rows.row(row)).map(|(index, &value)| Entry { index, value });
                all.filter(|entry| entry.value != 0.0).collect()
            }
            Input::Sparse(rows) => Cow::Borrowed(&rows[row]),
        }
    }
}

impl Space {
    /// Leaves rows as they are.
    pub fn plain(encoding: Encoding, dim: usize) -> Space {
        let inputs =
            if encoding == Encoding::Sparse { Inputs::Open } else { Inputs::Dense { mean: vec![0.0; dim] } };
        Space { has_sets: false, unit_length: false, scale: 1.0, inputs }
    }

    /// Centres dense rows, and brings the largest value near 1.
    pub fn fit(examples: &Examples, unit_length: bool) -> Space {
        let (&Examples { kernels, encoding, dim, metric, .. }, rows) = (examples, examples.sample());
        let has_sets = encoding == Encoding::Sparse && metric.is_binary();
        let mut space = Space { has_sets, unit_length, ..Space::plain(encoding, dim) };
        let largest = |largest: f64, value: f64| if value.abs() > largest { value.abs() } else { largest };
        let spread = match space.place(kernels, encoding, rows) {
            Input::Sparse(rows) => rows.iter().flatten().map(|entry| entry.value.into()).fold(0.0, largest),
            Input::Dense(rows) => {
                let mut sums = vec![0.0; dim];
                for row in rows.rows() {
                    sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
                }
                let mean: Vec<f32> = sums.iter().map(|sum| (sum / rows.nrows() as f64) as f32).collect();
                let centred =
                    rows.iter().zip(mean.iter().cycle()).map(|(&x, &m)| f64::from(x) - f64::from(m));
                let spread = centred.fold(0.0, largest);
                space.inputs = Inputs::Dense { mean };
                spread
            }
        };
        if spread > 0.0 {
            space.scale = (-spread.log2().ceil().clamp(-126.0, 126.0)).exp2() as f32;
        }
        space
    }

    /// Of sparse rows, keeps only the `most` indices that are most frequent in `rows`.
    pub fn keep_frequent_terms(&mut self, rows: &[&[u8]], most: usize) {
        if self.inputs != Inputs::Open {
            return;
        }
        let mut all: Vec<u32> = rows.iter().flat_map(|row| entries(row)).map(|entry| entry.index).collect();
        all.sort_unstable();
        let mut runs: Vec<_> = all.chunk_by(|a, b| a == b).map(|run| (run.len() as u32, run[0])).collect();
        runs.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let mut terms: Vec<u32> = runs.iter().take(most).map(|&(_, term)| term).collect();
        terms.sort_unstable();
        self.inputs = Inputs::Terms(terms);
    }

    /// The number of inputs, if it is bounded.
    pub fn width(&self) -> Option<usize> {
        match &self.inputs {
            Inputs::Dense { mean } => Some(mean.len()),
            Inputs::Terms(terms) => Some(terms.len()),
            Inputs::Open => None,
        }
    }

    pub fn place(&self, kernels: Kernels, encoding: Encoding, rows: &[&[u8]]) -> Input {
        let Inputs::Dense { mean } = &self.inputs else {
            return Input::Sparse(rows.iter().map(|row| self.place_sparse(entries(row))).collect());
        };
        let (mut values, scale) = (vec![0.0; rows.len() * mean.len()], f64::from(self.scale));
        for (row, values) in rows.iter().zip(values.chunks_mut(mean.len())) {
            kernels.decode(encoding, row, values);
            let factor = self.factor(values.iter().copied());
            for (value, &mean) in values.iter_mut().zip(mean) {
                *value = ((f64::from(*value) * factor - f64::from(mean)) * scale) as f32;
            }
        }
        Input::Dense(Array2::from_shape_vec((rows.len(), mean.len()), values).expect("whole rows"))
    }

    fn place_sparse(&self, row: &[Entry]) -> Vec<Entry> {
        let value_of = |entry: &Entry| if self.has_sets { 1.0 } else { entry.value };
        let factor = self.factor(row.iter().map(value_of)) * f64::from(self.scale);
        let place = |entry: &Entry| {
            let (index, value) = (entry.index, value_of(entry));
            let index = match &self.inputs {
                Inputs::Terms(terms) => terms.binary_search(&index).ok()? as u32,
                _ => index,
            };
            Some(Entry { index, value: (f64::from(value) * factor) as f32 })
        };
        row.iter().filter_map(place).collect()
    }

    /// What brings a row to unit length, where that is wanted and possible.
    fn factor(&self, values: impl Iterator<Item = f32>) -> f64 {
        let squares: f64 = if self.unit_length { values.map(|x| f64::from(x).powi(2)).sum() } else { 0.0 };
        if squares > 0.0 { squares.sqrt().recip() } else { 1.0 }
    }
}
