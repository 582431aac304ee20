//! Ctrl-C and SIGTERM, which are put off until the state has been saved.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use super::TICK;

/// A further signal ends the run at once, as its output may be stuck. But `timeout` sends each signal twice,
/// so that holds only after this time.
const GRACE: Duration = Duration::from_secs(1);

/// The number of the signal that has come, or 0.
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn catch() -> Result<Signals> {
        let (caught, is_impatient) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, is_impatient.clone())?;
            flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        let watched = Signals(caught.clone());
        thread::spawn(move || {
            while !watched.has_come() {
                thread::sleep(TICK);
            }
            thread::sleep(GRACE);
            is_impatient.store(true, SeqCst);
        });
        Ok(Signals(caught))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    /// Dies of the signal, if one has come, so that a shell's loop stops too.
    pub fn end_as_asked(&self) -> Result<()> {
        match self.0.load(SeqCst) {
            0 => Ok(()),
            signal => Ok(low_level::emulate_default_handler(signal as i32)?),
        }
    }
}
