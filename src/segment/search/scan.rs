//! Exact search: every row against every query.
//!
//! For a batch, a matrix product rules out nearly all pairs, with room for its rounding. The rest get
//! the same distance kernel as any other search, so the hits do not depend on the size of the batch.

use super::{Eligible, Seeker, Work};
use crate::error::Result;
use crate::id::IdRef;
use crate::kernels::{Encoding, ExactQuery, Kernels};
use crate::metric::Metric;
use crate::segment::Segment;
use crate::storage::{PAGE_BYTES, Part};
use ndarray::{Array2, ArrayViewMut1, Axis, s};
use std::ops::Range;

/// With fewer queries, preparing rows for the product costs more than it saves.
const LEAST_BATCH: usize = 8;
/// The same for rows, and preparing the queries.
const LEAST_ROWS: usize = 24;
/// Queries in one product.
const TILE: usize = 256;
/// A scan announces this much of the file ahead of itself.
const READ_AHEAD_BYTES: usize = 8 << 20;

pub(super) fn scan_segment<'a>(
    kernels: Kernels,
    segment: &'a Segment,
    eligible: Eligible,
    seekers: &mut [Seeker<'a>],
) -> Result<Work> {
    let (rows, stretch_rows) = (segment.rows(), READ_AHEAD_BYTES / segment.row_bytes);
    let mut scanner =
        Scanner::new(kernels, segment.descriptor.encoding, segment.descriptor.schema.dim, rows, seekers);
    let id_of = |row, distance: f64| match eligible.contains(row)? {
        false => Ok(None),
        true if distance.is_finite() => segment.id(row).map(Some),
        true => Err(segment.not_finite(row)),
    };
    let (mut announced, mut pages) = (0, Vec::new());
    for first in (0..rows).step_by(stretch_rows) {
        let stretch = first..rows.min(first + stretch_rows);
        let phase = segment.pager.begin(&segment.map, Part::Cold, &mut pages);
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
    Ok(Work { codes_scored: 0, exact_distances: (rows * seekers.len()) as u64 })
}

pub(crate) struct Scanner {
    kernels: Kernels,
    encoding: Encoding,
    dim: usize,
    product: Option<Product>,
}

impl Scanner {
    pub fn new(kernels: Kernels, encoding: Encoding, dim: usize, rows: usize, seekers: &[Seeker]) -> Scanner {
        let product =
            (seekers.len() >= LEAST_BATCH && rows >= LEAST_ROWS).then(|| Product::new(kernels, dim, seekers));
        Scanner { kernels, encoding, dim, product }
    }

    /// The ranges in which to pass `rows`.
    pub fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let size =
            if self.product.is_some() { Product::block_rows(self.dim) } else { (32 << 10) / self.dim + 1 };
        rows.clone().step_by(size).map(move |first| first..rows.end.min(first + size))
    }

    /// Offers one block of rows, from row `first` on. `id_of` gets each hit's row and distance, and may turn it down.
    pub fn scan<'a>(
        &mut self,
        seekers: &mut [Seeker<'a>],
        block: &[u8],
        first: usize,
        id_of: impl Fn(u32, f64) -> Result<Option<IdRef<'a>>>,
    ) -> Result<()> {
        let (kernels, encoding, row_bytes) = (self.kernels, self.encoding, self.encoding.row_bytes(self.dim));
        let offer = |seeker: &mut Seeker<'a>, place: usize| {
            let (row, vector) = ((first + place) as u32, &block[place * row_bytes..][..row_bytes]);
            let distance = kernels.distance(&seeker.query, encoding, vector, vector);
            if (distance <= seeker.nearest.bound() || !distance.is_finite())
                && !seeker.hidden.contains(&row)
                && let Some(id) = id_of(row, distance)?
            {
                seeker.nearest.push(id, row, distance);
            }
            Ok(())
        };
        match &mut self.product {
            Some(product) => product.scan(encoding, seekers, block, offer),
            None => seekers.iter_mut().try_for_each(|seeker| {
                (0..block.len() / row_bytes).try_for_each(|place| offer(seeker, place))
            }),
        }
    }
}

/// Rules out pairs by `|x|^2 - 2 q.x + |q|^2`, with rows and queries moved so that this gives the metric.
struct Product {
    frame: Frame,
    queries: Array2<f32>,
    query_norms: Vec<f64>,
    rows: Array2<f32>,
    biases: Vec<f32>,
    dots: Array2<f32>,
    selected: Vec<u32>,
}

struct Frame {
    kernels: Kernels,
    metric: Metric,
    /// Near the queries, so that little cancels.
    origin: Vec<f32>,
    /// A bound on the rounding error, as a share of `|x|^2 + |q|^2`.
    tolerance: f64,
}

impl Frame {
    /// Moves a vector, and returns its squared length: NaN where the product could not be trusted with it.
    fn place(&self, mut vector: ArrayViewMut1<f32>) -> f64 {
        let values = vector.as_slice_mut().expect("rows are contiguous");
        match self.metric {
            Metric::L2 => values.iter_mut().zip(&self.origin).for_each(|(value, origin)| *value -= origin),
            Metric::Cosine => match self.kernels.squared_norm(values) {
                // A zero vector is as far as a perpendicular one of unit length.
                0.0 => return 1.0,
                squared_norm => {
                    let factor = squared_norm.sqrt().recip() as f32;
                    values.iter_mut().for_each(|value| *value *= factor);
                }
            },
            Metric::InnerProduct => {}
        }
        let is_safe =
            |norm: &f64| (1e-25..1e35).contains(norm) || (*norm == 0.0 && self.metric != Metric::Cosine);
        Some(self.kernels.squared_norm(values)).filter(is_safe).unwrap_or(f64::NAN)
    }

    /// What a vector of this squared length adds to `-2 q.x`, less its share of the rounding error.
    fn term(&self, squared_norm: f64) -> f64 {
        squared_norm * (if self.metric == Metric::InnerProduct { 0.0 } else { 1.0 } - self.tolerance)
    }
}

impl Product {
    fn block_rows(dim: usize) -> usize {
        ((256 << 10) / dim).clamp(64, 512).next_multiple_of(16)
    }

    fn new(kernels: Kernels, dim: usize, seekers: &[Seeker]) -> Product {
        let ExactQuery { metric, .. } = seekers[0].query;
        let middle = |column: usize| {
            let mut values: [f32; 7] =
                std::array::from_fn(|at| seekers[at * seekers.len() / 7].query.values[column]);
            *values.select_nth_unstable_by(3, f32::total_cmp).1
        };
        let tolerance = (dim + 32) as f64 * f64::from(f32::EPSILON);
        let frame = Frame { kernels, metric, origin: (0..dim).map(middle).collect(), tolerance };
        let mut queries = Array2::from_shape_fn((seekers.len(), dim), |(seeker, column)| {
            seekers[seeker].query.values[column]
        });
        let query_norms = queries.rows_mut().into_iter().map(|query| frame.place(query)).collect();
        let block_rows = Self::block_rows(dim);
        let (rows, dots) =
            (Array2::zeros((block_rows, dim)), Array2::zeros((TILE.min(seekers.len()), block_rows)));
        Product {
            frame,
            queries,
            query_norms,
            rows,
            biases: vec![0.0; block_rows],
            dots,
            selected: Vec::new(),
        }
    }

    fn scan<'a>(
        &mut self,
        encoding: Encoding,
        seekers: &mut [Seeker<'a>],
        block: &[u8],
        offer: impl Fn(&mut Seeker<'a>, usize) -> Result<()>,
    ) -> Result<()> {
        let (frame, vectors) = (&self.frame, block.chunks(encoding.row_bytes(self.rows.ncols())));
        let count = vectors.len();
        for ((bytes, mut row), bias) in vectors.zip(self.rows.rows_mut()).zip(&mut self.biases) {
            frame.kernels.decode(encoding, bytes, row.as_slice_mut().expect("rows are contiguous"));
            *bias = frame.term(frame.place(row)) as f32;
        }
        let tiles = self
            .queries
            .axis_chunks_iter(Axis(0), TILE)
            .zip(seekers.chunks_mut(TILE))
            .zip(self.query_norms.chunks(TILE));
        for ((queries, seekers), norms) in tiles {
            let mut dots = self.dots.slice_mut(s![..seekers.len(), ..count]);
            ndarray::linalg::general_mat_mul(
                1.0,
                &queries,
                &self.rows.slice(s![..count, ..]).t(),
                0.0,
                &mut dots,
            );
            for ((seeker, &norm), dots) in seekers.iter_mut().zip(norms).zip(self.dots.rows()) {
                let bound = seeker.nearest.bound();
                let limit =
                    if frame.metric == Metric::L2 { bound * bound } else { 2.0 * bound } - frame.term(norm);
                let dots = &dots.to_slice().expect("rows are contiguous")[..count.next_multiple_of(16)];
                self.selected.clear();
                frame.kernels.select(dots, -2.0, &self.biases, limit as f32, &mut self.selected);
                let places = self.selected.iter().map(|&place| place as usize);
                places.take_while(|&place| place < count).try_for_each(|place| offer(seeker, place))?;
            }
        }
        Ok(())
    }
}
