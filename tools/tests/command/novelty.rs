//! `annfile novelty` on whole inputs: formats, results, the detection cost and malformed records.

use annfile::novelty::{Detector, Document, Options};
use serde_json::{Value, json};

use crate::documents::with_fixtures;
use crate::files::{fvecs, gzip, npy, npy_f32};
use crate::sandbox::Sandbox;

pub const NOVELTY: &str = "novelty --tables 4 --bits 4";
pub const POSTS: [&str; 5] = [
    "Volcano erupts, in Iceland",
    "Council approves; \"bridge\"",
    "",
    "volcano erupts in ICELAND",
    "Council approves bridge é",
];

pub fn lines(posts: &[impl AsRef<str>]) -> String {
    posts.iter().map(|post| format!("{}\n", post.as_ref())).collect()
}

/// The library's verdicts, as the command should print them.
fn expected<'a>(documents: impl IntoIterator<Item = Document<'a>>) -> Vec<Value> {
    let mut detector = Detector::new(Options { tables: 4, bits: 4, ..Options::default() }).unwrap();
    let verdicts = documents.into_iter().map(|document| detector.observe(document, "").unwrap());
    let object = |it: annfile::novelty::Verdict| json!([it.doc, it.novelty as f32, it.nearest, it.thread]);
    verdicts.map(object).collect()
}

fn verdicts(output: &str) -> Vec<Value> {
    let objects = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    objects
        .map(|it| json!([it["doc"], it["novelty"].as_f64().unwrap() as f32, it["nearest"], it["thread"]]))
        .collect()
}

/// Standard output and standard error.
#[track_caller]
pub fn outcome(sandbox: &Sandbox, stdin: impl AsRef<[u8]>, arguments: &str, status: i32) -> (String, String) {
    let mut command = sandbox.command(format!("{NOVELTY} {arguments}").trim_end());
    let output = command.write_stdin(stdin.as_ref()).assert().code(status).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_gives(expected: &[Value], files: &[(&str, Vec<u8>, &str)]) {
    let sandbox = Sandbox::new();
    for (name, bytes, options) in files {
        sandbox.write(name, bytes);
        let stdin = if *name == "-" { &bytes[..] } else { &[] };
        let (results, _) = outcome(&sandbox, stdin, &format!("{name} --json {options}"), 0);
        assert_eq!(verdicts(&results), expected, "{name} {options}");
    }
}

#[test]
fn texts_give_the_librarys_verdicts_in_every_form() {
    let plain = lines(&POSTS);
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let jsonl = lines(&POSTS.map(|post| json!({"n": 1, "Text": post}).to_string())) + "\n";
    let nested = lines(&POSTS.map(|post| json!({"text": "no", "post": {"body": post}}).to_string()));
    let quoted = POSTS.map(|post| format!("\"{}\"", post.replace('"', "\"\"").replacen(' ', "\n", 1)));
    let table =
        |gap: &str| format!("n{gap}TEXT\n") + &lines(&quoted.clone().map(|cell| format!("1{gap}{cell}")));
    let files = [
        ("-", plain.clone().into(), ""),
        ("-", gzip(plain.as_bytes()), ""),
        ("-", saved(&jsonl), ""),
        ("-", table(",").into(), "--text-column text"),
        ("a.txt", saved(plain.trim_end()), ""),
        ("b.txt", plain.replace('\n', "\r").into(), ""),
        ("c.txt", utf16, ""),
        ("d.jsonl.gz", gzip(jsonl.as_bytes()), ""),
        ("e.jsonl", nested.into(), "--text-column post.body"),
        ("f.csv", saved(&table(";")), ""),
        ("g.csv", format!("sep=|\n{}", table("|")).into(), ""),
        ("k.csv", format!("Posts, by date\n# exported\n;\n{};\n", table(";")).into(), ""),
        ("h.tsv", table("\t").into(), ""),
        ("i.txt", table(":").into(), "--format csv --delimiter : --text-column @1"),
        ("j.csv", plain.into(), "--format lines"),
    ];
    assert_gives(&expected(POSTS.map(Document::Text)), &files);
}

#[test]
fn counts_and_embeddings_do_too() {
    let svmlight = "1 1:2 5:1\n# a remark\n2 qid:4 7:1\n1 5:1 1:3 # more\n";
    let counts = [
        Document::Counts(&[1, 5], &[2.0, 1.0]),
        Document::Counts(&[7], &[1.0]),
        Document::Counts(&[1, 5], &[3.0, 1.0]),
    ];
    assert_gives(
        &expected(counts),
        &[("-", svmlight.into(), ""), ("a.svm.gz", gzip(svmlight.as_bytes()), "")],
    );

    let values = [1.0, 0.0, 3.0, 200.0, 6.0, 1.0];
    let rows = |shape: fn(&[f32]) -> String| lines(&Vec::from_iter(values.chunks(2).map(shape)));
    let files = [
        ("-", rows(|row| json!({"vector": row, "text": "a"}).to_string()).into(), ""),
        ("-", rows(|row| json!(row).to_string()).into(), ""),
        ("-", npy_f32(&values, 2), ""),
        ("-", fvecs(&values, 2), "--format fvecs"),
        ("a.csv", format!("E\n{}", rows(|row| format!("\"{row:?}\""))).into(), "--vector-column e"),
        ("b.npy", npy("|u1", &[3, 2], &values.map(|value| value as u8)), ""),
    ];
    assert_gives(&expected(values.chunks(2).map(Document::Embedding)), &files);
}

#[test]
fn a_parquet_table_gives_vectors_or_texts() {
    let sandbox = with_fixtures(&["documents-polars.parquet"]);
    let run = |options| {
        verdicts(&outcome(&sandbox, "", &format!("documents-polars.parquet --json {options}"), 0).0)
    };
    assert_eq!(
        run("--label lang"),
        expected(crate::documents::VECTORS.iter().map(|row| Document::Embedding(row)))
    );
    assert_eq!(run("--text-column lang"), expected(["en", "", "en"].map(Document::Text)));
}

#[test]
fn only_a_clear_first_line_changes_the_format() {
    let sandbox = Sandbox::new();
    for line in ["5 12:30", "{braces} in a post", "[1]", "at 1:2 3:4"] {
        let (results, messages) = outcome(&sandbox, line, "", 0);
        assert!(results.contains(line) && !messages.contains("note"), "{messages}");
    }
    for (line, note) in
        [("1 2:1", "as svmlight"), ("{\"text\": \"a\"}", "as JSON Lines"), ("id,text", "--format csv")]
    {
        assert!(outcome(&sandbox, line, "", 0).1.contains(note), "{line}");
    }
}

#[test]
fn inputs_are_one_stream_and_a_threshold_shows_its_first_stories() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", lines(&POSTS[..2]));
    let (results, messages) = outcome(&sandbox, lines(&POSTS[2..]), "a.txt - --threshold 1", 0);
    let rows = format!("0\t1.0\t\\N\t0\t{}\n1\t1.0\t\\N\t1\t{}\n", POSTS[0], POSTS[1]);
    assert_eq!(results, format!("doc\tnovelty\tnearest\tthread\ttext\n{rows}"));
    assert!(
        messages.contains("Scored 5 documents") && messages.contains("2          3  volcano erupts"),
        "{messages}"
    );
    assert_eq!(outcome(&sandbox, "", "", 0).0, "doc\tnovelty\tnearest\tthread\n");
}

#[test]
fn labels_give_the_detection_cost_and_its_plot() {
    // The second event's first story repeats an unlabelled one, and so must be missed.
    let posts = [
        ("a", json!(1)),
        ("a", json!(1)),
        ("b", json!(null)),
        ("b", json!("x")),
        ("c", json!("")),
        ("b", json!("x")),
    ];
    let input = lines(&posts.map(|(text, event)| json!({"text": text, "event": event}).to_string()));
    let sandbox = Sandbox::new();
    let (_, messages) =
        outcome(&sandbox, &input, "--label event --stats s.json --plot det.svg --threshold 2", 0);
    assert!(messages.contains("cost 0.5000 at threshold 1.0000, over 2 events"), "{messages}");
    let stats: Value = serde_json::from_slice(&sandbox.read("s.json")).unwrap();
    assert_eq!(
        json!(["documents", "min_cost", "threshold", "miss", "false_alarm"].map(|key| &stats[key])),
        json!([6, 0.5, 1.0, 0.5, 0.0])
    );
    let tenths = stats["tenths"].as_array().unwrap().iter().map(|tenth| tenth["documents"].as_u64().unwrap());
    assert_eq!((tenths.len(), tenths.sum()), (10, 6));
    let plot = String::from_utf8(sandbox.read("det.svg")).unwrap();
    assert!(["false alarms", "0.01%", "minimum cost 0.500"].iter().all(|text| plot.contains(text)), "{plot}");

    let has_cost = |options| outcome(&sandbox, "1 1:1\n1 1:1\n", options, 0).1.contains("cost 0.0000");
    assert!(has_cost("") && !has_cost("--no-label"));
    assert!(outcome(&sandbox, &input, "--label evnet", 0).1.contains("no document has a label"));
}

#[test]
fn a_malformed_record_is_named_or_skipped_and_the_state_is_saved() {
    let (long, text, vector) = (vec![b'x'; (1 << 20) + 1], "{\"text\": \"a\"}\n", "{\"vector\": [1, 2]}\n");
    let long_cell = [b"1,\"", &long[..], b"\""].concat();
    let cases: [(&str, &str, &[u8], &str); 11] = [
        ("lines", "a\n", b"caf\xe9", "line 2: \"caf\u{fffd}\" is not UTF-8"),
        ("lines", "a\n", &long, "line 2: it is longer than the limit of 1 MiB"),
        ("jsonl", text, b"{\"text\": ", "line 2: it is not JSON"),
        ("jsonl", text, b"{\"body\": \"a\"}", "line 2: it has no column \"text\""),
        ("jsonl", vector, b"{\"vector\": [1, 2, 3]}", "line 2: the stream has had vectors of dimension 2"),
        ("jsonl", vector, b"{\"vector\": null}", "line 2, column \"vector\": the vector is missing"),
        ("csv", "1,\"a\nb\"\n", b"1,a,b", "line 4: it has 3 cells, but the header has 2"),
        ("csv", "1,a\n", b"1,\xff", "line 3, column \"text\""),
        ("csv", "1,a\n", &long_cell, "line 3: it is longer than"),
        ("svmlight", "1 1:1\n", b"1 x:1", "line 2: \"x:1\" is not an index"),
        ("svmlight", "1 1:1\n", b"1 2:-1", "line 2: a term's count is negative"),
    ];
    for (format, good, bad, cause) in cases {
        let (sandbox, header) = (Sandbox::new(), if format == "csv" { "n,text\n" } else { "" });
        sandbox.write("in", [header.as_bytes(), good.as_bytes(), bad, b"\n", good.as_bytes()].concat());
        let options = format!("in --json --format {format} --state s.ann");
        let (results, messages) = outcome(&sandbox, "", &options, 1);
        assert!(
            results.lines().count() == 1 && messages.contains(&format!("error: in: {cause}")),
            "{messages}"
        );
        let (results, messages) = outcome(&sandbox, "", &format!("{options} --skip-seen --skip-bad"), 0);
        assert!(results.lines().count() == 1 && results.starts_with("{\"doc\":1,"), "{results}");
        assert!(
            messages.contains("after 1 document.") && messages.contains("skipped 1 bad record"),
            "{messages}"
        );
    }
}

#[test]
fn a_stray_quote_costs_only_its_own_line() {
    // The quote runs to the end, to the next quote, and past the limit of a record.
    for (posts, last) in [(3, "z,1"), (3, "\"y, z\",1"), (1100, "z,1")] {
        let post = format!("{},2\r\n", "x".repeat(1000));
        let input = format!("text,n\r\n\"oops,1\r\n{}{last}\r\nbad\r\n", post.repeat(posts));
        let (results, messages) = outcome(&Sandbox::new(), input, "--format csv --json --skip-bad", 0);
        assert_eq!(results.lines().count(), posts + 1, "{messages}");
        for words in ["line 2", &format!("line {}: it has 1 cell", posts + 4), "skipped 2 bad records"] {
            assert!(messages.contains(words), "{messages}");
        }
    }
}

#[test]
fn labels_count_by_their_meaning() {
    let input = "text,event\na,1\nb,1.0\nc,+1\nd,NA\ne,null\nf,1.5\n";
    let (_, messages) = outcome(&Sandbox::new(), input, "--label event", 0);
    assert!(messages.contains("over 2 events"), "{messages}");
}

#[test]
fn no_control_character_is_printed() {
    let (sandbox, post) = (Sandbox::new(), "a \x1b[2J\u{9b}b\u{202e}\r\x07 c");
    let inputs = [
        (lines(&[post; 2]), "", 0),
        (lines(&[post; 2]), "--json", 0),
        (format!("{}\n{post}\n", json!({"text": post, "event": post})), "--label event", 1),
        (json!({post: 1}).to_string(), "--skip-bad", 0),
    ];
    for (input, options, status) in inputs {
        let printed = <[String; 2]>::from(outcome(&sandbox, input, options, status)).concat();
        assert!(printed.contains("[2J") && printed.is_ascii(), "{printed:?}");
        assert!(!printed.contains(['\x1b', '\r', '\x07']), "{printed:?}");
    }
}

#[test]
fn what_cannot_work_is_refused_before_any_result() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("a.txt", lines(&POSTS));
    sandbox.write("a.csv", "n,body\n1,a\n");
    sandbox.run(&format!("{NOVELTY} a.txt --state s.ann"));
    for (arguments, message) in [
        ("a.txt --state nowhere/s.ann", "cannot save the state in nowhere/s.ann"),
        ("a.txt --state a.txt", "is also an input"),
        ("a.txt --state x.ann", "not the state of a novelty detector"),
        ("a.txt --state s.ann --seed 1", "was saved with seed 0"),
        ("base.npy --state s.ann", "row 0: the stream has had text so far"),
        ("- --state s.ann --skip-seen", "the state has seen 5 documents, but the input has only 0"),
        ("a.txt --label event", "lines of text have no columns"),
        ("a.csv --skip-bad", "no column \"text\" for --text-column; its columns are \"n\", \"body\""),
        ("a.txt --format csv", "line 1: it has no column \"text\""),
        ("a.csv --text-column body --label event", "no column \"event\" for --label"),
    ] {
        sandbox.refuses(&format!("{NOVELTY} {arguments}"), message);
    }
    sandbox.refuses_usage("novelty a.txt --bits 0", "the number of bits");
    sandbox.refuses_usage("novelty a.txt --skip-seen", "--state");
    sandbox.refuses_usage("novelty a.txt --state new --stats new", "new is taken by --state");
}
