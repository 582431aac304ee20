//! First story detection.

use std::path::PathBuf;

use annfile::novelty::{self, DetectionCost, Document, Options};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::failure::Result;
use crate::matrix::slice_of;
use crate::reports::{Record, record, records};

#[derive(FromPyObject)]
enum Given<'py> {
    Text(String),
    Embedding(PyReadonlyArray1<'py, f32>),
    Counts(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f32>),
}

#[pyclass(module = "annfile._annfile")]
pub struct Detector(novelty::Detector);

#[pymethods]
impl Detector {
    /// What `given` lacks has the library's default.
    #[new]
    fn new(state: Option<PathBuf>, given: &Bound<PyDict>) -> Result<Detector> {
        let mut options = Options::default();
        macro_rules! take {
            ($($name:ident),*) => {$(
                if let Some(value) = given.get_item(stringify!($name))? {
                    options.$name = value.extract()?;
                }
            )*};
        }
        take!(tables, bits, bucket_size, recent, back_off, thread_distance, history_bytes, exact, seed);
        let start = || match state {
            Some(path) => novelty::Detector::resume(path, options),
            None => novelty::Detector::new(options),
        };
        Ok(Detector(given.py().detach(start)?))
    }

    fn observe(&mut self, py: Python, given: Given, text: &str) -> Result<(u64, f64, Option<u64>, u64)> {
        let document = match &given {
            Given::Text(text) => Document::Text(text),
            Given::Embedding(values) => Document::Embedding(slice_of(values)?),
            Given::Counts(terms, counts) => Document::Counts(slice_of(terms)?, slice_of(counts)?),
        };
        let verdict = py.detach(|| self.0.observe(document, text))?;
        Ok((verdict.doc, verdict.novelty, verdict.nearest, verdict.thread))
    }

    fn documents(&self) -> u64 {
        self.0.documents()
    }

    fn text_of(&self, doc: u64) -> Option<&str> {
        self.0.text_of(doc)
    }

    fn fastest_threads<'py>(&self, py: Python<'py>) -> Result<Vec<Record<'py>>> {
        records(self.0.fastest_threads(), |thread| Ok(record!(py, thread => thread, documents, peak, text)))
    }

    fn save(&mut self, py: Python, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }
}

#[pyfunction]
pub fn detection_curve(py: Python, documents: Vec<(String, f64)>) -> Result<Vec<Record>> {
    let mut cost = DetectionCost::default();
    documents.iter().for_each(|(event, novelty)| cost.add(event, *novelty));
    records(&cost.curve(), |point| Ok(record!(py, point => threshold, miss, false_alarm, cost)))
}
