//! Estimating a query's distances from packed records.
//!
//! A record codes a row's residual `r` from its anchor `a`. With `u = query - a`, the estimate is
//! `|u|^2 + norm - 2 * factor * (u . decoded code)`. The query is centred and rounded once for each
//! anchor that it meets, so its precision follows the local scale of the data.

use super::floats::{round_plane, step_for};
use super::simd::{Line, Plane, Simd};
use super::{Kernels, with_simd};
use std::mem::MaybeUninit;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The most cache lines in a record.
pub(crate) const MAX_LINES: usize = 8;

macro_rules! line_kinds {
    ($($name:ident = $number:literal: $bits:expr,)*) => {
        /// How the bytes of one line of a record are divided among planes, lowest bits first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum LineKind { $($name = $number,)* }

        impl LineKind {
            pub const ALL: &[LineKind] = &[$(LineKind::$name,)*];

            pub const fn plane_bits(self) -> &'static [u8] {
                match self { $(LineKind::$name => &$bits,)* }
            }
        }

        /// Calls [`add_line`] with the kind's widths as constants, so that its loop is unrolled.
        #[inline(always)]
        fn add_line_of_kind<S: Simd>(simd: S, kind: LineKind, at: [usize; 2], jobs: &[Job], totals: &mut [MaybeUninit<S::Total>]) {
            match kind { $(LineKind::$name => add_line(simd, $bits, at, jobs, totals),)* }
        }
    };
}

// In each kind the planes' largest values add up to at most 129, as `Simd::Partial` needs.
line_kinds! {
    Bits7 = 1: [7],
    Bits62 = 2: [6, 2],
    Bits53 = 3: [5, 3],
    Bits44 = 4: [4, 4],
    Bits422 = 5: [4, 2, 2],
    Bits332 = 6: [3, 3, 2],
    Bits2222 = 7: [2, 2, 2, 2],
    Bits1x8 = 8: [1, 1, 1, 1, 1, 1, 1, 1],
}

/// The last bytes of a record. The planes of its line are that much shorter.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Tail {
    pub norm: f32,
    pub anchor: u16,
    /// The upper half of a float.
    pub factor: u16,
}

impl Tail {
    pub const OFFSET: usize = 64 - size_of::<Tail>();

    #[inline(always)]
    fn of(line: &Line) -> Tail {
        Tail::read_from_suffix(&line.0).expect("a line is longer than a tail").1
    }

    #[inline(always)]
    pub fn factor(self) -> f32 {
        f32::from_bits(u32::from(self.factor) << 16)
    }
}

/// What is needed to make or to score the records of one segment.
#[derive(Clone, Copy)]
pub(crate) struct Codebook<'a> {
    pub lines: &'a [LineKind],
    /// The distance between two levels of each plane.
    pub steps: &'a [f32],
    /// Projected anchors, one plane per step each.
    pub anchors: &'a [Plane],
}

/// The query as seen from one anchor.
#[derive(Clone, Copy)]
struct Terms {
    /// The query's squared distance to the anchor.
    base: f32,
    /// Turns an integer dot product into its share of the estimate.
    gain: f32,
    /// The dot product of a record whose values all lie in the middle of their range, negated.
    offset: f32,
}

/// One query's state for scoring the records of one segment.
#[derive(Default)]
pub(crate) struct Scorer {
    query: Vec<Plane>,
    residual: Vec<Plane>,
    /// For each anchor, one more than its place in `met`, or 0.
    places: Vec<u16>,
    met: Vec<(u16, Terms)>,
    /// The rounded query for each entry of `met`, one line per plane.
    weights: Vec<Line>,
}

impl Scorer {
    /// Forgets the last query and takes a new, projected one.
    pub fn start(&mut self, book: &Codebook, query: &[Plane]) {
        for (anchor, _) in self.met.drain(..) {
            self.places[usize::from(anchor)] = 0;
        }
        self.weights.clear();
        self.places.resize((book.anchors.len() / book.steps.len()).min(u16::MAX.into()), 0);
        self.query.clear();
        self.query.extend_from_slice(query);
        self.residual.resize(query.len(), Plane::default());
    }

    /// Rounds the query's residual from `anchor`, and returns the new value of its `places` entry.
    #[inline(always)]
    fn meet<S: Simd>(&mut self, simd: S, book: &Codebook, anchor: usize) -> u16 {
        let planes = book.steps.len();
        let centres = &book.anchors[anchor * planes..][..planes];
        let (mut squares, mut largest) = ([simd.splat(0.0); 2], simd.splat(0.0));
        for (((residual, query), centre), &step) in
            self.residual.iter_mut().zip(&self.query).zip(centres).zip(book.steps)
        {
            let mut plane_largest = simd.splat(0.0);
            for block in 0..4 {
                let difference = simd.sub(simd.load(&query[block]), simd.load(&centre[block]));
                squares[block % 2] = simd.mul_add(difference, difference, squares[block % 2]);
                plane_largest = simd.max(plane_largest, simd.abs(difference));
                residual[block] = simd.store(difference);
            }
            largest = simd.max(largest, simd.mul(plane_largest, simd.splat(step)));
        }
        let unit = step_for(simd.greatest(largest), 127.0);
        let (mut tops, mut plane) = (simd.no_total(), 0);
        for kind in book.lines {
            let mut partial = simd.no_partial();
            for bits in kind.plane_bits() {
                let weights = round_plane(simd, &self.residual[plane], book.steps[plane] / unit);
                partial = simd.dot_bytes(partial, simd.splat_word([(1 << bits) - 1; 4]), weights);
                self.weights.push(simd.store_line(weights));
                plane += 1;
            }
            tops = simd.flush_total(tops, partial);
        }
        let base = simd.sum(simd.add(squares[0], squares[1]));
        self.met.push((
            anchor as u16,
            Terms { base, gain: -2.0 * unit, offset: unit * simd.sum_total(tops) as f32 },
        ));
        self.places[anchor] = self.met.len() as u16;
        self.places[anchor]
    }
}

/// Rows scored in one go.
pub(super) const CHUNK: usize = 64;

/// A record and the weights that belong to its anchor.
#[derive(Clone, Copy)]
struct Job {
    record: *const Line,
    weights: *const Line,
}

/// Estimates for up to [`CHUNK`] rows. Rows and anchors out of range count as the last one.
#[inline(always)]
pub(super) fn score<S: Simd>(
    simd: S,
    book: &Codebook,
    scorer: &mut Scorer,
    records: &[Line],
    rows: &[u32],
    estimates: &mut [[f32; 16]; CHUNK / 16],
) {
    let (lines, planes) = (book.lines.len(), book.steps.len());
    assert!(rows.len() <= CHUNK && records.len() >= lines && !scorer.places.is_empty());
    let (last_record, last_anchor) = (records.len() - lines, scorer.places.len() - 1);
    // No push below may move the weights, as the jobs point into them.
    scorer.weights.reserve(CHUNK * planes);
    let mut jobs = [MaybeUninit::<Job>::uninit(); CHUNK];
    let mut gains = [[0.0; 16]; CHUNK / 16];
    let outputs = estimates.as_flattened_mut().iter_mut().zip(gains.as_flattened_mut());
    for ((&row, job), (bias, gain)) in rows.iter().zip(&mut jobs).zip(outputs) {
        // SAFETY: the record starts no later than `last_record`, so all its lines lie in `records`.
        let record = unsafe { records.as_ptr().add((row as usize * lines).min(last_record)) };
        // SAFETY: as above.
        let tail = Tail::of(unsafe { &*record.add(lines - 1) });
        let anchor = usize::from(tail.anchor).min(last_anchor);
        let mut place = scorer.places[anchor];
        if place == 0 {
            place = scorer.meet(simd, book, anchor);
        }
        let place = usize::from(place) - 1;
        let terms = scorer.met[place].1;
        *bias = terms.base + tail.norm + tail.factor() * terms.offset;
        *gain = tail.factor() * terms.gain;
        job.write(Job { record, weights: scorer.weights.as_ptr().wrapping_add(place * planes) });
    }
    // SAFETY: the loop above wrote one job per row.
    let jobs = unsafe { jobs[..rows.len()].assume_init_ref() };
    let mut totals = [MaybeUninit::<S::Total>::uninit(); CHUNK];
    let mut plane = 0;
    for (line, &kind) in book.lines.iter().enumerate() {
        assert!(
            plane + kind.plane_bits().len() <= planes && scorer.weights.len() == scorer.met.len() * planes
        );
        add_line_of_kind(simd, kind, [line, plane], jobs, &mut totals);
        plane += kind.plane_bits().len();
    }
    let padded = rows.len().next_multiple_of(8);
    totals[rows.len()..padded].fill(MaybeUninit::new(simd.no_total()));
    // SAFETY: the first line wrote one total per row, and the rest was just filled.
    let totals = unsafe { totals[..padded].assume_init_ref() };
    let mut dots = [[0; 16]; CHUNK / 16];
    for (dots, totals) in dots.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(totals.as_chunks().0) {
        *dots = simd.sum_totals(totals);
    }
    for ((estimates, gains), dots) in estimates.iter_mut().zip(&gains).zip(&dots) {
        *estimates = simd.store(simd.mul_add(
            simd.to_floats(simd.load_ints(dots)),
            simd.load(gains),
            simd.load(estimates),
        ));
    }
}

/// Adds one line's dot products to each job's total. Line 0 starts the totals.
#[inline(always)]
fn add_line<S: Simd, const PLANES: usize>(
    simd: S,
    plane_bits: [u8; PLANES],
    [line, first_plane]: [usize; 2],
    jobs: &[Job],
    totals: &mut [MaybeUninit<S::Total>],
) {
    for (job, total) in jobs.iter().zip(totals) {
        // SAFETY: `score` checked that the record has this line, and that the weights have these planes.
        let (bytes, weights) =
            unsafe { (&*job.record.add(line), &*job.weights.add(first_plane).cast::<[Line; PLANES]>()) };
        let (bytes, mut partial, mut shift) = (simd.load_line(bytes), simd.no_partial(), 0);
        for (bits, weights) in plane_bits.into_iter().zip(weights) {
            partial = simd.dot_bytes(partial, simd.field(bytes, shift, bits.into()), simd.load_line(weights));
            shift += u32::from(bits);
        }
        // SAFETY: the call for line 0 wrote this total.
        let so_far = if line == 0 { simd.no_total() } else { unsafe { total.assume_init() } };
        total.write(simd.flush_total(so_far, partial));
    }
}

impl Kernels {
    /// Scores `rows` of `records` and offers them to `pool`, calling `kept` for each that enters.
    pub fn offer(
        self,
        book: &Codebook,
        scorer: &mut Scorer,
        records: &[Line],
        rows: &[u32],
        pool: &mut super::Pool,
        hint: &[u32],
    ) {
        assert!(!book.lines.is_empty());
        with_simd!(self, simd => {
            let mut estimates = [[0.0; 16]; CHUNK / 16];
            for rows in rows.chunks(CHUNK) {
                score(simd, book, scorer, records, rows, &mut estimates);
                pool.offer(simd, rows, &estimates, hint);
            }
        })
    }
}
