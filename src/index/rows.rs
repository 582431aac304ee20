//! Reading rows back: one by its id, the fields of a hit, or all in the order of their ids.

use super::admission::Existing;
use super::queries::Queries;
use super::{Index, Member, Snapshot};
use crate::error::{Error, Result};
use crate::fields::{Field, Fields, Value};
use crate::id::{AsId, Id, IdRef};
use crate::kernels::{Encoding, entries};
use crate::segment::Hit;
use crate::storage::Part;
use crate::vectors::Vectors;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

/// The vectors of so many rows are announced together.
const READ_AHEAD_ROWS: usize = 256;

/// One row of an index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// Its id.
    pub id: Id,
    /// Its stored vector. An `f32` holds the values of every element type exactly.
    pub vector: Vec<f32>,
    /// For a sparse row: the index of each value of `vector`, ascending.
    pub indices: Option<Vec<u32>>,
    /// Its value of each field.
    pub fields: Fields,
}

impl Index {
    /// The row that has `id`. An id of the other kind is an error.
    pub fn get(&self, id: impl AsId) -> Result<Option<Row>> {
        self.0.find(id.as_id())?.map(|found| self.0.row(&found)).transpose()
    }

    /// Whether a row has `id`.
    pub fn contains(&self, id: impl AsId) -> Result<bool> {
        Ok(self.0.find(id.as_id())?.is_some())
    }

    /// Whether the field `name` has a value in any row, which settles its type. Deleted rows count until they
    /// are merged away.
    pub fn has_values(&self, name: &str) -> Result<bool> {
        let Some(place) = Field::position(self.fields(), name) else { return Ok(false) };
        let existing = Existing::of(&self.0.members, None);
        existing.has_values(place, &self.fields()[place]).map_err(|error| error.in_file(&self.0.path))
    }

    /// The fields of a row that a search has found. That needs no lookup, if this commit was searched.
    pub fn fields_of(&self, hit: &Hit) -> Result<Fields> {
        self.0.fields(&self.locate(hit)?)
    }

    /// The same for only some fields, given by their places in [`Index::fields`]. The others are not read.
    pub fn values_of(&self, hit: &Hit, places: &[usize]) -> Result<Vec<Value>> {
        let Located { member, row, .. } = self.locate(hit)?;
        let mut values = Vec::with_capacity(places.len());
        for &place in places {
            let field = self
                .fields()
                .get(place)
                .ok_or_else(|| Error::invalid(format!("there is no field {place}")))?;
            values.push(member.segment.value(field, row).map_err(|error| error.in_file(&self.0.path))?);
        }
        Ok(values)
    }

    fn locate<'a>(&'a self, hit: &'a Hit) -> Result<Located<'a>> {
        let (snapshot, id) = (&*self.0, hit.id.as_id());
        let is_there = |Member { segment, deleted, .. }: &&Member| {
            (hit.row as usize) < segment.rows()
                && segment.id(hit.row).is_ok_and(|found| found == id)
                && deleted.contains(hit.row).is_ok_and(|is_deleted| !is_deleted)
        };
        Ok(match snapshot.members.get(hit.member as usize).filter(is_there) {
            Some(member) => Located { id, member, row: hit.row },
            None => {
                snapshot.find(id)?.ok_or_else(|| Error::invalid(format!("id {id:#} is not in the index")))?
            }
        })
    }

    /// All ids, ascending. An error ends them.
    pub fn ids(&self) -> impl Iterator<Item = Result<Id>> {
        self.0.in_id_order().map(|found| Ok(found?.id.into()))
    }

    /// All rows, by ascending id. They are read as they are taken, so they need not fit in memory.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> {
        let mut order = self.0.in_id_order();
        let batches = std::iter::from_fn(move || {
            let batch: Vec<_> = order.by_ref().take(READ_AHEAD_ROWS).collect();
            for Located { member: Member { segment, .. }, row, .. } in batch.iter().flatten() {
                if segment.is_indexed() && segment.pager.is_missing(Part::Cold) {
                    segment.map.announce(segment.vector_range(*row as usize..*row as usize + 1));
                }
            }
            (!batch.is_empty()).then_some(batch)
        });
        batches.flatten().map(|found| self.0.row(&found?))
    }
}

/// A live row.
pub(super) struct Located<'a> {
    pub id: IdRef<'a>,
    pub member: &'a Member,
    pub row: u32,
}

impl Snapshot {
    pub(super) fn find<'a>(&'a self, id: IdRef<'a>) -> Result<Option<Located<'a>>> {
        id.check_kind(self.manifest.schema.ids)?;
        for member in &self.members {
            if let Some(row) = member.find(id).map_err(|error| error.in_file(&self.path))? {
                return Ok(Some(Located { id, member, row }));
            }
        }
        Ok(None)
    }

    fn row(&self, found: &Located) -> Result<Row> {
        Ok(Row { fields: self.fields(found)?, ..self.vector_row(found)? })
    }

    /// The row without its fields.
    pub(super) fn vector_row(&self, found: &Located) -> Result<Row> {
        let (segment, row, schema) = (&found.member.segment, found.row as usize, &self.manifest.schema);
        let stored = segment.vectors(row..row + 1).map_err(|error| error.in_file(&self.path))?;
        let (mut vector, mut indices) = (Vec::new(), None);
        if schema.is_sparse() {
            vector.extend(entries(stored).iter().map(|entry| entry.value));
            indices = Some(entries(stored).iter().map(|entry| entry.index).collect());
        } else {
            let are_packed = schema.values_per_element() > 1;
            vector.resize(schema.dim / schema.values_per_element(), 0.0);
            let encoding =
                if are_packed { Encoding::Plain(schema.element) } else { segment.descriptor.encoding };
            self.kernels.decode(encoding, stored, &mut vector);
        }
        Ok(Row {
            id: found.id.into(),
            vector,
            indices,
            fields: Fields { fields: Arc::default(), values: Vec::new() },
        })
    }

    pub(super) fn code(&self, Located { member, row, .. }: &Located, bytes: usize) -> Result<Vec<u8>> {
        let code = member.segment.codes_of(*row as usize..*row as usize + 1, bytes);
        code.map(<[u8]>::to_vec).map_err(|error| error.in_file(&self.path))
    }

    /// The distance from the one query of `vectors`, which is row `place` of its batch, to the row that has `id`.
    pub(crate) fn distance_to(&self, (vectors, place): (Vectors, usize), id: IdRef) -> Result<Option<f64>> {
        let Some(Located { member, row, .. }) = self.find(id)? else { return Ok(None) };
        let (queries, mut distance) =
            (Queries::new(self.kernels, &self.manifest.schema, vectors, place)?, None);
        queries.for_each(self, place, |query| {
            distance = Some(member.segment.distance(self.kernels, &query, row))
        })?;
        distance.transpose().map_err(|error| error.in_file(&self.path))
    }

    fn fields(&self, Located { member, row, .. }: &Located) -> Result<Fields> {
        let fields = self.manifest.fields.clone();
        let values: Result<_> = fields.iter().map(|field| member.segment.value(field, *row)).collect();
        Ok(Fields { values: values.map_err(|error| error.in_file(&self.path))?, fields })
    }

    pub(super) fn in_id_order(&self) -> impl Iterator<Item = Result<Located<'_>>> {
        let (mut order, mut last) = (IdOrder::new(self.members.iter().collect()), None);
        let mut next = move || {
            let Some((_, found)) = order.next()? else { return Ok(None) };
            if last.replace(found.id) == Some(found.id) {
                return Err(Error::damaged(
                    "manifest",
                    self.commit.manifest_offset.get() as usize,
                    "two live rows have one id",
                ));
            }
            Ok(Some(found))
        };
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let found = if has_failed { None } else { next().transpose() }?;
            has_failed = found.is_err();
            Some(found.map_err(|error| error.in_file(&self.path)))
        })
    }
}

/// Merges the live rows of some segments by id.
pub(super) struct IdOrder<'a> {
    members: Vec<&'a Member>,
    /// Each segment's next id, with the segment's place in `members`, the id's rank there, and its row.
    heads: BinaryHeap<Reverse<(IdRef<'a>, usize, usize, u32)>>,
    /// The segments that have not been started yet.
    waiting: std::ops::Range<usize>,
    /// The place of the segment that was read last, which an error is about.
    pub current: usize,
}

impl<'a> IdOrder<'a> {
    pub fn new(members: Vec<&'a Member>) -> Self {
        IdOrder { waiting: 0..members.len(), members, heads: BinaryHeap::new(), current: 0 }
    }

    /// The next row, and the place of its segment.
    pub fn next(&mut self) -> Result<Option<(usize, Located<'a>)>> {
        while let Some(place) = self.waiting.next() {
            self.push(place, 0, None)?;
        }
        while let Some(Reverse((id, place, rank, row))) = self.heads.pop() {
            self.push(place, rank + 1, Some(id))?;
            if !self.members[place].deleted.contains(row)? {
                return Ok(Some((place, Located { id, member: self.members[place], row })));
            }
        }
        Ok(None)
    }

    fn push(&mut self, place: usize, rank: usize, id_before: Option<IdRef>) -> Result<()> {
        let segment = &self.members[place].segment;
        self.current = place;
        if rank < segment.rows() {
            let row = segment.row_by_id_rank(rank)?;
            let id = Some(segment.id(row)?)
                .filter(|&id| Some(id) > id_before)
                .ok_or_else(|| segment.misordered(rank))?;
            self.heads.push(Reverse((id, place, rank, row)));
        }
        Ok(())
    }
}
