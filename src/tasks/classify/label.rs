//! The name of a class or of a bag.

use crate::fields::{Timestamp, Value};
use std::cmp::Ordering;

/// A [`Value`] that is neither null nor a list, and so can be ordered. The integer 3 equals the float 3.0.
#[derive(Clone, Debug)]
pub struct Label(Value);

impl Label {
    /// None for a null, for NaN and for a list.
    pub fn new(value: impl Into<Value>) -> Option<Label> {
        match value.into() {
            Value::List(_) => None,
            value => value.field_type().map(|_| Label(value)),
        }
    }

    /// The value, as it was given.
    pub fn value(&self) -> &Value {
        &self.0
    }

    fn key(&self) -> Key<'_> {
        match self.0 {
            Value::Integer(number) => Key::Number(number as f64, Some(number)),
            Value::Float(number) => Key::Number(number, self.0.as_integer()),
            Value::Boolean(truth) => Key::Boolean(truth),
            Value::Timestamp(instant) => Key::Timestamp(instant),
            _ => Key::Text(self.0.as_text()),
        }
    }
}

#[derive(PartialEq, PartialOrd)]
enum Key<'a> {
    /// The integer tells apart those that round to one float.
    Number(f64, Option<i64>),
    Boolean(bool),
    Timestamp(Timestamp),
    Text(Option<&'a str>),
}

impl Ord for Label {
    fn cmp(&self, other: &Label) -> Ordering {
        self.key().partial_cmp(&other.key()).expect("no label is NaN")
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Label) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Label) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Label {}
