//! Checking a whole file against the specification, in one pass and without a lock.
//!
//! What the current commit uses is held to every rule. What only earlier commits use is held to its
//! checksums and its padding, so that no byte goes unchecked.

mod blocks;
mod columns;
mod commits;
mod directories;
mod ids;
mod report;
mod rows;
mod segment;
mod steering;
mod trail;

pub use report::{FsckReport, Problem};
pub(super) use trail::{Find, Trail};

use crate::error::{During, Error, Result};
use crate::format::{BLOCK_BYTES, Commit, FORMAT_VERSION, PREAMBLE_BYTES, Preamble, SLOT_OFFSETS};
use crate::storage::{Mapping, Opened};
use report::Checker;
use same_file::Handle;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// How long to wait before each further look at an invalid slot, which a writer may be in the middle of.
const SLOT_WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(1), Duration::from_millis(4)];
/// A smaller file is checked before threads would have started.
const LEAST_PARALLEL_BYTES: usize = 4 << 20;
const SLOT_NAMES: [&str; 2] = ["slot A", "slot B"];

/// Checks every byte of the file at `path`: all checksums, all padding, and every rule of the format.
///
/// It reads the file once, on all cores. Like any reader it takes no lock, needs no write access, and
/// sees one commit while writers go on. Damage is not an error, but goes into the report. The errors
/// are those of I/O, and a file that is foreign or too new.
///
/// ```
/// # use annfile::{Builder, Vectors};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("line.ann");
/// # Builder::new(&path, 2).build(Vectors::new(&[0.0f32, 0.0, 3.0, 4.0], 2)?)?;
/// let report = annfile::fsck(&path)?;
/// assert!(report.is_ok(), "{:?}", report.problems);
/// assert_eq!(report.rows, Some(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn fsck(path: impl AsRef<Path>) -> Result<FsckReport> {
    let path = path.as_ref();
    check(path).map_err(|error| error.in_file(path))
}

fn check(path: &Path) -> Result<FsckReport> {
    let front = Front::read(path)?;
    if !Preamble::has_magic(&front.bytes) {
        return Err(Error::Foreign { path: path.to_owned() });
    }
    let map = Arc::new(front.map(path)?);
    let mut checker = Checker::new(&map, front.file_bytes);
    checker.check_front(&front)?;
    if map.len() < LEAST_PARALLEL_BYTES {
        checker.check_commits(&front)?;
    } else {
        // The global pool would hang in a forked child.
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(std::io::Error::other);
        checker.is_parallel = true;
        pool.during("start threads to check", path)?.install(|| checker.check_commits(&front))?;
    }
    Ok(checker.finish())
}

/// A file's first blocks, whatever state they are in.
pub(super) struct Front {
    pub file: Arc<Handle>,
    pub bytes: Vec<u8>,
    pub preamble: Preamble,
    pub commit: Option<Commit>,
    pub file_bytes: u64,
}

impl Front {
    /// Fails only for I/O, and for a file that is too new.
    pub fn read(path: &Path) -> Result<Front> {
        let file = Opened::handle(path, path)?;
        let mut bytes = Opened::first_blocks(&file, path)?;
        for wait in SLOT_WAITS {
            if Preamble::parse(&bytes).is_ok_and(|preamble| preamble.slots.contains(&None)) {
                std::thread::sleep(wait);
                bytes = Opened::first_blocks(&file, path)?;
            }
        }
        let preamble = match Preamble::parse(&bytes) {
            Err(error @ Error::TooNew { .. }) => return Err(error),
            parsed => parsed.unwrap_or_else(|_| Preamble::assumed(&bytes)),
        };
        let commit = preamble.newest().ok().map(|(_, commit)| commit);
        Ok(Front { file_bytes: Opened::file_bytes(&file, path)?, file, bytes, preamble, commit })
    }

    /// The committed length, unless no slot is valid or the file ends before it.
    pub fn end(&self) -> Option<usize> {
        self.commit?.end(self.file_bytes).ok()
    }

    /// Maps the committed bytes. Where their length is unknown no writer takes the file, so all of it is safe to map.
    pub fn map(&self, path: &Path) -> Result<Mapping> {
        Mapping::sequential(self.file.clone(), self.end().unwrap_or(self.file_bytes as usize))
            .during("map", path)
    }
}

impl Checker<'_> {
    fn check_front(&mut self, front: &Front) -> Result<()> {
        self.accept(Preamble::parse(&front.bytes))?;
        self.count("header and slots", self.map.len().min(PREAMBLE_BYTES));
        if front.bytes.len() < PREAMBLE_BYTES {
            return Ok(());
        }
        if front.preamble.version_to_write > FORMAT_VERSION {
            self.note("this release can read the file, but only a newer one can change it".into());
        }
        let [header, slots @ ..] = Preamble::padding();
        self.check_zeros("header", &front.bytes, header);
        for (slot, padding) in slots.into_iter().enumerate() {
            if front.preamble.slots[slot].is_some() {
                self.check_zeros(SLOT_NAMES[slot], &front.bytes, padding);
            } else if front.commit.is_some() {
                let problem = "it was torn by a power cut, or is damaged; the other slot is used, and the \
                               next write repairs this one";
                self.problem(SLOT_NAMES[slot], SLOT_OFFSETS[slot], problem);
            }
        }
        if front.commit.is_none() {
            self.problem("slots", BLOCK_BYTES, "neither commit slot is valid");
        }
        let tail_bytes = front.file_bytes - self.map.len() as u64;
        if tail_bytes > 0 {
            self.count("uncommitted tail", tail_bytes as usize);
            self.note(format!(
                "{tail_bytes} uncommitted bytes follow the last commit; they are a running writer's, or the \
                 next write drops them"
            ));
        }
        Ok(())
    }
}
