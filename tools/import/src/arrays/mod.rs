//! The formats that hold arrays of fixed-size items: one in a file, or several under names.

mod bin;
mod bundle;
mod dense;
#[cfg(feature = "hdf5")]
pub(crate) mod hdf5;
mod matrix;
mod npy;
pub(crate) mod npz;
mod reader;
pub(crate) mod safetensors;
mod scalar;
mod scipy;
mod vecs;
mod window;

use anyhow::{Result, ensure};

pub(crate) use bin::recognise as recognise_bin;
pub(crate) use npy::MAGIC as NPY_MAGIC;
use reader::{ArrayReader, Cells};
#[cfg(feature = "arrow")]
pub(crate) use scalar::Kind;
pub use scalar::Scalar;

use crate::{Options, Purpose, Reader, Source};

/// How a file of one matrix arranges its numbers, and their type where it has only one.
#[derive(Clone, Copy)]
pub enum Layout {
    Npy,
    Vecs(Scalar),
    Bin(Scalar),
}

pub(crate) fn open(layout: Layout, source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(options.purpose != Purpose::Fields, "it is one array, but fields need columns with names");
    let matrix = match layout {
        Layout::Npy => npy::open(source, options)?,
        Layout::Vecs(scalar) => vecs::open(source, scalar)?,
        Layout::Bin(scalar) => bin::open(source, scalar, options.purpose)?,
    };
    let mut reader = ArrayReader::new(matrix.expected_rows);
    if options.purpose == Purpose::Ids {
        let columns = matrix.shape.columns;
        ensure!(columns == 1, "ids must be a 1-D array, but it has {columns} columns");
        reader.set_ids("", Cells::Items(matrix))?;
    } else {
        reader.set_matrix(matrix, options)?;
    }
    Ok(Box::new(reader))
}
