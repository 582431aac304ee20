//! The newest documents that fit a fixed room. Each is named by its age, which is 0 for the newest.
//!
//! Which ones fit depends on their sizes alone, so a resumed run forgets the same ones as an unbroken run.

use crate::kernels::{Encoding, prefetch};
use crate::storage::prefer_huge_pages;
use std::collections::VecDeque;
use zerocopy::{FromBytes, IntoBytes};

/// Documents start on multiples of this, which lets 32 bits say where.
const UNIT: usize = 8;
pub(super) const MAX_BYTES: u64 = 31 << 30;
/// The most bytes of one document's vector.
pub(super) const MAX_ROW_BYTES: usize = 1 << 19;
/// A longer text is cut off.
const MAX_TEXT_BYTES: usize = 140;
/// Its number, its thread and the length of its text lie between a document's vector and that text.
type Note = [u64; 3];
const MAX_RECORD_BYTES: usize = MAX_ROW_BYTES + size_of::<Note>() + MAX_TEXT_BYTES + UNIT;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub row: &'a [u8],
    pub doc: u64,
    pub thread: u64,
    pub text: &'a str,
}

impl Record<'_> {
    fn bytes(&self) -> usize {
        (self.row.len() + size_of::<Note>() + excerpt(self.text).len()).next_multiple_of(UNIT)
    }
}

pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

pub(super) struct History {
    pub encoding: Encoding,
    pub dim: usize,
    /// A ring. A record that would cross its end starts at its start, for which it has some spare room.
    ring: Vec<u8>,
    /// In units, oldest first.
    starts: VecDeque<u32>,
    next: usize,
    used_bytes: usize,
    room_bytes: usize,
}

impl History {
    pub fn new(encoding: Encoding, dim: usize, room_bytes: usize) -> History {
        let mut ring = Vec::with_capacity(room_bytes.min(1 << 30) + 2 * MAX_RECORD_BYTES);
        prefer_huge_pages(ring.spare_capacity_mut());
        History { encoding, dim, ring, starts: VecDeque::new(), next: 0, used_bytes: 0, room_bytes }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    fn from(&self, age: usize) -> &[u8] {
        &self.ring[self.starts[self.len() - 1 - age] as usize * UNIT..]
    }

    #[inline(always)]
    pub fn row(&self, age: usize) -> &[u8] {
        self.encoding.rows(self.dim, self.from(age)).next().expect("a record starts with its row")
    }

    /// Asks for the first line of each of these rows. Only in a tight loop are several pages looked up at once.
    pub fn prefetch_starts(&self, ages: &[u32]) {
        ages.iter().for_each(|&age| prefetch(&self.starts[self.len() - 1 - age as usize]));
        ages.iter().for_each(|&age| prefetch(self.from(age as usize).as_ptr()));
    }

    /// Asks for the further lines of a short row.
    #[inline]
    pub fn prefetch(&self, age: u32) {
        let start = self.from(age as usize).as_ptr();
        (1..4).for_each(|line| prefetch(start.wrapping_add(64 * line)));
    }

    pub fn get(&self, age: usize) -> Record<'_> {
        let row = self.row(age);
        let ([doc, thread, text_bytes], rest) =
            Note::read_from_prefix(&self.from(age)[row.len()..]).expect("a whole record");
        Record {
            row,
            doc,
            thread,
            text: str::from_utf8(&rest[..text_bytes as usize]).expect("it was stored as text"),
        }
    }

    /// The number of documents from number `doc` on.
    pub fn count_from(&self, doc: u64) -> usize {
        crate::sorted::first_where(0..self.len(), |age| Ok(self.get(age).doc < doc)).expect("no look fails")
    }

    pub fn has_room_for(&self, record: &Record) -> bool {
        self.used_bytes + record.bytes() <= self.room_bytes
    }

    pub fn forget_oldest(&mut self) {
        self.used_bytes -= self.get(self.len() - 1).bytes();
        self.starts.pop_front();
    }

    /// There must be room for it.
    pub fn push(&mut self, record: &Record) {
        let (bytes, text) = (record.bytes(), excerpt(record.text));
        if self.next + bytes > self.room_bytes + 2 * MAX_RECORD_BYTES {
            self.next = 0;
        }
        self.ring.resize(self.ring.len().max(self.next + bytes), 0);
        self.starts.push_back((self.next / UNIT) as u32);
        let mut free = &mut self.ring[self.next..];
        for part in [record.row, [record.doc, record.thread, text.len() as u64].as_bytes(), text.as_bytes()] {
            free.split_off_mut(..part.len()).expect("room for the record").copy_from_slice(part);
        }
        (self.next, self.used_bytes) = (self.next + bytes, self.used_bytes + bytes);
    }
}
