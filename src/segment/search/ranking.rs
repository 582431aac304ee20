//! One query's best candidates by their codes. Rows are screened by the first line, and refined by the others.

use super::walk::{Memory, Terrain};
use crate::kernels::{MAX_LINES, Plane, Pool, Reach, Scorer, Scoring, Screened};

#[derive(Default)]
pub(super) struct Ranking {
    pub scorers: [Scorer; MAX_LINES],
    pub pool: Pool,
    pub codes_scored: usize,
    screened: Screened,
    /// The least that the further lines have added to an estimate so far. A row that would be out of reach
    /// even with so little added is not worth them.
    least_correction: Option<f32>,
}

impl Ranking {
    pub fn take_query(&mut self, terrain: &Terrain, query: &[Plane]) {
        self.scorers.iter_mut().zip(&terrain.books).for_each(|(scorer, book)| scorer.start(book, query));
        self.codes_scored = 0;
    }

    /// Forgets all candidates.
    pub fn start(&mut self, reach: Reach) {
        self.pool.start(reach);
        self.least_correction = None;
    }

    /// A row whose first line gives a greater estimate will not become a candidate.
    #[inline]
    pub fn screen_limit(&self, terrain: &Terrain) -> f32 {
        let least_correction = if terrain.books.len() == 1 { Some(0.0) } else { self.least_correction };
        least_correction.map_or(f32::INFINITY, |least| self.pool.limit() - least)
    }

    /// Scores the first lines of `rows`, and asks for what [`Ranking::refine`] will read.
    #[inline]
    pub fn screen(&mut self, terrain: &Terrain, rows: &[u32], memory: &mut Memory) {
        let Terrain { kernels, index, books, .. } = terrain;
        let limit = self.screen_limit(terrain);
        let (scorer, prefetcher) = (&mut self.scorers[0], &mut *memory.prefetcher);
        let scoring = Scoring { book: &books[0], scorer, lines: index.codes, stride: 1, prefetcher };
        if books.len() == 1 {
            kernels.offer(scoring, rows, &mut self.pool);
        } else {
            kernels.screen(scoring, rows, limit, &mut self.screened);
            memory.ask_for(*kernels, &self.screened.rows, index.refinements, books.len() - 1);
        }
        self.codes_scored += rows.len();
    }

    /// Brings the pool up to date with the rows that were screened last.
    #[inline]
    pub fn refine(&mut self, terrain: &Terrain, memory: &mut Memory) {
        let Terrain { kernels, index, books, .. } = terrain;
        if books.len() == 1 || self.screened.rows.is_empty() {
            return;
        }
        for (line, (book, scorer)) in books.iter().zip(&mut self.scorers).skip(1).enumerate() {
            let (lines, prefetcher) = (&index.refinements[line..], &mut *memory.prefetcher);
            kernels.refine(
                Scoring { book, scorer, lines, stride: books.len() - 1, prefetcher },
                &mut self.screened,
            );
        }
        let least = kernels.offer_refined(&mut self.screened, &mut self.pool);
        self.least_correction = Some(self.least_correction.map_or(least, |earlier| earlier.min(least)));
        self.codes_scored += self.screened.rows.len();
    }
}
