//! The kNN graphs, exact and approximate, and their scores.

use super::mirror::{Mirror, Ranking, code_distances, codes_of, given, graph, hashed};
use super::points::{Form, Points, every_kind};
use crate::naming::number;
use annfile::Projection::{Itq, Lsh, MinHash, Pcah};
use annfile::{Graph, Hit, Method, Metric, Quantizer, eval};

fn of_degree(kind: Graph, degree: usize) -> Method {
    Method { degree: Some(degree), ..graph(kind) }
}

fn aknn(radius: usize, rounds: usize, codes: Method) -> Method {
    Method {
        graph: Some(Graph::Aknn),
        degree: Some(8),
        max_hamming: Some(radius),
        rounds: Some(rounds),
        ..codes
    }
}

/// For each row by id, the others that `is_compared` with it.
fn rank_others(mirror: &Mirror, is_compared: impl Fn(u64, u64) -> bool) -> Vec<Ranking> {
    let others = |own: u64| {
        Vec::from_iter(mirror.rows.keys().copied().filter(|&id| id != own && is_compared(own, id)))
    };
    mirror.rows.iter().map(|(&own, point)| mirror.rank(point, others(own))).collect()
}

fn lists_of(mirror: &Mirror, k: usize) -> Vec<Vec<Hit>> {
    let (ids, lists): (Vec<_>, _) = mirror.index.neighbours(k).map(Result::unwrap).unzip();
    assert!(ids.iter().map(number).eq(mirror.rows.keys().copied()));
    lists
}

#[track_caller]
fn assert_lists(mirror: &Mirror, k: usize, rankings: &[Ranking]) -> Vec<Vec<Hit>> {
    let lists = lists_of(mirror, k);
    lists.iter().zip(rankings).for_each(|(hits, ranking)| mirror.assert_best(hits, ranking, k));
    lists
}

/// The share of the exact graph's edges that are matched by one no longer than a row's last.
fn graph_recall(lists: &[Vec<Hit>], exact: &[Ranking], k: usize) -> f64 {
    let right =
        |(hits, all): (&Vec<Hit>, &Ranking)| hits.iter().filter(|hit| hit.distance <= all[k - 1].0).count();
    lists.iter().zip(exact).map(right).sum::<usize>() as f64 / (k * exact.len()) as f64
}

fn assert_exact_graphs(rows: &Points, metric: Metric, degrees: &[usize]) {
    let mut rankings = None;
    for &degree in degrees {
        let [naive, fast] = [Graph::Naive, Graph::Fast].map(|kind| {
            let mirror = Mirror::new(rows, metric, of_degree(kind, degree));
            let (edges, k) = (mirror.index.info().unwrap().segments[0].knn_edges, degree.min(rows.len() - 1));
            assert_eq!(edges, Some((rows.len() * k) as u64));
            mirror.check();
            assert_lists(&mirror, degree, rankings.get_or_insert_with(|| rank_others(&mirror, |_, _| true)))
        });
        assert!(naive == fast);
    }
}

#[test]
fn the_naive_and_the_fast_graph_equal_the_model() {
    for (form, metric) in every_kind() {
        assert_exact_graphs(&Points::with_queries(420, form, 230, 0).0, metric, &[5, 40]);
    }
}

#[test]
fn the_degree_is_clamped_to_the_other_rows() {
    for (form, metric) in
        [(Form::Floats, Metric::L2), (Form::Bools, Metric::Hamming), (Form::Sparse, Metric::Cosine)]
    {
        for rows in [1, 2, 3, 70] {
            assert_exact_graphs(&Points::with_queries(421, form, rows, 0).0, metric, &[1, 255]);
        }
    }
}

#[test]
fn equal_rows_and_varied_lengths_are_ordinary_neighbours() {
    let rows = Points::with_queries(422, Form::Floats, 400, 0).0;
    let varied = rows.map(|row, index, value| (index, value * 2f32.powi(row as i32 % 21 - 10)));
    assert_exact_graphs(&varied, Metric::InnerProduct, &[7, 33]);
    assert_exact_graphs(&varied, Metric::Cosine, &[7]);
    for metric in [Metric::L2, Metric::InnerProduct, Metric::L1] {
        assert_exact_graphs(&rows.select((0..300).map(|row| row % 4)), metric, &[7, 100]);
    }
}

/// The pairs that are within the radius in the code of any round.
fn rank_compared(mirror: &Mirror) -> Vec<Ranking> {
    let (method, codes) = (mirror.index.method(), codes_of(&mirror.index));
    rank_others(mirror, |a, b| {
        let mut rounds = code_distances(&method, &codes[&a], &codes[&b]).take(method.rounds.unwrap());
        rounds.any(|apart| apart <= method.max_hamming.unwrap())
    })
}

#[test]
fn the_approximate_graph_has_the_best_rows_with_near_codes() {
    let tables = |count, method| Method { tables: Some(count), ..method };
    let manhattan = Method { quantizer: Some(Quantizer::Mq), ..hashed(Itq, 12) };
    for (form, metric, method) in [
        (Form::Floats, Metric::L2, Method { degree: Some(8), ..graph(Graph::Aknn) }),
        (Form::Floats, Metric::L2, aknn(0, 1, hashed(Pcah, 10))),
        (Form::Floats, Metric::InnerProduct, aknn(1, 3, tables(3, hashed(Lsh, 12)))),
        (Form::Floats, Metric::Cosine, aknn(12, 1, hashed(Lsh, 70))),
        (Form::Floats, Metric::L1, aknn(2, 2, tables(3, manhattan))),
        (Form::Floats, Metric::L2, aknn(1, 2, tables(2, given(4)))),
        (Form::Packed, Metric::Hamming, aknn(1, 1, hashed(Pcah, 6))),
        (Form::Sparse, Metric::Cosine, aknn(1, 2, tables(2, hashed(Pcah, 8)))),
        (Form::Sparse, Metric::Jaccard, aknn(0, 6, tables(6, hashed(MinHash, 16)))),
        (Form::Bools, Metric::Jaccard, Method { degree: Some(8), tables: Some(4), ..graph(Graph::Aknn) }),
    ] {
        let mirror = Mirror::new(&Points::with_queries(423, form, 400, 0).0, metric, method);
        let edges = assert_lists(&mirror, 8, &rank_compared(&mirror)).iter().flatten().count();
        assert_eq!(mirror.index.info().unwrap().segments[0].knn_edges, Some(edges as u64));
        mirror.check();
    }
}

#[test]
fn rounds_never_lose_an_edge_and_are_scored_as_the_model_says() {
    let rows = Points::with_queries(424, Form::Floats, 400, 0).0;
    let plain = Mirror::new(&rows, Metric::L2, graph(Graph::None));
    let exact = rank_others(&plain, |_, _| true);
    for projection in [Pcah, Lsh] {
        let mut recalls = Vec::new();
        for rounds in [1, 2, 4] {
            let method = aknn(1, rounds, hashed(projection, 8));
            // With a table for each round, the file shows all the codes.
            let compared =
                rank_compared(&Mirror::new(&rows, Metric::L2, Method { tables: Some(rounds), ..method }));
            let recall =
                graph_recall(&assert_lists(&Mirror::new(&rows, Metric::L2, method), 8, &compared), &exact, 8);
            let scan_rate = compared.iter().flatten().count() as f64 / exact.iter().flatten().count() as f64;
            let score = eval::graph(&plain.index, method, 0).unwrap();
            assert_eq!((score.recall, score.scan_rate), (recall, scan_rate));
            recalls.push(recall);
        }
        assert!(recalls.is_sorted_by(|a, b| a < b), "{recalls:?}");
    }
    for method in [graph(Graph::Naive), graph(Graph::Fast), aknn(8, 2, hashed(Lsh, 8))] {
        let score = eval::graph(&plain.index, method, 1).unwrap();
        assert_eq!((score.recall, score.scan_rate), (1.0, 1.0));
    }
}

#[test]
fn neighbours_are_searched_for_where_no_stored_graph_has_them() {
    for (form, metric, method) in [
        (Form::Floats, Metric::L2, Method::default()),
        (Form::Floats, Metric::L1, hashed(Itq, 16)),
        (Form::Floats, Metric::InnerProduct, of_degree(Graph::Fast, 4)),
        (Form::Floats, Metric::L2, of_degree(Graph::Aknn, 4)),
        (Form::Floats, Metric::L2, given(2)),
        (Form::Packed, Metric::Hamming, Method::default()),
        (Form::Bools, Metric::Jaccard, of_degree(Graph::Naive, 20)),
        (Form::Sparse, Metric::Jaccard, Method::default()),
    ] {
        let rows = Points::with_queries(425, form, 330, 0).0;
        let mut mirror = Mirror::new(&rows.select(0..300), metric, method);
        for _ in 0..2 {
            let (exact, lists) = (rank_others(&mirror, |_, _| true), lists_of(&mirror, 6));
            assert!(lists.iter().all(|hits| hits.len() == 6) && graph_recall(&lists, &exact, 6) > 0.94);
            assert!(mirror.rows.keys().zip(&lists).all(|(&own, hits)| hits.iter().all(|hit| hit.id != own)));
            if matches!(method.graph, Some(Graph::Naive | Graph::Fast)) {
                assert_lists(&mirror, 6, &exact);
                assert_lists(&mirror, 2, &exact);
            }
            let deleted = Vec::from_iter(mirror.rows.keys().copied().take(20));
            mirror.change(&rows.select(300..330), &Vec::from_iter(100_003..100_033), &deleted);
        }
        assert!(lists_of(&mirror, 0).iter().all(Vec::is_empty));
        assert!(lists_of(&mirror, usize::MAX).iter().all(|hits| hits.len() == mirror.rows.len() - 1));
        mirror.delete(|_| true);
        assert!(lists_of(&mirror, 6).is_empty());
    }
}
