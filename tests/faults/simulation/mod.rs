//! Random operations on a simulated disk, against a plain model. A fuzz target uses this too.

pub mod dice;
pub mod disk;
pub mod inspect;
pub mod model;
#[path = "../../library/naming.rs"]
pub mod naming;
pub mod platter;
pub mod step;
#[path = "../../library/strategies.rs"]
pub mod strategies;
mod tally;

pub use tally::Tally;

use annfile::{Error, ErrorKind, Graph, Index, Thresholds, Writer};
use dice::Dice;
use disk::{Fault, Image, Record, SimulatedDisk, SyncKind};
use inspect::{State, check_image, check_no_leftovers, check_sound, find_state};
use model::Model;
use std::io::ErrorKind::StorageFull;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use step::{Done, Form, Site, Step, low_thresholds};
use tempfile::TempDir;

pub const FILE_NAME: &str = "index.ann";
/// A script has this many bytes for each step.
pub const STEP_BYTES: usize = 16;

/// An error is a broken promise.
pub type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*).into());
        }
    };
}
use ensure;

/// In memory where that is possible, which is several times as fast.
pub fn temporary_folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).expect("a temporary folder")
}

pub struct Simulation {
    pub disk: Arc<SimulatedDisk>,
    pub site: Site,
    /// Each remembers the file as it last saw it.
    writers: [Writer; 2],
    /// What readers see.
    pub visible: State,
    /// What a power cut may leave: the last acknowledged state, and the uncertain ones since.
    possible: Vec<State>,
    /// A reader's snapshot, and what it must go on holding.
    reader: Option<(Index, Arc<Model>)>,
    /// The crash points of the last step, with the states that they hold.
    pub crashes: Vec<(Image, State)>,
    pub tally: Tally,
    dice: Dice,
    folder: TempDir,
    image_folder: TempDir,
}

/// Takes a step for every [`STEP_BYTES`] of `script`, which may be any bytes.
pub fn run_script(script: &[u8], ignored: Option<SyncKind>) -> Checked<Tally> {
    let mut dice = Dice::loaded(0, script);
    let (most_segment_rows, spare_bytes) = (dice.pick(&[170, 170, 100, 24]), dice.pick(&[0, 100_000]));
    let mut simulation = Simulation::new(Thresholds { most_segment_rows, spare_bytes, ..low_thresholds() });
    simulation.site.form = dice.pick(&[Form::Default, Form::Default, Form::Hashed, Form::Sparse]);
    for (number, bytes) in script.as_chunks::<STEP_BYTES>().0.iter().enumerate().skip(1) {
        let mut dice = Dice::loaded(u64::from(crc32fast::hash(bytes)), bytes);
        let (fault, sequel) = (plan_fault(&mut dice), dice.below(8));
        let step = Step::plan(simulation.visible.as_deref(), &mut dice);
        simulation.dice = Dice::new(dice.seed());
        simulation.disk.machine().ignored = ignored;
        let failed = |error| format!("step {number}, {} with {fault:?}: {error}", step.name());
        simulation.take(&step, fault).map_err(failed)?;
        match sequel {
            6 => simulation.evict().map_err(failed)?,
            7 => simulation.reboot(simulation.crashes[dice.below(simulation.crashes.len())].clone()),
            _ => {}
        }
    }
    Ok(simulation.tally)
}

fn plan_fault(dice: &mut Dice) -> Option<Fault> {
    let (kind, range) = (dice.below(12), dice.pick(&[6, 6, 10, 18]));
    let at = dice.below(range);
    match kind {
        0..6 => None,
        6..8 => Some(Fault::FailOnce(at)),
        8 => Some(Fault::FailFrom(at)),
        9..11 => Some(Fault::KillAt(at)),
        _ => Some(Fault::FullAfter(at * 3000)),
    }
}

impl Simulation {
    /// Starts with an empty folder.
    pub fn new(thresholds: Thresholds) -> Simulation {
        let folder = temporary_folder();
        let disk = SimulatedDisk::boot(folder.path(), &Image::new(), 0);
        let site = Site {
            path: folder.path().join(FILE_NAME),
            thresholds,
            form: Form::Default,
            disk: Some(disk.clone()),
        };
        Simulation {
            writers: [site.writer(), site.writer()],
            visible: None,
            possible: vec![None],
            reader: None,
            crashes: Vec::new(),
            tally: Tally::default(),
            dice: Dice::new(0),
            image_folder: temporary_folder(),
            disk,
            site,
            folder,
        }
    }

    /// Takes `step`, and checks its result, the file, and what a power cut would have left at each moment.
    pub fn take(&mut self, step: &Step, fault: Option<Fault>) -> Checked {
        let (before, writer) = (self.identity()?, &self.writers[self.dice.below(2)]);
        let outcome = Some(Arc::new(step.outcome(self.visible.as_deref())));
        let (result, record) = self.disk.during(fault, || step.run(&self.site, writer));
        self.check_errors(&result, &record)?;
        let mut allowed = vec![self.visible.clone()];
        match &result {
            Ok(done) => {
                ensure!(
                    outcome.as_ref().unwrap().matches(&done.index)?,
                    "the index that it returns is wrong"
                );
                self.tally.count_upkeep(step, done, before, self.identity()?)?;
                allowed = vec![outcome.clone()];
            }
            Err(Error::Uncertain { .. }) => allowed.push(outcome.clone()),
            Err(_) => {}
        }
        self.possible.extend(allowed.last().filter(|state| !self.possible.contains(state)).cloned());

        self.crashes.clear();
        for (moment, image) in record.images.into_iter().enumerate() {
            // The upkeep that follows within the same call must not put the commit at risk again.
            if record.committed_after == Some(moment) {
                self.possible = vec![outcome.clone()];
            }
            self.check_crash(image)?;
        }
        if result.is_ok() && step.acknowledges() {
            self.possible = vec![outcome];
        }
        let image = self.disk.machine().image();
        self.check_crash(image).map_err(|error| format!("after its end: {error}"))?;

        if record.was_killed {
            self.writers = [self.site.writer(), self.site.writer()];
        } else {
            check_no_leftovers(self.folder.path())?;
        }
        self.check_visible(&allowed).map_err(|error| format!("with the power on: {error}").into())
    }

    fn check_errors(&mut self, result: &annfile::Result<Done>, record: &Record) -> Checked {
        let error = result.as_ref().map_or_else(Some, |done| done.upkeep.as_ref().err());
        if let Some(error) = error {
            ensure!(!record.failed.is_empty() && error.kind() == ErrorKind::Io, "{error}");
        }
        record.failed.iter().for_each(|kind| self.tally.count(kind, !record.was_killed));
        self.tally.count("steps", true);
        self.tally.count("steps with a fault", !record.failed.is_empty());
        self.tally.count("killed writers", record.was_killed);
        self.tally.count("uncertain commits", matches!(result, Err(Error::Uncertain { .. })));
        self.tally.count("failed upkeeps", result.is_ok() && error.is_some());
        let is_full = matches!(error, Some(Error::Io { cause, .. }) if cause.kind() == StorageFull);
        self.tally.count("full disks", is_full);
        Ok(())
    }

    fn check_crash(&mut self, image: Image) -> Checked {
        let state = check_image(self.image_folder.path(), &image, &self.possible, &mut self.tally);
        let moment = self.crashes.len();
        self.crashes.push((image, state.map_err(|error| format!("after power cut {moment}: {error}"))?));
        Ok(())
    }

    fn check_visible(&mut self, allowed: &[State]) -> Checked {
        self.visible = find_state(&self.site.path, allowed)?;
        let Some(model) = self.visible.clone() else { return Ok(()) };
        check_sound(&self.site.path)?;
        let (index, held) = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert((Index::open(&self.site.path)?, model.clone())),
        };
        ensure!(held.matches(index)?, "a snapshot has changed");
        if self.dice.one_in(2) {
            index.refresh()?;
            ensure!(model.matches(index)?, "a refreshed snapshot is not the newest");
            *held = model;
        }
        let id = self.dice.below(held.next_id as usize + 1) as u64;
        let used_codes = held.check_queries(index, id)?;
        self.tally.count("graph walks", used_codes && index.method().graph == Some(Graph::SmallWorld));
        Ok(())
    }

    /// The inode of the file, and the number of its commit.
    fn identity(&self) -> Checked<Option<(u64, u64)>> {
        let Ok(found) = self.site.path.metadata() else { return Ok(None) };
        Ok(Some((found.ino(), Index::open(&self.site.path)?.info()?.commit)))
    }

    /// An uncertain commit may vanish now, and no snapshot of it can outlive that.
    fn evict(&mut self) -> Checked {
        self.disk.machine().evict();
        let seen = std::mem::replace(&mut self.visible, find_state(&self.site.path, &self.possible)?);
        self.tally.count("evicted commits", seen != self.visible);
        self.reader.take_if(|_| self.possible.len() > 1);
        Ok(())
    }

    /// Goes on from a crash point.
    pub fn reboot(&mut self, (image, state): (Image, State)) {
        self.disk = SimulatedDisk::boot(self.folder.path(), &image, self.dice.seed());
        self.site.disk = Some(self.disk.clone());
        self.writers = [self.site.writer(), self.site.writer()];
        (self.possible, self.visible, self.reader) = (vec![state.clone()], state, None);
        self.tally.count("reboots", true);
    }
}
