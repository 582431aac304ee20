//! Labels single points by a vote of their neighbours, and whole bags of points by NBNN.

use annfile::classify::{Classifier, Confusion, Label, Nbnn};
use annfile::{Builder, Column, FieldType, Vectors};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The length and the width of leaves, in centimetres.
    let leaves = [[9.0f32, 1.2], [11.0, 1.5], [7.5, 1.0], [8.0, 7.0], [6.5, 6.0], [7.0, 4.5]];
    let trees =
        [Column::new("tree", FieldType::Text, ["willow", "willow", "willow", "lime", "lime", "lime"])];
    let folder = tempfile::tempdir()?;
    let rows = Vectors::new(leaves.as_flattened(), 2)?.with_fields(&trees);
    let index = Builder::new(folder.path().join("leaves.ann"), 2).build(rows)?;
    let classifier = Classifier::new(&index, "tree", None)?;

    let found = [[10.0f32, 1.4], [7.0, 6.5], [6.0, 1.8], [8.0, 5.5]];
    let queries = Vectors::new(found.as_flattened(), 2)?;
    let labels = |names: [&str; 4]| names.into_iter().filter_map(Label::new).collect::<Vec<_>>();
    let mut confusion = Confusion::default();
    for (vote, actual) in
        classifier.vote(queries, 3)?.into_iter().zip(labels(["willow", "lime", "lime", "lime"]))
    {
        println!("{:?}, with {} of 3 votes", vote.label.value(), vote.votes);
        confusion.add(actual, vote.label);
    }
    println!("{} of {} leaves are right.", confusion.correct(), confusion.total());

    // The leaves of one branch are judged together, so an odd one does no harm.
    let mut nbnn = Nbnn::new(classifier)?;
    nbnn.add(queries, &labels(["first branch", "second branch", "second branch", "second branch"]))?;
    for verdict in nbnn.finish(|_, _| {})? {
        println!(
            "{:?} is {:?}, with a sum of {:.2}",
            verdict.bag.value(),
            verdict.label.value(),
            verdict.sum
        );
    }
    Ok(())
}
