//! Distances between packed codes: the Manhattan distance over fields of 1 to 4 bits, which for single bits is
//! the Hamming distance.
//!
//! A layout has one mask for each byte of a code, with a bit set where a field starts. No field crosses a nibble,
//! so a distance is the sum of one table entry for each nibble, and one shuffle looks that up for many codes.

use super::simd::{Line, Simd};
use super::{Kernels, with_simd};

/// The mask of a byte whose fields are single bits.
pub(crate) const SINGLE_BITS: u8 = 0xFF;
/// Queries that share each load of the codes.
const TILE_QUERIES: usize = 4;
/// The distances of so many nibbles fit a byte.
const NIBBLES_PER_FLUSH: usize = 16;

/// The distance of any two nibbles, by the three low bits of their mask.
static NIBBLE_DISTANCES: [[[u8; 16]; 16]; 8] = {
    let (mut distances, mut place) = ([[[0; 16]; 16]; 8], 0);
    while place < 8 * 16 * 16 {
        let (mask, a, b) = (place >> 8, place >> 4 & 15, place & 15);
        let (mut low, mut high) = (0, 1);
        while high <= 4 {
            if high == 4 || mask >> (high - 1) & 1 == 1 {
                let field = (1 << (high - low)) - 1;
                distances[mask][a][b] += usize::abs_diff(a >> low & field, b >> low & field) as u8;
                low = high;
            }
            high += 1;
        }
        place += 1;
    }
    distances
};

/// For each nibble of a code, its distance to every value.
pub(crate) struct CodeQuery(Vec<[u8; 16]>);

impl CodeQuery {
    pub fn new(layout: &[u8], code: &[u8]) -> CodeQuery {
        let table = |mask: u8, nibble: u8| NIBBLE_DISTANCES[usize::from(mask & 7)][usize::from(nibble & 15)];
        let pairs =
            layout.iter().zip(code).map(|(&mask, &byte)| [table(mask >> 4, byte >> 4), table(mask, byte)]);
        CodeQuery(pairs.collect::<Vec<_>>().into_flattened())
    }

    pub fn distance(&self, code: &[u8]) -> usize {
        let of_byte = |([high, low], &byte): (&[[u8; 16]; 2], &u8)| {
            usize::from(high[usize::from(byte >> 4)] + low[usize::from(byte & 15)])
        };
        self.0.as_chunks().0.iter().zip(code).map(of_byte).sum()
    }
}

/// Codes in blocks of 64, where each line holds one nibble of every code.
#[derive(Default)]
pub(crate) struct CodePanel {
    lines: Vec<Line>,
    nibbles: usize,
    codes: usize,
}

impl CodePanel {
    /// So many codes stay in the first-level cache.
    pub fn block_rows(code_bytes: usize) -> usize {
        ((12 << 10) / code_bytes).clamp(64, 2048).next_multiple_of(64)
    }

    pub fn load<'a>(
        &mut self,
        kernels: Kernels,
        code_bytes: usize,
        mut codes: impl ExactSizeIterator<Item = &'a [u8]>,
    ) {
        (self.nibbles, self.codes) = (2 * code_bytes, codes.len());
        self.lines.resize(codes.len().div_ceil(64) * self.nibbles, Line::ZERO);
        let blocks = self.lines.chunks_mut(self.nibbles);
        with_simd!(kernels, simd => {
            for lines in blocks {
                let mut block: [&[u8]; 64] = [&[]; 64];
                for (place, code) in block.iter_mut().zip(&mut codes) {
                    *place = code;
                }
                for (word, lines) in lines.chunks_mut(16).enumerate() {
                    for (nibbles, bytes) in lines.as_chunks_mut::<2>().0.iter_mut().zip(transposed(&block, 8 * word)) {
                        let bytes = simd.load_line(&zerocopy::transmute!(bytes));
                        nibbles[0] = simd.store_line(simd.field(bytes, 4, 4));
                        nibbles[1] = simd.store_line(simd.field(bytes, 0, 4));
                    }
                }
            }
        })
    }
}

/// Up to 8 bytes as a word.
#[inline(always)]
fn word_of(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// For each of the 8 bytes from `offset` on, that byte of every code.
#[inline(always)]
fn transposed(codes: &[&[u8]; 64], offset: usize) -> [[u64; 8]; 8] {
    let mut words = [[0; 8]; 8];
    for (place, code) in codes.iter().enumerate() {
        words[place % 8][place / 8] = word_of(code.get(offset..).unwrap_or_default());
    }
    for (apart, mask) in [(4, 0xFFFF_FFFF), (2, 0xFFFF_0000_FFFF), (1, 0x00FF_00FF_00FF_00FFu64)] {
        for pair in 0..4 {
            let low = pair / apart * 2 * apart + pair % apart;
            let [mut lows, mut highs] = [words[low], words[low + apart]];
            for (low, high) in lows.iter_mut().zip(&mut highs) {
                let swapped = (*low >> (8 * apart) ^ *high) & mask;
                (*low, *high) = (*low ^ swapped << (8 * apart), *high ^ swapped);
            }
            [words[low], words[low + apart]] = [lows, highs];
        }
    }
    words
}

/// The number of ones in `combine` of each two words.
#[inline(always)]
pub(super) fn count_ones(a: &[u8], b: &[u8], combine: impl Fn(u64, u64) -> u64) -> usize {
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks(), b.as_chunks());
    let mut ones = if a_rest.is_empty() { 0 } else { combine(word_of(a_rest), word_of(b_rest)).count_ones() };
    for (&a, &b) in a_words.iter().zip(b_words) {
        ones += combine(u64::from_le_bytes(a), u64::from_le_bytes(b)).count_ones();
    }
    ones as usize
}

/// Evaluates `$body` in a copy for each usual size of a code, where the compiler unrolls its loops.
macro_rules! with_size {
    ($code:ident => $body:expr) => {
        with_size!($code => $body, 4, 8, 16, 32, 64)
    };
    ($code:ident => $body:expr, $($bytes:literal),*) => {
        match $code.len() {
            $($bytes => {
                let $code = &<[u8; $bytes]>::try_from($code).expect("that size")[..];
                $body
            })*
            _ => $body,
        }
    };
}

impl Kernels {
    /// Replaces each list of `found` with the places and distances of the codes within its query's limit.
    pub fn codes_within(
        self,
        panel: &CodePanel,
        queries: &[CodeQuery],
        limits: &[u16],
        found: &mut [Vec<(u32, u16)>],
    ) {
        assert!(queries.iter().all(|query| query.0.len() == panel.nibbles));
        found.iter_mut().for_each(Vec::clear);
        let whole = queries.len() / TILE_QUERIES * TILE_QUERIES;
        with_simd!(self, simd => {
            for first in (0..whole).step_by(TILE_QUERIES) {
                tile::<_, TILE_QUERIES>(simd, panel, &queries[first..], &limits[first..], &mut found[first..]);
            }
            for first in whole..queries.len() {
                tile::<_, 1>(simd, panel, &queries[first..], &limits[first..], &mut found[first..]);
            }
        })
    }

    /// Appends the same for one query under the Hamming distance, and codes that lie one after another.
    pub fn bits_within(self, query: &[u8], codes: &[u8], limit: u16, found: &mut Vec<(u32, u16)>) {
        with_simd!(self, _simd => with_size!(query => {
            for (place, code) in (0..).zip(codes.chunks_exact(query.len())) {
                let distance = count_ones(query, code, |a, b| a ^ b);
                if distance <= limit.into() {
                    found.push((place, distance as u16));
                }
            }
        }))
    }

    /// Appends the same for the named `rows`, whose codes start every `stride` bytes.
    pub fn listed_bits_within(
        self,
        query: &[u8],
        (codes, stride): (&[u8], usize),
        rows: &[u32],
        limit: u16,
        found: &mut Vec<(u32, u16)>,
    ) {
        const ROWS_AHEAD: usize = 16;
        with_simd!(self, _simd => with_size!(query => {
            for (place, &row) in rows.iter().enumerate() {
                let upcoming = rows[(place + ROWS_AHEAD).min(rows.len() - 1)];
                super::prefetch(codes.as_ptr().wrapping_add(upcoming as usize * stride));
                let distance = count_ones(query, &codes[row as usize * stride..][..query.len()], |a, b| a ^ b);
                if distance <= limit.into() {
                    found.push((row, distance as u16));
                }
            }
        }))
    }
}

#[inline(always)]
fn tile<S: Simd, const QUERIES: usize>(
    simd: S,
    panel: &CodePanel,
    queries: &[CodeQuery],
    limits: &[u16],
    found: &mut [Vec<(u32, u16)>],
) {
    let (zero, mut tables) = (simd.splat_word([0; 4]), [&queries[0].0[..]; QUERIES]);
    for (tables, query) in tables.iter_mut().zip(queries) {
        *tables = &query.0[..panel.nibbles];
    }
    for (block, lines) in panel.lines.chunks_exact(panel.nibbles).enumerate() {
        let mut totals = [[zero; 2]; QUERIES];
        for (run, lines) in lines.chunks(NIBBLES_PER_FLUSH).enumerate() {
            let mut sums = [zero; QUERIES];
            for (nibble, line) in (run * NIBBLES_PER_FLUSH..).zip(lines) {
                let nibbles = simd.load_line(line);
                for (sum, tables) in sums.iter_mut().zip(tables) {
                    // SAFETY: every slice in `tables` was cut to as many entries as a block has lines.
                    *sum =
                        simd.add_bytes(*sum, simd.look_up(unsafe { tables.get_unchecked(nibble) }, nibbles));
                }
            }
            for (totals, sums) in totals.iter_mut().zip(sums) {
                *totals = simd.add_even_and_odd(*totals, sums);
            }
        }
        for query in 0..QUERIES {
            if simd.any_short_at_most(totals[query], limits[query]) {
                let distances = [simd.store_line(totals[query][0]), simd.store_line(totals[query][1])];
                keep_within(
                    &zerocopy::transmute!(distances),
                    64 * block..panel.codes,
                    limits[query],
                    &mut found[query],
                );
            }
        }
    }
}

/// `distances` are those of the even and of the odd ones among the first 64 `places`.
#[inline(never)]
fn keep_within(
    distances: &[[u16; 32]; 2],
    places: std::ops::Range<usize>,
    limit: u16,
    found: &mut Vec<(u32, u16)>,
) {
    let (mut kept, mut count) = ([(0, 0); 64], 0);
    for (lane, place) in places.take(64).enumerate() {
        let distance = distances[lane % 2][lane / 2];
        kept[count % 64] = (place as u32, distance);
        count += usize::from(distance <= limit);
    }
    found.extend(&kept[..count]);
}
