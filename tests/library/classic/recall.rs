//! Files of the classic methods deliver the recall that is asked for, and can be tuned.

use super::mirror::{Ask, Mirror, USUAL, given, graph, hashed};
use super::points::{Form, Points};
use crate::bad_input::assert_invalid;
use crate::data::{Random, Rows};
use annfile::Projection::{Itq, Lsh};
use annfile::Strategy::{Auto, Codes, Walk};
use annfile::{Graph, Method, Metric, Quality, Quantizer};
use std::collections::BTreeSet;

const ROWS: usize = 3000;

#[test]
fn each_strategy_delivers_the_asked_recall() {
    let manhattan = Method { quantizer: Some(Quantizer::Mq), ..hashed(Lsh, 128) };
    for (form, metric, method, strategies) in [
        (Form::Floats, Metric::L2, graph(Graph::Fast), &[Auto, Walk][..]),
        (Form::Floats, Metric::Cosine, Method { rounds: Some(2), ..graph(Graph::Aknn) }, &[Auto, Walk]),
        (Form::Floats, Metric::L1, manhattan, &[Auto, Codes]),
        (Form::Floats, Metric::Cosine, given(12), &[Auto, Codes]),
        (Form::Floats, Metric::L2, Method { graph: None, ..hashed(Lsh, 128) }, &[Auto, Walk, Codes]),
        (
            Form::Packed,
            Metric::Jaccard,
            Method { graph: Some(Graph::Fast), ..hashed(Itq, 32) },
            &[Auto, Walk, Codes],
        ),
        (
            Form::Sparse,
            Metric::Cosine,
            Method { graph: Some(Graph::Fast), ..hashed(Lsh, 128) },
            &[Auto, Walk, Codes],
        ),
    ] {
        let (rows, queries) = Points::with_queries(440, form, ROWS, 120);
        let mut mirror = Mirror::new(&rows, metric, method);
        let mut rankings = mirror.rank_all(&queries);
        for &strategy in strategies {
            let ask = Ask { strategy, ..USUAL };
            let work = mirror
                .assert_recall(&queries, Ask { quality: Quality::Recall(0.9), ..ask }, &rankings)
                .work();
            assert!(
                work.exact_distances < (ROWS * queries.len() / 3) as u64,
                "{strategy:?} scanned: {work:?}"
            );
            for ask in
                [Ask { quality: Quality::Recall(0.99), ..ask }, Ask { k: 40, ..ask }, Ask { lots: 10, ..ask }]
            {
                mirror.assert_recall(&queries, ask, &rankings);
            }
            mirror.search_both_ways(&queries.select(0..12), ask);
        }
        mirror.delete(|id| id % 2 == 0);
        rankings.iter_mut().for_each(|ranking| ranking.retain(|row| row.1 % 2 == 1));
        strategies
            .iter()
            .for_each(|&strategy| drop(mirror.assert_recall(&queries, Ask { strategy, ..USUAL }, &rankings)));
    }
}

#[test]
fn recall_holds_when_the_nearest_rows_are_deleted() {
    let mut random = Random::new(442);
    let [rows, queries] = [4 * ROWS, 60].map(|count| points_of(&random.normal_rows(count, 16)));
    for (metric, method, strategies) in [
        (Metric::L2, hashed(Lsh, 256), [Auto, Codes]),
        (Metric::L2, graph(Graph::Fast), [Auto, Walk]),
        (Metric::Lp(f32::INFINITY), Method::default(), [Auto, Walk]),
    ] {
        let mut mirror = Mirror::new(&rows, metric, method);
        let rankings = mirror.rank_all(&queries);
        let nearest =
            BTreeSet::from_iter(rankings.iter().flat_map(|ranking| &ranking[..40]).map(|row| row.1));
        mirror.delete(|id| nearest.contains(&id));
        let rankings = mirror.rank_all(&queries);
        for strategy in strategies {
            let ask = Ask { strategy, quality: Quality::Recall(0.9), ..USUAL };
            mirror.assert_recall(&queries, ask, &rankings);
            mirror.search_both_ways(&queries.select(0..12), ask);
        }
    }
}

fn points_of(rows: &Rows) -> Points {
    let point = |row: &[f32]| {
        (0..)
            .zip(row.iter().map(|value| (8.0 * value).round() / 8.0))
            .filter(|entry| entry.1 != 0.0)
            .collect()
    };
    Points { form: Form::Floats, dim: rows.dim, rows: rows.iter().map(point).collect() }
}

#[test]
fn tuning_lifts_the_recall_of_strange_queries() {
    let mut random = Random::new(441);
    // The rows lie in clusters, and the queries between them.
    let centres = random.normal_rows(300, 16);
    let rows = points_of(&random.around(&centres, ROWS, 0.3));
    let [samples, queries] = [300, 150].map(|count| points_of(&random.normal_rows(count, 16)));
    let ask = Ask { k: 5, quality: Quality::Recall(0.9), ..USUAL };
    for method in [hashed(Lsh, 128), graph(Graph::Fast)] {
        let mut mirror = Mirror::new(&rows, Metric::L2, method);
        let rankings = mirror.rank_all(&queries);
        let untuned = mirror.recall(&mirror.search(&queries, ask), &rankings, ask.k);
        let tuned = samples.as_vectors(|vectors| mirror.writer.tune(vectors)).unwrap();
        assert!(tuned.queries == 300 && tuned.index.tuned_effort_ratio(ask.k, 0.9) > Some(1.0));
        mirror.index = tuned.index;
        let answers = mirror.assert_recall(&queries, ask, &rankings);
        let (recall, work) = (mirror.recall(&answers, &rankings, ask.k), answers.work());
        assert!(recall > untuned, "from {untuned} to {recall}");
        assert!(work.exact_distances < (ROWS * queries.len() / 2) as u64, "{work:?}");
        mirror.check();
    }
    let mirror = Mirror::new(&rows, Metric::L2, given(8));
    assert_invalid(samples.as_vectors(|vectors| mirror.writer.tune(vectors)), "given codes cannot be tuned");
}

#[test]
fn files_of_bits_and_sparse_rows_take_tuning() {
    for (form, metric, is_exact) in [
        (Form::Packed, Metric::Jaccard, false),
        (Form::Bools, Metric::Hamming, true),
        (Form::Sparse, Metric::L1, true),
    ] {
        let (rows, queries) = Points::with_queries(442, form, 1500, 100);
        let mut mirror = Mirror::new(&rows, metric, Method::default());
        let tuned = queries.as_vectors(|vectors| mirror.writer.tune(vectors)).unwrap();
        assert_eq!((tuned.queries == 0, tuned.index.is_tuned()), (is_exact, !is_exact));
        mirror.index = tuned.index;
        mirror.assert_recall(&queries, USUAL, &mirror.rank_all(&queries));
    }
}
