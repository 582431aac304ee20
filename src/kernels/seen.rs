//! The rows that a walk has met, as a set and in order.

use super::simd::Simd;
use super::{Kernels, with_simd};

#[derive(Default)]
pub(crate) struct Seen {
    bits: Vec<u32>,
    /// Every entry is at most `last_row`, whose bit is in `bits`.
    rows: Vec<u32>,
    last_row: u32,
}

impl Seen {
    /// Empties the set, for a segment of `rows` rows.
    pub fn start(&mut self, rows: u32) {
        for row in self.rows.drain(..) {
            // SAFETY: see `rows`.
            unsafe { *self.bits.get_unchecked_mut(row as usize / 32) = 0 };
        }
        self.last_row = rows - 1;
        if self.bits.len() <= self.last_row as usize / 32 {
            self.bits = vec![0; self.last_row as usize / 32 + 1];
        }
    }

    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Appends the rows of `lists` that are new. Only damage yields a row out of range, which counts as
    /// the last one, or a row twice in one list, which is appended twice.
    pub fn add(&mut self, kernels: Kernels, lists: &[&[u32]]) {
        self.rows.reserve(lists.iter().map(|list| list.len()).sum());
        let (bits, rows, last_row) =
            (&mut self.bits[..=self.last_row as usize / 32], &mut self.rows, self.last_row);
        with_simd!(kernels, _simd => {
            for list in lists {
                let (first_new, room, mut count) = (rows.len(), rows.spare_capacity_mut(), 0);
                for row in list.iter().map(|&row| row.min(last_row)) {
                    // SAFETY: there is room for every row of the lists, and `bits` reaches `last_row`.
                    let (place, word) = unsafe { (room.get_unchecked_mut(count), bits.get_unchecked(row as usize / 32)) };
                    // Every row is written, and only a new one is kept. A branch would be a coin toss.
                    place.write(row);
                    count += (!word >> (row % 32) & 1) as usize;
                }
                // SAFETY: the first `count` places of the spare room were written.
                unsafe { rows.set_len(first_new + count) };
                // Marking in the loop above would make each test wait for the store before it.
                for &row in &rows[first_new..] {
                    // SAFETY: as above.
                    unsafe { *bits.get_unchecked_mut(row as usize / 32) |= 1 << (row % 32) };
                }
            }
        })
    }
}
