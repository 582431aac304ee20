//! Building and searching at each instruction set that this CPU has.

use crate::case::{Case, Folder};
use crate::child::{assert_passes_in, is_child, test_binary};
use crate::data::Random;
use crate::model::{METRICS, Model};
use annfile::{Builder, Element, ErrorKind, Index, Metric, kernel_level, kernel_levels};
use std::io::Write;
use std::process::Command;

const LEVEL: &str = "ANNFILE_KERNELS";
/// A file that the parent built, at its own level.
const PARENT_FILE: &str = "ANNFILE_TEST_FILE";

#[test]
fn every_level_builds_and_searches() {
    let (rows, queries) = Random::new(100).embeddings(2500, 130, 16).hold_out(300);
    let mut shared = Case::new(rows.clone(), Metric::L2);
    if !is_child() {
        for level in kernel_levels() {
            assert_passes_in(
                Command::new(test_binary()).env(LEVEL, level).env(PARENT_FILE, shared.folder.file()),
            );
        }
        let mut missing = vec!["avx512", "avx2", "neon"];
        missing.retain(|level| !kernel_levels().contains(level));
        // The harness would swallow `eprintln!` in a test that passes.
        let note = format!("kernel levels not run, as this CPU lacks them: {}\n", missing.join(", "));
        return std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    assert_eq!(kernel_level().unwrap(), std::env::var(LEVEL).unwrap());
    shared.assert_recall(&queries, &[10], &[0.95]);
    shared.index = Index::open(std::env::var_os(PARENT_FILE).unwrap()).unwrap();
    shared.assert_recall(&queries, &[10], &[0.95]);
    for (metric, element) in METRICS.into_iter().zip([Element::U8, Element::F16, Element::I8]) {
        let (model, queries) = (Model::new(rows.fitted_to(element), metric), queries.fitted_to(element));
        let case = Case::build(model, element, |builder: Builder| builder.code_bytes(128));
        case.assert_exact(&queries.select(0..10), 10);
        case.assert_recall(&queries, &[10], &[0.95]);
    }
}

/// Scoring, the pool, the set of seen rows and the prefetcher. It starts no process, and so runs under an emulator.
#[test]
fn a_walk_ranks_well_at_the_selected_level() {
    let (rows, queries) = Random::new(5).embeddings(2100, 70, 16).hold_out(100);
    for code_bytes in [64, 192] {
        let model = Model::new(rows.clone(), Metric::L2);
        let case = Case::build(model, Element::F32, |builder: Builder| builder.code_bytes(code_bytes));
        case.assert_recall(&queries, &[10], &[0.95]);
        // With wrong estimates, reranking would go on through all candidates.
        let answers = case.index.search_batch(queries.vectors()).effort(40).run().unwrap();
        let work = answers.work();
        assert!(work.codes_scored > 0 && work.exact_distances < 100 * 30, "{work:?}");
        let exact = case.search(&queries, 10, annfile::Quality::Exact);
        let pairs = answers.iter().zip(exact.iter());
        let found = pairs
            .flat_map(|(hits, exact)| hits.iter().filter(|hit| hit.distance <= exact[9].distance))
            .count();
        assert!(found >= 980, "{found} of 1000");
    }
}

#[test]
fn an_unknown_level_is_refused() {
    if !is_child() {
        return assert_passes_in(Command::new(test_binary()).env(LEVEL, "abacus"));
    }
    let error = Folder::new().builder(4).start().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(["abacus", "portable"].iter().all(|word| error.to_string().contains(word)), "{error}");
}
