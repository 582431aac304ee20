//! Writing the fields section: each column's values are sorted and numbered, and its rows listed by number.

use super::sections::{SectionWriter, SegmentWriter};
use super::values::{InputColumn, InputValues};
use crate::error::Result;
use crate::fields::{Field, FieldType};
use crate::format::{ColumnLayout, ColumnSize, Directory, SectionKind};
use crate::job::Watcher;
use crate::storage::{Buffer, Growing, Scratch};
use zerocopy::IntoBytes;

/// The columns that have any value, ready to be written in any order of rows.
pub(super) struct NumberedColumns<'a> {
    columns: Vec<Numbered<'a>>,
    directory: Directory,
    directory_bytes: Vec<u8>,
}

struct Numbered<'a> {
    input: &'a InputColumn,
    /// The number of each entry's value, and the place of one key of each number from 1.
    numbers: Buffer<u32>,
    examples: Growing<u32>,
}

impl<'a> NumberedColumns<'a> {
    pub fn new(
        values: &'a InputValues,
        fields: &[Field],
        rows: usize,
        scratch: &Scratch,
        watcher: &Watcher,
    ) -> Result<Self> {
        let (mut columns, mut stored_fields, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for (input, field) in values.columns.iter().zip(fields).filter(|(input, _)| input.has_values()) {
            watcher.check_cancelled()?;
            let column = Numbered::new(input, scratch)?;
            let entries = match field.field_type {
                FieldType::List => (0..rows).map(|row| column.numbers_of(row).len()).sum(),
                _ => rows,
            };
            sizes.push(ColumnSize {
                values: (column.examples.len() as u32).into(),
                entries: (entries as u32).into(),
                key_bytes: column.keys().map(|key| key.len() as u64).sum::<u64>().into(),
            });
            columns.push(column);
            stored_fields.push(field.clone());
        }
        let (directory, directory_bytes) = Directory::encode(rows, stored_fields, &sizes);
        Ok(NumberedColumns { columns, directory, directory_bytes })
    }

    /// None where there is no section.
    pub fn section_bytes(&self) -> Option<usize> {
        (!self.columns.is_empty()).then_some(self.directory.section_bytes)
    }

    /// Writes the values of `input_rows`, in that order.
    pub fn write(self, input_rows: &[u32], scratch: &Scratch, writer: &mut SegmentWriter) -> Result<()> {
        let Some(bytes) = self.section_bytes() else { return Ok(()) };
        let mut section = writer.section(SectionKind::Fields, bytes)?;
        section.write(&self.directory_bytes)?;
        for (column, layout) in self.columns.into_iter().zip(&self.directory.columns) {
            column.write(layout, input_rows, scratch, &mut section)?;
        }
        section.finish()
    }
}

impl<'a> Numbered<'a> {
    fn new(input: &'a InputColumn, scratch: &Scratch) -> Result<Self> {
        let (mut by_key, mut examples) = (scratch.buffer::<u32>(input.keys.len())?, Growing::default());
        let number_of = &mut by_key[..];
        // A key that only dropped rows have stays 0, and is not written.
        input.entries.iter().for_each(|&key| number_of[key as usize] = 1);
        for equal in input.keys.sorted(scratch)?.chunk_by(|a, b| input.keys.order(a, b).is_eq()) {
            if equal.iter().any(|key| number_of[key.place as usize] != 0) {
                examples.extend(&[equal[0].place], scratch)?;
                let number = examples.len() as u32;
                equal.iter().for_each(|key| number_of[key.place as usize] = number);
            }
        }
        let mut numbers = scratch.buffer::<u32>(input.entries.len())?;
        numbers
            .iter_mut()
            .zip(input.entries.iter())
            .for_each(|(number, &key)| *number = number_of[key as usize]);
        Ok(Numbered { input, numbers, examples })
    }

    /// The distinct keys, ascending.
    fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.examples.iter().map(|&place| self.input.keys.get(place as usize))
    }

    /// The entries of an input row.
    #[inline]
    fn numbers_of(&self, row: usize) -> &[u32] {
        self.input.entries_of(row).map_or(&[0], |entries| &self.numbers[entries])
    }

    fn write(
        &self,
        layout: &ColumnLayout,
        input_rows: &[u32],
        scratch: &Scratch,
        section: &mut SectionWriter,
    ) -> Result<()> {
        let rows = || input_rows.iter().map(|&input| self.numbers_of(input as usize));
        if !layout.row_starts.is_empty() {
            let starts = running_sums(std::iter::once(0).chain(rows().map(<[u32]>::len)));
            section.array_at(layout.row_starts.start, starts, 4)?;
        }
        let mut posting_starts = scratch.buffer::<u32>(layout.values as usize + 2)?;
        let (mut postings, starts) = (scratch.buffer::<u32>(layout.entries)?, &mut posting_starts[..]);
        let numbers = rows().flatten().inspect(|&&number| starts[number as usize + 1] += 1);
        section.array_at(layout.numbers.start, numbers.map(|&number| number.into()), layout.number_bytes)?;
        (1..starts.len()).for_each(|number| starts[number] += starts[number - 1]);
        section.write_at(layout.posting_starts.start, starts.as_bytes())?;
        let places = &mut postings[..];
        for (row, numbers) in (0..).zip(rows()) {
            for &number in numbers {
                places[starts[number as usize] as usize] = row;
                starts[number as usize] += 1;
            }
        }
        section.write_at(layout.postings.start, postings.as_bytes())?;
        if !layout.key_ends.is_empty() {
            section.array_at(layout.key_ends.start, running_sums(self.keys().map(<[u8]>::len)), 8)?;
        }
        section.write_at(layout.keys.start, &[])?;
        self.keys().try_for_each(|key| section.write(key))
    }
}

fn running_sums(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = u64> {
    lengths.scan(0, |sum, length| {
        *sum += length as u64;
        Some(*sum)
    })
}
