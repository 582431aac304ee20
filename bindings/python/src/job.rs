//! Work without the GIL: on threads that outlast no fork, and under the eye of Ctrl-C.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, process, thread};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::failure::Result;

/// How often signals are handled and progress is shown.
const TICK: Duration = Duration::from_millis(50);
/// That of a main thread.
const STACK_BYTES: usize = 8 << 20;

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The threads for searches. Those of rayon's global pool would be gone after a fork, with no way to renew them.
pub fn pool(_gil: Python) -> PyResult<&'static ThreadPool> {
    // It is locked only under the GIL, and so never at the time of a fork.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut known = locked(&POOL);
    if let Some((_, pool)) = known.filter(|&(owner, _)| owner == process::id()) {
        return Ok(pool);
    }
    let pool: &ThreadPool = Box::leak(Box::new(ThreadPoolBuilder::new().build().map_err(io::Error::other)?));
    *known = Some((process::id(), pool));
    Ok(pool)
}

pub fn on_pool<T: Send>(py: Python, work: impl FnOnce() -> annfile::Result<T> + Send) -> Result<T> {
    let pool = pool(py)?;
    Ok(py.detach(|| pool.install(work))?)
}

/// A stage, the work done in it, and all of its work.
type Step = (&'static str, u64, u64);

/// What the work's threads share with the thread that waits for them.
#[derive(Clone, Default)]
pub struct Pulse {
    pub cancelled: Arc<AtomicBool>,
    unreported: Arc<Mutex<Option<Step>>>,
}

impl Pulse {
    pub fn note(&self, stage: &'static str, done: u64, total: u64) {
        *locked(&self.unreported) = Some((stage, done, total));
    }

    /// For work that takes no flag, and writes nothing.
    pub fn note_or_unwind(&self, stage: &'static str, done: u64, total: u64) {
        if self.cancelled.load(Relaxed) {
            resume_unwind(Box::new(()));
        }
        self.note(stage, done, total);
    }
}

/// Python handles signals only on its main thread, so that one waits while another does the work.
pub struct Job {
    pub pulse: Pulse,
    report: Option<Py<PyAny>>,
}

impl Job {
    pub fn new(report: Option<Py<PyAny>>) -> Job {
        Job { pulse: Pulse::default(), report }
    }

    fn report(&self, py: Python) -> PyResult<()> {
        let latest = locked(&self.pulse.unreported).take();
        self.report.as_ref().zip(latest).map_or(Ok(()), |(report, latest)| report.call1(py, latest).map(drop))
    }

    /// An exception from a signal handler or from the progress function cancels `work`, and is raised once that has ended.
    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce() -> annfile::Result<T> + Send) -> Result<T> {
        let watch = || {
            thread::scope(|scope| -> Result<T> {
                let (alive, ended) = mpsc::channel::<()>();
                let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    let _alive = alive;
                    work()
                });
                let worker = worker.map_err(PyErr::from)?;
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if let Err(error) = Python::attach(|py| py.check_signals().and_then(|()| self.report(py)))
                    {
                        self.pulse.cancelled.store(true, Relaxed);
                        drop(worker.join());
                        return Err(error.into());
                    }
                }
                Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic))?)
            })
        };
        let outcome = py.detach(watch)?;
        self.report(py)?;
        Ok(outcome)
    }
}
