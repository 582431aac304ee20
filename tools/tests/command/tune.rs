//! `tune`.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::files::*;
use crate::sandbox::{LARGE_ROWS, Sandbox};

const DIM: usize = 32;

#[test]
fn tuning_restores_the_recall_of_queries_that_do_not_resemble_the_rows() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut noise = |count: usize| (0..count * DIM).map(|_| random.random::<f32>() - 0.5).collect::<Vec<_>>();
    // The rows lie in tight clusters, and the queries anywhere between those.
    let (centres, offsets) = (noise(LARGE_ROWS / 40), noise(LARGE_ROWS));
    let base: Vec<f32> =
        centres.iter().cycle().zip(offsets).map(|(centre, offset)| centre + 0.3 * offset).collect();
    let sandbox = Sandbox::with_index(&base, &noise(300), DIM);
    sandbox.write("typical.npy", npy_f32(&noise(300), DIM));
    let hits = |options: &str| {
        sandbox.run(&format!("query x.ann q.npy -o hits.npy {options}"));
        read_id_matrix(&sandbox.read("hits.npy")).1
    };
    let truth = hits("--exact");
    let recall = || {
        let found = hits("--recall 0.95");
        let right =
            found.iter().enumerate().filter(|&(place, id)| truth[place / 10 * 10..][..10].contains(id));
        right.count() as f64 / truth.len() as f64
    };
    let untuned = recall();
    assert!(untuned < 0.9, "{untuned}");

    let said = sandbox.says("tune x.ann typical.npy");
    assert!(said.starts_with("tuned x.ann on 300 queries; a search for 10 hits now takes:\n"), "{said}");
    let ratio = annfile::Index::open(sandbox.path("x.ann")).unwrap().tuned_effort_ratio(10, 0.95).unwrap();
    assert!(ratio > 1.0 && said.contains(&format!("at recall 0.95, {ratio:.2} times")), "{said}");
    assert_eq!(sandbox.info("x.ann")["tuned"], true);
    assert!(recall() >= 0.94, "{}", recall());
    sandbox.run("fsck x.ann");

    assert_eq!(sandbox.says("tune x.ann --reset"), "x.ann has its own calibration again\n");
    assert_eq!((recall(), &sandbox.info("x.ann")["tuned"]), (untuned, &false.into()));
}

#[test]
fn what_cannot_be_tuned_is_left_as_it_is() {
    let sandbox = Sandbox::with_triangles();
    let (before, mut queries) = (sandbox.read("x.ann"), whole_numbers(200, 1));
    sandbox.write("many.npy", npy_f32(&queries, 2));
    assert!(sandbox.says("tune x.ann many.npy").contains("so small that every search is exact"));
    assert_eq!(sandbox.says("tune x.ann --reset"), "x.ann was not tuned\n");
    assert!(sandbox.read("x.ann") == before);

    sandbox.refuses("tune x.ann q.npy", "at least 100 queries, and there are 1");
    queries[141] = f32::NAN;
    sandbox.write("many.npy", npy_f32(&queries, 2));
    sandbox.refuses("tune x.ann many.npy", "many.npy: row 70, column 1");
    sandbox.fails(&mut sandbox.command("tune x.ann q.npy --reset"), 2, "cannot be used with");
}
