//! Times annfile as a store, on a data set of `tools/bench/datasets.py`:
//!
//! ```sh
//! cargo bench --bench storage -- SET_FOLDER [commit] [grow] [churn] [deletes] [labels]
//! ```
//!
//! Its files lie in the set's folder while it runs.

use annfile::eval::Evaluation;
use annfile::{Builder, Column, FieldType, Index, Metric, Quality, Vectors, Writer, field};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

const BATCH_ROWS: usize = 1000;

type Benchmark = fn(&Set) -> Result<()>;

struct Set {
    base: Vec<f32>,
    queries: Vec<f32>,
    dim: usize,
    metric: Metric,
    folder: tempfile::TempDir,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (folder, parts) = arguments.split_first().context("name the folder of a data set")?;
    let set = Set::read(Path::new(folder))?;
    let benchmarks: [(_, Benchmark); _] =
        [("commit", commit), ("grow", grow), ("churn", churn), ("deletes", deletes), ("labels", labels)];
    for (name, run) in benchmarks {
        if parts.is_empty() || parts.iter().any(|part| part == name) {
            run(&set)?;
        }
    }
    Ok(())
}

impl Set {
    fn read(folder: &Path) -> Result<Set> {
        let read = |name| npyz::NpyFile::new(BufReader::new(File::open(folder.join(name))?));
        let meta: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.join("meta.json"))?)?;
        Ok(Set {
            dim: read("base.npy")?.shape()[1] as usize,
            base: read("base.npy")?.into_vec()?,
            queries: read("queries.npy")?.into_vec()?,
            metric: meta["metric"].as_str().context("meta.json names no metric")?.parse()?,
            folder: tempfile::tempdir_in(folder)?,
        })
    }

    fn len(&self) -> usize {
        self.base.len() / self.dim
    }

    fn rows(&self, rows: Range<usize>) -> Result<Vectors<'_>> {
        Ok(Vectors::new(&self.base[rows.start * self.dim..rows.end * self.dim], self.dim)?)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn build(&self, name: &str, rows: usize) -> Result<Index> {
        let builder = Builder::new(self.path(name), self.dim).metric(self.metric).overwrite(true);
        Ok(builder.build(self.rows(0..rows)?)?)
    }

    /// Prints and returns the speed of `index` over that of `fresh`, at the default recall on one thread.
    fn compare_search(&self, index: &Index, fresh: &Index) -> Result<f64> {
        let (queries, mut seconds) = (Vectors::new(&self.queries, self.dim)?, [vec![], vec![]]);
        for _ in 0..5 {
            for (seconds, index) in seconds.iter_mut().zip([index, fresh]) {
                seconds.push(timed(|| Ok(index.search_batch(queries).threads(1).run()?))?.1);
            }
        }
        let [own, others] = seconds.map(|seconds| queries.rows() as f64 / median(seconds));
        let sample = Vectors::new(&self.queries[..self.dim * queries.rows().min(1000)], self.dim)?;
        let recall = Evaluation::exact(index, sample, 10)?.measure(Quality::default())?.recall;
        let sizes: Vec<_> = index.info()?.segments.iter().map(|segment| segment.rows).collect();
        println!(
            "  {own:.0} queries/s, {:.2} of a fresh build's {others:.0}, recall {recall:.3}, segments {sizes:?}",
            own / others
        );
        Ok(own / others)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn change(writer: &Writer, added: Vectors, deleted: &[u64]) -> Result<Index> {
    let mut transaction = writer.begin()?;
    transaction.add(added)?;
    transaction.delete(deleted)?;
    let committed = transaction.commit()?;
    Ok(committed.upkeep.map(|()| committed.index)?)
}

/// Commits of one row, each beside the bare writes and syncs of a commit, and beside two syncs of one block each.
fn commit(set: &Set) -> Result<()> {
    const COMMITS: usize = 500;
    for rows in [0, set.len() - COMMITS] {
        let writer = set.build("commit.ann", rows)?.writer();
        let (least, bare) = (File::create(set.path("least"))?, File::create(set.path("bare"))?);
        let write = |mut file: &File, place| file.seek(place).and_then(|_| file.write_all(&[1; 4096]));
        let sync_twice = |file: &File| -> Result<()> {
            write(file, SeekFrom::End(0)).and_then(|()| file.sync_data())?;
            Ok(write(file, SeekFrom::Start(4096)).and_then(|()| file.sync_data())?)
        };
        let mut seconds = [vec![], vec![], vec![], vec![]];
        for row in rows..rows + COMMITS {
            seconds[0].push(timed(|| sync_twice(&least))?.1);
            seconds[1]
                .push(timed(|| sync_twice(&bare).and_then(|()| Ok(write(&bare, SeekFrom::Start(8192))?)))?.1);
            seconds[2].push(timed(|| change(&writer, set.rows(row..row + 1)?, &[]))?.1);
            if rows > 0 {
                seconds[3].push(timed(|| change(&writer, set.rows(0..0)?, &[(row * 7919 % rows) as u64]))?.1);
            }
        }
        println!("commit of one row, to a file of {rows}:");
        let names = ["two syncs", "the same, with the second slot", "add", "delete"];
        for (name, seconds) in names.into_iter().zip(seconds).filter(|(_, all)| !all.is_empty()) {
            let mean = seconds.iter().sum::<f64>() / COMMITS as f64;
            println!("  {name}: median {:.0} µs, mean {:.0} µs", 1e6 * median(seconds), 1e6 * mean);
        }
    }
    Ok(())
}

/// The set in batches against one build, and the search on the way.
fn grow(set: &Set) -> Result<()> {
    let (writer, batches) = (set.build("grown.ann", 0)?.writer(), set.len() / BATCH_ROWS);
    let (mut growing, mut building, mut ratios) = (0.0, 0.0, vec![]);
    for batch in 1..=batches {
        let rows = (batch - 1) * BATCH_ROWS..batch * BATCH_ROWS;
        let (index, seconds) = timed(|| change(&writer, set.rows(rows.clone())?, &[]))?;
        growing += seconds;
        if (6..=10).any(|tenths| batch == batches * tenths / 10) {
            let fresh;
            (fresh, building) = timed(|| set.build("fresh.ann", rows.end))?;
            println!("after {batch} batches, in {growing:.1} s:");
            ratios.push(set.compare_search(&index, &fresh)?);
        }
    }
    println!(
        "growing took {:.2} times a build's {building:.1} s; median speed {:.2}",
        growing / building,
        median(ratios)
    );
    Ok(())
}

/// Random rows are replaced batch by batch, until a fifth of the set has turned over four times.
fn churn(set: &Set) -> Result<()> {
    let rows = set.len() / 5;
    let (mut index, mut live) = (set.build("churned.ann", rows)?, (0..rows as u64).collect::<Vec<_>>());
    let (writer, fresh_bytes, mut most_bytes) = (index.writer(), index.info()?.file_bytes, 0);
    for first in (rows..set.len() - BATCH_ROWS).step_by(BATCH_ROWS) {
        let replace = |id: usize| {
            std::mem::replace(&mut live[((id as u64 * 2_654_435_761) >> 7) as usize % rows], id as u64)
        };
        let deleted: Vec<u64> = (first..first + BATCH_ROWS).map(replace).collect();
        index = change(&writer, set.rows(first..first + BATCH_ROWS)?, &deleted)?;
        most_bytes = most_bytes.max(set.path("churned.ann").metadata()?.len());
    }
    println!(
        "churn over {rows} rows: at most {} MB, against {} MB fresh",
        most_bytes / 1_000_000,
        fresh_bytes / 1_000_000
    );
    set.compare_search(&index, &writer.compact()?).map(drop)
}

/// The search as more and more rows are deleted, with upkeep deferred.
fn deletes(set: &Set) -> Result<()> {
    let fresh = set.build("deleted.ann", set.len())?;
    let writer = fresh.writer().defer_upkeep(true);
    for percent in [1, 10, 30, 90] {
        let ids: Vec<u64> = (0..set.len() as u64).filter(|id| id * 37 % 100 < percent).collect();
        println!("with {percent}% deleted:");
        set.compare_search(&change(&writer, set.rows(0..0)?, &ids)?, &fresh)?;
    }
    Ok(())
}

/// The median microseconds of `work`, which gets another number each time.
fn each_time<T>(mut work: impl FnMut(usize) -> annfile::Result<T>) -> Result<f64> {
    let seconds: Result<Vec<f64>> = (0..5000).map(|turn| Ok(timed(|| Ok(work(turn)?))?.1)).collect();
    Ok(1e6 * median(seconds?))
}

/// Text ids, and filters that are new for each query, as the file grows. Each shop has 1,000 rows at any size.
fn labels(set: &Set) -> Result<()> {
    for rows in [set.len() / 100, set.len() / 10, set.len()] {
        let (shops, scattered) = (rows.div_ceil(1000), |row: usize| row * 7919 % rows);
        let ids: Vec<String> = (0..rows).map(|row| format!("document-{}", scattered(row))).collect();
        let columns = [
            Column::new("shop", FieldType::Text, (0..rows).map(|row| format!("shop-{}", row % shops))),
            Column::new("year", FieldType::Integer, (0..rows).map(|row| 1990 + row as i64 % 37)),
            Column::new("title", FieldType::Text, &ids),
        ];
        let path = set.path("labelled.ann");
        let mut build = Builder::new(&path, set.dim).metric(set.metric).overwrite(true).start()?;
        build.add_with_ids(set.rows(0..rows)?.with_fields(&columns), &ids)?;
        let (index, _) = (build.finish()?, set.build("plain.ann", rows)?);
        let query = |turn: usize| &set.queries[turn * set.dim % set.queries.len()..][..set.dim];
        let shop = |turn: usize| field("shop").eq(format!("shop-{}", turn % shops));
        let hits = index.search_batch(Vectors::new(&set.queries, set.dim)?).run()?;
        println!("{rows} rows, in µs:");
        for (name, microseconds) in [
            ("open", each_time(|_| Index::open(&path))?),
            ("open without labels", each_time(|_| Index::open(set.path("plain.ann")))?),
            ("find a text id", each_time(|turn| index.contains(&ids[scattered(turn)]))?),
            ("select one shop", each_time(|turn| index.select(&shop(turn)))?),
            (
                "and half of the years",
                each_time(|turn| index.select(&shop(turn).and(field("year").ge(2008))))?,
            ),
            ("select half of the years", each_time(|_| index.select(&field("year").ge(2008)))?),
            ("search one shop", each_time(|turn| index.search(query(turn)).filter(&shop(turn)).run())?),
            ("search all", each_time(|turn| index.search(query(turn)).run())?),
            ("a hit's fields", each_time(|turn| index.fields_of(&hits[turn % hits.len()][0]))?),
        ] {
            println!("  {name}: {microseconds:.1}");
        }
    }
    Ok(())
}
