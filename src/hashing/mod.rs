//! The classic hash functions: a projection from a row to real columns, then a quantiser from each
//! column to a few bits.
//!
//! Every projection is stored and run in one form: a [`Space`], optional shared features such as
//! principal components, and for each part a [`Projector`] and its [`Fields`]. Training repeats
//! exactly for a seed, on any number of threads.

mod allocation;
mod bre;
mod bytes;
mod components;
mod examples;
mod fields;
mod itq;
mod map;
mod npq;
mod projector;
mod quantise;
mod score;
mod space;
#[cfg(test)]
mod tests;
mod thresholds;
mod train;

pub(crate) use examples::{Examples, MOST_EXAMPLES};
pub(crate) use map::HashedPlanes;
pub(crate) use score::Curve;
pub(crate) use train::{Trainer, columns_of};

use crate::error::Result;
use crate::job::Watcher;
use crate::kernels::{Encoding, Kernels};
use crate::method::Method;
use fields::Fields;
use map::Map;
use projector::Projector;
use space::{Input, Space};
use std::ops::Range;

/// Rows that are encoded together.
const BATCH_ROWS: usize = 32;

/// A trained hash function. Each of its parts gives an independent code.
#[derive(Debug, PartialEq)]
pub(crate) struct Hasher {
    space: Space,
    features: Option<Map>,
    parts: Vec<Part>,
    part_bytes: usize,
}

#[derive(Debug, PartialEq)]
struct Part {
    projector: Projector,
    fields: Fields,
    layout: Vec<u8>,
}

impl Hasher {
    /// Trains a part for each table or round of `method`, which is checked and has `bits`.
    pub fn train(examples: &Examples, method: &Method, seed: u64, watcher: &Watcher) -> Result<Hasher> {
        Trainer::new(examples, seed, watcher).train(method)
    }

    fn new(space: Space, features: Option<Map>, parts: Vec<(Projector, Fields)>, part_bytes: usize) -> Self {
        let part =
            |(projector, fields): (_, Fields)| Part { projector, layout: fields.layout(part_bytes), fields };
        Hasher { space, features, parts: parts.into_iter().map(part).collect(), part_bytes }
    }

    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    pub fn part_bytes(&self) -> usize {
        self.part_bytes
    }

    /// A mask as long as the part's code, with a bit set where a field starts.
    pub fn layout(&self, part: usize) -> &[u8] {
        &self.parts[part].layout
    }

    /// Where the part's last field ends. It is at least 1.
    pub fn used_bits(&self, part: usize) -> usize {
        self.parts[part].fields.used_bits()
    }

    /// Fills `codes` with the codes of `parts` for each row in turn, on the calling thread.
    /// The rows are sparse if, and only if, the examples were.
    pub fn encode(
        &self,
        kernels: Kernels,
        encoding: Encoding,
        rows: &[&[u8]],
        parts: Range<usize>,
        codes: &mut [u8],
    ) {
        let code_bytes = parts.len() * self.part_bytes;
        for (rows, codes) in rows.chunks(BATCH_ROWS).zip(codes.chunks_mut(BATCH_ROWS * code_bytes.max(1))) {
            let mut input = self.space.place(kernels, encoding, rows);
            if let Some(features) = &self.features {
                input = Input::Dense(features.apply(kernels, &input));
            }
            for (place, part) in self.parts[parts.clone()].iter().enumerate() {
                let values = part.projector.finish(&part.projector.map.apply(kernels, &input));
                for (values, code) in values.rows().into_iter().zip(codes.chunks_mut(code_bytes)) {
                    part.fields.pack(values, &mut code[place * self.part_bytes..][..self.part_bytes]);
                }
            }
        }
    }
}
