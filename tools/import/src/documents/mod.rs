//! The documents of a stream: texts, term counts or embeddings, each given out as soon as it has arrived.
//!
//! Unlike an [`Input`](crate::Input), this never looks ahead, and can go on after a malformed record.

mod batches;
mod frames;
mod lines;
mod records;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use annfile::novelty::Document;
use anyhow::{Context, Result};

use crate::text::is_missing;
use crate::{Format, Source, foreign, name_of};
use batches::Batches;
use lines::Lines;

/// The column that is read for text unless another is named.
const TEXT_COLUMN: &str = "text";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamFormat {
    /// Each line is a text.
    Lines,
    Other(Format),
}

impl FromStr for StreamFormat {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "lines" | "text" | "txt" => Ok(StreamFormat::Lines),
            _ => name.parse().map(StreamFormat::Other).map_err(|error| anyhow::anyhow!("{error}, lines")),
        }
    }
}

/// Columns are named as in [`Options`](crate::Options).
#[derive(Clone, Debug, Default)]
pub struct StreamOptions {
    pub format: Option<StreamFormat>,
    pub text_column: Option<String>,
    pub vector_column: Option<String>,
    pub label_column: Option<String>,
    pub delimiter: Option<u8>,
}

/// Where a record is in its file.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Line(u64),
    Row(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Place::Line(line) => write!(formatter, "line {line}"),
            Place::Row(row) => write!(formatter, "row {row}"),
        }
    }
}

#[derive(Debug)]
enum Content {
    Text,
    Counts(Vec<u32>, Vec<f32>),
    Embedding(Vec<f32>),
}

/// One record of a stream.
#[derive(Debug)]
pub struct Post {
    pub place: Place,
    content: Content,
    /// Beside an embedding, it is only for show.
    pub text: Option<String>,
    /// Never empty.
    pub label: Option<String>,
}

impl Post {
    fn new(place: Place, content: Content, text: Option<String>, label: Option<&str>) -> Post {
        let label = label.map(str::trim).filter(|label| !label.is_empty() && !is_missing(label));
        // pandas writes whole numbers as floats in a column with gaps.
        let whole = |label: &str| label.strip_suffix(".0").unwrap_or(label).parse::<i64>().ok();
        let label =
            label.map(|label| whole(label).map_or_else(|| label.to_owned(), |number| number.to_string()));
        Post { place, content, text, label }
    }

    pub fn document(&self) -> Document<'_> {
        match &self.content {
            Content::Text => Document::Text(self.text.as_deref().unwrap_or_default()),
            Content::Counts(terms, counts) => Document::Counts(terms, counts),
            Content::Embedding(values) => Document::Embedding(values),
        }
    }
}

/// What one read has brought.
#[derive(Default)]
pub struct Arrived {
    /// What the user should know of how the input is taken.
    pub notes: Vec<String>,
    /// An error stands for one malformed record, and names its line.
    pub posts: Vec<Result<Post>>,
}

/// Reads one input, and hands over all that has arrived before it waits for more. It stops early if `take`
/// returns false. Its own errors name the input, and are those after which nothing more can be read.
pub fn read_documents(path: &Path, options: &StreamOptions, take: impl FnMut(Arrived) -> bool) -> Result<()> {
    read(path, options, take).with_context(|| name_of(path))
}

fn read(path: &Path, options: &StreamOptions, mut take: impl FnMut(Arrived) -> bool) -> Result<()> {
    use Format::{Csv, Json, Jsonl, Svmlight, Tsv};
    let source = Source::open_live(path)?;
    foreign::refuse(&source)?;
    let format = options.format.or_else(|| Format::stated_by(&source).map(StreamFormat::Other));
    let format = format.or(match source.extension() {
        "txt" => Some(StreamFormat::Lines),
        "json" => Some(StreamFormat::Other(Jsonl)),
        _ => None,
    });
    match format {
        None | Some(StreamFormat::Lines | StreamFormat::Other(Csv | Tsv | Json | Jsonl | Svmlight)) => {
            let mut lines = Lines::new(source, format, options);
            while lines.read()?.is_some_and(&mut take) {}
        }
        Some(StreamFormat::Other(format)) => {
            let mut batches = Batches::open(path, source, format, options)?;
            while batches.read()?.is_some_and(&mut take) {}
        }
    }
    Ok(())
}
