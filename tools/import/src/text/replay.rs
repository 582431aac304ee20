//! The reader of every text format: it gives out parsed parts as typed rows.

use std::collections::VecDeque;

use annfile::{Column, FieldType, IdKind, Value};
use anyhow::{Context, Result};

use super::kinds::DecimalMark;
use super::part::{EmptyRows, take_row};
use super::spool::PlacedPart;
use super::{in_cell, values};
use crate::{Found, Reader, Rows};

/// Bounds a batch of many fields, whose nulls take room that they did not take in the file.
const MOST_VALUES_IN_BATCH: usize = 1 << 18;

/// What becomes of the cells of a column.
pub enum Slot {
    Id(IdKind),
    Field { place: usize, mark: DecimalMark },
    Unused,
}

pub struct Replay {
    found: Found,
    slots: Vec<Slot>,
    parts: Box<dyn Iterator<Item = Result<PlacedPart>>>,
    current: PlacedPart,
    /// The rows and the bytes of cells that have been taken from the current part.
    rows_taken: usize,
    bytes_taken: usize,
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
        Replay { found, slots, parts, current, rows_taken: 0, bytes_taken: 0, row: 0, empty_rows }
    }

    /// Takes up to `most` rows from the current part.
    fn take(&mut self, most: usize, rows: &mut Rows) -> Result<()> {
        let (part, places) = &self.current;
        let (count, row_bytes) = (most.min(part.rows - self.rows_taken), self.found.dim * size_of::<f32>());
        rows.vectors.extend(&part.vectors[self.rows_taken * row_bytes..][..count * row_bytes]);
        let (mut rest, mut cells) = (&part.cells[self.bytes_taken..], Vec::new());
        for _ in 0..count {
            let line = take_row(&mut rest, &mut cells).context("its scratch file is damaged")?;
            push_nulls(rows, line);
            for &(slot, text) in &cells {
                let slot = places.as_ref().map_or(slot, |places| places[slot]);
                self.put(&self.slots[slot], text, line, rows)?;
            }
        }
        self.bytes_taken = part.cells.len() - rest.len();
        self.rows_taken += count;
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
        while rows.count < max_rows {
            let until_empty = self.empty_rows.front().map_or(u64::MAX, |run| run.after - self.row);
            if let Some(run) = self.empty_rows.front_mut().filter(|_| until_empty == 0) {
                push_nulls(rows, run.first_line);
                (run.count, run.first_line) = (run.count - 1, run.first_line + 1);
                self.empty_rows.pop_front_if(|run| run.count == 0);
            } else if self.rows_taken < self.current.0.rows {
                self.take(until_empty.min((max_rows - rows.count) as u64) as usize, rows)?;
            } else if rows.count > 0 && !self.found.fields.is_empty() {
                // Fields may be long, so a batch of them stays within one part.
                break;
            } else if let Some(next) = self.parts.next() {
                (self.current, self.rows_taken, self.bytes_taken) = (next?, 0, 0);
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
