//! `export --graph`.

use serde_json::json;

use crate::files::{encode, npy_f32, read_id_matrix, vecs, whole_numbers};
use crate::sandbox::Sandbox;

/// Three points on a line, at 0, 1 and 3.
fn with_line(ids: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("base.npy", npy_f32(&[0.0, 1.0, 3.0], 1));
    sandbox.pipe(ids.as_bytes(), "build base.npy --ids - -o x.ann");
    sandbox
}

#[test]
fn each_format_has_the_neighbours_by_id() {
    let sandbox = with_line("30\n10\n20\n");
    assert!(sandbox.says("export x.ann --graph -k 3 -o out.npy").contains("the ids are not the row numbers"));
    assert_eq!(
        read_id_matrix(&sandbox.read("out.npy")),
        (vec![3, 3], vec![30, 20, -1, 10, 30, -1, 10, 20, -1])
    );
    sandbox.run("export x.ann --graph -k 1 -o out.ivecs");
    assert_eq!(sandbox.read("out.ivecs"), vecs(&encode(&[30, 10, 10], i32::to_le_bytes), 1, 4));
    assert_eq!(
        sandbox.run("export x.ann --graph -k 1 -o - --format tsv"),
        "id\trank\tneighbour\tdistance\n10\t1\t30\t1.0\n20\t1\t10\t2.0\n30\t1\t10\t1.0\n"
    );
    assert_eq!(
        sandbox.json_lines("export x.ann --graph -o - --format jsonl")[1],
        json!({"id": 20, "hits": [{"id": 10, "distance": 2.0}, {"id": 30, "distance": 3.0}]})
    );
}

#[test]
fn a_sparse_matrix_has_the_distances_by_place() {
    let sandbox = with_line("c\na\nb\n");
    sandbox.run("export x.ann --graph -k 2 -o out.npz --ids ids.txt");
    assert_eq!(sandbox.read("ids.txt"), b"a\nb\nc\n");
    sandbox.run("build out.npz -o y.ann");
    let rows = sandbox.json_lines("get y.ann 0 1 --json");
    assert_eq!(rows[0]["vector"], json!({"indices": [1, 2], "values": [2.0, 1.0]}));
    assert_eq!(rows[1]["vector"], json!({"indices": [0, 2], "values": [2.0, 3.0]}));
}

#[test]
fn k_is_ten_or_the_degree_of_a_stored_graph() {
    let sandbox = Sandbox::with_index(&whole_numbers(120, 3), &[], 4);
    sandbox.run("export x.ann --graph -o usual.npy");
    sandbox.run("build base.npy --graph naive --degree 4 -o y.ann");
    sandbox.run("export y.ann --graph -o stored.npy");
    let (usual, stored) =
        (read_id_matrix(&sandbox.read("usual.npy")), read_id_matrix(&sandbox.read("stored.npy")));
    assert_eq!((usual.0, stored.0), (vec![30, 10], vec![30, 4]));
    assert!(usual.1.chunks(10).map(|row| &row[..4]).eq(stored.1.chunks(4)));
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    with_line("c\na\nb\n").refuses("export x.ann --graph -o out.npy", "the index has text ids");
    let sandbox = with_line("0\n1\n2147483648\n");
    sandbox.refuses("export x.ann --graph -o out.ivecs", "id 2147483648 does not fit in a matrix of i32");
    sandbox.refuses("export x.ann --graph -k 100000 -o out.npy", "would pad each row");
    sandbox.refuses("export x.ann --graph -o out.parquet", "a graph cannot be written as parquet");
    for options in ["-k 3", "--graph --codes", "--graph --where id=1"] {
        sandbox.fails(&mut sandbox.command(&format!("export x.ann -o out.npy {options}")), 2, "--graph");
    }
}
