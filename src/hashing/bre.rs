//! Binary reconstructive embeddings (Kulis and Darrell 2009): weights on a row's products with a few
//! anchors, moved one at a time so that Hamming distances come to match true ones.

use super::Examples;
use super::projector::centred;
use crate::error::Result;
use crate::job::Watcher;
use crate::metric::Metric;
use crate::random::Random;
use ndarray::{Array1, Array2, ArrayView2, s};

pub(super) const ANCHORS: usize = 50;
const MOST_ROWS: usize = 1000;
const PASSES: usize = 100;

/// Two rows, and the share of their bits that should differ.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub rows: [u16; 2],
    pub target: f32,
}

/// The closest 5% and the farthest 2% of the pairs among the first rows.
pub(super) fn training_pairs(examples: &Examples) -> Vec<Pair> {
    let rows = &examples.sample()[..examples.sample().len().min(MOST_ROWS)];
    // The cosine distance is half the squared distance of rows of unit length.
    let distances = examples.scan(Metric::Cosine, rows, rows, Vec::new(), |all, _, d| all.push(d as f32));
    let mut pairs = Vec::new();
    for (a, distances) in (0..).zip(&distances) {
        pairs.extend((0..a).zip(distances).map(|(b, &target)| Pair { rows: [a, b], target }));
    }
    pairs.sort_by(|a, b| a.target.total_cmp(&b.target));
    let closest = pairs.len().div_ceil(20);
    pairs.drain(closest..closest.max(pairs.len() - pairs.len().div_ceil(50)));
    pairs
}

/// The weight of each anchor in each bit.
pub(super) fn weights(
    products: ArrayView2<f32>,
    pairs: &[Pair],
    bits: usize,
    random: &mut Random,
    watcher: &Watcher,
) -> Result<Array2<f32>> {
    let mut descent = Descent::new(products, pairs, bits, random);
    for _ in 0..PASSES {
        watcher.check_cancelled()?;
        (0..bits).for_each(|bit| descent.step(bit, random.below(products.ncols())));
    }
    Ok(descent.weights.t().mapv(|weight| weight as f32))
}

pub(super) struct Descent<'a> {
    /// The centred products of each row with the anchors.
    pub products: Array2<f64>,
    /// A row for each bit.
    pub weights: Array2<f64>,
    pairs: &'a [Pair],
    /// For each pair, the bits that should differ less those that do.
    shortfalls: Vec<f64>,
}

impl<'a> Descent<'a> {
    pub fn new(products: ArrayView2<f32>, pairs: &'a [Pair], bits: usize, random: &mut Random) -> Self {
        let products = centred(products.to_owned());
        let products = products.slice(s![..products.nrows().min(MOST_ROWS), ..]).mapv(f64::from);
        let weights = Array2::from_shape_simple_fn((bits, products.ncols()), || random.gaussian().into());
        let shortfalls = pairs.iter().map(|pair| f64::from(pair.target) * bits as f64).collect();
        let mut descent = Descent { products, weights, pairs, shortfalls };
        let unset = vec![false; descent.products.nrows()];
        (0..bits).for_each(|bit| descent.count_change(bit, &unset));
        descent
    }

    fn values(&self, bit: usize) -> Array1<f64> {
        self.products.dot(&self.weights.row(bit))
    }

    /// Brings the shortfalls up to date with a bit that was `before`.
    fn count_change(&mut self, bit: usize, before: &[bool]) {
        let after: Vec<bool> = self.values(bit).iter().map(|&value| value > 0.0).collect();
        for (pair, shortfall) in self.pairs.iter().zip(&mut self.shortfalls) {
            *shortfall += pair.differs(before) - pair.differs(&after);
        }
    }

    /// Moves one weight to where the loss is least.
    pub fn step(&mut self, bit: usize, anchor: usize) {
        let (values, slopes) = (self.values(bit), self.products.column(anchor));
        let present: Vec<bool> = values.iter().map(|&value| value > 0.0).collect();
        // Each row's bit flips at one change of the weight.
        let flips = values.iter().zip(slopes).map(|(value, slope)| -value / slope).zip(0..);
        let mut flips: Vec<(f64, usize)> = flips.filter(|(change, _)| change.is_finite()).collect();
        flips.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (mut ranks, mut lowest) = (vec![flips.len(); values.len()], present.clone());
        for (rank, &(_, row)) in flips.iter().enumerate() {
            (ranks[row], lowest[row]) = (rank, slopes[row] < 0.0);
        }

        // `rise` is the loss below all flips less the present one, and `jumps` what each flip adds.
        let (mut rise, mut jumps) = (0.0, vec![0.0; flips.len() + 1]);
        for (pair, shortfall) in self.pairs.iter().zip(&self.shortfalls) {
            let (now, at_lowest) = (pair.differs(&present), pair.differs(&lowest));
            let cost_of_differing = 1.0 - 2.0 * (shortfall + now);
            rise += (at_lowest - now) * cost_of_differing;
            let [a, b] = pair.rows.map(|row| ranks[usize::from(row)]);
            let jump = (1.0 - 2.0 * at_lowest) * cost_of_differing;
            jumps[a.min(b)] += jump;
            jumps[a.max(b)] -= jump;
        }
        let (mut least, mut best) = (-1e-6, None);
        for (rank, jump) in jumps.iter().enumerate() {
            let (below, above) = (flips[..rank].last().map(|f| f.0), flips.get(rank).map(|f| f.0));
            let change = match (below, above) {
                (Some(below), Some(above)) => (above - below > 1e-9).then(|| below.midpoint(above)),
                _ => below.map(|below| below + 1.0).or(above.map(|above| above - 1.0)),
            };
            if change.is_some() && rise < least {
                (least, best) = (rise, change);
            }
            rise += jump;
        }

        if let Some(change) = best {
            let mut weights = self.weights.row_mut(bit);
            weights[anchor] += change;
            // The signs do not depend on the weights' size, which could otherwise grow without bound.
            weights /= weights.dot(&weights).sqrt().max(f64::MIN_POSITIVE);
            self.count_change(bit, &present);
        }
    }
}

impl Pair {
    fn differs(&self, bits: &[bool]) -> f64 {
        f64::from(bits[usize::from(self.rows[0])] != bits[usize::from(self.rows[1])])
    }
}
