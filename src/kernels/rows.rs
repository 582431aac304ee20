//! The encodings of a stored row, and the way to them from a caller's vectors.

use super::{ExactQuery, Kernels};
use crate::error::{Error, Result};
use crate::metric::Metric;
use crate::vectors::{Element, Vectors, check_finite};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// Adding this leaves a small float's nearest integer in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// How the values of a row lie in its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Numbers of one type.
    Plain(Element),
    /// Signed bytes, then two floats: a value is `byte * step + middle`.
    ScaledI8,
    /// Eight values to a byte, the first in its highest bit.
    Bits,
    /// An [`Entry`] whose index counts the others, and then those.
    Sparse,
}

/// A value of a sparse row. The values are finite and not zero, and their indices ascend.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub(crate) struct Entry {
    pub index: u32,
    pub value: f32,
}

/// The entries of a sparse row.
#[inline]
pub(crate) fn entries(row: &[u8]) -> &[Entry] {
    FromBytes::ref_from_bytes(row.get(size_of::<Entry>()..).unwrap_or_default()).unwrap_or_default()
}

impl Encoding {
    /// The encoding of a caller's own rows, but for packed bits, which only the metric tells from bytes.
    pub fn of(element: Element) -> Encoding {
        match element {
            Element::Bit => Encoding::Plain(Element::U8),
            Element::Sparse => Encoding::Sparse,
            number => Encoding::Plain(number),
        }
    }

    /// Sparse rows vary, and are multiples of this.
    pub fn row_bytes(self, dim: usize) -> usize {
        match self {
            Encoding::Plain(element) => dim * element.bytes(),
            Encoding::ScaledI8 => dim + 8,
            Encoding::Bits => dim.div_ceil(8),
            Encoding::Sparse => size_of::<Entry>(),
        }
    }

    /// Whether a query for such rows is floats, and not a row itself.
    pub fn has_numbers(self) -> bool {
        matches!(self, Encoding::Plain(_) | Encoding::ScaledI8)
    }

    /// Each of the rows that lie one after another in `bytes`.
    pub fn rows(self, dim: usize, mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
        std::iter::from_fn(move || {
            let units =
                if self == Encoding::Sparse { u32::from_le_bytes(*bytes.first_chunk()?) as usize } else { 0 };
            bytes.split_off(..(units + 1) * self.row_bytes(dim))
        })
    }

    /// Whether a writer may have written this row of bits or entries.
    pub fn is_sound(self, row: &[u8], dim: usize) -> bool {
        if self == Encoding::Bits {
            return row.last().is_some_and(|last| last.trailing_zeros() as usize >= 8 * row.len() - dim);
        }
        let entries = entries(row);
        row.starts_with(&(entries.len() as u64).to_le_bytes())
            && entries.is_sorted_by(|a, b| a.index < b.index)
            && entries.last().is_none_or(|last| (last.index as usize) < dim)
            && entries.iter().all(|entry| entry.value.is_finite() && entry.value != 0.0)
    }

    pub fn name(self) -> &'static str {
        match self {
            Encoding::Plain(element) => element.name(),
            Encoding::ScaledI8 => "scaled i8",
            Encoding::Bits => "bits",
            Encoding::Sparse => "sparse",
        }
    }

    /// Appends a row of `values` to `bytes`.
    pub fn encode(self, values: &[f32], bytes: &mut Vec<u8>) {
        let to_byte = |value: f32| (value + ROUNDER).to_bits() as u8;
        match self {
            Encoding::Plain(Element::F32) => bytes.extend(values.as_bytes()),
            Encoding::Plain(Element::F16) => {
                let mut halves = vec![f16::ZERO; values.len()];
                halves.convert_from_f32_slice(values);
                bytes.extend(halves.as_bytes());
            }
            Encoding::Plain(Element::Bf16) => {
                bytes.extend(values.iter().flat_map(|&value| bf16::from_f32(value).to_le_bytes()))
            }
            Encoding::Plain(_) => bytes.extend(values.iter().map(|&value| to_byte(value))),
            Encoding::ScaledI8 => {
                // The extremes are pulled in a little, so that no decoded value can round up to infinity.
                let extreme = |pick: fn(f32, f32) -> f32| {
                    f64::from(values.iter().copied().fold(values[0], pick).clamp(-3e38, 3e38))
                };
                let (least, greatest) = (extreme(f32::min), extreme(f32::max));
                let step = ((greatest - least) / 255.0) as f32;
                let middle = (least + 128.0 * f64::from(step)) as f32;
                let factor = if step > 0.0 { f64::from(step).recip() } else { 0.0 };
                let level = |value: f32| {
                    (((f64::from(value) - f64::from(middle)) * factor) as f32).clamp(-128.0, 127.0)
                };
                bytes.extend(values.iter().map(|&value| to_byte(level(value))));
                bytes.extend([step, middle].as_bytes());
            }
            Encoding::Bits => bytes.extend(values.chunks(8).map(|bits| {
                bits.iter()
                    .zip((0..8).rev())
                    .fold(0, |byte, (&bit, shift)| byte | u8::from(bit != 0.0) << shift)
            })),
            Encoding::Sparse => {
                push_sparse_row((0..).zip(values).map(|(index, &value)| Entry { index, value }), bytes)
            }
        }
    }
}

/// The indices of `entries` ascend.
pub(crate) fn push_sparse_row(entries: impl Iterator<Item = Entry> + Clone, bytes: &mut Vec<u8>) {
    let entries = entries.filter(|entry| entry.value != 0.0);
    bytes.extend((entries.clone().count() as u64).to_le_bytes());
    entries.for_each(|entry| bytes.extend(entry.as_bytes()));
}

impl Kernels {
    /// Fails unless `element` holds each of a row's finite `values` exactly.
    pub fn check_exact(self, element: Element, values: &[f32], row: u64) -> Result<()> {
        let encoding = if element == Element::Bit { Encoding::Bits } else { Encoding::of(element) };
        let (mut bytes, mut back) = (Vec::new(), vec![0.0; values.len()]);
        encoding.encode(values, &mut bytes);
        self.decode(encoding, &bytes, &mut back);
        let column = values.iter().zip(back).position(|(&value, back)| value != back);
        column.map_or(Ok(()), |column| Err(Error::Inexact { row, column, value: values[column], element }))
    }
}

/// A caller's rows, checked and in a stored encoding.
pub(crate) struct EncodedRows {
    pub bytes: Vec<u8>,
    encoding: Encoding,
    dim: usize,
}

impl EncodedRows {
    /// `encoding` is that of a file of the vectors' own element type.
    pub fn of(kernels: Kernels, vectors: Vectors, encoding: Encoding) -> Result<EncodedRows> {
        EncodedRows::new(kernels, vectors, (vectors.element, encoding), 0)
    }

    /// For a file of `element`, which may be bytes of packed bits. Errors count rows from `first_row`.
    pub fn new(
        kernels: Kernels,
        vectors: Vectors,
        (element, encoding): (Element, Encoding),
        first_row: u64,
    ) -> Result<EncodedRows> {
        let are_packed = encoding == Encoding::Bits && matches!(element, Element::U8 | Element::I8);
        let dim = if are_packed { 8 * vectors.dim } else { vectors.dim };
        let mut rows = EncodedRows { bytes: Vec::new(), encoding, dim };
        if vectors.element == Element::Sparse {
            rows.push_sparse(vectors, first_row)?;
        } else if are_packed && vectors.element == element {
            rows.bytes = vectors.bytes.to_vec();
        } else {
            let (mut values, own) = (vec![0.0; vectors.dim], Encoding::of(vectors.element));
            for (row, bytes) in (first_row..).zip(own.rows(vectors.dim, vectors.bytes)) {
                kernels.decode(own, bytes, &mut values);
                check_finite(&values, row)?;
                if encoding == Encoding::Bits {
                    kernels.check_exact(if are_packed { element } else { Element::Bit }, &values, row)?;
                }
                if are_packed { Encoding::Plain(element) } else { encoding }.encode(&values, &mut rows.bytes);
            }
        }
        Ok(rows)
    }

    fn push_sparse(&mut self, vectors: Vectors, first_row: u64) -> Result<()> {
        let mut entries = Vec::new();
        for (place, row) in (0..vectors.rows()).zip(first_row..) {
            entries.clear();
            entries.extend(vectors.entries_of(place).map(|(index, value)| Entry { index, value }));
            entries.sort_unstable_by_key(|entry| entry.index);
            let bad = |index: u32, problem| Err(Error::BadIndex { row, index, problem });
            if let Some(entry) = entries.iter().find(|entry| !entry.value.is_finite()) {
                return Err(Error::NotFinite { row, column: entry.index as usize });
            } else if let Some(last) = entries.last().filter(|last| last.index as usize >= vectors.dim) {
                return bad(last.index, "is not below the dimension");
            } else if let Some(pair) = entries.windows(2).find(|pair| pair[0].index == pair[1].index) {
                return bad(pair[0].index, "occurs twice");
            }
            push_sparse_row(entries.iter().copied(), &mut self.bytes);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.encoding.rows(self.dim, &self.bytes)
    }
}

/// A row that serves as a query.
#[derive(Clone)]
pub(crate) struct OwnedQuery {
    /// Empty for a sparse row.
    pub values: Vec<f32>,
    stored: Vec<u8>,
    encoding: Encoding,
}

impl OwnedQuery {
    pub fn of_row(kernels: Kernels, encoding: Encoding, dim: usize, row: &[u8]) -> OwnedQuery {
        let (mut values, stored) =
            (Vec::new(), if encoding.has_numbers() { Vec::new() } else { row.to_vec() });
        if encoding != Encoding::Sparse {
            values.resize(dim, 0.0);
            kernels.decode(encoding, row, &mut values);
        }
        OwnedQuery { values, stored, encoding }
    }

    pub fn query(&self, kernels: Kernels, metric: Metric) -> ExactQuery<'_> {
        match self.encoding.has_numbers() {
            true => ExactQuery::new(kernels, &self.values, metric),
            false => ExactQuery::of_row(kernels, self.encoding, &self.stored, metric),
        }
    }
}
