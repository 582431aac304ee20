//! A segment as one commit sees it: with the rows that are deleted by then.

use crate::error::Result;
use crate::format::{Descriptor, Schema, SegmentEntry};
use crate::id::IdRef;
use crate::segment::{Deleted, Segment};
use crate::storage::Mapping;
use std::sync::Arc;

/// A shared segment keeps the mapping of its own commit. Among more segments, scanned ones move to the newest.
const MOST_MAPPINGS: usize = 64;

#[derive(Clone)]
pub(super) struct Member {
    pub entry: SegmentEntry,
    pub segment: Arc<Segment>,
    pub deleted: Arc<Deleted>,
}

impl Member {
    /// `known` are members of the same file, in its order. A segment among them is shared, and so keeps its
    /// mapped pages and its record of verified blocks.
    pub fn new(
        map: &Arc<Mapping>,
        entry: &SegmentEntry,
        schema: &Schema,
        known: &[Member],
    ) -> Result<Member> {
        let are_few = known.len() <= MOST_MAPPINGS;
        let place = known.binary_search_by_key(&entry.range.start, |member| member.entry.range.start);
        let known = place.ok().map(|place| &known[place]).filter(|known| {
            known.entry.is_same_segment(entry)
                && known.entry.rows == entry.rows
                && known.segment.descriptor.schema.clash_with(schema).is_none()
                && (are_few || known.segment.is_indexed())
        });
        let segment = match known {
            Some(known) => known.segment.clone(),
            None => {
                Arc::new(Segment::new(map.clone(), Descriptor::parse(map, entry, schema)?, entry.range.end)?)
            }
        };
        let deleted = match known {
            Some(known) if known.entry.deletes == entry.deletes => known.deleted.clone(),
            _ => Arc::new(Deleted::new(map, &entry.deletes)),
        };
        Ok(Member { entry: entry.clone(), segment, deleted })
    }

    /// The row that has `id`, if it is live.
    pub fn find(&self, id: IdRef) -> Result<Option<u32>> {
        if !self.entry.ids.contains(&id.ordinal()) {
            return Ok(None);
        }
        match self.segment.find(id)? {
            Some(row) if !self.deleted.contains(row)? => Ok(Some(row)),
            _ => Ok(None),
        }
    }
}
