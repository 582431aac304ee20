//! The Python reader in `format-spec/` reads what the library writes.

use crate::aged::{Aged, Table, overwrite};
use crate::data::ELEMENTS;
use crate::layout::{BLOCK, SLOTS, kind};
use annfile::{Element, Store};
use std::io::Write;
use std::process::Command;

/// The rows, or the reader's complaint.
fn read(aged: &Aged, bytes: &[u8]) -> Result<Table, String> {
    overwrite(&aged.folder.file(), bytes);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/format-spec/reader.py");
    let output = Command::new("python3").arg(script).arg(aged.folder.file()).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let row = |line: &str| {
        let mut fields = line.split('\t');
        let id = fields.next().unwrap().parse().unwrap();
        (id, fields.map(|value| value.parse::<f64>().unwrap() as f32).collect())
    };
    Ok(String::from_utf8(output.stdout).unwrap().lines().map(row).collect())
}

#[test]
fn it_reads_every_encoding_and_refuses_damage() {
    if !Command::new("python3").arg("--version").output().is_ok_and(|output| output.status.success()) {
        // The harness would hide what `eprintln` prints.
        return writeln!(std::io::stderr(), "NOT RUN: the test of the Python reader needs python3").unwrap();
    }
    let plain = ELEMENTS.map(|element| Aged::new(element, |builder| builder));
    let scaled = Aged::new(Element::F32, |builder| builder.store(Store::I8));
    for (aged, encoding) in plain.iter().chain([&scaled]).zip(1..) {
        assert_eq!(aged.bytes[aged.layout().segments[0].descriptor.start + 48], encoding);
        assert!(read(aged, &aged.bytes).unwrap() == aged.last().rows, "encoding {encoding}");
    }

    let (aged, layout) = (&scaled, scaled.layout());
    let mut bytes = aged.bytes.clone();
    bytes[SLOTS[0]] ^= 1;
    bytes[SLOTS[1]..][..BLOCK].copy_from_slice(&aged.commits[2].slot);
    assert!(read(aged, &bytes).unwrap() == aged.commits[2].rows);
    let sections = [kind::VECTORS, kind::IDS, kind::DELETED_BITMAP, kind::DELETED_LIST];
    let starts = sections.map(|kind| layout.segments[0].section(kind).range.start);
    for offset in
        starts.into_iter().chain([16, layout.manifest.start + 56, layout.segments[1].descriptor.start + 49])
    {
        let mut bytes = aged.bytes.clone();
        bytes[offset] ^= 1;
        assert!(read(aged, &bytes).unwrap_err().contains("damaged: wrong checksum"), "byte {offset}");
    }
    assert!(read(aged, &aged.bytes[..aged.commits[5].end]).unwrap_err().contains("damaged"));
}
