//! The base class of `annfile.Index`: one commit of a file, and its search.

use std::path::PathBuf;
use std::sync::Mutex;

use annfile::{IdKind, Index};
use pyo3::prelude::*;

use crate::failure::{Result, invalid};
use crate::hits::{self, Arrays};
use crate::job::{locked, on_pool};
use crate::matrix::{Codes, Matrix};
use crate::options::{count, quality_of, strategy_of};
use crate::rows::Condition;

/// The library gives so few queries to one thread anyway.
const MOST_SERIAL_QUERIES: usize = 4;
const CLOSED: &str = "the index is closed";

/// The lock is taken only under the GIL, and so never at the time of a fork.
#[pyclass(frozen, subclass, module = "annfile._annfile")]
pub struct Snapshot(Mutex<Option<Index>>);

impl Snapshot {
    pub fn index(&self) -> Result<Index> {
        locked(&self.0).clone().ok_or_else(|| invalid(CLOSED))
    }
}

pub fn has_text_ids(index: &Index) -> bool {
    index.id_kind() == Some(IdKind::Text)
}

#[pymethods]
impl Snapshot {
    #[new]
    fn new(py: Python, path: PathBuf) -> Result<Snapshot> {
        Ok(Snapshot(Mutex::new(Some(py.detach(|| Index::open(path))?))))
    }

    /// Finds the nearest rows, and returns their ids and distances, nearest first.
    ///
    /// One query gives two 1-D arrays of its hits. A matrix gives two matrices with `k` columns, padded with
    /// -1 and infinity. Text ids, and ids from 2^63, come as object arrays padded with None.
    ///
    /// Args:
    ///     queries: A vector or a matrix: dense, sparse, sets or a table.
    ///     k: The most hits for each query. None is no limit, for use with `radius`.
    ///     recall: The share of the true neighbours to find, on average. The default is 0.95.
    ///     effort: In place of a recall, the work to do: from 10 to about 1,400.
    ///     exact: In place of a recall, compares each query with every row.
    ///     where: An SQL condition such as "year >= ?", or the result of `select`.
    ///     threads: The most threads for a matrix. The default is all cores.
    ///     params: A value for each ? of `where`. After IN, one may be a list.
    ///     radius: Leaves out hits that are farther.
    ///     strategy: "auto", "codes", "walk", "buckets", "gnns", a `Buckets` or a `Gnns`.
    ///     codes: The queries' binary codes, if the index was built with `codes`.
    #[pyo3(
        signature = (queries, k=Some(10), recall=None, effort=None, exact=false, r#where=None, threads=None, *,
            params=None, radius=None, strategy=None, codes=None),
        text_signature = "($self, queries, k=10, recall=None, effort=None, exact=False, where=None, threads=None, *, params=None, radius=None, strategy=None, codes=None)"
    )]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn search<'py>(
        &self,
        queries: &Bound<'py, PyAny>,
        k: Option<i64>,
        recall: Option<f64>,
        effort: Option<i64>,
        exact: bool,
        r#where: Option<&Bound<'py, PyAny>>,
        threads: Option<i64>,
        params: Option<&Bound<'py, PyAny>>,
        radius: Option<f64>,
        strategy: Option<&Bound<'py, PyAny>>,
        codes: Option<&Bound<'py, PyAny>>,
    ) -> Result<Arrays<'py>> {
        let (py, index) = (queries.py(), self.index()?);
        let (matrix, codes, condition) =
            (Matrix::of(queries)?, Codes::of(codes)?, Condition::of(r#where, params)?);
        let (k, threads) = (k.map(|k| count("k", k)).transpose()?, count("threads", threads.unwrap_or(0))?);
        let (vectors, quality) = (matrix.vectors()?, quality_of(recall, effort, exact)?);
        let search = index
            .search_batch(vectors)
            .top(k.unwrap_or(usize::MAX))
            .quality(quality.unwrap_or_default())
            .radius(radius.unwrap_or(f64::INFINITY))
            .strategy(strategy_of(strategy, quality)?)
            .codes(codes.bytes()?);
        let search = condition.as_ref().map_or(search, |condition| search.filter(condition.restriction()));
        let answers = if threads == 1 || vectors.rows() <= MOST_SERIAL_QUERIES {
            py.detach(|| search.threads(1).run())?
        } else {
            on_pool(py, || search.threads(threads).run())?
        };
        if matrix.is_single() {
            return Ok(hits::of_one(py, &answers[0], has_text_ids(&index)));
        }
        Ok(hits::of_many(py, &answers.iter().collect::<Vec<_>>(), k, has_text_ids(&index))?)
    }

    /// Reads the part that every search walks into the page cache, so that the first searches are fast too.
    fn warm(&self, py: Python) -> Result<()> {
        let index = self.index()?;
        py.detach(|| index.warm());
        Ok(())
    }

    fn __len__(&self) -> Result<usize> {
        Ok(self.index()?.len() as usize)
    }

    fn _refresh(&self) -> Result<bool> {
        Ok(locked(&self.0).as_mut().ok_or_else(|| invalid(CLOSED))?.refresh()?)
    }

    fn _close(&self) {
        locked(&self.0).take();
    }
}
