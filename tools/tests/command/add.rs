//! `create` and `add`.

use crate::files::*;
use crate::sandbox::Sandbox;

/// More than the command reads at once.
const LONG_DIM: usize = 2048;
const LONG_ROWS: usize = 600;

#[test]
fn create_makes_an_empty_index_with_the_options() {
    let sandbox = Sandbox::new();
    let summary = sandbox.says("create x.ann --dim 9 --metric ip --element f16 --store i8");
    assert!(summary.starts_with("created x.ann: 0 rows of dimension 9 (f16, ip), "), "{summary}");
    assert_eq!(sandbox.info("x.ann")["store"], "i8");
    sandbox.refuses("create x.ann --dim 2", "x.ann already exists; pass --force");
    sandbox.refuses("create - --dim 2", "regular file");
    sandbox.refuses_usage("create y.ann --dim 2 --code-bytes 100", "multiple of 64");
    sandbox.run("create x.ann --dim 2 --force");
    assert_eq!(sandbox.info("x.ann")["element"], "f32");
}

#[test]
fn ids_go_on_from_the_highest_ever_used() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(
        sandbox.says("add x.ann base.npy q.npy"),
        "added 4 rows to x.ann, with ids 3 to 6; it now has 7 rows\n"
    );
    assert_eq!(sandbox.info("x.ann")["commit"], 2);
    assert_eq!(sandbox.run("get x.ann 4 6"), "4\t3.0\t4.0\n6\t0.0\t0.0\n");
    sandbox.run("delete x.ann 6");
    sandbox.run("compact x.ann");
    assert_eq!(sandbox.says("add x.ann q.npy"), "added 1 row to x.ann, with id 7; it now has 7 rows\n");

    sandbox.write("none.npy", npy_f32(&[], 2));
    let before = sandbox.read("x.ann");
    assert_eq!(sandbox.says("add x.ann none.npy"), "added 0 rows to x.ann; it now has 7 rows\n");
    assert!(sandbox.read("x.ann") == before);
}

#[test]
fn added_rows_are_found_at_once() {
    let sandbox = Sandbox::with_triangles();
    sandbox.pipe(&fvecs(&[-1.0, 0.0], 2), "add x.ann - --format fvecs --threads 1 --memory 1G");
    assert_eq!(
        sandbox.run("query x.ann q.npy -k 2"),
        "query\trank\tid\tdistance\n0\t1\t0\t0.0\n0\t2\t3\t1.0\n"
    );
}

#[test]
fn a_taken_id_needs_upsert_and_then_the_last_wins() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("new.npy", npy_f32(&FRACTIONS, 2));
    sandbox.write("ids.txt", "id\n9\n\n1\n8\n");
    sandbox.refuses(
        "add x.ann new.npy --ids ids.txt",
        "ids.txt: line 4: id 1 is already in the index; pass --upsert",
    );
    sandbox.write("ids.txt", "9\n1\n9\n");
    sandbox.refuses("add x.ann new.npy --ids ids.txt", "ids.txt: line 3: id 9 is repeated from line 1");
    assert_eq!(
        sandbox.says("add x.ann new.npy --ids ids.txt --upsert"),
        "added 3 rows to x.ann, replacing 2; it now has 4 rows\n"
    );
    let expected = [(0, [0.0, 0.0]), (1, [0.3, 0.4]), (2, [6.0, 8.0]), (9, [0.6, 0.7])];
    assert_eq!(sandbox.rows("x.ann"), expected.map(|(id, vector)| (id, vector.to_vec())));
}

#[test]
fn a_fault_in_any_input_adds_nothing() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("nan.npy", npy_f32(&[1.0, 2.0, 3.0, f32::NAN], 2));
    sandbox.write("wide.npy", npy_f32(&TRIANGLES, 3));
    sandbox.write("cropped.fvecs", &fvecs(&TRIANGLES, 2)[..30]);
    sandbox.write("ids.txt", "7\n8\n");
    for (inputs, message) in [
        ("base.npy nan.npy", "nan.npy: row 1, column 1: the value is NaN"),
        ("wide.npy", "wide.npy: row 0 has dimension 3, but the index has dimension 2"),
        ("base.npy wide.npy", "wide.npy: row 0 has dimension 3, but the index has dimension 2"),
        ("base.npy cropped.fvecs", "cropped.fvecs: it is cropped inside row 2"),
        ("base.npy missing.npy", "missing.npy"),
        ("base.npy --ids ids.txt", "ids.txt: it holds 2 ids for 3 rows"),
        ("q.npy --ids ids.txt", "ids.txt: it holds 2 ids for 1 row"),
        ("x.ann --format fvecs", "x.ann is also an input"),
        ("base.npy --memory 1k", "--memory "),
    ] {
        sandbox.refuses(&format!("add x.ann {inputs}"), message);
    }
}

#[test]
fn places_and_ids_are_right_beyond_the_first_batch() {
    let (sandbox, mut values) = (Sandbox::new(), whole_numbers(LONG_ROWS * LONG_DIM, 3));
    sandbox.write("long.npy", npy_f32(&values, LONG_DIM));
    values[(LONG_ROWS - 1) * LONG_DIM + 5] = f32::INFINITY;
    sandbox.write("bad.npy", npy_f32(&values, LONG_DIM));
    sandbox.run(&format!("create x.ann --dim {LONG_DIM}"));
    sandbox.refuses("add x.ann long.npy bad.npy", "bad.npy: row 599, column 5");
    assert!(sandbox.says("add x.ann long.npy").contains("with ids 0 to 599;"));
    let ids: String = (1000..1599).chain([77]).map(|id| format!("{id}\n")).collect();
    sandbox.write("ids.txt", ids);
    sandbox.refuses("add x.ann long.npy --ids ids.txt", "ids.txt: line 600: id 77 is already in");
}

#[test]
fn inputs_of_any_type_are_taken_where_they_are_exact() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("bytes.npy", npy("|u1", &[1, 2], &[200, 1]));
    sandbox.write("fractions.npy", npy_f32(&[1.0, 2.0, 3.0, 0.5], 2));
    sandbox.run("create bytes.ann --dim 2 --element u8");
    sandbox.refuses(
        "add bytes.ann base.npy fractions.npy",
        "fractions.npy: row 1, column 1: an index of u8 cannot hold 0.5 exactly",
    );
    sandbox.run("add bytes.ann base.npy bytes.npy");
    assert_eq!(sandbox.run("get bytes.ann 1 3"), "1\t3\t4\n3\t200\t1\n");
}
