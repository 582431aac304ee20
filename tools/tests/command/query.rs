//! What `query` finds, and the shapes in which it prints it.

use serde_json::{Value, json};

use crate::files::*;
use crate::sandbox::{LARGE_QUERIES, LARGE_ROWS, Sandbox};

pub const HEADER: &str = "query\trank\tid\tdistance\n";
pub const FROM_ORIGIN: &str = "query\trank\tid\tdistance\n0\t1\t0\t0.0\n0\t2\t1\t5.0\n0\t3\t2\t10.0\n";

#[test]
fn k_beyond_the_rows_gives_them_all() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(sandbox.run("query x.ann q.npy"), FROM_ORIGIN);
    assert_eq!(sandbox.run("query x.ann q.npy -k 1000000000000"), FROM_ORIGIN);
    sandbox.refuses("query x.ann q.npy -k 1000000000000 -o out.npy", "-k 3 finds every row");
}

#[test]
fn json_has_one_object_for_each_query() {
    let answers = Sandbox::with_triangles().json_lines("query x.ann base.npy -k 2 --json");
    assert_eq!(answers.len(), 3);
    // Rows 0 and 2 tie, and the smaller id wins.
    let hits = json!([{"id": 1, "distance": 0.0, "fields": {}}, {"id": 0, "distance": 5.0, "fields": {}}]);
    assert_eq!(answers[1], json!({"query": 1, "hits": hits}));
}

#[test]
fn npy_is_padded_to_k_columns() {
    let sandbox = Sandbox::with_triangles();
    let queries = fvecs(&[0.0, 0.0, 6.0, 8.0], 2);
    assert_eq!(sandbox.pipe(&queries, "query x.ann - --format fvecs -k 4 -o out.NPY"), "");
    assert_eq!(read_id_matrix(&sandbox.read("out.NPY")), (vec![2, 4], vec![0, 1, 2, -1, 2, 1, 0, -1]));
    sandbox.refuses("query x.ann q.npy --json -o out.npy", "--json cannot be written to a .npy file");
}

#[test]
fn a_flat_array_is_one_query_and_no_rows_are_none() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(sandbox.pipe(&npy("|u1", &[2], &[0, 0]), "query x.ann -"), FROM_ORIGIN);
    assert_eq!(sandbox.pipe(&npy_f32(&[], 2), "query x.ann -"), HEADER);
    sandbox.pipe(&npy_f32(&[], 2), "query x.ann - -o out.npy");
    assert_eq!(read_id_matrix(&sandbox.read("out.npy")), (vec![0, 10], vec![]));
}

#[test]
fn a_stored_row_as_the_query() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(sandbox.run("query x.ann --id 0"), FROM_ORIGIN);
    sandbox.refuses("query x.ann --id 3", "x.ann has no id 3");
}

#[test]
fn a_radius_may_be_negative_only_for_inner_products() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(sandbox.run("query x.ann q.npy --radius 5"), format!("{HEADER}0\t1\t0\t0.0\n0\t2\t1\t5.0\n"));
    sandbox.refuses("query x.ann q.npy --radius -1", "-1 is no radius for the metric l2");
    sandbox.run("build base.npy -o ip.ann --metric ip");
    assert_eq!(sandbox.run("query ip.ann --id 1 --radius -3e1"), format!("{HEADER}0\t1\t2\t-50.0\n"));
    assert!(sandbox.run("query ip.ann --id 1").ends_with("0\t3\t0\t0.0\n"));
}

#[test]
fn distances_are_short_unless_f32_cannot_hold_them() {
    let sandbox = Sandbox::with_index(&[0.1], &[0.0], 1);
    assert_eq!(sandbox.run("query x.ann q.npy"), format!("{HEADER}0\t1\t0\t0.1\n"));
    sandbox.pipe(&npy_f32(&[2_f32.powi(100)], 1), "build - -o ip.ann --metric ip");
    let text = sandbox.run("query ip.ann --id 0");
    assert_eq!(text.trim_end().rsplit('\t').next().unwrap().parse(), Ok(-(2_f64.powi(200))));
}

#[test]
fn bad_queries_name_their_row() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("nan.npy", npy_f32(&[0.0, 0.0, 1.0, f32::NAN], 2));
    sandbox.write("wide.npy", npy_f32(&TRIANGLES, 3));
    for command in ["query", "eval recall"] {
        sandbox.refuses(&format!("{command} x.ann nan.npy"), "nan.npy: row 1, column 1: the value is NaN");
        sandbox.refuses(
            &format!("{command} x.ann wide.npy"),
            "wide.npy: row 0 has dimension 3, but the index has dimension 2",
        );
    }
}

#[test]
fn queries_are_numbered_on_across_batches() {
    // So large a k makes a batch hold about two thousand queries.
    let base: Vec<f32> = (0..2000_u16).map(f32::from).collect();
    let mut queries = [&base[..], &base[..500]].concat();
    let sandbox = Sandbox::with_index(&base, &queries, 1);
    let lines: String = (0..2500).map(|query| format!("{query}\t1\t{}\t0.0\n", query % 2000)).collect();
    assert_eq!(sandbox.run("query x.ann q.npy -k 2000 --radius 0 --exact"), format!("{HEADER}{lines}"));

    queries[2400] = f32::NAN;
    sandbox.write("q.npy", npy_f32(&queries, 1));
    sandbox.write("out.tsv", "older");
    sandbox.refuses("query x.ann q.npy -k 2000 --radius 0 --exact -o out.tsv", "q.npy: row 2400, column 0");
}

#[test]
fn quality_sets_the_work_that_stats_reports() {
    let sandbox = Sandbox::with_large_index();
    let stats = |options: &str| -> Value {
        sandbox.run(&format!("query x.ann q.npy --threads 1 --stats stats.json {options}"));
        serde_json::from_slice(&sandbox.read("stats.json")).unwrap()
    };
    let codes_scored = |options| stats(options)["codes_scored"].as_u64().unwrap();
    assert!(codes_scored("--effort 10") < codes_scored("--effort 300"));
    assert!(codes_scored("--recall 0.5") < codes_scored("--recall 0.999"));

    let exact = stats("--exact");
    assert_eq!(exact["queries"], LARGE_QUERIES);
    assert!(exact["exact_distances"].as_u64().unwrap() >= (LARGE_QUERIES * LARGE_ROWS) as u64);
    assert!(exact["open_seconds"].as_f64().unwrap() > 0.0 && exact["search_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn every_kernel_level_gives_the_same_exact_hits() {
    let sandbox = Sandbox::with_index(&whole_numbers(500 * 37, 6), &whole_numbers(20 * 37, 7), 37);
    let expected = sandbox.run("query x.ann q.npy --exact");
    for level in annfile::kernel_levels() {
        let mut command = sandbox.command("query x.ann q.npy --exact --stats stats.json");
        command.env("ANNFILE_KERNELS", level).assert().success().stdout(expected.clone());
        assert_eq!(serde_json::from_slice::<Value>(&sandbox.read("stats.json")).unwrap()["kernels"], level);
    }
    sandbox.fails(sandbox.command("query x.ann q.npy").env("ANNFILE_KERNELS", "abacus"), 1, "abacus");
}
