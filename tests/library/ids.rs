//! Ids: their range, their numbering, their part in ties, and repeats.

use crate::bad_input::assert_invalid;
use crate::case::{Case, Folder, always_indexed, segments_of};
use crate::data::Random;
use crate::model::{Model, number};
use crate::naming::ids_of;
use annfile::{Element, Error, Filter, Id, IdKind, MAX_ID_BYTES, Metric, Quality, Thresholds, Vectors};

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

#[test]
fn any_text_comes_back_in_bytewise_order() {
    let longest = "é".repeat(MAX_ID_BYTES / 2);
    let odd =
        ["\t", "\"a\"", "it's", "🦀", " ", "a\nb", "0", "00", "A", "a", "a\0", "\0", "\u{10FFFF}", &longest];
    let alike = ["8 bytes.", "8 bytes.\0", "8 bytes.a", "8 bytes.b", "8 bytes"];
    let ids =
        odd.into_iter().chain(alike).map(String::from).chain((0..200).map(|row| format!("8 bytes.{row}")));
    let (ids, rows) = (Vec::from_iter(ids), Random::new(54).normal_rows(219, 4));
    for thresholds in [Thresholds::default(), segments_of(2), always_indexed()] {
        let folder = Folder::new();
        let mut build = folder.builder(4).thresholds(thresholds).start().unwrap();
        build.add_with_ids(rows.vectors(), &ids).unwrap();
        let index = build.finish().unwrap();
        let sorted = std::collections::BTreeSet::from_iter(ids.iter().cloned());
        assert!(index.ids().map(Result::unwrap).eq(sorted.into_iter().map(Id::from)));
        for (id, row) in ids.iter().zip(rows.iter()) {
            assert_eq!(index.get(id).unwrap().unwrap().vector, row);
            assert_eq!(index.search(row).top(1).run().unwrap()[0].id, id.as_str());
            assert!(!index.contains(format!("{id}\0\0")).unwrap());
        }
        assert_eq!(index.get("").unwrap(), None);
    }
}

#[test]
fn ties_go_to_the_smaller_text() {
    let mut random = Random::new(55);
    let distinct = random.embeddings(1500, 16, 6);
    let rows = distinct.select((0..6000).map(|row| row % 1500));
    // The four copies of a vector share the first 8 bytes of their ids, which come in another order.
    let numbers = Vec::from_iter((0..6000).map(|row| row % 1500 * 4 + [2, 0, 3, 1][row as usize / 1500]));
    for thresholds in [Thresholds::default(), segments_of(3000), segments_of(500)] {
        let folder = Folder::new();
        let mut build = folder.builder(16).thresholds(thresholds).start().unwrap();
        build.add_with_ids(rows.vectors(), &ids_of(IdKind::Text, &numbers)).unwrap();
        let (index, queries) = (build.finish().unwrap(), distinct.select(0..50));
        for quality in [Quality::Exact, Quality::Effort(100)] {
            let answers = index.search_batch(queries.vectors()).top(3).quality(quality).run().unwrap();
            for (query, hits) in (0..).zip(answers.iter()) {
                assert!(hits.iter().map(|hit| number(&hit.id)).eq(4 * query..4 * query + 3), "{hits:?}");
            }
        }
    }
}

#[test]
fn a_bad_text_id_is_refused_and_the_transaction_goes_on() {
    let (folder, two) = (Folder::new(), Vectors::new(&[1f32, 2.0], 1).unwrap());
    let writer = folder.builder(1).create().unwrap().writer();
    let mut transaction = writer.begin().unwrap();
    // A refused batch does not decide the kind.
    assert_invalid(transaction.add_with_ids(two, &[Id::from(1), "a".into()]), "of the kind number");
    transaction.add_with_ids(two, &["a", "b"]).unwrap();
    transaction.commit().unwrap();

    let mut transaction = writer.begin().unwrap();
    transaction.add_with_ids(two, &["d", "c"]).unwrap();
    assert_invalid(transaction.add_with_ids(two, &["e", ""]), "row 3 has a bad id: it has 0 bytes");
    assert_invalid(transaction.upsert(two, &["a", &"e".repeat(MAX_ID_BYTES + 1)]), "1025 bytes");
    assert_invalid(transaction.add_with_ids(two, &["e", "b"]), r#"id "b", given for row 3, is already"#);
    assert_invalid(transaction.add_with_ids(two, &["e", "c"]), r#"id "c" is given twice, for rows 1 and 3"#);
    assert_invalid(
        transaction.add_with_ids(two, &["\t", "\t"]),
        r#"id "\t" is given twice, for rows 2 and 3"#,
    );
    assert_invalid(transaction.add(two), "has text ids");
    assert_invalid(transaction.upsert(two, &[1, 2]), "of the kind text");
    assert_invalid(transaction.delete(&[Id::from("a"), 1.into()]), "of the kind text");
    assert_invalid(transaction.delete_where(&Filter::ids([1])), "of the kind text");
    assert_eq!(transaction.delete(&["d", "e"]).unwrap(), ["e"]);
    let index = transaction.commit().unwrap().index;
    assert_eq!(index.ids().collect::<Result<Vec<_>, _>>().unwrap(), ["a", "b", "c"]);
    assert_invalid(index.get(1), "of the kind text");
}

#[test]
fn the_kind_of_ids_outlasts_the_rows_and_bars_a_merge() {
    let ([empty, texts, numbers, merged], one) =
        ([(); 4].map(|()| Folder::new()), Vectors::new(&[1f32], 1).unwrap());
    assert_eq!(empty.builder(1).create().unwrap().id_kind(), None);
    numbers.builder(1).build(one).unwrap();
    let writer = texts.builder(1).create().unwrap().writer();
    let mut transaction = writer.begin().unwrap();
    transaction.add_with_ids(one, &["a"]).unwrap();
    transaction.delete(&["a"]).unwrap();
    transaction.commit().unwrap();
    assert_eq!(writer.compact().unwrap().id_kind(), Some(IdKind::Text));

    let merging = annfile::Writer::new(merged.file());
    assert_invalid(merging.merge(&[empty.file(), texts.file(), numbers.file()]), "text in");
    assert_eq!(merging.merge(&[empty.file(), texts.file()]).unwrap().id_kind(), Some(IdKind::Text));
}
