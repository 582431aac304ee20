//! The rows of an index in any format but Parquet, in a form that reads back to the same bits.

use std::io::Write;

use annfile::{AsId, Element, Id, Index, Row, Store, f16};
use annfile_import::{Format, Scalar};
use anyhow::{Result, ensure};

use super::csr::CsrWriter;
use super::destination::Destination;
use super::json::write_json;
use super::json_row::push_json_row;
use super::matrix::MatrixForm;
use super::svmlight::push_svmlight_row;

pub struct RowWriter<'a> {
    out: &'a mut Destination,
    form: Form,
    row: Vec<u8>,
}

enum Form {
    Json(Scalar),
    Matrix(MatrixForm),
    Svmlight,
    Csr(CsrWriter),
}

impl<'a> RowWriter<'a> {
    /// It must be given `count` rows of `index`, which `format` must suit.
    pub fn new(out: &'a mut Destination, format: Format, index: &Index, count: u64) -> Result<Self> {
        let form = match (format, format.layout()) {
            (_, Some(layout)) => {
                Form::Matrix(MatrixForm::begin(out, layout, own_scalar(index), count, index.dim())?)
            }
            (Format::Svmlight, _) => Form::Svmlight,
            (Format::Npz, _) => Form::Csr(CsrWriter::new(out, index.dim() as u64)?),
            _ => Form::Json(own_scalar(index)),
        };
        Ok(RowWriter { out, form, row: Vec::new() })
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        let Row { id, vector, indices, fields, .. } = row;
        self.row.clear();
        match &mut self.form {
            &mut Form::Json(scalar) => {
                let vector = |line: &mut Vec<u8>| push_vector(line, vector, indices.as_deref(), scalar);
                push_json_row(&mut self.row, id.as_id(), vector, fields.iter())?;
            }
            Form::Matrix(form) => {
                self.row.extend(&form.row_prefix);
                push_numbers(&mut self.row, id, vector, form.scalar)?;
            }
            Form::Svmlight => push_svmlight_row(&mut self.row, row)?,
            Form::Csr(matrix) => {
                let entries = indices.iter().flatten().map(|&index| index.into()).zip(vector.iter().copied());
                matrix.push_row(entries).map_err(|error| self.out.named(error))?;
            }
        }
        Ok(self.out.write_all(&self.row)?)
    }

    pub fn finish(self) -> Result<()> {
        if let Form::Csr(matrix) = self.form { matrix.finish(self.out) } else { Ok(()) }
    }
}

fn push_numbers(row: &mut Vec<u8>, id: &Id, vector: &[f32], scalar: Scalar) -> Result<()> {
    match scalar {
        Scalar::F32 => row.extend(vector.iter().flat_map(|value| value.to_le_bytes())),
        Scalar::F16 => row.extend(vector.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes())),
        Scalar::BOOL => row.extend(vector.iter().map(|&value| u8::from(value != 0.0))),
        _ => {
            for (column, &value) in vector.iter().enumerate() {
                let bytes = &(value as i64).to_le_bytes()[..scalar.bytes];
                ensure!(
                    scalar.integers(bytes).all(|whole| whole as i64 as f64 == f64::from(value)),
                    "id {id:#} has {value:?} in column {column}, which is no {scalar}; use npy or fvecs"
                );
                row.extend(bytes);
            }
        }
    }
    Ok(())
}

/// The index's element type, if NumPy has it and the stored values are exact in it.
pub(super) fn own_scalar(index: &Index) -> Scalar {
    match index.element() {
        Element::Bit => Scalar::BOOL,
        Element::U8 => Scalar::U8,
        Element::I8 => Scalar::I8,
        Element::F16 if index.store() != Store::I8 => Scalar::F16,
        _ => Scalar::F32,
    }
}

/// As JSON: a list, or for a sparse vector `{"indices":[3,7],"values":[0.5,2.0]}`.
pub(super) fn push_vector(
    text: &mut Vec<u8>,
    values: &[f32],
    indices: Option<&[u32]>,
    scalar: Scalar,
) -> Result<()> {
    if let Some(indices) = indices {
        text.extend(br#"{"indices":"#);
        write_json(text, indices)?;
        text.extend(br#","values":"#);
    }
    text.push(b'[');
    push_values(text, values, scalar, b',')?;
    text.extend(if indices.is_some() { "]}" } else { "]" }.bytes());
    Ok(())
}

pub(super) fn push_values(text: &mut Vec<u8>, vector: &[f32], scalar: Scalar, separator: u8) -> Result<()> {
    for (place, &value) in vector.iter().enumerate() {
        if place > 0 {
            text.push(separator);
        }
        if scalar.is_integer() || scalar == Scalar::BOOL {
            serde_json::to_writer(&mut *text, &(value as i32))?;
        } else {
            push_float(text, value)?;
        }
    }
    Ok(())
}

/// The fewest digits that give the value back, even to a reader that parses an f64 and rounds that.
pub(super) fn push_float(text: &mut Vec<u8>, value: f32) -> Result<()> {
    let start = text.len();
    serde_json::to_writer(&mut *text, &value)?;
    if !str::from_utf8(&text[start..])?.parse().is_ok_and(|wide: f64| wide as f32 == value) {
        text.truncate(start);
        serde_json::to_writer(text, &f64::from(value))?;
    }
    Ok(())
}
