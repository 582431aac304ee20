//! Decoding the next record batch on a thread of its own, while the last one is taken in.

use std::sync::mpsc::sync_channel;

use super::reader::Batches;
use crate::guard::guarded;

/// The thread starts when the first batch is asked for, and ends after an error or once none is wanted.
pub fn read_ahead(mut batches: Batches) -> Batches {
    if rayon::current_num_threads() == 1 {
        return batches;
    }
    let start = move || {
        let (sender, receiver) = sync_channel(0);
        std::thread::spawn(move || {
            while let Some(batch) = guarded(|| batches.next().transpose()).transpose() {
                let has_failed = batch.is_err();
                if sender.send(batch).is_err() || has_failed {
                    break;
                }
            }
        });
        receiver
    };
    Box::new(std::iter::once_with(start).flatten())
}
