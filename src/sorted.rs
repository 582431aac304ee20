//! Binary search where each look may fail, as one into a file does.

use crate::error::Result;
use std::ops::Range;

/// The first of `places` that `is_past` something, or their end. All later ones must be past it too.
#[inline]
pub(crate) fn first_where(
    mut places: Range<usize>,
    is_past: impl Fn(usize) -> Result<bool>,
) -> Result<usize> {
    while !places.is_empty() {
        let middle = places.start.midpoint(places.end);
        if is_past(middle)? {
            places.end = middle;
        } else {
            places.start = middle + 1;
        }
    }
    Ok(places.start)
}
