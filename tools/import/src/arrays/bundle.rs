//! Files of several named arrays: which of them holds the vectors, and which go with it as ids and fields.

use anyhow::{Context, Result, bail, ensure};

use super::dense::Promise;
use super::matrix::RowShape;
use super::reader::{ArrayReader, Cells};
use super::scalar::Scalar;
use crate::options::{BITS_HINT, same_name};
use crate::wording::{quoted, some_of};
use crate::{Candidate, Options, Purpose, Shape, pick_columns};

pub struct Entry {
    pub name: String,
    pub shape: Vec<u64>,
    /// Or words for what it holds.
    pub scalar: Result<Scalar, String>,
}

impl Entry {
    fn is_matrix(&self, takes_bits: bool) -> bool {
        self.shape.len() == 2 && self.scalar.as_ref().is_ok_and(|scalar| scalar.makes_vectors(takes_bits))
    }

    fn describe(&self) -> String {
        let contents = self.scalar.as_ref().map_or_else(String::clone, Scalar::to_string);
        format!("{} ({:?} of {contents})", quoted(&self.name), self.shape)
    }

    fn promise(&self, rows: u64, columns: u64) -> Result<Promise> {
        match &self.scalar {
            Ok(scalar) => Ok(Promise { shape: RowShape::new(*scalar, columns.into())?, rows }),
            Err(contents) => bail!("it holds {contents}, which cannot be read"),
        }
    }

    fn candidate(&self) -> Candidate {
        let shape = match &self.scalar {
            Ok(scalar) => scalar.field_type().map_or_else(|| Shape::Other(scalar.to_string()), Shape::Field),
            Err(contents) => Shape::Other(contents.clone()),
        };
        Candidate::new(&self.name, shape)
    }
}

/// `usual_name` is that which the format's users give to the matrix for this purpose. `open_entry` is
/// given a place among the entries.
pub fn open(
    entries: &[Entry],
    usual_name: Option<&str>,
    options: &Options,
    mut open_entry: impl FnMut(usize, Promise) -> Result<Cells>,
) -> Result<ArrayReader> {
    let mut open = |place: usize, rows, columns| {
        let entry = &entries[place];
        let cells = entry.promise(rows, columns).and_then(|promise| open_entry(place, promise));
        cells.with_context(|| format!("array {}", quoted(&entry.name)))
    };
    ensure!(!entries.is_empty(), "it holds no arrays");
    let (mut reader, mut matrix_place) = (ArrayReader::default(), None);
    let rows = if matches!(options.purpose, Purpose::Fields | Purpose::Ids) {
        let first = entries.iter().find(|entry| entry.shape.len() == 1);
        first
            .with_context(|| format!("none of its arrays is 1-D: they are {}", listed(entries.iter())))?
            .shape[0]
    } else {
        let (place, rows, columns) = pick_matrix(entries, usual_name, options)?;
        if let Cells::Items(matrix) = open(place, rows, columns)? {
            reader.set_matrix(matrix, options)?;
        }
        reader.found.vector_column = Some(quoted(&entries[place].name));
        matrix_place = Some(place);
        rows
    };
    reader.found.expected_rows = Some(rows);
    if matches!(options.purpose, Purpose::Queries | Purpose::Truth | Purpose::Codes) {
        return Ok(reader);
    }

    let (columns, others): (Vec<usize>, Vec<usize>) = (0..entries.len())
        .filter(|&place| Some(place) != matrix_place)
        .partition(|&place| entries[place].shape == [rows]);
    let candidates: Vec<Candidate> = columns.iter().map(|&place| entries[place].candidate()).collect();
    let picks = pick_columns(&candidates, &column_options(&candidates, options))?;
    if let Some(id) = picks.id {
        let (name, cells) = (&candidates[id].name, open(columns[id], rows, 1)?);
        reader.set_ids(name, cells).with_context(|| format!("array {}", quoted(name)))?;
    }
    for field in picks.fields {
        reader.add_field(&candidates[field].name, open(columns[field], rows, 1)?);
    }
    let is_news = |&place: &usize| !options.skips(|name| same_name(name, &entries[place].name));
    let others: Vec<usize> = others.into_iter().filter(is_news).collect();
    if !others.is_empty() {
        let names = some_of(others.iter().map(|&place| quoted(&entries[place].name)));
        reader.found.notes.push(format!("arrays without one value for each row are left out: {names}"));
    }
    Ok(reader)
}

/// Arrays are named in the plural, so `ids` counts as `id` does.
fn column_options(candidates: &[Candidate], options: &Options) -> Options {
    let is_wanted = |name: &str| !options.skip_columns.iter().any(|skipped| same_name(skipped, name));
    let named = |name| candidates.iter().find(|column| same_name(&column.name, name) && is_wanted(name));
    let default_id = match (options.purpose, candidates) {
        (Purpose::Ids, [only]) => Some(only),
        _ => named("id").or(named("ids")).filter(|_| !options.ids_elsewhere),
    };
    let id_column = options.id_column.clone().or(default_id.map(|column| column.name.clone()));
    let purpose = if options.purpose == Purpose::Ids { Purpose::Ids } else { Purpose::Fields };
    Options { purpose, id_column, ..options.clone() }
}

/// Returns its place, rows and columns.
fn pick_matrix(entries: &[Entry], usual_name: Option<&str>, options: &Options) -> Result<(usize, u64, u64)> {
    let find = |name: &str| {
        let exact = entries.iter().position(|entry| entry.name == name);
        exact.or_else(|| entries.iter().position(|entry| same_name(&entry.name, name)))
    };
    let takes_bits = options.takes_bits();
    let places = |takes_bits| (0..entries.len()).filter(move |&place| entries[place].is_matrix(takes_bits));
    let matrices: Vec<usize> = places(takes_bits).collect();
    let hint = if places(true).count() > matrices.len() { format!("; {BITS_HINT}") } else { String::new() };
    let all = || listed(entries.iter());
    let place = match (&options.vector_column, usual_name.and_then(find), matrices.as_slice()) {
        (Some(name), ..) => find(name).with_context(|| {
            format!("it has no array {} for --vector-column; its arrays are {}", quoted(name), all())
        })?,
        (None, Some(place), _) | (None, None, &[place]) => place,
        (None, None, []) if entries.len() == 1 => 0,
        (None, None, []) => bail!("none of its arrays is a 2-D array of numbers: they are {}{hint}", all()),
        (None, None, _) => bail!(
            "it holds several 2-D arrays: {}; name that of the vectors with --vector-column",
            listed(matrices.iter().map(|&place| &entries[place]))
        ),
    };
    let entry = &entries[place];
    match (entry.shape.as_slice(), &entry.scalar) {
        (&[rows, columns], _) if entry.is_matrix(takes_bits) => Ok((place, rows, columns)),
        (&[columns], Ok(scalar))
            if scalar.makes_vectors(takes_bits) && options.purpose == Purpose::Queries =>
        {
            Ok((place, 1, columns))
        }
        _ => bail!("array {} is not a 2-D array of numbers{hint}", entry.describe()),
    }
}

fn listed<'a>(entries: impl ExactSizeIterator<Item = &'a Entry>) -> String {
    some_of(entries.map(Entry::describe))
}
