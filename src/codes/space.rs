//! The centred and scaled space in which an index works, and the way there from the input's bytes.

use crate::error::Result;
use crate::kernels::{Encoding, ExactQuery, Kernels, Plane, as_values, as_values_mut, planes_for};
use crate::metric::Metric;
use crate::storage::Spool;
use crate::vectors::Element;
use rayon::prelude::*;
use std::borrow::Cow;
use zerocopy::IntoBytes;

/// Rows of floats, each padded with zeros to whole planes.
#[derive(Clone)]
pub(crate) struct Rows {
    pub planes: usize,
    pub values: Vec<Plane>,
}

impl Rows {
    pub fn zeros(rows: usize, planes: usize) -> Rows {
        Rows { planes, values: vec![Plane::default(); rows * planes] }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.planes
    }

    pub fn row(&self, row: usize) -> &[Plane] {
        &self.values[row * self.planes..][..self.planes]
    }

    pub fn iter(&self) -> std::slice::Chunks<'_, Plane> {
        self.values.chunks(self.planes)
    }

    pub fn iter_mut(&mut self) -> std::slice::ChunksMut<'_, Plane> {
        self.values.chunks_mut(self.planes)
    }

    pub fn push(&mut self, row: &[Plane]) {
        self.values.extend_from_slice(row);
    }
}

/// The input of a build.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub kernels: Kernels,
    pub spool: &'a Spool,
    pub encoding: Encoding,
    pub dim: usize,
}

impl Source<'_> {
    /// How many rows make a task that is worth handing to a thread, yet stays in its cache.
    pub fn task_rows(&self) -> usize {
        ((1 << 16) / self.dim).clamp(16, 512).next_multiple_of(16)
    }

    /// The bytes of the named rows.
    pub fn gather(&self, rows: &[u32]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; rows.len() * self.spool.row_bytes()];
        self.spool.gather(rows, &mut bytes)?;
        Ok(bytes)
    }

    /// The named rows as floats.
    pub fn load(&self, rows: &[u32]) -> Result<Rows> {
        let mut loaded = Rows::zeros(rows.len(), planes_for(self.dim));
        let tasks = loaded
            .values
            .par_chunks_mut(self.task_rows() * loaded.planes)
            .zip(rows.par_chunks(self.task_rows()));
        tasks.try_for_each(|(out, rows)| self.gather(rows).map(|bytes| self.decode_into(&bytes, out)))?;
        Ok(loaded)
    }

    pub fn decode(&self, bytes: &[u8]) -> Rows {
        let mut rows = Rows::zeros(bytes.len() / self.encoding.row_bytes(self.dim), planes_for(self.dim));
        self.decode_into(bytes, &mut rows.values);
        rows
    }

    fn decode_into(&self, bytes: &[u8], out: &mut [Plane]) {
        for (bytes, row) in
            bytes.chunks(self.encoding.row_bytes(self.dim)).zip(out.chunks_mut(planes_for(self.dim)))
        {
            self.kernels.decode(self.encoding, bytes, &mut as_values_mut(row)[..self.dim]);
        }
    }
}

/// Maps a vector `x` to `(x * factor - mean) * scale`, where squared Euclidean distance stands in for
/// the metric. For the cosine the factor gives unit length. For the inner product, distances are later
/// lowered by the row's squared length, and queries get a typical row's length. Other metrics borrow the
/// [geometry](Space::geometry) of one of these, and reranking makes up for the difference.
#[derive(Clone)]
pub(crate) struct Space<'a> {
    pub metric: Metric,
    pub mean: Cow<'a, [Plane]>,
    pub scale: f32,
    /// For a Minkowski distance this is instead the usual ratio of the Euclidean distance to it.
    pub query_length: f64,
}

impl Space<'_> {
    pub fn fit(kernels: Kernels, metric: Metric, sample: &Rows) -> Space<'static> {
        let mut space = Space {
            metric,
            mean: vec![Plane::default(); sample.planes].into(),
            scale: 1.0,
            query_length: 1.0,
        };
        // First bring the sample to a size whose squares cannot overflow or vanish.
        let length = typical(sample.iter().map(|row| kernels.squared_norm(as_values(row)).sqrt()));
        if space.geometry() != Metric::Cosine {
            (space.scale, space.query_length) = (power_of_two_near(1.0 / length), length);
        }
        let mut scaled = Rows::zeros(0, sample.planes);
        sample.iter().take((4 << 20) / 256 / sample.planes).for_each(|row| scaled.push(row));
        space.place_rows(kernels, &mut scaled);
        let mut mean = robust_mean(kernels, &scaled.iter().map(|row| (row, 1.0)).collect::<Vec<_>>());
        let spread = typical(scaled.iter().map(|row| f64::from(kernels.squared_distance(row, &mean)).sqrt()));
        as_values_mut(&mut mean)
            .iter_mut()
            .for_each(|value| *value = (*value / space.scale).clamp(f32::MIN, f32::MAX));
        space.mean = mean.into();
        if space.geometry() != Metric::Cosine {
            space.scale = power_of_two_near(f64::from(space.scale) / spread);
        }
        if matches!(metric, Metric::L1 | Metric::Lp(_)) {
            space.query_length = euclidean_ratio(kernels, metric, sample);
        }
        space
    }

    /// The metric that the codes estimate.
    #[inline]
    pub fn geometry(&self) -> Metric {
        match self.metric {
            Metric::L1 | Metric::Lp(_) | Metric::Hamming => Metric::L2,
            Metric::Jaccard => Metric::Cosine,
            own => own,
        }
    }

    /// Places each row, and returns the squared lengths that they had.
    pub fn place_rows(&self, kernels: Kernels, rows: &mut Rows) -> Vec<f64> {
        let place = |row: &mut [Plane]| {
            let squared_norm = kernels.squared_norm(as_values(row));
            let factor =
                if self.geometry() == Metric::Cosine { self.query_factor(squared_norm) } else { 1.0 };
            self.place(kernels, row, factor);
            squared_norm
        };
        rows.iter_mut().map(place).collect()
    }

    pub fn place_query(&self, kernels: Kernels, query: &mut [Plane], squared_norm: f64) {
        self.place(kernels, query, self.query_factor(squared_norm));
    }

    fn place(&self, kernels: Kernels, row: &mut [Plane], factor: f64) {
        if (factor as f32).is_normal() {
            return kernels.centre(row, factor as f32, &self.mean, self.scale);
        }
        as_values_mut(row).iter_mut().for_each(|value| *value = (f64::from(*value) * factor) as f32);
        kernels.centre(row, 1.0, &self.mean, self.scale);
    }

    fn query_factor(&self, squared_norm: f64) -> f64 {
        if self.geometry() == Metric::L2 || squared_norm == 0.0 {
            1.0
        } else {
            self.query_length / squared_norm.sqrt()
        }
    }

    /// What to add to a row's squared distances, given the squared length that it had.
    pub fn row_offset(&self, squared_norm: f64) -> f32 {
        match self.geometry() {
            Metric::InnerProduct => {
                let offset = (self.query_length.powi(2) - squared_norm) * f64::from(self.scale).powi(2);
                offset.clamp(-1e30, 1e30) as f32
            }
            // A zero row lies at squared distance 1 from every query, but is as far as a perpendicular one.
            Metric::Cosine if squared_norm == 0.0 => 1.0,
            _ => 0.0,
        }
    }

    /// The same for the mean of some placed rows.
    pub fn centre_offset(&self, centre: &[Plane]) -> f32 {
        if self.metric != Metric::InnerProduct {
            return 0.0;
        }
        let original = as_values(centre).iter().zip(as_values(&self.mean));
        self.row_offset(
            original
                .map(|(&value, &mean)| (f64::from(value) / f64::from(self.scale) + f64::from(mean)).powi(2))
                .sum(),
        )
    }

    /// An exact distance in the unit of the estimates.
    pub fn as_estimate(&self, distance: f64, query_squared_norm: f64) -> f64 {
        let scale = f64::from(self.scale);
        match self.metric {
            Metric::L2 => (distance * scale).powi(2),
            Metric::Cosine => 2.0 * distance,
            Metric::L1 | Metric::Lp(_) => (distance * self.query_length * scale).powi(2),
            Metric::Hamming => distance * scale * scale,
            // This is exact for two sets of one size.
            Metric::Jaccard => 2.0 * distance / (2.0 - distance.min(1.0)),
            Metric::InnerProduct => {
                2.0 * (distance * self.query_factor(query_squared_norm) + self.query_length.powi(2))
                    * scale
                    * scale
            }
        }
    }
}

/// The usual ratio of the Euclidean distance to `metric` between near rows.
fn euclidean_ratio(kernels: Kernels, metric: Metric, sample: &Rows) -> f64 {
    let ratio = |row: &[Plane]| {
        let [own, euclidean] =
            [metric, Metric::L2].map(|metric| ExactQuery::new(kernels, as_values(row), metric));
        let distance = |query, other: &[Plane]| {
            kernels.distance(query, Encoding::Plain(Element::F32), other.as_bytes(), &[])
        };
        let others = sample
            .iter()
            .take(1024)
            .map(|other| (distance(&euclidean, other), other))
            .filter(|other| other.0 > 0.0);
        others.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(apart, other)| apart / distance(&own, other))
    };
    typical(sample.iter().take(64).map(ratio))
}

/// The median of the positive values, or 1.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.filter(|&value| value > 0.0).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(1.0)
}

fn power_of_two_near(value: f64) -> f32 {
    f32::from_bits((value.clamp(1e-37, 1e37) as f32).to_bits() & 0x7f80_0000)
}

/// The weighted mean of some rows, leaving out any that lie very far from the rest.
pub(crate) fn robust_mean(kernels: Kernels, rows: &[(&[Plane], f32)]) -> Vec<Plane> {
    const FAR_SQUARED: f64 = 400.0;
    let mut kept = rows.to_vec();
    loop {
        let total: f32 = kept.iter().map(|(_, weight)| weight).sum();
        let mut mean = vec![Plane::default(); rows[0].0.len()];
        kept.iter().for_each(|&(row, weight)| kernels.add_scaled(&mut mean, row, weight / total));
        let distance = |row| f64::from(kernels.squared_distance(row, &mean));
        let (limit, before) = (FAR_SQUARED * typical(kept.iter().map(|&(row, _)| distance(row))), kept.len());
        kept.retain(|&(row, _)| distance(row) <= limit);
        if kept.len() == before || 2 * kept.len() <= rows.len() {
            return mean;
        }
    }
}
