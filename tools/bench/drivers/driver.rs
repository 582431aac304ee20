//! The Rust side of `everything.py`: `driver JOB INDEX VECTORS DIM CALLS K EXACT RADIUS WHERE`.
//!
//! It prints the seconds of each call. The vectors are raw f32. `driver.c` is its twin.

use std::hint::black_box;
use std::time::Instant;

use annfile::{Builder, Filter, Index, Quality, Search, Vectors};
use anyhow::{Result, bail, ensure};

struct Wish {
    k: usize,
    is_exact: bool,
    radius: f64,
    filter: Option<Filter>,
}

impl Wish {
    fn apply<'a, Queries>(&'a self, search: Search<'a, Queries>) -> Search<'a, Queries> {
        let quality = if self.is_exact { Quality::Exact } else { Quality::default() };
        self.filter.iter().fold(search.top(self.k).quality(quality).radius(self.radius), Search::filter)
    }
}

fn main() -> Result<()> {
    let [_, job, path, vectors, dim, calls, k, exact, radius, filter] = &Vec::from_iter(std::env::args())[..]
    else {
        bail!("usage: driver JOB INDEX VECTORS DIM CALLS K EXACT RADIUS WHERE")
    };
    let values =
        Vec::from_iter(std::fs::read(vectors)?.as_chunks().0.iter().copied().map(f32::from_le_bytes));
    let filter = (!filter.is_empty()).then(|| Filter::parse(filter)).transpose()?;
    let wish = Wish { k: k.parse()?, is_exact: exact == "1", radius: radius.parse()?, filter };
    let (all, dim) = (Vectors::new(&values, dim.parse()?)?, dim.parse()?);
    let index = (job != "build").then(|| Index::open(path)).transpose()?;
    let mut seconds = Vec::new();
    for (call, one) in (0..calls.parse::<u64>()?).zip(values.chunks(dim).cycle()) {
        let start = Instant::now();
        match (job.as_str(), &index) {
            (_, None) => drop(Builder::new(path, dim).overwrite(true).build(all)?),
            ("open", _) => drop(Index::open(path)?),
            ("single", Some(index)) => drop(black_box(wish.apply(index.search(one)).run()?)),
            ("batch", Some(index)) => drop(black_box(wish.apply(index.search_batch(all)).threads(1).run()?)),
            ("add" | "delete", Some(index)) => {
                let mut transaction = index.writer().begin()?;
                match job == "add" {
                    true => _ = transaction.add(Vectors::new(one, dim)?)?,
                    false => drop(transaction.delete(&[call])?),
                }
                transaction.commit()?.upkeep?;
            }
            ("compact", Some(index)) => drop(index.writer().compact()?),
            ("fsck", _) => ensure!(annfile::fsck(path)?.is_ok(), "the file is damaged"),
            _ => bail!("unknown job {job}"),
        }
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.iter().for_each(|seconds| println!("{seconds}"));
    Ok(())
}
