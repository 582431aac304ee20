//! The same vectors give the same index, byte for byte, however they were saved.

use annfile::{bf16, f16};

use crate::files::*;
use crate::sandbox::Sandbox;

const ROWS: usize = 40;
const DIM: usize = 5;

fn values() -> Vec<f32> {
    whole_numbers(ROWS * DIM, 3)
}

fn saved_as<const N: usize>(descr: &str, values: &[f32], to_bytes: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    npy(descr, &[ROWS, DIM], &encode(values, to_bytes))
}

/// Builds from each file by name and through standard input, and returns the one index they all give.
#[track_caller]
fn same_index(files: &[(&str, Vec<u8>)], options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut expected = None;
    for (number, (extension, bytes)) in files.iter().enumerate() {
        sandbox.write(&format!("in.{extension}"), bytes);
        for (stdin, input) in
            [(&[][..], format!("in.{extension}")), (bytes, format!("- --format {extension}"))]
        {
            sandbox.pipe(stdin, &format!("build {input} -o x.ann --force{options}"));
            let index = sandbox.read("x.ann");
            assert!(*expected.get_or_insert(index.clone()) == index, "file {number} differs as {input}");
        }
    }
    sandbox
}

/// Checks the type, and that every row is stored with its own values under its own id.
#[track_caller]
fn assert_holds(sandbox: &Sandbox, element: &str, values: &[f32]) {
    assert_eq!(sandbox.json_lines("info x.ann --json")[0]["element"], element);
    let lines: String = (0..ROWS).map(|row| format!("{row}\t1\t{row}\t0.0\n")).collect();
    let hits = sandbox.pipe(&npy_f32(values, DIM), "query x.ann - -k 1 --exact");
    assert_eq!(hits, format!("query\trank\tid\tdistance\n{lines}"));
}

#[test]
fn f32_in_every_format_and_order() {
    let values = values();
    let files = [
        ("npy", npy_f32(&values, DIM)),
        ("NPY", saved_as(">f4", &values, f32::to_be_bytes)),
        ("npy", npy_fortran(&values, DIM)),
        ("fvecs", fvecs(&values, DIM)),
        ("FVecs", fvecs(&values, DIM)),
        ("fbin", bin(ROWS, DIM, &encode(&values, f32::to_le_bytes))),
    ];
    assert_holds(&same_index(&files, ""), "f32", &values);
}

#[test]
fn other_numbers_become_f32() {
    let values: Vec<f32> = values().iter().map(|value| value * 300.0 - 15_000.0).collect();
    let as_i32 = encode(&values, |value| (value as i32).to_le_bytes());
    let files = [
        ("npy", saved_as("<f8", &values, |value| f64::from(value).to_le_bytes())),
        ("npy", saved_as(">f8", &values, |value| (f64::from(value) * (1.0 + 1e-12)).to_be_bytes())),
        ("npy", saved_as("<i2", &values, |value| (value as i16).to_le_bytes())),
        ("npy", saved_as(">i8", &values, |value| (value as i64).to_be_bytes())),
        ("ivecs", vecs(&as_i32, DIM, 4)),
        ("ibin", bin(ROWS, DIM, &as_i32)),
    ];
    assert_holds(&same_index(&files, ""), "f32", &values);

    let large: Vec<f32> = values.iter().map(|value| value + 50_000.0).collect();
    let unsigned = saved_as("<u2", &large, |value| (value as u16).to_le_bytes());
    assert_holds(&same_index(&[("npy", unsigned)], ""), "f32", &large);
}

#[test]
fn bytes_stay_bytes() {
    let high: Vec<f32> = values().iter().map(|value| value + 156.0).collect();
    let data = encode(&high, |value| [value as u8]);
    let files = [
        ("npy", npy("|u1", &[ROWS, DIM], &data)),
        ("bvecs", vecs(&data, DIM, 1)),
        ("u8bin", bin(ROWS, DIM, &data)),
    ];
    assert_holds(&same_index(&files, ""), "u8", &high);

    let negative: Vec<f32> = high.iter().map(|value| value - 256.0).collect();
    let files = [("npy", npy("|i1", &[ROWS, DIM], &data)), ("i8bin", bin(ROWS, DIM, &data))];
    assert_holds(&same_index(&files, ""), "i8", &negative);
}

#[test]
fn half_floats_stay_half_floats() {
    let values = values();
    let files = [
        ("npy", saved_as("<f2", &values, |value| f16::from_f32(value).to_le_bytes())),
        ("npy", saved_as(">f2", &values, |value| f16::from_f32(value).to_be_bytes())),
    ];
    assert_holds(&same_index(&files, ""), "f16", &values);

    let files = ["<V2", "|V2", "<u2"]
        .map(|descr| ("npy", saved_as(descr, &values, |value| bf16::from_f32(value).to_le_bytes())));
    assert_holds(&same_index(&files, " --element bf16"), "bf16", &values);
}

#[test]
fn version_2_header_and_no_extension() {
    let sandbox = Sandbox::with_triangles();
    let old = sandbox.read("base.npy");
    sandbox.write("vectors", [b"\x93NUMPY\x02\x00", &old[8..10], &[0, 0], &old[10..]].concat());
    sandbox.run("build vectors -o y.ann");
    assert!(sandbox.read("y.ann") == sandbox.read("x.ann"));
}

#[test]
fn gzip_is_undone_and_is_not_mistaken() {
    let (sandbox, values) = (Sandbox::new(), values());
    sandbox.pipe(&npy_f32(&values, DIM), "build - -o x.ann");
    let fbin = bin(ROWS, DIM, &encode(&values, f32::to_le_bytes));
    for (name, bytes) in [
        ("a.npy.gz", gzip(&npy_fortran(&values, DIM))),
        ("a.FVECS.GZ", gzip(&fvecs(&values, DIM))),
        ("unpacked.fbin.gz", fbin.clone()),
        ("diskann.bin", fbin),
    ] {
        sandbox.write(name, bytes);
        sandbox.run(&format!("build {name} -o y.ann --force"));
        assert!(sandbox.read("y.ann") == sandbox.read("x.ann"), "{name}");
    }
    // This count of rows has the bytes of gzip's magic number.
    sandbox.write("a.u8bin", bin(0x08_8b_1f, 1, &[7; 1000]));
    sandbox.refuses("build a.u8bin -o z.ann", "its header promises 559903 rows of 1 u8");
}

#[test]
fn inputs_longer_than_a_batch() {
    let values = whole_numbers(300 * 4096, 4);
    let files = [
        ("npy", npy_f32(&values, 4096)),
        ("npy", npy_fortran(&values, 4096)),
        ("fvecs", fvecs(&values, 4096)),
    ];
    let hits = same_index(&files, "").pipe(&npy_f32(&values[299 * 4096..], 4096), "query x.ann - -k 1");
    assert!(hits.ends_with("0\t1\t299\t0.0\n"), "{hits}");
}

#[test]
fn several_inputs_are_joined_in_order() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("a.fvecs", fvecs(&TRIANGLES[..2], 2));
    sandbox.write("none.npy", npy_f32(&[], 2));
    sandbox.write("c.npy", npy_f32(&TRIANGLES[4..], 2));
    sandbox.pipe(&npy_f32(&TRIANGLES[2..4], 2), "build a.fvecs none.npy - c.npy -o y.ann");
    assert!(sandbox.read("y.ann") == sandbox.read("x.ann"));
}

#[cfg(unix)]
#[test]
fn fifos_that_are_filled_one_after_another() {
    let sandbox = Sandbox::with_triangles();
    let paths = [sandbox.path("a.fvecs"), sandbox.path("b.fvecs")];
    assert!(std::process::Command::new("mkfifo").args(&paths).status().unwrap().success());
    let writer = std::thread::spawn(move || {
        std::fs::write(&paths[0], fvecs(&TRIANGLES[..4], 2)).unwrap();
        std::fs::write(&paths[1], fvecs(&TRIANGLES[4..], 2)).unwrap();
    });
    sandbox.write("y.ann", sandbox.read("x.ann"));
    sandbox.run("build a.fvecs b.fvecs -o y.ann --force");
    writer.join().unwrap();
    assert!(sandbox.read("y.ann") == sandbox.read("x.ann"));
}
