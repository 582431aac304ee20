//! Calibrating a finished segment, on its own rows or on a user's queries.

use super::calibrate::{Bench, calibrate};
use super::truth::{DEPTH, MAX_COPIES, Sample, query_count, sample_of};
use super::{Structure, WriteContext};
use crate::buckets::CodeShape;
use crate::error::Result;
use crate::format::{CalibrationPoint, Tuning};
use crate::kernels::OwnedQuery;
use crate::method::Graph;
use crate::random::Random;
use crate::segment::{Nearest, Quality, Seeker, Segment, Strategy};
use rayon::prelude::*;

/// The most queries of one exact scan.
const SHARE: usize = 256;

/// A query with its hash code, if the file has such, and the row that it is, if any.
pub(crate) struct Probe {
    pub query: OwnedQuery,
    pub code: Vec<u8>,
    pub row: Option<u32>,
}

/// What a search by default goes by in an indexed segment of this method, unless it is always exact.
pub(crate) fn calibrated_strategy(segment: &Segment) -> Option<Strategy> {
    let schema = &segment.descriptor.schema;
    match schema.method.graph {
        _ if schema.is_sparse() || !segment.is_indexed() => None,
        Some(Graph::None) => schema.method.has_codes().then_some(Strategy::Codes),
        _ => Some(Strategy::Walk),
    }
}

/// `strategy` is the segment's [`calibrated_strategy`].
pub(crate) fn measure_tuning(
    context: &WriteContext,
    (segment, strategy): (&Segment, Strategy),
    shape: Option<&CodeShape>,
    queries: &[Probe],
) -> Result<Tuning> {
    let bench = Bench { kernels: context.kernels, segment, shape, strategy };
    let by_queries = calibrate(bench, &find_truth(context, bench, queries)?, false, &context.watcher)?;
    let own =
        if strategy == Strategy::Codes { segment.code_calibration()? } else { segment.calibration()? };
    let by_rows = match own {
        Some(own) if context.schema.lossy != Some(segment.descriptor.encoding) => own.0.to_vec(),
        // Its own calibration allows for the rounding of its vectors, which the queries' cannot see.
        _ => calibrate_on_rows(context, segment, shape, &[strategy], Structure::Indexed)?.concat(),
    };
    Ok(Tuning { by_queries, by_rows })
}

/// One calibration for each of `strategies`.
pub(super) fn calibrate_on_rows(
    context: &WriteContext,
    segment: &Segment,
    shape: Option<&CodeShape>,
    strategies: &[Strategy],
    structure: Structure,
) -> Result<Vec<Vec<CalibrationPoint>>> {
    let Some(&strategy) = strategies.first() else { return Ok(Vec::new()) };
    let probe = |row: u32| {
        let code = shape
            .map_or(Ok(&[][..]), |shape| segment.codes_of(row as usize..row as usize + 1, shape.bytes()))?;
        Ok(Probe { query: segment.query_of(context.kernels, row)?, code: code.to_vec(), row: Some(row) })
    };
    let rows =
        Random::new(!context.schema.seed).distinct(query_count(segment.rows(), structure), segment.rows());
    let bench = Bench { kernels: context.kernels, segment, shape, strategy };
    let samples = find_truth(context, bench, &rows.into_iter().map(probe).collect::<Result<Vec<_>>>()?)?;
    strategies
        .iter()
        .map(|&strategy| calibrate(Bench { strategy, ..bench }, &samples, false, &context.watcher))
        .collect()
}

fn find_truth(context: &WriteContext, bench: Bench, probes: &[Probe]) -> Result<Vec<Sample>> {
    let (WriteContext { kernels, schema, watcher, .. }, index) = (context, bench.segment.index_view()?);
    let stage = watcher.stage("sampling", probes.len())?;
    let as_estimate = |distance: f64, squared_norm: f64| match &index {
        Some(index) => index.space.as_estimate(distance, squared_norm),
        None if schema.metric.exponent().is_some() => distance * distance,
        None => distance,
    };
    let find_share = |probes: &[Probe]| {
        let seekers = probes.iter().map(|Probe { query, row, .. }| Seeker {
            query: query.query(*kernels, schema.metric),
            nearest: Nearest::new(DEPTH + MAX_COPIES, f64::INFINITY),
            hidden: row.as_slice(),
            code: &[],
        });
        let mut seekers = Vec::from_iter(seekers);
        bench.target(DEPTH + MAX_COPIES, Quality::Exact, seekers.len()).search(&mut seekers)?;
        stage.advance(probes.len())?;
        let sample = |(seeker, probe): (Seeker, &Probe)| Sample {
            code: probe.code.clone(),
            ..sample_of(seeker, &probe.query, as_estimate)
        };
        Ok(seekers.into_iter().zip(probes).map(sample).collect())
    };
    let share = probes.len().div_ceil(rayon::current_num_threads()).clamp(16, SHARE);
    let samples: Vec<Vec<Sample>> = probes.par_chunks(share).map(find_share).collect::<Result<_>>()?;
    let mut samples: Vec<Sample> = samples.into_iter().flatten().collect();
    // The larger k use only the first samples, and queries may come sorted by topic.
    let encoding = bench.segment.descriptor.encoding;
    samples.sort_by_cached_key(|sample| {
        crc32fast::hash(sample.query.query(*kernels, schema.metric).as_row(encoding).1)
    });
    Ok(samples)
}
