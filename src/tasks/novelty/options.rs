//! The settings of a detector, and their limits.

use crate::error::{Error, Result};
use crate::method::within;

const MAX_TABLE_BYTES: u64 = 16 << 30;

/// The settings of a [`Detector`](super::Detector).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The number of hash tables. The default is 70.
    pub tables: usize,
    /// The bits of each table's keys. The default is 13.
    pub bits: usize,
    /// A fuller bucket forgets its oldest document. The default is 100.
    pub bucket_size: usize,
    /// The number of recent documents. The default is 2,000.
    pub recent: usize,
    /// Those are compared too where the tables find nothing nearer than this. The default is 0.6.
    pub back_off: f64,
    /// A document joins the thread of its nearest one if that is nearer than this. The default is 0.5.
    pub thread_distance: f64,
    /// The room for documents, beyond which the oldest are forgotten. The default of 256 MiB holds about a million
    /// short posts.
    pub history_bytes: u64,
    /// Compares each document with all earlier ones. Time and memory then grow with the stream.
    pub exact: bool,
    /// The seed of the hash tables' planes.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            tables: 70,
            bits: 13,
            bucket_size: 100,
            recent: 2000,
            back_off: 0.6,
            thread_distance: 0.5,
            history_bytes: 256 << 20,
            exact: false,
            seed: 0,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        within(Some(self.tables), 1..=255, "the number of tables")?;
        within(Some(self.bits), 1..=24, "the number of bits")?;
        within(Some(self.bucket_size), 1..=10_000, "the size of a bucket")?;
        within(Some(self.recent), 0..=1_000_000, "the number of recent documents")?;
        within(Some(self.back_off), 0.0..=2.0, "the back-off distance")?;
        within(Some(self.thread_distance), 0.0..=2.0, "the distance within a thread")?;
        within(Some(self.history_bytes), 1 << 20..=super::history::MAX_BYTES, "the bytes of the history")?;
        match (4 * self.tables as u64 * (1 + self.bucket_size as u64)) << self.bits {
            bytes if bytes > MAX_TABLE_BYTES => Err(Error::invalid(format!(
                "such tables would take {} GiB, and at most {} fit",
                bytes >> 30,
                MAX_TABLE_BYTES >> 30
            ))),
            _ => Ok(()),
        }
    }

    /// Each setting that decides the verdicts, with its name.
    pub(super) fn named(&self) -> [(&'static str, String); 9] {
        [
            ("tables", self.tables.to_string()),
            ("bits", self.bits.to_string()),
            ("bucket size", self.bucket_size.to_string()),
            ("recent", self.recent.to_string()),
            ("back-off", self.back_off.to_string()),
            ("thread distance", self.thread_distance.to_string()),
            ("history bytes", self.history_bytes.to_string()),
            ("exact", self.exact.to_string()),
            ("seed", self.seed.to_string()),
        ]
    }
}
