//! Reads files to their end, and prints how fast.
//!
//!     cargo bench --bench read -- vectors.csv vectors.jsonl

use std::path::Path;
use std::time::Instant;

use annfile_import::{Options, Rows, Source};
use anyhow::{Context, Result};

const BATCH_ROWS: usize = 2048;
const RUNS: usize = 3;

fn read(path: &Path) -> Result<usize> {
    let mut reader = annfile_import::open(Source::open(path, None)?, &Options::default())?;
    let (mut rows, mut count) = (Rows::default(), 0);
    loop {
        rows.clear();
        reader.read(BATCH_ROWS, &mut rows)?;
        if rows.count == 0 {
            return Ok(count);
        }
        count += rows.count;
    }
}

fn main() -> Result<()> {
    // Cargo passes --bench.
    for name in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let (mut rows, mut seconds) = (0, Vec::new());
        for _ in 0..RUNS {
            let start = Instant::now();
            rows = read(Path::new(&name)).with_context(|| name.clone())?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        let megabytes = std::fs::metadata(&name)?.len() as f64 / 1e6;
        println!("{name}: {rows} rows, {megabytes:.0} MB, {:.0} MB/s", megabytes / seconds[RUNS / 2]);
    }
    Ok(())
}
