//! Making a new file from the rows of a damaged one that checksums prove intact.
//!
//! Segments are read from the end of the file, so the first version of an id that is met is the newest.

mod fields;
mod id_set;
mod losses;
mod marks;
mod source;
mod survey;

pub use id_set::IdSet;

use super::draft::{Draft, RowFields};
use super::fsck::Front;
use super::hash_codes::read_hasher;
use super::rewrite::encoding_for;
use super::{Index, Writer};
use crate::error::{Error, Result};
use crate::id::{IdKind, IdRef};
use crate::job::Stage;
use crate::storage::Scratch;
use fields::{ColumnReader, FieldList};
use losses::Losses;
use marks::Marks;
use same_file::Handle;
use source::Source;
use std::path::Path;
use std::sync::Arc;
use survey::{Listing, Survey};

/// Progress is reported after so many rows.
const REPORTED_ROWS: usize = 4096;

/// The result of [`Writer::salvage`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Salvaged {
    /// The new file.
    pub index: Index,
    /// The rows that were live, or may have been, and are not in the new file.
    pub lost_ids: IdSet,
    /// The number of further such rows, whose ids cannot be read.
    pub lost_unnamed_rows: u64,
    /// The rows in the new file that may have been deleted or replaced.
    pub doubtful_ids: IdSet,
    /// The fields that are null in some rows of the new file, though those may have had a value.
    pub lost_fields: Vec<LostField>,
    /// Other losses, in words: commits, metadata, whole stretches of the file.
    pub notes: Vec<String>,
}

/// A field whose value could not be saved with some rows.
#[derive(Debug)]
#[non_exhaustive]
pub struct LostField {
    /// None stands for any field, where it cannot be read which ones the rows had.
    pub name: Option<String>,
    /// The rows.
    pub ids: IdSet,
}

impl Writer {
    /// Makes a new index at this writer's path from every row of `damaged` whose id and vector are proven intact.
    ///
    /// A field that cannot be read is null, and is reported. All else is rebuilt, so it takes about as long as a
    /// build. It never changes `damaged`, and does not need its header, slots or manifest.
    /// It fails if neither a manifest nor a segment can be found.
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
        let (mut sources, mut unreadable) = (Vec::new(), Vec::new());
        for listing in survey.listings.values().rev() {
            match Source::open(&map, listing, &survey.schema).map_err(|error| error.in_file(path))? {
                Some(source) => sources.push(source),
                None => unreadable.push(listing),
            }
        }
        // Segments that were merged away come last, as they only fill in for what is lost by then.
        sources.sort_by_key(|source| !source.listing.is_current);
        let current = sources.iter().filter(|source| source.listing.is_current);
        let rows: usize = current.clone().map(|source| source.listing.entry.live_rows()).sum();
        self.settings.check_budget(rows as u64, &survey.schema)?;
        let mut draft = Draft::of_new_file(&self.settings, self.new_file()?, survey.schema, rows as u64)?;
        draft.take_rows_as(encoding_for(sources.iter().map(|source| &source.segment), &draft));
        let mut rescue = Rescue::new(&survey, FieldList::of(&survey, current.rev()), &draft);
        let hasher =
            survey.hasher.as_ref().and_then(|section| read_hasher(&map, section, &survey.schema).ok());
        if hasher.is_none() && survey.schema.method.projection.is_some() && rows > 0 {
            rescue
                .notes
                .push("the hash function is lost, so a new one was trained, which gives other codes".into());
        }
        draft.take_hasher(hasher.map(Arc::new));
        draft.fields.clone_from(&rescue.fields.fields);
        unreadable
            .iter()
            .filter(|listing| listing.is_current)
            .for_each(|listing| rescue.lose_segment(listing));
        let stage = self
            .settings
            .watcher
            .stage("reading", sources.iter().map(|source| source.segment.rows()).sum())?;
        draft.run(rows, |draft| {
            sources.iter().try_for_each(|source| rescue.take_rows(draft, source, &stage))?;
            draft.flush()
        })?;
        rescue.commit(draft)
    }
}

struct Rescue<'a> {
    survey: &'a Survey,
    fields: FieldList,
    losses: Losses,
    scratch: Scratch,
    /// Deleted and lost rows count too, so that their ids are not given out again.
    highest_id: Option<u64>,
    notes: Vec<String>,
}

impl<'a> Rescue<'a> {
    fn new(survey: &'a Survey, fields: FieldList, draft: &Draft) -> Self {
        // These have no budget, which leaves all of that to the build.
        let scratch = || Scratch::new(draft.context().scratch.folder.clone());
        let (highest_id, notes) = (survey.highest_id, survey.notes.clone());
        Rescue { survey, fields, losses: Losses::new(scratch()), scratch: scratch(), highest_id, notes }
    }

    fn lose_segment(&mut self, Listing { entry, .. }: &Listing) {
        let (schema, rows) = (&self.survey.schema, entry.live_rows());
        if entry.deletes.rows == 0 && source::has_dense_ids(entry, schema) {
            self.losses.segments.insert(entry.ids.clone());
        } else {
            self.losses.unnamed_rows += rows as u64;
        }
        let ids = match schema.ids {
            Some(IdKind::Number) => format!(", with ids from {} to {}", entry.ids.start(), entry.ids.end()),
            _ => String::new(),
        };
        let start = entry.range.start;
        self.notes
            .push(format!("the segment at offset {start} cannot be read; it had {rows} live rows{ids}"));
    }

    fn take_rows(&mut self, draft: &mut Draft, source: &Source, stage: &Stage) -> Result<()> {
        let (segment, is_current) = (&source.segment, source.listing.is_current);
        if !is_current && !self.losses.has_named_rows() {
            return stage.advance(segment.rows());
        }
        let (marks, encoding) = (Marks::read(&segment.map, source.listing), segment.descriptor.encoding);
        let (reader, mut columns) = (source.reader(&self.scratch)?, self.fields.readers(source));
        for row in 0..segment.rows() {
            if row.is_multiple_of(REPORTED_ROWS) {
                stage.advance(REPORTED_ROWS.min(segment.rows() - row))?;
            }
            let id = reader.id(row);
            self.highest_id = self.highest_id.max(id.map(IdRef::ordinal));
            if marks.is_deleted(row) {
                continue;
            }
            let Some(id) = id else {
                self.losses.unnamed_rows += u64::from(is_current);
                continue;
            };
            let was_lost = self.losses.is_lost(id)?;
            if !was_lost && (!is_current || draft.contains(id)?) {
                continue;
            }
            match (segment.vectors(row..row + 1), segment.given_codes(row..row + 1)) {
                (Ok(vector), Ok(code)) if draft.check_rows(encoding, vector, 0).is_ok() => {
                    if was_lost {
                        self.losses.regain(id)?;
                    }
                    if was_lost || marks.is_unknown(row) || !self.survey.is_latest {
                        self.losses.doubt(id)?;
                    }
                    draft.append(encoding, (vector, code), false, |_, fields| {
                        self.take_values(columns.as_deref_mut(), row as u32, id, fields).map(|()| id)
                    })?;
                }
                _ if was_lost => {}
                _ => self.losses.lose(id)?,
            }
        }
        Ok(())
    }

    fn take_values(
        &mut self,
        columns: Option<&mut [ColumnReader]>,
        row: u32,
        id: IdRef,
        fields: &mut RowFields,
    ) -> Result<()> {
        let mut has_lost_any = columns.is_none();
        for column in columns.unwrap_or_default() {
            match (column.value(row, &self.scratch)?, column.field) {
                (Some(value), Some((place, _))) => fields.set(place, &value)?,
                (None, Some((place, _))) => self.losses.lose_value(Some(place), id)?,
                (value, None) => has_lost_any |= value.is_none(),
            }
        }
        if has_lost_any { self.losses.lose_value(None, id) } else { Ok(()) }
    }

    fn commit(self, mut draft: Draft) -> Result<Salvaged> {
        let Rescue { survey, losses, notes, .. } = self;
        let lost_unnamed_rows = losses.unnamed_rows;
        let (lost_ids, doubtful_ids, lost_fields) = losses.finish(&draft.fields)?;
        draft.highest_id = draft.highest_id.max(self.highest_id);
        (draft.tuning, draft.metadata) = (survey.tuning.clone(), survey.metadata.clone());
        let index = draft.commit()?.0;
        Ok(Salvaged { index, lost_ids, lost_unnamed_rows, doubtful_ids, lost_fields, notes })
    }
}
