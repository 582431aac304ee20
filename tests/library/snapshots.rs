//! Readers keep their commit until they refresh, and writers take turns.

use crate::case::{Folder, assert_walked};
use crate::child::{assert_passes_in, is_child, test_binary};
use crate::data::{Random, Rows};
use crate::layout::{repair_checksums, set_number};
use crate::ledger::{Ledger, table_of};
use annfile::{Error, ErrorKind, Index, Quality, Result, Writer};
use std::assert_matches;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// Each way to change the file that `writer` names.
fn changes(writer: &Writer) -> [Result<()>; 3] {
    [writer.begin().map(drop), writer.upkeep().map(drop), writer.compact().map(drop)]
}

#[test]
fn a_reader_moves_on_only_when_it_refreshes() {
    let (rows, mut ledger) = (Random::new(210).normal_rows(10, 4), Ledger::new(4));
    let (mut reader, mut kept) = (Index::open(ledger.case.folder.file()).unwrap(), Vec::new());
    for round in 0..30 {
        let before = ledger.table.clone();
        match round % 10 {
            9 => ledger.writer.compact().unwrap(),
            _ => ledger.commit(|entry| {
                entry.add(&rows);
                entry.delete([3 * round]);
            }),
        };
        assert!(table_of(&reader) == before);
        kept.push((reader.clone(), before));
        assert_eq!([reader.refresh().unwrap(), reader.refresh().unwrap()], [true, false]);
        assert!(table_of(&reader) == ledger.table);
    }
    assert!(kept.iter().all(|(index, table)| table_of(index) == *table));
    assert!(kept.iter().map(|(index, _)| index.info().unwrap().commit).is_sorted_by(|a, b| a < b));

    std::fs::remove_file(ledger.case.folder.file()).unwrap();
    assert_eq!(reader.refresh().unwrap_err().kind(), ErrorKind::Io);
    assert!(table_of(&reader) == ledger.table);
    ledger.case.folder.builder(4).build(rows.vectors()).unwrap();
    assert!(reader.refresh().unwrap() && reader.len() == 10);
}

#[test]
fn a_reader_outlives_a_compaction_by_another_process() {
    const FILE: &str = "ANNFILE_TEST_FILE";
    if is_child() {
        let writer = Writer::new(std::env::var_os(FILE).unwrap());
        let mut transaction = writer.begin().unwrap();
        transaction.delete(&Vec::from_iter(10..3000)).unwrap();
        transaction.commit().unwrap();
        writer.compact().unwrap();
        return;
    }
    let ((rows, queries), mut ledger) =
        (Random::new(211).embeddings(3050, 16, 8).hold_out(50), Ledger::new(16));
    ledger.commit(|entry| _ = entry.add(&rows));
    let expected = ledger.check().walk(&queries, 10, Quality::default());
    let mut untouched = Index::open(ledger.case.folder.file()).unwrap();
    assert_passes_in(Command::new(test_binary()).env(FILE, ledger.case.folder.file()));
    let answers = untouched.search_batch(queries.vectors()).run().unwrap();
    assert_walked(&untouched, &answers);
    assert!(answers == expected && table_of(&untouched) == ledger.table);
    assert!(untouched.refresh().unwrap() && untouched.len() == 10);
}

#[test]
fn a_second_writer_waits_as_long_as_it_is_told() {
    let ledger = Ledger::new(1);
    let held = ledger.writer.begin().unwrap();
    for limit in [Duration::ZERO, Duration::from_millis(20)] {
        let start = Instant::now();
        for result in changes(&ledger.writer.clone().wait(limit)) {
            let Err(Error::Locked { path, waited }) = result else { panic!("{result:?}") };
            assert_eq!((path, waited), (ledger.case.folder.file(), limit));
        }
        assert!(start.elapsed() >= 3 * limit);
    }
    let patient = ledger.writer.clone().wait(Duration::MAX);
    let cancelled = patient.clone().cancel_on(Arc::new(AtomicBool::new(true))).begin();
    assert_matches!(cancelled.err(), Some(Error::Cancelled));
    assert!(Index::open(ledger.case.folder.file()).unwrap().is_empty());
    drop(held);
    assert!(changes(&ledger.writer.clone().wait(Duration::ZERO)).iter().all(Result::is_ok));
}

/// Each commit replaces all rows with ones that count the commits, so a lost or torn one shows.
#[test]
fn writers_take_turns_while_a_reader_sees_only_whole_commits() {
    let (mut ledger, ids) = (Ledger::new(1), [0, 1, 2]);
    let counting = |count: f32| Rows::from_fn(3, 1, |_, _| count);
    ledger.commit(|entry| entry.upsert(&counting(0.0), &ids));
    let count_on = || {
        let writer = Writer::new(ledger.case.folder.file()).wait(Duration::MAX);
        for round in 0..30 {
            let mut transaction = writer.begin().unwrap();
            let count = transaction.before().get(0).unwrap().unwrap().vector[0];
            transaction.upsert(counting(count + 1.0).vectors(), &ids).unwrap();
            transaction.commit().unwrap().upkeep.unwrap();
            if round % 4 == 0 {
                writer.compact().unwrap();
            }
        }
    };
    let (mut reader, mut newest) = (ledger.case.index.clone(), 0.0);
    std::thread::scope(|scope| {
        let writers = [scope.spawn(count_on), scope.spawn(count_on), scope.spawn(count_on)];
        let mut is_over = false;
        while !is_over {
            is_over = writers.iter().all(|writer| writer.is_finished());
            reader.refresh().unwrap();
            let counts = Vec::from_iter(table_of(&reader).into_values().flatten());
            assert!(counts == [counts[0]; 3] && counts[0] >= newest, "{counts:?} after {newest}");
            newest = counts[0];
            std::thread::yield_now();
        }
    });
    assert_eq!(newest, 90.0);
    ledger.case.folder.assert_holds(&["index.ann"]);
}

#[test]
fn a_file_too_new_to_modify_is_only_read() {
    const VERSION_TO_WRITE: usize = 16;
    let (mut ledger, other) = (Ledger::new(2), Folder::new());
    ledger.commit(|entry| _ = entry.add(&Random::new(212).normal_rows(5, 2)));
    let (mut bytes, later) = (ledger.case.folder.bytes(), Folder::new());
    set_number(&mut bytes, VERSION_TO_WRITE, 4, 99);
    repair_checksums(&mut bytes);
    std::fs::write(later.file(), &bytes).unwrap();

    assert!(table_of(&Index::open(later.file()).unwrap()) == ledger.table);
    let merged = Writer::new(other.file()).merge(&[later.file()]).map(drop);
    for result in changes(&Writer::new(later.file())).into_iter().chain([merged]) {
        assert_matches!(&result, Err(Error::TooNew { path, number: 99, .. }) if *path == later.file());
    }
    assert!(later.bytes() == bytes);
    other.assert_holds(&[]);
}

#[test]
fn a_writer_makes_no_file_and_changes_no_foreign_one() {
    let folder = Folder::new();
    let kinds = || changes(&Writer::new(folder.file())).map(|result| result.unwrap_err().kind());
    assert_eq!(kinds(), [ErrorKind::Io; 3]);
    folder.assert_holds(&[]);
    std::fs::write(folder.file(), [b'x'; 20_000]).unwrap();
    assert_eq!(kinds(), [ErrorKind::Foreign; 3]);
    assert!(folder.bytes() == [b'x'; 20_000]);
}
