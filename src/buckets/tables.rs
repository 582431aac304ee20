//! Hash tables: directories of a segment's rows, each keyed by one short stretch of their codes.
//!
//! A code has one or more independent parts. A short part is one key. A long one is cut into several, as in
//! multi-index hashing, so that each directory is a plain array about as long as there are rows.

use crate::error::Result;
use crate::kernels::SINGLE_BITS;
use crate::storage::{Buffer, Scratch};
use std::ops::Range;

/// Fewer codes are scanned as fast as they are looked up.
const LEAST_ROWS: usize = 256;
const MAX_KEY_BITS: usize = 25;
/// Parts are cut into no more keys than this in all. A longer code is looked up by some of its bits.
const MOST_KEYS: usize = 16;
const MAX_TABLES: usize = 1024;

/// How each code divides into parts, and those into fields.
#[derive(Clone)]
pub(crate) struct CodeShape {
    /// For each byte, a bit where a field starts.
    pub masks: Vec<u8>,
    /// For each part, the bits before its padding.
    pub used_bits: Vec<usize>,
}

impl CodeShape {
    /// Codes of single bits. Only a code of one part may end within a byte.
    pub fn of_bits(bits: usize, parts: usize) -> CodeShape {
        CodeShape { masks: vec![SINGLE_BITS; bits.div_ceil(8)], used_bits: vec![bits / parts; parts] }
    }

    pub fn bytes(&self) -> usize {
        self.masks.len()
    }

    pub fn parts(&self) -> usize {
        self.used_bits.len()
    }

    /// Where some parts lie in a code.
    pub fn bytes_of(&self, parts: Range<usize>) -> Range<usize> {
        parts.start * (self.bytes() / self.parts())..parts.end * (self.bytes() / self.parts())
    }

    pub fn starts_field(&self, bit: usize) -> bool {
        self.masks.get(bit / 8).is_none_or(|mask| mask << (bit % 8) >= 0x80)
    }

    /// The bits of each key, part by part, for so many rows.
    fn keys(&self, rows: usize) -> Vec<Range<usize>> {
        let (best_bits, longest) = ((rows as f64).log2(), self.used_bits.iter().copied().max().unwrap_or(0));
        let keys =
            ((longest as f64 / best_bits).round() as usize).clamp(1, (MOST_KEYS / self.parts()).max(1));
        let most_bits = (best_bits as usize + 2).min(MAX_KEY_BITS - 3);
        let of_part = |(part, &used): (usize, &usize)| {
            let (first, covered) = (8 * self.bytes_of(part..part).start, used.min(keys * most_bits));
            let cut = move |key| {
                (0..=first + covered * key / keys).rfind(|&bit| self.starts_field(bit)).unwrap_or(0)
            };
            (0..keys).map(move |key| cut(key)..cut(key + 1))
        };
        self.used_bits.iter().enumerate().flat_map(of_part).collect()
    }
}

/// The rows with key `k` are `rows[starts[k]..starts[k + 1]]`, ascending.
pub(crate) struct HashTable<'a> {
    pub bits: Range<usize>,
    pub starts: &'a [u32],
    pub rows: &'a [u32],
}

/// Up to 25 `bits` of a code as a number, the first of them highest.
#[inline]
pub(crate) fn key_of(code: &[u8], bits: &Range<usize>) -> u32 {
    let word = code[bits.start / 8..bits.end.div_ceil(8)]
        .iter()
        .fold(0u64, |word, &byte| word << 8 | u64::from(byte));
    (word >> (bits.end.next_multiple_of(8) - bits.end)) as u32 & ((1 << bits.len()) - 1)
}

impl<'a> HashTable<'a> {
    /// Where the rows with `key` start and end.
    #[inline]
    pub fn bounds_of(&self, key: u32) -> &'a [u32; 2] {
        self.starts[key as usize..].first_chunk().expect("a start follows the last key's")
    }

    /// Views a section's words. No words are no tables.
    pub fn parse_all(mut words: &'a [u32], shape: &CodeShape, rows: usize) -> Option<Vec<HashTable<'a>>> {
        let count = words.split_off_first().map_or(0, |&count| count as usize);
        let heads = words.split_off(..2 * count.min(MAX_TABLES))?.as_chunks().0;
        let table = |(place, &[first, length]): (usize, &[u32; 2])| {
            let (bits, part) =
                (first as usize..first as usize + length as usize, place * shape.parts() / count);
            let own = shape.bytes_of(part..part + 1);
            (bits.len() <= MAX_KEY_BITS && 8 * own.start <= bits.start && bits.end <= 8 * own.end)
                .then_some(())?;
            Some(HashTable {
                starts: words.split_off(..(1 << length) + 1)?,
                rows: words.split_off(..rows)?,
                bits,
            })
        };
        let tables: Vec<_> = heads.iter().enumerate().map(table).collect::<Option<_>>()?;
        // Probing finds every near code only if the keys' distances add up to at most the code's.
        let mut cuts = tables.iter().flat_map(|table| [table.bits.start, table.bits.end]);
        let are_apart = cuts.clone().is_sorted() && cuts.all(|bit| shape.starts_field(bit));
        (are_apart && words.is_empty() && tables.len() == count && count.is_multiple_of(shape.parts()))
            .then_some(tables)
    }

    /// The words of the section for `codes`.
    pub fn build_all(shape: &CodeShape, codes: &[u8], scratch: &Scratch) -> Result<Buffer<u32>> {
        let rows = codes.len() / shape.bytes();
        if rows < LEAST_ROWS {
            return scratch.buffer(0);
        }
        let keys = shape.keys(rows);
        let mut section =
            scratch.buffer(1 + keys.iter().map(|bits| 3 + (1 << bits.len()) + rows).sum::<usize>())?;
        let (head, mut rest) = section.split_at_mut(1 + 2 * keys.len());
        head[0] = keys.len() as u32;
        for (bits, head) in keys.iter().zip(head[1..].as_chunks_mut().0) {
            *head = [bits.start as u32, bits.len() as u32];
            let table = rest.split_off_mut(..(1 << bits.len()) + 1 + rows).expect("room for every table");
            let (starts, listed) = table.split_at_mut((1 << bits.len()) + 1);
            let keys = codes.chunks_exact(shape.bytes()).map(|code| key_of(code, bits) as usize);
            keys.clone().for_each(|key| starts[key] += 1);
            (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
            for (row, key) in keys.enumerate().rev() {
                starts[key] -= 1;
                listed[starts[key] as usize] = row as u32;
            }
        }
        Ok(section)
    }
}
