//! Data of the kinds that break vector indexes: copies, clusters, outliers and extreme values.

use crate::case::{Case, Folder, always_indexed, least_budget};
use crate::data::{Random, Rows};
use crate::model::{METRICS, Model};
use annfile::{Element, Metric, Quality};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const RECALLS: [f64; 2] = [0.95, 0.99];

#[test]
fn copies_of_one_vector_hide_nothing() {
    let random = Random::new(10).normal_rows(25_000, 24);
    let is_copy = |row: usize| row.is_multiple_of(5);
    let rows = random.select((0..25_000).map(|row| if is_copy(row) { 0 } else { row }));
    let case = Case::new(rows.clone(), Metric::L2);

    let others: Vec<usize> = (0..25_000).filter(|&row| !is_copy(row)).collect();
    let answers = case.walk(&rows.select(others.iter().copied()), 10, Quality::default());
    let lost = others.iter().zip(answers.iter()).filter(|&(&row, hits)| hits[0].id != row as u64);
    let lost: Vec<_> = lost.map(|(row, _)| row).collect();
    assert!(lost.is_empty(), "{} rows do not find themselves: {:?}", lost.len(), &lost[..lost.len().min(20)]);

    let answers = case.walk(&rows.select([0]), 100, Quality::default());
    assert!(answers[0].iter().all(|hit| hit.distance == 0.0), "{:?}", &answers[0]);
}

#[test]
fn nothing_but_copies() {
    for metric in METRICS {
        for value in [0.0, 1.5] {
            let case = Case::new(Rows::from_fn(3000, 8, |_, _| value), metric);
            assert!(case.is_indexed());
            let queries = Random::new(11).normal_rows(10, 8);
            case.walk(&queries, 20, Quality::Effort(20));
            case.search(&queries, 200, Quality::default());
        }
    }
}

#[test]
fn tight_clusters_far_apart() {
    let mut random = Random::new(12);
    let centres = random.normal_rows(200, 32).map(|_, _, value| 100.0 * value);
    // A cluster has 60 rows: more than a row has edges, and fewer than the larger k.
    let (rows, queries) = random.around(&centres, 13_000, 0.1).hold_out(1000);
    Case::new(rows, Metric::L2).assert_recall(&queries, &[10, 100], &RECALLS);
}

#[test]
fn a_far_outlier() {
    let (rows, queries) = Random::new(13).embeddings(7000, 32, 16).hold_out(1000);
    for size in [1e3, 1e12] {
        let rows = rows.map(|row, _, value| if row == 77 { size * value } else { value });
        let case = Case::new(rows.clone(), Metric::L2);
        assert_eq!(case.walk(&rows.select([77]), 1, Quality::default())[0][0].id, 77);
        case.assert_recall(&queries, &[10], &RECALLS);
    }
}

fn assert_recall_after(seed: u64, metric: Metric, change: impl FnMut(usize, usize, f32) -> f32) {
    let (rows, queries) = Random::new(seed).embeddings(9000, 32, 16).map(change).hold_out(1000);
    let case = Case::new(rows, metric);
    case.assert_recall(&queries, &[10], &RECALLS);
    case.assert_exact(&queries.select(0..20), 10);
}

#[test]
fn one_dimension_dwarfs_the_others() {
    assert_recall_after(14, Metric::L2, |_, column, value| if column == 5 { 1000.0 * value } else { value });
}

#[test]
fn all_values_are_far_from_zero() {
    assert_recall_after(15, Metric::L2, |_, _, value| value + 10_000.0);
}

#[test]
fn nearly_parallel_vectors_keep_their_cosine_distances() {
    assert_recall_after(15, Metric::Cosine, |_, _, value| value + 1000.0);
    let (rows, queries) =
        Random::new(15).normal_rows(510, 64).map(|_, _, value| value + 10_000.0).hold_out(10);
    let case = Case::new(rows, Metric::Cosine);
    let answers = case.search(&queries, 10, Quality::Exact);
    for (hits, truth) in answers.iter().zip(case.model.truth(&queries, 10)) {
        for (hit, distance) in hits.iter().zip(truth) {
            assert!((hit.distance / distance - 1.0).abs() < 1e-5, "{} for {distance}", hit.distance);
        }
    }
}

#[test]
fn inner_product_with_lengths_that_vary_a_hundredfold() {
    let mut random = Random::new(16);
    let lengths: Vec<f32> = (0..9000).map(|_| 100f32.powf(random.unit())).collect();
    assert_recall_after(17, Metric::InnerProduct, |row, _, value| lengths[row] * value);
}

#[test]
fn rows_that_recur_with_slight_noise() {
    let mut random = Random::new(18);
    let (originals, queries) = random.normal_rows(5000, 24).hold_out(2000);
    for metric in [Metric::L2, Metric::Cosine] {
        let case = Case::new(random.around(&originals, 5 * originals.len(), 0.01), metric);
        case.assert_recall(&queries, &[1, 10], &[0.9, 0.95, 0.99]);
    }
}

#[test]
fn the_cosine_of_a_zero_vector_is_one() {
    for count in [40, 5000] {
        let (rows, queries) = Random::new(19).embeddings(count + 500, 16, 12).hold_out(500);
        let case =
            Case::new(rows.map(|row, _, value| if row % 10 == 3 { 0.0 } else { value }), Metric::Cosine);
        case.assert_exact(&queries.select(0..10), count);
        let answers = case.search(&Rows::from_fn(9, 16, |_, _| 0.0), 5, Quality::default());
        for hits in answers.iter() {
            let hits: Vec<_> = hits.iter().map(|hit| (hit.id.number().unwrap(), hit.distance)).collect();
            assert_eq!(hits, [(0, 1.0), (1, 1.0), (2, 1.0), (3, 1.0), (4, 1.0)]);
        }
        if count > 40 {
            case.assert_recall(&queries, &[10], &RECALLS);
        }
    }
}

#[test]
fn the_extremes_of_bytes_do_not_overflow() {
    for (element, low, high) in [(Element::I8, -128.0, 127.0), (Element::U8, 0.0, 255.0)] {
        // From all values low to all values high, in 256 steps.
        let rows = Rows::from_fn(257, 4096, |row, column| if column < 16 * row { high } else { low });
        let queries = rows.select([0, 1, 64, 100, 128, 200, 255, 256]);
        for metric in METRICS {
            let model = Model::new(rows.clone(), metric);
            let case = Case::build(model, element, |builder| builder.thresholds(always_indexed()));
            case.assert_exact(&queries, 257);
            // A zero query is scanned.
            let queries = queries.select(1..8);
            let answers = case.walk(&queries, 1, Quality::Effort(16));
            assert_eq!(case.recall_of(&queries, &answers, &case.model.truth(&queries, 1), 1), 1.0);
        }
    }
}

#[test]
fn huge_and_tiny_floats_keep_their_order() {
    for size in [1e18, 1e-20, 3e37, 1e-38] {
        for metric in METRICS {
            println!("values near {size:e}");
            let rows = Random::new(20).embeddings(3400, 20, 8).map(|_, _, value| size * value);
            let (rows, queries) = rows.hold_out(400);
            let case = Case::new(rows, metric);
            case.assert_exact(&queries.select(0..10), 30);
            case.assert_recall(&queries, &[10], &[0.95]);
        }
    }
}

/// Rows that share a context are near each other, though their words put them in cells far apart.
#[test]
fn a_second_partition_keeps_the_recall_and_the_bytes_at_any_budget() {
    let (mut random, dim) = (Random::new(95), 64);
    let (words, contexts) = (random.normal_rows(150, dim), random.normal_rows(7000, dim));
    let values = (0..56_300).flat_map(|_| {
        let (word, context) = (words.row(random.below(150)), contexts.row(random.below(7000)));
        word.iter().zip(context).map(|(word, context)| word + context)
    });
    let (rows, queries) = Rows { dim, values: values.collect() }.hold_out(300);
    let case = Case::new(rows, Metric::L2);
    case.assert_recall(&queries, &[10], &[0.95]);
    let (lean, has_crossed) = (Folder::new(), Arc::new(AtomicBool::new(false)));
    let flag = has_crossed.clone();
    let builder =
        lean.builder(dim).progress(move |step| _ = flag.fetch_or(step.stage == "crossing", Relaxed));
    builder.threads(1).memory(least_budget(&case.model.rows)).build(case.model.rows.vectors()).unwrap();
    assert!(has_crossed.load(Relaxed) && lean.bytes() == case.folder.bytes());
}
