//! Uses an index as a store: transactions, a reader's snapshot, metadata and compaction.

use annfile::{Builder, Index, Vectors, Writer};

const DIM: usize = 3;
const RED: [f32; DIM] = [1.0, 0.0, 0.0];
const GREEN: [f32; DIM] = [0.0, 1.0, 0.0];
const BLUE: [f32; DIM] = [0.0, 0.0, 1.0];
const ORANGE: [f32; DIM] = [1.0, 0.5, 0.0];

fn show(when: &str, index: &Index) -> annfile::Result<()> {
    let ids = index.ids().collect::<annfile::Result<Vec<_>>>()?;
    let nearest = index.search(&RED).top(1).run()?.pop().map(|hit| hit.id);
    let metadata = String::from_utf8_lossy(index.metadata());
    println!("{when}: ids {ids:?}, nearest to red {nearest:?}, metadata {metadata:?}");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("colours.ann");
    Builder::new(&path, DIM).create()?;
    let writer = Writer::new(&path);

    // Metadata is committed with the rows, so it can say how far an import has come.
    let mut transaction = writer.begin()?;
    transaction.add_with_ids(Vectors::new([RED, GREEN, BLUE].as_flattened(), DIM)?, &[10, 20, 30])?;
    transaction.set_metadata(b"batch 1")?;
    transaction.commit()?;

    // A reader, in this process or another, takes no lock and keeps the commit that it opened.
    let mut reader = Index::open(&path)?;
    let mut transaction = writer.begin()?;
    transaction.delete(&[10])?;
    transaction.upsert(Vectors::new(&ORANGE, DIM)?, &[20])?;
    transaction.set_metadata(b"batch 2")?;
    if let Err(error) = transaction.commit()?.upkeep {
        eprintln!("The commit stands, but its upkeep failed: {error}");
    }
    show("Before the refresh", &reader)?;
    reader.refresh()?;
    show("After the refresh", &reader)?;

    // A transaction that is dropped changes nothing.
    writer.begin()?.delete(&[20, 30])?;

    // Space is reclaimed by itself in time. Compaction does it now, and erases the deleted rows.
    let compacted = writer.compact()?;
    show("After compaction", &compacted)?;
    println!("The file shrank from {} to {} bytes.", reader.info()?.file_bytes, compacted.info()?.file_bytes);
    Ok(())
}
