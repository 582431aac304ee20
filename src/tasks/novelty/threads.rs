//! The threads that have grown fastest.

use foldhash::fast::RandomState;
use std::collections::{HashMap, VecDeque};

/// Growth is counted among so many documents in a row.
const WINDOW: usize = 10_000;
const KEPT: usize = 10;

/// A thread at its fastest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Thread {
    /// The number of its first document.
    pub thread: u64,
    /// The most documents that it has had among 10,000 in a row.
    pub documents: usize,
    /// The number of the last of those.
    pub peak: u64,
    /// The start of that document's text.
    pub text: String,
}

#[derive(Default)]
pub(super) struct Threads {
    window: VecDeque<u64>,
    counts: HashMap<u64, usize, RandomState>,
    /// Fastest first.
    pub fastest: Vec<Thread>,
}

impl Threads {
    pub fn push(&mut self, doc: u64, thread: u64, text: &str) {
        if let Some(old) = (self.window.len() == WINDOW).then(|| self.window.pop_front()).flatten()
            && *self.counts.entry(old).and_modify(|count| *count -= 1).or_default() == 0
        {
            self.counts.remove(&old);
        }
        self.window.push_back(thread);
        let documents = *self.counts.entry(thread).and_modify(|count| *count += 1).or_insert(1);
        let to_beat = self.fastest.iter().find(|known| known.thread == thread).or(self.fastest.get(KEPT - 1));
        if documents > to_beat.map_or(1, |known| known.documents) {
            self.fastest.retain(|known| known.thread != thread);
            let place = self.fastest.partition_point(|known| known.documents >= documents);
            self.fastest.insert(place, Thread { thread, documents, peak: doc, text: text.into() });
            self.fastest.truncate(KEPT);
        }
    }
}
