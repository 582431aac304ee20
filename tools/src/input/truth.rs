//! Ground truth: a matrix with each query's true neighbours in a row, nearest first.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::format::Format;
use super::ids::{open_integers, read_id_rows};
use super::matrix::Purpose;
use super::source::{self, Source};
use crate::output::counted;

const BATCH_ROWS: usize = 256;

/// The first `k` ids of every row.
pub fn read_truth(path: &Path, queries: usize, k: usize) -> Result<Vec<u64>> {
    let read = || -> Result<_> {
        let source = Source::open(path, &std::env::temp_dir())?;
        let format = Format::recognise(path, &source)
            .context("cannot tell its format; the truth must be a .npy, .ivecs or .ibin file")?;
        let mut matrix = open_integers(format, source, Purpose::Truth)?;
        let columns = matrix.shape.columns;
        ensure!(columns >= k, "it holds {} a query, but -k is {k}", counted(columns as u64, "id"));
        let mut ids = Vec::new();
        while read_id_rows(&mut matrix, BATCH_ROWS, k, &mut ids)? > 0 {
            ensure!(ids.len() <= queries * k, "it holds more rows than the {queries} of the queries");
        }
        let rows = ids.len() / k;
        ensure!(rows == queries, "it holds {}, but the queries have {queries}", counted(rows as u64, "row"));
        Ok(ids)
    };
    read().with_context(|| source::name_of(path))
}
