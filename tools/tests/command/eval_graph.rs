//! `eval graph`: its figures against a count of pairs, its lists and its plot.

use annfile::Index;

use crate::classic_builds::{DIM, ROWS, base, with_rows};
use crate::plots::Picture;

#[test]
fn recall_and_scan_rate_are_those_of_the_pairs_with_near_codes() {
    let (sandbox, base) = (with_rows(), base());
    let options = "--graph aknn --projection lsh --bits 6 --max-hamming 1 --degree 5 --metric l1 --seed 3";
    sandbox.run(&format!("build base.npy -o y.ann {options}"));
    let index = Index::open(sandbox.path("y.ann")).unwrap();
    let codes = Vec::from_iter(index.codes().unwrap().map(|code| code.unwrap().1[0]));
    let rows = Vec::from_iter(base.chunks(DIM));
    let (mut scanned, mut found) = (0, 0);
    for (id, row) in rows.iter().enumerate() {
        let distance =
            |other: usize| row.iter().zip(rows[other]).map(|(a, b)| (a - b).abs() as u32).sum::<u32>();
        let is_near = |&&other: &&usize| (codes[id] ^ codes[other]).count_ones() <= 1;
        let mut others = Vec::from_iter((0..ROWS).filter(|&other| other != id));
        others.sort_by_key(|&other| distance(other));
        // A row that ties with the fifth counts.
        let is_true = |&&other: &&usize| distance(other) <= distance(others[4]);
        scanned += others.iter().filter(is_near).count();
        found += others.iter().filter(is_true).filter(is_near).take(5).count();
    }
    let score = &sandbox.json_lines(&format!("eval graph base.npy {options} --json"))[0];
    for (key, count, all) in [("scan_rate", scanned, ROWS * (ROWS - 1)), ("recall", found, ROWS * 5)] {
        assert!((score[key].as_f64().unwrap() - count as f64 / all as f64).abs() < 1e-9, "{count}: {score}");
    }
    assert!(score["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn lists_give_every_combination_and_a_curve_along_the_radius() {
    let sandbox = with_rows();
    let options = "--graph naive,fast,aknn --projection lsh,pcah --bits 4 --max-hamming 0,4 --rounds 1,3";
    let table = sandbox.run(&format!("eval graph base.npy {options} --plot plot.svg"));
    let lines = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    assert_eq!(lines.len(), 1 + 2 + 8);
    assert_eq!(lines[1][..7], ["naive", "-", "-", "-", "-", "1.0000", "1.0000"]);
    assert_eq!(lines[2][..7], ["fast", "-", "-", "-", "-", "1.0000", "1.0000"]);
    assert_eq!(lines[10][..7], ["aknn", "pcah", "4", "4", "3", "1.0000", "1.0000"]);
    assert!(lines[3][..5] == ["aknn", "lsh", "4", "0", "1"] && lines[3][5] < lines[4][5], "{table}");
    let picture = Picture::read(&sandbox);
    assert_eq!(["scan rate", "fast", "lsh, rounds 1", "pcah, rounds 3"].map(|it| picture.count(it)), [1; 4]);

    sandbox.write("saved.jsonl", sandbox.run("eval graph base.npy --graph aknn --max-hamming 0,1,2 --json"));
    sandbox.run("eval plot saved.jsonl -o plot.svg");
    let picture = Picture::read(&sandbox);
    assert_eq!((picture.count("scan rate"), picture.count("saved"), picture.curves()[0].1.len()), (1, 1, 3));
}

#[test]
fn nonsense_in_any_combination_is_wrong_usage() {
    let sandbox = with_rows();
    for (options, message) in [
        ("--graph small-world", "naive, fast and aknn"),
        ("--graph fast --bits 4", "are for --graph aknn"),
        ("--graph fast,aknn --bits 4,9", "only 8 dimensions"),
        ("--graph aknn --projection ssh", "label"),
        ("--graph fast --degree 256", "from 1 to 255"),
    ] {
        sandbox.refuses_usage(&format!("eval graph base.npy {options} --plot plot.svg"), message);
    }
}
