//! One immutable segment: writing it, and searching it.

mod reader;
mod search;
mod write;

pub(crate) use reader::Segment;
pub use search::{Hit, Quality, Work};
pub(crate) use search::{Nearest, Seeker, search_segment};
pub(crate) use write::{Input, InputIds, WriteContext, memory_needed, write_segment};
pub use write::{Store, Thresholds};
