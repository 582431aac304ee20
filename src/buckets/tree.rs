//! The bucket directory in a file, and the way from its root to a query's first rows.

use super::MAX_LEAF_ROWS;
use crate::kernels::{Kernels, Line, Pool, Reach, Scoring};
use std::ops::Range;

/// Groups, cells and leaves.
pub(crate) const LEVELS: usize = 3;

/// Nodes are numbered level by level, and the rows come after them. The children of node `n` are
/// `children[n]..children[n + 1]`, and those of the root are `0..children[0]`.
#[derive(Clone, Copy)]
pub(crate) struct BucketTree<'a> {
    pub children: &'a [u32],
    /// Each node's centre, coded like a row's first line.
    pub records: &'a [Line],
}

impl BucketTree<'_> {
    /// The `children` array, from the first child of each node within the next level.
    pub fn number_children(starts: &[Vec<u32>; LEVELS]) -> Vec<u32> {
        let (mut children, mut next_level) = (Vec::new(), 0);
        for starts in starts {
            children.pop();
            next_level += starts.len() as u32 - 1;
            children.extend(starts.iter().map(|start| next_level + start));
        }
        children
    }

    pub fn nodes(&self) -> u32 {
        self.children.len() as u32 - 1
    }

    pub fn leaves(&self) -> usize {
        self.children[..self.children.len() - 1]
            .iter()
            .rev()
            .take_while(|&&child| child >= self.nodes())
            .count()
    }

    /// The rows of a leaf. In a damaged file they may be the wrong ones, but they are few and below `rows`.
    pub fn rows(&self, leaf: u32, rows: u32) -> Range<u32> {
        let [start, end] =
            [leaf, leaf + 1].map(|node| self.children[node as usize].saturating_sub(self.nodes()).min(rows));
        start..end.clamp(start, start + MAX_LEAF_ROWS as u32)
    }

    /// Each cell's node and rows. Even in a damaged file they follow each other from row 0 up to `rows`.
    pub fn cells(&self, rows: u32) -> impl Iterator<Item = (u32, Range<u32>)> {
        let (tree, nodes) = (*self, self.nodes());
        let first_child = move |node: u32| tree.children[node.min(nodes) as usize];
        let first = first_child(0).min(nodes - 1);
        let (end, mut free) = (first_child(first).clamp(first + 1, nodes), 0);
        (first..end).map(move |cell| {
            let next =
                if cell + 1 == end { rows } else { first_child(first_child(cell + 1)).saturating_sub(nodes) };
            let own = free..next.clamp(free, rows);
            free = own.end;
            (cell, own)
        })
    }

    /// Descends, keeping the best `beams[level]` nodes of each level. The leaves end up in `pool`.
    pub fn route(
        &self,
        kernels: Kernels,
        scoring: Scoring,
        beams: [usize; LEVELS],
        pool: &mut Pool,
        frontier: &mut Vec<u32>,
    ) -> usize {
        let (Scoring { book, scorer, lines, stride, prefetcher }, nodes, mut scored) =
            (scoring, self.nodes(), 0);
        frontier.clear();
        frontier.extend(0..self.children[0].min(nodes));
        for (level, beam) in beams.into_iter().enumerate() {
            if level > 0 {
                frontier.clear();
                for parent in pool.candidates().map(|candidate| candidate.row() as usize) {
                    // Only damage can make a level longer than the whole tree.
                    let start = self.children[parent].min(nodes);
                    frontier.extend(
                        start
                            ..self.children[parent + 1].min(nodes).min(start + nodes - frontier.len() as u32),
                    );
                }
                prefetcher.queue(kernels, frontier, lines, stride);
            }
            pool.start(Reach::best(beam));
            kernels.offer(Scoring { book, scorer, lines, stride, prefetcher }, frontier, pool);
            scored += frontier.len();
        }
        scored
    }
}
