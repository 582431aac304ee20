//! Matrices of vectors, and the rows that go into a build or transaction.

use crate::arguments::{each, required, slice, string};
use crate::ids::annfile_ids;
use crate::status::{Failure, Result};
use crate::values::{annfile_type, annfile_value, field_type};
use annfile::{Batch, Column, Element, IdRef, Vectors};
use std::ffi::{c_char, c_void};

/// The type of a vector's values: one of ANNFILE_F32 to ANNFILE_SPARSE.
pub type annfile_element = u32;
pub const ANNFILE_F32: annfile_element = 0;
pub const ANNFILE_F16: annfile_element = 1;
pub const ANNFILE_BF16: annfile_element = 2;
/// Under the Hamming or Jaccard distance, a byte is 8 bits.
pub const ANNFILE_U8: annfile_element = 3;
pub const ANNFILE_I8: annfile_element = 4;
/// One byte of 0 or 1 for each bit.
pub const ANNFILE_BIT: annfile_element = 5;
/// Floats, in compressed sparse rows.
pub const ANNFILE_SPARSE: annfile_element = 6;

const ELEMENTS: [(annfile_element, Element); 7] = [
    (ANNFILE_F32, Element::F32),
    (ANNFILE_F16, Element::F16),
    (ANNFILE_BF16, Element::Bf16),
    (ANNFILE_U8, Element::U8),
    (ANNFILE_I8, Element::I8),
    (ANNFILE_BIT, Element::Bit),
    (ANNFILE_SPARSE, Element::Sparse),
];

/// `count` vectors of `dim` values, one after another.
#[repr(C)]
pub struct annfile_vectors {
    /// Optional for sparse rows, which then are sets.
    pub values: *const c_void,
    pub count: usize,
    pub dim: usize,
    pub element: annfile_element,
    /// For ANNFILE_SPARSE: row r has the `indices` and `values` from `starts[r]` up to `starts[r + 1]`.
    pub starts: *const u64,
    pub indices: *const u32,
}

/// One field's values.
#[repr(C)]
pub struct annfile_column {
    pub name: *const c_char,
    pub r#type: annfile_type,
    /// One for each vector, of that type or null.
    pub values: *const annfile_value,
}

/// Rows to add.
#[repr(C)]
pub struct annfile_rows {
    pub vectors: annfile_vectors,
    /// Optional: one for each vector. Without them the rows are numbered on from the highest id ever used.
    pub ids: annfile_ids,
    pub columns: *const annfile_column,
    pub column_count: usize,
}

pub fn element(code: annfile_element) -> Result<Element> {
    let found = ELEMENTS.iter().find(|(known, _)| *known == code);
    found.map(|found| found.1).ok_or_else(|| Failure::invalid(format!("{code} is no element type")))
}

pub fn element_code(element: Element) -> annfile_element {
    ELEMENTS.iter().find(|(_, known)| *known == element).expect("every element type has a code").0
}

impl annfile_vectors {
    /// # Safety
    /// The header's contract.
    pub unsafe fn read(&self) -> Result<Vectors<'_>> {
        let (element, dim) = (element(self.element)?, self.dim);
        // SAFETY: The caller's promise. A size that saturates is refused by `slice`.
        unsafe {
            if element != Element::Sparse {
                let bytes = self.count.saturating_mul(dim).saturating_mul(element.bytes());
                return Ok(Vectors::from_bytes(slice(self.values.cast(), bytes, "values")?, element, dim)?);
            }
            let starts = slice(self.starts, self.count.saturating_add(1), "starts")?;
            let entries = starts[self.count].try_into().unwrap_or(usize::MAX);
            let indices = slice(self.indices, entries, "indices")?;
            if self.values.is_null() {
                return Ok(Vectors::sets(starts, indices, dim)?);
            }
            Ok(Vectors::sparse(starts, indices, slice(self.values.cast(), entries, "values")?, dim)?)
        }
    }
}

/// [`annfile_rows`] in the library's types.
pub struct Rows<'a> {
    pub vectors: Vectors<'a>,
    pub ids: Option<Vec<IdRef<'a>>>,
    columns: Vec<Column>,
}

impl<'a> Rows<'a> {
    /// # Safety
    /// The header's contract.
    pub unsafe fn read(rows: Option<&'a annfile_rows>) -> Result<Self> {
        let rows = required(rows, "rows")?;
        // SAFETY: The caller's promise.
        unsafe {
            let vectors = rows.vectors.read()?;
            let columns = each(slice(rows.columns, rows.column_count, "columns")?, "columns", |column| {
                Ok(Column {
                    name: string(column.name, "name")?.to_owned(),
                    field_type: field_type(column.r#type)?,
                    values: each(slice(column.values, vectors.rows(), "values")?, "values", |value| {
                        value.read()
                    })?,
                })
            })?;
            Ok(Rows { vectors, ids: rows.ids.read(vectors.rows())?, columns })
        }
    }

    pub fn batch(&self) -> Batch<'_> {
        self.vectors.with_fields(&self.columns)
    }
}
