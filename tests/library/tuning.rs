//! Tuning makes the asked recall hold for queries that do not resemble the rows.

use crate::bad_input::assert_invalid;
use crate::case::{Case, Folder};
use crate::data::{Random, Rows};
use crate::ledger::Ledger;
use crate::model::Model;
use annfile::{Element, Metric, Quality, Store};

const DIM: usize = 48;
const ASKED: f64 = 0.9;

fn delivered(case: &Case, queries: &Rows) -> f64 {
    let answers = case.walk(queries, 10, Quality::Recall(ASKED));
    let recall = case.recall_of(queries, &answers, &case.model.truth(queries, 10), 10);
    println!("recall {recall:.4} on {} rows, {:?}", case.index.len(), answers.work());
    recall
}

#[test]
fn tuning_lifts_the_recall_of_strange_queries_for_good() {
    let mut random = Random::new(320);
    // The rows lie in clusters, and the queries between them.
    let centres = random.normal_rows(200, DIM);
    let (samples, queries) = random.normal_rows(800, DIM).hold_out(400);
    let mut ledger = Ledger::new(DIM);
    ledger.commit(|entry| _ = entry.add(&random.around(&centres, 10_000, 0.3)));
    let untuned = delivered(ledger.check(), &queries);
    assert!(untuned < ASKED - 0.03 && !ledger.case.index.is_tuned());

    let tuned = ledger.writer.tune(samples.vectors()).unwrap();
    assert!(tuned.queries == 400 && tuned.index.tuned_effort_ratio(10, ASKED).unwrap() > 1.0);
    assert!((ASKED - 0.01..0.99).contains(&delivered(ledger.check(), &queries)));

    let mut forgetful = ledger.copy();
    assert!(!forgetful.writer.forget_tuning().unwrap().is_tuned());
    assert_eq!(delivered(forgetful.check(), &queries), untuned);

    ledger.commit(|entry| {
        entry.add(&random.around(&centres, 5000, 0.3));
        entry.delete((0..10_000).step_by(20));
    });
    assert!(delivered(ledger.check(), &queries) >= ASKED - 0.01);
    assert!(ledger.writer.compact().unwrap().is_tuned());
    assert!(delivered(ledger.check(), &queries) >= ASKED - 0.01);
    assert_eq!(annfile::fsck(ledger.case.folder.file()).unwrap().problems, []);
}

#[test]
fn refused_or_needless_tuning_commits_nothing() {
    let (folder, rows) = (Folder::new(), Random::new(321).normal_rows(100, 4));
    let (writer, before) = (folder.builder(4).build(rows.vectors()).unwrap().writer(), folder.bytes());
    assert_invalid(writer.tune(rows.select(0..99).vectors()), "at least 100 queries, and there are 99");
    assert_invalid(writer.tune(Rows { dim: 2, ..rows.clone() }.vectors()), "dimension 2");
    let spoilt = rows.map(|row, column, value| if (row, column) == (70, 1) { f32::NAN } else { value });
    assert_invalid(writer.tune(spoilt.vectors()), "row 70 has NaN or infinity in column 1");
    // Every search of so few rows is exact.
    let tuned = writer.tune(rows.vectors()).unwrap();
    assert!(tuned.queries == 0 && !tuned.index.is_tuned() && !writer.forget_tuning().unwrap().is_tuned());
    assert!(folder.bytes() == before);
}

#[test]
fn the_tuning_of_a_small_file_lets_a_grown_one_walk_for_any_k() {
    let (rows, queries) = Random::new(322).embeddings(12_400, 128, 10).hold_out(400);
    let folder = Folder::new();
    let writer = folder.builder(128).build(rows.select(0..1500).vectors()).unwrap().writer();
    assert_eq!(writer.tune(queries.vectors()).unwrap().queries, 400);
    let mut transaction = writer.begin().unwrap();
    transaction.add(rows.select(1500..12_000).vectors()).unwrap();
    transaction.commit().unwrap();
    let model = Model::new(rows, Metric::L2);
    let case = Case { index: writer.compact().unwrap(), stored: model.clone(), model, folder };
    case.assert_recall(&queries, &[10, 100], &[0.95]);
}

#[test]
fn tuning_keeps_the_allowance_for_rounded_vectors() {
    let (rows, queries) = Random::new(323).normal_rows(13_000, 32).hold_out(1000);
    // One wide column makes the rounding coarse for the others.
    let [rows, queries] =
        [rows, queries].map(|rows| rows.map(|_, column, value| if column == 0 { 45.0 } else { value }));
    let [exact, rounded] = [Store::Exact, Store::I8].map(|store| {
        let mut case =
            Case::build(Model::new(rows.clone(), Metric::L2), Element::F32, |builder| builder.store(store));
        case.index = case.index.writer().tune(queries.vectors()).unwrap().index;
        assert!(delivered(&case, &queries) >= ASKED - 0.01);
        case.index.tuned_effort_ratio(10, ASKED).unwrap()
    });
    println!("ratios {exact} and {rounded}");
    assert!((0.85..1.15).contains(&(rounded / exact)));
}
