//! How the principal components are laid out in a record's planes.

use crate::kernels::{LineKind, Tail};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub lines: Vec<LineKind>,
}

/// The planes of one width. They share a run of components, mixed evenly.
pub(super) struct PlaneGroup {
    pub bits: u8,
    pub planes: Vec<usize>,
    pub components: Range<usize>,
    /// How many values the planes hold: at least as many as there are components.
    pub slots: usize,
}

impl Layout {
    /// Every layout of so many lines. The order of lines does not matter, except that the narrowest
    /// planes are the ones to lose slots to the tail.
    pub(super) fn all(lines: usize) -> Vec<Layout> {
        let mut layouts = vec![Layout { lines: Vec::new() }];
        for _ in 0..lines {
            let longer = layouts.iter().flat_map(|layout| {
                let kinds = LineKind::ALL
                    .iter()
                    .skip_while(|&kind| layout.lines.last().is_some_and(|last| last != kind));
                kinds.map(|&kind| Layout { lines: [&layout.lines[..], &[kind]].concat() })
            });
            layouts = longer.collect();
        }
        layouts
    }

    pub fn plane_bits(&self) -> impl Iterator<Item = u8> {
        self.lines.iter().flat_map(|kind| kind.plane_bits()).copied()
    }

    pub fn planes(&self) -> usize {
        self.plane_bits().count()
    }

    /// The places of a plane's values among all outputs of the projection.
    pub(super) fn slots(&self, plane: usize) -> Range<usize> {
        let in_last_line = self.lines.last().map_or(0, |kind| kind.plane_bits().len());
        let count = if plane + in_last_line >= self.planes() { Tail::OFFSET } else { 64 };
        64 * plane..64 * plane + count
    }

    /// Deals out `components` components, the strongest to the widest planes.
    pub(super) fn groups(&self, components: usize) -> Vec<PlaneGroup> {
        let mut dealt = 0;
        let group = |bits: u8| {
            let planes: Vec<_> = (0..)
                .zip(self.plane_bits())
                .filter(|&(_, width)| width == bits)
                .map(|(plane, _)| plane)
                .collect();
            let slots = planes.iter().map(|&plane| self.slots(plane).len()).sum::<usize>();
            let components = dealt..components.min(dealt + slots);
            dealt = components.end;
            (slots > 0).then_some(PlaneGroup { bits, planes, components, slots })
        };
        (1..8).rev().filter_map(group).collect()
    }
}

impl PlaneGroup {
    /// The best distance between levels for normally distributed values of variance 1 (Max, 1960).
    pub fn unit_step(&self) -> f32 {
        [1.596, 0.996, 0.586, 0.335, 0.188, 0.104, 0.057][usize::from(self.bits) - 1]
    }

    /// The variance that rounding at that step adds, once the code is scaled to have no bias.
    pub fn unit_error(&self) -> f32 {
        let lost = [0.3634, 0.1188, 0.0374, 0.0115, 0.0035, 0.00104, 0.0003][usize::from(self.bits) - 1];
        lost / (1.0 - lost)
    }
}
