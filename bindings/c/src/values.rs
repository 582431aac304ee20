//! The values of fields and of a filter's parameters.

use crate::arguments::{each, slice};
use crate::ids::annfile_text;
use crate::owned::Arena;
use crate::status::{Failure, Result};
use annfile::{FieldType, Fields, Timestamp, Value};

/// The type of a value: one of ANNFILE_NULL to ANNFILE_LIST.
pub type annfile_type = u32;
pub const ANNFILE_NULL: annfile_type = 0;
pub const ANNFILE_INTEGER: annfile_type = 1;
pub const ANNFILE_FLOAT: annfile_type = 2;
pub const ANNFILE_BOOLEAN: annfile_type = 3;
pub const ANNFILE_TEXT: annfile_type = 4;
pub const ANNFILE_TIMESTAMP: annfile_type = 5;
pub const ANNFILE_LIST: annfile_type = 6;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A value. Only the members for its type count, and a zeroed one is null.
#[repr(C)]
#[derive(Default)]
pub struct annfile_value {
    pub r#type: annfile_type,
    pub boolean: bool,
    pub integer: i64,
    /// For ANNFILE_FLOAT.
    pub real: f64,
    pub text: annfile_text,
    /// For ANNFILE_TIMESTAMP: the time since the start of 1970, in UTC.
    pub seconds: i64,
    pub nanoseconds: u32,
    /// For ANNFILE_LIST.
    pub items: *const annfile_text,
    pub item_count: usize,
}

pub fn type_code(field_type: FieldType) -> annfile_type {
    match field_type {
        FieldType::Integer => ANNFILE_INTEGER,
        FieldType::Float => ANNFILE_FLOAT,
        FieldType::Boolean => ANNFILE_BOOLEAN,
        FieldType::Text => ANNFILE_TEXT,
        FieldType::Timestamp => ANNFILE_TIMESTAMP,
        FieldType::List => ANNFILE_LIST,
    }
}

pub fn field_type(code: annfile_type) -> Result<FieldType> {
    use FieldType::*;
    let found =
        [Integer, Float, Boolean, Text, Timestamp, List].into_iter().find(|&known| type_code(known) == code);
    found.ok_or_else(|| Failure::invalid(format!("{code} is no type of a field")))
}

/// A row's values, in the order of the index's fields.
pub fn values_of(fields: &Fields, arena: &mut Arena) -> *const annfile_value {
    let values = fields.iter().map(|(_, value)| annfile_value::new(value, arena)).collect();
    arena.array(values)
}

impl annfile_value {
    fn new(value: &Value, arena: &mut Arena) -> Self {
        let mut made = Self { r#type: value.field_type().map_or(ANNFILE_NULL, type_code), ..Self::default() };
        match value {
            Value::Null => {}
            Value::Integer(integer) => made.integer = *integer,
            Value::Float(real) => made.real = *real,
            Value::Boolean(boolean) => made.boolean = *boolean,
            Value::Text(text) => made.text = annfile_text::new(text, arena),
            Value::Timestamp(time) => {
                made.seconds = time.unix_nanos().div_euclid(NANOS_PER_SECOND) as i64;
                made.nanoseconds = time.unix_nanos().rem_euclid(NANOS_PER_SECOND) as u32;
            }
            Value::List(items) => {
                let texts = items.iter().map(|item| annfile_text::new(item, arena)).collect();
                (made.items, made.item_count) = (arena.array(texts), items.len());
            }
        }
        made
    }

    /// # Safety
    /// The header's contract.
    pub unsafe fn read(&self) -> Result<Value> {
        if self.r#type == ANNFILE_NULL {
            return Ok(Value::Null);
        }
        // SAFETY: The caller's promise.
        let read_text = |text: &annfile_text| unsafe { text.read() }.map(String::from);
        Ok(match field_type(self.r#type)? {
            FieldType::Integer => self.integer.into(),
            FieldType::Float => self.real.into(),
            FieldType::Boolean => self.boolean.into(),
            FieldType::Text => read_text(&self.text)?.into(),
            FieldType::Timestamp => {
                let nanos = i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanoseconds);
                let too_far = || Failure::invalid(format!("{} seconds is too far from 1970", self.seconds));
                Timestamp::from_unix_nanos(nanos).ok_or_else(too_far)?.into()
            }
            FieldType::List => {
                // SAFETY: The caller's promise.
                each(unsafe { slice(self.items, self.item_count, "items") }?, "items", read_text)?.into()
            }
        })
    }
}
