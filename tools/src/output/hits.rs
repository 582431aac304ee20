//! The hits of a search as a table, JSON lines or a .npy matrix, written batch by batch.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::iter;

use annfile::{Answers, Hit, Id};
use annfile_import::Scalar;
use anyhow::{Context, Result, ensure};
use serde::{Serialize, Serializer};

use super::destination::Destination;
use super::rows::write_npy_header;
use super::text::{number_table, write_json_line};

const HEADER: &str = "query\trank\tid\tdistance";

/// A k that means "all of them" would otherwise fill the disk with -1.
const MAX_PADDING_COLUMNS: u64 = 1 << 16;

pub enum HitWriter {
    /// Aligned on a terminal, and tab-separated elsewhere.
    Table(Destination),
    Json(Destination),
    Npy(IdMatrix),
}

impl HitWriter {
    pub fn npy(out: Destination, k: usize, index_rows: u64) -> Result<Self> {
        ensure!(
            (k as u64).saturating_sub(index_rows) <= MAX_PADDING_COLUMNS,
            "-k {k} would pad each row of the .npy file with over {MAX_PADDING_COLUMNS} columns of -1; \
             -k {index_rows} finds every row"
        );
        let ids = BufWriter::new(out.scratch_file().map_err(|error| out.named(error))?);
        Ok(HitWriter::Npy(IdMatrix { out, ids, columns: k }))
    }

    pub fn write(&mut self, first_query: u64, answers: &Answers) -> Result<()> {
        let mut queries = (first_query..).zip(answers.iter());
        match self {
            HitWriter::Table(out) if out.is_terminal() => {
                write_lines(&mut number_table(out), first_query == 0, queries)?
            }
            HitWriter::Table(out) => write_lines(out, first_query == 0, queries)?,
            HitWriter::Json(out) => {
                queries.try_for_each(|(query, hits)| write_json_line(out, &JsonAnswer::new(query, hits)))?
            }
            HitWriter::Npy(matrix) => queries.try_for_each(|(query, hits)| matrix.push(query, hits))?,
        }
        Ok(())
    }

    /// Writes out all that is left, and hands back the destination to be committed.
    pub fn finish(self, queries: u64) -> Result<Destination> {
        let mut out = match self {
            HitWriter::Table(mut out) if queries == 0 => {
                write_lines(&mut out, true, iter::empty())?;
                out
            }
            HitWriter::Table(out) | HitWriter::Json(out) => out,
            HitWriter::Npy(matrix) => matrix.finish(queries)?,
        };
        out.flush()?;
        Ok(out)
    }
}

/// The header waits for the first hits, so that a refused query prints nothing.
fn write_lines<'a>(
    out: &mut impl Write,
    with_header: bool,
    queries: impl Iterator<Item = (u64, &'a [Hit])>,
) -> io::Result<()> {
    if with_header {
        writeln!(out, "{HEADER}")?;
    }
    for (query, hits) in queries {
        for (rank, hit) in (1_u64..).zip(hits) {
            write!(out, "{query}\t{rank}\t{}\t", hit.id)?;
            write_json_line(out, &Distance(hit.distance))?;
        }
    }
    out.flush()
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

#[derive(Serialize)]
struct JsonAnswer {
    query: u64,
    hits: Vec<JsonHit>,
}

#[derive(Serialize)]
struct JsonHit {
    #[serde(serialize_with = "serialize_id")]
    id: Id,
    distance: Distance,
}

fn serialize_id<S: Serializer>(id: &Id, serializer: S) -> Result<S::Ok, S::Error> {
    match id {
        Id::Number(number) => number.serialize(serializer),
        Id::Text(text) => text.serialize(serializer),
    }
}

impl JsonAnswer {
    fn new(query: u64, hits: &[Hit]) -> Self {
        let hits =
            hits.iter().map(|hit| JsonHit { id: hit.id.clone(), distance: Distance(hit.distance) }).collect();
        JsonAnswer { query, hits }
    }
}

/// The ids wait in a scratch file, since the header needs the count of queries and a pipe of
/// queries tells that last.
pub struct IdMatrix {
    out: Destination,
    ids: BufWriter<File>,
    columns: usize,
}

impl IdMatrix {
    fn push(&mut self, query: u64, hits: &[Hit]) -> Result<()> {
        for column in 0..self.columns {
            let id = match hits.get(column) {
                Some(Hit { id, .. }) => id.number().and_then(|id| i64::try_from(id).ok()).with_context(|| {
                    format!("query {query} found id {id}, which does not fit in a .npy of int64; use text or --json")
                })?,
                None => -1,
            };
            self.ids.write_all(&id.to_le_bytes()).map_err(|error| self.out.named(error))?;
        }
        Ok(())
    }

    fn finish(mut self, rows: u64) -> Result<Destination> {
        self.ids.rewind().map_err(|error| self.out.named(error))?;
        write_npy_header(&mut self.out, Scalar::I64, &[rows, self.columns as u64])?;
        io::copy(self.ids.get_mut(), &mut self.out)?;
        Ok(self.out)
    }
}
