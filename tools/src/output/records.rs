//! Single rows as `get` prints them.

use std::io::Write;

use annfile::{AsId, Index, Row};
use annfile_import::Scalar;
use anyhow::Result;

use super::alignment::Fit;
use super::destination::Destination;
use super::json::write_id;
use super::rows::{own_scalar, push_values, push_vector};
use super::shown::Shown;
use super::table::{Cells, Heading, Table};

pub struct RecordWriter {
    out: Destination,
    form: Form,
    scalar: Scalar,
    shown: Shown,
}

enum Form {
    /// The id and the values, separated by tabs. These need no header. A sparse vector is one cell.
    Bare,
    Table(Table),
    Json,
}

impl RecordWriter {
    pub fn new(out: Destination, index: &Index, shown: Shown, as_json: bool) -> Self {
        let form = if as_json {
            Form::Json
        } else if shown.is_empty() {
            Form::Bare
        } else {
            let mut headings = vec![Heading::id(index.id_kind()), Heading::new("vector", Fit::Cut)];
            headings.splice(1..1, shown.headings(&headings));
            Form::Table(Table::new(&headings, out.terminal_width()))
        };
        RecordWriter { out, form, scalar: own_scalar(index), shown }
    }

    pub fn write(&mut self, Row { id, vector, indices, fields, .. }: Row) -> Result<()> {
        let push_list = |line: &mut Vec<u8>| push_vector(line, &vector, indices.as_deref(), self.scalar);
        let mut all = fields.into_values();
        let values: Vec<_> = self.shown.places.iter().map(|&place| std::mem::take(&mut all[place])).collect();
        let mut cells = Cells::new(self.out.is_terminal());
        match &mut self.form {
            Form::Bare => {
                cells.push_id(id.as_id())?;
                match indices {
                    Some(_) => cells.push_with(push_list)?,
                    None => cells.push_with(|line| push_values(line, &vector, self.scalar, b'\t'))?,
                }
                cells.end_row();
                self.out.write_all(&cells.lines)?;
            }
            Form::Table(table) => {
                cells.push_id(id.as_id())?;
                values.iter().try_for_each(|value| cells.push_value(value))?;
                cells.push_with(push_list)?;
                cells.end_row();
                table.write(&mut self.out, &cells.lines)?;
            }
            Form::Json => {
                let mut line = br#"{"id":"#.to_vec();
                write_id(&mut line, id.as_id())?;
                line.extend(br#","vector":"#);
                push_list(&mut line)?;
                self.shown.end_object(&mut line, &values)?;
                line.push(b'\n');
                self.out.write_all(&line)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Form::Table(table) = &mut self.form {
            table.flush(&mut self.out)?;
        }
        self.out.commit()
    }
}
