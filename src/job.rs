//! Progress reports and cancellation for long operations.

use crate::error::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// How far one stage of a long operation has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// A word or two for people to read. The stages may change between releases.
    pub stage: &'static str,
    /// The work done in this stage.
    pub done: u64,
    /// All the work of this stage.
    pub total: u64,
}

/// The caller's view of a long operation.
#[derive(Clone, Default)]
pub(crate) struct Watcher {
    pub report: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub cancel: Option<Arc<AtomicBool>>,
}

impl Watcher {
    pub fn stage(&self, stage: &'static str, total: usize) -> Result<Stage<'_>> {
        let stage =
            Stage { watcher: self, progress: Mutex::new(Progress { stage, done: 0, total: total as u64 }) };
        stage.advance(0)?;
        Ok(stage)
    }

    pub fn check_cancelled(&self) -> Result<()> {
        match &self.cancel {
            Some(cancel) if cancel.load(Ordering::Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

pub(crate) struct Stage<'a> {
    watcher: &'a Watcher,
    progress: Mutex<Progress>,
}

impl Stage<'_> {
    /// Reports more work as done. Fails if the caller has cancelled.
    pub fn advance(&self, work: usize) -> Result<()> {
        // The lock is held during the report, so that the caller sees `done` rise.
        if let (Some(report), Ok(mut progress)) = (&self.watcher.report, self.progress.lock()) {
            progress.done = (progress.done + work as u64).min(progress.total);
            report(*progress);
        }
        self.watcher.check_cancelled()
    }
}
