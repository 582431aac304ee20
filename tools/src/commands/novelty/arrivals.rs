//! Reading on a thread of its own, so that an idle input holds up no save and no signal.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, sync_channel};

use annfile_import::{Arrived, StreamOptions, read_documents};
use anyhow::Result;

pub enum Arrival {
    /// `input` is its place among the inputs.
    Some {
        input: usize,
        arrived: Arrived,
    },
    End(Result<()>),
}

/// The thread stays at most two reads ahead. It is left behind if it still waits when the run ends.
pub fn start(inputs: Vec<PathBuf>, options: StreamOptions) -> Receiver<Arrival> {
    let (sender, receiver) = sync_channel(1);
    std::thread::spawn(move || {
        let outcome = inputs.iter().enumerate().try_for_each(|(input, path)| {
            read_documents(path, &options, |arrived| sender.send(Arrival::Some { input, arrived }).is_ok())
        });
        // Nobody listens if the run has ended early.
        let _ = sender.send(Arrival::End(outcome));
    });
    receiver
}
