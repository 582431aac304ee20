//! The ids of the rows that wait to become a segment, with a way to find and drop each.
//!
//! All of it lies in scratch arrays, so it need not fit in memory. Ascending ids need no hash table.

use crate::error::Result;
use crate::id::IdRef;
use crate::segment::InputIds;
use crate::sorted::first_where;
use crate::storage::{Growing, Lookup, Scratch};

#[derive(Default)]
pub(super) struct PendingIds {
    pub ids: InputIds,
    are_unordered: bool,
    /// 1 for a dropped row. It ends with the last such row.
    dropped: Growing<u8>,
    lookup: Lookup,
}

impl PendingIds {
    /// No live row may have `id`.
    pub fn push(&mut self, id: IdRef, scratch: &Scratch) -> Result<()> {
        self.are_unordered |= !self.is_above_all(id);
        self.ids.push(id, scratch)
    }

    fn is_above_all(&self, id: IdRef) -> bool {
        !self.are_unordered && self.ids.len().checked_sub(1).is_none_or(|last| self.ids.get(last) < id)
    }

    /// The live row that has `id`.
    pub fn find(&mut self, id: IdRef, scratch: &Scratch) -> Result<Option<usize>> {
        let newest = if self.are_unordered {
            self.lookup.find(id, self.ids.len(), |row| self.ids.get(row), scratch)?
        } else if self.is_above_all(id) {
            None
        } else {
            Some(first_where(0..self.ids.len(), |row| Ok(self.ids.get(row) >= id))?)
                .filter(|&row| self.ids.get(row) == id)
        };
        Ok(newest.filter(|&row| !self.is_dropped(row)))
    }

    pub fn drop_row(&mut self, row: usize, scratch: &Scratch) -> Result<()> {
        self.dropped.pad_to(row + 1, 0, scratch).map(|()| self.dropped[row] = 1)
    }

    pub fn has_dropped(&self) -> bool {
        !self.dropped.is_empty()
    }

    pub fn is_dropped(&self, row: usize) -> bool {
        self.dropped.get(row) == Some(&1)
    }

    /// Removes the dropped rows, and frees what only finding and dropping needs.
    pub fn settle(&mut self) {
        let dropped = std::mem::take(&mut self.dropped);
        if !dropped.is_empty() {
            self.ids.retain(|row| dropped.get(row) != Some(&1));
        }
        self.lookup = Lookup::default();
    }
}
