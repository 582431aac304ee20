//! How columns meet a file's fields: which field each goes to, and which type that field then has.

use super::Member;
use crate::error::{Error, Result};
use crate::fields::{Column, Field, FieldType, MAX_FIELDS, MAX_LIST_ITEMS, MAX_TEXT_BYTES, Value};
use crate::segment::{InputValues, Segment};
use std::borrow::Cow;

/// The rows that a file has so far.
pub(super) struct Existing<'a> {
    pub segments: Vec<&'a Segment>,
    pending: Option<&'a InputValues>,
}

impl<'a> Existing<'a> {
    pub fn of(members: &'a [Member], pending: Option<&'a InputValues>) -> Self {
        Existing { segments: members.iter().map(|member| &*member.segment).collect(), pending }
    }

    /// Deleted rows count until they are merged away.
    pub fn has_values(&self, place: usize, field: &Field) -> Result<bool> {
        let stored =
            self.segments.iter().find_map(|segment| segment.column(field).transpose()).transpose()?;
        Ok(stored.is_some() || self.pending.is_some_and(|pending| pending.has_values(place)))
    }

    /// An integer of the field that no float holds, if there is one.
    fn inexact_integer(&self, place: usize, field: &Field) -> Result<Option<i64>> {
        let is_inexact = |value: &Value| value.as_float().is_none();
        for segment in &self.segments {
            let Some(column) = segment.column(field)? else { continue };
            // Only the two ends of the ascending values can be too large.
            let numbers = 1..=column.layout.values;
            for end in [&mut numbers.clone() as &mut dyn Iterator<Item = u32>, &mut numbers.rev()] {
                for number in end {
                    match column.value_with(number)? {
                        value if is_inexact(&value) => return Ok(value.as_integer()),
                        Value::Integer(large) if large.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => {}
                        _ => break,
                    }
                }
            }
        }
        Ok(self
            .pending
            .and_then(|pending| pending.integers(place).find(is_inexact))
            .and_then(|value| value.as_integer()))
    }
}

/// The place of the field that `new` names, which is added unless it is there.
fn place_of(fields: &mut Vec<Field>, new: Field) -> Result<usize> {
    if let Some(place) = fields.iter().position(|field| field.folded_name == new.folded_name) {
        return Ok(place);
    } else if fields.len() == MAX_FIELDS {
        let name = new.name();
        return Err(Error::invalid(format!(
            "an index has at most {MAX_FIELDS} fields, and {name:?} would be one more"
        )));
    }
    fields.push(new);
    Ok(fields.len() - 1)
}

/// Changes `fields` so that they take `columns`, whose rows errors count from `first_row`. Returns each column's field.
pub(super) fn admit_columns(
    fields: &mut Vec<Field>,
    existing: &Existing,
    columns: &[Column],
    (first_row, rows): (u64, usize),
) -> Result<Vec<usize>> {
    let mut places = Vec::with_capacity(columns.len());
    for Column { name, field_type, values } in columns {
        let place = place_of(fields, Field::new(name, *field_type)?)?;
        let bad = |row: usize, problem| Error::BadField {
            row: first_row + row as u64,
            field: name.clone(),
            problem,
        };
        if places.contains(&place) {
            return Err(Error::invalid(format!("two columns are named {name:?}, if letter case is ignored")));
        } else if values.len() != rows {
            return Err(Error::invalid(format!(
                "the field {name:?} has {} values for {rows} vectors",
                values.len()
            )));
        }
        let field = &mut fields[place];
        if *field_type != field.field_type && values.iter().any(|value| value.field_type().is_some()) {
            let is_fraction =
                |value: &Value| value.field_type() == Some(FieldType::Float) && value.as_integer().is_none();
            if !existing.has_values(place, field)? {
                field.field_type = *field_type;
            } else if field.field_type == FieldType::Integer
                && let Some(row) = values.iter().position(is_fraction)
            {
                if let Some(large) = existing.inexact_integer(place, field)? {
                    return Err(bad(
                        row,
                        format!("it needs floats, but the field holds {large}, which no float can"),
                    ));
                }
                field.field_type = FieldType::Float;
            }
        }
        for (row, value) in values.iter().enumerate() {
            converted(value, field.field_type)
                .and_then(|value| check_size(&value))
                .map_err(|problem| bad(row, problem))?;
        }
        places.push(place);
    }
    Ok(places)
}

/// Changes `fields`, which `existing` has, so that they also take the rows of another file.
pub(super) fn admit_fields(
    fields: &mut Vec<Field>,
    existing: &Existing,
    other_fields: &[Field],
    other: &Existing,
) -> Result<()> {
    for (other_place, new) in other_fields.iter().enumerate() {
        let place = place_of(fields, new.clone())?;
        let field = &mut fields[place];
        if field.field_type == new.field_type || !other.has_values(other_place, new)? {
            continue;
        }
        let (name, ours, theirs) = (new.name(), field.field_type, new.field_type);
        let clash = |reason: &str| {
            Error::invalid(format!(
                "its field {name:?} has the type {theirs}, which was {ours} before{reason}"
            ))
        };
        let inexact = match (ours, theirs) {
            _ if !existing.has_values(place, field)? => {
                field.field_type = theirs;
                continue;
            }
            (FieldType::Integer, FieldType::Float) => existing.inexact_integer(place, field)?,
            (FieldType::Float, FieldType::Integer) => other.inexact_integer(other_place, new)?,
            _ => return Err(clash("")),
        };
        if let Some(large) = inexact {
            return Err(clash(&format!(", and no float holds {large} exactly")));
        }
        field.field_type = FieldType::Float;
    }
    Ok(())
}

/// The value as one of `field_type`, or why it is none.
pub(super) fn converted(value: &Value, field_type: FieldType) -> Result<Cow<'_, Value>, String> {
    let Some(own_type) = value.field_type().filter(|&own| own != field_type) else {
        return Ok(Cow::Borrowed(value));
    };
    let number = match field_type {
        FieldType::Integer => value.as_integer().map(Value::Integer),
        FieldType::Float => value.as_float().map(Value::Float),
        _ => None,
    };
    number.map(Cow::Owned).ok_or_else(|| match (value, field_type) {
        (Value::Integer(large), FieldType::Float) => {
            format!("the field has floats, and none holds {large} exactly")
        }
        _ => format!("the value has the type {own_type}, but the field has the type {field_type}"),
    })
}

fn check_size(value: &Value) -> Result<(), String> {
    let bytes = match value {
        Value::Text(text) => text.len(),
        Value::List(items) if items.len() > MAX_LIST_ITEMS => {
            return Err(format!("the list has {} items, and at most {MAX_LIST_ITEMS} fit", items.len()));
        }
        Value::List(items) => items.iter().map(String::len).sum(),
        _ => 0,
    };
    if bytes > MAX_TEXT_BYTES {
        Err(format!("it has {bytes} bytes, and at most {MAX_TEXT_BYTES} fit"))
    } else {
        Ok(())
    }
}
