//! Parsed rows that wait in a scratch file until the types of their columns are known.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::SpooledTempFile;

use super::part::Part;

/// A spool up to this size needs no file.
const BYTES_IN_MEMORY: usize = 1 << 20;

/// A part, with the place in the whole file's columns for each of its slots. None keeps the slots.
pub type PlacedPart = (Part, Option<Vec<usize>>);

struct Entry {
    rows: usize,
    vector_bytes: usize,
    cell_bytes: usize,
    places: Option<Vec<usize>>,
}

pub struct Spool {
    file: SpooledTempFile,
    folder: PathBuf,
    entries: Vec<Entry>,
}

impl Spool {
    pub fn new(folder: Option<PathBuf>) -> Self {
        let folder = folder.unwrap_or_else(std::env::temp_dir);
        Spool { file: tempfile::spooled_tempfile_in(BYTES_IN_MEMORY, &folder), folder, entries: Vec::new() }
    }

    pub fn push(&mut self, (part, places): PlacedPart) -> Result<()> {
        let written = self.file.write_all(&part.vectors).and_then(|()| self.file.write_all(&part.cells));
        written.with_context(|| format!("cannot write a scratch file in {}", self.folder.display()))?;
        let (vector_bytes, cell_bytes) = (part.vectors.len(), part.cells.len());
        self.entries.push(Entry { rows: part.rows, vector_bytes, cell_bytes, places });
        Ok(())
    }

    pub fn replay(mut self) -> Result<impl Iterator<Item = Result<PlacedPart>>> {
        self.file.rewind()?;
        Ok(self.entries.into_iter().map(move |entry| {
            let mut read = |count: usize| -> io::Result<Vec<u8>> {
                let mut bytes = vec![0; count];
                self.file.read_exact(&mut bytes).map(|()| bytes)
            };
            let (vectors, cells) = (read(entry.vector_bytes)?, read(entry.cell_bytes)?);
            Ok((Part { rows: entry.rows, vectors, cells, ..Part::default() }, entry.places))
        }))
    }
}
