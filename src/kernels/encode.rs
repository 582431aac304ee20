//! Quantising a projected residual into the bit fields of a line.

use super::simd::{Line, Plane, Simd};
use super::{Codebook, Kernels, Tail, with_simd};

/// The sizes tried for a row's levels, relative to the one that its norm suggests.
const TRIED_SCALES: [f32; 5] = [0.8, 0.92, 1.05, 1.2, 1.45];

impl Kernels {
    /// The line for one share of a residual, which has length `length`. Also returns the dot product of
    /// the decoded line with that share. The tail is left to the caller.
    pub fn encode(self, book: &Codebook, residual: &[Plane], length: f32) -> (Line, f32) {
        with_simd!(self, simd => {
            let (mut best, mut best_fit) = ((Line::ZERO, 0.0), f32::NEG_INFINITY);
            for scale in TRIED_SCALES {
                let (line, dot, squares) = quantise(simd, book, residual, length * scale);
                if dot / squares.sqrt() > best_fit {
                    (best, best_fit) = ((line, dot), dot / squares.sqrt());
                }
            }
            best
        })
    }
}

/// Returns the line, and its decoded values' dot products with the residual and with themselves.
#[inline(always)]
fn quantise<S: Simd>(simd: S, book: &Codebook, residual: &[Plane], scale: f32) -> (Line, f32, f32) {
    let (mut dots, mut squares) = (simd.splat(0.0), simd.splat(0.0));
    let (mut packed, mut place) = ([simd.splat(-128.0); 4], 1.0);
    for ((&bits, plane), &step) in book.kind.plane_bits().iter().zip(residual).zip(book.steps) {
        let top = f32::from((1u8 << bits) - 1);
        let (factor, middle) = (simd.splat(1.0 / (step * scale).max(1e-30)), simd.splat(top / 2.0));
        for (packed, values) in packed.iter_mut().zip(plane) {
            let values = simd.load(values);
            let level =
                simd.min(simd.max(simd.mul_add(values, factor, middle), simd.splat(0.0)), simd.splat(top));
            // Adding 2^23 leaves no bits for a fraction, so this rounds.
            let level = simd.sub(simd.add(level, simd.splat(8_388_608.0)), simd.splat(8_388_608.0));
            let decoded = simd.mul(simd.sub(level, middle), simd.splat(step));
            dots = simd.mul_add(decoded, values, dots);
            squares = simd.mul_add(decoded, decoded, squares);
            *packed = simd.mul_add(level, simd.splat(place), *packed);
        }
        place *= top + 1.0;
    }
    let line = simd.store_line(simd.add_bytes(simd.round_to_bytes(packed), simd.splat_word([128; 4])));
    // The tail's slots hold zeros, which round to half a step.
    let in_tail: f32 = book.steps.iter().map(|step| step * step / 4.0 * size_of::<Tail>() as f32).sum();
    (line, simd.sum(dots), simd.sum(squares) - in_tail)
}
