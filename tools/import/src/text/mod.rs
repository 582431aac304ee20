//! CSV, TSV, JSON, JSON Lines, svmlight, word vectors and lines of bits.
//!
//! The text is cut into [`blocks`] of whole records, which a format parses side by side into [`part`]s:
//! binary vectors, and the other cells as they were written. Where the types of those cells are still open,
//! the parts wait in a [`spool`] until the whole input has been seen. A [`table`] then gives them out as rows.

pub(crate) mod bits;
pub(crate) mod blocks;
pub(crate) mod csv;
pub(crate) mod json;
mod kinds;
mod lists;
pub(crate) mod numbers;
mod part;
mod recognise;
mod replay;
mod shapes;
mod spool;
pub(crate) mod svmlight;
mod table;
mod values;
mod words;

use anyhow::{Result, anyhow, bail, ensure};

use crate::wording::quoted;
use crate::{Format, Options, Purpose, Reader, Source};

pub(crate) use blocks::decoded;
pub(crate) use kinds::is_missing;
pub use kinds::is_timestamp;
pub(crate) use recognise::recognise;
pub use svmlight::COLUMNS as SVMLIGHT_FIELDS;

/// `source` is not empty. Errors need not name the file.
pub(crate) fn open(format: Format, source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(
        options.purpose != Purpose::Truth,
        "true neighbours cannot be read from {format}; use npy or ivecs"
    );
    match format {
        Format::Csv => csv::open(source, b',', options),
        Format::Tsv => csv::open(source, b'\t', options),
        Format::Jsonl | Format::Json => json::open(source, options),
        Format::Word2vec | Format::Glove => words::open_text(source, format, options),
        Format::Word2vecBinary => words::open_binary(source, options),
        Format::Svmlight => svmlight::open(source, options),
        _ => bail!("{format} is no text format"),
    }
}

/// The start of some text from a file, for a message.
fn excerpt(text: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(&text[..text.len().min(256)]))
}

pub(crate) fn utf8(text: &[u8]) -> Result<&str> {
    str::from_utf8(text).map_err(|_| anyhow!("{} is not UTF-8; save the file as UTF-8", excerpt(text)))
}

/// Puts the place of a cell before what is wrong with it.
pub(crate) fn in_cell(line: u64, column: &str) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |cause| anyhow!("line {line}, column {}: {cause}", quoted(column))
}

/// The most frequent item, and its count. A tie goes to the greater.
fn most_frequent<T: Ord + Copy>(items: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.chunk_by(T::eq).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count)
}
