//! The Python reader in `format-spec/` reads what the library writes.

use crate::aged::{Aged, Table, overwrite};
use crate::case::Folder;
use crate::catalogue::{Catalogue, FIELDS, Record, Records};
use crate::data::ELEMENTS;
use crate::fsck::edited;
use crate::layout::{BLOCK, SLOTS, kind};
use crate::recipes::{GIVEN, RECIPES, Recipe, SETS};
use crate::specimen::{Specimen, is_near};
use annfile::{Element, FieldType, Index, Metric, Store, Value};
use serde_json::{Value as Json, json};
use std::io::Write;
use std::process::Command;

fn has_python() -> bool {
    let has_it =
        Command::new("python3").arg("--version").output().is_ok_and(|output| output.status.success());
    if !has_it {
        // The harness would hide what `eprintln` prints.
        std::io::stderr().write_all(b"NOT RUN: the test of the Python reader needs python3\n").unwrap();
    }
    has_it
}

/// The rows, or the reader's complaint.
fn printed(bytes: &[u8]) -> Result<Vec<Json>, String> {
    printed_with(bytes, &[])
}

fn printed_with(bytes: &[u8], arguments: &[&str]) -> Result<Vec<Json>, String> {
    let (script, copy) = (concat!(env!("CARGO_MANIFEST_DIR"), "/format-spec/reader.py"), Folder::new());
    overwrite(&copy.file(), bytes);
    let output = Command::new("python3").arg(script).arg(copy.file()).args(arguments).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect())
}

fn vector_of(row: &Json) -> Vec<f32> {
    row["vector"].as_array().unwrap().iter().map(|value| value.as_f64().unwrap() as f32).collect()
}

fn read(bytes: &[u8]) -> Result<Table, String> {
    Ok(printed(bytes)?.iter().map(|row| (row["id"].as_u64().unwrap(), vector_of(row))).collect())
}

fn value_of(json: &Json, field_type: FieldType) -> Value {
    match (json, field_type) {
        (Json::Null, _) => Value::Null,
        (Json::Bool(truth), _) => Value::Boolean(*truth),
        (Json::Number(number), _) if number.is_f64() => number.as_f64().into(),
        (Json::Number(number), _) => number.as_i64().into(),
        (Json::String(text), FieldType::Float) => Value::Float(text.parse().unwrap()),
        (Json::String(text), FieldType::Timestamp) => Value::Timestamp(text.parse().unwrap()),
        (Json::String(text), _) => text.into(),
        (items, _) => Value::List(serde_json::from_value(items.clone()).unwrap()),
    }
}

#[test]
fn it_reads_text_ids_and_every_type_of_field() {
    if !has_python() {
        return;
    }
    let catalogue = Catalogue::new();
    let record = |row: &Json| {
        assert_eq!(row["fields"].as_object().unwrap().len(), FIELDS.len());
        let values = FIELDS.map(|(name, field_type)| value_of(&row["fields"][name], field_type)).into();
        (row["id"].as_str().unwrap().to_owned(), Record { vector: vector_of(row), values })
    };
    assert!(printed(&catalogue.bytes).unwrap().iter().map(record).collect::<Records>() == catalogue.records);
    let (segment, year) = (catalogue.segment(1), catalogue.column(1, "year"));
    let text = segment.section(kind::ID_TEXT).range.start;
    for offset in [text, year.keys.start] {
        let mut bytes = catalogue.bytes.clone();
        bytes[offset] ^= 1;
        assert!(printed(&bytes).unwrap_err().contains("damaged: wrong checksum"), "byte {offset}");
    }
    for (offset, verdict) in
        [(text, "is damaged"), (year.numbers.start, "is damaged"), (year.field_type, "is too new")]
    {
        assert!(
            printed(&edited(&catalogue.bytes, &[(offset, 1, 0xff)])).unwrap_err().contains(verdict),
            "byte {offset}"
        );
    }
}

#[test]
fn it_reads_every_encoding_and_refuses_damage() {
    if !has_python() {
        return;
    }
    let plain = ELEMENTS.map(|element| Aged::new(element, |builder| builder));
    let scaled = Aged::new(Element::F32, |builder| builder.store(Store::I8));
    for (aged, encoding) in plain.iter().chain([&scaled]).zip(1..) {
        assert_eq!(aged.bytes[aged.layout().segments[0].descriptor.start + 72], encoding);
        assert!(read(&aged.bytes).unwrap() == aged.last().rows, "encoding {encoding}");
    }

    let (aged, layout) = (&scaled, scaled.layout());
    let mut bytes = aged.bytes.clone();
    bytes[SLOTS[0]] ^= 1;
    bytes[SLOTS[1]..][..BLOCK].copy_from_slice(&aged.commits[2].slot);
    assert!(read(&bytes).unwrap() == aged.commits[2].rows);
    let sections = [kind::VECTORS, kind::IDS, kind::DELETED_BITMAP, kind::DELETED_LIST];
    let starts = sections.map(|kind| layout.segments[0].section(kind).range.start);
    for offset in
        starts.into_iter().chain([16, layout.manifest.start + 80, layout.segments[1].descriptor.start + 73])
    {
        let mut bytes = aged.bytes.clone();
        bytes[offset] ^= 1;
        assert!(read(&bytes).unwrap_err().contains("damaged: wrong checksum"), "byte {offset}");
    }
    assert!(read(&aged.bytes[..aged.commits[5].end]).unwrap_err().contains("damaged"));
}

#[test]
fn it_reads_bits_sparse_rows_and_codes() {
    if !has_python() {
        return;
    }
    for recipe in RECIPES.into_iter().chain([Recipe::new("signed", Element::I8, Metric::Hamming)]) {
        let specimen = Specimen::changed(recipe);
        let rows = printed(&specimen.bytes).unwrap();
        assert_eq!(rows.len(), specimen.rows.len());
        for (row, &id) in rows.iter().zip(specimen.rows.keys()) {
            let (vector, indices) = recipe.row(id);
            assert_eq!((&row["id"], vector_of(row)), (&json!(id), vector));
            assert_eq!([&row["indices"], &row["code"]], [&json!(indices), &json!(specimen.codes.get(&id))]);
        }
    }
    for (recipe, kind) in [(GIVEN, kind::GIVEN_CODES), (SETS, kind::ROW_ENDS)] {
        let specimen = Specimen::new(recipe);
        let copy = specimen.flipped(specimen.section(kind).range.start);
        assert!(printed(&copy.bytes()).unwrap_err().contains("damaged: wrong checksum"));
    }
}

#[test]
fn it_finds_the_same_hits_under_every_metric() {
    use Metric::*;
    if !has_python() {
        return;
    }
    let sparse =
        [L2, Cosine, InnerProduct, L1, Lp(0.5), Hamming, Jaccard].map(|metric| (Element::Sparse, metric));
    let dense = [(Element::F32, Lp(f32::INFINITY)), (Element::U8, Jaccard), (Element::Bit, Hamming)];
    for (element, metric) in sparse.into_iter().chain(dense) {
        // One row of bits or entries is empty.
        let specimen = Specimen::of_ids(Recipe::new("plain", element, metric), 70..100);
        let (index, (vector, indices)) =
            (Index::open(specimen.folder.file()).unwrap(), specimen.recipe.row(1000));
        let answers =
            specimen.recipe.with_vectors(&[1000], |query, _| index.search_batch(query).top(30).exact().run());
        let query = json!({"vector": vector, "indices": indices}).to_string();
        let (found, hits) = (printed_with(&specimen.bytes, &["30", &query]).unwrap(), &answers.unwrap()[0]);
        assert_eq!(found.len(), 30);
        for (found, hit) in found.iter().zip(hits) {
            let is_same = found["id"].as_u64() == hit.id.number()
                && is_near(found["distance"].as_f64().unwrap(), hit.distance);
            assert!(is_same, "{element}, {metric}: {found} for {hit:?}");
        }
    }
}
