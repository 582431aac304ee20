//! Calibrations: the recall that each effort was measured to give.

use super::Section;
use crate::error::Result;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct CalibrationPoint {
    pub k: u32,
    pub effort: u32,
    /// A lower confidence bound.
    pub recall: f32,
}

/// Points in order of `k`, and then of effort.
#[derive(Clone, Copy)]
pub(crate) struct Calibration<'a>(pub &'a [CalibrationPoint]);

impl<'a> Calibration<'a> {
    /// Reads `bytes`, the content of `section`.
    pub fn parse(section: &Section, bytes: &'a [u8]) -> Result<Calibration<'a>> {
        FromBytes::ref_from_bytes(bytes).map(Calibration).map_err(|_| section.damaged(0, "wrong length"))
    }

    /// The points of each `k`.
    pub fn curves(self) -> impl Iterator<Item = &'a [CalibrationPoint]> {
        self.0.chunk_by(|a, b| a.k == b.k)
    }

    /// The offset of the first point that no writer may have written, and what is wrong with it.
    pub fn fault(self) -> Option<(usize, &'static str)> {
        self.0.iter().enumerate().find_map(|(place, point)| {
            let problem = match place.checked_sub(1).map(|before| self.0[before]) {
                _ if !(0.0..=1.0).contains(&point.recall) => "a recall is not between 0 and 1",
                _ if point.effort == 0 => "an effort is 0",
                Some(before) if (before.k, before.effort) >= (point.k, point.effort) => {
                    "the points are out of order"
                }
                Some(before) if before.k == point.k && before.recall > point.recall => {
                    "the recall falls along a curve"
                }
                _ => return None,
            };
            Some((place * size_of_val(point), problem))
        })
    }
}

const MAX_TUNING_POINTS: usize = 1024;

/// One segment's calibration by the user's queries, beside its own. Their ratio holds for other segments too,
/// so it outlasts merges and growth.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tuning {
    pub by_queries: Vec<CalibrationPoint>,
    pub by_rows: Vec<CalibrationPoint>,
}

impl Tuning {
    pub(super) fn encode(&self) -> Vec<u8> {
        [(self.by_queries.len() as u32).as_bytes(), self.by_queries.as_bytes(), self.by_rows.as_bytes()]
            .concat()
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Tuning> {
        let (count, bytes) = u32::read_from_prefix(bytes).ok()?;
        let mut points = vec![CalibrationPoint::new_zeroed(); bytes.len() / size_of::<CalibrationPoint>()];
        (size_of_val(&points[..]) == bytes.len()).then(|| points.as_mut_bytes().copy_from_slice(bytes))?;
        let (by_queries, by_rows) = points.split_at_checked(count as usize)?;
        Tuning { by_queries: by_queries.to_vec(), by_rows: by_rows.to_vec() }.within_limit()
    }

    /// What is wrong with either calibration.
    pub fn fault(&self) -> Option<&'static str> {
        [&self.by_queries, &self.by_rows].into_iter().find_map(|points| Some(Calibration(points).fault()?.1))
    }

    /// None if a manifest cannot hold so many points.
    pub fn within_limit(self) -> Option<Tuning> {
        (self.by_queries.len() + self.by_rows.len() <= MAX_TUNING_POINTS).then_some(self)
    }
}
