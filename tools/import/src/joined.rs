//! Several inputs read one after another as a single run of rows, with few of them open at a time.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::agreement::Agreement;
use crate::places::Places;
use crate::{BATCH_ROWS, Format, Found, Input, Options, is_stream};

/// Large enough to read at the disk's speed, and small beside any memory budget.
const BATCH_BYTES: usize = 4 << 20;

/// Well within the usual limits on open files.
const MOST_KEPT_OPEN: usize = 128;

struct Waiting {
    path: PathBuf,
    /// As it was opened for the first look, if opening it again would be slow.
    kept: Option<Input>,
}

impl Waiting {
    fn open(self, options: &Options) -> Result<Input> {
        self.kept
            .filter(|input| has_settled_types(input.found(), options))
            .map_or_else(|| Input::open(&self.path, options), Ok)
    }
}

fn has_settled_types(found: &Found, options: &Options) -> bool {
    found.ids.as_ref().is_none_or(|ids| Some(ids.kind) == options.settled_id_kind())
        && found.fields.iter().all(|field| field.field_type == options.settled_type(&field.name))
}

/// A table of text that knows its rows has been parsed to the end. If there is much, it waits on the disk and not in memory.
fn is_worth_keeping(input: &Input) -> bool {
    let is_large = input.found().expected_rows.is_some_and(|rows| rows > input.rows_in(BATCH_BYTES) as u64);
    is_large
        && matches!(
            input.format,
            Some(Format::Csv | Format::Tsv | Format::Jsonl | Format::Json | Format::Svmlight)
        )
}

pub(crate) struct Inputs {
    waiting: std::vec::IntoIter<Waiting>,
    pub options: Options,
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
        let (mut agreement, for_new_index) = (Agreement::default(), options.target.is_none());
        let (mut waiting, mut kept_open, mut later_rows) = (Vec::new(), 0, Some(0_u64));
        for (place, path) in paths.iter().enumerate() {
            let (mut rows, mut kept) = (None, None);
            if paths.len() > 1 && !is_stream(path) {
                let input = Input::open(path, &options)?;
                agreement.include(&input, for_new_index)?;
                rows = input.found().expected_rows;
                kept = Some(input).filter(|input| kept_open < MOST_KEPT_OPEN && is_worth_keeping(input));
                kept_open += usize::from(kept.is_some());
            }
            waiting.push(Waiting { path: path.clone(), kept });
            if place > 0 {
                later_rows = later_rows.zip(rows).map(|(sum, rows)| sum.saturating_add(rows));
            }
        }
        agreement.impose(&mut options);
        let mut waiting = waiting.into_iter();
        let current = waiting.next().context("there are no inputs")?.open(&options)?;
        agreement.include(&current, for_new_index)?;
        ensure!(
            agreement.found.dim > 0,
            "{}: it has no rows to show the dimension; `annfile create` makes an empty index",
            current.name()
        );
        Ok(Inputs {
            waiting,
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
            let Some(waiting) = (rows == 0).then(|| self.waiting.next()).flatten() else { return Ok(rows) };
            self.agreement.impose(&mut self.options);
            let next = waiting.open(&self.options)?;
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
