//! Pruning a row's candidates to edges that point in different directions (the rule of Vamana).

use super::{Cells, Ranked};
use crate::kernels::{Points, prefetch_all};

/// Only so many of the nearest candidates are looked at. A hub can have thousands.
const MAX_CONSIDERED: usize = 160;

pub(super) struct Pruner<'a> {
    cells: &'a Cells<'a>,
    points: Points,
    /// The candidates that no edge has covered yet, nearest first, as places in `points`.
    open: Vec<u32>,
    /// For each place, the squared distance from an edge's end within which that edge covers it.
    covered_within: Vec<f32>,
    distances: Vec<f32>,
    ranked: Vec<Ranked>,
    edges: Vec<u32>,
}

impl<'a> Pruner<'a> {
    pub fn new(cells: &'a Cells<'a>) -> Self {
        let points = Points::new(cells.points.planes);
        Pruner {
            cells,
            points,
            open: vec![],
            covered_within: vec![],
            distances: vec![],
            ranked: vec![],
            edges: vec![],
        }
    }

    /// At most `degree` of `candidates`, nearest first. A candidate is dropped when a nearer one that was
    /// kept is `slack` times closer to it, in squared distance, than `row` is. So of many copies, one stays.
    pub fn prune(&mut self, row: u32, candidates: &mut Vec<u32>, degree: usize, slack: f32) -> &[u32] {
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&candidate| candidate != row);
        while candidates.len() > 2 * MAX_CONSIDERED {
            let mut batch = candidates.split_off(candidates.len() - 2 * MAX_CONSIDERED);
            self.rank(row, &batch);
            batch = self.open.iter().map(|&place| batch[place as usize]).collect();
            candidates.extend(batch);
        }
        self.rank(row, candidates);
        self.covered_within.clear();
        self.covered_within.extend(self.distances.iter().map(|distance| distance / slack));
        self.edges.clear();
        let (points, mut open) = (self.points.view(), &mut self.open[..]);
        while let Some(&mut nearest) = open.split_off_first_mut().filter(|_| self.edges.len() < degree) {
            self.edges.push(candidates[nearest as usize]);
            self.cells.kernels.point_distances(
                points.get(nearest as usize),
                points,
                open,
                &mut self.distances,
            );
            let mut uncovered = 0;
            for (at, distance) in self.distances.iter().enumerate() {
                open[uncovered] = open[at];
                uncovered += usize::from(*distance > self.covered_within[open[at] as usize]);
            }
            open = &mut open[..uncovered];
        }
        &self.edges
    }

    /// Loads the candidates' points and distances, and opens the nearest.
    fn rank(&mut self, row: u32, candidates: &[u32]) {
        let (cells, cell) = (self.cells, self.cells.cell_of(row));
        for &candidate in candidates {
            prefetch_all(
                &cells.points.lines[candidate as usize * cells.points.planes..][..cells.points.planes],
            );
            prefetch_all(&cells.points.scales[candidate as usize..][..1]);
        }
        self.points.clear();
        candidates.iter().for_each(|&candidate| cells.push_around(&mut self.points, candidate, cell));
        self.open.clear();
        self.open.extend(0..candidates.len() as u32);
        cells.kernels.point_distances(
            cells.points.get(row as usize),
            self.points.view(),
            &self.open,
            &mut self.distances,
        );
        self.ranked.clear();
        self.ranked.extend((0..).zip(&self.distances).map(|(place, &distance)| Ranked::new(distance, place)));
        self.ranked.sort_unstable();
        self.open.clear();
        self.open.extend(self.ranked.iter().take(MAX_CONSIDERED).map(|entry| entry.row()));
    }
}
