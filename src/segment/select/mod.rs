//! Finding the live rows of a segment that match a condition.
//!
//! Each comparison is looked up among its column's sorted values, which also tells how many rows it leaves.
//! The narrowest is answered from its postings, and the others are asked only about the rows that are left.

mod ranks;
mod row_set;

pub(crate) use row_set::RowSet;

use super::{Deleted, Segment, StoredColumn};
use crate::error::Result;
use crate::fields::FieldType;
use crate::filter::{Condition, Scalar, Subject};
use crate::id::IdRef;
use crate::sorted::first_where;
use ranks::{Runs, complement, intersection, runs_within, union};
use std::mem::take;
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// Testing one row costs as much as reading so many postings.
const POSTINGS_PER_TEST: usize = 12;
/// Reading one posting costs as much as comparing so many rows' numbers with one run.
const COMPARISONS_PER_POSTING: usize = 8;

pub(crate) fn select_rows(segment: &Segment, deleted: &Deleted, condition: &Condition) -> Result<RowSet> {
    let selector = Selector { segment, deleted };
    let matching = selector.narrow(&selector.bind(condition)?, None)?;
    match matching {
        _ if deleted.rows() == 0 => Ok(matching),
        RowSet::List(_) => matching.retain(|row| Ok(!deleted.contains(row)?)),
        RowSet::Bitmap(_) => Ok(matching.restricted(&deleted.to_set(segment.rows())?, false)),
    }
}

/// A condition in the terms of one segment.
enum Test<'a> {
    All(Vec<Step<'a>>),
    Any(Vec<Step<'a>>),
    /// Some entry of the row has one of these numbers or, if `false`, none has.
    Numbers(StoredColumn<'a>, Runs, bool),
    IdRanks(Runs),
    Callback(&'a (dyn Fn(IdRef) -> bool + Send + Sync), bool),
}

impl Test<'_> {
    fn runs(&mut self) -> Option<&mut Runs> {
        if let Test::Numbers(_, runs, _) | Test::IdRanks(runs) = self { Some(runs) } else { None }
    }
}

struct Step<'a> {
    test: Test<'a>,
    /// No more rows pass. A callback counts as more than all, so that it comes last.
    most_rows: usize,
}

struct Selector<'a> {
    segment: &'a Segment,
    deleted: &'a Deleted,
}

impl<'a> Selector<'a> {
    fn bind(&self, condition: &'a Condition) -> Result<Step<'a>> {
        let (segment, constant) =
            (self.segment, |truth| if truth { Test::All(vec![]) } else { Test::Any(vec![]) });
        let bind_all =
            |parts: &'a [Condition]| parts.iter().map(|part| self.bind(part)).collect::<Result<Vec<_>>>();
        self.counted(match condition {
            Condition::All(parts) => self.joined(bind_all(parts)?, true)?,
            Condition::Any(parts) => self.joined(bind_all(parts)?, false)?,
            Condition::Callback(callback, answer) => Test::Callback(&*callback.0, *answer),
            Condition::IsNull(field, is_null) => match segment.column(field)? {
                Some(column) => Test::Numbers(column, Vec::from_iter(Some(0..1)), *is_null),
                None => constant(*is_null),
            },
            Condition::Within(Subject::Id, span, is_inside) => {
                let ranks = 0..segment.rows() as u32;
                let id_at = |rank| segment.id(segment.row_by_id_rank(rank)?).map(Scalar::of_id);
                let runs = runs_within(span, ranks.clone(), id_at)?;
                Test::IdRanks(if *is_inside { runs } else { complement(&runs, ranks) })
            }
            Condition::Within(Subject::Field(field), span, is_inside) => match segment.column(field)? {
                Some(column) => {
                    let mut runs =
                        runs_within(span, 1..column.layout.values + 1, |number| scalar_at(column, number))?;
                    if !is_inside {
                        // Nulls are outside every span, and yet do not match.
                        runs.insert(0, 0..1);
                    }
                    Test::Numbers(column, runs, *is_inside)
                }
                None => constant(false),
            },
        })
    }

    fn counted(&self, test: Test<'a>) -> Result<Step<'a>> {
        let rows = self.segment.rows();
        let most_rows = match &test {
            Test::All(steps) => steps.first().map_or(rows, |step| step.most_rows),
            Test::Any(steps) if steps.last().is_some_and(|broadest| broadest.most_rows > rows) => rows + 1,
            Test::Any(steps) => rows.min(steps.iter().map(|step| step.most_rows).sum()),
            Test::Numbers(column, runs, false) if column.field_type() != FieldType::List => {
                return self.counted(Test::Numbers(
                    *column,
                    complement(runs, 0..column.layout.values + 1),
                    true,
                ));
            }
            Test::Numbers(_, _, false) => rows,
            Test::Numbers(column, runs, true) => rows.min(postings_in(*column, runs)?),
            Test::IdRanks(runs) => runs.iter().map(ExactSizeIterator::len).sum(),
            Test::Callback(..) => rows + 1,
        };
        Ok(Step { test, most_rows })
    }

    /// Joins steps of which all or any must pass. Those on one column become one step: the two ends of a range
    /// may each be broad, and a long chain then costs no more than a list of values.
    fn joined(&self, mut steps: Vec<Step<'a>>, needs_all: bool) -> Result<Test<'a>> {
        let subject = |step: &Step| match &step.test {
            // A list may have one item in each of two runs.
            Test::Numbers(column, _, true) if !needs_all || column.field_type() != FieldType::List => {
                Some(column.layout.numbers.start)
            }
            Test::IdRanks(_) => Some(0),
            _ => None,
        };
        steps.sort_by_key(subject);
        let (mut steps, mut joined) = (steps.into_iter().peekable(), Vec::new());
        while let Some(mut step) = steps.next() {
            let own = subject(&step);
            let alike = std::iter::from_fn(|| steps.next_if(|later| own.is_some() && subject(later) == own));
            let mut sets: Vec<Runs> = alike.filter_map(|mut later| later.test.runs().map(take)).collect();
            if let Some(runs) = step.test.runs().filter(|_| !sets.is_empty()) {
                sets.push(take(runs));
                *runs = if needs_all { intersection(sets.iter()) } else { union(sets.concat()) };
                step = self.counted(step.test)?;
            }
            joined.push(step);
        }
        joined.sort_by_key(|step| step.most_rows);
        Ok(match joined.len() {
            1 => joined.remove(0).test,
            _ if needs_all => Test::All(joined),
            _ => Test::Any(joined),
        })
    }

    /// Those rows of `within`, or of the whole segment, that pass.
    fn narrow(&self, step: &Step, within: Option<RowSet>) -> Result<RowSet> {
        let (segment, rows) = (self.segment, self.segment.rows());
        let or_all = |within: Option<RowSet>| within.unwrap_or_else(|| RowSet::all(rows));
        let is_cheaper_by_row =
            |postings| within.as_ref().is_some_and(|within| POSTINGS_PER_TEST * within.len() < postings);
        let (found, are_kept) = match &step.test {
            Test::All(steps) => {
                return steps
                    .iter()
                    .try_fold(within, |within, step| self.narrow(step, within).map(Some))
                    .map(or_all);
            }
            Test::Any(steps) => {
                return RowSet::union(steps.iter().map(|step| self.narrow(step, within.clone())), rows);
            }
            Test::Callback(keep, answer) => {
                return or_all(within)
                    .retain(|row| Ok(!self.deleted.contains(row)? && keep(segment.id(row)?) == *answer));
            }
            Test::Numbers(column, runs, are_kept) => {
                let postings = postings_in(*column, runs)?;
                let is_comparing = column.field_type() != FieldType::List
                    && runs.len() * rows < COMPARISONS_PER_POSTING * postings;
                let cost = if is_comparing { runs.len() * rows / COMPARISONS_PER_POSTING } else { postings };
                if is_cheaper_by_row(cost) {
                    let passes = |row| {
                        Ok(column.numbers_of(row)?.any(|number| ranks::contains(runs, number)) == *are_kept)
                    };
                    return or_all(within).retain(passes);
                }
                (
                    if is_comparing { compared_rows(*column, runs)? } else { posted_rows(*column, runs)? },
                    *are_kept,
                )
            }
            Test::IdRanks(runs)
                if is_cheaper_by_row(
                    step.most_rows.min(rows - step.most_rows) / (2 + runs.len().max(1).ilog2() as usize),
                ) =>
            {
                return or_all(within).retain(|row| has_id_within(segment, runs, row));
            }
            Test::IdRanks(runs) if 2 * step.most_rows > rows => {
                (ranked_rows(segment, &complement(runs, 0..rows as u32))?, false)
            }
            Test::IdRanks(runs) => (ranked_rows(segment, runs)?, true),
        };
        Ok(if within.is_none() && are_kept { found } else { or_all(within).restricted(&found, are_kept) })
    }
}

fn scalar_at(column: StoredColumn<'_>, number: usize) -> Result<Scalar<'_>> {
    Scalar::of_key(column.field_type(), column.key(number as u32)?)
        .ok_or_else(|| column.damaged(&column.layout.keys))
}

fn ranked_rows(segment: &Segment, ranks: &Runs) -> Result<RowSet> {
    let lists = ranks.iter().map(|run| segment.rows_by_id_rank(run.start as usize..run.end as usize));
    Ok(RowSet::of_lists(&lists.collect::<Result<Vec<_>>>()?, segment.rows()))
}

fn has_id_within(segment: &Segment, ranks: &Runs, row: u32) -> Result<bool> {
    let (id, id_at) = (segment.id(row)?, |rank: u32| segment.id(segment.row_by_id_rank(rank as usize)?));
    let run = ranks.get(first_where(0..ranks.len(), |place| Ok(id_at(ranks[place].end - 1)? >= id))?);
    run.map_or(Ok(false), |run| Ok(id_at(run.start)? <= id))
}

fn postings_in(column: StoredColumn, runs: &Runs) -> Result<usize> {
    runs.iter().map(|run| column.postings_of(run.clone()).map(|postings| postings.len())).sum()
}

fn posted_rows(column: StoredColumn, runs: &Runs) -> Result<RowSet> {
    if postings_in(column, runs)? > column.layout.entries {
        return Err(column.damaged(&column.layout.posting_starts));
    }
    let lists: Vec<_> = runs.iter().map(|run| column.rows_with(run.clone())).collect::<Result<_>>()?;
    Ok(RowSet::of_lists(&lists, column.rows))
}

/// The same for a column that is no list, by a pass over its numbers.
fn compared_rows(column: StoredColumn, runs: &Runs) -> Result<RowSet> {
    match column.layout.number_bytes {
        1 => compared_as(column, runs, |number| number as u8),
        2 => compared_as(column, runs, |number| number as u16),
        _ => compared_as(column, runs, |number| number),
    }
}

fn compared_as<T>(column: StoredColumn, runs: &Runs, narrowed: fn(u32) -> T) -> Result<RowSet>
where
    T: Copy + Ord + FromBytes + Immutable + KnownLayout,
{
    /// Multiplying by this gathers the lowest bit of each of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let numbers = column.read::<T>(&column.layout.numbers, 0..column.rows)?;
    let mut words = vec![0; column.rows.div_ceil(64)];
    for run in runs {
        let (first, last) = (narrowed(run.start), narrowed(run.end - 1));
        for (word, numbers) in words.iter_mut().zip(numbers.chunks(64)) {
            let mut flags = [[0u8; 8]; 8];
            for (flag, &number) in flags.as_flattened_mut().iter_mut().zip(numbers) {
                *flag = u8::from((first <= number) & (number <= last));
            }
            *word |= u64::from_le_bytes(
                flags.map(|eight| (u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56) as u8),
            );
        }
    }
    Ok(RowSet::Bitmap(words))
}
