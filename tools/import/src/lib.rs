//! Reads vectors, ids and fields from the files that people have, in batches of bounded size.
//!
//! An [`Input`] is one file of any format, and a [`Feed`] joins several for a build or a transaction.
//! Below them, a [`Source`] gives bytes, and a [`Format`] turns those into a [`Reader`] of [`Rows`]. A new
//! format needs a module and an entry in [`Format`]. Text is parsed on rayon's global pool.

mod agreement;
mod arrays;
mod codes;
mod columns;
mod convert;
mod documents;
mod feed;
mod foreign;
mod format;
mod guard;
mod id_lines;
mod input;
mod joined;
mod options;
mod places;
mod reader;
mod source;
mod sparse;
#[cfg(feature = "arrow")]
mod tables;
mod text;
mod truth;
mod wording;

pub use arrays::{Layout, Scalar};
pub use codes::Codes;
use columns::{Candidate, Picks, Shape, VectorColumns, pick_columns};
pub use documents::{Arrived, Place, Post, StreamFormat, StreamOptions, read_documents};
pub use feed::Feed;
pub use format::{Format, open};
pub use input::{BATCH_ROWS, Input};
pub use options::{Options, Purpose, Target};
pub use reader::{Found, FoundField, FoundIds, Reader, Rows, canonical_number};
pub use source::{Source, check_stdin_used_once, is_dash, is_stream, name_of};
pub use sparse::SparseRows;
#[cfg(feature = "arrow")]
pub use tables::{read_record_batches, write_parquet};
pub use text::{SVMLIGHT_FIELDS, is_timestamp};
pub use truth::read_truth;
pub use wording::{counted, some_of};
