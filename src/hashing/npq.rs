//! NPQ (Moran, Lavrenko and Osborne 2013): thresholds that keep pairs of neighbours in one region.

use super::thresholds::Sorted;
use crate::random::Random;
use ndarray::Array2;

/// Thresholds are chosen among this many quantiles.
const MOST_CUTS: usize = 256;
const RANDOM_STARTS: usize = 10;

/// A column's values in bins. A partition is the ascending numbers of the edges between its regions,
/// with the first and the last edge.
pub(super) struct Grid {
    sorted: Sorted,
    /// The number of values before each edge.
    edges: Vec<usize>,
    /// The positive pairs that lie between two edges.
    positives: Array2<f64>,
}

/// The sums over some regions that a partition is judged by.
#[derive(Clone, Copy, Default)]
struct Tally {
    positives: f64,
    pairs: f64,
    explained: f64,
}

impl Tally {
    fn plus(self, sign: f64, other: Tally) -> Tally {
        Tally {
            positives: self.positives + sign * other.positives,
            pairs: self.pairs + sign * other.pairs,
            explained: self.explained + sign * other.explained,
        }
    }
}

impl Grid {
    /// `pairs` are the positive pairs, as places in `values`. There is at least one.
    pub fn new(values: &[f32], pairs: &[[u16; 2]]) -> Grid {
        let sorted = Sorted::new(values.to_vec());
        let mut edges = sorted.edges();
        if edges.len() > MOST_CUTS + 2 {
            let places = (0..=MOST_CUTS + 1).map(|quantile| quantile * values.len() / (MOST_CUTS + 1));
            edges = places.map(|place| edges[edges.partition_point(|&edge| edge < place)]).collect();
            edges.dedup();
        }
        let bin = |&value: &f32| edges[1..].partition_point(|&edge| sorted.values[edge - 1] < value);
        let bins: Vec<usize> = values.iter().map(bin).collect();
        let mut positives = Array2::zeros((edges.len(), edges.len()));
        for pair in pairs {
            let [a, b] = pair.map(|place| bins[usize::from(place)]);
            positives[(a.min(b), a.max(b) + 1)] += 1.0;
        }
        for start in (0..edges.len() - 1).rev() {
            let mut from_first_bin = 0.0;
            for end in start + 1..edges.len() {
                from_first_bin += positives[(start, end)];
                positives[(start, end)] = from_first_bin + positives[(start + 1, end)];
            }
        }
        Grid { sorted, edges, positives }
    }

    fn last(&self) -> usize {
        self.edges.len() - 1
    }

    /// The partition with one region.
    pub fn whole(&self) -> Vec<usize> {
        vec![0, self.last()]
    }

    /// The partition that `thresholds` make, moved up to the edges.
    pub fn partition(&self, thresholds: &[f32]) -> Vec<usize> {
        let places = thresholds.iter().map(|t| self.sorted.values.partition_point(|value| value <= t));
        self.with_ends(places.map(|place| self.edges.partition_point(|&edge| edge < place)))
    }

    fn with_ends(&self, cuts: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut partition: Vec<usize> = cuts.chain(self.whole()).collect();
        partition.sort_unstable();
        partition.dedup();
        partition
    }

    pub fn thresholds(&self, partition: &[usize]) -> Vec<f32> {
        let values = &self.sorted.values;
        let between =
            |edge: usize| self.sorted.threshold_at(edge, values[edge - 1].midpoint(values[edge]).into());
        partition[1..partition.len() - 1].iter().map(|&cut| between(self.edges[cut])).collect()
    }

    fn region(&self, start: usize, end: usize) -> Tally {
        let run = self.edges[start]..self.edges[end];
        let pairs = pairs_among(run.len() as f64);
        Tally { positives: self.positives[(start, end)], pairs, explained: self.sorted.explained(run) }
    }

    fn tally(&self, partition: &[usize]) -> Tally {
        partition.windows(2).fold(Tally::default(), |sum, ends| sum.plus(1.0, self.region(ends[0], ends[1])))
    }

    /// The denominator of the F-measure.
    fn weighted_pairs(&self, tally: Tally, beta: f64) -> f64 {
        beta * beta * self.positives[(0, self.last())] + tally.pairs
    }

    fn f_of(&self, tally: Tally, beta: f64) -> f64 {
        (1.0 + beta * beta) * tally.positives / self.weighted_pairs(tally, beta).max(f64::MIN_POSITIVE)
    }

    pub fn f_measure(&self, partition: &[usize], beta: f64) -> f64 {
        self.f_of(self.tally(partition), beta)
    }

    /// The partition into at most `regions` with the greatest F-measure, by Dinkelbach's method.
    /// `best` is any such partition to start from.
    pub fn exact(&self, regions: usize, beta: f64, mut best: Vec<usize>) -> Vec<usize> {
        loop {
            // The price of a pair is a ratio. Its two terms are kept apart, so that ties are exact.
            let tally = self.tally(&best);
            let next = self.most_gainful(regions, self.weighted_pairs(tally, beta), tally.positives);
            if self.f_measure(&next, beta) <= self.f_of(tally, beta) {
                return best;
            }
            best = next;
        }
    }

    /// The partition with the greatest `reward * positive pairs - price * pairs` within its regions.
    /// On a tie it has the fewest regions, then the lowest cuts.
    fn most_gainful(&self, regions: usize, reward: f64, price: f64) -> Vec<usize> {
        let places: Vec<f64> = self.edges.iter().map(|&edge| edge as f64).collect();
        let gain = |positives: f64, size: f64| reward * positives - price * pairs_among(size);
        let positives = self.positives.as_slice().expect("a new array");
        let mut gains = Vec::with_capacity(positives.len());
        for (positives, start) in positives.chunks(places.len()).zip(&places) {
            gains.extend(positives.iter().zip(&places).map(|(&positives, end)| gain(positives, end - start)));
        }
        let gains: Vec<&[f64]> = gains.chunks(places.len()).collect();

        // `best[cuts][end]` is the greatest gain of the bins before `end`, with at most so many cuts.
        let mut best = vec![gains[0].to_vec()];
        for _ in 1..regions.min(self.last()) {
            let fewer = &best[best.len() - 1];
            let mut more = fewer.clone();
            for start in 1..self.last() {
                for (best, gain) in more[start + 1..].iter_mut().zip(&gains[start][start + 1..]) {
                    let total = fewer[start] + gain;
                    *best = if total > *best { total } else { *best };
                }
            }
            best.push(more);
        }
        let (mut cuts, mut end) = (Vec::new(), self.last());
        for round in best.windows(2).rev() {
            let (fewer, reached) = (&round[0], round[1][end]);
            if fewer[end] < reached {
                end = (1..end).find(|&start| fewer[start] + gains[start][end] == reached).unwrap_or(0);
                cuts.push(end);
            }
        }
        self.with_ends(cuts.into_iter())
    }

    /// A good partition for `alpha * F + (1 - alpha) * the share of the variance that it explains`:
    /// the best that local search reaches from MQ's partition and from random ones.
    pub fn local(&self, regions: usize, alpha: f64, beta: f64, random: &mut Random) -> Vec<usize> {
        let variance = self.sorted.squared_error().max(f64::MIN_POSITIVE);
        let score =
            |tally: Tally| alpha * self.f_of(tally, beta) + (1.0 - alpha) * tally.explained / variance;
        let mut best = self.climb(self.partition(&self.sorted.k_means(regions)), &score);
        for _ in 0..RANDOM_STARTS {
            let cuts = random.distinct(regions - 1, self.last() - 1);
            let reached = self.climb(self.with_ends(cuts.iter().map(|&cut| cut as usize + 1)), &score);
            if score(self.tally(&reached)) > score(self.tally(&best)) {
                best = reached;
            }
        }
        best
    }

    /// Moves one cut at a time to its best edge, until no move gains.
    fn climb(&self, mut partition: Vec<usize>, score: &impl Fn(Tally) -> f64) -> Vec<usize> {
        loop {
            let before = partition.clone();
            for moved in 1..partition.len() - 1 {
                let mut best = (score(self.tally(&partition)) + 1e-12, partition.remove(moved));
                let all = self.tally(&partition);
                for ends in partition.windows(2) {
                    let others = all.plus(-1.0, self.region(ends[0], ends[1]));
                    for cut in ends[0] + 1..ends[1] {
                        let halves = self.tally(&[ends[0], cut, ends[1]]);
                        let reached = score(others.plus(1.0, halves));
                        best = if reached > best.0 { (reached, cut) } else { best };
                    }
                }
                partition.insert(partition.partition_point(|&cut| cut < best.1), best.1);
            }
            if partition == before {
                return partition;
            }
        }
    }
}

fn pairs_among(count: f64) -> f64 {
    count * (count - 1.0) * 0.5
}
