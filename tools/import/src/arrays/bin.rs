//! The .fbin family: a 32-bit row count and dimension, then the rows.

use anyhow::{Result, bail};

use super::dense::{ByRows, Promise};
use super::matrix::{Matrix, RowShape};
use super::scalar::Scalar;
use crate::{Format, Purpose, Source};

pub fn open(mut source: Source, scalar: Scalar, purpose: Purpose) -> Result<Matrix> {
    let mut header = Vec::new();
    source.read_up_to(8, &mut header)?;
    let &[rows, columns] = header.as_chunks().0 else { bail!("it is cropped inside its header") };
    let shape = RowShape::new(scalar, u32::from_le_bytes(columns).into())?;
    let promise = Promise { shape, rows: u32::from_le_bytes(rows).into() };
    // Published ground truth often has as many f32 distances after its ids.
    let appendix_bytes = if purpose == Purpose::Truth { promise.bytes() } else { 0 };
    let body = ByRows::new(source.remaining_bytes(), source, promise, appendix_bytes)?;
    Ok(Matrix::new(shape, Some(promise.rows), Box::new(body)))
}

/// DiskANN names all of these .bin. Only a file of 4-byte numbers shows its type.
pub fn recognise(source: &Source) -> Option<Format> {
    let ([rows, columns], numbers) = source.head().as_chunks().0.split_first_chunk()?;
    let count = u64::from(u32::from_le_bytes(*rows)) * u64::from(u32::from_le_bytes(*columns));
    if count == 0 || Some(source.remaining_bytes()? - 8) != count.checked_mul(4) {
        return None;
    }
    // Integers of any usual size are subnormal or NaN when they are taken for floats.
    let is_float =
        |&bytes: &[u8; 4]| f32::from_le_bytes(bytes).is_normal() || f32::from_le_bytes(bytes) == 0.0;
    numbers.iter().all(is_float).then_some(Format::Fbin)
}
