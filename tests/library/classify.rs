//! Votes and NBNN against models that compare every query with every row.

use crate::data::{Random, Rows};
use annfile::classify::{Classifier, Label, Nbnn, Verdict};
use annfile::{
    Builder, Column, FieldType, Filter, Graph, Index, Method, Quality, Timestamp, Value, Vectors, Writer,
};
use std::collections::BTreeMap;
use tempfile::TempDir;

/// An index whose ids are the numbers of its rows, and its model.
struct Examples {
    folder: TempDir,
    index: Index,
    rows: Rows,
    /// None for a row that must have no say.
    classes: Vec<Option<i64>>,
}

impl Examples {
    fn new(rows: Rows, classes: Vec<Option<i64>>, method: Method) -> Examples {
        let (folder, columns) =
            (TempDir::new().unwrap(), [Column::new("class", FieldType::Integer, classes.clone())]);
        let builder = Builder::new(folder.path().join("x.ann"), rows.vectors().dim()).method(method);
        Examples {
            index: builder.build(rows.vectors().with_fields(&columns)).unwrap(),
            folder,
            rows,
            classes,
        }
    }

    fn classifier(&self, quality: Quality) -> Classifier {
        Classifier::new(&self.index, "CLASS", None).unwrap().quality(quality)
    }

    /// The distance and class of each labelled row, by id.
    fn distances(&self, query: &[f32]) -> impl Iterator<Item = (f64, i64)> {
        self.rows.iter().zip(&self.classes).filter_map(move |(row, class)| {
            let squared: f32 = row.iter().zip(query).map(|(one, other)| (one - other) * (one - other)).sum();
            class.map(|class| (squared.sqrt().into(), class))
        })
    }

    fn vote(&self, query: &[f32], k: usize) -> (i64, usize) {
        let mut nearest: Vec<(f64, i64)> = self.distances(query).collect();
        nearest.sort_by(|one, other| one.0.total_cmp(&other.0));
        nearest.truncate(k);
        let tally = |&(_, class): &(f64, i64)| (class, nearest.iter().filter(|hit| hit.1 == class).count());
        nearest.iter().rev().map(tally).max_by_key(|&(_, votes)| votes).unwrap()
    }

    /// The class and the sum of one bag.
    fn nbnn<'a>(&self, descriptors: impl Iterator<Item = &'a [f32]>) -> (i64, f64) {
        let mut sums = BTreeMap::new();
        for descriptor in descriptors {
            let mut nearest = BTreeMap::new();
            for (distance, class) in self.distances(descriptor) {
                let least = nearest.entry(class).or_insert(distance);
                *least = distance.min(*least);
            }
            nearest.into_iter().for_each(|(class, least)| *sums.entry(class).or_insert(0.0) += least * least);
        }
        sums.into_iter().min_by(|one, other| one.1.total_cmp(&other.1)).unwrap()
    }

    #[track_caller]
    fn check(&self, classifier: &Classifier, queries: &Rows, vectors: Vectors, bags: &[i64]) {
        for k in [1, 4, 50] {
            let votes = classifier.vote(vectors, k).unwrap();
            let found: Vec<_> = votes.iter().map(|vote| (number(&vote.label), vote.votes)).collect();
            assert_eq!(found, queries.iter().map(|query| self.vote(query, k)).collect::<Vec<_>>(), "k = {k}");
        }
        let mut expected: Vec<(i64, (i64, f64))> = Vec::new();
        for &bag in bags {
            if expected.iter().all(|&(known, _)| known != bag) {
                let members = queries.iter().zip(bags).filter(|&(_, &own)| own == bag);
                expected.push((bag, self.nbnn(members.map(|(descriptor, _)| descriptor))));
            }
        }
        let found = verdicts(classifier, vectors, bags);
        let found: Vec<_> = found.iter().map(|it| (number(&it.bag), (number(&it.label), it.sum))).collect();
        assert_eq!(found, expected);
    }
}

fn number(label: &Label) -> i64 {
    label.value().as_integer().unwrap()
}

fn verdicts(classifier: &Classifier, descriptors: Vectors, bags: &[i64]) -> Vec<Verdict> {
    let mut nbnn = Nbnn::new(classifier.clone()).unwrap();
    nbnn.add(descriptors, &bags.iter().filter_map(|&bag| Label::new(bag)).collect::<Vec<_>>()).unwrap();
    nbnn.finish(|_, _| {}).unwrap()
}

/// Small whole numbers, whose distances are free of rounding until the root, and often tie.
fn grid(random: &mut Random, rows: usize, dim: usize, values: usize) -> Rows {
    Rows::from_fn(rows, dim, |_, _| random.below(values) as f32)
}

fn draw(random: &mut Random, count: usize, bound: usize) -> Vec<i64> {
    (0..count).map(|_| random.below(bound) as i64).collect()
}

fn line(values: &[f32]) -> Rows {
    Rows::from_fn(values.len(), 1, |row, _| values[row])
}

#[test]
fn nbnn_squares_the_distances_and_sums_them_by_class() {
    let examples =
        Examples::new(line(&[0.0, 10.0, 4.0, 5.0]), [1, 1, 2, 2].map(Some).into(), Method::default());
    // The sums are 5 and 18 for the bag {1, 8}, 41 and 16 for {0, 4, 5}, and tie for {2}.
    let descriptors = line(&[1.0, 0.0, 4.0, 8.0, 5.0, 2.0]);
    for quality in [Quality::default(), Quality::Exact] {
        let found = verdicts(&examples.classifier(quality), descriptors.vectors(), &[9, 3, 3, 9, 3, 5]);
        let found: Vec<_> = found.iter().map(|it| (number(&it.bag), number(&it.label), it.sum)).collect();
        assert_eq!(found, [(9, 1, 5.0), (3, 2, 16.0), (5, 1, 4.0)]);
    }
}

#[test]
fn exact_labels_are_those_of_the_model() {
    let random = &mut Random::new(81);
    // One class, all rows alike, ties everywhere, large pools, and more classes than any shortlist holds.
    for (rows, classes, values) in [(5, 1, 9), (200, 7, 1), (300, 5, 3), (4000, 3, 30), (600, 400, 12)] {
        let mut classes: Vec<_> = draw(random, rows, classes).into_iter().map(Some).collect();
        classes.iter_mut().step_by(9).for_each(|class| *class = None);
        classes[1] = (rows > 5).then_some(-1);
        let examples = Examples::new(grid(random, rows, 4, values), classes, Method::default());
        let (queries, bags) = (grid(random, 90, 4, values + 1), draw(random, 90, 20));
        examples.check(&examples.classifier(Quality::Exact), &queries, queries.vectors(), &bags);
    }
}

#[test]
fn a_class_that_is_near_no_descriptor_can_win() {
    let rows: Vec<f32> = [0.0, 100.0].into_iter().flat_map(|place| [place; 200]).chain([50.0]).collect();
    let examples =
        Examples::new(line(&rows), (0..401).map(|row| Some(row / 200)).collect(), Method::default());
    let found = verdicts(&examples.classifier(Quality::default()), line(&[0.0, 100.0]).vectors(), &[0, 0]);
    assert_eq!((number(&found[0].label), found[0].sum), (2, 5000.0));
}

#[test]
fn deleted_and_filtered_rows_have_no_say() {
    let random = &mut Random::new(82);
    let classes = (0..400).map(|row| Some(row % 8)).collect();
    let mut examples = Examples::new(grid(random, 400, 3, 10), classes, Method::default());
    let gone: Vec<u64> = (0..400).filter(|id| id % 8 == 2 || id % 21 == 0).collect();
    let writer = Writer::new(examples.folder.path().join("x.ann"));
    let mut transaction = writer.begin().unwrap();
    transaction.delete(&gone).unwrap();
    let moved = [Column::new("class", FieldType::Integer, [77])];
    transaction.upsert(examples.rows.select([101]).vectors().with_fields(&moved), &[101]).unwrap();
    transaction.commit().unwrap();
    examples.index.refresh().unwrap();
    examples.classes[101] = Some(77);
    gone.into_iter().chain(0..50).for_each(|id| examples.classes[id as usize] = None);

    let classifier =
        Classifier::new(&examples.index, "class", Some(Filter::parse("id >= 50").unwrap())).unwrap();
    let (queries, bags) = (examples.rows.select(30..130), draw(random, 100, 40));
    examples.check(&classifier.quality(Quality::Exact), &queries, queries.vectors(), &bags);
}

#[test]
fn sparse_rows_are_classified_as_dense_ones() {
    fn entries(rows: &Rows) -> (Vec<u64>, Vec<u32>, Vec<f32>) {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in rows.iter() {
            for (index, &value) in (0..).zip(row).filter(|&(_, &value)| value != 0.0) {
                indices.push(index);
                values.push(value);
            }
            starts.push(indices.len() as u64);
        }
        (starts, indices, values)
    }
    let random = &mut Random::new(83);
    let classes: Vec<_> = draw(random, 300, 12).into_iter().map(Some).collect();
    let columns = [Column::new("class", FieldType::Integer, classes.clone())];
    let examples = Examples::new(grid(random, 300, 6, 3), classes, Method::default());
    let (starts, indices, values) = entries(&examples.rows);
    let rows = Vectors::sparse(&starts, &indices, &values, 6).unwrap().with_fields(&columns);
    let index = Builder::new(examples.folder.path().join("sparse.ann"), 6).build(rows).unwrap();

    let (queries, bags) = (grid(random, 60, 6, 3), draw(random, 60, 15));
    let (starts, indices, values) = entries(&queries);
    let classifier = Classifier::new(&index, "class", None).unwrap().quality(Quality::Exact);
    examples.check(&classifier, &queries, Vectors::sparse(&starts, &indices, &values, 6).unwrap(), &bags);
}

#[test]
fn the_default_search_mostly_agrees_with_the_exact_one() {
    let random = &mut Random::new(84);
    let (rows, queries) = random.embeddings(20_600, 24, 6).hold_out(600);
    let classes =
        rows.iter().map(|row| Some(i64::from(row[0] > 0.0) + 2 * i64::from(row[1] > 0.0))).collect();
    let examples =
        Examples::new(rows, classes, Method { graph: Some(Graph::SmallWorld), ..Method::default() });
    let bags: Vec<i64> = (0..600).map(|row| row % 200).collect();
    let [(votes, bags), (exact_votes, exact_bags)] = [Quality::default(), Quality::Exact].map(|quality| {
        let classifier = examples.classifier(quality);
        (classifier.vote(queries.vectors(), 5).unwrap(), verdicts(&classifier, queries.vectors(), &bags))
    });
    assert!(votes.iter().zip(&exact_votes).filter(|(one, other)| one.label == other.label).count() >= 582);
    assert!(bags.iter().zip(&exact_bags).filter(|(one, other)| one.label == other.label).count() >= 194);
}

#[test]
fn more_descriptors_than_one_group_holds_keep_their_bags() {
    let examples = Examples::new(line(&[0.0, 10.0]), vec![Some(0), Some(1)], Method::default());
    let bags: Vec<i64> = (0..21_000).map(|row| row % 7000).collect();
    let descriptors = Rows::from_fn(bags.len(), 1, |row, _| if bags[row] % 3 == 0 { 8.0 } else { 1.0 });
    let found = verdicts(&examples.classifier(Quality::default()), descriptors.vectors(), &bags);
    let expected = (0..7000).map(|bag| if bag % 3 == 0 { (bag, 1, 12.0) } else { (bag, 0, 3.0) });
    assert!(found.iter().map(|it| (number(&it.bag), number(&it.label), it.sum)).eq(expected));
}

#[test]
fn labels_have_any_scalar_type() {
    let instant = |nanos| Value::from(Timestamp::from_unix_nanos(nanos));
    let pairs: [[Value; 2]; 5] = [
        [i64::MAX.into(), (i64::MAX - 1).into()],
        [f64::INFINITY.into(), (-0.0).into()],
        [true.into(), false.into()],
        ["".into(), "it's".into()],
        [instant(1), instant(2)],
    ];
    for pair in pairs {
        let (folder, rows) = (TempDir::new().unwrap(), Rows::from_fn(200, 1, |row, _| row as f32));
        let values = (0..200).map(|row| pair[row / 100].clone());
        let columns = [Column::new("a label", pair[0].field_type().unwrap(), values)];
        let index = Builder::new(folder.path().join("x.ann"), 1).build(rows.vectors().with_fields(&columns));
        let classifier = Classifier::new(&index.unwrap(), "a label", None).unwrap();
        let found = verdicts(&classifier, line(&[0.0, 150.0, 199.0, 40.0]).vectors(), &[0, 0, 1, 1]);
        assert_eq!([found[0].label.value(), found[1].label.value()], [&pair[0], &pair[1]]);
    }
    assert_eq!(Label::new(3), Label::new(3.0));
    assert_eq!([Label::new(f64::NAN), Label::new(vec!["a"]), Label::new(Value::Null)], [None, None, None]);
}

#[test]
fn refused_descriptors_leave_no_trace() {
    let examples = Examples::new(line(&[0.0, 10.0]), vec![Some(0), Some(1)], Method::default());
    let classifier = examples.classifier(Quality::default());
    let (mut nbnn, bags) =
        (Nbnn::new(classifier.clone()).unwrap(), [1, 2].map(|bag| Label::new(bag).unwrap()));
    nbnn.add(line(&[9.0]).vectors(), &bags[1..]).unwrap();
    for (descriptors, message) in [
        (Vectors::new(&[1.0, f32::NAN], 1), "row 1 has NaN"),
        (Vectors::new(&[1.0f32], 1), "2 names of bags for 1"),
        (Vectors::new(&[1.0f32; 4], 2), "dimension 2"),
        (Vectors::new(&[1u8, 2], 1), "the earlier ones 1 of f32"),
    ] {
        let error = nbnn.add(descriptors.unwrap(), &bags).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let found = nbnn.finish(|_, _| {}).unwrap();
    assert_eq!(found.iter().map(|it| (number(&it.bag), it.sum)).collect::<Vec<_>>(), [(2, 1.0)]);
    assert!(classifier.vote(line(&[1.0]).vectors(), 0).is_err());
}
