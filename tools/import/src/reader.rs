//! What every format is opened as.

use annfile::{Column, Element, FieldType, Id, IdKind, Vectors};
use anyhow::Result;

use crate::SparseRows;

/// One file, read from its first row to its last. Its errors name the row or line, but not the file.
pub trait Reader {
    fn found(&self) -> &Found;

    /// Fills `rows`, which comes empty, with from 1 to `max_rows` rows. It stays empty only at the end.
    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()>;
}

/// What a file holds, as far as that is known before its first row is read.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// 0 where no vectors are read. Later sparse rows may have larger indices.
    pub dim: usize,
    pub element: Element,
    /// The entries that a sparse row has on average, as far as that is known.
    pub usual_entries: usize,
    pub expected_rows: Option<u64>,
    /// Where the vectors are, in a file that has names, in words for the user.
    pub vector_column: Option<String>,
    /// The column of each dimension in lower case, where each has its own.
    pub dimension_names: Vec<String>,
    pub ids: Option<FoundIds>,
    pub fields: Vec<FoundField>,
    /// The metric that the file says its vectors are for, in the file's own word.
    pub metric: Option<String>,
    /// What the user should know of how the file was taken, such as a title that was passed over.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FoundIds {
    pub column: String,
    pub kind: IdKind,
}

#[derive(Clone, Debug)]
pub struct FoundField {
    pub name: String,
    /// None if there are only nulls, which go with any type.
    pub field_type: Option<FieldType>,
    /// The type comes from how the values look, so that they could be read as text just as well.
    pub guessed: bool,
}

/// A batch of rows. Each part that the file has holds `count` entries, and the others are empty.
#[derive(Debug, Default)]
pub struct Rows {
    pub count: usize,
    /// Little-endian values of [`Found::element`], row after row.
    pub vectors: Vec<u8>,
    /// In their place, where that is [`Element::Sparse`].
    pub sparse: SparseRows,
    pub ids: Vec<Id>,
    pub columns: Vec<Column>,
    /// In a text file, the line from 1 on which each row begins. Messages then name lines and not rows.
    pub lines: Vec<u64>,
}

impl Rows {
    /// `element` and `dim` are those that were [`Found`].
    pub fn as_vectors(&self, element: Element, dim: usize) -> annfile::Result<Vectors<'_>> {
        match element {
            Element::Sparse => self.sparse.vectors(dim),
            element => Vectors::from_bytes(&self.vectors, element, dim),
        }
    }

    /// Keeps the allocations.
    pub fn clear(&mut self) {
        self.count = 0;
        self.vectors.clear();
        self.sparse.clear();
        self.ids.clear();
        self.columns.clear();
        self.lines.clear();
    }
}

/// The number, if it would be printed as just this text: no sign, no spaces and no leading zeros.
pub fn canonical_number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| text == "0" || !text.starts_with(['0', '+']))
}
