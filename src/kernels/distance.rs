//! Exact distances between a query and stored rows, and the decoding of rows to floats.

use super::floats::sum_all;
use super::hamming::count_ones;
use super::minkowski::PowerSum;
use super::simd::{Simd, prefetch};
use super::sparse::sparse_distance;
use super::{Encoding, Kernels, entries, with_simd};
use crate::metric::Metric;
use crate::vectors::Element;
use half::{bf16, f16};

/// Turns the first bytes of a slice into floats: 16 of them, or one.
trait Decoder: Copy {
    const VALUE_BYTES: usize;
    fn decode<S: Simd>(self, simd: S, bytes: &[u8]) -> S::Floats;
    fn decode_one(self, bytes: &[u8]) -> f32;
}

macro_rules! plain_decoders {
    ($($name:ident: $type:ty, $load:ident;)*) => {$(
        #[derive(Clone, Copy)]
        struct $name;
        impl Decoder for $name {
            const VALUE_BYTES: usize = size_of::<$type>();
            #[inline(always)]
            fn decode<S: Simd>(self, simd: S, bytes: &[u8]) -> S::Floats {
                simd.$load(bytes.first_chunk().expect("the bytes of 16 values"))
            }
            #[inline(always)]
            fn decode_one(self, bytes: &[u8]) -> f32 {
                <$type>::from_le_bytes(*bytes.first_chunk().expect("the bytes of a value")).into()
            }
        }
    )*};
}
plain_decoders! { F32: f32, load_f32; F16: f16, load_f16; Bf16: bf16, load_bf16; U8: u8, load_u8; I8: i8, load_i8; }

#[derive(Clone, Copy)]
struct Scaled([f32; 2]);

impl Decoder for Scaled {
    const VALUE_BYTES: usize = 1;
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, bytes: &[u8]) -> S::Floats {
        // Not fused, so that the stored values are the same at every level.
        simd.add(simd.mul(I8.decode(simd, bytes), simd.splat(self.0[0])), simd.splat(self.0[1]))
    }
    #[inline(always)]
    fn decode_one(self, bytes: &[u8]) -> f32 {
        I8.decode_one(bytes) * self.0[0] + self.0[1]
    }
}

/// Evaluates `$body` with `$decoder` bound to the decoder of `$row`.
macro_rules! with_decoder {
    ($encoding:expr, $row:expr, $decoder:ident => $body:expr) => {
        match $encoding {
            Encoding::Plain(Element::F32) => {
                let $decoder = F32;
                $body
            }
            Encoding::Plain(Element::F16) => {
                let $decoder = F16;
                $body
            }
            Encoding::Plain(Element::Bf16) => {
                let $decoder = Bf16;
                $body
            }
            Encoding::Plain(Element::U8) => {
                let $decoder = U8;
                $body
            }
            Encoding::Plain(Element::I8) => {
                let $decoder = I8;
                $body
            }
            Encoding::ScaledI8 => {
                let terms: [u8; 8] = *$row.last_chunk().expect("a scaled row ends in its terms");
                let $decoder = Scaled(zerocopy::transmute!(terms));
                $body
            }
            _ => unreachable!("such rows have no numbers to decode"),
        }
    };
}

/// A query, ready to be compared with stored rows.
#[derive(Clone, Copy)]
pub(crate) struct ExactQuery<'a> {
    /// One of these is empty: floats for rows of numbers, or else a row like the stored ones.
    pub values: &'a [f32],
    pub row: &'a [u8],
    pub metric: Metric,
    pub squared_norm: f64,
}

impl<'a> ExactQuery<'a> {
    /// The squared norm is finite if, and only if, all of `values` are.
    pub fn new(kernels: Kernels, values: &'a [f32], metric: Metric) -> Self {
        ExactQuery { values, row: &[], metric, squared_norm: kernels.squared_norm(values) }
    }

    /// For rows of bits, and sparse ones.
    pub fn of_row(kernels: Kernels, encoding: Encoding, row: &'a [u8], metric: Metric) -> Self {
        let squared_norm = match encoding {
            Encoding::Bits => with_simd!(kernels, _simd => count_ones(row, row, |a, _| a)) as f64,
            _ => entries(row).iter().map(|entry| f64::from(entry.value).powi(2)).sum(),
        };
        ExactQuery { values: &[], row, metric, squared_norm }
    }

    /// The query as a row, and its encoding, given that of the stored rows.
    pub fn as_row(&self, stored: Encoding) -> (Encoding, &'a [u8]) {
        match stored.has_numbers() {
            true => (Encoding::Plain(Element::F32), zerocopy::IntoBytes::as_bytes(self.values)),
            false => (stored, self.row),
        }
    }

    /// Fills in the values of a dense query.
    #[inline]
    pub fn decode(&self, kernels: Kernels, values: &mut [f32]) {
        match self.row {
            [] => values.copy_from_slice(self.values),
            bits => kernels.decode(Encoding::Bits, bits, values),
        }
    }
}

/// Whether a sum in single precision is far enough from overflow and underflow to be trusted.
fn in_range(sum: f32) -> bool {
    (1e-25..1e37).contains(&sum.abs())
}

fn rounded(distance: f64) -> f64 {
    if (distance as f32).is_normal() { f64::from(distance as f32) } else { distance }
}

/// A scan prefetches so many rows ahead.
pub(crate) const ROWS_AHEAD: usize = 6;

/// A bound on a distance as one on its sums, with room for rounding. It spares most rows the rest of the work.
struct Limit(f32);

impl Limit {
    fn new(query: &ExactQuery, bound: f64) -> Limit {
        let loose = bound + 1e-5 * bound.abs();
        Limit(match query.metric {
            Metric::L2 => loose * loose,
            Metric::InnerProduct => loose,
            _ if !in_range(query.squared_norm as f32) => f64::NAN,
            _ => (1.0 - loose - 1e-3) * query.squared_norm.sqrt(),
        } as f32)
    }

    #[inline(always)]
    fn rules_out(&self, metric: Metric, [sum, row_norm]: [f32; 2]) -> bool {
        match metric {
            Metric::L2 => sum > self.0 && in_range(sum),
            Metric::InnerProduct => -sum > self.0 && in_range(sum),
            _ => sum < self.0 * row_norm.sqrt() && in_range(row_norm),
        }
    }
}

#[inline(always)]
fn quadratic_sums<S: Simd>(
    simd: S,
    query: &ExactQuery,
    encoding: Encoding,
    row: &[u8],
    upcoming: &[u8],
) -> [f32; 2] {
    with_decoder!(encoding, row, decoder => match query.metric {
        Metric::L2 => sums::<_, _, DIFFERENCES>(simd, decoder, query.values, row, upcoming),
        Metric::InnerProduct => sums::<_, _, PRODUCTS>(simd, decoder, query.values, row, upcoming),
        _ => sums::<_, _, PRODUCTS_AND_SQUARES>(simd, decoder, query.values, row, upcoming),
    })
}

impl Kernels {
    /// Decodes a dense row of `values.len()` values.
    pub fn decode(self, encoding: Encoding, row: &[u8], values: &mut [f32]) {
        if encoding == Encoding::Bits {
            return with_simd!(self, _simd => decode_bits(row, values));
        }
        with_simd!(self, simd => with_decoder!(encoding, row, decoder => decode(simd, decoder, row, values)))
    }

    /// The sum of squares, right for values of any size.
    pub fn squared_norm(self, values: &[f32]) -> f64 {
        let row = zerocopy::IntoBytes::as_bytes(values);
        let [sum, _] = with_simd!(self, simd => sums::<_, _, PRODUCTS>(simd, F32, values, row, row));
        if in_range(sum) {
            sum.into()
        } else {
            self.wide_sums(values, Encoding::Plain(Element::F32), row)[SQUARES]
        }
    }

    /// The distance to a stored row, rounded to single precision where that can hold it.
    /// The bytes of `upcoming` are prefetched meanwhile.
    pub fn distance(self, query: &ExactQuery, encoding: Encoding, row: &[u8], upcoming: &[u8]) -> f64 {
        let distance = match (encoding, query.metric) {
            (Encoding::Sparse, metric) => sparse_distance(metric, entries(query.row), entries(row)),
            (Encoding::Bits, Metric::Cosine) | (_, Metric::Hamming | Metric::Jaccard) => {
                self.binary(query, row)
            }
            (_, Metric::L2 | Metric::Cosine | Metric::InnerProduct) => {
                let sums = with_simd!(self, simd => quadratic_sums(simd, query, encoding, row, upcoming));
                self.quadratic(query, encoding, row, sums)
            }
            (_, Metric::L1) => self.manhattan(query.values, encoding, row, upcoming),
            (_, Metric::Lp(exponent)) => self.minkowski(query.values, exponent, encoding, row),
        };
        if query.values.is_empty() {
            super::prefetch_all(upcoming);
        }
        rounded(distance)
    }

    /// Replaces `near` with the places and the distances of some of `rows`: at least those that are not beyond
    /// `bound`. Those from `count` on are only prefetched.
    pub fn distances_within(
        self,
        query: &ExactQuery,
        encoding: Encoding,
        (rows, count): (&[&[u8]], usize),
        bound: f64,
        near: &mut Vec<(usize, f64)>,
    ) {
        near.clear();
        let upcoming = |place: usize| rows[(place + ROWS_AHEAD).min(rows.len() - 1)];
        if !encoding.has_numbers() || !query.metric.is_quadratic() {
            let distance = |place: usize| self.distance(query, encoding, rows[place], upcoming(place));
            return near.extend((0..count).map(|place| (place, distance(place))));
        }
        let limit = Limit::new(query, bound);
        with_simd!(self, simd => {
            for (place, row) in rows[..count].iter().enumerate() {
                let sums = quadratic_sums(simd, query, encoding, row, upcoming(place));
                if !limit.rules_out(query.metric, sums) {
                    near.push((place, rounded(self.quadratic(query, encoding, row, sums))));
                }
            }
        })
    }

    #[inline(always)]
    fn quadratic(self, query: &ExactQuery, encoding: Encoding, row: &[u8], [sum, row_norm]: [f32; 2]) -> f64 {
        let values = query.values;
        match query.metric {
            Metric::L2 if in_range(sum) => f64::from(sum).sqrt(),
            Metric::L2 => self.wide_sums(values, encoding, row)[DIFFERENCES as usize].sqrt(),
            Metric::InnerProduct if in_range(sum) => -f64::from(sum),
            Metric::InnerProduct => 0.0 - self.wide_sums(values, encoding, row)[PRODUCTS as usize],
            _ => match cosine_distance(sum.into(), row_norm.into(), query.squared_norm) {
                distance
                    if distance > NEARLY_PARALLEL
                        && in_range(row_norm)
                        && in_range(query.squared_norm as f32) =>
                {
                    distance
                }
                _ => {
                    let [_, products, squares, query_squares] = self.wide_sums(values, encoding, row);
                    cosine_distance(products, squares, query_squares)
                }
            },
        }
    }

    fn manhattan(self, query: &[f32], encoding: Encoding, row: &[u8], upcoming: &[u8]) -> f64 {
        let [sum, _] = with_simd!(self, simd => with_decoder!(encoding, row, decoder => {
            sums::<_, _, ABSOLUTE_DIFFERENCES>(simd, decoder, query, row, upcoming)
        }));
        if sum.is_finite() { sum.into() } else { self.minkowski(query, 1.0, encoding, row) }
    }

    fn minkowski(self, query: &[f32], exponent: f32, encoding: Encoding, row: &[u8]) -> f64 {
        let at_scale = |scale| self.power_sum(PowerSum::new(exponent, scale), query, encoding, row);
        // Halving keeps a difference from overflowing, but would cost the tiniest values their last bit.
        Some(at_scale(1.0)).filter(|distance| distance.is_finite()).unwrap_or_else(|| at_scale(0.5))
    }

    fn power_sum(self, mut powers: PowerSum, query: &[f32], encoding: Encoding, row: &[u8]) -> f64 {
        let sum = &mut powers;
        with_simd!(self, simd => {
            for piece in 0..query.len().div_ceil(64) {
                let [queries, values] = with_decoder!(encoding, row, decoder => pieces(simd, decoder, query, row, piece));
                sum.add(&queries, &values);
            }
        });
        powers.distance()
    }

    fn binary(self, query: &ExactQuery, row: &[u8]) -> f64 {
        with_simd!(self, _simd => {
            let differing = count_ones(query.row, row, |a, b| a ^ b);
            match query.metric {
                Metric::Hamming => differing as f64,
                // BRE learns from the angles between rows, whatever the file's metric.
                Metric::Cosine => {
                    let [shared, ones] = [query.row, row].map(|other| count_ones(other, row, |a, b| a & b) as f64);
                    cosine_distance(shared, ones, query.squared_norm)
                }
                _ => jaccard_distance(differing, count_ones(query.row, row, |a, b| a | b)),
            }
        })
    }

    /// In double precision, the sums of squared differences, products, the row's squares and the query's.
    #[cold]
    fn wide_sums(self, query: &[f32], encoding: Encoding, row: &[u8]) -> [f64; 4] {
        with_simd!(self, simd => with_decoder!(encoding, row, decoder => wide_sums(simd, decoder, query, row)))
    }
}

/// Below this cosine distance, single precision would leave it too few right digits.
const NEARLY_PARALLEL: f64 = 1.0 / 512.0;
const SQUARES: usize = 2;

pub(super) fn jaccard_distance(differing: usize, union: usize) -> f64 {
    differing as f64 / union.max(1) as f64
}

pub(super) fn cosine_distance(products: f64, squares: f64, query_squares: f64) -> f64 {
    if squares == 0.0 || query_squares == 0.0 {
        1.0
    } else {
        (1.0 - products / (squares * query_squares).sqrt()).clamp(0.0, 2.0)
    }
}

#[inline(always)]
fn wide_sums<S: Simd, D: Decoder>(simd: S, decoder: D, query: &[f32], row: &[u8]) -> [f64; 4] {
    let mut sums = [[0.0; 4]; 4];
    for piece in 0..query.len().div_ceil(64) {
        let [queries, values] = pieces(simd, decoder, query, row, piece);
        for (queries, values) in queries.as_chunks::<4>().0.iter().zip(values.as_chunks::<4>().0) {
            for lane in 0..4 {
                let (q, x) = (f64::from(queries[lane]), f64::from(values[lane]));
                for (sums, term) in sums.iter_mut().zip([(q - x) * (q - x), q * x, x * x, q * q]) {
                    sums[lane] += term;
                }
            }
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}

/// One run of 64 values of the query and of the row, padded with zeros.
#[inline(always)]
fn pieces<S: Simd, D: Decoder>(
    simd: S,
    decoder: D,
    query: &[f32],
    row: &[u8],
    piece: usize,
) -> [[f32; 64]; 2] {
    let (query, mut both) = (&query[64 * piece..query.len().min(64 * piece + 64)], [[0.0; 64]; 2]);
    both[0][..query.len()].copy_from_slice(query);
    decode(simd, decoder, &row[64 * piece * D::VALUE_BYTES..], &mut both[1][..query.len()]);
    both
}

#[inline(always)]
fn decode_bits(row: &[u8], values: &mut [f32]) {
    let bits = |byte: u8| {
        [128, 64, 32, 16, 8, 4, 2, 1].map(|bit| if u32::from(byte) & bit == 0 { 0.0 } else { 1.0 })
    };
    let (whole, rest) = values.as_chunks_mut();
    for (values, &byte) in whole.iter_mut().zip(row) {
        *values = bits(byte);
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&bits(row[whole.len()])[..rest.len()]);
    }
}

#[inline(always)]
fn decode<S: Simd, D: Decoder>(simd: S, decoder: D, row: &[u8], values: &mut [f32]) {
    let dim = values.len();
    let Some(last) = dim.checked_sub(16) else {
        let each = values.iter_mut().zip(row.chunks_exact(D::VALUE_BYTES));
        return each.for_each(|(value, bytes)| *value = decoder.decode_one(bytes));
    };
    for (values, bytes) in values.as_chunks_mut().0.iter_mut().zip(row.chunks_exact(16 * D::VALUE_BYTES)) {
        *values = simd.store(decoder.decode(simd, bytes));
    }
    values[last..].copy_from_slice(&simd.store(decoder.decode(simd, &row[last * D::VALUE_BYTES..])));
}

const DIFFERENCES: u8 = 0;
const PRODUCTS: u8 = 1;
const PRODUCTS_AND_SQUARES: u8 = 2;
const ABSOLUTE_DIFFERENCES: u8 = 3;

/// Windows of 16 over this select the last few lanes.
const MASKS: [[f32; 16]; 2] = [[0.0; 16], [1.0; 16]];

/// The sum of the terms of `KIND`, and the sum of the row's squares if asked for.
#[inline(always)]
fn sums<S: Simd, D: Decoder, const KIND: u8>(
    simd: S,
    decoder: D,
    query: &[f32],
    row: &[u8],
    upcoming: &[u8],
) -> [f32; 2] {
    let (dim, block_bytes) = (query.len(), 16 * D::VALUE_BYTES);
    let row = &row[..dim * D::VALUE_BYTES];
    let Some(last) = dim.checked_sub(16) else {
        prefetch(upcoming.as_ptr());
        return short_sums::<_, KIND>(decoder, query, row);
    };
    let mut sums = [[simd.splat(0.0); 4]; 2];
    let (blocks, rest) = query.as_chunks::<16>();
    let (planes, odd_blocks) = blocks.as_chunks::<4>();
    let mut ahead = upcoming.as_ptr();
    for (plane, bytes) in planes.iter().zip(row.chunks_exact(4 * block_bytes)) {
        for _ in 0..D::VALUE_BYTES {
            prefetch(ahead);
            ahead = ahead.wrapping_add(64);
        }
        for (lane, block) in plane.iter().enumerate() {
            let values = decoder.decode(simd, &bytes[lane * block_bytes..]);
            accumulate::<S, KIND>(simd, &mut sums, lane, simd.load(block), values);
        }
    }
    super::prefetch_all(upcoming.get(planes.len() * 4 * block_bytes..).unwrap_or_default());
    for (block, bytes) in
        odd_blocks.iter().zip(row[planes.len() * 4 * block_bytes..].chunks_exact(block_bytes))
    {
        accumulate::<S, KIND>(simd, &mut sums, 0, simd.load(block), decoder.decode(simd, bytes));
    }
    if !rest.is_empty() {
        let block = simd.load(query.last_chunk().expect("at least 16 values"));
        let values = decoder.decode(simd, &row[last * D::VALUE_BYTES..]);
        let mask =
            simd.load(MASKS.as_flattened()[rest.len()..].first_chunk().expect("a window within the masks"));
        accumulate::<S, KIND>(simd, &mut sums, 1, simd.mul(block, mask), simd.mul(values, mask));
    }
    [sum_all(simd, sums[0]), sum_all(simd, sums[1])]
}

/// The same for rows that do not fill a register.
#[inline(always)]
fn short_sums<D: Decoder, const KIND: u8>(decoder: D, query: &[f32], row: &[u8]) -> [f32; 2] {
    let (mut sum, mut squares) = (0.0, 0.0);
    for (query, bytes) in query.iter().zip(row.chunks_exact(D::VALUE_BYTES)) {
        let value = decoder.decode_one(bytes);
        squares += value * value;
        sum += match KIND {
            DIFFERENCES => (query - value) * (query - value),
            ABSOLUTE_DIFFERENCES => (query - value).abs(),
            _ => query * value,
        };
    }
    [sum, squares]
}

#[inline(always)]
fn accumulate<S: Simd, const KIND: u8>(
    simd: S,
    [sums, squares]: &mut [[S::Floats; 4]; 2],
    lane: usize,
    query: S::Floats,
    row: S::Floats,
) {
    if KIND == ABSOLUTE_DIFFERENCES {
        sums[lane] = simd.add(sums[lane], simd.abs(simd.sub(query, row)));
        return;
    }
    // Two chains each are all that fits the registers when both sums are kept. Plain products use the
    // same chains, so that a row's cosine with itself is exactly 1.
    let lane = if KIND == DIFFERENCES { lane } else { lane % 2 };
    let (a, b) =
        if KIND == DIFFERENCES { (simd.sub(query, row), simd.sub(query, row)) } else { (query, row) };
    sums[lane] = simd.mul_add(a, b, sums[lane]);
    if KIND == PRODUCTS_AND_SQUARES {
        squares[lane] = simd.mul_add(row, row, squares[lane]);
    }
}
