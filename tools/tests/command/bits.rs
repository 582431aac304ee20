//! Vectors of bits, and binary codes that were made elsewhere.

use annfile::{Element, Index};
use annfile_import::Codes;
use serde_json::json;

use crate::documents::with_fixtures;
use crate::files::{TRIANGLES, encode, gzip, npy, npy_f32, vecs};
use crate::sandbox::Sandbox;

/// Three rows of ten, which the fixtures hold too.
const BITS: [u8; 30] =
    [1, 0, 0, 0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0];
const PACKED: [u8; 6] = [0x83, 0x40, 0, 0, 0xff, 0x80];
const FIXTURES: [&str; 4] = ["bits.npz", "bits.safetensors", "bits.h5", "bits.parquet"];

fn with_bits() -> Sandbox {
    let sandbox = with_fixtures(&FIXTURES);
    sandbox.write("bits.npy", npy("|b1", &[3, 10], &BITS));
    sandbox.write("packed.npy", npy("|u1", &[3, 2], &PACKED));
    sandbox.write("base.npy", npy_f32(&TRIANGLES, 2));
    sandbox
}

fn stored(sandbox: &Sandbox, name: &str) -> (Element, Vec<u8>) {
    let values = sandbox.rows(name).into_iter().flat_map(|(_, vector)| vector).map(|value| value as u8);
    (Index::open(sandbox.path(name)).unwrap().element(), values.collect())
}

/// The type, shape and bytes of a .npy file.
fn array(file: &[u8]) -> (String, Vec<u64>, &[u8]) {
    let mut rest = file;
    let header = npyz::NpyHeader::from_reader(&mut rest).unwrap();
    (header.dtype().descr(), header.shape().to_vec(), rest)
}

#[test]
fn booleans_are_bits_only_for_the_metrics_of_bits() {
    let sandbox = with_bits();
    for (name, metric) in FIXTURES.iter().chain(&["bits.npy"]).zip(["hamming", "jaccard"].iter().cycle()) {
        sandbox.refuses(
            &format!("build {name} -o y.ann"),
            "booleans are vectors only for the metrics hamming and jaccard",
        );
        sandbox.run(&format!("build {name} -o x.ann --metric {metric} --force"));
        assert_eq!(stored(&sandbox, "x.ann"), (Element::Bit, BITS.into()), "{name}");
    }
    sandbox.write("one.npy", npy("|b1", &[10], &BITS[..10]));
    assert_eq!(
        sandbox.run("query x.ann one.npy"),
        "query\trank\tid\tdistance\n0\t1\t0\t0.0\n0\t2\t1\t4.0\n0\t3\t2\t7.0\n"
    );
    sandbox.run("add x.ann bits.npy");
    assert_eq!(stored(&sandbox, "x.ann").1, BITS.repeat(2));
}

#[test]
fn bits_come_back_as_they_went_in() {
    let sandbox = with_bits();
    for (name, element, values) in
        [("bits.npy", Element::Bit, &BITS[..]), ("packed.npy", Element::U8, &PACKED)]
    {
        sandbox.run(&format!("build {name} -o x.ann --metric hamming --force"));
        sandbox.run("export x.ann -o out.npy");
        assert_eq!(array(&sandbox.read("out.npy")), array(&sandbox.read(name)));
        sandbox.run("export x.ann -o out.parquet");
        sandbox.run("build out.parquet -o y.ann --force");
        assert_eq!(stored(&sandbox, "y.ann"), (element, values.into()));
    }
    sandbox.run("build bits.npy -o x.ann --metric hamming --force");
    assert_eq!(sandbox.json_lines("get x.ann 0 --json")[0]["vector"], json!(BITS[..10]));
    sandbox.run("export x.ann -o out.jsonl");
    sandbox.run("build out.jsonl -o y.ann --metric hamming --force");
    assert_eq!(stored(&sandbox, "y.ann"), (Element::Bit, BITS.into()));
}

#[test]
fn codes_are_read_in_every_form() {
    let sandbox = with_bits();
    let lines = "1000001101\r\n0000000000\r\n\r\n1111111110\r\n";
    let files = [
        ("zeros.npy", npy_f32(&BITS.map(f32::from), 10)),
        ("signs.npy", npy("|i1", &[3, 10], &BITS.map(|bit| if bit == 1 { 1 } else { 0xff }))),
        ("longs.npy", npy("<i8", &[3, 10], &encode(&BITS.map(i64::from), i64::to_le_bytes))),
        ("words.npy", npy("<u2", &[3], &PACKED)),
        ("big.npy", npy(">u2", &[3, 1], &[0x40, 0x83, 0, 0, 0x80, 0xff])),
        ("packed.bvecs", vecs(&PACKED, 2, 1)),
        ("lines.txt", format!("\u{feff}{lines}").into()),
        ("lines.csv.gz", gzip(lines.replace('0', "0,").replace('1', "1,").as_bytes())),
        ("lists.jsonl", BITS.chunks(10).map(|row| format!("{row:?}\n")).collect::<String>().into()),
    ];
    files.iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    for name in files.iter().map(|file| file.0).chain(FIXTURES).chain(["bits.npy", "packed.npy"]) {
        let mut codes = Codes::open(&sandbox.path(name)).unwrap();
        assert_eq!(codes.code_bytes(), 2, "{name}");
        assert_eq!(codes.read(1).unwrap(), &PACKED[..2], "{name}");
        assert_eq!(codes.read(2).unwrap(), &PACKED[2..], "{name}");
        codes.finish().unwrap();
        assert!(
            codes
                .read(1)
                .unwrap_err()
                .to_string()
                .ends_with("it holds 3 codes for at least 4 rows of vectors")
        );
    }
}

#[test]
fn bad_codes_are_refused() {
    let sandbox = with_bits();
    for (bytes, message) in [
        ("01\n10\n".into(), "codes: it holds 2 codes for 3 rows of vectors"),
        ("01\n10\n11\n00\n".into(), "codes: it holds 4 codes for 3 rows of vectors"),
        ("01\n101\n11\n".into(), "codes: line 2: the vector has dimension 3, but that on line 1 has 2"),
        ("01\n12\n11\n".into(), "codes: line 2: a code is of 0s and 1s, but this one goes on with \"2\""),
        (npy_f32(&[1.0, 0.0, 1.0, 0.5, 0.0, 0.0], 2), "codes: row 1, column 1: the value is 0.5"),
        (npy_f32(&[1.0, 0.0, 1.0, 1.0, -1.0, 0.0], 2), "codes: row 2, column 0: the value is -1"),
        ("1 2:1\n".into(), "codes: it holds sparse vectors, and no codes"),
    ] {
        sandbox.write("codes", bytes);
        sandbox.refuses("build base.npy --codes codes -o x.ann", message);
    }
}

#[test]
fn given_codes_are_exported_by_id() {
    let sandbox = with_bits();
    sandbox.write("rows.csv", "id,n\n9,0\n4,1\n5,0\n");
    sandbox.run("build base.npy --fields rows.csv --codes bits.npy -o x.ann");
    sandbox.run("add x.ann base.npy --codes packed.npy");
    assert!(sandbox.says("export x.ann -o out.jsonl").contains("export --codes writes them"));
    sandbox.run("export x.ann --codes -o out.npy");
    let by_id = [&PACKED[2..], &PACKED[..2], &PACKED].concat();
    assert_eq!(array(&sandbox.read("out.npy")), ("'|u1'".to_owned(), vec![6, 2], &by_id[..]));
    assert_eq!(
        sandbox.json_lines("export x.ann --codes --where n=0 -o - --format jsonl"),
        [json!({"id": 5, "code": [255, 128]}), json!({"id": 9, "code": [131, 64]})]
    );
    sandbox.refuses(
        "export x.ann --codes -o out.fvecs",
        "codes cannot be written as fvecs; use one of npy, bvecs",
    );
    sandbox.refuses("add x.ann base.npy", "x.ann was built with --codes");
    sandbox.write("short.txt", "0\n1\n1\n");
    sandbox
        .refuses("add x.ann base.npy --codes short.txt", "its codes have 1 byte, but those of x.ann have 2");
    sandbox.run("build base.npy -o plain.ann");
    sandbox.refuses("add plain.ann base.npy --codes packed.npy", "plain.ann was built without --codes");
    sandbox.refuses("export plain.ann --codes -o out.npy", "codes");
}
