//! The field values of one segment's rows as they arrive. All of it lies in scratch arrays.

use crate::error::Result;
use crate::fields::{FieldType, MAX_LIST_ITEMS, Value};
use crate::format::{for_each_key, value_of_key};
use crate::storage::{Growing, Lookup, Scratch, Strings};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use zerocopy::IntoBytes;

/// Marks the end of a null row's entries.
const NULL: u32 = 1 << 31;
/// A segment ends once a column has so many entries, which keeps every count of a column below [`NULL`].
const MOST_ENTRIES: usize = (1 << 30) - MAX_LIST_ITEMS;

/// A longer key is kept once however many rows have it, as it is in the file.
const LONGEST_REPEATED_KEY: usize = 64;

/// One column for each field of the file, up to the last that has a value.
#[derive(Default)]
pub(crate) struct InputValues {
    pub(super) columns: Vec<InputColumn>,
    is_full: bool,
}

#[derive(Default)]
pub(super) struct InputColumn {
    /// Those of dropped rows stay among them.
    pub keys: Strings,
    /// The place of the key of each value or item.
    pub entries: Growing<u32>,
    /// Where each row's entries end. The rows after the last are null.
    ends: Growing<u32>,
    long_keys: LongKeys,
}

#[derive(Default)]
struct LongKeys {
    /// The hash and the place of each.
    known: Growing<[u64; 2]>,
    lookup: Lookup,
    hasher: RandomState,
}

impl InputValues {
    /// Gives `row` a value of the field's own type. Each field gets its rows in ascending order.
    pub fn set(&mut self, row: usize, field: usize, value: &Value, scratch: &Scratch) -> Result<()> {
        if value.field_type().is_none() {
            return Ok(());
        } else if self.columns.len() <= field {
            self.columns.resize_with(field + 1, InputColumn::default);
        }
        let column = &mut self.columns[field];
        column.ends.pad_to(row, column.entries.len() as u32 | NULL, scratch)?;
        for_each_key(value, |key| column.push_entry(key, scratch))?;
        self.is_full |= column.entries.len() >= MOST_ENTRIES;
        column.ends.extend(&[column.entries.len() as u32], scratch)
    }

    /// Whether the segment can take no further row.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn has_values(&self, field: usize) -> bool {
        self.columns.get(field).is_some_and(InputColumn::has_values)
    }

    /// For each of `rows`, a number from 1 that its value shares with equal ones, or 0 for null. Of a list, the first
    /// item counts.
    pub fn classes(&self, field: usize, rows: &[u32]) -> Vec<u32> {
        let (column, mut numbers) = (&self.columns[field], std::collections::HashMap::new());
        let mut class_of = |row: u32| {
            let key = column.keys.get(column.entries[column.entries_of(row as usize)?.next()?] as usize);
            let next = numbers.len() as u32 + 1;
            Some(*numbers.entry(key).or_insert(next))
        };
        rows.iter().map(|&row| class_of(row).unwrap_or(0)).collect()
    }

    /// The values of a field of integers.
    pub fn integers(&self, field: usize) -> impl Iterator<Item = Value> {
        let keys = self.columns.get(field).map_or(&[][..], |column| &column.keys.bytes);
        keys.chunks(8).filter_map(|key| value_of_key(FieldType::Integer, key))
    }

    /// Turns a field's integers into floats, which must hold them exactly.
    pub fn widen(&mut self, field: usize) {
        for key in self.columns.get_mut(field).into_iter().flat_map(|column| column.keys.bytes.chunks_mut(8))
        {
            let float = value_of_key(FieldType::Integer, key).and_then(|integer| integer.as_float());
            let Ok(()) = for_each_key::<std::convert::Infallible>(&float.into(), |wider| {
                key.copy_from_slice(wider);
                Ok(())
            });
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        for InputColumn { entries, ends, .. } in &mut self.columns {
            let (mut old_end, mut new_end) = (0, 0);
            for (row, end) in ends.iter_mut().enumerate() {
                let own = old_end..(*end & !NULL) as usize;
                old_end = own.end;
                if is_kept(row) {
                    entries.copy_within(own.clone(), new_end);
                    new_end += own.len();
                }
                *end = new_end as u32 | *end & NULL;
            }
            entries.truncate(new_end);
            ends.retain(&is_kept);
        }
    }

    pub(super) fn digest(&self, digest: &mut crc32fast::Hasher) {
        for InputColumn { keys, entries, ends, .. } in &self.columns {
            [ends.as_bytes(), entries.as_bytes(), keys.ends.as_bytes(), &keys.bytes]
                .iter()
                .for_each(|bytes| digest.update(bytes));
        }
    }
}

impl InputColumn {
    fn push_entry(&mut self, key: &[u8], scratch: &Scratch) -> Result<()> {
        let (LongKeys { known, lookup, hasher }, new_place) = (&mut self.long_keys, self.keys.len());
        if key.len() > LONGEST_REPEATED_KEY {
            let hash = hasher.hash_one(key);
            let place =
                lookup.find(hash, known.len(), |at| known[at][0], scratch)?.map(|at| known[at][1] as usize);
            if let Some(place) = place.filter(|&place| self.keys.get(place) == key) {
                return self.entries.extend(&[place as u32], scratch);
            }
            known.extend(&[[hash, new_place as u64]], scratch)?;
        }
        self.keys.push(key, scratch)?;
        self.entries.extend(&[new_place as u32], scratch)
    }

    pub fn has_values(&self) -> bool {
        self.ends.iter().rev().any(|end| end & NULL == 0)
    }

    /// The places of a row's entries, unless it is null.
    #[inline]
    pub fn entries_of(&self, row: usize) -> Option<Range<usize>> {
        let ends = &self.ends[..];
        let end = *ends.get(row).filter(|&end| end & NULL == 0)?;
        Some(row.checked_sub(1).map_or(0, |before| ends[before] & !NULL) as usize..end as usize)
    }
}
