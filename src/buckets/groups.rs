//! The tree's first level, found by streaming over the input. Each group then fits in memory.

use super::CELL_ROWS;
use super::kmeans::{divide, kmeans};
use crate::codes::{Source, Space};
use crate::error::Result;
use crate::job::Watcher;
use crate::kernels::planes_for;
use crate::random::Random;
use rayon::prelude::*;

/// The most memory that one group's rows take while they are clustered.
pub(crate) const GROUP_BYTES: usize = 96 << 20;
const SAMPLE_ROWS_PER_GROUP: usize = 128;

/// The input rows of each group, ascending. A row takes `row_bytes` while its group is in memory.
pub(crate) fn find_groups(
    source: Source,
    space: &Space,
    row_bytes: usize,
    seed: u64,
    watcher: &Watcher,
) -> Result<Vec<Vec<u32>>> {
    let (kernels, rows) = (source.kernels, source.spool.rows());
    let stage = watcher.stage("grouping", rows)?;
    // A query scores every group but the cells of only a few, so there are more groups than cells in each.
    let balanced = rows as f64 / (1.5 * (rows as f64 / CELL_ROWS as f64).sqrt());
    let limit = GROUP_BYTES / row_bytes;
    let load = |rows: &[u32]| {
        let mut loaded = source.load(rows)?;
        space.place_rows(kernels, &mut loaded);
        Ok(loaded)
    };
    let cluster = |rows: &[u32], count: usize| -> Result<Vec<u16>> {
        let affordable = GROUP_BYTES / 2 / (256 * planes_for(source.dim));
        let sample_rows = (count * SAMPLE_ROWS_PER_GROUP).max(4096).min(affordable);
        let places = Random::new(seed ^ u64::from(rows[0])).distinct(sample_rows, rows.len());
        let sample = load(&places.iter().map(|&place| rows[place as usize]).collect::<Vec<_>>())?;
        let (centres, _) =
            kmeans(kernels, &sample.iter().collect::<Vec<_>>(), count.min(sample.len().div_ceil(4)));
        let mut labels = vec![0; rows.len()];
        labels.par_chunks_mut(source.task_rows()).zip(rows.par_chunks(source.task_rows())).try_for_each(
            |(labels, rows)| {
                labels.copy_from_slice(&centres.assign(kernels, &load(rows)?.iter().collect::<Vec<_>>()));
                stage.advance(rows.len())
            },
        )?;
        Ok(labels)
    };
    let usual = (balanced as usize).clamp(1, limit * 2 / 3);
    divide((0..rows as u32).collect(), usual, limit.min(4 * usual), &cluster)
}
