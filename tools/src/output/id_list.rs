//! The ids of exported rows, one a line or as a 1-D .npy array.

use std::io::Write;
use std::path::Path;

use annfile::{Id, IdKind, Index};
use annfile_import::Scalar;
use anyhow::{Result, ensure};

use super::destination::Destination;
use super::matrix::{write_npy_header, write_npy_header_of};
use super::paths::has_extension;
use super::text::is_unprintable;

pub struct IdWriter {
    pub out: Destination,
    /// In an array, the characters that each text id is padded to. None is for lines.
    array_width: Option<usize>,
    /// Whether the name of the file makes its lines rows of CSV or TSV.
    is_table: bool,
}

impl IdWriter {
    /// It must be given `count` ids of `index`.
    pub fn new(mut out: Destination, path: &Path, index: &Index, count: u64) -> Result<Self> {
        if !has_extension(path, "npy") {
            let is_table = ["csv", "tsv", "tab"].iter().any(|extension| has_extension(path, extension));
            return Ok(IdWriter { out, array_width: None, is_table });
        }
        let mut width = 1;
        if index.id_kind() == Some(IdKind::Text) {
            for id in index.ids() {
                width = id?.text().map_or(0, |text| text.chars().count()).max(width);
            }
            write_npy_header_of(&mut out, &format!("<U{width}"), &[count])?;
        } else {
            write_npy_header(&mut out, Scalar::U64, &[count])?;
        }
        Ok(IdWriter { out, array_width: Some(width), is_table: false })
    }

    pub fn write(&mut self, id: &Id) -> Result<()> {
        match (id, self.array_width) {
            (Id::Number(number), None) => writeln!(self.out, "{number}")?,
            (Id::Number(number), Some(_)) => self.out.write_all(&number.to_le_bytes())?,
            (Id::Text(text), None) => {
                ensure!(
                    fits_a_line(text) && (!self.is_table || fits_a_cell(text)),
                    "id {id:#} cannot stand on a line of its own; give --ids a .npy file"
                );
                writeln!(self.out, "{text}")?;
            }
            (Id::Text(text), Some(width)) => {
                ensure!(
                    !text.ends_with('\0'),
                    "id {id:#} ends in a zero, which NumPy drops; use jsonl or parquet"
                );
                let letters = text.chars().map(u32::from).chain(std::iter::repeat(0)).take(width);
                self.out.write_all(&letters.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}

/// Lines have no escapes, and those that look like a spreadsheet's empty rows are not read back.
fn fits_a_line(id: &str) -> bool {
    let is_blank = id.chars().all(|letter| " \t,;".contains(letter)) && id != "," && id != ";";
    !is_blank
        && !id.starts_with('\u{feff}')
        && !id.contains(|letter| letter != '\t' && is_unprintable(letter))
}

fn fits_a_cell(id: &str) -> bool {
    id.trim_ascii() == id && !id.contains(['"', ',', ';', '\t'])
}
