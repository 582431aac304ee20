//! The rows of one segment as they arrive: checked, spooled, and watched for a smaller lossless encoding.

use super::classic::RowSource;
use crate::codes::Source;
use crate::error::{Error, Result, named_enum};
use crate::format::Schema;
use crate::kernels::{Encoding, Kernels, ROUNDER};
use crate::storage::{Folder, Growing, Scratch, Spool};
use crate::vectors::{Element, check_finite};
use half::f16;
use rayon::prelude::*;
use std::ops::Range;

/// How an index stores its vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// Without loss. Values that all fit a smaller type exactly are stored in that.
    #[default]
    Exact,
    /// Rounded to half precision.
    F16,
    /// Rounded to 256 levels between each row's least and greatest value.
    I8,
}

named_enum!(Store, "store", { Exact => "exact", F16 => "f16", I8 => "i8" });

impl Store {
    pub(crate) fn lossy_encoding(self) -> Option<Encoding> {
        match self {
            Store::Exact => None,
            Store::F16 => Some(Encoding::Plain(Element::F16)),
            Store::I8 => Some(Encoding::ScaledI8),
        }
    }

    pub(crate) fn of(lossy: Option<Encoding>) -> Store {
        [Store::F16, Store::I8].into_iter().find(|store| store.lossy_encoding() == lossy).unwrap_or_default()
    }
}

/// The smaller types that values may fit, in the order of preference.
const SMALLER: [Element; 4] = [Element::U8, Element::I8, Element::F16, Element::Bf16];

/// Whether all values so far fit each type of [`SMALLER`].
#[derive(Clone, Copy)]
pub(crate) struct Fits([bool; 4]);

pub(crate) struct Input {
    kernels: Kernels,
    schema: Schema,
    /// That of the spooled rows.
    pub encoding: Encoding,
    /// For sparse rows it holds their entries, and `ends` the number of those up to each row's end.
    spool: Spool,
    ends: Growing<u64>,
    pub(super) given_codes: Spool,
    fits: Fits,
    digest: crc32fast::Hasher,
    code_digest: crc32fast::Hasher,
}

impl Input {
    /// `encoding` is the schema's own, or else its lossy encoding for rows that are rounded already.
    pub fn new(kernels: Kernels, schema: Schema, encoding: Encoding, folder: &Folder) -> Input {
        let spool = Spool::new(folder, encoding.row_bytes(schema.dim));
        let may_shrink = encoding == Encoding::Plain(schema.element);
        let fits = Fits(SMALLER.map(|smaller| may_shrink && smaller.bytes() < schema.element.bytes()));
        let given_codes = Spool::new(folder, schema.method.given_code_bytes.unwrap_or(1));
        Input {
            kernels,
            schema,
            encoding,
            spool,
            ends: Growing::default(),
            given_codes,
            fits,
            digest: Default::default(),
            code_digest: Default::default(),
        }
    }

    /// An input like this one, with no rows.
    pub fn fresh(&self) -> Input {
        Input::new(self.kernels, self.schema, self.encoding, &self.spool.folder)
    }

    pub fn rows(&self) -> usize {
        if self.encoding == Encoding::Sparse { self.ends.len() } else { self.spool.rows() }
    }

    /// Where a row lies in the spool.
    pub(super) fn units_of(&self, row: u32) -> Range<usize> {
        let start_of = |row: usize| match self.encoding {
            Encoding::Sparse => row.checked_sub(1).map_or(0, |before| self.ends[before] as usize),
            _ => row,
        };
        start_of(row as usize)..start_of(row as usize + 1)
    }

    /// The most rows that [`Input::check`] and [`Input::append`] take without using rayon.
    pub fn serial_rows(&self) -> usize {
        4 * self.source().task_rows()
    }

    /// Checks every value of some rows in `encoding`. `first_row` is the number that errors give the first.
    pub fn check(&self, encoding: Encoding, rows: &[u8], first_row: u64) -> Result<()> {
        let Schema { element, lossy, .. } = self.schema;
        if !encoding.has_numbers() {
            let faulty =
                encoding.rows(self.schema.dim, rows).position(|row| !encoding.is_sound(row, self.schema.dim));
            return faulty
                .map_or(Ok(()), |row| Err(Error::NotFinite { row: first_row + row as u64, column: 0 }));
        }
        let to_f16 = lossy == Some(Encoding::Plain(Element::F16)) && element == Element::F32;
        // This is where rounding to f16 gives infinity.
        let limit = if to_f16 { 65_520f32 } else { f32::INFINITY }.to_bits() as i32;
        let is_beyond = |value: &f32| value.abs().to_bits() as i32 >= limit;
        let may_not_fit =
            encoding != self.encoding && self.encoding == Encoding::Plain(element) && element != Element::F32;
        let first_fault = self.map_rows(encoding, rows, (), |row, values, _| {
            let row = first_row + row as u64;
            if values.iter().fold(false, |beyond, value| beyond | is_beyond(value)) {
                let column = values.iter().position(is_beyond).unwrap_or(0);
                return check_finite(values, row).and(Err(Error::OutOfRange {
                    row,
                    column,
                    value: values[column],
                }));
            }
            if may_not_fit { self.kernels.check_exact(element, values, row) } else { Ok(()) }
        });
        first_fault.into_iter().collect()
    }

    /// Appends checked rows, with their given codes if the file has such.
    pub fn append(&mut self, encoding: Encoding, rows: &[u8], codes: &[u8], scratch: &Scratch) -> Result<()> {
        if encoding == Encoding::Sparse {
            let mut end = self.spool.rows();
            for row in encoding.rows(0, rows) {
                end += row.len() / self.spool.row_bytes();
                self.ends.extend(&[end as u64], scratch)?;
            }
        }
        self.code_digest.update(codes);
        self.given_codes.append(codes)?;
        self.append_vectors(encoding, rows)
    }

    fn append_vectors(&mut self, encoding: Encoding, rows: &[u8]) -> Result<()> {
        if encoding != self.encoding {
            let (mut values, mut encoded) = (vec![0.0; self.schema.dim], Vec::new());
            return rows.chunks(encoding.row_bytes(self.schema.dim)).try_for_each(|row| {
                self.kernels.decode(encoding, row, &mut values);
                encoded.clear();
                self.encoding.encode(&values, &mut encoded);
                self.append_vectors(self.encoding, &encoded)
            });
        }
        if self.fits.0.contains(&true) {
            let narrow = |_, values: &[f32], fits: &mut Fits| {
                fits.narrow_to(values);
                Ok(())
            };
            for fits in self.map_rows(encoding, rows, self.fits, narrow) {
                self.fits.0.iter_mut().zip(fits?.0).for_each(|(all, these)| *all &= these);
            }
        }
        self.digest.update(rows);
        self.spool.append(rows)
    }

    /// The same input without some of its rows.
    pub fn without(&self, is_dropped: impl Fn(usize) -> bool, scratch: &Scratch) -> Result<Input> {
        let (mut rest, mut kept) =
            (self.fresh(), (0..self.rows() as u32).filter(|&row| !is_dropped(row as usize)).peekable());
        while kept.peek().is_some() {
            let rows: Vec<u32> = kept.by_ref().take(self.serial_rows()).collect();
            let mut codes = vec![0; rows.len() * self.schema.method.given_code_bytes.unwrap_or(0)];
            if !codes.is_empty() {
                self.given_codes.gather(&rows, &mut codes)?;
            }
            rest.append(self.encoding, &self.gather(&rows)?, &codes, scratch)?;
        }
        Ok(rest)
    }

    /// Folds runs of decoded rows, each from `start`. Several runs go in parallel.
    fn map_rows<T: Copy + Send + Sync>(
        &self,
        encoding: Encoding,
        rows: &[u8],
        start: T,
        visit: impl Fn(usize, &[f32], &mut T) -> Result<()> + Sync,
    ) -> Vec<Result<T>> {
        let (run_rows, row_bytes) = (self.serial_rows(), encoding.row_bytes(self.schema.dim));
        let fold = |(run, bytes): (usize, &[u8])| {
            let (mut values, mut state) = (vec![0.0; self.schema.dim], start);
            for (row, bytes) in (run * run_rows..).zip(bytes.chunks(row_bytes)) {
                self.kernels.decode(encoding, bytes, &mut values);
                visit(row, &values, &mut state)?;
            }
            Ok(state)
        };
        if rows.len() <= run_rows * row_bytes {
            return vec![fold((0, rows))];
        }
        rows.par_chunks(run_rows * row_bytes).enumerate().map(fold).collect()
    }

    pub(super) fn seal(&mut self) {
        self.spool.seal();
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source {
            kernels: self.kernels,
            spool: &self.spool,
            encoding: self.encoding,
            dim: self.schema.planned_dim(),
        }
    }

    /// The smallest encoding that loses nothing, or the lossy one that was asked for if that is smaller.
    pub(super) fn stored_encoding(&self) -> Encoding {
        let smaller =
            SMALLER.into_iter().zip(self.fits.0).find_map(|(element, fits)| fits.then_some(element));
        let lossless = smaller.map_or(self.encoding, Encoding::Plain);
        let is_smaller =
            |lossy: &Encoding| lossy.row_bytes(self.schema.dim) < lossless.row_bytes(self.schema.dim);
        self.schema.lossy.filter(is_smaller).unwrap_or(lossless)
    }

    /// A number that differs between segments of different content.
    pub(super) fn salt(&self, labels: super::Labels) -> u32 {
        let mut digest = self.digest.clone();
        digest.combine(&self.code_digest);
        labels.ids.digest(&mut digest);
        labels.values.digest(&mut digest);
        digest.update(&self.schema.seed.to_le_bytes());
        digest.finalize()
    }
}

impl RowSource for Input {
    fn rows(&self) -> usize {
        Input::rows(self)
    }

    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn gather(&self, rows: &[u32]) -> Result<Vec<u8>> {
        if self.encoding != Encoding::Sparse {
            return self.source().gather(rows);
        }
        let mut bytes = Vec::new();
        for run in rows.chunk_by(|a, b| a + 1 == *b) {
            let (units, start) =
                (self.units_of(run[0]).start..self.units_of(run[run.len() - 1]).end, bytes.len());
            bytes.resize(start + units.len() * self.spool.row_bytes(), 0);
            self.spool.read(units.start, &mut bytes[start..])?;
        }
        Ok(bytes)
    }
}

impl Fits {
    fn narrow_to(&mut self, values: &[f32]) {
        let all = |test: fn(f32) -> bool| values.iter().fold(true, |all, &value| all & test(value));
        // Comparing bits keeps minus zero out of the integers.
        fn is_whole(value: f32) -> bool {
            (value + ROUNDER - ROUNDER).to_bits() == value.to_bits()
        }
        let [unsigned, signed, half, brain] = &mut self.0;
        let are_unsigned =
            (*unsigned || *half || *brain) && all(|value| is_whole(value) & (0.0..=255.0).contains(&value));
        *unsigned &= are_unsigned;
        *signed = *signed && all(|value| is_whole(value) & (-128.0..=127.0).contains(&value));
        *half = *half && (are_unsigned || all(|value| f16::from_f32(value).to_f32() == value));
        *brain = *brain && (are_unsigned || all(|value| value.to_bits() as u16 == 0));
    }
}
