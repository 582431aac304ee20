//! One immutable segment: writing it, selecting its rows, and searching it.

mod columns;
mod deleted;
mod reader;
mod search;
mod select;
mod structures;
mod write;

pub(crate) use columns::StoredColumn;
pub(crate) use deleted::Deleted;
pub(crate) use reader::Segment;
pub(crate) use search::{Eligible, LEAST_PLANNED_BATCH, Matches, Nearest, Seeker, Target, effort_ratio};
pub use search::{Gnns, Hit, Quality, Start, Strategy, Work};
pub(crate) use select::{RowSet, select_rows};
pub(crate) use write::{
    DeleteMarks, Input, InputIds, InputValues, KnnGraph, Labels, Probe, Structure, WriteContext,
    calibrated_strategy, code_shape, compared_pairs, copy_segment, measure_tuning, memory_needed,
    train_hasher, write_loose_section, write_segment,
};
pub use write::{Store, Thresholds};
