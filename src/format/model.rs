//! The model section: how a segment turns a vector into the space of its codes.

use super::Section;
use crate::error::{Error, Result};
use crate::kernels::{LineKind, MAX_LINES, Plane, Projection, planes_for};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The model's single numbers.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ModelHead {
    /// For the inner product: the length to which queries are scaled.
    pub query_length: f64,
    /// Brings centred rows to about unit length.
    pub scale: f32,
    /// How fast estimates rise with the logarithm of a neighbour's rank.
    pub growth: f32,
}

const MAX_PLANES: usize = 8 * MAX_LINES;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    numbers: ModelHead,
    /// The kind of each line of a record, then zeros.
    lines: [u8; MAX_LINES],
    reserved: [u8; 40],
    steps: [f32; MAX_PLANES],
}

const _: () = assert!(size_of::<Head>() == 320);

#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    pub head: ModelHead,
    line_kinds: [LineKind; MAX_LINES],
    line_count: usize,
    pub steps: &'a [f32],
    pub mean: &'a [Plane],
    pub projection: Projection<'a>,
}

impl<'a> Model<'a> {
    pub fn lines(&self) -> &[LineKind] {
        &self.line_kinds[..self.line_count]
    }

    pub fn encode(
        numbers: ModelHead,
        lines: &[LineKind],
        steps: &[f32],
        mean: &[Plane],
        projection: Projection,
    ) -> Vec<u8> {
        let mut head = Head { numbers, lines: [0; MAX_LINES], reserved: [0; 40], steps: [0.0; MAX_PLANES] };
        head.lines.iter_mut().zip(lines).for_each(|(number, &kind)| *number = kind as u8);
        head.steps[..steps.len()].copy_from_slice(steps);
        [head.as_bytes(), mean.as_bytes(), projection.scales.as_bytes(), projection.weights.as_bytes()]
            .concat()
    }

    /// Reads `bytes`, the content of `section`.
    pub fn parse(section: &Section, bytes: &'a [u8], dim: usize) -> Result<Model<'a>> {
        let wrong_length = || section.damaged(0, "wrong length");
        let (head, rest) = Head::ref_from_prefix(bytes).map_err(|_| wrong_length())?;
        let (mut line_kinds, mut line_count, mut planes) = ([LineKind::Bits7; MAX_LINES], 0, 0);
        for &number in head.lines.iter().take_while(|&&number| number != 0) {
            let kind = LineKind::of_number(number).ok_or_else(|| Error::too_new("line kind", number))?;
            line_kinds[line_count] = kind;
            line_count += 1;
            planes += kind.planes();
        }
        if planes == 0 {
            return Err(section.damaged(0, "a record has no lines"));
        }
        let (mean, rest) =
            <[Plane]>::ref_from_prefix_with_elems(rest, planes_for(dim)).map_err(|_| wrong_length())?;
        let (scales, rest) =
            <[Plane]>::ref_from_prefix_with_elems(rest, planes).map_err(|_| wrong_length())?;
        let weights = <[[u8; 32]]>::ref_from_bytes_with_elems(rest, 4 * planes * dim.div_ceil(2))
            .map_err(|_| wrong_length())?;
        let projection = Projection { dim, weights, scales };
        Ok(Model {
            head: head.numbers,
            line_kinds,
            line_count,
            steps: &head.steps[..planes],
            mean,
            projection,
        })
    }
}
