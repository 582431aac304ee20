//! The primitives for AArch64 with the dot product extension: each value is four 128-bit registers.

use super::simd::{Line, Simd, TAG_MASK, primitives};
use std::arch::aarch64::*;
use std::mem::transmute;

#[derive(Clone, Copy, Debug)]
pub(super) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }
}

/// Evaluates an expression for each of the four registers.
macro_rules! each {
    ($part:ident => $value:expr) => {
        [
            {
                let $part = 0;
                $value
            },
            {
                let $part = 1;
                $value
            },
            {
                let $part = 2;
                $value
            },
            {
                let $part = 3;
                $value
            },
        ]
    };
}

type Floats = [float32x4_t; 4];
type Ints = [int32x4_t; 4];
type Bytes = [int8x16_t; 4];

impl Simd for Neon {
    type Floats = Floats;
    type Ints = Ints;
    type Bytes = Bytes;
    type Partial = Ints;
    type Total = int32x4_t;
    type Keys = float64x2_t;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon,dotprod")]
        #[inline(never)]
        fn inside<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `detect` found these features.
        unsafe { inside(kernel) }
    }

    primitives! {
        fn splat(value: f32) -> Floats { [vdupq_n_f32(value); 4] }
        fn load(values: &[f32; 16]) -> Floats { transmute::<[f32; 16], Floats>(*values) }
        fn load_f32(bytes: &[u8; 64]) -> Floats { transmute::<[u8; 64], Floats>(*bytes) }
        fn load_f16(bytes: &[u8; 32]) -> Floats {
            let halves = transmute::<[u8; 32], [float16x4_t; 4]>(*bytes);
            each!(p => vcvt_f32_f16(halves[p]))
        }
        fn load_bf16(bytes: &[u8; 32]) -> Floats {
            let halves = transmute::<[u8; 32], [uint16x4_t; 4]>(*bytes);
            each!(p => vreinterpretq_f32_u32(vshll_n_u16::<16>(halves[p])))
        }
        fn load_u8(bytes: &[u8; 16]) -> Floats {
            let bytes = vld1q_u8(bytes.as_ptr());
            let shorts = transmute::<[uint16x8_t; 2], [uint16x4_t; 4]>([vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)]);
            each!(p => vcvtq_f32_u32(vmovl_u16(shorts[p])))
        }
        fn load_i8(bytes: &[u8; 16]) -> Floats {
            let bytes = vld1q_s8(bytes.as_ptr().cast());
            let shorts = transmute::<[int16x8_t; 2], [int16x4_t; 4]>([vmovl_s8(vget_low_s8(bytes)), vmovl_high_s8(bytes)]);
            each!(p => vcvtq_f32_s32(vmovl_s16(shorts[p])))
        }
        fn store(a: Floats) -> [f32; 16] { transmute::<Floats, [f32; 16]>(a) }
        fn add(a: Floats, b: Floats) -> Floats { each!(p => vaddq_f32(a[p], b[p])) }
        fn sub(a: Floats, b: Floats) -> Floats { each!(p => vsubq_f32(a[p], b[p])) }
        fn mul(a: Floats, b: Floats) -> Floats { each!(p => vmulq_f32(a[p], b[p])) }
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats { each!(p => vfmaq_f32(c[p], a[p], b[p])) }
        fn min(a: Floats, b: Floats) -> Floats { each!(p => vminq_f32(a[p], b[p])) }
        fn max(a: Floats, b: Floats) -> Floats { each!(p => vmaxq_f32(a[p], b[p])) }
        fn abs(a: Floats) -> Floats { each!(p => vabsq_f32(a[p])) }
        fn sum(a: Floats) -> f32 {
            let four = vaddq_f32(vaddq_f32(a[0], a[2]), vaddq_f32(a[1], a[3]));
            vaddv_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)))
        }
        fn greatest(a: Floats) -> f32 { vmaxvq_f32(vmaxq_f32(vmaxq_f32(a[0], a[2]), vmaxq_f32(a[1], a[3]))) }
        fn at_most(a: Floats, b: Floats) -> u16 {
            let bits = transmute::<[u32; 4], uint32x4_t>([1, 2, 4, 8]);
            let set = each!(p => vshlq_u32(vandq_u32(vcleq_f32(a[p], b[p]), bits), vdupq_n_s32(4 * p as i32)));
            vaddvq_u32(vorrq_u32(vorrq_u32(set[0], set[1]), vorrq_u32(set[2], set[3]))) as u16
        }
        fn tag(a: Floats, tag: u32) -> Floats {
            each!(p => vbslq_f32(vdupq_n_u32(TAG_MASK), vdupq_n_f32(f32::from_bits(tag)), a[p]))
        }
        fn round_to_bytes(a: [Floats; 4]) -> Bytes {
            each!(p => vqmovn_high_s16(vqmovn_s16(shorts(a[p][0], a[p][1])), shorts(a[p][2], a[p][3])))
        }
        fn round_to_shorts(a: [Floats; 2]) -> Bytes {
            let a = a.as_flattened();
            each!(p => vreinterpretq_s8_s16(shorts(a[2 * p], a[2 * p + 1])))
        }

        fn splat_int(value: i32) -> Ints { [vdupq_n_s32(value); 4] }
        fn load_ints(values: &[i32; 16]) -> Ints { transmute::<[i32; 16], Ints>(*values) }
        fn to_floats(a: Ints) -> Floats { each!(p => vcvtq_f32_s32(a[p])) }

        fn splat_word(word: [u8; 4]) -> Bytes { [vreinterpretq_s8_s32(vdupq_n_s32(i32::from_le_bytes(word))); 4] }
        fn load_line(line: &Line) -> Bytes { transmute::<Line, Bytes>(*line) }
        fn store_line(a: Bytes) -> Line { transmute::<Bytes, Line>(a) }
        fn load_shorts(bytes: &[u8; 32]) -> Bytes {
            each!(p => vreinterpretq_s8_s16(vmovl_s8(vld1_s8(bytes.as_ptr().add(8 * p).cast()))))
        }
        fn add_bytes(a: Bytes, b: Bytes) -> Bytes { each!(p => vaddq_s8(a[p], b[p])) }
        fn field(a: Bytes, shift: u32, bits: u32) -> Bytes {
            let (down, mask) = (vdupq_n_s8(-(shift as i8)), vdupq_n_u8((1 << bits) - 1));
            each!(p => vreinterpretq_s8_u8(vandq_u8(vshlq_u8(vreinterpretq_u8_s8(a[p]), down), mask)))
        }
        fn look_up(table: &[u8; 16], nibbles: Bytes) -> Bytes {
            each!(p => vqtbl1q_s8(vld1q_s8(table.as_ptr().cast()), vreinterpretq_u8_s8(nibbles[p])))
        }
        fn add_even_and_odd(sums: [Bytes; 2], a: Bytes) -> [Bytes; 2] {
            let [even, odd, a] = transmute::<[Bytes; 3], [[uint16x8_t; 4]; 3]>([sums[0], sums[1], a]);
            let even = each!(p => vaddq_u16(even[p], vandq_u16(a[p], vdupq_n_u16(255))));
            transmute::<[[uint16x8_t; 4]; 2], [Bytes; 2]>([even, each!(p => vsraq_n_u16::<8>(odd[p], a[p]))])
        }
        fn any_short_at_most(a: [Bytes; 2], limit: u16) -> bool {
            let least = each!(p => vminq_u16(vreinterpretq_u16_s8(a[0][p]), vreinterpretq_u16_s8(a[1][p])));
            vminvq_u16(vminq_u16(vminq_u16(least[0], least[1]), vminq_u16(least[2], least[3]))) <= limit
        }
        fn dot_shorts(sums: Ints, a: Bytes, b: Bytes) -> Ints {
            each!(p => {
                let (a, b) = (vreinterpretq_s16_s8(a[p]), vreinterpretq_s16_s8(b[p]));
                vaddq_s32(sums[p], vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)))
            })
        }

        fn no_partial() -> Ints { [vdupq_n_s32(0); 4] }
        fn dot_bytes(sums: Ints, unsigned: Bytes, signed: Bytes) -> Ints { each!(p => sdot(sums[p], unsigned[p], signed[p])) }
        fn flush(sums: Ints, partial: Ints) -> Ints { each!(p => vaddq_s32(sums[p], partial[p])) }
        fn total_of(value: i32) -> int32x4_t { vsetq_lane_s32::<0>(value, vdupq_n_s32(0)) }
        fn flush_total(total: int32x4_t, partial: Ints) -> int32x4_t {
            vaddq_s32(total, vaddq_s32(vaddq_s32(partial[0], partial[1]), vaddq_s32(partial[2], partial[3])))
        }
        fn sum_total(total: int32x4_t) -> i32 { vaddvq_s32(total) }
        fn sum_totals(totals: &[int32x4_t; 8]) -> [i32; 8] {
            let pairs = each!(p => vpaddq_s32(totals[2 * p], totals[2 * p + 1]));
            transmute::<[int32x4_t; 2], [i32; 8]>([vpaddq_s32(pairs[0], pairs[1]), vpaddq_s32(pairs[2], pairs[3])])
        }

        fn splat_key(key: f64) -> float64x2_t { vdupq_n_f64(key) }
        fn merge_key(block: &mut [f64; 8], carry: float64x2_t, key: float64x2_t) -> float64x2_t {
            let entries = transmute::<[f64; 8], [float64x2_t; 4]>(*block);
            let earlier = [carry, entries[0], entries[1], entries[2]];
            let merged = each!(p => vminq_f64(entries[p], vmaxq_f64(vextq_f64::<1>(earlier[p], entries[p]), key)));
            *block = transmute::<[float64x2_t; 4], [f64; 8]>(merged);
            entries[3]
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn shorts(low: float32x4_t, high: float32x4_t) -> int16x8_t {
    vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(low)), vcvtnq_s32_f32(high))
}

#[inline]
#[target_feature(enable = "neon,dotprod")]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction belongs to the enabled feature and touches registers only.
    unsafe {
        std::arch::asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums, a = in(vreg) a, b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
