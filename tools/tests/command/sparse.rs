//! Sparse vectors, in and out.

use std::io::{Cursor, Write};

use annfile::{Element, Index, Value};
use serde_json::json;

use crate::documents::{Contents, fixture, with_fixtures};
use crate::files::{encode, gzip, npy, npy_f32};
use crate::sandbox::Sandbox;

type Entries = Vec<(u32, f32)>;

const NEWS: &str = "3 qid:1 0:0.1 7:-2\n-1 qid:1\n3 qid:2 2:4 7:1 999999:0.00001\n";

fn news() -> Vec<Entries> {
    vec![vec![(0, 0.1), (7, -2.0)], vec![], vec![(2, 4.0), (7, 1.0), (999_999, 1e-5)]]
}

/// The dimension and the rows, as the library reads them.
fn stored(sandbox: &Sandbox, name: &str) -> (usize, Vec<Entries>) {
    let index = Index::open(sandbox.path(name)).unwrap();
    assert_eq!(index.element(), Element::Sparse);
    let rows = index
        .rows()
        .map(Result::unwrap)
        .map(|row| row.indices.unwrap().into_iter().zip(row.vector).collect());
    (index.dim(), rows.collect())
}

#[track_caller]
fn built(sandbox: &Sandbox, arguments: &str) -> (usize, Vec<Entries>) {
    sandbox.run(&format!("build {arguments} -o built.ann --force"));
    stored(sandbox, "built.ann")
}

fn with_news() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("news.svm", NEWS);
    sandbox.run("build news.svm -o x.ann");
    sandbox
}

/// A matrix of 2 by 4 in CSR, with some arrays changed or, if they are empty, left out.
fn csr(changes: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let arrays = [
        ("format", npy("|S3", &[], b"csr")),
        ("shape", integers(&[2, 4])),
        ("indptr", integers(&[0, 1, 2])),
        ("indices", integers(&[3, 0])),
        ("data", npy("<f8", &[2], &encode(&[0.5, 2.0], f64::to_le_bytes))),
    ];
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, usual) in &arrays {
        let bytes = changes.iter().find(|change| change.0 == *name).map_or(usual, |change| &change.1);
        if !bytes.is_empty() {
            archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(bytes).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

fn integers(values: &[i64]) -> Vec<u8> {
    npy("<i8", &[values.len()], &encode(values, i64::to_le_bytes))
}

#[test]
fn svmlight_is_known_by_its_name_or_its_lines() {
    let sandbox = Sandbox::new();
    for (name, bytes) in
        [("a.libsvm", NEWS.into()), ("a.svmlight.gz", gzip(NEWS.as_bytes())), ("a.txt", NEWS.into())]
    {
        sandbox.write(name, bytes);
        assert_eq!(built(&sandbox, name), (1_000_000, news()), "{name}");
    }
    sandbox.pipe(NEWS.as_bytes(), "build - -o x.ann");
    assert_eq!(stored(&sandbox, "x.ann").1, news());
    assert_eq!(Contents::of(&sandbox, "x.ann").field("label"), [3, -1, 3].map(Value::from));
}

#[test]
fn scipy_matrices_are_read_in_each_layout_with_repeated_entries_summed() {
    let names = ["sparse-csr.npz", "sparse-csc.npz", "sparse-coo.npz", "sparse-bool.npz", "sparse.parquet"];
    let sandbox = with_fixtures(&names);
    let rows = vec![vec![(1, 5.0), (4, 1.0)], vec![], vec![(0, 7.0)]];
    for name in &names[..3] {
        assert_eq!(built(&sandbox, name), (6, rows.clone()), "{name}");
    }
    let sets = vec![vec![(1, 1.0), (4, 1.0)], vec![], vec![(0, 1.0)]];
    assert_eq!(built(&sandbox, "sparse-bool.npz"), (6, sets.clone()));
    assert_eq!(built(&sandbox, "sparse.parquet"), (5, rows));
    assert_eq!(built(&sandbox, "sparse.parquet --skip-columns terms.values"), (5, sets));
}

#[test]
fn a_scipy_matrix_whose_arrays_disagree_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("good.npz", csr(&[]));
    assert_eq!(built(&sandbox, "good.npz"), (4, vec![vec![(3, 0.5)], vec![(0, 2.0)]]));
    let doubles = |values: [f64; 2]| npy("<f8", &[2], &encode(&values, f64::to_le_bytes));
    for (name, bytes, message) in [
        ("format", npy("|S3", &[], b"dia"), "in the format \"dia\", but only csr, csc and coo are read"),
        ("shape", integers(&[3, 4]), "\"indptr\" has length 3, but its shape needs 4"),
        ("shape", integers(&[2, 1 << 32]), "its shape is 2 by 4294967296"),
        ("shape", integers(&[4]), "it is 1-D"),
        ("indptr", integers(&[0, 2, 1]), "row 1: it is damaged: array \"indptr\" goes from 2 to 1"),
        ("indptr", integers(&[0, 1, 1 << 50]), "among 2 entries"),
        ("indptr", integers(&[1, 1, 2]), "does not begin with 0"),
        ("indptr", Vec::new(), "lacks the array \"indptr\""),
        ("indices", integers(&[3, 4]), "row 1: it is damaged: array \"indices\" holds 4"),
        ("indices", integers(&[-1, 0]), "array \"indices\" holds -1"),
        ("indices", integers(&[3]), "\"indices\" has length 1, but \"data\" has 2"),
        ("data", doubles([1.0, f64::NAN]), "row 1: at index 0, the value is NaN or infinite"),
        ("data", doubles([1e300, 1.0]), "row 0: at index 3, 1e300 overflows f32"),
        ("data", npy("<c8", &[2], &[0; 16]), "array \"data\": it holds values of the type '<c8'"),
    ] {
        sandbox.write("bad.npz", csr(&[(name, bytes)]));
        sandbox.refuses("build bad.npz -o x.ann", message);
    }
}

#[test]
fn the_dimension_grows_with_the_inputs() {
    let sandbox = with_news();
    sandbox.write("wide.jsonl", r#"{"indices":[2000000]}"#);
    sandbox.write("narrow.npz", fixture("sparse-csr.npz"));
    assert_eq!(built(&sandbox, "narrow.npz wide.jsonl news.svm").0, 2_000_001);
    sandbox.write("dense.npy", npy_f32(&[0.0, 1.5], 2));
    sandbox.run("add x.ann dense.npy wide.jsonl");
    let (dim, rows) = stored(&sandbox, "x.ann");
    assert_eq!((dim, &rows[3..]), (2_000_001, &[vec![(1, 1.5)], vec![(2_000_000, 1.0)]][..]));
    let answers = sandbox.json_lines("query x.ann wide.jsonl -k 1 --json");
    assert_eq!((&answers[0]["hits"][0]["id"], &answers[0]["hits"][0]["distance"]), (&json!(4), &json!(0.0)));
}

#[test]
fn a_dense_index_refuses_sparse_vectors() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("news.svm", NEWS);
    for command in ["add", "query"] {
        sandbox.refuses(
            &format!("{command} x.ann news.svm"),
            "news.svm: its vectors are sparse, but the index holds dense",
        );
    }
    sandbox
        .refuses("build base.npy news.svm -o y.ann", "its vectors are sparse, but those of base.npy are f32");
    sandbox.refuses("export x.ann -o out.svm", "dense vectors cannot be written as svmlight");
}

#[test]
fn get_prints_indices_and_values() {
    let sandbox = with_news();
    let rows = sandbox.json_lines("get x.ann 0 1 --json");
    assert_eq!(rows[0]["vector"], json!({"indices": [0, 7], "values": [0.1, -2.0]}));
    assert_eq!(rows[1]["vector"], json!({"indices": [], "values": []}));
    sandbox.run("build news.svm --skip-columns label,qid -o bare.ann");
    assert_eq!(sandbox.run("get bare.ann 0"), "0\t{\"indices\":[0,7],\"values\":[0.1,-2.0]}\n");
}

#[test]
fn each_export_reads_back() {
    let sandbox = with_news();
    for name in ["out.svm", "out.jsonl", "out.parquet", "out.npz"] {
        let said = sandbox.says(&format!("export x.ann -o {name}"));
        assert_eq!(built(&sandbox, name), (1_000_000, news()), "{name}");
        assert_eq!(said.contains("warning"), name == "out.npz", "{said}");
        if name != "out.npz" {
            assert_eq!(Contents::of(&sandbox, "built.ann"), Contents::of(&sandbox, "x.ann"), "{name}");
        }
    }
    assert_eq!(sandbox.read("out.svm"), NEWS.as_bytes());
    sandbox.refuses(
        "export x.ann -o out.npy",
        "the vectors are sparse, and would have to be made dense for npy",
    );
}

#[test]
fn npz_and_parquet_keep_a_dimension_beyond_the_last_index() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "wide.npz",
        csr(&[("shape", integers(&[2, u32::MAX.into()])), ("indices", integers(&[3 << 30, 0]))]),
    );
    sandbox.run("build wide.npz -o x.ann");
    for name in ["out.npz", "out.parquet"] {
        sandbox.run(&format!("export x.ann -o {name}"));
        assert_eq!(built(&sandbox, name), (u32::MAX as usize, vec![vec![(3 << 30, 0.5)], vec![(0, 2.0)]]));
    }
}

#[test]
fn svmlight_holds_only_labels_that_read_back() {
    let sandbox = Sandbox::new();
    sandbox.pipe(b"a,b 1:1\n0:0\nc 2:2\n", "build - -o x.ann");
    assert_eq!(sandbox.run("export x.ann -o - --format svm"), "a,b 1:1\n 0:0\nc 2:2\n");
    sandbox.pipe(br#"{"indices":[4],"year":1}"#, "build - -o y.ann");
    assert!(
        sandbox
            .says("export y.ann -o y.svm")
            .contains("svmlight holds no other fields, so it lacks \"year\"")
    );
    assert_eq!(sandbox.read("y.svm"), b"0 4:1\n");
    sandbox.pipe(br#"{"indices":[4],"label":"no 5:1"}"#, "build - -o z.ann");
    sandbox.refuses("export z.ann -o z.svm", "the label of id 0 is no single word");
}
