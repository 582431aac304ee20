//! The `--ids` file, read in batches: lines of text, or a 1-D .npy array.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::format::Format;
use super::id_lines::IdLines;
use super::matrix::{Matrix, Purpose};
use super::source::{self, Source};
use crate::output::{counted, say};

/// Ids at a time, when no vectors set the pace.
pub const ID_BATCH: usize = 1 << 16;

pub struct IdReader {
    name: String,
    origin: Origin,
    batch: Vec<u64>,
    count: u64,
}

enum Origin {
    Array(Matrix),
    Text(Box<IdLines>),
}

impl IdReader {
    pub fn open(path: &Path, scratch_folder: &Path) -> Result<Self> {
        let name = source::name_of(path);
        let open = || -> Result<_> {
            let source = Source::open(path, scratch_folder)?;
            Ok(match Format::recognise(path, &source) {
                Some(Format::Npy) => Origin::Array(open_integers(Format::Npy, source, Purpose::Ids)?),
                _ => Origin::Text(Box::new(IdLines::new(source))),
            })
        };
        Ok(IdReader { origin: open().context(name.clone())?, name, batch: Vec::new(), count: 0 })
    }

    /// The next `count` ids, or fewer at the end.
    pub fn read(&mut self, count: usize) -> Result<&[u64]> {
        self.batch.clear();
        match &mut self.origin {
            Origin::Array(matrix) => read_id_rows(matrix, count, 1, &mut self.batch).map(drop),
            Origin::Text(lines) => lines.read(count, &mut self.batch),
        }
        .with_context(|| self.name.clone())?;
        self.count += self.batch.len() as u64;
        Ok(&self.batch)
    }

    /// Reads to the end, and checks that there was one id for each row.
    pub fn check_count(&mut self, rows: u64) -> Result<()> {
        while !self.read(ID_BATCH)?.is_empty() {}
        if self.count == rows {
            return Ok(());
        }
        let hint = match &self.origin {
            Origin::Text(lines) => lines.explain_count(rows),
            Origin::Array(_) => None,
        };
        bail!(
            "{}: it holds {} for {} of vectors{}",
            self.name,
            counted(self.count, "id"),
            counted(rows, "row"),
            hint.map_or(String::new(), |hint| format!("; {hint}"))
        )
    }

    /// For ids without vectors, whose count cannot prove that a line of words was a heading.
    pub fn check_headings(&self) -> Result<()> {
        let Origin::Text(lines) = &self.origin else { return Ok(()) };
        for complaint in lines.headings() {
            ensure!(self.count > 0, "{}: {complaint}", self.name);
            say(&format!("warning: {}: {complaint}; it is taken for a heading", self.name));
        }
        Ok(())
    }

    pub fn repeated(&self, id: annfile::Id, first_row: u64, second_row: u64) -> anyhow::Error {
        anyhow!(
            "{}: {}: id {id} is repeated from {}",
            self.name,
            self.place(second_row),
            self.place(first_row)
        )
    }

    pub fn taken(&self, id: annfile::Id, row: u64) -> anyhow::Error {
        let (name, place) = (&self.name, self.place(row));
        anyhow!("{name}: {place}: id {id} is already in the index; pass --upsert to replace its row")
    }

    fn place(&self, row: u64) -> String {
        match &self.origin {
            Origin::Text(lines) => format!("line {}", lines.line_of(row)),
            Origin::Array(_) => format!("row {row}"),
        }
    }
}

pub(super) fn open_integers(format: Format, source: Source, purpose: Purpose) -> Result<Matrix> {
    let matrix = format.open(source, purpose)?;
    ensure!(matrix.shape.scalar.is_integer(), "ids must be integers, but it holds {}", matrix.shape.scalar);
    Ok(matrix)
}

/// Appends the first `columns` ids of each of the next rows, and returns the number of rows.
pub(super) fn read_id_rows(
    matrix: &mut Matrix,
    max_rows: usize,
    columns: usize,
    ids: &mut Vec<u64>,
) -> Result<usize> {
    let rows = matrix.read(max_rows)?;
    for (bytes, row) in matrix.batch().chunks_exact(matrix.shape.bytes()).zip(matrix.batch_start()..) {
        for id in matrix.shape.scalar.integers(bytes).take(columns) {
            ids.push(u64::try_from(id).map_err(|_| anyhow!("row {row}: id {id} is negative"))?);
        }
    }
    Ok(rows)
}
