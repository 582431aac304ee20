//! A set of one segment's rows: a list while that is small, and else a bitmap.

use crate::error::Result;

/// A list holds at most one row in so many. Sorting a longer one would cost more than a bitmap.
const LISTED_ONE_IN: usize = 128;

#[derive(Clone)]
pub(crate) enum RowSet {
    /// Ascending.
    List(Vec<u32>),
    /// One bit for each row of the segment, and no bit set beyond them.
    Bitmap(Vec<u64>),
}

impl RowSet {
    pub fn all(rows: usize) -> RowSet {
        let mut words = vec![u64::MAX; rows / 64];
        words.extend((!rows.is_multiple_of(64)).then_some((1 << (rows % 64)) - 1));
        RowSet::Bitmap(words)
    }

    /// The rows of some lists, which may repeat them. All lie below `rows`.
    pub fn of_lists(lists: &[&[u32]], rows: usize) -> RowSet {
        if lists.iter().map(|list| list.len()).sum::<usize>() * LISTED_ONE_IN <= rows {
            let mut list = lists.concat();
            list.sort_unstable();
            list.dedup();
            return RowSet::List(list);
        }
        let mut words = vec![0; rows.div_ceil(64)];
        lists.iter().for_each(|list| set_bits(&mut words, list));
        RowSet::Bitmap(words)
    }

    pub fn len(&self) -> usize {
        match self {
            RowSet::List(list) => list.len(),
            RowSet::Bitmap(words) => words.iter().map(|word| word.count_ones() as usize).sum(),
        }
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        match self {
            RowSet::List(list) => list.binary_search(&row).is_ok(),
            RowSet::Bitmap(words) => {
                words.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
            }
        }
    }

    pub fn count_within(&self, rows: std::ops::Range<u32>) -> usize {
        let words = match self {
            RowSet::List(list) => {
                return list.partition_point(|&row| row < rows.end)
                    - list.partition_point(|&row| row < rows.start);
            }
            RowSet::Bitmap(words) => words,
        };
        let in_word_before = |row: u32| {
            words.get(row as usize / 64).map_or(0, |word| (word & ((1 << (row % 64)) - 1)).count_ones())
        };
        let whole: u32 = words[rows.start as usize / 64..rows.end as usize / 64]
            .iter()
            .map(|word| word.count_ones())
            .sum();
        (whole + in_word_before(rows.end) - in_word_before(rows.start)) as usize
    }

    /// Ascending.
    pub fn to_list(&self) -> Vec<u32> {
        let words = match self {
            RowSet::List(list) => return list.clone(),
            RowSet::Bitmap(words) => words,
        };
        let mut list = Vec::with_capacity(self.len());
        for (first, &word) in (0..).step_by(64).zip(words) {
            let mut rest = word;
            list.extend((0..word.count_ones()).map(|_| {
                let bit = rest.trailing_zeros();
                rest &= rest - 1;
                first + bit
            }));
        }
        list
    }

    /// Keeps the rows that pass `test`, which sees them in ascending order.
    pub fn retain(self, mut test: impl FnMut(u32) -> Result<bool>) -> Result<RowSet> {
        let mut words = match self {
            RowSet::List(list) => {
                let kept = list
                    .into_iter()
                    .filter_map(|row| test(row).map(|passes| passes.then_some(row)).transpose());
                return kept.collect::<Result<_>>().map(RowSet::List);
            }
            RowSet::Bitmap(words) => words,
        };
        for (first, word) in (0..).step_by(64).zip(&mut words) {
            let mut rest = *word;
            while rest != 0 {
                *word ^= u64::from(!test(first + rest.trailing_zeros())?) << rest.trailing_zeros();
                rest &= rest - 1;
            }
        }
        Ok(RowSet::Bitmap(words))
    }

    /// The rows that are in `other` too or, unless `are_in_other`, those that are not.
    pub fn restricted(self, other: &RowSet, are_in_other: bool) -> RowSet {
        match (self, other) {
            (RowSet::List(mut list), _) => {
                list.retain(|&row| other.contains(row) == are_in_other);
                RowSet::List(list)
            }
            (bitmap, RowSet::List(_)) if are_in_other => other.clone().restricted(&bitmap, true),
            (RowSet::Bitmap(mut words), RowSet::List(list)) => {
                list.iter().for_each(|&row| words[row as usize / 64] &= !(1 << (row % 64)));
                RowSet::Bitmap(words)
            }
            (RowSet::Bitmap(mut words), RowSet::Bitmap(others)) => {
                let flip = if are_in_other { 0 } else { u64::MAX };
                words.iter_mut().zip(others).for_each(|(word, other)| *word &= other ^ flip);
                RowSet::Bitmap(words)
            }
        }
    }

    /// The rows of any of `sets`, all of which lie below `rows`.
    pub fn union(sets: impl Iterator<Item = Result<RowSet>>, rows: usize) -> Result<RowSet> {
        let (mut listed, mut bitmap) = (Vec::new(), Vec::new());
        for set in sets {
            match set? {
                RowSet::List(list) => listed.extend(list),
                RowSet::Bitmap(words) if bitmap.is_empty() => bitmap = words,
                RowSet::Bitmap(words) => {
                    bitmap.iter_mut().zip(words).for_each(|(word, other)| *word |= other)
                }
            }
            if !bitmap.is_empty() || listed.len() * LISTED_ONE_IN > rows {
                bitmap.resize(rows.div_ceil(64), 0);
                set_bits(&mut bitmap, &std::mem::take(&mut listed));
            }
        }
        Ok(if bitmap.is_empty() { RowSet::of_lists(&[&listed], rows) } else { RowSet::Bitmap(bitmap) })
    }
}

fn set_bits(words: &mut [u64], rows: &[u32]) {
    rows.iter().for_each(|&row| words[row as usize / 64] |= 1 << (row % 64));
}
