//! Single rows as `get` prints them.

use std::io::Write;

use annfile::{AsId, Index, Row};
use annfile_import::Scalar;
use anyhow::Result;

use super::alignment::Fit;
use super::destination::Destination;
use super::json::write_id;
use super::rows::{own_scalar, push_values};
use super::shown::Shown;
use super::table::{Heading, Table, push_cell};

pub struct RecordWriter {
    out: Destination,
    form: Form,
    scalar: Scalar,
    shown: Shown,
}

enum Form {
    /// The id and the values, separated by tabs. These need no header.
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

    pub fn write(&mut self, Row { id, vector, fields, .. }: Row) -> Result<()> {
        let push_list = |line: &mut Vec<u8>| {
            line.push(b'[');
            push_values(line, &vector, self.scalar, b',').map(|()| line.push(b']'))
        };
        let mut line = Vec::new();
        match &mut self.form {
            Form::Bare => {
                push_cell(&mut line, &id.to_string(), !self.out.is_terminal());
                line.push(b'\t');
                push_values(&mut line, &vector, self.scalar, b'\t')?;
            }
            Form::Table(table) => {
                table.push_id(id.as_id())?;
                self.shown.push_cells(table, &fields.into_values())?;
                table.push_with(push_list)?;
                return Ok(table.end_row(&mut self.out)?);
            }
            Form::Json => {
                line.extend(br#"{"id":"#);
                write_id(&mut line, id.as_id())?;
                line.extend(br#","vector":"#);
                push_list(&mut line)?;
                self.shown.end_object(&mut line, &fields.into_values())?;
            }
        }
        line.push(b'\n');
        Ok(self.out.write_all(&line)?)
    }

    pub fn finish(mut self) -> Result<()> {
        if let Form::Table(table) = &mut self.form {
            table.flush(&mut self.out)?;
        }
        self.out.commit()
    }
}
