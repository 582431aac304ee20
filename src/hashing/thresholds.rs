//! The quantisers that look at a column's values alone: SBQ, DBQ and MQ.

use std::ops::Range;

/// A column's values in ascending order, with their running sums about the mean.
pub(super) struct Sorted {
    pub values: Vec<f32>,
    mean: f64,
    sums: Vec<f64>,
}

impl Sorted {
    /// There must be at least one value.
    pub fn new(mut values: Vec<f32>) -> Sorted {
        values.sort_unstable_by(f32::total_cmp);
        let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
        let (mut sum, mut sums) = (0.0, vec![0.0]);
        for &value in &values {
            sum += f64::from(value) - mean;
            sums.push(sum);
        }
        Sorted { values, mean, sums }
    }

    /// The places between distinct values, and the two ends.
    pub fn edges(&self) -> Vec<usize> {
        let inner = (1..self.values.len()).filter(|&place| self.splits_at(place));
        [0].into_iter().chain(inner).chain([self.values.len()]).collect()
    }

    fn splits_at(&self, place: usize) -> bool {
        self.values[place - 1] < self.values[place]
    }

    fn sum(&self, run: Range<usize>) -> f64 {
        self.sums[run.end] - self.sums[run.start]
    }

    /// How much of the squared error goes if the values of `run` are told by their own mean.
    pub fn explained(&self, run: Range<usize>) -> f64 {
        self.sum(run.clone()).powi(2) / run.len() as f64
    }

    pub fn squared_error(&self) -> f64 {
        self.values.iter().map(|&value| (f64::from(value) - self.mean).powi(2)).sum()
    }

    /// The number nearest to `wanted` that parts the values before `edge` from the rest.
    pub fn threshold_at(&self, edge: usize, wanted: f64) -> f32 {
        (wanted as f32).min(self.values[edge].next_down()).max(self.values[edge - 1])
    }

    /// DBQ (Kong and Li 2012) grows a middle region about the mean, and keeps the best that it meets.
    pub fn double_bit(&self) -> Vec<f32> {
        let count = self.values.len();
        let first_above = self.values.partition_point(|&value| f64::from(value) <= self.mean);
        let (mut middle, mut greatest) = (first_above..first_above, 0.0);
        let mut best = if self.values[0] < self.values[count - 1] { vec![self.mean as f32] } else { vec![] };
        loop {
            if self.sum(middle.clone()) <= 0.0 {
                middle.end += 1;
            } else {
                middle.start = middle.start.saturating_sub(1);
            }
            // Once a side is empty it stays so, and no later state counts.
            if middle.start == 0 || middle.end >= count {
                return best;
            }
            let explained = self.explained(0..middle.start) + self.explained(middle.end..count);
            if explained > greatest && self.splits_at(middle.start) && self.splits_at(middle.end) {
                (greatest, best) =
                    (explained, vec![self.values[middle.start - 1], self.values[middle.end - 1]]);
            }
        }
    }

    /// MQ (Kong, Li and Guo 2012): the midpoints between the centres of the best k-means.
    pub fn k_means(&self, regions: usize) -> Vec<f32> {
        let edges = self.edges();
        let last = edges.len() - 1;
        // `explained[end]` is the best for the values before an edge, in one more run each round.
        let mut explained: Vec<f64> = edges.iter().map(|&end| self.explained(0..end.max(1))).collect();
        let mut rounds = Vec::new();
        for earlier_runs in 1..regions.min(last) {
            let mut best = vec![(f64::NEG_INFINITY, 0); edges.len()];
            let total =
                |start: usize, end: usize| explained[start] + self.explained(edges[start]..edges[end]);
            best_starts(&total, earlier_runs + 1..last + 1, earlier_runs..last, &mut best);
            let starts: Vec<usize>;
            (explained, starts) = best.into_iter().unzip();
            rounds.push(starts);
        }
        let mut bounds = vec![last];
        rounds.iter().rev().for_each(|starts| bounds.insert(0, starts[bounds[0]]));
        bounds.insert(0, 0);
        let centre = |run: Range<usize>| self.mean + self.sum(run.clone()) / run.len() as f64;
        let threshold = |bounds: &[usize]| {
            let [start, edge, end] = [0, 1, 2].map(|at| edges[bounds[at]]);
            self.threshold_at(edge, centre(start..edge).midpoint(centre(edge..end)))
        };
        bounds.windows(3).map(threshold).collect()
    }
}

/// For each of `ends`, the greatest total and its start. The best start never falls as the end rises,
/// so the middle end halves the search of the others.
fn best_starts(
    total: &impl Fn(usize, usize) -> f64,
    ends: Range<usize>,
    starts: Range<usize>,
    best: &mut [(f64, usize)],
) {
    if ends.is_empty() {
        return;
    }
    let end = ends.start.midpoint(ends.end);
    let totals = (starts.start..starts.end.min(end)).map(|start| (total(start, end), start));
    best[end] = totals.fold((f64::NEG_INFINITY, starts.start), |a, b| if b.0 > a.0 { b } else { a });
    let start = best[end].1;
    best_starts(total, ends.start..end, starts.start..start + 1, best);
    best_starts(total, end + 1..ends.end, start..starts.end, best);
}

/// SBQ cuts at zero, unless the column is constant.
pub(super) fn single_bit(values: &[f32]) -> Vec<f32> {
    if values.iter().all(|&value| value == values[0]) { vec![] } else { vec![0.0] }
}
