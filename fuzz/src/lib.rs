//! What the fuzzer does with each input: repair its checksums, open it, and use it in every way.

#[path = "../../tests/library/hits.rs"]
mod hits;
#[path = "../../tests/library/layout.rs"]
pub mod layout;

use annfile::{ErrorKind, Index, Quality, Result, Vectors};
use std::io::Write;

/// Enough for an exact search to take its path for batches.
const QUERIES: usize = 9;
/// The second is the first that is selected in bulk.
const KS: [usize; 2] = [3, 33];

/// Panics if the library breaks a promise. Returns the number of codes scored, if nothing was refused.
pub fn exercise(input: &[u8]) -> Option<u64> {
    let mut bytes = input.to_vec();
    layout::repair_checksums(&mut bytes);
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(&bytes).expect("room for the input");

    let index = unless_refused(Index::open(file.path()))?;
    // Each use goes ahead whatever became of the others, as they read different sections.
    let described = unless_refused(describe(&index));
    let qualities = [Quality::Effort(10), Quality::Recall(0.9), Quality::Exact];
    let searches = qualities.map(|quality| KS.map(|k| unless_refused(search(&index, k, quality))));
    let found = [0, 1, 100, u64::MAX].map(|id| unless_refused(look_up(&index, id)));
    described.and(found.into_iter().collect::<Option<()>>())?;
    searches.into_iter().flatten().sum()
}

/// Only the file's content may be blamed for an error.
fn unless_refused<T>(result: Result<T>) -> Option<T> {
    let blames_file = |kind| matches!(kind, ErrorKind::Damaged | ErrorKind::Foreign | ErrorKind::TooNew);
    result.inspect_err(|error| assert!(blames_file(error.kind()), "{error:?}")).ok()
}

fn describe(index: &Index) -> Result<()> {
    let info = index.info()?;
    assert_eq!(info.segments.iter().map(|segment| segment.rows).sum::<u64>(), index.len());
    assert!(info.hot_bytes <= info.file_bytes && info.reclaimable_bytes <= info.file_bytes, "{info:?}");
    Ok(())
}

fn look_up(index: &Index, id: u64) -> Result<()> {
    assert!(index.get(id)?.is_none_or(|vector| vector.len() == index.dim()));
    Ok(())
}

fn search(index: &Index, k: usize, quality: Quality) -> Result<u64> {
    let values: Vec<f32> = (0..QUERIES * index.dim()).map(|at| (at * at % 61) as f32).collect();
    let alone = index.search(&values[..index.dim()]).top(k).quality(quality).run()?;
    let batch = index.search_batch(Vectors::new(&values, index.dim())?).top(k).quality(quality);
    let answers = batch.threads(1).run()?;
    assert_eq!(answers[0], alone);
    answers.iter().for_each(|hits| hits::assert_well_formed(hits, index.len().min(k as u64) as usize));
    Ok(answers.work().codes_scored)
}
