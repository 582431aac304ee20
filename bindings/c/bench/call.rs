//! The twin of `call.c`: prints the nanoseconds of one search of the index that it built.

use std::hint::black_box;
use std::time::Instant;

const ROUNDS: usize = 200;
const CALLS: u32 = 1000;

fn main() -> annfile::Result<()> {
    let index = annfile::Index::open("ten.ann")?;
    let (query, mut best) = (vec![0.5; index.dim()], f64::INFINITY);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..CALLS {
            assert_eq!(black_box(index.search(black_box(&query)).top(10).run()?).len(), 10);
        }
        best = best.min(start.elapsed().as_nanos() as f64 / f64::from(CALLS));
    }
    println!("{best:.0}");
    Ok(())
}
