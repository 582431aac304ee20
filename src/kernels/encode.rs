//! Quantising a projected residual into the bit fields of a record.

use super::simd::{Line, Plane, Simd};
use super::{Codebook, Kernels, with_simd};

/// The sizes tried for a row's levels, relative to the one that its norm suggests.
const TRIED_SCALES: [f32; 5] = [0.8, 0.92, 1.05, 1.2, 1.45];

impl Kernels {
    /// Fills `record` with the code of `residual`, whose length is `scale` times the usual one.
    /// Returns the dot product of the decoded code with the residual.
    pub fn encode(self, book: &Codebook, residual: &[Plane], scale: f32, record: &mut [Line]) -> f32 {
        with_simd!(self, simd => {
            let mut trial = [Line::ZERO; super::MAX_LINES];
            let (mut best_fit, mut best_dot) = (f32::NEG_INFINITY, 0.0);
            for tried in TRIED_SCALES {
                let [dot, squares] = quantise(simd, book, residual, scale * tried, &mut trial);
                if dot / squares.sqrt() > best_fit {
                    (best_fit, best_dot) = (dot / squares.sqrt(), dot);
                    record.copy_from_slice(&trial[..record.len()]);
                }
            }
            best_dot
        })
    }
}

/// Returns the decoded code's dot product with the residual, and with itself.
#[inline(always)]
fn quantise<S: Simd>(
    simd: S,
    book: &Codebook,
    residual: &[Plane],
    scale: f32,
    record: &mut [Line],
) -> [f32; 2] {
    let (mut dots, mut squares) = (simd.splat(0.0), simd.splat(0.0));
    let mut planes = residual.iter().zip(book.steps);
    for (kind, line) in book.lines.iter().zip(record) {
        let (mut packed, mut place) = ([simd.splat(-128.0); 4], 1.0);
        for (&bits, (plane, &step)) in kind.plane_bits().iter().zip(&mut planes) {
            let top = f32::from((1u8 << bits) - 1);
            let (factor, middle) = (simd.splat(1.0 / (step * scale).max(1e-30)), simd.splat(top / 2.0));
            for (packed, values) in packed.iter_mut().zip(plane) {
                let values = simd.load(values);
                let level = simd
                    .min(simd.max(simd.mul_add(values, factor, middle), simd.splat(0.0)), simd.splat(top));
                // Adding 2^23 leaves no bits for a fraction, so this rounds.
                let level = simd.sub(simd.add(level, simd.splat(8_388_608.0)), simd.splat(8_388_608.0));
                let decoded = simd.mul(simd.sub(level, middle), simd.splat(step));
                dots = simd.mul_add(decoded, values, dots);
                squares = simd.mul_add(decoded, decoded, squares);
                *packed = simd.mul_add(level, simd.splat(place), *packed);
            }
            place *= top + 1.0;
        }
        *line = simd.store_line(simd.add_bytes(simd.round_to_bytes(packed), simd.splat_word([128; 4])));
    }
    [simd.sum(dots), simd.sum(squares)]
}
