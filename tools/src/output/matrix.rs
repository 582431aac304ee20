//! The headers and row prefixes of the formats that hold one matrix.

use std::io::Write;

use annfile_import::{Layout, Scalar};
use anyhow::{Context, Result};
use npyz::WriterBuilder;

pub struct MatrixForm {
    /// The type of the numbers that are written.
    pub scalar: Scalar,
    /// What stands before each row.
    pub row_prefix: Vec<u8>,
}

impl MatrixForm {
    /// Writes the header. `own` is the type for a layout that holds any.
    pub fn begin(
        out: &mut impl Write,
        layout: Layout,
        own: Scalar,
        rows: u64,
        columns: usize,
    ) -> Result<Self> {
        let narrow = |count: u64| {
            u32::try_from(count)
                .ok()
                .map(u32::to_le_bytes)
                .context("this format holds under 2^32 rows and columns; use npy")
        };
        let (scalar, row_prefix) = match layout {
            Layout::Npy => write_npy_header(out, own, &[rows, columns as u64]).map(|()| (own, Vec::new()))?,
            Layout::Vecs(scalar) => (scalar, narrow(columns as u64)?.to_vec()),
            Layout::Bin(scalar) => {
                out.write_all([narrow(rows)?, narrow(columns as u64)?].as_flattened())?;
                (scalar, Vec::new())
            }
        };
        Ok(MatrixForm { scalar, row_prefix })
    }
}

pub fn write_npy_header(out: &mut impl Write, scalar: Scalar, shape: &[u64]) -> Result<()> {
    let order = if scalar.bytes == 1 { '|' } else { '<' };
    write_npy_header_of(out, &format!("{order}{}{}", scalar.letter(), scalar.bytes), shape)
}

pub fn write_npy_header_of(out: &mut impl Write, dtype: &str, shape: &[u64]) -> Result<()> {
    let options = npyz::WriteOptions::new_header_only().dtype(npyz::DType::Plain(dtype.parse()?));
    options.shape(shape).writer(out).write_header_only()?;
    Ok(())
}
