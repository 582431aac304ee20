//! One segment and its proven ids, also where its descriptor is destroyed.

use super::survey::Listing;
use crate::error::{Error, Result};
use crate::format::{Descriptor, Schema, SegmentEntry};
use crate::id::{IdKind, IdRef};
use crate::segment::Segment;
use crate::storage::{Buffer, Mapping, Scratch};
use std::sync::Arc;

pub(super) struct Source<'a> {
    pub listing: &'a Listing,
    /// With only the sections that hold rows.
    pub segment: Segment,
}

impl<'a> Source<'a> {
    /// None if not even the ids can be found.
    pub fn open(map: &Arc<Mapping>, listing: &'a Listing, schema: &Schema) -> Result<Option<Self>> {
        let entry = &listing.entry;
        let found = match Descriptor::parse(map, entry, schema) {
            Ok(descriptor) => Some(descriptor.of_rows()),
            Err(error @ Error::TooNew { .. }) if listing.is_current => return Err(error),
            Err(_) => {
                Descriptor::outline_at(&map[..entry.range.end], entry.range.start).map(|(_, outline)| outline)
            }
        };
        let is_fit = |found: &Descriptor| {
            found.rows == entry.rows
                && found.schema.clash_with(schema).is_none()
                && schema.encodings().any(|encoding| encoding == found.encoding)
        };
        let segment =
            found.filter(is_fit).and_then(|found| Segment::new(map.clone(), found, entry.range.end).ok());
        match segment.as_ref().map(Segment::columns) {
            Some(Err(error @ Error::TooNew { .. })) if listing.is_current => Err(error),
            _ => Ok(segment.map(|segment| Source { listing, segment })),
        }
    }

    pub fn reader(&self, scratch: &Scratch) -> Result<Reader<'_>> {
        let (segment, entry, mut ranks) = (&self.segment, &self.listing.entry, None);
        if has_dense_ids(entry, &segment.descriptor.schema)
            && (0..entry.rows as u32).any(|row| segment.id(row).is_err())
        {
            let ranks = &mut ranks.insert(scratch.buffer(entry.rows)?)[..];
            for rank in 0..entry.rows {
                if let Ok(row) = segment.row_by_id_rank(rank) {
                    ranks[row as usize] = rank as u32 + 1;
                }
            }
        }
        Ok(Reader { source: self, ranks })
    }
}

/// Whether a segment has every id of its range.
pub(super) fn has_dense_ids(entry: &SegmentEntry, schema: &Schema) -> bool {
    schema.ids == Some(IdKind::Number)
        && entry.ids.end().checked_sub(*entry.ids.start()) == Some(entry.rows as u64 - 1)
}

pub(super) struct Reader<'a> {
    source: &'a Source<'a>,
    /// Where ids are dense, a row's place in the id order gives its id too. This counts from 1, with 0 for unknown.
    ranks: Option<Buffer<u32>>,
}

impl<'a> Reader<'a> {
    pub fn id(&self, row: usize) -> Option<IdRef<'a>> {
        let lowest_id = self.source.listing.entry.ids.start();
        let by_rank =
            || Some(IdRef::Number(lowest_id + u64::from(self.ranks.as_ref()?[row].checked_sub(1)?)));
        self.source.segment.id(row as u32).ok().or_else(by_rank)
    }
}
