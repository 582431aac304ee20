//! `--ids`: files as people save them give the right ids, and doubtful ones name the line.

use annfile::Id;

use crate::documents::Contents;
use crate::files::*;
use crate::sandbox::Sandbox;

fn found_ids(sandbox: &Sandbox) -> Vec<u64> {
    let answers = sandbox.json_lines("query y.ann q.npy --json");
    answers[0]["hits"].as_array().unwrap().iter().map(|hit| hit["id"].as_u64().unwrap()).collect()
}

#[track_caller]
fn refused(contents: impl AsRef<[u8]>, message: &str) {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("ids", contents);
    sandbox.refuses("build base.npy --ids ids -o x.ann --force", &format!("ids: {message}"));
}

#[test]
fn every_way_of_saving_gives_the_same_ids() {
    let utf16: Vec<u16> = "\u{feff}30\r\n10\r\n20\r\n".encode_utf16().collect();
    let files = [
        b"30\n10\n20".to_vec(),
        "\u{feff}30\r\n10\r\n20\r\n".into(),
        b"\n  30 \n\n\t10\n20\n\n\n".to_vec(),
        b"id\n30\n10\n20\n".to_vec(),
        b"id\r30\r10\r20\r".to_vec(),
        b"Export 2026 \xe9t\xe9;;\n;;\n\"ID\";\n\"30\";\n\"10\";\n\"20\";\n".to_vec(),
        encode(&utf16, u16::to_le_bytes),
        npy("<i8", &[3], &encode(&[30, 10, 20], i64::to_le_bytes)),
        npy(">u2", &[3, 1], &encode(&[30, 10, 20], u16::to_be_bytes)),
    ];
    let sandbox = Sandbox::with_triangles();
    for (number, file) in files.iter().enumerate() {
        sandbox.pipe(file, "build base.npy --ids - -o y.ann --force");
        assert_eq!(found_ids(&sandbox), [30, 10, 20], "file {number}");
    }
}

#[test]
fn extreme_ids_come_back_exactly() {
    let sandbox = Sandbox::with_triangles();
    let ids = [u64::MAX, 0, (1 << 53) + 1];
    sandbox.write("ids.txt", ids.map(|id| format!("{id}\n")).concat());
    sandbox.write("ids.npy", npy("<u8", &[3], &encode(&ids, u64::to_le_bytes)));
    for file in ["ids.txt", "ids.npy"] {
        sandbox.run(&format!("build base.npy --ids {file} -o y.ann --force"));
        assert_eq!(found_ids(&sandbox), ids);
    }
    assert!(
        sandbox.run("query y.ann --id 18446744073709551615").contains("0\t1\t18446744073709551615\t0.0\n")
    );
    sandbox.write("out.npy", "older");
    sandbox.refuses("query y.ann q.npy -o out.npy", "id 18446744073709551615, which does not fit");
}

#[test]
fn ids_run_on_across_inputs() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("far.npy", npy_f32(&[90.0, 90.0], 2));
    sandbox.pipe(b"4\n3\n2\n1\n", "build far.npy base.npy --ids - -o y.ann");
    assert_eq!(found_ids(&sandbox), [3, 2, 1, 4]);
}

#[test]
fn ids_are_numbers_only_if_all_are_written_as_such() {
    let sandbox = Sandbox::with_triangles();
    for (file, options, ids) in [
        ("1\n2\nsku-3\n", "", ["1", "2", "sku-3"]),
        ("id\n007\n1\n2\n", "", ["007", "1", "2"]),
        ("-1\n1\n18446744073709551616\n", "", ["-1", "1", "18446744073709551616"]),
        ("\u{feff}Export\r\nID\r\n\"a,\"\"b\"\"\"\r\n\r\nb c\r\né\r\n", "", ["a,\"b\"", "b c", "é"]),
        ("\"\n\"the\"\n,\n", "", ["\"", "\"the\"", ","]),
        ("\"a\"\n\"b\"\n\"c\"\n", "", ["a", "b", "c"]),
        ("1\n2\n3\n", " --id-kind text", ["1", "2", "3"]),
        ("url\na\nb\nc\n", " --header", ["a", "b", "c"]),
        ("url\na\nb\nc\n", " --id-column url", ["a", "b", "c"]),
        ("id\nif\nin\n", " --no-header", ["id", "if", "in"]),
    ] {
        sandbox.write("ids.txt", file);
        let built = Contents::built(&sandbox, &format!("base.npy --ids ids.txt{options}"));
        assert_eq!(built.ids, ids.map(Id::from), "{file:?}");
        assert_eq!(built.vectors.concat(), TRIANGLES, "{file:?}");
    }
    sandbox.write("ids.txt", "0\n7\n8\n9\n");
    assert_eq!(Contents::built(&sandbox, "base.npy --ids ids.txt --header").ids, [7, 8, 9]);
}

#[test]
fn add_follows_the_kind_of_the_index() {
    let sandbox = Sandbox::with_triangles();
    sandbox.pipe(b"a\nb\nc\n", "build base.npy --ids - -o text.ann");
    sandbox.pipe(b"7\n", "add text.ann q.npy --ids -");
    sandbox.pipe(&npy("|u1", &[1], &[8]), "add text.ann q.npy --ids -");
    assert_eq!(Contents::of(&sandbox, "text.ann").ids, ["7", "8", "a", "b", "c"]);
    sandbox.refuses("add text.ann q.npy", "text.ann has text ids, but the input has no ids; give --ids");
    sandbox.write("ids.txt", "7\n");
    sandbox
        .refuses("add x.ann q.npy --ids ids.txt --id-kind text", "the ids of x.ann are of the kind number");
    for (ids, message) in [
        ("7\n\nsku-2\n9\n", "line 3: \"sku-2\" is not an id"),
        ("-1\n7\n8\n", "line 1: \"-1\" is not an id"),
        ("7\n8\n18446744073709551616\n", "line 3: \"18446744073709551616\" is not an id"),
        ("7\n2,5\n9\n", "line 2: \"2,5\" is not an id"),
        ("7\n\x1b[2J\n9\n", "line 2: \"\\u{1b}[2J\" is not an id"),
    ] {
        sandbox.write("ids.txt", ids);
        sandbox.refuses("add x.ann base.npy --ids ids.txt", &format!("ids.txt: {message}"));
    }
}

#[test]
fn lines_that_are_not_ids() {
    refused("1.5E+11\n1\n2\n", "line 1: \"1.5E+11\" is not an id");
    refused(b"a\n\xe9\nc\n", "line 2: it is not UTF-8");
    refused(format!("a\nb\n\n{}\n", "c".repeat(2000)), "line 4: ");
    refused("1 ".repeat(5000), "line 1 is longer than 4096 bytes");
}

#[test]
fn a_count_that_differs_from_the_rows() {
    refused("", "it holds 0 ids for 3 rows of vectors");
    refused("1\n2\n3\n4\n5\n", "it holds 5 ids for 3 rows of vectors");
    refused("id\nx1\n2\n3\n", "it holds 2 ids for 3 rows of vectors; line 2: \"x1\" is not an id");
    refused(
        "0\n7\n8\n9\n",
        "it holds 4 ids for 3 rows of vectors; if line 1 is a header, remove it or give --header",
    );
    refused(npy("|u1", &[2], &[1, 2]), "it holds 2 ids for 3 rows of vectors");
}

#[test]
fn a_repeated_id_names_both_places() {
    refused("id\r\n7\r\n\r\n8\r\n7\r\n", "line 5: id 7 is repeated from line 2");
    refused(npy("|u1", &[3], &[5, 7, 7]), "row 2: id 7 is repeated from row 1");
}

#[test]
fn arrays_that_are_not_ids() {
    refused(npy("|i1", &[3], &[1, 0xff, 3]), "row 1: id -1 is negative");
    refused(npy("<f4", &[3], &[0; 12]), "ids must be integers or text, but it holds f32");
    refused(npy("|u1", &[3, 2], &[0; 6]), "ids must be a 1-D array");
}
