//! The dot products of many queries with many rows, in 16-bit integers, and picking out the small ones.

use super::project::round_row;
use super::simd::{Line, Plane, Simd};
use super::{Kernels, with_simd};
use zerocopy::IntoBytes;

/// Queries that share each load of the rows.
pub(crate) const PRODUCT_QUERIES: usize = 8;
/// For so many hits, the least key of each lane will do in [`Kernels::some_least_key`].
const MINIMA: usize = 32;

/// Vectors that are rounded to 16 bits, one after another.
#[derive(Default)]
pub(crate) struct ShortVectors {
    lines: Vec<Line>,
    pub steps: Vec<f32>,
}

/// The same in blocks of 16, where each line holds two values of every vector.
#[derive(Default)]
pub(crate) struct Panel {
    pairs: usize,
    lines: Vec<Line>,
    steps: Vec<[f32; 16]>,
    rounded: Vec<Line>,
}

/// How far a product can be off, as a share of the sum of both vectors' squared lengths, twice over.
///
/// Rounding moves a vector of length 32,000 by at most half the root of its dimension.
pub(crate) fn product_tolerance(dim: usize) -> f64 {
    1.01 * (dim as f64).sqrt() / 32_000.0 + (dim / 16 + 64) as f64 * f64::from(f32::EPSILON)
}

impl ShortVectors {
    pub fn with_capacity(vectors: usize, planes: usize) -> ShortVectors {
        ShortVectors { lines: Vec::with_capacity(2 * planes * vectors), steps: Vec::with_capacity(vectors) }
    }

    pub fn push(&mut self, kernels: Kernels, vector: &[Plane]) {
        let start = self.lines.len();
        self.lines.resize(start + 2 * vector.len(), Line::ZERO);
        let lines = &mut self.lines[start..];
        self.steps.push(with_simd!(kernels, simd => round_row(simd, vector, lines)));
    }
}

impl Panel {
    /// Makes room for `vectors` vectors. Those that are not set hold anything.
    pub fn resize(&mut self, vectors: usize, dim: usize) {
        self.pairs = dim.div_ceil(2);
        self.lines.resize(vectors.div_ceil(16) * self.pairs, Line::ZERO);
        self.steps.resize(vectors.div_ceil(16), [0.0; 16]);
    }

    pub fn set(&mut self, kernels: Kernels, place: usize, vector: &[Plane]) {
        self.rounded.resize(2 * vector.len(), Line::ZERO);
        let rounded = &mut self.rounded[..];
        self.steps[place / 16][place % 16] = with_simd!(kernels, simd => round_row(simd, vector, rounded));
        let block = &mut self.lines[place / 16 * self.pairs..][..self.pairs];
        for (line, word) in block.iter_mut().zip(self.rounded.as_bytes().as_chunks::<4>().0) {
            line.0.as_chunks_mut().0[place % 16] = *word;
        }
    }
}

/// Some queries and a panel.
struct Operands<'a> {
    /// Each query has as many words as the panel has pairs.
    words: [&'a [[u8; 4]]; PRODUCT_QUERIES],
    gains: [f32; PRODUCT_QUERIES],
    panel: &'a Panel,
    biases: &'a [[f32; 16]],
}

impl Operands<'_> {
    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, keys: &mut [Vec<[f32; 16]>; PRODUCT_QUERIES]) {
        let blocks = self.panel.steps.len();
        let in_pairs = if simd.has_many_registers() { blocks / 2 * 2 } else { 0 };
        for block in (0..in_pairs).step_by(2) {
            self.tile::<_, PRODUCT_QUERIES, 2>(simd, 0, block, keys);
        }
        for block in in_pairs..blocks {
            for query in (0..PRODUCT_QUERIES).step_by(4) {
                self.tile::<_, 4, 1>(simd, query, block, keys);
            }
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const QUERIES: usize, const BLOCKS: usize>(
        &self,
        simd: S,
        first_query: usize,
        first_block: usize,
        keys: &mut [Vec<[f32; 16]>; PRODUCT_QUERIES],
    ) {
        let (panel, pairs) = (self.panel, self.panel.pairs);
        let (mut words, mut lines): ([&[[u8; 4]]; QUERIES], [&[Line]; BLOCKS]) = ([&[]; _], [&[]; _]);
        for (query, words) in (first_query..).zip(&mut words) {
            *words = &self.words[query][..pairs];
        }
        for (block, lines) in (first_block..).zip(&mut lines) {
            *lines = &panel.lines[block * pairs..][..pairs];
        }
        let mut sums = [[simd.splat_int(0); QUERIES]; BLOCKS];
        for pair in 0..pairs {
            for (sums, lines) in sums.iter_mut().zip(lines) {
                // SAFETY: every slice in `lines` was cut to `pairs` entries.
                let values = simd.load_line(unsafe { lines.get_unchecked(pair) });
                for (sum, words) in sums.iter_mut().zip(words) {
                    // SAFETY: so was every slice in `words`.
                    let word = unsafe { *words.get_unchecked(pair) };
                    *sum = simd.dot_shorts(*sum, values, simd.splat_word(word));
                }
            }
        }
        for (block, sums) in (first_block..).zip(sums) {
            let (steps, biases) = (simd.load(&panel.steps[block]), simd.load(&self.biases[block]));
            for (query, sum) in (first_query..).zip(sums) {
                let dots = simd.mul(simd.to_floats(sum), steps);
                keys[query][block] = simd.store(simd.mul_add(dots, simd.splat(self.gains[query]), biases));
            }
        }
    }
}

impl Kernels {
    /// Sets `keys[q][r]` to `biases[r] - 2 * query . row`, for the queries from `first` on and the rows of `panel`.
    /// Past the end, the last query stands in.
    pub fn product_keys(
        self,
        (queries, first): (&ShortVectors, usize),
        panel: &Panel,
        biases: &[[f32; 16]],
        keys: &mut [Vec<[f32; 16]>; PRODUCT_QUERIES],
    ) {
        let (query_lines, pairs) = (queries.lines.len() / queries.steps.len(), panel.pairs);
        let places: [usize; PRODUCT_QUERIES] =
            std::array::from_fn(|at| (first + at).min(queries.steps.len() - 1));
        let words =
            places.map(|place| &queries.lines[place * query_lines..].as_bytes().as_chunks::<4>().0[..pairs]);
        let gains = places.map(|place| -2.0 * queries.steps[place]);
        keys.iter_mut().for_each(|keys| keys.resize(panel.steps.len(), [0.0; 16]));
        let operands = Operands { words, gains, panel, biases };
        with_simd!(self, simd => operands.multiply(simd, keys))
    }

    /// Lowers each key by `gain` times the amount by which its bound exceeds `least_bound`.
    pub fn lower_keys(self, keys: &mut [[f32; 16]], bounds: &[[f32; 16]], least_bound: f32, gain: f32) {
        with_simd!(self, simd => {
            for (keys, bounds) in keys.iter_mut().zip(bounds) {
                let excess = simd.max(simd.splat(0.0), simd.sub(simd.load(bounds), simd.splat(least_bound)));
                *keys = simd.store(simd.mul_add(excess, simd.splat(-gain), simd.load(keys)));
            }
        })
    }

    /// A key that about `count` of `keys` do not exceed, or a few more. It is a guess where some are NaN.
    pub fn some_least_key(self, keys: &[[f32; 16]], count: usize) -> Option<f32> {
        if count > MINIMA {
            let mut keys = (2 * count <= 16 * keys.len()).then(|| keys.as_flattened().to_vec())?;
            return Some(*keys.select_nth_unstable_by(count - 1, f32::total_cmp).1)
                .filter(|key| key.is_finite());
        }
        with_simd!(self, simd => {
            let mut minima = [simd.splat(f32::INFINITY); 2];
            for pair in keys.chunks(2) {
                for (least, keys) in minima.iter_mut().zip(pair) {
                    *least = simd.min(*least, simd.load(keys));
                }
            }
            let mut found = f32::INFINITY;
            for &key in [simd.store(minima[0]), simd.store(minima[1])].as_flattened() {
                let [low, high] = [simd.at_most(minima[0], simd.splat(key)), simd.at_most(minima[1], simd.splat(key))];
                let is_enough = (u32::from(low) << 16 | u32::from(high)).count_ones() as usize >= count;
                let key = f32::from_bits(std::hint::select_unpredictable(is_enough, key.to_bits(), found.to_bits()));
                found = if key < found { key } else { found };
            }
            Some(found).filter(|found| found.is_finite())
        })
    }

    /// Appends to `found` the places of the keys that are at most `limit` or NaN, but for those at most `floor`.
    /// A NaN for either bound is no bound.
    pub fn select(self, keys: &[[f32; 16]], [floor, limit]: [f32; 2], found: &mut Vec<u32>) {
        with_simd!(self, simd => {
            let (floor, beyond) = (simd.splat(floor), simd.splat(limit.next_up()));
            for (first, blocks) in (0..).step_by(64).zip(keys.chunks(4)) {
                let mut selected = 0;
                for (block, keys) in blocks.iter().enumerate() {
                    let keys = simd.load(keys);
                    selected |= u64::from(!(simd.at_most(beyond, keys) | simd.at_most(keys, floor))) << (16 * block);
                }
                while selected != 0 {
                    found.push(first + selected.trailing_zeros());
                    selected &= selected - 1;
                }
            }
        })
    }
}
