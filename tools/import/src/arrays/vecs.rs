//! The .fvecs family: each row is a 32-bit dimension followed by its numbers.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::matrix::{Body, Matrix, RowShape};
use super::scalar::Scalar;
use crate::Source;

const PREFIX_BYTES: usize = size_of::<i32>();

pub fn open(source: Source, scalar: Scalar) -> Result<Matrix> {
    let dim = dimension_of(source.head()).context("it is cropped inside row 0")?;
    let shape = RowShape::new(scalar, dim.into())?;
    let record_bytes = PREFIX_BYTES + shape.bytes();
    let expected_rows = source.remaining_bytes().map(|bytes| bytes / record_bytes as u64);
    Ok(Matrix::new(shape, expected_rows, Box::new(Records { source, dim, record_bytes })))
}

fn dimension_of(record: &[u8]) -> Option<i32> {
    record.first_chunk().copied().map(i32::from_le_bytes)
}

struct Records {
    source: Source,
    dim: i32,
    record_bytes: usize,
}

impl Body for Records {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        self.source.read_up_to((rows.end - rows.start) * self.record_bytes as u64, buffer)?;
        let mut packed_bytes = 0;
        for (start, row) in (0..buffer.len()).step_by(self.record_bytes).zip(rows) {
            if let Some(dim) = dimension_of(&buffer[start..]) {
                ensure!(
                    dim == self.dim,
                    "row {row} has dimension {dim}, but the rows before it have {}",
                    self.dim
                );
            }
            let end = start + self.record_bytes;
            ensure!(end <= buffer.len(), "it is cropped inside row {row}");
            buffer.copy_within(start + PREFIX_BYTES..end, packed_bytes);
            packed_bytes += self.record_bytes - PREFIX_BYTES;
        }
        buffer.truncate(packed_bytes);
        Ok(())
    }
}
