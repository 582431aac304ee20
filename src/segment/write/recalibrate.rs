//! Calibrating a finished segment on a user's queries.

use super::calibrate::{calibrate, search_all_rows};
use super::truth::{DEPTH, MAX_COPIES, Sample, query_count, sample_of};
use super::{Structure, WriteContext};
use crate::error::Result;
use crate::format::{CalibrationPoint, Tuning};
use crate::kernels::ExactQuery;
use crate::segment::{Nearest, Quality, Seeker, Segment};
use rayon::prelude::*;
use zerocopy::IntoBytes;

/// The queries of one exact scan.
const SHARE: usize = 256;

/// `queries` lie one after another, and `segment` is indexed.
pub(crate) fn measure_tuning(context: &WriteContext, segment: &Segment, queries: &[f32]) -> Result<Tuning> {
    let (dim, encoding) = (context.schema.dim, segment.descriptor.encoding);
    let by_queries =
        calibrate_on(context, segment, &Vec::from_iter(queries.chunks(dim).map(|values| (values, None))))?;
    let by_rows = match segment.calibration()? {
        Some(own) if context.schema.lossy != Some(encoding) => own.0.to_vec(),
        // Its own calibration allows for the rounding of its vectors, which the queries' cannot see.
        _ => {
            let count = query_count(segment.rows(), Structure::Indexed);
            let (mut values, rows) =
                (vec![0.0; count * dim], (0..count).map(|place| place * (segment.rows() / count)));
            for (values, row) in values.chunks_mut(dim).zip(rows.clone()) {
                context.kernels.decode(encoding, segment.vectors(row..row + 1)?, values);
            }
            calibrate_on(
                context,
                segment,
                &Vec::from_iter(values.chunks(dim).zip(rows.map(|row| Some(row as u32)))),
            )?
        }
    };
    Ok(Tuning { by_queries, by_rows })
}

/// Each query comes with the row that it is, if any.
fn calibrate_on(
    context: &WriteContext,
    segment: &Segment,
    queries: &[(&[f32], Option<u32>)],
) -> Result<Vec<CalibrationPoint>> {
    let WriteContext { kernels, schema, watcher, .. } = context;
    let (index, stage) =
        (segment.index_view()?.expect("the segment is indexed"), watcher.stage("sampling", queries.len())?);
    let find_truth = |queries: &[(&[f32], Option<u32>)]| {
        let seekers = queries.iter().map(|(values, row)| Seeker {
            query: ExactQuery::new(*kernels, values, schema.metric),
            nearest: Nearest::new(DEPTH + MAX_COPIES, f64::INFINITY),
            hidden: row.as_slice(),
        });
        let mut seekers = Vec::from_iter(seekers);
        search_all_rows(*kernels, segment, &mut seekers, DEPTH + MAX_COPIES, Quality::Exact)?;
        stage.advance(queries.len())?;
        Ok(seekers.into_iter().map(|seeker| sample_of(seeker, &index.space)).collect())
    };
    let samples: Vec<Vec<Sample>> = queries.par_chunks(SHARE).map(find_truth).collect::<Result<_>>()?;
    let mut samples: Vec<Sample> = samples.into_iter().flatten().collect();
    // The larger k use only the first samples, and queries may come sorted by topic.
    samples.sort_by_cached_key(|sample| crc32fast::hash(sample.values.as_bytes()));
    calibrate(*kernels, segment, &samples, false, watcher)
}
