//! Chosen faults on the simulated disk, among them those that have broken other indexes.

use crate::simulation::dice::Dice;
use crate::simulation::disk::{Fault, Image, SimulatedDisk, listing};
use crate::simulation::step::{Batch, Edit, Step, low_thresholds};
use crate::simulation::{FILE_NAME, Simulation};
use annfile::{Builder, Error, IdKind, Index, Thresholds, Vectors, Writer};
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

const FAULTS: [fn(usize) -> Fault; 3] = [Fault::FailOnce, Fault::FailFrom, Fault::KillAt];

fn rows(ids: Range<u64>) -> Batch {
    Batch::new(ids.clone(), IdKind::Number, &mut Dice::new(ids.start))
}

fn add(ids: Range<u64>) -> Step {
    Step::Commit { edits: vec![Edit::Add(rows(ids))], defer_upkeep: true }
}

fn built(ids: Range<u64>) -> Simulation {
    let mut simulation = Simulation::new(low_thresholds());
    simulation.take(&Step::Build(rows(ids)), None).unwrap();
    simulation
}

fn ids_in(path: &Path) -> Vec<u64> {
    Index::open(path).unwrap().ids().map(|id| id.unwrap().number().unwrap()).collect()
}

#[test]
fn add_crash_reopen_and_compact_keeps_every_acknowledged_row() {
    let mut simulation = built(0..70);
    simulation.take(&add(70..80), None).unwrap();
    simulation.take(&add(80..90), None).unwrap();
    let mut outcomes = BTreeSet::new();
    for crash in simulation.crashes.clone() {
        simulation.reboot(crash);
        simulation.take(&Step::Compact, None).unwrap();
        outcomes.insert(ids_in(&simulation.site.path));
    }
    assert_eq!(outcomes, [(0..80).collect(), (0..90).collect()].into());
}

#[test]
fn losing_unsynced_growth_but_no_later_write_leaves_the_acknowledged_commit() {
    let mut simulation = built(0..70);
    simulation.disk.machine().power_cut = |platter, _| platter.without_growth();
    for (acknowledged, next) in [(70, 71), (71, 150), (150, 400)] {
        simulation.take(&add(acknowledged..next), None).unwrap();
        let counts = simulation.crashes.iter().map(|(_, state)| state.as_ref().unwrap().rows.len() as u64);
        let mut counts: Vec<u64> = counts.collect();
        counts.dedup();
        assert_eq!(counts, [acknowledged, next]);
    }
}

#[test]
fn each_operation_of_each_call_may_fail_once_or_for_good_or_be_the_last() {
    let mut simulation = built(0..20);
    simulation.take(&add(20..21), None).unwrap();
    let start = simulation.crashes.pop().unwrap();
    let commit = |edit| Step::Commit { edits: vec![edit], defer_upkeep: false };
    let steps = [
        Step::Build(rows(0..5)),
        commit(Edit::Add(rows(21..64))),
        commit(Edit::SetMetadata(vec![7; 40_000])),
        Step::Compact,
        Step::Merge(rows(30..35)),
    ];
    // A retry that finds nothing left to do still promises that what it found is durable.
    let sequels = [Step::Commit { edits: Vec::new(), defer_upkeep: true }, commit(Edit::Upsert(rows(0..2)))];
    for (step, fault) in steps.iter().flat_map(|step| FAULTS.map(|fault| (step, fault))) {
        for at in 0.. {
            println!("{} with {:?}", step.name(), fault(at));
            let faults = simulation.tally.get("steps with a fault");
            simulation.reboot(start.clone());
            simulation.take(step, Some(fault(at))).unwrap();
            if simulation.tally.get("steps with a fault") == faults {
                break;
            }
            sequels.iter().for_each(|sequel| simulation.take(sequel, None).unwrap());
        }
    }
    simulation.tally.assert_met(&["merges by upkeep", "rewrites by upkeep", "failed truncations"]);
    simulation.tally.assert_met(&["failed links", "failed renames", "failed folder syncs"]);
}

#[test]
fn upkeep_after_the_repair_of_a_slot_keeps_the_commit_between_them() {
    let mut simulation = built(0..20);
    simulation.take(&add(20..21), None).unwrap();
    let (mut image, state) = simulation.crashes.pop().unwrap();
    image.get_mut(Path::new(FILE_NAME)).unwrap()[8192..][..28].fill(0);
    simulation.reboot((image, state));
    simulation
        .take(&Step::Commit { edits: vec![Edit::Add(rows(21..64))], defer_upkeep: false }, None)
        .unwrap();
    simulation.tally.assert_met(&["merges by upkeep"]);
}

/// Enough for the vectors and the ids to go to scratch files, under the least budget.
const MANY_ROWS: usize = 300_000;
const LEAST_BUDGET: u64 = 32 << 20;

#[test]
fn a_full_disk_gives_a_clear_error_and_leaves_the_old_state_and_no_scratch_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, disk) = (folder.path().join(FILE_NAME), SimulatedDisk::boot(folder.path(), &Image::new(), 0));
    disk.machine().takes_images = false;
    let thresholds = Thresholds { least_indexed_rows: usize::MAX, ..Thresholds::default() };
    let values: Vec<f32> = (0..2 * MANY_ROWS).map(|at| at as f32 + 0.5).collect();
    let vectors = Vectors::new(&values, 2).unwrap();
    let builder = Builder::new(&path, 2).thresholds(thresholds).memory(LEAST_BUDGET).disk(disk.clone());
    let writer = || Writer::new(&path).thresholds(thresholds).memory(LEAST_BUDGET).disk(disk.clone());
    let build = || builder.clone().overwrite(true).build(vectors);
    let add = || {
        let mut transaction = writer().defer_upkeep(true).begin()?;
        transaction.add(vectors)?;
        Ok(transaction.commit()?.index)
    };
    let calls: [(&dyn Fn() -> annfile::Result<Index>, usize); 4] =
        [(&build, 1), (&build, 1), (&add, 2), (&|| writer().compact(), 2)];

    for (call, batches) in calls {
        let (old, mut failures) = (std::fs::read(&path).ok(), BTreeSet::new());
        for room in (0..).step_by(batches * 1_700_000) {
            let (result, record) = disk.during(Some(Fault::FullAfter(room)), call);
            let Err(error) = result else { break };
            let Error::Io { cause, action, .. } = &error else { panic!("{error:?}") };
            assert_eq!(cause.kind(), std::io::ErrorKind::StorageFull);
            assert!(error.to_string().contains(folder.path().to_str().unwrap()), "{error}");
            assert!(std::fs::read(&path).ok() == old, "the file has changed: {error}");
            assert_eq!(listing(folder.path()).len(), usize::from(old.is_some()));
            assert_eq!(open_unnamed_files(folder.path(), &path), 0, "{error}");
            assert!(!record.failed.is_empty());
            failures.insert(*action);
        }
        assert_eq!(failures, ["make scratch space in", "write", "write a scratch file in"].into());
        assert_eq!(Index::open(&path).unwrap().len(), (batches * MANY_ROWS) as u64);
    }
}

/// Such files take room until they are closed. Only Linux lists them.
fn open_unnamed_files(folder: &Path, index: &Path) -> usize {
    let descriptors = Path::new("/proc/self/fd").read_dir().into_iter().flatten().flatten();
    // The simulated disk keeps the index open, under the name that it had at first.
    let is_index = |path: &Path| same_file::is_same_file(path, index).unwrap_or(false);
    let others = descriptors.map(|entry| entry.path()).filter(|path| !is_index(path));
    others.filter(|path| path.read_link().is_ok_and(|target| target.starts_with(folder))).count()
}
