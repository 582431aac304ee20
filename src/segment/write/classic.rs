//! Writing what a method has beside the small-world graph: hash codes, tables, postings and a kNN graph.

use super::knn::KnnGraph;
use super::recalibrate::calibrate_on_rows;
use super::sections::SegmentWriter;
use super::{Input, InputValues, Structure, WriteContext, write_graph};
use crate::buckets::{CodeShape, HashTable, Postings, has_postings};
use crate::error::{Error, Result};
use crate::format::{Schema, SectionKind};
use crate::hashing::{Examples, Hasher, MOST_EXAMPLES};
use crate::id::leading_word;
use crate::kernels::{Encoding, entries};
use crate::method::{Graph, Method, Projection};
use crate::metric::Metric;
use crate::random::Random;
use crate::segment::{Segment, Strategy};
use crate::storage::Buffer;
use rayon::prelude::*;
use std::ops::Range;

const EXAMPLE_BYTES: usize = 64 << 20;
/// The rows that one task hashes.
const TASK_ROWS: usize = 256;

/// The shape of some parts of a file's codes. Without a hasher they are given.
pub(crate) fn code_shape(method: &Method, hasher: Option<&Hasher>, parts: Range<usize>) -> CodeShape {
    let Some(hasher) = hasher else {
        let part_bytes = method.given_code_bytes.unwrap_or(1) / method.tables.unwrap_or(1);
        return CodeShape::of_bits(8 * part_bytes * parts.len(), parts.len());
    };
    let masks = parts.clone().flat_map(|part| hasher.layout(part)).copied().collect();
    CodeShape { masks, used_bits: parts.map(|part| hasher.used_bits(part)).collect() }
}

/// Rows of one encoding that can be read in any order: a build's input, or a segment.
pub(crate) trait RowSource: Sync {
    fn rows(&self) -> usize;
    fn encoding(&self) -> Encoding;
    /// The named rows, one after another.
    fn gather(&self, rows: &[u32]) -> Result<Vec<u8>>;
}

impl RowSource for Segment {
    fn rows(&self) -> usize {
        Segment::rows(self)
    }

    fn encoding(&self) -> Encoding {
        self.descriptor.encoding
    }

    fn gather(&self, rows: &[u32]) -> Result<Vec<u8>> {
        let vectors = rows.iter().map(|&row| self.vectors(row as usize..row as usize + 1));
        Ok(vectors.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Trains a file's hash function on some of its first rows. SSH takes their classes from the first field of `values`.
pub(crate) fn train_hasher(
    context: &WriteContext,
    source: &impl RowSource,
    values: &InputValues,
) -> Result<Hasher> {
    let WriteContext { kernels, schema: schema @ Schema { dim, metric, method, seed, .. }, watcher, .. } =
        context;
    let drawn = Random::new(*seed).distinct(MOST_EXAMPLES, source.rows());
    let (mut bytes, mut count, encoding) = (Vec::new(), 0, source.encoding());
    for rows in drawn.chunks(64) {
        if count * 4 * if schema.is_sparse() { 0 } else { *dim } >= EXAMPLE_BYTES
            || bytes.len() >= EXAMPLE_BYTES
        {
            break;
        }
        bytes.extend(source.gather(rows)?);
        count += rows.len();
    }
    let labels = match method.projection {
        Some(Projection::Ssh) if !values.has_values(0) => {
            return Err(Error::invalid(
                "ssh needs labels, but no row has a value for the field that was named",
            ));
        }
        Some(Projection::Ssh) => values.classes(0, &drawn[..count]),
        _ => Vec::new(),
    };
    let rows = encoding.rows(*dim, &bytes).collect();
    let examples = Examples { kernels: *kernels, encoding, dim: *dim, metric: *metric, rows, labels };
    Hasher::train(
        &examples,
        &Method { bits: Some(method.bits_for(source.rows(), *dim)), ..*method },
        *seed,
        watcher,
    )
}

/// Some parts of the code of each row.
pub(crate) fn hash_rows(
    context: &WriteContext,
    hasher: &Hasher,
    source: &impl RowSource,
    parts: Range<usize>,
) -> Result<Buffer<u8>> {
    let (code_bytes, encoding) = (parts.len() * hasher.part_bytes(), source.encoding());
    let (mut codes, stage) = (
        context.scratch.buffer(source.rows() * code_bytes)?,
        context.watcher.stage("hashing", source.rows())?,
    );
    codes.par_chunks_mut(TASK_ROWS * code_bytes).enumerate().try_for_each(|(task, codes)| {
        let rows: Vec<u32> = ((task * TASK_ROWS) as u32..).take(codes.len() / code_bytes).collect();
        let bytes = source.gather(&rows)?;
        let vectors: Vec<_> = encoding.rows(context.schema.dim, &bytes).collect();
        hasher.encode(context.kernels, encoding, &vectors, parts.clone(), codes);
        stage.advance(rows.len())
    })?;
    Ok(codes)
}

/// The hash code of each row of a new segment.
pub(super) struct RowCodes {
    pub shape: CodeShape,
    pub codes: Buffer<u8>,
}

impl RowCodes {
    /// In the order of the input.
    pub fn of(context: &WriteContext, input: &Input) -> Result<Option<RowCodes>> {
        let (method, hasher) = (&context.schema.method, context.hasher.as_deref());
        let Some(tables) = method.tables else { return Ok(None) };
        let codes = match hasher {
            Some(hasher) => hash_rows(context, hasher, input, 0..tables)?,
            None => input.given_codes.read_all(&context.scratch)?,
        };
        Ok(Some(RowCodes { shape: code_shape(method, hasher, 0..tables), codes }))
    }

    pub fn of_row(&self, row: u32) -> &[u8] {
        &self.codes[row as usize * self.shape.bytes()..][..self.shape.bytes()]
    }

    pub fn write(&self, kind: SectionKind, input_rows: &[u32], writer: &mut SegmentWriter) -> Result<()> {
        let mut section = writer.section(kind, self.codes.len())?;
        for rows in input_rows.chunks(TASK_ROWS) {
            section.write(&Vec::from_iter(rows.iter().map(|&row| self.of_row(row))).concat())?;
        }
        section.finish()
    }
}

/// Puts the rows of each bucket of the first table side by side.
pub(super) fn sort_by_code(
    context: &WriteContext,
    input: &Input,
    codes: Option<&RowCodes>,
    rows: &mut [u32],
) -> Result<()> {
    let mut sort = |codes: &[u8], bytes: usize| {
        rows.sort_unstable_by_key(|&row| (leading_word(&codes[row as usize * bytes..][..bytes]), row))
    };
    if let Some(RowCodes { shape, codes }) = codes {
        sort(codes, shape.bytes());
    } else if context.schema.metric == Metric::Hamming && input.encoding == Encoding::Bits {
        let spool = input.source().spool;
        sort(&spool.read_all(&context.scratch)?, spool.row_bytes());
    }
    Ok(())
}

/// Follows the rows, their codes, and any small-world graph. `shape` is that of the codes.
pub(super) fn write_structures(
    context: &WriteContext,
    shape: Option<&CodeShape>,
    structure: Structure,
    writer: &mut SegmentWriter,
) -> Result<()> {
    let (Schema { method, metric, .. }, is_indexed) = (&context.schema, structure != Structure::Plain);
    let is_default = method.graph == Some(Graph::SmallWorld) && *metric != Metric::Hamming;
    if (is_default || !is_indexed) && shape.is_none() && !method.has_knn_graph() {
        return Ok(());
    }
    let segment = writer.open_so_far()?;
    if let Some(shape) = shape {
        writer.array(
            SectionKind::HashTables,
            &HashTable::build_all(shape, segment.codes(shape)?.bytes, &context.scratch)?,
        )?;
    } else if is_indexed && segment.has_rows_as_codes() {
        let (shape, rows) = (CodeShape::of_bits(context.schema.dim, 1), segment.vectors(0..segment.rows())?);
        writer.array(SectionKind::HashTables, &HashTable::build_all(&shape, rows, &context.scratch)?)?;
    }
    if is_indexed && context.schema.is_sparse() && has_postings(*metric) {
        let rows = Encoding::Sparse.rows(0, segment.vectors(0..segment.rows())?).map(entries);
        writer.array(SectionKind::Postings, &Postings::build(*metric, rows, &context.scratch)?)?;
    }
    if method.has_knn_graph() {
        let graph = KnnGraph::build(context, &segment)?;
        write_graph(graph.rows(), writer)?;
    }
    if is_indexed { write_calibrations(context, shape, writer) } else { Ok(()) }
}

/// Every indexed segment has the first of them, though it may be empty.
fn write_calibrations(
    context: &WriteContext,
    shape: Option<&CodeShape>,
    writer: &mut SegmentWriter,
) -> Result<()> {
    let (segment, method) = (writer.open_so_far()?, &context.schema.method);
    let wanted = [(method.has_knn_graph(), Strategy::Walk), (shape.is_some(), Strategy::Codes)];
    let strategies: Vec<_> =
        wanted.into_iter().filter_map(|(is_wanted, strategy)| is_wanted.then_some(strategy)).collect();
    let mut calibrations =
        calibrate_on_rows(context, &segment, shape, &strategies, Structure::Interim)?.into_iter();
    if method.graph != Some(Graph::SmallWorld) {
        let walk = method.has_knn_graph().then(|| calibrations.next()).flatten();
        writer.array(SectionKind::Calibration, &walk.unwrap_or_default())?;
    }
    calibrations.try_for_each(|codes| writer.array(SectionKind::CodeCalibration, &codes))
}
