//! A sparse matrix as `scipy.sparse.save_npz` writes one in CSR.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use annfile_import::Scalar;
use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::destination::Destination;
use super::matrix::{write_npy_header, write_npy_header_of};

/// The arrays wait in scratch files, as they grow side by side and each begins with its length.
pub struct CsrWriter {
    ends: Array,
    indices: Array,
    values: Array,
    columns: u64,
}

struct Array {
    file: BufWriter<File>,
    scalar: Scalar,
    length: u64,
}

impl Array {
    /// Takes the little-endian bytes of this type or a wider one.
    fn push(&mut self, item: &[u8]) -> io::Result<()> {
        self.length += 1;
        self.file.write_all(&item[..self.scalar.bytes])
    }
}

impl CsrWriter {
    pub fn new(out: &Destination, columns: u64) -> io::Result<Self> {
        let array = |scalar| -> io::Result<Array> {
            let file = out.scratch_file().map_err(|error| out.named(error))?;
            Ok(Array { file: BufWriter::new(file), scalar, length: 0 })
        };
        let index = if i32::try_from(columns).is_ok() { Scalar::I32 } else { Scalar::I64 };
        let mut ends = array(Scalar::I64)?;
        ends.push(&0_u64.to_le_bytes())?;
        Ok(CsrWriter { ends, indices: array(index)?, values: array(Scalar::F32)?, columns })
    }

    pub fn push_row(&mut self, entries: impl Iterator<Item = (u64, f32)>) -> io::Result<()> {
        for (column, value) in entries {
            self.indices.push(&column.to_le_bytes())?;
            self.values.push(&value.to_le_bytes())?;
        }
        self.ends.push(&self.values.length.to_le_bytes())
    }

    pub fn finish(self, out: &mut Destination) -> Result<()> {
        let shape = [self.ends.length - 1, self.columns];
        let mut arrays =
            [("indices.npy", self.indices), ("indptr.npy", self.ends), ("data.npy", self.values)];
        for (_, array) in &mut arrays {
            array.file.rewind().map_err(|error| out.named(error))?;
        }
        let options =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        let mut archive = ZipWriter::new_stream(out);
        archive.start_file("format.npy", options).map_err(unwrapped)?;
        write_npy_header_of(&mut archive, "|S3", &[])?;
        archive.write_all(b"csr")?;
        archive.start_file("shape.npy", options).map_err(unwrapped)?;
        write_npy_header(&mut archive, Scalar::I64, &[2])?;
        archive.write_all(shape.map(u64::to_le_bytes).as_flattened())?;
        for (name, mut array) in arrays {
            archive.start_file(name, options).map_err(unwrapped)?;
            write_npy_header(&mut archive, array.scalar, &[array.length])?;
            io::copy(array.file.get_mut(), &mut archive)?;
        }
        archive.finish().map(drop).map_err(unwrapped)
    }
}

/// A closed pipe is known by its I/O error.
fn unwrapped(error: zip::result::ZipError) -> anyhow::Error {
    if let zip::result::ZipError::Io(error) = error { error.into() } else { error.into() }
}
