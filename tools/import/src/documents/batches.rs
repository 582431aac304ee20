//! The documents of the formats that the importer reads in batches: arrays, tables and word vectors.

use std::path::Path;

use annfile::{Element, Value};
use anyhow::{Result, ensure};

use super::{Arrived, Content, Place, Post, StreamOptions, TEXT_COLUMN};
use crate::arrays::Layout;
use crate::codes::value_of;
use crate::guard::guarded;
use crate::options::same_name;
use crate::wording::quoted;
use crate::{Format, Options, Purpose, Reader, Rows, Source, is_stream};

const BATCH_BYTES: usize = 1 << 18;
const MOST_BATCH_ROWS: usize = 512;

pub struct Batches<'a> {
    reader: Box<dyn Reader>,
    options: &'a StreamOptions,
    batch_rows: usize,
    rows: Rows,
    rows_before: u64,
}

impl<'a> Batches<'a> {
    pub fn open(path: &Path, mut source: Source, format: Format, options: &'a StreamOptions) -> Result<Self> {
        let StreamOptions { text_column, vector_column, label_column, .. } = options;
        let is_text = text_column.is_some() && vector_column.is_none();
        let text_name = text_column.clone().unwrap_or(TEXT_COLUMN.into());
        let import = Options {
            purpose: if is_text { Purpose::Fields } else { Purpose::Vectors },
            vector_column: vector_column.clone(),
            columns: Some(label_column.iter().cloned().chain([text_name]).collect()),
            ids_elsewhere: true,
            ..Options::default()
        };
        // A bare matrix can be read row by row. The other formats need their usual look ahead.
        let is_live = is_stream(path)
            && matches!(format.layout(), Some(Layout::Npy | Layout::Vecs(_) | Layout::Bin(_)));
        if is_stream(path) && !is_live {
            source = Source::from_stream(source, None)?;
        }
        let reader = guarded(|| format.open(source, &import))?;
        let found = reader.found();
        for (name, option) in [(text_column, "--text-column"), (label_column, "--label")] {
            if let Some(name) = name {
                let is_there = found.fields.iter().any(|field| same_name(&field.name, name));
                ensure!(is_there, "it has no column {} for {option}", quoted(name));
            }
        }
        let values = if found.element == Element::Sparse { found.usual_entries } else { found.dim };
        let batch_rows =
            if is_live { 1 } else { (BATCH_BYTES / 4 / values.max(1)).clamp(1, MOST_BATCH_ROWS) };
        Ok(Batches { reader, options, batch_rows, rows: Rows::default(), rows_before: 0 })
    }

    /// None at the end.
    pub fn read(&mut self) -> Result<Option<Arrived>> {
        self.rows_before += self.rows.count as u64;
        self.rows.clear();
        guarded(|| self.reader.read(self.batch_rows, &mut self.rows))?;
        let (rows, found) = (&self.rows, self.reader.found());
        let column = |name: &str| rows.columns.iter().find(|column| same_name(&column.name, name));
        let texts = column(self.options.text_column.as_deref().unwrap_or(TEXT_COLUMN));
        let labels = self.options.label_column.as_deref().and_then(column);
        let mut sparse = rows.sparse.iter();
        let post = |row: usize| {
            let content = match sparse.next() {
                Some((terms, counts)) => Content::Counts(terms.into(), counts.into()),
                None if found.dim == 0 => Content::Text,
                None => {
                    let size = found.element.bytes();
                    let values = rows.vectors[row * found.dim * size..][..found.dim * size].chunks(size);
                    Content::Embedding(values.map(|item| value_of(item, found.element)).collect())
                }
            };
            let place = rows
                .lines
                .get(row)
                .map_or(Place::Row(self.rows_before + row as u64), |&line| Place::Line(line));
            let label = labels.map(|labels| text_of(&labels.values[row]));
            Ok(Post::new(place, content, texts.map(|texts| text_of(&texts.values[row])), label.as_deref()))
        };
        let notes = if self.rows_before == 0 { found.notes.clone() } else { Vec::new() };
        Ok((rows.count > 0).then(|| Arrived { notes, posts: (0..rows.count).map(post).collect() }))
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Text(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        _ => format!("{value:?}"),
    }
}
