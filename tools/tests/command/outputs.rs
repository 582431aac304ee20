//! Output files appear whole, spare what is precious, and may be streams.

use std::fs;
use std::process::Stdio;

use crate::files::*;
use crate::query::FROM_ORIGIN;
use crate::sandbox::Sandbox;

const WRITERS: [&str; 3] =
    ["query x.ann q.npy -o", "query x.ann q.npy --stats", "eval recall x.ann q.npy --plot"];

#[test]
fn text_and_json_go_to_files() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("out", "");
    assert_eq!(sandbox.run("query x.ann q.npy -o out"), "");
    assert_eq!(sandbox.read("out"), FROM_ORIGIN.as_bytes());
    sandbox.run("query x.ann q.npy -o out --json");
    assert_eq!(sandbox.read("out"), sandbox.run("query x.ann q.npy --json").as_bytes());
    assert_eq!(sandbox.run("query x.ann q.npy -o -"), FROM_ORIGIN);
    assert_eq!(sandbox.says("query x.ann q.npy -o out.JSONL"), "");
    assert_eq!(sandbox.read("out.JSONL"), sandbox.read("out"));
    assert_eq!(sandbox.says("query x.ann q.npy -o out.tsv"), "");
    assert_eq!(
        sandbox.says("query x.ann q.npy -o out.csv"),
        "warning: out.csv gets tab-separated text, and not csv\n"
    );
}

#[test]
fn indexes_and_inputs_are_never_replaced() {
    let sandbox = Sandbox::with_triangles();
    let index = sandbox.read("x.ann");
    sandbox.write("other.npy", &index);
    sandbox.write("cropped.ann", &index[..index.len() / 2]);
    for writer in WRITERS {
        sandbox.refuses(&format!("{writer} x.ann"), "x.ann is also an input");
        sandbox.refuses(&format!("{writer} ./q.npy"), "q.npy is also an input");
        sandbox.refuses(&format!("{writer} other.npy"), "other.npy is an annfile index");
        sandbox.refuses(&format!("{writer} cropped.ann"), "cropped.ann is an annfile index");
        sandbox.refuses(&format!("{writer} missing/out"), "cannot write missing/out");
    }
    sandbox.refuses("query x.ann q.npy -o out --stats ./out", "-o and --stats both name out");
}

#[test]
fn an_error_leaves_older_outputs_alone() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("q.npy", npy_f32(&[f32::NAN, 0.0], 2));
    sandbox.write("out", "older");
    for writer in WRITERS {
        sandbox.refuses(&format!("{writer} out"), "NaN");
        sandbox.refuses(&format!("{writer} new.npy"), "NaN");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with_triangles();
    for arguments in [
        "query x.ann q.npy",
        "query x.ann q.npy --json",
        "info x.ann",
        "get x.ann 0",
        "export x.ann -o - --format npy",
        "eval recall x.ann q.npy",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = sandbox.process(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((outcome.status.code(), outcome.stderr), (Some(0), vec![]), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn devices_are_written_in_place() {
    let sandbox = Sandbox::with_triangles();
    assert_eq!(sandbox.run("query x.ann q.npy -o /dev/stdout --stats /dev/null"), FROM_ORIGIN);
    assert_eq!(sandbox.json_lines("query x.ann q.npy -o /dev/null --stats /dev/stdout")[0]["queries"], 1);

    sandbox.write("log", "earlier\n");
    let log = fs::File::options().append(true).open(sandbox.path("log")).unwrap();
    assert!(sandbox.process("query x.ann q.npy -o /dev/stdout").stdout(log).status().unwrap().success());
    assert_eq!(sandbox.read("log"), format!("earlier\n{FROM_ORIGIN}").as_bytes());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_that_spares_the_other_output() {
    let sandbox = Sandbox::with_triangles();
    sandbox.refuses("query x.ann q.npy -o /dev/full --stats stats.json", "cannot write /dev/full");
    sandbox.refuses("query x.ann q.npy -o out --stats /dev/full", "cannot write /dev/full");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::with_triangles();
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    sandbox.run("query x.ann q.npy -o real");
    assert_eq!(mode("real"), mode("q.npy"));

    sandbox.write("real", "older");
    fs::set_permissions(sandbox.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", sandbox.path("link")).unwrap();
    sandbox.run("query x.ann q.npy -o link");
    assert!(sandbox.path("link").is_symlink());
    assert_eq!((sandbox.read("real"), mode("real")), (FROM_ORIGIN.into(), 0o640));

    symlink("q.npy", sandbox.path("alias")).unwrap();
    sandbox.refuses("query x.ann q.npy -o alias", "alias is also an input");
}
