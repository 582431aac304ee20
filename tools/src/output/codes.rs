//! The hash codes of an index, as a matrix of bytes or as JSON lines.

use std::io::Write;

use annfile::{AsId, Id};
use annfile_import::{Format, Scalar};
use anyhow::Result;

use super::destination::Destination;
use super::json::{write_id, write_json};
use super::matrix::MatrixForm;

pub struct CodeWriter<'a> {
    out: &'a mut Destination,
    /// None is for JSON.
    matrix: Option<MatrixForm>,
}

impl<'a> CodeWriter<'a> {
    /// It must be given `count` codes of `code_bytes` each.
    pub fn new(out: &'a mut Destination, format: Format, count: u64, code_bytes: usize) -> Result<Self> {
        let begin = |layout| MatrixForm::begin(out, layout, Scalar::U8, count, code_bytes);
        let matrix = format.layout().map(begin).transpose()?;
        Ok(CodeWriter { out, matrix })
    }

    pub fn write(&mut self, id: &Id, code: &[u8]) -> Result<()> {
        let out = &mut *self.out;
        if let Some(matrix) = &self.matrix {
            out.write_all(&matrix.row_prefix)?;
            return Ok(out.write_all(code)?);
        }
        out.write_all(br#"{"id":"#)?;
        write_id(out, id.as_id())?;
        out.write_all(br#","code":"#)?;
        write_json(out, code)?;
        Ok(out.write_all(b"}\n")?)
    }
}
