//! Exact distances between sparse rows, in double precision. Swapping the rows changes no bit of them.

use super::distance::{cosine_distance, jaccard_distance};
use super::rows::Entry;
use crate::metric::Metric;
use std::hint::select_unpredictable;

pub(super) fn sparse_distance(metric: Metric, a: &[Entry], b: &[Entry]) -> f64 {
    let union = || fold_union(a, b, 0, |count, _, _| count + 1);
    match metric {
        Metric::L2 => fold_union(a, b, 0.0, |sum, a, b| sum + (a - b) * (a - b)).sqrt(),
        Metric::L1 => fold_union(a, b, 0.0, |sum, a, b| sum + (a - b).abs()),
        Metric::InnerProduct => fold_union(a, b, 0.0, |sum, a, b| sum - a * b),
        Metric::Cosine => {
            let [ab, aa, bb] =
                fold_union(a, b, [0.0; 3], |[ab, aa, bb], a, b| [ab + a * b, aa + a * a, bb + b * b]);
            cosine_distance(ab, aa, bb)
        }
        Metric::Hamming => (2 * union() - a.len() - b.len()) as f64,
        Metric::Jaccard => {
            let union = union();
            jaccard_distance(2 * union - a.len() - b.len(), union)
        }
        Metric::Lp(exponent) => {
            let largest = fold_union(a, b, 0f64, |largest, a, b| largest.max((a - b).abs()));
            let (unit, exponent) = (largest.max(f64::MIN_POSITIVE), f64::from(exponent));
            let sum = fold_union(a, b, 0.0, |sum, a, b| sum + ((a - b).abs() / unit).powf(exponent));
            largest * sum.powf(exponent.recip())
        }
    }
}

/// Folds the two values at each index that either row has, by ascending index.
#[inline(always)]
fn fold_union<T>(a: &[Entry], b: &[Entry], mut state: T, step: impl Fn(T, f64, f64) -> T) -> T {
    let value = |entry: &Entry, is_due: bool| {
        f64::from(f32::from_bits(select_unpredictable(is_due, entry.value.to_bits(), 0)))
    };
    let (mut in_a, mut in_b) = (0, 0);
    while let Some((x, y)) = a.get(in_a).zip(b.get(in_b)) {
        let (takes_a, takes_b) = (x.index <= y.index, y.index <= x.index);
        state = step(state, value(x, takes_a), value(y, takes_b));
        (in_a, in_b) = (in_a + usize::from(takes_a), in_b + usize::from(takes_b));
    }
    state = a[in_a..].iter().fold(state, |state, x| step(state, x.value.into(), 0.0));
    b[in_b..].iter().fold(state, |state, y| step(state, 0.0, y.value.into()))
}

/// Bounds the products of one sparse row with others, where no value is negative, in one pass without a branch.
pub(crate) struct ProductBound(Box<[f32; Self::SLOTS]>);

impl Default for ProductBound {
    fn default() -> Self {
        ProductBound(Box::new([0.0; Self::SLOTS]))
    }
}

impl ProductBound {
    const SLOTS: usize = 4096;

    /// Each slot takes the largest of the values whose indices share it.
    pub fn set(&mut self, row: &[Entry]) {
        for entry in row {
            let slot = &mut self.0[entry.index as usize % Self::SLOTS];
            *slot = slot.max(entry.value);
        }
    }

    /// Undoes [`ProductBound::set`].
    pub fn clear(&mut self, row: &[Entry]) {
        row.iter().for_each(|entry| self.0[entry.index as usize % Self::SLOTS] = 0.0);
    }

    /// At least the product with `other`, but for rounding.
    #[inline]
    pub fn of(&self, other: &[Entry]) -> f32 {
        let product = |entry: &Entry| self.0[entry.index as usize % Self::SLOTS] * entry.value;
        other.iter().map(product).fold(0.0, f32::algebraic_add)
    }
}
