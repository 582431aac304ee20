//! From the library's errors to the exceptions of `annfile.errors`.

use std::io;

use annfile::{Error, ErrorKind, Id};
use annfile_import::some_of;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::values::id_object;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// It can be made without the GIL.
pub enum Failure {
    Library(Error),
    Missing(Vec<Id>),
    Python(PyErr),
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Error::Invalid { message: message.into() }.into()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Library(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        Python::attach(|py| {
            let exception = match failure {
                Failure::Library(error) => of_library(py, &error),
                Failure::Missing(ids) => of_missing(py, &ids),
                Failure::Python(error) => Err(error),
            };
            exception.map_or_else(|error| error, PyErr::from_value)
        })
    }
}

fn exception<'py>(
    class: &str,
    arguments: Bound<'py, PyTuple>,
    attributes: Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    let exception = arguments.py().import("annfile.errors")?.call_method1(class, arguments)?;
    attributes.iter().try_for_each(|(name, value)| exception.setattr(name.extract::<&str>()?, value))?;
    Ok(exception)
}

fn of_missing<'py>(py: Python<'py>, ids: &[Id]) -> PyResult<Bound<'py, PyAny>> {
    let noun = if ids.len() == 1 { "id" } else { "ids" };
    let message = format!("the index has no {noun} {}", some_of(ids.iter().map(|id| format!("{id:#}"))));
    let attributes = PyDict::new(py);
    attributes.set_item("ids", ids.iter().map(|id| id_object(py, id)).collect::<Vec<_>>())?;
    exception("MissingIdError", (message,).into_pyobject(py)?, attributes)
}

fn of_library<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let message = format!("{error}{}", advice(error));
    let cause =
        if let Error::Io { cause, .. } | Error::Uncertain { cause, .. } = error { Some(cause) } else { None };
    let arguments = match cause.and_then(io::Error::raw_os_error) {
        Some(errno) => (errno, message).into_pyobject(py)?,
        None => (message,).into_pyobject(py)?,
    };
    let attributes = PyDict::new(py);
    if let Error::NotFinite { row, .. }
    | Error::OutOfRange { row, .. }
    | Error::Inexact { row, .. }
    | Error::BadIndex { row, .. }
    | Error::BadId { row, .. }
    | Error::BadField { row, .. }
    | Error::IdExists { row, .. }
    | Error::RepeatedId { second_row: row, .. } = error
    {
        attributes.set_item("row", row)?;
    }
    if let Error::RepeatedId { id, .. } | Error::IdExists { id, .. } | Error::IdClash { id, .. } = error {
        attributes.set_item("id", id_object(py, id))?;
    }
    exception(class_of(error), arguments, attributes)
}

fn class_of(error: &Error) -> &'static str {
    match error {
        Error::RepeatedId { .. } | Error::IdExists { .. } | Error::IdClash { .. } => "DuplicateIdError",
        Error::Filter { .. } => "FilterError",
        Error::Exists { .. } => "ExistsError",
        Error::Uncertain { .. } => "UncertainCommitError",
        Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound => "NotFoundError",
        _ => match error.kind() {
            ErrorKind::Input => "InputError",
            ErrorKind::Io => "StorageError",
            ErrorKind::Locked => "LockedError",
            ErrorKind::Damaged => "DamagedError",
            ErrorKind::Foreign => "ForeignFileError",
            ErrorKind::TooNew => "TooNewError",
            _ => "Error",
        },
    }
}

fn advice(error: &Error) -> &'static str {
    match error {
        Error::Exists { .. } => "; pass overwrite=True to replace it",
        Error::IdExists { .. } => "; upsert replaces its row",
        Error::Locked { .. } => "; pass wait=SECONDS to wait longer",
        Error::Damaged { .. } => "; annfile.fsck lists all damage, and annfile.salvage saves the intact rows",
        _ => "",
    }
}
