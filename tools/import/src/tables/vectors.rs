//! Vectors from a column of lists, from one column for each dimension, or from lists of indices and values.

use std::borrow::Cow;
use std::ops::Range;

use annfile::{Element, FieldType, bf16};
use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::values::{split_lists, values_of};
use crate::arrays::Kind;
use crate::convert::{conform_value, overflow};
use crate::sparse::pair_up;
use crate::wording::in_column;
use crate::{Scalar, SparseRows};

/// None unless the type is a plain number or a boolean.
fn scalar_of(data_type: &DataType) -> Option<Scalar> {
    let kind = match data_type {
        DataType::Boolean => return Some(Scalar::BOOL),
        _ if data_type.is_floating() => Kind::Float,
        _ if data_type.is_signed_integer() => Kind::Signed,
        _ if data_type.is_unsigned_integer() => Kind::Unsigned,
        _ => return None,
    };
    Some(Scalar { kind, bytes: data_type.primitive_width()? })
}

/// What numbers of all these types are read as.
pub fn element_of<'a>(types: impl Iterator<Item = &'a DataType>) -> Element {
    let elements =
        types.map(|data_type| scalar_of(data_type).and_then(Scalar::native_element).unwrap_or(Element::F32));
    elements.reduce(|first, second| if first == second { first } else { Element::F32 }).unwrap_or_default()
}

/// Hands the little-endian numbers of an array to `take`. What stands in place of a null means nothing.
fn with_numbers<T>(array: &dyn Array, take: impl FnOnce(Scalar, &[u8]) -> Result<T>) -> Result<T> {
    if let Some(truths) = array.as_boolean_opt() {
        return take(Scalar::BOOL, &truths.values().iter().map(u8::from).collect::<Vec<_>>());
    }
    if let Some(scalar) = scalar_of(array.data_type()) {
        let data = array.to_data();
        return take(scalar, &data.buffers()[0][data.offset() * scalar.bytes..][..data.len() * scalar.bytes]);
    }
    let mut doubles = Vec::new();
    for mut value in values_of(array, false).map_err(|(_, error)| error)? {
        conform_value(&mut value, FieldType::Float)?;
        doubles.extend(value.as_float().unwrap_or(f64::NAN).to_le_bytes());
    }
    take(Scalar::F64, &doubles)
}

/// Appends numbers as `element`, and fails with the place and value of one that is too large for f32.
fn append(scalar: Scalar, bytes: &[u8], element: Element, out: &mut Vec<u8>) -> Result<(), (usize, f64)> {
    if scalar.native_element() == Some(element) {
        out.extend_from_slice(bytes);
        return Ok(());
    }
    scalar.append_as_f32(bytes, out)
}

/// The rows of one batch, and what their vectors must be.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub first_row: u64,
    pub dim: usize,
    pub element: Element,
}

/// The items of lists without any null, and the range that each row has of them. All have `dim`, if it is given.
fn whole_lists(
    array: &dyn Array,
    name: &str,
    first_row: u64,
    dim: Option<usize>,
) -> Result<(ArrayRef, Vec<Range<usize>>)> {
    let (items, ranges) = split_lists(array).ok_or_else(|| anyhow!("the vectors are not lists"))?;
    let item_nulls = items.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    for (row, range) in ranges.iter().enumerate() {
        let place = || in_column(first_row + row as u64, name);
        ensure!(array.is_valid(row), "{}: the vector is null", place());
        let dim = dim.unwrap_or(range.len());
        ensure!(
            range.len() == dim,
            "{}: the vector has dimension {}, but the rows before it have {dim}",
            place(),
            range.len()
        );
        if let Some(column) =
            item_nulls.as_ref().and_then(|nulls| range.clone().position(|item| nulls.is_null(item)))
        {
            bail!("{}: value {column} of the vector is null", place());
        }
    }
    Ok((items, ranges))
}

/// Takes the name and column of the indices, and those of the values if there are any.
pub fn append_sparse(columns: &[(&str, ArrayRef)], first_row: u64, out: &mut SparseRows) -> Result<()> {
    let doubles = |(name, array): &(&str, ArrayRef)| -> Result<_> {
        let (items, ranges) = whole_lists(array, name, first_row, None)?;
        with_numbers(&items, |scalar, bytes| Ok((scalar.doubles(bytes), ranges)))
    };
    let ((indices, ranges), values) = (doubles(&columns[0])?, columns.get(1).map(doubles).transpose()?);
    let mut entries = Vec::new();
    for (row, range) in ranges.into_iter().enumerate() {
        let values = values.as_ref().map(|(values, ranges)| &values[ranges[row].clone()]);
        pair_up(&indices[range], values, &mut entries)
            .with_context(|| format!("row {}", first_row + row as u64))?;
        out.push_row(entries.iter().copied());
    }
    Ok(())
}

pub fn append_lists(array: &dyn Array, name: &str, wanted: Wanted, out: &mut Vec<u8>) -> Result<()> {
    let Wanted { first_row, dim, element } = wanted;
    let (items, ranges) = whole_lists(array, name, first_row, Some(dim))?;
    with_numbers(&items, |scalar, bytes| {
        let in_order = ranges.iter().enumerate().all(|(row, range)| range.start == row * dim);
        let gather =
            || ranges.iter().map(|range| &bytes[range.start * scalar.bytes..range.end * scalar.bytes]);
        let bytes =
            if in_order { Cow::Borrowed(bytes) } else { gather().collect::<Vec<_>>().concat().into() };
        if element == Element::Bf16 {
            return append_as_bf16(&bytes, name, wanted, out);
        }
        append(scalar, &bytes, element, out).map_err(|bad| overflow(first_row, dim, bad))
    })
}

/// Parquet has no bf16, so that an export holds it as f32.
fn append_as_bf16(floats: &[u8], name: &str, wanted: Wanted, out: &mut Vec<u8>) -> Result<()> {
    let floats = floats.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float));
    if let Some(place) = floats.clone().position(|float| float.to_bits() as u16 != 0) {
        let place = in_column(wanted.first_row + (place / wanted.dim) as u64, name);
        bail!(
            "{place}: the column's metadata says bf16, but the vector is not; save it without the metadata"
        );
    }
    out.extend(floats.flat_map(|float| bf16::from_f32(float).to_le_bytes()));
    Ok(())
}

/// Takes each dimension's name and column.
pub fn append_columns(columns: &[(&str, ArrayRef)], wanted: Wanted, out: &mut Vec<u8>) -> Result<()> {
    let Wanted { first_row, dim, element } = wanted;
    let (start, mut numbers) = (out.len(), Vec::new());
    for (column, (name, array)) in columns.iter().enumerate() {
        let place = |row: usize| in_column(first_row + row as u64, name);
        if let Some(row) = array.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid))
        {
            bail!("{}: the value is null, but is part of the vector", place(row));
        }
        numbers.clear();
        with_numbers(array, |scalar, bytes| {
            let appended = append(scalar, bytes, element, &mut numbers);
            appended.map_err(|(row, double)| anyhow!("{}: {double:e} overflows f32", place(row)))
        })?;
        out.resize(start + numbers.len() * dim, 0);
        match element.bytes() {
            1 => scatter::<1>(&numbers, column, dim, &mut out[start..]),
            2 => scatter::<2>(&numbers, column, dim, &mut out[start..]),
            _ => scatter::<4>(&numbers, column, dim, &mut out[start..]),
        }
    }
    Ok(())
}

fn scatter<const N: usize>(numbers: &[u8], column: usize, dim: usize, rows: &mut [u8]) {
    for (row, number) in rows.as_chunks_mut::<N>().0.chunks_exact_mut(dim).zip(numbers.as_chunks().0) {
        row[column] = *number;
    }
}
