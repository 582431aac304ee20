//! The fields of the new file, and the proven values of one segment.

use super::source::Source;
use super::survey::Survey;
use crate::error::Result;
use crate::fields::{Field, FieldType, MAX_FIELDS, Value};
use crate::index::admission::converted;
use crate::segment::StoredColumn;
use crate::storage::{Buffer, Scratch};
use std::collections::{HashMap, HashSet};

/// The fields of the newest manifest, as the segments after it have added to them and changed their types.
pub(super) struct FieldList {
    pub fields: Vec<Field>,
    places: HashMap<String, usize>,
}

impl FieldList {
    /// `current` are the sources that are current, in the order of the file.
    pub fn of<'a>(survey: &Survey, current: impl Iterator<Item = &'a Source<'a>>) -> FieldList {
        let mut fields = survey.fields.to_vec();
        let mut places: HashMap<_, _> =
            fields.iter().map(|field| field.folded_name.clone()).zip(0..).collect();
        let mut with_floats = HashSet::new();
        for source in current {
            let is_newer = source.listing.entry.range.start >= survey.manifest_end;
            for column in source.segment.columns().unwrap_or_default() {
                let own = &column.layout.field;
                if is_newer && fields.len() < MAX_FIELDS && !places.contains_key(&own.folded_name) {
                    places.insert(own.folded_name.clone(), fields.len());
                    fields.push(own.clone());
                }
                let Some(&place) = places.get(&own.folded_name) else { continue };
                // A segment has the types of its own time, unless a merge has copied it behind one with floats.
                let is_copy = fields[place].field_type == FieldType::Float
                    && with_floats.contains(&place)
                    && has_only_exact_integers(column);
                if is_newer && !is_copy {
                    fields[place].field_type = own.field_type;
                }
                with_floats.extend((own.field_type == FieldType::Float).then_some(place));
            }
        }
        FieldList { fields, places }
    }

    /// A reader for each column of `source`, or none if their directory is lost.
    pub fn readers<'a>(&self, source: &'a Source) -> Option<Vec<ColumnReader<'a>>> {
        let reader = |column: StoredColumn<'a>| {
            let place = self.places.get(&column.layout.field.folded_name);
            let field = place.map(|&place| (place, self.fields[place].field_type));
            ColumnReader { column, field, posted: None }
        };
        Some(source.segment.columns().ok()?.into_iter().map(reader).collect())
    }
}

fn has_only_exact_integers(column: StoredColumn) -> bool {
    let mut values = (1..=column.layout.values).filter_map(|number| column.value_with(number).ok());
    column.field_type() == FieldType::Integer && values.all(|value| value.as_float().is_some())
}

pub(super) struct ColumnReader<'a> {
    column: StoredColumn<'a>,
    /// The place and the type of its field, if the new file has that.
    pub field: Option<(usize, FieldType)>,
    /// Each row's number by the postings. This counts from 1, with 0 for unknown.
    posted: Option<Buffer<u32>>,
}

impl ColumnReader<'_> {
    /// A row's value, unless it cannot be read or the new file cannot hold it.
    pub fn value(&mut self, row: u32, scratch: &Scratch) -> Result<Option<Value>> {
        let (column, own_type) = (self.column, self.column.field_type());
        let value = match column.value_of(row, own_type) {
            // The postings do not keep the order of a list's items.
            Err(_) if own_type != FieldType::List && column.numbers_of(row).is_err() => {
                match self.posted(scratch)?[row as usize] {
                    0 => None,
                    1 => Some(Value::Null),
                    posted => column.value_with(posted - 1).ok(),
                }
            }
            value => value.ok(),
        };
        let is_fit = |value: &Value| match self.field {
            Some((_, field_type)) => converted(value, field_type).is_ok(),
            None => *value == Value::Null,
        };
        Ok(value.filter(is_fit))
    }

    fn posted(&mut self, scratch: &Scratch) -> Result<&[u32]> {
        if self.posted.is_none() {
            let (column, mut free) = (self.column, 0);
            let posted = &mut self.posted.insert(scratch.buffer(column.rows)?)[..];
            for number in 0..=column.layout.values {
                // Postings that overlap would take quadratic time.
                let postings = column.postings_of(number..number + 1).ok();
                let Some(postings) = postings.filter(|postings| postings.start >= free) else { continue };
                free = postings.end.max(free);
                for &row in column.rows_with(number..number + 1).unwrap_or_default() {
                    posted[row as usize] = number + 1;
                }
            }
        }
        Ok(self.posted.as_deref().unwrap_or_default())
    }
}
