//! Bytes to checked views and back, as `format-spec/` lays them down. No I/O happens here.
//!
//! Every offset and count from a file is untrusted until a parser here has bounded it.

mod calibration;
mod columns;
mod descriptor;
mod header;
mod keys;
mod manifest;
mod model;
mod schema;
mod section;

pub(crate) use calibration::{Calibration, CalibrationPoint, Tuning};
pub(crate) use columns::{ColumnLayout, ColumnSize, Directory};
pub(crate) use descriptor::{Descriptor, RowSizes};
pub(crate) use header::{Commit, FORMAT_VERSION, PREAMBLE_BYTES, Preamble, SLOT_OFFSETS};
pub(crate) use keys::{for_each_key, key_bytes, value_of_key};
pub(crate) use manifest::{Deletes, MAX_METADATA_BYTES, Manifest, SegmentEntry};
pub(crate) use model::{Model, ModelHead};
pub(crate) use schema::Schema;
pub(crate) use section::{Checksummer, Section, SectionKind, Verifier};

use crate::kernels::Encoding;
use crate::vectors::Element;
use std::ops::Range;

/// The header and each slot own one block, and every commit fills whole ones.
pub(crate) const BLOCK_BYTES: usize = 4096;

/// The stored number of each encoding is its place here, counted from 1.
const ENCODINGS: [Encoding; 8] = [
    Encoding::Plain(Element::F32),
    Encoding::Plain(Element::F16),
    Encoding::Plain(Element::Bf16),
    Encoding::Plain(Element::U8),
    Encoding::Plain(Element::I8),
    Encoding::ScaledI8,
    Encoding::Bits,
    Encoding::Sparse,
];

/// The stored number of `value`, which is its place in `table` counted from 1.
fn number_of<T: PartialEq>(table: &[T], value: T) -> u8 {
    table.iter().position(|known| *known == value).expect("the table lists every value") as u8 + 1
}

/// The value that [`number_of`] gives this number. A later release may have defined an unknown one.
fn value_of<T: Copy>(table: &[T], number: u8, what: &'static str) -> crate::Result<T> {
    table.get(usize::from(number).wrapping_sub(1)).copied().ok_or_else(|| crate::Error::too_new(what, number))
}

/// The range of `bytes` bytes at `offset` from the start of `outer`, if it lies within it.
fn range_within(outer: &Range<usize>, offset: u64, bytes: u64) -> Option<Range<usize>> {
    let start = outer.start.checked_add(offset.try_into().ok()?)?;
    let end = start.checked_add(bytes.try_into().ok()?)?;
    (end <= outer.end).then_some(start..end)
}

/// Appends the CRC-32 of `bytes` to them.
fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The checksum with which [`sealed`] bytes end.
fn seal_of(bytes: &[u8]) -> u32 {
    bytes.last_chunk().map_or(0, |&checksum| u32::from_le_bytes(checksum))
}

/// The bytes that [`sealed`] was given, if their checksum is right.
fn unsealed(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_le_bytes(*checksum)).then_some(content)
}
