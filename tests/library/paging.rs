//! The hits are the same whether or not the file is in the page cache.

use crate::case::Case;
use crate::data::Random;
use annfile::{Index, Metric, Quality};
use rustix::fs::{Advice, fadvise, statfs};
use std::path::Path;

/// The magic numbers of ext4 and XFS. Other file systems may ignore the advice to drop pages.
const DROPPING_FILE_SYSTEMS: [i64; 2] = [0xef53, 0x5846_5342];

/// What this thread has had read from storage, where the kernel counts it.
fn bytes_read() -> Option<u64> {
    let counts = std::fs::read_to_string("/proc/thread-self/io").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse().ok())
}

/// Runs `search` on the file straight from the disk. Nothing else may have the file mapped.
fn from_cold(path: &Path, search: impl FnOnce(&Index)) {
    fadvise(std::fs::File::open(path).unwrap(), 0, None, Advice::DontNeed).unwrap();
    let before = bytes_read();
    search(&Index::open(path).unwrap());
    let file_system = statfs(path).unwrap().f_type;
    if before.is_some() && DROPPING_FILE_SYSTEMS.iter().any(|&magic| i128::from(magic) == file_system.into())
    {
        assert!(bytes_read() > before, "the file stayed in the page cache");
    }
}

#[test]
fn a_cold_file_gives_the_same_hits() {
    let (rows, queries) = Random::new(90).embeddings(10_300, 200, 24).hold_out(300);
    let case = Case::new(rows, Metric::L2);
    let walked = case.walk(&queries, 10, Quality::default());
    let exact = case.search(&queries.select([0]), 10, Quality::Exact);
    let Case { index, folder, .. } = case;
    drop(index);

    let batch =
        |index: &Index| assert_eq!(index.search_batch(queries.vectors()).threads(1).run().unwrap(), walked);
    // The run is long enough to pass from announced reads to resident pages.
    from_cold(&folder.file(), |index| {
        for (query, hits) in queries.iter().zip(walked.iter()) {
            assert_eq!(index.search(query).run().unwrap(), hits);
        }
    });
    from_cold(&folder.file(), batch);
    from_cold(&folder.file(), |index| {
        assert_eq!(index.search(queries.row(0)).exact().run().unwrap(), exact[0])
    });
    from_cold(&folder.file(), |index| {
        // One query leaves the cache patchy, which warming has to mend.
        assert_eq!(index.search(queries.row(0)).run().unwrap(), walked[0]);
        index.warm();
        batch(index);
    });
}
