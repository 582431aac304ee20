//! From a file's parts to its reader: the type of each column is decided over all rows.

use std::collections::HashMap;

use annfile::{Element, FieldType, MAX_FIELDS};
use anyhow::{Result, ensure};

use super::blocks::Block;
use super::kinds::{DecimalMark, Kind, Tally};
use super::part::{EmptyRows, Part};
use super::replay::{Replay, Slot};
use super::spool::Spool;
use crate::wording::quoted;
use crate::{Candidate, Found, FoundField, FoundIds, Options, Picks, Purpose, Reader};

/// What the start of a file has settled.
pub struct Table {
    pub found: Found,
    /// The name of each slot. The first is that of the ids, if there are any.
    names: Vec<String>,
    has_ids: bool,
    pub mark: DecimalMark,
    /// Whether a column without any value is a field all the same.
    pub keeps_empty_fields: bool,
}

/// The column in each slot.
pub fn slot_columns(picks: &Picks) -> impl Iterator<Item = usize> {
    picks.id.into_iter().chain(picks.fields.iter().copied())
}

pub fn check_field_count(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_FIELDS,
        "it has more than the {MAX_FIELDS} fields that an index can have; name some with --columns, \
         or keep an object whole with --type NAME=text"
    );
    Ok(())
}

/// The reader of a file whose sample has no rows. It may be one of many, and does not know its dimension.
pub fn without_rows(sample: &Block, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(sample.is_last, "its first lines are all empty");
    let found = Found { expected_rows: Some(0), ..Found::default() };
    Ok(Table { found, names: Vec::new(), has_ids: false, mark: DecimalMark::Point, keeps_empty_fields: true }
        .stream(std::iter::empty(), options))
}

impl Table {
    pub fn new(candidates: &[Candidate], picks: &Picks, dim: usize) -> Self {
        Table {
            found: Found { dim, ..picks.found(candidates) },
            names: slot_columns(picks).map(|column| candidates[column].name.clone()).collect(),
            has_ids: picks.id.is_some(),
            mark: DecimalMark::Point,
            keeps_empty_fields: true,
        }
    }

    /// Whether the vectors are all that is read, and nothing needs their number beforehand.
    pub fn can_stream(&self, options: &Options) -> bool {
        self.names.is_empty() && self.found.dim > 0 && !options.has_companion
    }

    /// Gives out the rows as they are parsed. Any cells are text, unless the options say otherwise.
    pub fn stream(
        mut self,
        parts: impl Iterator<Item = Result<Part>> + 'static,
        options: &Options,
    ) -> Box<dyn Reader> {
        let mut text = Tally::default();
        text.add(Kind::Text, 0, "");
        let slots = self.decide_types(&vec![text; self.names.len()], options);
        let parts = Box::new(parts.map(|part| Ok((part?, None))));
        Box::new(Replay::new(self.found, slots, parts, Vec::new()))
    }

    /// For a format in which any row may bring a new field.
    pub fn stream_queries_or_spool(
        mut self,
        parts: impl Iterator<Item = Result<Part>> + 'static,
        options: &Options,
    ) -> Result<Box<dyn Reader>> {
        if !matches!(options.purpose, Purpose::Queries | Purpose::Codes) {
            return self.spool(parts, options);
        }
        let mut parts = parts.peekable();
        if self.found.element == Element::Sparse
            && let Some(Ok(first)) = parts.peek()
        {
            self.found.set_sparse(first.sparse_dim, first.entries, first.rows as u64);
        }
        Ok(self.stream(parts, options))
    }

    /// Reads all parts before it gives out the first row.
    pub fn spool(
        mut self,
        parts: impl Iterator<Item = Result<Part>>,
        options: &Options,
    ) -> Result<Box<dyn Reader>> {
        let (mut spool, mut rows, mut empty_rows) =
            (Spool::new(options.scratch_folder.clone()), 0, Vec::new());
        let (early_slots, mut late_places) = (self.names.len(), HashMap::new());
        let (mut tallies, mut sparse_dim, mut entries) = (vec![Tally::default(); early_slots], 0, 0);
        for part in parts {
            let mut part = part?;
            let mut places: Vec<usize> = (0..early_slots).collect();
            for name in part.late_names.drain(..) {
                places.push(*late_places.entry(name.to_lowercase()).or_insert_with(|| {
                    self.names.push(name);
                    self.names.len() - 1
                }));
            }
            check_field_count(self.names.len() - usize::from(self.has_ids))?;
            tallies.resize_with(self.names.len(), Tally::default);
            places.iter().zip(part.tallies.drain(..)).for_each(|(&place, tally)| tallies[place].merge(tally));
            empty_rows
                .extend(part.empty_rows.iter().map(|&run| EmptyRows { after: rows + run.after, ..run }));
            rows += part.rows as u64;
            (sparse_dim, entries) = (sparse_dim.max(part.sparse_dim), entries + part.entries);
            spool.push((part, (places.len() > early_slots).then_some(places)))?;
        }
        if self.found.element == Element::Sparse {
            self.found.set_sparse(sparse_dim, entries, rows);
        }
        keep_meant_rows(&mut empty_rows, rows, options.companion_rows);
        self.found.expected_rows = Some(rows + empty_rows.iter().map(|run| run.count).sum::<u64>());
        let slots = self.decide_types(&tallies, options);
        Ok(Box::new(Replay::new(self.found, slots, Box::new(spool.replay()?), empty_rows)))
    }

    fn decide_types(&mut self, tallies: &[Tally], options: &Options) -> Vec<Slot> {
        let names = std::mem::take(&mut self.names);
        let mut slots = Vec::new();
        for (name, tally) in names.iter().zip(tallies) {
            let is_object = || {
                names.iter().any(|other| other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')))
            };
            slots.push(if self.has_ids && slots.is_empty() {
                self.decide_ids(name, tally, options)
            } else if tally.field_type(self.mark).is_none() && (!self.keeps_empty_fields || is_object()) {
                // Where an object is null, so are its members, and those are the fields.
                Slot::Unused
            } else {
                self.decide_field(name, tally, options)
            });
        }
        slots
    }

    fn decide_ids(&mut self, name: &str, tally: &Tally, options: &Options) -> Slot {
        let kind = options.settled_id_kind().unwrap_or_else(|| {
            let why = tally.why_text_ids();
            self.found.notes.extend(why.map(|why| format!("the ids are text, as {why}")));
            tally.id_kind()
        });
        self.found.ids = Some(FoundIds { column: name.to_owned(), kind });
        Slot::Id(kind)
    }

    fn decide_field(&mut self, name: &str, tally: &Tally, options: &Options) -> Slot {
        let seen = tally.field_type(self.mark);
        let given = options.settled_type(name).or(match (options.index_type(name), seen) {
            // The index turns a field of integers into one of floats when it meets a fraction.
            (Some(FieldType::Integer), Some(FieldType::Float)) | (_, None) => None,
            // The labels 1,5 are no number with a decimal comma.
            (Some(FieldType::Integer | FieldType::Float), _) if tally.has(Kind::Labels) => None,
            (index_type, _) => index_type,
        });
        let field_type = given.or(seen);
        let note = match field_type {
            Some(FieldType::Text) if given.is_some() => None,
            Some(FieldType::Text) => (tally
                .why_text()
                .map(|why| format!("is text, as {why}; --type sets another type")))
            .or_else(|| {
                Some(format!("is text, as only dates such as 2024-03-01 are read: {}", tally.other_date()?))
            }),
            _ => tally.missing_word().map(|cell| format!("is null where a word says so: {cell}")),
        };
        self.found.notes.extend(note.map(|note| format!("column {} {note}", quoted(name))));
        self.found.fields.push(FoundField { name: name.to_owned(), field_type, guessed: given.is_none() });
        Slot::Field { place: self.found.fields.len() - 1, mark: tally.decimal_mark(self.mark) }
    }
}

/// Empty rows among the others are nulls, unless there are enough rows without them. Those at the end
/// count only as far as they are needed.
fn keep_meant_rows(empty_rows: &mut Vec<EmptyRows>, other_rows: u64, wanted: Option<u64>) {
    if wanted == Some(other_rows) {
        empty_rows.clear();
    }
    let mut needed = wanted.unwrap_or(0).saturating_sub(other_rows);
    empty_rows.retain_mut(|run| {
        if run.after == other_rows {
            run.count = run.count.min(needed);
        }
        needed = needed.saturating_sub(run.count);
        run.count > 0
    });
}
