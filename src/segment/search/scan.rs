//! Exact search: every eligible row against every query.
//!
//! For a batch, a matrix product rules out nearly all pairs. The rest get the same distance kernel as any
//! other search, so the hits do not depend on the size of the batch.

use super::product::Product;
use super::{Eligible, Seeker, Work};
use crate::error::Result;
use crate::id::IdRef;
use crate::kernels::{Encoding, Kernels, ROWS_AHEAD};
use crate::segment::Segment;
use crate::storage::{PAGE_BYTES, Part};
use std::ops::Range;

/// With fewer queries, preparing rows for the product costs more than it saves.
const LEAST_BATCH: usize = 8;
/// The same for rows, and preparing the queries.
const LEAST_ROWS: usize = 24;
/// A scan announces this much of the file ahead of itself.
const READ_AHEAD_BYTES: usize = 8 << 20;
/// Without the product, a query's bound is brought up to date after so many rows.
const RUN_ROWS: usize = 32;

pub(super) fn scan_segment<'a>(
    kernels: Kernels,
    segment: &'a Segment,
    eligible: Eligible,
    seekers: &mut [Seeker<'a>],
) -> Result<Work> {
    let id_of = |row, distance: f64| match eligible {
        Eligible::Live(deleted) if deleted.contains(row)? => Ok(None),
        _ if distance.is_finite() => segment.id(row).map(Some),
        _ => Err(segment.not_finite(row)),
    };
    let (encoding, dim) = (segment.descriptor.encoding, segment.descriptor.schema.planned_dim());
    let rows = if let Eligible::Matching(matches) = eligible { matches.len() } else { segment.rows() };
    let mut scanner = Scanner::new(kernels, encoding, dim, rows, seekers);
    match eligible {
        Eligible::Live(_) => scan_all(&mut scanner, segment, seekers, id_of)?,
        Eligible::Matching(matches) => scan_listed(&mut scanner, segment, matches.rows(), seekers, id_of)?,
    }
    Ok(Work { codes_scored: 0, exact_distances: (rows * seekers.len()) as u64 })
}

/// Offers distinct `rows`, whether they are deleted or not.
pub(crate) fn scan_rows<'a>(
    kernels: Kernels,
    segment: &'a Segment,
    rows: &[u32],
    seekers: &mut [Seeker<'a>],
) -> Result<()> {
    let (encoding, dim) = (segment.descriptor.encoding, segment.descriptor.schema.planned_dim());
    let mut scanner = Scanner::new(kernels, encoding, dim, rows.len(), seekers);
    scan_listed(&mut scanner, segment, rows, seekers, |row, _| segment.id(row).map(Some))
}

fn scan_all<'a>(
    scanner: &mut Scanner,
    segment: &Segment,
    seekers: &mut [Seeker<'a>],
    id_of: impl IdOf<'a>,
) -> Result<()> {
    let (rows, stretch_rows) = (segment.rows(), READ_AHEAD_BYTES.div_ceil(segment.row_bytes));
    let mut announced = 0;
    for first in (0..rows).step_by(stretch_rows) {
        let stretch = first..rows.min(first + stretch_rows);
        let phase = segment.pager.begin(&segment.map, Part::Cold);
        if phase.announcing {
            let ahead = first.max(announced)..rows.min(stretch.end + stretch_rows);
            announced = ahead.end;
            segment.map.announce(segment.vector_range(ahead));
        }
        for block in scanner.blocks(stretch.clone()) {
            scanner.scan(seekers, segment.vectors(block.clone())?, block.start, id_of)?;
        }
        // A scan is no run of queries: reading the vectors in whole would gain it nothing.
        let bytes = segment.vector_range(stretch).len();
        phase.end(0, (bytes / PAGE_BYTES) as u64, 20_000 + bytes as u64);
    }
    Ok(())
}

fn scan_listed<'a>(
    scanner: &mut Scanner,
    segment: &Segment,
    rows: &[u32],
    seekers: &mut [Seeker<'a>],
    id_of: impl IdOf<'a>,
) -> Result<()> {
    for stretch in rows.chunks(READ_AHEAD_BYTES.div_ceil(segment.row_bytes.max(PAGE_BYTES))) {
        let mut phase = segment.pager.begin(&segment.map, Part::Cold);
        if phase.announcing {
            stretch.iter().for_each(|&row| segment.want_for_hit(row, &mut phase));
            phase.announce();
        }
        for block in scanner.blocks(0..stretch.len()).map(|block| &stretch[block]) {
            block.iter().try_for_each(|&row| segment.verify_vector(row))?;
            let row_at = |place: usize| (block[place], segment.unverified_vector(block[place]));
            scanner.scan_rows(seekers, block.len(), row_at, id_of)?;
        }
        let (count, row_bytes) = (stretch.len() as u64, segment.row_bytes as u64);
        phase.end(0, count, 20_000 + count * (200 + row_bytes));
    }
    Ok(())
}

/// Gets each hit's row and distance, and gives its id or turns it down.
pub(crate) trait IdOf<'a>: Copy + Fn(u32, f64) -> Result<Option<IdRef<'a>>> {}
impl<'a, F: Copy + Fn(u32, f64) -> Result<Option<IdRef<'a>>>> IdOf<'a> for F {}

pub(crate) struct Scanner {
    kernels: Kernels,
    encoding: Encoding,
    dim: usize,
    product: Option<Product>,
    near: Vec<(usize, f64)>,
}

impl Scanner {
    pub fn new(kernels: Kernels, encoding: Encoding, dim: usize, rows: usize, seekers: &[Seeker]) -> Scanner {
        let product = (seekers.len() >= LEAST_BATCH
            && rows >= LEAST_ROWS
            && Product::serves(encoding, seekers[0].query.metric))
        .then(|| Product::new(kernels, dim, seekers));
        Scanner { kernels, encoding, dim, product, near: Vec::with_capacity(RUN_ROWS) }
    }

    /// The ranges in which to pass `rows`.
    pub fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let size =
            if self.product.is_some() { Product::block_rows(self.dim) } else { (32 << 10) / self.dim + 1 };
        rows.clone().step_by(size).map(move |first| first..rows.end.min(first + size))
    }

    /// Offers one block of rows, from row `first` on.
    pub fn scan<'a>(
        &mut self,
        seekers: &mut [Seeker<'a>],
        block: &[u8],
        first: usize,
        id_of: impl IdOf<'a>,
    ) -> Result<()> {
        if self.encoding == Encoding::Sparse {
            let rows: Vec<_> = (first as u32..).zip(self.encoding.rows(self.dim, block)).collect();
            return self.scan_rows(seekers, rows.len(), |place| rows[place], id_of);
        }
        let row_bytes = self.encoding.row_bytes(self.dim);
        let row_at = |place: usize| ((first + place) as u32, &block[place * row_bytes..][..row_bytes]);
        self.scan_rows(seekers, block.len() / row_bytes, row_at, id_of)
    }

    fn scan_rows<'a, 'v>(
        &mut self,
        seekers: &mut [Seeker<'a>],
        count: usize,
        row_at: impl Fn(usize) -> (u32, &'v [u8]),
        id_of: impl IdOf<'a>,
    ) -> Result<()> {
        let (kernels, encoding) = (self.kernels, self.encoding);
        let offer = |seeker: &mut Seeker<'a>, row: u32, distance: f64| {
            if (distance <= seeker.nearest.bound() || !distance.is_finite())
                && !seeker.hidden.contains(&row)
                && let Some(id) = id_of(row, distance)?
            {
                seeker.nearest.push(id, row, distance);
            }
            Ok(())
        };
        let Some(product) = &mut self.product else {
            let mut vectors: [&[u8]; RUN_ROWS + ROWS_AHEAD] = [&[]; _];
            for first in (0..count).step_by(RUN_ROWS) {
                let vectors = &mut vectors[..(count - first).min(RUN_ROWS + ROWS_AHEAD)];
                (first..).zip(&mut *vectors).for_each(|(place, vector)| *vector = row_at(place).1);
                for seeker in &mut *seekers {
                    let (run, bound) = ((&*vectors, vectors.len().min(RUN_ROWS)), seeker.nearest.bound());
                    kernels.distances_within(&seeker.query, encoding, run, bound, &mut self.near);
                    for &(place, distance) in &self.near {
                        offer(seeker, row_at(first + place).0, distance)?;
                    }
                }
            }
            return Ok(());
        };
        product.load(encoding, (0..count).map(|place| row_at(place).1));
        product.scan(seekers, |seeker, places| {
            let places = &places[..places.partition_point(|&place| (place as usize) < count)];
            let upcoming = places.iter().skip(1).chain(places.last());
            places.iter().zip(upcoming).try_for_each(|(&place, &next)| {
                let ((row, vector), (_, upcoming)) = (row_at(place as usize), row_at(next as usize));
                offer(seeker, row, kernels.distance(&seeker.query, encoding, vector, upcoming))
            })
        })
    }
}
