//! The calibration section: the recall that each effort was measured to give.

use super::Section;
use crate::error::Result;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct CalibrationPoint {
    pub k: u32,
    pub effort: u32,
    /// A lower confidence bound.
    pub recall: f32,
}

/// Points in order of `k`, and then of effort.
#[derive(Clone, Copy)]
pub(crate) struct Calibration<'a>(&'a [CalibrationPoint]);

impl<'a> Calibration<'a> {
    /// Reads `bytes`, the content of `section`.
    pub fn parse(section: &Section, bytes: &'a [u8]) -> Result<Calibration<'a>> {
        FromBytes::ref_from_bytes(bytes).map(Calibration).map_err(|_| section.damaged(0, "wrong length"))
    }

    /// The points of each `k`.
    pub fn curves(self) -> impl Iterator<Item = &'a [CalibrationPoint]> {
        self.0.chunk_by(|a, b| a.k == b.k)
    }
}
