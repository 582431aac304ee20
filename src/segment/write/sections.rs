//! Laying out a segment's sections in the output, with their checksums and the descriptor.

use super::Input;
use crate::codes::{Rows, Source};
use crate::error::Result;
use crate::format::{
    BLOCK_BYTES, Checksummer, Deletes, Descriptor, RowSizes, Schema, Section, SectionKind, SegmentEntry,
};
use crate::segment::Segment;
use crate::storage::Output;
use std::ops::{Range, RangeInclusive};
use zerocopy::{Immutable, IntoBytes};

pub(super) struct SegmentWriter<'a> {
    output: &'a mut Output,
    source: Source<'a>,
    start: usize,
    vector_bytes: usize,
    descriptor: Descriptor,
}

impl<'a> SegmentWriter<'a> {
    /// Writes the outline. The sections that it lists must come next, and have the sizes that it gives.
    pub fn new(
        output: &'a mut Output,
        schema: Schema,
        input: &'a Input,
        salt: u32,
        [field_bytes, id_text_bytes]: [Option<usize>; 2],
    ) -> Result<Self> {
        let (source, encoding, rows) = (input.source(), input.stored_encoding(), input.rows());
        let descriptor = Descriptor { rows, schema, encoding, salt, sections: Vec::new() };
        let vector_bytes = source.spool.rows() * encoding.row_bytes(schema.dim);
        let start = output.position().next_multiple_of(64);
        output.pad_to(start)?;
        output.write(
            &descriptor
                .with_rows_placed(start, &RowSizes { vector_bytes, field_bytes, id_text_bytes })
                .outline(start),
        )?;
        Ok(SegmentWriter { start, vector_bytes, output, source, descriptor })
    }

    pub fn stored_row_bytes(&self) -> usize {
        self.descriptor.encoding.row_bytes(self.descriptor.schema.dim)
    }

    /// Starts a section that will get exactly `bytes` bytes.
    pub fn section(&mut self, kind: SectionKind, bytes: usize) -> Result<SectionWriter<'_, 'a>> {
        let section = self.descriptor.placed(kind, self.output.position(), bytes);
        self.output.pad_to(section.range.start)?;
        Ok(SectionWriter {
            start: section.range.start,
            segment: self,
            checksummer: Checksummer::new(section),
        })
    }

    pub fn array<T: IntoBytes + Immutable>(&mut self, kind: SectionKind, values: &[T]) -> Result<()> {
        let mut section = self.section(kind, size_of_val(values))?;
        section.write(values.as_bytes())?;
        section.finish()
    }

    pub fn collected<T: IntoBytes + Immutable>(
        &mut self,
        kind: SectionKind,
        mut values: impl ExactSizeIterator<Item = T>,
    ) -> Result<()> {
        let mut section = self.section(kind, values.len() * size_of::<T>())?;
        while values.len() > 0 {
            section.write(values.by_ref().take(4096).collect::<Vec<_>>().as_bytes())?;
        }
        section.finish()
    }

    pub fn vectors(&mut self) -> Result<VectorWriter<'_, 'a>> {
        let values = vec![0.0; self.source.dim];
        let section = self.section(SectionKind::Vectors, self.vector_bytes)?;
        Ok(VectorWriter { section, values, encoded: Vec::new() })
    }

    /// The sections written so far, ready to be searched.
    pub fn open_so_far(&mut self) -> Result<Segment> {
        Segment::new(self.output.map()?.into(), self.descriptor.clone(), self.output.position())
    }

    pub fn finish(self, ids: RangeInclusive<u64>) -> Result<SegmentEntry> {
        self.output.pad_to(self.output.position().next_multiple_of(64))?;
        let (encoded, descriptor_checksum) = self.descriptor.encode(self.start..self.output.position());
        self.output.write(&encoded)?;
        Ok(SegmentEntry {
            range: self.start..self.output.position(),
            descriptor_bytes: encoded.len(),
            descriptor_checksum,
            ids,
            rows: self.descriptor.rows,
            deletes: Deletes::default(),
        })
    }
}

/// Ends a section whose bytes have all been written, with its table of checksums.
fn write_checksums(output: &mut Output, checksummer: Checksummer) -> Result<Section> {
    let (section, checksums) = checksummer.finish();
    assert_eq!(
        output.position(),
        section.range.end,
        "the {} got another size than announced",
        section.kind.name()
    );
    output.pad_to(section.checksums().start)?;
    output.write(checksums.as_bytes())?;
    Ok(section)
}

pub(super) struct SectionWriter<'s, 'a> {
    segment: &'s mut SegmentWriter<'a>,
    start: usize,
    checksummer: Checksummer,
}

impl SectionWriter<'_, '_> {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksummer.update(bytes);
        self.segment.output.write(bytes)
    }

    /// Writes zeros up to `offset` in the section, and then `bytes`.
    pub fn write_at(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.write(&vec![0; self.start + offset - self.segment.output.position()])?;
        self.write(bytes)
    }

    /// The same for the lowest `entry_bytes` bytes of each of `entries`.
    pub fn array_at(
        &mut self,
        offset: usize,
        entries: impl Iterator<Item = u64>,
        entry_bytes: usize,
    ) -> Result<()> {
        self.write_at(offset, &[])?;
        let (mut run, mut filled) = ([0; 4096 + 8], 0);
        for entry in entries {
            run[filled..][..8].copy_from_slice(&entry.to_le_bytes());
            filled += entry_bytes;
            if filled >= 4096 {
                self.write(&run[..std::mem::take(&mut filled)])?;
            }
        }
        self.write(&run[..filled])
    }

    /// Reads back the stored vectors of some rows.
    pub fn stored_rows(&self, rows: Range<usize>) -> Result<Rows> {
        let (segment, row_bytes) = (&*self.segment, self.segment.stored_row_bytes());
        let vectors =
            segment.descriptor.section(SectionKind::Vectors).expect("the vectors are written first");
        let mut bytes = vec![0; rows.len() * row_bytes];
        segment.output.read(vectors.range.start + rows.start * row_bytes, &mut bytes)?;
        Ok(Source { encoding: segment.descriptor.encoding, ..segment.source }.decode(&bytes))
    }

    pub fn finish(self) -> Result<()> {
        let section = write_checksums(self.segment.output, self.checksummer)?;
        self.segment.descriptor.sections.push(section);
        Ok(())
    }
}

/// Takes rows in the input's encoding, and writes them in the stored one.
pub(super) struct VectorWriter<'s, 'a> {
    section: SectionWriter<'s, 'a>,
    values: Vec<f32>,
    encoded: Vec<u8>,
}

impl VectorWriter<'_, '_> {
    pub fn write(&mut self, rows: &[&[u8]]) -> Result<()> {
        let (source, stored) = (self.section.segment.source, self.section.segment.descriptor.encoding);
        for &row in rows {
            if source.encoding == stored {
                self.section.write(row)?;
            } else {
                source.kernels.decode(source.encoding, row, &mut self.values);
                self.encoded.clear();
                stored.encode(&self.values, &mut self.encoded);
                self.section.write(&self.encoded)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.section.finish()
    }
}

/// Appends a section that a manifest lists, outside any segment.
pub(crate) fn write_loose_section(kind: SectionKind, bytes: &[u8], output: &mut Output) -> Result<Section> {
    let start = output.position().next_multiple_of(64);
    let section = Section {
        kind,
        range: start..start + bytes.len(),
        block_bytes: BLOCK_BYTES,
        salt: crc32fast::hash(bytes),
    };
    let mut checksummer = Checksummer::new(section);
    checksummer.update(bytes);
    output.pad_to(start)?;
    output.write(bytes)?;
    write_checksums(output, checksummer)
}
