//! Ruling out nearly all pairs of a batch's queries and a block of rows, by a rounded matrix product.
//!
//! It works on `|x|^2 - 2 q.x + |q|^2`, with rows and queries moved so that this gives the metric, and it
//! leaves room for all its rounding. So it never rules out a hit.

use super::Seeker;
use crate::error::Result;
use crate::kernels::{
    Encoding, Kernels, PRODUCT_QUERIES, Panel, Plane, ShortVectors, as_values, as_values_mut, planes_for,
    prefetch_all, product_tolerance,
};
use crate::metric::Metric;

pub(super) struct Product {
    frame: Frame,
    queries: ShortVectors,
    limits: Vec<Limit>,
    panel: Panel,
    biases: Vec<[f32; 16]>,
    /// Whether no bias is NaN. Such a row is selected between any bounds, and so would be twice.
    are_all_trusted: bool,
    /// Where the rows seek too: what their own bounds are to a [`Limit`].
    row_bounds: Vec<[f32; 16]>,
    keys: [Vec<[f32; 16]>; PRODUCT_QUERIES],
    selected: Vec<u32>,
}

/// A query's largest key for a hit is its bound, squared for the Euclidean distance, times `gain`, less `term`.
struct Limit {
    gain: f64,
    term: f64,
}

struct Frame {
    kernels: Kernels,
    metric: Metric,
    dim: usize,
    /// For the Euclidean distance: near the queries, so that little cancels. Else zero.
    origin: Vec<Plane>,
    /// A bound on the rounding error, as a share of `|x|^2 + |q|^2`.
    tolerance: f64,
    /// The vector that is being placed.
    vector: Vec<Plane>,
}

impl Frame {
    fn values(&mut self) -> &mut [f32] {
        &mut as_values_mut(&mut self.vector)[..self.dim]
    }

    /// Moves a row, and returns what it adds to `-2 q.x`, less its share of the rounding error.
    /// That is NaN where the product could not be trusted with the row.
    fn place_row(&mut self) -> f64 {
        match self.metric {
            Metric::L2 => self.centre() * (1.0 - self.tolerance),
            Metric::Cosine => self.normalise(self.squared_norm()) * (1.0 - self.tolerance),
            _ => self.trusted(self.squared_norm()).sqrt() * -2.0 * self.tolerance,
        }
    }

    /// Moves a query likewise.
    fn place_query(&mut self, squared_norm: f64) -> Limit {
        match self.metric {
            Metric::L2 => Limit { gain: 1.0, term: self.centre() * (1.0 - self.tolerance) },
            Metric::Cosine => {
                Limit { gain: 2.0, term: self.normalise(squared_norm) * (1.0 - self.tolerance) }
            }
            _ => Limit { gain: 2.0 * self.normalise(squared_norm) / squared_norm.sqrt(), term: 0.0 },
        }
    }

    /// Returns the new squared length.
    fn centre(&mut self) -> f64 {
        self.kernels.add_scaled(&mut self.vector, &self.origin, -1.0);
        self.trusted(self.squared_norm())
    }

    /// Returns 1 even for a zero vector, which is as far as a perpendicular one of unit length.
    fn normalise(&mut self, squared_norm: f64) -> f64 {
        let length = self.trusted(squared_norm).sqrt();
        if length > 0.0 {
            self.kernels.centre(&mut self.vector, length.recip() as f32, &self.origin, 1.0);
        }
        if length.is_nan() { length } else { 1.0 }
    }

    /// NaN, with the vector cleared, where single precision cannot hold its squares.
    fn trusted(&mut self, squared_norm: f64) -> f64 {
        if (1e-25..1e35).contains(&squared_norm) || squared_norm == 0.0 {
            return squared_norm;
        }
        self.vector.fill(Plane::default());
        f64::NAN
    }

    fn squared_norm(&self) -> f64 {
        self.kernels.squared_norm(as_values(&self.vector))
    }
}

impl Product {
    pub fn serves(encoding: Encoding, metric: Metric) -> bool {
        encoding.has_numbers() && metric.is_quadratic()
    }

    /// So many rounded rows stay in the second-level cache.
    pub fn block_rows(dim: usize) -> usize {
        ((128 << 10) / dim).clamp(64, 1024).next_multiple_of(32)
    }

    pub fn new(kernels: Kernels, dim: usize, seekers: &[Seeker]) -> Product {
        let (metric, zeros) = (seekers[0].query.metric, vec![Plane::default(); planes_for(dim)]);
        let mut frame = Frame {
            kernels,
            metric,
            dim,
            origin: zeros.clone(),
            tolerance: product_tolerance(dim),
            vector: zeros,
        };
        if metric == Metric::L2 {
            for (column, middle) in as_values_mut(&mut frame.origin)[..dim].iter_mut().enumerate() {
                let mut values: [f32; 7] =
                    std::array::from_fn(|at| seekers[at * seekers.len() / 7].query.values[column]);
                *middle = *values.select_nth_unstable_by(3, f32::total_cmp).1;
            }
        }
        let mut queries = ShortVectors::with_capacity(seekers.len(), planes_for(dim));
        let place = |Seeker { query, .. }: &Seeker| {
            frame.values().copy_from_slice(query.values);
            let limit = frame.place_query(query.squared_norm);
            queries.push(kernels, &frame.vector);
            limit
        };
        let limits = seekers.iter().map(place).collect();
        Product {
            frame,
            queries,
            limits,
            panel: Panel::default(),
            biases: Vec::new(),
            are_all_trusted: true,
            row_bounds: Vec::new(),
            keys: Default::default(),
            selected: Vec::new(),
        }
    }

    /// Takes the next block of rows.
    pub fn load<'v>(&mut self, encoding: Encoding, vectors: impl ExactSizeIterator<Item = &'v [u8]> + Clone) {
        let (kernels, frame) = (self.frame.kernels, &mut self.frame);
        self.panel.resize(vectors.len(), frame.dim);
        self.biases.clear();
        self.biases.resize(vectors.len().div_ceil(16), [f32::MAX; 16]);
        let mut upcoming = vectors.clone().skip(2);
        for (place, bytes) in vectors.enumerate() {
            upcoming.next().into_iter().for_each(prefetch_all);
            kernels.decode(encoding, bytes, frame.values());
            self.biases[place / 16][place % 16] = frame.place_row() as f32;
            self.panel.set(kernels, place, &frame.vector);
        }
        self.are_all_trusted = !self.biases.as_flattened().iter().any(|bias| bias.is_nan());
    }

    /// Keeps the next scan from ruling out a pair that is within the loaded row's own bound.
    pub fn mirror(&mut self, bounds: impl Iterator<Item = f64>) {
        self.row_bounds.resize(self.biases.len(), [0.0; 16]);
        for (own, bound) in self.row_bounds.as_flattened_mut().iter_mut().zip(bounds) {
            *own = (scaled(self.frame.metric, bound) as f32).next_up();
        }
    }

    /// Calls `offer` with the places of the rows that each seeker cannot rule out. They may lie past the block's end.
    pub fn scan<'a>(
        &mut self,
        seekers: &mut [Seeker<'a>],
        mut offer: impl FnMut(&mut Seeker<'a>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let Frame { kernels, metric, .. } = self.frame;
        for (first, seekers) in (0..).step_by(PRODUCT_QUERIES).zip(seekers.chunks_mut(PRODUCT_QUERIES)) {
            kernels.product_keys((&self.queries, first), &self.panel, &self.biases, &mut self.keys);
            for ((seeker, keys), Limit { gain, term }) in
                seekers.iter_mut().zip(&mut self.keys).zip(&self.limits[first..])
            {
                let own_bound = scaled(metric, seeker.nearest.bound());
                if !self.row_bounds.is_empty() {
                    // The seeker's bound may dwarf a short row's product, whose tolerance then misses its rounding.
                    let least_bound = own_bound - own_bound.abs() * 8.0 * f64::from(f32::EPSILON);
                    kernels.lower_keys(keys, &self.row_bounds, least_bound as f32, *gain as f32);
                }
                let mut offer_between = |seeker: &mut Seeker<'a>, bounds| {
                    self.selected.clear();
                    kernels.select(keys, bounds, &mut self.selected);
                    offer(seeker, &self.selected)
                };
                // A seeker without a bound first gets the most likely rows, which give it a tight one.
                let mut floor = f32::NAN;
                if seeker.nearest.bound() == f64::INFINITY
                    && self.are_all_trusted
                    && self.row_bounds.is_empty()
                    && let Some(key) = kernels.some_least_key(keys, seeker.nearest.k())
                {
                    floor = key;
                    offer_between(seeker, [f32::NAN, floor])?;
                    seeker.nearest.tighten();
                }
                let limit = scaled(metric, seeker.nearest.bound()) * gain - term;
                offer_between(seeker, [floor, limit as f32])?;
            }
        }
        Ok(())
    }
}

/// A bound in the unit of the keys, but for a query's gain.
fn scaled(metric: Metric, bound: f64) -> f64 {
    if metric == Metric::L2 { bound * bound } else { bound }
}
