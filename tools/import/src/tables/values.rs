//! Arrow's types as those of fields, and its arrays as values.

use std::ops::Range;

use annfile::{FieldType, Value};
use anyhow::{Context, Error, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, Field, TimeUnit};

use super::TYPE_KEY;
use crate::Shape;
use crate::convert::{integer_value, text_of, timestamp_value};

pub const UUID: &str = "arrow.uuid";
pub const BOOLEAN_LISTS: &str = "lists of booleans";
const DAY_NANOS: i64 = 86_400_000_000_000;

pub fn shape_of(field: &Field, takes_bits: bool) -> Shape {
    if item_type(field.data_type()) == Some(&DataType::Boolean) {
        return if takes_bits { Shape::Numbers } else { Shape::Other(BOOLEAN_LISTS.to_owned()) };
    }
    if field.extension_type_name() == Some(UUID) {
        return Shape::Field(FieldType::Text);
    }
    match field.metadata().get(TYPE_KEY).and_then(|name| name.parse().ok()) {
        Some(field_type) => Shape::Field(field_type),
        None => shape_of_type(field.data_type()),
    }
}

fn shape_of_type(data_type: &DataType) -> Shape {
    use DataType::*;
    if let Some(item) = item_type(data_type) {
        return match shape_of_type(item) {
            Shape::Field(FieldType::Integer | FieldType::Float) => Shape::Numbers,
            Shape::Field(FieldType::Text) | Shape::Empty => Shape::Field(FieldType::List),
            _ => Shape::Other(format!("lists of {item}")),
        };
    }
    Shape::Field(match data_type {
        Null => return Shape::Empty,
        Dictionary(_, values) => return shape_of_type(values),
        Boolean => FieldType::Boolean,
        Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => FieldType::Integer,
        _ if data_type.is_integer() => FieldType::Integer,
        _ if data_type.is_numeric() => FieldType::Float,
        Utf8 | LargeUtf8 | Utf8View => FieldType::Text,
        Date32 | Date64 | Timestamp(..) => FieldType::Timestamp,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => return Shape::Other("bytes".to_owned()),
        Struct(_) | Map(..) => return Shape::Other("nested values".to_owned()),
        _ => return Shape::Other(format!("values of the type {data_type}")),
    })
}

/// None unless it is a list.
pub fn item_type(data_type: &DataType) -> Option<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

/// The items of all lists, and the range that each row has of them. Where the rows are a slice of a longer
/// array, so are the items.
pub fn split_lists(array: &dyn Array) -> Option<(ArrayRef, Vec<Range<usize>>)> {
    macro_rules! split {
        ($lists:expr, |$name:ident, $row:ident| $start:expr, $length:expr) => {{
            let $name = $lists;
            let ranges = (0..array.len()).map(|$row| $start as usize..$start as usize + $length as usize);
            ($name.values(), ranges.collect::<Vec<_>>())
        }};
    }
    let (items, mut ranges) = match array.data_type() {
        DataType::List(_) => {
            split!(array.as_list::<i32>(), |lists, row| lists.value_offsets()[row], lists.value_length(row))
        }
        DataType::LargeList(_) => {
            split!(array.as_list::<i64>(), |lists, row| lists.value_offsets()[row], lists.value_length(row))
        }
        DataType::ListView(_) => {
            split!(array.as_list_view::<i32>(), |lists, row| lists.value_offset(row), lists.value_size(row))
        }
        DataType::LargeListView(_) => {
            split!(array.as_list_view::<i64>(), |lists, row| lists.value_offset(row), lists.value_size(row))
        }
        DataType::FixedSizeList(_, size) => {
            split!(array.as_fixed_size_list(), |lists, row| (row * *size as usize), *size)
        }
        _ => return None,
    };
    let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
    let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
    ranges.iter_mut().for_each(|range| *range = range.start - start..range.end - start);
    Some((items.slice(start, end - start), ranges))
}

/// What is wrong, and in which row of an array.
pub type Fault = (usize, Error);

/// Decimals and the largest integers come as their text, to be read as whichever type is settled.
pub fn values_of(array: &dyn Array, is_uuid: bool) -> Result<Vec<Value>, Fault> {
    use DataType::*;
    match array.data_type() {
        Null => Ok(vec![Value::Null; array.len()]),
        Boolean => each(array.as_boolean(), |truth| Ok(truth.into())),
        Int8 => integers::<Int8Type>(array),
        Int16 => integers::<Int16Type>(array),
        Int32 => integers::<Int32Type>(array),
        Int64 => integers::<Int64Type>(array),
        UInt8 => integers::<UInt8Type>(array),
        UInt16 => integers::<UInt16Type>(array),
        UInt32 => integers::<UInt32Type>(array),
        UInt64 => integers::<UInt64Type>(array),
        Float16 => floats::<Float16Type>(array),
        Float32 => floats::<Float32Type>(array),
        Float64 => floats::<Float64Type>(array),
        &Decimal32(precision, scale) => decimals::<Decimal32Type>(array, precision, scale),
        &Decimal64(precision, scale) => decimals::<Decimal64Type>(array, precision, scale),
        &Decimal128(precision, scale) => decimals::<Decimal128Type>(array, precision, scale),
        &Decimal256(precision, scale) => decimals::<Decimal256Type>(array, precision, scale),
        Date32 => times::<Date32Type>(array, DAY_NANOS),
        Date64 => times::<Date64Type>(array, 1_000_000),
        // A zone only says how to show an instant, and a time without one counts as UTC.
        Timestamp(TimeUnit::Second, _) => times::<TimestampSecondType>(array, 1_000_000_000),
        Timestamp(TimeUnit::Millisecond, _) => times::<TimestampMillisecondType>(array, 1_000_000),
        Timestamp(TimeUnit::Microsecond, _) => times::<TimestampMicrosecondType>(array, 1_000),
        Timestamp(TimeUnit::Nanosecond, _) => times::<TimestampNanosecondType>(array, 1),
        Utf8 => each(array.as_string::<i32>(), |text| Ok(text.into())),
        LargeUtf8 => each(array.as_string::<i64>(), |text| Ok(text.into())),
        Utf8View => each(array.as_string_view(), |text| Ok(text.into())),
        Binary => each(array.as_binary::<i32>(), utf8),
        LargeBinary => each(array.as_binary::<i64>(), utf8),
        BinaryView => each(array.as_binary_view(), utf8),
        FixedSizeBinary(16) if is_uuid => each(array.as_fixed_size_binary(), uuid),
        FixedSizeBinary(_) => each(array.as_fixed_size_binary(), utf8),
        Dictionary(..) => looked_up(array),
        other => match split_lists(array) {
            Some((items, ranges)) => lists(array, &items, ranges),
            None => Err((0, anyhow!("values of the type {other} cannot be read"))),
        },
    }
}

fn each<T>(
    items: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> Result<Value>,
) -> Result<Vec<Value>, Fault> {
    let convert = |(row, item): (usize, Option<T>)| {
        item.map_or(Ok(Value::Null), &convert).map_err(|error| (row, error))
    };
    items.into_iter().enumerate().map(convert).collect()
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> Result<Vec<Value>, Fault> {
    each(array.as_primitive::<T>(), |number| Ok(integer_value(number.into())))
}

fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &dyn Array) -> Result<Vec<Value>, Fault> {
    each(array.as_primitive::<T>(), |number| Ok(Value::Float(number.into())))
}

fn decimals<T: DecimalType>(array: &dyn Array, precision: u8, scale: i8) -> Result<Vec<Value>, Fault> {
    each(array.as_primitive::<T>(), |number| Ok(T::format_decimal(number, precision, scale).into()))
}

fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &dyn Array,
    unit_nanos: i64,
) -> Result<Vec<Value>, Fault> {
    each(array.as_primitive::<T>(), |units| timestamp_value(units.into(), unit_nanos))
}

fn utf8(bytes: &[u8]) -> Result<Value> {
    Ok(str::from_utf8(bytes).ok().context("the bytes are not UTF-8 text")?.into())
}

fn uuid(bytes: &[u8]) -> Result<Value> {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into()?));
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
}

/// A dictionary can be far longer than the rows at hand, so only the entries in use are converted.
fn looked_up(array: &dyn Array) -> Result<Vec<Value>, Fault> {
    let dictionary = array.as_any_dictionary();
    if dictionary.values().is_empty() {
        return Ok(vec![Value::Null; array.len()]);
    }
    let keys = dictionary
        .normalized_keys()
        .into_iter()
        .enumerate()
        .map(|(row, key)| array.is_valid(row).then_some(key));
    each(keys, |key| {
        Ok(values_of(&dictionary.values().slice(key, 1), false).map_err(|(_, error)| error)?.remove(0))
    })
}

fn lists(array: &dyn Array, items: &dyn Array, ranges: Vec<Range<usize>>) -> Result<Vec<Value>, Fault> {
    let row_of = |item| ranges.iter().position(|range| range.contains(&item)).unwrap_or(0);
    let items = values_of(items, false).map_err(|(item, error)| (row_of(item), error))?;
    let rows =
        ranges.iter().enumerate().map(|(row, range)| array.is_valid(row).then(|| &items[range.clone()]));
    each(rows, |items| {
        let texts = items.iter().map(text_of).collect::<Option<_>>();
        texts.map(Value::List).context("the list holds a null or another list, which a field cannot")
    })
}
