//! Streams of documents, and first story detection by brute force.

use std::collections::{BTreeMap, HashMap};

use annfile::novelty::{Detector, Document, Options, Verdict};

use crate::data::Random;

const DIM: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Counts,
    Embeddings,
}

pub const KINDS: [Kind; 3] = [Kind::Text, Kind::Counts, Kind::Embeddings];

/// One document in the form of each kind.
#[derive(Clone)]
pub struct Post {
    pub text: String,
    terms: Vec<u32>,
    counts: Vec<f32>,
    embedding: Vec<f32>,
}

impl Post {
    /// Its embedding is the sum of one for each word.
    pub fn of(words: &[u32]) -> Post {
        let (mut counts, mut embedding) = (BTreeMap::<u32, f32>::new(), vec![0.0; DIM]);
        for &word in words {
            *counts.entry(word).or_default() += 1.0;
            for (place, value) in embedding.iter_mut().enumerate() {
                let mixed =
                    (u64::from(word) * DIM as u64 + place as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                *value += ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as f32 - 127.5;
            }
        }
        let (terms, counts) = counts.into_iter().unzip();
        Post { text: words.iter().map(|word| format!("w{word} ")).collect(), terms, counts, embedding }
    }

    pub fn document(&self, kind: Kind) -> Document<'_> {
        match kind {
            Kind::Text => Document::Text(&self.text),
            Kind::Counts => Document::Counts(&self.terms, &self.counts),
            Kind::Embeddings => Document::Embedding(&self.embedding),
        }
    }
}

/// New stories, retellings of any earlier one, and a few empty posts. Low words are common.
pub fn stream(seed: u64, count: usize, words_each: usize) -> Vec<Post> {
    let (mut random, mut all) = (Random::new(seed), Vec::<Vec<u32>>::new());
    while all.len() < count {
        let mut words = match random.below(30) {
            0 => {
                all.push(Vec::new());
                continue;
            }
            1..15 if !all.is_empty() => random.pick(&all),
            _ => Vec::new(),
        };
        words.truncate(words_each - 1 - random.below(words_each / 2));
        words.resize_with(words_each, || 3000f32.powf(random.unit()) as u32);
        all.push(words);
    }
    all.iter().map(|words| Post::of(words)).collect()
}

pub fn small_tables() -> Options {
    Options { tables: 8, bits: 6, bucket_size: 6, ..Options::default() }
}

pub fn observe(detector: &mut Detector, kind: Kind, posts: &[Post]) -> Vec<Verdict> {
    posts.iter().map(|post| detector.observe(post.document(kind), &post.text).unwrap()).collect()
}

pub fn verdicts(options: Options, kind: Kind, posts: &[Post]) -> Vec<Verdict> {
    observe(&mut Detector::new(options).unwrap(), kind, posts)
}

/// Each post's vector of unit length, as it is weighted when it comes. An empty post has no entries.
pub fn unit_vectors(kind: Kind, posts: &[Post]) -> Vec<BTreeMap<u32, f64>> {
    let (mut documents, mut frequencies) = (0.0, HashMap::<u32, f64>::new());
    let vector = |post: &Post| {
        let mut weights = BTreeMap::new();
        if kind == Kind::Embeddings && !post.terms.is_empty() {
            weights.extend((0..).zip(post.embedding.iter().map(|&value| f64::from(value))));
        } else if !post.terms.is_empty() {
            documents += 1.0;
            for (&term, &count) in post.terms.iter().zip(&post.counts) {
                let frequency = frequencies.entry(term).or_default();
                *frequency += 1.0;
                weights.insert(term, f64::from(count) * ((documents + 1.0) / (*frequency + 0.5)).ln());
            }
        }
        let length = weights.values().map(|weight| weight * weight).sum::<f64>().sqrt();
        weights.into_iter().map(|(term, weight)| (term, weight / length)).collect()
    };
    posts.iter().map(vector).collect()
}

pub fn distance(first: &BTreeMap<u32, f64>, second: &BTreeMap<u32, f64>) -> f64 {
    1.0 - first.iter().filter_map(|(term, weight)| Some(weight * second.get(term)?)).sum::<f64>()
}
