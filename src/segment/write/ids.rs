//! The ids of one segment's rows as they arrive, and their sections.

use super::sections::SegmentWriter;
use crate::error::{Error, Result};
use crate::format::SectionKind;
use crate::id::IdRef;
use crate::storage::{Buffer, Growing, Scratch, Strings};
use zerocopy::IntoBytes;

/// All are of one kind, so one of the two stays empty.
#[derive(Default)]
pub(crate) struct InputIds {
    numbers: Growing<u64>,
    texts: Strings,
}

impl InputIds {
    pub fn len(&self) -> usize {
        self.numbers.len() + self.texts.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> IdRef<'_> {
        match self.numbers.get(row) {
            Some(&number) => IdRef::Number(number),
            None => IdRef::Text(str::from_utf8(self.texts.get(row)).expect("it was pushed as text")),
        }
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, scratch: &Scratch) -> Result<()> {
        match id {
            IdRef::Number(number) => self.numbers.extend(&[number], scratch),
            IdRef::Text(text) => self.texts.push(text.as_bytes(), scratch),
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        self.numbers.retain(&is_kept);
        self.texts.keep((0..self.texts.len()).filter(|&row| is_kept(row)));
    }

    pub(super) fn text_bytes(&self) -> Option<usize> {
        (self.texts.len() > 0).then(|| self.texts.bytes.len())
    }

    pub(super) fn digest(&self, digest: &mut crc32fast::Hasher) {
        [self.numbers.as_bytes(), self.texts.ends.as_bytes(), &self.texts.bytes]
            .iter()
            .for_each(|bytes| digest.update(bytes));
    }

    /// The rows, by ascending id.
    pub(super) fn order(&self, scratch: &Scratch) -> Result<Buffer<u32>> {
        let mut order = scratch.buffer::<u32>(self.len())?;
        let (numbers, texts) = (&self.numbers[..], self.texts.sorted(scratch)?);
        if texts.is_empty() {
            (0..).zip(order.iter_mut()).for_each(|(row, entry)| *entry = row);
            order.sort_unstable_by_key(|&row| numbers[row as usize]);
        } else {
            order.iter_mut().zip(texts.iter()).for_each(|(entry, key)| *entry = key.place);
        }
        if order.windows(2).any(|pair| self.get(pair[0] as usize) == self.get(pair[1] as usize)) {
            return Err(Error::damaged("ids", 0, "two live rows have one id"));
        }
        Ok(order)
    }

    /// Writes the ids of `input_rows`, in that order.
    pub(super) fn write(&self, input_rows: &[u32], writer: &mut SegmentWriter) -> Result<()> {
        let Some(text_bytes) = self.text_bytes() else {
            let numbers = &self.numbers[..];
            return writer
                .collected(SectionKind::Ids, input_rows.iter().map(|&input| numbers[input as usize]));
        };
        let (mut texts, mut end) = (input_rows.iter().map(|&input| self.texts.get(input as usize)), 0);
        let ends = texts.clone().map(|text| {
            end += text.len() as u64;
            end
        });
        writer.collected(SectionKind::Ids, ends)?;
        let mut section = writer.section(SectionKind::IdText, text_bytes)?;
        texts.try_for_each(|text| section.write(text))?;
        section.finish()
    }
}
