//! Where the parts of a file lie, and the repair of its checksums. The fuzz target uses this too.
//!
//! It follows `format-spec/` and shares no code with the library. It takes any bytes, and leaves out
//! the parts that it cannot find in them.

use std::collections::HashSet;
use std::ops::Range;

pub const SLOTS: [usize; 2] = [4096, 8192];
/// The header and a slot, without the checksum that follows each.
pub const HEADER_BYTES: usize = 20;
pub const SLOT_BYTES: usize = 24;
/// What precedes the entries of a manifest, and those of a descriptor or an outline.
pub const MANIFEST_HEAD: usize = 120;
pub const DESCRIPTOR_HEAD: usize = 76;
/// Longer tables of segments or sections are cut off, which bounds the work on arbitrary bytes.
const MOST_ENTRIES: usize = 20;
/// So is a longer chain of commits.
const MOST_COMMITS: usize = 16;
pub const BLOCK: usize = 4096;
/// Where the first commit starts.
pub const FIRST_COMMIT: usize = 3 * BLOCK;

/// The numbers of the section kinds.
pub mod kind {
    pub const VECTORS: usize = 1;
    pub const IDS: usize = 2;
    pub const ID_ORDER: usize = 3;
    pub const MODEL: usize = 4;
    pub const ANCHORS: usize = 5;
    pub const CODES: usize = 6;
    pub const REFINEMENTS: usize = 7;
    pub const BUCKET_TREE: usize = 8;
    pub const BUCKET_CODES: usize = 9;
    pub const EDGE_OFFSETS: usize = 10;
    pub const EDGES: usize = 11;
    pub const CALIBRATION: usize = 12;
    pub const DELETED_BITMAP: usize = 13;
    pub const DELETED_LIST: usize = 14;
    pub const ID_TEXT: usize = 15;
    pub const FIELDS: usize = 16;
    pub const ROW_ENDS: usize = 17;
    pub const GIVEN_CODES: usize = 18;
    pub const HASH_CODES: usize = 19;
    pub const HASH_TABLES: usize = 20;
    pub const CODE_CALIBRATION: usize = 21;
    pub const POSTINGS: usize = 22;
    pub const HASHER: usize = 23;
}

pub struct Layout {
    pub manifest: Range<usize>,
    pub segments: Vec<Segment>,
    pub hasher: Option<Section>,
}

pub struct Segment {
    /// Where its entry in the manifest starts.
    pub entry: usize,
    pub outline: Range<usize>,
    pub descriptor: Range<usize>,
    /// Those that the descriptor lists, and then the deletes.
    pub sections: Vec<Section>,
}

#[derive(Clone)]
pub struct Section {
    /// Where its entry in the descriptor or the manifest starts.
    pub entry: usize,
    pub kind: usize,
    pub range: Range<usize>,
    pub checksums: Range<usize>,
    pub block_bytes: usize,
    salt: u32,
}

/// The unsigned little-endian number of `width` bytes at `offset`.
pub fn number(file: &[u8], offset: usize, width: usize) -> Option<usize> {
    Some(file.get(offset..)?.get(..width)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)))
}

pub fn set_number(file: &mut [u8], offset: usize, width: usize, value: usize) {
    file[offset..][..width].copy_from_slice(&(value as u64).to_le_bytes()[..width]);
}

fn within(file: &[u8], start: usize, bytes: usize) -> Option<Range<usize>> {
    Some(start..start.checked_add(bytes).filter(|&end| end <= file.len())?)
}

/// Where the whole entries of a table start.
fn entries(table: Range<usize>, entry_bytes: usize) -> impl Iterator<Item = usize> {
    (0..MOST_ENTRIES.min(table.len() / entry_bytes)).map(move |entry| table.start + entry * entry_bytes)
}

impl Layout {
    /// The commit that the slot at `slot` names.
    pub fn read(file: &[u8], slot: usize) -> Option<Layout> {
        Layout::at(file, within(file, number(file, slot + 8, 8)?, number(file, slot + 16, 4)?)?)
    }

    /// The commit that the slot at `slot` names, and then each one before.
    pub fn chain(file: &[u8], slot: usize) -> Vec<Layout> {
        std::iter::successors(Layout::read(file, slot), |later| later.before(file))
            .take(MOST_COMMITS)
            .collect()
    }

    fn before(&self, file: &[u8]) -> Option<Layout> {
        let end = number(file, self.manifest.start + 16, 8)
            .filter(|&end| end > FIRST_COMMIT && end <= self.manifest.start)?;
        Layout::at(file, end.checked_sub(number(file, end.checked_sub(8)?, 4)?)?..end)
    }

    fn at(file: &[u8], manifest: Range<usize>) -> Option<Layout> {
        let segments = entries(manifest.start + MANIFEST_HEAD..manifest.end, 80).take(number(
            file,
            manifest.start + 92,
            4,
        )?);
        Some(Layout {
            segments: segments.filter_map(|entry| Segment::read(file, entry)).collect(),
            hasher: Section::in_manifest(file, manifest.start + 104, kind::HASHER),
            manifest,
        })
    }

    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        self.segments.iter().flat_map(|segment| &segment.sections).chain(&self.hasher)
    }
}

impl Segment {
    fn read(file: &[u8], entry: usize) -> Option<Segment> {
        let range = within(file, number(file, entry, 8)?, number(file, entry + 8, 8)?)?;
        let bytes = number(file, entry + 16, 4)
            .filter(|bytes| (DESCRIPTOR_HEAD + 4..=range.len()).contains(bytes))?;
        let descriptor = range.end - bytes..range.end;
        let salt = number(file, descriptor.start + 68, 4)? as u32;
        let listed = entries(descriptor.start + DESCRIPTOR_HEAD..descriptor.end - 4, 24);
        let listed = listed.filter_map(|entry| Section::listed(file, entry, range.start, salt));
        let deletes = [(entry + 48, kind::DELETED_BITMAP), (entry + 64, kind::DELETED_LIST)];
        let deletes = deletes.into_iter().filter_map(|(entry, kind)| Section::in_manifest(file, entry, kind));
        Some(Segment {
            entry,
            outline: within(
                file,
                range.start,
                DESCRIPTOR_HEAD + 4 + 24 * number(file, range.start + 74, 2)?.min(MOST_ENTRIES),
            )?,
            descriptor,
            sections: listed.chain(deletes).collect(),
        })
    }

    pub fn section(&self, kind: usize) -> &Section {
        self.sections.iter().find(|section| section.kind == kind).expect("a section of this kind")
    }
}

impl Section {
    fn listed(file: &[u8], entry: usize, segment_start: usize, salt: u32) -> Option<Section> {
        let start = segment_start.checked_add(number(file, entry + 8, 8)?)?;
        let range = within(file, start, number(file, entry + 16, 8)?)?;
        let block_bytes = number(file, entry + 4, 4).filter(|&bytes| bytes >= 64)?;
        let checksums = checksums_of(file, &range, block_bytes)?;
        Some(Section { entry, kind: number(file, entry, 2)?, range, checksums, block_bytes, salt })
    }

    fn in_manifest(file: &[u8], entry: usize, kind: usize) -> Option<Section> {
        let start = number(file, entry, 8).filter(|&start| start != 0)?;
        let range = within(file, start, number(file, entry + 8, 4)?)?;
        let (checksums, salt) = (checksums_of(file, &range, BLOCK)?, number(file, entry + 12, 4)? as u32);
        Some(Section { entry, kind, range, checksums, block_bytes: BLOCK, salt })
    }
}

fn checksums_of(file: &[u8], array: &Range<usize>, block_bytes: usize) -> Option<Range<usize>> {
    within(file, array.end.next_multiple_of(4), 4 * array.len().div_ceil(block_bytes))
}

/// Writes the checksum of `covered` at `offset`, if the file reaches that far.
fn put_checksum(file: &mut [u8], covered: Range<usize>, seed: u32, offset: usize) {
    if offset + 4 <= file.len() {
        let mut hasher = crc32fast::Hasher::new_with_initial(seed);
        hasher.update(&file[covered]);
        set_number(file, offset, 4, hasher.finalize() as usize);
    }
}

/// Makes every checksum that can be found match its bytes, so that changes reach the checks behind them.
pub fn repair_checksums(file: &mut [u8]) {
    put_checksum(file, 0..HEADER_BYTES, 0, HEADER_BYTES);
    // Most sections are in many commits, and the slots mostly name the same ones.
    let mut repaired = HashSet::new();
    for slot in SLOTS {
        for layout in Layout::chain(file, slot).into_iter().rev() {
            for section in layout.sections() {
                if repaired.insert((section.range.clone(), section.kind, section.block_bytes, section.salt)) {
                    repair_section(file, section);
                }
            }
            let Layout { manifest, segments, .. } = layout;
            for segment in segments {
                reseal(file, segment.outline, None);
                reseal(file, segment.descriptor, Some(segment.entry + 20));
            }
            let is_named = number(file, slot + 8, 8) == Some(manifest.start);
            reseal(file, manifest, is_named.then_some(slot + 20));
        }
        put_checksum(file, slot..slot + SLOT_BYTES, 0, slot + SLOT_BYTES);
    }
}

/// Repairs the checksum that ends `sealed`, and its copy.
fn reseal(file: &mut [u8], sealed: Range<usize>, copy: Option<usize>) {
    let covered = sealed.start..sealed.end.saturating_sub(4).max(sealed.start);
    for offset in copy.into_iter().chain([covered.end]) {
        put_checksum(file, covered.clone(), 0, offset);
    }
}

fn repair_section(file: &mut [u8], section: &Section) {
    for (block, start) in section.range.clone().step_by(section.block_bytes).enumerate() {
        let seed = section.salt ^ ((section.kind as u32) << 26).wrapping_add(block as u32);
        let covered = start..section.range.end.min(start + section.block_bytes);
        put_checksum(file, covered, seed, section.checksums.start + 4 * block);
    }
}
