//! Parquet and Arrow IPC, which both come as Arrow's record batches.

mod ahead;
mod export;
pub(crate) mod ipc;
pub(crate) mod parquet;
mod plan;
mod reader;
mod values;
mod vectors;

pub use export::write_parquet;
pub use reader::read_record_batches;

/// The members of a struct column of this name are fields, whatever they are called.
const FIELDS_COLUMN: &str = "fields";
/// In a column's metadata: the type of values that Parquet could only hold as another.
const TYPE_KEY: &str = "annfile:type";
/// In the schema's metadata: the dimension of sparse vectors, which may exceed what their indices need.
const DIM_KEY: &str = "annfile:dim";
/// In the schema's metadata.
const METRIC_KEY: &str = "annfile:metric";
