//! Files of several megabytes, which are parsed in pieces.

use std::fmt::Write;
use std::io::{self, Read as _};

use super::*;

const ROWS: u64 = 3000;

/// About a kilobyte that holds all that could be taken for the end of a record.
fn long_text(row: u64) -> String {
    format!("{}\r\n\",]}}\n{}é", "a".repeat(row as usize % 900), "b".repeat(400))
}

fn expected() -> Contents {
    let codes = (0..ROWS).map(|row| if row + 1 < ROWS { format!("{row}.50") } else { "x".to_owned() });
    Contents {
        sparse: Vec::new(),
        vectors: (0..ROWS).map(|row| vec![row as f32, 0.5]).collect(),
        ids: ids((0..ROWS).map(|row| if row + 1 < ROWS { row.to_string() } else { "last".to_owned() })),
        fields: vec![field("code", codes), field("text", (0..ROWS).map(long_text))],
    }
}

#[test]
fn the_last_row_of_csv_decides_the_types_of_all() {
    let (expected, mut text) = (expected(), "id,code,text,vector\r\n".to_owned());
    for (row, (id, code)) in expected.ids.iter().zip(&expected.fields[0].2).enumerate() {
        let quoted = long_text(row as u64).replace('"', "\"\"");
        write!(text, "{id},{}, \"{quoted}\",\"[{row}\r\n 0.5]\"\r\n", code.as_text().unwrap()).unwrap();
    }
    let read = read_with(&text, &Options::default());
    assert!(read.contents == expected);
    assert!(read.lines.into_iter().eq((0..ROWS).map(|row| 2 + 4 * row)));
    assert_refused(text + "y,z,z,[1]\r\n", &[&format!("line {},", 2 + 4 * ROWS)]);
}

#[test]
fn the_last_records_of_json_decide_the_types_and_may_bring_new_fields() {
    let (mut expected, mut records) = (expected(), Vec::new());
    for row in 0..ROWS {
        let text = serde_json::to_string(&long_text(row)).unwrap();
        let late = [(1500, r#","b":1"#), (2900, r#","a":true,"B":2"#)]
            .iter()
            .find(|late| late.0 == row)
            .map_or("", |late| late.1);
        let (id, code) = if row + 1 < ROWS {
            (row.to_string(), format!("{row}.50"))
        } else {
            ("\"last\"".into(), "\"x\"".into())
        };
        records.push(format!(r#"{{"id":{id},"code":{code},"text":{text},"vector":[{row},0.5]{late}}}"#));
    }
    expected.fields.push(field(
        "b",
        (0..ROWS).map(|row| [1500, 2900].iter().position(|&late| late == row).map(|n| n as i64 + 1)),
    ));
    expected.fields.push(field("a", (0..ROWS).map(|row| (row == 2900).then_some(true))));
    let lines = read_with(records.join("\n"), &Options::default());
    assert!(lines.contents == expected);
    assert!(lines.lines.into_iter().eq(1..=ROWS));
    assert!(read(format!("[{}]", records.join(","))) == expected);
}

#[test]
fn the_widest_vectors_fit_in_every_format() {
    let values = vec!["0.1250000000000000"; annfile::MAX_DIM];
    for row in [values.join(","), format!("[{}]", values.join(",")), format!("word {}", values.join(" "))] {
        assert!(read(format!("{row}\n")).vectors == [vec![0.125; annfile::MAX_DIM]]);
    }
}

#[test]
fn an_endless_record_is_refused_at_the_limit() {
    let endless = Cursor::new("{\"vector\": [1]}\n{\"text\": \"").chain(io::repeat(b'a'));
    let error =
        annfile_import::open(Source::from_stream(endless, None).unwrap(), &Options::default()).err().unwrap();
    assert_says(&format!("{error:#}"), &["line 2", "64 MiB"]);
}
