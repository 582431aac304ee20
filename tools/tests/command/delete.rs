//! `delete` and `get`.

use serde_json::json;

use crate::files::*;
use crate::sandbox::Sandbox;

#[test]
fn ids_come_from_arguments_text_arrays_or_a_pipe() {
    let sandbox = Sandbox::with_index(&whole_numbers(10, 4), &[], 1);
    assert_eq!(sandbox.says("delete x.ann 3 1 3"), "deleted 2 rows from x.ann; it now has 8 rows\n");
    sandbox.write("ids.txt", "0\r\n9\r\n0\r\n");
    sandbox.run("delete x.ann --ids ids.txt");
    sandbox.write("ids.npy", npy("<i8", &[2], &encode(&[8, 2], i64::to_le_bytes)));
    sandbox.run("delete x.ann --ids ids.npy");
    sandbox.pipe(b"5\n", "delete x.ann --ids -");
    assert_eq!(sandbox.says("delete x.ann --ids -"), "deleted 0 rows from x.ann; it now has 3 rows\n");
    assert_eq!(sandbox.ids("x.ann"), [4, 6, 7]);
}

#[test]
fn a_missing_id_stops_the_delete_unless_it_is_ignored() {
    let sandbox = Sandbox::with_triangles();
    sandbox.refuses("delete x.ann 0 7 7", "x.ann has no id 7; nothing was deleted; pass --ignore-missing");
    sandbox.write("ids.txt", (1..100_000).map(|id| format!("{id}\n")).collect::<String>());
    sandbox.refuses("delete x.ann --ids ids.txt", "x.ann has no ids 3, 4, ");
    sandbox.refuses("delete x.ann --ids ids.txt", ", 22 and 99977 others;");
    assert_eq!(
        sandbox.says("delete x.ann 9 0 7 --ignore-missing"),
        "note: x.ann has no ids 7, 9\ndeleted 1 row from x.ann; it now has 2 rows\n"
    );
    sandbox.refuses("delete x.ann 0", "x.ann has no id 0");
    sandbox.refuses("query x.ann --id 0", "x.ann has no id 0");
}

#[test]
fn no_line_of_the_ids_is_skipped_in_silence() {
    let sandbox = Sandbox::with_triangles();
    for (ids, message) in [("0\n1x\n", "line 2: \"1x\" is not an id"), ("apple\npear\n", "line 1: \"apple\"")]
    {
        sandbox.write("ids.txt", ids);
        sandbox.refuses("delete x.ann --ids ids.txt --ignore-missing", message);
    }
    sandbox.write("ids.txt", "id\n1\n");
    let said = sandbox.says("delete x.ann --ids ids.txt");
    assert!(said.starts_with("warning: ids.txt: line 1: \"id\" is not an id"), "{said}");
    assert_eq!(sandbox.ids("x.ann"), [0, 2]);
}

#[test]
fn get_prints_what_exists_and_names_the_rest() {
    let sandbox = Sandbox::with_triangles();
    let outcome = sandbox.command("get x.ann 2 8 1 5").assert().code(1);
    outcome.stdout("2\t6.0\t8.0\n1\t3.0\t4.0\n").stderr("error: x.ann has no ids 5, 8\n");
    assert_eq!(
        sandbox.json_lines("get x.ann 1 --json"),
        [json!({"id": 1, "vector": [3.0, 4.0], "fields": {}})]
    );
}

#[test]
fn floats_and_large_ids_read_back_exactly() {
    // The shortest digits of the last value give its neighbour to a reader that parses an f64 first.
    let values =
        [0.1, -0.0, f32::MAX, f32::from_bits(1), 1.0 / 3.0, 16_777_216.0, f32::from_bits(0x15ae_43fd)];
    let (sandbox, id) = (Sandbox::new(), u64::MAX - 2);
    sandbox.write("base.npy", npy_f32(&values, values.len()));
    sandbox.pipe(id.to_string().as_bytes(), "build base.npy --ids - -o x.ann");
    for (arguments, opening, separator) in [
        (format!("get x.ann {id}"), format!("{id}\t"), '\t'),
        (format!("get x.ann {id} --json"), format!("{{\"id\":{id},\"vector\":["), ','),
        ("export x.ann -o - --format jsonl".to_owned(), format!("{{\"id\":{id},\"vector\":["), ','),
    ] {
        let line = sandbox.run(&arguments);
        let numbers =
            line.strip_prefix(&opening).unwrap().split([']', '\n']).next().unwrap().split(separator);
        let both_ways =
            |text: &str| [text.parse().unwrap(), text.parse::<f64>().unwrap() as f32].map(f32::to_bits);
        assert!(numbers.map(both_ways).eq(values.map(|value| [value.to_bits(); 2])), "{line}");
    }
    sandbox.run(&format!("delete x.ann {id}"));
    assert_eq!(sandbox.info("x.ann")["rows"], 0);
}
