//! What holds for the hits of any search in any file. The fuzz target uses this too.

use annfile::Hit;

/// There are `count` hits, finite and nearest first, with ties going to the smaller id.
pub fn assert_well_formed(hits: &[Hit], count: usize) {
    assert_eq!(hits.len(), count, "the number of hits");
    assert!(hits.iter().all(|hit| hit.distance.is_finite()), "not finite: {hits:?}");
    assert!(hits.is_sorted_by_key(|hit| (hit.distance, &hit.id)), "out of order: {hits:?}");
}
