//! The Minkowski distance for any exponent.

/// Takes two rows piece by piece. The sum is kept relative to the largest difference so far, so that no power
/// overflows or vanishes.
pub(super) struct PowerSum {
    exponent: f32,
    /// What values are multiplied by before they are subtracted.
    scale: f32,
    /// The largest such difference.
    unit: f32,
    sum: f64,
}

impl PowerSum {
    pub fn new(exponent: f32, scale: f32) -> PowerSum {
        PowerSum { exponent, scale, unit: 0.0, sum: 0.0 }
    }

    #[inline(always)]
    pub fn add(&mut self, a: &[f32; 64], b: &[f32; 64]) {
        let (mut differences, mut largest) = ([0.0; 64], 0);
        for ((difference, a), b) in differences.iter_mut().zip(a).zip(b) {
            *difference = (self.scale * a - self.scale * b).abs();
            // As integers they order the same, and a NaN stays.
            largest = largest.max(difference.to_bits());
        }
        if largest > self.unit.to_bits() {
            let larger = f32::from_bits(largest);
            self.sum *= f64::from(power(self.unit / larger, self.exponent));
            self.unit = larger;
        }
        if largest > 0 && self.exponent.is_finite() {
            let mut sums = [0.0; 16];
            for difference in &mut differences {
                *difference = power(*difference / self.unit, self.exponent);
            }
            for powers in differences.as_chunks::<16>().0 {
                for (sum, power) in sums.iter_mut().zip(powers) {
                    *sum += power;
                }
            }
            self.sum += f64::from(sums.iter().sum::<f32>());
        }
    }

    pub fn distance(&self) -> f64 {
        f64::from(self.unit) / f64::from(self.scale) * self.sum.powf(f64::from(self.exponent).recip())
    }
}

/// For a base from 0 to 1, to about six digits. Unlike `powf` it has no call or branch, so that loops are vectorised.
#[inline(always)]
fn power(base: f32, exponent: f32) -> f32 {
    use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
    let octave = (base.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(base.to_bits().wrapping_sub((octave << 23) as u32));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let logarithm = ratio * (2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0))));
    let octaves = ((octave as f32 + logarithm * LOG2_E) * exponent).max(-126.0);
    let rounded = octaves + super::rows::ROUNDER;
    let rest = (octaves - (rounded - super::rows::ROUNDER)) * LN_2;
    let high_terms = 1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0 + rest * (1.0 / 720.0)));
    let growth = 1.0 + rest * (1.0 + rest * (0.5 + rest * high_terms));
    let scale = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    if base >= f32::MIN_POSITIVE { growth * scale } else { 0.0 }
}
