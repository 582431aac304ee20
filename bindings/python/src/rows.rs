//! Choosing rows by a filter or by their ids, and reading them back.

use annfile::{Filter, Hit, Id, Index, Restriction};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::failure::{Failure, Result, invalid};
use crate::hits::{self, Arrays, id_array};
use crate::job::on_pool;
use crate::snapshot::{Snapshot, has_text_ids};
use crate::values::{filter_of, ids_of, value_object};

/// The rows that match a filter, found once. Pass it as `where` to any number of searches.
#[pyclass(frozen, module = "annfile")]
pub struct Selection {
    rows: annfile::Selection,
    ids_are_text: bool,
}

#[pymethods]
impl Selection {
    /// The ids of the rows, ascending.
    fn ids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let mut ids = py.detach(|| self.rows.ids().collect::<annfile::Result<Vec<Id>>>())?;
        ids.sort_unstable();
        Ok(id_array(py, ids.iter(), self.ids_are_text))
    }

    fn __len__(&self) -> usize {
        self.rows.len() as usize
    }
}

/// The argument `where`, with its `params`.
pub enum Condition {
    Filter(Filter),
    Selection(annfile::Selection),
}

impl Condition {
    pub fn of(object: Option<&Bound<PyAny>>, params: Option<&Bound<PyAny>>) -> Result<Option<Condition>> {
        if let Some(Ok(text)) = object.map(|object| object.cast::<PyString>()) {
            return Ok(Some(Condition::Filter(filter_of(text.to_str()?, params)?)));
        }
        if params.map_or(Ok(0), |params| params.len())? > 0 {
            return Err(invalid("params need the text of a filter as `where`"));
        }
        let Some(object) = object else { return Ok(None) };
        let selection =
            object.cast::<Selection>().map_err(|_| invalid("where must be text, or the result of select"))?;
        Ok(Some(Condition::Selection(selection.get().rows.clone())))
    }

    pub fn restriction(&self) -> Restriction<'_> {
        match self {
            Condition::Filter(filter) => filter.into(),
            Condition::Selection(selection) => selection.into(),
        }
    }
}

#[pyfunction]
pub fn select(py: Python, index: &Snapshot, text: &str, params: Option<&Bound<PyAny>>) -> Result<Selection> {
    let (index, filter) = (index.index()?, filter_of(text, params)?);
    Ok(Selection { rows: py.detach(|| index.select(&filter))?, ids_are_text: has_text_ids(&index) })
}

/// Gives `take` what `read` finds for each id, and fails with all the ids for which that is nothing.
fn look_up<T>(
    index: &Snapshot,
    ids: &Bound<PyAny>,
    read: impl Fn(&Index, &Id) -> annfile::Result<Option<T>> + Send,
    mut take: impl FnMut(T) + Send,
) -> Result<()> {
    let (py, index, ids) = (ids.py(), index.index()?, ids_of(ids, 0)?);
    py.detach(move || {
        let mut missing = Vec::new();
        for id in ids {
            read(&index, &id)?.map_or_else(|| missing.push(id), &mut take);
        }
        if missing.is_empty() { Ok(()) } else { Err(Failure::Missing(missing)) }
    })
}

type Flat<'py, T> = Bound<'py, PyArray1<T>>;

/// The values of all rows, their indices if they are sparse, and where each row starts and the last ends.
#[pyfunction]
pub fn vectors_of<'py>(
    index: &Snapshot,
    ids: &Bound<'py, PyAny>,
) -> Result<(Flat<'py, f32>, Flat<'py, u32>, Flat<'py, i64>)> {
    let (py, mut values, mut indices, mut starts) = (ids.py(), Vec::new(), Vec::new(), vec![0]);
    let take = |row: annfile::Row| {
        values.extend(row.vector);
        indices.extend(row.indices.unwrap_or_default());
        starts.push(values.len() as i64);
    };
    look_up(index, ids, |index, id| index.get(id), take)?;
    Ok((PyArray1::from_vec(py, values), PyArray1::from_vec(py, indices), PyArray1::from_vec(py, starts)))
}

#[pyfunction]
pub fn fields_of<'py>(index: &Snapshot, ids: &Bound<'py, PyAny>) -> Result<Vec<Bound<'py, PyDict>>> {
    let (py, mut rows) = (ids.py(), Vec::new());
    look_up(index, ids, |index, id| index.get(id), |row| rows.push(row.fields))?;
    let as_dict = |fields: &annfile::Fields| {
        let dict = PyDict::new(py);
        fields.iter().try_for_each(|(name, value)| dict.set_item(name, value_object(py, value)?))?;
        Ok(dict)
    };
    rows.iter().map(as_dict).collect()
}

#[pyfunction]
pub fn codes_of<'py>(index: &Snapshot, ids: &Bound<'py, PyAny>) -> Result<Flat<'py, u8>> {
    let mut bytes = Vec::<u8>::new();
    look_up(index, ids, |index, id| index.code_of(id), |code| bytes.extend(code))?;
    Ok(PyArray1::from_vec(ids.py(), bytes))
}

#[pyfunction]
pub fn contains(index: &Snapshot, ids: &Bound<PyAny>) -> Result<Vec<bool>> {
    let index = index.index()?;
    ids_of(ids, 0)?.iter().map(|id| Ok(index.contains(id)?)).collect()
}

#[pyfunction]
pub fn all_ids<'py>(py: Python<'py>, index: &Snapshot) -> Result<Bound<'py, PyAny>> {
    let index = index.index()?;
    let ids = py.detach(|| index.ids().collect::<annfile::Result<Vec<Id>>>())?;
    Ok(id_array(py, ids.iter(), has_text_ids(&index)))
}

#[pyfunction]
pub fn neighbours<'py>(py: Python<'py>, index: &Snapshot, k: usize) -> Result<Arrays<'py>> {
    let index = index.index()?;
    let lists: Vec<(Id, Vec<Hit>)> = on_pool(py, || index.neighbours(k).collect())?;
    let rows: Vec<&[Hit]> = lists.iter().map(|(_, hits)| &hits[..]).collect();
    Ok(hits::of_many(py, &rows, Some(k), has_text_ids(&index))?)
}
