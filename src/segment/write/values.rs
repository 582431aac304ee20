//! The field values of one segment's rows as they arrive. All of it lies in scratch arrays.

use crate::error::Result;
use crate::fields::{FieldType, MAX_LIST_ITEMS, Value};
use crate::format::{for_each_key, value_of_key};
use crate::storage::{Growing, Scratch, Strings};
use std::ops::Range;
use zerocopy::IntoBytes;

/// Marks the end of a null row's keys.
const NULL: u32 = 1 << 31;
/// A segment ends once a column has so many keys, which keeps every count of a column below [`NULL`].
const MOST_KEYS: usize = (1 << 30) - MAX_LIST_ITEMS;

/// One column for each field of the file, up to the last that has a value.
#[derive(Default)]
pub(crate) struct InputValues {
    pub(super) columns: Vec<InputColumn>,
    is_full: bool,
}

#[derive(Default)]
pub(super) struct InputColumn {
    pub keys: Strings,
    /// Where each row's keys end. The rows after the last are null.
    ends: Growing<u32>,
}

impl InputValues {
    /// Gives `row` a value of the field's own type. Each field gets its rows in ascending order.
    pub fn set(&mut self, row: usize, field: usize, value: &Value, scratch: &Scratch) -> Result<()> {
        if value.field_type().is_none() {
            return Ok(());
        } else if self.columns.len() <= field {
            self.columns.resize_with(field + 1, InputColumn::default);
        }
        let InputColumn { keys, ends } = &mut self.columns[field];
        ends.pad_to(row, keys.len() as u32 | NULL, scratch)?;
        for_each_key(value, |key| keys.push(key, scratch))?;
        self.is_full |= keys.len() >= MOST_KEYS;
        ends.extend(&[keys.len() as u32], scratch)
    }

    /// Whether the segment can take no further row.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn has_values(&self, field: usize) -> bool {
        self.columns.get(field).is_some_and(InputColumn::has_values)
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
        for InputColumn { keys, ends } in &mut self.columns {
            let rows = (0..ends.len()).filter(|&row| is_kept(row));
            keys.keep(rows.flat_map(|row| keys_of(ends, row).unwrap_or_default()));
            let (mut old_end, mut new_end) = (0, 0);
            for (row, end) in ends.iter_mut().enumerate() {
                let count = (*end & !NULL) - std::mem::replace(&mut old_end, *end & !NULL);
                new_end += if is_kept(row) { count } else { 0 };
                *end = new_end | *end & NULL;
            }
            ends.retain(&is_kept);
        }
    }

    pub(super) fn digest(&self, digest: &mut crc32fast::Hasher) {
        for InputColumn { keys, ends } in &self.columns {
            [ends.as_bytes(), keys.ends.as_bytes(), &keys.bytes]
                .iter()
                .for_each(|bytes| digest.update(bytes));
        }
    }
}

impl InputColumn {
    pub fn has_values(&self) -> bool {
        self.ends.iter().rev().any(|end| end & NULL == 0)
    }

    /// The places of a row's keys, unless it is null.
    #[inline]
    pub fn keys_of(&self, row: usize) -> Option<Range<usize>> {
        keys_of(&self.ends, row)
    }
}

#[inline]
fn keys_of(ends: &[u32], row: usize) -> Option<Range<usize>> {
    let end = *ends.get(row).filter(|&end| end & NULL == 0)?;
    Some(row.checked_sub(1).map_or(0, |before| ends[before] & !NULL) as usize..end as usize)
}
