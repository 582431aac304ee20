//! The rows of one segment as they arrive: checked, spooled, and watched for a smaller lossless encoding.

use crate::codes::Source;
use crate::error::{Error, Result, named_enum};
use crate::format::Schema;
use crate::kernels::{Encoding, Kernels};
use crate::storage::Spool;
use crate::vectors::{Element, Vectors, check_finite};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;
use std::path::Path;
use zerocopy::IntoBytes;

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
/// Adding this leaves a small float's nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// Whether all values so far fit each type of [`SMALLER`].
#[derive(Clone, Copy)]
pub(crate) struct Fits([bool; 4]);

pub(crate) struct Input {
    kernels: Kernels,
    schema: Schema,
    spool: Spool,
    fits: Fits,
    digest: crc32fast::Hasher,
}

impl Input {
    pub fn new(kernels: Kernels, schema: Schema, folder: &Path) -> Input {
        let spool = Spool::new(folder, schema.dim * schema.element.bytes());
        let fits = Fits(SMALLER.map(|smaller| smaller.bytes() < schema.element.bytes()));
        Input { kernels, schema, spool, fits, digest: crc32fast::Hasher::new() }
    }

    pub fn rows(&self) -> usize {
        self.spool.rows()
    }

    /// Checks every value. `first_row` is the number that errors give the first of `vectors`.
    pub fn check(&self, vectors: Vectors, first_row: u64) -> Result<()> {
        let to_f16 =
            self.schema.lossy == Some(Encoding::Plain(Element::F16)) && self.schema.element == Element::F32;
        // This is where rounding to f16 gives infinity.
        let limit = if to_f16 { 65_520f32 } else { f32::INFINITY }.to_bits() as i32;
        let is_beyond = |value: &f32| value.abs().to_bits() as i32 >= limit;
        let first_fault = self.map_rows(vectors, (), |row, values, _| {
            if !values.iter().fold(false, |beyond, value| beyond | is_beyond(value)) {
                return Ok(());
            }
            let (row, column) = (first_row + row as u64, values.iter().position(is_beyond).unwrap_or(0));
            check_finite(values, row).and(Err(Error::OutOfRange { row, column, value: values[column] }))
        });
        first_fault.into_iter().collect()
    }

    /// Appends checked vectors.
    pub fn append(&mut self, vectors: Vectors) -> Result<()> {
        if self.fits.0.contains(&true) {
            let narrow = |_, values: &[f32], fits: &mut Fits| {
                fits.narrow_to(values);
                Ok(())
            };
            for fits in self.map_rows(vectors, self.fits, narrow) {
                self.fits.0.iter_mut().zip(fits?.0).for_each(|(all, these)| *all &= these);
            }
        }
        self.digest.update(vectors.bytes);
        self.spool.append(vectors.bytes)
    }

    /// Folds runs of decoded rows in parallel, each from `start`.
    fn map_rows<T: Copy + Send + Sync>(
        &self,
        vectors: Vectors,
        start: T,
        visit: impl Fn(usize, &[f32], &mut T) -> Result<()> + Sync,
    ) -> Vec<Result<T>> {
        let run_rows = 4 * self.source().task_rows();
        let fold = |(run, bytes): (usize, &[u8])| {
            let (mut values, mut state) = (vec![0.0; vectors.dim], start);
            for (row, bytes) in (run * run_rows..).zip(bytes.chunks(vectors.row_bytes())) {
                self.kernels.decode(Encoding::Plain(vectors.element), bytes, &mut values);
                visit(row, &values, &mut state)?;
            }
            Ok(state)
        };
        vectors.bytes.par_chunks(run_rows * vectors.row_bytes()).enumerate().map(fold).collect()
    }

    pub(super) fn seal(&mut self) {
        self.spool.seal();
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source {
            kernels: self.kernels,
            spool: &self.spool,
            encoding: Encoding::Plain(self.schema.element),
            dim: self.schema.dim,
        }
    }

    /// The smallest encoding that loses nothing, or the lossy one that was asked for if that is smaller.
    pub(super) fn stored_encoding(&self) -> Encoding {
        let smaller =
            SMALLER.into_iter().zip(self.fits.0).find_map(|(element, fits)| fits.then_some(element));
        let lossless = Encoding::Plain(smaller.unwrap_or(self.schema.element));
        let is_smaller =
            |lossy: &Encoding| lossy.row_bytes(self.schema.dim) < lossless.row_bytes(self.schema.dim);
        self.schema.lossy.filter(is_smaller).unwrap_or(lossless)
    }

    /// A number that differs between segments of different content.
    pub(super) fn salt(&self, ids: &[u64]) -> u32 {
        let mut digest = self.digest.clone();
        digest.update(ids.as_bytes());
        digest.update(&self.schema.seed.to_le_bytes());
        digest.finalize()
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

/// Replaces `bytes` with a row of `values` in `encoding`.
pub(super) fn encode_row(encoding: Encoding, values: &[f32], bytes: &mut Vec<u8>) {
    let to_byte = |value: f32| (value + ROUNDER).to_bits() as u8;
    bytes.clear();
    match encoding {
        Encoding::Plain(Element::F32) => bytes.extend(values.as_bytes()),
        Encoding::Plain(Element::F16) => {
            let mut halves = vec![f16::ZERO; values.len()];
            halves.convert_from_f32_slice(values);
            bytes.extend(halves.as_bytes());
        }
        Encoding::Plain(Element::Bf16) => {
            bytes.extend(values.iter().flat_map(|&value| bf16::from_f32(value).to_le_bytes()))
        }
        Encoding::Plain(Element::U8 | Element::I8) => {
            bytes.extend(values.iter().map(|&value| to_byte(value)))
        }
        Encoding::ScaledI8 => {
            // The extremes are pulled in a little, so that no decoded value can round up to infinity.
            let extreme = |pick: fn(f32, f32) -> f32| {
                f64::from(values.iter().copied().fold(values[0], pick).clamp(-3e38, 3e38))
            };
            let (least, greatest) = (extreme(f32::min), extreme(f32::max));
            let step = ((greatest - least) / 255.0) as f32;
            let middle = (least + 128.0 * f64::from(step)) as f32;
            let factor = if step > 0.0 { f64::from(step).recip() } else { 0.0 };
            let level =
                |value: f32| (((f64::from(value) - f64::from(middle)) * factor) as f32).clamp(-128.0, 127.0);
            bytes.extend(values.iter().map(|&value| to_byte(level(value))));
            bytes.extend([step, middle].as_bytes());
        }
    }
}
