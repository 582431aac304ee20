//! The recall and speed of an index on given queries.

use crate::error::{Error, Result};
use crate::id::{AsId, Id};
use crate::index::{Index, Search, Selection};
use crate::kernels::{Encoding, ExactQuery};
use crate::segment::Quality;
use crate::vectors::Vectors;
use std::time::{Duration, Instant};
use zerocopy::IntoBytes;

const EFFORTS: [usize; 17] = [10, 12, 16, 20, 26, 34, 44, 58, 76, 100, 140, 200, 280, 400, 600, 900, 1400];
/// A shorter timing would be mostly noise.
const LEAST_TIME: Duration = Duration::from_millis(30);
/// A curve ends at this recall.
const ENOUGH_RECALL: f64 = 0.999;

/// Queries and their true neighbours.
///
/// A hit counts as right if it is a true neighbour, or as near as the last of them, so ties are fair.
///
/// ```
/// use annfile::eval::Evaluation;
/// use annfile::{Builder, Quality, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("points.ann");
/// let values: Vec<f32> = (0..4000).map(|i| (i as f32).sin()).collect();
/// let index = Builder::new(&path, 4).build(Vectors::new(&values, 4)?)?;
/// let evaluation = Evaluation::exact(&index, Vectors::new(&values[1..401], 4)?, 10)?;
/// assert!(evaluation.measure(Quality::Recall(0.95))?.recall >= 0.94);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Evaluation<'a> {
    index: &'a Index,
    queries: Vectors<'a>,
    k: usize,
    threads: usize,
    selection: Option<&'a Selection>,
    truths: Vec<Truth>,
}

#[derive(Debug)]
struct Truth {
    /// Ascending.
    ids: Vec<Id>,
    last_distance: f64,
}

/// How one quality did. The counts are averages per query.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// What was asked for.
    pub quality: Quality,
    /// The share of the true neighbours that were found.
    pub recall: f64,
    /// The speed of the whole batch.
    pub queries_per_second: f64,
    /// Distances estimated from codes.
    pub codes_scored: f64,
    /// Distances computed from stored vectors.
    pub exact_distances: f64,
}

impl<'a> Evaluation<'a> {
    /// Finds the true `k` neighbours by exact search.
    pub fn exact(index: &'a Index, queries: Vectors<'a>, k: usize) -> Result<Self> {
        Self::new(index, queries, k, None)?.with_exact_truth()
    }

    /// The same for searches among the rows of `selection`.
    pub fn filtered(
        index: &'a Index,
        queries: Vectors<'a>,
        k: usize,
        selection: &'a Selection,
    ) -> Result<Self> {
        Self::new(index, queries, k, Some(selection))?.with_exact_truth()
    }

    fn with_exact_truth(mut self) -> Result<Self> {
        for hits in self.search().exact().run()?.iter() {
            let last_distance = hits.last().map_or(f64::INFINITY, |last| last.distance);
            self.add_truth(hits.iter().map(|hit| hit.id.clone()).collect(), last_distance);
        }
        Ok(self)
    }

    fn search(&self) -> Search<'a, Vectors<'a>> {
        let search = self.index.search_batch(self.queries).top(self.k);
        self.selection.map_or(search, |selection| search.filter(selection))
    }

    /// Takes the true neighbours from `truth_ids`, which has `ids_per_query` for each query, nearest first.
    pub fn with_truth(
        index: &'a Index,
        queries: Vectors<'a>,
        k: usize,
        truth_ids: &[impl AsId],
        ids_per_query: usize,
    ) -> Result<Self> {
        let mut evaluation = Self::new(index, queries, k, None)?;
        let (k, kernels, rows) = (evaluation.k, index.0.kernels, queries.rows());
        if ids_per_query < k {
            return Err(Error::invalid(format!(
                "the truth has {ids_per_query} ids per query, and {k} are needed"
            )));
        } else if Some(truth_ids.len()) != rows.checked_mul(ids_per_query) {
            return Err(Error::invalid(format!(
                "the truth has {} rows for {rows} queries",
                truth_ids.len() / ids_per_query
            )));
        }
        let mut values = vec![0.0; index.dim()];
        for (row, ids) in truth_ids.chunks(ids_per_query).enumerate() {
            let mut last = Vec::new();
            for id in ids[..k].iter().map(AsId::as_id) {
                let unknown = || {
                    Error::invalid(format!(
                        "row {row} of the truth names id {id:#}, which is not in the index"
                    ))
                };
                last = index.get(id)?.ok_or_else(unknown)?.vector;
            }
            kernels.decode(
                Encoding::Plain(queries.element()),
                queries.slice(row..row + 1).bytes,
                &mut values,
            );
            let (query, encoding) =
                (ExactQuery::new(kernels, &values, index.metric()), Encoding::Plain(crate::Element::F32));
            evaluation.add_truth(
                ids[..k].iter().map(|id| id.as_id().into()).collect(),
                kernels.distance(&query, encoding, last.as_bytes(), last.as_bytes()),
            );
        }
        Ok(evaluation)
    }

    fn new(
        index: &'a Index,
        queries: Vectors<'a>,
        k: usize,
        selection: Option<&'a Selection>,
    ) -> Result<Self> {
        queries.check_dim(index.dim())?;
        let k = (k as u64).min(selection.map_or(index.len(), Selection::len)) as usize;
        if k == 0 || queries.rows() == 0 {
            return Err(Error::invalid("recall needs at least one query, one matching row and a k of 1"));
        }
        Ok(Evaluation { index, queries, k, threads: 0, selection, truths: Vec::new() })
    }

    fn add_truth(&mut self, mut ids: Vec<Id>, last_distance: f64) {
        ids.sort_unstable();
        self.truths.push(Truth { ids, last_distance });
    }

    /// The threads for the measured searches, as in [`Search::threads`](crate::Search::threads).
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Evaluation { threads, ..self }
    }

    /// Searches for all queries: once, or again and again if that is too quick to time.
    pub fn measure(&self, quality: Quality) -> Result<Measurement> {
        let search = self.search().quality(quality).threads(self.threads);
        let (start, answers, mut passes) = (Instant::now(), search.run()?, 1.0);
        while start.elapsed() < LEAST_TIME {
            search.run()?;
            passes += 1.0;
        }
        let (seconds, queries) = (start.elapsed().as_secs_f64() / passes, answers.len() as f64);
        // Rounded vectors can put a wrong row before the last true one. Only an equal distance is a tie.
        let right = answers.iter().zip(&self.truths).map(|(hits, truth)| {
            hits.iter()
                .filter(|hit| hit.distance == truth.last_distance || truth.ids.binary_search(&hit.id).is_ok())
                .count()
        });
        Ok(Measurement {
            quality,
            recall: right.sum::<usize>() as f64 / (queries * self.k as f64),
            queries_per_second: queries / seconds,
            codes_scored: answers.work().codes_scored as f64 / queries,
            exact_distances: answers.work().exact_distances as f64 / queries,
        })
    }

    /// Measures rising efforts, until the recall reaches 0.999. A first pass, which is not reported, brings
    /// the pages in.
    pub fn curve(&self) -> Result<Vec<Measurement>> {
        self.measure(Quality::Effort(EFFORTS[0]))?;
        let mut curve: Vec<Measurement> = Vec::new();
        for effort in EFFORTS {
            if curve.last().is_none_or(|last| last.recall < ENOUGH_RECALL) {
                curve.push(self.measure(Quality::Effort(effort))?);
            }
        }
        Ok(curve)
    }
}
