//! The directory of sparse rows: for each index, the rows that have a value there.
//!
//! Each distance follows from a sum over the indices that two rows share, and from a size of each row alone.
//! So adding up the lists of a query's indices rules out nearly all rows. It leaves room for all its rounding.

use crate::error::Result;
use crate::kernels::Entry;
use crate::metric::Metric;
use crate::storage::{Buffer, Scratch};
use rayon::prelude::*;
use std::ops::Range;
use zerocopy::{FromBytes, IntoBytes};

/// The rows with a value at `indices[i]` are `lists[starts[i]..starts[i + 1]]`, each as an entry with its weight.
pub(crate) struct Postings<'a> {
    pub starts: &'a [u64],
    pub lists: &'a [Entry],
    /// NaN for a row that single precision cannot be trusted with.
    pub sizes: &'a [f32],
    pub indices: &'a [u32],
}

/// Whether the metric is such a sum.
pub(crate) fn has_postings(metric: Metric) -> bool {
    metric != Metric::Lp(f32::INFINITY)
}

/// What a row adds to its distances by itself.
pub(crate) fn size_of_row(metric: Metric, row: &[Entry]) -> f32 {
    let values = row.iter().map(|entry| f64::from(entry.value).abs());
    let size: f64 = match metric {
        Metric::Hamming | Metric::Jaccard => row.len() as f64,
        Metric::L1 => values.sum(),
        Metric::Lp(exponent) => values.map(|value| value.powf(exponent.into())).sum(),
        _ => values.map(|value| value * value).sum(),
    };
    match metric {
        _ if !row.is_empty() && !(1e-25..1e35).contains(&size) => f32::NAN,
        Metric::Cosine | Metric::InnerProduct => size.sqrt() as f32,
        _ => size as f32,
    }
}

/// What stands for a value of a row of this size.
pub(crate) fn weight_of(metric: Metric, value: f32, size: f32) -> f32 {
    match metric {
        _ if size.is_nan() => 0.0,
        Metric::Cosine => value / size,
        _ => value,
    }
}

impl<'a> Postings<'a> {
    pub fn parse(bytes: &'a [u8], rows: usize) -> Option<Postings<'a>> {
        let ([count, entries], bytes) = <[u64; 2]>::read_from_prefix(bytes).ok()?;
        let [count, entries] = [count, entries].map(|number| number.min(bytes.len() as u64) as usize);
        let (starts, bytes) = <[u64]>::ref_from_prefix_with_elems(bytes, count + 1).ok()?;
        let (lists, bytes) = <[Entry]>::ref_from_prefix_with_elems(bytes, entries).ok()?;
        let (sizes, bytes) = <[f32]>::ref_from_prefix_with_elems(bytes, rows).ok()?;
        Some(Postings {
            starts,
            lists,
            sizes,
            indices: FromBytes::ref_from_bytes_with_elems(bytes, count).ok()?,
        })
    }

    /// The bytes of the section for `rows`.
    pub fn build<'r>(
        metric: Metric,
        rows: impl Iterator<Item = &'r [Entry]> + Clone,
        scratch: &Scratch,
    ) -> Result<Buffer<u8>> {
        let (row_count, entries) =
            rows.clone().fold((0, 0), |(count, entries), row| (count + 1, entries + row.len()));
        let (mut all, mut sizes) = (scratch.buffer::<[u32; 3]>(entries)?, scratch.buffer::<f32>(row_count)?);
        let mut places = all.iter_mut();
        for ((number, row), size) in (0..).zip(rows).zip(sizes.iter_mut()) {
            *size = size_of_row(metric, row);
            for (entry, place) in row.iter().zip(&mut places) {
                *place = [entry.index, number, weight_of(metric, entry.value, *size).to_bits()];
            }
        }
        all.par_sort_unstable_by_key(|&[index, row, _]| u64::from(index) << 32 | u64::from(row));
        let lists = all.chunk_by(|a, b| a[0] == b[0]);
        let count = lists.clone().count();
        let mut section = scratch.buffer(24 + 12 * count + 8 * entries + 4 * row_count)?;
        let (mut rest, mut end) = (&mut section[..], 0u64);
        let mut put =
            |bytes: &[u8]| rest.split_off_mut(..bytes.len()).expect("room for all").copy_from_slice(bytes);
        put([count as u64, entries as u64, 0].as_bytes());
        for list in lists.clone() {
            end += list.len() as u64;
            put(end.as_bytes());
        }
        all.iter().for_each(|posting| put(posting[1..].as_bytes()));
        put(sizes.as_bytes());
        lists.for_each(|list| put(list[0][0].as_bytes()));
        Ok(section)
    }

    /// In a damaged file it may hold any rows.
    pub fn list_of(&self, index: u32) -> &'a [Entry] {
        let list =
            |place: usize| self.lists.get(self.starts[place] as usize..self.starts[place + 1] as usize);
        self.indices.binary_search(&index).ok().and_then(list).unwrap_or_default()
    }
}

/// One query's way through its lists, by ascending row.
pub(crate) struct Tally<'a> {
    metric: Metric,
    size: f64,
    tolerance: f64,
    /// The query's weights, each with the rest of its list. The shortest lists come first.
    pub lists: Vec<(f32, &'a [Entry])>,
}

impl<'a> Tally<'a> {
    /// None for a query that single precision cannot be trusted with.
    pub fn new(postings: &Postings<'a>, metric: Metric, query: &[Entry]) -> Option<Tally<'a>> {
        let size = Some(size_of_row(metric, query)).filter(|size| !size.is_nan())?;
        let lists =
            query.iter().map(|entry| (weight_of(metric, entry.value, size), postings.list_of(entry.index)));
        let mut lists: Vec<_> = lists.filter(|(_, list)| !list.is_empty()).collect();
        lists.sort_by_key(|(_, list)| list.len());
        let steps = lists.len() as f64 + 16.0 + f64::from(metric.exponent().unwrap_or(0.0));
        Some(Tally { metric, size: size.into(), tolerance: 4.0 * steps * f64::from(f32::EPSILON), lists })
    }

    /// Fills `keys` for the next `rows`. Returns the key that no row within `bound` of the query exceeds.
    pub fn next(&mut self, sizes: &[f32], rows: Range<usize>, bound: f64, keys: &mut [f32]) -> f32 {
        let (per_size, limit) = self.line_for(bound);
        let keys = &mut keys[..rows.len()];
        keys.iter_mut().zip(&sizes[rows.clone()]).for_each(|(key, size)| *key = per_size as f32 * size);
        for (weight, list) in &mut self.lists {
            let (weight, first) = (*weight, rows.start as u32);
            match self.metric {
                Metric::L2 => subtract(list, first, keys, |other| 2.0 * weight * other),
                Metric::Cosine | Metric::InnerProduct => subtract(list, first, keys, |other| weight * other),
                Metric::L1 => {
                    subtract(list, first, keys, |other| weight.abs() + other.abs() - (weight - other).abs())
                }
                Metric::Hamming | Metric::Jaccard => subtract(list, first, keys, |_| 2.0),
                Metric::Lp(exponent) => {
                    let power = |value: f32| value.abs().powf(exponent);
                    let own = power(weight);
                    subtract(list, first, keys, |other| own + power(other) - power(weight - other))
                }
            }
        }
        (limit as f32).next_up()
    }

    /// A row is within `bound` only if the first number times its size, less its sum, is at most the second.
    fn line_for(&self, bound: f64) -> (f64, f64) {
        let (bound, most) = (bound + bound.abs() * 1e-6, 1.0 - self.tolerance);
        match self.metric {
            Metric::Cosine => (0.0, bound - most),
            Metric::InnerProduct => (-self.tolerance * self.size, bound),
            Metric::Jaccard => {
                let share = 2.0 * (1.0 - bound.min(1.0)) / (2.0 - bound.min(1.0)) * most;
                (share, self.tolerance - share * self.size)
            }
            metric => (most, bound.powf(metric.exponent().unwrap_or(1.0).into()) - most * self.size),
        }
    }
}

/// Takes from `list` the entries of the rows that `keys` has, from row `first` on.
#[inline(always)]
fn subtract(list: &mut &[Entry], first: u32, keys: &mut [f32], term: impl Fn(f32) -> f32) {
    let mut taken = 0;
    for entry in *list {
        let Some(key) = keys.get_mut(entry.index.wrapping_sub(first) as usize) else { break };
        *key -= term(entry.value);
        taken += 1;
    }
    *list = &list[taken..];
}
