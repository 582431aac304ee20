//! Carrying out what the planner finds due, and doing less where that fails.

use super::plan::{Load, Planner};
use super::rewrite::Rewrite;
use super::{Index, Writer};
use crate::error::{Error, Result};
use crate::storage::{Appender, NewFile};

/// Every manifest lists every segment, so without a limit deferred commits would write ever more.
const MOST_DEFERRED_SEGMENTS: usize = 256;

// In all of these, `index` is the current commit of `file`.
impl Writer {
    pub(super) fn keep_up_after_commit(&self, file: Appender, index: &Index) -> Result<Index> {
        match self.defers_upkeep() {
            false => self.keep_up(file, index),
            true if index.0.members.len() > MOST_DEFERRED_SEGMENTS => self.merge_up_to(0, file, index),
            true => Ok(index.clone()),
        }
    }

    /// One lasting obstacle, such as a small budget or a damaged segment, must not stop all merging.
    /// So after a failure the merges that are within reach are still made, and the failure is returned.
    pub(super) fn keep_up(&self, file: Appender, index: &Index) -> Result<Index> {
        self.do_all_that_is_due(file, index).inspect_err(|error| {
            let rows = match error {
                Error::Uncertain { .. } | Error::Cancelled => return,
                Error::Damaged { .. } => 0,
                _ => index.len() as usize,
            };
            let _ = self.lock().and_then(|(file, index)| self.merge_up_to(rows, file, &index));
        })
    }

    fn do_all_that_is_due(&self, file: Appender, index: &Index) -> Result<Index> {
        let (planner, loads) = (Planner::new(&self.settings.thresholds, index), Load::of_all(index));
        let groups = planner.groups(&loads);
        let hasher_bytes = index.0.manifest.hasher.as_ref().map_or(0, |hasher| hasher.extent().len());
        let needs_new_file = planner.needs_new_file(&loads, &groups, index.0.map.len() - hasher_bytes);
        if groups.is_empty() && !needs_new_file {
            return Ok(index.clone());
        }
        let rewrite = Rewrite::of_groups(&self.settings, index, &groups)?;
        rewrite.check_room(&file.place, needs_new_file)?;
        match needs_new_file {
            true => rewrite.replace(index, NewFile::replacing(file.place.clone(), file.lock.clone())?),
            false => rewrite.append(index, file),
        }
    }

    /// Makes the largest merges in place, among segments of up to `rows` rows, that the budget and the disk allow.
    fn merge_up_to(&self, rows: usize, file: Appender, index: &Index) -> Result<Index> {
        let (planners, loads) =
            (Planner::new(&self.settings.thresholds, index).scaled_down(rows), Load::of_all(index));
        let plans = planners.map(|planner| planner.groups(&loads)).filter(|groups| !groups.is_empty());
        let mut rewrites = plans.filter_map(|groups| Rewrite::of_groups(&self.settings, index, &groups).ok());
        match rewrites.find(|rewrite| rewrite.check_room(&file.place, false).is_ok()) {
            Some(rewrite) => rewrite.append(index, file),
            None => Ok(index.clone()),
        }
    }
}
