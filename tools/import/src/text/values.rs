//! A cell's text read as an id, or as a value of the type that its column has been given.

use annfile::{FieldType, Id, IdKind, Value};
use anyhow::{Context, Result, ensure};

use super::kinds::{DecimalMark, EXACT_IN_FLOAT, Kind, is_missing};
use super::{excerpt, lists};
use crate::convert::boolean;

pub fn id(text: &str, kind: IdKind) -> Result<Id> {
    let is_whole_float = kind == IdKind::Number && Kind::of_number(text) == Some(Kind::WholeFloat);
    let digits = text.split_once('.').filter(|_| is_whole_float).map_or(text, |(whole, _)| whole);
    Ok(kind.parse_id(digits)?.into())
}

pub fn value(text: &str, field_type: FieldType, mark: DecimalMark) -> Result<Value> {
    let trimmed = text.trim();
    let is_not = |what: &str| format!("{} is not {what}", excerpt(text.as_bytes()));
    Ok(match field_type {
        FieldType::Text => Value::Text(text.to_owned()),
        _ if trimmed.is_empty() || is_missing(trimmed) => Value::Null,
        FieldType::Integer => match trimmed.parse() {
            Ok(integer) => Value::Integer(integer),
            Err(_) => {
                let float = float(trimmed, mark)?.filter(|float| float.abs() < EXACT_IN_FLOAT as f64);
                let integer = float.and_then(|float| Value::Float(float).as_integer());
                Value::Integer(integer.with_context(|| is_not("an integer of 64 bits"))?)
            }
        },
        FieldType::Float => Value::Float(float(trimmed, mark)?.with_context(|| is_not("a number"))?),
        FieldType::Boolean => Value::Boolean(boolean(trimmed).with_context(|| is_not("true or false"))?),
        FieldType::Timestamp => Value::Timestamp(trimmed.parse()?),
        FieldType::List => Value::List(lists::items(trimmed)),
    })
}

fn float(text: &str, mark: DecimalMark) -> Result<Option<f64>> {
    if let Ok(float) = fast_float2::parse::<f64, _>(text) {
        let is_exact = text.parse().ok().is_none_or(|integer: i128| float as i128 == integer);
        ensure!(
            is_exact,
            "the integer {text} has more digits than a float holds; --type can make the column text"
        );
        return Ok(Some(float));
    }
    ensure!(
        mark == DecimalMark::Comma || Kind::of_number(text) != Some(Kind::CommaGrouped),
        "the comma in {} may be a decimal mark or separate thousands; save the numbers without it",
        excerpt(text.as_bytes())
    );
    Ok(fast_float2::parse(text.replacen(',', ".", 1)).ok())
}
