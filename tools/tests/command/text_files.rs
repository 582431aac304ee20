//! Text files as the command takes them. The importers' own tests cover what the files may look like.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn fields(sandbox: &Sandbox, index: &str, id: &str) -> Value {
    sandbox.json_lines(&format!("get {index} {id} --json")).remove(0)["fields"].take()
}

#[test]
fn every_format_gives_the_same_index_and_answers_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let binary =
        [&b"2 2\na "[..], &[0, 0, 0, 0x3f, 0, 0, 0, 0x40], b"b ", &[0, 0, 0x40, 0x40, 0, 0, 0x80, 0x40]];
    let files: [(&str, &[u8]); 7] = [
        ("v.csv", b"id,d0,d1\na,0.5,2\nb,3,4\n"),
        ("v.tsv", b"id\tembedding\na\t[0.5, 2]\nb\t[3, 4]\n"),
        ("v.json", b"{\"id\":\"a\",\"vector\":[0.5,2]}\n{\"id\":\"b\",\"vector\":[3,4]}\n"),
        ("v.jsonl", b"[{\"id\":\"a\",\"vector\":[0.5,2]},{\"id\":\"b\",\"vector\":[3,4]}]"),
        ("v.vec", b"2 2\na 0.5 2\nb 3 4\n"),
        ("v.txt", b"a 0.5 2\nb 3 4\n"),
        ("v.bin", &binary.concat()),
    ];
    sandbox.pipe(files[0].1, "build - -o first.ann");
    for (name, bytes) in files {
        sandbox.write(name, bytes);
        sandbox.run(&format!("build {name} -o x.ann --force"));
        assert!(sandbox.read("x.ann") == sandbox.read("first.ann"), "{name}");
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(bytes).unwrap();
        let answers = sandbox.pipe(&gzip.finish().unwrap(), "query x.ann - -k 1 --json");
        let nearest =
            answers.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["hits"][0]["id"].take());
        assert!(nearest.eq([json!("a"), json!("b")]), "{name}: {answers}");
    }
}

#[test]
fn the_types_of_the_index_lead() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,code,year,later,vector\na,x-1,2020,,[1]\n");
    sandbox.write("b.csv", "ID,Code,Year,Later,vector\n12,1.50,2020.5,7,[2]\n");
    sandbox.write("c.jsonl", "{\"id\":13,\"vector\":[3]}\n{\"id\":14,\"vector\":[3],\"year\":\"soon\"}\n");
    sandbox.run("build a.csv -o x.ann");
    sandbox.run("add x.ann b.csv");
    assert_eq!(fields(&sandbox, "x.ann", "12"), json!({"code": "1.50", "year": 2020.5, "later": 7}));
    sandbox.refuses("add x.ann c.jsonl", "c.jsonl: line 2, column \"year\": \"soon\" is not a number");
}

#[test]
fn a_later_file_turns_a_column_to_text_with_its_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,code,vector\n1,1.50,[1]\n");
    sandbox.write("none.csv", "id,code,vector\n");
    sandbox.write("b.jsonl", "{\"id\":\"b\",\"code\":\"x\",\"vector\":[2]}\n");
    sandbox.run("build a.csv none.csv b.jsonl -o x.ann");
    assert_eq!(fields(&sandbox, "x.ann", "1"), json!({"code": "1.50"}));
}

#[test]
fn a_file_of_fields_may_have_rows_of_nulls_or_empty_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("v.csv", "0.5,1\n1.5,2.5\n2.5,3\n");
    sandbox.write("nulls.csv", "year,lang\n,\n2020,en\n,\n,\n");
    sandbox.write("gaps.csv", "year;lang\r\n1;a\r\n;\r\n2020;en\r\n3;c\r\n;\r\n");
    for name in ["nulls.csv", "gaps.csv"] {
        sandbox.run(&format!("build v.csv --fields {name} -o x.ann --force"));
        assert_eq!(fields(&sandbox, "x.ann", "1"), json!({"year": 2020, "lang": "en"}));
    }
}
