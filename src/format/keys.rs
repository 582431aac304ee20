//! Keys: the stored bytes of a field's values, which order bytewise as the values do.

use crate::fields::{FieldType, MAX_TEXT_BYTES, Timestamp, Value};

const SIGN: u64 = 1 << 63;
const TIMESTAMP_BYTES: usize = 12;
const TIMESTAMP_BIAS: i128 = 1 << (8 * TIMESTAMP_BYTES - 1);

/// The size of every key of this type. Those of texts and of a list's items vary.
pub(crate) fn key_bytes(field_type: FieldType) -> Option<usize> {
    match field_type {
        FieldType::Integer | FieldType::Float => Some(8),
        FieldType::Boolean => Some(1),
        FieldType::Timestamp => Some(TIMESTAMP_BYTES),
        FieldType::Text | FieldType::List => None,
    }
}

/// Calls `take` with each key of `value`: none for a null, and one for each item of a list.
pub(crate) fn for_each_key<E>(value: &Value, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
    match value {
        Value::Null => Ok(()),
        Value::Integer(number) => take(&(*number as u64 ^ SIGN).to_be_bytes()),
        Value::Float(number) => {
            take(&(number.to_bits() ^ if number.is_sign_negative() { u64::MAX } else { SIGN }).to_be_bytes())
        }
        Value::Boolean(truth) => take(&[u8::from(*truth)]),
        Value::Timestamp(time) => {
            take(&(time.unix_nanos() + TIMESTAMP_BIAS).to_be_bytes()[16 - TIMESTAMP_BYTES..])
        }
        Value::Text(text) => take(text.as_bytes()),
        Value::List(items) => items.iter().try_for_each(|item| take(item.as_bytes())),
    }
}

/// The value of a key, if a writer may have written it. A list's item is a text.
pub(crate) fn value_of_key(field_type: FieldType, key: &[u8]) -> Option<Value> {
    let word = || key.try_into().ok().map(u64::from_be_bytes);
    Some(match field_type {
        FieldType::Integer => Value::Integer((word()? ^ SIGN) as i64),
        FieldType::Float => {
            let number = f64::from_bits(word()? ^ if word()? & SIGN == 0 { u64::MAX } else { SIGN });
            Value::Float(Some(number).filter(|number| !number.is_nan())?)
        }
        FieldType::Boolean => Value::Boolean([[0], [1]].iter().position(|known| known == key)? == 1),
        FieldType::Timestamp => {
            let biased = key.iter().take(TIMESTAMP_BYTES).fold(0, |high, &byte| high << 8 | i128::from(byte));
            Value::Timestamp(Timestamp::from_unix_nanos(biased - TIMESTAMP_BIAS)?)
        }
        FieldType::Text | FieldType::List if key.len() > MAX_TEXT_BYTES => return None,
        FieldType::Text | FieldType::List => Value::Text(str::from_utf8(key).ok()?.to_owned()),
    })
}
