//! The first three blocks: the header and the two commit slots.

use super::{BLOCK_BYTES, sealed, unsealed};
use crate::error::{Error, Result};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The version that this release writes, and the newest that it reads.
pub(crate) const FORMAT_VERSION: u32 = 1;
pub(crate) const PREAMBLE_BYTES: usize = 3 * BLOCK_BYTES;

/// The high bit and the line ends show whether a transfer treated the file as text.
const MAGIC: [u8; 12] = *b"\x89annfile\r\n\x1a\n";

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 12],
    version_to_read: U32,
    version_to_write: U32,
}

/// The content of a slot.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Commit {
    pub sequence: U64,
    pub manifest_offset: U64,
    pub manifest_bytes: U32,
    pub manifest_checksum: U32,
}

const _: () = assert!(size_of::<Header>() == 20 && size_of::<Commit>() == 24);

impl Commit {
    pub fn new(sequence: u64, manifest_offset: u64, manifest: &[u8]) -> Commit {
        Commit {
            sequence: sequence.into(),
            manifest_offset: manifest_offset.into(),
            manifest_bytes: (manifest.len() as u32).into(),
            manifest_checksum: crc32fast::hash(manifest).into(),
        }
    }

    /// The committed length of a file that is `file_bytes` long.
    pub fn end(&self, file_bytes: u64) -> Result<usize> {
        let end = self.manifest_offset.get().checked_add(self.manifest_bytes.get().into());
        let end = end.filter(|&end| end <= file_bytes).and_then(|end| end.try_into().ok());
        end.ok_or_else(|| {
            Error::damaged("manifest", file_bytes as usize, "the file ends before its last commit")
        })
    }
}

/// The first blocks of a new file, with `commit` in both slots.
pub(crate) fn preamble(commit: &Commit) -> Vec<u8> {
    let header = Header {
        magic: MAGIC,
        version_to_read: FORMAT_VERSION.into(),
        version_to_write: FORMAT_VERSION.into(),
    };
    let mut blocks = Vec::with_capacity(PREAMBLE_BYTES);
    for content in [header.as_bytes(), commit.as_bytes(), commit.as_bytes()] {
        blocks.extend(sealed(content.to_vec()));
        blocks.resize(blocks.len().next_multiple_of(BLOCK_BYTES), 0);
    }
    blocks
}

/// Checks the header in a file's first bytes. Returns the version needed to read it, and the newest valid slot.
pub(crate) fn newest_commit(preamble: &[u8]) -> Result<(u32, Commit)> {
    if !preamble.starts_with(&MAGIC) {
        return Err(Error::Foreign { path: Default::default() });
    }
    if preamble.len() < PREAMBLE_BYTES {
        return Err(Error::damaged("header", preamble.len(), "the file ends within its first three blocks"));
    }
    let header: Header =
        read_sealed(preamble).ok_or_else(|| Error::damaged("header", 0, "wrong checksum"))?;
    let version = header.version_to_read.get();
    if version > FORMAT_VERSION {
        return Err(Error::too_new("format version", version));
    }
    let slots =
        [1, 2].into_iter().filter_map(|block| read_sealed::<Commit>(&preamble[block * BLOCK_BYTES..]));
    let newest = slots.max_by_key(|commit| commit.sequence.get());
    Ok((version, newest.ok_or_else(|| Error::damaged("slots", BLOCK_BYTES, "neither commit slot is valid"))?))
}

fn read_sealed<T: FromBytes>(block: &[u8]) -> Option<T> {
    T::read_from_bytes(unsealed(&block[..size_of::<T>() + 4])?).ok()
}
