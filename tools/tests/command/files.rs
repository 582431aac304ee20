//! Input files, written byte by byte so that they owe nothing to the readers under test.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// Three rows at distances 0, 5 and 10 from the origin.
pub const TRIANGLES: [f32; 6] = [0.0, 0.0, 3.0, 4.0, 6.0, 8.0];

/// No narrower type holds these, so they are stored as they are.
pub const FRACTIONS: [f32; 6] = [0.1, 0.2, 0.3, 0.4, 0.6, 0.7];

/// Whole numbers from 0 to 99, which every type holds exactly.
pub fn whole_numbers(count: usize, seed: u64) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| (random.next_u64() % 100) as f32).collect()
}

pub fn encode<T: Copy, const N: usize>(values: &[T], to_bytes: impl Fn(T) -> [u8; N]) -> Vec<u8> {
    values.iter().flat_map(|&value| to_bytes(value)).collect()
}

pub fn npy_with_header(header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), b"\n", data].concat()
}

pub fn npy(descr: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    npy_with_header(&format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"), data)
}

pub fn npy_f32(values: &[f32], dim: usize) -> Vec<u8> {
    npy("<f4", &[values.len() / dim, dim], &encode(values, f32::to_le_bytes))
}

/// Big-endian too, so that both conversions are tried together.
pub fn npy_fortran(values: &[f32], dim: usize) -> Vec<u8> {
    let by_columns: Vec<f32> =
        (0..dim).flat_map(|column| values[column..].iter().step_by(dim).copied()).collect();
    let header =
        format!("{{'descr': '>f4', 'fortran_order': True, 'shape': ({}, {dim})}}", values.len() / dim);
    npy_with_header(&header, &encode(&by_columns, f32::to_be_bytes))
}

pub fn vecs(data: &[u8], dim: usize, number_bytes: usize) -> Vec<u8> {
    data.chunks(dim * number_bytes).flat_map(|row| [&(dim as i32).to_le_bytes(), row].concat()).collect()
}

pub fn fvecs(values: &[f32], dim: usize) -> Vec<u8> {
    vecs(&encode(values, f32::to_le_bytes), dim, 4)
}

pub fn bin(rows: usize, dim: usize, data: &[u8]) -> Vec<u8> {
    [&(rows as u32).to_le_bytes(), &(dim as u32).to_le_bytes(), data].concat()
}

/// The shape and the ids of a matrix that the command wrote.
pub fn read_id_matrix(bytes: &[u8]) -> (Vec<u64>, Vec<i64>) {
    let file = npyz::NpyFile::new(bytes).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

/// In two members, as parallel compressors and `cat` make them.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let (first, second) = bytes.split_at(bytes.len() / 3);
    let mut file = Vec::new();
    for member in [first, second] {
        std::io::copy(&mut flate2::read::GzEncoder::new(member, flate2::Compression::fast()), &mut file)
            .unwrap();
    }
    file
}
