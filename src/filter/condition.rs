//! A checked filter: what a segment is asked. It has no `NOT` and no null logic left.

use super::Callback;
use crate::fields::{Field, FieldType, Value};
use crate::format::{for_each_key, value_of_key};
use crate::id::IdRef;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

pub(crate) enum Condition {
    /// With no parts, every row matches.
    All(Vec<Condition>),
    /// With no parts, none does.
    Any(Vec<Condition>),
    IsNull(Field, bool),
    /// The value is not null, and lies in the span or, if `false`, outside. For a list: some item lies in it, or none.
    Within(Subject, Span, bool),
    /// The callback gives this answer.
    Callback(Callback, bool),
}

pub(crate) enum Subject {
    Id,
    Field(Field),
}

pub(crate) enum Span {
    /// Ascending and distinct.
    Points(Arc<[Scalar<'static>]>),
    /// Less than this, or equal to it if `true`.
    Below(Scalar<'static>, bool),
    Prefix(Vec<u8>),
}

impl Span {
    pub fn contains(&self, value: &Scalar) -> bool {
        match self {
            Span::Points(points) => points.binary_search_by(|point| point.compare(value)).is_ok(),
            Span::Below(bound, true) => value.compare(bound).is_le(),
            Span::Below(bound, false) => value.compare(bound).is_lt(),
            Span::Prefix(prefix) => value.starts_with(prefix),
        }
    }
}

/// A value in the form in which it is compared: numbers exactly across their types, and all else by its key.
#[derive(Clone, Debug)]
pub(crate) enum Scalar<'a> {
    Integer(i128),
    /// Never NaN.
    Float(f64),
    Key(Cow<'a, [u8]>),
}

impl<'a> Scalar<'a> {
    pub fn of_id(id: IdRef<'a>) -> Self {
        match id {
            IdRef::Number(number) => Scalar::Integer(number.into()),
            IdRef::Text(text) => Scalar::Key(text.as_bytes().into()),
        }
    }

    /// None for a key that no writer may have written.
    pub fn of_key(field_type: FieldType, key: &'a [u8]) -> Option<Self> {
        match field_type {
            FieldType::Integer | FieldType::Float => {
                value_of_key(field_type, key).map(|number| Scalar::of_value(&number))
            }
            _ => Some(Scalar::Key(key.into())),
        }
    }

    /// That of a null or a list means nothing.
    pub fn of_value(value: &Value) -> Scalar<'static> {
        match *value {
            Value::Integer(number) => Scalar::Integer(number.into()),
            Value::Float(number) => Scalar::Float(number),
            _ => Scalar::Key(for_each_key(value, |key| Err(key.to_vec())).err().unwrap_or_default().into()),
        }
    }

    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Scalar::Integer(number) => Scalar::Integer(number),
            Scalar::Float(number) => Scalar::Float(number),
            Scalar::Key(key) => Scalar::Key(key.into_owned().into()),
        }
    }

    pub fn sorted(scalars: impl Iterator<Item = Self>) -> Arc<[Self]> {
        let mut scalars: Vec<_> = scalars.collect();
        scalars.sort_unstable_by(Scalar::compare);
        scalars.dedup_by(|a, b| a.compare(b).is_eq());
        scalars.into()
    }

    #[inline]
    pub fn compare(&self, other: &Scalar) -> Ordering {
        let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(Ordering::Equal);
        match (self, other) {
            (Scalar::Integer(a), Scalar::Integer(b)) => a.cmp(b),
            (Scalar::Float(a), Scalar::Float(b)) => floats(*a, *b),
            (Scalar::Integer(a), Scalar::Float(b)) => {
                floats(*a as f64, *b).then_with(|| a.cmp(&(*b as i128)))
            }
            (Scalar::Key(a), Scalar::Key(b)) => a.cmp(b),
            (Scalar::Key(_), _) => Ordering::Greater,
            _ => other.compare(self).reverse(),
        }
    }

    pub fn starts_with(&self, prefix: &[u8]) -> bool {
        matches!(self, Scalar::Key(key) if key.starts_with(prefix))
    }
}
