//! Making a new file from the rows of a damaged one that checksums prove intact.
//!
//! Segments are read from the end of the file, so the first version of an id that is met is the newest.

mod marks;
mod source;
mod survey;

use super::draft::Draft;
use super::fsck::Front;
use super::rewrite::encoding_for;
use super::{Index, Writer};
use crate::error::{Error, Result};
use crate::id::IdRef;
use crate::job::Stage;
use crate::kernels::Encoding;
use marks::Marks;
use rangemap::RangeInclusiveSet;
use same_file::Handle;
use source::Source;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use survey::{Listing, Survey};

/// Progress is reported after so many rows.
const REPORTED_ROWS: usize = 4096;

/// The result of [`Writer::salvage`]. Ranges of ids ascend, and do not touch.
#[derive(Debug)]
#[non_exhaustive]
pub struct Salvaged {
    /// The new file.
    pub index: Index,
    /// The rows that were live, or may have been, and are not in the new file.
    pub lost_ids: Vec<RangeInclusive<u64>>,
    /// The number of further such rows, whose ids cannot be read.
    pub lost_unnamed_rows: u64,
    /// The rows in the new file that may have been deleted or replaced.
    pub doubtful_ids: Vec<RangeInclusive<u64>>,
    /// Other losses, in words: commits, metadata, whole stretches of the file.
    pub notes: Vec<String>,
}

impl Writer {
    /// Makes a new index at this writer's path from every row of `damaged` whose id and vector are proven intact.
    ///
    /// All else is rebuilt, so it takes about as long as a build. It never changes `damaged`, and does
    /// not need its header, slots or manifest. It fails if neither a manifest nor a segment can be found.
    ///
    /// ```
    /// # use annfile::{Builder, Vectors, Writer};
    /// # let folder = tempfile::tempdir()?;
    /// # let (damaged, saved) = (folder.path().join("damaged.ann"), folder.path().join("saved.ann"));
    /// # Builder::new(&damaged, 2).build(Vectors::new(&[0.0f32, 0.0, 3.0, 4.0], 2)?)?;
    /// let salvaged = Writer::new(&saved).salvage(&damaged)?;
    /// println!("lost {:?}, and unsure of {:?}", salvaged.lost_ids, salvaged.doubtful_ids);
    /// assert_eq!(salvaged.index.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn salvage(&self, damaged: impl AsRef<Path>) -> Result<Salvaged> {
        let path = damaged.as_ref();
        let front = Front::read(path).map_err(|error| error.in_file(path))?;
        let target = self.place()?.target;
        if target.is_file() && Handle::from_path(&target).is_ok_and(|output| output == *front.file) {
            return Err(Error::invalid(format!(
                "{} cannot be salvaged onto itself; name another output",
                path.display()
            )));
        }
        let map = Arc::new(front.map(path)?);
        let survey = Survey::of(&front, &map).map_err(|error| error.in_file(path))?;
        let mut rescue = Rescue { notes: survey.notes.clone(), ..Rescue::default() };
        let mut sources = Vec::new();
        for listing in survey.listings.values().rev() {
            match Source::open(&map, listing, &survey.schema).map_err(|error| error.in_file(path))? {
                Some(source) => sources.push(source),
                None => rescue.lose_segment(listing),
            }
        }
        let current = sources.iter().filter(|source| source.listing.is_current);
        let rows: usize = current.map(|source| source.listing.entry.live_rows()).sum();
        self.settings.check_budget(rows as u64, survey.schema.dim)?;
        let mut draft = Draft::of_new_file(&self.settings, self.new_file()?, survey.schema, rows as u64)?;
        draft.take_rows_as(encoding_for(sources.iter().map(|source| &source.segment), &draft));
        // Segments that were merged away come last, as they only fill in for what is lost by then.
        sources.sort_by_key(|source| !source.listing.is_current);
        let stage = self
            .settings
            .watcher
            .stage("reading", sources.iter().map(|source| source.segment.rows()).sum())?;
        draft.run(rows, |draft| {
            sources.iter().try_for_each(|source| rescue.take_rows(draft, source, &stage))?;
            draft.flush()
        })?;
        draft.highest_id = draft.highest_id.max(survey.highest_id).max(rescue.highest_id);
        draft.metadata = survey.metadata.clone();
        rescue.finish(draft.commit()?.0, survey.is_latest)
    }
}

#[derive(Default)]
struct Rescue {
    lost: RangeInclusiveSet<u64>,
    lost_unnamed_rows: u64,
    doubtful: RangeInclusiveSet<u64>,
    /// Deleted and lost rows count too, so that their ids are not given out again.
    highest_id: Option<u64>,
    notes: Vec<String>,
}

impl Rescue {
    fn lose_segment(&mut self, Listing { entry, is_current, .. }: &Listing) {
        if !is_current {
            return;
        } else if entry.deletes.rows == 0 && source::has_dense_ids(entry) {
            self.lost.insert(entry.ids.clone());
        } else {
            self.lost_unnamed_rows += entry.live_rows() as u64;
        }
        self.notes.push(format!(
            "the segment at offset {} cannot be read; it had {} live rows, with ids from {} to {}",
            entry.range.start,
            entry.live_rows(),
            entry.ids.start(),
            entry.ids.end()
        ));
    }

    fn take_rows(&mut self, draft: &mut Draft, source: &Source, stage: &Stage) -> Result<()> {
        let (segment, is_current) = (&source.segment, source.listing.is_current);
        if !is_current && self.lost.is_empty() {
            return stage.advance(segment.rows());
        }
        let marks = Marks::read(&segment.map, source.listing);
        let mut reader = source.reader(&draft.context().scratch)?;
        for first in (0..segment.rows()).step_by(REPORTED_ROWS) {
            let rows = first..segment.rows().min(first + REPORTED_ROWS);
            for row in rows.clone() {
                let id = reader.id(row);
                self.highest_id = self.highest_id.max(id);
                match id {
                    _ if marks.is_deleted(row) => {}
                    None => self.lost_unnamed_rows += u64::from(is_current),
                    Some(id) if !is_current && !self.lost.contains(&id) => {}
                    Some(id) => self.take_row(draft, id, reader.vector(row), marks.is_unknown(row))?,
                }
            }
            stage.advance(rows.len())?;
        }
        Ok(())
    }

    fn take_row(
        &mut self,
        draft: &mut Draft,
        id: u64,
        vector: Option<(Encoding, &[u8])>,
        may_be_deleted: bool,
    ) -> Result<()> {
        let was_lost = self.lost.contains(&id);
        if !was_lost && draft.contains(IdRef::Number(id))? {
            return Ok(());
        }
        let Some((encoding, vector)) =
            vector.filter(|&(encoding, vector)| draft.check_rows(encoding, vector, 0).is_ok())
        else {
            self.lost.insert(id..=id);
            return Ok(());
        };
        if was_lost {
            self.lost.remove(id..=id);
        }
        if was_lost || may_be_deleted {
            self.doubtful.insert(id..=id);
        }
        draft.append(encoding, vector, false, |_, _| Ok(IdRef::Number(id)))
    }

    /// Unless the state that was read `is_latest`, any row may have been deleted since.
    fn finish(self, index: Index, is_latest: bool) -> Result<Salvaged> {
        let mut doubtful = self.doubtful;
        if !is_latest {
            index.ids().try_for_each(|id| id.map(|id| doubtful.extend(id.number().map(|id| id..=id))))?;
        }
        Ok(Salvaged {
            index,
            lost_ids: self.lost.into_iter().collect(),
            lost_unnamed_rows: self.lost_unnamed_rows,
            doubtful_ids: doubtful.into_iter().collect(),
            notes: self.notes,
        })
    }
}
