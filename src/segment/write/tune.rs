//! Choosing the graph's settings and the code from the sample queries.

use super::truth::{Neighbour, Sample, Truth};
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
/// A second partition is likely to bring two rows together if their residuals have this cosine. It is made
/// where more than one true neighbour in so many has that, and lies in a far cell.
const CROSSING_COSINE: f32 = 0.4;
const CROSSING_ONE_IN: usize = 50;
/// Among fewer cells, probing the same number of rows finds more.
const LEAST_CROSSED_CELLS: usize = 128;
/// The neighbours of each query whose estimates are examined.
const EXAMINED: usize = 40;
/// What an index may add to each row, beside a code length that was asked for.
const OVERHEAD_BYTES: usize = 400;
const MOST_LINES: usize = 4;

fn query_rows(sample: &Sample, count: usize) -> Rows {
    let mut rows = Rows::zeros(count, planes_for(sample.query.values.len()));
    rows.iter_mut().for_each(|row| {
        as_values_mut(row)[..sample.query.values.len()].copy_from_slice(&sample.query.values)
    });
    rows
}

/// Where a true neighbour of a sample query lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Whereabouts {
    /// How far down the list of the query's nearest cells.
    cell_rank: usize,
    /// Whether it takes a second partition to find it, and one may.
    is_across: bool,
}

/// By ascending rank.
fn whereabouts(source: Source, spaces: &Spaces, cells: &Cells, truth: &Truth) -> Vec<Whereabouts> {
    let all = truth.tuning().par_iter().flat_map_iter(|sample| {
        let mut query = query_rows(sample, 1);
        spaces.clustering.place_rows(source.kernels, &mut query);
        let nearest = cells.nearest_to(&spaces.working.project(source.kernels, &query).values, 256);
        sample.distinct_neighbours().iter().take(10).map(move |&Neighbour { row, .. }| {
            let cell_rank =
                nearest.iter().position(|&cell| cell as usize == cells.cell_of(row)).unwrap_or(nearest.len());
            let is_across = cell_rank > LEAST_PROBES
                && sample.row.is_some_and(|own| cells.residual_cosine([own, row]) > CROSSING_COSINE);
            Whereabouts { cell_rank, is_across }
        })
    });
    let mut all: Vec<_> = all.collect();
    all.sort_unstable();
    all
}

/// The number of nearest cells that hold nearly all of `neighbours`.
fn cells_holding(neighbours: &[Whereabouts]) -> usize {
    neighbours[neighbours.len() * 95 / 100].cell_rank + 1
}

/// Also returns the walk's width that the data will need, roughly.
pub(super) fn graph_settings(
    source: Source,
    spaces: &Spaces,
    partition: &Partition,
    cells: &Cells,
    truth: &Truth,
    degree: Option<usize>,
) -> (GraphSettings, f32) {
    let mut neighbours = whereabouts(source, spaces, cells, truth);
    let width = 10.0 + 0.25 * cells_holding(&neighbours) as f32;
    let crossing = cells.len() >= LEAST_CROSSED_CELLS
        && CROSSING_ONE_IN * neighbours.iter().filter(|neighbour| neighbour.is_across).count()
            > neighbours.len();
    if crossing {
        // The second partition finds about every other one that it may, and probing need not find those.
        let mut is_found = true;
        neighbours.retain(|neighbour| {
            is_found ^= neighbour.is_across;
            !(neighbour.is_across && is_found)
        });
    }

    // Where all rows have one length, the best answers by inner product are the nearest rows anyway.
    let lengths_vary = truth.metric == Metric::InnerProduct
        && partition.lengths.iter().any(|length| (length - 1.0).abs() > 0.01);
    let [usual, answers] = if lengths_vary { [20, 20] } else { [32, 0] };
    let [degree, answers] = degree.map_or([usual, answers], |all| {
        let answers = all * answers / (usual + answers);
        [all - answers, answers]
    });
    let settings = GraphSettings {
        // Paths through the graph make up for most of the cells that a row does not probe.
        probes: (cells_holding(&neighbours) / 3).clamp(LEAST_PROBES, MOST_PROBES),
        crossing,
        candidates: 48.max(3 * degree / 2),
        degree,
        slack: 1.1,
        answers,
    };
    (settings, width)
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
        space.place_query(kernels, &mut query.values, kernels.squared_norm(&sample.query.values));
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
