//! Fields come back as they went in, by every way of writing and reading.

use crate::bad_input::assert_invalid;
use crate::case::{Folder, least_budget, segments_of};
use crate::data::Random;
use crate::ledger::Ledger;
use crate::naming::number;
use crate::records::{FLOATS, INTEGERS, TIMES, record_of};
use annfile::{Column, FieldType, IdKind, Index, Quality, Thresholds, Timestamp, Value, Vectors, field};

pub fn zeros(rows: usize) -> Vectors<'static> {
    static ZEROS: [f32; 70_000] = [0.0; _];
    Vectors::new(&ZEROS[..rows], 1).unwrap()
}

/// A sound file of these columns, in one segment that is scanned.
pub fn built(folder: &Folder, columns: &[Column]) -> Index {
    let thresholds = Thresholds { least_indexed_rows: usize::MAX, ..Thresholds::default() };
    let rows = zeros(columns[0].values.len()).with_fields(columns);
    let index = folder.builder(1).thresholds(thresholds).build(rows).unwrap();
    assert_eq!(annfile::fsck(folder.file()).unwrap().problems, []);
    index
}

pub fn values_of(index: &Index, name: &str) -> Vec<Value> {
    index.rows().map(|row| row.unwrap().fields.get(name).unwrap().clone()).collect()
}

#[test]
fn awkward_values_come_back_exactly() {
    let lists = [vec![], vec![""], vec!["b", "a", "b", "b"], vec!["\0", "", ""], vec![]];
    for (field_type, values) in [
        (FieldType::Integer, INTEGERS.map(Value::from).to_vec()),
        (FieldType::Float, FLOATS.map(Value::from).to_vec()),
        (FieldType::Boolean, vec![true.into(), false.into()]),
        (FieldType::Text, ["", "\0", "a\0", "a", "\t\"\n", "🦀", "null"].map(Value::from).to_vec()),
        (FieldType::Text, vec!["".into()]),
        (FieldType::Timestamp, TIMES.map(|time| time.parse::<Timestamp>().unwrap().into()).to_vec()),
        (FieldType::List, lists.map(Value::from).to_vec()),
        (FieldType::List, vec![Value::List(vec![])]),
        (FieldType::Integer, vec![]),
    ] {
        let (folder, with_nulls) =
            (Folder::new(), |null: Value| [&[null][..], &values, &[Value::Null]].concat());
        let index = built(&folder, &[Column::new("x", field_type, with_nulls(f64::NAN.into()))]);
        // Unlike equality, the text tells the two zeros apart.
        assert_eq!(format!("{:?}", values_of(&index, "x")), format!("{:?}", with_nulls(Value::Null)));
        assert_eq!(index.select(&field("x").is_null()).unwrap().len(), 2);
        let mut transaction = index.writer().begin().unwrap();
        transaction.delete(&[0]).unwrap();
        transaction.commit().unwrap();
        let compacted = index.writer().compact().unwrap();
        assert_eq!(
            format!("{:?}", values_of(&compacted, "x")),
            format!("{:?}", &with_nulls(Value::Null)[1..])
        );
    }
}

#[test]
fn columns_work_at_each_width_of_their_numbers() {
    for distinct in [255, 256, 65_535, 65_536] {
        // The last rows are null, and repeat the highest value.
        let numbers = (0..distinct).rev().map(Some).chain([None, Some(distinct - 1)]);
        let lists = numbers.clone().map(|number| number.map(|number| vec![format!("{number:05}")]));
        let columns =
            [Column::new("x", FieldType::Integer, numbers), Column::new("y", FieldType::List, lists)];
        let folder = Folder::new();
        let index = built(&folder, &columns);
        assert!(columns.iter().all(|column| values_of(&index, &column.name) == column.values));
        for (filter, rows) in [
            (field("x").ge(0), distinct + 1),
            (field("x").gt(0), distinct),
            (field("x").ne(distinct - 1), distinct - 1),
            (field("x").eq(distinct - 1), 2),
            (field("x").gt(distinct - 1), 0),
            (!field("y").contains(format!("{:05}", distinct - 1)), distinct - 1),
        ] {
            assert_eq!(index.select(&filter).unwrap().len(), rows as u64, "{filter:?}");
        }
    }
}

#[test]
fn later_rows_bring_new_fields_and_names_keep_their_first_spelling() {
    let folder = Folder::new();
    let writer = built(&folder, &[Column::new("Größe", FieldType::Integer, [1, 2])]).writer();
    let mut transaction = writer.begin().unwrap();
    let later = [Column::new("new", FieldType::Text, ["a"]), Column::new("GRÖßE", FieldType::Integer, [3])];
    transaction.add(zeros(1).with_fields(&later)).unwrap();
    transaction.upsert(zeros(1).with_fields(&later[..1]), &[0]).unwrap();
    transaction.commit().unwrap();
    let mut transaction = writer.begin().unwrap();
    transaction.add(zeros(0).with_fields(&[Column::new("unused", FieldType::Float, [0.0; 0])])).unwrap();
    for index in [transaction.commit().unwrap().index, writer.compact().unwrap()] {
        assert!(index.fields().iter().map(|field| field.name()).eq(["Größe", "new", "unused"]));
        assert_eq!(values_of(&index, "größe"), [Value::Null, 2.into(), 3.into()]);
        assert_eq!(values_of(&index, "NEW"), ["a".into(), Value::Null, "a".into()]);
        assert_eq!(index.get(1).unwrap().unwrap().fields.get("other"), None);
    }
}

#[test]
fn fields_and_text_ids_last_through_upkeep_merge_and_compaction() {
    let rows = Random::new(300).embeddings(9000, 16, 6);
    let small = |writer: annfile::Writer| writer.thresholds(segments_of(2500)).memory(least_budget(&rows));
    // The first segment of each part is copied as it is, and the others are rebuilt.
    let [mut merged, other] = [0, 1].map(|part| {
        let mut ledger = Ledger::new(16).labelled(IdKind::Text, 301 + part).writing(small);
        let ids = Vec::from_iter((0..4500).map(|row| 2 * row + part));
        for batch in [0..2500, 2500..3000, 3000..4400, 4400..4500] {
            ledger.commit(|entry| {
                entry
                    .add_with_ids(&rows.select(ids[batch.clone()].iter().map(|&id| id as usize)), &ids[batch])
            });
        }
        ledger.commit(|entry| entry.delete(ids[2500..].iter().copied().step_by(2)));
        ledger.check();
        ledger
    });
    merged
        .writer
        .clone()
        .overwrite(true)
        .merge(&[merged.case.folder.file(), other.case.folder.file()])
        .unwrap();
    merged.table.extend(other.table);
    merged.labels.records.extend(other.labels.records);
    merged.labels.known.extend(Vec::from_iter(
        other.labels.known.into_iter().filter(|it| !merged.labels.known.contains(it)),
    ));
    merged.check();
    merged.commit(|entry| entry.upsert(&rows.select(0..300), &Vec::from_iter((0..9000).step_by(30))));
    merged.writer.compact().unwrap();

    let answers = merged.check().search(&rows.select(0..50), 10, Quality::Effort(10));
    assert!(answers.work().codes_scored > 0);
    for hit in answers.iter().flatten() {
        assert_eq!(
            &record_of(&merged.case.index.fields_of(hit).unwrap()),
            merged.labels.record(number(&hit.id))
        );
    }
    assert_eq!(annfile::fsck(merged.case.folder.file()).unwrap().problems, []);
}

#[test]
fn a_hit_of_another_commit_gets_the_fields_that_its_id_has_here() {
    let folder = Folder::new();
    let old = built(&folder, &[Column::new("x", FieldType::Integer, [10, 11, 12])]);
    let hits = old.search(&[0.0]).run().unwrap();
    let mut transaction = old.writer().begin().unwrap();
    transaction.delete(&[0]).unwrap();
    transaction.upsert(zeros(1).with_fields(&[Column::new("x", FieldType::Integer, [21])]), &[1]).unwrap();
    for new in [transaction.commit().unwrap().index, old.writer().compact().unwrap()] {
        assert_invalid(new.fields_of(&hits[0]), "id 0 is not in the index");
        assert_eq!(new.fields_of(&hits[1]).unwrap().into_values(), [21.into()]);
        assert_eq!(new.fields_of(&hits[2]).unwrap().into_values(), [12.into()]);
        let newer_hit = &new.search(&[0.0]).run().unwrap()[0];
        assert_eq!(old.fields_of(newer_hit).unwrap().into_values(), [11.into()]);
    }
}

#[test]
fn a_long_text_that_many_rows_share_is_kept_once_and_goes_with_its_last_row() {
    let (folder, texts) = (Folder::new(), ["gone", "kept", "more"].map(|word| word.repeat(5000)));
    let mut transaction = folder.builder(1).create().unwrap().writer().begin().unwrap();
    let column = Column::new("body", FieldType::Text, (0..600).map(|row| &texts[row % 3]));
    transaction.add(zeros(600).with_fields(&[column])).unwrap();
    transaction.delete(&Vec::from_iter((0..600).step_by(3).chain([1]))).unwrap();
    let index = transaction.commit().unwrap().index;
    let live = (2..600).filter(|row| row % 3 != 0);
    assert_eq!(values_of(&index, "body"), Vec::from_iter(live.map(|row| Value::from(&texts[row % 3]))));
    let bytes = folder.bytes();
    assert!(bytes.len() < 80_000 && !bytes.windows(8).any(|bytes| bytes == b"gonegone"));
    assert_eq!(annfile::fsck(folder.file()).unwrap().problems, []);
}

#[test]
fn replacing_groups_of_rows_in_turn_makes_few_segments() {
    let folder = Folder::new();
    let mut transaction = folder.builder(1).create().unwrap().writer().defer_upkeep(true).begin().unwrap();
    transaction.add(zeros(0).with_fields(&[Column::new("document", FieldType::Integer, [0; 0])])).unwrap();
    // Each of 300 documents has its 20 rows replaced twice, some while they wait and some in a segment.
    for turn in 0..900 {
        let deleted = transaction.delete_where(&annfile::field("document").eq(turn % 300)).unwrap();
        assert_eq!(deleted, if turn < 300 { 0 } else { 20 });
        let column = Column::new("document", FieldType::Integer, [turn % 300; 20]);
        transaction.add(zeros(20).with_fields(&[column])).unwrap();
    }
    let index = transaction.commit().unwrap().index;
    assert!(index.ids().map(Result::unwrap).eq(12_000..18_000));
    assert_eq!(index.info().unwrap().segments.len(), 3);
}

#[test]
fn hundreds_of_fields_are_written_within_a_small_budget() {
    let (folder, rows) = (Folder::new(), 1500);
    let value = |field: usize, row: usize| {
        format!("a value that is long enough to fill memory: {}", field * row % 97)
    };
    let column =
        |field| Column::new(format!("f{field}"), FieldType::Text, (0..rows).map(|row| value(field, row)));
    let columns: Vec<Column> = (0..150).map(column).collect();
    let index = folder.builder(1).memory(32 << 20).build(zeros(rows).with_fields(&columns)).unwrap();
    assert_eq!(values_of(&index, "f149"), columns[149].values);
    assert_eq!(annfile::fsck(folder.file()).unwrap().problems, []);
}

#[test]
fn compaction_leaves_no_start_of_a_deleted_text_id() {
    let folder = Folder::new();
    let mut build = folder.builder(1).start().unwrap();
    build.add_with_ids(zeros(2), &["alice", "zoe@mail.example"]).unwrap();
    let writer = build.finish().unwrap().writer();
    let mut transaction = writer.begin().unwrap();
    transaction.delete(&["zoe@mail.example"]).unwrap();
    transaction.commit().unwrap();
    assert!(writer.compact().unwrap().contains("alice").unwrap());
    // The manifest holds the start of an id as a little-endian number.
    assert!(!folder.bytes().windows(4).any(|bytes| bytes == b"zoe@" || bytes == b"@eoz"));
    assert_eq!(annfile::fsck(folder.file()).unwrap().problems, []);
}
