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

    /// A standard normal number, by the method of Box and Muller.
    pub fn gaussian(&mut self) -> f32 {
        let above_zero = ((self.word() >> 11) + 1) as f64 / (1u64 << 53) as f64;
        let angle = std::f64::consts::PI * f64::from(self.signed_unit());
        ((-2.0 * above_zero.ln()).sqrt() * angle.cos()) as f32
    }

    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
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

/// SplitMix64's output for a state: a one-to-one hash. Stored hash functions depend on it.
#[inline(always)]
pub(crate) fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ word >> 31
}
