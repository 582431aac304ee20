//! Writes tiny indexes of every shape into the fuzz target's corpus.
//!
//! It is an example because cargo-fuzz takes every binary for a target.

use annfile::{Builder, Metric, Store, Thresholds, Vectors};
use std::path::Path;

const DIM: usize = 17;
/// Few enough to keep a seed small, and enough for a search to walk the graph.
const SEGMENT_ROWS: usize = 170;

/// Whole numbers up to 100, in two distant clusters so that there are several anchors.
fn whole_number(at: usize) -> f32 {
    (crc32fast::hash(&at.to_le_bytes()) % 11) as f32 + (at / DIM % 2 * 90) as f32
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/open_and_search");
    std::fs::create_dir_all(&corpus)?;
    let thresholds = Thresholds {
        least_indexed_rows: 0,
        least_indexed_bytes: 0,
        most_segment_rows: SEGMENT_ROWS,
        ..Thresholds::default()
    };
    // The factor decides which encoding holds the values without loss.
    let seeds = [
        ("empty", 0, Metric::L2, 1.0, Store::Exact, 64),
        ("scanned", 5, Metric::Cosine, 0.1, Store::Exact, 64),
        ("f32", SEGMENT_ROWS, Metric::L2, 0.1, Store::Exact, 64),
        ("u8", SEGMENT_ROWS, Metric::L2, 1.0, Store::Exact, 128),
        ("i8", SEGMENT_ROWS, Metric::InnerProduct, -1.0, Store::Exact, 192),
        ("f16", SEGMENT_ROWS, Metric::Cosine, 0.1, Store::F16, 128),
        ("bf16", SEGMENT_ROWS, Metric::InnerProduct, 65_536.0, Store::Exact, 64),
        ("scaled-i8", SEGMENT_ROWS, Metric::Cosine, 0.1, Store::I8, 512),
        ("three-segments", 2 * SEGMENT_ROWS + 5, Metric::L2, 1.0, Store::Exact, 64),
    ];
    for (name, rows, metric, factor, store, code_bytes) in seeds {
        // Adding zero turns minus zero, which no integer holds, into zero.
        let values: Vec<f32> = (0..rows * DIM).map(|at| factor * whole_number(at) + 0.0).collect();
        let path = corpus.join(name);
        let builder = Builder::new(&path, DIM).metric(metric).store(store).code_bytes(code_bytes);
        builder.thresholds(thresholds).overwrite(true).build(Vectors::new(&values, DIM)?)?;
        let bytes = std::fs::read(&path)?;
        let walked = annfile_fuzz::exercise(&bytes).map(|codes_scored| codes_scored > 0);
        assert_eq!(walked, Some(rows >= SEGMENT_ROWS), "the seed {name} misses the code that it is for");
        println!("{}: {} bytes", path.display(), bytes.len());
    }
    Ok(())
}
