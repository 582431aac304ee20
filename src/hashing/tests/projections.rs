//! Each projection against its definition.

use super::*;
use crate::hashing::bre::{Descent, training_pairs};
use crate::hashing::components::Sample;
use crate::hashing::map::{HashedPlanes, MapKind, MinHash, gaussian};
use crate::hashing::projector::{centred, spectral_columns};
use ndarray::{Axis, array, s};
use std::f64::consts::PI;

/// The real columns of the first part.
fn columns(hasher: &Hasher, examples: &Examples) -> Array2<f32> {
    let mut input = hasher.space.place(examples.kernels, examples.encoding, &examples.rows);
    if let Some(features) = &hasher.features {
        input = Input::Dense(features.apply(examples.kernels, &input));
    }
    let projector = &hasher.parts[0].projector;
    projector.finish(&projector.map.apply(examples.kernels, &input))
}

fn share_of_equal_signs(values: &Array2<f32>) -> f64 {
    let equal = values.columns().into_iter().filter(|column| (column[0] > 0.0) == (column[1] > 0.0));
    equal.count() as f64 / values.ncols() as f64
}

#[track_caller]
fn assert_all_near(found: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    let size = expected.fold(0.0, |size: f32, value| size.max(value.abs()));
    assert!((found - expected).iter().all(|gap| gap.abs() <= tolerance * size), "{found} is not {expected}");
}

#[test]
fn random_planes_agree_as_often_as_the_angle_says() {
    for angle in [0.3_f32, 1.0, 2.5] {
        let (sin, cos) = angle.sin_cos();
        // The opposite rows keep the mean at zero.
        let rows = array![[1.0, 0.0], [cos, sin], [-1.0, 0.0], [-cos, -sin]];
        for examples in [dense(&rows), sparse(&scattered(&rows))] {
            let hasher = train(&examples, method(Projection::Lsh, Quantizer::Sbq, 4096)).unwrap();
            assert_near(
                share_of_equal_signs(&columns(&hasher, &examples)),
                1.0 - f64::from(angle) / PI,
                0.025,
            );
        }
    }
}

#[test]
fn hashed_weights_are_standard_and_uncorrelated() {
    let mut weights = Array2::zeros((200, 910));
    for (index, mut row) in (0..).zip(weights.rows_mut()) {
        HashedPlanes { seed: 3 }.project(
            kernels(),
            &[Entry { index, value: 1.0 }],
            row.as_slice_mut().unwrap(),
        );
    }
    assert_near(weights.mean().unwrap(), 0.0, 0.01);
    assert_near(weights.pow2().mean().unwrap(), 1.0, 0.01);
    assert_all_near(&(weights.dot(&weights.t()) / 910.0), &Array2::eye(200), 0.2);
    assert_all_near(&(weights.t().dot(&weights) / 200.0), &Array2::eye(910), 0.4);
}

#[test]
fn both_solvers_find_the_leading_eigenvectors() {
    let (rows, count) = (cloud(300, 40, 1), 5);
    let classes: Vec<u32> =
        rows.rows().into_iter().map(|row| u32::from(row[6] > 0.0) + u32::from(row[6] != 0.0)).collect();
    for labels in [&[][..], &classes] {
        let label = |row: usize| labels.get(row).copied().unwrap_or(0);
        let similar = Array2::from_shape_fn((300, 300), |(a, b)| match (label(a), label(b)) {
            (0, _) | (_, 0) => 0.0,
            (a, b) if a == b => 1.0,
            _ => -1.0,
        });
        let x = centred(rows.clone());
        let matrix = x.t().dot(&(similar + Array2::<f32>::eye(300))).dot(&x);
        let (_, eigenvalues, _) = crate::codes::eigenvectors(&matrix, count);
        let entries = (0..300).map(|row| Input::Dense(rows.clone()).entries(row).into_owned()).collect();
        for input in [Input::Dense(x.clone()), Input::Sparse(entries)] {
            let sample = Sample::new(kernels(), input, 40);
            let found = sample.directions(count, labels, &mut seeded(2), &Watcher::default()).unwrap();
            assert_all_near(&found.t().dot(&found), &Array2::eye(count), 1e-4);
            assert_all_near(&matrix.dot(&found), &(&found * &ndarray::arr1(&eigenvalues)), 1e-3);
            assert!(found.columns().into_iter().all(|w| w.iter().any(|a| w.iter().all(|b| *a >= b.abs()))));
            assert_eq!(found[(6, 0)].abs() > 0.5, !labels.is_empty());
        }
    }
}

#[test]
fn pcah_is_the_same_for_sparse_rows_and_for_ssh_without_labels() {
    let rows = cloud(300, 40, 3);
    let (pcah, entries) = (method(Projection::Pcah, Quantizer::Sbq, 6), scattered(&rows));
    let hasher = train(&dense(&rows), pcah).unwrap();
    assert_eq!(hasher, train(&dense(&rows), method(Projection::Ssh, Quantizer::Sbq, 6)).unwrap());
    let of_sparse = train(&sparse(&entries), pcah).unwrap();
    let expected = columns(&hasher, &dense(&rows)) / hasher.space.scale;
    assert_all_near(&(columns(&of_sparse, &sparse(&entries)) / of_sparse.space.scale), &expected, 1e-3);
    assert!(expected.mean_axis(Axis(0)).unwrap().iter().all(|mean| mean.abs() < 1e-5));
}

#[test]
fn itq_keeps_a_rotation_and_never_raises_its_loss() {
    let rows = centred(cloud(400, 12, 4));
    let loss = |rotation: &Array2<f32>| rows.dot(rotation).mapv(|y| f64::from(y.abs() - 1.0).powi(2)).sum();
    let mut rotation = itq::random_rotation(12, &mut seeded(5));
    let first = loss(&rotation);
    for _ in 0..50 {
        let before = loss(&rotation);
        rotation = itq::improve(rows.view(), rotation);
        assert!(loss(&rotation) <= before * (1.0 + 1e-5));
        assert_all_near(&rotation.t().dot(&rotation), &Array2::eye(12), 1e-4);
    }
    assert!(loss(&rotation) < 0.98 * first);
    assert_all_near(
        &itq::rotation(rows.view(), &mut seeded(5), &Watcher::default()).unwrap(),
        &rotation,
        1e-3,
    );
}

#[test]
fn spectral_hashing_keeps_the_slowest_waves() {
    let outputs = array![[-3.0, 1.0, 5.0], [7.0, 5.0, 5.0], [2.0, 2.0, 5.0]];
    let map = Map { outputs: 3, kind: MapKind::Same };
    let projector = Projector { map, has_waves: true, columns: spectral_columns(outputs.view(), 3) };
    assert_eq!(Vec::from_iter(projector.columns.iter().map(|column| column.output)), [0, 0, 1]);
    let expected = array![[1.0, 1.0, 1.0], [-1.0, 1.0, -1.0], [0.0, -1.0, 0.5_f32.sqrt()]];
    assert_all_near(&projector.finish(&outputs), &expected, 1e-5);
    let more_bits_than_dimensions = method(Projection::Sh, Quantizer::Sbq, 32);
    assert_eq!(train(&dense(&cloud(50, 3, 6)), more_bits_than_dimensions).unwrap().used_bits(0), 32);
}

#[test]
fn sikh_approximates_the_gaussian_kernel() {
    let rows = cloud(200, 6, 7) * 40.0;
    for examples in [dense(&rows), sparse(&scattered(&rows))] {
        let hasher = train(&examples, method(Projection::Sikh, Quantizer::Sbq, 4096)).unwrap();
        let shifts = ndarray::Array1::from_iter(hasher.parts[0].projector.columns.iter().map(|c| c.shift));
        assert_near(shifts.pow2().mean().unwrap(), 1.0 / 3.0, 0.02);
        let (waves, sigma) = (columns(&hasher, &examples) - shifts, examples.radius(Metric::L2, |d| d));
        for other in 1..20 {
            let squares = f64::from((&rows.row(0) - &rows.row(other)).pow2().sum());
            let estimate = 2.0 * waves.row(0).dot(&waves.row(other)) / 4096.0;
            assert_near(estimate, (-squares / (2.0 * sigma * sigma)).exp(), 0.06);
        }
    }
}

#[test]
fn bre_never_raises_its_loss_and_moves_to_the_best_weight() {
    let (rows, bits, mut random) = (cloud(80, 8, 8), 6, seeded(9));
    let pairs = training_pairs(&dense(&rows));
    assert_eq!(pairs.len(), 158 + 64);
    let mut descent = Descent::new(rows.dot(&rows.slice(s![..10, ..]).t()).view(), &pairs, bits, &mut random);
    let products = descent.products.clone();
    let loss = |weights: &Array2<f64>| -> f64 {
        let signs = products.dot(&weights.t()).mapv(|value| f64::from(value > 0.0));
        let hamming = |[a, b]: [u16; 2]| (&signs.row(a.into()) - &signs.row(b.into())).abs().sum();
        pairs.iter().map(|pair| (f64::from(pair.target) - hamming(pair.rows) / bits as f64).powi(2)).sum()
    };
    let first = loss(&descent.weights);
    for step in 0..60 {
        let (bit, anchor, mut other) = (step % bits, random.below(10), descent.weights.clone());
        descent.step(bit, anchor);
        let reached = loss(&descent.weights);
        for _ in 0..10 {
            assert!(reached <= loss(&other) + 1e-6);
            other[(bit, anchor)] = random.gaussian().into();
        }
    }
    assert!(loss(&descent.weights) < first);
}

#[test]
fn minhash_agrees_as_often_as_sets_overlap() {
    let set = |members: Range<u32>| Vec::from_iter(members.map(|index| Entry { index, value: 1.0 }));
    for (sets, similarity, collisions) in [([0..60, 40..100], 0.2, 0.050), ([0..75, 25..100], 0.5, 0.873)] {
        let sets = Input::Sparse(sets.map(set).to_vec());
        let (mut entries, mut collided, trials) = (0, 0, 600);
        for seed in 0..trials {
            let kind = MapKind::MinHash(MinHash { seed: crate::random::scramble(seed) });
            let signs = Map { outputs: 32 * 32, kind }.apply(kernels(), &sets).mapv(|value| value > 0.0);
            let equal =
                |width| signs.axis_chunks_iter(Axis(1), width).filter(|c| c.row(0) == c.row(1)).count();
            (entries, collided) = (entries + equal(8), collided + u32::from(equal(32) > 0));
        }
        assert_near(entries as f64 / (128.0 * trials as f64), similarity, 0.01);
        assert_near(f64::from(collided) / trials as f64, collisions, 0.04);
    }
    let map = Map { outputs: 12, kind: MapKind::MinHash(MinHash { seed: 1 }) };
    assert_eq!(map.apply(kernels(), &Input::Sparse(vec![Vec::new()])), Array2::<f32>::zeros((1, 12)));
}

#[test]
fn linear_maps_are_the_same_at_every_level_and_for_sparse_rows() {
    let mut random = seeded(10);
    for (rows, inputs, outputs) in [(1, 1, 1), (7, 33, 16), (9, 20, 90)] {
        let (rows, weights) = (cloud(rows, inputs, 11), gaussian(inputs, outputs, &mut random));
        let (map, input) = (Map::weighted(weights.view()), Input::Dense(rows.clone()));
        let expected = map.apply(kernels(), &input);
        assert_all_near(&expected, &rows.dot(&weights), 1e-5);
        let entries = Input::Sparse((0..rows.nrows()).map(|row| input.entries(row).into_owned()).collect());
        let planes = Map { outputs, kind: MapKind::Planes(HashedPlanes { seed: 1 }) };
        for level in Kernels::available() {
            assert!(map.apply(level, &input) == expected && map.apply(level, &entries) == expected);
            assert_eq!(planes.apply(level, &input), planes.apply(kernels(), &entries));
        }
    }
}

/// Files depend on these values, which were worked out from the specification.
#[test]
fn hashed_maps_give_the_specified_values() {
    let outputs = |kind, outputs, set: &[u32]| {
        let row = set.iter().map(|&index| Entry { index, value: 1.0 }).collect();
        Map { outputs, kind }.apply(kernels(), &Input::Sparse(vec![row])).row(0).to_vec()
    };
    let weights = [-73, 277, -34, -219].map(|sum| sum as f32 * 0.006_765_875);
    assert_eq!(outputs(MapKind::Planes(HashedPlanes { seed: 5 }), 4, &[4_000_000_000]), weights);
    let signature =
        [232, 189, 154, 155, 30, 139, 172, 137, 198, 32].map(|byte| (byte as f32 - 127.5) / 128.0);
    assert_eq!(outputs(MapKind::MinHash(MinHash { seed: 5 }), 10, &[3, 9, 70]), signature);
}
