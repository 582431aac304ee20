//! Builds an index from classic parts, and compares their ways to search it with the exact hits.

use annfile::{Builder, Gnns, Graph, Method, Projection, Start, Strategy, Vectors};

const DIM: usize = 32;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Each row is a wave with its own frequency and phase.
    let wave = |row: usize| (0..DIM).map(move |at| ((row % 97 * at) as f32 / 200.0 + row as f32).sin());
    let values: Vec<f32> = (0..5100).flat_map(wave).collect();
    let (rows, queries) = values.split_at(5000 * DIM);
    let (rows, queries) = (Vectors::new(rows, DIM)?, Vectors::new(queries, DIM)?);

    // ITQ gives each row a code of 12 bits, and rows with near codes are compared for a kNN graph.
    let method = Method {
        projection: Some(Projection::Itq),
        bits: Some(12),
        graph: Some(Graph::Aknn),
        ..Method::default()
    };
    let folder = tempfile::tempdir()?;
    let index = Builder::new(folder.path().join("waves.ann"), DIM).method(method).build(rows)?;
    println!("Row 0 has the code {:02x?}", index.code_of(0)?.unwrap_or_default());

    let exact = index.search_batch(queries).exact().run()?;
    for (name, strategy) in [
        ("Buckets", Strategy::Buckets { max_hamming: Some(1) }),
        ("Ranking by code", Strategy::Codes),
        ("GNNS", Strategy::Gnns(Gnns { restarts: 4, start: Start::Hash, ..Gnns::default() })),
    ] {
        let answers = index.search_batch(queries).strategy(strategy).run()?;
        let found = answers
            .iter()
            .zip(exact.iter())
            .flat_map(|(hits, best)| hits.iter().filter(|hit| best.contains(hit)));
        println!("{name}: {} of 1000 hits from {} distances", found.count(), answers.work().exact_distances);
    }
    Ok(())
}
