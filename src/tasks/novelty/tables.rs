//! The hash tables of a stream: fixed buckets that hold the newest documents with each key.

use super::Options;
use crate::hashing::HashedPlanes;
use crate::kernels::{Block, Entry, Kernels, OwnedQuery, entries, prefetch, prefetch_all};
use crate::storage::prefer_huge_pages;

/// So many candidates for each table are compared with a document.
const CANDIDATES_PER_TABLE: usize = 3;
/// Buckets are prefetched so many tables ahead.
const TABLES_AHEAD: usize = 4;

pub(super) struct Tables {
    planes: HashedPlanes,
    /// For dense rows, the same planes written out.
    weights: Vec<Block>,
    products: Vec<Block>,
    bits: usize,
    bucket_size: usize,
    /// For each bucket, how many documents it has taken, and then their serial numbers, which wrap around.
    /// Once it is full, that count stays below twice its size.
    words: Vec<u32>,
    newest: u32,
    /// Where the current document's bucket starts, for each table.
    buckets: Vec<usize>,
    collisions: Collisions,
}

/// How often each age has been met. All is zero between documents.
#[derive(Default)]
struct Collisions {
    met: Vec<u64>,
    further_times: Vec<u8>,
    repeats: Vec<u32>,
}

impl Tables {
    /// `dim` is that of dense rows, or 0.
    pub fn new(kernels: Kernels, options: &Options, dim: usize) -> Tables {
        let &Options { tables, bits, bucket_size, seed, .. } = options;
        let (planes, blocks) = (HashedPlanes { seed }, (tables * bits).div_ceil(16));
        let mut weights = vec![[0.0; 16]; dim * blocks];
        for (index, weights) in (0..).zip(weights.chunks_mut(blocks)) {
            planes.project(kernels, &[Entry { index, value: 1.0 }], weights.as_flattened_mut());
        }
        let mut words = vec![0; (tables * (1 + bucket_size)) << bits];
        prefer_huge_pages(&mut words);
        Tables {
            planes,
            weights,
            products: vec![[0.0; 16]; blocks],
            bits,
            bucket_size,
            words,
            newest: 0,
            buckets: vec![0; tables],
            collisions: Collisions::default(),
        }
    }

    /// Makes this the current document.
    pub fn hash(&mut self, kernels: Kernels, row: &[u8], query: &OwnedQuery) {
        match self.weights.is_empty() {
            true => self.planes.project(kernels, entries(row), self.products.as_flattened_mut()),
            false => kernels.map_dense(&self.weights, &[&query.values], &mut self.products),
        }
        for ((table, bucket), products) in
            self.buckets.iter_mut().enumerate().zip(self.products.as_flattened().chunks(self.bits))
        {
            let key = products.iter().fold(table, |key, &product| key << 1 | usize::from(product > 0.0));
            *bucket = key * (1 + self.bucket_size);
        }
        // Each lies on a page of its own, and only in a tight loop are several pages looked up at once.
        self.buckets.iter().for_each(|&bucket| prefetch(&self.words[bucket]));
    }

    /// Adds the current document as the newest.
    pub fn insert(&mut self) {
        self.newest = self.newest.wrapping_add(1);
        for &bucket in &self.buckets {
            let (taken, size) = (self.words[bucket] as usize, self.bucket_size);
            self.words[bucket + 1 + if taken < size { taken } else { taken - size }] = self.newest;
            self.words[bucket] = if taken + 1 == 2 * size { size } else { taken + 1 } as u32;
        }
    }

    /// Replaces `ages` with those of the documents that share the most buckets with the current one, the newer
    /// first among equals. Only the `known` newest count.
    pub fn candidates(&mut self, known: usize, ages: &mut Vec<u32>) {
        let (size, Collisions { met, further_times, repeats }) = (self.bucket_size, &mut self.collisions);
        // The last word takes the ages of forgotten documents.
        met.resize(known / 64 + 2, 0);
        further_times.resize(further_times.len().max(known + 1), 0);
        repeats.clear();
        let filled = |table: usize| match self.buckets.get(table) {
            Some(&bucket) => &self.words[bucket + 1..][..size.min(self.words[bucket] as usize)],
            None => &[],
        };
        (0..TABLES_AHEAD).map(filled).for_each(prefetch_all);
        let (met, newest) = (&mut met[..], self.newest);
        let (age_of, last_word) =
            (|serial: u32| newest.wrapping_sub(serial) as usize, met.len().strict_sub(1));
        for table in 0..self.buckets.len() {
            let mut upcoming = filled(table + TABLES_AHEAD).chunks(64);
            for serials in filled(table).chunks(64) {
                upcoming.next().into_iter().for_each(prefetch_all);
                // A branch would often be mispredicted, and a store to a counted place would hold up the next load.
                let mut are_repeats = 0u64;
                for age in serials.iter().rev().map(|&serial| age_of(serial)) {
                    let word = &mut met[(age / 64).min(last_word)];
                    are_repeats = are_repeats << 1 | *word >> (age % 64) & 1;
                    *word |= 1 << (age % 64);
                }
                let repeated = places_of_ones(are_repeats).map(|place| age_of(serials[place as usize]));
                repeats.extend(repeated.filter(|&age| age < known).map(|age| age as u32));
            }
            upcoming.for_each(prefetch_all);
        }
        self.collisions.take_best(known, CANDIDATES_PER_TABLE * self.buckets.len(), ages);
    }
}

fn places_of_ones(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || word.lowest_one().inspect(|_| word &= word - 1))
}

impl Collisions {
    fn take_best(&mut self, known: usize, wanted: usize, ages: &mut Vec<u32>) {
        let Collisions { met, further_times, repeats } = self;
        repeats.iter().for_each(|&age| prefetch(&further_times[age as usize]));
        repeats.retain(|&age| {
            let times = &mut further_times[age as usize];
            std::mem::replace(times, times.saturating_add(1)) == 0
        });
        let rank = |&age: &u32| {
            met[age as usize / 64] &= !(1 << (age % 64));
            u64::from(!std::mem::take(&mut further_times[age as usize])) << 32 | u64::from(age)
        };
        let mut ranked: Vec<u64> = repeats.iter().map(rank).collect();
        if ranked.len() > wanted {
            ranked.select_nth_unstable(wanted);
        }
        ages.clear();
        ages.extend(ranked.iter().take(wanted).map(|&key| key as u32));
        for (first, &word) in (0..).step_by(64).zip(&*met).filter(|&(_, &word)| word != 0) {
            ages.extend(
                places_of_ones(word).map(|place| first + place).filter(|&age| (age as usize) < known),
            );
            if ages.len() >= wanted {
                break;
            }
        }
        ages.truncate(wanted);
        met.fill(0);
    }
}
