//! The rules for the fields section. Each array is read from its start to its end, and nothing is kept per row or value.

use super::blocks::{Fault, NO_RULE};
use super::report::Checker;
use crate::error::Result;
use crate::fields::{FieldType, MAX_LIST_ITEMS, MAX_TEXT_BYTES};
use crate::format::{ColumnLayout, Directory, Section, Verifier, key_bytes, value_of_key};
use rayon::prelude::*;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// The type of each field of the manifest, by its folded name.
pub(super) type FieldTypes<'m> = HashMap<&'m str, FieldType>;

impl Checker<'_> {
    pub fn check_columns(&mut self, section: &Section, rows: usize, types: &FieldTypes) -> Result<()> {
        if !self.check_section(section, NO_RULE) {
            return Ok(());
        }
        let (map, start) = (self.map, section.range.start);
        let Some(directory) = self.accept(Directory::parse(&Verifier::new(section.clone()), map, rows))?
        else {
            return Ok(());
        };
        self.require(section, directory.columns.is_empty().then_some((0, "it has no column")));
        let mut free = directory.own_bytes;
        for array in directory.columns.iter().flat_map(ColumnLayout::arrays) {
            self.check_zeros("fields", map, start + free..start + array.start);
            free = array.end;
        }
        let inspect = |layout: &ColumnLayout| {
            let column = Column { layout, section: &map[section.range.clone()], rows };
            column.check(types.get(&layout.field.folded_name[..]).copied()).err()
        };
        let faults: Vec<_> = if self.is_parallel {
            directory.columns.par_iter().map(inspect).collect()
        } else {
            directory.columns.iter().map(inspect).collect()
        };
        for (layout, fault) in directory.columns.iter().zip(faults) {
            let (Some((offset, problem)), name) = (fault, layout.field.name()) else { continue };
            self.problem("fields", start + offset, format_args!("in the column {name:?}, {problem}"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Column<'a> {
    layout: &'a ColumnLayout,
    section: &'a [u8],
    rows: usize,
}

#[inline]
fn require(holds: bool, offset: usize, problem: &'static str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((offset, problem)) }
}

impl<'a> Column<'a> {
    /// Each step relies on those before it.
    fn check(self, field_type: Option<FieldType>) -> Result<(), Fault> {
        let field_type = field_type.ok_or((0, "the name is that of no field of the manifest"))?;
        require(self.layout.serves(field_type), 0, "the type is not that of the field")?;
        let ColumnLayout { row_starts, posting_starts, postings, .. } = self.layout;
        let longest_key = self.check_keys(field_type)?;
        self.check_starts(row_starts, "the row starts do not run from 0 up to the number of entries")?;
        self.check_starts(
            posting_starts,
            "the posting starts do not run from 0 up to the number of entries",
        )?;
        let empty = Fingerprint::new();
        let by_row = match self.layout.number_bytes {
            1 => self.check_numbers::<u8>(longest_key, empty),
            2 => self.check_numbers::<u16>(longest_key, empty),
            _ => self.check_numbers::<u32>(longest_key, empty),
        }?;
        require(by_row == self.check_postings(empty)?, postings.start, "the postings differ from the numbers")
    }

    fn array<T: FromBytes + Immutable + KnownLayout>(self, array: &Range<usize>) -> &'a [T] {
        FromBytes::ref_from_bytes(&self.section[array.clone()]).expect("the layout aligns each array")
    }

    /// Where among the keys the one with `number` lies, from 1.
    fn key_range(self, number: usize) -> Range<usize> {
        let end_of = |number: usize| match key_bytes(self.layout.field.field_type) {
            Some(bytes) => number * bytes,
            None => number
                .checked_sub(1)
                .map_or(0, |place| self.array::<u64>(&self.layout.key_ends)[place] as usize),
        };
        end_of(number - 1)..end_of(number)
    }

    /// Returns the size of the longest.
    fn check_keys(self, field_type: FieldType) -> Result<usize, Fault> {
        let ColumnLayout { field, values, key_ends, keys, .. } = self.layout;
        let (misfit, mut last, mut end, mut longest) =
            ("the key ends do not run up to the size of the keys", None, 0, 0);
        for number in 1..=*values as usize {
            let (range, offset) = (self.key_range(number), keys.start + end);
            end = range.end;
            let key =
                self.section[keys.clone()].get(range).ok_or((key_ends.start + 8 * (number - 1), misfit))?;
            let value =
                value_of_key(field.field_type, key).ok_or((offset, "a key is no value of its type"))?;
            require(last.replace(key) < Some(key), offset, "the keys are not distinct and ascending")?;
            let is_exact = field_type != FieldType::Float || value.as_float().is_some();
            require(is_exact, offset, "no float holds an integer exactly, though the field has floats")?;
            longest = key.len().max(longest);
        }
        require(end == keys.len(), key_ends.start, misfit).map(|()| longest)
    }

    fn check_starts(self, array: &Range<usize>, problem: &'static str) -> Result<(), Fault> {
        let starts = self.array::<u32>(array);
        let Some((&first, &last)) = starts.first().zip(starts.last()) else { return Ok(()) };
        require(first == 0, array.start, problem)?;
        require(last as usize == self.layout.entries, array.end - 4, problem)?;
        let fall = starts.windows(2).position(|pair| pair[0] > pair[1]);
        fall.map_or(Ok(()), |place| Err((array.start + 4 * place, problem)))
    }

    fn check_numbers<T>(self, longest_key: usize, mut pairs: Fingerprint) -> Result<Fingerprint, Fault>
    where
        T: Copy + Into<u32> + FromBytes + Immutable + KnownLayout,
    {
        let (layout, numbers) = (self.layout, self.array::<T>(&self.layout.numbers));
        let starts = self.array::<u32>(&layout.row_starts);
        for row in 0..self.rows {
            let entries =
                if starts.is_empty() { row..row + 1 } else { starts[row] as usize..starts[row + 1] as usize };
            let offset = layout.numbers.start + entries.start * size_of::<T>();
            let own = numbers[entries].iter().map(|&number| number.into());
            require(own.len() <= MAX_LIST_ITEMS, offset, "a list has too many items")?;
            for number in own.clone() {
                require(number <= layout.values, offset, "a number is that of no value")?;
                require(number > 0 || own.len() == 1, offset, "a list has a null among its items")?;
                pairs.add(number, row as u32);
            }
            if own.len() > 1 && own.len() * longest_key > MAX_TEXT_BYTES {
                let bytes: usize = own.map(|number| self.key_range(number as usize).len()).sum();
                require(bytes <= MAX_TEXT_BYTES, offset, "a list has too many bytes")?;
            }
        }
        Ok(pairs)
    }

    fn check_postings(self, mut pairs: Fingerprint) -> Result<Fingerprint, Fault> {
        let ColumnLayout { posting_starts, postings, .. } = self.layout;
        let (starts, rows) = (self.array::<u32>(posting_starts), self.array::<u32>(postings));
        require(starts[1] as usize != self.rows, posting_starts.start, "every row is null")?;
        for (number, bounds) in (0..).zip(starts.windows(2)) {
            let own = &rows[bounds[0] as usize..bounds[1] as usize];
            require(
                number == 0 || !own.is_empty(),
                posting_starts.start + 4 * number as usize,
                "a value is in no row",
            )?;
            let is_sound = own.is_sorted() && own.last().is_none_or(|&last| (last as usize) < self.rows);
            require(
                is_sound,
                postings.start + 4 * bounds[0] as usize,
                "the postings are not ascending rows",
            )?;
            own.iter().for_each(|&row| pairs.add(number, row));
        }
        Ok(pairs)
    }
}

/// Stands for pairs of a number and a row in any order, so that two lists of them are compared without a sort.
///
/// It is the value at a random point of the polynomial that has the pairs as its roots, modulo a prime.
/// Two different lists of `n` pairs agree at no more than `n` of the 2^61 points, however they were made.
#[derive(Clone, Copy, PartialEq)]
struct Fingerprint {
    point: u64,
    product: u64,
}

impl Fingerprint {
    const BITS: u32 = 61;
    const PRIME: u64 = (1 << Self::BITS) - 1;

    fn new() -> Fingerprint {
        Fingerprint { point: RandomState::new().hash_one(0) % Self::PRIME, product: 1 }
    }

    /// A row is below 2^26, so each pair has a root of its own.
    #[inline]
    fn add(&mut self, number: u32, row: u32) {
        let reduced = |sum: u64| sum.min(sum.wrapping_sub(Self::PRIME));
        let factor = reduced(self.point + (u64::from(number) << 26 | u64::from(row)));
        let wide = u128::from(self.product) * u128::from(factor);
        self.product = reduced((wide as u64 & Self::PRIME) + (wide >> Self::BITS) as u64);
    }
}
