//! The fields section of a segment, and the list of fields in a manifest.
//!
//! A column numbers its distinct values in ascending order, from 1, with 0 for null. It holds the number of
//! each row's value, and the rows of each number, so that both a row's value and a value's rows are near at hand.

use super::{Verifier, key_bytes, number_of, value_of};
use crate::error::{Error, Result};
use crate::fields::{Field, FieldType, MAX_FIELDS};
use std::collections::HashSet;
use std::ops::Range;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const FIELD_TYPES: [FieldType; 6] = [
    FieldType::Integer,
    FieldType::Float,
    FieldType::Boolean,
    FieldType::Text,
    FieldType::Timestamp,
    FieldType::List,
];
const ARRAY_ALIGNMENT: usize = 8;

/// Each field's type, the length of its name, and the name.
pub(super) fn encode_field_list(fields: &[Field]) -> Vec<u8> {
    let head = |field: &Field| [number_of(&FIELD_TYPES, field.field_type), field.name().len() as u8];
    fields.iter().flat_map(|field| head(field).into_iter().chain(field.name().bytes())).collect()
}

pub(super) fn parse_field_list(
    mut bytes: &[u8],
    damaged: impl Fn(&'static str) -> Error,
) -> Result<Vec<Field>> {
    let (mut fields, mut names) = (Vec::new(), HashSet::new());
    while !bytes.is_empty() {
        let Some(&[number, name_bytes]) = bytes.split_off(..2) else {
            return Err(damaged("a field is cut off"));
        };
        let field_type = value_of(&FIELD_TYPES, number, "field type")?;
        let name = bytes.split_off(..name_bytes.into()).and_then(|name| str::from_utf8(name).ok());
        let field = name.and_then(|name| Field::new(name, field_type).ok());
        let is_new = |field: &Field| fields.len() < MAX_FIELDS && names.insert(field.folded_name.clone());
        let field =
            field.filter(is_new).ok_or_else(|| damaged("a field's name is impossible or repeated"))?;
        fields.push(field);
    }
    Ok(fields)
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    columns: U32,
    list_bytes: U32,
}

/// The sizes from which a column's layout follows.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ColumnSize {
    /// The distinct values, or for a list the distinct items.
    pub values: U32,
    /// One for each row, but one for each item where a row has a list.
    pub entries: U32,
    pub key_bytes: U64,
}

const _: () = assert!(size_of::<Head>() == 8 && size_of::<ColumnSize>() == 16);

/// Where a column's arrays lie in the section, in this order.
#[derive(Clone, Debug)]
pub(crate) struct ColumnLayout {
    pub field: Field,
    pub values: u32,
    pub entries: usize,
    pub number_bytes: usize,
    /// For a list: each row's first entry, and then the number of entries.
    pub row_starts: Range<usize>,
    /// The number of each entry's value.
    pub numbers: Range<usize>,
    /// Where the postings of each number start, and then the number of entries.
    pub posting_starts: Range<usize>,
    /// The row of each entry, by ascending number and then row.
    pub postings: Range<usize>,
    /// Where keys vary in size: the end of each.
    pub key_ends: Range<usize>,
    pub keys: Range<usize>,
}

impl ColumnLayout {
    pub fn arrays(&self) -> [&Range<usize>; 6] {
        [&self.row_starts, &self.numbers, &self.posting_starts, &self.postings, &self.key_ends, &self.keys]
    }

    /// Whether a field of this type may have the column. One that became floats keeps its columns of integers.
    pub fn serves(&self, field_type: FieldType) -> bool {
        let own = self.field.field_type;
        own == field_type || (own, field_type) == (FieldType::Integer, FieldType::Float)
    }
}

/// The start of the section, which tells where all else lies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    pub columns: Vec<ColumnLayout>,
    /// Where the directory ends, and where the last column ends.
    pub own_bytes: usize,
    pub section_bytes: usize,
}

impl Directory {
    /// The directory of some columns, and its bytes.
    pub fn encode(rows: usize, fields: Vec<Field>, sizes: &[ColumnSize]) -> (Directory, Vec<u8>) {
        let list = encode_field_list(&fields);
        let head = Head { columns: (sizes.len() as u32).into(), list_bytes: (list.len() as u32).into() };
        let bytes = [head.as_bytes(), sizes.as_bytes(), &list].concat();
        (
            Directory::lay_out(rows, bytes.len(), fields, sizes)
                .expect("the sizes are those of real columns"),
            bytes,
        )
    }

    /// Reads the directory of the section that `stored` guards.
    pub fn parse(stored: &Verifier, file: &[u8], rows: usize) -> Result<Directory> {
        let (damaged, section_bytes) =
            (|problem| stored.section.damaged(0, problem), stored.section.range.len());
        let misfit = || damaged("its directory does not fit it");
        let first =
            |bytes: usize| if bytes <= section_bytes { stored.read(file, 0..bytes) } else { Err(misfit()) };
        let head = Head::ref_from_bytes(first(size_of::<Head>())?).map_err(|_| misfit())?;
        let columns =
            Some(head.columns.get() as usize).filter(|&count| count <= MAX_FIELDS).ok_or_else(misfit)?;
        let sizes_end = size_of::<Head>() + columns * size_of::<ColumnSize>();
        let bytes = first(sizes_end.saturating_add(head.list_bytes.get() as usize))?;
        let sizes =
            <[ColumnSize]>::ref_from_bytes(&bytes[size_of::<Head>()..sizes_end]).map_err(|_| misfit())?;
        Directory::lay_out(rows, bytes.len(), parse_field_list(&bytes[sizes_end..], damaged)?, sizes)
            .filter(|directory| {
                directory.section_bytes == section_bytes && directory.columns.len() == columns
            })
            .ok_or_else(misfit)
    }

    fn lay_out(rows: usize, own_bytes: usize, fields: Vec<Field>, sizes: &[ColumnSize]) -> Option<Directory> {
        let (mut free, mut columns) = (own_bytes, Vec::with_capacity(sizes.len()));
        let mut array = |count: u64, entry_bytes: usize| {
            let start = free.checked_next_multiple_of(ARRAY_ALIGNMENT)?;
            free = start.checked_add(usize::try_from(count).ok()?.checked_mul(entry_bytes)?)?;
            Some(start..free)
        };
        for (place, field) in fields.into_iter().enumerate() {
            let (size, is_list, fixed) =
                (sizes.get(place)?, field.field_type == FieldType::List, key_bytes(field.field_type));
            let [values, entries] = [size.values, size.entries].map(|count| u64::from(count.get()));
            if values > entries.min(i32::MAX as u64)
                || !(is_list || entries == rows as u64)
                || fixed.is_some_and(|bytes| size.key_bytes.get() != values * bytes as u64)
            {
                return None;
            }
            let number_bytes = [1, 2].into_iter().find(|bytes| values < 1 << (8 * bytes)).unwrap_or(4);
            columns.push(ColumnLayout {
                field,
                values: values as u32,
                entries: entries as usize,
                number_bytes,
                row_starts: array(if is_list { rows as u64 + 1 } else { 0 }, 4)?,
                numbers: array(entries, number_bytes)?,
                posting_starts: array(values + 2, 4)?,
                postings: array(entries, 4)?,
                key_ends: array(if fixed.is_none() { values } else { 0 }, 8)?,
                keys: array(size.key_bytes.get(), 1)?,
            });
        }
        Some(Directory { columns, own_bytes, section_bytes: free })
    }
}
