//! Ids, the values of fields and the parameters of filters, from Python and back.

use annfile::{Column, Error, FieldType, Filter, Id, Parameter, Timestamp, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::failure::{Failure, Result, invalid};
use crate::table::TableRows;

const HELPERS: &str = "annfile._values";

pub fn id_object<'py>(py: Python<'py>, id: &Id) -> Bound<'py, PyAny> {
    match id {
        Id::Number(number) => PyInt::new(py, *number).into_any(),
        Id::Text(text) => PyString::new(py, text).into_any(),
    }
}

pub fn value_object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Integer(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Boolean(truth) => truth.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Timestamp(time) => py.import(HELPERS)?.call_method1("time_at", (time.unix_nanos(),)),
        Value::List(items) => items.into_bound_py_any(py),
    }
}

/// The object as None, a bool, an int, a float, a str, a list or an `Instant`.
fn plain<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let is_plain = object.is_none()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyString>()
        || object.is_instance_of::<PyList>();
    if is_plain { Ok(object.clone()) } else { object.py().import(HELPERS)?.call_method1("plain", (object,)) }
}

fn id_of(object: &Bound<PyAny>) -> PyResult<Id> {
    let plain = plain(object)?;
    if let Ok(text) = plain.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    let number = plain.extract::<u64>().ok().filter(|_| !plain.is_instance_of::<PyBool>());
    let refusal = || format!("{object:?} is neither text nor a whole number from 0 to 2^64 - 1");
    number.map(Id::Number).ok_or_else(|| PyValueError::new_err(refusal()))
}

fn value_of(object: &Bound<PyAny>) -> PyResult<Value> {
    let object = plain(object)?;
    Ok(if object.is_none() {
        Value::Null
    } else if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        let too_large = |_| PyValueError::new_err(format!("{object} is no 64-bit signed integer"));
        object.extract::<i64>().map_err(too_large)?.into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if object.is_instance_of::<PyList>() {
        Value::List(object.extract().map_err(|_| PyTypeError::new_err("a list may hold only text"))?)
    } else {
        let time = Timestamp::from_unix_nanos(object.getattr("nanos")?.extract()?);
        time.ok_or_else(|| PyValueError::new_err("the time is outside the years 0000 to 9999"))?.into()
    })
}

/// Converts each item of `objects`. `refusal` makes the error from an item's place and its problem.
fn each<T>(
    objects: &Bound<PyAny>,
    convert: fn(&Bound<PyAny>) -> PyResult<T>,
    refusal: impl Fn(u64, String) -> Failure,
) -> Result<Vec<T>> {
    let py = objects.py();
    let converted = |(place, object): (u64, PyResult<Bound<PyAny>>)| match convert(&object?) {
        Err(error) if error.is_instance_of::<PyException>(py) => {
            Err(refusal(place, error.value(py).to_string()))
        }
        outcome => Ok(outcome?),
    };
    (0..).zip(objects.try_iter()?).map(converted).collect()
}

/// The ids of a list, or of the rows of a table. Errors count rows from `first_row`.
pub fn ids_of(ids: &Bound<PyAny>, first_row: u64) -> Result<Vec<Id>> {
    if let Ok(table) = ids.cast::<TableRows>() {
        return Ok(table.get().rows.ids.clone());
    }
    each(ids, id_of, |row, problem| Error::BadId { row: first_row + row, problem }.into())
}

pub fn column_of(name: String, values: &Bound<PyAny>, first_row: u64) -> Result<Column> {
    let refusal =
        |row, problem| Error::BadField { row: first_row + row, field: name.clone(), problem }.into();
    let values = each(values, value_of, refusal)?;
    let mut types = values.iter().filter_map(Value::field_type);
    let field_type = match types.next() {
        Some(FieldType::Integer) if types.any(|later| later == FieldType::Float) => FieldType::Float,
        first => first.unwrap_or(FieldType::Text),
    };
    Ok(Column { name, field_type, values })
}

/// Each of `sources` is the rows of a table, or a name and a list.
pub fn columns_of(sources: &[Bound<PyAny>], first_row: u64) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for source in sources {
        match source.cast::<TableRows>() {
            Ok(table) => columns.extend_from_slice(&table.get().rows.columns),
            Err(_) => {
                let (name, values): (String, Bound<PyAny>) = source.extract()?;
                columns.push(column_of(name, &values, first_row)?);
            }
        }
    }
    Ok(columns)
}

fn single_parameter(object: &Bound<PyAny>) -> PyResult<Parameter> {
    let object = plain(object)?;
    match object.is_exact_instance_of::<PyInt>().then(|| object.extract::<u64>()) {
        Some(Ok(whole)) => Ok(Parameter::Unsigned(whole)),
        _ => value_of(&object).map(Parameter::Value),
    }
}

fn parameter_of(object: &Bound<PyAny>) -> PyResult<Parameter> {
    let object = plain(object)?;
    match object.cast::<PyList>() {
        Ok(items) => {
            items.iter().map(|item| single_parameter(&item)).collect::<PyResult<_>>().map(Parameter::Several)
        }
        Err(_) => single_parameter(&object),
    }
}

pub fn filter_of(text: &str, params: Option<&Bound<PyAny>>) -> Result<Filter> {
    let Some(params) = params else { return Ok(Filter::parse(text)?) };
    let refusal = |place, problem| {
        let problem = format!("parameter {place}: {problem}");
        Error::Filter { problem, bytes: None, excerpt: String::new() }.into()
    };
    if !params.is_instance_of::<PyList>() && !params.is_instance_of::<PyTuple>() {
        return Err(invalid("params must be a list or a tuple, with an item for each ? of the filter"));
    }
    Ok(Filter::parse_bound(text, &each(params, parameter_of, refusal)?)?)
}
