//! Rows and options that between them give a file every kind of row and of section. The fuzz seeds use this too.

use annfile::{Batch, Builder, Element, Graph, Method, Metric, Projection, Quantizer, Vectors};
use std::path::Path;

/// Column `c` of a sparse row has the index `c` times this.
pub const INDEX_STEP: u32 = 100_003;
pub const GIVEN_CODE_BYTES: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub name: &'static str,
    pub element: Element,
    pub metric: Metric,
    pub method: Method,
}

const DEFAULT: Method = Method {
    projection: None,
    quantizer: None,
    bits: None,
    tables: None,
    given_code_bytes: None,
    graph: None,
    degree: None,
    max_hamming: None,
    rounds: None,
    column_bits: None,
    alpha: None,
    beta: None,
};

pub const AKNN: Recipe = Recipe::new("pcah-aknn", Element::F32, Metric::L2).with(Method {
    projection: Some(Projection::Pcah),
    bits: Some(6),
    tables: Some(2),
    graph: Some(Graph::Aknn),
    degree: Some(5),
    rounds: Some(3),
    ..DEFAULT
});
pub const VBQ: Recipe = Recipe::new("vbq", Element::F32, Metric::L1).with(Method {
    projection: Some(Projection::Lsh),
    quantizer: Some(Quantizer::Vbq),
    bits: Some(16),
    beta: Some(1.0),
    graph: Some(Graph::None),
    ..DEFAULT
});
pub const GIVEN: Recipe = Recipe::new("given-codes", Element::F32, Metric::Lp(3.0)).with(Method {
    given_code_bytes: Some(GIVEN_CODE_BYTES),
    tables: Some(2),
    graph: Some(Graph::Fast),
    degree: Some(5),
    ..DEFAULT
});
pub const PACKED: Recipe = Recipe::new("packed-bits", Element::U8, Metric::Hamming);
pub const BOOLS: Recipe = Recipe::new("bools", Element::Bit, Metric::Jaccard);
pub const SPARSE: Recipe = Recipe::new("sparse", Element::Sparse, Metric::Cosine);
pub const SETS: Recipe = Recipe::new("minhash", Element::Sparse, Metric::Jaccard).with(Method {
    projection: Some(Projection::MinHash),
    bits: Some(8),
    tables: Some(2),
    ..DEFAULT
});
pub const RECIPES: [Recipe; 7] = [AKNN, VBQ, GIVEN, PACKED, BOOLS, SPARSE, SETS];

fn scrambled(id: u64, column: usize) -> u64 {
    let mixed = (id << 8 | column as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 32).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32
}

fn packed(bits: &[f32]) -> Vec<u8> {
    bits.chunks(8).map(|bits| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit > 0.0))).collect()
}

impl Recipe {
    pub const fn new(name: &'static str, element: Element, metric: Metric) -> Recipe {
        Recipe { name, element, metric, method: DEFAULT }
    }

    const fn with(self, method: Method) -> Recipe {
        Recipe { method, ..self }
    }

    fn columns(&self) -> usize {
        match self.element {
            Element::U8 | Element::I8 => 32,
            Element::Bit | Element::Sparse => 45,
            _ => 16,
        }
    }

    fn dim(&self) -> usize {
        match self.element {
            Element::U8 | Element::I8 => self.columns() / 8,
            Element::Sparse => self.columns() * INDEX_STEP as usize,
            _ => self.columns(),
        }
    }

    /// The row that has `id`, with all its zeros and a value for each bit. Some rows of bits or entries are empty.
    pub fn values(&self, id: u64) -> Vec<f32> {
        let value = |column| {
            let drawn = scrambled(id, column);
            let number = (drawn >> 8 & 1023) as f32 / 100.0 - 5.005;
            match self.element {
                Element::F32 => number,
                _ if id % 97 == 96 => 0.0,
                Element::Sparse => {
                    if drawn.is_multiple_of(8) {
                        number
                    } else {
                        0.0
                    }
                }
                _ => (drawn % 2) as f32,
            }
        };
        (0..self.columns()).map(value).collect()
    }

    /// The same as it goes in and comes back: its values, and their indices if it is sparse.
    pub fn row(&self, id: u64) -> (Vec<f32>, Option<Vec<u32>>) {
        let values = self.values(id);
        match self.element {
            Element::U8 => (packed(&values).into_iter().map(f32::from).collect(), None),
            Element::I8 => (packed(&values).into_iter().map(|byte| f32::from(byte as i8)).collect(), None),
            Element::Sparse => {
                let entries = values.into_iter().zip((0..).step_by(INDEX_STEP as usize));
                let (values, indices) = entries.filter(|&(value, _)| value != 0.0).unzip();
                (values, Some(indices))
            }
            _ => (values, None),
        }
    }

    /// The signs of the row's values, or nothing where codes are not given.
    pub fn given_code(&self, id: u64) -> Vec<u8> {
        packed(&self.values(id)[..8 * self.method.given_code_bytes.unwrap_or(0)])
    }

    /// Calls `take` with the vectors and the given codes of `ids`.
    pub fn with_vectors<T>(&self, ids: &[u64], take: impl FnOnce(Vectors, &[u8]) -> T) -> T {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for (own_values, own_indices) in ids.iter().map(|&id| self.row(id)) {
            values.extend(own_values);
            indices.extend(own_indices.into_iter().flatten());
            starts.push(indices.len() as u64);
        }
        let vectors = match self.element {
            Element::Sparse => Vectors::sparse(&starts, &indices, &values, self.dim()),
            _ => Vectors::new(&values, self.dim()),
        };
        take(vectors.unwrap(), &Vec::from_iter(ids.iter().flat_map(|&id| self.given_code(id))))
    }

    pub fn with_batch<T>(&self, ids: &[u64], take: impl FnOnce(Batch) -> T) -> T {
        self.with_vectors(ids, |vectors, codes| take(vectors.with_codes(codes)))
    }

    pub fn builder(&self, path: &Path) -> Builder {
        Builder::new(path, self.dim()).element(self.element).metric(self.metric).method(self.method)
    }
}
