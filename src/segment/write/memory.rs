//! The memory that a build needs, beside the large arrays that can live in scratch files.

use super::Thresholds;
use crate::buckets::GROUP_BYTES;
use crate::format::Schema;
use crate::method::Graph;

/// The buffers of the input, the spool and the output.
const BUFFER_BYTES: u64 = 32 << 20;
/// One run of the graph's join, or one share of an exact scan.
const WORKER_BYTES: u64 = 16 << 20;
/// The examples of a hash function, and the matrices made of them.
const TRAINING_BYTES: u64 = 224 << 20;
/// Two blocks of an exact kNN graph, or one wave of an approximate one.
const KNN_WORKER_BYTES: u64 = 40 << 20;

/// The least memory for building segments of up to `rows` rows on `threads` threads.
pub(crate) fn memory_needed(rows: u64, schema: &Schema, thresholds: &Thresholds, threads: usize) -> u64 {
    let (dim, method) = (schema.planned_dim(), &schema.method);
    let rows = rows.min(thresholds.segment_rows(dim) as u64);
    let row_bytes = 4 * dim.next_multiple_of(64) as u64;
    // These steps come one after another.
    let training = if method.projection.is_some() { (8 * rows * row_bytes).min(TRAINING_BYTES) } else { 0 };
    let per_thread = if method.graph == Some(Graph::Naive) {
        16 * rows
    } else {
        KNN_WORKER_BYTES.min(8 * rows * row_bytes)
    };
    let comparing = if method.has_knn_graph() { threads as u64 * per_thread } else { 0 };
    let indexing = match method.graph {
        _ if !thresholds.is_indexed(rows as usize, dim) => 0,
        Some(Graph::SmallWorld) => small_world_bytes(rows, dim, threads),
        _ => threads as u64 * WORKER_BYTES.min(rows * 1024),
    };
    BUFFER_BYTES + training.max(comparing).max(indexing)
}

fn small_world_bytes(rows: u64, dim: usize, threads: usize) -> u64 {
    let row_bytes = 4 * dim.next_multiple_of(64) as u64;
    // One group or the training sample, and beside it the eigenvectors and the matrices made of them.
    let loaded = (3 * rows * row_bytes).min(GROUP_BYTES as u64 * 5 / 4);
    let model = row_bytes * (6 * dim as u64).min(3000).min((96 << 20) / row_bytes);
    // Group members, checksums and the leaves' codes, and for each cell a centre, a mean and perhaps an anchor.
    let growing = rows * (20 + row_bytes / 96);
    loaded + model + growing + threads as u64 * WORKER_BYTES.min(rows * 1024)
}
