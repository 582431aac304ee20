//! Sparse vectors as the readers gather them: each row's entries by rising index.

use annfile::{Element, MAX_SPARSE_DIM, Vectors};
use anyhow::{Result, bail, ensure};

use crate::Found;

/// A reader ends its batch once it has so many entries, as rows may be of any length.
const BATCH_ENTRIES: usize = 1 << 19;

/// An index and its value.
pub(crate) type Entry = (u32, f32);

/// Compressed sparse rows.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    /// Where each row begins among the entries, and where the last ends.
    starts: Vec<u64>,
    indices: Vec<u32>,
    values: Vec<f32>,
    /// The largest index plus one.
    dim: usize,
}

impl Default for SparseRows {
    fn default() -> Self {
        SparseRows { starts: vec![0], indices: Vec::new(), values: Vec::new(), dim: 0 }
    }
}

impl SparseRows {
    /// The indices and the values of each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u32], &[f32])> {
        let ranges = self.starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        ranges.map(|range| (&self.indices[range.clone()], &self.values[range]))
    }

    /// The largest index plus one.
    pub(crate) fn dim(&self) -> usize {
        self.dim
    }

    pub(crate) fn entries(&self) -> usize {
        self.indices.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.entries() >= BATCH_ENTRIES
    }

    pub(crate) fn vectors(&self, dim: usize) -> annfile::Result<Vectors<'_>> {
        Vectors::sparse(&self.starts, &self.indices, &self.values, dim)
    }

    /// The indices must rise.
    pub(crate) fn push_row(&mut self, entries: impl Iterator<Item = Entry> + Clone) {
        self.indices.extend(entries.clone().map(|(index, _)| index));
        self.values.extend(entries.map(|(_, value)| value));
        self.starts.push(self.indices.len() as u64);
        self.dim = self.dim.max(self.indices.last().map_or(0, |&last| last as usize + 1));
    }

    pub(crate) fn append(&mut self, more: &SparseRows) {
        let before = self.indices.len() as u64;
        self.starts.extend(more.starts[1..].iter().map(|start| before + start));
        self.indices.extend(&more.indices);
        self.values.extend(&more.values);
        self.dim = self.dim.max(more.dim);
    }

    pub(crate) fn clear(&mut self) {
        self.starts.truncate(1);
        self.indices.clear();
        self.values.clear();
        self.dim = 0;
    }
}

impl Found {
    /// `dim`, `entries` and `rows` are those of the whole file, or of as much as has been seen.
    pub(crate) fn set_sparse(&mut self, dim: usize, entries: u64, rows: u64) {
        (self.element, self.dim) = (Element::Sparse, dim.max(1));
        self.usual_entries = entries.div_ceil(rows.max(1)) as usize;
    }
}

/// Indices come as doubles, which hold every one exactly.
#[inline]
pub(crate) fn index_of(number: f64) -> Result<u32> {
    let (index, most) = (number as u32, MAX_SPARSE_DIM - 1);
    ensure!(
        f64::from(index) == number && index as usize <= most,
        "the index {number} is not a whole number from 0 to {most}"
    );
    Ok(index)
}

pub(crate) fn entry_of(index: u32, value: f64) -> Result<Entry> {
    ensure!(value.is_finite(), "at index {index}, the value is NaN or infinite");
    ensure!((value as f32).is_finite(), "at index {index}, {value:e} overflows f32");
    Ok((index, value as f32))
}

/// Sorts a row, in which no index may be repeated.
pub(crate) fn put_in_order(entries: &mut [Entry]) -> Result<()> {
    if entries.is_sorted_by(|first, second| first.0 < second.0) {
        return Ok(());
    }
    entries.sort_unstable_by_key(|&(index, _)| index);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => bail!("the index {} is given twice", pair[0].0),
        None => Ok(()),
    }
}

/// Fills `entries` from a row's two lists. Without values it is a set, whose values are 1.
pub(crate) fn pair_up(indices: &[f64], values: Option<&[f64]>, entries: &mut Vec<Entry>) -> Result<()> {
    let count = values.map_or(indices.len(), <[f64]>::len);
    ensure!(count == indices.len(), "the lists differ in length: indices {}, values {count}", indices.len());
    entries.clear();
    for (place, &index) in indices.iter().enumerate() {
        entries.push(entry_of(index_of(index)?, values.map_or(1.0, |values| values[place]))?);
    }
    put_in_order(entries)
}
