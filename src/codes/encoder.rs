//! Turning placed rows into records.

use super::choose::CodeChoice;
use super::{Basis, Layout, Matrix, Rows};
use crate::kernels::{Codebook, Kernels, Line, Tail};
use crate::random::Random;
use zerocopy::IntoBytes;

pub(crate) struct Encoder<'a> {
    pub kernels: Kernels,
    pub layout: Layout,
    pub steps: Vec<f32>,
    pub matrix: Matrix,
    anchors: &'a Rows,
    pub projected_anchors: Rows,
    dropped_weight: f32,
}

impl<'a> Encoder<'a> {
    pub fn new(
        kernels: Kernels,
        basis: &Basis,
        choice: CodeChoice,
        anchors: &'a Rows,
        random: &mut Random,
    ) -> Self {
        let CodeChoice { layout, variances, dropped_weight } = choice;
        let groups = layout.groups(basis.len());
        let coded_variance: f32 = groups.iter().flat_map(|group| &variances[group.components.clone()]).sum();
        let mut steps = vec![0.0; layout.planes()];
        for group in &groups {
            // A residual of length 1 has this variance in each of the group's slots.
            let share = variances[group.components.clone()].iter().sum::<f32>() / coded_variance.max(1e-30);
            let step = group.unit_step() * (share.max(1e-6) / group.slots as f32).sqrt();
            group.planes.iter().for_each(|&plane| steps[plane] = step);
        }
        let outputs = |planes: &[usize]| planes.iter().flat_map(|&plane| layout.slots(plane)).collect();
        let mixing: Vec<_> =
            groups.iter().map(|group| (group.components.clone(), outputs(&group.planes))).collect();
        let matrix = basis.mixed(layout.planes(), &mixing, random);
        let projected_anchors = matrix.project(kernels, anchors);
        Encoder { kernels, layout, steps, matrix, anchors, projected_anchors, dropped_weight }
    }

    /// The records of `rows`, coded against one anchor. `offset` gives what to add to each row's estimates.
    pub fn encode(&self, mut rows: Rows, anchor: u16, offset: impl Fn(usize) -> f32) -> Vec<Line> {
        let (kernels, lines) = (self.kernels, self.layout.lines.len());
        let book = Codebook { lines: &self.layout.lines, steps: &self.steps, anchors: &[] };
        rows.iter_mut().for_each(|row| kernels.add_scaled(row, self.anchors.row(anchor.into()), -1.0));
        let projected = self.matrix.project(kernels, &rows);
        let mut records = vec![Line::ZERO; rows.len() * lines];
        for (row, record) in records.chunks_mut(lines).enumerate() {
            let (residual, coded) = (rows.row(row), projected.row(row));
            let coded_squares = kernels.dot(coded, coded);
            let dropped_squares = (kernels.dot(residual, residual) - coded_squares).max(0.0);
            // This factor makes the estimate exact for a query at the row itself, and unbiased near it.
            // The norm makes up for the factor's rounding.
            let dot = kernels.encode(&book, coded, coded_squares.sqrt(), record);
            let factor = if dot > 0.0 { half::bf16::from_f32(coded_squares / dot) } else { half::bf16::ZERO };
            let norm = 2.0 * factor.to_f32() * dot - coded_squares
                + self.dropped_weight * dropped_squares
                + offset(row);
            let tail = Tail { norm, anchor, factor: factor.to_bits() };
            record[lines - 1].0[Tail::OFFSET..].copy_from_slice(tail.as_bytes());
        }
        records
    }
}
