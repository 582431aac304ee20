//! Finding values in what is sorted: a column's distinct values, or a segment's ids. The results are runs of ranks.

use crate::error::Result;
use crate::filter::{Scalar, Span};
use crate::sorted::first_where;
use std::ops::Range;

/// Ascending, apart from each other, and none of them empty.
pub(super) type Runs = Vec<Range<u32>>;

/// The runs of `ranks` whose values lie in `span`.
pub(super) fn runs_within<'a>(
    span: &Span,
    ranks: Range<u32>,
    value_at: impl Fn(usize) -> Result<Scalar<'a>>,
) -> Result<Runs> {
    let (start, end, mut runs) = (ranks.start as usize, ranks.end as usize, Runs::new());
    let first_from = |ranks, bound: &Scalar, is_equal_past: bool| {
        first_where(ranks, |rank| Ok(value_at(rank)?.compare(bound) as i8 + i8::from(is_equal_past) > 0))
    };
    match span {
        Span::Below(bound, or_equal) => push_run(&mut runs, start..first_from(start..end, bound, !or_equal)?),
        Span::Prefix(prefix) => {
            let first = first_from(start..end, &Scalar::Key(prefix.into()), true)?;
            push_run(
                &mut runs,
                first..first_where(first..end, |rank| Ok(!value_at(rank)?.starts_with(prefix)))?,
            );
        }
        Span::Points(points) => {
            let mut next = start;
            for (left, point) in (1..=points.len()).rev().zip(points.iter()) {
                // Among many points the next one is near, so the search starts with a short stretch.
                let mut stretch = (end - next) / left + 1;
                while next + stretch < end && value_at(next + stretch - 1)?.compare(point).is_lt() {
                    (next, stretch) = (next + stretch, 2 * stretch);
                }
                next = first_from(next..end.min(next + stretch), point, true)?;
                // The two zeros of floats are distinct values, and equal.
                while next < end && value_at(next)?.compare(point).is_eq() {
                    push_run(&mut runs, next..next + 1);
                    next += 1;
                }
            }
        }
    }
    Ok(runs)
}

fn push_run(runs: &mut Runs, run: Range<usize>) {
    match runs.last_mut() {
        _ if run.is_empty() => {}
        Some(last) if last.end as usize == run.start => last.end = run.end as u32,
        _ => runs.push(run.start as u32..run.end as u32),
    }
}

/// The rest of `ranks`.
pub(super) fn complement(runs: &Runs, ranks: Range<u32>) -> Runs {
    let starts = std::iter::once(ranks.start).chain(runs.iter().map(|run| run.end));
    let ends = runs.iter().map(|run| run.start).chain([ranks.end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}

/// The ranks that any of `runs` holds.
pub(super) fn union(mut runs: Vec<Range<u32>>) -> Runs {
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|later, first| {
        let touches = later.start <= first.end;
        if touches {
            first.end = first.end.max(later.end);
        }
        touches
    });
    runs
}

/// The ranks that all of `sets` hold, of which there is at least one.
pub(super) fn intersection<'a>(sets: impl Iterator<Item = &'a Runs>) -> Runs {
    const ALL: Range<u32> = 0..u32::MAX;
    complement(&union(sets.flat_map(|runs| complement(runs, ALL)).collect()), ALL)
}

#[inline]
pub(super) fn contains(runs: &Runs, rank: u32) -> bool {
    runs.get(runs.partition_point(|run| run.end <= rank)).is_some_and(|run| run.start <= rank)
}
