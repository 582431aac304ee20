//! Several inputs read one after another as a single run of rows, with one of them open at a time.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::agreement::Agreement;
use crate::places::Places;
use crate::{BATCH_ROWS, Found, Input, Options, is_stream};

/// Large enough to read at the disk's speed, and small beside any memory budget.
const BATCH_BYTES: usize = 4 << 20;

pub(crate) struct Inputs {
    waiting: std::vec::IntoIter<PathBuf>,
    options: Options,
    agreement: Agreement,
    pub current: Input,
    /// Each input that has ended, and the count of rows up to its end.
    ended: Vec<(Places, u64)>,
    pub expected_rows: Option<u64>,
    /// Those of the inputs that have been opened, until they are taken.
    pub notes: Vec<String>,
}

impl Inputs {
    /// Of several inputs, every regular file is looked at now, so that they can agree on the types. A pipe
    /// waits for its turn, since its writer may be waiting too, and must then keep to those types.
    pub fn open(paths: &[PathBuf], mut options: Options) -> Result<Self> {
        let (first, others) = paths.split_first().context("there are no inputs")?;
        let (mut agreement, for_new_index) = (Agreement::default(), options.target.is_none());
        let mut later_rows = Some(0_u64);
        for (place, path) in paths.iter().enumerate().filter(|_| !others.is_empty()) {
            let mut rows = None;
            if !is_stream(path) {
                let input = Input::open(path, &options)?;
                agreement.include(&input, for_new_index)?;
                rows = input.found().expected_rows;
            }
            if place > 0 {
                later_rows = later_rows.zip(rows).map(|(sum, rows)| sum.saturating_add(rows));
            }
        }
        agreement.impose(&mut options);
        let current = Input::open(first, &options)?;
        agreement.include(&current, for_new_index)?;
        ensure!(
            agreement.found.dim > 0,
            "{}: it has no rows to show the dimension; `annfile create` makes an empty index",
            current.name()
        );
        Ok(Inputs {
            waiting: Vec::from(others).into_iter(),
            options,
            agreement,
            ended: Vec::new(),
            expected_rows: later_rows
                .zip(current.found().expected_rows)
                .map(|(sum, rows)| sum.saturating_add(rows)),
            notes: current.notes().collect(),
            current,
        })
    }

    pub fn found(&self) -> &Found {
        &self.agreement.found
    }

    /// Reads the next batch into `current` and returns its number of rows, which is 0 at the end.
    pub fn read(&mut self) -> Result<usize> {
        loop {
            let rows = self.current.read_some(self.current.rows_in(BATCH_BYTES).min(BATCH_ROWS))?;
            let Some(path) = (rows == 0).then(|| self.waiting.next()).flatten() else { return Ok(rows) };
            self.agreement.impose(&mut self.options);
            let next = Input::open(&path, &self.options)?;
            self.agreement.include(&next, self.options.target.is_none())?;
            self.notes.extend(next.notes());
            let places = std::mem::replace(&mut self.current, next).places;
            let end = self.ended.last().map_or(0, |(_, end)| *end) + places.rows;
            self.ended.push((places, end));
        }
    }

    /// The input that holds this row of the whole run, and the row within that input.
    pub fn place(&self, row: u64) -> (&Places, u64) {
        let before = self.ended.partition_point(|(_, end)| *end <= row);
        let start = self.ended[..before].last().map_or(0, |(_, end)| *end);
        (self.ended.get(before).map_or(&self.current.places, |(places, _)| places), row - start)
    }
}
