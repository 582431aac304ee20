//! Choosing the anchors that rows are coded against.
//!
//! A code's error grows with its row's distance from the anchor, but a query pays for each anchor that
//! it meets. So a group or a cell gets an anchor of its own only where that gains about a bit per value.

use super::{Rows, robust_mean};
use crate::kernels::{Kernels, Plane};

/// The share of the squared distance that a new anchor must leave at most.
const WORTHWHILE_SHARE: f32 = 0.25;
/// An anchor takes as much room as a dozen codes.
const LEAST_ROWS: usize = 16;

pub(crate) struct CellSummary {
    pub rows: usize,
    pub mean: Vec<Plane>,
    /// The rows' mean squared distance from their mean.
    pub variance: f32,
}

pub(crate) struct Anchors {
    /// The first is the origin.
    pub centres: Rows,
    pub group_means: Rows,
    pub of_group: Vec<u16>,
    pub of_cell: Vec<u16>,
}

impl Anchors {
    /// `group_starts` has each group's first cell, and then the number of cells.
    pub fn choose(kernels: Kernels, cells: &[CellSummary], group_starts: &[u32]) -> Anchors {
        let planes = cells[0].mean.len();
        let mut anchors = Anchors {
            centres: Rows::zeros(1, planes),
            group_means: Rows::zeros(0, planes),
            of_group: vec![],
            of_cell: vec![],
        };
        for bounds in group_starts.windows(2) {
            let group = &cells[bounds[0] as usize..bounds[1] as usize];
            let mean = robust_mean(
                kernels,
                &group.iter().map(|cell| (&cell.mean[..], cell.rows as f32)).collect::<Vec<_>>(),
            );
            let inherited = anchors.refine(kernels, group, &mean, 0);
            anchors.group_means.push(&mean);
            anchors.of_group.push(inherited);
            for cell in group {
                let anchor = anchors.refine(kernels, std::slice::from_ref(cell), &cell.mean, inherited);
                anchors.of_cell.push(anchor);
            }
        }
        anchors
    }

    /// The anchor for `cells`: a new one at `centre` if that is worthwhile, or else the inherited one.
    fn refine(&mut self, kernels: Kernels, cells: &[CellSummary], centre: &[Plane], inherited: u16) -> u16 {
        let rows: usize = cells.iter().map(|cell| cell.rows).sum();
        let spread =
            |cell: &CellSummary, anchor| cell.variance + kernels.squared_distance(&cell.mean, anchor) + 1e-20;
        let gain =
            |cell| (spread(cell, centre) / spread(cell, self.centres.row(inherited.into()))).max(1e-3).ln();
        let share = (cells.iter().map(|cell| gain(cell) * cell.rows as f32).sum::<f32>() / rows as f32).exp();
        if rows < LEAST_ROWS || share > WORTHWHILE_SHARE || self.centres.len() == usize::from(u16::MAX) {
            return inherited;
        }
        self.centres.push(centre);
        (self.centres.len() - 1) as u16
    }
}
