//! Ids and fields as `query`, `get` and `info` print them.

use annfile::{Column, FieldType};
use serde_json::{Value, json};

use crate::papers::AWKWARD;
use crate::sandbox::Sandbox;

/// Undoes a cell's escapes as the manual says.
fn unescape(cell: &str) -> String {
    let (mut bytes, mut text) = (cell.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        text.push(match (byte == b'\\').then(|| bytes.next().unwrap()) {
            None => byte,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b'x') => {
                let digits = [bytes.next().unwrap(), bytes.next().unwrap()];
                u8::from_str_radix(str::from_utf8(&digits).unwrap(), 16).unwrap()
            }
            Some(other) => other,
        });
    }
    String::from_utf8(text).unwrap()
}

#[track_caller]
fn assert_printable(output: &str) {
    let is_raw =
        |letter: char| letter.is_control() && !"\t\n".contains(letter) || "\u{202e}\u{2028}".contains(letter);
    assert!(!output.contains(is_raw), "{output:?}");
}

fn with_awkward_text() -> Sandbox {
    let lists = AWKWARD.map(|text| vec![text, ""]);
    let columns =
        [Column::new("=\x1b\t", FieldType::Text, AWKWARD), Column::new("list", FieldType::List, lists)];
    Sandbox::with_fields(&AWKWARD, &columns)
}

#[test]
fn every_type_in_tsv() {
    let sandbox = Sandbox::with_papers();
    let expected = r#"query|rank|id|distance|title|year|score|open|seen|tags
0|1|p-2|0.0|Ants|2021|0.5|true|2024-03-01T00:00:00Z|["a","b"]
0|2|\-p|1.0||-44|-2.0|false|1999-12-31T23:59:59.500Z|[]
0|3|7|2.0|\N|\N|\N|\N|\N|\N
"#;
    assert_eq!(sandbox.run("query x.ann q.npy -k 3"), expected.replace('|', "\t"));
    assert_eq!(
        sandbox.run("get x.ann p-1 7 --show tags,year"),
        "id\ttags\tyear\tvector\np-1\t[\"b\"]\t2020\t[3.0,0.0]\n7\t\\N\t\\N\t[2.0,0.0]\n"
    );
    assert_eq!(sandbox.run("get x.ann --no-fields -- -p"), "\\-p\t1.0\t0.0\n");
}

#[test]
fn every_type_in_json() {
    let sandbox = Sandbox::with_papers();
    let full = json!({
        "title": "Ants", "year": 2021, "score": 0.5, "open": true, "seen": "2024-03-01T00:00:00Z", "tags": ["a", "b"],
    });
    let nulls = json!({"title": null, "year": null, "score": null, "open": null, "seen": null, "tags": null});
    let hits = sandbox.json_lines("query x.ann q.npy --json").remove(0)["hits"].take();
    assert_eq!(hits[0], json!({"id": "p-2", "distance": 0.0, "fields": full}));
    assert_eq!(hits[2], json!({"id": "7", "distance": 2.0, "fields": nulls}));
    assert_eq!(
        sandbox.json_lines("get x.ann p-2 --json"),
        [json!({"id": "p-2", "vector": [0.0, 0.0], "fields": full})]
    );
}

#[test]
fn infinity_has_one_form_everywhere() {
    let column = Column::new("x", FieldType::Float, [f64::INFINITY, f64::NEG_INFINITY]);
    let sandbox = Sandbox::with_fields(&[0, 1], &[column]);
    for command in [
        "query x.ann q.npy",
        "query x.ann q.npy --json",
        "get x.ann 0 1 --json",
        "export x.ann -o - --format jsonl",
    ] {
        let text = sandbox.run(command).replace(':', "\t");
        assert!(text.contains("\t1e999") && text.contains("\t-1e999"), "{text}");
    }
}

#[test]
fn fields_can_be_chosen() {
    let sandbox = Sandbox::with_papers();
    let first = |options: &str| sandbox.run(&format!("query x.ann q.npy -k 1 {options}"));
    assert_eq!(
        first("--show YEAR,id,title --show year"),
        "query\trank\tid\tdistance\tyear\ttitle\n0\t1\tp-2\t0.0\t2021\tAnts\n"
    );
    assert_eq!(first("--no-fields"), "query\trank\tid\tdistance\n0\t1\tp-2\t0.0\n");
    assert!(first("--json --no-fields").ends_with("\"distance\":0.0,\"fields\":{}}]}\n"));
    assert!(first("--json --show open").ends_with("\"fields\":{\"open\":true}}]}\n"));
    sandbox
        .refuses("query x.ann q.npy --show titel", "no field \"titel\"; the fields are \"title\", \"year\"");
    sandbox.refuses("get x.ann 7 --show title,x", "no field \"x\"");
}

#[test]
fn many_hits_keep_their_order_and_fields_on_any_number_of_threads() {
    const ROWS: u64 = 700;
    let ids: Vec<u64> = (0..ROWS).collect();
    let sandbox =
        Sandbox::with_fields(&ids, &[Column::new("n", FieldType::Integer, (0..ROWS as i64).map(|id| -id))]);
    // The second query is too far away to have a hit.
    sandbox.write("q.npy", crate::files::npy_f32(&[0.0, 0.0, 0.0, 1e6, 0.0, 0.0], 2));
    let hits: Value =
        (0..ROWS).map(|id| json!({"id": id, "distance": id as f64, "fields": {"n": -(id as i64)}})).collect();
    let objects = [
        json!({"query": 0, "hits": hits}),
        json!({"query": 1, "hits": []}),
        json!({"query": 2, "hits": hits}),
    ];
    let lines_of =
        |query| (0..ROWS as i64).map(move |id| format!("{query}\t{}\t{id}\t{id}.0\t{}", id + 1, -id));
    for threads in [1, 2, 5] {
        let command = format!("query x.ann q.npy -k {ROWS} --radius 1000 --threads {threads}");
        assert!(sandbox.json_lines(&format!("{command} --json")) == objects);
        assert!(sandbox.run(&command).lines().skip(1).eq(lines_of(0).chain(lines_of(2))));
    }
}

#[test]
fn a_field_never_takes_the_name_of_another_column() {
    let columns = ["Rank", "id", "vector", "a,b"].map(|name| Column::new(name, FieldType::Integer, [5]));
    let sandbox = Sandbox::with_fields(&[0], &columns);
    let text = sandbox.run("query x.ann q.npy");
    assert!(text.starts_with("query\trank\tid\tdistance\tfields.Rank\tfields.id\tvector\ta,b\n"), "{text}");
    assert!(
        sandbox.run("get x.ann 0 --show vector --show a,b").starts_with("id\tfields.vector\ta,b\tvector\n")
    );
}

#[test]
fn awkward_text_stays_text_in_tsv() {
    let text = with_awkward_text().run("query x.ann q.npy -k 100");
    assert_printable(&text);
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!((rows.len(), unescape(rows[0][4]).as_str()), (AWKWARD.len() + 1, "=\x1b\t"));
    for cell in rows.iter().flatten() {
        assert!(*cell != "\\N" && !cell.trim_start().starts_with(['=', '+', '-', '@', '"']), "{cell}");
    }
    for (row, original) in rows[1..].iter().zip(AWKWARD) {
        assert_eq!((row.len(), unescape(row[2]), unescape(row[4])), (6, original.into(), original.into()));
        assert_eq!(serde_json::from_str::<Value>(&unescape(row[5])).unwrap(), json!([original, ""]));
    }
}

#[test]
fn awkward_text_stays_text_in_json() {
    let sandbox = with_awkward_text();
    let hits = sandbox.json_lines("query x.ann q.npy -k 100 --json").remove(0)["hits"].take();
    for (place, original) in AWKWARD.into_iter().enumerate() {
        let fields = json!({"=\x1b\t": original, "list": [original, ""]});
        assert_eq!(hits[place], json!({"id": original, "distance": place as f64, "fields": fields}));
    }
    // No argument can hold a zero byte.
    let ids: Vec<&str> = AWKWARD.into_iter().filter(|id| !id.contains('\0')).collect();
    let got =
        sandbox.command("get x.ann --json --").args(&ids).assert().success().get_output().stdout.clone();
    let rows = serde_json::Deserializer::from_slice(&got).into_iter::<Value>();
    assert_eq!(rows.map(|row| row.unwrap()["id"].take()).collect::<Vec<_>>(), ids);
}

#[test]
fn no_output_or_message_holds_a_control_character() {
    let sandbox = with_awkward_text();
    for (arguments, status) in [
        ("query x.ann q.npy -k 100 --json", 0),
        ("get x.ann \x1b[2J\x1b]0;title\x07 --no-fields", 0),
        ("export x.ann -o - --format jsonl", 0),
        ("export x.ann -o out.fvecs", 0),
        ("info x.ann", 0),
        ("info x.ann --json", 0),
        ("get x.ann \x1b[2J\u{202e}", 1),
        ("get x.ann plain --show \x1b", 1),
        ("query x.ann q.npy --where \"\x1b[2J\u{9b}\"=1", 1),
        ("query x.ann q.npy -k \u{9b}2J\u{202e}", 2),
        ("merge x.ann x.ann -o y.ann", 1),
    ] {
        let outcome = sandbox.command(arguments).assert().code(status);
        let output = [&outcome.get_output().stdout[..], &outcome.get_output().stderr].concat();
        assert_printable(&String::from_utf8(output).unwrap());
    }
}

#[test]
fn info_names_the_id_kind_and_the_fields() {
    let sandbox = Sandbox::with_papers();
    let info = sandbox.info("x.ann");
    assert_eq!((&info["id_kind"], &info["tuned"]), (&json!("text"), &json!(false)));
    assert_eq!(info["fields"][4], json!({"name": "seen", "type": "timestamp"}));
    let text = sandbox.run("info x.ann");
    assert!(text.contains("id kind         text\nfields          6\ntuned           no\n"), "{text}");
    assert!(text.contains("\nfield  type\ntitle  text\nyear   integer\n"), "{text}");
    sandbox.run("create empty.ann --dim 2");
    let empty = sandbox.info("empty.ann");
    assert_eq!((&empty["id_kind"], &empty["fields"]), (&Value::Null, &json!([])));
}
