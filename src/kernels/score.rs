//! Estimating a query's distances from lines of codes.
//!
//! The query is centred and rounded once for each anchor that it meets, so its precision follows the
//! local scale of the data.

use super::floats::{round_plane, step_for};
use super::record::{Codebook, LineKind, LinePass, Tail};
use super::simd::{Line, Plane, Simd};
use super::{Kernels, Pool, Prefetcher, with_simd};
use std::mem::MaybeUninit;
use zerocopy::FromBytes;

/// Rows scored in one go.
pub(super) const CHUNK: usize = 64;
pub(super) type Estimates = [[f32; 16]; CHUNK / 16];

/// The query as seen from one anchor.
#[derive(Clone, Copy)]
struct View {
    anchor: u16,
    /// The query's squared distance to the anchor.
    base: f32,
    /// Turns an integer dot product into its share of the estimate.
    gain: f32,
    /// The dot product of a line whose values all lie in the middle of their range, negated.
    offset: i32,
}

/// One query's state for scoring one line of a segment's codes.
#[derive(Default)]
pub(crate) struct Scorer {
    query: Vec<Plane>,
    /// For each anchor, one more than its place in `views`, or 0. The length is a power of two.
    places: Vec<u32>,
    views: Vec<View>,
    /// The rounded query of each view, one line per plane.
    weights: Vec<Line>,
}

impl Scorer {
    /// Forgets the last query and takes a new, projected one.
    pub fn start(&mut self, book: &Codebook, query: &[Plane]) {
        self.views.drain(..).for_each(|view| self.places[usize::from(view.anchor)] = 0);
        self.places.resize(book.anchor_count().min(1 << 16).next_power_of_two(), 0);
        self.weights.clear();
        self.query.clear();
        self.query.extend_from_slice(book.planes_of(query));
    }

    /// About how far the rounding of the query can move an estimate, for the nearest anchor met so far.
    pub fn resolution(&self) -> f32 {
        // Each weight is off by a few thousandths of the query's distance from the anchor, and a near row
        // is as far from the anchor as the query is.
        0.002 * self.views.iter().map(|view| view.base).fold(f32::INFINITY, f32::min)
    }

    /// Adds the view from `anchor`.
    #[inline(always)]
    fn meet<S: Simd, const PLANES: usize>(
        &mut self,
        simd: S,
        book: &Codebook,
        plane_bits: &[u8],
        anchor: usize,
    ) {
        let (query, centres, steps) =
            (&self.query[..PLANES], &book.anchor(anchor)[..PLANES], &book.steps[..PLANES]);
        let (mut squares, mut largest) = ([simd.splat(0.0); 2], simd.splat(0.0));
        let mut residual = [Plane::default(); PLANES];
        for plane in 0..PLANES {
            let mut plane_largest = simd.splat(0.0);
            for block in 0..4 {
                let difference = simd.sub(simd.load(&query[plane][block]), simd.load(&centres[plane][block]));
                squares[block % 2] = simd.mul_add(difference, difference, squares[block % 2]);
                plane_largest = simd.max(plane_largest, simd.abs(difference));
                residual[plane][block] = simd.store(difference);
            }
            largest = simd.max(largest, simd.mul(plane_largest, simd.splat(steps[plane])));
        }
        let unit = step_for(simd.greatest(largest), 127.0);
        let (per_unit, mut tops) = (unit.recip(), simd.no_partial());
        for plane in 0..PLANES {
            let weights = round_plane(simd, &residual[plane], steps[plane] * per_unit);
            tops = simd.dot_bytes(tops, simd.splat_word([(1 << plane_bits[plane]) - 1; 4]), weights);
            self.weights.push(simd.store_line(weights));
        }
        let offset = -simd.sum_total(simd.flush_total(simd.total_of(0), tops)) / 2;
        let base = simd.sum(simd.add(squares[0], squares[1]));
        self.views.push(View { anchor: anchor as u16, base, gain: -2.0 * unit, offset });
        self.places[anchor] = self.views.len() as u32;
    }
}

/// One line of each row's code, and one query's state for scoring them.
pub(crate) struct Scoring<'a> {
    /// The book that `scorer` was started with.
    pub book: &'a Codebook<'a>,
    pub scorer: &'a mut Scorer,
    /// Row `r` has the line `r * stride`. A row out of range counts as the last one.
    pub lines: &'a [Line],
    pub stride: usize,
    pub prefetcher: &'a mut Prefetcher,
}

/// Adds the estimates of up to [`CHUNK`] rows to `estimates`.
struct Score<'a, 'b, S> {
    simd: S,
    scoring: &'a mut Scoring<'b>,
    rows: &'a [u32],
    estimates: &'a mut Estimates,
}

impl<S: Simd> LinePass for Score<'_, '_, S> {
    type Output = ();

    #[inline(always)]
    fn run<const KIND: u8, const PLANES: usize>(self) {
        let Score { simd, scoring, rows, estimates } = self;
        // A function of its own gives the loop all the registers.
        simd.enter(
            #[inline(always)]
            move || score::<S, KIND, PLANES>(simd, scoring, rows, estimates),
        );
    }
}

#[inline(always)]
fn score<S: Simd, const KIND: u8, const PLANES: usize>(
    simd: S,
    scoring: &mut Scoring,
    rows: &[u32],
    estimates: &mut Estimates,
) {
    let plane_bits = const { LineKind::of_number(KIND).unwrap().plane_bits() };
    let (lines, stride, scorer) = (scoring.lines, scoring.stride, &mut *scoring.scorer);
    assert!(rows.len() <= CHUNK && !lines.is_empty());
    let line_of = |at: usize| &lines[(rows[at] as usize * stride).min(lines.len() - 1)];
    let tail_of = |line: &Line| Tail::read_from_suffix(&line.0).expect("a line is longer than a tail").1;
    let (mut totals, mut gains) = ([MaybeUninit::<S::Total>::uninit(); CHUNK + 16], [[0.0; 16]; CHUNK / 16]);
    let mut biases: Estimates = [[0.0; 16]; CHUNK / 16];
    let (upcoming, mut at) = (scoring.prefetcher.upcoming(), 0);
    // Neighbouring rows mostly share an anchor, whose weights then stay in registers.
    while at < rows.len() {
        let mut line = line_of(at);
        let anchor = tail_of(line).anchor();
        let slot = usize::from(anchor) & (scorer.places.len() - 1);
        if scorer.places[slot] == 0 {
            scorer.meet::<S, PLANES>(simd, scoring.book, plane_bits, slot);
        }
        let place = scorer.places[slot] as usize - 1;
        let (view, mut weights) = (scorer.views[place], [simd.splat_word([0; 4]); PLANES]);
        for (weights, line) in weights.iter_mut().zip(&scorer.weights[place * PLANES..][..PLANES]) {
            *weights = simd.load_line(line);
        }
        loop {
            upcoming.issue(at);
            let (bytes, tail, mut partial, mut shift) =
                (simd.load_line(line), tail_of(line), simd.no_partial(), 0);
            for plane in 0..PLANES {
                partial = simd.dot_bytes(
                    partial,
                    simd.field(bytes, shift, plane_bits[plane].into()),
                    weights[plane],
                );
                shift += u32::from(plane_bits[plane]);
            }
            totals[at].write(simd.flush_total(simd.total_of(view.offset), partial));
            biases.as_flattened_mut()[at] = view.base + tail.norm;
            gains.as_flattened_mut()[at] = view.gain * tail.factor;
            at += 1;
            if at >= rows.len() {
                break;
            }
            line = line_of(at);
            if line.0[Tail::OFFSET + 4..][..2] != anchor.to_le_bytes() {
                break;
            }
        }
    }
    scoring.prefetcher.advance(rows.len());
    totals[rows.len()..][..15].fill(MaybeUninit::new(simd.total_of(0)));
    // SAFETY: the loop wrote one total per row, and the rest was just filled.
    let totals = unsafe { totals[..rows.len().next_multiple_of(16)].assume_init_ref() };
    for (block, [low, high]) in totals.as_chunks().0.as_chunks().0.iter().enumerate() {
        let dots = simd
            .to_floats(simd.load_ints(&zerocopy::transmute!([simd.sum_totals(low), simd.sum_totals(high)])));
        let so_far = simd.add(simd.load(&estimates[block]), simd.load(&biases[block]));
        // Damaged lines can give any float, and the pool cannot hold minus infinity.
        estimates[block] =
            simd.store(simd.max(simd.splat(-1e37), simd.mul_add(dots, simd.load(&gains[block]), so_far)));
    }
}

/// One bit for each of the first `count` estimates that is at most `limit`.
#[inline(always)]
pub(super) fn at_most<S: Simd>(simd: S, estimates: &Estimates, count: usize, limit: f32) -> u64 {
    let mut within = 0;
    for (block, estimates) in estimates.iter().enumerate() {
        within |= u64::from(simd.at_most(simd.load(estimates), simd.splat(limit))) << (16 * block);
    }
    within & u64::MAX >> (CHUNK - count)
}

/// Rows that passed the screening by their first line.
#[derive(Default)]
pub(crate) struct Screened {
    pub rows: Vec<u32>,
    estimates: Vec<f32>,
    /// What the further lines have added, for each chunk of rows.
    corrections: Vec<Estimates>,
}

impl Kernels {
    /// Scores `rows` and offers them to `pool`.
    pub fn offer(self, mut scoring: Scoring, rows: &[u32], pool: &mut Pool) {
        with_simd!(self, simd => {
            for rows in rows.chunks(CHUNK) {
                let mut estimates = Estimates::default();
                scoring.book.kind.run(Score { simd, scoring: &mut scoring, rows, estimates: &mut estimates });
                pool.offer(simd, rows, &estimates);
            }
        })
    }

    /// Replaces `all` with the estimates of `rows`, which are finite, and pads them with infinity.
    pub fn estimate(self, mut scoring: Scoring, rows: &[u32], all: &mut Vec<[f32; 16]>) {
        all.clear();
        with_simd!(self, simd => {
            for rows in rows.chunks(CHUNK) {
                let mut estimates = Estimates::default();
                scoring.book.kind.run(Score { simd, scoring: &mut scoring, rows, estimates: &mut estimates });
                estimates.as_flattened_mut().iter_mut().for_each(|estimate| *estimate = if *estimate < 1e37 { *estimate } else { 1e37 });
                estimates.as_flattened_mut()[rows.len()..].fill(f32::INFINITY);
                all.extend(estimates);
            }
        })
    }

    /// Scores `rows`, and fills `passed` with those whose estimates are at most `limit`.
    pub fn screen(self, mut scoring: Scoring, rows: &[u32], limit: f32, passed: &mut Screened) {
        passed.rows.clear();
        passed.estimates.clear();
        passed.corrections.clear();
        with_simd!(self, simd => {
            for rows in rows.chunks(CHUNK) {
                let mut estimates = Estimates::default();
                scoring.book.kind.run(Score { simd, scoring: &mut scoring, rows, estimates: &mut estimates });
                let mut within = at_most(simd, &estimates, rows.len(), limit);
                while within != 0 {
                    let at = within.trailing_zeros() as usize;
                    within &= within - 1;
                    passed.rows.push(rows[at]);
                    passed.estimates.push(estimates.as_flattened()[at]);
                }
            }
            passed.corrections.resize(passed.rows.len().div_ceil(CHUNK), Estimates::default());
        })
    }

    /// Adds one further line to the screened rows' corrections.
    pub fn refine(self, mut scoring: Scoring, screened: &mut Screened) {
        with_simd!(self, simd => {
            for (rows, estimates) in screened.rows.chunks(CHUNK).zip(&mut screened.corrections) {
                scoring.book.kind.run(Score { simd, scoring: &mut scoring, rows, estimates });
            }
        })
    }

    /// Offers the screened rows to `pool` with their corrected estimates. Returns the least correction.
    pub fn offer_refined(self, screened: &mut Screened, pool: &mut Pool) -> f32 {
        with_simd!(self, simd => {
            let mut least = f32::INFINITY;
            let chunks = screened.rows.chunks(CHUNK).zip(screened.estimates.chunks(CHUNK));
            for ((rows, first_estimates), estimates) in chunks.zip(&mut screened.corrections) {
                for (estimate, first) in estimates.as_flattened_mut().iter_mut().zip(first_estimates) {
                    least = if *estimate < least { *estimate } else { least };
                    *estimate += first;
                }
                pool.offer(simd, rows, estimates);
            }
            least
        })
    }
}
