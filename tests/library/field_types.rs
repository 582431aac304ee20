//! Which values a field takes, how its type may change, and its limits.

use crate::bad_input::assert_invalid;
use crate::case::{Folder, segments_of};
use crate::fields::{built, values_of, zeros};
use annfile::FieldType::{self, Boolean, Float, Integer, List, Text};
use annfile::{
    Column, Error, Index, MAX_FIELDS, MAX_LIST_ITEMS, MAX_NAME_BYTES, MAX_TEXT_BYTES, Result, Timestamp,
    Transaction, Value, Writer, field,
};

/// The first integer that no float holds.
const INEXACT: i64 = (1 << 53) + 1;

fn column(field_type: FieldType, values: impl IntoIterator<Item = impl Into<Value>>) -> Column {
    Column::new("x", field_type, values)
}

fn add(transaction: &mut Transaction, columns: &[Column]) -> Result<()> {
    transaction.add(zeros(columns[0].values.len()).with_fields(columns)).map(drop)
}

/// Joins two columns in each way that there is. Checks that a refusal changes nothing.
fn joined(first: &Column, second: &Column) -> Vec<Result<Index>> {
    let (first, second) = (std::slice::from_ref(first), std::slice::from_ref(second));
    // The first rows are waiting, in a segment of the same transaction, or committed.
    let added = [(100, false), (1, false), (100, true)].map(|(segment_rows, commits)| {
        let folder = Folder::new();
        let writer = folder.builder(1).create()?.writer().thresholds(segments_of(segment_rows));
        let mut transaction = writer.begin()?;
        add(&mut transaction, first)?;
        if commits {
            transaction.commit()?;
            transaction = writer.begin()?;
        }
        let result = add(&mut transaction, second);
        let index = transaction.commit()?.index;
        if result.is_err() {
            assert_eq!(values_of(&index, "x"), first[0].values);
            assert_eq!(index.fields()[0].field_type(), first[0].field_type);
        }
        assert_eq!(values_of(&writer.compact()?, "x"), values_of(&index, "x"));
        result.map(|()| index)
    });
    let ([one, other, merged], rows) = ([(); 3].map(|()| Folder::new()), second[0].values.len());
    built(&one, first);
    let mut build = other.builder(1).start().unwrap();
    build.add_with_ids(zeros(rows).with_fields(second), &Vec::from_iter((100..).take(rows))).unwrap();
    build.finish().unwrap();
    added.into_iter().chain([Writer::new(merged.file()).merge(&[one.file(), other.file()])]).collect()
}

#[test]
fn integers_and_floats_mix_where_nothing_is_lost() {
    let floats = |values: &[f64]| column(Float, values.iter().copied());
    for (first, second, expected) in [
        (
            column(Integer, [-3, i64::MIN, 1 << 60]),
            floats(&[0.5]),
            floats(&[-3.0, i64::MIN as f64, 2f64.powi(60), 0.5]),
        ),
        (column(Integer, [1]), floats(&[f64::INFINITY]), floats(&[1.0, f64::INFINITY])),
        (column(Integer, [1]), floats(&[1e19]), floats(&[1.0, 1e19])),
        (floats(&[0.5]), column(Integer, [Some(7), None]), column(Float, [Some(0.5), Some(7.0), None])),
        (column(Text, [Value::Null]), column(Boolean, [true]), column(Boolean, [None, Some(true)])),
        (column(Boolean, [true]), column(Float, [f64::NAN]), column(Boolean, [Some(true), None])),
        (column(Integer, [Value::Null]), floats(&[0.5]), column(Float, [None, Some(0.5)])),
    ] {
        for index in joined(&first, &second).into_iter().map(Result::unwrap) {
            assert_eq!(index.fields()[0].field_type(), expected.field_type);
            assert_eq!(values_of(&index, "x"), expected.values);
            let last = expected.values.iter().rfind(|value| **value != Value::Null).unwrap();
            assert_eq!(index.select(&field("x").eq(last.clone())).unwrap().len(), 1);
        }
    }
}

#[test]
fn whole_floats_go_into_a_field_of_integers() {
    let mut ways = joined(&column(Integer, [INEXACT]), &column(Float, [2.0, f64::NAN]));
    // A merge goes by the fields' types alone.
    assert_invalid(ways.pop().unwrap(), "was integer before, and no float holds 9007199254740993");
    for index in ways {
        assert_eq!(values_of(&index.unwrap(), "x"), [INEXACT.into(), 2.into(), Value::Null]);
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused() {
    let half = || column(Float, [0.0, 0.5]);
    for (first, second, problem) in [
        (column(Integer, [0, INEXACT, 1 << 60]), half(), "the field holds 9007199254740993"),
        (column(Integer, [i64::MIN, -INEXACT, 0]), half(), "the field holds -9007199254740993"),
        (column(Integer, [0, 1, i64::MAX]), half(), "which no float can"),
        (column(Float, [0.5; 3]), column(Integer, [1, INEXACT]), "none holds 9007199254740993"),
        (
            column(Integer, [1; 3]),
            column(Text, [None, Some("1")]),
            "type text, but the field has the type integer",
        ),
        (column(Text, [""; 3]), column(List, [None, Some(vec!["a"])]), "type list"),
        (column(List, vec![Vec::<String>::new(); 3]), column(Boolean, [None, Some(true)]), "type boolean"),
    ] {
        let mut ways = joined(&first, &second);
        assert_invalid(ways.pop().unwrap(), "index.ann: its field \"x\" has the type");
        for result in ways {
            assert!(
                matches!(&result, Err(Error::BadField { row: 1 | 4, field, .. }) if field == "x"),
                "{result:?}"
            );
            assert_invalid(result, problem);
        }
    }
}

#[test]
fn a_refused_batch_leaves_no_field_and_no_wider_type() {
    let folder = Folder::new();
    let mut transaction = built(&folder, &[column(Integer, [1])]).writer().begin().unwrap();
    add(&mut transaction, &[column(Integer, [2])]).unwrap();
    for (bad, problem) in [
        (Column::new("X", Float, [1.5]), "two columns are named \"X\""),
        (Column::new("", Float, [1.5]), "has 0 bytes"),
        (Column::new("y".repeat(MAX_NAME_BYTES + 1), Float, [1.5]), "has 256 bytes"),
        (Column::new("y", Float, [1.5, 2.5]), "2 values for 1 vectors"),
        (Column::new("y", Integer, [1.5]), "row 1 has a bad value for the field \"y\""),
        (Column::new("y", Text, ["a".repeat(MAX_TEXT_BYTES + 1)]), "16777217 bytes"),
        (Column::new("y", List, [vec!["a".repeat(MAX_TEXT_BYTES), "b".into()]]), "16777217 bytes"),
        (Column::new("y", List, [vec![""; MAX_LIST_ITEMS + 1]]), "65537 items"),
    ] {
        let columns = [column(Float, [0.5]), Column::new("new", Text, ["a"]), bad];
        assert_invalid(add(&mut transaction, &columns), problem);
    }
    add(&mut transaction, &[column(Integer, [INEXACT])]).unwrap();
    let index = transaction.commit().unwrap().index;
    assert_eq!((index.fields().len(), values_of(&index, "x")), (1, column(Integer, [1, 2, INEXACT]).values));
}

#[test]
fn all_that_is_within_the_limits_is_kept() {
    let mut columns = vec![
        Column::new("é".repeat(MAX_NAME_BYTES / 2) + "e", Text, ["a".repeat(MAX_TEXT_BYTES)]),
        Column::new("items", List, [Vec::from_iter((0..MAX_LIST_ITEMS).map(|item| item.to_string()))]),
    ];
    columns.extend((2..MAX_FIELDS as i64).map(|place| Column::new(format!("f{place}"), Integer, [place])));
    let folder = Folder::new();
    let index = built(&folder, &columns);
    let stored = index.get(0).unwrap().unwrap().fields;
    assert!(stored.iter().eq(columns.iter().map(|column| (&column.name[..], &column.values[0]))));
    assert_eq!(
        index.select(&field("items").contains("65535").and(field("F1023").eq(1023))).unwrap().len(),
        1
    );

    let mut transaction = index.writer().begin().unwrap();
    assert_invalid(add(&mut transaction, &[column(Integer, [1])]), "at most 1024 fields, and \"x\"");
    add(&mut transaction, &columns[5..6]).unwrap();
    assert_eq!(transaction.commit().unwrap().index.len(), 2);
}

#[test]
fn timestamps_are_read_with_all_usual_offsets() {
    let noon = Timestamp::from_unix_nanos(1_709_294_400_000_000_000).unwrap();
    for time in [
        "T12:00:00Z",
        "t12:00:00z",
        " 12:00:00",
        "T12:00",
        "T12:00Z",
        " 12:00:00 UTC",
        "T12:00:00.000+00:00",
        "T12:00:00-00:00",
        "T13:00:00+01:00",
        " 13:00:00+01",
        "T13:00:00+0100",
        " 17:45:00 +05:45",
        "T08:30-03:30",
        " 00:00:00-12",
    ] {
        assert_eq!(format!("2024-03-01{time}").parse::<Timestamp>().ok(), Some(noon), "{time}");
    }
    for (given, shown) in [
        ("2024-02-29", "2024-02-29T00:00:00Z"),
        ("2024-01-01T01:00+14:00", "2023-12-31T11:00:00Z"),
        ("1969-12-31 23:59:59.5", "1969-12-31T23:59:59.500Z"),
        ("2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"),
        ("0000-01-01", "0000-01-01T00:00:00Z"),
        ("9999-12-31T23:59:59.999999999", "9999-12-31T23:59:59.999999999Z"),
    ] {
        let time: Timestamp = given.parse().unwrap();
        assert_eq!((time.to_string(), shown.parse().unwrap()), (shown.to_owned(), time));
    }
    for bad in [
        "",
        "2024",
        "1-2-3",
        "01/03/2024",
        "2023-02-29",
        "2024-03-01T",
        "2024-03-01T25:00",
        "2024-03-01T12:00:61",
        "2024-03-01 12:00 CET",
        "2024-03-01T12:00+25:00",
        "2024-03-0é",
        "0000-01-01T00:00+01:00",
        "9999-12-31T23:59-01:00",
    ] {
        assert_invalid(bad.parse::<Timestamp>(), "is no timestamp");
    }
    assert_eq!([i128::MIN, i128::MAX].map(Timestamp::from_unix_nanos), [None; 2]);
}
