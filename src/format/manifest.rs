//! The manifest: the schema, the fields, the segments and their deleted rows at one commit.
//!
//! It ends its commit, on a block's end, and can be read backwards from there. It also says where its
//! commit starts, which is where the manifest before it ends.

use super::columns::{encode_field_list, parse_field_list};
use super::schema::StoredSchema;
use super::{BLOCK_BYTES, Commit, PREAMBLE_BYTES, Schema, Section, SectionKind, Tuning};
use super::{range_within, seal_of, sealed, unsealed};
use crate::error::{Error, Result};
use crate::fields::Field;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const MAGIC: [u8; 8] = *b"ANNMANIF";
const MAX_SEGMENT_ROWS: usize = 1 << 26;
/// Every commit writes the metadata again.
pub(crate) const MAX_METADATA_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SegmentEntry {
    /// All the segment's bytes. Its descriptor is the last of them.
    pub range: Range<usize>,
    pub descriptor_bytes: usize,
    pub descriptor_checksum: u32,
    /// The [ordinals](crate::IdRef::ordinal) of its lowest and its highest id.
    pub ids: RangeInclusive<u64>,
    /// With the deleted ones.
    pub rows: usize,
    pub deletes: Deletes,
}

/// A segment's deleted rows: those with a bit in the bitmap, and those in the short list.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Deletes {
    pub rows: usize,
    pub bitmap: Option<Section>,
    pub list: Option<Section>,
}

#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub sequence: u64,
    /// Where the bytes that this commit appended start.
    pub commit_start: usize,
    pub schema: Schema,
    /// The highest ordinal of any id that the file has had.
    pub highest_id: Option<u64>,
    pub segments: Vec<SegmentEntry>,
    /// The hash function, once a file with a projection has had a row.
    pub hasher: Option<Section>,
    pub fields: Arc<[Field]>,
    pub tuning: Option<Tuning>,
    pub metadata: Vec<u8>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    magic: [u8; 8],
    sequence: U64,
    commit_start: U64,
    /// Its own end, so that a copy of it elsewhere does not pass for a manifest.
    commit_end: U64,
    schema: StoredSchema,
    highest_id: U64,
    has_highest_id: U32,
    segments: U32,
    field_bytes: U32,
    tuning_bytes: U32,
    hasher: SectionEntry,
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
    rows: U32,
    deleted_rows: U32,
    bitmap: SectionEntry,
    list: SectionEntry,
}

/// All zeros where there is no such section.
#[derive(Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct SectionEntry {
    offset: U64,
    bytes: U32,
    salt: U32,
}

/// The manifest's size and its checksum.
const TRAILER_BYTES: usize = 8;

const _: () = assert!(size_of::<Head>() == 120 && size_of::<Entry>() == 80);

impl Deletes {
    /// Whether `bitmap` has the bit of `row` set. It may end before that row.
    pub fn is_set(bitmap: &[u8], row: usize) -> bool {
        bitmap.get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1)
    }

    pub fn sections(&self) -> impl Iterator<Item = &Section> + Clone {
        self.bitmap.iter().chain(&self.list)
    }
}

impl SegmentEntry {
    /// The entry of a segment that was found without a manifest, if there can be such a one.
    pub(super) fn unlisted(
        range: Range<usize>,
        descriptor_bytes: usize,
        descriptor_checksum: u32,
        rows: usize,
    ) -> Option<SegmentEntry> {
        let is_possible = range.start >= PREAMBLE_BYTES && (1..=MAX_SEGMENT_ROWS).contains(&rows);
        let (ids, deletes) = (0..=u64::MAX, Deletes::default());
        is_possible.then_some(SegmentEntry {
            range,
            descriptor_bytes,
            descriptor_checksum,
            ids,
            rows,
            deletes,
        })
    }

    /// All but the descriptor.
    pub fn body(&self) -> Range<usize> {
        self.range.start..self.range.end - self.descriptor_bytes
    }

    /// Whether both name one segment, whatever its deletes.
    pub fn is_same_segment(&self, other: &SegmentEntry) -> bool {
        (&self.range, self.descriptor_checksum) == (&other.range, other.descriptor_checksum)
    }

    pub fn live_rows(&self) -> usize {
        self.rows - self.deletes.rows
    }

    /// The share of the segment's bytes that falls to its live rows.
    pub fn live_bytes(&self) -> usize {
        (self.range.len() as u128 * self.live_rows() as u128 / self.rows as u128) as usize
    }
}

impl Manifest {
    pub fn bytes(&self) -> usize {
        let parts: usize = self.fields_and_tuning().iter().map(Vec::len).sum();
        size_of::<Head>()
            + self.segments.len() * size_of::<Entry>()
            + parts
            + self.metadata.len()
            + TRAILER_BYTES
    }

    fn fields_and_tuning(&self) -> [Vec<u8>; 2] {
        [encode_field_list(&self.fields), self.tuning.as_ref().map_or_else(Vec::new, Tuning::encode)]
    }

    /// Whether this is the commit with which its file was published.
    pub fn is_first(&self) -> bool {
        self.commit_start == PREAMBLE_BYTES
    }

    /// The manifest's bytes, for a commit that ends at `commit_end`.
    pub fn encode(&self, commit_end: usize) -> Vec<u8> {
        let [fields, tuning] = self.fields_and_tuning();
        let head = Head {
            magic: MAGIC,
            sequence: self.sequence.into(),
            commit_start: (self.commit_start as u64).into(),
            commit_end: (commit_end as u64).into(),
            schema: self.schema.stored(),
            highest_id: self.highest_id.unwrap_or(0).into(),
            has_highest_id: u32::from(self.highest_id.is_some()).into(),
            segments: (self.segments.len() as u32).into(),
            field_bytes: (fields.len() as u32).into(),
            tuning_bytes: (tuning.len() as u32).into(),
            hasher: SectionEntry::of(&self.hasher),
        };
        let entries: Vec<Entry> = self.segments.iter().map(Entry::of).collect();
        let own_bytes = (self.bytes() as u32).to_le_bytes();
        sealed([head.as_bytes(), entries.as_bytes(), &fields, &tuning, &self.metadata, &own_bytes].concat())
    }

    /// Reads the manifest that `commit` names. `file` ends where that manifest ends.
    pub fn of_commit(file: &[u8], commit: &Commit) -> Result<Manifest> {
        let offset = commit.manifest_offset.get() as usize;
        let manifest = Manifest::parse(file, offset)?;
        if manifest.sequence != commit.sequence.get() || seal_of(file) != commit.manifest_checksum.get() {
            return Err(Error::damaged("manifest", offset, "not the manifest of this commit"));
        }
        Ok(manifest)
    }

    /// Reads the manifest with which `file` ends.
    pub fn at_end_of(file: &[u8]) -> Result<Manifest> {
        let end = file.len().saturating_sub(TRAILER_BYTES);
        let missing = || Error::damaged("manifest", end, "no manifest ends here");
        Manifest::parse(file, Manifest::claimed_start(file).ok_or_else(missing)?)
    }

    /// Where the manifest starts with which `file` seems to end.
    pub fn claimed_start(file: &[u8]) -> Option<usize> {
        let bytes = seal_of(&file[..file.len().checked_sub(4)?]) as usize;
        file.len().checked_sub(bytes).filter(|&offset| file[offset..].starts_with(&MAGIC))
    }

    fn parse(file: &[u8], offset: usize) -> Result<Manifest> {
        let damaged = |problem| Error::damaged("manifest", offset, problem);
        let bytes = unsealed(&file[offset..]).ok_or_else(|| damaged("wrong checksum"))?;
        let (bytes, own_bytes) = <U32>::ref_from_suffix(bytes).map_err(|_| damaged("too short"))?;
        let (head, rest) = Head::ref_from_prefix(bytes).map_err(|_| damaged("too short"))?;
        let commit_start = usize::try_from(head.commit_start.get()).unwrap_or(usize::MAX);
        if head.magic != MAGIC
            || own_bytes.get() as usize != file.len() - offset
            || head.commit_end.get() != file.len() as u64
            || !(PREAMBLE_BYTES..=offset).contains(&commit_start)
            || !(commit_start | file.len()).is_multiple_of(BLOCK_BYTES)
        {
            return Err(damaged("it does not belong where it lies"));
        }
        let misfit = || damaged("its length does not match its parts");
        let (entries, rest) = <[Entry]>::ref_from_prefix_with_elems(rest, head.segments.get() as usize)
            .map_err(|_| misfit())?;
        let (fields, rest) = rest.split_at_checked(head.field_bytes.get() as usize).ok_or_else(misfit)?;
        let (tuning, metadata) = rest
            .split_at_checked(head.tuning_bytes.get() as usize)
            .filter(|(_, metadata)| metadata.len() <= MAX_METADATA_BYTES)
            .ok_or_else(misfit)?;
        let schema = head.schema.parse(damaged)?;
        if schema.ids.is_none() && !entries.is_empty() {
            return Err(damaged("it has segments, but no kind of ids"));
        }
        let hasher = head.hasher.parse(SectionKind::Hasher, PREAMBLE_BYTES..offset);
        let is_due = |hasher: &Option<Section>| {
            hasher.is_some() == schema.method.projection.is_some() || (hasher.is_none() && entries.is_empty())
        };
        let hasher =
            hasher.filter(is_due).ok_or_else(|| damaged("the hasher is misplaced, missing or needless"))?;
        let mut segments: Vec<SegmentEntry> = Vec::with_capacity(entries.len());
        for entry in entries {
            let free_from = segments.last().map_or(PREAMBLE_BYTES, |before| before.range.end);
            segments.push(entry.parse(free_from..offset).map_err(damaged)?);
        }
        Ok(Manifest {
            sequence: head.sequence.get(),
            commit_start,
            schema,
            fields: parse_field_list(fields, damaged)?.into(),
            tuning: (!tuning.is_empty()).then(|| Tuning::parse(tuning).ok_or_else(misfit)).transpose()?,
            highest_id: (head.has_highest_id != 0).then_some(head.highest_id.get()),
            segments,
            hasher,
            metadata: metadata.to_vec(),
        })
    }
}

impl SectionEntry {
    fn of(section: &Option<Section>) -> SectionEntry {
        section.as_ref().map_or_else(SectionEntry::default, |section| SectionEntry {
            offset: (section.range.start as u64).into(),
            bytes: (section.range.len() as u32).into(),
            salt: section.salt.into(),
        })
    }

    /// None unless it names no section, or one within `free`.
    fn parse(&self, kind: SectionKind, free: Range<usize>) -> Option<Option<Section>> {
        if self.offset == 0 {
            return Some(None);
        }
        range_within(&(0..free.end), self.offset.get(), self.bytes.get().into())
            .filter(|range| range.start >= free.start && range.start.is_multiple_of(64))
            .map(|range| Section { kind, range, block_bytes: BLOCK_BYTES, salt: self.salt.get() })
            .filter(|section| section.checksums().end <= free.end)
            .map(Some)
    }
}

impl Entry {
    fn of(segment: &SegmentEntry) -> Entry {
        Entry {
            offset: (segment.range.start as u64).into(),
            bytes: (segment.range.len() as u64).into(),
            descriptor_bytes: (segment.descriptor_bytes as u32).into(),
            descriptor_checksum: segment.descriptor_checksum.into(),
            lowest_id: (*segment.ids.start()).into(),
            highest_id: (*segment.ids.end()).into(),
            rows: (segment.rows as u32).into(),
            deleted_rows: (segment.deletes.rows as u32).into(),
            bitmap: SectionEntry::of(&segment.deletes.bitmap),
            list: SectionEntry::of(&segment.deletes.list),
        }
    }

    /// The segment, and after it its deletes, must lie within `free`.
    fn parse(&self, free: Range<usize>) -> Result<SegmentEntry, &'static str> {
        let (descriptor_bytes, rows) = (self.descriptor_bytes.get() as usize, self.rows.get() as usize);
        let range = range_within(&(0..free.end), self.offset.get(), self.bytes.get())
            .filter(|range| range.start >= free.start && range.len() >= descriptor_bytes)
            .ok_or("a segment lies outside the file or overlaps another")?;
        let section = |entry: &SectionEntry, kind| {
            entry.parse(kind, range.end..free.end).ok_or("a segment's deletes are misplaced")
        };
        let deletes = Deletes {
            rows: self.deleted_rows.get() as usize,
            bitmap: section(&self.bitmap, SectionKind::DeletedBitmap)?,
            list: section(&self.list, SectionKind::DeletedList)?,
        };
        let list_bytes = deletes.list.as_ref().map_or(0, |list| list.range.len());
        let most_deleted = if deletes.bitmap.is_some() { rows } else { rows.min(list_bytes / 4) };
        if !(1..=MAX_SEGMENT_ROWS).contains(&rows) {
            return Err("a segment has an impossible number of rows");
        } else if deletes.bitmap.as_ref().is_some_and(|bitmap| bitmap.range.len() != rows.div_ceil(8))
            || !list_bytes.is_multiple_of(4)
            || !(list_bytes / 4..=most_deleted).contains(&deletes.rows)
        {
            return Err("a segment's deletes do not fit its rows");
        }
        let (descriptor_checksum, ids) =
            (self.descriptor_checksum.get(), self.lowest_id.get()..=self.highest_id.get());
        Ok(SegmentEntry { range, descriptor_bytes, descriptor_checksum, ids, rows, deletes })
    }
}
