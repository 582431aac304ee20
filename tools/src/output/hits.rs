//! The hits of a search as a table, JSON lines or a .npy matrix, written batch by batch.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use annfile::{Answers, AsId, Hit, IdKind, Index, Value};
use annfile_import::Scalar;
use anyhow::{Context, Result, ensure};
use serde::{Serialize, Serializer};

use super::alignment::Fit;
use super::destination::Destination;
use super::json::{write_id, write_json};
use super::rows::write_npy_header;
use super::shown::Shown;
use super::table::{Heading, Table};

/// A k that means "all of them" would otherwise fill the disk with -1.
const MAX_PADDING_COLUMNS: u64 = 1 << 16;

pub struct HitWriter {
    out: Destination,
    form: Form,
}

enum Form {
    Table(HitFields, Table),
    Json(HitFields),
    Npy(IdMatrix),
}

impl HitWriter {
    pub fn table(out: Destination, index: &Index, shown: Shown) -> Self {
        let number = |name| Heading::new(name, Fit::Right);
        let mut headings =
            vec![number("query"), number("rank"), Heading::id(index.id_kind()), number("distance")];
        headings.extend(shown.headings(&headings));
        let table = Table::new(&headings, out.terminal_width());
        HitWriter { out, form: Form::Table(HitFields { index: index.clone(), shown }, table) }
    }

    pub fn json(out: Destination, index: &Index, shown: Shown) -> Self {
        HitWriter { out, form: Form::Json(HitFields { index: index.clone(), shown }) }
    }

    pub fn npy(out: Destination, index: &Index, k: usize) -> Result<Self> {
        ensure!(
            index.id_kind() != Some(IdKind::Text),
            "the index has text ids, which do not fit in a .npy of int64; name a .tsv file, or use --json"
        );
        ensure!(
            (k as u64).saturating_sub(index.len()) <= MAX_PADDING_COLUMNS,
            "-k {k} would pad each row of the .npy file with over {MAX_PADDING_COLUMNS} columns of -1; \
             -k {} finds every row",
            index.len()
        );
        let ids = BufWriter::new(out.scratch_file().map_err(|error| out.named(error))?);
        Ok(HitWriter { out, form: Form::Npy(IdMatrix { ids, columns: k }) })
    }

    pub fn write(&mut self, first_query: u64, answers: &Answers) -> Result<()> {
        let out = &mut self.out;
        for (query, hits) in (first_query..).zip(answers.iter()) {
            match &mut self.form {
                Form::Table(fields, table) => fields.write_rows(out, table, query, hits)?,
                Form::Json(fields) => fields.write_object(out, query, hits)?,
                Form::Npy(matrix) => matrix.push(out, query, hits)?,
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        if let Form::Table(_, table) = &mut self.form {
            table.flush(&mut self.out)?;
        }
        Ok(self.out.flush()?)
    }

    /// Writes out all that is left, and hands back the destination to be committed.
    pub fn finish(mut self, queries: u64) -> Result<Destination> {
        if let Form::Npy(matrix) = &mut self.form {
            matrix.finish(&mut self.out, queries)?;
        }
        self.flush()?;
        Ok(self.out)
    }
}

struct HitFields {
    index: Index,
    shown: Shown,
}

impl HitFields {
    fn values_of(&self, hit: &Hit) -> Result<Vec<Value>> {
        Ok(if self.shown.is_empty() { Vec::new() } else { self.index.fields_of(hit)?.into_values() })
    }

    fn write_rows(&self, out: &mut Destination, table: &mut Table, query: u64, hits: &[Hit]) -> Result<()> {
        for (rank, hit) in (1_u64..).zip(hits) {
            table.push_number(&query)?;
            table.push_number(&rank)?;
            table.push_id(hit.id.as_id())?;
            table.push_number(&Distance(hit.distance))?;
            self.shown.push_cells(table, &self.values_of(hit)?)?;
            table.end_row(out)?;
        }
        Ok(())
    }

    /// The line is put together first, so that a damaged field leaves no half of one.
    fn write_object(&self, out: &mut Destination, query: u64, hits: &[Hit]) -> Result<()> {
        let mut line = Vec::with_capacity(4096);
        write!(line, r#"{{"query":{query},"hits":["#)?;
        for (place, hit) in hits.iter().enumerate() {
            line.extend(if place == 0 { r#"{"id":"# } else { r#",{"id":"# }.as_bytes());
            write_id(&mut line, hit.id.as_id())?;
            line.extend(br#","distance":"#);
            write_json(&mut line, &Distance(hit.distance))?;
            self.shown.end_object(&mut line, &self.values_of(hit)?)?;
        }
        line.extend(b"]}\n");
        Ok(out.write_all(&line)?)
    }
}

/// Prints in the fewest digits that give the value back, as an f32 where it is one.
struct Distance(f64);

impl Serialize for Distance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let narrow = self.0 as f32;
        if narrow.is_normal() && f64::from(narrow) == self.0 {
            serializer.serialize_f32(narrow)
        } else {
            // Adding zero turns the -0 of a zero inner product into 0.
            serializer.serialize_f64(self.0 + 0.0)
        }
    }
}

/// The ids wait in a scratch file, since the header needs the count of queries and a pipe of
/// queries tells that last.
struct IdMatrix {
    ids: BufWriter<File>,
    columns: usize,
}

impl IdMatrix {
    fn push(&mut self, out: &Destination, query: u64, hits: &[Hit]) -> Result<()> {
        for column in 0..self.columns {
            let id = match hits.get(column) {
                Some(Hit { id, .. }) => id.number().and_then(|id| i64::try_from(id).ok()).with_context(|| {
                    format!("query {query} found id {id}, which does not fit in a .npy of int64; name a .tsv file, or use --json")
                })?,
                None => -1,
            };
            self.ids.write_all(&id.to_le_bytes()).map_err(|error| out.named(error))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Destination, rows: u64) -> Result<()> {
        self.ids.rewind().map_err(|error| out.named(error))?;
        write_npy_header(out, Scalar::I64, &[rows, self.columns as u64])?;
        io::copy(self.ids.get_mut(), out)?;
        Ok(())
    }
}
