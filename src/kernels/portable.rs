//! The primitives in plain Rust: the twin that tests compare the other levels with, and the level
//! for any other CPU.

use super::simd::{Line, Simd, TAG_MASK};
use half::{bf16, f16};
use std::array::from_fn;
use zerocopy::transmute;

#[derive(Clone, Copy, Debug)]
pub(super) struct Portable;

type Floats = [f32; 16];
type Ints = [i32; 16];
type Bytes = [u8; 64];

/// Rounds to the nearest integer, ties to even, without a call into the maths library.
#[inline(always)]
fn round(value: f32) -> i32 {
    const SHIFTER: f32 = 12_582_912.0;
    ((value + SHIFTER).to_bits() as i32).wrapping_sub(SHIFTER.to_bits() as i32)
}

macro_rules! inlined {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $output $body
    )*};
}

impl Simd for Portable {
    type Floats = Floats;
    type Ints = Ints;
    type Bytes = Bytes;
    type Partial = Ints;
    type Total = i32;
    type Keys = f64;

    /// So the kernels' tests run the wide tiles on any CPU.
    #[inline(always)]
    fn has_many_registers(self) -> bool {
        cfg!(test)
    }

    #[inline(never)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    inlined! {
        fn splat(value: f32) -> Floats { [value; 16] }
        fn load(values: &[f32; 16]) -> Floats { *values }
        fn load_f32(bytes: &[u8; 64]) -> Floats { transmute!(*bytes) }
        fn load_f16(bytes: &[u8; 32]) -> Floats { from_fn(|i| f16::from_le_bytes([bytes[2 * i], bytes[2 * i + 1]]).to_f32()) }
        fn load_bf16(bytes: &[u8; 32]) -> Floats { from_fn(|i| bf16::from_le_bytes([bytes[2 * i], bytes[2 * i + 1]]).to_f32()) }
        fn load_u8(bytes: &[u8; 16]) -> Floats { from_fn(|i| f32::from(bytes[i])) }
        fn load_i8(bytes: &[u8; 16]) -> Floats { from_fn(|i| f32::from(bytes[i] as i8)) }
        fn store(a: Floats) -> Floats { a }
        fn add(a: Floats, b: Floats) -> Floats { from_fn(|i| a[i] + b[i]) }
        fn sub(a: Floats, b: Floats) -> Floats { from_fn(|i| a[i] - b[i]) }
        fn mul(a: Floats, b: Floats) -> Floats { from_fn(|i| a[i] * b[i]) }
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats { from_fn(|i| a[i] * b[i] + c[i]) }
        fn min(a: Floats, b: Floats) -> Floats { from_fn(|i| if a[i] < b[i] { a[i] } else { b[i] }) }
        fn max(a: Floats, b: Floats) -> Floats { from_fn(|i| if a[i] > b[i] { a[i] } else { b[i] }) }
        fn abs(a: Floats) -> Floats { from_fn(|i| a[i].abs()) }
        fn sum(a: Floats) -> f32 {
            let four: [f32; 4] = from_fn(|i| (a[i] + a[i + 8]) + (a[i + 4] + a[i + 12]));
            (four[0] + four[2]) + (four[1] + four[3])
        }
        fn greatest(a: Floats) -> f32 { a.into_iter().fold(f32::NEG_INFINITY, f32::max) }
        fn at_most(a: Floats, b: Floats) -> u16 { (0..16).map(|i| u16::from(a[i] <= b[i]) << i).sum() }
        fn tag(a: Floats, tag: u32) -> Floats { from_fn(|i| f32::from_bits(a[i].to_bits() & !TAG_MASK | tag)) }
        fn round_to_bytes(a: [Floats; 4]) -> Bytes { from_fn(|i| round(a.as_flattened()[i]) as u8) }
        fn round_to_shorts(a: [Floats; 2]) -> Bytes { transmute!(from_fn::<i16, 32, _>(|i| round(a.as_flattened()[i]) as i16)) }

        fn splat_int(value: i32) -> Ints { [value; 16] }
        fn load_ints(values: &[i32; 16]) -> Ints { *values }
        fn to_floats(a: Ints) -> Floats { from_fn(|i| a[i] as f32) }

        fn splat_word(word: [u8; 4]) -> Bytes { transmute!([word; 16]) }
        fn load_line(line: &Line) -> Bytes { line.0 }
        fn store_line(a: Bytes) -> Line { Line(a) }
        fn load_shorts(bytes: &[u8; 32]) -> Bytes { transmute!(from_fn::<i16, 32, _>(|i| i16::from(bytes[i] as i8))) }
        fn add_bytes(a: Bytes, b: Bytes) -> Bytes { from_fn(|i| a[i].wrapping_add(b[i])) }
        fn field(a: Bytes, shift: u32, bits: u32) -> Bytes { from_fn(|i| a[i] >> shift & ((1 << bits) - 1)) }
        fn look_up(table: &[u8; 16], nibbles: Bytes) -> Bytes { from_fn(|i| table[usize::from(nibbles[i] & 15)]) }
        fn add_even_and_odd(sums: [Bytes; 2], a: Bytes) -> [Bytes; 2] {
            let sums: [[u16; 32]; 2] = transmute!(sums);
            let add = |half: usize| from_fn::<u16, 32, _>(|i| sums[half][i].wrapping_add(a[2 * i + half].into()));
            transmute!([add(0), add(1)])
        }
        fn any_short_at_most(a: [Bytes; 2], limit: u16) -> bool {
            let shorts: [u16; 64] = transmute!(a);
            shorts.into_iter().fold(u16::MAX, u16::min) <= limit
        }
        fn dot_shorts(sums: Ints, a: Bytes, b: Bytes) -> Ints {
            let (a, b): ([i16; 32], [i16; 32]) = (transmute!(a), transmute!(b));
            let products: [i32; 32] = from_fn(|i| i32::from(a[i]) * i32::from(b[i]));
            from_fn(|i| sums[i].wrapping_add(products[2 * i].wrapping_add(products[2 * i + 1])))
        }

        fn no_partial() -> Ints { [0; 16] }
        fn dot_bytes(sums: Ints, unsigned: Bytes, signed: Bytes) -> Ints {
            // Each lane's even and odd bytes, as the halves of 32-bit words, which compilers vectorise well.
            let (unsigned, signed): ([u16; 32], [i16; 32]) = (transmute!(unsigned), transmute!(signed));
            let pairs: [i16; 32] = from_fn(|i| {
                let even = ((unsigned[i] & 255) as i16).wrapping_mul(signed[i] << 8 >> 8);
                even.wrapping_add(((unsigned[i] >> 8) as i16).wrapping_mul(signed[i] >> 8))
            });
            let pairs: Ints = transmute!(pairs);
            from_fn(|i| sums[i].wrapping_add(pairs[i] << 16 >> 16).wrapping_add(pairs[i] >> 16))
        }
        fn flush(sums: Ints, partial: Ints) -> Ints { from_fn(|i| sums[i].wrapping_add(partial[i])) }
        fn total_of(value: i32) -> i32 { value }
        fn flush_total(total: i32, partial: Ints) -> i32 { partial.into_iter().fold(total, i32::wrapping_add) }
        fn sum_total(total: i32) -> i32 { total }
        fn sum_totals(totals: &[i32; 8]) -> [i32; 8] { *totals }

        fn splat_key(key: f64) -> f64 { key }
        fn merge_key(block: &mut [f64; 8], carry: f64, key: f64) -> f64 {
            block.iter_mut().fold(carry, |before, entry| std::mem::replace(entry, entry.min(before.max(key))))
        }
    }
}
