//! The memory that a build needs, beside the large arrays that can live in scratch files.

use super::Thresholds;
use crate::buckets::GROUP_BYTES;

/// The buffers of the input, the spool and the output.
const BUFFER_BYTES: u64 = 32 << 20;
/// One run of the graph's join, or one share of an exact scan.
const WORKER_BYTES: u64 = 16 << 20;

/// The least memory for building segments of up to `rows` rows on `threads` threads.
pub(crate) fn memory_needed(rows: u64, dim: usize, thresholds: &Thresholds, threads: usize) -> u64 {
    let rows = rows.min(thresholds.segment_rows(dim) as u64);
    let row_bytes = 4 * dim.next_multiple_of(64) as u64;
    if !thresholds.is_indexed(rows as usize, dim) {
        return BUFFER_BYTES;
    }
    // One group or the training sample, and beside it the eigenvectors and the matrices made of them.
    let loaded = (3 * rows * row_bytes).min(GROUP_BYTES as u64 * 5 / 4);
    let model = row_bytes * (6 * dim as u64).min(3000).min((96 << 20) / row_bytes);
    // Group members, checksums and the leaves' codes, and for each cell a centre, a mean and perhaps an anchor.
    let growing = rows * (20 + row_bytes / 96);
    BUFFER_BYTES + loaded + model + growing + threads as u64 * WORKER_BYTES.min(rows * 1024)
}
