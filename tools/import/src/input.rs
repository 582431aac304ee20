//! One file of any format, with its ids and fields in the settled types and its name in every error.

use std::path::Path;

use annfile::{Column, Element, FieldType, Id, Value, Vectors};
use anyhow::{Context, Result, anyhow, ensure};

use crate::convert::{conform_id, conform_value};
use crate::guard::guarded;
use crate::places::{Places, locate_bad_value};
use crate::wording::quoted;
use crate::{Format, Found, Options, Purpose, Reader, Rows, Source, Target, id_lines, name_of};

/// Rows at a time, where their size is not known.
pub const BATCH_ROWS: usize = 8192;

/// A larger batch is read in steps of this size, which bounds what a reader needs beside it.
const STEP_BYTES: usize = 64 << 20;

pub struct Input<R: ?Sized = dyn Reader> {
    reader: Box<R>,
    /// None for codes, and for ids that stand one on a line.
    pub(crate) format: Option<Format>,
    found: Found,
    /// The types that the options settle, by the names that the file has.
    settled_types: Vec<(String, FieldType)>,
    /// Whether `--id-kind text` would help with an id that is no number.
    id_kind_is_open: bool,
    pub(crate) places: Places,
    pub(crate) rows: Rows,
}

impl Input {
    /// `-` is standard input. Vectors must suit the options' target, if there is one.
    pub fn open(path: &Path, options: &Options) -> Result<Input> {
        let name = name_of(path);
        let (format, reader) = guarded(|| open_reader(path, options)).context(name.clone())?;
        Input::new(name, format, reader, options)
    }
}

impl<R: Reader + ?Sized> Input<R> {
    pub(crate) fn new(
        name: String,
        format: Option<Format>,
        reader: Box<R>,
        options: &Options,
    ) -> Result<Self> {
        let mut found = reader.found().clone();
        if let (Some(ids), Some(kind)) = (&mut found.ids, options.settled_id_kind()) {
            ids.kind = kind;
        }
        let mut settled_types = Vec::new();
        for field in &mut found.fields {
            if let Some(field_type) = options.settled_type(&field.name) {
                settled_types.push((field.name.clone(), field_type));
                field.field_type = Some(field_type);
            }
        }
        if let (Some(target), Purpose::Vectors | Purpose::Queries) = (&options.target, options.purpose) {
            fit_to(target, &mut found).context(name.clone())?;
        }
        ensure!(
            found.ids.is_some() || options.purpose != Purpose::Ids,
            "{name}: it has no column \"id\"; name that of the ids with --id-column"
        );
        let id_kind_is_open = options.target.as_ref().is_none_or(|target| target.id_kind.is_none());
        let (places, rows) = (Places::new(name), Rows::default());
        Ok(Input { reader, format, found, settled_types, id_kind_is_open, places, rows })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.places.name
    }

    pub fn found(&self) -> &Found {
        &self.found
    }

    /// What the user should know of how the file was taken, each after the file's name.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.found.notes.iter().map(|note| format!("{}: {note}", self.name()))
    }

    /// How many vectors fit in so many bytes, at least one. Numbers count as f32, which also bounds what
    /// is made from them. For sparse vectors it is an estimate.
    pub fn rows_in(&self, bytes: usize) -> usize {
        let row_bytes = match self.found.element {
            Element::Sparse => {
                self.found.usual_entries.saturating_add(1).saturating_mul(Element::Sparse.bytes())
            }
            _ => self.found.dim.max(1) * size_of::<f32>(),
        };
        (bytes / row_bytes).max(1)
    }

    /// Reads the next batch and returns its number of rows, which is below `max_rows` only at the end.
    pub fn read(&mut self, max_rows: usize) -> Result<usize> {
        let step = self.rows_in(STEP_BYTES);
        if self.read_some(max_rows.min(step))? == 0 {
            return Ok(0);
        }
        let mut all = std::mem::take(&mut self.rows);
        while all.count < max_rows && self.read_some(step.min(max_rows - all.count))? > 0 {
            append(&mut all, &mut self.rows);
        }
        self.rows = all;
        Ok(self.rows.count)
    }

    /// Reads as many rows as suit the format, up to `max_rows`, and none only at the end.
    pub(crate) fn read_some(&mut self, max_rows: usize) -> Result<usize> {
        self.rows.clear();
        guarded(|| self.reader.read(max_rows, &mut self.rows)).with_context(|| self.name().to_owned())?;
        self.found.dim = self.found.dim.max(self.rows.sparse.dim());
        let first_row = self.places.rows;
        self.places.record(self.rows.count, &self.rows.lines);
        self.conform(first_row)?;
        Ok(self.rows.count)
    }

    fn conform(&mut self, first_row: u64) -> Result<()> {
        if let Some(found) = &self.found.ids {
            let hint = if self.id_kind_is_open {
                "--id-kind text reads the ids as text"
            } else {
                "the index has numbers as ids"
            };
            for (id, row) in self.rows.ids.iter_mut().zip(first_row..) {
                conform_id(id, found.kind)
                    .map_err(|error| anyhow!("{}: {error}; {hint}", self.places.of(row)))?;
            }
        }
        for column in &mut self.rows.columns {
            if let Some(&(_, settled)) = self.settled_types.iter().find(|(name, _)| *name == column.name) {
                column.field_type = settled;
            }
            for (value, row) in column.values.iter_mut().zip(first_row..) {
                conform_value(value, column.field_type).map_err(|error| {
                    let (place, name) = (self.places.of(row), quoted(&column.name));
                    anyhow!("{place}, column {name}: {error}; give another type, as in --type {name}=text")
                })?;
            }
        }
        Ok(())
    }

    /// The vectors of the batch that was read last. Sparse ones have the largest dimension so far.
    pub fn vectors(&self) -> Result<Vectors<'_>> {
        Ok(self.rows.as_vectors(self.found.element, self.found.dim)?)
    }

    /// Hands over that whole batch.
    pub fn take_rows(&mut self) -> Rows {
        std::mem::take(&mut self.rows)
    }

    /// Its ids, if the file has any.
    pub fn ids(&self) -> &[Id] {
        &self.rows.ids
    }

    /// Its fields.
    pub fn columns(&self) -> &[Column] {
        &self.rows.columns
    }

    /// The file and the line or row of one row of the last batch.
    pub fn place_of(&self, row: usize) -> String {
        self.places.of(self.places.rows - self.rows.count as u64 + row as u64)
    }

    /// The options for a file that has ids or fields for this one's vectors, of which there are `rows`.
    pub fn companion_options(&self, purpose: Purpose, base: &Options, rows: Option<u64>) -> Options {
        // The options for CSV go to the other files only where the vectors have no use for them.
        let is_free = !matches!(self.format, Some(Format::Csv | Format::Tsv));
        let (header, delimiter) = if is_free { (base.header, base.delimiter) } else { (None, None) };
        Options {
            purpose,
            format: None,
            vector_column: None,
            header,
            delimiter,
            companion_rows: rows,
            ..base.clone()
        }
    }

    /// Reads the fields for the last batch of `vectors`. At the end of those, this file must end too.
    pub fn read_beside(&mut self, vectors: &Input) -> Result<()> {
        let wanted = vectors.rows.count;
        let rows = self.read(wanted.max(1))?;
        let amount = if rows < wanted { "fewer" } else { "more" };
        ensure!(rows == wanted, "{}: it has {amount} rows than {}", self.name(), vectors.name());
        self.check_same_ids(vectors)
    }

    /// Rows are joined by their order. Where both files have ids, those of the last batches prove it right.
    pub(crate) fn check_same_ids(&self, vectors: &Input) -> Result<()> {
        for (row, (own, other)) in self.ids().iter().zip(vectors.ids()).enumerate() {
            ensure!(
                own == other || own.to_string() == other.to_string(),
                "{}: the id is {own:#}, but that of {} is {other:#}; --fields must have the rows in the same order",
                self.place_of(row),
                vectors.place_of(row)
            );
        }
        Ok(())
    }

    /// Restates the library's complaint about a value in the last batch with this file and its row or
    /// line. Other errors pass unchanged.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        locate_bad_value(error, |row| self.place_of(row as usize))
    }
}

fn fit_to(target: &Target, found: &mut Found) -> Result<()> {
    let (dim, index_dim) = (found.dim, target.dim);
    ensure!(
        target.is_sparse || found.element != Element::Sparse,
        "its vectors are sparse, but the index holds dense ones"
    );
    ensure!(
        target.is_sparse || dim == index_dim || dim == 0,
        "row 0 has dimension {dim}, but the index has dimension {index_dim}"
    );
    // A file without rows does not know its own.
    if dim == 0 {
        found.dim = if target.is_sparse { 1 } else { index_dim };
    }
    Ok(())
}

fn open_reader(path: &Path, options: &Options) -> Result<(Option<Format>, Box<dyn Reader>)> {
    let source = Source::open(path, options.scratch_folder.as_deref())?;
    if options.purpose == Purpose::Ids && id_lines::recognise(&source) {
        return Ok((None, id_lines::open(source, options)?));
    }
    if options.purpose == Purpose::Codes {
        return Ok((None, crate::open(source, options)?));
    }
    let format = Format::of(&source, options)?;
    Ok((Some(format), format.open(source, options)?))
}

/// A column that only one of the two has is null in the other.
fn append(all: &mut Rows, more: &mut Rows) {
    all.vectors.append(&mut more.vectors);
    all.sparse.append(&more.sparse);
    all.ids.append(&mut more.ids);
    for mut column in more.columns.drain(..) {
        match all.columns.iter_mut().find(|known| known.name == column.name) {
            Some(known) => known.values.append(&mut column.values),
            None => {
                column.values.splice(..0, vec![Value::Null; all.count]);
                all.columns.push(column);
            }
        }
    }
    all.count += more.count;
    all.columns.iter_mut().for_each(|column| column.values.resize(all.count, Value::Null));
}
