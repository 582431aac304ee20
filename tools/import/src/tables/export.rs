//! An index's rows as Parquet, in a form that reads back to the same rows.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use annfile::{Element, FieldType, IdKind, Index, Row, Store, Value, f16};
use anyhow::Result;
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::*;
use arrow_schema::{Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

use super::{DIM_KEY, FIELDS_COLUMN, METRIC_KEY, TYPE_KEY};
use crate::convert::text_of;

const BATCH_BYTES: usize = 4 << 20;
/// A row group is held in memory until it is complete.
const GROUP_BYTES: usize = 64 << 20;

/// Writes the columns `id` and `vector` and one for each field. `all_rows` gives the rows of `index` that
/// are wanted, and may be called twice. `progress` is told the rows so far. `out` need not seek.
pub fn write_parquet<I: Iterator<Item = Result<Row>>>(
    index: &Index,
    all_rows: impl Fn() -> I,
    mut out: impl Write,
    mut progress: impl FnMut(u64),
) -> Result<()> {
    let table = Table { index, time_forms: time_forms(index, all_rows())? };
    let vector_path = ColumnPath::from(["vector", "list", "element"].map(String::from).to_vec());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_column_dictionary_enabled(vector_path.clone(), false)
        .set_column_statistics_enabled(vector_path, EnabledStatistics::None);
    // The bytes pass through a buffer so that a failure of `out` reaches the caller as the I/O error it is.
    let mut writer = ArrowWriter::try_new(Vec::new(), table.batch(&[])?.schema(), Some(properties.build()))?;
    let (mut rows, mut batch_bytes) = (Vec::new(), 0);
    for (row, done) in all_rows().zip(1..) {
        let row = row?;
        batch_bytes += approximate_bytes(&row);
        rows.push(row);
        if batch_bytes >= BATCH_BYTES {
            writer.write(&table.batch(&rows)?)?;
            if writer.in_progress_size() >= GROUP_BYTES {
                writer.flush()?;
            }
            out.write_all(&std::mem::take(writer.inner_mut()))?;
            (rows, batch_bytes) = (Vec::new(), 0);
            progress(done);
        }
    }
    writer.write(&table.batch(&rows)?)?;
    Ok(out.write_all(&writer.into_inner()?)?)
}

fn approximate_bytes(row: &Row) -> usize {
    let text_bytes = |value: &Value| match value {
        Value::Text(text) => text.len(),
        Value::List(items) => items.iter().map(|item| size_of::<String>() + item.len()).sum(),
        _ => 0,
    };
    let fields: usize = row.fields.iter().map(|(_, value)| size_of::<Value>() + text_bytes(value)).sum();
    let indices = row.indices.as_deref().map_or(0, size_of_val);
    size_of::<Row>()
        + row.id.text().map_or(0, str::len)
        + size_of_val(row.vector.as_slice())
        + indices
        + fields
}

/// Parquet's microseconds reach all years, and its nanoseconds those from 1677 to 2262. Only text has both.
#[derive(Clone, Copy)]
enum TimeForm {
    Microseconds,
    Nanoseconds,
    Text,
}

/// For each field, the first form that holds all of its timestamps.
fn time_forms(index: &Index, rows: impl Iterator<Item = Result<Row>>) -> Result<Vec<TimeForm>> {
    let mut fine_and_far = vec![(false, false); index.fields().len()];
    if index.fields().iter().any(|field| field.field_type() == FieldType::Timestamp) {
        for row in rows {
            for ((is_fine, is_far), (_, value)) in fine_and_far.iter_mut().zip(row?.fields.iter()) {
                let nanos = unix_nanos(value).unwrap_or(0);
                *is_fine |= nanos % 1000 != 0;
                *is_far |= i64::try_from(nanos).is_err();
            }
        }
    }
    let forms = fine_and_far.into_iter().map(|needs| match needs {
        (false, _) => TimeForm::Microseconds,
        (true, false) => TimeForm::Nanoseconds,
        (true, true) => TimeForm::Text,
    });
    Ok(forms.collect())
}

fn unix_nanos(value: &Value) -> Option<i128> {
    if let Value::Timestamp(time) = value { Some(time.unix_nanos()) } else { None }
}

struct Table<'a> {
    index: &'a Index,
    time_forms: Vec<TimeForm>,
}

fn column(name: &str, array: ArrayRef, nullable: bool, stated_type: Option<&str>) -> (Arc<Field>, ArrayRef) {
    let metadata: HashMap<_, _> =
        stated_type.map(|name| (TYPE_KEY.to_owned(), name.to_owned())).into_iter().collect();
    (Arc::new(Field::new(name, array.data_type().clone(), nullable).with_metadata(metadata)), array)
}

impl Table<'_> {
    fn batch(&self, rows: &[Row]) -> Result<RecordBatch> {
        let ids: ArrayRef = match self.index.id_kind() {
            Some(IdKind::Text) => Arc::new(StringArray::from_iter(rows.iter().map(|row| row.id.text()))),
            _ => Arc::new(UInt64Array::from_iter(rows.iter().map(|row| row.id.number()))),
        };
        let (mut columns, mut nested) =
            (vec![column("id", ids, false, None), self.vectors(rows)?], Vec::new());
        // All fields go into the struct or none, so that they keep their order.
        let is_nested = self.index.fields().iter().any(|field| has_other_meaning(field.name()));
        let mut values: Vec<_> = rows.iter().map(|row| row.fields.iter()).collect();
        for (field, &time_form) in self.index.fields().iter().zip(&self.time_forms) {
            let values = values.iter_mut().map(|row| row.next().map_or(&Value::Null, |(_, value)| value));
            let stated_type = matches!(time_form, TimeForm::Text).then(|| field.field_type().name());
            let array = field_array(values, field.field_type(), time_form);
            let group = if is_nested { &mut nested } else { &mut columns };
            group.push(column(field.name(), array, true, stated_type));
        }
        if !nested.is_empty() {
            columns.push(column(FIELDS_COLUMN, Arc::new(StructArray::from(nested)), false, None));
        }
        let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut metadata = HashMap::from([(METRIC_KEY.to_owned(), self.index.metric().to_string())]);
        if self.index.element() == Element::Sparse {
            metadata.insert(DIM_KEY.to_owned(), self.index.dim().to_string());
        }
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields).with_metadata(metadata)), arrays)?)
    }

    /// Where `--store` has rounded the values to what the element type cannot hold, they are f32.
    fn vectors(&self, rows: &[Row]) -> Result<(Arc<Field>, ArrayRef)> {
        let values = rows.iter().flat_map(|row| row.vector.iter().copied());
        let (element, store) = (self.index.element(), self.index.store());
        let items: ArrayRef = match element {
            Element::Sparse => return Ok(column("vector", sparse_vectors(rows), false, None)),
            Element::Bit => {
                Arc::new(BooleanArray::from(values.map(|value| value != 0.0).collect::<Vec<_>>()))
            }
            Element::U8 => Arc::new(UInt8Array::from_iter_values(values.map(|value| value as u8))),
            Element::I8 => Arc::new(Int8Array::from_iter_values(values.map(|value| value as i8))),
            Element::F16 if store != Store::I8 => {
                Arc::new(Float16Array::from_iter_values(values.map(f16::from_f32)))
            }
            _ => Arc::new(Float32Array::from_iter_values(values)),
        };
        let item = Arc::new(Field::new("element", items.data_type().clone(), false));
        let lists = FixedSizeListArray::try_new(item, self.index.dim() as i32, items, None)?;
        let stated_type = (element == Element::Bf16 && store == Store::Exact).then(|| element.name());
        Ok(column("vector", Arc::new(lists), false, stated_type))
    }
}

/// A struct of two lists.
fn sparse_vectors(rows: &[Row]) -> ArrayRef {
    let indices = rows.iter().map(|row| Some(row.indices.iter().flatten().copied().map(Some)));
    let values = rows.iter().map(|row| Some(row.vector.iter().copied().map(Some)));
    Arc::new(StructArray::from(vec![
        column("indices", Arc::new(ListArray::from_iter_primitive::<UInt32Type, _, _>(indices)), false, None),
        column("values", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(values)), false, None),
    ]))
}

/// Whether a reader would take a column of this name for something other than a field.
fn has_other_meaning(name: &str) -> bool {
    let is_taken = ["id", "vector", "vector.indices", "vector.values", FIELDS_COLUMN]
        .iter()
        .any(|taken| name.eq_ignore_ascii_case(taken));
    is_taken || name.trim().is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}

fn field_array<'a>(
    values: impl Iterator<Item = &'a Value>,
    field_type: FieldType,
    time_form: TimeForm,
) -> ArrayRef {
    let in_units = |value, unit_nanos: i128| unix_nanos(value).map(|nanos| (nanos / unit_nanos) as i64);
    match (field_type, time_form) {
        (FieldType::Integer, _) => Arc::new(Int64Array::from_iter(values.map(Value::as_integer))),
        (FieldType::Float, _) => Arc::new(Float64Array::from_iter(values.map(Value::as_float))),
        (FieldType::Boolean, _) => {
            let truth = |value: &Value| if let &Value::Boolean(truth) = value { Some(truth) } else { None };
            Arc::new(BooleanArray::from(values.map(truth).collect::<Vec<_>>()))
        }
        (FieldType::Text, _) => Arc::new(StringArray::from_iter(values.map(Value::as_text))),
        (FieldType::Timestamp, TimeForm::Text) => Arc::new(StringArray::from_iter(values.map(text_of))),
        (FieldType::Timestamp, TimeForm::Microseconds) => Arc::new(
            TimestampMicrosecondArray::from_iter(values.map(|value| in_units(value, 1000)))
                .with_timezone("UTC"),
        ),
        (FieldType::Timestamp, TimeForm::Nanoseconds) => Arc::new(
            TimestampNanosecondArray::from_iter(values.map(|value| in_units(value, 1))).with_timezone("UTC"),
        ),
        (FieldType::List, _) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for value in values {
                lists.append_option(if let Value::List(items) = value {
                    Some(items.iter().map(Some))
                } else {
                    None
                });
            }
            Arc::new(lists.finish())
        }
    }
}
