//! Which segments upkeep merges, and when it rewrites the file. It looks at sizes alone.
//!
//! A search pays nearly as much for a small indexed segment as for a large one. So their number is capped,
//! and the cap grows only with the logarithm of the rows. Scanned segments cost by their rows, and are
//! merged among themselves until together they are worth an index.

use super::{Index, Member};
use crate::segment::Thresholds;

/// A segment is rebuilt once more than one row in so many is deleted.
const DELETED_ONE_IN: usize = 3;
/// The smallest scanned segments are merged once together they are so many times the largest of them.
const SCANNED_FAN_IN: usize = 8;
/// New rows are indexed from so many times the bytes on at which a build indexes them, or so many rows.
const SCANNED_FACTOR: usize = 8;
const MOST_SCANNED_ROWS: usize = 2500;
/// A file is rewritten before it grows beyond so many tenths of its live bytes, plus the spare ones.
const MOST_TENTHS: usize = 18;
/// A smaller segment may be an interim one, and is quick to rebuild.
const LEAST_KEPT_ROWS: usize = 1 << 17;
/// The first blocks and a manifest are never dead.
const LEAST_SPARE_BYTES: usize = 32 << 10;

/// What planning knows of a segment.
#[derive(Clone, Copy)]
pub(super) struct Load {
    live_rows: usize,
    deleted_rows: usize,
    live_bytes: usize,
    is_indexed: bool,
}

impl Load {
    pub fn of(member: &Member, deleted_rows: usize) -> Load {
        let (live_rows, live_bytes) = (member.entry.rows - deleted_rows, member.entry.live_bytes());
        Load { live_rows, deleted_rows, live_bytes, is_indexed: member.segment.is_indexed() }
    }

    pub fn of_all(index: &Index) -> Vec<Load> {
        index.0.members.iter().map(|member| Load::of(member, member.deleted.rows())).collect()
    }

    fn is_worn(self) -> bool {
        DELETED_ONE_IN * self.deleted_rows > self.live_rows + self.deleted_rows
    }
}

#[derive(Clone, Copy)]
pub(super) struct Planner {
    thresholds: Thresholds,
    dim: usize,
    /// Larger segments are left as they are, and those of more than half as many rows are not merged.
    most_rows: usize,
}

impl Planner {
    pub fn new(thresholds: &Thresholds, index: &Index) -> Planner {
        Planner { thresholds: *thresholds, dim: index.0.manifest.schema.planned_dim(), most_rows: usize::MAX }
    }

    /// Ever more modest planners, from this one down to one that leaves indexed segments alone.
    pub fn scaled_down(self, rows: usize) -> impl Iterator<Item = Planner> {
        let least = self.least_new_index_rows().saturating_mul(2);
        let limits = std::iter::successors(Some(rows.saturating_mul(2)), |&rows| Some(rows / 2));
        limits
            .take_while(move |&rows| rows > least)
            .chain([least])
            .map(move |most_rows| Planner { most_rows, ..self })
    }

    /// The segments to merge, in groups that each become one. A group of one is rebuilt.
    pub fn groups(&self, loads: &[Load]) -> Vec<Vec<usize>> {
        let (full, mut open): (Vec<usize>, Vec<usize>) =
            (0..loads.len()).partition(|&place| self.is_full(loads[place]));
        open.sort_by_key(|&place| (loads[place].is_indexed, loads[place].live_rows));
        open.truncate(self.count_to_merge(&open.iter().map(|&place| loads[place]).collect::<Vec<_>>()));
        open.sort_unstable();
        let stale = full.into_iter().filter(|&place| {
            let load = loads[place];
            load.live_rows <= self.most_rows && (load.is_worn() || self.lacks_index(load))
        });
        stale.map(|place| vec![place]).chain((!open.is_empty()).then_some(open)).collect()
    }

    /// How many of `loads` to merge. The scanned ones come first, and each kind ascends in size.
    fn count_to_merge(&self, loads: &[Load]) -> usize {
        let rows_before: Vec<usize> = loads.iter().fold(vec![0], |mut sums, load| {
            sums.push(sums[sums.len() - 1] + load.live_rows);
            sums
        });
        let (scanned, least_rows) =
            (loads.partition_point(|load| !load.is_indexed), self.least_new_index_rows());
        let is_due = |count: &usize| match loads[count - 1] {
            last if last.is_worn() => true,
            last if last.is_indexed => false,
            last => rows_before[*count] >= least_rows.min(SCANNED_FAN_IN * last.live_rows),
        };
        let mut count = (1..=loads.len()).rfind(is_due).unwrap_or(0);
        if self.thresholds.is_indexed(rows_before[count], self.dim) {
            count = count.max(scanned);
        }
        let most_indexed = 1 + (2 * rows_before[loads.len()] / least_rows).max(4).ilog(4) as usize;
        let will_be_indexed = |count: usize| {
            loads.len() - count.max(scanned)
                + usize::from(self.thresholds.is_indexed(rows_before[count], self.dim))
        };
        // Once the cap forces a merge, a segment that is hardly larger than the result comes along.
        while will_be_indexed(count) > most_indexed {
            count = count.max(scanned) + 1;
            while loads.get(count).is_some_and(|next| 2 * next.live_rows <= 3 * rows_before[count]) {
                count += 1;
            }
        }
        count
    }

    /// Whether a commit should index its `rows` new rows: not if they are few, or upkeep merges them at once.
    pub fn indexes_new(&self, mut loads: Vec<Load>, rows: usize, is_upkeep_next: bool) -> bool {
        loads.retain(|load| load.live_rows > 0);
        loads.push(Load { live_rows: rows, deleted_rows: 0, live_bytes: 0, is_indexed: true });
        let is_merged = || self.groups(&loads).iter().any(|group| group.contains(&(loads.len() - 1)));
        rows >= self.least_new_index_rows() && !(is_upkeep_next && is_merged())
    }

    /// Whether a file of `file_bytes` would hold too much dead space with the merged `groups` appended.
    pub fn needs_new_file(&self, loads: &[Load], groups: &[Vec<usize>], file_bytes: usize) -> bool {
        let live: usize = loads.iter().map(|load| load.live_bytes).sum();
        let appended: usize = groups.iter().flatten().map(|&place| loads[place].live_bytes).sum();
        file_bytes + appended > live / 10 * MOST_TENTHS + self.thresholds.spare_bytes.max(LEAST_SPARE_BYTES)
    }

    /// Whether compaction has nothing to better in a segment, which may be the only one.
    pub fn is_final(&self, load: Load, is_alone: bool) -> bool {
        let least_rows =
            self.thresholds.segment_rows(self.dim).min(if is_alone { LEAST_KEPT_ROWS } else { usize::MAX });
        load.deleted_rows == 0 && !self.lacks_index(load) && load.live_rows >= least_rows
    }

    /// Merging two such segments would not make them fewer.
    fn is_full(&self, load: Load) -> bool {
        2 * load.live_rows > self.most_rows.min(self.thresholds.segment_rows(self.dim))
    }

    fn lacks_index(&self, load: Load) -> bool {
        !load.is_indexed && self.thresholds.is_indexed(load.live_rows, self.dim)
    }

    /// An index for new rows is soon built again, so it takes more of them to be worth it.
    fn least_new_index_rows(&self) -> usize {
        let least_indexed_bytes = self.thresholds.least_indexed_bytes.saturating_mul(SCANNED_FACTOR);
        let by_bytes = Thresholds { least_indexed_bytes, ..self.thresholds }.indexed_from(self.dim);
        by_bytes.min(MOST_SCANNED_ROWS).max(self.thresholds.indexed_from(self.dim))
    }
}
