//! Every metric, element type and size of matrix.

use crate::case::{Case, Folder, always_indexed};
use crate::data::{ELEMENTS, Random};
use crate::model::{METRICS, Model};
use annfile::{Element, Index, MAX_DIM, Metric, Quality, Vectors};

#[test]
fn every_metric_with_every_element_type() {
    for element in ELEMENTS {
        let (rows, queries) = Random::new(30).embeddings(3400, 40, 12).fitted_to(element).hold_out(400);
        let query_bytes = queries.bytes(element);
        for metric in METRICS {
            let case = Case::build(Model::new(rows.clone(), metric), element, |builder| builder);
            let index = &case.index;
            assert_eq!(
                (index.len(), index.dim(), index.metric(), index.element()),
                (3000, 40, metric, element)
            );
            case.assert_exact(&queries.select(0..12), 10);
            case.assert_recall(&queries, &[10], &[0.95]);
            let typed = index.search_batch(Vectors::from_bytes(&query_bytes, element, 40).unwrap());
            assert_eq!(typed.run().unwrap(), case.walk(&queries, 10, Quality::default()));
        }
    }
}

fn assert_dimension_works(dim: usize, rows: usize, queries: usize) {
    let (rows, queries) = Random::new(dim as u64).embeddings(rows + queries, dim, 6).hold_out(queries);
    for metric in METRICS {
        let scanned = Case::new(rows.select(0..30), metric);
        assert!(!scanned.is_indexed());
        scanned.assert_exact(&queries.select(0..9), 10);
        let model = Model::new(rows.clone(), metric);
        let indexed = Case::build(model, Element::F32, |builder| builder.thresholds(always_indexed()));
        indexed.assert_exact(&queries.select(0..9), 10);
        indexed.assert_recall(&queries, &[10], &[0.95]);
    }
}

#[test]
fn dimension_1() {
    assert_dimension_works(1, 3000, 300);
}

#[test]
fn dimension_2() {
    assert_dimension_works(2, 3000, 300);
}

#[test]
fn dimensions_beside_the_width_of_a_register() {
    [15, 17, 65, 300].into_iter().for_each(|dim| assert_dimension_works(dim, 2500, 300));
}

#[test]
fn dimension_4096_with_fewer_rows() {
    assert_dimension_works(4096, 500, 80);
}

#[test]
fn dimension_16384_with_fewer_rows() {
    assert_dimension_works(16_384, 300, 40);
}

#[test]
fn the_largest_dimension() {
    let (rows, queries) = Random::new(31).embeddings(7, MAX_DIM, 4).hold_out(2);
    Case::new(rows, Metric::L2).assert_exact(&queries, 10);
}

#[test]
fn fewer_rows_than_k() {
    let (rows, queries) = Random::new(32).normal_rows(13, 5).hold_out(10);
    for count in [1, 3] {
        let case = Case::new(rows.select(0..count), Metric::L2);
        case.assert_exact(&queries, 10);
        assert_eq!(case.search(&queries, usize::MAX, Quality::default())[0].len(), count);
    }
}

#[test]
fn no_rows() {
    let (folder, queries) = (Folder::new(), Random::new(33).normal_rows(10, 5));
    folder.builder(5).start().unwrap().finish().unwrap();
    let index = Index::open(folder.file()).unwrap();
    assert_eq!((index.len(), index.is_empty(), index.dim(), index.get(0).unwrap()), (0, true, 5, None));
    assert_eq!(index.search(queries.row(0)).run().unwrap(), []);
    let answers = index.search_batch(queries.vectors()).run().unwrap();
    assert_eq!(answers.iter().map(<[_]>::len).collect::<Vec<_>>(), [0; 10]);
}

#[test]
fn the_smallest_indexed_segments() {
    for count in [64, 65, 159, 160, 161] {
        let (rows, queries) = Random::new(34).normal_rows(count + 10, 5).hold_out(10);
        let model = Model::new(rows, Metric::L2);
        let case = Case::build(model, Element::F32, |builder| builder.thresholds(always_indexed()));
        assert!(case.is_indexed());
        for k in [1, 10, 100, 1000] {
            case.search(&queries, k, Quality::default());
        }
    }
}
