//! Text files in memory, read through the crate's public interface.

mod csv;
mod json;
mod large;
mod sparse;
mod types;
mod words;

use std::io::Cursor;

use annfile::{Element, FieldType, Id, Value};
use annfile_import::{Format, Options, Purpose, Rows, Source};
use anyhow::Result;

/// All that a file holds.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    vectors: Vec<Vec<f32>>,
    sparse: Vec<Vec<(u32, f32)>>,
    ids: Vec<Id>,
    /// By their names in lower case.
    fields: Vec<(String, Option<FieldType>, Vec<Value>)>,
}

struct Read {
    contents: Contents,
    lines: Vec<u64>,
    notes: String,
}

fn try_read(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Read> {
    let source = Source::from_stream(Cursor::new(bytes.as_ref().to_vec()), None)?;
    let mut reader = annfile_import::open(source, options)?;
    let found = reader.found().clone();
    let fields = found.fields.iter().map(|field| (field.name.to_lowercase(), field.field_type, Vec::new()));
    let (mut contents, mut lines) =
        (Contents { fields: fields.collect(), ..Contents::default() }, Vec::new());
    loop {
        let mut rows = Rows::default();
        reader.read(1000, &mut rows)?;
        if rows.count == 0 {
            return Ok(Read { contents, lines, notes: found.notes.join("\n") });
        }
        let values: Vec<f32> =
            rows.vectors.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        assert_eq!(values.len(), if found.element == Element::Sparse { 0 } else { rows.count * found.dim });
        let entries =
            |(indices, values): (&[u32], &[f32])| indices.iter().copied().zip(values.to_vec()).collect();
        contents.sparse.extend(rows.sparse.iter().map(entries));
        contents.vectors.extend(values.chunks(found.dim.max(1)).map(<[f32]>::to_vec));
        contents.ids.extend(rows.ids);
        lines.extend(rows.lines);
        contents
            .fields
            .iter_mut()
            .zip(rows.columns)
            .for_each(|(field, column)| field.2.extend(column.values));
    }
}

#[track_caller]
fn read_with(bytes: impl AsRef<[u8]>, options: &Options) -> Read {
    let start = String::from_utf8_lossy(&bytes.as_ref()[..bytes.as_ref().len().min(300)]).into_owned();
    try_read(bytes, options).unwrap_or_else(|error| panic!("{error:#}, in {start:?}"))
}

/// The format is recognised from the bytes.
#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Contents {
    read_with(bytes, &Options::default()).contents
}

#[track_caller]
fn assert_refused_with(bytes: impl AsRef<[u8]>, options: &Options, phrases: &[&str]) {
    match try_read(bytes, options) {
        Ok(read) => panic!("expected {phrases:?}, but read {:.500}", format!("{:?}", read.contents)),
        Err(error) => assert_says(&format!("{error:#}"), phrases),
    }
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, phrases: &[&str]) {
    assert_refused_with(bytes, &Options::default(), phrases);
}

#[track_caller]
fn assert_says(message: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "expected {phrases:?} in {message:?}");
}

fn as_format(format: Format) -> Options {
    Options { format: Some(format), ..Options::default() }
}

fn for_purpose(purpose: Purpose) -> Options {
    Options { purpose, ..Options::default() }
}

fn field(
    name: &str,
    values: impl IntoIterator<Item = impl Into<Value>>,
) -> (String, Option<FieldType>, Vec<Value>) {
    let values: Vec<Value> = values.into_iter().map(Into::into).collect();
    (name.to_owned(), values.iter().find_map(Value::field_type), values)
}

fn ids<T: Into<Id>>(ids: impl IntoIterator<Item = T>) -> Vec<Id> {
    ids.into_iter().map(Into::into).collect()
}

/// The text with each kind of line end and of byte-order mark.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    vec![
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\n{}", text.replace('\n', "\n \n\n")).into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}
