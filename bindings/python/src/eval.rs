//! Measuring an index, hash functions and kNN graphs.

use annfile::eval::{self, CodeTrial, Evaluation, Measurement};
use annfile::{Quality, Strategy};
use pyo3::prelude::*;

use crate::failure::{Result, invalid};
use crate::job::{Job, on_pool, pool};
use crate::matrix::{Codes, Matrix};
use crate::options::{MethodOptions, quality_of, strategy_of};
use crate::reports::{Record, record, records};
use crate::snapshot::Snapshot;
use crate::values::{filter_of, ids_of};

#[derive(FromPyObject)]
pub struct RecallTrial<'py> {
    k: usize,
    /// The ids of all queries' true neighbours, and how many each has.
    truth: Option<(Bound<'py, PyAny>, usize)>,
    filter: Option<String>,
    params: Option<Bound<'py, PyAny>>,
    recall: Option<f64>,
    effort: Option<i64>,
    strategy: Option<Bound<'py, PyAny>>,
    codes: Option<Bound<'py, PyAny>>,
    threads: usize,
    is_curve: bool,
}

#[pyfunction]
pub fn eval_recall<'py>(
    index: &Snapshot,
    queries: &Bound<'py, PyAny>,
    trial: RecallTrial<'py>,
) -> Result<Vec<Record<'py>>> {
    let RecallTrial { k, threads, is_curve, .. } = trial;
    let (py, index, matrix) = (queries.py(), index.index()?, Matrix::of(queries)?);
    let (quality, codes) = (quality_of(trial.recall, trial.effort, false)?, Codes::of(trial.codes.as_ref())?);
    let (vectors, codes, strategy) =
        (matrix.vectors()?, codes.bytes()?, strategy_of(trial.strategy.as_ref(), quality)?);
    let filter = trial.filter.map(|text| filter_of(&text, trial.params.as_ref())).transpose()?;
    let truth = trial.truth.map(|(ids, width)| ids_of(&ids, 0).map(|ids| (ids, width))).transpose()?;
    if truth.is_some() && filter.is_some() {
        return Err(invalid("give only one of truth and where"));
    }
    let measurements = on_pool(py, || {
        let selection = filter.map(|filter| index.select(&filter)).transpose()?;
        let evaluation = match (truth, &selection) {
            (Some((ids, width)), _) => Evaluation::with_truth(&index, vectors, k, &ids, width)?,
            (None, Some(selection)) => Evaluation::filtered(&index, vectors, k, selection)?,
            (None, None) => Evaluation::exact(&index, vectors, k)?,
        };
        let evaluation = evaluation.threads(threads).strategy(strategy).codes(codes);
        if is_curve { evaluation.curve() } else { Ok(vec![evaluation.measure(quality.unwrap_or_default())?]) }
    })?;
    records(&measurements, |measurement| measured(py, measurement))
}

fn measured<'py>(py: Python<'py>, measurement: &Measurement) -> Result<Record<'py>> {
    let (effort, max_hamming, restarts) = match (measurement.strategy, measurement.quality) {
        (Strategy::Buckets { max_hamming }, _) => (None, max_hamming, None),
        (Strategy::Gnns(gnns), _) => (None, None, Some(gnns.restarts)),
        (_, Quality::Effort(effort)) => (Some(effort), None, None),
        _ => (None, None, None),
    };
    Ok(record!(py, measurement => recall, queries_per_second, codes_scored, exact_distances;
        effort: effort, max_hamming: max_hamming, restarts: restarts))
}

#[derive(FromPyObject)]
pub struct Hashers {
    projections: Vec<String>,
    quantizers: Vec<String>,
    bits: Vec<usize>,
    splits: usize,
    tfidf: bool,
    seed: u64,
    labels: Option<Vec<u32>>,
}

#[pyfunction]
pub fn eval_codes<'py>(
    vectors: &Bound<'py, PyAny>,
    hashers: Hashers,
    report: Option<Py<PyAny>>,
) -> Result<Vec<Record<'py>>> {
    let Hashers { projections, quantizers, bits, splits, tfidf, seed, labels } = hashers;
    let projections = projections.iter().map(|name| name.parse()).collect::<annfile::Result<_>>()?;
    let quantizers = quantizers.iter().map(|name| name.parse()).collect::<annfile::Result<_>>()?;
    let trial = CodeTrial { projections, quantizers, bits, splits, tfidf, seed, labels };
    let (py, matrix, job) = (vectors.py(), Matrix::of(vectors)?, Job::new(report));
    let (vectors, pool) = (matrix.vectors()?, pool(py)?);
    let score =
        || eval::codes(vectors, &trial, |step| job.pulse.note_or_unwind(step.stage, step.done, step.total));
    records(&job.run(py, || pool.install(score))?, |score| {
        Ok(record!(py, score => bits, auprc, curve;
            projection: score.projection.name(), quantizer: score.quantizer.name()))
    })
}

#[pyfunction]
pub fn eval_graph<'py>(
    py: Python<'py>,
    index: &Snapshot,
    method: MethodOptions,
    threads: usize,
) -> Result<Record<'py>> {
    let (index, method) = (index.index()?, method.method()?);
    let score = on_pool(py, || eval::graph(&index, method, threads))?;
    Ok(record!(py, score => recall, scan_rate, seconds))
}
