//! Builds, transactions and the other changes to a file.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use annfile::{Batch, Builder, Id};
use pyo3::prelude::*;

use crate::failure::{Failure, Result, invalid};
use crate::job::{Job, locked};
use crate::matrix::{Codes, Matrix};
use crate::options::{MethodOptions, parsed};
use crate::reports::{self, Record};
use crate::snapshot::Snapshot;
use crate::values::{columns_of, filter_of, ids_of};

/// So few rows are taken sooner than a thread starts.
const MOST_UNWATCHED_ROWS: usize = 64;

#[derive(FromPyObject)]
struct Work {
    memory: Option<u64>,
    threads: usize,
    overwrite: bool,
    wait: f64,
    report: Option<Py<PyAny>>,
}

/// A builder or a writer with the settings of `$work`, and the job that watches it.
macro_rules! configured {
    ($target:expr, $work:expr) => {{
        let Work { memory, threads, overwrite, wait, report } = $work;
        let job = Job::new(report);
        let pulse = job.pulse.clone();
        let target = ($target.threads(threads).overwrite(overwrite))
            .wait(Duration::try_from_secs_f64(wait).unwrap_or(Duration::MAX))
            .cancel_on(pulse.cancelled.clone())
            .progress(move |step| pulse.note(step.stage, step.done, step.total));
        (if let Some(bytes) = memory { target.memory(bytes) } else { target }, job)
    }};
}

/// Rows as `annfile._batches` cuts them.
#[derive(FromPyObject)]
struct Chunk<'py> {
    first_row: u64,
    vectors: Bound<'py, PyAny>,
    ids: Option<Bound<'py, PyAny>>,
    fields: Vec<Bound<'py, PyAny>>,
    codes: Option<Bound<'py, PyAny>>,
}

impl Chunk<'_> {
    fn pour<T: Send>(
        &self,
        job: &Job,
        take: impl FnOnce(Batch, Option<&[Id]>) -> annfile::Result<T> + Send,
    ) -> Result<T> {
        let (py, matrix, codes) =
            (self.vectors.py(), Matrix::of(&self.vectors)?, Codes::of(self.codes.as_ref())?);
        let ids = self.ids.as_ref().map(|ids| ids_of(ids, self.first_row)).transpose()?;
        let (vectors, columns) = (matrix.vectors()?, columns_of(&self.fields, self.first_row)?);
        let batch = vectors.with_fields(&columns).with_codes(codes.bytes()?);
        let work = || take(batch, ids.as_deref());
        if vectors.rows() <= MOST_UNWATCHED_ROWS { Ok(py.detach(work)?) } else { job.run(py, work) }
    }
}

/// Work that has been begun, until it is finished or dropped. The lock is only there to make it `Sync`.
struct Open<T>(Mutex<Option<T>>);

const ENDED: &str = "this work has already been committed or rolled back";

impl<T> Open<T> {
    fn new(work: T) -> Self {
        Open(Mutex::new(Some(work)))
    }

    fn get(&mut self) -> Result<&mut T> {
        self.0.get_mut().ok().and_then(Option::as_mut).ok_or_else(|| invalid(ENDED))
    }

    fn end(&mut self) -> Result<T> {
        locked(&self.0).take().ok_or_else(|| invalid(ENDED))
    }
}

#[derive(FromPyObject)]
struct Shape {
    metric: String,
    element: Option<String>,
    store: Option<String>,
    code_bytes: Option<usize>,
    method: MethodOptions,
    label: Option<String>,
    seed: u64,
    expected_rows: Option<u64>,
}

impl Shape {
    fn builder(self, path: PathBuf, dim: usize, element: annfile::Element) -> Result<Builder> {
        let mut builder = Builder::new(path, dim)
            .metric(self.metric.parse()?)
            .element(parsed(&self.element)?.unwrap_or(element))
            .store(parsed(&self.store)?.unwrap_or_default())
            .method(self.method.method()?)
            .seed(self.seed);
        builder = self.code_bytes.into_iter().fold(builder, Builder::code_bytes);
        builder = self.label.as_deref().into_iter().fold(builder, Builder::label);
        Ok(self.expected_rows.into_iter().fold(builder, Builder::expected_rows))
    }
}

#[pyclass(module = "annfile._annfile")]
pub struct Build {
    build: Open<annfile::Build>,
    job: Job,
}

#[pymethods]
impl Build {
    /// `sample` has the dimension and the type of the vectors to come.
    #[new]
    fn new(path: PathBuf, sample: &Bound<PyAny>, shape: Shape, work: Work) -> Result<Build> {
        let matrix = Matrix::of(sample)?;
        let vectors = matrix.vectors()?;
        let (builder, job) = configured!(shape.builder(path, vectors.dim(), vectors.element())?, work);
        Ok(Build { build: Open::new(job.run(sample.py(), || builder.start())?), job })
    }

    #[staticmethod]
    fn create(py: Python, path: PathBuf, dim: usize, shape: Shape, work: Work) -> Result<()> {
        let (builder, job) = configured!(shape.builder(path, dim, annfile::Element::F32)?, work);
        job.run(py, || builder.create().map(drop))
    }

    fn add(&mut self, chunk: Chunk) -> Result<()> {
        let build = self.build.get()?;
        chunk.pour(&self.job, |batch, ids| match ids {
            Some(ids) => build.add_with_ids(batch, ids),
            None => build.add(batch),
        })
    }

    fn finish(&mut self, py: Python) -> Result<()> {
        let build = self.build.end()?;
        self.job.run(py, || build.finish().map(drop))
    }

    fn abandon(&mut self, py: Python) {
        let build = self.build.end().ok();
        py.detach(|| drop(build));
    }
}

#[pyclass(module = "annfile._annfile")]
pub struct Transaction {
    transaction: Open<annfile::Transaction>,
    job: Job,
}

#[pymethods]
impl Transaction {
    /// Returns the first id that the rows got, if they had none.
    fn add(&mut self, chunk: Chunk, replaces: bool) -> Result<Option<u64>> {
        if replaces && chunk.ids.is_none() {
            return Err(invalid("an upsert needs ids"));
        }
        let transaction = self.transaction.get()?;
        chunk.pour(&self.job, |batch, ids| match ids {
            Some(ids) if replaces => transaction.upsert(batch, ids).map(|()| None),
            Some(ids) => transaction.add_with_ids(batch, ids).map(|()| None),
            None => transaction.add(batch).map(|ids| Some(ids.start)),
        })
    }

    /// Returns the number of rows deleted.
    fn delete(&mut self, ids: &Bound<PyAny>, missing_ok: bool) -> Result<usize> {
        let (py, mut ids, transaction) = (ids.py(), ids_of(ids, 0)?, self.transaction.get()?);
        // An id that is listed twice has no row the second time, but was not missing.
        ids.sort_unstable();
        ids.dedup();
        let missing = py.detach(|| transaction.delete(&ids))?;
        let deleted = ids.len() - missing.len();
        if missing.is_empty() || missing_ok {
            return Ok(deleted);
        }
        if deleted > 0 {
            self.abandon(py);
        }
        Err(Failure::Missing(missing))
    }

    fn delete_where(&mut self, py: Python, text: &str, params: Option<&Bound<PyAny>>) -> Result<u64> {
        let (filter, transaction) = (filter_of(text, params)?, self.transaction.get()?);
        Ok(py.detach(|| transaction.delete_where(&filter))?)
    }

    fn set_metadata(&mut self, metadata: &[u8]) -> Result<()> {
        Ok(self.transaction.get()?.set_metadata(metadata)?)
    }

    /// Returns why the upkeep after the commit failed, if it did.
    fn commit(&mut self, py: Python) -> Result<Option<String>> {
        let transaction = self.transaction.end()?;
        self.job.run(py, || Ok(transaction.commit()?.upkeep.err().map(|error| error.to_string())))
    }

    fn abandon(&mut self, py: Python) {
        let transaction = self.transaction.end().ok();
        py.detach(|| drop(transaction));
    }
}

#[pyclass(frozen, module = "annfile._annfile")]
pub struct Writer(annfile::Writer);

impl Writer {
    fn run<T: Send>(
        &self,
        py: Python,
        work: Work,
        change: impl FnOnce(annfile::Writer) -> annfile::Result<T> + Send,
    ) -> Result<T> {
        let (writer, job) = configured!(self.0.clone(), work);
        job.run(py, || change(writer))
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(path: PathBuf) -> Writer {
        Writer(annfile::Writer::new(path))
    }

    #[staticmethod]
    fn of(index: &Snapshot) -> Result<Writer> {
        Ok(Writer(index.index()?.writer()))
    }

    fn begin(&self, py: Python, work: Work, upkeep: bool) -> Result<Transaction> {
        let (writer, job) = configured!(self.0.clone().defer_upkeep(!upkeep), work);
        Ok(Transaction { transaction: Open::new(job.run(py, || writer.begin())?), job })
    }

    fn compact(&self, py: Python, work: Work, only_if_due: bool) -> Result<()> {
        self.run(py, work, |writer| if only_if_due { writer.upkeep() } else { writer.compact() }).map(drop)
    }

    fn merge(&self, py: Python, work: Work, sources: Vec<PathBuf>) -> Result<()> {
        self.run(py, work, |writer| writer.merge(&sources)).map(drop)
    }

    /// Returns the number of queries that were used. Without any, it forgets the tuning.
    fn tune(&self, py: Python, work: Work, queries: Option<&Bound<PyAny>>) -> Result<usize> {
        let Some(queries) = queries else {
            return self.run(py, work, |writer| writer.forget_tuning()).map(|_| 0);
        };
        let matrix = Matrix::of(queries)?;
        let vectors = matrix.vectors()?;
        Ok(self.run(py, work, |writer| writer.tune(vectors))?.queries)
    }

    fn salvage<'py>(&self, py: Python<'py>, work: Work, damaged: PathBuf) -> Result<Record<'py>> {
        reports::losses(py, &self.run(py, work, |writer| writer.salvage(damaged))?)
    }
}
