//! One segment: that its sections and padding make up its body, and that each section keeps its rules.

use super::blocks::NO_RULE;
use super::columns::FieldTypes;
use super::ids::Lookup;
use super::report::Checker;
use crate::buckets::CodeShape;
use crate::error::Result;
use crate::format::{Descriptor, Schema, Section, SectionKind, SegmentEntry};
use crate::segment::Segment;

impl<'a> Checker<'a> {
    /// Checks checksums and padding, and with the `current` fields and shape of codes the content too.
    /// Returns the ids, if they pass.
    pub fn check_segment(
        &mut self,
        entry: &SegmentEntry,
        schema: &Schema,
        current: Option<(&FieldTypes, Option<&CodeShape>)>,
    ) -> Result<Option<Lookup<'a>>> {
        let Some(descriptor) = self.accept(Descriptor::parse(self.map, entry, schema))? else {
            self.count("unknown", entry.range.len());
            return Ok(None);
        };
        self.count("segment descriptors", entry.descriptor_bytes);
        let mut unchecked = self.check_body(entry, &descriptor);
        let mut lookup = None;
        if let Some((fields, shape)) = current
            && let Some(segment) = self.accept(Segment::new(self.map.clone(), descriptor, entry.range.end))?
        {
            if !schema.encodings().any(|encoding| encoding == segment.descriptor.encoding) {
                self.problem(
                    "segment descriptor",
                    entry.body().end,
                    "the schema does not allow its encoding",
                );
            }
            let mut sections = Sections(&mut unchecked);
            self.check_method(&segment, schema, entry.body().end);
            let are_rows_sound = self.check_vectors(&segment, &mut sections);
            if let Some(section) = sections.take_if_there(SectionKind::Fields) {
                self.check_columns(&section, segment.rows(), fields)?;
            }
            lookup = self.check_ids(entry, schema.ids, &mut sections);
            self.check_steering(&segment, &mut sections)?;
            self.check_tables(&segment, shape, are_rows_sound, &mut sections)?;
            self.check_postings(&segment, are_rows_sound, &mut sections)?;
        }
        unchecked.iter().for_each(|section| _ = self.check_section(section, NO_RULE));
        Ok(lookup)
    }

    /// Checks what lies before and between the sections, and returns them.
    fn check_body(&mut self, entry: &SegmentEntry, descriptor: &Descriptor) -> Vec<Section> {
        let (body, mut sections) = (entry.body(), descriptor.sections.clone());
        let optional = descriptor.optional_sections(self.map, entry);
        let listed = optional.len();
        sections.extend(optional.into_iter().flatten());
        sections.sort_by_key(|section| (section.range.start, section.extent().end));
        let outline = descriptor.outline(body.start);
        let mut free = body.end.min(body.start + outline.len());
        self.count("segment descriptors", free - body.start);
        if self.map[body.start..free] != outline {
            self.problem("segment outline", body.start, "it does not match the descriptor");
        }
        if sections.len() < descriptor.sections.len() + listed
            || sections.first().is_some_and(|first| first.range.start < free)
            || sections.windows(2).any(|pair| pair[0].extent().end > pair[1].range.start)
        {
            self.problem("segment descriptor", body.end, "an optional section is misplaced");
            sections.clone_from(&descriptor.sections);
        }
        for section in &sections {
            self.check_padding(free..section.range.start);
            free = section.extent().end;
        }
        self.check_padding(free..body.end);
        sections
    }
}

/// The sections of a segment that are still to be checked.
pub(super) struct Sections<'s>(&'s mut Vec<Section>);

impl Sections<'_> {
    /// One that [`Segment::new`] has found to be there.
    pub fn take(&mut self, kind: SectionKind) -> Section {
        self.take_if_there(kind).expect("the segment has this section")
    }

    pub fn take_if_there(&mut self, kind: SectionKind) -> Option<Section> {
        Some(self.0.remove(self.0.iter().position(|section| section.kind == kind)?))
    }
}
