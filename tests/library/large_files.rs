//! Files whose offsets do not fit 32 bits. Run them with `cargo test --test library -- --ignored`.

use crate::case::{Folder, assert_walked};
use crate::data::{Random, Rows};
use annfile::Index;

const DIM: usize = 1024;
const BATCH_ROWS: usize = 4096;

fn assert_works_past(bytes: usize) {
    let (folder, mut random) = (Folder::new(), Random::new(110));
    let directions = random.normal_rows(DIM, 8);
    // The vectors alone pass the mark, so that every other section lies beyond it.
    let batches = bytes / (4 * DIM * BATCH_ROWS) + 8;
    let (mut build, mut samples) =
        (folder.builder(DIM).start().unwrap(), Rows { dim: DIM, values: Vec::new() });
    for _ in 0..batches {
        let batch = random.along(&directions, BATCH_ROWS);
        build.add(batch.vectors()).unwrap();
        samples.values.extend(batch.row(0));
    }
    build.finish().unwrap();

    let index = Index::open(folder.file()).unwrap();
    assert!(index.info().unwrap().file_bytes > bytes as u64);
    let search = index.search_batch(samples.vectors());
    let (walked, exact) = (search.run().unwrap(), search.exact().run().unwrap());
    assert_walked(&index, &walked);
    let mut found = 0;
    for (batch, sample) in samples.iter().enumerate() {
        let id = (batch * BATCH_ROWS) as u64;
        assert_eq!(index.get(id).unwrap().unwrap().vector, sample);
        assert_eq!((exact[batch][0].id.number(), exact[batch][0].distance), (Some(id), 0.0));
        found += walked[batch].iter().filter(|hit| exact[batch].contains(hit)).count();
    }
    assert!(found as f64 >= 0.94 * (10 * batches) as f64, "{found} of {}", 10 * batches);
}

#[test]
#[ignore = "needs 5 GB of disk"]
fn past_2_gib() {
    assert_works_past(2 << 30);
}

#[test]
#[ignore = "needs 10 GB of disk"]
fn past_4_gib() {
    assert_works_past(4 << 30);
}
