//! The public face of a file: building it, searching it, changing it and keeping it in shape.

mod admission;
mod build;
mod builder;
mod draft;
mod fsck;
mod hash_codes;
mod info;
mod intake;
mod member;
mod neighbours;
mod pending;
mod plan;
mod queries;
mod rewrite;
mod rows;
mod salvage;
mod search;
mod selection;
mod settings;
mod snapshot;
mod transaction;
mod tune;
mod upkeep;
mod workshop;
mod writer;

pub use build::Build;
pub use builder::Builder;
pub use fsck::{FsckReport, Problem, fsck};
pub use info::{IndexInfo, Info, SectionInfo, SegmentInfo};
pub use rows::Row;
pub use salvage::{IdSet, LostField, Salvaged};
pub use search::{Answers, Search};
pub use selection::{Restriction, Selection};
pub use snapshot::Index;
pub use transaction::{Committed, Transaction};
pub use tune::Tuned;
pub use writer::Writer;

use member::Member;
use snapshot::Snapshot;
