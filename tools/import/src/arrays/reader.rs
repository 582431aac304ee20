//! Rows from arrays that are read side by side: a matrix, and others for the ids and fields.

use annfile::{Column, Element, FieldType, IdKind, Value};
use anyhow::{Context, Result, bail, ensure};

use super::matrix::Matrix;
use super::scalar::{Kind, Scalar};
use crate::convert::{id_of, overflow};
use crate::wording::in_column;
use crate::{Found, FoundField, FoundIds, Options, Purpose, Reader, Rows};

/// Items of text may be long, so fewer rows than asked for are read where they take more than this.
const MAX_CELL_BYTES: usize = 16 << 20;

/// An array that is read as values.
pub enum Cells {
    Items(Matrix),
    #[cfg_attr(not(feature = "hdf5"), expect(dead_code, reason = "only HDF5 has texts of varying length"))]
    Texts(std::vec::IntoIter<String>),
}

impl Cells {
    fn scalar(&self) -> Scalar {
        match self {
            Cells::Items(matrix) => matrix.shape.scalar,
            Cells::Texts(_) => Scalar { kind: Kind::Utf8, bytes: 1 },
        }
    }

    fn read(&mut self, max_rows: usize, name: &str, buffer: &mut Vec<u8>) -> Result<Vec<Value>> {
        let matrix = match self {
            Cells::Items(matrix) => matrix,
            Cells::Texts(texts) => return Ok(texts.take(max_rows).map(Value::Text).collect()),
        };
        let (first_row, scalar) = (matrix.rows_read, matrix.shape.scalar);
        matrix.read(max_rows, buffer)?;
        let items = buffer.chunks_exact(scalar.bytes).zip(first_row..);
        items.map(|(item, row)| scalar.value(item).with_context(|| in_column(row, name))).collect()
    }
}

#[derive(Default)]
pub struct ArrayReader {
    pub found: Found,
    vectors: Option<Matrix>,
    /// Of the truth, these are all ids of each row.
    ids: Option<Cells>,
    fields: Vec<Cells>,
    buffer: Vec<u8>,
}

impl ArrayReader {
    pub fn new(expected_rows: Option<u64>) -> Self {
        ArrayReader { found: Found { expected_rows, ..Found::default() }, ..ArrayReader::default() }
    }

    pub fn set_matrix(&mut self, mut matrix: Matrix, options: &Options) -> Result<()> {
        let scalar = &mut matrix.shape.scalar;
        self.found.dim = matrix.shape.columns;
        if options.purpose == Purpose::Truth {
            return self.set_ids("", Cells::Items(matrix));
        }
        if options.purpose == Purpose::Codes && scalar.kind == Kind::Unsigned {
            // The matrix gives little-endian words, which then count as so many bytes.
            (self.found.dim, *scalar) = (matrix.shape.columns * scalar.bytes, Scalar::U8);
            matrix.shape.columns = self.found.dim;
        }
        match (scalar.kind, options.bf16) {
            // PyTorch users save bf16 through a view as 16-bit integers.
            (kind, true) if scalar.bytes == 2 && kind != Kind::Float => *scalar = Scalar::BF16,
            (_, true) => bail!("it holds {scalar}, which --element bf16 does not apply to"),
            (Kind::Opaque, false) => {
                bail!("it holds 2-byte values of no stated type; if they are bfloat16, give --element bf16")
            }
            _ => {}
        }
        self.found.element = scalar.native_element().unwrap_or(Element::F32);
        self.vectors = Some(matrix);
        Ok(())
    }

    pub fn set_ids(&mut self, name: &str, cells: Cells) -> Result<()> {
        let kind = match cells.scalar().field_type() {
            Some(FieldType::Integer) => IdKind::Number,
            Some(FieldType::Text) => IdKind::Text,
            _ => bail!("ids must be integers or text, but it holds {}", cells.scalar()),
        };
        self.found.ids = Some(FoundIds { column: name.to_owned(), kind });
        self.ids = Some(cells);
        Ok(())
    }

    pub fn add_field(&mut self, name: &str, cells: Cells) {
        let field_type = cells.scalar().field_type();
        self.found.fields.push(FoundField { name: name.to_owned(), field_type, guessed: false });
        self.fields.push(cells);
    }
}

impl Reader for ArrayReader {
    fn found(&self) -> &Found {
        &self.found
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        let widest = self.ids.iter().chain(&self.fields).map(|cells| cells.scalar().bytes).max().unwrap_or(1);
        let max_rows = max_rows.min(MAX_CELL_BYTES / widest).max(1);
        let mut counts = Vec::new();
        if let Some(matrix) = &mut self.vectors {
            let (first_row, shape) = (matrix.rows_read, matrix.shape);
            if shape.scalar.native_element().is_some() {
                counts.push(matrix.read(max_rows, &mut rows.vectors)?);
            } else {
                counts.push(matrix.read(max_rows, &mut self.buffer)?);
                let converted = shape.scalar.append_as_f32(&self.buffer, &mut rows.vectors);
                converted.map_err(|bad| overflow(first_row, shape.columns, bad))?;
            }
        }
        if let (Some(cells), Some(found)) = (&mut self.ids, &self.found.ids) {
            rows.ids
                .extend(cells.read(max_rows, &found.column, &mut self.buffer)?.into_iter().filter_map(id_of));
            let ids_per_row = if let Cells::Items(matrix) = cells { matrix.shape.columns } else { 1 };
            counts.push(rows.ids.len() / ids_per_row);
        }
        for (cells, field) in self.fields.iter_mut().zip(&self.found.fields) {
            let values = cells.read(max_rows, &field.name, &mut self.buffer)?;
            counts.push(values.len());
            let field_type = field.field_type.unwrap_or(FieldType::Text);
            rows.columns.push(Column { name: field.name.clone(), field_type, values });
        }
        rows.count = counts.first().copied().unwrap_or(0);
        ensure!(counts.iter().all(|&count| count == rows.count), "its arrays end at different rows");
        Ok(())
    }
}
