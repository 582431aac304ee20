//! The recall that is asked for is delivered over many segments, heavy deletes and steady change.

use crate::case::Case;
use crate::data::{Random, Rows};
use crate::ledger::{Ledger, segments};
use crate::model::number;
use annfile::{Metric, Quality, Thresholds};
use std::collections::BTreeSet;
use std::sync::LazyLock;

const KS: [usize; 3] = [1, 10, 100];
const DIM: usize = 24;
const QUERIES: usize = 1000;

/// With nine rows in ten deleted, most walks for 100 hits still beat a scan of so many.
const ROWS: usize = 40_000;

/// The same file for several tests. Its upkeep is deferred, so that deleted rows stay in the graph.
fn large() -> (Ledger, &'static Rows) {
    static SHARED: LazyLock<(Vec<u8>, Rows, Rows)> = LazyLock::new(|| {
        let (rows, queries) = Random::new(230).embeddings(ROWS + QUERIES, DIM, 14).hold_out(QUERIES);
        (Case::new(rows.clone(), Metric::L2).folder.bytes(), rows, queries)
    });
    let (bytes, rows, queries) = &*SHARED;
    let ledger = Ledger::of(bytes, (0..).zip(rows.iter().map(<[f32]>::to_vec)).collect());
    (ledger.writing(|writer| writer.defer_upkeep(true)), queries)
}

/// For cases where scans are right for some of the work: the newest rows have no graph, and a query
/// deep among deleted rows gives up its walk. The graphs must still spare half of their rows.
#[track_caller]
fn assert_recall_with_some_scans(case: &Case, queries: &Rows, k: usize) {
    let answers = case.search(queries, k, Quality::Recall(0.95));
    let recall = case.recall_of(queries, &answers, &case.model.truth(queries, k), k);
    let indexed = case.index.info().unwrap().segments.into_iter().filter(|segment| segment.index.is_some());
    let spared = indexed.map(|segment| segment.rows - segment.deleted_rows).sum::<u64>() / 2;
    let (work, most_distances) = (answers.work(), (case.index.len() - spared) * queries.len() as u64);
    assert!(
        recall >= 0.94 && work.codes_scored > 0 && work.exact_distances < most_distances,
        "k {k}: recall {recall:.4}, {work:?}"
    );
}

#[test]
fn recall_holds_over_many_segments() {
    let (rows, queries) = Random::new(231).embeddings(8 * 2500 + QUERIES, DIM, 14).hold_out(QUERIES);
    let mut ledger = Ledger::create(DIM, |it| it.metric(Metric::Cosine)).writing(|it| it.defer_upkeep(true));
    for first in (0..rows.len()).step_by(2500) {
        ledger.commit(|entry| _ = entry.add(&rows.select(first..first + 2500)));
    }
    ledger.commit(|entry| entry.delete((0..20_000).step_by(20)));
    let case = ledger.check();
    assert_eq!(segments(&case.index), 8);
    case.assert_recall(&queries, &KS, &[0.9, 0.99]);
}

#[test]
fn recall_holds_under_random_deletes() {
    let ((mut ledger, queries), mut random) = (large(), Random::new(232));
    let lots: Vec<usize> = (0..ROWS).map(|_| random.below(10)).collect();
    for (tenths, ks) in [(5, &KS[..]), (9, &KS[..2])] {
        ledger.commit(|entry| entry.delete((0..ROWS as u64).filter(|&id| lots[id as usize] < tenths)));
        ledger.check().assert_recall(queries, ks, &[0.95]);
    }
    assert_recall_with_some_scans(&ledger.case, queries, 100);
    let info = ledger.writer.upkeep().unwrap().info().unwrap();
    assert!(info.segments.iter().all(|segment| segment.deleted_rows == 0));
    ledger.check().assert_recall(queries, &KS, &[0.95]);
}

#[test]
fn recall_holds_when_the_nearest_rows_are_deleted() {
    let (mut ledger, queries) = large();
    for (queries, nearest) in [(queries.clone(), 10), (queries.select(0..100), 200)] {
        let answers = ledger.case.search(&queries, nearest, Quality::Exact);
        let ids: BTreeSet<u64> = answers.iter().flatten().map(|hit| number(&hit.id)).collect();
        ledger.commit(|entry| entry.delete(ids));
        ledger.check().assert_recall(&queries, &KS, &[0.95]);
    }
}

#[test]
fn recall_holds_when_a_whole_region_is_deleted() {
    let (mut ledger, queries) = large();
    let region = Vec::from_iter(ledger.table.iter().filter(|(_, row)| row[0] > 0.0).map(|(&id, _)| id));
    ledger.commit(|entry| entry.delete(region));
    let case = ledger.check();
    case.assert_recall(queries, &KS, &[0.95]);
    let inside = queries.select((0..QUERIES).filter(|&query| queries.row(query)[0] > 0.0));
    case.assert_recall(&inside, &KS[..2], &[0.95]);
    assert_recall_with_some_scans(case, &inside, 100);
}

#[test]
fn steady_churn_keeps_recall_size_and_segments_in_bounds() {
    const LIVE: usize = 5000;
    const SPARE_BYTES: usize = 256 << 10;
    let (mut random, thresholds) = (
        Random::new(233),
        Thresholds { least_indexed_bytes: 0, spare_bytes: SPARE_BYTES, ..Thresholds::default() },
    );
    let directions = random.normal_rows(16, 10);
    let queries = random.along(&directions, 300);
    let mut ledger = Ledger::new(16).writing(|writer| writer.thresholds(thresholds));
    let first = ledger.commit(|entry| _ = entry.add(&random.along(&directions, LIVE)));
    let fresh_bytes = first.info().unwrap().file_bytes;
    for round in 1..=200 {
        let mut live = Vec::from_iter(ledger.table.keys().copied());
        let index = ledger.commit(|entry| {
            entry.add(&random.along(&directions, 500));
            entry.delete((0..500).map(|_| live.swap_remove(random.below(live.len()))));
        });
        let file_bytes = ledger.case.folder.file().metadata().unwrap().len();
        assert!(file_bytes <= 2 * fresh_bytes + SPARE_BYTES as u64, "round {round}: {file_bytes} bytes");
        assert!(segments(&index) <= 20, "round {round}: {} segments", segments(&index));
        if round % 25 == 0 {
            assert_recall_with_some_scans(ledger.check(), &queries, 10);
        }
    }
}
