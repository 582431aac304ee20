//! Keeps text ids and fields beside the vectors, and searches only the rows that match a filter.

use annfile::{Builder, Column, FieldType, Filter, Vectors, field};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let vectors = [[0.9f32, 0.1], [0.8, 0.3], [0.1, 0.9], [0.7, 0.2]];
    let columns = [
        Column::new("year", FieldType::Integer, [Some(1979), Some(2021), Some(2023), None]),
        Column::new("tags", FieldType::List, [vec!["space"], vec!["space", "sand"], vec![], vec!["sand"]]),
    ];
    let folder = tempfile::tempdir()?;
    let mut build = Builder::new(folder.path().join("films.ann"), 2).start()?;
    let rows = Vectors::new(vectors.as_flattened(), 2)?.with_fields(&columns);
    build.add_with_ids(rows, &["alien", "dune", "barbie", "untitled"])?;
    let index = build.finish()?;

    // As in SQL, a null is neither below 2020 nor above it.
    let recent = Filter::parse("year >= 2020")?;
    for hit in index.search(&[1.0, 0.0]).filter(&recent).run()? {
        println!("{} at {:.2}: {:?}", hit.id, hit.distance, index.fields_of(&hit)?);
    }

    // A typed filter takes a user's text as it is. A selection serves any number of searches.
    let sandy = index.select(&field("tags").contains("sand"))?;
    for query in [[1.0, 0.0], [0.6, 0.2]] {
        println!(
            "Nearest to {query:?} with sand: {}",
            index.search(&query).top(1).filter(&sandy).run()?[0].id
        );
    }
    Ok(())
}
