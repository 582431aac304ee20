//! Ids of both kinds as arguments and in outputs, and files with fields under `merge` and `fsck`.

use annfile::{Column, FieldType, Value};
use serde_json::json;

use crate::files::*;
use crate::sandbox::Sandbox;

#[test]
fn the_index_decides_how_an_argument_is_read() {
    let sandbox = Sandbox::with_fields(&["7", "007", "-1", "--json", "a b"], &[]);
    assert_eq!(sandbox.run("get x.ann 007 7 -1"), "007\t1.0\t0.0\n7\t0.0\t0.0\n\\-1\t2.0\t0.0\n");
    assert!(sandbox.run("query x.ann --id --json -k 1").ends_with("0\t1\t\\--json\t0.0\n"));
    sandbox.refuses("query x.ann --id 07", "x.ann has no id \"07\"");
    sandbox.refuses("delete x.ann 7 x y", "x.ann has no ids \"x\", \"y\"; nothing was deleted");
    sandbox.run_with("delete x.ann 7 -- --json", "a b");
    sandbox.pipe(b"007\n", "delete x.ann --ids -");
    assert_eq!(sandbox.whole_rows("x.ann"), [("-1".into(), vec![2.0, 0.0], vec![])]);

    sandbox.write_index("numbers.ann", &[7], &[]);
    assert_eq!(sandbox.run("get numbers.ann 007"), "7\t0.0\t0.0\n");
    for command in ["get numbers.ann 7", "delete numbers.ann 7", "query numbers.ann --id"] {
        for id in ["seven", "-1", "18446744073709551616"] {
            sandbox.refuses(&format!("{command} {id}"), "is no id: this index has numbers from 0 to");
        }
    }
    sandbox.run("create empty.ann --dim 2");
    for command in ["get empty.ann", "delete empty.ann", "query empty.ann --id"] {
        sandbox.refuses(&format!("{command} 7"), "empty.ann has no id");
    }
}

#[test]
fn large_numbers_are_exact_and_only_a_matrix_refuses_ids() {
    let ids = [0, (1 << 53) + 1, u64::MAX];
    let sandbox = Sandbox::with_fields(&ids, &[]);
    let hits = sandbox.json_lines("query x.ann q.npy --json").remove(0)["hits"].take();
    assert_eq!([0, 1, 2].map(|rank| hits[rank]["id"].as_u64().unwrap()), ids);
    assert!(sandbox.run("query x.ann q.npy").ends_with(&format!("\t{}\t2.0\n", u64::MAX)));
    sandbox.refuses("query x.ann q.npy -o out.npy", "found id 18446744073709551615, which does not fit");
    sandbox.run("query x.ann q.npy -k 2 -o out.npy");
    assert_eq!(read_id_matrix(&sandbox.read("out.npy")).1, [0, (1 << 53) + 1]);

    sandbox.write_index("text.ann", &["1"], &[]);
    sandbox.refuses("query text.ann q.npy -o out.npy", "the index has text ids, which do not fit in a .npy");
    sandbox.refuses("query x.ann q.npy -k 1 -o out.npy --show a", "a .npy file holds no fields");
}

#[test]
fn the_truth_may_name_text_ids() {
    let sandbox = Sandbox::with_fields(&["a", "b", "c", "7"], &[]);
    let recall = |truth: Vec<u8>, k: usize| {
        sandbox.write("truth.npy", truth);
        sandbox.json_lines(&format!("eval recall x.ann q.npy -k {k} --truth truth.npy --json"))[0]["recall"]
            .take()
    };
    assert_eq!(recall(npy("|S1", &[1, 2], b"ab"), 2), json!(1.0));
    assert_eq!(recall(npy("<U1", &[1, 2], b"a\0\0\0c\0\0\0"), 2), json!(0.5));
    assert_eq!(recall(npy("|u1", &[1, 1], &[7]), 1), json!(0.0));
}

#[test]
fn merge_joins_fields_and_refuses_what_does_not_meet() {
    let sandbox = Sandbox::with_fields(&["a"], &[Column::new("n", FieldType::Integer, [1])]);
    let columns = [Column::new("t", FieldType::Text, ["x"]), Column::new("N", FieldType::Float, [0.5])];
    sandbox.write_index("y.ann", &["b"], &columns);
    sandbox.run("merge x.ann y.ann -o z.ann");
    let values = |(.., fields): crate::papers::WholeRow| fields.into_iter().map(|(_, value)| value).collect();
    let merged: Vec<Vec<Value>> = sandbox.whole_rows("z.ann").into_iter().map(values).collect();
    assert_eq!(merged, [[1.0.into(), Value::Null], [0.5.into(), "x".into()]]);
    sandbox.run("fsck z.ann");

    sandbox.refuses("merge x.ann z.ann -o out.ann", "id \"a\" is in both x.ann and z.ann");
    sandbox.write_index("y.ann", &["b"], &[Column::new("n", FieldType::Text, ["1"])]);
    sandbox.refuses("merge x.ann y.ann -o out.ann", "field \"n\" has the type text, which was integer");
    sandbox.write_index("y.ann", &[5], &[]);
    sandbox.refuses("merge x.ann y.ann -o out.ann", "y.ann");
}

#[test]
fn a_damaged_field_is_never_printed() {
    let sandbox = Sandbox::with_papers();
    let mut file = sandbox.read("x.ann");
    let place = file.windows(4).position(|bytes| bytes == b"Ants").unwrap();
    file[place] ^= 1;
    sandbox.write("x.ann", file);
    for arguments in
        ["query x.ann q.npy", "query x.ann q.npy --json", "get x.ann p-2", "export x.ann -o out.parquet"]
    {
        sandbox.fails(&mut sandbox.command(arguments), 3, "x.ann is damaged");
    }
    sandbox.command("fsck x.ann").assert().code(3);
}
