//! Seeded test data.

use annfile::{Element, Vectors, bf16, f16};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

pub const ELEMENTS: [Element; 5] = [Element::F32, Element::F16, Element::Bf16, Element::U8, Element::I8];

#[derive(Clone)]
pub struct Rows {
    pub dim: usize,
    pub values: Vec<f32>,
}

impl Rows {
    /// `value` gets the row and the column.
    pub fn from_fn(rows: usize, dim: usize, mut value: impl FnMut(usize, usize) -> f32) -> Rows {
        Rows { dim, values: (0..rows * dim).map(|at| value(at / dim, at % dim)).collect() }
    }

    pub fn map(&self, mut change: impl FnMut(usize, usize, f32) -> f32) -> Rows {
        Rows::from_fn(self.len(), self.dim, |row, column| change(row, column, self.row(row)[column]))
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.dim..][..self.dim]
    }

    pub fn iter(&self) -> std::slice::Chunks<'_, f32> {
        self.values.chunks(self.dim)
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Rows {
        Rows { dim: self.dim, values: rows.into_iter().flat_map(|row| self.row(row)).copied().collect() }
    }

    /// Sets the last `count` rows apart, as queries that resemble the data but are not in it.
    pub fn hold_out(mut self, count: usize) -> (Rows, Rows) {
        let queries = Rows { dim: self.dim, values: self.values.split_off((self.len() - count) * self.dim) };
        (self, queries)
    }

    pub fn vectors(&self) -> Vectors<'_> {
        Vectors::new(&self.values, self.dim).unwrap()
    }

    /// Brings values of about unit size into the range of `element`, and rounds them to it.
    pub fn fitted_to(&self, element: Element) -> Rows {
        self.map(|_, _, value| match element {
            Element::F16 => f16::from_f32(value).to_f32(),
            Element::Bf16 => bf16::from_f32(value).to_f32(),
            Element::U8 => f32::from((40.0 * value + 128.0) as u8),
            Element::I8 => f32::from((40.0 * value) as i8),
            _ => value,
        })
    }

    /// The values as `element`, which must hold them exactly.
    pub fn bytes(&self, element: Element) -> Vec<u8> {
        let values = self.values.iter().copied();
        match element {
            Element::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
            Element::Bf16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
            Element::U8 | Element::I8 => values.map(|value| value as i16 as u8).collect(),
            _ => values.flat_map(f32::to_le_bytes).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Random {
        println!("seed {seed}");
        Random(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Above 0, and at most 1.
    pub fn unit(&mut self) -> f32 {
        ((self.bits() >> 40) + 1) as f32 / (1 << 24) as f32
    }

    pub fn normal(&mut self) -> f32 {
        (-2.0 * self.unit().ln()).sqrt() * (std::f32::consts::TAU * self.unit()).cos()
    }

    /// Ids from the whole range, which no small change turns into each other.
    pub fn ids(&mut self, count: usize) -> Vec<u64> {
        (0..count).map(|_| self.bits()).collect()
    }

    /// Independent values: the hardest data for its dimension.
    pub fn normal_rows(&mut self, rows: usize, dim: usize) -> Rows {
        Rows::from_fn(rows, dim, |_, _| self.normal())
    }

    /// Like real embeddings, these lie near a space of only `freedom` dimensions.
    pub fn embeddings(&mut self, rows: usize, dim: usize, freedom: usize) -> Rows {
        let directions = self.normal_rows(dim, freedom);
        self.along(&directions, rows)
    }

    /// Embeddings whose space is given, with one row of `directions` for each column.
    pub fn along(&mut self, directions: &Rows, rows: usize) -> Rows {
        let (places, norm) = (self.normal_rows(rows, directions.dim), (directions.dim as f32).sqrt());
        Rows::from_fn(rows, directions.len(), |row, column| {
            let value: f32 = places.row(row).iter().zip(directions.row(column)).map(|(a, b)| a * b).sum();
            value / norm + 0.1 * (self.unit() - 0.5)
        })
    }

    /// Rows that take turns among `centres`, each at a normal distance of `spread` in every column.
    pub fn around(&mut self, centres: &Rows, rows: usize, spread: f32) -> Rows {
        Rows::from_fn(rows, centres.dim, |row, column| {
            centres.row(row % centres.len())[column] + spread * self.normal()
        })
    }
}
