//! The Rust side of `tools/bench/from_python.py`: `rust-loop INDEX QUERIES`, where the queries are raw f32.
//!
//! For each line that it reads, such as `batch 1` or `single 2`, so many threads each search for all queries that
//! way, and it prints the seconds. So it stays warm while the two sides take turns.

use std::hint::black_box;
use std::time::Instant;

use annfile::{Index, Vectors};
use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let [_, index, queries] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: rust-loop INDEX QUERIES")
    };
    let index = Index::open(index)?;
    let queries: Vec<f32> =
        std::fs::read(queries)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    for line in std::io::stdin().lines() {
        let (line, start) = (line?, Instant::now());
        let (way, threads) = line.split_once(' ').context("expected a way and a number of threads")?;
        let threads: usize = threads.parse()?;
        std::thread::scope(|scope| {
            let others: Vec<_> =
                (1..threads).map(|_| scope.spawn(|| search(&index, &queries, way))).collect();
            search(&index, &queries, way)?;
            others.into_iter().try_for_each(|other| other.join().expect("a search does not panic"))
        })?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

fn search(index: &Index, queries: &[f32], way: &str) -> Result<()> {
    if way == "batch" {
        black_box(index.search_batch(Vectors::new(queries, index.dim())?).threads(1).run()?);
    } else {
        for query in queries.chunks(index.dim()) {
            black_box(index.search(query).run()?);
        }
    }
    Ok(())
}
