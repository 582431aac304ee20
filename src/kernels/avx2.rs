//! The primitives for x86-64 with AVX2, FMA and F16C: each value is two 256-bit registers.

use super::simd::{Line, Simd, TAG_MASK, primitives};
use std::arch::x86_64::*;
use std::mem::transmute;

#[derive(Clone, Copy, Debug)]
pub(super) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        present.then_some(Self(()))
    }
}

/// Evaluates an expression for each register of a pair.
macro_rules! both {
    ($half:ident => $value:expr) => {
        [
            {
                let $half = 0;
                $value
            },
            {
                let $half = 1;
                $value
            },
        ]
    };
}

impl Simd for Avx2 {
    type Floats = [__m256; 2];
    type Ints = [__m256i; 2];
    type Bytes = [__m256i; 2];
    type Partial = [__m256i; 2];
    type Total = __m256i;
    type Keys = __m256d;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c,popcnt,bmi1,bmi2")]
        #[inline(never)]
        fn inside<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `detect` found these features.
        unsafe { inside(kernel) }
    }

    primitives! {
        fn splat(value: f32) -> [__m256; 2] { [_mm256_set1_ps(value); 2] }
        fn load(values: &[f32; 16]) -> [__m256; 2] { both!(h => _mm256_loadu_ps(values.as_ptr().add(8 * h))) }
        fn load_f32(bytes: &[u8; 64]) -> [__m256; 2] { both!(h => _mm256_loadu_ps(bytes.as_ptr().add(32 * h).cast())) }
        fn load_f16(bytes: &[u8; 32]) -> [__m256; 2] {
            both!(h => _mm256_cvtph_ps(_mm_loadu_si128(bytes.as_ptr().add(16 * h).cast())))
        }
        fn load_bf16(bytes: &[u8; 32]) -> [__m256; 2] {
            let wide = both!(h => _mm256_cvtepu16_epi32(_mm_loadu_si128(bytes.as_ptr().add(16 * h).cast())));
            both!(h => _mm256_castsi256_ps(_mm256_slli_epi32::<16>(wide[h])))
        }
        fn load_u8(bytes: &[u8; 16]) -> [__m256; 2] {
            both!(h => _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes.as_ptr().add(8 * h).cast()))))
        }
        fn load_i8(bytes: &[u8; 16]) -> [__m256; 2] {
            both!(h => _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(bytes.as_ptr().add(8 * h).cast()))))
        }
        fn store(a: [__m256; 2]) -> [f32; 16] { transmute::<[__m256; 2], [f32; 16]>(a) }
        fn add(a: [__m256; 2], b: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_add_ps(a[h], b[h])) }
        fn sub(a: [__m256; 2], b: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_sub_ps(a[h], b[h])) }
        fn mul(a: [__m256; 2], b: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_mul_ps(a[h], b[h])) }
        fn mul_add(a: [__m256; 2], b: [__m256; 2], c: [__m256; 2]) -> [__m256; 2] {
            both!(h => _mm256_fmadd_ps(a[h], b[h], c[h]))
        }
        fn min(a: [__m256; 2], b: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_min_ps(a[h], b[h])) }
        fn max(a: [__m256; 2], b: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_max_ps(a[h], b[h])) }
        fn abs(a: [__m256; 2]) -> [__m256; 2] { both!(h => _mm256_andnot_ps(_mm256_set1_ps(-0.0), a[h])) }
        fn sum(a: [__m256; 2]) -> f32 {
            let eight = _mm256_add_ps(a[0], a[1]);
            let four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
        fn greatest(a: [__m256; 2]) -> f32 {
            let eight = _mm256_max_ps(a[0], a[1]);
            let four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn at_most(a: [__m256; 2], b: [__m256; 2]) -> u16 {
            let [low, high] = both!(h => _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a[h], b[h])));
            (low | high << 8) as u16
        }
        fn tag(a: [__m256; 2], tag: u32) -> [__m256; 2] {
            let (mask, tag) = (_mm256_set1_ps(f32::from_bits(TAG_MASK)), _mm256_set1_ps(f32::from_bits(tag)));
            both!(h => _mm256_or_ps(_mm256_andnot_ps(mask, a[h]), tag))
        }
        fn round_to_bytes(a: [[__m256; 2]; 4]) -> [__m256i; 2] {
            both!(h => {
                let [low, high] = both!(part => {
                    let floats = a[2 * h + part];
                    _mm256_packs_epi32(_mm256_cvtps_epi32(floats[0]), _mm256_cvtps_epi32(floats[1]))
                });
                // Packing works within 128-bit lanes, which the permutation undoes.
                _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
            })
        }
        fn round_to_shorts(a: [[__m256; 2]; 2]) -> [__m256i; 2] {
            let packed = both!(h => _mm256_packs_epi32(_mm256_cvtps_epi32(a[h][0]), _mm256_cvtps_epi32(a[h][1])));
            both!(h => _mm256_permute4x64_epi64::<0b11_01_10_00>(packed[h]))
        }

        fn splat_int(value: i32) -> [__m256i; 2] { [_mm256_set1_epi32(value); 2] }
        fn load_ints(values: &[i32; 16]) -> [__m256i; 2] {
            both!(h => _mm256_loadu_si256(values.as_ptr().add(8 * h).cast()))
        }
        fn to_floats(a: [__m256i; 2]) -> [__m256; 2] { both!(h => _mm256_cvtepi32_ps(a[h])) }

        fn splat_word(word: [u8; 4]) -> [__m256i; 2] { [_mm256_set1_epi32(i32::from_le_bytes(word)); 2] }
        fn load_line(line: &Line) -> [__m256i; 2] { both!(h => _mm256_load_si256(line.0.as_ptr().add(32 * h).cast())) }
        fn store_line(a: [__m256i; 2]) -> Line { transmute::<[__m256i; 2], Line>(a) }
        fn load_shorts(bytes: &[u8; 32]) -> [__m256i; 2] {
            both!(h => _mm256_cvtepi8_epi16(_mm_loadu_si128(bytes.as_ptr().add(16 * h).cast())))
        }
        fn add_bytes(a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] { both!(h => _mm256_add_epi8(a[h], b[h])) }
        fn field(a: [__m256i; 2], shift: u32, bits: u32) -> [__m256i; 2] {
            let mask = _mm256_set1_epi8(((1 << bits) - 1) as i8);
            both!(h => _mm256_and_si256(_mm256_srl_epi16(a[h], _mm_cvtsi32_si128(shift as i32)), mask))
        }
        fn look_up(table: &[u8; 16], nibbles: [__m256i; 2]) -> [__m256i; 2] {
            let table = _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast()));
            both!(h => _mm256_shuffle_epi8(table, nibbles[h]))
        }
        fn add_even_and_odd(sums: [[__m256i; 2]; 2], a: [__m256i; 2]) -> [[__m256i; 2]; 2] {
            let even = both!(h => _mm256_add_epi16(sums[0][h], _mm256_and_si256(a[h], _mm256_set1_epi16(255))));
            [even, both!(h => _mm256_add_epi16(sums[1][h], _mm256_srli_epi16::<8>(a[h])))]
        }
        fn any_short_at_most(a: [[__m256i; 2]; 2], limit: u16) -> bool {
            let least = _mm256_min_epu16(_mm256_min_epu16(a[0][0], a[0][1]), _mm256_min_epu16(a[1][0], a[1][1]));
            _mm256_movemask_epi8(_mm256_cmpeq_epi16(least, _mm256_min_epu16(least, _mm256_set1_epi16(limit as i16)))) != 0
        }
        fn dot_shorts(sums: [__m256i; 2], a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
            both!(h => _mm256_add_epi32(sums[h], _mm256_madd_epi16(a[h], b[h])))
        }

        fn no_partial() -> [__m256i; 2] { [_mm256_setzero_si256(); 2] }
        fn dot_bytes(sums: [__m256i; 2], unsigned: [__m256i; 2], signed: [__m256i; 2]) -> [__m256i; 2] {
            both!(h => _mm256_add_epi16(sums[h], _mm256_maddubs_epi16(unsigned[h], signed[h])))
        }
        fn flush(sums: [__m256i; 2], partial: [__m256i; 2]) -> [__m256i; 2] {
            both!(h => _mm256_add_epi32(sums[h], _mm256_madd_epi16(partial[h], _mm256_set1_epi16(1))))
        }
        fn total_of(value: i32) -> __m256i { _mm256_zextsi128_si256(_mm_cvtsi32_si128(value)) }
        fn flush_total(total: __m256i, partial: [__m256i; 2]) -> __m256i {
            let [low, high] = both!(h => _mm256_madd_epi16(partial[h], _mm256_set1_epi16(1)));
            _mm256_add_epi32(total, _mm256_add_epi32(low, high))
        }
        fn sum_total(total: __m256i) -> i32 {
            let four = _mm_add_epi32(_mm256_castsi256_si128(total), _mm256_extracti128_si256::<1>(total));
            let two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
            _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32::<1>(two)))
        }
        fn sum_totals(totals: &[__m256i; 8]) -> [i32; 8] { transposed_sums(totals) }

        fn splat_key(key: f64) -> __m256d { _mm256_set1_pd(key) }
        fn merge_key(block: &mut [f64; 8], carry: __m256d, key: __m256d) -> __m256d {
            let entries = both!(h => _mm256_loadu_pd(block.as_ptr().add(4 * h)));
            let rotated = both!(h => _mm256_permute4x64_pd::<0b10_01_00_11>(entries[h]));
            let before = [_mm256_blend_pd::<1>(rotated[0], carry), _mm256_blend_pd::<1>(rotated[1], rotated[0])];
            let merged = both!(h => _mm256_min_pd(entries[h], _mm256_max_pd(before[h], key)));
            *block = transmute::<[__m256d; 2], [f64; 8]>(merged);
            rotated[1]
        }
    }
}

/// The sum of each register's lanes.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn transposed_sums(totals: &[__m256i; 8]) -> [i32; 8] {
    let [low, high] = both!(h => {
        let [a, b] = both!(pair => {
            let (a, b) = (totals[4 * h + 2 * pair], totals[4 * h + 2 * pair + 1]);
            _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b))
        });
        _mm256_add_epi32(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b))
    });
    let crossed = _mm256_permute2x128_si256::<0x21>(low, high);
    zerocopy::transmute!(_mm256_add_epi32(crossed, _mm256_blend_epi32::<0xF0>(low, high)))
}
