//! Choosing the graph's settings and the code from the sample queries.

use super::truth::{Sample, Truth};
use crate::buckets::{Partition, Spaces};
use crate::codes::{Anchors, Basis, CodeChoice, Neighbourhood, Rows, Source, Space, Workload, choose_code};
use crate::error::Result;
use crate::format::Schema;
use crate::graph::{Cells, GraphSettings};
use crate::kernels::{as_values_mut, planes_for};
use crate::metric::Metric;
use rayon::prelude::*;

const LEAST_PROBES: usize = 10;
const MOST_PROBES: usize = 32;
/// The neighbours of each query whose estimates are examined.
const EXAMINED: usize = 40;
/// What an index may add to each row, beside a code length that was asked for.
const OVERHEAD_BYTES: usize = 400;
const MOST_LINES: usize = 4;

fn query_rows(sample: &Sample, count: usize) -> Rows {
    let mut rows = Rows::zeros(count, planes_for(sample.values.len()));
    rows.iter_mut().for_each(|row| as_values_mut(row)[..sample.values.len()].copy_from_slice(&sample.values));
    rows
}

/// Also returns the walk's width that the data will need, roughly.
pub(super) fn graph_settings(
    source: Source,
    spaces: &Spaces,
    partition: &Partition,
    cells: &Cells,
    truth: &Truth,
) -> (GraphSettings, f32) {
    // How far down the list of a query's nearest cells its true neighbours lie.
    let cell_ranks = truth.tuning().par_iter().flat_map_iter(|sample| {
        let mut query = query_rows(sample, 1);
        spaces.clustering.place_rows(source.kernels, &mut query);
        let nearest = cells.nearest_to(&spaces.working.project(source.kernels, &query).values, 256);
        let rank = move |row| {
            nearest.iter().position(|&cell| cell as usize == cells.cell_of(row)).unwrap_or(nearest.len())
        };
        sample.distinct_neighbours().iter().take(10).map(|neighbour| neighbour.row).map(rank)
    });
    let mut cell_ranks: Vec<usize> = cell_ranks.collect();
    cell_ranks.sort_unstable();
    let needed_cells = cell_ranks[cell_ranks.len() * 95 / 100] + 1;

    // Where all rows have one length, the best answers by inner product are the nearest rows anyway.
    let lengths_vary = truth.metric == Metric::InnerProduct
        && partition.lengths.iter().any(|length| (length - 1.0).abs() > 0.01);
    let settings = GraphSettings {
        // Paths through the graph make up for most of the cells that a row does not probe.
        probes: (needed_cells / 3).clamp(LEAST_PROBES, MOST_PROBES),
        candidates: 48,
        degree: if lengths_vary { 20 } else { 32 },
        slack: 1.1,
        answers: if lengths_vary { 20 } else { 0 },
    };
    (settings, 10.0 + 0.25 * needed_cells as f32)
}

pub(super) fn workload(
    schema: &Schema,
    source: Source,
    stored_row_bytes: usize,
    edges: usize,
    width: f32,
) -> Workload {
    // The id and its order, the edges and their offset, and the vector's checksum.
    let other_bytes = 12 + 4 + 4 * edges.div_ceil(source.spool.rows()) + 4;
    let room = OVERHEAD_BYTES + source.spool.row_bytes().saturating_sub(stored_row_bytes) - other_bytes;
    // The buckets' codes and the checksums add about a sixteenth to each line.
    let lines = schema.code_lines.map_or(1..=(room / 68).clamp(1, MOST_LINES), |lines| lines..=lines);
    Workload { dim: source.dim, stored_row_bytes, width, lines }
}

pub(super) fn code(
    source: Source,
    space: &Space,
    basis: &Basis,
    anchors: &Anchors,
    (cells, partition): (&Cells, &Partition),
    truth: &Truth,
    workload: &Workload,
) -> Result<CodeChoice> {
    let (kernels, components) = (source.kernels, basis.unmixed());
    let measure = |sample: &Sample| -> Result<Option<Neighbourhood>> {
        let (near, far, span) = sample.rise(EXAMINED);
        let spacing = ((far - near) / span) as f32;
        if !spacing.is_normal() {
            return Ok(None);
        }
        let rows = sample.distinct_neighbours().iter().take(EXAMINED).map(|neighbour| neighbour.row);
        let inputs: Vec<_> = rows.clone().map(|row| partition.input_rows[row as usize]).collect();
        let (mut residuals, mut query) = (source.decode(&source.gather(&inputs)?), query_rows(sample, 1));
        space.place_rows(kernels, &mut residuals);
        space.place_query(kernels, &mut query.values, kernels.squared_norm(&sample.values));
        let mut differences = residuals.clone();
        for ((residual, difference), row) in residuals.iter_mut().zip(differences.iter_mut()).zip(rows) {
            kernels.add_scaled(
                residual,
                anchors.centres.row(anchors.of_cell[cells.cell_of(row)].into()),
                -1.0,
            );
            kernels.add_scaled(difference, &query.values, -1.0);
        }
        Ok(Some(Neighbourhood::measure(
            kernels,
            &components,
            &differences,
            &residuals,
            spacing,
            space.metric,
        )))
    };
    let neighbourhoods: Result<Vec<_>> =
        truth.tuning().par_iter().map(measure).filter_map(Result::transpose).collect();
    Ok(choose_code(&neighbourhoods?, basis.len(), workload))
}
