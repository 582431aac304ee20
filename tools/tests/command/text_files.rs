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

#[test]
fn inputs_must_have_their_dimensions_in_one_order() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "x,y,z\n1,2,3\n");
    sandbox.write("b.jsonl", r#"{"Z":6,"y":5,"x":4}"#);
    sandbox.refuses("build a.csv b.jsonl -o x.ann", "b.jsonl: its dimensions are in another order");
    sandbox.run("build a.csv b.jsonl -o x.ann --vector-column x,y,z");
    assert_eq!(sandbox.rows("x.ann"), [(0, vec![1.0, 2.0, 3.0]), (1, vec![4.0, 5.0, 6.0])]);
}

#[test]
fn an_option_that_names_no_field_is_not_ignored() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "zip,d0,d1\n12,1,2\n");
    sandbox.refuses("build a.csv -o x.ann --type @0=text", "--type takes the name of a column");
    sandbox.refuses("build a.csv -o x.ann --columns @zip", "no column \"@zip\"");
}

#[test]
fn a_column_of_text_ids_loses_its_padding_but_a_list_keeps_its_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("v.csv", "0.5,2.5\n3.5,4.5\n");
    let exported = |name: &str, text: &str| {
        sandbox.write(name, text);
        let said = sandbox.says(&format!("build v.csv --ids {name} -o x.ann --force"));
        let rows = sandbox.json_lines("export x.ann -o - --format jsonl");
        (rows.iter().map(|row| row["id"].clone()).collect::<Value>(), said)
    };
    for text in ["id,\na,\n\"b\"\"\",\n", " a \n\"b\"\"\"\n", "Books\nof March\n\nID\na\nb\"\n"] {
        assert_eq!(exported("ids.csv", text).0, json!(["a", "b\""]), "{text}");
    }
    let (ids, said) = exported("ids.txt", "a,\nb \n");
    assert_eq!(ids, json!(["a,", "b "]));
    assert!(said.contains("line 2: the spaces around an id are part of it"), "{said}");
    sandbox.refuses("export x.ann -o v.npy --ids out.csv", "give --ids a .npy file");
}

#[test]
fn an_empty_index_and_types_restore_what_json_does_not_state() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", "{\"id\":7,\"vector\":[1,255],\"year\":null}\n");
    sandbox.run("create x.ann --dim 2 --element u8");
    sandbox.run("add x.ann rows.jsonl --type year=integer");
    let info = sandbox.info("x.ann");
    assert_eq!((&info["element"], &info["fields"][0]["type"]), (&json!("u8"), &json!("integer")));
    assert_eq!(sandbox.run("export x.ann -o - --format jsonl").as_bytes(), sandbox.read("rows.jsonl"));
}

#[cfg(target_os = "linux")]
#[test]
fn text_is_parsed_on_no_more_threads_than_are_asked_for() {
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    sandbox.write("v.csv", "0.5,2.5\n3.5,4.5\n");
    sandbox.run("build v.csv -o x.ann");
    let row = format!("{{\"vector\":[0.5,2],\"id\":\"a\",\"text\":\"{}\"}}\n", "a".repeat(50_000));
    for command in ["build - -o y.ann", "add x.ann -", "query x.ann -", "tune x.ann -", "eval recall x.ann -"]
    {
        let mut process = sandbox.process(&format!("{command} --threads 1"));
        process
            .env("RAYON_NUM_THREADS", "12")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = process.spawn().unwrap();
        // The pipe takes the last of these rows only once the first block has gone to be parsed.
        child.stdin.as_mut().unwrap().write_all(row.repeat(60).as_bytes()).unwrap();
        let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(threads, 2, "{command}: one thread reads, and one parses");
    }
}

#[test]
fn a_column_to_skip_must_be_in_some_input() {
    let sandbox = Sandbox::new();
    sandbox.write("early.csv", "id,email,vector\n1,a@b.example,\"[1, 2]\"\n");
    let late = (2..200).map(|id| format!("{{\"id\":{id},\"vector\":[3,4]}}\n")).collect::<String>();
    sandbox.write("late.jsonl", late + "{\"id\":200,\"vector\":[5,6],\"phone\":\"1\"}\n");
    sandbox.refuses("build early.csv -o x.ann --skip-columns emial", "no input has a column \"emial\"");
    sandbox.run("build early.csv late.jsonl -o x.ann --skip-columns EMAIL,phone");
    assert_eq!(fields(&sandbox, "x.ann", "1"), json!({}));
}

#[test]
fn a_series_of_columns_with_a_gap_is_not_taken_for_the_dimensions() {
    let sandbox = Sandbox::new();
    sandbox.write("v.csv", "id,v0,v1,v2,v2024\n1,0.5,1.5,2.5,7.5\n");
    sandbox.refuses("build v.csv -o x.ann", "cannot tell which of the columns");
    sandbox.run("build v.csv -o x.ann --vector-column v0..v2");
    assert_eq!(fields(&sandbox, "x.ann", "1"), json!({"v2024": 7.5}));
}
