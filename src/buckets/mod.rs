//! The directories that lead from a query to its first rows: the learned k-means tree of groups, cells and leaves,
//! hash tables over packed codes, and the postings of sparse rows.

mod frontier;
mod groups;
mod kmeans;
mod lookup;
mod partition;
mod postings;
mod tables;
mod tree;

pub(crate) use frontier::can_probe;
pub(crate) use groups::{GROUP_BYTES, find_groups};
pub(crate) use kmeans::kmeans;
pub(crate) use lookup::{Guard, Lookup, Seek};
pub(crate) use partition::{Partition, Spaces};
pub(crate) use postings::{Postings, Tally, has_postings, size_of_row, weight_of};
pub(crate) use tables::{CodeShape, HashTable, key_of};
pub(crate) use tree::{BucketTree, LEVELS};

/// The usual number of rows in a cell: the unit of the graph's join.
const CELL_ROWS: usize = 400;
/// The usual number of rows in a leaf: where a walk starts.
const LEAF_ROWS: usize = 24;
/// No leaf is larger.
pub(crate) const MAX_LEAF_ROWS: usize = 64;
