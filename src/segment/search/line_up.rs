//! Many codes in the order of their estimates. Few are ever taken, so they are sorted a handful at a time.

use crate::kernels::{Kernels, Scoring};

/// At least so many are sorted at a time, and about twice as many.
const HANDFUL: usize = 28;

#[derive(Default)]
pub(super) struct LineUp {
    /// Infinity for those that have been moved on.
    estimates: Vec<[f32; 16]>,
    selected: Vec<u32>,
    /// The next ones, best last: an estimate's ordered bits above its place.
    upcoming: Vec<i64>,
}

/// Makes a float's bits order as it does, and the other way round. Integers sort several times faster.
fn reordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

impl LineUp {
    pub fn start(&mut self, kernels: Kernels, scoring: Scoring, rows: &[u32]) {
        kernels.estimate(scoring, rows, &mut self.estimates);
        self.upcoming.clear();
    }

    /// The place of the next best among the rows, unless its estimate is above `limit`.
    #[inline]
    pub fn next(&mut self, kernels: Kernels, limit: f32) -> Option<usize> {
        if self.upcoming.is_empty() {
            self.sort_more(kernels, limit);
        }
        let is_within = |key: &mut i64| f32::from_bits(reordered((*key >> 32) as i32) as u32) <= limit;
        self.upcoming.pop_if(is_within).map(|key| key as u32 as usize)
    }

    fn sort_more(&mut self, kernels: Kernels, limit: f32) {
        let handful = kernels.some_least_key(&self.estimates, HANDFUL).unwrap_or(f32::MAX / 2.0);
        self.selected.clear();
        kernels.select(&self.estimates, [f32::NAN, handful.min(limit)], &mut self.selected);
        let take = |&place: &u32| {
            let estimate =
                std::mem::replace(&mut self.estimates.as_flattened_mut()[place as usize], f32::INFINITY);
            i64::from(reordered(estimate.to_bits() as i32)) << 32 | i64::from(place)
        };
        self.upcoming.extend(self.selected.iter().map(take));
        self.upcoming.sort_unstable_by(|a, b| b.cmp(a));
    }
}
