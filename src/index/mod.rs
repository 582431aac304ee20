//! The public face of a file: building it, opening it, searching it and describing it.

mod build;
mod builder;
mod info;
mod search;
mod snapshot;

pub use build::Build;
pub use builder::Builder;
pub use info::{IndexInfo, Info, SectionInfo, SegmentInfo};
pub use search::{Answers, Search};
pub use snapshot::Index;
