//! Seeded random numbers. They derive from the generator's raw output alone, because `rand` may change
//! its distributions between versions and a build must repeat.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use std::collections::HashMap;

pub(crate) struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// A number between -1 and 1.
    pub fn signed_unit(&mut self) -> f32 {
        self.0.next_u64() as i64 as f32 / i64::MAX as f32
    }

    /// Up to `count` distinct numbers from `0..bound`, in random order.
    pub fn distinct(&mut self, count: usize, bound: usize) -> Vec<u32> {
        // A shuffle that remembers only the places it has touched.
        let mut moved = HashMap::new();
        let draw = |place: usize| {
            let (other, here) = (place + self.below(bound - place), *moved.get(&place).unwrap_or(&place));
            moved.insert(other, here).unwrap_or(other) as u32
        };
        (0..count.min(bound)).map(draw).collect()
    }
}
