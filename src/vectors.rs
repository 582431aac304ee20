//! Borrowed matrices of vectors, in any element type.

use crate::error::{Error, Result, named_enum};
use half::{bf16, f16};
use zerocopy::{Immutable, IntoBytes};

/// The largest dimension that an index can have.
pub const MAX_DIM: usize = 65_536;

/// The type of a vector's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// IEEE single precision.
    #[default]
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// Unsigned bytes.
    U8,
    /// Signed bytes.
    I8,
}

named_enum!(Element, "element type", { F32 => "f32", F16 => "f16", Bf16 => "bf16", U8 => "u8", I8 => "i8" });

impl Element {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Element::F32 => 4,
            Element::F16 | Element::Bf16 => 2,
            Element::U8 | Element::I8 => 1,
        }
    }
}

/// The Rust types of the elements: `f32`, [`f16`](struct@f16), [`bf16`], `u8` and `i8`.
pub trait Scalar: sealed::Sealed {}

mod sealed {
    pub trait Sealed: super::IntoBytes + super::Immutable + Sized {
        const ELEMENT: super::Element;
    }
}

macro_rules! scalars {
    ($($type:ty => $element:ident),*) => {$(
        impl sealed::Sealed for $type {
            const ELEMENT: Element = Element::$element;
        }
        impl Scalar for $type {}
    )*};
}
scalars!(f32 => F32, f16 => F16, bf16 => Bf16, u8 => U8, i8 => I8);

/// Vectors of one dimension, one after another in a borrowed slice.
///
/// ```
/// let vectors = annfile::Vectors::new(&[1u8, 2, 3, 4, 5, 6], 3)?;
/// assert_eq!((vectors.rows(), vectors.element()), (2, annfile::Element::U8));
/// # Ok::<(), annfile::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) element: Element,
    pub(crate) dim: usize,
}

impl<'a> Vectors<'a> {
    /// Views `values` as rows of `dim` values.
    pub fn new<T: Scalar>(values: &'a [T], dim: usize) -> Result<Self> {
        Self::from_bytes(values.as_bytes(), T::ELEMENT, dim)
    }

    /// Views little-endian `bytes`, at any alignment, as rows of `dim` values.
    pub fn from_bytes(bytes: &'a [u8], element: Element, dim: usize) -> Result<Self> {
        check_dim(dim)?;
        let vectors = Vectors { bytes, element, dim };
        if !bytes.len().is_multiple_of(vectors.row_bytes()) {
            return Err(Error::invalid(format!("row {} has fewer than {dim} values", vectors.rows())));
        }
        Ok(vectors)
    }

    /// The number of vectors.
    pub fn rows(&self) -> usize {
        self.bytes.len() / self.row_bytes()
    }

    /// The number of values in each vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The type of the values.
    pub fn element(&self) -> Element {
        self.element
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.dim * self.element.bytes()
    }

    pub(crate) fn slice(self, rows: std::ops::Range<usize>) -> Self {
        Vectors { bytes: &self.bytes[rows.start * self.row_bytes()..rows.end * self.row_bytes()], ..self }
    }

    pub(crate) fn check_dim(&self, expected: usize) -> Result<()> {
        if self.dim == expected { Ok(()) } else { Err(Error::WrongDimension { expected, found: self.dim }) }
    }
}

impl std::fmt::Debug for Vectors<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Vectors({} x {}, {})", self.rows(), self.dim, self.element)
    }
}

pub(crate) fn check_dim(dim: usize) -> Result<()> {
    if (1..=MAX_DIM).contains(&dim) {
        return Ok(());
    }
    Err(Error::invalid(format!("dimension {dim} is not supported: it must be from 1 to {MAX_DIM}")))
}

/// Fails at the first value of `row` that is NaN or infinite.
pub(crate) fn check_finite(values: &[f32], row: u64) -> Result<()> {
    values
        .iter()
        .position(|value| !value.is_finite())
        .map_or(Ok(()), |column| Err(Error::NotFinite { row, column }))
}
