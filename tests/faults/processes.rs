//! Real processes on the real disk: writers that are killed while others read, and writers that contend.

use crate::children::{Child, report, role, wait_for_dismissal};
use crate::simulation::dice::Dice;
use crate::simulation::inspect::{State, check_no_leftovers, find_state};
use crate::simulation::model::{DIM, Model, columns, vector};
use crate::simulation::step::{Site, Step};
use crate::simulation::{FILE_NAME, Tally};
use annfile::{Index, Vectors};
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const HISTORY_STEPS: usize = 60;
const VICTIMS: [&str; 3] = ["commit", "compact", "build"];

fn site(path: impl AsRef<Path>) -> Site {
    Site { disk: None, ..Site::unsynced(path.as_ref()) }
}

fn assert_sound(path: &Path) {
    let report = annfile::fsck(path).unwrap();
    assert!(report.is_ok(), "{:?}", report.problems);
}

/// The steps that one file goes through, each with the state after it. Every process derives them from the seed.
fn history(seed: u64) -> Vec<(Step, Arc<Model>)> {
    let (mut dice, mut history) = (Dice::new(seed), Vec::<(Step, Arc<Model>)>::new());
    for number in 0..HISTORY_STEPS {
        let before = history.last().map(|(_, model)| &**model);
        let step = match number % 10 {
            0 => Step::plan_build(&mut dice),
            6 => Step::Compact,
            _ => Step::plan(before, &mut dice),
        };
        let after = Arc::new(step.outcome(before));
        history.push((step, after));
    }
    history
}

/// Reports each step's number before it, and again after it with the microseconds that it took.
fn write(site: &Site, seed: u64, steps: std::ops::RangeInclusive<usize>) {
    let (history, writer) = (history(seed), site.writer());
    for number in steps {
        report(&[number as u64]);
        let start = Instant::now();
        history[number].0.run(site, &writer).unwrap().upkeep.unwrap();
        report(&[number as u64, start.elapsed().as_micros() as u64]);
    }
    wait_for_dismissal();
}

/// Every snapshot must be a state of the history, no earlier than the one before, and must stay as it is.
fn read(path: &Path, seed: u64) {
    let (history, mut index) = (history(seed), Index::open(path).unwrap());
    let (dismissal, mut at, mut snapshots) = (std::thread::spawn(wait_for_dismissal), 0, 0);
    report(&[]);
    loop {
        let found = (at..history.len()).find(|&number| history[number].1.matches(&index).unwrap());
        at = found.unwrap_or_else(|| panic!("seed {seed}: a snapshot is no state from step {at} on"));
        let (held, model) = (index.clone(), &history[at].1);
        model.check_queries(&held, snapshots).unwrap();
        assert_sound(path);
        snapshots += 1;
        while !index.refresh().unwrap() {
            if dismissal.is_finished() {
                return report(&[snapshots]);
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        assert!(model.matches(&held).unwrap(), "seed {seed}: the snapshot of step {at} has changed");
    }
}

/// One file's way through its history, by one writer after another.
struct Life<'a> {
    seed: u64,
    site: Site,
    history: Vec<(Step, Arc<Model>)>,
    /// The first step that has not taken effect.
    next: usize,
    dice: Dice,
    /// How long each kind of step took last time.
    micros: &'a mut BTreeMap<&'static str, u64>,
}

impl Life<'_> {
    /// Kills a writer at a random moment of step `target`. Returns the step that it was in, if any.
    fn kill_in(&mut self, target: usize) -> Option<&'static str> {
        let mut writer =
            Child::start(&[&"write", &self.site.path.display(), &self.seed, &self.next, &target]);
        let mut in_flight = false;
        while let Some(numbers) = writer.next_report() {
            let (number, name) = (numbers[0] as usize, self.history[numbers[0] as usize].0.name());
            in_flight = numbers.len() == 1;
            if !in_flight {
                self.micros.insert(name, numbers[1]);
                self.next = number + 1;
            } else if number == target {
                let micros = self.dice.below(*self.micros.get(name).unwrap_or(&1000) as usize + 1);
                std::thread::sleep(Duration::from_micros(micros as u64));
                writer.kill();
            }
        }
        assert_eq!(writer.kill().signal(), Some(libc::SIGKILL), "the writer has failed by itself");

        let states = &self.history[self.next - 1..self.next + usize::from(in_flight)];
        let allowed: Vec<State> = states.iter().map(|(_, model)| Some(model.clone())).collect();
        let found = find_state(&self.site.path, &allowed).unwrap();
        assert_sound(&self.site.path);
        let victim = in_flight.then(|| self.history[self.next].0.name());
        self.next += usize::from(found != allowed[0]);
        victim
    }
}

/// Only a kill that lands within one of the [`VICTIMS`] counts, and each of them gets its share.
fn survive_kills(kills: usize) {
    if let Some(role) = role() {
        let (path, number) = (Path::new(&role[1]), |word: usize| role[word].parse::<usize>().unwrap());
        return match role[0].as_str() {
            "read" => read(path, number(2) as u64),
            _ => write(&site(path), number(2) as u64, number(3)..=number(4)),
        };
    }
    let (mut tally, mut micros) = (Tally::default(), BTreeMap::new());
    let wants = |tally: &Tally, name: &str| VICTIMS.contains(&name) && tally.get(name) < kills.div_ceil(3);
    for seed in 0.. {
        if !VICTIMS.iter().any(|name| wants(&tally, name)) {
            break;
        }
        assert!(seed < 10 * kills as u64, "the kills come too late: {tally:?}");
        println!("seed {seed}");
        let folder = tempfile::tempdir().unwrap();
        let (site, history) = (site(folder.path().join(FILE_NAME)), history(seed));
        history[0].0.run(&site, &site.writer()).unwrap();
        let mut readers = [(); 2].map(|()| Child::start(&[&"read", &site.path.display(), &seed]));
        readers.iter_mut().for_each(|reader| drop(reader.next_report()));
        let mut life = Life { seed, site, history, next: 1, dice: Dice::new(seed), micros: &mut micros };
        for target in 1..HISTORY_STEPS {
            let name = life.history[target].0.name();
            if wants(&tally, name) && (name != "commit" || life.dice.one_in(4)) {
                let victim = life.kill_in(target);
                tally.count(victim.unwrap_or("kills that came too late"), true);
                tally.count("kills after the commit point", victim.is_some() && life.next > target);
            }
        }
        drop(life.site.writer().begin().unwrap());
        check_no_leftovers(folder.path()).unwrap();
        for reader in readers {
            (0..reader.dismiss()[0][0]).for_each(|_| tally.count("snapshots that readers checked", true));
        }
    }
    println!("{tally:#?}");
    assert!(tally.get("snapshots that readers checked") > kills);
}

#[test]
fn a_killed_writer_loses_no_commit_and_disturbs_no_reader() {
    survive_kills(12);
}

#[test]
#[ignore = "takes a minute"]
fn two_hundred_kills() {
    survive_kills(200);
}

const CONTENDERS: u32 = 4;
const COMMITS_EACH: u32 = 25;

/// Each commit adds a row, and a byte to the metadata that it found. Reports the row's id and stamp.
fn contend(site: &Site, contender: u32) {
    let writer = site.writer().wait(Duration::from_secs(600));
    report(&[]);
    wait_for_dismissal();
    for stamp in (1000 * contender..).take(COMMITS_EACH as usize) {
        let mut transaction = writer.begin().unwrap();
        let (values, columns) = (vector(stamp), columns(&[stamp]));
        let ids = transaction.add(Vectors::new(&values, DIM).unwrap().with_fields(&columns)).unwrap();
        let metadata = [transaction.before().metadata(), &[contender as u8]].concat();
        transaction.set_metadata(&metadata).unwrap();
        transaction.commit().unwrap().upkeep.unwrap();
        report(&[ids.start, stamp.into()]);
        if stamp % 8 == 7 {
            writer.compact().unwrap();
        }
        // Without a pause, the writer that has just had the lock would get it again.
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn writers_that_contend_for_the_lock_lose_no_commit() {
    if let Some(role) = role() {
        return contend(&site(&role[0]), role[1].parse().unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let site = site(folder.path().join(FILE_NAME));
    site.builder().create().unwrap();
    let mut writers: Vec<_> =
        (0..CONTENDERS).map(|own| Child::start(&[&site.path.display(), &own])).collect();
    writers.iter_mut().for_each(|writer| drop(writer.next_report()));
    let reports: Vec<Vec<u64>> = std::thread::scope(|scope| {
        let running: Vec<_> = writers.into_iter().map(|writer| scope.spawn(|| writer.dismiss())).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let mut model = Model::new(annfile::IdKind::Number);
    reports.iter().for_each(|report| model.insert(&report[..1], &[report[1] as u32]));
    assert_eq!(model.rows.len() as u32, CONTENDERS * COMMITS_EACH);
    model.metadata = model.rows.values().map(|stamp| (stamp / 1000) as u8).collect();
    assert!(model.matches(&Index::open(&site.path).unwrap()).unwrap());
    let turns = model.metadata.chunk_by(|a, b| a == b).count();
    assert!(turns > CONTENDERS as usize, "the writers came one after another");
    assert_sound(&site.path);
    check_no_leftovers(folder.path()).unwrap();
}
