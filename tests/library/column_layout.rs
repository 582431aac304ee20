//! Where the parts of a sound fields section lie, by `format-spec/fields.md` alone.

use crate::layout::{Segment, kind, number};
use std::ops::Range;

const LIST: u8 = 6;
/// By the type's number, from 1. Those of texts and lists vary.
const KEY_BYTES: [usize; 6] = [8, 8, 1, 0, 12, 0];

/// All offsets count from the start of the file.
pub struct ColumnLayout {
    /// Its three sizes in the directory, and its type in the list of fields.
    pub sizes: usize,
    pub field_type: usize,
    pub name: Range<usize>,
    pub number_bytes: usize,
    pub row_starts: Range<usize>,
    pub numbers: Range<usize>,
    pub posting_starts: Range<usize>,
    pub postings: Range<usize>,
    pub key_ends: Range<usize>,
    pub keys: Range<usize>,
}

impl ColumnLayout {
    pub fn all(file: &[u8], segment: &Segment) -> Vec<ColumnLayout> {
        let word = |offset| number(file, offset, 4).unwrap();
        let (section, rows) = (&segment.section(kind::FIELDS).range, word(segment.entry + 40));
        let mut next_field = section.start + 8 + 16 * word(section.start);
        let mut free = next_field + word(section.start + 4);
        let mut array = |bytes: usize| {
            free = free.next_multiple_of(8) + bytes;
            free - bytes..free
        };
        let column = |place: usize| {
            let (sizes, field_type) = (section.start + 8 + 16 * place, next_field);
            next_field += 2 + usize::from(file[field_type + 1]);
            let (values, entries) = (word(sizes), word(sizes + 4));
            let number_bytes = 1 << (usize::from(values > 255) + usize::from(values > 65_535));
            ColumnLayout {
                sizes,
                field_type,
                name: field_type + 2..next_field,
                number_bytes,
                row_starts: array(if file[field_type] == LIST { 4 * (rows + 1) } else { 0 }),
                numbers: array(entries * number_bytes),
                posting_starts: array(4 * (values + 2)),
                postings: array(4 * entries),
                key_ends: array(if KEY_BYTES[usize::from(file[field_type]) - 1] == 0 {
                    8 * values
                } else {
                    0
                }),
                keys: array(number(file, sizes + 8, 8).unwrap()),
            }
        };
        let columns = (0..word(section.start)).map(column).collect();
        assert_eq!(free, section.end);
        columns
    }

    pub fn arrays(&self) -> [Range<usize>; 6] {
        [&self.row_starts, &self.numbers, &self.posting_starts, &self.postings, &self.key_ends, &self.keys]
            .map(Range::clone)
    }
}
