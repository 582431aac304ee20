//! The hash tables of a stream: fixed buckets that hold the newest documents with each key.

use super::Options;
use crate::hashing::HashedPlanes;
use crate::kernels::{Block, Entry, Kernels, OwnedQuery, entries, prefetch_all};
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
    /// The serial numbers in each bucket, which wrap around.
    serials: Vec<u32>,
    /// How many each bucket has taken. Once it is full, this stays below twice its size.
    taken: Vec<u16>,
    newest: u32,
    /// The current document's bucket in each table.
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
        let mut serials = vec![0; (tables * bucket_size) << bits];
        prefer_huge_pages(&mut serials);
        Tables {
            planes,
            weights,
            products: vec![[0.0; 16]; blocks],
            bits,
            bucket_size,
            serials,
            taken: vec![0; tables << bits],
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
            *bucket = products.iter().fold(table, |key, &product| key << 1 | usize::from(product > 0.0));
            prefetch_all(&self.taken[*bucket..][..1]);
        }
    }

    /// Adds the current document as the newest.
    pub fn insert(&mut self) {
        self.newest = self.newest.wrapping_add(1);
        for &bucket in &self.buckets {
            let (taken, size) = (usize::from(self.taken[bucket]), self.bucket_size);
            self.serials[bucket * size + if taken < size { taken } else { taken - size }] = self.newest;
            self.taken[bucket] = if taken + 1 == 2 * size { size } else { taken + 1 } as u16;
        }
    }

    /// Replaces `ages` with those of the documents that share the most buckets with the current one, the newer
    /// first among equals. Only the `known` newest count.
    pub fn candidates(&mut self, known: usize, ages: &mut Vec<u32>) {
        let (size, Collisions { met, further_times, repeats }) = (self.bucket_size, &mut self.collisions);
        met.resize(known / 64 + 1, 0);
        further_times.resize(further_times.len().max(known + 1), 0);
        repeats.resize(self.buckets.len() * size, 0);
        let whole = |bucket: usize| &self.serials[bucket * size..][..size];
        self.buckets.iter().take(TABLES_AHEAD).for_each(|&bucket| prefetch_all(whole(bucket)));
        let (met, mut count) = (&mut met[..], 0);
        for (table, &bucket) in self.buckets.iter().enumerate() {
            self.buckets.get(table + TABLES_AHEAD).inspect(|&&bucket| prefetch_all(whole(bucket)));
            for &serial in &whole(bucket)[..size.min(self.taken[bucket].into())] {
                let age = self.newest.wrapping_sub(serial).min(known as u32);
                let (word, bit) = (&mut met[age as usize / 64], 1 << (age % 64));
                // Every age is written, and only a repeated one is kept. A branch would often be mispredicted.
                repeats[count] = age;
                count += usize::from(*word & bit != 0 && age < known as u32);
                *word |= bit;
            }
        }
        self.collisions.take_best(count, known, CANDIDATES_PER_TABLE * self.buckets.len(), ages);
    }
}

impl Collisions {
    fn take_best(&mut self, repeat_count: usize, known: usize, wanted: usize, ages: &mut Vec<u32>) {
        let mut distinct = 0;
        for place in 0..repeat_count {
            let age = self.repeats[place];
            let times = &mut self.further_times[age as usize];
            self.repeats[distinct] = age;
            distinct += usize::from(*times == 0);
            *times = times.saturating_add(1);
        }
        let rank = |&age: &u32| {
            self.met[age as usize / 64] &= !(1 << (age % 64));
            u64::from(!std::mem::take(&mut self.further_times[age as usize])) << 32 | u64::from(age)
        };
        let mut ranked: Vec<u64> = self.repeats[..distinct].iter().map(rank).collect();
        if ranked.len() > wanted {
            ranked.select_nth_unstable(wanted);
        }
        ages.clear();
        ages.extend(ranked.iter().take(wanted).map(|&key| key as u32));
        let once = (0..).step_by(64).zip(&self.met).flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
        });
        ages.extend(once.take_while(|&age| (age as usize) < known).take(wanted - ages.len()));
        self.met.fill(0);
    }
}
