//! Nearest-neighbour search in one memory-mapped file.
//!
//! A [`Builder`] writes the file, and an [`Index`] maps it and searches at once, whatever its size.
//! There is nothing to tune: ask for a recall, and the file's own calibration does the rest.
//! A [`Writer`] adds and deletes rows in transactions, while any number of processes read.
//!
//! ```
//! use annfile::{Builder, Index, Metric, Vectors};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("points.ann");
//! let values: Vec<f32> = (0..3000).map(|i| i as f32).collect();
//! Builder::new(&path, 3).metric(Metric::L2).build(Vectors::new(&values, 3)?)?;
//!
//! let index = Index::open(&path)?;
//! let hits = index.search(&[30.0, 31.0, 32.0]).top(5).recall(0.99).run()?;
//! assert!(hits[0].id == 10 && hits[0].distance == 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Mapping and safety
//!
//! annfile never rewrites or truncates bytes that a reader has mapped: a commit appends, a compaction or
//! rebuild replaces the file, and open indexes keep what they have. Another program that truncates or overwrites the file in place,
//! as `cp` onto it does, can crash a reader. Damage that is already in a file cannot: it gives an
//! [`Error`] or lowers recall, and never a wrong id or distance.
#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("annfile maps little-endian arrays and needs a little-endian target");

mod error;
mod fields;
mod id;
mod job;
mod method;
mod metric;
mod random;
mod sorted;
mod vectors;

// Each of these layers uses only those before it.
mod kernels;

mod format;

mod filter;

mod storage;

mod codes;

mod hashing;

mod buckets;

mod graph;

mod segment;

mod index;

mod tasks;

pub use error::{Error, ErrorKind, Result};
pub use fields::{
    Batch, Column, Field, FieldType, Fields, MAX_FIELDS, MAX_LIST_ITEMS, MAX_NAME_BYTES, MAX_TEXT_BYTES,
    Timestamp, Value,
};
pub use filter::{FieldName, Filter, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, Parameter, field};
pub use half::{bf16, f16};
pub use id::{AsId, Id, IdKind, IdRef, MAX_ID_BYTES};
pub use index::{
    Answers, Build, Builder, Committed, FsckReport, IdSet, Index, IndexInfo, Info, LostField, Problem,
    Restriction, Row, Salvaged, Search, SectionInfo, SegmentInfo, Selection, Transaction, Tuned, Writer,
    fsck,
};
pub use job::Progress;
pub use kernels::{kernel_level, kernel_levels};
pub use method::{Graph, MAX_CODE_BITS, Method, Projection, Quantizer};
pub use metric::Metric;
pub use segment::{Gnns, Hit, Quality, Start, Store, Strategy, Work};
pub use tasks::{classify, eval, novelty};
pub use vectors::{Element, MAX_DIM, MAX_SPARSE_DIM, Scalar, Vectors};

#[doc(hidden)]
pub use segment::Thresholds;
#[doc(hidden)]
pub use storage::{Disk, Operation};
