//! Taking a caller's batches into a draft: each is checked whole before any of it is added.

use super::Snapshot;
use super::draft::Draft;
use super::queries::check_shape;
use crate::error::{Error, Result};
use crate::fields::Batch;
use crate::id::{AsId, IdKind, IdRef, MAX_ID_BYTES};
use crate::kernels::{EncodedRows, Encoding};
use crate::segment::WriteContext;
use crate::storage::Spool;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use zerocopy::IntoBytes;

/// Fingerprints are made and read back in runs of this many.
const RUN: usize = 1 << 16;

/// A slice of any type of ids.
pub(super) trait IdList: Sync {
    fn len(&self) -> usize;
    fn get(&self, row: usize) -> IdRef<'_>;
}

impl<T: AsId> IdList for &[T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn get(&self, row: usize) -> IdRef<'_> {
        self[row].as_id()
    }
}

impl IdList for Range<u64> {
    fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    fn get(&self, row: usize) -> IdRef<'_> {
        IdRef::Number(self.start + row as u64)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Ids<'a> {
    /// From the one after the highest ever used.
    Next,
    /// No row may have one of these yet.
    New(&'a dyn IdList),
    /// These take the place of rows that have them.
    Replacing(&'a dyn IdList),
}

pub(super) struct Intake {
    draft: Draft,
    taken: Taken,
    has_failed: bool,
}

/// A fingerprint of the id of each row that was taken, so that an error can say where a repeated one came first.
struct Taken {
    fingerprints: Spool,
    hasher: RandomState,
}

impl Intake {
    pub fn new(draft: Draft) -> Intake {
        let taken = Taken {
            fingerprints: Spool::new(&draft.context().scratch.folder, 8),
            hasher: RandomState::new(),
        };
        Intake { taken, draft, has_failed: false }
    }

    /// Returns the ids that the rows got, if none were given.
    pub fn add(&mut self, Batch { vectors, columns, codes }: Batch, ids: Ids) -> Result<Range<u64>> {
        self.check_usable()?;
        let Intake { draft, taken, has_failed } = self;
        draft.run(vectors.rows(), |draft| {
            let (WriteContext { kernels, schema, .. }, first_row) = (draft.context(), taken.rows());
            check_shape(schema, vectors)?;
            Snapshot::check_given_codes(schema, codes, vectors.rows(), true)?;
            let encoded;
            let (encoding, bytes) = if schema.encoding().has_numbers() {
                draft.check_rows(Encoding::of(vectors.element()), vectors.bytes, first_row)?;
                (Encoding::of(vectors.element()), vectors.bytes)
            } else {
                encoded =
                    EncodedRows::new(*kernels, vectors, (schema.element, schema.encoding()), first_row)?;
                (schema.encoding(), &encoded.bytes[..])
            };
            let next = check_ids(draft, taken, vectors.rows(), ids)?;
            let places = draft.admit_columns(columns, first_row, vectors.rows())?;
            *has_failed = true;
            let given = if let Ids::New(given) | Ids::Replacing(given) = ids { given } else { &next };
            taken.append(given)?;
            draft.widen_to(vectors.dim());
            draft.append(encoding, (bytes, codes), matches!(ids, Ids::Replacing(_)), |row, fields| {
                columns
                    .iter()
                    .zip(&places)
                    .try_for_each(|(column, &place)| fields.set(place, &column.values[row]))?;
                Ok(given.get(row))
            })?;
            *has_failed = false;
            Ok(next)
        })
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Runs work on `rows` rows, after whose failure the draft can only be dropped.
    pub fn change<T: Send>(
        &mut self,
        rows: usize,
        work: impl FnOnce(&mut Draft) -> Result<T> + Send,
    ) -> Result<T> {
        self.check_usable()?;
        self.draft.run(rows, work).inspect_err(|_| self.has_failed = true)
    }

    pub fn into_draft(self) -> Result<Draft> {
        self.check_usable().map(|()| self.draft)
    }

    fn check_usable(&self) -> Result<()> {
        if self.has_failed {
            Err(Error::invalid("an earlier step has failed, so this work cannot go on"))
        } else if !self.draft.is_ours() {
            Err(Error::invalid("this work was begun by another process, and cannot go on after a fork"))
        } else {
            Ok(())
        }
    }
}

fn check_ids(draft: &mut Draft, taken: &Taken, rows: usize, ids: Ids) -> Result<Range<u64>> {
    let kind = draft.context().schema.ids;
    let (Ids::New(given) | Ids::Replacing(given)) = ids else {
        if kind == Some(IdKind::Text) {
            return Err(Error::invalid("the index has text ids, so new rows need theirs"));
        }
        let first = draft.highest_id.map_or(Some(0), |highest| highest.checked_add(1));
        let next = first.and_then(|first| Some(first..first.checked_add(rows as u64)?));
        return next
            .ok_or_else(|| Error::invalid("too few ids are left above the highest one used; give the ids"));
    };
    if given.len() != rows {
        return Err(Error::invalid(format!("there are {} ids for {rows} vectors", given.len())));
    }
    for (row, id) in (taken.rows()..).zip((0..rows).map(|row| given.get(row))) {
        id.check_kind(kind.or(Some(given.get(0).kind())))?;
        if let Some(bytes) = id.text().map(str::len).filter(|bytes| !(1..=MAX_ID_BYTES).contains(bytes)) {
            let problem = format!("it has {bytes} bytes, and must have from 1 to {MAX_ID_BYTES}");
            return Err(Error::BadId { row, problem });
        }
    }
    if let Ids::New(_) = ids {
        check_new(draft, taken, given)?;
    }
    Ok(0..0)
}

fn check_new(draft: &mut Draft, taken: &Taken, ids: &dyn IdList) -> Result<()> {
    let first_row = taken.rows();
    if !(1..ids.len()).all(|row| ids.get(row - 1) < ids.get(row)) {
        let mut sorted = draft.context().scratch.buffer::<[u64; 2]>(ids.len())?;
        (0..)
            .zip(sorted.iter_mut())
            .for_each(|(row, entry)| *entry = [taken.fingerprint(ids.get(row)), row as u64]);
        let id_of = |entry: &[u64; 2]| ids.get(entry[1] as usize);
        sorted.sort_unstable_by(|a, b| a[0].cmp(&b[0]).then_with(|| (id_of(a), a[1]).cmp(&(id_of(b), b[1]))));
        let repeats =
            sorted.windows(2).filter(|pair| pair[0][0] == pair[1][0] && id_of(&pair[0]) == id_of(&pair[1]));
        if let Some([first, second]) = repeats.min_by_key(|pair| pair[1][1]) {
            let (id, second_row) = (id_of(first).into(), first_row + second[1]);
            return Err(Error::RepeatedId { id, first_row: first_row + first[1], second_row });
        }
    }
    for (row, id) in (first_row..).zip((0..ids.len()).map(|row| ids.get(row))) {
        if draft.contains(id)? {
            return Err(match taken.last_row_with(id)? {
                Some(first_row) => Error::RepeatedId { id: id.into(), first_row, second_row: row },
                None => Error::IdExists { id: id.into(), row },
            });
        }
    }
    Ok(())
}

impl Taken {
    fn rows(&self) -> u64 {
        self.fingerprints.rows() as u64
    }

    fn fingerprint(&self, id: IdRef) -> u64 {
        id.number().unwrap_or_else(|| self.hasher.hash_one(id))
    }

    fn append(&mut self, ids: &dyn IdList) -> Result<()> {
        (0..ids.len()).step_by(RUN).try_for_each(|first| {
            let run: Vec<u64> =
                (first..ids.len()).take(RUN).map(|row| self.fingerprint(ids.get(row))).collect();
            self.fingerprints.append(run.as_bytes())
        })
    }

    fn last_row_with(&self, id: IdRef) -> Result<Option<u64>> {
        let (rows, wanted) = (self.fingerprints.rows(), self.fingerprint(id));
        for first in (0..rows).step_by(RUN).rev() {
            let mut run = vec![0u64; RUN.min(rows - first)];
            self.fingerprints.read(first, run.as_mut_bytes())?;
            if let Some(place) = run.iter().rposition(|&other| other == wanted) {
                return Ok(Some((first + place) as u64));
            }
        }
        Ok(None)
    }
}
