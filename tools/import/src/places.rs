//! Where in its file each row was, for messages that come after the row has been read.

use annfile::Error;
use anyhow::anyhow;

#[derive(Clone)]
pub(crate) struct Places {
    /// What messages call the file.
    pub name: String,
    pub rows: u64,
    /// The row and line at which each run of rows on successive lines begins. A binary file has none.
    runs: Vec<(u64, u64)>,
}

impl Places {
    pub fn new(name: String) -> Self {
        Places { name, rows: 0, runs: Vec::new() }
    }

    pub fn record(&mut self, rows: usize, lines: &[u64]) {
        for (row, &line) in (self.rows..).zip(lines) {
            if self.line_of(row) != Some(line) {
                self.runs.push((row, line));
            }
        }
        self.rows += rows as u64;
    }

    pub fn line_of(&self, row: u64) -> Option<u64> {
        let run = match self.runs.last() {
            Some(last) if last.0 <= row => last,
            _ => self.runs[..self.runs.partition_point(|&(first, _)| first <= row)].last()?,
        };
        Some(run.1 + (row - run.0))
    }

    /// Such as "line 5" or "row 3".
    pub fn within(&self, row: u64) -> String {
        self.line_of(row).map_or_else(|| format!("row {row}"), |line| format!("line {line}"))
    }

    /// The same after the file's name.
    pub fn of(&self, row: u64) -> String {
        format!("{}: {}", self.name, self.within(row))
    }
}

/// Restates the library's complaint about a value of a vector, with the place that `place_of` gives for
/// the library's row. Other errors pass unchanged.
pub(crate) fn locate_bad_value(error: anyhow::Error, place_of: impl Fn(u64) -> String) -> anyhow::Error {
    let (row, column, cause) = match error.downcast_ref() {
        Some(&Error::NotFinite { row, column, .. }) => {
            (row, column, "the value is NaN or infinite".to_owned())
        }
        Some(&Error::OutOfRange { row, column, .. }) => {
            (row, column, "the value is too large for --store f16".to_owned())
        }
        Some(&Error::Inexact { row, column, value, element, .. }) => {
            (row, column, format!("an index of {element} cannot hold {value:?} exactly"))
        }
        _ => return error,
    };
    anyhow!("{}, column {column}: {cause}", place_of(row))
}
