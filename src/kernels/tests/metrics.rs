//! Minkowski distances, and those of bits and of sparse rows, against their definitions.

use super::*;

const MINKOWSKI: [Metric; 7] = {
    use Metric::*;
    [L1, Lp(0.1), Lp(0.5), Lp(1.5), Lp(3.0), Lp(40.0), Lp(f32::INFINITY)]
};
const SIZES: [(f32, f32); 8] = [
    (1.0, 1.0),
    (0.0, 1.0),
    (0.0, 0.0),
    (1e18, 1e18),
    (3e38, 3e38),
    (1e-20, 1e-20),
    (1e-42, 1e-42),
    (1e25, 1e-25),
];

/// The distance, and the size that its rounding errors go by.
fn model(metric: Metric, a: &[f32], b: &[f32]) -> (f64, f64) {
    let pairs = || a.iter().zip(b).map(|(&a, &b)| (f64::from(a), f64::from(b)));
    let count =
        |holds: fn(bool, bool) -> bool| pairs().filter(|&(a, b)| holds(a != 0.0, b != 0.0)).count() as f64;
    let lengths = (dot(a, a) * dot(b, b)).sqrt();
    let distance = match metric {
        Metric::InnerProduct => return (-dot(a, b), lengths),
        Metric::Cosine => return (if lengths == 0.0 { 1.0 } else { 1.0 - dot(a, b) / lengths }, 1.0),
        Metric::Hamming => count(|a, b| a != b),
        Metric::Jaccard => count(|a, b| a != b) / count(|a, b| a || b).max(1.0),
        _ => {
            let largest = pairs().map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            let exponent = f64::from(metric.exponent().unwrap());
            let powers =
                pairs().filter(|(a, b)| a != b).map(|(a, b)| ((a - b).abs() / largest).powf(exponent));
            largest * powers.sum::<f64>().powf(exponent.recip())
        }
    };
    (distance, distance)
}

/// The distance is the model's within so many parts of its size, the same both ways, and zero from a row to itself.
fn check(metric: Metric, encoding: Encoding, rows: [(&[u8], &[f32]); 2], parts: f64) {
    let (expected, size) = model(metric, rows[0].1, rows[1].1);
    for kernels in Kernels::available() {
        let between = |from: usize, to: usize| {
            let query = OwnedQuery::of_row(kernels, encoding, rows[0].1.len(), rows[from].0);
            kernels.distance(&query.query(kernels, metric), encoding, rows[to].0, &[])
        };
        let context = (kernels, metric, encoding, rows[0].1.len(), rows[0].1[0], rows[1].1[0]);
        assert_near(between(0, 1), expected, parts * size, context);
        assert_eq!(between(0, 1), between(1, 0), "{context:?}");
        assert!(
            matches!(metric, Metric::InnerProduct | Metric::Cosine) || between(0, 0) == 0.0,
            "{context:?}"
        );
    }
}

fn check_encoded(metric: Metric, encoding: Encoding, [a, b]: [&[f32]; 2], parts: f64) {
    let (mut a_bytes, mut b_bytes) = (Vec::new(), Vec::new());
    encoding.encode(a, &mut a_bytes);
    encoding.encode(b, &mut b_bytes);
    check(metric, encoding, [(&a_bytes, a), (&b_bytes, b)], parts);
}

/// A root magnifies the error of its sum.
fn parts_for(metric: Metric) -> f64 {
    2e-6 / f64::from(metric.exponent().unwrap().min(1.0))
}

#[test]
fn minkowski_distances_match_the_model() {
    let plain = [Element::F32, Element::F16, Element::Bf16, Element::U8, Element::I8].map(Encoding::Plain);
    let mut random = Random::new(30);
    for encoding in plain.into_iter().chain([Encoding::ScaledI8]) {
        for dim in [1, 2, 15, 16, 17, 63, 64, 65, 130, 1000] {
            for (a_size, b_size) in SIZES {
                let [a, b] = [a_size, b_size].map(|size| stored_row(&mut random, encoding, dim, size));
                for metric in MINKOWSKI {
                    check(metric, encoding, [(&a.0, &a.1), (&b.0, &b.1)], parts_for(metric));
                }
            }
        }
    }
}

#[test]
fn a_minkowski_sum_follows_differences_that_grow_or_shrink() {
    let rising: Vec<f32> = (0..600).map(|at| 1.1f32.powi(at - 300)).collect();
    let falling: Vec<f32> = rising.iter().rev().copied().collect();
    for metric in MINKOWSKI {
        for row in [&rising, &falling] {
            check_encoded(metric, Encoding::Plain(Element::F32), [row, &[0.0; 600]], parts_for(metric));
        }
    }
}

#[test]
fn distances_of_bits_match_the_model() {
    let mut random = Random::new(31);
    for dim in (1..=137).chain([1000, crate::MAX_DIM]) {
        for tenths in [[5, 5], [0, 0], [0, 10], [1, 9]] {
            let [a, b] =
                tenths.map(|tenths| Vec::from_iter((0..dim).map(|_| f32::from(random.below(10) < tenths))));
            check_encoded(Metric::Hamming, Encoding::Bits, [&a, &b], 0.0);
            for metric in [Metric::Jaccard, Metric::Cosine] {
                check_encoded(metric, Encoding::Bits, [&a, &b], f32::EPSILON.into());
            }
        }
    }
}

#[test]
fn distances_of_sparse_rows_match_the_model() {
    let (mut random, others) = (
        Random::new(32),
        [Metric::L2, Metric::Cosine, Metric::InnerProduct, Metric::Hamming, Metric::Jaccard],
    );
    for dim in [1, 2, 9, 300] {
        for (a_size, b_size) in SIZES {
            for [a_tenths, b_tenths] in [[5, 5], [1, 10], [10, 10], [1, 1]] {
                let [a, b] = [(a_size, a_tenths), (b_size, b_tenths)].map(|(size, tenths)| {
                    Vec::from_iter(
                        (0..dim).map(|_| f32::from(random.below(10) < tenths) * size * random.signed_unit()),
                    )
                });
                for metric in MINKOWSKI.into_iter().chain(others) {
                    check_encoded(metric, Encoding::Sparse, [&a, &b], f32::EPSILON.into());
                }
            }
        }
    }
}
