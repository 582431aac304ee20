//! Ids: their range, their numbering, their part in ties, and repeats.

use crate::case::{Case, Folder, segments_of};
use crate::data::Random;
use crate::model::{Model, number};
use annfile::{Element, Error, Metric, Quality, Thresholds};

#[test]
fn any_id_comes_back() {
    for (count, thresholds) in
        [(20, Thresholds::default()), (20, segments_of(7)), (3000, Thresholds::default())]
    {
        let mut random = Random::new(50);
        let (rows, mut ids) = (random.embeddings(count, 16, 6), random.ids(count));
        ids[..3].copy_from_slice(&[u64::MAX, 0, (1 << 53) + 1]);
        let model = Model::with_ids(ids.clone(), rows.clone(), Metric::L2);
        let case = Case::build(model, Element::F32, |builder| builder.thresholds(thresholds));
        assert_eq!(case.is_indexed(), count > 20);
        assert!(case.folder.bytes().len() < 16_384 + 600 * count);
        let answers = case.search(&rows.select(0..20), 1, Quality::default());
        assert_eq!(answers.iter().map(|hits| number(&hits[0].id)).collect::<Vec<_>>(), ids[..20]);
        for (&id, row) in ids.iter().zip(rows.iter()) {
            assert_eq!(case.index.get(id).unwrap().unwrap().vector, row);
            assert_eq!(case.index.get(id ^ 1).unwrap(), None);
        }
    }
}

#[test]
fn rows_are_numbered_across_batches_and_segments() {
    let (folder, rows) = (Folder::new(), Random::new(51).normal_rows(100, 4));
    let mut build = folder.builder(4).thresholds(segments_of(30)).start().unwrap();
    for batch in [0..1, 1..1, 1..30, 30..95, 95..100] {
        build.add(rows.select(batch).vectors()).unwrap();
    }
    let index = build.finish().unwrap();
    assert_eq!((index.len(), index.get(100).unwrap()), (100, None));
    (0..).zip(rows.iter()).for_each(|(id, row)| assert_eq!(index.get(id).unwrap().unwrap().vector, row));
}

#[test]
fn ties_go_to_the_smaller_id() {
    // Every vector occurs four times, and k cuts through such a group.
    let mut random = Random::new(52);
    let distinct = random.embeddings(1500, 16, 6);
    let (rows, ids) = (distinct.select((0..6000).map(|row| row % 1500)), random.ids(6000));
    let queries = distinct.select(0..50);
    for thresholds in [Thresholds::default(), segments_of(3000)] {
        let model = Model::with_ids(ids.clone(), rows.clone(), Metric::L2);
        let case = Case::build(model, Element::F32, |builder| builder.thresholds(thresholds));
        for k in [2, 42] {
            let exact = case.search(&queries, k, Quality::Exact);
            for (query, hits) in queries.iter().zip(exact.iter()) {
                let distances = rows.iter().map(|row| case.model.distance(query, row));
                let mut all: Vec<(f64, u64)> = distances.zip(ids.iter().copied()).collect();
                all.sort_by(|a, b| a.partial_cmp(b).unwrap());
                assert!(
                    hits.iter().map(|hit| number(&hit.id)).eq(all[..k].iter().map(|&(_, id)| id)),
                    "{hits:?}"
                );
            }
        }
        let walked = case.walk(&queries, 2, Quality::Effort(100));
        assert!(walked.iter().eq(case.search(&queries, 2, Quality::Exact).iter()));
    }
}

#[test]
fn a_repeated_id_is_named_with_both_rows() {
    // In one segment, across scanned segments, and across indexed ones.
    for (segment_rows, first, second) in [(5000, 3, 4400), (100, 3, 250), (100, 99, 100), (2100, 7, 4499)] {
        let (folder, mut random) = (Folder::new(), Random::new(53));
        let (rows, mut ids) = (random.normal_rows(4500, 4), random.ids(4500));
        ids[second] = ids[first];
        // The repeat lies within one batch, or in a later one.
        for split in [0, second] {
            let builder = folder.builder(4).overwrite(true).thresholds(segments_of(segment_rows));
            let mut build = builder.start().unwrap();
            build.add_with_ids(rows.select(0..split).vectors(), &ids[..split]).unwrap();
            let error = build.add_with_ids(rows.select(split..4500).vectors(), &ids[split..]).unwrap_err();
            let Error::RepeatedId { id, first_row, second_row } = error else { panic!("{error}") };
            assert_eq!((number(&id), first_row, second_row), (ids[first], first as u64, second as u64));
            assert_eq!(build.finish().unwrap().len(), split as u64, "the refused batch left rows");
        }
    }
}
