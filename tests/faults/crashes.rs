//! Random runs on the simulated disk.

use crate::simulation::dice::Dice;
use crate::simulation::disk::SyncKind;
use crate::simulation::{Checked, STEP_BYTES, Tally, run_script};
use std::thread::Builder;

const STEPS: usize = 40;
/// So many runs go on at once.
const ROUND: u64 = 4;

/// What all runs together must have met.
const EVENTS: [&str; 26] = [
    "build",
    "commit",
    "abandon",
    "upkeep",
    "compact",
    "merge",
    "merges by upkeep",
    "rewrites by upkeep",
    "indexed segments",
    "graph walks",
    "deleted bitmap",
    "deleted list",
    "id text",
    "fields",
    "hash codes",
    "postings",
    "failed writes",
    "failed syncs",
    "failed upkeeps",
    "full disks",
    "killed writers",
    "uncertain commits",
    "torn slots",
    "leftovers",
    "reboots",
    "salvaged images",
];

fn run(seed: u64, ignored: Option<SyncKind>) -> Checked<Tally> {
    run_script(&Dice::new(seed).bytes((1 + STEPS) * STEP_BYTES), ignored)
}

/// `ANNFILE_SEED` sets the first seed.
fn survive(crash_points: usize) {
    let mut first = std::env::var("ANNFILE_SEED").map_or(0, |seed| seed.parse().expect("a number"));
    let mut tally = Tally::default();
    while tally.get("crash points") < crash_points {
        // A panic prints the name of its thread.
        let start =
            |seed| Builder::new().name(format!("seed {seed}")).spawn(move || run(seed, None).unwrap());
        let round: Vec<_> = (first..first + ROUND).map(|seed| start(seed).unwrap()).collect();
        round.into_iter().for_each(|thread| tally.add(thread.join().expect("a run has failed")));
        first += ROUND;
    }
    println!("up to seed {first}: {tally:#?}");
    tally.assert_met(&EVENTS);
}

/// The runs that pass on a sound disk must fail on one that skips these syncs.
fn assert_missed(kind: SyncKind) {
    let found = (0..400).find_map(|seed| Some((seed, run(seed, Some(kind)).err()?.to_string())));
    let (seed, failure) = found.unwrap_or_else(|| panic!("no run misses the syncs of kind {kind:?}"));
    println!("without {kind:?} syncs, seed {seed}: {failure}");
    assert!(failure.contains("after power cut"), "it fails for another reason");
}

#[test]
fn no_crash_loses_a_commit_or_leaves_a_state_in_between() {
    survive(6_000);
}

#[test]
fn the_check_fails_when_a_sync_is_removed() {
    [SyncKind::Data, SyncKind::Slot, SyncKind::NewFile, SyncKind::Folder].into_iter().for_each(assert_missed);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_crash_points() {
    survive(100_000);
}

#[test]
#[ignore = "these syncs matter only after two faults in a row, which takes many runs"]
fn the_check_fails_when_a_sync_of_recovery_is_removed() {
    [SyncKind::Repair, SyncKind::FolderAgain].into_iter().for_each(assert_missed);
}
