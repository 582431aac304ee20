//! A mapped segment, and checked views of its sections.
//!
//! Vectors, ids, fields, the model and the calibration decide what a caller is told, so each of their blocks is
//! verified on first use. Anchors, codes, buckets and edges only steer a search, and are only bounded.

use super::columns::{Columns, StoredColumn};
use super::structures::Structures;
use crate::buckets::BucketTree;
use crate::codes::Space;
use crate::error::{Error, Result};
use crate::fields::{Field, Value};
use crate::format::{Calibration, Descriptor, Model, Section, SectionKind, Verifier};
use crate::graph::{Csr, MAX_DEGREE};
use crate::id::{IdKind, IdRef, MAX_ID_BYTES};
use crate::kernels::{Encoding, ExactQuery, Kernels, Line, OwnedQuery, Plane};
use crate::sorted::first_where;
use crate::storage::{Mapping, Pager, Phase};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::FromBytes;

pub(crate) struct Segment {
    pub map: Arc<Mapping>,
    pub descriptor: Descriptor,
    pub pager: Pager,
    /// For sparse rows, the mean.
    pub row_bytes: usize,
    rows_per_block: u32,
    pub(super) vectors: Verifier,
    /// Where each sparse row ends among the vectors.
    row_ends: Option<Verifier>,
    ids: Verifier,
    /// Where ids are text, `ids` holds the end of each in this.
    id_text: Option<Verifier>,
    id_order: Verifier,
    columns: Option<Columns>,
    /// The parts of the small-world graph. A small segment has none.
    steering: Option<Steering>,
    pub(super) structures: Structures,
    /// That of a walk, which every indexed segment has once it is built, and that of ranking by hash codes.
    calibration: Option<Verifier>,
    code_calibration: Option<Verifier>,
}

struct Steering {
    model: Verifier,
    anchors: Section,
    codes: Section,
    refinements: Section,
    tree: Section,
    tree_codes: Section,
    offsets: Section,
    edges: Section,
}

/// All that a walk reads.
pub(crate) struct IndexView<'a> {
    pub model: Model<'a>,
    pub space: Space<'a>,
    pub anchors: &'a [Plane],
    /// The first line of each row's code, and the others.
    pub codes: &'a [Line],
    pub refinements: &'a [Line],
    pub tree: BucketTree<'a>,
    pub graph: Csr<'a>,
    pub rows: u32,
}

impl Segment {
    /// Checks the sizes of the sections, and reads none of them. The descriptor lies at `end`.
    pub fn new(map: Arc<Mapping>, descriptor: Descriptor, end: usize) -> Result<Segment> {
        let missing = || Error::damaged("segment descriptor", end, "a section is missing");
        let section = |kind| descriptor.section(kind).cloned().ok_or_else(missing);
        let array = |kind, entries: usize, entry_bytes: usize| match section(kind)? {
            section if Some(section.range.len()) == entries.checked_mul(entry_bytes) => Ok(section),
            section => Err(section.damaged(0, "wrong length")),
        };
        let (rows, row_bytes) = (descriptor.rows, descriptor.encoding.row_bytes(descriptor.schema.dim));
        let row_ends = (descriptor.encoding == Encoding::Sparse)
            .then(|| array(SectionKind::RowEnds, rows, 8))
            .transpose()?;
        let vectors = if row_ends.is_some() {
            section(SectionKind::Vectors)?
        } else {
            array(SectionKind::Vectors, rows, row_bytes)?
        };
        if !vectors.block_bytes.is_multiple_of(row_bytes) {
            return Err(vectors.damaged(0, "its blocks do not hold whole rows"));
        }
        let steering = descriptor.section(SectionKind::Model).filter(|_| row_ends.is_none()).map(
            |model| -> Result<Steering> {
                Ok(Steering {
                    model: Verifier::new(model.clone()),
                    anchors: section(SectionKind::Anchors)?,
                    codes: array(SectionKind::Codes, rows, size_of::<Line>())?,
                    refinements: section(SectionKind::Refinements)?,
                    tree: section(SectionKind::BucketTree)?,
                    tree_codes: section(SectionKind::BucketCodes)?,
                    offsets: array(SectionKind::EdgeOffsets, rows + 1, 4)?,
                    edges: section(SectionKind::Edges)?,
                })
            },
        );
        let ids = array(SectionKind::Ids, rows, 8)?;
        let id_text = (descriptor.schema.ids == Some(IdKind::Text))
            .then(|| section(SectionKind::IdText))
            .transpose()?;
        Ok(Segment {
            pager: Pager::new(ids.range.start..end, vectors.range.clone()),
            id_text: id_text.map(Verifier::new),
            columns: descriptor.section(SectionKind::Fields).cloned().map(Columns::new),
            rows_per_block: (vectors.block_bytes / row_bytes) as u32,
            row_bytes: row_bytes.max(vectors.range.len() / rows),
            vectors: Verifier::new(vectors),
            row_ends: row_ends.map(Verifier::new),
            structures: Structures::new(&descriptor)?,
            code_calibration: descriptor.section(SectionKind::CodeCalibration).cloned().map(Verifier::new),
            ids: Verifier::new(ids),
            id_order: Verifier::new(array(SectionKind::IdOrder, rows, 4)?),
            steering: steering.transpose()?,
            calibration: descriptor.section(SectionKind::Calibration).cloned().map(Verifier::new),
            map,
            descriptor,
        })
    }

    pub fn rows(&self) -> usize {
        self.descriptor.rows
    }

    /// Whether it has all that its method gives a large segment.
    pub fn is_indexed(&self) -> bool {
        self.steering.is_some() || self.calibration.is_some()
    }

    /// Checks every block of every section.
    pub fn verify_all(&self) -> Result<()> {
        self.descriptor
            .sections
            .iter()
            .try_for_each(|section| self.verify_whole(&Verifier::new(section.clone())))
    }

    pub(super) fn verify_whole(&self, verifier: &Verifier) -> Result<()> {
        if !verifier.is_wholly_verified.load(Relaxed) {
            let Section { range, block_bytes, .. } = &verifier.section;
            self.map
                .stream(range.start, range.len(), *block_bytes)
                .try_for_each(|piece| verifier.read(&self.map, piece).map(drop))?;
            verifier.is_wholly_verified.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn index_view(&self) -> Result<Option<IndexView<'_>>> {
        let (Some(steering), file) = (&self.steering, &self.map[..]) else { return Ok(None) };
        if !steering.model.section.range.is_empty() && !steering.model.is_verified(0) {
            self.map.announce(steering.model.section.range.clone());
        }
        let model = Model::parse(
            &steering.model.section,
            steering.model.read_all(file)?,
            self.descriptor.schema.dim,
        )?;
        let (lines, planes) = (model.lines().len(), model.steps.len());
        let (anchors, codes) = (steering.anchors.unverified(file)?, steering.codes.unverified(file)?);
        let tree = BucketTree {
            children: steering.tree.unverified(file)?,
            records: steering.tree_codes.unverified(file)?,
        };
        let refinements = steering.refinements.unverified(file)?;
        let nodes = tree.children.len().saturating_sub(1);
        for (section, is_right) in [
            (&steering.anchors, !anchors.is_empty() && anchors.len().is_multiple_of(planes)),
            (&steering.refinements, refinements.len() == self.rows() * (lines - 1)),
            (&steering.tree, (1..=3 * self.rows()).contains(&nodes)),
            (&steering.tree_codes, tree.records.len() == nodes),
        ] {
            if !is_right {
                return Err(section.damaged(0, "wrong length"));
            }
        }
        let graph = Csr {
            offsets: steering.offsets.unverified(file)?,
            edges: steering.edges.unverified(file)?,
            max_degree: MAX_DEGREE,
        };
        let space = Space {
            metric: self.descriptor.schema.metric,
            mean: model.mean.into(),
            scale: model.head.scale,
            query_length: model.head.query_length,
        };
        Ok(Some(IndexView {
            model,
            space,
            anchors,
            codes,
            refinements,
            tree,
            graph,
            rows: self.rows() as u32,
        }))
    }

    pub fn calibration(&self) -> Result<Option<Calibration<'_>>> {
        self.read_calibration(&self.calibration)
    }

    pub fn code_calibration(&self) -> Result<Option<Calibration<'_>>> {
        self.read_calibration(&self.code_calibration)
    }

    fn read_calibration(&self, table: &Option<Verifier>) -> Result<Option<Calibration<'_>>> {
        table.as_ref().map(|table| Calibration::parse(&table.section, table.read_all(&self.map)?)).transpose()
    }

    /// Where some rows' vectors lie in their section. Damaged ends of sparse rows give another range within it.
    #[inline]
    fn offsets_of(&self, rows: Range<usize>) -> Range<usize> {
        let Some(ends) = &self.row_ends else {
            return rows.start * self.row_bytes..rows.end * self.row_bytes;
        };
        let ends = self.map[ends.section.range.clone()].as_chunks().0;
        let start_of =
            |row: usize| row.checked_sub(1).map_or(0, |before| u64::from_le_bytes(ends[before]) as usize);
        let end = start_of(rows.end).min(self.vectors.section.range.len());
        start_of(rows.start).min(end)..end
    }

    /// Where they lie in the file.
    #[inline]
    pub fn vector_range(&self, rows: Range<usize>) -> Range<usize> {
        let (start, offsets) = (self.vectors.section.range.start, self.offsets_of(rows));
        start + offsets.start..start + offsets.end
    }

    /// The verified vectors of some rows.
    pub fn vectors(&self, rows: Range<usize>) -> Result<&[u8]> {
        let vectors = self.vectors.read(&self.map, self.offsets_of(rows.clone()))?;
        if let Some(ends) = &self.row_ends {
            ends.read(&self.map, 8 * rows.start.saturating_sub(1)..8 * rows.end)?;
            let mut stored = Encoding::Sparse.rows(0, vectors).map(<[u8]>::len);
            if let Some(row) =
                rows.into_iter().find(|&row| stored.next() != Some(self.offsets_of(row..row + 1).len()))
            {
                return Err(ends.section.damaged(8 * row, "a row does not end where its count says"));
            }
        }
        Ok(vectors)
    }

    pub fn query_of(&self, kernels: Kernels, row: u32) -> Result<OwnedQuery> {
        let vector = self.vectors(row as usize..row as usize + 1)?;
        Ok(OwnedQuery::of_row(kernels, self.descriptor.encoding, self.descriptor.schema.dim, vector))
    }

    /// The distance to one row.
    pub fn distance(&self, kernels: Kernels, query: &ExactQuery, row: u32) -> Result<f64> {
        let distance = kernels.distance(
            query,
            self.descriptor.encoding,
            self.vectors(row as usize..row as usize + 1)?,
            &[],
        );
        if distance.is_finite() { Ok(distance) } else { Err(self.not_finite(row)) }
    }

    /// A row's vector. Nothing that depends on it may be used until [`Segment::verify_vector`] has passed.
    #[inline]
    pub fn unverified_vector(&self, row: u32) -> &[u8] {
        &self.map[self.vector_range(row as usize..row as usize + 1)]
    }

    #[inline]
    pub fn verify_vector(&self, row: u32) -> Result<()> {
        if self.row_ends.is_some() {
            return self.vectors(row as usize..row as usize + 1).map(drop);
        }
        self.vectors.verify_block(&self.map, (row / self.rows_per_block) as usize)
    }

    /// The small things that reranking a row reads beside its vector: its checksum and its id.
    #[inline]
    pub fn side_reads(&self, row: u32) -> [&[u8]; 2] {
        let block = match self.row_ends {
            None => (row / self.rows_per_block) as usize,
            Some(_) => {
                self.offsets_of(row as usize..row as usize + 1).start / self.vectors.section.block_bytes
            }
        };
        let checksum = self.vectors.checksum_offset(block);
        [&self.map[checksum..][..4], &self.map[self.ids.section.range.start + 8 * row as usize..][..8]]
    }

    /// Notes all that a hit on `row` reads.
    pub fn want_for_hit(&self, row: u32, phase: &mut Phase) {
        phase.want(self.unverified_vector(row));
        self.side_reads(row).into_iter().for_each(|bytes| phase.want(bytes));
    }

    /// An error for a row that passed its checksum, but that no writer may have written.
    pub fn not_finite(&self, row: u32) -> Error {
        self.vectors
            .section
            .damaged(self.offsets_of(row as usize..row as usize + 1).start, "a vector is not finite")
    }

    #[inline]
    pub fn id(&self, row: u32) -> Result<IdRef<'_>> {
        let entry = self.ids.entry(&self.map, row as usize)?;
        self.id_text.as_ref().map_or(Ok(IdRef::Number(entry)), |text| self.text_id(text, row as usize, entry))
    }

    fn text_id(&self, text: &Verifier, row: usize, end: u64) -> Result<IdRef<'_>> {
        let start: u64 = row.checked_sub(1).map_or(Ok(0), |before| self.ids.entry(&self.map, before))?;
        if !(1..=MAX_ID_BYTES as u64).contains(&end.saturating_sub(start))
            || end > text.section.range.len() as u64
        {
            return Err(self.ids.section.damaged(8 * row, "an id has an impossible length"));
        }
        let bytes = text.read(&self.map, start as usize..end as usize)?;
        str::from_utf8(bytes)
            .map(IdRef::Text)
            .map_err(|_| text.section.damaged(start as usize, "an id is not UTF-8"))
    }

    /// The rows whose ids have these ranks, from the lowest.
    pub fn rows_by_id_rank(&self, ranks: Range<usize>) -> Result<&[u32]> {
        let rows =
            <[u32]>::ref_from_bytes(self.id_order.read(&self.map, 4 * ranks.start..4 * ranks.end)?).ok();
        rows.filter(|rows| rows.iter().all(|&row| (row as usize) < self.rows()))
            .ok_or_else(|| self.misordered(ranks.start))
    }

    /// The row whose id is the `rank`-th lowest.
    #[inline]
    pub fn row_by_id_rank(&self, rank: usize) -> Result<u32> {
        match self.id_order.entry(&self.map, rank)? {
            row if (row as usize) < self.rows() => Ok(row),
            _ => Err(self.misordered(rank)),
        }
    }

    pub fn misordered(&self, rank: usize) -> Error {
        self.id_order.section.damaged(4 * rank, "it does not list the rows by ascending id")
    }

    /// The row that has `id`.
    pub fn find(&self, id: IdRef) -> Result<Option<u32>> {
        let last = self.rows() - 1;
        let row = self
            .row_by_id_rank(first_where(0..last, |rank| Ok(self.id(self.row_by_id_rank(rank)?)? >= id))?)?;
        Ok((self.id(row)? == id).then_some(row))
    }

    /// The column of a field of the file. A segment has none where all its rows are null.
    pub fn column(&self, field: &Field) -> Result<Option<StoredColumn<'_>>> {
        self.columns.as_ref().map_or(Ok(None), |columns| columns.find(&self.map, self.rows(), field))
    }

    pub fn columns(&self) -> Result<Vec<StoredColumn<'_>>> {
        self.columns.as_ref().map_or(Ok(Vec::new()), |columns| columns.all(&self.map, self.rows()))
    }

    pub fn value(&self, field: &Field, row: u32) -> Result<Value> {
        self.column(field)?.map_or(Ok(Value::Null), |column| column.value_of(row, field.field_type))
    }
}
