//! Comparing hash functions by how well their codes find each query's true neighbours.

use crate::error::{Error, Result};
use crate::hashing::{Curve, Examples, Hasher, Trainer, columns_of};
use crate::job::{Progress, Watcher};
use crate::kernels::{EncodedRows, Encoding, Entry, Kernels, entries};
use crate::method::{Graph, Method, Projection, Quantizer};
use crate::metric::Metric;
use crate::random::{Random, scramble};
use crate::vectors::{Element, Vectors};
use rayon::prelude::*;
use std::collections::HashMap;

/// A split has this many queries, or a fifth of the rows if that is fewer.
const QUERIES: usize = 1000;
const LEAST_ROWS: usize = 10;
const TASK_ROWS: usize = 256;

/// The hash functions to compare: every projection with every quantiser at every length.
#[derive(Clone, Debug)]
pub struct CodeTrial {
    /// LSH by default.
    pub projections: Vec<Projection>,
    /// SBQ by default.
    pub quantizers: Vec<Quantizer>,
    /// The lengths of the codes; 32 by default.
    pub bits: Vec<usize>,
    /// How many random splits into queries and database are averaged; 10 by default.
    pub splits: usize,
    /// Takes the values as counts of terms, weights them by `tf * ln(n / df)` and scales rows to unit length.
    pub tfidf: bool,
    /// Chooses the splits and every random draw of training.
    pub seed: u64,
    /// For SSH, a class for each row, with 0 for none.
    pub labels: Option<Vec<u32>>,
}

impl Default for CodeTrial {
    fn default() -> Self {
        CodeTrial {
            projections: vec![Projection::Lsh],
            quantizers: vec![Quantizer::Sbq],
            bits: vec![32],
            splits: 10,
            tfidf: false,
            seed: 0,
            labels: None,
        }
    }
}

/// How one hash function did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CodeScore {
    /// Its projection.
    pub projection: Projection,
    /// Its quantiser.
    pub quantizer: Quantizer,
    /// The length that was asked for.
    pub bits: usize,
    /// The area under the precision-recall curve, averaged over the splits.
    pub auprc: f64,
    /// Recall and precision within each code distance, for the first split.
    pub curve: Vec<(f64, f64)>,
}

/// Scores each hash function of `trial`, in the order of its projections, then quantisers, then bits.
///
/// Each split draws queries, and trains on the other rows. A query's true neighbours are the rows
/// within the mean Euclidean distance from a row to its 50th neighbour. Time grows with the number of
/// rows times the number of scores. A score does not depend on which others are asked for.
///
/// ```
/// use annfile::eval::{CodeTrial, codes};
///
/// let values: Vec<f32> = (0..4000).map(|i| ((i * i) as f32).sin()).collect();
/// let trial = CodeTrial { bits: vec![8, 64], splits: 1, ..CodeTrial::default() };
/// let scores = codes(annfile::Vectors::new(&values, 8)?, &trial, |_| ())?;
/// assert!(scores[0].auprc < scores[1].auprc);
/// # Ok::<(), annfile::Error>(())
/// ```
pub fn codes(
    vectors: Vectors,
    trial: &CodeTrial,
    report: impl Fn(Progress) + Send + Sync,
) -> Result<Vec<CodeScore>> {
    let mut cells = cells(vectors, trial)?;
    let kernels = Kernels::selected()?;
    let (encoding, encoded) = if trial.tfidf {
        (Encoding::Sparse, tfidf(kernels, vectors)?)
    } else {
        let encoding = Encoding::of(vectors.element());
        (encoding, EncodedRows::of(kernels, vectors, encoding)?)
    };
    let rows = encoded.iter().collect();
    let labels = trial.labels.clone().unwrap_or_default();
    let all = Examples { kernels, encoding, dim: vectors.dim(), metric: Metric::L2, rows, labels };

    // In this order, a cell can reuse the components or the projection of the one before.
    let mut order: Vec<&mut Cell> = cells.iter_mut().collect();
    order.sort_by_key(|cell| (columns_of(&cell.method), cell.score.projection as usize));
    let (mut done, total) = (0, trial.splits.saturating_mul(order.len()) as u64);
    let mut advance = |work| {
        done += work;
        report(Progress { stage: "scoring codes", done, total });
    };
    advance(0);
    for split in 0..trial.splits {
        score_split(&all, scramble(trial.seed).wrapping_add(split as u64), &mut order, || advance(1))?;
    }
    let average = |Cell { score, .. }| CodeScore { auprc: score.auprc / trial.splits as f64, ..score };
    Ok(cells.into_iter().map(average).collect())
}

struct Cell {
    method: Method,
    /// Its area is a sum until the last split is done.
    score: CodeScore,
}

fn query_count(rows: usize) -> usize {
    QUERIES.min(rows / 5)
}

/// Refuses what cannot work, before any work is done.
fn cells(vectors: Vectors, trial: &CodeTrial) -> Result<Vec<Cell>> {
    let rows = vectors.rows();
    if rows < LEAST_ROWS || rows > u32::MAX as usize {
        return Err(Error::invalid(format!(
            "scoring codes needs from {LEAST_ROWS} to 2^32 - 1 rows, not {rows}"
        )));
    } else if let Some(labels) = trial.labels.as_ref().filter(|labels| labels.len() != rows) {
        return Err(Error::invalid(format!("there are {} labels for {rows} rows", labels.len())));
    }
    let mut cells = Vec::new();
    for &projection in &trial.projections {
        for &quantizer in &trial.quantizers {
            for &bits in &trial.bits {
                let method = checked_method(vectors, projection, quantizer, bits)?;
                cells.push(Cell {
                    method,
                    score: CodeScore { projection, quantizer, bits, auprc: 0.0, curve: Vec::new() },
                });
            }
        }
    }
    if cells.is_empty() || trial.splits == 0 {
        return Err(Error::invalid(
            "scoring codes needs a projection, a quantizer, a number of bits and a split",
        ));
    }
    Ok(cells)
}

fn checked_method(
    vectors: Vectors,
    projection: Projection,
    quantizer: Quantizer,
    bits: usize,
) -> Result<Method> {
    let method = Method {
        projection: Some(projection),
        quantizer: Some(quantizer),
        bits: Some(bits),
        tables: Some(1),
        graph: Some(Graph::None),
        ..Method::default()
    };
    // Between bits, the Hamming distance is the square of the Euclidean one.
    let metric = if vectors.element() == Element::Bit { Metric::Hamming } else { Metric::L2 };
    let method = method.checked(vectors.element(), metric, vectors.dim())?;
    let (columns, database) = (columns_of(&method), vectors.rows() - query_count(vectors.rows()));
    let most = vectors.dim().min(database - 1);
    if method.uses_each_component_once() && columns > most {
        return Err(Error::invalid(format!(
            "{projection} with {bits} bits needs {columns} components, but the {database} rows that are not \
             queries have at most {most}; use fewer bits, or lsh, sh or sikh"
        )));
    }
    Ok(method)
}

fn score_split(all: &Examples, seed: u64, cells: &mut [&mut Cell], mut advance: impl FnMut()) -> Result<()> {
    let mut random = Random::new(seed);
    let shuffled = random.distinct(all.rows.len(), all.rows.len());
    let (queries, database) = shuffled.split_at(query_count(shuffled.len()));
    let rows_of = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|&row| all.rows[row as usize]));
    let labels = database.iter().filter_map(|&row| all.labels.get(row as usize).copied()).collect();
    let (queries, database) = (rows_of(queries), Examples { rows: rows_of(database), labels, ..*all });

    let watcher = Watcher::default();
    let mut trainer = Trainer::new(&database, random.word(), &watcher);
    let radius = trainer.radius();
    let truth = database.neighbours(&queries, &database.rows, radius);
    let undefined = || {
        Error::invalid(format!(
            "codes cannot be scored: no query is closer to a row than {radius}, the radius of a neighbourhood"
        ))
    };
    for Cell { method, score } in cells.iter_mut().map(|cell| &mut **cell) {
        let hasher = trainer.train(method)?;
        let [queries, rows] = [&queries, &database.rows].map(|rows| encode(&hasher, all, rows));
        let curve =
            Curve::of(all.kernels, hasher.layout(0), &queries, &rows, &truth).ok_or_else(undefined)?;
        score.auprc += curve.area();
        if score.curve.is_empty() {
            score.curve = curve.0;
        }
        advance();
    }
    Ok(())
}

fn encode(hasher: &Hasher, &Examples { kernels, encoding, .. }: &Examples, rows: &[&[u8]]) -> Vec<u8> {
    let mut codes = vec![0; rows.len() * hasher.part_bytes()];
    let tasks = rows.par_chunks(TASK_ROWS).zip(codes.par_chunks_mut(TASK_ROWS * hasher.part_bytes()));
    tasks.for_each(|(rows, codes)| hasher.encode(kernels, encoding, rows, 0..1, codes));
    codes
}

/// The rows as sparse ones of unit length, with the weights `tf * ln(n / df)`.
fn tfidf(kernels: Kernels, vectors: Vectors) -> Result<EncodedRows> {
    let counts = EncodedRows::of(kernels, vectors, Encoding::Sparse)?;
    let mut frequencies = HashMap::<u32, f64>::new();
    counts.iter().flat_map(entries).for_each(|term| *frequencies.entry(term.index).or_default() += 1.0);
    let weight =
        |&Entry { index, value }| f64::from(value) * (vectors.rows() as f64 / frequencies[&index]).ln();
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for terms in counts.iter().map(entries) {
        let length = terms.iter().map(|term| weight(term).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        indices.extend(terms.iter().map(|term| term.index));
        values.extend(terms.iter().map(|term| (weight(term) / length) as f32));
        starts.push(indices.len() as u64);
    }
    EncodedRows::of(kernels, Vectors::sparse(&starts, &indices, &values, vectors.dim())?, Encoding::Sparse)
}
