//! The rows of an index as JSON lines or a matrix, in a form that reads back to the same bits.

use std::io::Write;

use annfile::{AsId, Element, Id, Index, Row, Store, f16};
use annfile_import::{Layout, Scalar};
use anyhow::{Context, Result, ensure};
use npyz::WriterBuilder;

use super::destination::Destination;
use super::json_row::push_json_row;

#[derive(Clone, Copy)]
pub enum RowFormat {
    Json,
    Matrix(Layout),
}

pub struct RowWriter<'a> {
    out: &'a mut Destination,
    format: RowFormat,
    /// The type of the numbers that are written.
    scalar: Scalar,
    row: Vec<u8>,
}

impl<'a> RowWriter<'a> {
    /// It must be given `count` rows of `index`.
    pub fn new(out: &'a mut Destination, format: RowFormat, index: &Index, count: u64) -> Result<Self> {
        let scalar = match format {
            RowFormat::Matrix(Layout::Vecs(scalar) | Layout::Bin(scalar)) => scalar,
            _ => own_scalar(index),
        };
        match format {
            RowFormat::Matrix(Layout::Npy) => write_npy_header(out, scalar, &[count, index.dim() as u64])?,
            RowFormat::Matrix(Layout::Bin(_)) => {
                let rows = u32::try_from(count).ok().context("this format holds under 2^32 rows; use npy")?;
                out.write_all([rows, index.dim() as u32].map(u32::to_le_bytes).as_flattened())?;
            }
            _ => {}
        }
        Ok(RowWriter { out, format, scalar, row: Vec::new() })
    }

    pub fn write(&mut self, Row { id, vector, fields, .. }: &Row) -> Result<()> {
        self.row.clear();
        match self.format {
            RowFormat::Json => {
                let values = |line: &mut Vec<u8>| push_values(line, vector, self.scalar, b',');
                push_json_row(&mut self.row, id.as_id(), values, fields.iter())?;
            }
            RowFormat::Matrix(layout) => {
                if let Layout::Vecs(_) = layout {
                    self.row.extend((vector.len() as u32).to_le_bytes());
                }
                self.push_numbers(id, vector)?;
            }
        }
        Ok(self.out.write_all(&self.row)?)
    }

    fn push_numbers(&mut self, id: &Id, vector: &[f32]) -> Result<()> {
        let (scalar, row) = (self.scalar, &mut self.row);
        match scalar {
            Scalar::F32 => row.extend(vector.iter().flat_map(|value| value.to_le_bytes())),
            Scalar::F16 => row.extend(vector.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes())),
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
}

/// The index's element type, if NumPy has it and the stored values are exact in it.
pub(super) fn own_scalar(index: &Index) -> Scalar {
    match index.element() {
        Element::U8 => Scalar::U8,
        Element::I8 => Scalar::I8,
        Element::F16 if index.store() != Store::I8 => Scalar::F16,
        _ => Scalar::F32,
    }
}

pub(super) fn push_values(text: &mut Vec<u8>, vector: &[f32], scalar: Scalar, separator: u8) -> Result<()> {
    for &value in vector {
        if scalar.is_integer() {
            serde_json::to_writer(&mut *text, &(value as i32))?;
        } else {
            push_float(text, value)?;
        }
        text.push(separator);
    }
    text.pop();
    Ok(())
}

/// The fewest digits that give the value back, even to a reader that parses an f64 and rounds that.
fn push_float(text: &mut Vec<u8>, value: f32) -> Result<()> {
    let start = text.len();
    serde_json::to_writer(&mut *text, &value)?;
    if !str::from_utf8(&text[start..])?.parse().is_ok_and(|wide: f64| wide as f32 == value) {
        text.truncate(start);
        serde_json::to_writer(text, &f64::from(value))?;
    }
    Ok(())
}

pub(super) fn write_npy_header(out: &mut Destination, scalar: Scalar, shape: &[u64]) -> Result<()> {
    let order = if scalar.bytes == 1 { '|' } else { '<' };
    write_npy_header_of(out, &format!("{order}{}{}", scalar.letter(), scalar.bytes), shape)
}

pub(super) fn write_npy_header_of(out: &mut Destination, dtype: &str, shape: &[u64]) -> Result<()> {
    let options = npyz::WriteOptions::new_header_only().dtype(npyz::DType::Plain(dtype.parse()?));
    options.shape(shape).writer(out).write_header_only()?;
    Ok(())
}
