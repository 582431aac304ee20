//! The rules for what a method adds to a segment: the right sections, the hash function, tables and postings.

use super::blocks::{Fault, NO_RULE};
use super::report::Checker;
use super::segment::Sections;
use crate::buckets::{CodeShape, HashTable, Postings, has_postings, key_of, size_of_row, weight_of};
use crate::error::Result;
use crate::format::{Manifest, Schema, Section, SectionKind};
use crate::index::hash_codes::read_hasher;
use crate::kernels::{Encoding, entries};
use crate::method::Graph;
use crate::segment::{Segment, code_shape};
use rayon::prelude::*;

impl Checker<'_> {
    /// Returns the shape of the file's codes, if it has any and that can be told.
    pub fn check_hasher(&mut self, manifest: &Manifest) -> Result<Option<CodeShape>> {
        let (method, mut hasher) = (&manifest.schema.method, None);
        if let Some(section) = manifest.hasher.as_ref().filter(|section| self.check_section(section, NO_RULE))
        {
            hasher = self.accept(read_hasher(self.map, section, &manifest.schema))?;
        }
        let tables = method.tables.filter(|_| hasher.is_some() || method.projection.is_none());
        Ok(tables.map(|tables| code_shape(method, hasher.as_ref(), 0..tables)))
    }

    /// Checks that the segment, whose descriptor lies at `offset`, has the sections that the file's method gives it.
    pub fn check_method(&mut self, segment: &Segment, schema: &Schema, offset: usize) {
        let (method, is_indexed) = (&schema.method, segment.is_indexed());
        let has_small_world = is_indexed && method.graph == Some(Graph::SmallWorld);
        let due = [
            (SectionKind::RowEnds, schema.is_sparse()),
            (SectionKind::GivenCodes, method.given_code_bytes.is_some()),
            (SectionKind::HashCodes, method.projection.is_some()),
            (SectionKind::HashTables, method.has_codes() || (is_indexed && segment.has_rows_as_codes())),
            (SectionKind::CodeCalibration, is_indexed && method.has_codes()),
            (SectionKind::Postings, is_indexed && schema.is_sparse() && has_postings(schema.metric)),
            (SectionKind::Model, has_small_world),
            (SectionKind::EdgeOffsets, has_small_world || method.has_knn_graph()),
            (SectionKind::Edges, has_small_world || method.has_knn_graph()),
        ];
        if segment.descriptor.schema.method != *method {
            self.problem("segment descriptor", offset, "its method is not that of the file");
        } else if let Some((kind, is_due)) =
            due.into_iter().find(|&(kind, is_due)| segment.descriptor.section(kind).is_some() != is_due)
        {
            let verdict = if is_due { "is missing" } else { "is not part of the file's method" };
            self.problem(
                "segment descriptor",
                offset,
                format_args!("the section {:?} {verdict}", kind.name()),
            );
        }
    }

    /// Leaves those sections in `sections` whose rules depend on one that has failed.
    pub fn check_tables(
        &mut self,
        segment: &Segment,
        shape: Option<&CodeShape>,
        are_rows_sound: bool,
        sections: &mut Sections,
    ) -> Result<()> {
        let own_shape =
            segment.has_rows_as_codes().then(|| CodeShape::of_bits(segment.descriptor.schema.dim, 1));
        let stored = sections
            .take_if_there(SectionKind::GivenCodes)
            .or_else(|| sections.take_if_there(SectionKind::HashCodes));
        let codes = match (stored.map(|codes| self.check_section(&codes, NO_RULE)), shape, &own_shape) {
            (Some(true), Some(shape), _) => segment.codes(shape),
            (None, None, Some(shape)) if are_rows_sound => segment.rows_as_codes(shape),
            _ => return Ok(()),
        };
        if let Some(section) = sections.take_if_there(SectionKind::HashTables)
            && self.check_section(&section, NO_RULE)
            && let Some(codes) = self.accept(codes)?
        {
            let fault = |table: &HashTable| {
                table_fault(table, codes.bytes, codes.shape.bytes()).map(|at| self.offset_in(&section, at))
            };
            let offset = match self.is_parallel {
                true => codes.tables.par_iter().find_map_first(fault),
                false => codes.tables.iter().find_map(fault),
            };
            self.require(
                &section,
                offset.map(|offset| (offset, "a table does not list each row once, under its key")),
            );
        }
        Ok(())
    }

    pub fn check_postings(
        &mut self,
        segment: &Segment,
        are_rows_sound: bool,
        sections: &mut Sections,
    ) -> Result<()> {
        if let Some(section) = sections.take_if_there(SectionKind::Postings)
            && self.check_section(&section, NO_RULE)
            && are_rows_sound
            && let Some(Some(postings)) = self.accept(segment.postings())?
        {
            let fault = self
                .list_fault(&section, &postings)
                .or_else(|| self.posting_fault(&section, &postings, segment));
            self.require(&section, fault);
        }
        Ok(())
    }

    fn offset_in<T>(&self, section: &Section, value: &T) -> usize {
        std::ptr::from_ref(value).addr() - self.map.as_ptr().addr() - section.range.start
    }

    fn list_fault(
        &self,
        section: &Section,
        Postings { starts, lists, indices, .. }: &Postings,
    ) -> Option<Fault> {
        if starts[0] != 0 || starts[indices.len()] != lists.len() as u64 || !starts.is_sorted_by(|a, b| a < b)
        {
            return Some((
                self.offset_in(section, &starts[0]),
                "the starts do not rise from 0 to the number of entries",
            ));
        }
        let fall = indices.windows(2).find(|pair| pair[0] >= pair[1])?;
        Some((self.offset_in(section, &fall[1]), "the indices do not ascend"))
    }

    /// Going through the rows in order must use up each list from its start to its end.
    fn posting_fault(&self, section: &Section, postings: &Postings, segment: &Segment) -> Option<Fault> {
        let (metric, vectors) =
            (segment.descriptor.schema.metric, &self.map[segment.vector_range(0..segment.rows())]);
        let (mut cursors, mut used) = (postings.starts.to_vec(), 0);
        // Powers may be rounded another way on another system.
        let is_near = |a: f32, b: f32| a.to_bits().abs_diff(b.to_bits()) <= 1;
        for ((number, row), size) in
            (0..).zip(Encoding::Sparse.rows(0, vectors).map(entries)).zip(postings.sizes)
        {
            let mut is_listed = |index: u32, weight: f32| {
                let place = postings
                    .indices
                    .binary_search(&index)
                    .ok()
                    .filter(|&place| cursors[place] < postings.starts[place + 1])?;
                let listed = postings.lists[cursors[place] as usize];
                cursors[place] += 1;
                (listed.index == number && listed.value == weight).then_some(())
            };
            if !is_near(*size, size_of_row(metric, row))
                || !row
                    .iter()
                    .all(|entry| is_listed(entry.index, weight_of(metric, entry.value, *size)).is_some())
            {
                return Some((
                    self.offset_in(section, size),
                    "a row's size or entries differ from its vector",
                ));
            }
            used += row.len();
        }
        (used != postings.lists.len()).then_some((0, "it lists entries that no row has"))
    }
}

/// The first word that is wrong.
fn table_fault<'a>(
    HashTable { bits, starts, rows }: &HashTable<'a>,
    codes: &[u8],
    code_bytes: usize,
) -> Option<&'a u32> {
    if starts[0] != 0 || starts[starts.len() - 1] as usize != rows.len() || !starts.is_sorted() {
        return Some(&starts[0]);
    }
    let key_of_row =
        |row: u32| Some(key_of(codes.get(row as usize * code_bytes..)?.get(..code_bytes)?, bits));
    (0..).zip(starts.windows(2)).find_map(|(key, bounds)| {
        let bucket = &rows[bounds[0] as usize..bounds[1] as usize];
        let is_right =
            bucket.is_sorted_by(|a, b| a < b) && bucket.iter().all(|&row| key_of_row(row) == Some(key));
        bucket.first().filter(|_| !is_right)
    })
}
