//! Everything that the command writes, other than the index: results, plots, progress and messages.

mod destination;
mod findings;
mod hits;
mod json_row;
mod paths;
mod plot;
mod progress;
mod rows;
mod text;

pub use annfile_import::{counted, is_stream, some_of};
pub use destination::Destination;
pub use findings::Findings;
pub use hits::HitWriter;
pub use paths::{check_index_output, folder_of, has_extension};
pub use plot::recall_plot;
pub use progress::Progress;
pub use rows::{IdWriter, RowFormat, RowWriter};
pub use text::{number_table, say, write_json_line};
