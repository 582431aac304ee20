//! `eval recall`: its figures, its sources of truth and its plot.

use serde_json::Value;

use crate::files::*;
use crate::sandbox::{LARGE_QUERIES, Sandbox};

fn recalls(measurements: &[Value]) -> Vec<f64> {
    measurements.iter().map(|measurement| measurement["recall"].as_f64().unwrap()).collect()
}

#[test]
fn recall_rises_with_effort_and_every_kind_of_truth_agrees() {
    let sandbox = Sandbox::with_large_index();
    let measurements = sandbox.json_lines("eval recall x.ann q.npy --json --plot plot.svg");
    let (curve, asked) = measurements.split_at(measurements.len() - 3);
    assert_eq!(
        asked.iter().map(|it| it["asked_recall"].as_f64().unwrap()).collect::<Vec<_>>(),
        [0.9, 0.95, 0.99]
    );
    assert!(curve.is_sorted_by_key(|it| it["effort"].as_u64().unwrap()));
    assert!(*recalls(curve).last().unwrap() >= 0.99);
    assert!(curve.iter().all(|it| it["queries_per_second"].as_f64().unwrap() > 0.0));
    let plot = String::from_utf8(sandbox.read("plot.svg")).unwrap();
    assert!(plot.starts_with("<svg") && plot.contains("recall@10") && plot.contains("codes scored"));

    sandbox.run("query x.ann q.npy --exact -k 20 -o truth.npy");
    let ids = encode(&read_id_matrix(&sandbox.read("truth.npy")).1, |id| (id as i32).to_le_bytes());
    sandbox.write("truth.ivecs", vecs(&ids, 20, 4));
    sandbox.write("truth.ibin", bin(LARGE_QUERIES, 20, &ids));
    sandbox.write("with-distances.ibin", bin(LARGE_QUERIES, 20, &[ids.clone(), vec![0; ids.len()]].concat()));
    for truth in ["truth.npy", "truth.ivecs", "truth.ibin", "with-distances.ibin"] {
        let given =
            sandbox.json_lines(&format!("eval recall x.ann q.npy --json --threads 1 --truth {truth}"));
        assert_eq!(recalls(&given), recalls(&measurements), "{truth}");
    }
}

#[test]
fn a_scanned_index_has_full_recall_even_with_k_beyond_its_rows() {
    let sandbox = Sandbox::with_triangles();
    sandbox.run("query x.ann q.npy -o padded.npy");
    let table = sandbox.run("eval recall x.ann q.npy --truth padded.npy --plot plot.svg");
    let (header, lines) = table.split_once('\n').unwrap();
    assert!(header.contains("recall@3") && lines.contains("recall 0.95"), "{table}");
    assert!(lines.lines().all(|line| line.contains(" 1.0000 ") && line.len() == header.len()), "{table}");
    assert!(sandbox.read("plot.svg").starts_with(b"<svg"));
}

#[test]
fn truth_that_does_not_fit() {
    let sandbox = Sandbox::with_triangles();
    for (truth, message) in [
        (npy("|u1", &[1, 1], &[0]), "truth.npy: it holds 1 id a query, but -k is 2"),
        (npy("|u1", &[2, 2], &[0, 1, 0, 1]), "truth.npy: it holds more rows than the 1 of the queries"),
        (npy("|u1", &[0, 2], &[]), "truth.npy: it holds 0 rows, but the queries have 1"),
        (npy("|i1", &[1, 2], &[0, 0xff]), "truth.npy: row 0: id -1 is negative"),
        (npy_f32(&[0.0, 1.0], 2), "truth.npy: ids must be integers"),
        (npy("|u1", &[1, 2], &[0, 77]), "77"),
    ] {
        sandbox.write("truth.npy", truth);
        sandbox.refuses("eval recall x.ann q.npy -k 2 --truth truth.npy", message);
    }
    sandbox.write("none.npy", npy_f32(&[], 2));
    sandbox.refuses("eval recall x.ann none.npy", "none.npy: there are no queries in it");
}
