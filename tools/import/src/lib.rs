//! Reads vectors, ids and fields from the files that people have, in batches of bounded size.
//!
//! A [`Source`] gives bytes, and a [`Format`] turns them into a [`Reader`] of [`Rows`]. A new format needs
//! a module and an entry in [`Format`].

mod columns;
mod format;
mod options;
mod reader;
mod source;
mod text;
mod wording;

pub use columns::{Candidate, Picks, Shape, VectorColumns, pick_columns};
pub use format::{Format, open};
pub use options::{Options, Purpose, Target};
pub use reader::{Found, FoundField, FoundIds, Reader, Rows, canonical_number};
pub use source::{Source, check_stdin_used_once, is_dash, is_stream, name_of};
pub use wording::{counted, some_of};
