//! The .fbin family: a 32-bit row count and dimension, then the rows.

use anyhow::{Result, bail};

use super::dense::{ByRows, Promise};
use super::matrix::{Matrix, Purpose, RowShape};
use super::scalar::Scalar;
use super::source::Source;

pub fn open(mut source: Source, scalar: Scalar, purpose: Purpose) -> Result<Matrix> {
    let mut header = Vec::new();
    source.read_up_to(8, &mut header)?;
    let &[rows, columns] = header.as_chunks().0 else { bail!("it is cropped inside its header") };
    let shape = RowShape::new(scalar, u32::from_le_bytes(columns).into())?;
    let promise = Promise { shape, rows: u32::from_le_bytes(rows).into() };
    // Published ground truth often has as many f32 distances after its ids.
    let appendix_bytes = if purpose == Purpose::Truth { promise.bytes() } else { 0 };
    Ok(Matrix::new(shape, Some(promise.rows), Box::new(ByRows::new(source, promise, appendix_bytes)?)))
}
