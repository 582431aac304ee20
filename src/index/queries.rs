//! A caller's queries, checked and in the form that a file's rows are compared with.

use super::Snapshot;
use crate::error::{Error, Result};
use crate::format::Schema;
use crate::kernels::{EncodedRows, Encoding, ExactQuery, Kernels};
use crate::vectors::{Element, Vectors, check_finite};
use std::borrow::Cow;
use zerocopy::FromBytes;

pub(super) enum Queries<'a> {
    Floats(Cow<'a, [f32]>),
    Rows(EncodedRows),
}

/// Fails unless `vectors` may be rows or queries of such a file.
pub(super) fn check_shape(schema: &Schema, vectors: Vectors) -> Result<()> {
    match vectors.element() {
        _ if schema.is_sparse() => Ok(()),
        Element::Sparse => Err(Error::invalid("the vectors are sparse, but those of the index are dense")),
        _ => vectors.check_dim(schema.dim / schema.values_per_element()),
    }
}

impl<'a> Queries<'a> {
    /// `vectors` have passed [`check_shape`]. Errors count rows from `first_row`.
    pub fn new(
        kernels: Kernels,
        schema: &Schema,
        vectors: Vectors<'a>,
        first_row: usize,
    ) -> Result<Queries<'a>> {
        if !schema.encoding().has_numbers() {
            return EncodedRows::new(kernels, vectors, (schema.element, schema.encoding()), first_row as u64)
                .map(Queries::Rows);
        }
        Ok(Queries::Floats(match <[f32]>::ref_from_bytes(vectors.bytes) {
            Ok(values) if vectors.element() == Element::F32 => values.into(),
            _ => {
                let mut values = vec![0.0; vectors.rows() * schema.dim];
                kernels.decode(Encoding::of(vectors.element()), vectors.bytes, &mut values);
                values.into()
            }
        }))
    }

    /// Calls `take` with each query.
    #[inline]
    pub fn for_each<'q>(
        &'q self,
        snapshot: &Snapshot,
        first_row: usize,
        mut take: impl FnMut(ExactQuery<'q>),
    ) -> Result<()> {
        let (kernels, schema) = (snapshot.kernels, &snapshot.manifest.schema);
        match self {
            Queries::Rows(rows) => rows
                .iter()
                .for_each(|row| take(ExactQuery::of_row(kernels, schema.encoding(), row, schema.metric))),
            Queries::Floats(values) => {
                for (row, values) in (first_row as u64..).zip(values.chunks(schema.dim)) {
                    let query = ExactQuery::new(kernels, values, schema.metric);
                    if !query.squared_norm.is_finite() {
                        check_finite(values, row)?;
                    }
                    take(query);
                }
            }
        }
        Ok(())
    }
}
