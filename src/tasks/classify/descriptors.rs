//! Copies of vectors, dense or sparse, from which any rows can be taken for a search.

use crate::{Element, Error, Result, Vectors};

#[derive(Default)]
pub(super) struct Descriptors {
    element: Element,
    /// 0 before the first rows.
    dim: usize,
    bytes: Vec<u8>,
    starts: Vec<u64>,
    indices: Vec<u32>,
    values: Vec<f32>,
}

impl Descriptors {
    /// Appends the `rows` of `vectors`.
    pub fn extend(&mut self, vectors: Vectors, rows: impl Iterator<Item = usize>) -> Result<()> {
        let (element, dim) = (vectors.element(), vectors.dim());
        if self.dim == 0 {
            (self.element, self.starts) = (element, vec![0]);
        } else if element != self.element || (element != Element::Sparse && dim != self.dim) {
            return Err(Error::invalid(format!(
                "these descriptors have {dim} values of {element}, but the earlier ones {} of {}",
                self.dim, self.element
            )));
        }
        self.dim = self.dim.max(dim);
        for row in rows {
            if element == Element::Sparse {
                for (index, value) in vectors.entries_of(row) {
                    self.indices.push(index);
                    self.values.push(value);
                }
                self.starts.push(self.indices.len() as u64);
            } else {
                self.bytes.extend(vectors.slice(row..row + 1).bytes);
            }
        }
        Ok(())
    }

    pub fn gather(&self, rows: impl Iterator<Item = usize>) -> Result<Descriptors> {
        let mut gathered = Descriptors::default();
        gathered.extend(self.vectors()?, rows).map(|()| gathered)
    }

    pub fn vectors(&self) -> Result<Vectors<'_>> {
        match self.element {
            Element::Sparse => Vectors::sparse(&self.starts, &self.indices, &self.values, self.dim),
            element => Vectors::from_bytes(&self.bytes, element, self.dim),
        }
    }
}
