//! What every array is opened as: rows of items of one type, read in order.

use std::ops::Range;

use annfile::MAX_DIM;
use anyhow::{Result, ensure};

use super::scalar::{Kind, Scalar};

#[derive(Clone, Copy)]
pub struct RowShape {
    pub scalar: Scalar,
    pub columns: usize,
}

impl RowShape {
    pub fn new(scalar: Scalar, columns: i128) -> Result<Self> {
        ensure!(
            (1..=MAX_DIM as i128).contains(&columns),
            "it gives the dimension as {columns}, but that must be from 1 to {MAX_DIM}"
        );
        Ok(RowShape { scalar, columns: columns as usize })
    }

    pub fn bytes(self) -> usize {
        self.columns * self.scalar.bytes
    }
}

/// The part of a file after its header.
pub trait Body {
    /// Fills the empty `buffer` with those of the rows that exist, little-endian and row after row.
    /// Each call starts where the one before ended.
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()>;
}

/// Turns the items of another body round.
pub struct BigEndian {
    pub body: Box<dyn Body>,
    pub scalar: Scalar,
}

impl Body for BigEndian {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        fn reverse<const N: usize>(buffer: &mut [u8]) {
            buffer.as_chunks_mut::<N>().0.iter_mut().for_each(|word| word.reverse());
        }
        self.body.read(rows, buffer)?;
        match (self.scalar.kind, self.scalar.bytes) {
            (Kind::Utf8, _) => {}
            (Kind::Utf32, _) | (_, 4) => reverse::<4>(buffer),
            (_, 2) => reverse::<2>(buffer),
            (_, 8) => reverse::<8>(buffer),
            _ => {}
        }
        Ok(())
    }
}

pub struct Matrix {
    pub shape: RowShape,
    /// Known when a header or the file's size tells it.
    pub expected_rows: Option<u64>,
    pub rows_read: u64,
    body: Box<dyn Body>,
}

impl Matrix {
    pub fn new(shape: RowShape, expected_rows: Option<u64>, body: Box<dyn Body>) -> Self {
        Matrix { shape, expected_rows, rows_read: 0, body }
    }

    /// Fills `buffer` with the next rows and returns their number, which is below `max_rows` only at the end.
    pub fn read(&mut self, max_rows: usize, buffer: &mut Vec<u8>) -> Result<usize> {
        buffer.clear();
        self.body.read(self.rows_read..self.rows_read + max_rows as u64, buffer)?;
        let rows = buffer.len() / self.shape.bytes();
        self.rows_read += rows as u64;
        Ok(rows)
    }
}
