//! The columns that a schema offers, and those of them that are read.

use std::sync::Arc;

use annfile::FieldType;
use anyhow::{Context, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, FieldRef, Schema};
use serde::Deserialize;

use super::values::{BOOLEAN_LISTS, shape_of};
use super::{DIM_KEY, FIELDS_COLUMN, METRIC_KEY};
use crate::options::BITS_HINT;
use crate::wording::quoted;
use crate::{Candidate, Options, Picks, Purpose, Shape, pick_columns};

/// What pandas calls an index that has no name.
const PANDAS_INDEX: &str = "__index_level_0__";

enum Origin {
    /// A column of the schema, or a member of one that is a struct.
    Stored {
        root: usize,
        member: Option<usize>,
        field: FieldRef,
    },
    Range(RangeIndex),
}

/// pandas keeps an index of evenly spaced integers only in its metadata.
#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    fn rows(&self) -> Option<u64> {
        let span = (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        (self.step != 0).then(|| (span.max(0) as u64).div_ceil(self.step.unsigned_abs()))
    }
}

pub struct Plan {
    pub candidates: Vec<Candidate>,
    origins: Vec<Origin>,
    pub picks: Picks,
    /// The columns of the schema that the batches hold, in order.
    pub roots: Vec<usize>,
    pub expected_rows: Option<u64>,
    pub metric: Option<String>,
    pub stated_dim: Option<u32>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn new(schema: &Schema, expected_rows: Option<u64>, options: &Options) -> Result<Plan> {
        let metric = schema.metadata.get(METRIC_KEY).cloned();
        let (mut options, mut notes) = (options.with_stated_metric(metric.as_deref()), Vec::new());
        let (mut candidates, mut origins): (Vec<_>, Vec<_>) =
            stored_columns(schema, options.takes_bits()).into_iter().unzip();
        // pandas too passes over a range that another program has outdated by dropping rows.
        for range in
            range_indexes(schema).filter(|range| expected_rows.is_none_or(|rows| range.rows() == Some(rows)))
        {
            if candidates.iter().all(|column| column.name != range.name) {
                candidates.push(Candidate::new(&range.name, Shape::Field(FieldType::Integer)));
                origins.push(Origin::Range(range));
            }
        }
        settle_default_ids(&candidates, &mut options, &mut notes);
        let has_booleans =
            candidates.iter().any(|column| column.shape == Shape::Other(BOOLEAN_LISTS.to_owned()));
        let picks = pick_columns(&candidates, &options)
            .map_err(|error| if has_booleans { anyhow!("{error}; {BITS_HINT}") } else { error })?;
        let roots = (0..schema.fields().len()).collect();
        let stated_dim = schema.metadata.get(DIM_KEY).and_then(|dim| dim.parse().ok());
        Ok(Plan { candidates, origins, picks, roots, expected_rows, metric, stated_dim, notes })
    }

    /// Leaves in `roots` only those that hold a picked column.
    pub fn project(&mut self) {
        let picked = self.picks.id.iter().chain(self.picks.vector.places()).chain(&self.picks.fields);
        let roots = picked.filter_map(|&place| match self.origins[place] {
            Origin::Stored { root, .. } => Some(root),
            Origin::Range(_) => None,
        });
        self.roots = roots.collect();
        self.roots.sort_unstable();
        self.roots.dedup();
    }

    /// None for a column that is not stored.
    pub fn field(&self, place: usize) -> Option<&FieldRef> {
        if let Origin::Stored { field, .. } = &self.origins[place] { Some(field) } else { None }
    }

    /// A picked column's part of a batch that begins at `first_row`.
    pub fn column(&self, place: usize, batch: &RecordBatch, first_row: u64) -> Result<ArrayRef> {
        match &self.origins[place] {
            Origin::Stored { root, member, .. } => {
                let column = batch.column(self.roots.partition_point(|other| other < root));
                Ok(member.map_or_else(
                    || Arc::clone(column),
                    |member| column.as_struct().flatten().1.swap_remove(member),
                ))
            }
            Origin::Range(range) => {
                let rows = first_row..first_row + batch.num_rows() as u64;
                range.rows().filter(|&count| rows.end <= count).with_context(|| {
                    format!(
                        "its pandas index {} is too short; leave it out with --skip-columns",
                        quoted(&range.name)
                    )
                })?;
                let values = rows.map(|row| range.start.wrapping_add(range.step.wrapping_mul(row as i64)));
                Ok(Arc::new(Int64Array::from_iter_values(values)))
            }
        }
    }
}

/// The members of a struct are offered as `struct.member`.
fn stored_columns(schema: &Schema, takes_bits: bool) -> Vec<(Candidate, Origin)> {
    let mut columns = Vec::new();
    for (root, field) in schema.fields().iter().enumerate() {
        let DataType::Struct(members) = field.data_type() else {
            let origin = Origin::Stored { root, member: None, field: Arc::clone(field) };
            columns.push((Candidate::new(field.name(), shape_of(field, takes_bits)), origin));
            continue;
        };
        let only_field = field.name() == FIELDS_COLUMN;
        for (place, member) in members.iter().enumerate() {
            let name = if only_field {
                member.name().clone()
            } else {
                format!("{}.{}", field.name(), member.name())
            };
            let origin = Origin::Stored { root, member: Some(place), field: Arc::clone(member) };
            columns.push((Candidate { name, shape: shape_of(member, takes_bits), only_field }, origin));
        }
    }
    columns
}

/// Those that have a name.
fn range_indexes(schema: &Schema) -> impl Iterator<Item = RangeIndex> {
    #[derive(Deserialize)]
    struct Pandas {
        index_columns: Vec<serde_json::Value>,
    }
    let pandas = schema.metadata.get("pandas").and_then(|text| serde_json::from_str::<Pandas>(text).ok());
    pandas
        .into_iter()
        .flat_map(|pandas| pandas.index_columns)
        .filter_map(|index| serde_json::from_value(index).ok())
}

/// A nameless pandas index of labels gives the ids, if nothing else does. One of integers is mostly what
/// filtering or joining frames left behind, and need not even be distinct.
fn settle_default_ids(candidates: &[Candidate], options: &mut Options, notes: &mut Vec<String>) {
    if let (Purpose::Ids, [only], None) = (options.purpose, candidates, &options.id_column) {
        options.id_column = Some(only.name.clone());
    }
    let Some(index) = candidates.iter().find(|column| column.name == PANDAS_INDEX && !column.only_field)
    else {
        return;
    };
    let mut named =
        options.id_column.iter().chain(options.columns.iter().flatten()).chain(&options.skip_columns);
    if named.any(|name| name == PANDAS_INDEX) {
        return;
    }
    let has_ids = options.ids_elsewhere
        || options.id_column.is_some()
        || candidates.iter().any(|column| column.name.eq_ignore_ascii_case("id") && !column.only_field);
    match index.shape {
        Shape::Field(FieldType::Text) if !has_ids => options.id_column = Some(PANDAS_INDEX.to_owned()),
        Shape::Field(FieldType::Integer) => {
            options.skip_columns.push(PANDAS_INDEX.to_owned());
            notes.push(format!("pandas' index is left out; --id-column {PANDAS_INDEX} takes it for the ids"));
        }
        _ => {}
    }
}
