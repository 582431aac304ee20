//! The options of classic indexes in `build` and `create`, and what `info` shows of them.

use serde_json::{Value, json};

use crate::files::*;
use crate::sandbox::Sandbox;

pub const ROWS: usize = 300;
pub const DIM: usize = 8;
pub const QUERIES: usize = 20;

pub fn base() -> Vec<f32> {
    whole_numbers(ROWS * DIM, 11)
}

pub fn queries() -> Vec<f32> {
    whole_numbers(QUERIES * DIM, 12)
}

/// Also holds the rows in `labelled.csv`, where `side` tells the halves of the first dimension apart.
pub fn with_rows() -> Sandbox {
    let sandbox = Sandbox::with_index(&base(), &queries(), DIM);
    let line = |row: &[f32]| format!("\"{row:?}\",{}\n", if row[0] < 50.0 { "low" } else { "high" });
    sandbox
        .write("labelled.csv", format!("vector,side\n{}", String::from_iter(base().chunks(DIM).map(line))));
    sandbox
}

fn parts_that_apply(info: &Value) -> Value {
    info["method"].as_object().unwrap().clone().into_iter().filter(|(_, value)| !value.is_null()).collect()
}

#[test]
fn every_option_reaches_the_file() {
    let sandbox = with_rows();
    assert_eq!(parts_that_apply(&sandbox.info("x.ann")), json!({"graph": "small-world"}));
    let options = "--projection LSH --quantiser npq --bits 12 --tables 2 --column-bits 4 --alpha 0.8 --beta 2 \
                   --graph aknn --degree 5 --max-hamming 3 --rounds 6";
    let expected = json!({
        "projection": "lsh", "quantizer": "npq", "bits": 12, "tables": 2, "column_bits": 4, "alpha": 0.8,
        "beta": 2.0, "graph": "aknn", "degree": 5, "max_hamming": 3, "rounds": 6,
    });
    for command in ["create y.ann --dim 8", "build base.npy -o y.ann --force"] {
        sandbox.run(&format!("{command} {options}"));
        assert_eq!(parts_that_apply(&sandbox.info("y.ann")), expected, "{command}");
    }
}

#[test]
fn info_shows_the_method_and_the_parts_of_a_segment() {
    let sandbox = with_rows();
    sandbox.run("build base.npy -o y.ann --projection itq --bits 6 --graph fast --degree 4");
    let segment = &sandbox.info("y.ann")["segment_details"][0];
    assert_eq!([&segment["code_bits"], &segment["knn_edges"]], [6, 4 * ROWS]);
    let text = Vec::from_iter(sandbox.run("info y.ann").split_whitespace()).join(" ");
    for expected in [
        "projection itq quantizer sbq bits 6 tables 1 graph fast degree 4 id kind",
        "hash codes of 6 bits",
        "a kNN graph of 1200 edges (4.0 a row)",
    ] {
        assert!(text.contains(expected) && !text.contains("scan"), "{text}");
    }
}

#[test]
fn ssh_learns_from_the_named_field() {
    let sandbox = with_rows();
    sandbox.run("build labelled.csv -o y.ann --projection ssh --label side --bits 1 --graph none");
    let answer = &sandbox.json_lines("query y.ann --id 0 --max-hamming 0 -k 300 --json")[0];
    let sides = Vec::from_iter(answer["hits"].as_array().unwrap().iter().map(|hit| &hit["fields"]["side"]));
    let alike = sides.iter().filter(|&&side| side == sides[0]).count();
    assert!(sides.len() > ROWS / 3 && alike * 100 > sides.len() * 85, "{alike} of {}", sides.len());
    sandbox.refuses("build labelled.csv -o z.ann --projection ssh --label colour", "colour");
}

#[test]
fn nonsense_is_wrong_usage_and_is_found_before_the_rows_are_read() {
    let sandbox = with_rows();
    let mut values = base();
    values[DIM] = f32::NAN;
    sandbox.write("nan.npy", npy_f32(&values, DIM));
    for (options, message) in [
        ("--projection pca", "use one of lsh, pcah"),
        ("--projection pcah --bits 9", "only 8 dimensions"),
        ("--projection lsh --bits 0", "at least 1"),
        ("--projection minhash", "minhash needs sets"),
        ("--projection ssh", "label"),
        ("--projection lsh --label side", "ssh"),
        ("--quantizer mq", "only with a projection"),
        ("--tables 2", "only with a projection"),
        ("--projection lsh --column-bits 2", "only with mq or npq"),
        ("--projection lsh --quantizer vbq --alpha 0.5", "only with npq"),
        ("--projection lsh --quantizer npq --beta nan", "beta must be from"),
        ("--graph none --degree 5", "only with a graph"),
        ("--graph fast --rounds 2", "only with the graph aknn"),
        ("--max-hamming 2", "only with the graph aknn"),
        ("--graph none --code-bytes 64", "small-world"),
    ] {
        sandbox.refuses_usage(&format!("build nan.npy -o y.ann {options}"), message);
        sandbox.refuses_usage(&format!("create y.ann --dim 8 {options}"), message);
    }
}
