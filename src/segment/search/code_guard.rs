//! What happens before a lookup reads codes and tables from a file.
//!
//! Pages that may be missing are announced. Where the codes are the rows themselves, the search is an exact one
//! and damage must not hide a hit, so each block is verified on first use too.

use crate::buckets::Guard;
use crate::error::Result;
use crate::format::{SectionKind, Verifier};
use crate::segment::Segment;
use crate::segment::structures::Codes;
use crate::storage::{Part, Phase};
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::IntoBytes;

pub(super) struct CodeGuard<'a> {
    segment: &'a Segment,
    codes: &'a Codes<'a>,
    is_exact: bool,
    /// That of the current query, and the number of its reads.
    phase: Option<Phase<'a>>,
    reads: u64,
}

impl<'a> CodeGuard<'a> {
    pub fn new(segment: &'a Segment, codes: &'a Codes<'a>) -> Self {
        let is_exact = codes.stored.section.kind == SectionKind::Vectors;
        CodeGuard { segment, codes, is_exact, phase: None, reads: 0 }
    }

    /// `pieces` lie in `stored`.
    #[inline]
    fn prepare<'p>(
        &mut self,
        stored: &Verifier,
        pieces: impl Iterator<Item = &'p [u8]> + Clone,
    ) -> Result<()> {
        let Segment { map, pager, .. } = self.segment;
        let phase = self.phase.get_or_insert_with(|| pager.begin(map, Part::Hot));
        self.reads += pieces.size_hint().0 as u64;
        if phase.announcing {
            pieces.clone().for_each(|piece| phase.want(piece));
            phase.announce();
        }
        if self.is_exact && !stored.is_wholly_verified.load(Relaxed) {
            stored.verify_pieces(map, pieces)?;
        }
        Ok(())
    }
}

impl Guard for CodeGuard<'_> {
    fn end_query(&mut self) {
        let reads = std::mem::take(&mut self.reads);
        self.phase.take().into_iter().for_each(|phase| phase.end(1, reads, 50_000 + 500 * reads));
    }

    fn before_tables<'w>(&mut self, words: impl Iterator<Item = &'w [u32]> + Clone) -> Result<()> {
        self.codes.stored_tables.map_or(Ok(()), |tables| self.prepare(tables, words.map(IntoBytes::as_bytes)))
    }

    fn before_codes(&mut self, rows: &[u32]) -> Result<()> {
        let Codes { bytes, shape, stored, .. } = self.codes;
        self.prepare(stored, rows.iter().map(|&row| &bytes[row as usize * shape.bytes()..][..shape.bytes()]))
    }

    fn before_scan(&mut self) -> Result<()> {
        if self.is_exact {
            return self.segment.verify_whole(self.codes.stored);
        } else if self.segment.pager.is_missing(Part::Hot) {
            self.segment.map.announce(self.codes.stored.section.range.clone());
        }
        Ok(())
    }
}
