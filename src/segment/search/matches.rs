//! The rows of a segment that a search may return.

use crate::error::Result;
use crate::segment::reader::IndexView;
use crate::segment::{Deleted, RowSet, Segment};
use std::ops::Range;
use std::sync::OnceLock;

/// Matches are scarce where they are so many times rarer than a walk expects.
const SCARCE_FACTOR: usize = 6;

/// The live rows that match a filter. What only some plans need is made on first use.
pub(crate) struct Matches {
    set: RowSet,
    count: usize,
    list: OnceLock<Vec<u32>>,
    cells: OnceLock<Cells>,
}

/// The cells of the bucket tree that have any matches.
pub(super) struct Cells {
    pub nodes: Vec<u32>,
    /// Where each one's matches start in the list of all, and then their number.
    starts: Vec<u32>,
    /// How many rows these cells have for each match, as the average match sees it.
    pub rows_per_match: f64,
}

impl Cells {
    pub fn matches_of(&self, place: usize) -> Range<usize> {
        self.starts[place] as usize..self.starts[place + 1] as usize
    }
}

impl Matches {
    pub fn new(set: RowSet) -> Matches {
        Matches { count: set.len(), set, list: OnceLock::new(), cells: OnceLock::new() }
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

    /// `index` is that of the segment whose rows these are.
    pub(super) fn cells(&self, index: &IndexView) -> &Cells {
        self.cells.get_or_init(|| {
            let (mut nodes, mut starts, mut density) = (Vec::new(), vec![0], 0.0);
            for (node, rows) in index.tree.cells(index.rows) {
                let count = self.set.count_within(rows.clone());
                if count > 0 {
                    nodes.push(node);
                    starts.push(starts[starts.len() - 1] + count as u32);
                    density += (count * count) as f64 / rows.len() as f64;
                }
            }
            Cells { nodes, starts, rows_per_match: self.count as f64 / density }
        })
    }

    pub(super) fn count_within(&self, rows: Range<u32>) -> usize {
        self.set.count_within(rows)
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

    /// Whether a walk that starts at `leaves` is unlikely to find enough eligible rows.
    #[inline]
    pub(super) fn are_scarce_in(
        self,
        leaves: impl Iterator<Item = Range<u32>>,
        policy: &super::Policy,
    ) -> bool {
        let Eligible::Matching(matches) = self else { return false };
        let [rows, matching] = leaves.fold([0, 0], |[rows, matching], leaf| {
            [rows + leaf.len(), matching + matches.count_within(leaf)]
        });
        SCARCE_FACTOR * matching * policy.depth < rows * policy.k
    }

    #[inline]
    pub fn contains(self, row: u32) -> Result<bool> {
        match self {
            Eligible::Live(deleted) => deleted.contains(row).map(|is_deleted| !is_deleted),
            Eligible::Matching(matches) => Ok(matches.set.contains(row)),
        }
    }
}
