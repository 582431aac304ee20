//! Writes the fuzz targets' first inputs: tiny indexes of every shape, some scripts of operations, and filters.
//!
//! It is an example of the library's package, because it must not be linked with the fuzzer.

mod import_seeds;
#[path = "../../tests/library/layout.rs"]
#[allow(dead_code, reason = "only the repair is needed")]
mod layout;
#[path = "../../tests/library/naming.rs"]
#[allow(dead_code, reason = "no id is read back")]
mod naming;
#[path = "../../tests/library/recipes.rs"]
mod recipes;
#[path = "../src/samples.rs"]
mod samples;

use annfile::{Builder, IdKind, Index, Metric, Result, Store, Thresholds, Vectors};
use naming::ids_of;
use samples::sample_columns;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

const DIM: usize = 17;
/// Few enough to keep a seed small, and enough for a search to walk the graph.
const SEGMENT_ROWS: usize = 170;
/// Enough for hash tables.
const RECIPE_ROWS: u64 = 260;
/// The 23 kinds of section, the checksums, the earlier commits, and the headers.
const KINDS_OF_BYTES: usize = 26;

/// The factor decides which encoding holds the values without loss.
const BUILDS: [(&str, usize, Metric, f32, Store, usize); 9] = [
    ("empty", 0, Metric::L2, 1.0, Store::Exact, 64),
    ("scanned", 5, Metric::Cosine, 0.1, Store::Exact, 64),
    ("f32", SEGMENT_ROWS, Metric::L2, 0.1, Store::Exact, 64),
    ("u8", SEGMENT_ROWS, Metric::L2, 1.0, Store::Exact, 128),
    ("i8", SEGMENT_ROWS, Metric::InnerProduct, -1.0, Store::Exact, 192),
    ("f16", SEGMENT_ROWS, Metric::Cosine, 0.1, Store::F16, 128),
    ("bf16", SEGMENT_ROWS, Metric::InnerProduct, 65_536.0, Store::Exact, 64),
    ("scaled-i8", SEGMENT_ROWS, Metric::Cosine, 0.1, Store::I8, 512),
    ("three-segments", 2 * SEGMENT_ROWS + 5, Metric::L2, 1.0, Store::Exact, 64),
];

/// These builds have fields, and ids of this kind. The others have only numbers.
const LABELLED: [(&str, IdKind); 4] = [
    ("scanned", IdKind::Text),
    ("u8", IdKind::Number),
    ("f16", IdKind::Text),
    ("three-segments", IdKind::Text),
];

/// Between them they have every word and sign.
const FILTERS: [&str; 8] = [
    "year >= 20 AND (score < -0.5 OR NOT flag) AND id <> 7",
    "title IN ('a', 'it''s', NULL) OR \"year\" NOT BETWEEN -1 AND 1e2",
    "'a' IN tags AND 'é' = ANY(`tags`) OR tags NOT CONTAINS ''",
    "title LIKE 'a!%%' ESCAPE '!' OR title STARTS WITH 'it'",
    "seen > DATE '1970-01-20' AND seen <= '1970-03-01 12:00:00.5+01:00'",
    "flag IS NOT TRUE AND score IS NULL OR flag IS FALSE",
    "? IS NULL OR 1 = 1 AND title IN (?)",
    "0 BETWEEN score AND year OR 18446744073709551615 == id",
];

fn thresholds() -> Thresholds {
    let most_segment_rows = SEGMENT_ROWS;
    Thresholds { least_indexed_rows: 0, least_indexed_bytes: 0, most_segment_rows, ..Thresholds::default() }
}

fn scrambled(number: usize) -> u32 {
    crc32fast::hash(&number.to_le_bytes())
}

/// Multiples of `factor`, in two distant clusters so that there are several anchors.
fn values(rows: Range<usize>, factor: f32) -> Vec<f32> {
    let whole_number = |at: usize| (scrambled(at) % 11) as f32 + (at / DIM % 2 * 90) as f32;
    // Adding zero turns minus zero, which no integer holds, into zero.
    (rows.start * DIM..rows.end * DIM).map(|at| factor * whole_number(at) + 0.0).collect()
}

/// Adds commits that leave both kinds of deletes, replaced rows, metadata and merged segments.
fn add_history(index: &Index, factor: f32) -> Result<()> {
    let ids = |numbers: &[u64]| ids_of(index.id_kind().unwrap_or(IdKind::Number), numbers);
    let deletes: [&[u64]; 4] = [&[3, 5, 8, 13, 21, 34, 55], &[4], &[], &[89]];
    for (commit, deleted) in deletes.into_iter().enumerate() {
        let mut transaction = index.writer().thresholds(thresholds()).begin()?;
        let vectors = values(1000 + 2 * commit..1002 + 2 * commit, factor);
        let columns = sample_columns(commit..commit + 2);
        let rows = Vectors::new(&vectors, DIM)?.with_fields(&columns[..index.fields().len().min(2 * commit)]);
        transaction.delete(&ids(deleted))?;
        transaction.upsert(rows, &ids(&[commit as u64 % 2, 500 + commit as u64]))?;
        transaction.set_metadata(&b"metadata"[commit..])?;
        transaction.commit()?.upkeep?;
    }
    Ok(())
}

/// Builds a file at `path` and changes it. Returns its bytes after each step.
fn follow(recipe: &recipes::Recipe, path: &Path) -> Result<[Vec<u8>; 2], Box<dyn std::error::Error>> {
    let thresholds = Thresholds { most_segment_rows: RECIPE_ROWS as usize, ..thresholds() };
    let mut build = recipe.builder(path).thresholds(thresholds).start()?;
    recipe.with_batch(&Vec::from_iter(0..RECIPE_ROWS), |batch| build.add(batch))?;
    let index = build.finish()?;
    let (built, ids) = (std::fs::read(path)?, [0, 500, 501]);
    let mut transaction = index.writer().thresholds(thresholds).defer_upkeep(true).begin()?;
    recipe.with_batch(&ids, |batch| transaction.upsert(batch, &ids))?;
    transaction.commit()?;
    Ok([built, std::fs::read(path)?])
}

/// The seeds by name.
fn index_files(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>, Box<dyn std::error::Error>> {
    let (mut files, mut kinds) = (BTreeMap::new(), BTreeSet::new());
    for (name, rows, metric, factor, store, code_bytes) in BUILDS {
        let path = folder.join(name);
        let builder = Builder::new(&path, DIM).metric(metric).store(store).code_bytes(code_bytes);
        let (id_kind, columns) = match LABELLED.iter().find(|labelled| labelled.0 == name) {
            Some(&(_, id_kind)) => (id_kind, sample_columns(0..rows)),
            None => (IdKind::Number, Vec::new()),
        };
        let (values, ids) = (values(0..rows, factor), ids_of(id_kind, &Vec::from_iter(0..rows as u64)));
        let mut build = builder.thresholds(thresholds()).start()?;
        build.add_with_ids(Vectors::new(&values, DIM)?.with_fields(&columns), &ids)?;
        let mut index = build.finish()?;
        let walk = index.search_batch(Vectors::new(&[1f32; DIM], DIM)?).top(3).effort(10).run()?;
        assert_eq!(walk.work().codes_scored > 0, rows >= SEGMENT_ROWS, "whether a search of {name} walks");
        files.insert(name.to_owned(), std::fs::read(&path)?);
        add_history(&index, factor)?;
        files.insert(format!("{name}-changed"), std::fs::read(&path)?);
        index.refresh()?;
        if name == "f32" {
            assert!(index.writer().tune(Vectors::new(&values, DIM)?)?.index.is_tuned());
            files.insert("tuned".to_owned(), std::fs::read(&path)?);
        }
        kinds.extend(index.info()?.sections.iter().map(|section| section.name));
    }
    for recipe in &recipes::RECIPES {
        let (name, path) = (recipe.name, folder.join(recipe.name));
        files.extend([name.to_owned(), format!("{name}-changed")].into_iter().zip(follow(recipe, &path)?));
        kinds.extend(Index::open(&path)?.info()?.sections.iter().map(|section| section.name));
    }
    assert_eq!(kinds.len(), KINDS_OF_BYTES, "the seeds hold {kinds:?}");
    Ok(files)
}

fn corpus(target: &str) -> std::io::Result<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/corpus").join(target);
    std::fs::create_dir_all(&folder).map(|()| folder)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for (name, bytes) in index_files(tempfile::tempdir()?.path())? {
        let mut repaired = bytes.clone();
        layout::repair_checksums(&mut repaired);
        assert!(repaired == bytes, "the repair of checksums damages {name}");
        for target in ["open_and_search", "fsck_and_salvage"] {
            std::fs::write(corpus(target)?.join(&name), &bytes)?;
        }
    }
    for (name, bytes) in import_seeds::all() {
        std::fs::write(corpus("import")?.join(name), bytes)?;
    }
    for (number, text) in FILTERS.iter().enumerate() {
        std::fs::write(corpus("filter")?.join(format!("text-{number}")), text)?;
    }
    for script in 0..8 {
        let bytes: Vec<u8> = (0..200).map(|at| (scrambled(1000 * script + at) % 251) as u8).collect();
        std::fs::write(corpus("operations")?.join(format!("script-{script}")), bytes)?;
    }
    Ok(())
}
