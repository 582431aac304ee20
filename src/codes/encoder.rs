//! Turning placed rows into records.

use super::choose::CodeChoice;
use super::layout::PlaneGroup;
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
    dropped_weights: [f32; 2],
}

/// The codes of some rows.
#[derive(Default)]
pub(crate) struct Records {
    pub first_lines: Vec<Line>,
    pub further_lines: Vec<Line>,
}

impl<'a> Encoder<'a> {
    pub fn new(
        kernels: Kernels,
        basis: &Basis,
        choice: CodeChoice,
        anchors: &'a Rows,
        random: &mut Random,
    ) -> Self {
        let CodeChoice { layout, variances, dropped_weights } = choice;
        let (mut steps, mut mixing) = (vec![0.0; layout.planes()], Vec::new());
        let variance_of = |group: &PlaneGroup| variances[group.components.clone()].iter().sum::<f32>();
        for groups in layout.groups(basis.len()).chunk_by(|a, b| a.line == b.line) {
            let line_variance = groups.iter().map(variance_of).sum::<f32>().max(1e-30);
            for group in groups {
                // Where the line's share of a residual has length 1, each slot has this variance.
                let variance = (variance_of(group) / line_variance).max(1e-6) / group.slots() as f32;
                steps[group.planes.clone()].fill(group.unit_step() * variance.sqrt());
                mixing.push((group.components.clone(), group.outputs()));
            }
        }
        let matrix = basis.mixed(layout.planes(), &mixing, random);
        let projected_anchors = matrix.project(kernels, anchors);
        Encoder { kernels, layout, steps, matrix, anchors, projected_anchors, dropped_weights }
    }

    /// Appends the codes of `rows` against one anchor. `offset` gives what to add to each row's estimates.
    pub fn encode(&self, mut rows: Rows, anchor: u16, offset: impl Fn(usize) -> f32, records: &mut Records) {
        let (kernels, books) = (self.kernels, Codebook::of_lines(&self.layout.lines, &self.steps, &[]));
        rows.iter_mut().for_each(|row| kernels.add_scaled(row, self.anchors.row(anchor.into()), -1.0));
        for (row, (residual, projected)) in
            rows.iter().zip(self.matrix.project(kernels, &rows).iter()).enumerate()
        {
            // What the lines so far leave out is stood in for by a share of its squared length. Each line
            // takes back the stand-in of the one before.
            let (mut dropped, mut stand_in) = (kernels.dot(residual, residual), -offset(row));
            for (place, book) in books.iter().enumerate() {
                let coded = book.planes_of(projected);
                let squares = kernels.dot(coded, coded);
                let (mut line, dot) = kernels.encode(book, coded, squares.sqrt());
                // This factor makes the estimate exact for a query at the row itself, and unbiased near it.
                // The norm makes up for the factor's rounding.
                let factor = Tail::factor_near(if dot > 0.0 { squares / dot } else { 0.0 }, anchor);
                dropped = (dropped - squares).max(0.0);
                let taken_back =
                    std::mem::replace(&mut stand_in, self.dropped_weights[place.min(1)] * dropped);
                let norm = 2.0 * factor * dot - squares + stand_in - taken_back;
                line.0[Tail::OFFSET..].copy_from_slice(Tail { norm, factor }.as_bytes());
                if place == 0 { &mut records.first_lines } else { &mut records.further_lines }.push(line);
            }
        }
    }
}
