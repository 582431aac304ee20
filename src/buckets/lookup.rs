//! Finding exactly the codes that are nearest to a query's, or within a radius of it.
//!
//! A code that is not in any bucket within `s[i]` of key `i` lies at least `sum(s[i] + 1)` away (Norouzi, Punjani
//! and Fleet 2012). So each step, which takes one table one further, widens the radius that is complete by one.
//! Where the steps would cost more than a scan, the codes are scanned. Both give the same result.

use super::frontier::{Frontier, step_cost};
use super::tables::{CodeShape, HashTable, key_of};
use crate::error::Result;
use crate::kernels::{CodePanel, CodeQuery, Kernels, SINGLE_BITS, prefetch};
use std::ops::Range;

/// Rough costs in nanoseconds for each code of a scan, and for each of its bytes: alone, and for each query of a batch.
const SCAN_ALONE: [f64; 2] = [0.3, 0.06];
const SCAN_IN_BATCH: [f64; 2] = [0.03, 0.016];
/// Fewer queries do not pay for laying out the codes, where those are single bits.
const LEAST_BATCH: usize = 6;
/// Probing may take this share of a scan's cost before it is known whether it will end in time.
const TRIAL_SHARE: f64 = 0.125;

/// One query's search.
pub(crate) struct Seek<'q> {
    pub code: &'q [u8],
    /// So many nearest codes are wanted, with all that tie with the last.
    pub count: usize,
    /// No code beyond this distance is wanted.
    pub limit: u16,
    /// Rows and their distances, in no order.
    pub found: Vec<(u32, u16)>,
}

impl Seek<'_> {
    fn tighten(&mut self) {
        if self.found.len() >= self.count {
            self.limit = self.found.select_nth_unstable_by_key(self.count - 1, |found| found.1).1.1;
            self.found.retain(|found| found.1 <= self.limit);
        }
    }

    fn drop_repeats(&mut self) {
        self.found.sort_unstable_by_key(|&(row, distance)| u64::from(distance) << 32 | u64::from(row));
        self.found.dedup();
    }
}

/// Tells whether the query at a place may have a row.
pub(crate) trait Admits: Fn(usize, u32) -> Result<bool> {}
impl<F: Fn(usize, u32) -> Result<bool>> Admits for F {}

/// Is told of memory before it is read, so that it can announce it or verify it.
pub(crate) trait Guard {
    /// Ends one query's probes.
    fn end_query(&mut self) {}

    fn before_tables<'w>(&mut self, _words: impl Iterator<Item = &'w [u32]> + Clone) -> Result<()> {
        Ok(())
    }

    fn before_codes(&mut self, _rows: &[u32]) -> Result<()> {
        Ok(())
    }

    fn before_scan(&mut self) -> Result<()> {
        Ok(())
    }
}

/// For codes and tables that a build holds in its own memory.
impl Guard for () {}

/// Some parts of a segment's codes, and their tables.
pub(crate) struct Lookup<'a> {
    kernels: Kernels,
    codes: &'a [u8],
    shape: &'a CodeShape,
    bytes: Range<usize>,
    are_single_bits: bool,
    tables: &'a [HashTable<'a>],
    /// For each table, the shift and the largest value of each field of its key.
    fields: Vec<Vec<(u32, u32)>>,
    frontier: Frontier,
    keys: Vec<u32>,
    buckets: Vec<&'a [u32]>,
    candidates: Vec<u32>,
    near: Vec<(u32, u16)>,
    pub codes_scored: usize,
}

impl<'a> Lookup<'a> {
    pub fn new(
        kernels: Kernels,
        codes: &'a [u8],
        shape: &'a CodeShape,
        tables: &'a [HashTable<'a>],
        parts: Range<usize>,
    ) -> Lookup<'a> {
        let per_part = tables.len() / shape.parts();
        let (tables, bytes) = (&tables[parts.start * per_part..parts.end * per_part], shape.bytes_of(parts));
        let fields_of = |HashTable { bits, .. }: &HashTable| {
            let (mut fields, mut end) = (Vec::with_capacity(bits.len()), bits.end);
            for start in bits.clone().rev().filter(|&bit| shape.starts_field(bit) || bit == bits.start) {
                fields.push(((bits.end - end) as u32, (1 << (end - start)) - 1));
                end = start;
            }
            fields
        };
        Lookup {
            kernels,
            codes,
            shape,
            are_single_bits: shape.masks[bytes.clone()].iter().all(|&mask| mask == SINGLE_BITS),
            bytes,
            tables,
            fields: tables.iter().map(fields_of).collect(),
            frontier: Frontier::default(),
            keys: Vec::new(),
            buckets: Vec::new(),
            candidates: Vec::new(),
            near: Vec::new(),
            codes_scored: 0,
        }
    }

    fn rows(&self) -> usize {
        self.codes.len() / self.shape.bytes()
    }

    /// Fills in what each seek finds.
    pub fn run(&mut self, seeks: &mut [Seek], admits: impl Admits, guard: &mut impl Guard) -> Result<()> {
        let [per_code, per_byte] = if seeks.len() < LEAST_BATCH { SCAN_ALONE } else { SCAN_IN_BATCH };
        let budget = self.rows() as f64 * (per_code + per_byte * self.bytes.len() as f64);
        let mut unserved = Vec::new();
        for (place, seek) in seeks.iter_mut().enumerate() {
            if !self.probe(seek, budget, |row| admits(place, row), guard)? {
                seek.found.clear();
                unserved.push((place, seek));
            }
            guard.end_query();
        }
        if unserved.is_empty() {
            return Ok(());
        }
        guard.before_scan()?;
        self.scan(&mut unserved, admits)
    }

    /// Tells whether the seek is finished.
    fn probe(
        &mut self,
        seek: &mut Seek,
        budget: f64,
        admits: impl Fn(u32) -> Result<bool>,
        guard: &mut impl Guard,
    ) -> Result<bool> {
        if self.tables.is_empty() {
            return Ok(false);
        }
        let own = &seek.code[self.bytes.clone()];
        let query =
            (!self.are_single_bits).then(|| CodeQuery::new(&self.shape.masks[self.bytes.clone()], own));
        let own_buckets =
            self.tables.iter().map(|table| (table, table.bounds_of(key_of(seek.code, &table.bits))));
        // The sizes only set the order of the steps, so they need not be sound.
        self.frontier.start(own_buckets.map(|(table, bounds)| (table, bounds[1].saturating_sub(bounds[0]))));
        let (trial, mut spent) = (if seek.count < self.rows() { TRIAL_SHARE * budget } else { 0.0 }, 0.0);
        let (mut radius, mut will_end_in_time) = (0, false);
        while radius <= usize::from(seek.limit) {
            let (table, distance, cost) = self.frontier.cheapest();
            if spent + cost > trial && !will_end_in_time {
                will_end_in_time =
                    self.frontier.can_take(usize::from(seek.limit) + 1 - radius, budget - spent);
                if !will_end_in_time {
                    return Ok(false);
                }
            }
            let rows = self.open_buckets(seek.code, table, distance, guard)?;
            spent += step_cost(self.keys.len() as f64, rows as f64);
            if spent > 2.0 * budget {
                return Ok(false);
            }
            self.frontier.advance(table, rows as f64 / self.keys.len().max(1) as f64);
            self.score_buckets(own, query.as_ref(), seek.limit, guard)?;
            // A nearer code has been found by an earlier probe.
            for &found in self.near.iter().filter(|found| usize::from(found.1) >= radius) {
                seek.found.extend(admits(found.0)?.then_some(found));
            }
            if seek.found.len() >= seek.count {
                seek.drop_repeats();
                seek.tighten();
            }
            radius += 1;
        }
        seek.drop_repeats();
        Ok(true)
    }

    /// Finds the buckets of one table at `distance` from the code, and returns the number of their rows.
    fn open_buckets(
        &mut self,
        code: &[u8],
        place: usize,
        distance: usize,
        guard: &mut impl Guard,
    ) -> Result<usize> {
        let table @ HashTable { bits, rows, .. } = &self.tables[place];
        self.keys.clear();
        keys_at(distance as u32, key_of(code, bits), &self.fields[place], &mut self.keys);
        guard.before_tables(self.keys.iter().map(|&key| &table.bounds_of(key)[..]))?;
        self.buckets.clear();
        self.buckets.resize(self.keys.len(), &[]);
        let (mut filled, mut count) = (0, 0);
        for &key in &self.keys {
            let [start, end] = table.bounds_of(key).map(|bound| bound as usize);
            let bucket = rows.get(start..end).unwrap_or_default();
            prefetch(bucket.as_ptr());
            // Many buckets are empty, and a branch would be a coin toss.
            self.buckets[filled] = bucket;
            (filled, count) = (filled + usize::from(!bucket.is_empty()), count + bucket.len());
        }
        self.buckets.truncate(filled);
        Ok(count)
    }

    /// Lists the rows of the open buckets that are within `limit`.
    fn score_buckets(
        &mut self,
        own: &[u8],
        query: Option<&CodeQuery>,
        limit: u16,
        guard: &mut impl Guard,
    ) -> Result<()> {
        let (last, stride, codes) =
            (self.rows() as u32 - 1, self.shape.bytes(), &self.codes[self.bytes.start..]);
        guard.before_tables(self.buckets.iter().copied())?;
        self.candidates.clear();
        for bucket in &self.buckets {
            self.candidates.extend(bucket.iter().map(|&row| row.min(last)));
        }
        let code_of = |row: u32| &codes[row as usize * stride..][..own.len()];
        guard.before_codes(&self.candidates)?;
        self.codes_scored += self.candidates.len();
        self.near.clear();
        if let Some(query) = query {
            let scored = self.candidates.iter().map(|&row| (row, query.distance(code_of(row)) as u16));
            self.near.extend(scored.filter(|found| found.1 <= limit));
        } else {
            self.kernels.listed_bits_within(own, (codes, stride), &self.candidates, limit, &mut self.near);
        }
        Ok(())
    }

    fn scan(&mut self, seeks: &mut [(usize, &mut Seek)], admits: impl Admits) -> Result<()> {
        let (bytes, stride, rows) = (self.bytes.clone(), self.shape.bytes(), self.rows());
        let is_direct = self.are_single_bits && bytes.len() == stride && seeks.len() < LEAST_BATCH;
        let query_of =
            |seek: &Seek| CodeQuery::new(&self.shape.masks[bytes.clone()], &seek.code[bytes.clone()]);
        let queries: Vec<_> = seeks.iter().filter(|_| !is_direct).map(|(_, seek)| query_of(seek)).collect();
        let mut limits: Vec<u16> = seeks.iter().map(|(_, seek)| seek.limit).collect();
        let (mut near, mut kept) = (vec![Vec::new(); seeks.len()], vec![0; seeks.len()]);
        let (mut panel, mut first) = (CodePanel::default(), 0);
        while first < rows {
            // The first blocks are short, as the limits are still loose.
            let end = rows.min(first + first.clamp(64, CodePanel::block_rows(bytes.len())));
            let block = &self.codes[first * stride..end * stride];
            if is_direct {
                for ((_, seek), near) in seeks.iter().zip(&mut near) {
                    self.kernels.bits_within(seek.code, block, seek.limit, near);
                }
            } else {
                panel.load(
                    self.kernels,
                    bytes.len(),
                    block.chunks_exact(stride).map(|code| &code[bytes.clone()]),
                );
                self.kernels.codes_within(&panel, &queries, &limits, &mut near);
            }
            for (at, near) in near.iter_mut().enumerate().filter(|(_, near)| !near.is_empty()) {
                let (place, seek) = &mut seeks[at];
                for (row, distance) in
                    near.drain(..).map(|(offset, distance)| (first as u32 + offset, distance))
                {
                    seek.found.extend(admits(*place, row)?.then_some((row, distance)));
                }
                if 2 * seek.found.len() > 3 * kept[at] {
                    seek.tighten();
                    (kept[at], limits[at]) = (seek.found.len(), seek.limit);
                }
            }
            first = end;
        }
        seeks.iter_mut().for_each(|(_, seek)| seek.tighten());
        self.codes_scored += rows * seeks.len();
        Ok(())
    }
}

/// Appends the keys that lie at exactly `distance` from `key`, and differ from it only in `fields`.
fn keys_at(distance: u32, key: u32, mut fields: &[(u32, u32)], keys: &mut Vec<u32>) {
    if distance == 0 {
        return keys.push(key);
    }
    while let Some(&(shift, largest)) = fields.split_off_first() {
        match (largest, distance) {
            (1, 1) => keys.push(key ^ 1 << shift),
            (1, _) => keys_at(distance - 1, key ^ 1 << shift, fields, keys),
            _ => {
                let own = key >> shift & largest;
                for other in
                    (own.saturating_sub(distance)..=largest.min(own + distance)).filter(|&other| other != own)
                {
                    keys_at(distance - own.abs_diff(other), key ^ (own ^ other) << shift, fields, keys);
                }
            }
        }
    }
}
