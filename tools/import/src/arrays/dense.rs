//! A block of numbers whose size a header has promised, stored by rows or by columns.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use anyhow::{Result, ensure};

use super::matrix::{Body, RowShape};
use crate::{Source, counted};

/// What a header says of the data after it.
#[derive(Clone, Copy)]
pub struct Promise {
    pub shape: RowShape,
    pub rows: u64,
}

impl Promise {
    /// Saturates, as no file is that long.
    pub fn bytes(self) -> u64 {
        self.rows.saturating_mul(self.shape.bytes() as u64)
    }

    fn check(self, found_bytes: u64) -> Result<()> {
        let promised =
            format!("{} of {} {}", counted(self.rows, "row"), self.shape.columns, self.shape.scalar);
        ensure!(
            found_bytes >= self.bytes(),
            "it is cropped: its header promises {promised}, but it holds data for only {}",
            counted(found_bytes / self.shape.bytes() as u64, "row")
        );
        ensure!(
            found_bytes == self.bytes(),
            "it has trailing bytes after the {promised} that its header gives"
        );
        Ok(())
    }

    /// How many of the wanted rows there are.
    pub fn count_within(self, rows: &Range<u64>) -> u64 {
        rows.end.min(self.rows) - rows.start
    }
}

pub struct ByRows {
    stream: Box<dyn Read>,
    promise: Promise,
    /// Bytes that may follow the rows, to be ignored.
    appendix_bytes: u64,
}

impl ByRows {
    pub fn new(
        known_bytes: Option<u64>,
        stream: impl Read + 'static,
        promise: Promise,
        appendix_bytes: u64,
    ) -> Result<Self> {
        let body = ByRows { stream: Box::new(stream), promise, appendix_bytes };
        if let Some(bytes) = known_bytes {
            body.check_length(bytes)?;
        }
        Ok(body)
    }

    fn check_length(&self, found_bytes: u64) -> Result<()> {
        if found_bytes.checked_sub(self.appendix_bytes) == Some(self.promise.bytes()) {
            return Ok(());
        }
        self.promise.check(found_bytes)
    }
}

impl Body for ByRows {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        let row_bytes = self.promise.shape.bytes() as u64;
        let wanted_bytes = self.promise.count_within(&rows) * row_bytes;
        self.stream.by_ref().take(wanted_bytes).read_to_end(buffer)?;
        // The length of a pipe shows only at its end.
        if (buffer.len() as u64) < wanted_bytes || rows.end >= self.promise.rows {
            let mut rest = self.stream.by_ref().take(self.appendix_bytes.saturating_add(1));
            let extra_bytes = std::io::copy(&mut rest, &mut std::io::sink())?;
            self.check_length(rows.start * row_bytes + buffer.len() as u64 + extra_bytes)?;
        }
        Ok(())
    }
}

/// Fortran order. A batch is gathered with one read from each column.
pub struct ByColumns {
    file: File,
    start: u64,
    promise: Promise,
}

impl ByColumns {
    pub fn new(source: Source, promise: Promise) -> Result<Self> {
        let mut file = source.into_file(promise.bytes().saturating_add(1))?;
        let start = file.stream_position()?;
        promise.check(file.metadata()?.len().saturating_sub(start))?;
        Ok(ByColumns { file, start, promise })
    }
}

impl Body for ByColumns {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        let shape = self.promise.shape;
        let number_bytes = shape.scalar.bytes;
        let count = self.promise.count_within(&rows) as usize;
        buffer.resize(count * shape.bytes(), 0);
        let mut numbers = vec![0; count * number_bytes];
        for column in 0..shape.columns {
            let numbers_before = column as u64 * self.promise.rows + rows.start;
            self.file.seek(SeekFrom::Start(self.start + numbers_before * number_bytes as u64))?;
            self.file.read_exact(&mut numbers)?;
            for (row, number) in
                buffer.chunks_exact_mut(shape.bytes()).zip(numbers.chunks_exact(number_bytes))
            {
                row[column * number_bytes..][..number_bytes].copy_from_slice(number);
            }
        }
        Ok(())
    }
}
