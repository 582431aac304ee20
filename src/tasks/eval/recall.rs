//! The recall and speed of an index on given queries.

use crate::error::{Error, Result};
use crate::id::{AsId, Id};
use crate::index::{Index, Search, Selection};
use crate::segment::{Gnns, Quality, Strategy};
use crate::vectors::Vectors;
use std::time::{Duration, Instant};

const EFFORTS: [usize; 17] = [10, 12, 16, 20, 26, 34, 44, 58, 76, 100, 140, 200, 280, 400, 600, 900, 1400];
/// The numbers of codes to rerank, and of restarts, rise by about this factor.
const STEP: f64 = 1.7;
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
    strategy: Strategy,
    codes: &'a [u8],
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
    /// The way in which it was searched.
    pub strategy: Strategy,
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
        let (k, rows) = (evaluation.k, queries.rows());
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
        for (row, ids) in truth_ids.chunks(ids_per_query).enumerate() {
            let (query, mut last_distance) = ((queries.slice(row..row + 1), row), 0.0);
            for id in ids[..k].iter().map(AsId::as_id) {
                let unknown = || {
                    Error::invalid(format!(
                        "row {row} of the truth names id {id:#}, which is not in the index"
                    ))
                };
                last_distance = index.0.distance_to(query, id)?.ok_or_else(unknown)?;
            }
            evaluation.add_truth(ids[..k].iter().map(|id| id.as_id().into()).collect(), last_distance);
        }
        Ok(evaluation)
    }

    fn new(
        index: &'a Index,
        queries: Vectors<'a>,
        k: usize,
        selection: Option<&'a Selection>,
    ) -> Result<Self> {
        index.search_batch(queries.slice(0..0)).run()?;
        let k = (k as u64).min(selection.map_or(index.len(), Selection::len)) as usize;
        if k == 0 || queries.rows() == 0 {
            return Err(Error::invalid("recall needs at least one query, one matching row and a k of 1"));
        }
        Ok(Evaluation {
            index,
            queries,
            k,
            threads: 0,
            selection,
            truths: Vec::new(),
            strategy: Strategy::Auto,
            codes: &[],
        })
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

    /// The way of the measured searches, as in [`Search::strategy`](crate::Search::strategy).
    #[must_use]
    pub fn strategy(self, strategy: Strategy) -> Self {
        Evaluation { strategy, ..self }
    }

    /// The queries' own codes, as in [`Search::codes`](crate::Search::codes).
    #[must_use]
    pub fn codes(self, codes: &'a [u8]) -> Self {
        Evaluation { codes, ..self }
    }

    /// Searches for all queries: once, or again and again if that is too quick to time.
    pub fn measure(&self, quality: Quality) -> Result<Measurement> {
        self.measure_by(if quality == Quality::Exact { Strategy::Auto } else { self.strategy }, quality)
    }

    fn measure_by(&self, strategy: Strategy, quality: Quality) -> Result<Measurement> {
        let search =
            self.search().strategy(strategy).codes(self.codes).quality(quality).threads(self.threads);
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
            strategy,
            recall: right.sum::<usize>() as f64 / (queries * self.k as f64),
            queries_per_second: queries / seconds,
            codes_scored: answers.work().codes_scored as f64 / queries,
            exact_distances: answers.work().exact_distances as f64 / queries,
        })
    }

    /// Measures ever more thorough searches, until the recall reaches 0.999: by rising effort, or for buckets by
    /// radius and for GNNS by restarts. Those end once they compare half of all rows. A first pass, which is not
    /// reported, brings the pages in.
    pub fn curve(&self) -> Result<Vec<Measurement>> {
        let (mut curve, rows) = (Vec::<Measurement>::new(), self.index.len() as f64);
        let is_classic = !matches!(self.strategy, Strategy::Auto | Strategy::Walk);
        for (strategy, quality) in (0..).map_while(|step| self.setting(step)) {
            if curve.is_empty() {
                self.measure_by(strategy, quality)?;
            }
            let measured = self.measure_by(strategy, quality)?;
            curve.push(measured);
            let share =
                measured.exact_distances / self.selection.map_or(rows, |selection| selection.len() as f64);
            if measured.recall >= ENOUGH_RECALL || (is_classic && share >= 0.5) {
                break;
            }
        }
        Ok(curve)
    }

    fn setting(&self, step: usize) -> Option<(Strategy, Quality)> {
        let (rising, rows) = (STEP.powi(step as i32), self.index.len() as f64);
        match self.strategy {
            Strategy::Buckets { .. } => {
                let radius = step + step.saturating_sub(12).pow(2) / 2;
                (radius <= usize::from(u16::MAX))
                    .then_some((Strategy::Buckets { max_hamming: Some(radius) }, Quality::default()))
            }
            Strategy::Gnns(gnns) => {
                let restarts = rising.round() as usize;
                (step == 0 || rising <= (rows / 16.0).min(1000.0))
                    .then_some((Strategy::Gnns(Gnns { restarts, ..gnns }), Quality::default()))
            }
            Strategy::Codes => (rising <= rows)
                .then_some((self.strategy, Quality::Effort((self.k as f64 * rising) as usize))),
            _ => EFFORTS.get(step).map(|&effort| (self.strategy, Quality::Effort(effort))),
        }
    }
}
