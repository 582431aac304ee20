//! What fsck and salvage promise about any bytes.

use crate::filtering::selected;
use crate::specimen::{
    DELETED, FILTERED_FIELDS, Specimen, UPSERTED, all_codes, all_rows, id_in, is_untrainable,
    read_in_every_way, unless_refused,
};
use annfile::{Error, Id, Index, Row, Salvaged, Value, field, fsck};
use std::collections::BTreeSet;
use std::path::Path;

/// The input as it is has accidental damage. With its checksums repaired it is a crafted file.
pub fn fsck_and_salvage(input: &[u8]) {
    examine(input);
    let crafted = crate::repaired(input);
    if crafted != input {
        examine(&crafted);
    }
}

fn examine(bytes: &[u8]) {
    let specimen = Specimen::new(bytes);
    let report = unless_refused(fsck(&specimen.path));
    let saved_path = specimen.path.with_extension("saved");
    let saved = unless_refused(specimen.writer(&saved_path).salvage(&specimen.path));
    assert!(std::fs::read(&specimen.path).unwrap() == bytes, "the input has changed");
    assert_eq!(saved_path.exists(), saved.is_some());
    let saved = saved.map(|saved| (sound_rows(&saved_path), saved));

    let Some(report) = report else { return };
    assert_eq!(report.file_bytes, bytes.len() as u64);
    assert_eq!(report.bytes.iter().map(|(_, bytes)| bytes).sum::<u64>(), report.file_bytes);
    if report.is_ok() {
        let rows = sound_rows(&specimen.path);
        if let Some((saved_rows, saved)) = saved {
            assert!(saved_rows == rows, "salvage changes the rows of a sound file");
            let before = Index::open(&specimen.path).unwrap();
            // Made codes are made again, and those of a crafted file need not be its hasher's.
            let has_given_codes = before.method().given_code_bytes.is_some();
            assert!(!has_given_codes || all_codes(&before).unwrap() == all_codes(&saved.index).unwrap());
            assert_loses_nothing(&saved);
        }
        assert_can_be_changed(&specimen, rows);
    }
}

/// The file passes fsck, and so it opens and reads whole.
fn sound_rows(path: &Path) -> Vec<Row> {
    let (report, index) = (fsck(path).unwrap(), Index::open(path).unwrap());
    assert!(report.is_ok(), "{:?}", report.problems);
    read_in_every_way(&index).into_iter().for_each(Result::unwrap);
    let rows = all_rows(&index).unwrap();
    assert_eq!((report.rows, rows.len() as u64), (Some(index.len()), index.len()));
    assert!(rows.iter().all(|row| index.get(&row.id).unwrap().as_ref() == Some(row)));
    assert_filters_agree(&index, &rows);
    rows
}

/// A column lists the rows of each value, and the value of each row. The two must say the same.
fn assert_filters_agree(index: &Index, rows: &[Row]) {
    for name in index.fields().iter().take(FILTERED_FIELDS).map(|own| own.name()) {
        let values = Vec::from_iter(rows.iter().map(|row| row.fields.get(name).unwrap()));
        for &value in values.iter().step_by(1 + rows.len() / 4) {
            let (filter, item) = match value {
                Value::Null => (field(name).is_null(), None),
                Value::List(items) if items.is_empty() => continue,
                Value::List(items) => (field(name).contains(&items[0]), items.first()),
                _ => (field(name).eq(value.clone()), None),
            };
            let matching = rows.iter().zip(&values).filter(|(_, own)| match (own, item) {
                (Value::List(items), Some(item)) => items.contains(item),
                _ => **own == value,
            });
            let expected = BTreeSet::from_iter(matching.map(|(row, _)| row.id.clone()));
            assert_eq!(selected(index, &filter).unwrap(), expected, "{filter:?}");
        }
    }
}

fn assert_loses_nothing(saved: &Salvaged) {
    let Salvaged { lost_ids, lost_unnamed_rows, doubtful_ids, lost_fields, notes, .. } = saved;
    assert!(lost_fields.is_empty(), "{lost_fields:?}");
    assert!(lost_ids.is_empty() && *lost_unnamed_rows == 0 && doubtful_ids.is_empty(), "{notes:?}");
}

/// Only ids are compared, as a crafted manifest can ask for rounding that the stored vectors never had.
fn assert_can_be_changed(specimen: &Specimen, rows: Vec<Row>) {
    let before = Index::open(&specimen.path).unwrap();
    let deleted = DELETED.map(|id| id_in(&before, id));
    let kept = rows.into_iter().map(|row| row.id).filter(|id| !deleted.contains(id));
    let ids: BTreeSet<Id> = kept.chain([id_in(&before, UPSERTED)]).collect();
    match specimen.change().and_then(|_| specimen.writer(&specimen.path).compact()) {
        Err(Error::TooNew { .. }) => {}
        Err(error) if is_untrainable(&error) => {}
        changed => {
            assert_eq!(changed.unwrap().ids().map(Result::unwrap).collect::<Vec<_>>(), Vec::from_iter(ids));
            let report = fsck(&specimen.path).unwrap();
            assert!(report.is_ok(), "after a commit and a compaction: {:?}", report.problems);
        }
    }
}
