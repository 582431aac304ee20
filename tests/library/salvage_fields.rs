//! Salvage keeps a row without the fields that it cannot read, and says which those are.

use crate::aged::overwrite;
use crate::case::{Folder, segments_of};
use crate::catalogue::{Catalogue, FIELDS, Records, records_of};
use crate::column_layout::ColumnLayout;
use crate::damage::Blame;
use crate::data::Random;
use crate::fsck::edited;
use crate::layout::{BLOCK, FIRST_COMMIT, Layout, SLOTS, kind, number};
use annfile::{
    Column, ErrorKind, FieldType, IdSet, Index, Result, Salvaged, Thresholds, Value, Vectors, Writer, fsck,
};
use std::collections::BTreeSet;

struct Outcome {
    salvaged: Salvaged,
    records: Records,
    _folder: Folder,
}

fn salvage(bytes: &[u8]) -> Result<Outcome> {
    let folder = Folder::new();
    let damaged = folder.path().join("damaged.ann");
    overwrite(&damaged, bytes);
    let salvaged = Catalogue::writer(&folder.file()).salvage(&damaged)?;
    assert_eq!(fsck(folder.file()).unwrap().problems, []);
    Ok(Outcome { records: records_of(&salvaged.index).unwrap(), salvaged, _folder: folder })
}

fn names(ids: &IdSet) -> BTreeSet<String> {
    assert!(ids.iter().is_sorted_by(|a, b| a < b) && ids.iter().count() as u64 == ids.len());
    ids.iter().map(|id| id.to_string()).collect()
}

fn types(index: &Index) -> Vec<(&str, FieldType)> {
    index.fields().iter().map(|field| (field.name(), field.field_type())).collect()
}

/// Destroys the slots and all manifests.
fn without_manifests(mut bytes: Vec<u8>) -> Vec<u8> {
    let manifests = Layout::chain(&bytes, SLOTS[0]).into_iter().map(|commit| commit.manifest);
    manifests.chain(Some(BLOCK..FIRST_COMMIT)).for_each(|range| bytes[range].fill(0));
    bytes
}

impl Outcome {
    fn lost_fields(&self) -> Vec<(Option<&str>, u64)> {
        self.salvaged.lost_fields.iter().map(|lost| (lost.name.as_deref(), lost.ids.len())).collect()
    }

    /// Every value was once its row's, and every difference from the last commit is owned up to.
    #[track_caller]
    fn assert_is_honest(&self, catalogue: &Catalogue) {
        let Salvaged { index, lost_ids, lost_unnamed_rows, doubtful_ids, lost_fields, notes, .. } =
            &self.salvaged;
        let (lost, doubtful) = (names(lost_ids), names(doubtful_ids));
        let lost_fields: Vec<_> =
            lost_fields.iter().map(|lost| (lost.name.as_deref(), names(&lost.ids))).collect();
        for row in index.rows().map(Result::unwrap) {
            let id = row.id.to_string();
            let version = catalogue.history.iter().find(|it| it.0 == id && it.1.vector == row.vector);
            let (_, record) = version.unwrap_or_else(|| panic!("row {id} is made up"));
            assert!(
                catalogue.records.get(&id) == Some(record) || doubtful.contains(&id),
                "row {id} is stale"
            );
            for ((name, _), expected) in FIELDS.iter().zip(&record.values) {
                let found = row.fields.get(name).unwrap_or(&Value::Null);
                let is_lost =
                    lost_fields.iter().any(|(of, ids)| of.is_none_or(|of| of == *name) && ids.contains(&id));
                // Without the commit that brought fractions, prices are integers.
                let is_true =
                    found == expected || found.as_float().map(Value::Float).as_ref() == Some(expected);
                assert!(if is_lost { *found == Value::Null } else { is_true }, "{name} of {id} is {found:?}");
            }
        }
        let mut saved = doubtful.iter().chain(lost_fields.iter().flat_map(|(_, ids)| ids));
        assert!(
            saved.all(|id| self.records.contains_key(id))
                && !lost.iter().any(|id| self.records.contains_key(id))
        );
        let missing =
            catalogue.records.keys().filter(|id| !self.records.contains_key(*id) && !lost.contains(*id));
        let is_uncounted = notes.iter().any(|note| note.contains("not counted"));
        assert!(is_uncounted || missing.count() as u64 <= *lost_unnamed_rows, "{:?}", self.salvaged);
    }
}

impl Catalogue {
    #[track_caller]
    fn salvaged(&self, damage: impl FnOnce(&mut Vec<u8>)) -> Outcome {
        let mut bytes = self.bytes.clone();
        damage(&mut bytes);
        let outcome = salvage(&bytes).unwrap();
        outcome.assert_is_honest(self);
        outcome
    }
}

#[test]
fn a_sound_file_keeps_its_fields_and_its_tuning() {
    let catalogue = Catalogue::new();
    let (outcome, before) = (catalogue.salvaged(|_| {}), Index::open(catalogue.folder.file()).unwrap());
    let Salvaged { index, lost_ids, doubtful_ids, lost_fields, notes, .. } = &outcome.salvaged;
    assert!(outcome.records == catalogue.records && types(index) == FIELDS);
    assert!(lost_ids.is_empty() && doubtful_ids.is_empty() && lost_fields.is_empty() && notes.is_empty());
    assert!(index.is_tuned() && index.tuned_effort_ratio(1, 0.5) == before.tuned_effort_ratio(1, 0.5));

    let last_recall = catalogue.layout().manifest.end - 12;
    let outcome = catalogue.salvaged(|bytes| *bytes = edited(bytes, &[(last_recall, 4, usize::MAX)]));
    assert!(outcome.records == catalogue.records && !outcome.salvaged.index.is_tuned());
    assert_eq!(outcome.salvaged.notes, ["the tuning is damaged, and was left out"]);
}

#[test]
fn a_damaged_block_of_fields_costs_only_its_own_values() {
    let catalogue = Catalogue::new();
    let titles = catalogue.column(1, "Título").keys;
    let outcome = catalogue.salvaged(|bytes| bytes[titles.start.midpoint(titles.end)] ^= 1);
    // A title has about 44 bytes.
    assert!(matches!(outcome.lost_fields()[..], [(Some("Título"), 90..=100)]), "{:?}", outcome.lost_fields());
    assert!(outcome.records.keys().eq(catalogue.records.keys()));

    let section = catalogue.segment(1).section(kind::FIELDS).range.clone();
    let outcome = catalogue.salvaged(|bytes| bytes[section.start] ^= 1);
    assert_eq!((outcome.lost_fields(), outcome.records.len()), (vec![(None, 300)], 585));
    for offset in section.step_by(BLOCK) {
        let Outcome { salvaged, records, .. } = catalogue.salvaged(|bytes| bytes[offset] ^= 1);
        assert!(records.len() == 585 && salvaged.doubtful_ids.is_empty());
    }
}

#[test]
fn postings_and_numbers_stand_in_for_each_other() {
    let (folder, rows) = (Folder::new(), 20_000);
    let years =
        [Column::new("year", FieldType::Integer, (0..rows).map(|row| (row % 9 > 0).then_some(row % 7)))];
    let unindexed = Thresholds { least_indexed_rows: usize::MAX, ..Thresholds::default() };
    let mut build = folder.builder(1).thresholds(unindexed).start().unwrap();
    build.add(Vectors::new(&vec![0.5f32; rows as usize], 1).unwrap().with_fields(&years)).unwrap();
    let (expected, sound) = (records_of(&build.finish().unwrap()).unwrap(), folder.bytes());
    let segment = Layout::read(&sound, SLOTS[0]).unwrap().segments.remove(0);
    let column = ColumnLayout::all(&sound, &segment).remove(0);
    let [numbers, postings] = [column.numbers, column.postings].map(|array| array.start.midpoint(array.end));
    for offsets in [&[numbers][..], &[postings], &[numbers, postings]] {
        let mut bytes = sound.clone();
        offsets.iter().for_each(|&offset| bytes[offset] ^= 1);
        let outcome = salvage(&bytes).unwrap();
        let lost: BTreeSet<_> =
            outcome.salvaged.lost_fields.iter().flat_map(|lost| names(&lost.ids)).collect();
        assert!(lost.is_empty() == (offsets.len() == 1) && lost.len() < BLOCK / 2, "{} are lost", lost.len());
        for (id, record) in &expected {
            let value = if lost.contains(id) { &Value::Null } else { &record.values[0] };
            assert_eq!(outcome.records[id].values[0], *value, "row {id}");
        }
    }
}

#[test]
fn lost_text_ids_are_named_where_they_can_be_read() {
    let catalogue = Catalogue::new();
    let [second, revised, last] = [1, 2, 3].map(|place| catalogue.segment(place));
    let outcome = catalogue.salvaged(|bytes| bytes[revised.section(kind::VECTORS).range.clone()].fill(0));
    assert_eq!(names(&outcome.salvaged.lost_ids), (40..70).map(Catalogue::id).collect());
    let text = second.section(kind::ID_TEXT).range.clone();
    let outcome = catalogue.salvaged(|bytes| bytes[text.end - 1] ^= 1);
    let ends = second.section(kind::IDS).range.clone().step_by(8);
    let in_last_block = ends.filter(|&end| number(&catalogue.bytes, end, 8) > Some(BLOCK)).count();
    assert_eq!(
        (outcome.salvaged.lost_unnamed_rows, outcome.records.len()),
        (in_last_block as u64, 585 - in_last_block)
    );
    let outcome = catalogue.salvaged(|bytes| bytes[last.outline.start..last.descriptor.end].fill(0));
    assert_eq!(outcome.salvaged.lost_unnamed_rows, 5);
    assert!(catalogue.salvaged(|bytes| bytes[second.descriptor].fill(0)).records == catalogue.records);
}

#[test]
fn the_ordinals_of_text_ids_are_not_taken_for_ids() {
    let folder = Folder::new();
    let mut build = folder.builder(1).start().unwrap();
    build.add_with_ids(Vectors::new(&[1f32, 2.0], 1).unwrap(), &["ordinal0", "ordinal1"]).unwrap();
    build.finish().unwrap();
    let segment = Layout::read(&folder.bytes(), SLOTS[0]).unwrap().segments.remove(0);
    for range in [segment.section(kind::IDS).range.clone(), segment.outline.start..segment.descriptor.end] {
        let mut bytes = folder.bytes();
        bytes[range].fill(0);
        let Salvaged { index, lost_ids, lost_unnamed_rows, .. } = salvage(&bytes).unwrap().salvaged;
        assert_eq!((index.len(), lost_ids.len(), lost_unnamed_rows), (0, 0, 2));
    }
}

#[test]
fn segments_name_their_own_fields() {
    let catalogue = Catalogue::new();
    let chain = Layout::chain(&catalogue.bytes, SLOTS[0]);
    // The oldest manifest has no kind of ids, and the next has no fractions, no note and no tuning.
    for kept in 0..=3 {
        let lost = &chain[..chain.len() - kept];
        let outcome =
            catalogue.salvaged(|bytes| lost.iter().for_each(|it| bytes[it.manifest.clone()].fill(0)));
        let Salvaged { index, doubtful_ids, lost_fields, .. } = &outcome.salvaged;
        assert!(catalogue.records.iter().all(|(id, record)| outcome.records.get(id) == Some(record)));
        assert!(types(index) == FIELDS && lost_fields.is_empty() && index.is_tuned() == (kept == 3));
        assert_eq!((index.len(), doubtful_ids.len()), (605, 605));
    }
}

/// Adds a row for each value, once the row before is deleted.
fn file_of(values: &[Value]) -> Folder {
    let folder = Folder::new();
    folder.builder(1).create().unwrap();
    let writer = Writer::new(folder.file()).defer_upkeep(true);
    for (row, value) in values.iter().enumerate() {
        let (mut transaction, column) =
            (writer.begin().unwrap(), Column::new("x", value.field_type().unwrap(), [value.clone()]));
        let id = format!("{value:?}");
        transaction.add_with_ids(Vectors::new(&[1f32], 1).unwrap().with_fields(&[column]), &[&id]).unwrap();
        transaction.commit().unwrap();
        if row + 1 < values.len() {
            let mut transaction = writer.begin().unwrap();
            transaction.delete(&[id]).unwrap();
            transaction.commit().unwrap();
        }
    }
    folder
}

#[test]
fn without_a_manifest_the_newest_type_holds_and_other_values_are_reported() {
    let large = Value::Integer((1 << 60) + 1);
    for [old, new] in [["a".into(), 1.into()], [large.clone(), 0.5.into()], [0.5.into(), large]] {
        let outcome = salvage(&without_manifests(file_of(&[old.clone(), new.clone()]).bytes())).unwrap();
        assert_eq!(types(&outcome.salvaged.index), [("x", new.field_type().unwrap())]);
        assert_eq!(outcome.records[&format!("{new:?}")].values, [new]);
        assert_eq!(outcome.records[&format!("{old:?}")].values, [Value::Null]);
        assert_eq!(names(&outcome.salvaged.lost_fields[0].ids), [format!("{old:?}")].into());
    }
}

#[test]
fn integers_that_a_merge_has_copied_behind_floats_stay_floats() {
    let (parts, merged) = ([0.5.into(), 2.into()].map(|value: Value| file_of(&[value])), Folder::new());
    let index =
        Writer::new(merged.file()).thresholds(segments_of(1)).merge(&parts.each_ref().map(Folder::file));
    let outcome = salvage(&without_manifests(merged.bytes())).unwrap();
    assert!(outcome.records == records_of(&index.unwrap()).unwrap() && outcome.lost_fields().is_empty());
}

#[test]
fn random_damage_is_owned_up_to() {
    let (catalogue, mut random, mut outcomes) = (Catalogue::new(), Random::new(174), [0; 3]);
    let chain = Layout::chain(&catalogue.bytes, SLOTS[0]);
    let sections = chain[0].segments.iter().flat_map(|segment| &segment.sections);
    let parts =
        sections.filter(|it| !(kind::MODEL..kind::DELETED_BITMAP).contains(&it.kind)).map(|it| &it.range);
    let parts = parts.chain(chain[0].segments.iter().map(|segment| &segment.descriptor));
    let parts: Vec<_> = parts.chain(chain.iter().map(|commit| &commit.manifest)).collect();
    for round in 0..120 {
        let (_blame, mut bytes) = (Blame(format!("round {round}")), catalogue.bytes.clone());
        for _ in 0..=random.below(6) {
            let part = parts[random.below(parts.len())];
            let (start, length) = (part.start + random.below(part.len()), [1, 64, 6000][random.below(3)]);
            bytes.iter_mut().skip(start).take(length).for_each(|byte| *byte = random.bits() as u8);
        }
        if random.below(4) == 0 {
            bytes.truncate(random.below(bytes.len()) | 1);
        }
        match salvage(&bytes) {
            Ok(outcome) => {
                outcome.assert_is_honest(&catalogue);
                outcomes[usize::from(outcome.lost_fields().is_empty())] += 1;
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
                outcomes[2] += 1;
            }
        }
    }
    assert!(
        outcomes[0] > 15 && outcomes[1] > 15 && outcomes[2] < 20,
        "fields lost, kept, no file: {outcomes:?}"
    );
}
