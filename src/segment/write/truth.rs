//! Some rows of the input as queries, with their exact neighbours. The build tunes and calibrates on these.

use super::Structure;
use crate::codes::{Source, Space};
use crate::error::Result;
use crate::id::IdRef;
use crate::job::Watcher;
use crate::kernels::OwnedQuery;
use crate::metric::Metric;
use crate::segment::search::{Found, Nearest, Scanner, Seeker};
use rayon::prelude::*;

const QUERIES: usize = 1216;
/// With fewer, the calibration could not show a recall of 0.99 for one hit.
const LEAST_INTERIM_QUERIES: usize = 304;
/// One query in so many chooses settings. The others calibrate, as the settings have not been fitted to them.
const TUNING_EVERY: usize = 7;
/// The largest k that is calibrated.
pub(super) const DEPTH: usize = 100;
pub(super) const MAX_COPIES: usize = 60;
/// Rows are near-copies of a query when their squared distances are below this share of the next row's.
const COPY_SHARE: f64 = 0.25;

pub(super) fn query_count(rows: usize, structure: Structure) -> usize {
    let wanted =
        if structure == Structure::Interim { (rows / 64).max(LEAST_INTERIM_QUERIES) } else { QUERIES };
    wanted.min(QUERIES).min(rows / 3)
}

#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    pub row: u32,
    pub distance: f64,
    /// The distance in the unit of the estimates.
    pub estimate: f64,
}

pub(super) struct Sample {
    /// None for a user's query.
    pub row: Option<u32>,
    pub query: OwnedQuery,
    /// Its hash code, where a search needs that.
    pub code: Vec<u8>,
    /// Nearest first, without the query's own row.
    pub neighbours: Vec<Neighbour>,
    /// How many of them are near-copies, which make a row an easier query than a new one would be.
    pub copies: usize,
}

impl Sample {
    pub fn distinct_neighbours(&self) -> &[Neighbour] {
        &self.neighbours[self.copies..]
    }

    /// The estimates of the tenth distinct neighbour and of a later one, and the logarithm of their ranks' ratio.
    pub fn rise(&self, later_rank: usize) -> (f64, f64, f64) {
        let neighbours = self.distinct_neighbours();
        let later_rank = later_rank.min(neighbours.len());
        let rank = 10.min(later_rank / 2);
        (
            neighbours[rank - 1].estimate,
            neighbours[later_rank - 1].estimate,
            (later_rank as f64 / rank as f64).ln(),
        )
    }
}

pub(super) struct Truth {
    pub metric: Metric,
    samples: Vec<Sample>,
}

impl Truth {
    pub fn find(source: Source, space: &Space, query_rows: &[u32], watcher: &Watcher) -> Result<Truth> {
        let (kernels, rows, metric) = (source.kernels, source.spool.rows(), space.metric);
        let share = query_rows.len().div_ceil(rayon::current_num_threads()).max(64);
        let stage = watcher.stage("sampling", rows * query_rows.len().div_ceil(share))?;
        let find_share = |query_rows: &[u32]| -> Result<Vec<Sample>> {
            let bytes = source.gather(query_rows)?;
            let queries = source.encoding.rows(source.dim, &bytes);
            let queries = Vec::from_iter(
                queries.map(|row| OwnedQuery::of_row(kernels, source.encoding, source.dim, row)),
            );
            let seekers = queries.iter().zip(query_rows).map(|(query, row)| Seeker {
                query: query.query(kernels, metric),
                nearest: Nearest::new(DEPTH + MAX_COPIES, f64::INFINITY),
                hidden: std::slice::from_ref(row),
                code: &[],
            });
            let mut seekers = Vec::from_iter(seekers);
            let (mut scanner, mut bytes) =
                (Scanner::new(kernels, source.encoding, source.dim, rows, &seekers), Vec::new());
            for block in scanner.blocks(0..rows) {
                bytes.resize(block.len() * source.spool.row_bytes(), 0);
                source.spool.read(block.start, &mut bytes)?;
                scanner
                    .scan(&mut seekers, &bytes, block.start, |row, _| Ok(Some(IdRef::Number(row.into()))))?;
                stage.advance(block.len())?;
            }
            let as_estimate = |distance, squared_norm| space.as_estimate(distance, squared_norm);
            Ok(seekers
                .into_iter()
                .zip(&queries)
                .map(|(seeker, query)| sample_of(seeker, query, as_estimate))
                .collect())
        };
        let shares: Result<Vec<_>> = query_rows.par_chunks(share).map(find_share).collect();
        Ok(Truth { metric, samples: shares?.into_iter().flatten().collect() })
    }

    /// Turns the input's row numbers into the segment's.
    pub fn renumber(&mut self, row_of_input: &[u32]) {
        for sample in &mut self.samples {
            let rows =
                sample.neighbours.iter_mut().map(|neighbour| &mut neighbour.row).chain(&mut sample.row);
            rows.for_each(|row| *row = row_of_input[*row as usize]);
        }
    }

    pub fn tuning(&self) -> &[Sample] {
        &self.samples[..self.samples.len().div_ceil(TUNING_EVERY)]
    }

    pub fn calibrating(&self) -> &[Sample] {
        &self.samples[self.tuning().len()..]
    }

    /// How fast a typical query's estimates rise with the logarithm of the rank: as a difference for the
    /// inner product, and else as the logarithm of a ratio.
    pub fn growth(&self) -> f32 {
        let growths =
            self.tuning().iter().map(|sample| sample.rise(DEPTH)).map(|(near, far, span)| {
                match self.metric {
                    Metric::InnerProduct => (far - near) / span,
                    _ => (far / near).ln() / span,
                }
            });
        let mut growths: Vec<f32> =
            growths.map(|growth| growth as f32).filter(|growth| growth.is_finite()).collect();
        growths.sort_unstable_by(f32::total_cmp);
        growths.get(growths.len() / 2).copied().unwrap_or(0.0)
    }
}

/// `as_estimate` takes a distance and the squared length of the query.
pub(super) fn sample_of(
    Seeker { query, nearest, hidden, .. }: Seeker,
    owned: &OwnedQuery,
    as_estimate: impl Fn(f64, f64) -> f64,
) -> Sample {
    let neighbour = |hit: Found| Neighbour {
        row: hit.row,
        distance: hit.distance,
        estimate: as_estimate(hit.distance, query.squared_norm),
    };
    let neighbours: Vec<_> = nearest.into_sorted().into_iter().map(neighbour).collect();
    let is_gap = |count: &usize| {
        neighbours[0].estimate.abs().max(neighbours[count - 1].estimate)
            < COPY_SHARE * neighbours[*count].estimate
    };
    let row = hidden.first().copied();
    let copies = row.and_then(|_| (1..=MAX_COPIES.min(neighbours.len() / 2)).rfind(is_gap)).unwrap_or(0);
    Sample { row, query: owned.clone(), code: Vec::new(), neighbours, copies }
}
