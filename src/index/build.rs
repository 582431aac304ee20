//! A build in progress: it cuts the input into segments, keeps ids distinct, and publishes the file.

use super::Index;
use crate::error::{Error, Result};
use crate::format::{FORMAT_VERSION, Manifest, SegmentEntry};
use crate::segment::{Input, InputIds, WriteContext, write_segment};
use crate::storage::{Output, Spool};
use crate::vectors::Vectors;
use rayon::prelude::*;
use std::path::PathBuf;
use zerocopy::IntoBytes;

/// Ids are made and read back in runs of this many.
const ID_RUN: usize = 1 << 16;

/// A build that is taking vectors. Dropping it publishes nothing and leaves nothing behind.
///
/// A batch that is refused for its own content, such as a NaN, adds nothing, and the build can go on.
/// After any other error it can only be dropped.
#[must_use = "a build writes no file until `finish` is called"]
pub struct Build {
    pool: rayon::ThreadPool,
    state: State,
    failed: bool,
}

struct State {
    path: PathBuf,
    context: WriteContext,
    output: Output,
    segments: Vec<SegmentEntry>,
    /// The rows of the next segment.
    input: Input,
    /// The ids of all rows, in input order.
    ids: Spool,
    ids_are_given: Option<bool>,
}

impl Build {
    pub(super) fn new(
        path: PathBuf,
        context: WriteContext,
        pool: rayon::ThreadPool,
        output: Output,
    ) -> Build {
        let (input, ids) =
            (Input::new(context.kernels, context.schema, output.folder()), Spool::new(output.folder(), 8));
        Build {
            pool,
            state: State { path, context, output, segments: Vec::new(), input, ids, ids_are_given: None },
            failed: false,
        }
    }

    /// Adds vectors whose ids are their row numbers, counted over all batches.
    pub fn add(&mut self, vectors: Vectors) -> Result<()> {
        self.add_batch(vectors, None)
    }

    /// Adds vectors with one id each. A repeated id is found later, by [`Build::finish`] at the latest.
    pub fn add_with_ids(&mut self, vectors: Vectors, ids: &[u64]) -> Result<()> {
        self.add_batch(vectors, Some(ids))
    }

    fn add_batch(&mut self, vectors: Vectors, ids: Option<&[u64]>) -> Result<()> {
        self.check_usable()?;
        self.pool.install(|| {
            self.state.check(vectors, ids)?;
            self.state.append(vectors, ids).inspect_err(|_| self.failed = true)
        })
    }

    /// Builds the index, and publishes the file in one step once it is safely on the disk.
    pub fn finish(self) -> Result<Index> {
        self.check_usable()?;
        self.pool.install(|| self.state.finish())
    }

    fn check_usable(&self) -> Result<()> {
        if self.failed { Err(Error::invalid("this build has failed, and cannot go on")) } else { Ok(()) }
    }
}

impl State {
    fn check(&self, vectors: Vectors, ids: Option<&[u64]>) -> Result<()> {
        let schema = &self.context.schema;
        vectors.check_dim(schema.dim)?;
        if vectors.element() != schema.element {
            return Err(Error::invalid(format!(
                "the vectors are {}, but the build was started for {}",
                vectors.element(),
                schema.element
            )));
        } else if let Some(ids) = ids.filter(|ids| ids.len() != vectors.rows()) {
            return Err(Error::invalid(format!(
                "there are {} ids for {} vectors",
                ids.len(),
                vectors.rows()
            )));
        } else if self.ids_are_given.is_some_and(|given| given != ids.is_some()) {
            return Err(Error::invalid("either all batches of a build have ids, or none"));
        }
        self.input.check(vectors, self.ids.rows() as u64)
    }

    fn append(&mut self, vectors: Vectors, ids: Option<&[u64]>) -> Result<()> {
        self.ids_are_given = Some(ids.is_some());
        let (segment_rows, mut done) = (self.context.thresholds.segment_rows(vectors.dim()), 0);
        while done < vectors.rows() {
            self.context.watcher.check_cancelled()?;
            let run = done..vectors.rows().min(done + ID_RUN.min(segment_rows - self.input.rows()));
            match ids {
                Some(ids) => self.ids.append(ids[run.clone()].as_bytes())?,
                None => self
                    .ids
                    .append((self.ids.rows() as u64..).take(run.len()).collect::<Vec<_>>().as_bytes())?,
            }
            self.input.append(vectors.slice(run.clone()))?;
            if self.input.rows() == segment_rows {
                self.write_segment()?;
            }
            done = run.end;
        }
        Ok(())
    }

    fn write_segment(&mut self) -> Result<()> {
        let context = &self.context;
        let mut input = std::mem::replace(
            &mut self.input,
            Input::new(context.kernels, context.schema, self.output.folder()),
        );
        let (mut id_buffer, mut order) =
            (context.scratch.buffer::<u64>(input.rows())?, context.scratch.buffer::<u32>(input.rows())?);
        self.ids.read(self.ids.rows() - input.rows(), id_buffer.as_mut_bytes())?;
        let ids = &id_buffer[..];
        (0..).zip(order.iter_mut()).for_each(|(row, entry)| *entry = row);
        order.par_sort_unstable_by_key(|&row| ids[row as usize]);

        let ascending = order.iter().map(|&row| ids[row as usize]);
        let mut repeated =
            ascending.clone().zip(ascending.clone().skip(1)).find(|(a, b)| a == b).map(|(id, _)| id);
        if repeated.is_none() && !self.segments.is_empty() && self.ids_are_given == Some(true) {
            let earlier = Index::new(&self.path, FORMAT_VERSION, self.manifest(), self.output.map()?)?;
            repeated = ascending
                .map(|id| Ok(earlier.find(id)?.map(|_| id)))
                .find_map(Result::transpose)
                .transpose()?;
        }
        if let Some(id) = repeated {
            return Err(self.repeated_id(id)?);
        }
        let entry = write_segment(context, &mut input, InputIds { ids, order: &order }, &mut self.output);
        self.segments.push(entry.map_err(|error| error.in_file(&self.path))?);
        Ok(())
    }

    /// The error for an id that at least two rows have.
    fn repeated_id(&self, id: u64) -> Result<Error> {
        let mut rows = Vec::new();
        for first in (0..self.ids.rows()).step_by(ID_RUN) {
            let mut run = vec![0u64; ID_RUN.min(self.ids.rows() - first)];
            self.ids.read(first, run.as_mut_bytes())?;
            rows.extend(
                (first as u64..).zip(run).filter(|&(_, other)| other == id).map(|(row, _)| row).take(2),
            );
        }
        Ok(Error::RepeatedId { id, first_row: rows[0], second_row: rows[1] })
    }

    fn manifest(&self) -> Manifest {
        let highest_id = self.segments.iter().map(|segment| *segment.ids.end()).max();
        Manifest { schema: self.context.schema, highest_id, segments: self.segments.clone() }
    }

    fn finish(mut self) -> Result<Index> {
        if self.input.rows() > 0 {
            self.write_segment()?;
        }
        self.context.watcher.stage("syncing", 1)?;
        let manifest = self.manifest();
        let mapping = self.output.publish(&manifest)?;
        Index::new(&self.path, FORMAT_VERSION, manifest, mapping)
    }
}
