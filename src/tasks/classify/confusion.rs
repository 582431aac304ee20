//! How predicted labels compare with the true ones.

use super::Label;
use std::collections::BTreeMap;

/// A confusion matrix. Only the cells that are not zero take memory.
#[derive(Clone, Debug, Default)]
pub struct Confusion {
    counts: BTreeMap<(Label, Label), u64>,
}

impl Confusion {
    /// Counts one query.
    pub fn add(&mut self, actual: Label, predicted: Label) {
        *self.counts.entry((actual, predicted)).or_default() += 1;
    }

    /// The actual label, the predicted one and the count of each cell that is not zero, in that order of sorting.
    pub fn cells(&self) -> impl Iterator<Item = (&Label, &Label, u64)> {
        self.counts.iter().map(|((actual, predicted), &count)| (actual, predicted, count))
    }

    /// The number of queries.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The number of queries that got their own label.
    pub fn correct(&self) -> u64 {
        self.cells().filter(|(actual, predicted, _)| actual == predicted).map(|(.., count)| count).sum()
    }

    /// Their share of all, if there are any.
    pub fn accuracy(&self) -> Option<f64> {
        (!self.counts.is_empty()).then(|| self.correct() as f64 / self.total() as f64)
    }
}
