//! The queries in batches, with the labels and bags that their own columns or `--fields` give them.

use std::collections::BTreeMap;

use annfile::classify::Label;
use annfile::{Field, FieldType, Index, Value};
use annfile_import::Input;
use anyhow::{Context, Result, bail, ensure};

use super::{Args, BATCH_BYTES};
use crate::output::json_text;

pub struct Queries {
    pub input: Input,
    fields: Option<Input>,
    /// The index's field.
    label: Field,
    label_column: Option<Source>,
    bag_column: Option<Source>,
    /// Those of the last batch.
    rows: usize,
}

/// Where a column is.
struct Source {
    /// As its file spells it.
    name: String,
    is_in_fields: bool,
}

impl Queries {
    pub fn open(args: &Args, index: &Index, label: &Field) -> Result<Queries> {
        let names: Vec<String> = [&args.label].into_iter().chain(&args.bag).cloned().collect();
        let (input, fields) =
            args.input.open_queries_with(&args.queries, args.fields.as_deref(), &names, index)?;
        let mut queries =
            Queries { input, fields, label: label.clone(), label_column: None, bag_column: None, rows: 0 };
        queries.label_column = queries.find(&args.label)?;
        if let Some(bag) = &args.bag {
            let missing = || format!("neither the queries nor --fields have a column {bag:?} for --bag");
            queries.bag_column = Some(queries.find(bag)?.with_context(missing)?);
        }
        if let Some(file) = &queries.fields {
            let names: Vec<String> = names.iter().map(|name| format!("{name:?}")).collect();
            ensure!(
                !file.found().fields.is_empty(),
                "{}: its first row names no column {}",
                file.name(),
                names.join(" or ")
            );
        }
        Ok(queries)
    }

    fn find(&self, name: &str) -> Result<Option<Source>> {
        let find_in = |file: &Input, is_in_fields| {
            let field =
                file.found().fields.iter().find(|field| field.name.to_lowercase() == name.to_lowercase());
            field.map(|field| Source { name: field.name.clone(), is_in_fields })
        };
        match (find_in(&self.input, false), self.fields.as_ref().and_then(|file| find_in(file, true))) {
            (Some(_), Some(_)) => bail!("the queries and --fields both have a column {name:?}"),
            (own, other) => Ok(own.or(other)),
        }
    }

    pub fn have_labels(&self) -> bool {
        self.label_column.is_some()
    }

    /// Reads the next batch, and returns whether there was one.
    pub fn read(&mut self, max_rows: usize) -> Result<bool> {
        self.rows = self.input.read(self.input.rows_in(BATCH_BYTES).min(max_rows))?;
        if let Some(fields) = &mut self.fields {
            fields.read_beside(&self.input)?;
        }
        Ok(self.rows > 0)
    }

    fn file_of(&self, source: &Source) -> &Input {
        self.fields.as_ref().filter(|_| source.is_in_fields).unwrap_or(&self.input)
    }

    fn place(&self, source: &Source, row: usize) -> String {
        format!("{}, column {:?}", self.file_of(source).place_of(row), source.name)
    }

    /// Calls `take` with each of the batch's values in a column, and says where that fails.
    fn map_column<T>(
        &self,
        source: Option<&Source>,
        mut take: impl FnMut(&Value) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Some(source) = source else { return (0..self.rows).map(|_| take(&Value::Null)).collect() };
        let column = self.file_of(source).columns().iter().find(|column| column.name == source.name);
        let take_row = |row: usize| match column.map_or(&Value::Null, |column| &column.values[row]) {
            Value::List(_) => bail!("it is a list, but a label or a bag must be a single value"),
            value => take(value),
        };
        let outcomes = (0..self.rows).map(take_row).enumerate();
        outcomes.map(|(row, outcome)| outcome.with_context(|| self.place(source, row))).collect()
    }

    /// One for each query of the batch.
    pub fn labels(&self) -> Result<Vec<Option<Label>>> {
        self.map_column(self.label_column.as_ref(), |value| self.label_from(value))
    }

    /// A label of another type could never be predicted, which would pass for a low accuracy.
    fn label_from(&self, value: &Value) -> Result<Option<Label>> {
        let is_number = |field_type| matches!(field_type, FieldType::Integer | FieldType::Float);
        let known = self.label.field_type();
        if let Some(own) = value.field_type() {
            ensure!(
                own == known || (is_number(own) && is_number(known)),
                "the label is of the type {own}, but those of the index are of the type {known}"
            );
        }
        Ok(Label::new(value.clone()))
    }

    pub fn bags(&self) -> Result<Vec<Label>> {
        self.map_column(self.bag_column.as_ref(), |value| {
            Label::new(value.clone()).context("it is null, but each query needs a bag")
        })
    }

    /// Adds the labels of the batch's `bags` to those that are `known`, with which they must agree.
    pub fn note_labels_of(&self, bags: Vec<Label>, known: &mut BTreeMap<Label, Label>) -> Result<()> {
        let mut bags = bags.into_iter();
        let note = |value: &Value| {
            let Some((bag, label)) = bags.next().zip(self.label_from(value)?) else { return Ok(()) };
            let earlier = known.entry(bag.clone()).or_insert_with(|| label.clone());
            ensure!(
                *earlier == label,
                "the bag {} has two labels, {} and {}",
                json_text(bag.value()),
                json_text(earlier.value()),
                json_text(label.value())
            );
            Ok(())
        };
        self.map_column(self.label_column.as_ref(), note).map(drop)
    }
}
