//! The Rust side of `tools/bench/from_python.py`: `rust-loop INDEX QUERIES`, where the queries are raw f32.
//!
//! For each line `batch` or `single` that it reads, it searches for all queries that way and prints the seconds.
//! So it stays warm while the two sides take turns.

use std::hint::black_box;
use std::time::Instant;

use annfile::{Index, Vectors};
use anyhow::{Result, bail};

fn main() -> Result<()> {
    let [_, index, queries] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: rust-loop INDEX QUERIES")
    };
    let index = Index::open(index)?;
    let queries: Vec<f32> =
        std::fs::read(queries)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    for way in std::io::stdin().lines() {
        let start = Instant::now();
        if way? == "batch" {
            black_box(index.search_batch(Vectors::new(&queries, index.dim())?).threads(1).run()?);
        } else {
            for query in queries.chunks(index.dim()) {
                black_box(index.search(query).run()?);
            }
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
