//! A bad file of vectors is refused with its name, the row and the cause, and the old index stays.

use crate::files::*;
use crate::sandbox::Sandbox;

/// Tries the file by name, and through standard input, where its length is not known ahead.
#[track_caller]
fn refused(extension: &str, bytes: &[u8], message: &str) {
    let sandbox = Sandbox::with_triangles();
    sandbox.write(&format!("bad.{extension}"), bytes);
    sandbox
        .refuses(&format!("build bad.{extension} -o x.ann --force"), &format!("bad.{extension}: {message}"));
    let mut piped = sandbox.command(&format!("build - --format {extension} -o new.ann"));
    sandbox.fails(piped.write_stdin(bytes), 1, &format!("standard input: {message}"));
}

fn dense_files() -> [(&'static str, Vec<u8>); 3] {
    let fbin = bin(3, 2, &encode(&TRIANGLES, f32::to_le_bytes));
    [("npy", npy_f32(&TRIANGLES, 2)), ("npy", npy_fortran(&TRIANGLES, 2)), ("fbin", fbin)]
}

#[test]
fn cropped_files() {
    for (extension, bytes) in dense_files() {
        let message = "it is cropped: its header promises 3 rows of 2 f32, but it holds data for only 2 rows";
        refused(extension, &bytes[..bytes.len() - 1], message);
        refused(extension, &bytes[..7], "it is cropped inside its header");
        refused(extension, &[], "it is empty");
    }
    refused("npy", &npy_f32(&TRIANGLES, 2)[..30], "it is cropped inside its header");
    for (length, row) in [(2, 0), (14, 1), (35, 2)] {
        refused("fvecs", &fvecs(&TRIANGLES, 2)[..length], &format!("it is cropped inside row {row}"));
    }
}

#[test]
fn trailing_bytes() {
    for (extension, bytes) in dense_files() {
        refused(extension, &[&bytes[..], &[0]].concat(), "it has trailing bytes after the 3 rows of 2 f32");
    }
}

#[test]
fn git_lfs_pointer() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0a1b\nsize 12345\n";
    for extension in ["npy", "fvecs", "u8bin"] {
        refused(extension, pointer, "it is a Git LFS pointer");
    }
}

#[test]
fn dimension_changes_inside_a_file() {
    let bytes = [fvecs(&TRIANGLES, 2), fvecs(&TRIANGLES, 3)].concat();
    refused("fvecs", &bytes, "row 3 has dimension 3, but the rows before it have 2");
}

#[test]
fn absurd_headers() {
    refused("fvecs", &(-7_i32).to_le_bytes(), "it gives the dimension as -7");
    refused("fvecs", &i32::MAX.to_le_bytes(), "it gives the dimension as 2147483647");
    refused("fbin", &bin(5, 0, &[]), "it gives the dimension as 0");
    refused("fbin", &bin(u32::MAX as usize, 8, &[]), "it is cropped: its header promises 4294967295 rows");
    refused("npy", &npy("<f4", &[1, 1 << 40], &[]), "it gives the dimension as 1099511627776");
    refused("npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "its header claims to be 4294967295 bytes long");
    refused("npy", &npy_with_header(&"{[(".repeat(2000), &[]), "it holds a structured array");
    refused("npy", &npy("<f4", &[1 << 62, 8], &[]), "its header promises more than 2^64 bytes");
    refused("npy", &npy_with_header("{'descr': ", &[]), "its .npy header is not valid");
    refused("npy", b"0.5,1.5\n2.5,3.5\n", "it is not a .npy file");
}

#[test]
fn arrays_that_are_not_matrices_of_numbers() {
    refused(
        "npy",
        &npy("<f4", &[2], &[0; 8]),
        "it must be a 2-D array of rows by columns, but its shape is [2]",
    );
    refused("npy", &npy("<f4", &[1, 1, 2], &[0; 8]), "it must be a 2-D array");
    for descr in ["<c8", "|O", "<U2", "|b1"] {
        refused("npy", &npy(descr, &[1, 1], &[0; 8]), &format!("its type is '{descr}'"));
    }
    let records = "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}";
    refused("npy", &npy_with_header(records, &[0; 4]), "it holds a structured array");
}

#[test]
fn bf16_must_be_named_and_must_fit() {
    let message = "it holds 2-byte values of no stated type; if they are bfloat16, give --element bf16";
    refused("npy", &npy("<V2", &[1, 2], &[0; 4]), message);
    Sandbox::with_triangles().refuses("build base.npy -o y.ann --element bf16", "base.npy: it holds f32");
}

#[test]
fn values_that_are_not_finite_in_f32() {
    let message = "row 1, column 0: the value is NaN or infinite";
    for value in [f32::NAN, f32::INFINITY] {
        refused("npy", &npy_f32(&[1.0, 2.0, value, 4.0], 2), message);
    }
    let doubles = |value| npy("<f8", &[2, 2], &encode(&[1.0, 2.0, value, 4.0], f64::to_le_bytes));
    refused("npy", &doubles(f64::NEG_INFINITY), message);
    refused("npy", &doubles(-1e300), "row 1, column 0: -1e300 overflows f32");
}

#[test]
fn rows_count_within_their_own_file_across_batches() {
    let sandbox = Sandbox::new();
    let mut values = whole_numbers(300 * 4096, 5);
    sandbox.write("a.npy", npy_f32(&values[..4096], 4096));
    values[290 * 4096 + 7] = 1e6;
    sandbox.write("b.npy", npy_f32(&values, 4096));
    sandbox.refuses(
        "build a.npy b.npy a.npy -o x.ann --store f16",
        "b.npy: row 290, column 7: the value is too large for --store f16",
    );
}

#[test]
fn inputs_that_do_not_match() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("wide.npy", npy_f32(&TRIANGLES, 3));
    sandbox.write("bytes.u8bin", bin(1, 2, &[1, 2]));
    sandbox.refuses(
        "build base.npy wide.npy -o y.ann",
        "wide.npy: row 0 has dimension 3, but base.npy has dimension 2",
    );
    sandbox.refuses(
        "build base.npy bytes.u8bin -o y.ann",
        "bytes.u8bin: its vectors are u8, but those of base.npy are f32",
    );
    let mut piped = sandbox.command("build base.npy - -o y.ann");
    sandbox.fails(piped.write_stdin(sandbox.read("wide.npy")), 1, "standard input: row 0 has dimension 3");
}

#[test]
fn inputs_that_cannot_be_read() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("vectors.dat", fvecs(&TRIANGLES, 2));
    sandbox.refuses("build vectors.dat -o y.ann", "vectors.dat: cannot tell its format; give --format");
    sandbox.refuses("build base.npy missing.npy -o y.ann", "missing.npy: ");
    sandbox.refuses("build . -o y.ann", ".: it is a folder; name its files");
    sandbox.refuses("build - - -o y.ann", "can be read only once");
    sandbox.refuses("build \x1b[31m.npy -o y.ann", "\\u{1b}[31m.npy: ");
}
