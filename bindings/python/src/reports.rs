//! Descriptions of a file, as dicts from which the Python half makes its dataclasses.

use std::path::PathBuf;

use annfile::{IdSet, Method, Salvaged, SegmentInfo};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::failure::Result;
use crate::snapshot::Snapshot;
use crate::values::id_object;

pub type Record<'py> = Bound<'py, PyDict>;

/// A dict of the named members of `$source`, and of the entries after the semicolon.
macro_rules! record {
    ($py:expr, $source:expr => $($member:ident),* $(; $($key:ident: $value:expr),*)?) => {{
        let record = pyo3::types::PyDict::new($py);
        $(record.set_item(stringify!($member), &$source.$member)?;)*
        $($(record.set_item(stringify!($key), $value)?;)*)?
        record
    }};
}
pub(crate) use record;

pub fn records<'py, T>(items: &[T], record: impl Fn(&T) -> Result<Record<'py>>) -> Result<Vec<Record<'py>>> {
    items.iter().map(record).collect()
}

fn method(py: Python, method: Method) -> Result<Record> {
    Ok(
        record!(py, method => bits, tables, given_code_bytes, degree, max_hamming, rounds, column_bits, alpha, beta;
        projection: method.projection.map(|projection| projection.name()),
        quantizer: method.quantizer.map(|quantizer| quantizer.name()),
        graph: method.graph.map(|graph| graph.name())),
    )
}

/// What is known without reading any segment.
#[pyfunction]
pub fn schema<'py>(py: Python<'py>, index: &Snapshot) -> Result<Record<'py>> {
    let index = index.index()?;
    let fields: Vec<_> =
        index.fields().iter().map(|field| (field.name(), field.field_type().name())).collect();
    Ok(record!(py, index => ;
        dim: index.dim(),
        metric: index.metric().to_string(),
        element: index.element().name(),
        store: index.store().name(),
        id_kind: index.id_kind().map(|kind| kind.name()),
        method: method(py, index.method())?,
        fields: fields,
        metadata: index.metadata(),
        is_tuned: index.is_tuned()))
}

#[pyfunction]
pub fn info<'py>(py: Python<'py>, index: &Snapshot) -> Result<Record<'py>> {
    let index = index.index()?;
    let info = py.detach(|| index.info())?;
    let segment = |segment: &SegmentInfo| {
        Ok(
            record!(py, segment => rows, deleted_rows, stored_as, code_bits, tables, knn_edges, posted_indices;
            code_bytes: segment.index.as_ref().map(|index| index.code_bytes),
            edges: segment.index.as_ref().map(|index| index.edges)),
        )
    };
    Ok(record!(py, info => format_version, commit, rows, dim, file_bytes, reclaimable_bytes, hot_bytes;
        metric: info.metric.to_string(),
        element: info.element.name(),
        store: info.store.name(),
        sections: info.sections.iter().map(|section| (section.name, section.bytes)).collect::<Vec<_>>(),
        segments: records(&info.segments, segment)?))
}

#[pyfunction]
pub fn fsck(py: Python, path: PathBuf) -> Result<Record> {
    let report = py.detach(|| annfile::fsck(path))?;
    let problems = records(&report.problems, |problem| Ok(record!(py, problem => section, offset, problem)))?;
    Ok(
        record!(py, report => unlisted_problems, notes, rows, file_bytes; ok: report.is_ok(), problems: problems),
    )
}

pub fn losses<'py>(py: Python<'py>, salvaged: &Salvaged) -> Result<Record<'py>> {
    let listed = |ids: &IdSet| ids.iter().map(|id| id_object(py, &id.into())).collect::<Vec<_>>();
    Ok(record!(py, salvaged => lost_unnamed_rows, notes;
        lost_ids: listed(&salvaged.lost_ids),
        doubtful_ids: listed(&salvaged.doubtful_ids),
        lost_fields: salvaged.lost_fields.iter().map(|field| (&field.name, listed(&field.ids))).collect::<Vec<_>>()))
}
