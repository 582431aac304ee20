//! Sparse vectors in svmlight and JSON.

use annfile::{FieldType, Value};
use annfile_import::{Format, Options, Purpose};

use crate::*;

fn rows() -> Vec<Vec<(u32, f32)>> {
    vec![vec![(0, 0.5), (7, -2.0)], vec![], vec![(3, 0.001), (4_294_967_294, 1.0)]]
}

#[test]
fn svmlight_is_read_however_it_was_saved() {
    let text = "# made by hand\n+1 qid:4 0:.5 7:-2 # 9:9\n-1\tqid:4\n+1  qid:5\t4294967294:1 3:1e-3 \n";
    let fields = vec![field("label", [1, -1, 1]), field("qid", [4, 4, 5])];
    let expected = Contents { sparse: rows(), fields, ..Contents::default() };
    as_saved(text).iter().for_each(|bytes| assert_eq!(read(bytes), expected));
    assert_eq!(read_with(text, &Options::default()).lines, [2, 3, 4]);
    assert_eq!(
        read_with(text, &for_purpose(Purpose::Queries)).contents,
        Contents { sparse: rows(), ..Contents::default() }
    );
}

#[test]
fn labels_have_the_type_that_suits_all() {
    let labels = |words: [&str; 2]| read(words.map(|word| format!("{word} 1:1\n")).concat()).fields;
    assert_eq!(labels(["2", "+0.5"]), [field("label", [2.0, 0.5])]);
    assert_eq!(labels(["+1", "spam"]), [field("label", ["+1", "spam"])]);
    assert_eq!(labels(["3", "1,5"]), [field("label", [vec!["3"], vec!["1", "5"]])]);
    assert_eq!(labels(["", "a,b"]), [field("label", [None, Some(vec!["a", "b"])])]);
    assert_eq!(labels(["", "7"]), [field("label", [Value::Null, 7.into()])]);
    assert_eq!(labels(["", ""]), []);
    let options = Options { types: vec![("label".into(), FieldType::Text)], ..Options::default() };
    assert_eq!(read_with("1,5 1:1\n", &options).contents.fields, [field("label", ["1,5"])]);
}

#[test]
fn labels_may_be_the_ids() {
    let options = Options { id_column: Some("label".into()), ..Options::default() };
    assert_eq!(read_with("a 1:1\nb 2:1\n", &options).contents.ids, ids(["a", "b"]));
    assert_refused_with("a 1:1\n2:1\n", &options, &["line 2: it has no label for its id"]);
}

#[test]
fn svmlight_of_many_blocks_keeps_its_order_and_its_lines() {
    let row = |row: u32| (0..row % 40).map(|entry| (row + 3 * entry, entry as f32 + 0.5)).collect::<Vec<_>>();
    let rows: Vec<_> = (0..30_000).map(row).collect();
    let line = |row: &Vec<(u32, f32)>| {
        row.iter().map(|(index, value)| format!(" {index}:{value}")).collect::<String>()
    };
    let text: String = rows.iter().map(|row| format!("1{}\n", line(row))).collect();
    let contents = read(format!("{text}1,2\n"));
    assert!(contents.sparse[..rows.len()] == rows);
    assert_eq!(contents.fields[0].1, Some(FieldType::List));
    assert_refused(format!("{text}1 2:x\n"), &["line 30001: at index 2, \"x\" is not a number"]);
}

#[test]
fn a_bad_line_of_svmlight_is_named() {
    for (line, cause) in [
        ("1 5:1 2:1 5:2", "the index 5 is given twice"),
        ("1 -1:1", "the index -1 is not a whole number from 0 to 4294967294"),
        ("1 4294967295:1", "the index 4294967295 is not"),
        ("1 2.5:1", "the index 2.5 is not"),
        ("1 2:nan", "at index 2, the value is NaN or infinite"),
        ("1 2:1e39", "at index 2, 1e39 overflows f32"),
        ("1 2:0,5", "at index 2, \"0,5\" is not a number"),
        ("1 2: 3", "at index 2, the value is missing"),
        ("1 2 3", "\"2\" is not an index and a value"),
        ("1 word:3", "\"word:3\" is not an index and a value"),
        ("1 2:1 qid:3", "\"qid:3\" must stand before the entries"),
        ("1 qid: 2:1", "nothing follows qid:"),
    ] {
        assert_refused_with(format!("1 1:1\n\n{line}\n"), &as_format(Format::Svmlight), &["line 3: ", cause]);
    }
    assert_refused("1 1:1\n1 1:1\n1 1:1 27", &["line 3", "may be cropped"]);
}

#[test]
fn words_that_look_like_entries_are_no_svmlight() {
    assert_eq!(read("3:1 0.5 1\n12:30 2 3\n").ids, ids(["3:1", "12:30"]));
}

#[test]
fn json_has_indices_and_values_in_an_object_or_in_the_record() {
    let lists = [
        r#""indices":["7","0"],"values":["-2",0.5]"#,
        r#""values":[],"indices":[]"#,
        r#""indices":[3,4294967294.0],"values":[1e-3,1]"#,
    ];
    for (open, close) in [(r#""vector":{"#, "}"), (r#""meta":{"terms":{"#, "}}"), ("", "")] {
        let text: String = (lists.iter().zip(5..))
            .map(|(lists, id)| format!("{{\"id\":{id},{open}{lists}{close},\"n\":1}}\n"))
            .collect();
        let expected = Contents {
            sparse: rows(),
            ids: ids([5, 6, 7]),
            fields: vec![field("n", [1; 3])],
            ..Contents::default()
        };
        assert_eq!(read(text), expected);
    }
}

#[test]
fn json_without_values_is_a_set() {
    let set = "{\"vector\":{\"indices\":[2]}}\n";
    let contents =
        read(format!("{}{{\"vector\":{{\"indices\":[1],\"values\":[3]}}}}\n{set}", set.repeat(150)));
    assert_eq!(contents.sparse[149..], [[(2, 1.0)], [(1, 3.0)], [(2, 1.0)]]);
    assert_eq!(contents.fields, []);
}

#[test]
fn dense_and_sparse_in_one_record_need_a_choice() {
    let text = r#"{"values":[1,2],"sparse":{"indices":[4],"values":[3]}}"#;
    assert_refused(text, &["--vector-column"]);
    let choose = |name: &str| Options {
        vector_column: Some(name.into()),
        columns: Some(Vec::new()),
        ..Options::default()
    };
    assert_eq!(read_with(text, &choose("sparse")).contents.sparse, [[(4, 3.0)]]);
    assert_eq!(read_with(text, &choose("values")).contents.vectors, [[1.0, 2.0]]);
}

#[test]
fn a_bad_sparse_record_is_named() {
    for (vector, cause) in [
        (r#"{"indices":[1,2],"values":[1]}"#, "the lists differ in length: indices 2, values 1"),
        (r#"{"indices":[1,1]}"#, "the index 1 is given twice"),
        (r#"{"indices":[-1]}"#, "the index -1 is not a whole number"),
        (r#"{"indices":["a"]}"#, "is not a list of whole numbers"),
        (r#"{"indices":[1],"values":[NaN]}"#, "NaN or infinite"),
        (r#"{"indices":[1],"values":null}"#, "missing"),
        (r#"{"values":[1]}"#, "the record has no \"vector.indices\""),
    ] {
        assert_refused(
            format!("{{\"vector\":{{\"indices\":[1]}}}}\n{{\"vector\":{vector}}}\n"),
            &["line 2", cause],
        );
    }
    assert_refused(r#"{"vector":{"indices":[1],"value":[2]}}"#, &["\"vector.value\" holds lists of numbers"]);
    assert_refused("id,indices\n1,\"[1,2]\"\n", &["sparse vectors are not read from CSV"]);
}
