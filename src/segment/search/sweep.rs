//! Scoring the codes of a filter's rows without the graph: all of them, or cell by cell from the nearest.
//!
//! No calibration can foresee a filter, so a sweep by cells watches its own progress. It ends once the later
//! part of the rows that it has scored has brought so few of its best candidates that more are unlikely.

use super::Policy;
use super::line_up::LineUp;
use super::matches::{Cells, Matches};
use super::plan::Plan;
use super::ranking::Ranking;
use super::walk::{Memory, Terrain};
use crate::kernels::{Candidate, Line, Plane, Reach, Scoring};

/// Rows that are screened before those that pass are refined, which tightens the screen.
const FIRST_CHUNK: usize = 64;
const LARGEST_CHUNK: usize = 512;
/// The best candidates are witnesses, whose places in a sweep decide when it ends. It takes so many that,
/// at the asked recall, this many of them may be missed.
const MISSED_WITNESSES: f64 = 2.4;
const LEAST_WITNESSES: usize = 32;
/// The late part may hold this share of the allowed misses. What lies beyond it can hold more than it does.
const LATE_SHARE: f64 = 0.7;
/// The nearest rows cluster in few cells, so fewer cells than this prove nothing.
const LEAST_CELLS: usize = 4;
/// Each step scores at least one row for so many that have been scored.
const STEP_ONE_IN: usize = 5;
/// All but the first of so many equal parts of a sweep are its late part.
const PARTS: f32 = 3.0;

pub(super) fn witness_count(k: usize, miss: f64) -> usize {
    ((MISSED_WITNESSES / miss).round() as usize).max(k).max(LEAST_WITNESSES)
}

/// What all sweeps of a search share.
pub(super) struct Course<'a> {
    matches: &'a Matches,
    /// None where finding the nearest cells would cost more than it saves.
    cells: Option<&'a Cells>,
    reach: Reach,
    witnesses: usize,
    /// A sweep ends when its late part has brought no more witnesses than this.
    late_witnesses: f32,
}

impl<'a> Course<'a> {
    /// `miss` is the share of the nearest rows that may be left unscored.
    pub fn new(terrain: &Terrain, plan: &Plan<'a>, miss: f64) -> Course<'a> {
        let (&Plan { matches, cells, .. }, &Policy { reach, k, .. }) = (plan, terrain.policy);
        let witnesses = witness_count(k, miss).min(matches.len());
        let least_kept = reach.least_kept.max(if cells.is_some() { witnesses } else { 0 });
        let reach = Reach { least_kept, capacity: reach.capacity.max(least_kept), ..reach };
        Course {
            matches,
            cells,
            reach,
            witnesses,
            late_witnesses: (LATE_SHARE * miss * witnesses as f64) as f32,
        }
    }

    /// Only damaged codes leave a sweep with fewer.
    pub fn least_candidates(&self) -> usize {
        self.reach.least_kept.min(self.matches.len())
    }
}

#[derive(Default)]
pub(super) struct Sweep {
    pub ranking: Ranking,
    pub candidates: Vec<Candidate>,
    line_up: LineUp,
    rows: Vec<u32>,
    /// The best candidates before and after a step, each with the stretch of the sweep that brought it.
    witnesses: [Vec<(u32, [f32; 2])>; 2],
}

impl Sweep {
    /// Fills `candidates`, best first.
    pub fn run(&mut self, terrain: &Terrain, course: &Course, query: &[Plane], memory: &mut Memory) {
        self.ranking.take_query(terrain, query);
        self.ranking.start(course.reach);
        match course.cells {
            Some(cells) => self.sweep_cells(terrain, course, cells, memory),
            None => self.sweep_all(terrain, course.matches.rows(), memory),
        }
        self.candidates.clear();
        self.candidates.extend(self.ranking.pool.candidates());
    }

    fn line_up(&mut self, terrain: &Terrain, records: &[Line], places: &[u32], memory: &mut Memory) {
        memory.ask_for(terrain.kernels, places, records, 1);
        let (scorer, prefetcher) = (&mut self.ranking.scorers[0], &mut *memory.prefetcher);
        self.line_up.start(
            terrain.kernels,
            Scoring { book: &terrain.books[0], scorer, lines: records, stride: 1, prefetcher },
            places,
        );
        self.ranking.codes_scored += places.len();
    }

    /// Offering the rows best first spares the pool nearly all its insertions.
    fn sweep_all(&mut self, terrain: &Terrain, rows: &[u32], memory: &mut Memory) {
        self.line_up(terrain, terrain.index.codes, rows, memory);
        loop {
            let limit = self.ranking.screen_limit(terrain);
            let next = std::iter::from_fn(|| self.line_up.next(terrain.kernels, limit));
            self.rows.clear();
            self.rows.extend(next.take(FIRST_CHUNK / 2).map(|place| rows[place]));
            if self.rows.is_empty() {
                return;
            }
            self.ranking.screen(terrain, &self.rows, memory);
            self.ranking.refine(terrain, memory);
        }
    }

    fn sweep_cells(&mut self, terrain: &Terrain, course: &Course, cells: &Cells, memory: &mut Memory) {
        self.line_up(terrain, terrain.index.tree.records, &cells.nodes, memory);
        self.witnesses[0].clear();
        let (mut scored, mut visited) = (0, 0);
        while visited < LEAST_CELLS || !self.has_dried_up(course, scored) {
            self.rows.clear();
            while self.rows.len() < FIRST_CHUNK.max(scored / STEP_ONE_IN)
                && let Some(cell) = self.line_up.next(terrain.kernels, f32::INFINITY)
            {
                self.rows.extend_from_slice(&course.matches.rows()[cells.matches_of(cell)]);
                visited += 1;
            }
            if self.rows.is_empty() {
                return;
            }
            for chunk in self.rows.chunks(scored.clamp(FIRST_CHUNK, LARGEST_CHUNK)) {
                memory.ask_for(terrain.kernels, chunk, terrain.index.codes, 1);
                self.ranking.screen(terrain, chunk, memory);
                self.ranking.refine(terrain, memory);
            }
            self.note_witnesses(course, [scored as f32, (scored + self.rows.len()) as f32]);
            scored += self.rows.len();
        }
    }

    fn note_witnesses(&mut self, course: &Course, stretch: [f32; 2]) {
        let [known, updated] = &mut self.witnesses;
        let mut earlier = known.iter().peekable();
        updated.clear();
        updated.extend(self.ranking.pool.candidates().take(course.witnesses).map(|candidate| {
            earlier.next_if(|(row, _)| *row == candidate.row()).copied().unwrap_or((candidate.row(), stretch))
        }));
        self.witnesses.swap(0, 1);
    }

    fn has_dried_up(&self, course: &Course, scored: usize) -> bool {
        let late_from = scored as f32 / PARTS;
        let late_share =
            |&(_, [start, end]): &(u32, [f32; 2])| ((end - late_from) / (end - start)).clamp(0.0, 1.0);
        scored >= course.reach.least_kept
            && self.witnesses[0].iter().map(late_share).sum::<f32>() <= course.late_witnesses
    }
}
