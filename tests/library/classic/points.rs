//! Rows of every form, and the distances between them by their definitions.

use crate::data::Random;
use annfile::{Element, Metric, Row, Vectors};

pub const BINARY_METRICS: [Metric; 2] = [Metric::Hamming, Metric::Jaccard];
pub const NUMERIC_METRICS: [Metric; 7] = {
    use Metric::*;
    [L2, Cosine, InnerProduct, L1, Lp(0.5), Lp(3.0), Lp(f32::INFINITY)]
};

/// The values that are not zero, by ascending index.
pub type Point = Vec<(u32, f32)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Floats,
    Packed,
    Bools,
    Sparse,
}

impl Form {
    pub fn element(self) -> Element {
        match self {
            Form::Floats => Element::F32,
            Form::Packed => Element::U8,
            Form::Bools => Element::Bit,
            Form::Sparse => Element::Sparse,
        }
    }

    /// The values that a caller gives for `point`, where `dim` counts bits.
    fn dense(self, dim: usize, point: &Point) -> Vec<f32> {
        let mut values = vec![0.0; dim];
        point.iter().for_each(|&(index, value)| values[index as usize] = value);
        let byte = |bits: &[f32]| bits.iter().fold(0.0, |byte, bit| 2.0 * byte + bit);
        if self == Form::Packed { values.chunks(8).map(byte).collect() } else { values }
    }

    #[track_caller]
    pub fn assert_is(self, row: &Row, point: &Point) {
        let (indices, values) = point.iter().copied().unzip();
        let expected = match self {
            Form::Sparse => (Some(indices), values),
            Form::Packed => (None, self.dense(8 * row.vector.len(), point)),
            _ => (None, self.dense(row.vector.len(), point)),
        };
        assert_eq!((&row.indices, &row.vector), (&expected.0, &expected.1), "row {}", row.id);
    }
}

/// Each metric with each form that it takes.
pub fn every_kind() -> Vec<(Form, Metric)> {
    let numeric = NUMERIC_METRICS.map(|metric| [Form::Floats, Form::Sparse].map(|form| (form, metric)));
    let binary =
        BINARY_METRICS.map(|metric| [Form::Packed, Form::Bools, Form::Sparse].map(|form| (form, metric)));
    [numeric.as_flattened(), binary.as_flattened()].concat()
}

#[derive(Clone)]
pub struct Points {
    pub form: Form,
    /// Counts bits where bytes are packed with them.
    pub dim: usize,
    pub rows: Vec<Point>,
}

impl Points {
    /// Rows with near neighbours, among them empty and equal ones. The values are small multiples of an eighth, so
    /// that sums of them are exact in any order.
    pub fn draw(random: &mut Random, form: Form, rows: usize) -> Points {
        let dim = match form {
            Form::Floats => 19,
            Form::Packed => 104,
            Form::Bools => 45,
            Form::Sparse => 150,
        };
        let value = |value: f32| match form {
            Form::Floats => (8.0 * value).round() / 8.0,
            Form::Sparse => (8.0 * value).round() / 8.0 * f32::from(value.abs() > 1.6),
            _ => f32::from(value > 0.2),
        };
        let (apart, embeddings) =
            (if form == Form::Sparse { 6007 } else { 1 }, random.embeddings(rows, dim, 6));
        let point = |row: &[f32]| {
            (0..).step_by(apart).zip(row.iter().copied().map(value)).filter(|entry| entry.1 != 0.0).collect()
        };
        let mut rows: Vec<Point> = embeddings.iter().map(point).collect();
        for place in (7..rows.len()).step_by(23) {
            rows[place] = if place % 5 == 2 { Vec::new() } else { rows[random.below(place)].clone() };
        }
        Points { form, dim: dim * apart, rows }
    }

    /// Rows, and queries like them.
    pub fn with_queries(seed: u64, form: Form, rows: usize, queries: usize) -> (Points, Points) {
        let all = Points::draw(&mut Random::new(seed), form, queries + rows);
        (all.select(queries..queries + rows), all.select(0..queries))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Points {
        Points { rows: rows.into_iter().map(|row| self.rows[row].clone()).collect(), ..*self }
    }

    /// `change` gets the row, the index and the value.
    pub fn map(&self, change: impl Fn(usize, u32, f32) -> (u32, f32)) -> Points {
        let point =
            |(row, point): (usize, &Point)| point.iter().map(|entry| change(row, entry.0, entry.1)).collect();
        Points { rows: self.rows.iter().enumerate().map(point).collect(), ..*self }
    }

    /// The dimension as a caller counts it.
    pub fn given_dim(&self) -> usize {
        if self.form == Form::Packed { self.dim / 8 } else { self.dim }
    }

    /// Sparse rows come with their entries in descending order.
    pub fn as_vectors<T>(&self, take: impl FnOnce(Vectors) -> T) -> T {
        if self.form == Form::Sparse {
            let entries = self.rows.iter().flat_map(|point| point.iter().rev().copied());
            let ((indices, values), mut starts): ((Vec<_>, Vec<_>), _) = (entries.unzip(), vec![0]);
            self.rows.iter().for_each(|point| starts.push(starts[starts.len() - 1] + point.len() as u64));
            return take(Vectors::sparse(&starts, &indices, &values, self.dim).unwrap());
        }
        let values = self.rows.iter().flat_map(|point| self.form.dense(self.dim, point));
        let bytes: Vec<u8> = match self.form {
            Form::Floats => values.flat_map(f32::to_le_bytes).collect(),
            _ => values.map(|value| value as u8).collect(),
        };
        take(Vectors::from_bytes(&bytes, self.form.element(), self.given_dim()).unwrap())
    }

    /// Codes as another program might make them: the sides of some fixed planes.
    pub fn outside_codes(&self, bytes: usize) -> Vec<u8> {
        let weight =
            |bit: usize, index: u32| ((bit + 1) * (index as usize % 997 + 3).pow(2) % 101) as f32 - 50.0;
        let side =
            |point: &Point, bit| point.iter().map(|entry| weight(bit, entry.0) * entry.1).sum::<f32>() > 0.0;
        let byte = |point, at: usize| {
            (8 * at..8 * at + 8).fold(0, |byte, bit| byte << 1 | u8::from(side(point, bit)))
        };
        self.rows.iter().flat_map(|point| (0..bytes).map(move |at| byte(point, at))).collect()
    }
}

/// The two values at each index that either point has.
fn union<'a>(mut a: &'a [(u32, f32)], mut b: &'a [(u32, f32)]) -> impl Iterator<Item = (f64, f64)> {
    std::iter::from_fn(move || {
        let index = a.first().into_iter().chain(b.first()).map(|entry| entry.0).min()?;
        let take = |point: &mut &[(u32, f32)]| match **point {
            [(first, value), ref rest @ ..] if first == index => {
                *point = rest;
                f64::from(value)
            }
            _ => 0.0,
        };
        Some((take(&mut a), take(&mut b)))
    })
}

/// Rounded to single precision where that holds it.
pub fn distance(metric: Metric, a: &Point, b: &Point) -> f64 {
    let differences = || union(a, b).map(|(a, b)| (a - b).abs());
    let dot = |a, b| union(a, b).map(|(a, b)| a * b).sum::<f64>();
    let unshared = || union(a, b).filter(|&(a, b)| a == 0.0 || b == 0.0).count() as f64;
    let distance = match metric {
        Metric::L2 => differences().map(|apart| apart * apart).sum::<f64>().sqrt(),
        Metric::L1 => differences().sum(),
        Metric::Lp(f32::INFINITY) => differences().fold(0.0, f64::max),
        Metric::Lp(0.5) => differences().map(f64::sqrt).sum::<f64>().powi(2),
        Metric::Lp(3.0) => differences().map(|apart| apart.powi(3)).sum::<f64>().cbrt(),
        Metric::InnerProduct => -dot(a, b),
        Metric::Cosine if a.is_empty() || b.is_empty() => 1.0,
        Metric::Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        Metric::Hamming => unshared(),
        Metric::Jaccard => unshared() / union(a, b).count().max(1) as f64,
        other => panic!("the model lacks {other}"),
    };
    0.0 + if (distance as f32).is_normal() { f64::from(distance as f32) } else { distance }
}

/// How far a hit's distance may be from the model's.
pub fn rounding(metric: Metric, distance: f64) -> f64 {
    match metric {
        Metric::Cosine => 1e-6,
        Metric::Lp(exponent) if exponent.is_finite() => 1e-5 * distance,
        _ => 0.0,
    }
}
