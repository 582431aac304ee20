//! `fsck`, with and without `--salvage`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A row of this many f32 fills a checksummed block, so damage to it costs no other row.
const DIM: usize = 1024;
const ROWS: usize = 50;

/// Row `r` starts with the values `r + 0.1` and `r + 0.2`.
fn start_of(row: usize) -> [f32; 2] {
    [row as f32 + 0.1, row as f32 + 0.2]
}

fn sandbox() -> Sandbox {
    let values: Vec<f32> = (0..ROWS).flat_map(|row| start_of(row).repeat(DIM / 2)).collect();
    Sandbox::with_index(&values, &values[..DIM], DIM)
}

/// Standard output and standard error of a run that finds damage.
#[track_caller]
fn damaged(sandbox: &Sandbox, arguments: &str) -> (String, String) {
    let before = sandbox.read("x.ann");
    let output = sandbox.command(arguments).assert().code(3).get_output().clone();
    assert!(sandbox.read("x.ann") == before);
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn damaged_json(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&damaged(sandbox, &format!("{arguments} --json")).0).unwrap()
}

#[test]
fn an_intact_file_has_every_byte_accounted_for() {
    let sandbox = sandbox();
    sandbox.run("add x.ann q.npy");
    sandbox.run("delete x.ann 3 4");
    // What a crash leaves is no damage.
    sandbox.write("x.ann", [sandbox.read("x.ann"), vec![7; 100]].concat());
    let (report, file_bytes) =
        (&sandbox.json_lines("fsck x.ann --json")[0], sandbox.read("x.ann").len() as u64);
    let expected =
        json!({"ok": true, "problems": [], "rows": ROWS - 1, "file_bytes": file_bytes, "salvage": null});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&report[key], value, "{key}"));
    let shares = report["bytes"].as_array().unwrap();
    assert_eq!(shares.iter().map(|share| share["bytes"].as_u64().unwrap()).sum::<u64>(), file_bytes);

    sandbox.command("fsck x.ann").assert().success().stderr("x.ann is intact\n");
    let text = sandbox.run("fsck x.ann");
    assert!(shares.iter().all(|share| text.contains(share["name"].as_str().unwrap())), "{text}");
    assert!(text.contains(&format!("note: {}\n", report["notes"][0].as_str().unwrap())), "{text}");

    sandbox.run("fsck x.ann --salvage y.ann");
    assert!(sandbox.rows("y.ann") == sandbox.rows("x.ann"));
}

#[test]
fn damage_is_named_by_section_and_offset() {
    let sandbox = sandbox();
    let offset = sandbox.damage("x.ann", &start_of(7));
    let report = damaged_json(&sandbox, "fsck x.ann");
    let problem = &report["problems"][0];
    assert_eq!(
        [&report["ok"], &problem["section"], &problem["offset"]],
        [&json!(false), &json!("vectors"), &json!(offset)]
    );
    let (text, verdict) = damaged(&sandbox, "fsck x.ann");
    let line = format!("problem: vectors, offset {offset}: {}\n", problem["problem"].as_str().unwrap());
    assert!(text.ends_with(&line), "{text}");
    assert_eq!(verdict, "error: x.ann is damaged: 1 problem; --salvage OUT saves the intact rows\n");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = sandbox.process("fsck x.ann").stdout(writer).stderr(Stdio::null()).status().unwrap();
    assert_eq!(status.code(), Some(3), "a closed pipe hid the damage");
}

#[test]
fn salvage_saves_the_intact_rows_and_lists_the_others() {
    let sandbox = sandbox();
    sandbox.run("delete x.ann 49");
    let lost = Vec::from_iter([0, 1].into_iter().chain((2..46).step_by(2)));
    let mut rows = sandbox.rows("x.ann");
    rows.retain(|(id, _)| !lost.contains(&(*id as usize)));
    lost.iter().for_each(|&row| _ = sandbox.damage("x.ann", &start_of(row)));

    let (text, said) = damaged(&sandbox, "fsck x.ann --salvage y.ann");
    assert!(text.contains("\nsaved: 25 rows\nlost: 24 ids (0 to 2, 4, 6, "), "{text}");
    assert!(
        text.contains(", 40 and 2 others)\n") && said.starts_with("salvaged into y.ann: 25 rows"),
        "{text}{said}"
    );
    assert!(sandbox.rows("y.ann") == rows);
    sandbox.run("fsck y.ann");

    let losses = &damaged_json(&sandbox, "fsck x.ann --salvage y.ann --force")["salvage"];
    let runs = Vec::from_iter([[0, 2]].into_iter().chain(lost[3..].iter().map(|&id| [id, id])));
    assert_eq!(
        [&losses["rows"], &losses["lost_ids"], &losses["doubtful_ids"]],
        [&json!(25), &json!(runs), &json!([])]
    );
}

#[test]
fn salvage_names_text_ids_and_lost_fields_as_text() {
    let sandbox = Sandbox::new();
    let row = |row: usize| {
        let title = format!("title {row}{}", "x".repeat(10_000));
        format!(
            "{}\n",
            json!({ "id": format!("a\n{row}"), "vector": start_of(row).repeat(16), "title": title })
        )
    };
    sandbox.write("rows.jsonl", (0..3).map(row).collect::<String>());
    sandbox.run("build rows.jsonl -o x.ann");
    sandbox.damage("x.ann", &start_of(0));
    let mut bytes = sandbox.read("x.ann");
    let last_title = bytes.windows(7).position(|text| text == b"title 2").unwrap();
    bytes[last_title + 9000] ^= 1;
    sandbox.write("x.ann", bytes);

    let (text, _) = damaged(&sandbox, "fsck x.ann --salvage y.ann");
    assert!(text.contains("lost: 1 id (\"a\\n0\")\n"), "{text}");
    assert!(text.contains("saved without the field \"title\": 1 id (\"a\\n2\")\n"), "{text}");
    let losses = &damaged_json(&sandbox, "fsck x.ann --salvage z.ann")["salvage"];
    assert_eq!(losses["lost_ids"], json!(["a\n0"]));
    assert_eq!(losses["lost_fields"], json!([{ "name": "title", "ids": ["a\n2"] }]));
}

#[test]
fn a_row_that_may_have_been_deleted_is_called_doubtful() {
    let sandbox = Sandbox::with_triangles();
    let first_commit = sandbox.read("x.ann").len();
    sandbox.run("delete x.ann 1 --no-upkeep");
    sandbox.write("x.ann", &sandbox.read("x.ann")[..first_commit]);
    let (text, _) = damaged(&sandbox, "fsck x.ann --salvage y.ann");
    assert!(text.contains("saved, but perhaps deleted or replaced before: 3 ids (0 to 2)\n"), "{text}");
    let report = damaged_json(&sandbox, "fsck x.ann --salvage z.ann");
    assert_eq!(report["salvage"]["doubtful_ids"], json!([[0, 2]]));
}

#[test]
fn salvage_needs_no_header_but_some_rows() {
    let sandbox = Sandbox::with_triangles();
    let (whole, rows) = (sandbox.read("x.ann"), sandbox.rows("x.ann"));
    sandbox.write("x.ann", [&[0; 64], &whole[64..]].concat());
    sandbox.fails(&mut sandbox.command("fsck x.ann"), 3, "x.ann is not an annfile index");
    let report = damaged_json(&sandbox, "fsck x.ann --salvage y.ann");
    assert_eq!((&report["problems"][0]["section"], sandbox.rows("y.ann")), (&json!("header"), rows));

    sandbox.write("x.ann", &whole[..5000]);
    let (text, said) = damaged(&sandbox, "fsck x.ann --salvage z.ann");
    assert!(text.contains("problem: ") && said.contains("nothing can be salvaged"), "{text}{said}");
    sandbox.fails(
        &mut sandbox.command("fsck base.npy --salvage z.ann"),
        3,
        "base.npy is not an annfile index",
    );
    assert!(!sandbox.path("z.ann").exists());
}

#[test]
fn salvage_replaces_nothing_unasked_and_never_its_input() {
    let sandbox = Sandbox::with_triangles();
    sandbox.refuses("fsck x.ann --salvage q.npy", "q.npy already exists; pass --force");
    sandbox.refuses("fsck x.ann --salvage ./x.ann --force", "x.ann is also an input");
    sandbox.refuses("fsck x.ann --salvage -", "regular file");
    sandbox.refuses("fsck x.ann --salvage y.ann --memory 1k", "--memory ");
    sandbox.refuses("fsck missing.ann", "missing.ann");
}
