//! Upkeep, compaction and merging change where rows lie, and never what they are.

use crate::bad_input::assert_invalid;
use crate::case::{Folder, always_indexed, least_budget, segments_of};
use crate::data::Random;
use crate::ledger::{Ledger, segments, table_of};
use annfile::{
    Builder, Disk, Element, Error, ErrorKind, Id, Metric, Operation, Quality, Store, Thresholds, Writer,
};
use std::assert_matches;
use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const COMMITS: usize = 60;
const FEW_SEGMENTS: usize = COMMITS / 3;

fn little_spare() -> Thresholds {
    Thresholds { spare_bytes: 0, ..Thresholds::default() }
}

#[test]
fn deferred_upkeep_waits_for_its_call() {
    let mut random = Random::new(220);
    let (mut deferred, mut eager) = (Ledger::new(4).writing(|it| it.defer_upkeep(true)), Ledger::new(4));
    for commits in 1..=COMMITS {
        let rows = random.normal_rows(3, 4);
        assert_eq!(segments(&deferred.commit(|entry| _ = entry.add(&rows))), commits);
        assert!(segments(&eager.commit(|entry| _ = entry.add(&rows))) <= FEW_SEGMENTS);
    }
    assert!(segments(&deferred.writer.upkeep().unwrap()) <= FEW_SEGMENTS);
    let tidy = deferred.case.folder.bytes();
    deferred.writer.upkeep().unwrap();
    assert!(deferred.case.folder.bytes() == tidy, "upkeep did work that was not due");
    deferred.check();
    eager.check();
}

/// A disk on which no new file can get its name.
struct NoNewFiles;

impl Disk for NoNewFiles {
    fn perform(&self, operation: Operation) -> io::Result<()> {
        match operation {
            Operation::Link { .. } | Operation::Rename { .. } => Err(io::ErrorKind::PermissionDenied.into()),
            _ => operation.perform(),
        }
    }
}

#[test]
fn a_failed_upkeep_loses_nothing_and_is_made_up_for() {
    let mut random = Random::new(221);
    let mut ledger = Ledger::new(4).writing(|writer| writer.thresholds(little_spare()));
    let (healthy, mut failures) = (ledger.writer.clone(), 0);
    ledger.writer = healthy.clone().disk(Arc::new(NoNewFiles));
    for _ in 0..COMMITS {
        let mut entry = ledger.begin();
        entry.add(&random.normal_rows(3, 4));
        let committed = entry.transaction.commit().unwrap();
        failures +=
            committed.upkeep.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Io)).is_err() as usize;
        assert!(table_of(&committed.index) == ledger.table);
        ledger.check().folder.assert_holds(&["index.ann"]);
    }
    assert!(failures > 0 && segments(&ledger.case.index) <= FEW_SEGMENTS);
    let bloated = ledger.case.folder.bytes().len();
    ledger.writer = healthy;
    ledger.commit(|entry| entry.delete([0]));
    assert!(
        ledger.check().folder.bytes().len() < bloated / 4 && segments(&ledger.case.index) <= FEW_SEGMENTS
    );
}

#[test]
fn rounded_values_never_drift() {
    for (element, store) in [(Element::F32, Store::I8), (Element::F32, Store::F16), (Element::F16, Store::I8)]
    {
        let (mut random, options) = (Random::new(222), |it: Builder| it.element(element).store(store));
        let mut ledger = Ledger::create(24, options);
        for count in [5; 12].into_iter().chain([2100, 5]) {
            let rows = random.normal_rows(count, 24).fitted_to(element);
            let mut ids = 0..0;
            let index = ledger.commit(|entry| ids = entry.add(&rows));
            ledger.table.extend(ids.clone().map(|id| (id, index.get(id).unwrap().unwrap().vector)));
            assert!(ledger.table[&ids.start] != rows.row(0), "nothing was rounded");
            ledger.commit(|entry| entry.delete([ids.start]));
            ledger.check();
        }
        ledger.writer.compact().unwrap();
        assert!(ledger.check().is_indexed());
        let folder = Folder::new();
        let mut other = Ledger::create(24, options);
        other.commit(|entry| entry.add_with_ids(&random.normal_rows(1, 24).fitted_to(element), &[1 << 40]));
        let merged = Writer::new(folder.file()).merge(&[ledger.case.folder.file(), other.case.folder.file()]);
        assert!(table_of(&merged.unwrap()).into_iter().take(ledger.table.len()).eq(ledger.table), "{store}");
    }
}

/// Whole numbers are stored without loss until they share a segment with other rows.
#[test]
fn rows_that_were_spared_rounding_are_rounded_as_by_a_build() {
    for store in [Store::I8, Store::F16] {
        let (mut random, mut ledger) = (Random::new(228), Ledger::create(24, |it| it.store(store)));
        let parts = [random.normal_rows(5, 24).fitted_to(Element::U8), random.normal_rows(5, 24)];
        let fresh = Folder::new();
        let mut build = fresh.builder(24).store(store).start().unwrap();
        for rows in &parts {
            ledger.commit(|entry| _ = entry.add(rows));
            build.add(rows.vectors()).unwrap();
        }
        assert!(table_of(&ledger.writer.compact().unwrap()) == table_of(&build.finish().unwrap()), "{store}");
    }
}

#[test]
fn compaction_leaves_no_byte_of_a_deleted_row() {
    for count in [40, 4000] {
        let mut random = Random::new(223);
        let (rows, ids) = (random.embeddings(count + 10, 16, 8), random.ids(count));
        let mut ledger = Ledger::new(16).writing(|writer| writer.defer_upkeep(true));
        ledger.commit(|entry| entry.add_with_ids(&rows.select(0..count), &ids));
        let (deleted, replaced) = (10..count / 3, 0..10);
        ledger.commit(|entry| {
            entry.delete(ids[deleted.clone()].iter().copied());
            entry.upsert(&rows.select(count..count + 10), &ids[replaced.clone()]);
        });
        // Every pair of neighbouring values, and every id, of the rows that are gone.
        let values = rows.select(replaced.chain(deleted.clone())).bytes(Element::F32);
        let id_bytes: Vec<u8> = ids[deleted].iter().flat_map(|id| id.to_le_bytes()).collect();
        let traces: HashSet<&[u8]> = values.chunks(8).chain(id_bytes.chunks(8)).collect();
        let count_in =
            |folder: &Folder| folder.bytes().windows(8).filter(|bytes| traces.contains(bytes)).count();
        assert!(count_in(&ledger.case.folder) >= traces.len());

        let info = ledger.writer.compact().unwrap().info().unwrap();
        assert_eq!((count_in(&ledger.case.folder), info.reclaimable_bytes, info.segments.len()), (0, 0, 1));
        assert_eq!(ledger.check().is_indexed(), count > 40);
        ledger.case.folder.assert_holds(&["index.ann"]);
    }
}

#[test]
fn compaction_keeps_to_a_budget_and_matches_a_fresh_build() {
    let (rows, queries) = Random::new(224).embeddings(5200, 32, 12).hold_out(200);
    let mut ledger = Ledger::new(32).writing(|writer| writer.defer_upkeep(true));
    (0..5).for_each(|part| {
        _ = ledger.commit(|entry| _ = entry.add(&rows.select(1000 * part..1000 * (part + 1))))
    });
    ledger.commit(|entry| entry.delete(4000..4900));
    let (roomy, before) = (ledger.copy(), ledger.case.folder.bytes());
    let least = least_budget(&ledger.check().model.rows);

    let error = ledger.writer.clone().memory(least - 1).compact().unwrap_err();
    assert!(matches!(error, Error::BudgetTooSmall { needed_bytes, .. } if needed_bytes == least), "{error}");
    let cancel = Arc::new(AtomicBool::new(false));
    let cancelling = ledger.writer.clone().cancel_on(cancel.clone());
    let result = cancelling.progress(move |step| cancel.store(step.done > 0, Relaxed)).compact();
    assert_matches!(result, Err(Error::Cancelled));
    assert!(ledger.case.folder.bytes() == before);

    ledger.writer.clone().memory(least).compact().unwrap();
    roomy.writer.compact().unwrap();
    assert!(ledger.case.folder.bytes() == roomy.case.folder.bytes());
    let (case, fresh) = (ledger.check(), Folder::new());
    case.walk(&queries, 10, Quality::default());
    case.folder.assert_holds(&["index.ann"]);
    let mut build = fresh.builder(32).start().unwrap();
    build.add_with_ids(case.model.rows.vectors(), &case.model.ids).unwrap();
    build.finish().unwrap();
    assert!(case.folder.bytes().len() <= fresh.bytes().len() * 21 / 20);
}

#[test]
fn merge_joins_live_rows_and_leaves_its_sources() {
    let mut random = Random::new(225);
    let mut parts = [Ledger::new(8), Ledger::new(8), Ledger::new(8)];
    for (part, ledger) in (0..2).zip(&mut parts) {
        // The ids interleave. Both have had 5000 and 9000, which are live in one part or in none.
        let ids = Vec::from_iter((part..2400).step_by(2).chain([5000, 9000]));
        ledger.commit(|entry| entry.add_with_ids(&random.normal_rows(ids.len(), 8), &ids));
        ledger.commit(|entry| {
            entry.delete([5000 + part, 9000, 10 + part]);
            entry.transaction.set_metadata(&[part as u8]).unwrap();
        });
    }
    let before = parts.each_ref().map(|part| part.case.folder.bytes());
    let sources = parts.each_ref().map(|part| part.case.folder.file());
    for (thresholds, expected_segments) in [(Thresholds::default(), 1), (segments_of(1000), 3)] {
        let folder = Folder::new();
        let merged = Writer::new(folder.file()).thresholds(thresholds).merge(&sources).unwrap();
        assert_eq!((merged.metadata(), segments(&merged)), (&[0][..], expected_segments));
        let mut ledger =
            Ledger::of(&folder.bytes(), parts.iter().flat_map(|part| part.table.clone()).collect());
        ledger.check().assert_exact(&random.normal_rows(5, 8), 10);
        ledger.commit(|entry| assert_eq!(entry.add(&random.normal_rows(1, 8)), 9001..9002));
    }
    assert!(parts.each_ref().map(|part| part.case.folder.bytes()) == before);

    assert_matches!(parts[1].writer.merge(&sources), Err(Error::Exists { .. }));
    parts[1].writer.clone().overwrite(true).merge(&sources).unwrap();
    let first = parts[0].table.clone();
    parts[1].table.extend(first);
    parts[1].check();
}

#[test]
fn merge_refuses_clashing_ids_and_schemas_by_name() {
    let (mut random, folder) = (Random::new(226), Folder::new());
    let (writer, mut parts) = (Writer::new(folder.file()), [Ledger::new(9), Ledger::new(9), Ledger::new(9)]);
    for (ledger, ids) in parts.iter_mut().zip([[1, 77], [2, 3], [77, 0]]) {
        ledger.commit(|entry| entry.add_with_ids(&random.normal_rows(2, 9), &ids));
    }
    let files = parts.each_ref().map(|part| part.case.folder.file());
    let error = writer.merge(&files).unwrap_err();
    let Error::IdClash { id, first, second } = error else { panic!("{error}") };
    assert_eq!((id.number().unwrap(), &first, &second), (77, &files[0], &files[2]));
    assert_matches!(writer.merge(&[&files[1], &files[1]]), Err(Error::IdClash { id: Id::Number(2), .. }));

    for (other, what, [ours, theirs]) in [
        (Ledger::new(8), "dimension", ["9", "8"]),
        (Ledger::create(9, |it| it.metric(Metric::Cosine)), "metric", ["l2", "cosine"]),
        (Ledger::create(9, |it| it.element(Element::U8)), "element type", ["f32", "u8"]),
        (Ledger::create(9, |it| it.store(Store::F16)), "storage", ["exact", "f16"]),
    ] {
        let pair = [&files[0], &other.case.folder.file()];
        let [one, another] = pair.map(|path| path.display());
        assert_invalid(writer.merge(&pair), &format!("{what} is {ours} in {one}, but {theirs} in {another}"));
    }
    assert_invalid(writer.merge(&files[..0]), "no files");
    folder.assert_holds(&[]);
}

#[cfg(unix)]
#[test]
fn links_permissions_and_odd_names_survive_every_rewrite() {
    use annfile::Index;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    let (links, mut random, mut ledger) = (Folder::new(), Random::new(227), Ledger::new(4));
    let (file, link) = (ledger.case.folder.file(), links.path().join("é t é.ann"));
    symlink(&file, &link).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    ledger.writer = Writer::new(&link).thresholds(little_spare());
    // The ledger's reader keeps the first file open, so its inode is not used again.
    let first_inode = file.metadata().unwrap().ino();
    (0..COMMITS).for_each(|_| _ = ledger.commit(|entry| _ = entry.add(&random.normal_rows(1, 4))));
    assert_ne!(file.metadata().unwrap().ino(), first_inode, "upkeep never rewrote the file");
    ledger.writer.compact().unwrap();
    assert!(link.is_symlink() && file.metadata().unwrap().mode() & 0o7777 == 0o640);
    links.assert_holds(&["é t é.ann"]);
    ledger.check().folder.assert_holds(&["index.ann"]);

    let set_modes = |file_mode, folder_mode| {
        fs::set_permissions(&file, Permissions::from_mode(file_mode)).unwrap();
        fs::set_permissions(ledger.case.folder.path(), Permissions::from_mode(folder_mode)).unwrap();
    };
    set_modes(0o444, 0o555);
    let read = Index::open(&link).and_then(|mut index| index.refresh().map(|_| table_of(&index)));
    set_modes(0o644, 0o755);
    assert!(read.unwrap() == ledger.table);
}

#[test]
fn deferred_commits_pile_up_neither_segments_nor_descriptors() {
    let (mut random, mut ledger) = (Random::new(229), Ledger::new(4).writing(|it| it.defer_upkeep(true)));
    let (mut reader, file) = (ledger.case.index.clone(), ledger.case.folder.file().canonicalize().unwrap());
    for _ in 0..300 {
        assert!(segments(&ledger.commit(|entry| _ = entry.add(&random.normal_rows(1, 4)))) <= 256);
        reader.refresh().unwrap();
        if cfg!(target_os = "linux") && segments(&reader) == 256 {
            let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
            let open = descriptors.filter(|entry| entry.path().read_link().is_ok_and(|to| to == file));
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            assert!(open.count() <= 2 && maps.matches(file.to_str().unwrap()).count() <= 4);
        }
    }
    assert!(table_of(&reader) == ledger.table && segments(&reader) < 256);
}

#[test]
fn a_budget_too_small_for_one_merge_does_not_stop_the_others() {
    let (rows, batch) = (Random::new(235).embeddings(6000, 16, 8), 100);
    let budget = least_budget(&Random::new(235).embeddings(2100, 16, 8));
    let mut ledger = Ledger::new(16).writing(|it| it.thresholds(always_indexed()).memory(budget));
    let mut failures = 0;
    for first in (0..rows.len()).step_by(batch) {
        let mut entry = ledger.begin();
        entry.add(&rows.select(first..first + batch));
        let upkeep = entry.transaction.commit().unwrap().upkeep;
        failures += upkeep.inspect_err(|error| assert_matches!(error, Error::BudgetTooSmall { .. })).is_err()
            as usize;
    }
    let segments = ledger.check().index.info().unwrap().segments;
    assert!(failures > 0 && segments.len() <= 10, "{failures} failures, {segments:?}");
    assert!(segments.iter().all(|segment| segment.index.is_some()));
}

#[test]
fn compaction_spares_a_file_that_was_put_at_the_path_meanwhile() {
    let (mut ledger, other) = (Ledger::new(4), Folder::new());
    ledger.commit(|entry| _ = entry.add(&Random::new(236).normal_rows(5, 4)));
    other.builder(2).create().unwrap();
    let (newcomer, from, to) = (other.bytes(), other.file(), ledger.case.folder.file());
    let error =
        ledger.writer.clone().progress(move |_| _ = std::fs::rename(&from, &to)).compact().unwrap_err();
    assert!(error.to_string().contains("another program has moved, removed or replaced it"), "{error}");
    assert!(ledger.case.folder.bytes() == newcomer);
    ledger.case.folder.assert_holds(&["index.ann"]);
}
