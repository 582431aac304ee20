//! Writing the model, and the codes of the rows and of the buckets.

use super::WriteContext;
use super::sections::{SectionWriter, SegmentWriter};
use crate::buckets::{BucketTree, Partition};
use crate::codes::{Anchors, Encoder, Records, Rows, Space};
use crate::error::Result;
use crate::format::{Model, ModelHead, SectionKind};
use crate::kernels::{Line, Plane};
use rayon::prelude::*;
use zerocopy::IntoBytes;

/// Cells encoded side by side before their codes are written.
const BATCH_CELLS: usize = 64;

pub(super) fn write_model(
    space: &Space,
    encoder: &Encoder,
    growth: f32,
    writer: &mut SegmentWriter,
) -> Result<()> {
    let head = ModelHead { query_length: space.query_length, scale: space.scale, growth };
    let model =
        Model::encode(head, &encoder.layout.lines, &encoder.steps, &space.mean, encoder.matrix.view());
    writer.array(SectionKind::Model, &model)?;
    writer.array(SectionKind::Anchors, &encoder.projected_anchors.values)
}

pub(super) fn write_codes(
    context: &WriteContext,
    space: &Space,
    partition: &Partition,
    anchors: &Anchors,
    encoder: &Encoder,
    writer: &mut SegmentWriter,
) -> Result<()> {
    let rows = partition.input_rows.len();
    let stage = context.watcher.stage("encoding", rows)?;
    let children = BucketTree::number_children(&partition.starts);
    // A node is coded against its parent's anchor, which a query on its way down has met already.
    let mut node_codes = Vec::with_capacity(children.len());
    node_codes.extend(encode_centres(space, encoder, anchors.group_means.iter(), 0));
    for (bounds, &anchor) in partition.starts[0].windows(2).zip(&anchors.of_group) {
        let cells = &partition.cell_summaries[bounds[0] as usize..bounds[1] as usize];
        node_codes.extend(encode_centres(space, encoder, cells.iter().map(|cell| &cell.mean[..]), anchor));
    }
    let mut refinements = context.scratch.buffer::<Line>(rows * (encoder.layout.lines.len() - 1))?;
    let (mut section, mut refined) = (writer.section(SectionKind::Codes, rows * size_of::<Line>())?, 0);
    for first in (0..partition.cells()).step_by(BATCH_CELLS) {
        let batch = (first..partition.cells().min(first + BATCH_CELLS)).into_par_iter();
        let encode = |cell| encode_cell(space, partition, encoder, &section, cell, anchors.of_cell[cell]);
        for (records, leaf_codes) in batch.map(encode).collect::<Result<Vec<_>>>()? {
            section.write(records.first_lines.as_bytes())?;
            refinements[refined..][..records.further_lines.len()].copy_from_slice(&records.further_lines);
            refined += records.further_lines.len();
            node_codes.extend(leaf_codes);
            stage.advance(records.first_lines.len())?;
        }
    }
    section.finish()?;
    writer.array(SectionKind::Refinements, &refinements)?;
    writer.array(SectionKind::BucketCodes, &node_codes)?;
    writer.array(SectionKind::BucketTree, &children)
}

/// The codes of a cell's rows, and of its leaves.
fn encode_cell(
    space: &Space,
    partition: &Partition,
    encoder: &Encoder,
    section: &SectionWriter,
    cell: usize,
    anchor: u16,
) -> Result<(Records, Vec<Line>)> {
    let (kernels, mut records, mut centres) =
        (encoder.kernels, Records::default(), Rows::zeros(0, space.mean.len()));
    for leaf in partition.cell_leaves(cell) {
        let mut rows = section.stored_rows(partition.leaf_rows(leaf..leaf + 1))?;
        let squared_norms = space.place_rows(kernels, &mut rows);
        let mut centre = vec![Plane::default(); rows.planes];
        rows.iter().for_each(|row| kernels.add_scaled(&mut centre, row, 1.0 / rows.len() as f32));
        centres.push(&centre);
        encoder.encode(rows, anchor, |row| space.row_offset(squared_norms[row]), &mut records);
    }
    Ok((records, encode_centres(space, encoder, centres.iter(), anchor)))
}

/// The first line is all that a node has.
fn encode_centres<'a>(
    space: &Space,
    encoder: &Encoder,
    centres: impl Iterator<Item = &'a [Plane]>,
    anchor: u16,
) -> Vec<Line> {
    let (mut rows, mut offsets, mut records) =
        (Rows::zeros(0, space.mean.len()), Vec::new(), Records::default());
    for centre in centres {
        rows.push(centre);
        offsets.push(space.centre_offset(centre));
    }
    encoder.encode(rows, anchor, |row| offsets[row], &mut records);
    records.first_lines
}
