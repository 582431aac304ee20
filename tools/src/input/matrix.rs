//! What every format is opened as: rows of numbers of one type, read in order.

use std::ops::Range;

use annfile::MAX_DIM;
use anyhow::{Result, ensure};

use super::scalar::Scalar;

/// What the numbers are for, which settles the shapes that a format could take in two ways.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Vectors,
    Queries,
    Ids,
    Truth,
}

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
    /// Fills `buffer` with those of the rows that exist, little-endian and row after row.
    /// Each call starts where the one before ended.
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()>;
}

pub struct Matrix {
    pub shape: RowShape,
    /// Known when a header or the file's size tells it.
    pub expected_rows: Option<u64>,
    rows_read: u64,
    body: Box<dyn Body>,
    batch: Vec<u8>,
}

impl Matrix {
    pub fn new(shape: RowShape, expected_rows: Option<u64>, body: Box<dyn Body>) -> Self {
        Matrix { shape, expected_rows, rows_read: 0, body, batch: Vec::new() }
    }

    /// Reads the next batch and returns its number of rows, which is below `max_rows` only at the end.
    pub fn read(&mut self, max_rows: usize) -> Result<usize> {
        self.body.read(self.rows_read..self.rows_read + max_rows as u64, &mut self.batch)?;
        let rows = self.batch.len() / self.shape.bytes();
        self.rows_read += rows as u64;
        Ok(rows)
    }

    pub fn batch(&self) -> &[u8] {
        &self.batch
    }

    /// The row of the file at which the batch begins.
    pub fn batch_start(&self) -> u64 {
        self.rows_read - (self.batch.len() / self.shape.bytes()) as u64
    }
}
