//! Each row's nearest other rows: as a matrix of ids, a sparse matrix of distances, a table or JSON lines.

use std::io::Write;

use annfile::{AsId, Hit, Id, IdKind, Index};
use annfile_import::{Format, Scalar};
use anyhow::{Context, Result, ensure};

use super::alignment::Fit;
use super::csr::CsrWriter;
use super::destination::Destination;
use super::hit_text::Distance;
use super::hits::check_padding;
use super::json::{write_id, write_json};
use super::matrix::MatrixForm;
use super::table::{Cells, Heading, Table};

pub struct GraphWriter<'a> {
    out: &'a mut Destination,
    form: Form,
}

enum Form {
    Ids {
        matrix: MatrixForm,
        columns: usize,
    },
    /// Its rows and columns are the places of these ids.
    Distances(Box<CsrWriter>, Vec<Id>),
    Table(Table),
    Json,
}

impl<'a> GraphWriter<'a> {
    /// It must be given every row of `index`, by ascending id, with up to `k` neighbours.
    pub fn new(out: &'a mut Destination, format: Format, index: &Index, k: usize) -> Result<Self> {
        let form = match (format, format.layout()) {
            (_, Some(layout)) => {
                ensure!(
                    index.id_kind() != Some(IdKind::Text),
                    "the index has text ids, which do not fit in a matrix of integers; use jsonl, tsv or npz"
                );
                check_padding(index, k)?;
                Form::Ids { matrix: MatrixForm::begin(out, layout, Scalar::I64, index.len(), k)?, columns: k }
            }
            (Format::Npz, _) => Form::Distances(
                Box::new(CsrWriter::new(out, index.len())?),
                index.ids().collect::<Result<_, _>>()?,
            ),
            (Format::Tsv, _) => {
                let (id, number) = (|| Heading::id(index.id_kind()), |name| Heading::new(name, Fit::Right));
                let mut headings = [id(), number("rank"), id(), number("distance")];
                headings[2].name = "neighbour".to_owned();
                Form::Table(Table::new(&headings, out.terminal_width()))
            }
            _ => Form::Json,
        };
        Ok(GraphWriter { out, form })
    }

    pub fn write(&mut self, id: &Id, hits: &[Hit]) -> Result<()> {
        let out = &mut *self.out;
        match &mut self.form {
            Form::Ids { matrix, columns } => write_ids(out, matrix, *columns, hits)?,
            Form::Distances(matrix, ids) => {
                let entry = |hit: &Hit| (ids.partition_point(|id| *id < hit.id) as u64, hit.distance as f32);
                matrix.push_row(hits.iter().map(entry)).map_err(|error| out.named(error))?;
            }
            Form::Table(table) => {
                let mut cells = Cells::new(out.is_terminal());
                for (rank, hit) in (1_u64..).zip(hits) {
                    cells.push_id(id.as_id())?;
                    cells.push_number(&rank)?;
                    cells.push_id(hit.id.as_id())?;
                    cells.push_number(&Distance(hit.distance))?;
                    cells.end_row();
                }
                table.write(out, &cells.lines)?;
            }
            Form::Json => write_line(out, id, hits)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self.form {
            Form::Distances(matrix, _) => matrix.finish(self.out),
            Form::Table(mut table) => Ok(table.flush(self.out)?),
            Form::Ids { .. } | Form::Json => Ok(()),
        }
    }
}

fn write_ids(out: &mut Destination, matrix: &MatrixForm, columns: usize, hits: &[Hit]) -> Result<()> {
    let (scalar, padding) = (matrix.scalar, columns.saturating_sub(hits.len()));
    out.write_all(&matrix.row_prefix)?;
    for Hit { id, .. } in hits {
        let number = id.number().filter(|number| number >> (8 * scalar.bytes - 1) == 0);
        let number = number.with_context(|| {
            format!("id {id:#} does not fit in a matrix of {scalar}; use jsonl, tsv or npz")
        })?;
        out.write_all(&number.to_le_bytes()[..scalar.bytes])?;
    }
    // Each is -1.
    Ok(out.write_all(&vec![0xff; padding * scalar.bytes])?)
}

fn write_line(out: &mut Destination, id: &Id, hits: &[Hit]) -> std::io::Result<()> {
    out.write_all(br#"{"id":"#)?;
    write_id(out, id.as_id())?;
    out.write_all(br#","hits":["#)?;
    for (place, hit) in hits.iter().enumerate() {
        out.write_all(if place == 0 { r#"{"id":"# } else { r#",{"id":"# }.as_bytes())?;
        write_id(out, hit.id.as_id())?;
        out.write_all(br#","distance":"#)?;
        write_json(out, &Distance(hit.distance))?;
        out.write_all(b"}")?;
    }
    out.write_all(b"]}\n")
}
