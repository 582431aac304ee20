//! Each metric on each form of rows, with no options.

use super::mirror::{Ask, EXACT, Mirror, Ranking, USUAL, graph, shuffled_ids};
use super::points::{Form, NUMERIC_METRICS, Point, Points, every_kind, rounding};
use crate::case::{Folder, always_indexed};
use annfile::{Element, Graph, IdKind, MAX_SPARSE_DIM, Method, Metric, Thresholds, Vectors};

/// A radius that leaves a query a few rows: the distance of one, or where rounding could decide, a gap between them.
fn some_radius(metric: Metric, rankings: &[Ranking]) -> f64 {
    let is_clear = |radius: &f64| {
        rankings.iter().flatten().all(|row| (row.0 - radius).abs() >= 2.0 * rounding(metric, *radius))
    };
    let radii = rankings[0][5..].windows(2).flat_map(|pair| [pair[0].0, (pair[0].0 + pair[1].0) / 2.0]);
    radii.into_iter().find(is_clear).unwrap()
}

/// Exact searches equal the model, and default ones deliver their recall.
fn assert_answers(mirror: &Mirror, queries: &Points) {
    mirror.check();
    let (rankings, few) = (mirror.rank_all(queries), queries.select(0..12));
    let radius = some_radius(mirror.index.metric(), &rankings[..few.len()]);
    for ask in
        [EXACT, Ask { k: 40, lots: 20, ..EXACT }, Ask { lots: 1, ..EXACT }, Ask { k: 9999, radius, ..EXACT }]
    {
        mirror.assert_finds(&few, ask, &rankings);
    }
    mirror.search_both_ways(&few, USUAL);
    for ask in [USUAL, Ask { lots: 20, ..USUAL }, Ask { k: 40, lots: 1, ..USUAL }, Ask { k: 9999, ..USUAL }] {
        mirror.assert_recall(if ask.k == USUAL.k { queries } else { &few }, ask, &rankings);
    }
    let (ask, mut found, mut wanted) = (Ask { radius, ..USUAL }, 0, 0);
    for (hits, ranking) in mirror.search(&few, ask).iter().zip(&rankings) {
        assert!(hits.iter().all(|hit| hit.distance <= radius), "{hits:?} within {radius}");
        (found, wanted) = (found + hits.len(), wanted + ask.narrow(ranking).len().min(ask.k));
    }
    assert!(10 * found >= 9 * wanted && found <= wanted, "{found} of {wanted} within {radius}");
}

#[test]
fn a_fresh_index_answers_as_the_model() {
    for (form, metric) in every_kind() {
        let (rows, queries) = Points::with_queries(400, form, 1500, 80);
        let mirror = Mirror::new(&rows, metric, Method::default());
        assert_answers(&mirror, &queries);
        let (work, scan) = (mirror.search(&queries, USUAL).work(), (rows.len() * queries.len()) as u64);
        let is_scanned = matches!(
            (form, metric),
            (Form::Sparse, Metric::Lp(f32::INFINITY)) | (Form::Bools, Metric::Hamming)
        );
        assert!(is_scanned || work.exact_distances < scan / 2, "{work:?} of {scan}");
    }
}

#[test]
fn so_do_several_segments_with_text_ids_and_deleted_rows() {
    for (form, metric) in every_kind() {
        let ((rows, queries), ids) = (Points::with_queries(401, form, 900, 50), shuffled_ids(0..900));
        let thresholds = Thresholds { most_segment_rows: 450, ..always_indexed() };
        let options = |builder: annfile::Builder| builder.metric(metric).thresholds(thresholds);
        let mut mirror =
            Mirror::build(&rows.select(0..850), (IdKind::Text, &ids[..850]), Method::default(), options)
                .unwrap();
        mirror.change(
            &rows.select(850..900),
            &ids[840..890],
            &Vec::from_iter(ids[..800].iter().copied().step_by(4)),
        );
        assert_eq!(mirror.index.info().unwrap().segments.len(), 3);
        assert_answers(&mirror, &queries);
    }
}

#[test]
fn huge_and_tiny_values_keep_their_order() {
    // Powers of two near 1e18 and 1e-20, by which every sum scales exactly.
    for scale in [2f32.powi(60), 2f32.powi(-66)] {
        for (form, metric) in every_kind().into_iter().filter(|(_, metric)| !metric.is_binary()) {
            let (rows, queries) = Points::with_queries(402, form, 500, 30);
            let [rows, queries] =
                [rows, queries].map(|points| points.map(|_, index, value| (index, value * scale)));
            let (mirror, few) = (Mirror::new(&rows, metric, Method::default()), queries.select(0..9));
            let rankings = mirror.rank_all(&queries);
            mirror.check();
            mirror.assert_finds(&few, EXACT, &rankings);
            mirror.assert_recall(&queries, USUAL, &rankings);
        }
    }
}

#[test]
fn sparse_rows_of_very_different_sizes_share_a_file() {
    let (rows, queries) = Points::with_queries(403, Form::Sparse, 600, 12);
    let scales = [1.0, 2f32.powi(60), 2f32.powi(-66)];
    let [rows, queries] =
        [rows, queries].map(|points| points.map(|row, index, value| (index, value * scales[row % 3])));
    for metric in NUMERIC_METRICS {
        let mirror = Mirror::new(&rows, metric, Method::default());
        assert!(mirror.search(&queries, USUAL).iter().eq(mirror.search(&queries, EXACT).iter()));
    }
}

#[test]
fn files_of_no_rows_or_only_empty_ones_are_searched() {
    for (form, metric) in every_kind() {
        let queries = Points::with_queries(404, form, 0, 8).1;
        for count in [0, 1, 300] {
            let mirror = Mirror::new(
                &Points { rows: vec![Point::new(); count], ..queries },
                metric,
                Method::default(),
            );
            mirror.check();
            mirror.assert_finds(&queries, EXACT, &mirror.rank_all(&queries));
            assert!(mirror.search(&queries, USUAL).iter().all(|hits| hits.len() == count.min(10)));
        }
    }
}

#[test]
fn the_sparse_dimension_grows_up_to_its_limit() {
    let (rows, queries) = Points::with_queries(405, Form::Sparse, 800, 12);
    let last = rows.rows.iter().chain(&queries.rows).flatten().map(|entry| entry.0).max().unwrap();
    let widened = |points: &Points| {
        let moved = |_, index: u32, value| {
            (if index > last / 2 { u32::MAX - 1 - (last - index) } else { index }, value)
        };
        Points { dim: MAX_SPARSE_DIM, ..points.map(moved) }
    };
    let (ids, queries) = (shuffled_ids(0..800), widened(&queries));
    let hashing = Method { bits: Some(8), ..graph(Graph::Aknn) };
    for (metric, method) in
        [(Metric::Cosine, Method::default()), (Metric::Jaccard, hashing), (Metric::L1, hashing)]
    {
        let mut mirror = Mirror::new(&rows.select(0..400), metric, method);
        // Queries may have indices that no row can have.
        mirror.assert_finds(&queries, USUAL, &mirror.rank_all(&queries));
        assert_eq!(mirror.index.dim(), rows.dim);
        mirror.change(&widened(&rows.select(400..700)), &ids[400..700], &[]);
        mirror.change(&rows.select(700..800), &ids[700..], &ids[..50]);
        for _ in 0..2 {
            assert_eq!(mirror.index.dim(), MAX_SPARSE_DIM);
            mirror.check();
            mirror.assert_finds(&queries, USUAL, &mirror.rank_all(&queries));
            mirror.index = mirror.writer.compact().unwrap();
        }
    }
}

#[test]
fn a_sparse_file_takes_dense_rows_and_sets_and_drops_zeros() {
    let folder = Folder::new();
    let mut build = folder.builder(2).element(Element::Sparse).metric(Metric::L1).start().unwrap();
    build.add(Vectors::new(&[0i8, -3, 0, 4], 4).unwrap()).unwrap();
    build.add(Vectors::sparse(&[0, 3], &[8, 2, 5], &[1.5, -0.0, 0.0], 9).unwrap()).unwrap();
    build.add(Vectors::sets(&[0, 2], &[3, 1], 4).unwrap()).unwrap();
    let index = build.finish().unwrap();
    for (row, point) in
        index.rows().zip([vec![(1, -3.0), (3, 4.0)], vec![(8, 1.5)], vec![(1, 1.0), (3, 1.0)]])
    {
        Form::Sparse.assert_is(&row.unwrap(), &point);
    }
    let found = |query| Vec::from_iter(index.search(query).run().unwrap().iter().map(|hit| hit.distance));
    assert_eq!((found(&[0.0, 1.0]), found(&[]), index.dim()), (vec![1.0, 2.5, 8.0], vec![1.5, 2.0, 7.0], 9));
}

#[test]
fn bits_come_as_floats_bools_or_signed_bytes() {
    let folder = Folder::new();
    let builder = |dim| folder.builder(dim).metric(Metric::Hamming).overwrite(true);
    let index = builder(3).build(Vectors::new(&[1f32, 0.0, 1.0, 0.0, 0.0, 1.0], 3).unwrap()).unwrap();
    assert_eq!((index.element(), index.get(0).unwrap().unwrap().vector), (Element::Bit, vec![1.0, 0.0, 1.0]));
    let hits = index.search(&[0.0, 1.0, 1.0]).run().unwrap();
    assert!(hits[0].id == 1 && [hits[0].distance, hits[1].distance] == [1.0, 2.0]);
    assert_eq!(index.search_batch(Vectors::new(&[false, true, true], 3).unwrap()).run().unwrap()[0], hits);

    let index = builder(2).build(Vectors::new(&[-1i8, -128], 2).unwrap()).unwrap();
    assert_eq!(index.get(0).unwrap().unwrap().vector, [-1.0, -128.0]);
    assert_eq!(index.search(&[-2.0, 1.0]).run().unwrap()[0].distance, 3.0);
}
