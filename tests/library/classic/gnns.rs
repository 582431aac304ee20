//! Graph nearest-neighbour search against a plain model of its walks.

use super::mirror::{Ask, Mirror, Ranking, USUAL, codes_of, given, graph, hashed, nearest_codes};
use super::points::{Form, Points, distance};
use crate::naming::number;
use annfile::Projection::{Itq, Lsh};
use annfile::{Gnns, Graph, Method, Metric, Start, Strategy};
use std::collections::{BTreeMap, BTreeSet};

const DEGREE: usize = 12;

fn by(settings: Gnns) -> Ask {
    Ask { strategy: Strategy::Gnns(settings), ..USUAL }
}

/// The rows that the walks from `starts` record.
fn walk(
    edges: &BTreeMap<u64, Vec<u64>>,
    starts: Vec<u64>,
    settings: Gnns,
    measure: impl Fn(u64) -> f64,
) -> BTreeSet<u64> {
    let mut recorded = BTreeSet::from_iter(starts.clone());
    for mut row in starts {
        for _ in 0..settings.steps {
            let neighbours = edges[&row].iter().copied().take(settings.expand.unwrap_or(DEGREE));
            recorded.extend(neighbours.clone());
            match neighbours.min_by(|&a, &b| measure(a).total_cmp(&measure(b))) {
                Some(next) if !settings.stops_early || measure(next) < measure(row) => row = next,
                _ => break,
            }
        }
    }
    recorded
}

#[test]
fn walks_from_hash_starts_equal_the_model() {
    let with = |kind, codes| Method { graph: Some(kind), degree: Some(DEGREE), ..codes };
    for (form, metric, method) in [
        (Form::Floats, Metric::L2, with(Graph::Fast, hashed(Itq, 5))),
        (Form::Floats, Metric::InnerProduct, with(Graph::Fast, given(1))),
        // Many of its lists are short or empty.
        (Form::Floats, Metric::L1, Method { max_hamming: Some(0), ..with(Graph::Aknn, hashed(Lsh, 12)) }),
        (Form::Packed, Metric::Hamming, with(Graph::Aknn, Method::default())),
        (Form::Sparse, Metric::Jaccard, Method { tables: Some(8), ..with(Graph::Aknn, Method::default()) }),
    ] {
        let (rows, queries) = Points::with_queries(430, form, 700, 16);
        let mut mirror = Mirror::new(&rows, metric, method);
        let (method, codes, own_codes) =
            (mirror.index.method(), codes_of(&mirror.index), mirror.codes_for(&queries));
        let lists = mirror.index.neighbours(DEGREE).map(Result::unwrap);
        let edges =
            lists.map(|(id, hits)| (number(&id), hits.iter().map(|hit| number(&hit.id)).collect())).collect();
        // Walks go through deleted rows.
        let points = mirror.rows.clone();
        mirror.delete(|id| id % 5 == 0);
        for (restarts, steps, expand, stops_early) in [
            (10, 10, None, false),
            (1, 1, Some(1), false),
            (3, 2, Some(5), false),
            (4, 50, Some(99), true),
            (999, 1, None, true),
        ] {
            let (settings, mut measured) =
                (Gnns { restarts, steps, expand, stops_early, start: Start::Hash }, 0);
            let rank = |(query, own): (_, &Vec<u8>)| {
                let starts = nearest_codes(&method, &codes, own, restarts);
                let recorded = walk(&edges, starts, settings, |id| distance(metric, query, &points[&id]));
                measured += recorded.len() as u64;
                mirror.rank(query, recorded.into_iter().filter(|id| mirror.rows.contains_key(id)))
            };
            let rankings: Vec<Ranking> = queries.rows.iter().zip(&own_codes).map(rank).collect();
            assert_eq!(
                mirror.assert_finds(&queries, by(settings), &rankings).work().exact_distances,
                measured
            );
            mirror.assert_finds(&queries, Ask { k: 700, lots: 30, ..by(settings) }, &rankings);
        }
    }
}

#[test]
fn random_restarts_buy_recall_at_a_bounded_cost() {
    let (rows, queries) = Points::with_queries(431, Form::Floats, 2000, 60);
    for method in [
        Method { degree: Some(DEGREE), ..graph(Graph::Fast) },
        Method { degree: Some(DEGREE), ..Method::default() },
    ] {
        let mirror = Mirror::new(&rows, Metric::L2, method);
        let (rankings, steps) = (mirror.rank_all(&queries), 4);
        let recalls = [1, 6, 60].map(|restarts| {
            let ask = by(Gnns { restarts, steps, ..Gnns::default() });
            for query in 0..queries.len() {
                let work = mirror.search(&queries.select([query]), ask).work();
                assert!(
                    work.exact_distances <= (restarts * steps * DEGREE + restarts) as u64
                        && work.codes_scored == 0
                );
            }
            mirror.recall(&mirror.search_both_ways(&queries, Ask { k: 3, ..ask }), &rankings, 3)
        });
        assert!(recalls.is_sorted_by(|a, b| a < b) && recalls[2] > 0.9, "{recalls:?}");
    }
}
