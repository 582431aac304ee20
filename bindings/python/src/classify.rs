//! Labels for queries, from the labels of an index's rows.

use annfile::classify::{Classifier, Label, Nbnn};
use pyo3::prelude::*;

use crate::failure::{Result, invalid};
use crate::job::{Job, on_pool, pool};
use crate::matrix::Matrix;
use crate::options::quality_of;
use crate::reports::{Record, record, records};
use crate::snapshot::Snapshot;
use crate::values::{column_of, filter_of, value_object};

#[derive(FromPyObject)]
pub struct Examples<'py> {
    snapshot: Bound<'py, Snapshot>,
    label: String,
    filter: Option<String>,
    params: Option<Bound<'py, PyAny>>,
    recall: Option<f64>,
    effort: Option<i64>,
    exact: bool,
}

impl Examples<'_> {
    fn classifier(&self) -> Result<Classifier> {
        let filter = self.filter.as_ref().map(|text| filter_of(text, self.params.as_ref())).transpose()?;
        let (index, label) = (self.snapshot.get().index()?, &self.label);
        let quality = quality_of(self.recall, self.effort, self.exact)?.unwrap_or_default();
        Ok(self.snapshot.py().detach(|| Classifier::new(&index, label, filter))?.quality(quality))
    }
}

#[pyfunction]
pub fn vote<'py>(examples: Examples<'py>, queries: &Bound<'py, PyAny>, k: usize) -> Result<Vec<Record<'py>>> {
    let (py, classifier, matrix) = (queries.py(), examples.classifier()?, Matrix::of(queries)?);
    let vectors = matrix.vectors()?;
    let votes = on_pool(py, || classifier.vote(vectors, k))?;
    records(&votes, |vote| Ok(record!(py, vote => votes; label: value_object(py, vote.label.value())?)))
}

#[pyfunction]
pub fn nbnn<'py>(
    examples: Examples<'py>,
    descriptors: &Bound<'py, PyAny>,
    bags: &Bound<'py, PyAny>,
    report: Option<Py<PyAny>>,
) -> Result<Vec<Record<'py>>> {
    let (py, mut nbnn, matrix) = (bags.py(), Nbnn::new(examples.classifier()?)?, Matrix::of(descriptors)?);
    let bag_of = |(row, name)| {
        Label::new(name).ok_or_else(|| invalid(format!("the bag of row {row} is null or a list")))
    };
    let bags =
        (0u64..).zip(column_of("bag".to_owned(), bags, 0)?.values).map(bag_of).collect::<Result<Vec<_>>>()?;
    let (vectors, job, pool) = (matrix.vectors()?, Job::new(report), pool(py)?);
    let classify = || {
        nbnn.add(vectors, &bags)?;
        nbnn.finish(|done, total| job.pulse.note_or_unwind("classifying", done as u64, total as u64))
    };
    records(&job.run(py, || pool.install(classify))?, |verdict| {
        Ok(record!(py, verdict => sum;
            bag: value_object(py, verdict.bag.value())?,
            label: value_object(py, verdict.label.value())?))
    })
}
