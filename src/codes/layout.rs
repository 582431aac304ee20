//! How the principal components are laid out in the planes of a code's lines.

use crate::kernels::{LineKind, Tail};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub lines: Vec<LineKind>,
}

/// A line's planes of one width. They share a run of components, mixed evenly.
pub(super) struct PlaneGroup {
    pub line: usize,
    bits: u8,
    pub planes: Range<usize>,
    pub components: Range<usize>,
}

impl Layout {
    /// Every layout of so many lines in which planes get no wider after the first line.
    pub(super) fn all(lines: usize) -> Vec<Layout> {
        let mut layouts = vec![Layout { lines: Vec::new() }];
        for _ in 0..lines {
            let longer = layouts.iter().flat_map(|layout| {
                let least = layout.lines.iter().skip(1).next_back().map_or(0, |&kind| kind as u8);
                let kinds = LineKind::ALL.iter().filter(move |&&kind| kind as u8 >= least);
                kinds.map(|&kind| Layout { lines: [&layout.lines[..], &[kind]].concat() })
            });
            layouts = longer.collect();
        }
        layouts
    }

    pub fn planes(&self) -> usize {
        self.lines.iter().map(|kind| kind.planes()).sum()
    }

    /// Deals out `components` components, strongest first.
    pub(super) fn groups(&self, components: usize) -> Vec<PlaneGroup> {
        let (mut groups, mut planes) = (Vec::new(), 0..0);
        for (line, kind) in self.lines.iter().enumerate() {
            for equal in kind.plane_bits().chunk_by(|a, b| a == b) {
                planes = planes.end..planes.end + equal.len();
                let [start, end] =
                    [planes.start, planes.end].map(|plane| components.min(plane * Tail::OFFSET));
                groups.push(PlaneGroup {
                    line,
                    bits: equal[0],
                    planes: planes.clone(),
                    components: start..end,
                });
            }
        }
        groups
    }
}

impl PlaneGroup {
    /// How many values the planes hold: at least as many as there are components.
    pub fn slots(&self) -> usize {
        self.planes.len() * Tail::OFFSET
    }

    /// The places of those values among all outputs of the projection.
    pub fn outputs(&self) -> Vec<usize> {
        self.planes.clone().flat_map(|plane| 64 * plane..64 * plane + Tail::OFFSET).collect()
    }

    /// The best distance between levels for normally distributed values of variance 1.
    pub fn unit_step(&self) -> f32 {
        [1.596, 0.996, 0.586, 0.335, 0.188, 0.104, 0.057][usize::from(self.bits) - 1]
    }

    /// The variance that rounding at that step adds, once the code is scaled to have no bias.
    pub fn unit_error(&self) -> f32 {
        let lost = [0.3634, 0.1188, 0.0374, 0.0115, 0.0035, 0.00104, 0.0003][usize::from(self.bits) - 1];
        lost / (1.0 - lost)
    }
}
