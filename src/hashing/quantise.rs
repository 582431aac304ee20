//! Learning the fields of a code from its columns, by each of the quantisers.

use super::allocation::allocate;
use super::examples::{Examples, Neighbours};
use super::fields::{Coding, Field, Fields};
use super::npq::Grid;
use super::score::Curve;
use super::thresholds::{Sorted, single_bit};
use crate::error::{Error, Result};
use crate::job::Watcher;
use crate::method::{Method, Quantizer};
use crate::random::Random;
use ndarray::{Array2, s};
use rayon::prelude::*;
use std::cell::OnceCell;
use std::ops::Range;

/// Positive pairs are sought among this many rows.
const PAIR_ROWS: usize = 2000;
const PAIR_BAND: usize = 200;
/// VBQ's validation takes no more than the first so many rows. The last of those are its queries.
pub(super) const VALIDATION_ROWS: usize = 4500;
const VALIDATION_QUERIES: usize = 500;

/// What VBQ tries. The first of each wins a tie.
const BETAS: [f64; 5] = [1.0, 0.5, 2.0, 5.0, 10.0];
const WIDEST_BITS: [usize; 4] = [4, 3, 2, 1];

/// Learns fields for columns whose rows are the first of the examples. It keeps what it has found out
/// about their neighbours.
pub(super) struct Quantiser<'a> {
    examples: &'a Examples<'a>,
    watcher: &'a Watcher,
    radius: OnceCell<f64>,
    pairs: OnceCell<Vec<[u16; 2]>>,
    validation: OnceCell<Neighbours>,
}

/// The settings that VBQ has yet to choose among. The first part of a hasher chooses for all.
pub(super) struct Choices {
    betas: Vec<f64>,
    widest_bits: Vec<usize>,
}

impl Choices {
    pub fn new(method: &Method) -> Choices {
        let betas = method.beta.map_or(BETAS.to_vec(), |beta| vec![beta.into()]);
        Choices { betas, widest_bits: WIDEST_BITS.to_vec() }
    }
}

/// One column's best F-measure and thresholds with 0, 1, 2... bits.
struct Offers {
    scores: Vec<f64>,
    thresholds: Vec<Vec<f32>>,
}

impl<'a> Quantiser<'a> {
    pub fn new(examples: &'a Examples, watcher: &'a Watcher) -> Self {
        let (radius, pairs, validation) = Default::default();
        Quantiser { examples, watcher, radius, pairs, validation }
    }

    /// Rows that are closer than this are neighbours.
    pub fn radius(&self) -> f64 {
        *self.radius.get_or_init(|| self.examples.radius(self.examples.judge(), |distance| distance))
    }

    fn validation_queries(&self) -> Range<usize> {
        let end = self.examples.sample().len().min(VALIDATION_ROWS);
        end - VALIDATION_QUERIES.min(end / 5)..end
    }

    fn pair_rows(&self) -> usize {
        self.validation_queries().start.min(PAIR_ROWS)
    }

    fn positive_pairs(&self, quantizer: Quantizer) -> Result<&[[u16; 2]]> {
        let (rows, radius) = (&self.examples.rows[..self.pair_rows()], self.radius());
        let pairs = self.pairs.get_or_init(|| {
            // Each band of rows meets only the rows up to its end, which halves the work.
            let mut pairs = Vec::new();
            for (first, band) in (0..).step_by(PAIR_BAND).zip(rows.chunks(PAIR_BAND)) {
                let near = self.examples.neighbours(band, &rows[..first + band.len()], radius);
                let all = (first..first + band.len()).flat_map(|a| (0..a).map(move |b| [a, b]));
                pairs.extend(
                    all.filter(|&[a, b]| near.has(a - first, b)).map(|pair| pair.map(|row| row as u16)),
                );
            }
            pairs
        });
        if pairs.is_empty() {
            return Err(Error::invalid(format!(
                "{quantizer} learns from pairs of neighbours, but no two of {} sampled rows are closer than \
                 {radius}, the radius of a neighbourhood; use sbq, dbq or mq",
                rows.len()
            )));
        }
        Ok(pairs)
    }

    pub fn fields(
        &self,
        values: &Array2<f32>,
        method: &Method,
        choices: &mut Choices,
        seed: u64,
    ) -> Result<Fields> {
        let (quantizer, bits) = (method.quantizer.unwrap_or(Quantizer::Sbq), method.bits_per_column());
        let (coding, all) = (Coding::Binary(bits), values.nrows());
        let (coding, thresholds) = match quantizer {
            Quantizer::Sbq => (coding, self.each_column(values, all, |values| single_bit(&values))?),
            Quantizer::Dbq => {
                (Coding::Double, self.each_column(values, all, |values| Sorted::new(values).double_bit())?)
            }
            Quantizer::Mq => {
                (coding, self.each_column(values, all, |values| Sorted::new(values).k_means(1 << bits))?)
            }
            Quantizer::Npq => {
                let pairs = self.positive_pairs(quantizer)?;
                let [alpha, beta] = [method.alpha, method.beta].map(|given| f64::from(given.unwrap_or(1.0)));
                let search = |values: Vec<f32>| {
                    let grid = Grid::new(&values, pairs);
                    grid.thresholds(&match alpha {
                        1.0 => grid.exact(1 << bits, beta, grid.whole()),
                        _ => grid.local(1 << bits, alpha, beta, &mut Random::new(seed)),
                    })
                };
                (coding, self.each_column(values, self.pair_rows(), search)?)
            }
            Quantizer::Vbq => return self.variable_bits(values, choices),
        };
        let field = |(column, thresholds)| Field { column, coding, thresholds };
        Ok(Fields::new(thresholds.into_iter().enumerate().map(field).collect()))
    }

    /// Learns from the first `rows` values of each column, in parallel.
    fn each_column<T: Send>(
        &self,
        values: &Array2<f32>,
        rows: usize,
        learn: impl Fn(Vec<f32>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let watcher = self.watcher;
        let learn =
            |column| watcher.check_cancelled().map(|()| learn(values.slice(s![..rows, column]).to_vec()));
        (0..values.ncols()).into_par_iter().map(learn).collect()
    }

    /// VBQ (Moran, Lavrenko and Osborne 2013), with as many bits to spend as there are columns.
    fn variable_bits(&self, values: &Array2<f32>, choices: &mut Choices) -> Result<Fields> {
        let pairs = self.positive_pairs(Quantizer::Vbq)?;
        let offers = self.each_column(values, self.pair_rows(), |values| {
            let grid = Grid::new(&values, pairs);
            Vec::from_iter(choices.betas.iter().map(|&beta| Offers::new(&grid, beta, choices.widest_bits[0])))
        })?;
        let mut tried = Vec::new();
        for (place, &beta) in choices.betas.iter().enumerate() {
            self.watcher.check_cancelled()?;
            let offers: Vec<&Offers> = offers.iter().map(|by_beta| &by_beta[place]).collect();
            for &widest in &choices.widest_bits {
                let fields = best_offers(&offers, widest);
                let has_rivals = choices.betas.len() * choices.widest_bits.len() > 1;
                let area = if has_rivals { self.validate(values, &fields) } else { 0.0 };
                tried.push((area, beta, widest, fields));
            }
        }
        let best = tried.into_iter().reduce(|best, next| if next.0 > best.0 { next } else { best });
        let (_, beta, widest, fields) = best.expect("at least one choice");
        *choices = Choices { betas: vec![beta], widest_bits: vec![widest] };
        Ok(fields)
    }

    /// The area under the validation queries' curve, or 0 if they have no neighbours.
    fn validate(&self, values: &Array2<f32>, fields: &Fields) -> f64 {
        let (queries, rows) = (self.validation_queries(), &self.examples.rows);
        let truth = self.validation.get_or_init(|| {
            self.examples.neighbours(&rows[queries.clone()], &rows[..queries.start], self.radius())
        });
        let layout = fields.layout(fields.used_bits().div_ceil(8));
        let mut codes = vec![0; queries.end * layout.len()];
        codes
            .par_chunks_mut(layout.len())
            .enumerate()
            .for_each(|(row, code)| fields.pack(values.row(row), code));
        let (rows, queries) = codes.split_at(queries.start * layout.len());
        Curve::of(self.examples.kernels, &layout, queries, rows, truth).map_or(0.0, |curve| curve.area())
    }
}

impl Offers {
    fn new(grid: &Grid, beta: f64, widest_bits: usize) -> Offers {
        let mut partitions = vec![grid.whole()];
        for bits in 1..=widest_bits {
            partitions.push(grid.exact(1 << bits, beta, partitions[bits - 1].clone()));
        }
        let offer = |partition: &Vec<usize>| (grid.f_measure(partition, beta), grid.thresholds(partition));
        let (scores, thresholds) = partitions.iter().map(offer).unzip();
        Offers { scores, thresholds }
    }
}

fn best_offers(offers: &[&Offers], widest_bits: usize) -> Fields {
    let scores: Vec<&[f64]> = offers.iter().map(|offers| &offers.scores[..=widest_bits]).collect();
    let mut allocation = allocate(&scores, offers.len());
    // A code is never empty, even where no threshold gains anything.
    if allocation.iter().all(|&bits| bits == 0) {
        allocation[0] = 1;
    }
    let field = |(column, bits): (usize, usize)| Field {
        column,
        coding: Coding::Binary(bits),
        thresholds: offers[column].thresholds[bits].clone(),
    };
    Fields::tightly(allocation.into_iter().enumerate().filter(|&(_, bits)| bits > 0).map(field).collect())
}
