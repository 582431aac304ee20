//! `export` followed by `build` gives the same rows back, or `export` says what it leaves behind.

use annfile::{Column, FieldType, Value};

use crate::papers::{AWKWARD, time};
use crate::sandbox::Sandbox;

/// The values again and again, with a null between the rounds.
fn column<T: Into<Value>>(name: &str, field_type: FieldType, values: impl IntoIterator<Item = T>) -> Column {
    let round: Vec<Value> = values.into_iter().map(Into::into).chain([Value::Null]).collect();
    Column::new(name, field_type, round.into_iter().cycle().take(AWKWARD.len()))
}

fn every_type() -> Vec<Column> {
    let times = ["0000-01-01", "9999-12-31T23:59:59.999999999Z", "1969-12-31T23:59:59.000001Z"];
    vec![
        column("text", FieldType::Text, AWKWARD),
        column("empty", FieldType::Text, [""]),
        column("digits", FieldType::Text, ["1", "2"]),
        column("dates as text", FieldType::Text, ["2024-03-01", "2024-03-02T00:00:00Z"]),
        column("integer", FieldType::Integer, [i64::MIN, -1, 0, (1 << 53) + 1, i64::MAX]),
        column(
            "float",
            FieldType::Float,
            [0.1, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, 1.0 / 3.0],
        ),
        column("whole", FieldType::Float, [1.0, -2.0, 1e20]),
        column("boolean", FieldType::Boolean, [true, false]),
        column("time", FieldType::Timestamp, [time("2024-03-01T12:00:00.000000001Z")]),
        column("far", FieldType::Timestamp, times.map(time)),
        column("list", FieldType::List, [vec![], vec![""], vec!["1", "1"], AWKWARD.to_vec()]),
        column("no items", FieldType::List, [Vec::<String>::new()]),
        column("\t\"é\x1b", FieldType::Integer, [1]),
    ]
}

#[track_caller]
fn check_round_trips(sandbox: &Sandbox) {
    for name in ["out.jsonl", "out.parquet"] {
        assert!(!sandbox.says(&format!("export x.ann -o {name}")).contains("warning"));
        sandbox.run(&format!("build {name} -o y.ann --force"));
        for (found, expected) in sandbox.whole_rows("y.ann").iter().zip(sandbox.whole_rows("x.ann")) {
            assert_eq!(found, &expected, "{name}");
        }
        let [found, expected] = ["y.ann", "x.ann"].map(|index| sandbox.info(index));
        for key in ["rows", "id_kind", "fields"] {
            assert_eq!(found[key], expected[key], "{name}");
        }
    }
}

#[test]
fn every_type_with_text_ids() {
    check_round_trips(&Sandbox::with_fields(&AWKWARD, &every_type()));
}

#[test]
fn every_type_with_numbers_as_ids() {
    let ids: Vec<u64> = (0..AWKWARD.len() as u64).map(|row| u64::MAX / 23 * row).collect();
    check_round_trips(&Sandbox::with_fields(&ids, &every_type()));
}

#[test]
fn ids_and_names_that_look_like_something_else() {
    check_round_trips(&Sandbox::with_fields(&["1", "20"], &[]));
    check_round_trips(&Sandbox::with_fields(&["2024-03-01", "2024-03-02"], &[]));
    for names in
        [&["a", "ID", "b", "vector"][..], &["fields"], &["Unnamed: 0", "__index_level_0__", "a.b", " "]]
    {
        let columns: Vec<_> =
            names.iter().map(|&name| Column::new(name, FieldType::Integer, [3, 4])).collect();
        check_round_trips(&Sandbox::with_fields(&[0, u64::MAX], &columns));
    }
}

#[test]
fn a_matrix_says_what_it_leaves_behind() {
    let sandbox = Sandbox::with_papers();
    let said = sandbox.says("export x.ann -o out.npy");
    assert!(said.starts_with("warning: the ids are not the row numbers, and npy holds none"), "{said}");
    assert!(said.contains("\nwarning: npy holds no fields, so it lacks \"title\", \"year\","), "{said}");
    assert!(
        sandbox.says("export x.ann -o out.fvecs --ids ids.txt").starts_with("warning: fvecs holds no fields")
    );
}

#[test]
fn text_ids_go_beside_a_matrix() {
    for (ids, name) in
        [(&AWKWARD[..], "ids.npy"), (&["tab\there", "\"quoted\"", "🙂", "007", " x "], "ids.txt")]
    {
        let sandbox = Sandbox::with_fields(ids, &[]);
        sandbox.run(&format!("export x.ann -o out.fvecs --ids {name}"));
        sandbox.run(&format!("build out.fvecs --ids {name} -o y.ann"));
        assert_eq!(sandbox.whole_rows("y.ann"), sandbox.whole_rows("x.ann"));
    }
    for (id, name, message) in [
        ("a\nb", "ids.txt", "id \"a\\nb\" cannot stand on a line of its own"),
        (" ", "ids.txt", "cannot stand on a line of its own"),
        ("a\0", "ids.npy", "ends in a zero"),
    ] {
        Sandbox::with_fields(&[id], &[]).refuses(&format!("export x.ann -o out.npy --ids {name}"), message);
    }
}
