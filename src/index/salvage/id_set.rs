//! The ids that salvage reports. They lie in scratch space, as there may be one for every row.

use crate::error::Result;
use crate::id::IdRef;
use crate::storage::{Growing, Scratch, Strings};
use std::ops::RangeInclusive;

/// Some ids of one kind. A large set lies in an unnamed scratch file, until it is dropped.
#[derive(Default)]
pub struct IdSet {
    /// The first and the last of each run of numbers.
    numbers: Growing<[u64; 2]>,
    texts: Strings,
    /// The places of the texts, by ascending text.
    order: Growing<u32>,
}

impl IdSet {
    /// The number of ids.
    pub fn len(&self) -> u64 {
        self.numbers.iter().map(|[first, last]| last - first + 1).sum::<u64>() + self.order.len() as u64
    }

    /// Whether there is no id.
    pub fn is_empty(&self) -> bool {
        self.runs().len() == 0
    }

    /// The ids, ascending.
    pub fn iter(&self) -> impl Iterator<Item = IdRef<'_>> {
        let numbers = self.numbers.iter().flat_map(|&[first, last]| first..=last);
        numbers.map(IdRef::Number).chain((0..self.order.len()).map(|rank| self.text(rank)))
    }

    /// The same, as runs of consecutive numbers that do not touch. A text is a run of its own.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = RangeInclusive<IdRef<'_>>> {
        (0..self.numbers.len() + self.order.len()).map(|place| match self.numbers.get(place) {
            Some(&[first, last]) => IdRef::Number(first)..=IdRef::Number(last),
            None => self.text(place)..=self.text(place),
        })
    }

    fn text(&self, rank: usize) -> IdRef<'_> {
        IdRef::Text(str::from_utf8(self.texts.get(self.order[rank] as usize)).expect("it was added as text"))
    }
}

impl std::fmt::Debug for IdSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.runs()).finish()
    }
}

/// An [`IdSet`] in the making, which takes distinct ids in any order.
#[derive(Default)]
pub(super) struct Gathered(IdSet);

impl Gathered {
    pub fn add(&mut self, id: IdRef, scratch: &Scratch) -> Result<()> {
        match id {
            IdRef::Number(number) => self.add_run(number..=number, scratch),
            IdRef::Text(text) => self.0.texts.push(text.as_bytes(), scratch),
        }
    }

    pub fn add_run(&mut self, run: RangeInclusive<u64>, scratch: &Scratch) -> Result<()> {
        match self.0.numbers.last_mut() {
            Some([_, last]) if last.checked_add(1) == Some(*run.start()) => *last = *run.end(),
            _ => self.0.numbers.extend(&[run.into_inner().into()], scratch)?,
        }
        Ok(())
    }

    pub fn finish(self, scratch: &Scratch) -> Result<IdSet> {
        let IdSet { mut numbers, texts, mut order } = self.0;
        numbers.sort_unstable();
        let mut joined = Gathered::default();
        numbers.iter().try_for_each(|&[first, last]| joined.add_run(first..=last, scratch))?;
        texts.sorted(scratch)?.iter().try_for_each(|key| order.extend(&[key.place], scratch))?;
        Ok(IdSet { numbers: joined.0.numbers, texts, order })
    }
}
