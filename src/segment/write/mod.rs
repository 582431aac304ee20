//! Writing one segment from spooled input, in bounded memory.
//!
//! The bytes depend on the input, the options, the seed, the kernel level and the CPU. Threads only share out
//! tasks whose results are independent, and the budget only decides where working arrays live.

mod aknn;
mod calibrate;
mod classic;
mod codes;
mod columns;
mod copy;
mod deletes;
mod ids;
mod input;
mod knn;
mod memory;
mod recalibrate;
mod sections;
mod select;
mod train;
mod truth;
mod tune;
mod values;

pub(crate) use aknn::compared_pairs;
pub(crate) use classic::{code_shape, train_hasher};
pub(crate) use copy::copy_segment;
pub(crate) use deletes::DeleteMarks;
pub(crate) use ids::InputIds;
pub(crate) use input::Input;
pub use input::Store;
pub(crate) use knn::KnnGraph;
pub(crate) use memory::memory_needed;
pub(crate) use recalibrate::{Probe, calibrated_strategy, measure_tuning};
pub(crate) use sections::write_loose_section;
pub(crate) use values::InputValues;

use super::{Segment, Strategy};
use crate::buckets::{Partition, Spaces, find_groups};
use crate::codes::{Anchors, Encoder, Source};
use crate::error::Result;
use crate::fields::Field;
use crate::format::{Schema, SectionKind, SegmentEntry};
use crate::graph::{Cells, build_graph};
use crate::hashing::Hasher;
use crate::job::Watcher;
use crate::kernels::{Entry, Kernels};
use crate::method::Graph;
use crate::random::Random;
use crate::storage::{Buffer, Output, Scratch};
use calibrate::Bench;
use classic::{RowCodes, RowSource};
use columns::NumberedColumns;
use sections::SegmentWriter;
use std::sync::Arc;
use truth::Truth;
use zerocopy::IntoBytes;

/// The sizes at which a writer changes its ways. Tests lower them, to reach every path with little data.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// A segment is indexed from this many rows on, if they would take `least_indexed_bytes`
    /// as `f32` rows of at least 64 values.
    pub least_indexed_rows: usize,
    /// See `least_indexed_rows`.
    pub least_indexed_bytes: usize,
    /// A segment holds at most this many rows, and at most `most_segment_values` values.
    pub most_segment_rows: usize,
    /// See `most_segment_rows`.
    pub most_segment_values: u64,
    /// Dead space that a file of any size may hold before upkeep rewrites it.
    pub spare_bytes: usize,
}

impl Default for Thresholds {
    fn default() -> Self {
        Thresholds {
            least_indexed_rows: 1024,
            least_indexed_bytes: 1 << 19,
            most_segment_rows: 1 << 24,
            most_segment_values: 1 << 32,
            spare_bytes: 12 << 20,
        }
    }
}

impl Thresholds {
    pub(crate) fn segment_rows(&self, dim: usize) -> usize {
        (self.most_segment_values / dim as u64).min(self.most_segment_rows.min(1 << 24) as u64).max(1)
            as usize
    }

    pub(crate) fn is_indexed(&self, rows: usize, dim: usize) -> bool {
        rows >= self.indexed_from(dim)
    }

    pub(crate) fn indexed_from(&self, dim: usize) -> usize {
        // Below some dimension, the cost of scanning a row no longer falls.
        self.least_indexed_rows.max(64).max(self.least_indexed_bytes.div_ceil(4 * dim.max(64)))
    }
}

/// What stays the same for all segments of a commit.
pub(crate) struct WriteContext {
    pub kernels: Kernels,
    pub schema: Schema,
    pub thresholds: Thresholds,
    pub scratch: Scratch,
    pub watcher: Watcher,
    /// The file's hash function, once it has been trained.
    pub hasher: Option<Arc<Hasher>>,
}

/// The ids and fields of a segment's rows, in input order.
#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    pub ids: &'a InputIds,
    pub fields: &'a [Field],
    pub values: &'a InputValues,
}

/// The same, sorted, and all else that is written for each row.
struct SortedLabels<'a> {
    ids: &'a InputIds,
    id_order: &'a [u32],
    columns: NumberedColumns<'a>,
    input: &'a Input,
    codes: Option<&'a RowCodes>,
}

/// What a new segment gets beside its rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Structure {
    /// Only the hash codes and the kNN graph that its method names. Otherwise it is scanned.
    Plain,
    /// All that its method has, calibrated.
    Indexed,
    /// The same, for a segment that upkeep will merge in time. A small one is tuned and calibrated on fewer
    /// queries, which would else take most of its build. Its calibration is the more cautious for that.
    Interim,
}

/// Appends a segment with the rows of `input`, of which there is at least one.
pub(crate) fn write_segment(
    context: &WriteContext,
    input: &mut Input,
    labels: Labels,
    structure: Structure,
    output: &mut Output,
) -> Result<SegmentEntry> {
    input.seal();
    let (source, scratch, rows) = (input.source(), &context.scratch, input.rows());
    let (ids, id_order) = (labels.ids, &labels.ids.order(scratch)?[..]);
    let columns = NumberedColumns::new(labels.values, labels.fields, rows, scratch, &context.watcher)?;
    let (salt, sizes) = (input.salt(labels), [columns.section_bytes(), ids.text_bytes()]);
    let mut writer = SegmentWriter::new(output, context.schema, input, salt, sizes)?;
    let codes = RowCodes::of(context, input)?;
    let labels = SortedLabels { ids, id_order, columns, input, codes: codes.as_ref() };
    if structure != Structure::Plain && context.schema.method.graph == Some(Graph::SmallWorld) {
        write_indexed(context, source, labels, truth::query_count(rows, structure), &mut writer)?;
    } else {
        let (mut vectors, mut input_rows) = (writer.vectors()?, scratch.buffer::<u32>(rows)?);
        (0..).zip(input_rows.iter_mut()).for_each(|(row, entry)| *entry = row);
        classic::sort_by_code(context, input, codes.as_ref(), &mut input_rows)?;
        let stage = context.watcher.stage("writing", rows)?;
        for rows in input_rows.chunks(source.task_rows()) {
            vectors.write(&Vec::from_iter(input.encoding.rows(source.dim, &input.gather(rows)?)))?;
            stage.advance(rows.len())?;
        }
        vectors.finish()?;
        write_labels(context, &input_rows, labels, &mut writer)?;
    }
    classic::write_structures(context, codes.map(|codes| codes.shape).as_ref(), structure, &mut writer)?;
    let ordinal_at = |rank: usize| ids.get(id_order[rank] as usize).ordinal();
    writer.finish(ordinal_at(0)..=ordinal_at(rows - 1))
}

fn write_indexed(
    context: &WriteContext,
    source: Source,
    labels: SortedLabels,
    queries: usize,
    writer: &mut SegmentWriter,
) -> Result<()> {
    let WriteContext { kernels, schema, scratch, watcher, .. } = context;
    let mut random = Random::new(schema.seed);
    let (spaces, basis, held_out) = train::train(source, schema.metric, queries, &mut random, watcher)?;
    let mut truth = Truth::find(source, &spaces.coding, &held_out, watcher)?;

    let mut partition = write_vectors(context, source, &spaces, writer)?;
    let row_of_input = write_labels(context, &partition.input_rows, labels, writer)?;
    truth.renumber(&row_of_input);
    drop(row_of_input);

    let cells = Cells::new(*kernels, &partition);
    let (settings, width) =
        tune::graph_settings(source, &spaces, &partition, &cells, &truth, schema.method.degree);
    let edges = write_graph(build_graph(&cells, &settings, scratch, watcher)?.rows(), writer)?;
    let anchors = Anchors::choose(*kernels, &partition.cell_summaries, &partition.starts[0]);
    let workload = tune::workload(schema, source, writer.stored_row_bytes(), edges, width);
    let choice =
        tune::code(source, &spaces.coding, &basis, &anchors, (&cells, &partition), &truth, &workload)?;
    partition.drop_points(scratch)?;

    let encoder = Encoder::new(*kernels, &basis, choice, &anchors.centres, &mut random);
    codes::write_model(&spaces.coding, &encoder, truth.growth(), writer)?;
    codes::write_codes(context, &spaces.coding, &partition, &anchors, &encoder, writer)?;
    let segment: Segment = writer.open_so_far()?;
    let lossy = schema.lossy == Some(segment.descriptor.encoding);
    let bench = Bench { kernels: *kernels, segment: &segment, shape: None, strategy: Strategy::Walk };
    writer.array(SectionKind::Calibration, &calibrate::calibrate(bench, truth.calibrating(), lossy, watcher)?)
}

/// Clusters the rows, and writes their vectors in bucket order.
fn write_vectors(
    context: &WriteContext,
    source: Source,
    spaces: &Spaces,
    writer: &mut SegmentWriter,
) -> Result<Partition> {
    let (rows, watcher) = (source.spool.rows(), &context.watcher);
    let groups = find_groups(
        source,
        &spaces.clustering,
        spaces.clustered_row_bytes(source),
        context.schema.seed,
        watcher,
    )?;
    let stage = watcher.stage("clustering", rows)?;
    let mut partition = Partition::new(&context.scratch, rows, spaces.working.planes())?;
    let (mut vectors, mut memory) = (writer.vectors()?, Default::default());
    for group in groups {
        partition.add_group(source, spaces, &group, &mut memory, |rows| vectors.write(rows))?;
        stage.advance(group.len())?;
    }
    vectors.finish()?;
    Ok(partition)
}

/// Returns the row that each input row became.
fn write_labels(
    WriteContext { schema, scratch, .. }: &WriteContext,
    input_rows: &[u32],
    labels: SortedLabels,
    writer: &mut SegmentWriter,
) -> Result<Buffer<u32>> {
    labels.columns.write(input_rows, scratch, writer)?;
    labels.ids.write(input_rows, writer)?;
    let mut row_of_input = scratch.buffer::<u32>(input_rows.len())?;
    (0..).zip(input_rows).for_each(|(row, &input)| row_of_input[input as usize] = row);
    writer
        .collected(SectionKind::IdOrder, labels.id_order.iter().map(|&input| row_of_input[input as usize]))?;
    if schema.is_sparse() {
        let mut end = 0;
        let ends = input_rows.iter().map(|&input| {
            end += (labels.input.units_of(input).len() * size_of::<Entry>()) as u64;
            end
        });
        writer.collected(SectionKind::RowEnds, ends)?;
    }
    if let Some(codes) = labels.codes {
        let kind =
            if schema.method.projection.is_some() { SectionKind::HashCodes } else { SectionKind::GivenCodes };
        codes.write(kind, input_rows, writer)?;
    }
    Ok(row_of_input)
}

/// Returns the number of edges.
fn write_graph(
    mut rows: impl ExactSizeIterator<Item = impl AsRef<[u32]>> + Clone,
    writer: &mut SegmentWriter,
) -> Result<usize> {
    let (mut degrees, mut edges) = (rows.clone().map(|row| row.as_ref().len()), 0);
    let offsets = (0..degrees.len() + 1).map(|_| {
        let offset = edges as u32;
        edges += degrees.next().unwrap_or(0);
        offset
    });
    writer.collected(SectionKind::EdgeOffsets, offsets)?;
    let mut section = writer.section(SectionKind::Edges, 4 * edges)?;
    rows.try_for_each(|row| section.write(row.as_ref().as_bytes()))?;
    section.finish()?;
    Ok(edges)
}
