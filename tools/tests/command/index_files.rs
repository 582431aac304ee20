//! What `info` says of a good index, and what every subcommand says of a bad one.

use serde_json::json;

use crate::files::{FRACTIONS, encode};
use crate::sandbox::Sandbox;

const USES: [&str; 10] = [
    "info FILE",
    "query FILE q.npy",
    "eval recall FILE q.npy",
    "add FILE q.npy",
    "delete FILE 0",
    "get FILE 0",
    "export FILE -o out.npy",
    "compact FILE",
    "tune FILE --reset",
    "merge x.ann FILE -o out.ann",
];

#[test]
fn info_accounts_for_every_byte() {
    let sandbox = Sandbox::with_index(&FRACTIONS, &[], 2);
    let file_bytes = sandbox.read("x.ann").len() as u64;
    let info = &sandbox.json_lines("info x.ann --json")[0];
    let expected = json!({
        "rows": 3, "dim": 2, "metric": "l2", "element": "f32", "segments": 1,
        "file_bytes": file_bytes, "reclaimable_bytes": 0, "format_version": 1,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&info[key], value, "{key}");
    }
    let sections = info["sections"].as_array().unwrap();
    assert_eq!(sections.iter().map(|section| section["bytes"].as_u64().unwrap()).sum::<u64>(), file_bytes);
    assert!(info["hot_bytes"].as_u64().unwrap() <= file_bytes);

    let text = sandbox.run("info x.ann");
    assert!(text.starts_with("rows            3\ndimension       2\nmetric          l2\n"), "{text}");
    assert!(sections.iter().all(|section| text.contains(section["name"].as_str().unwrap())), "{text}");
    assert!(text.ends_with("segment 0: 3 rows stored as f32, searched by a scan\n"), "{text}");
}

#[test]
fn info_shows_commits_deleted_rows_and_metadata() {
    let sandbox = Sandbox::with_triangles();
    let mut transaction = annfile::Writer::new(sandbox.path("x.ann")).defer_upkeep(true).begin().unwrap();
    transaction.delete(&[1]).unwrap();
    transaction.set_metadata(b"model 7").unwrap();
    transaction.commit().unwrap();
    let info = sandbox.info("x.ann");
    let facts = ["rows", "commit", "deleted_rows", "metadata_bytes"].map(|key| info[key].as_u64().unwrap());
    assert_eq!((facts, &info["segment_details"][0]["deleted_rows"]), ([2, 2, 1, 7], &json!(1)));
    let text = sandbox.run("info x.ann");
    assert!(text.contains("commit          2\ndeleted rows    1\nmetadata        7 B\n"), "{text}");
    assert!(text.contains("3 rows stored as u8, 1 of them deleted"), "{text}");
}

#[test]
fn damaged_and_foreign_files_have_status_3() {
    let sandbox = Sandbox::with_triangles();
    let index = sandbox.read("x.ann");
    sandbox.write("cropped.ann", &index[..index.len() / 2]);
    sandbox.write("empty.ann", "");
    for file in ["cropped.ann", "empty.ann", "base.npy"] {
        for arguments in USES {
            sandbox.fails(&mut sandbox.command(&arguments.replace("FILE", file)), 3, file);
        }
    }
    for arguments in USES {
        sandbox.refuses(&arguments.replace("FILE", "missing.ann"), "missing.ann");
    }
}

#[test]
fn a_changed_vector_has_status_3() {
    let sandbox = Sandbox::with_index(&FRACTIONS, &[0.0, 0.0], 2);
    sandbox.damage("x.ann", &FRACTIONS[2..4]);
    for arguments in [
        "query x.ann q.npy -o out.tsv",
        "get x.ann 1",
        "export x.ann -o out.npy",
        "compact x.ann",
        "merge x.ann -o y.ann",
    ] {
        sandbox.fails(&mut sandbox.command(arguments), 3, "x.ann is damaged");
        sandbox.fails(&mut sandbox.command(arguments), 3, "`annfile fsck`");
    }
}

#[test]
fn a_later_format_has_status_3_and_is_not_replaced() {
    let sandbox = Sandbox::with_triangles();
    let mut index = sandbox.read("x.ann");
    // The header is 12 bytes of magic, the versions needed to read and to write, and a checksum.
    index[12..20].copy_from_slice(&encode(&[999, 999], u32::to_le_bytes));
    let checksum = crc32fast::hash(&index[..20]);
    index[20..24].copy_from_slice(&checksum.to_le_bytes());
    sandbox.write("later.ann", index);
    sandbox.fails(&mut sandbox.command("info later.ann"), 3, "later.ann needs a newer annfile");
    sandbox.refuses("query x.ann q.npy -o later.ann", "later.ann is an annfile index");
}
