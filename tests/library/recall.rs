//! The recall that is asked for is delivered, on queries that the build has not seen.

use crate::case::{Case, segments_of};
use crate::data::Random;
use crate::model::Model;
use annfile::{Element, Metric, Quality, Store};

/// At k = 1 and a recall of 0.9, so many queries have a standard error of half the allowed shortfall.
const QUERIES: usize = 4000;
const RECALLS: [f64; 3] = [0.9, 0.95, 0.99];

fn assert_calibrated(metric: Metric, seed: u64) {
    let (rows, queries) = Random::new(seed).normal_rows(16_000 + QUERIES, 28).hold_out(QUERIES);
    Case::new(rows, metric).assert_recall(&queries, &[1, 10, 100], &RECALLS);
}

#[test]
fn l2_is_calibrated() {
    assert_calibrated(Metric::L2, 1);
}

#[test]
fn cosine_is_calibrated() {
    assert_calibrated(Metric::Cosine, 2);
}

#[test]
fn inner_product_is_calibrated() {
    assert_calibrated(Metric::InnerProduct, 3);
}

#[test]
fn any_k_is_calibrated() {
    let (rows, queries) = Random::new(4).embeddings(17_000, 48, 24).hold_out(1000);
    Case::new(rows, Metric::L2).assert_recall(&queries, &[3, 20, 33, 64, 250], &RECALLS);
}

#[test]
fn effort_buys_recall() {
    let (rows, queries) = Random::new(5).normal_rows(12_300, 48).hold_out(300);
    let case = Case::new(rows, Metric::L2);
    let truth = case.model.truth(&queries, 10);
    let recalls = [10, 40, 600].map(|effort| {
        case.recall_of(&queries, &case.walk(&queries, 10, Quality::Effort(effort)), &truth, 10)
    });
    assert!(recalls[0] < recalls[1] && recalls[1] < recalls[2] && recalls[2] >= 0.99, "{recalls:?}");
    assert_eq!(case.search(&queries, 10, Quality::Recall(1.0)), case.search(&queries, 10, Quality::Exact));
}

#[test]
fn three_segments_answer_as_one() {
    for metric in [Metric::L2, Metric::InnerProduct] {
        let (rows, queries) = Random::new(6).embeddings(16_500, 32, 20).hold_out(2000);
        let model = Model::new(rows, metric);
        let case = Case::build(model, Element::F32, |builder| builder.thresholds(segments_of(5000)));
        let rows: Vec<u64> = case.index.info().unwrap().segments.iter().map(|segment| segment.rows).collect();
        assert_eq!(rows, [5000, 5000, 4500]);
        case.assert_recall(&queries, &[1, 10, 100], &RECALLS);
        case.assert_exact(&queries.select(0..20), 50);
    }
}

#[test]
fn lossy_storage_keeps_the_recall_of_the_original_vectors() {
    let (rows, queries) = Random::new(7).embeddings(9000, 64, 24).hold_out(1000);
    for (store, row_bytes, recalls) in [(Store::F16, 128, &RECALLS[..]), (Store::I8, 72, &RECALLS[..2])] {
        let case =
            Case::build(Model::new(rows.clone(), Metric::L2), Element::F32, |builder| builder.store(store));
        let info = case.index.info().unwrap();
        let vectors = info.sections.iter().find(|section| section.name == "vectors").unwrap();
        assert_eq!((info.store, vectors.bytes), (store, 8000 * row_bytes));
        case.assert_recall(&queries, &[10, 100], recalls);
        case.assert_exact(&queries.select(0..20), 10);
    }
}

#[test]
fn any_code_length_keeps_the_recall() {
    let (rows, queries) = Random::new(8).embeddings(5600, 200, 24).hold_out(600);
    for code_bytes in [64, 128, 192, 512] {
        let model = Model::new(rows.clone(), Metric::L2);
        let case = Case::build(model, Element::F32, |builder| builder.code_bytes(code_bytes));
        let info = case.index.info().unwrap();
        assert_eq!(info.segments[0].index.as_ref().unwrap().code_bytes, code_bytes);
        case.assert_recall(&queries, &[10], &RECALLS);
    }
}
