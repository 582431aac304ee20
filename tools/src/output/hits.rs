//! The hits of a search as a table, JSON lines or a .npy matrix, written batch by batch.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use annfile::{Answers, Hit, IdKind, Index};
use annfile_import::Scalar;
use anyhow::{Context, Result, ensure};

use super::alignment::Fit;
use super::destination::Destination;
use super::hit_text::{HitPrinter, Style};
use super::matrix::write_npy_header;
use super::shown::Shown;
use super::table::{Heading, Table};

/// A k that means "all of them" would otherwise fill the disk with -1.
const MAX_PADDING_COLUMNS: u64 = 1 << 16;

pub fn check_padding(index: &Index, k: usize) -> Result<()> {
    ensure!(
        (k as u64).saturating_sub(index.len()) <= MAX_PADDING_COLUMNS,
        "-k {k} would pad each row of the .npy file with over {MAX_PADDING_COLUMNS} columns of -1; \
             -k {} finds every row",
        index.len()
    );
    Ok(())
}

pub struct HitWriter {
    out: Destination,
    form: Form,
}

enum Form {
    Table(HitPrinter, Table),
    Json(HitPrinter),
    Npy(IdMatrix),
}

impl HitWriter {
    pub fn table(out: Destination, index: &Index, shown: Shown, threads: Option<usize>) -> Self {
        let number = |name| Heading::new(name, Fit::Right);
        let mut headings =
            vec![number("query"), number("rank"), Heading::id(index.id_kind()), number("distance")];
        headings.extend(shown.headings(&headings));
        let table = Table::new(&headings, out.terminal_width());
        let style = Style::Cells { for_terminal: out.is_terminal() };
        HitWriter { out, form: Form::Table(HitPrinter::new(index, shown, style, threads), table) }
    }

    pub fn json(out: Destination, index: &Index, shown: Shown, threads: Option<usize>) -> Self {
        HitWriter { out, form: Form::Json(HitPrinter::new(index, shown, Style::Json, threads)) }
    }

    pub fn npy(out: Destination, index: &Index, k: usize) -> Result<Self> {
        ensure!(
            index.id_kind() != Some(IdKind::Text),
            "the index has text ids, which do not fit in a .npy of int64; name a .tsv file, or use --json"
        );
        check_padding(index, k)?;
        let ids = BufWriter::new(out.scratch_file().map_err(|error| out.named(error))?);
        Ok(HitWriter { out, form: Form::Npy(IdMatrix { ids, columns: k }) })
    }

    pub fn write(&mut self, first_query: u64, answers: &Answers) -> Result<()> {
        let (out, mut queries) = (&mut self.out, (first_query..).zip(answers.iter()));
        match &mut self.form {
            Form::Table(printer, table) => printer.print(queries, |lines| table.write(out, lines))?,
            Form::Json(printer) => printer.print(queries, |text| out.write_all(text))?,
            Form::Npy(matrix) => queries.try_for_each(|(query, hits)| matrix.push(out, query, hits))?,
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
