//! Rows from record batches.

use annfile::{Column, Element, FieldType, IdKind, MAX_DIM, Value};
use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use super::TYPE_KEY;
use super::ahead::read_ahead;
use super::plan::Plan;
use super::values::{UUID, item_type, split_lists, values_of};
use super::vectors::{Wanted, append_columns, append_lists, append_sparse, element_of};
use crate::convert::id_of;
use crate::wording::{in_column, quoted};
use crate::{Candidate, Found, FoundField, FoundIds, Input, Options, Reader, Rows, Shape, VectorColumns};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

struct TableReader {
    plan: Plan,
    found: Found,
    batches: std::iter::Fuse<Batches>,
    /// What is left of the batch that was decoded last.
    rest: Option<RecordBatch>,
    rows_read: u64,
}

pub fn open(plan: Plan, batches: Batches) -> Result<Box<dyn Reader>> {
    Ok(Box::new(start(plan, read_ahead(batches))?))
}

/// Reads batches that are in memory, or that another library decodes. Messages call them `name`.
pub fn read_record_batches(
    name: &str,
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    options: &Options,
) -> Result<Input<dyn Reader + Send>> {
    let reader = Plan::new(schema, None, options).and_then(|plan| start(plan, Box::new(batches)));
    let reader: Box<dyn Reader + Send> = Box::new(reader.context(name.to_owned())?);
    Input::new(name.to_owned(), None, reader, options)
}

fn start(mut plan: Plan, batches: Batches) -> Result<TableReader> {
    let fields = plan.picks.fields.iter().map(|&place| {
        let Candidate { name, shape, .. } = &plan.candidates[place];
        let field_type = if let Shape::Field(field_type) = shape { Some(*field_type) } else { None };
        FoundField { name: name.clone(), field_type, guessed: false }
    });
    let found = Found {
        expected_rows: plan.expected_rows,

        ids: plan.picks.id.map(|place| found_ids(&plan.candidates[place])).transpose()?,
        fields: fields.collect(),
        metric: plan.metric.take(),
        notes: std::mem::take(&mut plan.notes),
        ..plan.picks.found(&plan.candidates)
    };
    let mut reader = TableReader { plan, found, batches: batches.fuse(), rest: None, rows_read: 0 };
    reader.find_vector_type()?;
    Ok(reader)
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Numbers => "lists of numbers".to_owned(),
        Shape::Field(FieldType::List) => "lists of text".to_owned(),
        Shape::Field(field_type) => format!("{field_type} values"),
        Shape::Empty => "only nulls".to_owned(),
        Shape::Other(what) => what.clone(),
    }
}

fn found_ids(column: &Candidate) -> Result<FoundIds> {
    let kind = match &column.shape {
        Shape::Field(FieldType::Integer) | Shape::Empty => IdKind::Number,
        Shape::Field(FieldType::Text) => IdKind::Text,
        Shape::Other(what) if what == "bytes" => IdKind::Text,
        shape => bail!(
            "column {} holds {}, but ids must be integers or text; \
             name another with --id-column, or give --number-rows",
            quoted(&column.name),
            describe(shape)
        ),
    };
    Ok(FoundIds { column: column.name.clone(), kind })
}

impl TableReader {
    fn find_vector_type(&mut self) -> Result<()> {
        let plan = &self.plan;
        for column in plan.picks.vector.places().iter().map(|&place| &plan.candidates[place]) {
            let fits = match plan.picks.vector {
                VectorColumns::List(_) | VectorColumns::Sparse(_) => column.shape == Shape::Numbers,
                _ => matches!(column.shape, Shape::Field(FieldType::Integer | FieldType::Float)),
            };
            ensure!(
                fits || plan.expected_rows == Some(0),
                "column {} holds {}, of which no vectors can be made; see --vector-column",
                quoted(&column.name),
                describe(&column.shape)
            );
        }
        let data_type = |place: usize| plan.field(place).map_or(&DataType::Int64, |field| field.data_type());
        match plan.picks.vector {
            VectorColumns::None => {}
            VectorColumns::Sparse(_) => return self.survey_sparse(),
            VectorColumns::Spread(ref places) => {
                (self.found.dim, self.found.element) =
                    (places.len(), element_of(places.iter().map(|&place| data_type(place))));
            }
            VectorColumns::List(place) => {
                let item = item_type(data_type(place));
                let stated = plan.field(place).and_then(|field| field.metadata().get(TYPE_KEY)?.parse().ok());
                let is_bf16 = stated == Some(Element::Bf16) && item == Some(&DataType::Float32);
                self.found.element = if is_bf16 { Element::Bf16 } else { element_of(item.into_iter()) };
                self.found.dim = match *data_type(place) {
                    DataType::FixedSizeList(_, size @ 1..) => size as usize,
                    _ => self.first_length(place)?,
                };
            }
        }
        ensure!(
            self.found.dim <= MAX_DIM,
            "row 0 has dimension {}, but the limit is {MAX_DIM}",
            self.found.dim
        );
        Ok(())
    }

    /// The first batch stands for all.
    fn survey_sparse(&mut self) -> Result<()> {
        self.rest = self.next_batch()?;
        let mut first = Rows::default();
        self.rest.iter().try_for_each(|batch| self.read_vectors(batch, &mut first))?;
        let dim = first.sparse.dim().max(self.plan.stated_dim.unwrap_or(0) as usize);
        self.found.set_sparse(dim, first.sparse.entries() as u64, first.sparse.iter().len() as u64);
        Ok(())
    }

    /// It is 0 where there are no rows.
    fn first_length(&mut self, place: usize) -> Result<usize> {
        self.rest = self.next_batch()?;
        let Some(batch) = &self.rest else { return Ok(0) };
        let lists = self.plan.column(place, &batch.slice(0, 1), 0)?;
        let length = split_lists(&lists).map_or(0, |(items, _)| items.len());
        let first = in_column(0, &self.plan.candidates[place].name);
        ensure!(lists.is_valid(0), "{first}: the vector is null");
        ensure!(length > 0, "{first}: the vector is empty");
        Ok(length)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut batches = self.rest.take().map(Ok).into_iter().chain(&mut self.batches);
        let batch = batches.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
        batch.transpose().with_context(|| format!("it is cropped or damaged after row {}", self.rows_read))
    }

    fn values(&self, place: usize, batch: &RecordBatch) -> Result<Vec<Value>> {
        let is_uuid = self.plan.field(place).is_some_and(|field| field.extension_type_name() == Some(UUID));
        values_of(&self.plan.column(place, batch, self.rows_read)?, is_uuid).map_err(|(row, error)| {
            error.context(in_column(self.rows_read + row as u64, &self.plan.candidates[place].name))
        })
    }

    fn read_vectors(&self, batch: &RecordBatch, rows: &mut Rows) -> Result<()> {
        let wanted = Wanted { first_row: self.rows_read, dim: self.found.dim, element: self.found.element };
        let named = |&place: &usize| {
            Ok((self.plan.candidates[place].name.as_str(), self.plan.column(place, batch, self.rows_read)?))
        };
        let columns: Vec<_> = self.plan.picks.vector.places().iter().map(named).collect::<Result<_>>()?;
        match self.plan.picks.vector {
            VectorColumns::List(_) => append_lists(&columns[0].1, columns[0].0, wanted, &mut rows.vectors),
            VectorColumns::Sparse(_) => append_sparse(&columns, self.rows_read, &mut rows.sparse),
            _ => append_columns(&columns, wanted, &mut rows.vectors),
        }
    }
}

impl Reader for TableReader {
    fn found(&self) -> &Found {
        &self.found
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        let Some(whole) = self.next_batch()? else {
            let promised = self.found.expected_rows.unwrap_or(self.rows_read);
            let found = self.rows_read;
            ensure!(found == promised, "it is damaged: it promises {promised} rows, but holds {found}");
            return Ok(());
        };
        rows.count = whole.num_rows().min(max_rows);
        let batch = whole.slice(0, rows.count);
        self.rest = Some(whole.slice(rows.count, whole.num_rows() - rows.count));
        self.read_vectors(&batch, rows)?;
        if let Some(place) = self.plan.picks.id {
            for (value, row) in self.values(place, &batch)?.into_iter().zip(self.rows_read..) {
                let name = &self.plan.candidates[place].name;
                rows.ids
                    .push(id_of(value).with_context(|| format!("{}: the id is null", in_column(row, name)))?);
            }
        }
        for (&place, field) in self.plan.picks.fields.iter().zip(&self.found.fields) {
            let field_type = field.field_type.unwrap_or(FieldType::Text);
            rows.columns.push(Column {
                name: field.name.clone(),
                field_type,
                values: self.values(place, &batch)?,
            });
        }
        self.rows_read += rows.count as u64;
        Ok(())
    }
}
