//! The reader of every text format: it gives out parsed parts as typed rows.

use std::collections::VecDeque;

use annfile::{Column, Element, FieldType, IdKind, Value};
use anyhow::{Context, Result};

use super::kinds::DecimalMark;
use super::part::{EmptyRows, take_row, take_sparse};
use super::spool::PlacedPart;
use super::{in_cell, values};
use crate::{Found, Reader, Rows};

/// Bounds a batch of many fields, whose nulls take room that they did not take in the file.
const MOST_VALUES_IN_BATCH: usize = 1 << 18;

const DAMAGED: &str = "its scratch file is damaged";

/// What becomes of the cells of a column.
pub enum Slot {
    Id(IdKind),
    Field { place: usize, mark: DecimalMark },
    Unused,
}

/// What has been taken from the current part.
#[derive(Default)]
struct Taken {
    rows: usize,
    vector_bytes: usize,
    cell_bytes: usize,
}

pub struct Replay {
    found: Found,
    slots: Vec<Slot>,
    parts: Box<dyn Iterator<Item = Result<PlacedPart>>>,
    current: PlacedPart,
    taken: Taken,
    /// The rows taken from all parts.
    row: u64,
    empty_rows: VecDeque<EmptyRows>,
}

impl Replay {
    pub fn new(
        found: Found,
        slots: Vec<Slot>,
        parts: Box<dyn Iterator<Item = Result<PlacedPart>>>,
        empty_rows: Vec<EmptyRows>,
    ) -> Self {
        let (current, empty_rows) = (PlacedPart::default(), empty_rows.into());
        Replay { found, slots, parts, current, taken: Taken::default(), row: 0, empty_rows }
    }

    /// Takes up to `most` rows from the current part.
    fn take(&mut self, most: usize, rows: &mut Rows) -> Result<()> {
        let (part, places) = &self.current;
        let (count, mut vectors) =
            (most.min(part.rows - self.taken.rows), &part.vectors[self.taken.vector_bytes..]);
        if self.found.element == Element::Sparse {
            (0..count).try_for_each(|_| take_sparse(&mut vectors, &mut rows.sparse)).context(DAMAGED)?;
        } else {
            rows.vectors
                .extend(vectors.split_off(..count * self.found.dim * size_of::<f32>()).context(DAMAGED)?);
        }
        let (mut rest, mut cells) = (&part.cells[self.taken.cell_bytes..], Vec::new());
        for _ in 0..count {
            let line = take_row(&mut rest, &mut cells).context(DAMAGED)?;
            push_nulls(rows, line);
            for &(slot, text) in &cells {
                let slot = places.as_ref().map_or(slot, |places| places[slot]);
                self.put(&self.slots[slot], text, line, rows)?;
            }
        }
        self.taken = Taken {
            rows: self.taken.rows + count,
            vector_bytes: part.vectors.len() - vectors.len(),
            cell_bytes: part.cells.len() - rest.len(),
        };
        self.row += count as u64;
        Ok(())
    }

    /// Puts a cell in the last row.
    fn put(&self, slot: &Slot, text: &str, line: u64, rows: &mut Rows) -> Result<()> {
        match *slot {
            Slot::Id(kind) => {
                let name = self.found.ids.as_ref().map_or("", |ids| &ids.column);
                rows.ids.push(values::id(text, kind).map_err(in_cell(line, name))?);
            }
            Slot::Field { place, mark } => {
                let Column { name, field_type, values } = &mut rows.columns[place];
                values[rows.count - 1] =
                    values::value(text, *field_type, mark).map_err(in_cell(line, name))?;
            }
            Slot::Unused => {}
        }
        Ok(())
    }
}

fn push_nulls(rows: &mut Rows, line: u64) {
    rows.count += 1;
    rows.lines.push(line);
    rows.columns.iter_mut().for_each(|column| column.values.push(Value::Null));
}

impl Reader for Replay {
    fn found(&self) -> &Found {
        &self.found
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        let max_rows = max_rows.min(MOST_VALUES_IN_BATCH / self.slots.len().max(1));
        rows.columns.extend(self.found.fields.iter().map(|field| Column {
            name: field.name.clone(),
            field_type: field.field_type.unwrap_or(FieldType::Text),
            values: Vec::new(),
        }));
        while rows.count < max_rows && !rows.sparse.is_full() {
            let until_empty = self.empty_rows.front().map_or(u64::MAX, |run| run.after - self.row);
            if let Some(run) = self.empty_rows.front_mut().filter(|_| until_empty == 0) {
                push_nulls(rows, run.first_line);
                (run.count, run.first_line) = (run.count - 1, run.first_line + 1);
                self.empty_rows.pop_front_if(|run| run.count == 0);
            } else if self.taken.rows < self.current.0.rows {
                self.take(until_empty.min((max_rows - rows.count) as u64) as usize, rows)?;
            } else if rows.count > 0 && !self.found.fields.is_empty() {
                // Fields may be long, so a batch of them stays within one part.
                break;
            } else if let Some(next) = self.parts.next() {
                (self.current, self.taken) = (next?, Taken::default());
            } else {
                break;
            }
        }
        if rows.count == 0 {
            rows.columns.clear();
        }
        Ok(())
    }
}
