//! A commit in the making. Builds, transactions, merges and compactions all go through one.
//!
//! Rows wait in scratch space until they fill a segment or the commit is made. Full segments go to the
//! output at once, where no reader can see them yet.

use super::admission::{Existing, admit_columns, converted};
use super::pending::PendingIds;
use super::settings::Settings;
use super::workshop::Workshop;
use super::{Index, Member, Snapshot};
use crate::error::{Error, Result};
use crate::fields::{Column, Field, FieldType, Value};
use crate::filter::Condition;
use crate::format::{
    FORMAT_VERSION, Manifest, PREAMBLE_BYTES, Schema, Section, SectionKind, SegmentEntry, Tuning,
};
use crate::hashing::Hasher;
use crate::id::{IdKind, IdRef};
use crate::job::Stage;
use crate::kernels::Encoding;
use crate::segment::{
    DeleteMarks, Input, InputValues, Labels, Structure, WriteContext, copy_segment, select_rows,
    train_hasher, write_loose_section, write_segment,
};
use crate::storage::{Appender, Destination, NewFile, Output, Scratch};
use std::sync::Arc;

/// With more rows waiting than this, a commit is no longer a small one.
const FEW_ROWS: usize = 1 << 13;

pub(super) struct Draft {
    /// The segments so far, in the order of the file, and the marks of those whose deletes have changed.
    members: Vec<Member>,
    marks: Vec<Option<DeleteMarks>>,
    /// The rows of the next segment.
    input: Input,
    pending: PendingIds,
    values: InputValues,
    pub fields: Vec<Field>,
    pub tuning: Option<Tuning>,
    /// Where the hash function lies, if an earlier commit to this file wrote it.
    stored_hasher: Option<Section>,
    pub highest_id: Option<u64>,
    pub metadata: Vec<u8>,
    /// That of the commit before, or 0.
    pub sequence: u64,
    /// What a segment gets that is large enough for an index.
    pub structure: Structure,
    workshop: Workshop,
    /// It comes last, so that it cuts off a dropped draft's bytes only once they are no longer mapped.
    output: Output,
}

/// The fields of a row that is being appended.
pub(super) struct RowFields<'a> {
    row: usize,
    fields: &'a [Field],
    values: &'a mut InputValues,
    scratch: &'a Scratch,
}

impl RowFields<'_> {
    /// Sets the field at `place`, at most once, to a value that it has admitted.
    pub fn set(&mut self, place: usize, value: &Value) -> Result<()> {
        let value = converted(value, self.fields[place].field_type).map_err(Error::invalid)?;
        self.values.set(self.row, place, &value, self.scratch)
    }
}

impl Draft {
    /// The first commit of a file, which will index at most `most_rows` rows.
    pub fn of_new_file(settings: &Settings, file: NewFile, schema: Schema, most_rows: u64) -> Result<Draft> {
        Draft::new(settings, Output::new(Destination::New(file)), schema, most_rows)
    }

    /// The commit after `base`, which is the current one of `file`.
    pub fn after(settings: &Settings, mut file: Appender, base: &Snapshot, most_rows: u64) -> Result<Draft> {
        file.recover(base.manifest.is_first())?;
        let mut draft =
            Draft::new(settings, Output::new(Destination::Existing(file)), base.manifest.schema, most_rows)?;
        (draft.sequence, draft.highest_id) = (base.manifest.sequence, base.manifest.highest_id);
        draft.metadata.clone_from(&base.manifest.metadata);
        (draft.fields, draft.tuning) = (base.manifest.fields.to_vec(), base.manifest.tuning.clone());
        draft.members.clone_from(&base.members);
        draft.marks.resize_with(base.members.len(), || None);
        draft.structure = Structure::Interim;
        draft.stored_hasher.clone_from(&base.manifest.hasher);
        draft.take_hasher(base.coder()?.and_then(|coder| coder.hasher.clone()));
        Ok(draft)
    }

    fn new(settings: &Settings, output: Output, schema: Schema, most_rows: u64) -> Result<Draft> {
        let workshop = Workshop::new(settings, schema, &output.place().folder, most_rows)?;
        let WriteContext { kernels, scratch, .. } = &workshop.context;
        Ok(Draft {
            members: Vec::new(),
            marks: Vec::new(),
            input: Input::new(*kernels, schema, schema.encoding(), &scratch.folder),
            pending: PendingIds::default(),
            values: InputValues::default(),
            fields: Vec::new(),
            tuning: None,
            stored_hasher: None,
            highest_id: None,
            metadata: Vec::new(),
            sequence: 0,
            structure: Structure::Indexed,
            workshop,
            output,
        })
    }

    /// Keeps the rows that come from now on in `encoding`, so that rounded ones are not rounded again.
    pub fn take_rows_as(&mut self, encoding: Encoding) {
        let WriteContext { kernels, schema, scratch, .. } = &self.workshop.context;
        assert_eq!(self.input.rows(), 0);
        self.input = Input::new(*kernels, *schema, encoding, &scratch.folder);
    }

    /// Without one, a file with a projection trains its own.
    pub fn take_hasher(&mut self, hasher: Option<Arc<Hasher>>) {
        self.workshop.context.hasher = hasher;
    }

    /// Makes room for sparse rows of dimension `dim`.
    pub fn widen_to(&mut self, dim: usize) {
        let schema = &mut self.workshop.context.schema;
        schema.dim = if schema.is_sparse() { schema.dim.max(dim) } else { schema.dim };
    }

    pub fn context(&self) -> &WriteContext {
        &self.workshop.context
    }

    /// Whether this is the process that started the draft.
    pub fn is_ours(&self) -> bool {
        self.output.lock().is_ours()
    }

    /// Runs `work`, which handles `rows` rows, on the draft's own threads if it may use any.
    pub fn run<T: Send>(
        &mut self,
        rows: usize,
        work: impl FnOnce(&mut Draft) -> Result<T> + Send,
    ) -> Result<T> {
        let is_small = rows <= self.input.serial_rows() && self.input.rows() <= FEW_ROWS;
        let result = if is_small { work(self) } else { self.workshop.pool()?.install(|| work(self)) };
        result.map_err(|error| error.in_file(&self.output.place().path))
    }

    /// See [`Input::check`].
    pub fn check_rows(&self, encoding: Encoding, rows: &[u8], first_row: u64) -> Result<()> {
        self.input.check(encoding, rows, first_row)
    }

    /// Checks a batch's columns, and makes the fields fit them. Returns each column's field. An error changes nothing.
    pub fn admit_columns(&mut self, columns: &[Column], first_row: u64, rows: usize) -> Result<Vec<usize>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let (mut fields, existing) = (self.fields.clone(), Existing::of(&self.members, Some(&self.values)));
        let places = admit_columns(&mut fields, &existing, columns, (first_row, rows))?;
        for (place, (old, new)) in self.fields.iter().zip(&fields).enumerate() {
            if (old.field_type, new.field_type) == (FieldType::Integer, FieldType::Float) {
                self.values.widen(place);
            }
        }
        self.fields = fields;
        Ok(places)
    }

    /// Whether a live row has `id`.
    pub fn contains(&mut self, id: IdRef) -> Result<bool> {
        Ok(Some(id.ordinal()) <= self.highest_id
            && (self.pending.find(id, &self.workshop.context.scratch)?.is_some()
                || self.find_written(id)?.is_some()))
    }

    fn find_written(&self, id: IdRef) -> Result<Option<(usize, u32)>> {
        for (place, (member, marks)) in self.members.iter().zip(&self.marks).enumerate() {
            if let Some(row) = member.find(id)?
                && !marks.as_ref().map_or(Ok(false), |marks| marks.contains(row))?
            {
                return Ok(Some((place, row)));
            }
        }
        Ok(None)
    }

    /// Tells whether a live row had `id`.
    pub fn delete(&mut self, id: IdRef) -> Result<bool> {
        let scratch = &self.workshop.context.scratch;
        if Some(id.ordinal()) > self.highest_id {
            return Ok(false);
        } else if let Some(row) = self.pending.find(id, scratch)? {
            return self.pending.drop_row(row, scratch).map(|()| true);
        }
        let Some((place, row)) = self.find_written(id)? else { return Ok(false) };
        self.mark_deleted(place, row)
    }

    /// Tells whether this commit had not deleted the row yet.
    fn mark_deleted(&mut self, place: usize, row: u32) -> Result<bool> {
        let marks = match &mut self.marks[place] {
            Some(marks) if marks.contains(row)? => return Ok(false),
            Some(marks) => marks,
            none => none.insert(DeleteMarks::new(&self.members[place].entry, &self.members[place].deleted)?),
        };
        marks.insert(row, &self.workshop.context.scratch).map(|()| true)
    }

    /// Returns the number of live rows that matched.
    pub fn delete_where(&mut self, condition: &Condition) -> Result<u64> {
        // Every call looks at each waiting row. In a segment, it need not.
        if self.input.rows() > FEW_ROWS {
            self.flush()?;
        }
        let labels = Labels { ids: &self.pending.ids, fields: &self.fields, values: &self.values };
        let live = (0..self.input.rows()).filter(|&row| !self.pending.is_dropped(row));
        let waiting = labels.matching(condition, live.collect());
        waiting.iter().try_for_each(|&row| self.pending.drop_row(row, &self.workshop.context.scratch))?;
        let mut deleted = waiting.len() as u64;
        for place in 0..self.members.len() {
            for row in
                select_rows(&self.members[place].segment, &self.members[place].deleted, condition)?.to_list()
            {
                deleted += u64::from(self.mark_deleted(place, row)?);
            }
        }
        Ok(deleted)
    }

    /// Adds checked rows, with any given codes. `label` sets the fields of each, counted from 0, and gives its id. Unless the rows
    /// `replace` them, no live rows may have those ids.
    pub fn append<'a>(
        &mut self,
        encoding: Encoding,
        (mut rows, mut codes): (&[u8], &[u8]),
        replace: bool,
        mut label: impl FnMut(usize, &mut RowFields) -> Result<IdRef<'a>>,
    ) -> Result<()> {
        let WriteContext { schema, thresholds, .. } = self.workshop.context;
        let (code_bytes, segment_rows) =
            (schema.method.given_code_bytes.unwrap_or(0), thresholds.segment_rows(schema.planned_dim()));
        let mut done = 0;
        while !rows.is_empty() {
            self.context().watcher.check_cancelled()?;
            let first = self.input.rows();
            let (mut sizes, mut count, mut bytes) = (
                encoding
                    .rows(schema.dim, rows)
                    .take((8 * FEW_ROWS).min(segment_rows - first))
                    .map(<[u8]>::len),
                0,
                0,
            );
            while let Some(row_bytes) = sizes.next().filter(|_| !self.values.is_full()) {
                let (fields, values, scratch) =
                    (&self.fields, &mut self.values, &self.workshop.context.scratch);
                let id = label(done, &mut RowFields { row: first + count, fields, values, scratch })?;
                if replace {
                    self.delete(id)?;
                }
                self.pending.push(id, &self.workshop.context.scratch)?;
                self.highest_id = self.highest_id.max(Some(id.ordinal()));
                self.workshop.context.schema.ids = Some(id.kind());
                (done, count, bytes) = (done + 1, count + 1, bytes + row_bytes);
            }
            assert!(count > 0, "the rows are whole");
            let (taken, their_codes) = (rows.split_off(..bytes), codes.split_off(..count * code_bytes));
            let (taken, their_codes) = taken.zip(their_codes).expect("a code for each row");
            self.input.append(encoding, taken, their_codes, &self.workshop.context.scratch)?;
            if self.input.rows() == segment_rows || self.values.is_full() {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// The rows that wait for the next segment, with dropped ones.
    pub fn pending_rows(&self) -> usize {
        self.input.rows()
    }

    /// Writes the waiting rows as a segment, if there are any.
    pub fn flush(&mut self) -> Result<()> {
        let entry = self.write_segment()?;
        (self.input, self.pending, self.values) =
            (self.input.fresh(), PendingIds::default(), InputValues::default());
        entry.map_or(Ok(()), |entry| self.push_member(&entry, None))
    }

    fn write_segment(&mut self) -> Result<Option<SegmentEntry>> {
        if self.pending.has_dropped() {
            self.input =
                self.input.without(|row| self.pending.is_dropped(row), &self.workshop.context.scratch)?;
            self.values.retain(|row| !self.pending.is_dropped(row));
        }
        self.pending.settle();
        let (rows, WriteContext { schema, thresholds, .. }) = (self.input.rows(), &self.workshop.context);
        let structure =
            if thresholds.is_indexed(rows, schema.planned_dim()) { self.structure } else { Structure::Plain };
        if rows == 0 {
            Ok(None)
        } else if structure != Structure::Plain || schema.method.has_codes() || schema.method.has_knn_graph()
        {
            self.workshop.settings.check_budget(rows as u64, schema)?;
            self.workshop.pool()?.install(|| self.write_pending(structure)).map(Some)
        } else {
            self.write_pending(structure).map(Some)
        }
    }

    fn write_pending(&mut self, structure: Structure) -> Result<SegmentEntry> {
        if self.context().schema.method.projection.is_some() && self.context().hasher.is_none() {
            let hasher = train_hasher(self.context(), &self.input, &self.values)?;
            self.take_hasher(Some(Arc::new(hasher)));
        }
        let labels = Labels { ids: &self.pending.ids, fields: &self.fields, values: &self.values };
        write_segment(&self.workshop.context, &mut self.input, labels, structure, &mut self.output)
    }

    fn push_member(&mut self, entry: &SegmentEntry, marks: Option<DeleteMarks>) -> Result<()> {
        let map = Arc::new(self.output.map()?);
        self.members.push(Member::new(&map, entry, &self.context().schema, &[])?);
        self.marks.push(marks);
        self.highest_id = self.highest_id.max(Some(*entry.ids.end()));
        Ok(())
    }

    /// Adds a segment of another file as it is, with its deleted rows.
    pub fn copy(&mut self, member: &Member, stage: &Stage) -> Result<()> {
        let marks = (member.deleted.rows() > 0).then(|| DeleteMarks::new(&member.entry, &member.deleted));
        let mut marks = marks.transpose()?;
        marks.iter_mut().try_for_each(|marks| marks.fold_list(&self.context().scratch))?;
        let entry = copy_segment(&member.segment, &member.entry, &mut self.output, stage)?;
        self.push_member(&entry, marks)
    }

    /// Keeps only those of the earlier commit's segments that `is_kept`. No row may have been deleted yet.
    pub fn retain(&mut self, is_kept: impl Fn(&Member) -> bool) {
        assert!(self.marks.iter().all(Option::is_none));
        self.members.retain(is_kept);
        self.marks.truncate(self.members.len());
    }

    /// The segments so far, each with its number of deleted rows.
    pub fn members(&self) -> impl Iterator<Item = (&Member, usize)> {
        let deleted = |member: &Member, marks: &Option<DeleteMarks>| {
            marks.as_ref().map_or(member.deleted.rows(), |marks| marks.rows)
        };
        self.members.iter().zip(&self.marks).map(move |(member, marks)| (member, deleted(member, marks)))
    }

    /// Writes the rest, and makes the commit durable. An existing file is returned with its lock still held.
    pub fn commit(mut self) -> Result<(Index, Option<Appender>)> {
        let path = self.output.place().path.clone();
        // All that can fail without harm comes before the commit.
        let snapshot = self.write_rest().map_err(|error| error.in_file(&path))?;
        self.context().watcher.stage("syncing", 1)?;
        let file = self.output.commit(snapshot.commit)?;
        Ok((Index(Arc::new(snapshot)), file))
    }

    fn write_rest(&mut self) -> Result<Snapshot> {
        self.workshop.expect(self.input.rows() as u64);
        let last_segment = self.write_segment()?;
        let mut segments = Vec::with_capacity(self.members.len());
        for (Member { entry, .. }, marks) in self.members.iter().zip(&self.marks) {
            // The manifest accounts for all bytes of its commit. So a segment that this commit wrote stays
            // listed, and the marks of one that goes are not written.
            let deleted_rows = marks.as_ref().map_or(entry.deletes.rows, |marks| marks.rows);
            if deleted_rows == entry.rows && entry.range.start < self.output.start {
                continue;
            }
            let deletes =
                marks.as_ref().map(|marks| marks.write(&entry.deletes, &mut self.output)).transpose()?;
            let deletes = deletes.unwrap_or_else(|| entry.deletes.clone());
            segments.push(SegmentEntry { deletes, ..entry.clone() });
        }
        segments.extend(last_segment);
        if self.output.start == PREAMBLE_BYTES && self.context().schema.ids == Some(IdKind::Text) {
            // A text's ordinal is its start, and a new file holds nothing of a deleted row.
            self.highest_id = segments.iter().map(|entry| *entry.ids.end()).max();
        }
        if let (None, Some(hasher)) = (&self.stored_hasher, &self.workshop.context.hasher) {
            self.stored_hasher =
                Some(write_loose_section(SectionKind::Hasher, &hasher.to_bytes(), &mut self.output)?);
        }
        let last = || Error::damaged("manifest", self.output.start, "no sequence number is left");
        let commit = self.output.write_manifest(&Manifest {
            sequence: self.sequence.checked_add(1).ok_or_else(last)?,
            commit_start: self.output.start,
            schema: self.workshop.context.schema,
            highest_id: self.highest_id,
            segments,
            hasher: self.stored_hasher.take(),
            fields: std::mem::take(&mut self.fields).into(),
            tuning: self.tuning.take(),
            metadata: std::mem::take(&mut self.metadata),
        })?;
        let (map, place) = (self.output.map()?, self.output.place());
        Snapshot::new((&place.path, &place.location), [FORMAT_VERSION; 2], commit, map, &self.members)
    }
}
