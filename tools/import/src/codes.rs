//! Binary codes that were made elsewhere, one for each vector, as packed bytes.

use std::path::Path;

use annfile::{Element, bf16, f16};
use anyhow::{Result, bail, ensure};

use crate::wording::counted;
use crate::{BATCH_ROWS, Input, Options, Purpose};

/// A file of codes. Bytes are taken as packed already. Any other value is one bit, and those are packed
/// highest first, as by `numpy.packbits`.
pub struct Codes {
    input: Input,
    /// The value that has stood for a clear bit so far: 0 or -1.
    clear: Option<f32>,
    packed: Vec<u8>,
    /// The rows that have been asked for.
    wanted: u64,
}

impl Codes {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Codes> {
        Codes::open_with_scratch(path, None)
    }

    pub(crate) fn open_with_scratch(path: &Path, scratch_folder: Option<&Path>) -> Result<Codes> {
        let scratch_folder = scratch_folder.map(Path::to_owned);
        let options = Options { purpose: Purpose::Codes, scratch_folder, ..Options::default() };
        let input = Input::open(path, &options)?;
        let (name, found) = (input.name(), input.found());
        ensure!(found.element != Element::Sparse, "{name}: it holds sparse vectors, and no codes");
        ensure!(found.dim > 0, "{name}: it holds no codes");
        Ok(Codes { input, clear: None, packed: Vec::new(), wanted: 0 })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    /// The size of each code.
    pub fn code_bytes(&self) -> usize {
        let found = self.input.found();
        if found.element == Element::U8 { found.dim } else { found.dim.div_ceil(8) }
    }

    /// The codes of exactly so many more rows.
    pub fn read(&mut self, rows: usize) -> Result<&[u8]> {
        if !self.advance(rows)? {
            bail!(self.miscount("at least "));
        }
        Ok(self.last())
    }

    /// Checks that there was one code for each row, and no more.
    pub fn finish(&mut self) -> Result<()> {
        while self.input.read(self.input.rows_in(4 << 20).min(BATCH_ROWS))? > 0 {}
        ensure!(self.input.places.rows == self.wanted, self.miscount(""));
        Ok(())
    }

    fn miscount(&self, bound: &str) -> String {
        let (codes, rows) = (counted(self.input.places.rows, "code"), counted(self.wanted, "row"));
        format!("{}: it holds {codes} for {bound}{rows} of vectors", self.name())
    }

    /// Whether there were so many more rows.
    pub(crate) fn advance(&mut self, rows: usize) -> Result<bool> {
        self.wanted += rows as u64;
        let found = self.input.read(rows)?;
        if self.input.found().element != Element::U8 {
            self.pack(found)?;
        }
        Ok(found == rows)
    }

    /// The codes of the last batch.
    pub(crate) fn last(&self) -> &[u8] {
        if self.input.found().element == Element::U8 { &self.input.rows.vectors } else { &self.packed }
    }

    fn pack(&mut self, rows: usize) -> Result<()> {
        let (element, bits, code_bytes) =
            (self.input.found().element, self.input.found().dim, self.code_bytes());
        self.packed.clear();
        self.packed.resize(rows * code_bytes, 0);
        let codes = self.packed.chunks_exact_mut(code_bytes);
        let values = self.input.rows.vectors.chunks_exact(bits * element.bytes());
        for ((code, values), row) in codes.zip(values).zip(self.input.places.rows - rows as u64..) {
            for (bit, item) in values.chunks_exact(element.bytes()).enumerate() {
                let value = value_of(item, element);
                if value == 0.0 || value == -1.0 {
                    self.clear.get_or_insert(value);
                }
                ensure!(
                    value == 1.0 || self.clear == Some(value),
                    "{}, column {bit}: the value is {value}, but bits are all 0 and 1, or all -1 and 1; \
                     codes that are packed already must be an array of unsigned integers",
                    self.input.places.of(row)
                );
                code[bit / 8] |= u8::from(value == 1.0) << (7 - bit % 8);
            }
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn value_of(item: &[u8], element: Element) -> f32 {
    match (element, item) {
        (Element::F16, &[low, high]) => f16::from_le_bytes([low, high]).to_f32(),
        (Element::Bf16, &[low, high]) => bf16::from_le_bytes([low, high]).to_f32(),
        (Element::I8, &[byte]) => byte.cast_signed().into(),
        (Element::U8, &[byte]) => byte.into(),
        (_, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]),
        _ => (item != [0]).into(),
    }
}
