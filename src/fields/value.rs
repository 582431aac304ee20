//! One value of a field.

use super::{FieldType, Timestamp};

/// One value of a field.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// A whole number.
    Integer(i64),
    /// A double. NaN is stored as null.
    Float(f64),
    /// True or false.
    Boolean(bool),
    /// Text, which is ordered bytewise.
    Text(String),
    /// An instant.
    Timestamp(Timestamp),
    /// Texts such as tags. They keep their order and their repeats.
    List(Vec<String>),
}

impl Value {
    /// None for a null, and for NaN.
    pub fn field_type(&self) -> Option<FieldType> {
        Some(match self {
            Value::Null => return None,
            Value::Float(number) if number.is_nan() => return None,
            Value::Integer(_) => FieldType::Integer,
            Value::Float(_) => FieldType::Float,
            Value::Boolean(_) => FieldType::Boolean,
            Value::Text(_) => FieldType::Text,
            Value::Timestamp(_) => FieldType::Timestamp,
            Value::List(_) => FieldType::List,
        })
    }

    /// The number as an integer, if it is exactly one.
    pub fn as_integer(&self) -> Option<i64> {
        match *self {
            Value::Integer(number) => Some(number),
            Value::Float(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
            _ => None,
        }
    }

    /// The number as a float, if it is exactly one.
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Value::Float(number) => Some(number),
            Value::Integer(number) => Some(number as f64).filter(|&float| float as i128 == number.into()),
            _ => None,
        }
    }

    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }
}

macro_rules! values_from {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Value {
                Value::$variant(value.into())
            }
        }
    )*)*};
}

values_from! {
    Integer: i64, i32, u32;
    Float: f64, f32;
    Boolean: bool;
    Text: String, &String, &str;
    Timestamp: Timestamp;
    List: Vec<String>;
}

impl From<Vec<&str>> for Value {
    fn from(items: Vec<&str>) -> Value {
        Value::List(items.into_iter().map(String::from).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
