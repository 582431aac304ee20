//! JSON Lines and JSON arrays.

use annfile::Timestamp;

use super::*;

const LINES: &str = r#"{"id": 0, "title": "Caf\u00e9 ]}\" \\", "embedding": [0.5, -1], "year": 2020}
{"embedding": [1e-3, 2], "ID": 18446744073709551615, "Title": null}
{"id": 9007199254740993, "embedding": [3, 4], "title": "", "year": -1}
"#;

fn values(json: &[&str]) -> Read {
    let lines: String = json.iter().map(|value| format!("{{\"vector\": [1], \"x\": {value}}}\n")).collect();
    read_with(lines, &Options::default())
}

#[test]
fn lines_and_arrays_hold_the_same_rows() {
    let expected = Contents {
        sparse: Vec::new(),
        vectors: vec![vec![0.5, -1.0], vec![1e-3, 2.0], vec![3.0, 4.0]],
        ids: ids([0, u64::MAX, (1 << 53) + 1]),
        fields: vec![
            field("title", [Some("Café ]}\" \\"), None, Some("")]),
            field("year", [Some(2020), None, Some(-1)]),
        ],
    };
    let array = format!("[{}]\n", LINES.trim_end().replace('\n', ", "));
    for text in [LINES.to_owned(), LINES.replace(", ", ",\n  "), array.replace(", ", ",\n  "), array] {
        for bytes in as_saved(&text) {
            assert_eq!(read(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
        }
    }
    let queries = Contents { vectors: expected.vectors, ..Contents::default() };
    assert_eq!(read_with(LINES, &for_purpose(Purpose::Queries)).contents, queries);
}

#[test]
fn vectors_may_be_bare_lists_strings_or_numbered_members() {
    for text in [
        "[1, 2]\n[3, 4]\n",
        "[[1, 2], [3, 4]]",
        "[\n [\n  1,\n  2\n ],\n [3,4]\n]",
        r#"{"emb": "[1,2]"} {"emb": "[3,4]"}"#,
        r#"{"vector": ["1", "2"]} {"vector": ["3", "4"]}"#,
        r#"{"data": {"values": [1, 2]}} {"data": {"values": [3, 4]}}"#,
        r#"{"0": 1, "1": 2} {"1": 4, "0": 3}"#,
    ] {
        assert_eq!(
            read(text),
            Contents { vectors: vec![vec![1.0, 2.0], vec![3.0, 4.0]], ..Contents::default() },
            "{text}"
        );
    }
}

#[test]
fn strings_stay_text_unless_all_are_dates() {
    let fields = |json| values(json).contents.fields;
    assert_eq!(fields(&[r#""12""#, r#""true""#, r#""[1, 2]""#]), [field("x", ["12", "true", "[1, 2]"])]);
    assert_eq!(fields(&[r#""2024-03-01""#]), [field("x", ["2024-03-01".parse::<Timestamp>().unwrap()])]);
    assert_eq!(fields(&[r#""2024-03-01""#, r#""NA""#]), [field("x", ["2024-03-01", "NA"])]);
    assert_eq!(fields(&[r#""\u0032024-03-01""#]), [field("x", ["2024-03-01"])]);
    assert_says(&values(&[r#""12""#]).notes, &["the string \"12\"", "--type"]);
    assert_eq!(read(r#"{"id": "7", "vector": [1]}"#).ids, ids(["7"]));
}

#[test]
fn numbers_and_lists_keep_their_values() {
    let fields = |json| values(json).contents.fields;
    let floats = [Some(1.0), Some(0.1 + 0.2), None, Some(f64::NEG_INFINITY), Some(f64::INFINITY)];
    assert_eq!(fields(&["1", "0.30000000000000004", "NaN", "-Infinity", "1e999"]), [field("x", floats)]);
    assert_eq!(fields(&["1", "123456789012345678901234"]), [field("x", ["1", "123456789012345678901234"])]);
    assert_eq!(
        fields(&[r#"["1", "NaN"]"#, "[]", "null"]),
        [field("x", [Some(vec!["1", "NaN"]), Some(vec![]), None])]
    );
}

#[test]
fn mixed_and_nested_values_are_kept() {
    let mixed = values(&["1.50", r#""a""#, "true", r#"[{"b": 1}]"#]);
    assert_eq!(mixed.contents.fields, [field("x", ["1.50", "a", "true", r#"[{"b": 1}]"#])]);
    assert_says(&mixed.notes, &["column \"x\" is text", "line 2 holds \"a\""]);

    let nested = values(&["null", r#"{"year": 2020, "by": {"name": "a"}}"#]).contents.fields;
    assert_eq!(nested, [field("x.year", [None, Some(2020)]), field("x.by.name", [None, Some("a")])]);
    let whole = Options { types: vec![("x".into(), FieldType::Text)], ..Options::default() };
    assert_eq!(
        read_with(r#"{"vector": [1], "x": {"a": 1}}"#, &whole).contents.fields,
        [field("x", [r#"{"a": 1}"#])]
    );

    let wrapped = read(r#"{"id": 1, "vector": [1], "fields": {"id": "a", "vector": 2}}"#);
    assert_eq!((wrapped.ids, wrapped.fields), (ids([1]), vec![field("id", ["a"]), field("vector", [2])]));
}

#[test]
fn a_file_of_fields_needs_no_vectors() {
    let contents =
        read_with("{\"year\": 1}\n{}\n{\"lang\": \"en\"}\n", &for_purpose(Purpose::Fields)).contents;
    assert_eq!(
        contents.fields,
        [field("year", [Some(1), None, None]), field("lang", [None, None, Some("en")])]
    );
}

#[test]
fn a_bad_record_is_refused_with_its_place() {
    let deep = format!("{{\"x\": {}", "[".repeat(100_000));
    for (record, cause) in [
        (r#"{"id": 2, "vector": [1, 2, 3]}"#, "dimension 3, but that on line 1 has 2"),
        (r#"{"id": 2, "vector": [1, NaN]}"#, "NaN"),
        (r#"{"id": 2, "vector": [1, null]}"#, "position 1"),
        (r#"{"id": 2, "vector": null}"#, "the vector is missing"),
        (r#"{"id": 2}"#, "no \"vector\""),
        (r#"{"vector": [1, 2]}"#, "no \"id\""),
        (r#"{"id": null, "vector": [1, 2]}"#, "the id is missing"),
        (r#"{"id": 2, "id": 3, "vector": [1, 2]}"#, "twice"),
        (r#"{"id": 2, "vector": [1, 2], "x": "\ud83d"}"#, "UTF-16"),
        (r#"{"id": 2, "vector": [1, 2],}"#, "trailing comma"),
        (r#"{'id': 2}"#, "not JSON"),
        (r#"{"id": 2, "vector": [1,"#, "cropped"),
        ("// done", "no JSON object"),
        (&deep, "nested more than 64 deep"),
    ] {
        assert_refused(format!("{{\"id\": 1, \"vector\": [1, 2]}}\n\n{record}\n"), &["line 3", cause]);
    }
    assert_refused("[[1, 2], [3, 4], [5]]", &["row 2", "dimension 1"]);
    assert_refused(r#"{"data": [{"embedding": [1, 2]}]}"#, &["one object", "jq .data"]);
    assert_refused("[[1, 2], [3, 4]", &["cropped"]);
    assert_refused("[[1, 2]]\n[[3, 4]]\n", &["line 1", "bracket"]);
}

#[test]
fn the_ids_beside_a_matrix_are_not_taken_for_a_vector() {
    let text = r#"{"ids": [1, 2], "embeddings": [[0.5, 2], [3, 4]]}"#;
    assert_refused(text, &["jq .embeddings", "--vector-column \"ids\""]);
    assert_eq!(read(text.replace("ids", "vector")).vectors, [[1.0, 2.0]]);
}
