//! `--where`, in every subcommand that has it.

use annfile::{Builder, Column, FieldType, Vectors};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::files::*;
use crate::sandbox::{LARGE_DIM, LARGE_QUERIES, LARGE_ROWS, Sandbox};

fn ids_in(table: &str) -> Vec<&str> {
    table.lines().skip(1).map(|line| line.split('\t').nth(2).unwrap()).collect()
}

#[test]
fn query_finds_only_matching_rows() {
    let sandbox = Sandbox::with_papers();
    for (filter, expected) in [
        ("year >= 2020", &["p-2", "p-1"][..]),
        ("NOT year >= 2020", &["\\-p"]),
        ("-50 < year AND 'b' IN tags AND NOT open", &["p-1"]),
        ("title IS NULL OR title = ''", &["\\-p", "7"]),
        ("id LIKE 'p-%' AND seen > '2024-03-01'", &["p-1"]),
    ] {
        assert_eq!(ids_in(&sandbox.run_with("query x.ann q.npy --where", filter)), expected, "{filter}");
    }
    assert_eq!(ids_in(&sandbox.run("query x.ann --id 7 -k 1 --where open --stats stats.json")), ["p-2"]);
    assert_eq!(serde_json::from_slice::<Value>(&sandbox.read("stats.json")).unwrap()["matching_rows"], 1);
    let outcome = sandbox.command("query x.ann q.npy --where year=1 --json").assert().success();
    outcome.stdout("{\"query\":0,\"hits\":[]}\n").stderr("note: no row matches the filter\n");
}

#[test]
fn an_error_points_at_its_place_and_changes_nothing() {
    let sandbox = Sandbox::with_papers();
    for command in
        ["query x.ann q.npy -o out", "delete x.ann", "export x.ann -o out.jsonl", "eval recall x.ann q.npy"]
    {
        for (filter, message) in [
            (
                "open OR yaer > 1",
                "there is no field \"yaer\"; did you mean \"year\"?\n  open OR yaer > 1\n          ^^^^\n",
            ),
            ("year >\n", "expected a field or a value\n  year > \n         ^\n"),
            ("", "expected a field or a value\n"),
        ] {
            let mut command = sandbox.command_with(&format!("{command} --where"), filter);
            sandbox.fails(&mut command, 1, &format!("error: bad filter: {message}"));
        }
    }
}

#[test]
fn delete_says_how_many_rows_matched() {
    let sandbox = Sandbox::with_papers();
    assert_eq!(
        sandbox.says("delete x.ann --where year>2000"),
        "deleted 2 rows from x.ann; it now has 2 rows\n"
    );
    assert_eq!(
        sandbox.says("delete x.ann --where year>2000"),
        "deleted 0 rows from x.ann; it now has 2 rows\n"
    );
    assert_eq!(ids_in(&sandbox.run("query x.ann q.npy")), ["\\-p", "7"]);
    for others in ["7", "--ids q.npy", "--ignore-missing"] {
        sandbox.fails(
            &mut sandbox.command(&format!("delete x.ann --where true {others}")),
            2,
            "cannot be used with",
        );
    }
}

#[test]
fn export_writes_the_matching_rows_in_id_order() {
    let sandbox = Sandbox::with_papers();
    let matching = &sandbox.whole_rows("x.ann")[2..];
    for name in ["out.jsonl", "out.parquet"] {
        assert_eq!(
            sandbox.says(&format!("export x.ann --where year>0 -o {name}")),
            format!("exported 2 rows to {name}\n")
        );
        sandbox.run(&format!("build {name} -o y.ann --force"));
        assert_eq!(sandbox.whole_rows("y.ann"), matching);
    }
    sandbox.run("export x.ann --where year>0 -o out.fbin --ids ids.txt");
    assert_eq!(sandbox.read("out.fbin"), bin(2, 2, &encode(&[3.0, 0.0, 0.0, 0.0], f32::to_le_bytes)));
    assert_eq!(sandbox.read("ids.txt"), b"p-1\np-2\n");
}

#[test]
fn a_filter_that_excludes_the_neighbourhood_keeps_k_and_the_recall() {
    const CLUSTERS: usize = 10;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut points = |count: usize, clusters: usize| -> Vec<f32> {
        let offset = |place: usize| if place % LARGE_DIM == place / LARGE_DIM % clusters { 3.0 } else { 0.0 };
        (0..count * LARGE_DIM).map(|place| offset(place) + random.random::<f32>()).collect()
    };
    let (sandbox, base) = (Sandbox::new(), points(LARGE_ROWS, CLUSTERS));
    sandbox.write("q.npy", npy_f32(&points(LARGE_QUERIES, 1), LARGE_DIM));
    let clusters =
        [Column::new("cluster", FieldType::Integer, (0..LARGE_ROWS).map(|row| (row % CLUSTERS) as i64))];
    let rows = Vectors::new(&base, LARGE_DIM).unwrap().with_fields(&clusters);
    Builder::new(sandbox.path("x.ann"), LARGE_DIM).build(rows).unwrap();

    let table = sandbox.run("query x.ann q.npy --where cluster!=0");
    assert_eq!(ids_in(&table).len(), 10 * LARGE_QUERIES);
    assert!(!table.contains("\t0\n"));
    let exact = sandbox.run("query x.ann q.npy --where cluster!=0 --exact");
    let (found, truth) = (ids_in(&table), ids_in(&exact));
    let of_queries = found.chunks(10).zip(truth.chunks(10));
    let right: usize =
        of_queries.map(|(found, truth)| found.iter().filter(|id| truth.contains(id)).count()).sum();
    let recall = right as f64 / found.len() as f64;
    assert!(recall >= 0.93, "{recall}");
    let measured = sandbox.json_lines("eval recall x.ann q.npy --where cluster!=0 --json");
    assert_eq!(measured.iter().find(|it| it["asked_recall"] == 0.95).unwrap()["recall"], recall);

    assert_eq!(ids_in(&sandbox.run("query x.ann q.npy --where id<2")).len(), 2 * LARGE_QUERIES);
    assert_eq!(sandbox.json_lines("eval recall x.ann q.npy --where id<2 --json")[0]["k"], 2);
    sandbox.refuses("eval recall x.ann q.npy --where cluster<0", "no row matches the filter");
}
