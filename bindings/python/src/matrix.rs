//! Borrowing vectors and codes from Python objects. What has another layout goes through `annfile._vectors` first.
#![allow(unsafe_code)]

use annfile::{Element, Vectors};
use numpy::{PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::failure::Result;
use crate::table::TableRows;

const HELPERS: &str = "annfile._vectors";

pub enum Matrix<'py> {
    /// In C order and native byte order, with one or two dimensions.
    Dense(Bound<'py, PyUntypedArray>, Element),
    Sparse(Sparse<'py>),
    Table(Bound<'py, TableRows>),
}

#[derive(FromPyObject)]
pub struct Sparse<'py> {
    starts: PyReadonlyArray1<'py, u64>,
    indices: PyReadonlyArray1<'py, u32>,
    /// Sets have none.
    values: Option<PyReadonlyArray1<'py, f32>>,
    dim: usize,
    is_single: bool,
}

impl<'py> Matrix<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Some(matrix) = Matrix::as_it_is(object) {
            return Ok(matrix);
        }
        let prepared = object.py().import(HELPERS)?.call_method1("prepared", (object,))?;
        Matrix::as_it_is(&prepared).map_or_else(|| prepared.extract().map(Matrix::Sparse), Ok)
    }

    fn as_it_is(object: &Bound<'py, PyAny>) -> Option<Self> {
        // A subclass may be a masked array.
        let Ok(array) = object.cast_exact::<PyUntypedArray>() else {
            return object.cast::<TableRows>().ok().cloned().map(Matrix::Table);
        };
        let dtype = array.dtype();
        let element = match dtype.char() {
            b'f' => Element::F32,
            b'e' => Element::F16,
            b'B' => Element::U8,
            b'b' => Element::I8,
            b'?' => Element::Bit,
            // That of the package ml_dtypes.
            b'E' if dtype.itemsize() == 2 => Element::Bf16,
            _ => return None,
        };
        let is_plain = array.is_c_contiguous() && dtype.is_native_byteorder() != Some(false);
        (is_plain && matches!(array.ndim(), 1 | 2)).then(|| Matrix::Dense(array.clone(), element))
    }

    /// Whether it is one vector, as opposed to a matrix that may have one row.
    pub fn is_single(&self) -> bool {
        match self {
            Matrix::Dense(array, _) => array.ndim() == 1,
            Matrix::Sparse(sparse) => sparse.is_single,
            Matrix::Table(_) => false,
        }
    }

    pub fn vectors(&self) -> Result<Vectors<'_>> {
        Ok(match self {
            Matrix::Dense(array, element) => {
                // SAFETY: `as_it_is` has checked that the array is contiguous and that its items have the
                // element's size. `self` keeps it alive, and NumPy allocates even for an empty one. As with
                // NumPy's own functions, no other thread may write to an array that a call is reading.
                let bytes = unsafe {
                    let start = (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data;
                    std::slice::from_raw_parts(start.cast::<u8>(), array.len() * element.bytes())
                };
                Vectors::from_bytes(bytes, *element, array.shape()[array.ndim() - 1])?
            }
            Matrix::Sparse(Sparse { starts, indices, values, dim, .. }) => match values {
                Some(values) => {
                    Vectors::sparse(slice_of(starts)?, slice_of(indices)?, slice_of(values)?, *dim)?
                }
                None => Vectors::sets(slice_of(starts)?, slice_of(indices)?, *dim)?,
            },
            Matrix::Table(table) => table.get().vectors()?,
        })
    }
}

pub fn slice_of<'a, T: numpy::Element>(array: &'a PyReadonlyArray1<T>) -> PyResult<&'a [T]> {
    Ok(array.as_slice()?)
}

/// Binary codes that were made elsewhere, or none.
pub struct Codes<'py>(Option<PyReadonlyArray1<'py, u8>>);

impl<'py> Codes<'py> {
    pub fn of(object: Option<&Bound<'py, PyAny>>) -> PyResult<Self> {
        let Some(object) = object else { return Ok(Codes(None)) };
        Ok(Codes(Some(object.py().import(HELPERS)?.call_method1("code_bytes", (object,))?.extract()?)))
    }

    pub fn bytes(&self) -> PyResult<&[u8]> {
        self.0.as_ref().map_or(Ok(&[]), slice_of)
    }
}
