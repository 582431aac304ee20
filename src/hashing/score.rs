//! How well distances between codes tell true neighbours from other rows.

use super::examples::Neighbours;
use crate::kernels::{CodePanel, CodeQuery, Kernels};
use rayon::prelude::*;

const PANEL_ROWS: usize = 1024;
const GROUP_QUERIES: usize = 8;

/// Recall and precision within each code distance that some pair has, pooled over all queries.
pub(crate) struct Curve(pub Vec<(f64, f64)>);

impl Curve {
    /// `queries` and `rows` are codes in `layout`. There is no curve if no pair is true.
    pub fn of(
        kernels: Kernels,
        layout: &[u8],
        queries: &[u8],
        rows: &[u8],
        truth: &Neighbours,
    ) -> Option<Curve> {
        let code_bytes = layout.len();
        let queries: Vec<_> = queries.chunks(code_bytes).map(|code| CodeQuery::new(layout, code)).collect();
        // A byte's two nibbles are each at most 15 apart.
        let no_counts = || vec![[0; 2]; 30 * code_bytes + 1];
        let count_panel = |(number, codes): (usize, &[u8])| {
            let (mut panel, mut counts) = (CodePanel::default(), no_counts());
            let mut found = vec![Vec::new(); GROUP_QUERIES];
            panel.load(kernels, code_bytes, codes.chunks(code_bytes));
            for (group, queries) in queries.chunks(GROUP_QUERIES).enumerate() {
                let found = &mut found[..queries.len()];
                kernels.codes_within(&panel, queries, &[u16::MAX; GROUP_QUERIES][..queries.len()], found);
                for (query, found) in (group * GROUP_QUERIES..).zip(found) {
                    for (place, distance) in found.drain(..) {
                        let is_true = truth.has(query, number * PANEL_ROWS + place as usize);
                        counts[usize::from(distance)][usize::from(is_true)] += 1;
                    }
                }
            }
            counts
        };
        let add = |a: Vec<[u64; 2]>, b: Vec<[u64; 2]>| {
            a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect()
        };
        let panels = rows.par_chunks(PANEL_ROWS * code_bytes).enumerate();
        Curve::of_counts(&panels.map(count_panel).reduce(no_counts, add))
    }

    /// `counts` has the false and the true pairs at each distance.
    pub(super) fn of_counts(counts: &[[u64; 2]]) -> Option<Curve> {
        let all_true: u64 = counts.iter().map(|[_, right]| right).sum();
        let (mut found, mut found_true) = (0, 0);
        let point = |[wrong, right]: &[u64; 2]| {
            (found, found_true) = (found + wrong + right, found_true + right);
            (found_true as f64 / all_true as f64, found_true as f64 / found as f64)
        };
        (all_true > 0).then(|| Curve(counts.iter().filter(|counts| **counts != [0, 0]).map(point).collect()))
    }

    /// The area under straight lines between the points, and under a level one from recall 0 to the first.
    pub fn area(&self) -> f64 {
        let trapezoids =
            self.0.windows(2).map(|ends| (ends[1].0 - ends[0].0) * ends[0].1.midpoint(ends[1].1));
        self.0[0].0 * self.0[0].1 + trapezoids.sum::<f64>()
    }
}
