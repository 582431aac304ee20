//! Hits as NumPy arrays of ids and distances.

use annfile::{Hit, Id};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::values::id_object;

pub type Arrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

fn as_int64(id: &Id) -> Option<i64> {
    id.number()?.try_into().ok()
}

/// Of int64 if that holds them all, and else of objects.
pub fn id_array<'a, 'py>(
    py: Python<'py>,
    ids: impl Iterator<Item = &'a Id> + Clone,
    are_text: bool,
) -> Bound<'py, PyAny> {
    let mut numbers = Vec::with_capacity(ids.size_hint().0);
    if !are_text && ids.clone().all(|id| as_int64(id).map(|number| numbers.push(number)).is_some()) {
        return PyArray1::from_slice(py, &numbers).into_any();
    }
    PyArray1::from_iter(py, ids.map(|id| id_object(py, id).unbind())).into_any()
}

pub fn of_one<'py>(py: Python<'py>, hits: &[Hit], ids_are_text: bool) -> Arrays<'py> {
    let distances: Vec<f64> = hits.iter().map(|hit| hit.distance).collect();
    (
        id_array(py, hits.iter().map(|hit| &hit.id), ids_are_text),
        PyArray1::from_slice(py, &distances).into_any(),
    )
}

/// Without a `width`, the matrices are as wide as the longest row.
pub fn of_many<'py>(
    py: Python<'py>,
    rows: &[&[Hit]],
    width: Option<usize>,
    ids_are_text: bool,
) -> PyResult<Arrays<'py>> {
    let width = width.unwrap_or_else(|| rows.iter().map(|hits| hits.len()).max().unwrap_or(0));
    let ids = if ids_are_text || rows.iter().copied().flatten().any(|hit| as_int64(&hit.id).is_none()) {
        padded(py, rows, width, |hit| hit.map_or_else(|| py.None(), |hit| id_object(py, &hit.id).unbind()))?
    } else {
        padded(py, rows, width, |hit| hit.and_then(|hit| as_int64(&hit.id)).unwrap_or(-1))?
    };
    Ok((ids, padded(py, rows, width, |hit| hit.map_or(f64::INFINITY, |hit| hit.distance))?))
}

fn padded<'py, T: Element>(
    py: Python<'py>,
    rows: &[&[Hit]],
    width: usize,
    cell: impl Fn(Option<&Hit>) -> T,
) -> PyResult<Bound<'py, PyAny>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(rows.len().saturating_mul(width)).map_err(|_| {
        PyMemoryError::new_err(format!(
            "there is no room for {} rows of {width} hits; k=None pads the least",
            rows.len()
        ))
    })?;
    for hits in rows {
        cells.extend((0..width).map(|rank| cell(hits.get(rank))));
    }
    Ok(PyArray1::from_vec(py, cells).reshape([rows.len(), width])?.into_any())
}
