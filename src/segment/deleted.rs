//! The rows of a segment that are deleted at one commit. Each block is verified on first use.

use super::RowSet;
use crate::error::Result;
use crate::format::{Deletes, Verifier};
use crate::storage::Mapping;
use std::sync::Arc;
use zerocopy::{FromBytes, IntoBytes};

pub(crate) struct Deleted(Option<Stored>);

struct Stored {
    map: Arc<Mapping>,
    rows: usize,
    bitmap: Option<Verifier>,
    list: Option<Verifier>,
}

impl Deleted {
    pub const NONE: Deleted = Deleted(None);

    pub fn new(map: &Arc<Mapping>, deletes: &Deletes) -> Deleted {
        Deleted(deletes.sections().next().map(|_| Stored {
            map: map.clone(),
            rows: deletes.rows,
            bitmap: deletes.bitmap.clone().map(Verifier::new),
            list: deletes.list.clone().map(Verifier::new),
        }))
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.0.as_ref().map_or(0, |stored| stored.rows)
    }

    #[inline]
    pub fn contains(&self, row: u32) -> Result<bool> {
        let Some(stored) = &self.0 else { return Ok(false) };
        if let Some(bitmap) = &stored.bitmap
            && bitmap.entry::<u8>(&stored.map, row as usize / 8)? >> (row % 8) & 1 == 1
        {
            return Ok(true);
        }
        Ok(self.list()?.binary_search(&row).is_ok())
    }

    /// One bit for each row, lowest first, or no bytes.
    pub fn bitmap(&self) -> Result<&[u8]> {
        self.read(|stored| &stored.bitmap)
    }

    /// Further rows, ascending.
    pub fn list(&self) -> Result<&[u32]> {
        Ok(<[u32]>::ref_from_bytes(self.read(|stored| &stored.list)?).unwrap_or_default())
    }

    /// All of them, for a segment of `rows` rows. A crafted file may set bits beyond those.
    pub fn to_set(&self, rows: usize) -> Result<RowSet> {
        let (mut words, bitmap) = (vec![0u64; rows.div_ceil(64)], self.bitmap()?);
        words.as_mut_bytes()[..bitmap.len()].copy_from_slice(bitmap);
        for &row in self.list()?.iter().filter(|&&row| (row as usize) < rows) {
            words[row as usize / 64] |= 1 << (row % 64);
        }
        Ok(RowSet::Bitmap(words))
    }

    fn read(&self, section: fn(&Stored) -> &Option<Verifier>) -> Result<&[u8]> {
        let read = |stored| Some(section(stored).as_ref()?.read_all(&stored.map));
        self.0.as_ref().and_then(read).unwrap_or(Ok(&[]))
    }
}
