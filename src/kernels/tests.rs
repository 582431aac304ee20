//! Every level that this CPU has: its primitives against the portable twin, and its kernels against
//! plain models in double precision.

mod codes;
mod metrics;

use super::portable::Portable;
use super::simd::{Simd, TAG_MASK};
use super::*;
use crate::random::Random;
use crate::{Element, Metric};
use std::array::from_fn;
use zerocopy::{IntoBytes, transmute};

fn whole(random: &mut Random, least: i32, greatest: i32) -> i32 {
    // The ends of the range are where kernels break, so they come up often.
    match random.below(8) {
        0 => least,
        1 => greatest,
        _ => least + random.below((greatest - least + 1) as usize) as i32,
    }
}

fn line(random: &mut Random, least: i32, greatest: i32) -> Line {
    Line(from_fn(|_| whole(random, least, greatest) as u8))
}

/// Multiples of a half, on which arithmetic is exact in any order and rounding meets ties.
fn halves(random: &mut Random, least: i32, greatest: i32) -> [f32; 16] {
    from_fn(|_| whole(random, 2 * least, 2 * greatest) as f32 / 2.0)
}

fn padded(values: &[f32]) -> Vec<Plane> {
    let mut planes = vec![Plane::default(); planes_for(values.len())];
    as_values_mut(&mut planes)[..values.len()].copy_from_slice(values);
    planes
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

#[track_caller]
fn assert_near(found: impl Into<f64>, expected: f64, tolerance: f64, context: impl std::fmt::Debug) {
    let found = found.into();
    assert!((found - expected).abs() <= tolerance, "{found:e} is not {expected:e}: {context:?}");
}

/// The results of primitives, by name.
#[derive(Default)]
struct Results(Vec<(&'static str, Vec<u8>)>);

impl Results {
    fn add(&mut self, name: &'static str, result: &(impl IntoBytes + zerocopy::Immutable)) {
        self.0.push((name, result.as_bytes().to_vec()));
    }

    #[inline(always)]
    fn floats<S: Simd>(&mut self, simd: S, name: &'static str, result: S::Floats) {
        // Levels may differ in which NaN they make.
        self.add(name, &simd.store(result).map(|value| if value.is_nan() { f32::NAN } else { value }));
    }
}

#[inline(always)]
fn float_primitives<S: Simd>(simd: S, random: &mut Random, results: &mut Results) {
    let bytes = line(random, 0, 255).0;
    let (half, quarter) = (bytes.first_chunk().unwrap(), bytes.first_chunk().unwrap());
    let any = simd.load_f32(&bytes);
    results.floats(simd, "load_f32", any);
    results.floats(simd, "load_f16", simd.load_f16(half));
    results.floats(simd, "load_bf16", simd.load_bf16(half));
    results.floats(simd, "load_u8", simd.load_u8(quarter));
    results.floats(simd, "load_i8", simd.load_i8(quarter));
    results.floats(simd, "splat", simd.splat(random.signed_unit()));
    results.floats(simd, "abs", simd.abs(any));

    let small: [[f32; 16]; 4] = from_fn(|_| halves(random, -128, 127));
    let [a, b, c, d] =
        [simd.load(&small[0]), simd.load(&small[1]), simd.load(&small[2]), simd.load(&small[3])];
    results.floats(simd, "load", a);
    results.floats(simd, "add", simd.add(any, b));
    results.floats(simd, "sub", simd.sub(any, b));
    results.floats(simd, "mul", simd.mul(any, b));
    results.floats(simd, "mul_add", simd.mul_add(a, b, c));
    results.floats(simd, "min", simd.min(a, b));
    results.floats(simd, "max", simd.max(a, b));
    results.floats(simd, "tag", simd.tag(a, whole(random, 0, TAG_MASK as i32) as u32));
    results.add("sum", &simd.sum(a));
    results.add("greatest", &simd.greatest(simd.load(&from_fn(|_| random.signed_unit() - 0.9))));
    results.add("at_most", &[simd.at_most(a, b), simd.at_most(any, b), simd.at_most(b, any)]);
    results.add("round_to_bytes", &simd.store_line(simd.round_to_bytes([a, b, c, d])));
    let large = [simd.load(&halves(random, -32_768, 32_767)), simd.load(&halves(random, -32_768, 32_767))];
    results.add("round_to_shorts", &simd.store_line(simd.round_to_shorts(large)));
}

#[inline(always)]
fn integer_primitives<S: Simd>(simd: S, random: &mut Random, results: &mut Results) {
    let (first, second) = (line(random, 0, 255), line(random, -128, 127));
    let (a, b) = (simd.load_line(&first), simd.load_line(&second));
    results.add("load_line", &simd.store_line(a));
    results.add("splat_word", &simd.store_line(simd.splat_word(*first.0.first_chunk().unwrap())));
    results.add("add_bytes", &simd.store_line(simd.add_bytes(a, b)));
    results
        .add("look_up", &simd.store_line(simd.look_up(first.0.first_chunk().unwrap(), simd.field(b, 0, 4))));
    for bits in 1..8 {
        for shift in 0..=8 - bits {
            results.add("field", &simd.store_line(simd.field(a, shift, bits)));
        }
    }
    results.floats(simd, "to_floats", simd.to_floats(simd.load_ints(&transmute!(first.0))));
    results.floats(simd, "splat_int", simd.to_floats(simd.splat_int(whole(random, -9999, 9999))));

    // Sums stay below 2^24, where floats show every bit of them.
    let sums = simd.load_ints(&from_fn(|_| whole(random, -9999, 9999)));
    let shorts = simd.load_shorts(second.0.first_chunk().unwrap());
    results.add("load_shorts", &simd.store_line(shorts));
    results.floats(simd, "dot_shorts", simd.to_floats(simd.dot_shorts(sums, shorts, a)));

    let mut totals = [simd.total_of(0); 8];
    for (total, kind) in totals.iter_mut().zip(LineKind::ALL.iter().cycle()) {
        // Each kind of line fills a partial sum as far as a search can.
        let mut partial = simd.no_partial();
        for bits in kind.plane_bits() {
            let (unsigned, signed) = (line(random, 0, (1 << bits) - 1), line(random, -127, 127));
            partial = simd.dot_bytes(partial, simd.load_line(&unsigned), simd.load_line(&signed));
        }
        results.floats(simd, "dot_bytes and flush", simd.to_floats(simd.flush(sums, partial)));
        *total = simd.flush_total(simd.total_of(whole(random, -1 << 28, 1 << 28)), partial);
        results.add("flush_total and sum_total", &simd.sum_total(*total));
    }
    results.add("sum_totals", &simd.sum_totals(&totals));
}

#[inline(always)]
fn key_primitives<S: Simd>(simd: S, random: &mut Random, results: &mut Results) {
    let mut keys: [f64; 24] = from_fn(|_| whole(random, -30, 30).into());
    keys.sort_by(f64::total_cmp);
    let key = f64::from(whole(random, -62, 62)) / 2.0;
    let mut expected = keys.to_vec();
    expected.insert(keys.partition_point(|&other| other < key), key);
    let mut carry = simd.splat_key(f64::NEG_INFINITY);
    for block in keys.as_chunks_mut().0 {
        carry = simd.merge_key(block, carry, simd.splat_key(key));
    }
    assert_eq!(keys, expected[..24]);
    results.add("merge_key", &keys);
}

#[inline(always)]
fn all_primitives<S: Simd>(simd: S, seed: u64) -> Results {
    let (mut random, mut results) = (Random::new(seed), Results::default());
    float_primitives(simd, &mut random, &mut results);
    integer_primitives(simd, &mut random, &mut results);
    key_primitives(simd, &mut random, &mut results);
    results
}

#[test]
fn primitives_match_the_portable_twin() {
    for kernels in Kernels::available() {
        for seed in 0..500 {
            let (found, expected) =
                (with_simd!(kernels, simd => all_primitives(simd, seed)), all_primitives(Portable, seed));
            for (found, expected) in found.0.iter().zip(&expected.0) {
                assert_eq!(found, expected, "{}, seed {seed}", kernels.name());
            }
        }
    }
}

/// A random row of values up to `size`, where the encoding has a choice: its bytes and its values.
fn stored_row(random: &mut Random, encoding: Encoding, dim: usize, size: f32) -> (Vec<u8>, Vec<f32>) {
    let (mut bytes, [step, middle]) = (Vec::new(), [size / 200.0, size / 4.0]);
    let mut value = || {
        let (float, byte) = (size * random.signed_unit(), whole(random, -128, 127) as i8);
        let (half, brain) =
            (half::f16::from_f32(float.clamp(-65_504.0, 65_504.0)), half::bf16::from_f32(float));
        let (stored, value) = match encoding {
            Encoding::Plain(Element::F32) => (float.as_bytes(), float),
            Encoding::Plain(Element::F16) => (half.as_bytes(), half.to_f32_const()),
            Encoding::Plain(Element::Bf16) => (brain.as_bytes(), brain.to_f32()),
            Encoding::Plain(Element::U8) => (byte.as_bytes(), f32::from(byte as u8)),
            Encoding::Plain(Element::I8) => (byte.as_bytes(), f32::from(byte)),
            _ => (byte.as_bytes(), f32::from(byte) * step + middle),
        };
        bytes.extend(stored);
        value
    };
    let values = (0..dim).map(|_| value()).collect();
    if encoding == Encoding::ScaledI8 {
        bytes.extend([step, middle].as_bytes());
    }
    (bytes, values)
}

fn check_distances(kernels: Kernels, query: &[f32], encoding: Encoding, bytes: &[u8], row: &[f32]) {
    let (lengths, apart) = ((dot(query, query) * dot(row, row)).sqrt(), squared_distance(query, row).sqrt());
    let cosine = if lengths == 0.0 { 0.0 } else { dot(query, row) / lengths };
    for (metric, expected, size) in [
        (Metric::L2, apart, apart),
        (Metric::Cosine, 1.0 - cosine, 1.0),
        (Metric::InnerProduct, -dot(query, row), lengths),
    ] {
        let found = kernels.distance(&ExactQuery::new(kernels, query, metric), encoding, bytes, &[]);
        let tolerance = size * f64::from(f32::EPSILON) * (3.0 + (row.len() as f64).sqrt() / 2.0);
        assert_near(found, expected, tolerance, (kernels, metric, encoding, row.len(), query[0], row[0]));
    }
}

#[test]
fn rows_decode_exactly_and_distances_match_the_model() {
    let plain = [Element::F32, Element::F16, Element::Bf16, Element::U8, Element::I8].map(Encoding::Plain);
    let sizes = [
        (1.0, 1.0),
        (0.0, 1.0),
        (1.0, 0.0),
        (1e18, 1e18),
        (3e38, 3e38),
        (1e-20, 1e-20),
        (1e-42, 1e-6),
        (1e25, 1e-25),
    ];
    for kernels in Kernels::available() {
        let mut random = Random::new(1);
        for encoding in plain.into_iter().chain([Encoding::ScaledI8]) {
            for dim in (1..=66).chain([79, 80, 127, 128, 129, 300, 4099]) {
                for (query_size, row_size) in sizes {
                    let (bytes, row) = stored_row(&mut random, encoding, dim, row_size);
                    let mut decoded = vec![f32::NAN; dim];
                    kernels.decode(encoding, &bytes, &mut decoded);
                    assert_eq!(decoded.as_bytes(), row.as_bytes(), "{kernels:?}, {encoding:?}, {dim}");
                    let query: Vec<f32> = (0..dim).map(|_| query_size * random.signed_unit()).collect();
                    check_distances(kernels, &query, encoding, &bytes, &row);
                    for metric in [Metric::L2, Metric::Cosine].into_iter().filter(|_| dot(&row, &row) > 0.0) {
                        let itself = kernels.distance(
                            &ExactQuery::new(kernels, &row, metric),
                            encoding,
                            &bytes,
                            &bytes,
                        );
                        assert_eq!(itself, 0.0, "{kernels:?}, {metric}, {encoding:?}, {dim}, {row_size:e}");
                    }
                }
            }
        }
    }
}

/// Projects `rows` together and alone, by a matrix whose weights `weight` draws.
fn check_projection(rows: &[Vec<f32>], planes: usize, mut weight: impl FnMut() -> i8) {
    let (dim, outputs) = (rows[0].len(), 64 * planes);
    let matrix: Vec<Vec<f32>> = (0..outputs).map(|_| (0..dim).map(|_| weight().into()).collect()).collect();
    let mut weights = vec![[0; 32]; outputs / 16 * dim.div_ceil(2)];
    for (output, row) in matrix.iter().enumerate() {
        for (input, &weight) in row.iter().enumerate() {
            weights[output / 16 * dim.div_ceil(2) + input / 2][output % 16 * 2 + input % 2] =
                weight as i8 as u8;
        }
    }
    let scales = padded(&(1..=outputs).map(|output| output as f32 / 4096.0).collect::<Vec<_>>());
    let map = Projection { dim, weights: &weights, scales: &scales };
    for kernels in Kernels::available() {
        let mut buffer = ProjectionBuffer::default();
        let mut project = |rows: &[Vec<f32>]| {
            let mut out = vec![[[f32::NAN; 16]; 4]; rows.len() * planes];
            kernels.project(
                map,
                &rows.iter().flat_map(|row| padded(row)).collect::<Vec<_>>(),
                &mut out,
                &mut buffer,
            );
            out
        };
        for (row, projected) in rows.iter().zip(project(rows).chunks(planes)) {
            assert_eq!(project(std::slice::from_ref(row)), projected, "{kernels:?}, {dim}");
            // Each value is rounded to a step of about a 32,000th of the row's length.
            let half_step = dot(row, row).sqrt().max(1e-15) / 60_000.0;
            for ((&found, weights), &scale) in
                as_values(projected).iter().zip(&matrix).zip(as_values(&scales))
            {
                let (scale, reach) =
                    (f64::from(scale), weights.iter().map(|weight| f64::from(weight.abs())).sum::<f64>());
                assert_near(found, scale * dot(weights, row), scale * reach * half_step, (kernels, dim));
            }
        }
    }
}

#[test]
fn projections_match_the_model() {
    let mut random = Random::new(2);
    for (dim, planes) in [(1, 1), (2, 2), (15, 1), (33, 3), (64, 1), (65, 5), (301, 2)] {
        let row = |size: f32| (0..dim).map(|_| size * random.signed_unit()).collect();
        let rows = [1.0, 0.0, 6e10, 1e-12, 1e-30, 1.0, 30.0].map(row);
        check_projection(&rows, planes, || whole(&mut random, -127, 127) as i8);
    }
}

#[test]
fn the_largest_projection_does_not_overflow() {
    check_projection(&[1.0, -6e10].map(|value| vec![value; crate::MAX_DIM]), 1, || 127);
}

/// Rows that points hold exactly, around `origin`: whole multiples of a step, of which the largest is 31.
#[test]
fn rounded_products_stay_within_their_tolerance() {
    let mut random = Random::new(11);
    for (kernels, dim) in
        Kernels::available().flat_map(|kernels| [1, 7, 64, 129, 4096].map(|dim| (kernels, dim)))
    {
        // Equal values all round the same way, which is the worst case.
        let mut vector = |row: usize| -> Vec<f32> {
            (0..dim)
                .map(|_| if row < 2 { 0.37 } else { whole(&mut random, -99, 99) as f32 * row as f32 })
                .collect()
        };
        let rows: Vec<Vec<f32>> = (0..37).map(&mut vector).collect();
        let (mut queries, mut panel, mut keys) =
            (ShortVectors::default(), Panel::default(), Default::default());
        rows[1..8].iter().for_each(|row| queries.push(kernels, &padded(row)));
        panel.resize(rows.len(), dim);
        rows.iter().enumerate().for_each(|(place, row)| panel.set(kernels, place, &padded(row)));
        kernels.product_keys((&queries, 0), &panel, &[[0.0; 16]; 3], &mut keys);
        for (query, keys) in rows[1..8].iter().zip(&keys) {
            for (row, &key) in rows.iter().zip(keys.as_flattened()) {
                let tolerance = product_tolerance(dim) * (dot(query, query) + dot(row, row));
                assert_near(key, -2.0 * dot(query, row), tolerance, (kernels, dim));
            }
        }
    }
}

#[test]
fn keys_are_selected_between_their_bounds() {
    let mut random = Random::new(12);
    for kernels in Kernels::available() {
        let mut keys: Vec<[f32; 16]> = (0..9).map(|_| halves(&mut random, -50, 50)).collect();
        let least = kernels.some_least_key(&keys, 10).unwrap();
        assert!((10..40).contains(&keys.as_flattened().iter().filter(|&&key| key <= least).count()));
        assert_eq!(kernels.some_least_key(&keys[..1], 17), None);
        keys[8][3] = f32::NAN;
        for [floor, limit] in [[-3.5, 7.0], [f32::NAN, 0.0], [49.5, f32::NAN]] {
            let mut found = Vec::new();
            kernels.select(&keys, [floor, limit], &mut found);
            let is_out = |key: f32| key <= floor || key > limit;
            assert!(
                found.into_iter().eq((0..144).filter(|&place| !is_out(keys.as_flattened()[place as usize])))
            );
        }
    }
}

fn rows_on_grids(random: &mut Random, origin: &[f32], count: usize) -> Vec<Vec<f32>> {
    let row = |row: usize| {
        // The first rows make the largest sums that there are.
        let ((least, greatest), step) =
            ([(31, 31), (-31, -31), (-31, 31)][row.min(2)], [1.0, 0.25, 2.0][row % 3]);
        let mut row: Vec<f32> =
            origin.iter().map(|origin| origin + step * whole(random, least, greatest) as f32).collect();
        row[0] = origin[0] + step * greatest as f32;
        row
    };
    (0..count).map(row).collect()
}

#[test]
fn point_distances_match_the_model() {
    for kernels in Kernels::available() {
        let mut random = Random::new(3);
        for (planes, count) in [(1, 1), (1, 21), (2, 8), (8, 5), (9, 19), (16, 3)] {
            let origin: Vec<f32> = (0..64 * planes).map(|_| whole(&mut random, -99, 99) as f32).collect();
            let (rows, mut points) = (rows_on_grids(&mut random, &origin, count), Points::new(planes));
            rows.iter().for_each(|row| points.push(kernels, &padded(row), &padded(&origin)));
            let tolerance = 1e-6 * rows.iter().map(|row| squared_distance(row, &origin)).fold(0.0, f64::max);
            let (indices, mut distances): (Vec<u32>, _) = ((0..count as u32).rev().collect(), Vec::new());
            for (from, row) in rows.iter().enumerate() {
                kernels.point_distances(points.view().get(from), points.view(), &indices, &mut distances);
                assert_eq!(distances.len(), count);
                for (&found, other) in distances.iter().zip(rows.iter().rev()) {
                    assert_near(found, squared_distance(row, other), tolerance, (kernels, planes, from));
                }
            }
            // Seen from itself a point is zero, and from the first row it is at most a rounding away.
            let mut moved = Points::new(planes);
            for row in [&rows[count - 1], &rows[0]] {
                moved.push_moved(kernels, points.view().get(count - 1), &padded(&origin), &padded(row));
                let (found, expected) = (
                    moved.view().scales.last().unwrap().squared_norm,
                    squared_distance(row, &rows[count - 1]),
                );
                assert_near(found, expected, 0.02 * expected, (kernels, planes));
            }
            check_stripe_minima(kernels, points.view(), &rows, tolerance);
        }
    }
}

fn check_stripe_minima(kernels: Kernels, points: PointsRef, rows: &[Vec<f32>], tolerance: f64) {
    let (mut probes, lengths): (_, Vec<f32>) =
        (Probes::new(points.planes), (1..=rows.len()).map(|at| at as f32 / 32.0).collect());
    probes.fill(kernels, points);
    for stripes in [1, 4, rows.len()].into_iter().filter(|&stripes| stripes <= rows.len()) {
        let (mut nearest, mut answers) = (vec![[0.0; 16]; stripes], vec![[0.0; 16]; stripes]);
        kernels.stripe_minima(&probes, points, &mut nearest, Some((&lengths, &mut answers)));
        for (lane, probe) in rows.iter().take(16).enumerate() {
            let distance = |target: usize| squared_distance(probe, &rows[target]);
            let product = |target: usize| f64::from(lengths[target]) * (distance(target) / 2.0 - 1.0);
            for (minima, key) in [(&nearest, &distance as &dyn Fn(usize) -> f64), (&answers, &product)] {
                for (stripe, minima) in minima.iter().enumerate() {
                    let least = (stripe..rows.len()).step_by(stripes).map(key).fold(f64::INFINITY, f64::min);
                    // The tag takes the place of the last bits.
                    let tolerance = tolerance + least.abs() * f64::from(TAG_MASK as f32 * f32::EPSILON);
                    let (target, context) =
                        (untag(minima[lane]), (kernels, points.planes, stripes, stripe, lane));
                    assert_near(minima[lane], least, tolerance, context);
                    assert_near(key(target), least, 2.0 * tolerance, context);
                    assert_eq!(target % stripes, stripe, "{context:?}");
                }
            }
        }
    }
}

/// A line must hold the nearest levels to a residual, all at one scale that is near the residual's length.
fn check_encoding(kernels: Kernels, book: &Codebook, residual: &[f32]) {
    let length = dot(residual, residual).sqrt();
    let (line, found) = kernels.encode(book, &padded(residual), length as f32);
    let (mut gains, mut expected, mut shift) = (0.5..2.0f64, 0.0, 0);
    for ((bits, plane), &step) in book.kind.plane_bits().iter().zip(residual.chunks(64)).zip(book.steps) {
        let top = (1u8 << bits) - 1;
        for (byte, &value) in line.0.iter().zip(plane).filter(|(_, value)| **value != 0.0) {
            let level = byte >> shift & top;
            let centred = f64::from(level) - f64::from(top) / 2.0;
            expected += centred * f64::from(step) * f64::from(value);
            // The gains at which this value rounds to this level.
            let low = if level == 0 { f64::NEG_INFINITY } else { centred - 0.501 };
            let high = if level == top { f64::INFINITY } else { centred + 0.501 };
            let [a, b] = [low, high].map(|end| end * f64::from(step) * length / f64::from(value));
            gains = gains.start.max(a.min(b))..gains.end.min(a.max(b));
        }
        shift += bits;
    }
    assert!(!gains.is_empty(), "{kernels:?}, {:?}, length {length:e}: no scale gives {line:?}", book.kind);
    assert_near(found, expected, 1e-5 * expected, (kernels, book.kind, length));
}

#[test]
fn lines_hold_the_nearest_levels() {
    for kernels in Kernels::available() {
        let mut random = Random::new(4);
        for &kind in LineKind::ALL {
            let step = |bits: &u8| 0.5 / f32::from(1u8 << bits) / (kind.planes() as f32).sqrt();
            let steps: Vec<f32> = kind.plane_bits().iter().map(step).collect();
            let book = Codebook::of_lines(&[kind], &steps, &[])[0];
            for size in [1.0, 0.0, 1e-15, 1e10] {
                let value =
                    |at: usize| if at % 64 < Tail::OFFSET { size * random.signed_unit() } else { 0.0 };
                let mut residual: Vec<f32> = (0..64 * kind.planes()).map(value).collect();
                check_encoding(kernels, &book, &residual);
                // One value far beyond the highest level must not spill into its neighbours' bits.
                residual[3] = 1000.0 * size;
                check_encoding(kernels, &book, &residual);
            }
        }
    }
}
