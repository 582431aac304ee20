//! Ids and values from the type that a file gives them to that which they must have.

use annfile::{FieldType, Id, IdKind, Timestamp, Value};
use anyhow::{Context, Result, anyhow, bail};

use crate::canonical_number;
use crate::wording::quoted;

/// An integer beyond `i64` comes as its text, which a field of text or floats can still take.
pub(crate) fn integer_value(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| Value::Text(number.to_string()), Value::Integer)
}

pub(crate) fn timestamp_value(units: i64, unit_nanos: i64) -> Result<Value> {
    let timestamp = Timestamp::from_unix_nanos(i128::from(units) * i128::from(unit_nanos));
    timestamp.map(Value::Timestamp).context("the time is outside the years 0000 to 9999")
}

/// What is no `u64` comes as text, for [`conform_id`] to judge. A null is no id.
pub(crate) fn id_of(value: Value) -> Option<Id> {
    match value {
        Value::Integer(number) => {
            Some(u64::try_from(number).map_or_else(|_| number.to_string().into(), Id::Number))
        }
        Value::Text(text) => Some(text.into()),
        _ => None,
    }
}

pub(crate) fn conform_id(id: &mut Id, kind: IdKind) -> Result<()> {
    match (&*id, kind) {
        (Id::Number(number), IdKind::Text) => *id = number.to_string().into(),
        (Id::Text(text), IdKind::Number) => match canonical_number(text) {
            Some(number) => *id = Id::Number(number),
            None if text.parse::<i128>().is_ok_and(i128::is_negative) => bail!("id {text} is negative"),
            None => bail!("{}", not_a_number(text)),
        },
        _ => {}
    }
    Ok(())
}

pub(crate) fn not_a_number(text: &str) -> String {
    format!("{} is not an id, which is a whole number from 0 to {}", quoted(text), u64::MAX)
}

pub(crate) fn conform_value(value: &mut Value, wanted: FieldType) -> Result<()> {
    if value.field_type().is_none_or(|found| found == wanted) {
        return Ok(());
    }
    let text = text_of(value).with_context(|| format!("a list cannot be read as {wanted}"))?;
    let converted = match (wanted, &*value) {
        (FieldType::Integer, Value::Float(_)) => value.as_integer().map(Value::Integer),
        (FieldType::Integer, &Value::Boolean(truth)) => Some(Value::Integer(truth.into())),
        (FieldType::Integer, _) => text.trim().parse().ok().map(Value::Integer),
        (FieldType::Float, Value::Integer(_)) => value.as_float().map(Value::Float),
        (FieldType::Float, _) => text.trim().parse().ok().map(Value::Float),
        (FieldType::Timestamp, _) => text.trim().parse().ok().map(Value::Timestamp),
        (FieldType::Boolean, _) => boolean(text.trim()).map(Value::Boolean),
        (FieldType::Text, _) => Some(Value::from(&text)),
        (FieldType::List, _) => {
            Some(Value::List(serde_json::from_str(&text).unwrap_or_else(|_| vec![text.clone()])))
        }
    };
    *value = converted.with_context(|| format!("{} cannot be read as {wanted}", quoted(&text)))?;
    Ok(())
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_any(["true", "t", "yes", "y", "1"]);
    (is_true || is_any(["false", "f", "no", "n", "0"])).then_some(is_true)
}

/// None for a null or a list.
pub(crate) fn text_of(value: &Value) -> Option<String> {
    Some(match value {
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Text(text) => text.clone(),
        Value::Timestamp(time) => time.to_string(),
        Value::Null | Value::List(_) => return None,
    })
}

/// For the double at `place` among the values of the rows from `first_row` on.
pub(crate) fn overflow(first_row: u64, dim: usize, (place, double): (usize, f64)) -> anyhow::Error {
    anyhow!("row {}, column {}: {double:e} overflows f32", first_row + (place / dim) as u64, place % dim)
}
