//! The graph of near neighbours: its builder, and its compressed sparse rows in a file.
//!
//! Each row is compared with the rows of its nearest cells. Its best candidates are pruned to edges that
//! point in different directions, reverse edges are added, and rows with too many are pruned again.

mod build;
mod cells;
mod crossing;
mod csr;
mod join;
mod prune;

pub(crate) use build::{GraphSettings, build_graph};
pub(crate) use cells::Cells;
pub(crate) use csr::{Csr, MAX_DEGREE};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A float and a row in one integer, which orders by the float and then by the row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
struct Ranked(i64);

impl Ranked {
    const LAST: Ranked = Ranked(i64::MAX);

    #[inline]
    fn new(value: f32, row: u32) -> Ranked {
        let bits = value.to_bits() as i32;
        Ranked(i64::from(bits ^ (bits >> 31 & i32::MAX)) << 32 | i64::from(row))
    }

    fn with_row(self, row: u32) -> Ranked {
        Ranked(self.0 >> 32 << 32 | i64::from(row))
    }

    #[inline]
    fn row(self) -> u32 {
        self.0 as u32
    }
}
