//! Testing a condition on rows that are not yet a segment, one by one.

use super::Labels;
use super::values::InputColumn;
use crate::fields::Field;
use crate::filter::{Condition, Scalar, Subject};

impl Labels<'_> {
    /// Those of `rows`, which ascend, that match.
    pub fn matching(self, condition: &Condition, mut rows: Vec<usize>) -> Vec<usize> {
        match condition {
            Condition::All(parts) => return parts.iter().fold(rows, |rows, part| self.matching(part, rows)),
            Condition::Any(parts) => {
                let mut is_found = vec![false; self.ids.len()];
                parts
                    .iter()
                    .flat_map(|part| self.matching(part, rows.clone()))
                    .for_each(|row| is_found[row] = true);
                rows.retain(|&row| is_found[row]);
            }
            Condition::Callback(keep, answer) => rows.retain(|&row| keep.0(self.ids.get(row)) == *answer),
            Condition::IsNull(field, is_null) => {
                let column = self.column(field);
                rows.retain(|&row| column.and_then(|column| column.entries_of(row)).is_none() == *is_null);
            }
            Condition::Within(Subject::Id, span, is_inside) => {
                rows.retain(|&row| span.contains(&Scalar::of_id(self.ids.get(row))) == *is_inside);
            }
            Condition::Within(Subject::Field(field), span, is_inside) => {
                let Some(column) = self.column(field) else { return Vec::new() };
                let is_in_span = |entry: usize| {
                    let key = column.keys.get(column.entries[entry] as usize);
                    Scalar::of_key(field.field_type, key).is_some_and(|value| span.contains(&value))
                };
                rows.retain(|&row| {
                    column.entries_of(row).is_some_and(|mut entries| entries.any(is_in_span) == *is_inside)
                });
            }
        }
        rows
    }

    fn column(&self, field: &Field) -> Option<&InputColumn> {
        self.values.columns.get(Field::position(self.fields, field.name())?)
    }
}
