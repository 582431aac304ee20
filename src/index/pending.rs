//! The ids of the rows that wait to become a segment, with a way to find and drop each.
//!
//! All of it lies in scratch arrays, so it need not fit in memory. Ascending ids need no hash table.

use crate::error::Result;
use crate::id::IdRef;
use crate::segment::{InputIds, first_where};
use crate::storage::{Buffer, Growing, Scratch};
use std::hash::{BuildHasher, RandomState};

#[derive(Default)]
pub(super) struct PendingIds {
    pub ids: InputIds,
    are_unordered: bool,
    /// 1 for a dropped row. It ends with the last such row.
    dropped: Growing<u8>,
    /// By open addressing, one more than the newest row of each id among the first `tabled` rows.
    table: Option<Buffer<u32>>,
    tabled: usize,
    hasher: RandomState,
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
            self.look_up(id, scratch)?
        } else if self.is_above_all(id) {
            None
        } else {
            Some(first_where(0..self.ids.len(), |row| Ok(self.ids.get(row) >= id))?)
                .filter(|&row| self.ids.get(row) == id)
        };
        Ok(newest.filter(|&row| !self.is_dropped(row)))
    }

    fn look_up(&mut self, id: IdRef, scratch: &Scratch) -> Result<Option<usize>> {
        let ids = &self.ids;
        let table = match &mut self.table {
            Some(table) if table.len() > 2 * ids.len() => &mut table[..],
            small => {
                (*small, self.tabled) = (None, 0);
                small.insert(scratch.buffer(4 * ids.len() + 64)?)
            }
        };
        let slot_of = |table: &[u32], id: IdRef| {
            let probes = (self.hasher.hash_one(id) as usize % table.len()..table.len()).chain(0..);
            let mut fitting =
                probes.filter(|&slot| table[slot] == 0 || ids.get(table[slot] as usize - 1) == id);
            fitting.next().expect("half of the slots are free")
        };
        for row in self.tabled..ids.len() {
            table[slot_of(table, ids.get(row))] = row as u32 + 1;
        }
        self.tabled = ids.len();
        Ok((table[slot_of(table, id)] as usize).checked_sub(1))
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
        (self.table, self.tabled) = (None, 0);
    }
}
