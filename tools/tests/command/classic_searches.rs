//! The searches that `query` and `eval recall` are asked for by name.
//!
//! The codes are given, so that a model can tell what each lookup must find.

use serde_json::Value;

use crate::classic_builds::{DIM, QUERIES, ROWS, base, queries, with_rows};
use crate::files::*;
use crate::sandbox::Sandbox;

fn codes(count: usize, seed: u64) -> Vec<u8> {
    whole_numbers(count, seed).iter().map(|&number| number as u8).collect()
}

/// `given.ann` has given codes of one byte and an exact graph, and `q-codes.npy` has those of the queries.
fn with_given_codes() -> Sandbox {
    let sandbox = with_rows();
    sandbox.write("codes.npy", npy("|u1", &[ROWS, 1], &codes(ROWS, 1)));
    sandbox.write("q-codes.npy", npy("|u1", &[QUERIES, 1], &codes(QUERIES, 2)));
    sandbox.run("build base.npy --codes codes.npy -o given.ann --graph fast --degree 8");
    sandbox
}

/// The code distance and the id of each row, ascending.
fn by_code(code: u8) -> Vec<(u32, usize)> {
    let mut rows = Vec::from_iter(codes(ROWS, 1).iter().map(|own| (own ^ code).count_ones()).zip(0..));
    rows.sort();
    rows
}

fn within(radius: u32, code: u8) -> Vec<usize> {
    by_code(code).iter().filter(|(distance, _)| *distance <= radius).map(|&(_, id)| id).collect()
}

fn ten_nearest(query: &[f32], mut ids: Vec<usize>) -> Vec<usize> {
    let base = base();
    let squared = |id: usize| base[id * DIM..].iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    ids.sort_by_key(|&id| (squared(id) as u32, id));
    ids.into_iter().take(10).collect()
}

fn model(candidates: impl Fn(u8) -> Vec<usize>) -> Vec<Vec<usize>> {
    queries()
        .chunks(DIM)
        .zip(codes(QUERIES, 2))
        .map(|(query, code)| ten_nearest(query, candidates(code)))
        .collect()
}

#[track_caller]
fn found(sandbox: &Sandbox, arguments: &str) -> Vec<Vec<usize>> {
    let id = |hit: &Value| hit["id"].as_u64().unwrap() as usize;
    let ids = |answer: &Value| answer["hits"].as_array().unwrap().iter().map(id).collect();
    sandbox.json_lines(&format!("query {arguments} --json")).iter().map(ids).collect()
}

fn recall_of(answers: &[Vec<usize>]) -> f64 {
    let truths = model(|code| within(8, code));
    let right =
        answers.iter().zip(&truths).flat_map(|(ids, truth)| ids.iter().filter(|id| truth.contains(id)));
    right.count() as f64 / (10 * QUERIES) as f64
}

#[test]
fn lookups_find_what_the_codes_say() {
    let sandbox = with_given_codes();
    let found = |options: &str| found(&sandbox, &format!("given.ann q.npy --codes q-codes.npy {options}"));
    for (options, radius) in
        [("--max-hamming 0", 0), ("--search buckets --max-hamming 1", 1), ("--search buckets", 2)]
    {
        assert_eq!(found(options), model(|code| within(radius, code)), "{options}");
    }
    let best_codes = |code| by_code(code).iter().take(25).map(|&(_, id)| id).collect();
    assert_eq!(found("--search codes --effort 25"), model(best_codes));
}

#[test]
fn a_stored_row_brings_its_given_code_also_after_create_and_add() {
    let sandbox = with_given_codes();
    sandbox.run("create added.ann --dim 8 --given-code-bytes 1 --graph none");
    sandbox.run("add added.ann base.npy --codes codes.npy");
    let expected = ten_nearest(&base()[7 * DIM..8 * DIM], within(1, codes(ROWS, 1)[7]));
    for index in ["given.ann", "added.ann"] {
        assert_eq!(found(&sandbox, &format!("{index} --id 7 --max-hamming 1"))[0], expected);
    }
}

#[test]
fn each_option_of_gnns_sets_its_work() {
    let sandbox = with_given_codes();
    let work = |options: &str| {
        sandbox.run(&format!("query given.ann q.npy --stats stats.json {options}"));
        let stats: Value = serde_json::from_slice(&sandbox.read("stats.json")).unwrap();
        stats["exact_distances"].as_u64().unwrap() as usize
    };
    // One step measures the start and its first neighbours.
    assert_eq!(work("--restarts 1 --steps 1"), QUERIES * (1 + 8));
    assert_eq!(work("--restarts 1 --steps 1 --expand 3"), QUERIES * (1 + 3));
    assert_eq!(work("--search gnns"), work("--restarts 10 --steps 10 --expand 8 --start random"));
    assert!(work("--restarts 2") < work("--restarts 4"));
    assert!(work("--stop-early") < work("--search gnns"));

    let from_codes = "given.ann q.npy --codes q-codes.npy --start hash --restarts 1 --steps 1";
    for (ids, code) in found(&sandbox, from_codes).iter().zip(codes(QUERIES, 2)) {
        assert!(ids.contains(&by_code(code)[0].1), "{ids:?}");
    }
}

#[test]
fn eval_recall_measures_what_query_finds() {
    let sandbox = with_given_codes();
    for (search, setting, list) in [
        ("--codes q-codes.npy --search buckets", "max-hamming", "0,3"),
        ("--codes q-codes.npy --search codes", "effort", "15,40"),
        ("--search gnns --expand 4 --stop-early", "restarts", "1,3"),
    ] {
        let (evaluation, key) = (format!("eval recall given.ann q.npy {search}"), setting.replace('-', "_"));
        let swept = sandbox.json_lines(&format!("{evaluation} --json"));
        let values = Vec::from_iter(swept.iter().filter_map(|point| point[&key].as_u64()));
        assert!(values.len() > 1 && values.is_sorted_by(|a, b| a < b), "{search}: {values:?}");

        let listed = sandbox.json_lines(&format!("{evaluation} --{setting} {list} --json"));
        assert_eq!(Vec::from_iter(listed.iter().map(|point| point[&key].to_string())).join(","), list);
        for point in listed.iter().chain(&swept[..2]) {
            let answers = found(&sandbox, &format!("given.ann q.npy {search} --{setting} {}", point[&key]));
            assert_eq!(point["recall"], recall_of(&answers), "{point}");
            assert!(search.contains(point["search"].as_str().unwrap()), "{point}");
        }
        assert!(sandbox.run(&evaluation).contains(&format!("{setting} {} ", values[1])));
    }
}

#[test]
fn an_option_without_effect_is_wrong_usage() {
    let sandbox = with_given_codes();
    for (options, message) in [
        (
            "--search buckets --restarts 3",
            "--restarts has no effect on --search buckets: it is for --search gnns",
        ),
        ("--search auto --stop-early", "--stop-early has no effect on --search auto"),
        ("--search walk --expand 3", "--expand has no effect on --search walk"),
        ("--search gnns --max-hamming 1", "it is for --search buckets"),
        ("--max-hamming 1 --steps 2", "--steps has no effect on --search buckets"),
        ("--max-hamming 1 --effort 20", "--effort has no effect on --search buckets"),
        ("--start hash --effort 20", "--effort has no effect on --search gnns"),
        ("--restarts 0", "at least 1"),
        ("--start middle", "random, hash"),
        ("--codes q-codes.npy", "the index was not built with --codes"),
    ] {
        sandbox.refuses_usage(&format!("query x.ann q.npy {options}"), message);
        sandbox.refuses_usage(&format!("eval recall x.ann q.npy {options}"), message);
    }
    for (arguments, message) in [
        ("q.npy --search gnns --recall 0.9", "--recall has no effect on --search gnns"),
        ("q.npy --search walk --exact", "--exact has no effect on --search walk"),
        ("--id 3 --codes q-codes.npy", "cannot be used with"),
    ] {
        sandbox.refuses_usage(&format!("query given.ann {arguments}"), message);
    }
}

#[test]
fn a_search_needs_its_parts_and_one_code_for_each_query() {
    let sandbox = with_given_codes();
    sandbox.run("build base.npy -o bare.ann --graph none");
    sandbox.write("wide.npy", npy("|u1", &[QUERIES, 2], &codes(2 * QUERIES, 3)));
    sandbox.write("few.npy", npy("|u1", &[2, 1], &[1, 2]));
    for (arguments, message) in [
        ("x.ann q.npy --search buckets", "needs hash codes"),
        ("bare.ann q.npy --search gnns", "needs a graph"),
        ("bare.ann q.npy --search walk", "needs a graph"),
        ("given.ann q.npy --search codes", "code"),
        ("given.ann q.npy --search codes --codes wide.npy", "have 16 bits, but those of the index have 8"),
        ("given.ann q.npy --search codes --codes few.npy", "few.npy: it holds 2 codes"),
        ("given.ann q.npy --search codes --codes codes.npy", "codes.npy: it holds 300 codes for 20 rows"),
    ] {
        sandbox.refuses(&format!("query {arguments} -o hits.tsv"), message);
        sandbox.refuses(&format!("eval recall {arguments}"), message);
    }
}
