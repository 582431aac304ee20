//! Borrowed matrices of vectors, in any element type.

use crate::error::{Error, Result, named_enum};
use half::{bf16, f16};
use zerocopy::{Immutable, IntoBytes};

/// The largest dimension that an index of dense rows can have. Packed bytes count as 8 each.
pub const MAX_DIM: usize = 65_536;
/// The same for sparse rows.
pub const MAX_SPARSE_DIM: usize = u32::MAX as usize;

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
    /// Unsigned bytes. Under the Hamming or Jaccard distance each is 8 bits, the highest first.
    U8,
    /// Signed bytes. Under the Hamming or Jaccard distance each is 8 bits too.
    I8,
    /// 0 or 1, for the Hamming and Jaccard distances: a `bool` to the caller, and one bit in the file.
    Bit,
    /// The `f32` values that are not zero, each with its index. See [`Vectors::sparse`].
    Sparse,
}

named_enum!(Element, "element type", { F32 => "f32", F16 => "f16", Bf16 => "bf16", U8 => "u8", I8 => "i8", Bit => "bit", Sparse => "sparse" });

impl Element {
    /// The size of one value, with its index if it is sparse.
    pub fn bytes(self) -> usize {
        match self {
            Element::F32 => 4,
            Element::F16 | Element::Bf16 => 2,
            Element::U8 | Element::I8 | Element::Bit => 1,
            Element::Sparse => 8,
        }
    }
}

/// The Rust types of the elements: `f32`, [`f16`](struct@f16), [`bf16`], `u8`, `i8` and `bool`.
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
scalars!(f32 => F32, f16 => F16, bf16 => Bf16, u8 => U8, i8 => I8, bool => Bit);

/// Vectors of one dimension, one after another in a borrowed slice.
///
/// ```
/// let vectors = annfile::Vectors::new(&[1u8, 2, 3, 4, 5, 6], 3)?;
/// assert_eq!((vectors.rows(), vectors.element()), (2, annfile::Element::U8));
/// # Ok::<(), annfile::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    /// The values. Sets have none.
    pub(crate) bytes: &'a [u8],
    /// Of sparse rows: where each starts among the indices and values, and where the last ends.
    starts: &'a [u64],
    indices: &'a [u32],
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
        check_dim(dim, element)?;
        let vectors = Vectors { bytes, element, dim, starts: &[], indices: &[] };
        if element == Element::Sparse {
            return Err(Error::invalid("sparse rows need their indices: use `Vectors::sparse`"));
        } else if !bytes.len().is_multiple_of(vectors.row_bytes()) {
            return Err(Error::invalid(format!("row {} has fewer than {dim} values", vectors.rows())));
        }
        Ok(vectors)
    }

    /// Views a matrix in compressed sparse rows: row `r` has the `indices` and `values` from `starts[r]` up to
    /// `starts[r + 1]`. A row's indices may come in any order, each once. Zeros are left out.
    ///
    /// ```
    /// use annfile::{Builder, Metric, Vectors};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("words.ann");
    /// let rows = Vectors::sparse(&[0, 2, 3], &[7, 900_000, 12], &[3.0, 4.0, 1.0], 1_000_000)?;
    /// let index = Builder::new(&path, rows.dim()).metric(Metric::Cosine).build(rows)?;
    /// let answers = index.search_batch(Vectors::sparse(&[0, 1], &[12], &[5.0], 13)?).top(1).run()?;
    /// assert!(answers[0][0].id == 1 && answers[0][0].distance == 0.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sparse(starts: &'a [u64], indices: &'a [u32], values: &'a [f32], dim: usize) -> Result<Self> {
        if values.len() != indices.len() {
            return Err(Error::invalid(format!(
                "there are {} values for {} indices",
                values.len(),
                indices.len()
            )));
        }
        Ok(Vectors { bytes: values.as_bytes(), ..Vectors::sets(starts, indices, dim)? })
    }

    /// Views sets of numbers below `dim`, as [sparse](Vectors::sparse) rows whose values are all 1.
    pub fn sets(starts: &'a [u64], indices: &'a [u32], dim: usize) -> Result<Self> {
        check_dim(dim, Element::Sparse)?;
        let is_misplaced = |bounds: &[u64]| bounds[0] > bounds[1] || bounds[1] > indices.len() as u64;
        if starts.is_empty() {
            return Err(Error::invalid("sparse rows need one more start than there are rows"));
        } else if let Some(row) = starts.windows(2).position(is_misplaced) {
            return Err(Error::invalid(format!("row {row} ends before its start, or after the last index")));
        }
        Ok(Vectors { bytes: &[], starts, indices, element: Element::Sparse, dim })
    }

    /// A single row of any length. An empty one stands for an empty set.
    pub(crate) fn one(values: &'a [f32]) -> Self {
        let values = if values.is_empty() { &[0.0] } else { values };
        Vectors {
            bytes: values.as_bytes(),
            element: Element::F32,
            dim: values.len(),
            starts: &[],
            indices: &[],
        }
    }

    /// The indices and values of a sparse row, as they were given.
    pub(crate) fn entries_of(&self, row: usize) -> impl Iterator<Item = (u32, f32)> {
        let values = self.bytes.as_chunks().0;
        let value_at = |place: usize| values.get(place).map_or(1.0, |&bytes| f32::from_le_bytes(bytes));
        (self.starts[row] as usize..self.starts[row + 1] as usize)
            .map(move |place| (self.indices[place], value_at(place)))
    }

    /// The number of vectors.
    pub fn rows(&self) -> usize {
        self.starts.len().checked_sub(1).unwrap_or_else(|| self.bytes.len() / self.row_bytes())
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
        if self.element == Element::Sparse {
            return Vectors { starts: &self.starts[rows.start..=rows.end], ..self };
        }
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

pub(crate) fn check_dim(dim: usize, element: Element) -> Result<()> {
    let most = if element == Element::Sparse { MAX_SPARSE_DIM } else { MAX_DIM };
    if (1..=most).contains(&dim) {
        return Ok(());
    }
    Err(Error::invalid(format!("dimension {dim} is not supported: it must be from 1 to {most}")))
}

/// Fails at the first value of `row` that is NaN or infinite.
pub(crate) fn check_finite(values: &[f32], row: u64) -> Result<()> {
    values
        .iter()
        .position(|value| !value.is_finite())
        .map_or(Ok(()), |column| Err(Error::NotFinite { row, column }))
}
