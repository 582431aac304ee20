//! Sections: plain arrays, each followed by a table with one checksum per block.

use crate::error::{Error, Result};
use crate::kernels::prefetch_all;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use zerocopy::{FromBytes, FromZeros, Immutable, KnownLayout};

macro_rules! section_kinds {
    ($($kind:ident = $number:literal, $name:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum SectionKind {
            $($kind,)*
            /// One that a later version may define, and that readers may skip.
            Optional(u16),
        }

        impl SectionKind {
            pub const ALL: &[SectionKind] = &[$(SectionKind::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(SectionKind::$kind => $name,)* SectionKind::Optional(_) => "optional section" }
            }

            pub fn number(self) -> u16 {
                match self { $(SectionKind::$kind => $number,)* SectionKind::Optional(number) => number }
            }
        }
    };
}

section_kinds! {
    Vectors = 1, "vectors";
    Ids = 2, "ids";
    IdOrder = 3, "id order";
    Model = 4, "model";
    Anchors = 5, "anchors";
    Codes = 6, "codes";
    Refinements = 7, "refinements";
    BucketTree = 8, "bucket tree";
    BucketCodes = 9, "bucket codes";
    EdgeOffsets = 10, "edge offsets";
    Edges = 11, "edges";
    Calibration = 12, "calibration";
    DeletedBitmap = 13, "deleted bitmap";
    DeletedList = 14, "deleted list";
    IdText = 15, "id text";
    Fields = 16, "fields";
    RowEnds = 17, "row ends";
    GivenCodes = 18, "given codes";
    HashCodes = 19, "hash codes";
    HashTables = 20, "hash tables";
    CodeCalibration = 21, "code calibration";
    Postings = 22, "postings";
    Hasher = 23, "hasher";
}

impl SectionKind {
    /// Whether a descriptor lists this kind. The others change from commit to commit or serve all segments, and a
    /// manifest lists them.
    pub fn is_in_segment(self) -> bool {
        !matches!(self, SectionKind::DeletedBitmap | SectionKind::DeletedList | SectionKind::Hasher)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Section {
    pub kind: SectionKind,
    /// Where the array lies in the file.
    pub range: Range<usize>,
    pub block_bytes: usize,
    pub salt: u32,
}

/// A search checks the block of each vector that it reads, so those blocks hold no more than they must.
const LEAST_VECTOR_BLOCK_BYTES: usize = 128;
/// A search of bits checks the block of each bucket that it opens.
const TABLE_BLOCK_BYTES: usize = 256;
/// The model is checked whole, and as one block that takes the least time to find done.
const MODEL_BLOCK_BYTES: usize = 16 << 20;

impl Section {
    /// Where annfile puts a section of `bytes` bytes when the file is free from `free` on.
    pub fn placed(kind: SectionKind, free: usize, bytes: usize, row_bytes: usize, salt: u32) -> Section {
        let start = free.next_multiple_of(Section::alignment(bytes));
        let block_bytes = match kind {
            SectionKind::Vectors => LEAST_VECTOR_BLOCK_BYTES.next_multiple_of(row_bytes),
            SectionKind::HashTables => TABLE_BLOCK_BYTES,
            SectionKind::Model => MODEL_BLOCK_BYTES,
            _ => super::BLOCK_BYTES,
        };
        Section { kind, range: start..start + bytes, block_bytes, salt }
    }

    /// The array with its checksums.
    pub fn extent(&self) -> Range<usize> {
        self.range.start..self.checksums().end
    }

    /// Where a section of this size starts: large ones on pages, and very large ones on huge pages.
    pub fn alignment(bytes: usize) -> usize {
        match bytes {
            ..0x1_0000 => 64,
            0x1_0000..0x200_0000 => 4096,
            _ => 2 << 20,
        }
    }

    pub fn blocks(&self) -> usize {
        self.range.len().div_ceil(self.block_bytes)
    }

    /// Where the table of checksums lies in the file.
    pub fn checksums(&self) -> Range<usize> {
        let start = self.range.end.next_multiple_of(4);
        start..start + 4 * self.blocks()
    }

    /// The seed ties a block to its segment, section and place, so that a stale or moved one fails.
    fn hasher(&self, block: usize) -> crc32fast::Hasher {
        let place = (u32::from(self.kind.number()) << 26).wrapping_add(block as u32);
        crc32fast::Hasher::new_with_initial(self.salt ^ place)
    }

    #[inline]
    pub fn block_range(&self, block: usize) -> Range<usize> {
        let start = self.range.start + block * self.block_bytes;
        start..self.range.end.min(start + self.block_bytes)
    }

    /// The array, without a look at its checksums.
    pub fn unverified<'a, T: FromBytes + Immutable + KnownLayout>(&self, file: &'a [u8]) -> Result<&'a [T]> {
        <[T]>::ref_from_bytes(&file[self.range.clone()]).map_err(|_| self.damaged(0, "wrong length"))
    }

    pub fn damaged(&self, offset: usize, problem: &'static str) -> Error {
        Error::damaged(self.kind.name(), self.range.start + offset, problem)
    }
}

/// Makes a section's table of checksums while its bytes stream by.
pub(crate) struct Checksummer {
    section: Section,
    table: Vec<u32>,
    hasher: crc32fast::Hasher,
    filled: usize,
}

impl Checksummer {
    pub fn new(section: Section) -> Checksummer {
        Checksummer {
            table: Vec::with_capacity(section.blocks()),
            hasher: section.hasher(0),
            filled: 0,
            section,
        }
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min(self.section.block_bytes - self.filled));
            self.hasher.update(part);
            self.filled += part.len();
            if self.filled == self.section.block_bytes {
                self.close_block();
            }
        }
    }

    fn close_block(&mut self) {
        let next = self.section.hasher(self.table.len() + 1);
        self.table.push(std::mem::replace(&mut self.hasher, next).finalize());
        self.filled = 0;
    }

    pub fn finish(mut self) -> (Section, Vec<u32>) {
        if self.filled > 0 {
            self.close_block();
        }
        (self.section, self.table)
    }
}

/// A section whose blocks are each checked once, on first use.
pub(crate) struct Verifier {
    pub section: Section,
    checksums_start: usize,
    /// One bit per block. Made on first use, so that opening costs the same at any size.
    verified: OnceLock<Box<[AtomicU64]>>,
    /// The same for damaged blocks, which would else be checksummed again for each row that needs them.
    failed: OnceLock<Box<[AtomicU64]>>,
    /// Set by whoever has seen every block pass.
    pub is_wholly_verified: AtomicBool,
}

impl Verifier {
    pub fn new(section: Section) -> Verifier {
        let (verified, failed, is_wholly_verified) = Default::default();
        Verifier { checksums_start: section.checksums().start, section, verified, failed, is_wholly_verified }
    }

    #[inline]
    fn verified(&self) -> &[AtomicU64] {
        self.verified.get_or_init(|| self.no_blocks())
    }

    fn no_blocks(&self) -> Box<[AtomicU64]> {
        FromZeros::new_box_zeroed_with_elems(self.section.blocks().div_ceil(64))
            .expect("memory for one bit per block")
    }

    /// Where in the file the checksum of `block` lies.
    #[inline]
    pub fn checksum_offset(&self, block: usize) -> usize {
        self.checksums_start + 4 * block
    }

    #[inline]
    pub fn is_verified(&self, block: usize) -> bool {
        self.verified()[block / 64].load(Relaxed) >> (block % 64) & 1 == 1
    }

    #[inline]
    pub fn verify_block(&self, file: &[u8], block: usize) -> Result<()> {
        if self.is_verified(block) { Ok(()) } else { self.verify_new_block(file, block) }
    }

    fn verify_new_block(&self, file: &[u8], block: usize) -> Result<()> {
        let is_intact = || {
            let mut hasher = self.section.hasher(block);
            hasher.update(&file[self.section.block_range(block)]);
            hasher.finalize().to_le_bytes() == file[self.checksum_offset(block)..][..4]
        };
        let bit = 1 << (block % 64);
        if self.failed.get().is_some_and(|failed| failed[block / 64].load(Relaxed) & bit != 0) || !is_intact()
        {
            self.failed.get_or_init(|| self.no_blocks())[block / 64].fetch_or(bit, Relaxed);
            return Err(self.section.damaged(block * self.section.block_bytes, "wrong checksum"));
        }
        // A bit lost in a race only costs a second check, which is cheaper than a locked update.
        let word = &self.verified()[block / 64];
        word.store(word.load(Relaxed) | bit, Relaxed);
        Ok(())
    }

    /// The bytes at `range` of the section, verified.
    #[inline]
    pub fn read<'a>(&self, file: &'a [u8], range: Range<usize>) -> Result<&'a [u8]> {
        let block_bytes = self.section.block_bytes;
        let mut block = range.start / block_bytes;
        while block * block_bytes < range.end {
            self.verify_block(file, block)?;
            block += 1;
        }
        Ok(&file[self.section.range.clone()][range])
    }

    /// Verifies scattered `pieces` of the section, which are slices of `file`. The loads for a few overlap.
    #[inline]
    pub fn verify_pieces<'p>(&self, file: &[u8], pieces: impl Iterator<Item = &'p [u8]>) -> Result<()> {
        let (start, block_bytes) =
            (file.as_ptr().addr() + self.section.range.start, self.section.block_bytes);
        let (verified, shift) = (self.verified(), block_bytes.is_power_of_two().then(|| block_bytes.ilog2()));
        let block_of = |address: usize| {
            shift.map_or_else(|| (address - start) / block_bytes, |shift| (address - start) >> shift)
        };
        let (mut due, mut count) = ([0; 8], 0);
        for piece in pieces.filter(|piece| !piece.is_empty()) {
            for block in
                block_of(piece.as_ptr().addr())..block_of(piece.as_ptr().addr() + piece.len() - 1) + 1
            {
                if verified[block / 64].load(Relaxed) >> (block % 64) & 1 == 0 {
                    prefetch_all(&file[self.section.block_range(block)]);
                    prefetch_all(&file[self.checksum_offset(block)..][..4]);
                    (due[count], count) = (block, (count + 1) % due.len());
                    if count == 0 {
                        due.iter().try_for_each(|&block| self.verify_block(file, block))?;
                    }
                }
            }
        }
        due[..count].iter().try_for_each(|&block| self.verify_block(file, block))
    }

    /// The whole section, verified.
    pub fn read_all<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        self.read(file, 0..self.section.range.len())
    }

    /// Entry `index` of the section's array, verified.
    #[inline]
    pub fn entry<T: FromBytes>(&self, file: &[u8], index: usize) -> Result<T> {
        let bytes = self.read(file, index * size_of::<T>()..(index + 1) * size_of::<T>())?;
        Ok(T::read_from_bytes(bytes).expect("the bytes of one entry"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::IntoBytes;

    #[test]
    fn a_damaged_block_is_checksummed_only_once() {
        let (section, array) = (Section::placed(SectionKind::Fields, 0, 8192, 1, 7), [1; 8192]);
        let mut checksummer = Checksummer::new(section.clone());
        checksummer.update(&array);
        let sound = [&array, checksummer.finish().1.as_bytes()].concat();
        let mut damaged = sound.clone();
        damaged[5000] = 0;
        let verifier = Verifier::new(section);
        assert!(verifier.verify_block(&damaged, 1).is_err());
        assert!(verifier.verify_block(&sound, 1).is_err(), "the block was read again");
        assert!(verifier.verify_block(&damaged, 0).is_ok());
    }
}
