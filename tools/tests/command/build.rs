//! The options of `build`, and what it will not overwrite.

use crate::files::*;
use crate::sandbox::Sandbox;

#[test]
fn prints_one_line_of_summary() {
    let sandbox = Sandbox::with_triangles();
    let outcome = sandbox.command("build base.npy -o y.ann --metric cosine").assert().success().stdout("");
    let summary = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(summary.starts_with("built y.ann: 3 rows of dimension 2 (f32, cosine), "), "{summary}");
    assert_eq!(summary.lines().count(), 1);
}

#[test]
fn replaces_an_index_only_by_force() {
    let sandbox = Sandbox::with_triangles();
    sandbox.refuses("build q.npy -o x.ann", "x.ann already exists; pass --force");
    sandbox.run("build q.npy -o x.ann --force");
    assert_eq!(sandbox.json_lines("info x.ann --json")[0]["rows"], 1);
}

#[test]
fn never_replaces_an_input() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("ids.txt", "1\n2\n3\n");
    sandbox.refuses("build base.npy -o ./base.npy --force", "base.npy is also an input");
    sandbox.refuses("build base.npy --ids ids.txt -o ids.txt --force", "ids.txt is also an input");

    let before = sandbox.read("base.npy");
    let redirected = std::fs::File::open(sandbox.path("base.npy")).unwrap();
    let outcome = sandbox.process("build - -o base.npy --force").stdin(redirected).output().unwrap();
    assert_eq!((outcome.status.code(), sandbox.read("base.npy")), (Some(1), before));
}

#[test]
fn writes_only_to_a_regular_file() {
    let sandbox = Sandbox::with_triangles();
    for output in ["-", "."] {
        sandbox.refuses(&format!("build base.npy -o {output} --force"), "must be written to a regular file");
    }
    sandbox.refuses("build base.npy -o missing/y.ann", "missing");
}

#[test]
fn a_budget_that_is_too_small_is_told_one_that_would_do() {
    let sandbox = Sandbox::with_triangles();
    let outcome = sandbox.command("build base.npy -o y.ann --memory 1k").assert().code(1);
    let message = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(message.contains("1.00 KiB is too small"), "{message}");
    let size = message.split("--memory ").nth(1).unwrap().split(' ').next().unwrap();
    sandbox.run(&format!("build base.npy -o y.ann --memory {size}"));
}

#[test]
fn options_reach_the_index() {
    let sandbox = Sandbox::with_large_index();
    sandbox.run("build base.npy -o same.ann --threads 1 --memory 512M");
    assert!(sandbox.read("same.ann") == sandbox.read("x.ann"));
    sandbox.run("build base.npy -o seeded.ann --seed 12345");
    assert!(sandbox.read("seeded.ann") != sandbox.read("x.ann"));

    sandbox.run("build base.npy -o small.ann --store f16 --code-bytes 64");
    let info = &sandbox.json_lines("info small.ann --json")[0];
    assert_eq!(info["store"], "f16");
    assert_eq!(info["segment_details"][0]["index"]["code_bytes"], 64);
    assert!(sandbox.run("info small.ann").contains("codes of 64 bytes"));
}

#[test]
fn zero_rows_make_an_index_that_finds_nothing() {
    let sandbox = Sandbox::with_index(&[], &TRIANGLES[..2], 2);
    assert_eq!(sandbox.json_lines("info x.ann --json")[0]["rows"], 0);
    assert_eq!(sandbox.run("query x.ann q.npy"), "query\trank\tid\tdistance\n");
    assert_eq!(sandbox.run("query x.ann q.npy --json"), "{\"query\":0,\"hits\":[]}\n");
    sandbox.refuses("eval recall x.ann q.npy", "x.ann has no rows");
}

#[test]
fn wrong_usage_has_status_2() {
    let sandbox = Sandbox::with_triangles();
    for (arguments, message) in [
        ("build base.npy", "--output"),
        ("build base.npy -o y.ann --metric manhattan", "cosine"),
        ("build base.npy -o y.ann --memory lots", "--memory"),
        ("build base.npy -o y.ann --threads 0", "at least 1"),
        ("build base.npy -o y.ann --threads 100000", "at most 1024"),
        ("create y.ann", "--dim"),
        ("create y.ann --dim 65537", "from 1 to 65536"),
        ("create y.ann --dim 2 --element f64", "bf16"),
        ("add x.ann", "<INPUT>"),
        ("add x.ann base.npy --upsert", "--ids"),
        ("add x.ann base.npy --wait=-1", "0 or more"),
        ("add x.ann base.npy --wait nan", "0 or more"),
        ("delete x.ann", "<ID>"),
        ("delete x.ann 1 --ids ids.txt", "cannot be used with"),
        ("get x.ann", "<ID>"),
        ("export x.ann -o out --format csv", "ibin, parquet, tsv, jsonl"),
        ("merge x.ann", "--output"),
        ("query x.ann", "<QUERIES>"),
        ("query x.ann q.npy --id 1", "cannot be used with"),
        ("query x.ann q.npy --exact --effort 20", "cannot be used with"),
        ("query x.ann q.npy --recall 95", "such as 0.95"),
        ("query x.ann q.npy --radius nan", "finite"),
        ("query x.ann q.npy -k 0", "at least 1"),
    ] {
        sandbox.fails(&mut sandbox.command(arguments), 2, message);
    }
}

#[test]
fn help_has_examples_and_version_is_the_package_s() {
    let sandbox = Sandbox::new();
    for command in [
        "build",
        "query",
        "info",
        "create",
        "add",
        "delete",
        "get",
        "export",
        "fsck",
        "compact",
        "merge",
        "eval recall",
        "eval codes",
        "eval graph",
        "eval plot",
    ] {
        assert!(
            sandbox.run(&format!("{command} --help")).contains(&format!("Examples:\n  annfile {command} "))
        );
    }
    assert_eq!(sandbox.run("--version"), format!("annfile {}\n", env!("CARGO_PKG_VERSION")));
}
