//! word2vec, fastText and GloVe.

use super::*;

const WORDS: [&str; 7] = ["route 66", ",", "new york", "7", "café", "\"", ". . ."];

fn vector(row: usize) -> Vec<f32> {
    vec![row as f32 + 0.5, -1.25, 10.0]
}

fn contents(words: &[&str]) -> Contents {
    Contents {
        sparse: Vec::new(),
        vectors: (0..words.len()).map(vector).collect(),
        ids: ids(words.iter().copied()),
        fields: Vec::new(),
    }
}

fn binary(header: &str, words: &[&str], row_end: &str) -> Vec<u8> {
    let mut bytes = header.as_bytes().to_vec();
    for (row, word) in words.iter().enumerate() {
        bytes.extend(format!("{word} ").bytes());
        bytes.extend(vector(row).into_iter().flat_map(f32::to_le_bytes).chain(row_end.bytes()));
    }
    bytes
}

#[test]
fn the_last_fields_are_the_numbers_with_or_without_a_header() {
    let lines: String =
        WORDS.iter().enumerate().map(|(row, word)| format!("{word} {row}.5 -1.25 10\n")).collect();
    for text in [format!("7 3\n{lines}"), format!("7 3 \n{}", lines.replace('\n', " \n")), lines] {
        for bytes in as_saved(&text) {
            assert_eq!(read(&bytes), contents(&WORDS), "{}", String::from_utf8_lossy(&bytes));
        }
    }
    assert_eq!(read("2 3\n1 0.5 -1.25 10\n2 1.5 -1.25 10\n"), contents(&["1", "2"]));
    assert_eq!(read("[ 0.5 -1.25 10\n  1.5 -1.25 10\n"), contents(&["[", " "]));
}

#[test]
fn binary_rows_may_end_with_a_line_end_or_not() {
    let words = ["the", "café", "7"];
    for row_end in ["", "\n"] {
        assert_eq!(read(binary("3 3\n", &words, row_end)), contents(&words));
    }
}

#[test]
fn the_word_is_a_field_where_the_ids_come_from_elsewhere() {
    let contents = read_with("a 1 2\n", &Options { ids_elsewhere: true, ..Options::default() }).contents;
    assert_eq!((contents.ids, contents.fields), (Vec::new(), vec![field("word", ["a"])]));
}

#[test]
fn a_file_that_differs_from_its_header_is_refused() {
    assert_refused("3 2\na 1 2\nb 3 4\n", &["cropped", "promises 3 rows, but it has 2"]);
    assert_refused("1 2\na 1 2\nb 3 4\n", &["promises 1 row, but it has 2"]);
    assert_refused("2 2\na 1 2\nb 3", &["line 3", "1 number", "cropped"]);
    assert_refused("2 2\na 0.1 0.2 0.3\nb 0.4 0.5 0.6\n", &["dimension as 2", "3 numbers"]);
    assert_refused_with("1 99999999999\na 1\n", &as_format(Format::Word2vec), &["dimension as 99999999999"]);
    let whole = binary("2 3\n", &["a", "b"], "\n");
    for length in 16..whole.len() - 1 {
        assert_refused(&whole[..length], &["cropped"]);
    }
    assert_refused(binary("1 3\n", &["a", "b"], "\n"), &["row 1", "goes on"]);
    assert_refused(b"\xba\x16\x4f\x2f\x0c\0\0\0", &["fastText", ".vec"]);
}

#[test]
fn a_bad_line_is_refused_with_its_number() {
    for (line, cause) in [
        ("c 0.5", "1 number after its word, but the dimension is 2"),
        ("c 0.12345 0.5 0.5", "3 numbers after its word"),
        ("c 0.5 nan", "NaN"),
        ("c x 0.5", "\"x\" is not a number"),
    ] {
        assert_refused(format!("a 1 2\nb 3 4\n\n{line}\n"), &["line 4", cause]);
    }
}

#[test]
fn other_files_are_not_taken_for_text() {
    assert_refused("just some words\n", &["--format"]);
    assert_refused(b"\x01\0,\0\n1,2\n", &["--format"]);
}
