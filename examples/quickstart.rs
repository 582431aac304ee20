//! Makes 100,000 vectors, builds an index of them, and searches it.

use annfile::eval::Evaluation;
use annfile::{Builder, Index, Metric, Quality, Vectors};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::time::Instant;

const ROWS: usize = 100_000;
const QUERIES: usize = 1000;
const DIM: usize = 128;

/// Vectors that each mix a few of 500 topics, a little like text embeddings.
fn make_vectors(count: usize) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let topics: Vec<f32> = (0..500 * DIM).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut values = vec![0.0; count * DIM];
    for vector in values.chunks_mut(DIM) {
        for weight in [1.0, 0.6, 0.3] {
            let topic = &topics[random.random_range(0..500) * DIM..];
            vector.iter_mut().zip(topic).for_each(|(value, topic)| *value += weight * topic);
        }
    }
    values
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let values = make_vectors(ROWS + QUERIES);
    let (rows, queries) = values.split_at(ROWS * DIM);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("quickstart.ann");

    let start = Instant::now();
    Builder::new(&path, DIM).metric(Metric::Cosine).build(Vectors::new(rows, DIM)?)?;
    println!("Built an index of {ROWS} vectors in {:.1?}.", start.elapsed());

    let index = Index::open(&path)?;
    println!("The five nearest to the first query:");
    for hit in index.search(&queries[..DIM]).top(5).run()? {
        println!("  id {:>6} at distance {:.4}", hit.id, hit.distance);
    }

    let evaluation = Evaluation::exact(&index, Vectors::new(queries, DIM)?, 10)?.threads(1);
    for asked in [0.9, 0.95, 0.99] {
        let measured = evaluation.measure(Quality::Recall(asked))?;
        let (recall, speed) = (measured.recall, measured.queries_per_second);
        println!("Asked for recall {asked:.2}, got {recall:.3}, at {speed:.0} queries/s on one thread.");
    }
    Ok(())
}
