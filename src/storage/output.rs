//! Writing a new index file from front to back.

use super::publish::NewFile;
use super::{Mapping, read_at, read_pending, write_at};
use crate::error::{During, Result};
use crate::format::{Commit, Manifest, PREAMBLE_BYTES, preamble};
use std::path::Path;

/// Writes end on multiples of this, which lets the page cache hold the file in huge pages.
const WRITE_BYTES: usize = 2 << 20;

pub(crate) struct Output {
    new: NewFile,
    /// The bytes from `written` on.
    pending: Vec<u8>,
    written: usize,
}

impl Output {
    pub fn create(path: &Path, overwrite: bool) -> Result<Output> {
        let mut output = Output { new: NewFile::create(path, overwrite)?, pending: Vec::new(), written: 0 };
        output.pad_to(PREAMBLE_BYTES)?;
        Ok(output)
    }

    pub fn folder(&self) -> &Path {
        self.new.folder()
    }

    pub fn position(&self) -> usize {
        self.written + self.pending.len()
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min(WRITE_BYTES - self.position() % WRITE_BYTES));
            self.pending.extend_from_slice(part);
            if self.position().is_multiple_of(WRITE_BYTES) {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Writes zeros up to `position`.
    pub fn pad_to(&mut self, position: usize) -> Result<()> {
        self.write(&vec![0; position - self.position()])
    }

    fn flush(&mut self) -> Result<()> {
        write_at(&self.new.file, &self.pending, self.written as u64).during("write", &self.new.path)?;
        self.written += self.pending.len();
        self.pending.clear();
        Ok(())
    }

    /// Reads back bytes that were written.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let flushed = read_pending(&self.pending, self.written, offset, bytes);
        read_at(&self.new.file, flushed, offset as u64).during("read back", &self.new.path)
    }

    /// Maps all that was written so far.
    pub fn map(&mut self) -> Result<Mapping> {
        self.flush()?;
        self.new
            .file
            .try_clone()
            .and_then(|file| Mapping::new(file, self.written))
            .during("map", &self.new.path)
    }

    /// Makes `manifest` the file's first commit, and publishes the file.
    pub fn publish(mut self, manifest: &Manifest) -> Result<Mapping> {
        let manifest = manifest.encode(1);
        let commit = Commit::new(1, self.position() as u64, &manifest);
        self.write(&manifest)?;
        self.flush()?;
        write_at(&self.new.file, &preamble(&commit), 0).during("write", &self.new.path)?;
        let mapping = self.map()?;
        self.new.publish()?;
        Ok(mapping)
    }
}
