//! The options of a search, and what an open index tells about itself.

use crate::case::{Case, assert_walked};
use crate::data::Random;
use crate::model::METRICS;
use annfile::{Metric, Quality};

#[test]
fn no_hit_lies_beyond_the_radius() {
    let (rows, queries) = Random::new(60).embeddings(5300, 24, 10).hold_out(300);
    for metric in METRICS {
        let case = Case::new(rows.clone(), metric);
        let truth = case.model.truth(&queries, 20);
        // Half of the queries have ten rows within this radius.
        let mut tenths: Vec<f64> = truth.iter().map(|distances| distances[9]).collect();
        tenths.sort_by(f64::total_cmp);
        let radius = (tenths[149] + tenths[150]) / 2.0;
        let within = truth.iter().flatten().filter(|&&distance| distance <= radius).count() as f64;
        let search = case.index.search_batch(queries.vectors()).top(20).radius(radius);
        let (walked, exact) = (search.run().unwrap(), search.exact().run().unwrap());
        assert_walked(&case.index, &walked);
        for (answers, least_share) in [(walked, 0.94), (exact, 1.0)] {
            for (query, hits) in queries.iter().zip(answers.iter()) {
                case.model.assert_true(query, hits, hits.len().min(20));
                assert!(hits.iter().all(|hit| hit.distance <= radius), "{hits:?} within {radius}");
            }
            let found = answers.iter().flatten().count() as f64;
            assert!(found >= least_share * within, "{found} of {within}");
        }
    }
}

#[test]
fn a_radius_includes_its_edge() {
    let rows = Random::new(61).embeddings(3000, 16, 6);
    let case = Case::new(rows.clone(), Metric::L2);
    for quality in [Quality::Effort(100), Quality::Exact] {
        let search = case.index.search(rows.row(5)).quality(quality);
        let hits = search.run().unwrap();
        assert_eq!(search.radius(hits[3].distance).run().unwrap(), hits[..4]);
        assert_eq!(search.radius(0.0).run().unwrap(), hits[..1]);
    }
}

#[test]
fn any_k_and_effort_give_a_full_list() {
    let (rows, queries) = Random::new(62).embeddings(3009, 16, 6).hold_out(9);
    let case = Case::new(rows, Metric::L2);
    assert!(case.is_indexed());
    for k in [0, 1, 32, 33, 170, 2999, 3000, 3001, usize::MAX] {
        for quality in
            [Quality::Recall(1e-9), Quality::default(), Quality::Effort(1), Quality::Effort(usize::MAX)]
        {
            case.search(&queries, k, quality);
        }
    }
    assert!(case.search(&queries.select([]), 10, Quality::default()).is_empty());
}

#[test]
fn queries_far_from_the_data_get_true_hits() {
    let (rows, queries) = Random::new(63).embeddings(3020, 16, 6).hold_out(20);
    for metric in METRICS {
        let case = Case::new(rows.clone(), metric);
        assert!(case.is_indexed());
        for size in [1e-42, 1e-20, 1e6, 1e20, 5e37] {
            let queries = queries.map(|_, _, value| size * value);
            case.search(&queries, 10, Quality::default());
            case.assert_exact(&queries, 10);
        }
    }
}

#[test]
fn info_accounts_for_the_whole_file() {
    let case = Case::new(Random::new(64).embeddings(3000, 100, 12), Metric::Cosine);
    let info = case.index.info().unwrap();
    assert_eq!((info.format_version, info.rows, info.dim, info.metric), (1, 3000, 100, Metric::Cosine));
    assert_eq!((info.file_bytes, info.reclaimable_bytes), (case.folder.bytes().len() as u64, 0));
    assert_eq!(info.sections.iter().map(|section| section.bytes).sum::<u64>(), info.file_bytes);
    let bytes_of = |name| info.sections.iter().find(|section| section.name == name).unwrap().bytes;
    let index = info.segments[0].index.as_ref().unwrap();
    assert_eq!(
        [bytes_of("vectors"), bytes_of("ids"), bytes_of("edges")],
        [1_200_000, 24_000, 4 * index.edges]
    );
    assert_eq!(info.hot_bytes, info.file_bytes - bytes_of("vectors") - bytes_of("headers and padding"));
}
