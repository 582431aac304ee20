//! The manifest: the schema and the list of segments at one commit.

use super::{Commit, ENCODINGS, PREAMBLE_BYTES, number_of, range_within, value_of};
use crate::error::{Error, Result};
use crate::kernels::Encoding;
use crate::metric::Metric;
use crate::vectors::{Element, check_dim};
use std::ops::{Range, RangeInclusive};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const MAGIC: [u8; 8] = *b"ANNMANIF";
const METRICS: [Metric; 3] = [Metric::L2, Metric::Cosine, Metric::InnerProduct];

/// What all segments of a file share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schema {
    pub dim: usize,
    pub metric: Metric,
    /// The type in which vectors go in and come back.
    pub element: Element,
    /// The lossy encoding that was asked for, if any.
    pub lossy: Option<Encoding>,
    /// The code length that was asked for, if any.
    pub code_lines: Option<usize>,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct SegmentEntry {
    /// All the segment's bytes. Its descriptor is the last of them.
    pub range: Range<usize>,
    pub descriptor_bytes: usize,
    pub descriptor_checksum: u32,
    pub ids: RangeInclusive<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub schema: Schema,
    pub highest_id: Option<u64>,
    pub segments: Vec<SegmentEntry>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    magic: [u8; 8],
    sequence: U64,
    dim: U32,
    metric: u8,
    element: u8,
    lossy: u8,
    code_lines: u8,
    seed: U64,
    highest_id: U64,
    has_highest_id: U32,
    segments: U32,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Entry {
    offset: U64,
    bytes: U64,
    descriptor_bytes: U32,
    descriptor_checksum: U32,
    lowest_id: U64,
    highest_id: U64,
}

const _: () = assert!(size_of::<Head>() == 48 && size_of::<Entry>() == 40);

impl Manifest {
    pub fn encode(&self, sequence: u64) -> Vec<u8> {
        let schema = &self.schema;
        let head = Head {
            magic: MAGIC,
            sequence: sequence.into(),
            dim: (schema.dim as u32).into(),
            metric: number_of(&METRICS, schema.metric),
            element: number_of(&ENCODINGS, Encoding::Plain(schema.element)),
            lossy: schema.lossy.map_or(0, |encoding| number_of(&ENCODINGS, encoding)),
            code_lines: schema.code_lines.unwrap_or(0) as u8,
            seed: schema.seed.into(),
            highest_id: self.highest_id.unwrap_or(0).into(),
            has_highest_id: u32::from(self.highest_id.is_some()).into(),
            segments: (self.segments.len() as u32).into(),
        };
        let mut bytes = head.as_bytes().to_vec();
        for segment in &self.segments {
            let entry = Entry {
                offset: (segment.range.start as u64).into(),
                bytes: (segment.range.len() as u64).into(),
                descriptor_bytes: (segment.descriptor_bytes as u32).into(),
                descriptor_checksum: segment.descriptor_checksum.into(),
                lowest_id: (*segment.ids.start()).into(),
                highest_id: (*segment.ids.end()).into(),
            };
            bytes.extend(entry.as_bytes());
        }
        bytes
    }

    /// The bytes of a file of `file_bytes` that belong neither to its first blocks, this manifest or a segment.
    pub fn unused_bytes(&self, file_bytes: usize) -> usize {
        let used =
            self.segments.iter().map(|segment| segment.range.len().next_multiple_of(64) + size_of::<Entry>());
        file_bytes.saturating_sub(PREAMBLE_BYTES + size_of::<Head>() + used.sum::<usize>())
    }

    /// Reads the manifest that `commit` names. `file` ends where that manifest ends.
    pub fn parse(file: &[u8], commit: &Commit) -> Result<Manifest> {
        let offset = commit.manifest_offset.get() as usize;
        let damaged = |problem| Error::damaged("manifest", offset, problem);
        let bytes = &file[offset..];
        if crc32fast::hash(bytes) != commit.manifest_checksum.get() {
            return Err(damaged("wrong checksum"));
        }
        let (head, rest) = Head::ref_from_prefix(bytes).map_err(|_| damaged("too short"))?;
        if head.magic != MAGIC || head.sequence != commit.sequence || offset < PREAMBLE_BYTES {
            return Err(damaged("not the manifest of this commit"));
        }
        let entries = <[Entry]>::ref_from_bytes_with_elems(rest, head.segments.get() as usize)
            .map_err(|_| damaged("its length does not match its count of segments"))?;
        let dim = head.dim.get() as usize;
        check_dim(dim).map_err(|_| damaged("impossible dimension"))?;
        let Encoding::Plain(element) = value_of(&ENCODINGS, head.element, "element type")? else {
            return Err(damaged("impossible element type"));
        };
        let schema = Schema {
            dim,
            metric: value_of(&METRICS, head.metric, "metric")?,
            element,
            lossy: (head.lossy != 0).then(|| value_of(&ENCODINGS, head.lossy, "encoding")).transpose()?,
            code_lines: (head.code_lines != 0).then_some(head.code_lines.into()),
            seed: head.seed.get(),
        };
        let mut segments = Vec::with_capacity(entries.len());
        let mut free_from = PREAMBLE_BYTES;
        for entry in entries {
            let descriptor_bytes = entry.descriptor_bytes.get() as usize;
            let range = range_within(&(0..offset), entry.offset.get(), entry.bytes.get())
                .filter(|range| range.start >= free_from && range.len() >= descriptor_bytes)
                .ok_or_else(|| damaged("a segment lies outside the file or overlaps another"))?;
            free_from = range.end;
            let (descriptor_checksum, ids) =
                (entry.descriptor_checksum.get(), entry.lowest_id.get()..=entry.highest_id.get());
            segments.push(SegmentEntry { range, descriptor_bytes, descriptor_checksum, ids });
        }
        Ok(Manifest {
            schema,
            highest_id: (head.has_highest_id != 0).then_some(head.highest_id.get()),
            segments,
        })
    }
}
