//! The types of fields and the kinds of ids.

use annfile::{IdKind, Timestamp};

use super::*;

fn column(name: &str, cells: &[&str]) -> String {
    let rows = cells.iter().map(|cell| format!("\"{}\",[1]\n", cell.replace('"', "\"\"")));
    format!("{name},vector\n") + &rows.collect::<String>()
}

#[track_caller]
fn assert_values(cells: &[&str], values: impl IntoIterator<Item = impl Into<Value>>) {
    assert_eq!(read(column("x", cells)).fields, [field("x", values)]);
}

fn typed(field_type: FieldType) -> Options {
    Options { types: vec![("X".into(), field_type)], ..Options::default() }
}

#[test]
fn a_column_has_the_type_that_suits_all_its_cells() {
    assert_values(&["1", "", "-9223372036854775808", "NA"], [Some(1), None, Some(i64::MIN), None]);
    assert_values(&["1", "2.5", "1e5", "-inf", ".5"], [1.0, 2.5, 1e5, f64::NEG_INFINITY, 0.5]);
    assert_values(&["1.0", "2.0"], [1.0, 2.0]);
    assert_values(&["True", "FALSE", ""], [Some(true), Some(false), None]);
    let times = ["2024-03-01", "2024-03-01 13:00:00+01:00"];
    assert_values(&times, times.map(|time| time.parse::<Timestamp>().unwrap()));
    assert_values(
        &[r#"["a", "\ud83d\ude00"]"#, r#"['b\'s', "c, d", '\xe9']"#, "['e' 'f']", "[]"],
        [vec!["a", "😀"], vec!["b's", "c, d", "é"], vec!["e", "f"], vec![]],
    );
    assert_values(&["", ""], [Value::Null, Value::Null]);
}

#[test]
fn text_stays_text() {
    for cells in [
        &["1", "007"][..],
        &["+49", "30"],
        &["+49 30", "+33 1"],
        &["1e5", "1.50", "A-1"],
        &["12e3456", "1"],
        &["9223372036854775808", "1"],
        &["123456789012345678901234567890"],
        &["9007199254740993", "0.5"],
        &["NA", "None", "inf"],
        &["true", "1"],
        &["2024-03-01", "2024-13-01"],
        &["1,5", "2,25"],
        &["[draft]", "{a,b}", "=1+1"],
    ] {
        assert_values(cells, cells.iter().copied());
    }
}

#[test]
fn a_note_names_the_cell_that_changed_a_type() {
    let notes = |name, cells| read_with(column(name, cells), &Options::default()).notes;
    assert_says(&notes("x", &["1", "2", "ca. 3"]), &["column \"x\" is text", "line 4 holds \"ca. 3\""]);
    assert_says(&notes("x", &["1", "n/a"]), &["null", "line 3 holds \"n/a\""]);
    assert_says(&notes("x", &["31/01/2024"]), &["dates", "line 2"]);
    assert_says(&notes("id", &["1", "Total"]), &["ids are text", "line 3 holds \"Total\""]);
    assert_eq!(notes("x", &["a", "b"]), "");
}

#[test]
fn a_comma_that_may_separate_thousands_needs_proof() {
    let prices = |cells: &str| read(format!("x;vector\n{}", cells.replace(' ', ";[1]\n"))).fields;
    assert_eq!(prices("1,234 0,5 "), [field("x", [1.234, 0.5])]);
    assert_eq!(prices("1,234 5 "), [field("x", ["1,234", "5"])]);
    assert_eq!(prices("1.234 0,5 "), [field("x", ["1.234", "0,5"])]);
    assert_refused_with(column("x", &["1,234"]), &typed(FieldType::Float), &["line 2", "thousands"]);
}

#[test]
fn a_given_type_overrides_the_look() {
    let values = |cells, field_type| read_with(column("x", cells), &typed(field_type)).contents.fields;
    assert_eq!(values(&["1.50", "1e5"], FieldType::Text), [field("x", ["1.50", "1e5"])]);
    assert_eq!(values(&["007", "+3", "12.0"], FieldType::Integer), [field("x", [7, 3, 12])]);
    assert_eq!(values(&["t", "No", "1"], FieldType::Boolean), [field("x", [true, false, true])]);
    let lists = [vec!["a", "b, c"], vec!["d", "e"], vec!["it's", "f"]];
    assert_eq!(values(&["{a,\"b, c\"}", "[d, e]", "it's, f"], FieldType::List), [field("x", lists)]);
    let cause = ["line 3, column \"x\"", "\"2.5\" is not an integer"];
    assert_refused_with(column("x", &["1", "2.5"]), &typed(FieldType::Integer), &cause);
}

#[test]
fn ids_are_numbers_only_if_all_survive_as_such() {
    let read_ids = |cells| read(column("ID", cells)).ids;
    assert_eq!(
        read_ids(&["0", "18446744073709551615", "9007199254740993", "12.0"]),
        ids([0, u64::MAX, (1 << 53) + 1, 12])
    );
    for cells in
        [&["1", "007"][..], &["1", "-1"], &["1", "18446744073709551616"], &["1.0", "a\t\"b\" 😀"], &["NA"]]
    {
        assert_eq!(read_ids(cells), ids(cells.iter().copied()));
    }
    let with_kind = |kind| Options { id_kind: Some(kind), ..Options::default() };
    assert_eq!(read_with(column("id", &["1", "2"]), &with_kind(IdKind::Text)).contents.ids, ids(["1", "2"]));
    assert_refused_with(
        column("id", &["1", "a"]),
        &with_kind(IdKind::Number),
        &["line 3, column \"id\"", "no id"],
    );
}
