//! A build in progress.

use super::Index;
use super::draft::Draft;
use super::intake::{Ids, Intake};
use crate::error::{Error, Result};
use crate::fields::Batch;
use crate::id::AsId;

/// A build that is taking vectors. Dropping it publishes nothing and leaves nothing behind.
///
/// A batch that is refused for its own content, such as a NaN or a repeated id, adds nothing, and the
/// build can go on. After any other error it can only be dropped.
#[must_use = "a build writes no file until `finish` is called"]
pub struct Build {
    intake: Intake,
    ids_are_given: Option<bool>,
}

impl Build {
    pub(super) fn new(draft: Draft) -> Build {
        Build { intake: Intake::new(draft), ids_are_given: None }
    }

    /// Adds rows whose ids are their row numbers, counted over all batches.
    pub fn add<'a>(&mut self, batch: impl Into<Batch<'a>>) -> Result<()> {
        self.add_batch(batch.into(), Ids::Next)
    }

    /// Adds rows with one id each: numbers or text, as in the first batch.
    pub fn add_with_ids<'a>(&mut self, batch: impl Into<Batch<'a>>, ids: &[impl AsId]) -> Result<()> {
        self.add_batch(batch.into(), Ids::New(&ids))
    }

    fn add_batch(&mut self, batch: Batch, ids: Ids) -> Result<()> {
        let are_given = matches!(ids, Ids::New(_));
        if self.ids_are_given == Some(!are_given) {
            return Err(Error::invalid("either all batches of a build have ids, or none"));
        }
        self.intake.add(batch, ids)?;
        self.ids_are_given = Some(are_given);
        Ok(())
    }

    /// Builds the index, and publishes the file in one step once it is safely on the disk.
    pub fn finish(self) -> Result<Index> {
        Ok(self.intake.into_draft()?.commit()?.0)
    }
}
