//! A segment's descriptor: its shape and the table of its sections.
//!
//! It ends the segment. An outline starts it: a descriptor of only the sections that hold rows, by which
//! salvage can read them where the end is lost.

use super::schema::StoredSchema;
use super::{
    ENCODINGS, Schema, Section, SectionKind, SegmentEntry, number_of, range_within, seal_of, sealed,
    unsealed, value_of,
};
use crate::error::{Error, Result};
use crate::kernels::Encoding;
use std::ops::Range;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const MAGIC: [u8; 8] = *b"ANNSEGMT";
const OUTLINE_MAGIC: [u8; 8] = *b"ANNOUTLN";
/// The sections that hold rows, in their order. Only the vectors, the ids and their order are always there.
const ROW_KINDS: [SectionKind; 7] = {
    use SectionKind::*;
    [Vectors, Fields, Ids, IdText, IdOrder, RowEnds, GivenCodes]
};
/// Bits and sparse rows are short and often scanned, so a checksum covers more of them.
const LEAST_PACKED_BLOCK_BYTES: usize = 512;
/// A reader that does not know a section with this flag must refuse the file.
const REQUIRED: u16 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    pub rows: usize,
    /// That of the file which the segment was written for, so that salvage needs no manifest.
    pub schema: Schema,
    pub encoding: Encoding,
    pub salt: u32,
    /// The sections of known kinds, in the order of the file.
    pub sections: Vec<Section>,
}

/// The sizes of the row sections that do not follow from the number of rows.
pub(crate) struct RowSizes {
    pub vector_bytes: usize,
    pub field_bytes: Option<usize>,
    pub id_text_bytes: Option<usize>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    magic: [u8; 8],
    /// How far before the descriptor the segment starts, so that salvage needs no manifest.
    body_bytes: U64,
    rows: U32,
    schema: StoredSchema,
    salt: U32,
    encoding: u8,
    reserved: u8,
    sections: U16,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Entry {
    kind: U16,
    flags: U16,
    block_bytes: U32,
    offset: U64,
    bytes: U64,
}

const _: () = assert!(size_of::<Head>() == 76 && size_of::<Entry>() == 24);

const fn encoded_bytes(sections: usize) -> usize {
    size_of::<Head>() + sections * size_of::<Entry>() + 4
}

impl Descriptor {
    /// The descriptor's bytes and their checksum, for a segment whose body is `body`.
    pub fn encode(&self, body: Range<usize>) -> (Vec<u8>, u32) {
        self.encode_as(MAGIC, body)
    }

    /// The outline of a segment that starts at `start`, and whose row sections are listed.
    pub fn outline(&self, start: usize) -> Vec<u8> {
        let rows = self.of_rows();
        let end = rows.sections.last().map_or(start, |last| last.extent().end);
        rows.encode_as(OUTLINE_MAGIC, start..end).0
    }

    /// The same, with only the sections that hold rows.
    pub fn of_rows(&self) -> Descriptor {
        let sections =
            self.sections.iter().filter(|section| ROW_KINDS.contains(&section.kind)).cloned().collect();
        Descriptor { sections, ..*self }
    }

    /// Lists the row sections where they will lie in a segment that starts at `start`.
    pub fn with_rows_placed(&self, start: usize, sizes: &RowSizes) -> Descriptor {
        let sizes = [
            Some(sizes.vector_bytes),
            sizes.field_bytes,
            Some(self.rows * 8),
            sizes.id_text_bytes,
            Some(self.rows * 4),
            self.schema.is_sparse().then_some(self.rows * 8),
            self.schema.method.given_code_bytes.map(|bytes| self.rows * bytes),
        ];
        let mut free = start + encoded_bytes(sizes.iter().flatten().count());
        let place = |(kind, bytes): (SectionKind, Option<usize>)| {
            let section = self.placed(kind, free, bytes?);
            free = section.extent().end;
            Some(section)
        };
        Descriptor { sections: ROW_KINDS.into_iter().zip(sizes).filter_map(place).collect(), ..*self }
    }

    /// See [`Section::placed`].
    pub fn placed(&self, kind: SectionKind, free: usize, bytes: usize) -> Section {
        let row_bytes = self.encoding.row_bytes(self.schema.dim);
        let unit = if self.encoding.has_numbers() {
            row_bytes
        } else {
            LEAST_PACKED_BLOCK_BYTES.next_multiple_of(row_bytes)
        };
        Section::placed(kind, free, bytes, unit, self.salt)
    }

    fn encode_as(&self, magic: [u8; 8], body: Range<usize>) -> (Vec<u8>, u32) {
        let head = Head {
            magic,
            body_bytes: (body.len() as u64).into(),
            rows: (self.rows as u32).into(),
            schema: self.schema.stored(),
            salt: self.salt.into(),
            encoding: number_of(&ENCODINGS, self.encoding),
            reserved: 0,
            sections: (self.sections.len() as u16).into(),
        };
        let mut bytes = head.as_bytes().to_vec();
        for section in &self.sections {
            let entry = Entry {
                kind: section.kind.number().into(),
                flags: REQUIRED.into(),
                block_bytes: (section.block_bytes as u32).into(),
                offset: ((section.range.start - body.start) as u64).into(),
                bytes: (section.range.len() as u64).into(),
            };
            bytes.extend(entry.as_bytes());
        }
        let bytes = sealed(bytes);
        let checksum = seal_of(&bytes);
        (bytes, checksum)
    }

    /// Reads the descriptor of a segment that the manifest has placed within `file`.
    pub fn parse(file: &[u8], segment: &SegmentEntry, schema: &Schema) -> Result<Descriptor> {
        let body = segment.body();
        let damaged = |problem| Error::damaged("segment descriptor", body.end, problem);
        let encoded = &file[body.end..segment.range.end];
        let bytes = unsealed(encoded)
            .filter(|_| seal_of(encoded) == segment.descriptor_checksum)
            .ok_or_else(|| damaged("wrong checksum"))?;
        let descriptor = Descriptor::parse_unsealed(bytes, MAGIC, &body, damaged)?;
        if descriptor.rows != segment.rows
            || descriptor.schema.clash_with(schema).is_some()
            || descriptor.schema.dim > schema.dim
        {
            return Err(damaged("it does not match the manifest"));
        }
        Ok(descriptor)
    }

    /// Reads the outline at `start`, if it is intact and the file holds all that it lists. Also returns what a
    /// manifest would say of that much of the segment, but for its ids and deletes.
    pub fn outline_at(file: &[u8], start: usize) -> Option<(SegmentEntry, Descriptor)> {
        let head =
            Head::ref_from_prefix(file.get(start..)?).ok().filter(|(head, _)| head.magic == OUTLINE_MAGIC)?.0;
        let bytes = unsealed(file[start..].get(..encoded_bytes(head.sections.get().into()))?)?;
        let body = range_within(&(start..file.len()), 0, head.body_bytes.get())?;
        let damaged = |problem| Error::damaged("segment outline", start, problem);
        let descriptor = Descriptor::parse_unsealed(bytes, OUTLINE_MAGIC, &body, damaged).ok()?;
        Some((SegmentEntry::unlisted(body, 0, 0, descriptor.rows)?, descriptor))
    }

    fn parse_unsealed(
        bytes: &[u8],
        magic: [u8; 8],
        body: &Range<usize>,
        damaged: impl Fn(&'static str) -> Error,
    ) -> Result<Descriptor> {
        let (head, rest) = Head::ref_from_prefix(bytes).map_err(|_| damaged("too short"))?;
        let entries = <[Entry]>::ref_from_bytes_with_elems(rest, head.sections.get().into())
            .map_err(|_| damaged("its length does not match its count of sections"))?;
        let (rows, schema) = (head.rows.get() as usize, head.schema.parse(&damaged)?);
        if head.magic != magic || head.body_bytes.get() != body.len() as u64 || schema.ids.is_none() {
            return Err(damaged("it does not match the manifest"));
        }
        let mut sections: Vec<Section> = Vec::with_capacity(SectionKind::ALL.len());
        let outlined = entries.iter().filter_map(Entry::known_kind).filter(|kind| ROW_KINDS.contains(kind));
        let mut free_from = body.start + encoded_bytes(outlined.count());
        for entry in entries {
            let Some(kind) = entry.known_kind() else {
                if entry.flags.get() & REQUIRED == 0 {
                    continue;
                }
                return Err(Error::too_new("section kind", entry.kind.get()));
            };
            let section = entry
                .parse(kind, body, head.salt.get())
                .filter(|section| section.range.start >= free_from)
                .ok_or_else(|| damaged("a section is misplaced"))?;
            if sections.iter().any(|earlier| earlier.kind == kind) {
                return Err(damaged("a section occurs twice"));
            }
            free_from = section.checksums().end;
            sections.push(section);
        }
        let encoding = value_of(&ENCODINGS, head.encoding, "encoding")?;
        if encoding != schema.encoding() && !(encoding.has_numbers() && schema.encoding().has_numbers()) {
            return Err(damaged("the schema does not allow its encoding"));
        }
        Ok(Descriptor { rows, schema, encoding, salt: head.salt.get(), sections })
    }

    pub fn section(&self, kind: SectionKind) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The sections that [`Descriptor::parse`] has skipped, each unless it is misplaced.
    pub fn optional_sections(&self, file: &[u8], segment: &SegmentEntry) -> Vec<Option<Section>> {
        let body = segment.body();
        let entries = <[Entry]>::ref_from_bytes(&file[body.end + size_of::<Head>()..segment.range.end - 4]);
        let unknown = entries.unwrap_or_default().iter().filter(|entry| entry.known_kind().is_none());
        unknown.map(|entry| entry.parse(SectionKind::Optional(entry.kind.get()), &body, self.salt)).collect()
    }

    /// What a manifest would say of the segment whose descriptor seems to start at `offset`, but for its
    /// ids and deletes. Only [`Descriptor::parse`] proves it.
    pub fn claim_at(file: &[u8], offset: usize) -> Option<(SegmentEntry, Schema)> {
        let head = Head::ref_from_prefix(&file[offset..]).ok().filter(|(head, _)| head.magic == MAGIC)?.0;
        let descriptor_bytes = encoded_bytes(head.sections.get().into());
        let start = offset.checked_sub(head.body_bytes.get().try_into().ok()?)?;
        let (range, rows) = (start..offset + descriptor_bytes, head.rows.get() as usize);
        let checksum = seal_of(file.get(..range.end)?);
        let schema =
            head.schema.parse(|problem| Error::damaged("segment descriptor", offset, problem)).ok()?;
        Some((SegmentEntry::unlisted(range, descriptor_bytes, checksum, rows)?, schema))
    }
}

impl Entry {
    fn known_kind(&self) -> Option<SectionKind> {
        SectionKind::ALL.iter().copied().find(|kind| kind.number() == self.kind.get() && kind.is_in_segment())
    }

    fn parse(&self, kind: SectionKind, body: &Range<usize>, salt: u32) -> Option<Section> {
        let block_bytes = self.block_bytes.get() as usize;
        range_within(body, self.offset.get(), self.bytes.get())
            .filter(|range| range.start.is_multiple_of(64) && block_bytes >= 64)
            .map(|range| Section { kind, range, block_bytes, salt })
            .filter(|section| section.checksums().end <= body.end)
    }
}
