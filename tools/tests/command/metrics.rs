//! Each metric from `--metric` to the printed distance, for dense rows, packed bits and sparse rows.

use crate::files::*;
use crate::sandbox::Sandbox;

/// `expected` has the id and the distance of each hit.
#[track_caller]
fn check(sandbox: &Sandbox, input: &str, metric: &str, expected: [(u64, f64); 3]) {
    sandbox.run(&format!("build {input} -o y.ann --force --metric {metric}"));
    assert_eq!(sandbox.info("y.ann")["metric"], metric);
    for queries in [input, "--id 0"] {
        let hits = sandbox.json_lines(&format!("query y.ann {queries} --json")).remove(0)["hits"].take();
        for (rank, (id, distance)) in expected.into_iter().enumerate() {
            let error = hits[rank]["distance"].as_f64().unwrap() - distance;
            assert!(hits[rank]["id"] == id && error.abs() < 1e-5, "{metric}, {queries}: {hits}");
        }
    }
}

#[test]
fn minkowski_distances() {
    let sandbox = Sandbox::with_triangles();
    for (metric, step) in [("l1", 7.0), ("lp:3", 91_f64.cbrt()), ("lp:inf", 4.0)] {
        check(&sandbox, "base.npy", metric, [(0, 0.0), (1, step), (2, 2.0 * step)]);
    }
    sandbox.refuses_usage("build base.npy -o z.ann --metric lp:0", "lp");
}

#[test]
fn bits_that_are_packed_or_not() {
    let (sandbox, bytes) = (Sandbox::new(), [0b1111_0000_u8, 0b0001_0001, 0b1110_0000]);
    let bits = Vec::from_iter(bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1)));
    sandbox.write("packed.npy", npy("|u1", &[3, 1], &bytes));
    sandbox.write("bools.npy", npy("|b1", &[3, 8], &bits));
    for input in ["packed.npy", "bools.npy"] {
        check(&sandbox, input, "hamming", [(0, 0.0), (2, 1.0), (1, 4.0)]);
        check(&sandbox, input, "jaccard", [(0, 0.0), (2, 0.25), (1, 0.8)]);
    }
}

#[test]
fn sparse_rows_of_many_dimensions() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.svm", "0 5:3 2000000:4\n0 7:12\n0 5:3\n");
    check(&sandbox, "rows.svm", "l2", [(0, 0.0), (2, 4.0), (1, 13.0)]);
    check(&sandbox, "rows.svm", "cosine", [(0, 0.0), (2, 0.4), (1, 1.0)]);
    check(&sandbox, "rows.svm", "jaccard", [(0, 0.0), (2, 0.5), (1, 1.0)]);

    sandbox.run("create z.ann --dim 3000000 --element sparse");
    sandbox.run("add z.ann rows.svm");
    assert!(sandbox.run("query z.ann --id 1 --no-fields").ends_with("0\t3\t0\t13.0\n"));
}
