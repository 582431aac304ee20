//! The options of a search, and its way through threads and segments.

use super::hash_codes::Coder;
use super::queries::{self, check_shape};
use super::{Index, Member, Restriction, Snapshot};
use crate::error::{Error, Result};
use crate::method::Graph;
use crate::metric::Metric;
use crate::segment::{
    Eligible, Hit, LEAST_PLANNED_BATCH, Matches, Nearest, Quality, Seeker, Strategy, Target, Work,
};
use crate::vectors::Vectors;
use rayon::prelude::*;
use std::borrow::Cow;
use std::sync::Arc;

/// A thread takes its queries in blocks of at most so many values, which bounds its working memory.
const BLOCK_VALUES: usize = 16 << 20;
/// Fewer queries are not worth a thread.
const LEAST_SHARE: usize = 4;
/// The same with a filter, whose rows each thread may have to prepare for a matrix product.
const LEAST_FILTERED_SHARE: usize = 32;

/// A search that is ready to run, for one query or for a batch.
///
/// It returns `min(k, matching rows)` hits, nearest first, with ties going to the smaller id. Only a radius, or
/// a [`Strategy`] of buckets or GNNS, makes them fewer. Distances are exact, even where the choice of rows is approximate.
///
/// ```
/// # use annfile::{Builder, Vectors};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("line.ann");
/// let values: Vec<f32> = (0..100).map(|i| i as f32).collect();
/// let index = Builder::new(&path, 1).build(Vectors::new(&values, 1)?)?;
///
/// let hits = index.search(&[41.75]).top(5).radius(1.0).run()?;
/// assert_eq!(hits.into_iter().map(|hit| hit.id).collect::<Vec<_>>(), [42, 41]);
///
/// let answers = index.search_batch(Vectors::new(&[7u8, 200], 1)?).top(1).exact().run()?;
/// assert!(answers[0][0].id == 7 && answers[1][0].id == 99);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a search does nothing until `run` is called"]
pub struct Search<'a, Queries> {
    index: &'a Index,
    queries: Queries,
    k: usize,
    quality: Quality,
    radius: f64,
    threads: usize,
    restriction: Option<Restriction<'a>>,
    strategy: Strategy,
    codes: &'a [u8],
}

/// The rows that a search chooses from, and how many hits that gives.
struct Scope<'a> {
    /// Where the search has a use for the queries' codes.
    coder: Option<&'a Coder>,
    matches: Option<Arc<[Matches]>>,
    k: usize,
    queries: usize,
}

impl<'a, Queries> Search<'a, Queries> {
    pub(super) fn new(index: &'a Index, queries: Queries) -> Self {
        Search {
            index,
            queries,
            k: 10,
            quality: Quality::default(),
            radius: f64::INFINITY,
            threads: 0,
            restriction: None,
            strategy: Strategy::Auto,
            codes: &[],
        }
    }

    /// The number of hits. The default is 10.
    pub fn top(self, k: usize) -> Self {
        Search { k, ..self }
    }

    /// How good the search must be. The default is a recall of 0.95.
    pub fn quality(self, quality: Quality) -> Self {
        Search { quality, ..self }
    }

    /// Short for [`Quality::Recall`].
    pub fn recall(self, recall: f64) -> Self {
        self.quality(Quality::Recall(recall))
    }

    /// Short for [`Quality::Effort`].
    pub fn effort(self, effort: usize) -> Self {
        self.quality(Quality::Effort(effort))
    }

    /// Short for [`Quality::Exact`].
    pub fn exact(self) -> Self {
        self.quality(Quality::Exact)
    }

    /// Leaves out hits that are farther than `radius`. There are still at most [`top`](Self::top) hits.
    pub fn radius(self, radius: f64) -> Self {
        Search { radius, ..self }
    }

    /// Chooses only among the rows that match a [`Filter`](crate::Filter), at the same recall.
    /// For many searches with one filter, pass its [`Selection`](crate::Selection).
    pub fn filter(self, filter: impl Into<Restriction<'a>>) -> Self {
        Search { restriction: Some(filter.into()), ..self }
    }

    /// The parts of the index to use. Buckets and GNNS have their own settings, and take no quality.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Search { strategy, ..self }
    }

    /// The code of each query, one after another, for a file of [given codes](crate::Method::given_code_bytes).
    /// Without them, such a file is searched by its small-world graph or else exactly.
    pub fn codes(self, codes: &'a [u8]) -> Self {
        Search { codes, ..self }
    }

    fn coder(&self, queries: usize) -> Result<Option<&'a Coder>> {
        let (schema, needs_codes) = (&self.index.0.manifest.schema, self.strategy.needs_codes());
        self.strategy.check(&schema.method)?;
        Snapshot::check_given_codes(schema, self.codes, queries, needs_codes)?;
        if self.quality == Quality::Exact && self.strategy != Strategy::Auto {
            return Err(Error::invalid("an exact search takes no strategy"));
        }
        let may_use_codes = matches!(self.strategy, Strategy::Auto | Strategy::Walk)
            && self.quality != Quality::Exact
            && schema.method.graph != Some(Graph::SmallWorld)
            && (schema.method.projection.is_some() || !self.codes.is_empty());
        if needs_codes || may_use_codes { self.index.0.coder() } else { Ok(None) }
    }

    /// Checks the options, and applies the filter.
    fn scope(&self, queries: usize) -> Result<Scope<'a>> {
        let metric = self.index.metric();
        if self.radius.is_nan() || (self.radius < 0.0 && metric != Metric::InnerProduct) {
            return Err(Error::invalid(format!("{} is no radius for the metric {metric}", self.radius)));
        }
        self.quality.check()?;
        let coder = self.coder(queries)?;
        let matches = self.restriction.map(|restriction| restriction.matches_in(self.index)).transpose()?;
        let rows = matches
            .as_ref()
            .map_or(self.index.len(), |all| all.iter().map(|matches| matches.len() as u64).sum());
        Ok(Scope { coder, matches, queries, k: rows.min(self.k as u64) as usize })
    }

    /// Answers the queries from row `first_row` of the batch on.
    fn answer(&self, scope: &Scope, vectors: Vectors, first_row: usize, answers: &mut Answers) -> Result<()> {
        let (snapshot, k) = (&*self.index.0, scope.k);
        let (kernels, schema) = (snapshot.kernels, &snapshot.manifest.schema);
        let (queries, codes) =
            (queries::Queries::new(kernels, schema, vectors, first_row)?, &mut Cow::default());
        let mut seekers = Vec::with_capacity(vectors.rows());
        queries.for_each(snapshot, first_row, |query| {
            seekers.push(Seeker {
                query,
                nearest: Nearest::new(k.max(1), self.radius),
                hidden: &[],
                code: &[],
            })
        })?;
        let shape = scope.coder.map(|coder| &coder.shape);
        if let Some(coder) = scope.coder {
            let given = self.codes.get(first_row * coder.shape.bytes()..).unwrap_or_default();
            *codes = coder.codes((kernels, schema), seekers.iter().map(|seeker| seeker.query), given);
            seekers
                .iter_mut()
                .zip(codes.chunks(coder.shape.bytes()))
                .for_each(|(seeker, code)| seeker.code = code);
        }
        // The largest segment comes first, as it sets the tightest bound for the others.
        for (place, Member { segment, deleted, .. }) in snapshot.largest_first().filter(|_| k > 0) {
            let eligible =
                scope.matches.as_ref().map_or(Eligible::Live(deleted), |all| Eligible::Matching(&all[place]));
            let (&Search { radius, quality, strategy, .. }, tuning) =
                (self, snapshot.manifest.tuning.as_ref());
            seekers.iter_mut().for_each(|seeker| seeker.nearest.member = place as u32);
            let work = Target {
                kernels,
                segment,
                eligible,
                k,
                radius,
                quality,
                strategy,
                shape,
                tuning,
                queries: scope.queries,
            }
            .search(&mut seekers);
            answers.work += work.map_err(|error| error.in_file(&snapshot.path))?;
        }
        answers.hits.extend(seekers.into_iter().map(|seeker| seeker.nearest.into_hits()));
        let may_be_fewer = self.radius < f64::INFINITY
            || matches!(self.strategy, Strategy::Buckets { .. } | Strategy::Gnns(_));
        if !may_be_fewer && answers.hits.last().is_some_and(|hits| hits.len() < k) {
            let offset = snapshot.commit.manifest_offset.get() as usize;
            return Err(
                Error::damaged("manifest", offset, "it counts too few deleted rows").in_file(&snapshot.path)
            );
        }
        Ok(())
    }
}

impl Search<'_, &[f32]> {
    /// Runs the search on the calling thread.
    pub fn run(self) -> Result<Vec<Hit>> {
        let scope = &self.scope(1)?;
        if self.queries.len() != self.index.dim() && !self.index.0.manifest.schema.is_sparse() {
            return Err(Error::WrongDimension { expected: self.index.dim(), found: self.queries.len() });
        }
        let mut answers = Answers::default();
        self.answer(scope, Vectors::one(self.queries), 0, &mut answers)?;
        Ok(answers.hits.pop().unwrap_or_default())
    }
}

impl Search<'_, Vectors<'_>> {
    /// The most threads to use, from rayon's current pool. The default, 0, means all of them.
    /// With 1, the search stays on the calling thread.
    pub fn threads(self, threads: usize) -> Self {
        Search { threads, ..self }
    }

    /// Runs the search.
    pub fn run(self) -> Result<Answers> {
        let scope = &self.scope(self.queries.rows())?;
        check_shape(&self.index.0.manifest.schema, self.queries)?;
        let (rows, least_share) = (
            self.queries.rows(),
            if scope.queries >= LEAST_PLANNED_BATCH && scope.matches.is_some() {
                LEAST_FILTERED_SHARE
            } else {
                LEAST_SHARE
            },
        );
        if self.threads == 1 || rows <= least_share {
            return self.run_share(scope, 0..rows);
        }
        let threads = if self.threads == 0 { rayon::current_num_threads() } else { self.threads };
        let share = rows.div_ceil(threads).max(least_share);
        let shares = (0..rows)
            .into_par_iter()
            .step_by(share)
            .map(|first| self.run_share(scope, first..rows.min(first + share)));
        let mut answers = Answers::default();
        // Going through the shares in order reports the first bad row, whichever thread met one first.
        for share in shares.collect::<Vec<_>>() {
            let share = share?;
            answers.hits.extend(share.hits);
            answers.work += share.work;
        }
        Ok(answers)
    }

    fn run_share(&self, scope: &Scope, rows: std::ops::Range<usize>) -> Result<Answers> {
        let (dim, mut answers) = (self.index.0.manifest.schema.planned_dim(), Answers::default());
        let block_rows = BLOCK_VALUES / dim.max(scope.k.min(BLOCK_VALUES)).max(64);
        for first in rows.clone().step_by(block_rows) {
            self.answer(
                scope,
                self.queries.slice(first..rows.end.min(first + block_rows)),
                first,
                &mut answers,
            )?;
        }
        Ok(answers)
    }
}

/// The hits of each query of a batch, in the order of the queries.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers {
    hits: Vec<Vec<Hit>>,
    work: Work,
}

impl Answers {
    /// The number of queries.
    pub fn len(&self) -> usize {
        self.hits.len()
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.hits.is_empty()
    }

    /// Each query's hits.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Hit]> {
        self.hits.iter().map(Vec::as_slice)
    }

    /// What the whole batch computed.
    pub fn work(&self) -> Work {
        self.work
    }
}

impl std::ops::Index<usize> for Answers {
    type Output = [Hit];

    fn index(&self, query: usize) -> &[Hit] {
        &self.hits[query]
    }
}
