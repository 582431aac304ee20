//! A segment's stored columns. Every block is verified on first use, and every number is bounded.

use crate::error::{Error, Result};
use crate::fields::{Field, FieldType, MAX_LIST_ITEMS, MAX_TEXT_BYTES, Value};
use crate::format::{ColumnLayout, Directory, Section, Verifier, key_bytes, value_of_key};
use crate::storage::Mapping;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// A longer read is announced before its first use, as the mapping reads nothing ahead.
const ANNOUNCED_BYTES: usize = 32 << 10;

/// The fields section. Its directory is read on first use, so that opening costs the same with any fields.
pub(super) struct Columns {
    stored: Verifier,
    directory: OnceLock<(Directory, HashMap<String, usize>)>,
}

impl Columns {
    pub fn new(section: Section) -> Columns {
        Columns { stored: Verifier::new(section), directory: OnceLock::new() }
    }

    fn directory(&self, map: &Mapping, rows: usize) -> Result<&(Directory, HashMap<String, usize>)> {
        if let Some(known) = self.directory.get() {
            return Ok(known);
        }
        let directory = Directory::parse(&self.stored, map, rows)?;
        let places =
            directory.columns.iter().map(|column| column.field.folded_name.clone()).zip(0..).collect();
        Ok(self.directory.get_or_init(|| (directory, places)))
    }

    pub fn all<'a>(&'a self, map: &'a Mapping, rows: usize) -> Result<Vec<StoredColumn<'a>>> {
        let layouts = self.directory(map, rows)?.0.columns.iter();
        Ok(layouts.map(|layout| StoredColumn { layout, stored: &self.stored, map, rows }).collect())
    }

    pub fn find<'a>(
        &'a self,
        map: &'a Mapping,
        rows: usize,
        field: &Field,
    ) -> Result<Option<StoredColumn<'a>>> {
        let (directory, places) = self.directory(map, rows)?;
        let Some(layout) = places.get(&field.folded_name).map(|&place| &directory.columns[place]) else {
            return Ok(None);
        };
        if !layout.serves(field.field_type) {
            return Err(self.stored.section.damaged(0, "a column has another type than its field"));
        }
        Ok(Some(StoredColumn { layout, stored: &self.stored, map, rows }))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct StoredColumn<'a> {
    pub layout: &'a ColumnLayout,
    stored: &'a Verifier,
    map: &'a Mapping,
    pub rows: usize,
}

impl<'a> StoredColumn<'a> {
    pub fn field_type(self) -> FieldType {
        self.layout.field.field_type
    }

    /// Some entries of one of the layout's arrays.
    #[inline]
    pub fn read<T: FromBytes + Immutable + KnownLayout>(
        self,
        array: &Range<usize>,
        entries: Range<usize>,
    ) -> Result<&'a [T]> {
        if entries.start > entries.end || entries.end > array.len() / size_of::<T>() {
            return Err(self.damaged(array));
        }
        let bytes = array.start + entries.start * size_of::<T>()..array.start + entries.end * size_of::<T>();
        let Section { range, block_bytes, .. } = &self.stored.section;
        if bytes.len() > ANNOUNCED_BYTES
            && !self.stored.is_verified(bytes.start.midpoint(bytes.end) / block_bytes)
        {
            self.map.announce(range.start + bytes.start..range.start + bytes.end);
        }
        FromBytes::ref_from_bytes(self.stored.read(self.map, bytes)?).map_err(|_| self.damaged(array))
    }

    /// An error for an array that passed its checksums, but that no writer may have written.
    #[cold]
    pub fn damaged(self, array: &Range<usize>) -> Error {
        self.stored.section.damaged(array.start, "a column's arrays do not fit together")
    }

    /// The numbers of a row's entries: 0 alone for a null, and else one for its value or for each item.
    #[inline]
    pub fn numbers_of(self, row: u32) -> Result<impl ExactSizeIterator<Item = u32> + Clone> {
        let (ColumnLayout { row_starts, numbers, number_bytes, .. }, row) = (self.layout, row as usize);
        let mut entries = row..row + 1;
        if !row_starts.is_empty() {
            let bounds = self.read::<u32>(row_starts, row..row + 2)?;
            entries = bounds[0] as usize..bounds[1] as usize;
        }
        if entries.len() > MAX_LIST_ITEMS {
            return Err(self.damaged(row_starts));
        }
        let bytes = self.read::<u8>(numbers, entries.start * number_bytes..entries.end * number_bytes)?;
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        Ok(bytes.chunks_exact(*number_bytes).map(number))
    }

    /// The key of the value that has `number`, from 1.
    pub fn key(self, number: u32) -> Result<&'a [u8]> {
        let place = number.checked_sub(1).ok_or_else(|| self.damaged(&self.layout.numbers))? as usize;
        let bytes = match key_bytes(self.field_type()) {
            Some(bytes) => place * bytes..(place + 1) * bytes,
            None => {
                let ends = self.read::<u64>(&self.layout.key_ends, place.saturating_sub(1)..place + 1)?;
                (if place == 0 { 0 } else { ends[0] as usize })..ends[ends.len() - 1] as usize
            }
        };
        self.read(&self.layout.keys, bytes)
    }

    /// The value or item that has `number`, from 1.
    pub fn value_with(self, number: u32) -> Result<Value> {
        value_of_key(self.field_type(), self.key(number)?).ok_or_else(|| self.damaged(&self.layout.keys))
    }

    /// A row's value, as one of `field_type`.
    pub fn value_of(self, row: u32, field_type: FieldType) -> Result<Value> {
        let (mut numbers, impossible) = (self.numbers_of(row)?, || self.damaged(&self.layout.keys));
        if numbers.clone().eq([0]) {
            return Ok(Value::Null);
        } else if field_type != FieldType::List {
            let value = self.value_with(numbers.next().unwrap_or(0))?;
            return match field_type {
                FieldType::Float => value.as_float().map(Value::Float).ok_or_else(impossible),
                _ => Ok(value),
            };
        }
        let mut bytes = 0;
        let item = |number| {
            let key = self.key(number)?;
            bytes += key.len();
            str::from_utf8(key)
                .ok()
                .filter(|_| bytes <= MAX_TEXT_BYTES)
                .map(String::from)
                .ok_or_else(impossible)
        };
        numbers.map(item).collect::<Result<_>>().map(Value::List)
    }

    /// Where among the postings those of some numbers lie.
    pub fn postings_of(self, numbers: Range<u32>) -> Result<Range<usize>> {
        let start_of = |number: u32| {
            self.read::<u32>(&self.layout.posting_starts, number as usize..number as usize + 1)
                .map(|start| start[0])
        };
        Ok(start_of(numbers.start)? as usize..start_of(numbers.end)? as usize)
    }

    /// The rows that have some numbers.
    pub fn rows_with(self, numbers: Range<u32>) -> Result<&'a [u32]> {
        let rows = self.read::<u32>(&self.layout.postings, self.postings_of(numbers)?)?;
        match rows.iter().fold(0, |highest, &row| highest.max(row)) {
            highest if (highest as usize) < self.rows => Ok(rows),
            _ => Err(self.damaged(&self.layout.postings)),
        }
    }
}
