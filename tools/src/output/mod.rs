//! Everything that the command writes, other than the index: results, plots, progress and messages.

mod alignment;
mod codes;
mod csr;
mod destination;
mod findings;
mod graph;
mod hit_text;
mod hits;
mod id_list;
mod json;
mod json_row;
mod matrix;
mod paths;
mod plot;
mod progress;
mod records;
mod rows;
mod shown;
mod svmlight;
mod table;
mod text;

pub use annfile_import::{counted, is_stream, some_of};
pub use codes::CodeWriter;
pub use destination::Destination;
pub use findings::Findings;
pub use graph::GraphWriter;
pub use hits::HitWriter;
pub use id_list::IdWriter;
pub use json::write_json_line;
pub use paths::{check_index_output, folder_of};
pub use plot::recall_plot;
pub use progress::Progress;
pub use records::RecordWriter;
pub use rows::RowWriter;
pub use shown::ShowOptions;
pub use text::{number_table, printable, say};
