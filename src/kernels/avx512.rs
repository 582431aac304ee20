//! The primitives for x86-64 with AVX-512 and its byte dot product, VNNI.

use super::avx2::{Avx2, transposed_sums};
use super::simd::{Line, Simd, TAG_MASK, primitives};
use std::arch::x86_64::*;
use std::mem::transmute;

#[derive(Clone, Copy, Debug)]
pub(super) struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type Floats = __m512;
    type Ints = __m512i;
    type Bytes = __m512i;
    type Partial = __m512i;
    type Total = __m512i;
    type Keys = __m512d;

    #[inline(always)]
    fn has_many_registers(self) -> bool {
        true
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(
            enable = "avx2,fma,f16c,popcnt,bmi1,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"
        )]
        #[inline(never)]
        fn inside<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `detect` found these features.
        unsafe { inside(kernel) }
    }

    primitives! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn load(values: &[f32; 16]) -> __m512 { _mm512_loadu_ps(values.as_ptr()) }
        fn load_f32(bytes: &[u8; 64]) -> __m512 { _mm512_loadu_ps(bytes.as_ptr().cast()) }
        fn load_f16(bytes: &[u8; 32]) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(bytes.as_ptr().cast())) }
        fn load_bf16(bytes: &[u8; 32]) -> __m512 {
            let wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256(bytes.as_ptr().cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(wide))
        }
        fn load_u8(bytes: &[u8; 16]) -> __m512 {
            _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(bytes.as_ptr().cast())))
        }
        fn load_i8(bytes: &[u8; 16]) -> __m512 {
            _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(bytes.as_ptr().cast())))
        }
        fn store(a: __m512) -> [f32; 16] { transmute::<__m512, [f32; 16]>(a) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn abs(a: __m512) -> __m512 { _mm512_abs_ps(a) }
        fn sum(a: __m512) -> f32 { _mm512_reduce_add_ps(a) }
        fn greatest(a: __m512) -> f32 { _mm512_reduce_max_ps(a) }
        fn at_most(a: __m512, b: __m512) -> u16 { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b) }
        fn tag(a: __m512, tag: u32) -> __m512 {
            let (mask, tag) = (_mm512_set1_ps(f32::from_bits(TAG_MASK)), _mm512_set1_ps(f32::from_bits(tag)));
            _mm512_or_ps(_mm512_andnot_ps(mask, a), tag)
        }
        fn round_to_bytes(a: [__m512; 4]) -> __m512i {
            let low = _mm512_packs_epi32(_mm512_cvtps_epi32(a[0]), _mm512_cvtps_epi32(a[1]));
            let high = _mm512_packs_epi32(_mm512_cvtps_epi32(a[2]), _mm512_cvtps_epi32(a[3]));
            // Packing works within 128-bit lanes, which the permutation undoes.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_permutexvar_epi32(order, _mm512_packs_epi16(low, high))
        }
        fn round_to_shorts(a: [__m512; 2]) -> __m512i {
            let packed = _mm512_packs_epi32(_mm512_cvtps_epi32(a[0]), _mm512_cvtps_epi32(a[1]));
            _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed)
        }

        fn splat_int(value: i32) -> __m512i { _mm512_set1_epi32(value) }
        fn load_ints(values: &[i32; 16]) -> __m512i { _mm512_loadu_si512(values.as_ptr().cast()) }
        fn to_floats(a: __m512i) -> __m512 { _mm512_cvtepi32_ps(a) }

        fn splat_word(word: [u8; 4]) -> __m512i { _mm512_set1_epi32(i32::from_le_bytes(word)) }
        fn load_line(line: &Line) -> __m512i { _mm512_load_si512(line.0.as_ptr().cast()) }
        fn store_line(a: __m512i) -> Line { transmute::<__m512i, Line>(a) }
        fn load_shorts(bytes: &[u8; 32]) -> __m512i { _mm512_cvtepi8_epi16(_mm256_loadu_si256(bytes.as_ptr().cast())) }
        fn add_bytes(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi8(a, b) }
        fn field(a: __m512i, shift: u32, bits: u32) -> __m512i {
            let mask = _mm512_set1_epi8(((1 << bits) - 1) as i8);
            _mm512_and_si512(_mm512_srl_epi16(a, _mm_cvtsi32_si128(shift as i32)), mask)
        }
        fn look_up(table: &[u8; 16], nibbles: __m512i) -> __m512i {
            _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table.as_ptr().cast())), nibbles)
        }
        fn add_even_and_odd(sums: [__m512i; 2], a: __m512i) -> [__m512i; 2] {
            let even = _mm512_add_epi16(sums[0], _mm512_and_si512(a, _mm512_set1_epi16(255)));
            [even, _mm512_add_epi16(sums[1], _mm512_srli_epi16::<8>(a))]
        }
        fn any_short_at_most(a: [__m512i; 2], limit: u16) -> bool {
            _mm512_cmple_epu16_mask(_mm512_min_epu16(a[0], a[1]), _mm512_set1_epi16(limit as i16)) != 0
        }
        fn dot_shorts(sums: __m512i, a: __m512i, b: __m512i) -> __m512i { _mm512_dpwssd_epi32(sums, a, b) }

        fn no_partial() -> __m512i { _mm512_setzero_si512() }
        fn dot_bytes(sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sums, unsigned, signed)
        }
        fn flush(sums: __m512i, partial: __m512i) -> __m512i { _mm512_add_epi32(sums, partial) }
        fn total_of(value: i32) -> __m512i { _mm512_zextsi128_si512(_mm_cvtsi32_si128(value)) }
        fn flush_total(total: __m512i, partial: __m512i) -> __m512i { _mm512_add_epi32(total, partial) }
        fn sum_total(total: __m512i) -> i32 { _mm512_reduce_add_epi32(total) }
        fn sum_totals(totals: &[__m512i; 8]) -> [i32; 8] {
            let mut halves = [_mm256_setzero_si256(); 8];
            for (half, &total) in halves.iter_mut().zip(totals) {
                *half = _mm256_add_epi32(_mm512_castsi512_si256(total), _mm512_extracti64x4_epi64::<1>(total));
            }
            transposed_sums(&halves)
        }

        fn splat_key(key: f64) -> __m512d { _mm512_set1_pd(key) }
        fn merge_key(block: &mut [f64; 8], carry: __m512d, key: __m512d) -> __m512d {
            let entries = _mm512_loadu_pd(block.as_ptr());
            let before = _mm512_alignr_epi64::<7>(_mm512_castpd_si512(entries), _mm512_castpd_si512(carry));
            let merged = _mm512_min_pd(entries, _mm512_max_pd(_mm512_castsi512_pd(before), key));
            _mm512_storeu_pd(block.as_mut_ptr(), merged);
            entries
        }
    }
}
