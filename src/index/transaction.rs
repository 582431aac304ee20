//! Changes to an index that take effect together or not at all.

use super::intake::{Ids, Intake};
use super::plan::{Load, Planner};
use super::{Index, Writer};
use crate::error::{Error, Result};
use crate::fields::Batch;
use crate::filter::Filter;
use crate::format::MAX_METADATA_BYTES;
use crate::id::{AsId, Id};
use crate::segment::Structure;
use std::ops::Range;

/// Changes that nobody sees before [`Transaction::commit`]. Dropping it leaves the file as it was.
///
/// It holds the file's write lock, and may be larger than memory. Each call sees the earlier ones.
/// A batch that is refused for its own content, such as a NaN or a repeated id, changes nothing, and the
/// transaction can go on. After any other error it can only be dropped.
///
/// [`Writer`] has an example.
#[must_use = "a transaction changes nothing until `commit` is called"]
pub struct Transaction {
    writer: Writer,
    base: Index,
    intake: Intake,
    has_changes: bool,
}

/// A transaction that is safely on the disk.
#[derive(Debug)]
#[non_exhaustive]
pub struct Committed {
    /// The index with the transaction's changes.
    pub index: Index,
    /// How the upkeep after the commit went. Its failure loses nothing, and the next commit tries again,
    /// but searches get slower and the file grows while it keeps failing.
    pub upkeep: Result<()>,
}

impl Transaction {
    pub(super) fn new(writer: Writer, base: Index, intake: Intake) -> Transaction {
        Transaction { writer, base, intake, has_changes: false }
    }

    /// The index as it was when the transaction began. No other writer can change it meanwhile.
    pub fn before(&self) -> &Index {
        &self.base
    }

    /// Adds rows, and returns their ids, which go on from the highest id that the file has ever had.
    ///
    /// The vectors may be of any element type, if the index's own type holds their values exactly.
    pub fn add<'a>(&mut self, batch: impl Into<Batch<'a>>) -> Result<Range<u64>> {
        self.take(batch.into(), Ids::Next)
    }

    /// Adds rows with one id each. It is an error if a row already has one of them.
    pub fn add_with_ids<'a>(&mut self, batch: impl Into<Batch<'a>>, ids: &[impl AsId]) -> Result<()> {
        self.take(batch.into(), Ids::New(&ids)).map(drop)
    }

    /// Adds rows in place of any that have their ids, with none of their old fields. Of several with one id, the last wins.
    pub fn upsert<'a>(&mut self, batch: impl Into<Batch<'a>>, ids: &[impl AsId]) -> Result<()> {
        self.take(batch.into(), Ids::Replacing(&ids)).map(drop)
    }

    fn take(&mut self, batch: Batch, ids: Ids) -> Result<Range<u64>> {
        self.intake
            .add(batch, ids)
            .inspect(|_| self.has_changes |= batch.vectors.rows() + batch.columns.len() > 0)
    }

    /// Deletes the rows that have `ids`. Returns the ids that no row had when their turn came.
    ///
    /// The rows' bytes stay in the file until upkeep or [`Writer::compact`] rewrites it.
    pub fn delete(&mut self, ids: &[impl AsId]) -> Result<Vec<Id>> {
        ids.iter().try_for_each(|id| id.as_id().check_kind(self.intake.draft().context().schema.ids))?;
        let missing = self.intake.change(ids.len(), |draft| {
            let missing = ids.iter().map(AsId::as_id).filter_map(|id| {
                draft.delete(id).map(|was_there| (!was_there).then(|| id.into())).transpose()
            });
            missing.collect::<Result<Vec<Id>>>()
        })?;
        self.has_changes |= missing.len() < ids.len();
        Ok(missing)
    }

    /// Deletes the rows that match `filter`, and returns their number.
    pub fn delete_where(&mut self, filter: &Filter) -> Result<u64> {
        let draft = self.intake.draft();
        let condition = filter.check(&draft.fields, draft.context().schema.ids)?;
        self.intake
            .change(0, |draft| draft.delete_where(&condition))
            .inspect(|&rows| self.has_changes |= rows > 0)
    }

    /// Replaces the application's own bytes, which [`Index::metadata`] returns: at most 64 KiB.
    pub fn set_metadata(&mut self, metadata: &[u8]) -> Result<()> {
        if metadata.len() > MAX_METADATA_BYTES {
            return Err(Error::invalid(format!(
                "the metadata has {} bytes, and at most {MAX_METADATA_BYTES} fit",
                metadata.len()
            )));
        }
        self.has_changes = true;
        self.intake.change(0, |draft| {
            draft.metadata = metadata.to_vec();
            Ok(())
        })
    }

    /// Makes the changes durable and visible, all at once, and then does any [upkeep](Writer::upkeep) that is due.
    ///
    /// After [`Error::Uncertain`] the file has either all of the changes or none. After any other error it has none.
    pub fn commit(self) -> Result<Committed> {
        let (mut draft, writer) = (self.intake.into_draft()?, self.writer);
        if !self.has_changes {
            return Ok(Committed { index: self.base, upkeep: Ok(()) });
        }
        let planner = Planner::new(&draft.context().thresholds, &self.base);
        let loads = draft.members().map(|(member, deleted)| Load::of(member, deleted)).collect();
        let may_index = planner.indexes_new(loads, draft.pending_rows(), !writer.defers_upkeep());
        if !may_index {
            draft.structure = Structure::Plain;
        }
        let (index, file) = draft.commit()?;
        let (index, upkeep) = match file.map(|file| writer.keep_up_after_commit(file, &index)) {
            Some(Ok(tidier)) => (tidier, Ok(())),
            Some(Err(error)) => (index, Err(error)),
            None => (index, Ok(())),
        };
        writer.remember(&index);
        Ok(Committed { index, upkeep })
    }
}
