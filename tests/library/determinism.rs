//! Neither threads, batches nor the memory budget change a file's bytes or a query's hits.

use crate::case::{Case, Folder, least_budget, segments_of};
use crate::data::{Random, Rows};
use crate::model::{METRICS, Model};
use crate::naming::ids_of;
use crate::records::Labels;
use annfile::{Builder, Column, Element, IdKind, Index, Metric, Quality};

fn file_bytes(rows: &Rows, batch_rows: usize, options: impl FnOnce(Builder) -> Builder) -> Vec<u8> {
    let folder = Folder::new();
    let mut build = options(folder.builder(rows.dim).expected_rows(rows.len() as u64)).start().unwrap();
    for first in (0..rows.len()).step_by(batch_rows) {
        build.add(rows.select(first..rows.len().min(first + batch_rows)).vectors()).unwrap();
    }
    assert!(build.finish().unwrap().info().unwrap().segments[0].index.is_some());
    folder.assert_holds(&["index.ann"]);
    folder.bytes()
}

#[test]
fn only_the_seed_changes_the_bytes() {
    // More than the input's buffer holds, so that rows are read back from a scratch file.
    let rows = Random::new(80).embeddings(8000, 80, 16);
    let least = least_budget(&rows);
    for metric in [Metric::L2, Metric::InnerProduct] {
        let expected = file_bytes(&rows, 8000, |builder| builder.metric(metric).threads(1));
        for (threads, batch_rows, budget) in
            [(2, 777, 1 << 30), (7, 8000, 1 << 30), (0, 3000, least), (3, 1, least + (9 << 20))]
        {
            let bytes = file_bytes(&rows, batch_rows, |builder| {
                builder.metric(metric).threads(threads).memory(budget)
            });
            assert!(
                bytes == expected,
                "{metric}, {threads} threads, batches of {batch_rows}, budget {budget}"
            );
        }
        assert!(file_bytes(&rows, 8000, |builder| builder.metric(metric).seed(1)) != expected);
    }
}

#[test]
fn text_ids_and_fields_give_the_same_bytes_however_they_come() {
    const ROWS: usize = 6000;
    let rows = Random::new(85).embeddings(ROWS, 16, 6);
    let ids = ids_of(IdKind::Text, &Vec::from_iter((0..ROWS as u64).map(|row| row * 7919 % 100_000)));
    let (columns, _) = Labels::random(IdKind::Text, 85).draw(ROWS);
    let bytes = |(threads, batch_rows, budget)| {
        let folder = Folder::new();
        let builder = folder.builder(16).thresholds(segments_of(5000)).expected_rows(ROWS as u64);
        let mut build = builder.threads(threads).memory(budget).start().unwrap();
        for part in (0..ROWS).step_by(batch_rows).map(|first| first..ROWS.min(first + batch_rows)) {
            let cut =
                |all: &Column| Column::new(&all.name, all.field_type, all.values[part.clone()].to_vec());
            let (columns, rows) = (Vec::from_iter(columns.iter().map(cut)), rows.select(part.clone()));
            build.add_with_ids(rows.vectors().with_fields(&columns), &ids[part]).unwrap();
        }
        let segments = build.finish().unwrap().info().unwrap().segments;
        assert!(segments.iter().map(|segment| segment.index.is_some()).eq([true, false]));
        folder.bytes()
    };
    let expected = bytes((1, ROWS, 1 << 30));
    for way in [(3, 777, least_budget(&rows)), (0, 1, 1 << 30)] {
        assert!(bytes(way) == expected, "threads, batch and budget {way:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_small_budget_spills_to_scratch_files() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    let rows = Random::new(81).embeddings(3000, 32, 16);
    let spills = |budget| {
        let (folder, spilled) = (Folder::new(), Arc::new(AtomicBool::new(false)));
        let (place, flag) = (folder.path().canonicalize().unwrap(), spilled.clone());
        // Scratch files have no names, but they are the only files that a build maps for writing.
        let watch = move |_| {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let is_scratch = |line: &str| line.contains(" rw-s ") && line.contains(place.to_str().unwrap());
            flag.fetch_or(maps.lines().any(is_scratch), Relaxed);
        };
        folder.builder(32).memory(budget).progress(watch).build(rows.vectors()).unwrap();
        spilled.load(Relaxed)
    };
    assert_eq!([spills(least_budget(&rows)), spills(1 << 30)], [true, false]);
}

#[test]
fn a_query_gets_the_same_hits_alone_and_in_any_batch() {
    let (rows, queries) = Random::new(82).embeddings(6203, 70, 30).hold_out(203);
    for (metric, code_bytes) in METRICS.into_iter().zip([128, 64, 192]) {
        let options = |builder: Builder| builder.thresholds(segments_of(3000)).code_bytes(code_bytes);
        let case = Case::build(Model::new(rows.clone(), metric), Element::F32, options);
        case.walk(&queries, 10, Quality::Effort(10));
        for (k, quality) in [
            (10, Quality::Effort(10)),
            (1, Quality::default()),
            (50, Quality::Recall(0.9)),
            (40, Quality::Exact),
        ] {
            let alone = |query| case.index.search(query).top(k).quality(quality).run().unwrap();
            let expected: Vec<_> = queries.iter().map(alone).collect();
            for (threads, count) in [(1, 203), (2, 203), (7, 203), (0, 203), (1, 2), (1, 3), (0, 9)] {
                let batch = queries.select(0..count);
                let search = case.index.search_batch(batch.vectors()).top(k).quality(quality);
                let answers = search.threads(threads).run().unwrap();
                assert!(answers.iter().eq(&expected[..count]), "{quality:?}, {count} on {threads} threads");
            }
        }
    }
}

#[test]
fn threads_share_an_index() {
    fn shareable<T: Send + Sync + Clone + 'static>(value: T) -> T {
        value
    }
    let (rows, queries) = Random::new(83).embeddings(3200, 32, 16).hold_out(200);
    let case = Case::new(rows, Metric::L2);
    let expected = case.walk(&queries, 10, Quality::default());
    // In a fresh index, the threads race to verify each block.
    let index = shareable(Index::open(case.folder.file()).unwrap());
    let search_all = || {
        for (query, hits) in queries.iter().zip(expected.iter()) {
            assert_eq!(index.search(query).run().unwrap(), hits);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(search_all))));
}

#[test]
fn one_thread_alternates_between_indexes() {
    // A thread keeps its working memory, whatever the shape of the next index.
    let cases = [(2500, 150, 256), (6000, 8, 64)].map(|(count, dim, code_bytes)| {
        let (rows, queries) = Random::new(84).embeddings(count + 30, dim, 8).hold_out(30);
        let case =
            Case::build(Model::new(rows, Metric::L2), Element::F32, |builder| builder.code_bytes(code_bytes));
        let expected = case.walk(&queries, 10, Quality::default());
        (case, queries, expected)
    });
    for query in 0..30 {
        for (case, queries, expected) in &cases {
            assert_eq!(case.index.search(queries.row(query)).run().unwrap(), expected[query]);
            case.index.search(queries.row(query)).top(50).effort(100).run().unwrap();
        }
    }
}
