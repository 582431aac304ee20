//! The graph as it lies in a file.

/// No row of the small-world graph has more edges.
pub(crate) const MAX_DEGREE: usize = 64;

/// The edges of row `r` are `edges[offsets[r]..offsets[r + 1]]`.
#[derive(Clone, Copy)]
pub(crate) struct Csr<'a> {
    pub offsets: &'a [u32],
    pub edges: &'a [u32],
    /// A row's further edges are not seen.
    pub max_degree: usize,
}

impl<'a> Csr<'a> {
    /// The edges of `row`. In a damaged file they may be any numbers, but they are few.
    #[inline]
    pub fn edges_of(&self, row: u32) -> &'a [u32] {
        let (start, end) = (self.offsets[row as usize] as usize, self.offsets[row as usize + 1] as usize);
        self.edges.get(start..end.min(start.saturating_add(self.max_degree))).unwrap_or_default()
    }
}
