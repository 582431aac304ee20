//! The formats whose records end with a line, and how the first line tells them apart.

use anyhow::{Result, anyhow, ensure};

use super::frames::Frames;
use super::records::{Csv, JsonLines};
use super::{Arrived, Content, Place, Post, StreamFormat, StreamOptions, TEXT_COLUMN};
use crate::text::csv::separator::SEPARATORS;
use crate::text::{numbers, svmlight, utf8};
use crate::{Format, Source};

enum Parser<'a> {
    Text,
    Svmlight,
    Json(Box<JsonLines<'a>>),
    Csv(Box<Csv<'a>>),
}

pub struct Lines<'a> {
    frames: Frames,
    options: &'a StreamOptions,
    format: Option<StreamFormat>,
    /// Made when the first line has come.
    parser: Option<Parser<'a>>,
}

impl<'a> Lines<'a> {
    pub fn new(source: Source, format: Option<StreamFormat>, options: &'a StreamOptions) -> Self {
        let mut frames = Frames::new(source);
        if let Some(StreamFormat::Other(Format::Csv | Format::Tsv)) = format {
            frames.separators = options.delimiter.map_or(SEPARATORS.into(), |delimiter| vec![delimiter]);
        }
        Lines { frames, options, format, parser: None }
    }

    /// None at the end.
    pub fn read(&mut self) -> Result<Option<Arrived>> {
        let (mut arrived, options) = (Arrived::default(), self.options);
        if !self.frames.wait()? {
            if let Some(Parser::Csv(csv)) = &mut self.parser {
                csv.check_end()?;
            }
            return Ok(None);
        }
        while let Some(frame) = self.frames.next() {
            let (line, bytes) = match frame {
                Ok(frame) => frame,
                Err(error) => {
                    arrived.posts.push(Err(error));
                    continue;
                }
            };
            let parser = match &mut self.parser {
                Some(parser) => parser,
                None => {
                    let format = self.format.unwrap_or_else(|| recognise(bytes, options, &mut arrived.notes));
                    self.parser.insert(Parser::new(format, options)?)
                }
            };
            let in_line = |cause| anyhow!("line {line}: {cause}");
            let post = match parser {
                Parser::Text => text(line, bytes).map(Some).map_err(in_line),
                Parser::Svmlight => counts(line, bytes).map_err(in_line),
                _ if bytes.trim_ascii().is_empty() => Ok(None),
                Parser::Json(json) => json.parse(line, bytes, &mut arrived.notes).map(Some),
                Parser::Csv(csv) if csv.has_header() => {
                    csv.parse(line, bytes).inspect_err(|_| _ = self.frames.free_later_lines())
                }
                Parser::Csv(csv) => {
                    if let Some(separator) = csv.take_top(line, bytes, &mut arrived.notes)? {
                        self.frames.separators = vec![separator];
                    }
                    Ok(None)
                }
            };
            arrived.posts.extend(post.transpose());
        }
        Ok(Some(arrived))
    }
}

impl<'a> Parser<'a> {
    fn new(format: StreamFormat, options: &'a StreamOptions) -> Result<Self> {
        let StreamOptions { text_column, vector_column, label_column, .. } = options;
        Ok(match format {
            StreamFormat::Lines => {
                ensure!(
                    !names_columns(options),
                    "lines of text have no columns; give --format if it is JSON Lines or CSV"
                );
                Parser::Text
            }
            StreamFormat::Other(Format::Svmlight) => {
                let is_its_label = |name: &String| name.eq_ignore_ascii_case("label") || name == "@0";
                ensure!(
                    text_column.is_none() && vector_column.is_none() && label_column.iter().all(is_its_label),
                    "svmlight has no columns to name, other than \"label\""
                );
                Parser::Svmlight
            }
            StreamFormat::Other(Format::Csv) => Parser::Csv(Box::new(Csv::new(b',', options))),
            StreamFormat::Other(Format::Tsv) => Parser::Csv(Box::new(Csv::new(b'\t', options))),
            StreamFormat::Other(_) => Parser::Json(Box::new(JsonLines::new(options))),
        })
    }
}

fn names_columns(options: &StreamOptions) -> bool {
    options.text_column.is_some() || options.vector_column.is_some() || options.label_column.is_some()
}

/// A line is text unless it could hardly be a post.
fn recognise(line: &[u8], options: &StreamOptions, notes: &mut Vec<String>) -> StreamFormat {
    let is_json = match line.trim_ascii_start() {
        [b'{', rest @ ..] => rest.trim_ascii_start().starts_with(b"\""),
        list => serde_json::from_slice::<Vec<f64>>(list).is_ok_and(|values| values.len() > 1),
    };
    let mut entries = Vec::new();
    let label = svmlight::parse_line(svmlight::without_comment(line), &mut entries).map(|[label, _]| label);
    // "5 12:30" may be a date and a time.
    let is_svmlight = matches!(label, Ok(Some(label)) if numbers::is_number(label))
        && (entries.len() > 1 || matches!(line.trim_ascii_end(), [.., b':', _]));
    let mut cells = line.split(|byte| SEPARATORS.contains(byte));
    let is_header =
        cells.any(|cell| cell.len() < line.len() && cell.eq_ignore_ascii_case(TEXT_COLUMN.as_bytes()));
    let (format, name) = match () {
        () if is_json => (Format::Jsonl, "JSON Lines"),
        () if is_svmlight => (Format::Svmlight, "svmlight"),
        () if names_columns(options) || options.delimiter.is_some() => (Format::Csv, "CSV"),
        () => {
            notes.extend(
                is_header.then(|| "each line is read as text; if it is CSV, give --format csv".into()),
            );
            return StreamFormat::Lines;
        }
    };
    notes.push(format!("it is read as {name}; --format names another format"));
    StreamFormat::Other(format)
}

fn text(line: u64, bytes: &[u8]) -> Result<Post> {
    Ok(Post::new(Place::Line(line), Content::Text, Some(utf8(bytes)?.to_owned()), None))
}

/// None for a line that is blank or a comment.
fn counts(line: u64, bytes: &[u8]) -> Result<Option<Post>> {
    let (bytes, mut entries) = (svmlight::without_comment(bytes), Vec::new());
    let [label, _] = svmlight::parse_line(bytes, &mut entries)?;
    let (label, (terms, counts)) = (label.map(utf8).transpose()?, entries.into_iter().unzip());
    Ok((!bytes.is_empty()).then(|| Post::new(Place::Line(line), Content::Counts(terms, counts), None, label)))
}
