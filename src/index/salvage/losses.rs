//! What salvage has lost so far, and what it is unsure of.

use super::LostField;
use super::id_set::{Gathered, IdSet};
use crate::error::Result;
use crate::fields::Field;
use crate::id::IdRef;
use crate::index::pending::PendingIds;
use crate::storage::Scratch;
use rangemap::RangeInclusiveSet;
use std::collections::BTreeMap;

pub(super) struct Losses {
    scratch: Scratch,
    /// The ids of whole segments, which are too many to be listed one by one.
    pub segments: RangeInclusiveSet<u64>,
    rows: PendingIds,
    pub unnamed_rows: u64,
    doubtful: Gathered,
    /// By the field's place, or none where it may be any field.
    values: BTreeMap<Option<usize>, Gathered>,
}

impl Losses {
    pub fn new(scratch: Scratch) -> Losses {
        let (segments, rows, unnamed_rows, doubtful, values) = Default::default();
        Losses { scratch, segments, rows, unnamed_rows, doubtful, values }
    }

    /// Whether any row with a known id has been lost.
    pub fn has_named_rows(&self) -> bool {
        !self.segments.is_empty() || self.rows.ids.len() > 0
    }

    pub fn is_lost(&mut self, id: IdRef) -> Result<bool> {
        Ok(id.number().is_some_and(|number| self.segments.contains(&number))
            || self.rows.find(id, &self.scratch)?.is_some())
    }

    /// The id must not be lost already.
    pub fn lose(&mut self, id: IdRef) -> Result<()> {
        self.rows.push(id, &self.scratch)
    }

    pub fn regain(&mut self, id: IdRef) -> Result<()> {
        id.number().inspect(|&number| self.segments.remove(number..=number));
        self.rows.find(id, &self.scratch)?.map_or(Ok(()), |row| self.rows.drop_row(row, &self.scratch))
    }

    pub fn doubt(&mut self, id: IdRef) -> Result<()> {
        self.doubtful.add(id, &self.scratch)
    }

    pub fn lose_value(&mut self, field: Option<usize>, id: IdRef) -> Result<()> {
        self.values.entry(field).or_default().add(id, &self.scratch)
    }

    /// The lost rows, the doubtful ones, and those that have lost values of `fields`.
    pub fn finish(mut self, fields: &[Field]) -> Result<(IdSet, IdSet, Vec<LostField>)> {
        let (scratch, mut lost) = (&self.scratch, Gathered::default());
        self.rows.settle();
        self.segments.into_iter().try_for_each(|run| lost.add_run(run, scratch))?;
        (0..self.rows.ids.len()).try_for_each(|row| lost.add(self.rows.ids.get(row), scratch))?;
        let lost_field = |(place, ids): (Option<usize>, Gathered)| {
            Ok(LostField { name: place.map(|place| fields[place].name().into()), ids: ids.finish(scratch)? })
        };
        let lost_fields = self.values.into_iter().map(lost_field).collect::<Result<_>>()?;
        Ok((lost.finish(scratch)?, self.doubtful.finish(scratch)?, lost_fields))
    }
}
