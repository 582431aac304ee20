//! Marking rows of a segment as deleted, and writing the marks.
//!
//! New marks go to a short list, so that one delete writes little. A full list is folded into a new bitmap.

use super::sections::write_loose_section;
use crate::error::Result;
use crate::format::{BLOCK_BYTES, Deletes, SectionKind, SegmentEntry};
use crate::segment::Deleted;
use crate::storage::{Buffer, Output, Scratch};
use std::sync::Arc;
use zerocopy::IntoBytes;

/// A list this long fills one block.
const MOST_LISTED: usize = BLOCK_BYTES / 4;

/// A segment's deleted rows, with those of a commit in the making.
pub(crate) struct DeleteMarks {
    committed: Arc<Deleted>,
    segment_rows: usize,
    pub rows: usize,
    /// Takes the place of the committed list.
    list: Vec<u32>,
    /// Takes the place of the committed bitmap.
    bitmap: Option<Buffer<u8>>,
}

impl DeleteMarks {
    pub fn new(entry: &SegmentEntry, committed: &Arc<Deleted>) -> Result<DeleteMarks> {
        let list = committed.list()?.to_vec();
        Ok(DeleteMarks {
            committed: committed.clone(),
            segment_rows: entry.rows,
            rows: committed.rows(),
            list,
            bitmap: None,
        })
    }

    pub fn contains(&self, row: u32) -> Result<bool> {
        let is_set = |bitmap: &Buffer<u8>| Deletes::is_set(bitmap, row as usize);
        Ok(self.bitmap.as_ref().is_some_and(is_set)
            || self.list.binary_search(&row).is_ok()
            || self.committed.contains(row)?)
    }

    /// Marks a live row.
    pub fn insert(&mut self, row: u32, scratch: &Scratch) -> Result<()> {
        // A count that is too low can only come from a crafted file, and must not pass the number of rows.
        self.rows = self.segment_rows.min(self.rows + 1);
        self.list.insert(self.list.partition_point(|&other| other < row), row);
        if self.bitmap.is_some() || self.list.len() > MOST_LISTED.min(self.segment_rows / 32) {
            self.fold_list(scratch)?;
        }
        Ok(())
    }

    /// Makes the marks independent of the file that they came from.
    pub fn fold_list(&mut self, scratch: &Scratch) -> Result<()> {
        let bitmap = match &mut self.bitmap {
            Some(bitmap) => bitmap,
            none => {
                let (mut copy, committed) =
                    (scratch.buffer(self.segment_rows.div_ceil(8))?, self.committed.bitmap()?);
                copy[..committed.len()].copy_from_slice(committed);
                none.insert(copy)
            }
        };
        for row in self.list.drain(..).filter(|&row| (row as usize) < self.segment_rows) {
            bitmap[row as usize / 8] |= 1 << (row % 8);
        }
        Ok(())
    }

    /// Appends what has changed since `committed`.
    pub fn write(&self, committed: &Deletes, output: &mut Output) -> Result<Deletes> {
        let bitmap = self
            .bitmap
            .as_ref()
            .map(|bitmap| write_loose_section(SectionKind::DeletedBitmap, bitmap, output));
        let bitmap = bitmap.transpose()?.or_else(|| committed.bitmap.clone());
        let list = (!self.list.is_empty())
            .then(|| write_loose_section(SectionKind::DeletedList, self.list.as_bytes(), output));
        Ok(Deletes { rows: self.rows, bitmap, list: list.transpose()? })
    }
}
