//! The right answers, by brute force in double precision.

use crate::data::Rows;
use crate::hits::assert_well_formed;
pub use crate::naming::number;
use annfile::{Hit, Metric};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

pub const METRICS: [Metric; 3] = [Metric::L2, Metric::Cosine, Metric::InnerProduct];

#[derive(Clone)]
pub struct Model {
    pub metric: Metric,
    pub rows: Rows,
    pub ids: Vec<u64>,
    row_of_id: HashMap<u64, usize>,
}

fn sum(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())).sum()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    sum(a, b, |a, b| a * b)
}

pub fn length(vector: &[f32]) -> f64 {
    dot(vector, vector).sqrt()
}

impl Model {
    /// Ids are the row numbers.
    pub fn new(rows: Rows, metric: Metric) -> Model {
        Model::with_ids((0..rows.len() as u64).collect(), rows, metric)
    }

    pub fn with_ids(ids: Vec<u64>, rows: Rows, metric: Metric) -> Model {
        Model { metric, rows, row_of_id: ids.iter().copied().zip(0..).collect(), ids }
    }

    pub fn vector(&self, id: u64) -> &[f32] {
        self.rows.row(*self.row_of_id.get(&id).unwrap_or_else(|| panic!("no row has the id {id}")))
    }

    pub fn distance(&self, query: &[f32], row: &[f32]) -> f64 {
        match self.metric {
            Metric::L2 => sum(query, row, |a, b| (a - b) * (a - b)).sqrt(),
            Metric::InnerProduct => -dot(query, row),
            Metric::Cosine => match length(query) * length(row) {
                0.0 => 1.0,
                lengths => 1.0 - dot(query, row) / lengths,
            },
            other => panic!("the model lacks {other}"),
        }
    }

    /// The distance to a row, and how far a sum in single precision may be from it.
    fn measure(&self, query: &[f32], id: u64) -> (f64, f64) {
        let (row, distance) = (self.vector(id), self.distance(query, self.vector(id)));
        let size = match self.metric {
            Metric::L2 => distance,
            Metric::InnerProduct => length(query) * length(row),
            _ => 1.0,
        };
        (distance, size * f64::from(f32::EPSILON) * (3.0 + (query.len() as f64).sqrt() / 2.0))
    }

    /// For each query, its `k` least distances in order.
    pub fn truth(&self, queries: &Rows, k: usize) -> Vec<Vec<f64>> {
        let least = |query: &[f32]| {
            let mut distances: Vec<f64> = self.rows.iter().map(|row| self.distance(query, row)).collect();
            if k < distances.len() {
                distances.select_nth_unstable_by(k, f64::total_cmp);
            }
            let mut least = distances[..k.min(distances.len())].to_vec();
            least.sort_unstable_by(f64::total_cmp);
            least
        };
        queries.values.par_chunks(queries.dim).map(least).collect()
    }

    /// There are as many hits as `k` calls for, and each is another row, at its true distance.
    pub fn assert_true(&self, query: &[f32], hits: &[Hit], k: usize) {
        assert_well_formed(hits, k.min(self.rows.len()));
        let ids: HashSet<u64> = hits.iter().map(|hit| number(&hit.id)).collect();
        assert_eq!(ids.len(), hits.len(), "a row is hit twice: {hits:?}");
        for hit in hits {
            let (distance, rounding) = self.measure(query, number(&hit.id));
            assert!((hit.distance - distance).abs() <= rounding, "{hit:?} is at {distance:e}");
        }
    }

    /// How many of the hits are no farther than `limit`.
    pub fn count_within(&self, query: &[f32], hits: &[Hit], limit: f64) -> usize {
        let measured = hits.iter().map(|hit| self.measure(query, number(&hit.id)));
        measured.filter(|(distance, rounding)| distance - rounding <= limit).count()
    }
}
