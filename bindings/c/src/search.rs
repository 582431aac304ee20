//! Searches for one query or a batch.

use crate::arguments::{cleared, required, slice};
use crate::filter::annfile_filter;
use crate::ids::annfile_id;
use crate::index::annfile_index;
use crate::owned::{Arena, hand_out, take_back};
use crate::rows::annfile_vectors;
use crate::status::{Failure, Result, annfile_status, guard};
use crate::values::{annfile_value, values_of};
use annfile::{AsId, Hit, Index, Search};
use std::mem::MaybeUninit;
use std::ptr::null;

/// How to search. Set at most one of `recall`, `effort` and `exact`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct annfile_search_options<'a> {
    /// The share of the true nearest rows to find, on average. The default is 0.95.
    pub recall: f64,
    /// The work, as about the width of the graph walk: from 10 to 1,400.
    pub effort: usize,
    /// Compare the query with every row.
    pub exact: bool,
    /// Read the fields of each hit.
    pub with_fields: bool,
    /// Leave out hits that are farther than `radius`.
    pub has_radius: bool,
    pub radius: f64,
    /// Optional: choose only among the rows that match.
    pub filter: Option<&'a annfile_filter>,
    /// The most threads for a batch. The default is one for each core, and 1 stays on the calling thread.
    pub threads: usize,
}

#[repr(C)]
pub struct annfile_hit {
    pub id: annfile_id,
    /// Exact for the stored vector. Smaller is nearer.
    pub distance: f64,
    /// `field_count` values, in the order of the index's fields.
    pub fields: *const annfile_value,
}

/// One query's hits: nearest first, with ties going to the smaller id.
#[repr(C)]
pub struct annfile_hits {
    pub hits: *const annfile_hit,
    pub count: usize,
    /// 0, unless fields were asked for.
    pub field_count: usize,
}

/// The hits of each query of a batch.
#[repr(C)]
pub struct annfile_answers {
    pub queries: *const annfile_hits,
    pub count: usize,
}

impl<'a> annfile_search_options<'a> {
    #[inline]
    fn apply<Queries>(&self, search: Search<'a, Queries>) -> Result<Search<'a, Queries>> {
        let search = match (self.recall != 0.0, self.effort != 0, self.exact) {
            (false, false, false) => search,
            (true, false, false) => search.recall(self.recall),
            (false, true, false) => search.effort(self.effort),
            (false, false, true) => search.exact(),
            _ => return Err(Failure::invalid("set at most one of recall, effort and exact")),
        };
        let search = match (self.has_radius, self.radius) {
            (true, radius) => search.radius(radius),
            (false, 0.0) => search,
            (false, _) => return Err(Failure::invalid("radius is set, but has_radius is not")),
        };
        Ok(if let Some(filter) = self.filter { search.filter(filter.restriction()) } else { search })
    }

    /// The hits of `arena` must have room for `found`, so that the earlier ones stay in place.
    #[inline]
    fn present(&self, found: &[Hit], index: &Index, arena: &mut Arena) -> Result<annfile_hits> {
        let (first, field_count) =
            (arena.hits.len(), if self.with_fields { index.fields().len() } else { 0 });
        assert!(first + found.len() <= arena.hits.capacity());
        for hit in found {
            let fields = if field_count > 0 { values_of(&index.fields_of(hit)?, arena) } else { null() };
            let id = annfile_id::new(hit.id.as_id(), arena);
            arena.hits.push(annfile_hit { id, distance: hit.distance, fields });
        }
        let hits = if found.is_empty() { null() } else { arena.hits.as_ptr().wrapping_add(first) };
        Ok(annfile_hits { hits, count: found.len(), field_count })
    }
}

/// Finds the `k` rows nearest to a query of `dim` floats, on the calling thread.
/// There are fewer only if fewer rows match, or lie within the radius.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_search(
    index: Option<&annfile_index>,
    query: *const f32,
    dim: usize,
    k: usize,
    options: Option<&annfile_search_options>,
    hits: Option<&mut MaybeUninit<*mut annfile_hits>>,
) -> annfile_status {
    guard(|| {
        let (hits, index) = (required(cleared(hits), "hits")?, &required(index, "index")?.index);
        // SAFETY: The header's contract.
        let query = unsafe { slice(query, dim, "query") }?;
        let options = options.copied().unwrap_or_default();
        let found = options.apply(index.search(query).top(k))?.run()?;
        *hits = hand_out(|arena| {
            arena.hits = Vec::with_capacity(found.len());
            options.present(&found, index, arena)
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_hits_free(hits: *mut annfile_hits) {
    // SAFETY: The header's contract.
    unsafe { take_back(hits) }
}

/// The same for many queries of any element type. It is faster for each, and uses all cores.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_search_batch(
    index: Option<&annfile_index>,
    queries: Option<&annfile_vectors>,
    k: usize,
    options: Option<&annfile_search_options>,
    answers: Option<&mut MaybeUninit<*mut annfile_answers>>,
) -> annfile_status {
    guard(|| {
        let (answers, index) = (required(cleared(answers), "answers")?, &required(index, "index")?.index);
        // SAFETY: The header's contract.
        let queries = unsafe { required(queries, "queries")?.read() }?;
        let options = options.copied().unwrap_or_default();
        let found = options.apply(index.search_batch(queries).top(k).threads(options.threads))?.run()?;
        *answers = hand_out(|arena| {
            arena.hits = Vec::with_capacity(found.iter().map(<[Hit]>::len).sum());
            let queries =
                found.iter().map(|hits| options.present(hits, index, arena)).collect::<Result<_>>()?;
            Ok(annfile_answers { queries: arena.array(queries), count: found.len() })
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_answers_free(answers: *mut annfile_answers) {
    // SAFETY: The header's contract.
    unsafe { take_back(answers) }
}
