//! Worked examples, invariants and brute force, for what no public interface can state.

mod hashers;
mod projections;
mod quantisers;

use super::*;
use crate::kernels::{EncodedRows, Entry};
use crate::method::{Projection, Quantizer};
use crate::metric::Metric;
use crate::random::Random;
use crate::vectors::{Element, MAX_SPARSE_DIM, Vectors};
use ndarray::Array2;
use zerocopy::IntoBytes;

const F32: Encoding = Encoding::Plain(Element::F32);

fn kernels() -> Kernels {
    Kernels::selected().unwrap()
}

fn seeded(seed: u64) -> Random {
    println!("seed {seed}");
    Random::new(seed)
}

/// Gaussian rows whose spread falls from each dimension to the next, with a third of the values zero.
fn cloud(rows: usize, dim: usize, seed: u64) -> Array2<f32> {
    let mut random = seeded(seed);
    let value = |(_, at)| random.gaussian() * f32::from(random.below(3) > 0) * 0.8_f32.powi(at as i32);
    Array2::from_shape_fn((rows, dim), value)
}

fn dense(rows: &Array2<f32>) -> Examples<'_> {
    let (dim, bytes) = (rows.ncols(), rows.as_slice().unwrap().as_bytes());
    let rows = bytes.chunks(4 * dim).collect();
    Examples { kernels: kernels(), encoding: F32, dim, metric: Metric::L2, rows, labels: Vec::new() }
}

/// The same rows, with their dimensions spread over a huge range.
fn scattered(rows: &Array2<f32>) -> EncodedRows {
    let indices = Vec::from_iter(rows.indexed_iter().map(|((_, at), _)| at as u32 * 50_000_000));
    let starts = Vec::from_iter((0..=rows.nrows()).map(|row| (row * rows.ncols()) as u64));
    let vectors = Vectors::sparse(&starts, &indices, rows.as_slice().unwrap(), MAX_SPARSE_DIM).unwrap();
    EncodedRows::of(kernels(), vectors, Encoding::Sparse).unwrap()
}

fn sparse(rows: &EncodedRows) -> Examples<'_> {
    let (rows, dim) = (rows.iter().collect(), MAX_SPARSE_DIM);
    Examples {
        kernels: kernels(),
        encoding: Encoding::Sparse,
        dim,
        metric: Metric::L2,
        rows,
        labels: Vec::new(),
    }
}

fn method(projection: Projection, quantizer: Quantizer, bits: usize) -> Method {
    let (projection, quantizer, bits) = (Some(projection), Some(quantizer), Some(bits));
    let method = Method { projection, quantizer, bits, tables: Some(1), ..Method::default() };
    method.checked(Element::Sparse, Metric::L2, MAX_SPARSE_DIM).unwrap()
}

fn train(examples: &Examples, method: Method) -> Result<Hasher> {
    Hasher::train(examples, &method, 7, &Watcher::default())
}

fn codes(hasher: &Hasher, examples: &Examples) -> Vec<u8> {
    let mut codes = vec![0xAA; examples.rows.len() * hasher.parts() * hasher.part_bytes()];
    hasher.encode(examples.kernels, examples.encoding, &examples.rows, 0..hasher.parts(), &mut codes);
    codes
}

#[track_caller]
fn assert_near(found: impl Into<f64>, expected: f64, tolerance: f64) {
    let found = found.into();
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}
