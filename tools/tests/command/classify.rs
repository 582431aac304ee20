//! `annfile classify`: where labels and bags come from, what is written, and what is refused.

use serde_json::{Value, json};

use crate::files::npy_f32;
use crate::sandbox::Sandbox;

const POOLS: &str = r#"{"vector":[0],"pool":"P","size":1,"tags":["a"]}
{"vector":[10],"pool":"P","size":2}
{"vector":[4],"pool":"Q","size":1}
{"vector":[5],"pool":"Q","size":2}
{"vector":[8],"pool":null}
"#;

/// Holds the index `x.ann` of those rows, and the queries 1, 4 and 8 in `q.npy`.
fn with_pools() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pools.jsonl", POOLS);
    sandbox.write("q.npy", npy_f32(&[1.0, 4.0, 8.0], 1));
    sandbox.run("build pools.jsonl -o x.ann");
    sandbox
}

fn stats(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read("stats.json")).unwrap()
}

#[test]
fn the_nearest_labelled_rows_vote() {
    let sandbox = with_pools();
    let table = |options| sandbox.run(&format!("classify x.ann q.npy --label pool {options}"));
    assert_eq!(table("-k 1"), "query\tlabel\tvotes\n0\tP\t1\n1\tQ\t1\n2\tP\t1\n");
    assert_eq!(table("-k 3 --exact"), "query\tlabel\tvotes\n0\tQ\t2\n1\tQ\t2\n2\tQ\t2\n");
    assert_eq!(table("--threads 1"), "query\tlabel\tvotes\n0\tP\t2\n1\tQ\t2\n2\tP\t2\n");
    assert_eq!(table("--where size=2"), "query\tlabel\tvotes\n0\tQ\t1\n1\tQ\t1\n2\tP\t1\n");
    assert_eq!(sandbox.says("classify x.ann q.npy --label size -k 1 -o out.jsonl --stats stats.json"), "");
    assert!(sandbox.read("out.jsonl").starts_with(b"{\"query\":0,\"label\":1,\"votes\":1}\n"));
    assert_eq!((&stats(&sandbox)["queries"], &stats(&sandbox)["accuracy"]), (&json!(3), &Value::Null));
}

#[test]
fn labelled_queries_give_the_accuracy_and_the_confusion() {
    let sandbox = with_pools();
    sandbox.write("q.csv", "id,x,Pool,note\na,1,P,u\nb,4,P,v\nc,8,,w\nd,5,Q,x\ne,0,R,y\n");
    let said = sandbox
        .says("classify x.ann q.csv --vector-column x --label pool -k 1 -o out.tsv --stats stats.json");
    let expected = [
        "accuracy: 50.00% (2 of 4)",
        "actual / predicted  P  Q  R",
        "P                   1  1  0",
        "Q                   0  1  0",
        "R                   1  0  0\n",
    ];
    assert_eq!(said, expected.join("\n"));
    assert!(
        sandbox
            .read("out.tsv")
            .starts_with(b"query\tlabel\tvotes\tactual\n0\tP\t1\tP\n1\tQ\t1\tP\n2\tP\t1\t\\N\n")
    );
    let stats = stats(&sandbox);
    assert_eq!(json!([stats["queries"], stats["labelled_queries"], stats["accuracy"]]), json!([5, 4, 0.5]));
    assert_eq!(stats["confusion"][1], json!({"actual": "P", "label": "Q", "count": 1}));
}

#[test]
fn a_column_of_labels_is_no_dimension() {
    let sandbox = with_pools();
    let lines = sandbox.pipe(
        b"size,x\n1.0,0.5\n1.0,9.5\n",
        "classify x.ann - --format csv --label size -k 1 --stats stats.json",
    );
    assert_eq!(lines, "query\tlabel\tvotes\tactual\n0\t1\t1\t1.0\n1\t2\t1\t1.0\n");
    assert_eq!(stats(&sandbox)["correct"], 1);
}

#[test]
fn bags_come_from_columns_or_fields_in_any_order() {
    let sandbox = with_pools();
    let expected = [
        json!({"query": 0, "bag": "z", "label": "P", "sum": 5.0, "actual": "P"}),
        json!({"query": 1, "bag": "a", "label": "Q", "sum": 0.0, "actual": null}),
    ];
    sandbox.write("f.csv", "image,pool\nz,\na,\nz,P\n");
    assert_eq!(
        sandbox.json_lines("classify x.ann q.npy --fields f.csv --label pool --bag image --json"),
        expected
    );
    sandbox.write("q.csv", "id,x,pool\nz,1,P\na,4,\nz,8,P\n");
    assert_eq!(sandbox.json_lines("classify x.ann q.csv --label pool --bag id --exact --json"), expected);
    sandbox.write("none.npy", npy_f32(&[], 1));
    assert_eq!(sandbox.run("classify x.ann none.npy --label pool"), "query\tlabel\tvotes\n");
}

#[test]
fn svmlight_has_labels_and_bags_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.svm", "1 1:1 2:1\n2 3:1\n2 4:2\n");
    sandbox.write("q.svm", "2 qid:7 3:1\n1 qid:5 1:1 2:1 90:2\n2 qid:7 4:1\n");
    sandbox.run("build rows.svm -o x.ann");
    let expected = "query\tbag\tlabel\tsum\tactual\n0\t7\t2\t1.0\t2\n1\t5\t1\t4.0\t1\n";
    assert_eq!(sandbox.run("classify x.ann q.svm --label label --bag qid"), expected);
}

#[test]
fn many_classes_and_odd_labels_stay_readable() {
    let sandbox = Sandbox::new();
    let name = |class: usize| format!("=\u{1b}[2J\t\u{9b}{class}{}", "x".repeat(200));
    let lines = |classes: usize, shift: usize| -> String {
        (0..classes)
            .map(|row| format!("{}\n", json!({"vector": [row], "class": name(row + shift)})))
            .collect()
    };
    sandbox.write("rows.jsonl", lines(300, 0));
    sandbox.run("build rows.jsonl -o x.ann");
    for (classes, report_lines) in [(3, 5), (300, 23)] {
        sandbox.write("q.jsonl", lines(classes, 1));
        let said = sandbox.says("classify x.ann q.jsonl --label class -k 1 -o out.tsv --stats stats.json");
        assert_eq!(said.lines().count(), report_lines, "{said}");
        assert!(
            said.lines().all(|line| line.chars().count() <= 120 && !line.contains(char::is_control)),
            "{said}"
        );
        assert_eq!(said.contains("and 280 more confused pairs"), classes == 300);
        assert_eq!(stats(&sandbox)["confusion"].as_array().unwrap().len(), classes);
    }
    assert!(
        sandbox.read("out.tsv").starts_with(b"query\tlabel\tvotes\tactual\n0\t\\=\\x1b[2J\\t\\xc2\\x9b0x")
    );
    assert_eq!(sandbox.json_lines("classify x.ann q.jsonl --label class -k 1 --json")[7]["label"], name(7));
}

#[test]
fn what_cannot_be_classified_is_refused() {
    let sandbox = with_pools();
    sandbox.write("out.tsv", "kept");
    sandbox.write("nan.npy", npy_f32(&[1.0, 4.0, f32::NAN], 1));
    sandbox.run("build pools.jsonl -o ip.ann --metric ip");
    for (arguments, message) in [
        (
            "x.ann q.npy --label kind",
            r#"no field "kind" for the labels; the fields are "pool", "size", "tags""#,
        ),
        ("x.ann q.npy --label tags", "holds lists"),
        ("x.ann q.npy --label pool --where size>2", "no row that matches the filter has a label"),
        ("x.ann q.npy --label pool --bag image", r#"a column "image" for --bag"#),
        ("x.ann nan.npy --label pool", "nan.npy: row 2"),
        ("ip.ann q.npy --label pool --bag image", "the inner product is no distance"),
        ("x.ann q.npy --label pool --stats out.tsv", "both name out.tsv"),
    ] {
        sandbox.refuses(&format!("classify {arguments} -o out.tsv"), message);
    }
    for (fields, message) in [
        (r#"{"bag":1} {"bag":null} {"bag":1}"#, r#"f.jsonl: line 2, column "bag": it is null"#),
        (r#"{"bag":["a"]} {"bag":["a"]} {"bag":["a"]}"#, "it is a list"),
        (
            r#"{"bag":1,"size":1} {"bag":2} {"bag":1,"size":2}"#,
            r#"line 3, column "size": the bag 1 has two labels, 1 and 2"#,
        ),
        (r#"{"bag":1,"size":"big"} {"bag":2} {"bag":1}"#, "is not an integer"),
        (r#"{"bag":1} {"bag":2}"#, "f.jsonl: it has fewer rows than q.npy"),
        (r#"{"bag":1} {"bag":2} {"bag":3} {"bag":4}"#, "f.jsonl: it has more rows than q.npy"),
    ] {
        sandbox.write("f.jsonl", fields.replace(' ', "\n"));
        sandbox.refuses("classify x.ann q.npy --fields f.jsonl --label size --bag bag -o out.tsv", message);
    }
    sandbox.refuses("classify x.ann nan.npy --fields f.jsonl --label size --bag bag", "nan.npy: row 2");
    sandbox.refuses(
        "classify x.ann q.npy --fields f.jsonl --label size",
        r#"its first row names no column "size""#,
    );
    sandbox.refuses_usage("classify x.ann q.npy --label pool --bag image -k 3", "cannot be used with");
}
