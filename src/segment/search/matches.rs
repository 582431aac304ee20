//! The rows of a segment that a search may return.

use crate::error::Result;
use crate::segment::{Deleted, RowSet, Segment};
use std::sync::OnceLock;

/// The live rows that match a filter. What only some plans need is made on first use.
pub(crate) struct Matches {
    set: RowSet,
    count: usize,
    list: OnceLock<Vec<u32>>,
}

impl Matches {
    pub fn new(set: RowSet) -> Matches {
        Matches { count: set.len(), set, list: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Ascending.
    pub fn rows(&self) -> &[u32] {
        match &self.set {
            RowSet::List(list) => list,
            bitmap => self.list.get_or_init(|| bitmap.to_list()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Eligible<'a> {
    Live(&'a Deleted),
    Matching(&'a Matches),
}

impl Eligible<'_> {
    pub fn count(self, segment: &Segment) -> usize {
        match self {
            Eligible::Live(deleted) => segment.rows() - deleted.rows(),
            Eligible::Matching(matches) => matches.count,
        }
    }

    #[inline]
    pub fn contains(self, row: u32) -> Result<bool> {
        match self {
            Eligible::Live(deleted) => deleted.contains(row).map(|is_deleted| !is_deleted),
            Eligible::Matching(matches) => Ok(matches.set.contains(row)),
        }
    }
}
