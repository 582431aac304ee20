//! A filter selects the rows for which plain three-valued logic says that it is true.

use crate::bad_input::assert_invalid;
use crate::case::{Folder, segments_of};
use crate::data::Random;
use crate::expression::{Expression, value_of};
use crate::fields::{built, zeros};
use crate::ledger::{Ledger, segments};
use crate::naming::{id_of, number};
use annfile::{Column, FieldType, Filter, IdKind, Index, MAX_FILTER_DEPTH, Selection, Thresholds, field};
use std::sync::{Arc, Mutex};

/// Enough for the rows of one value to make a list, and those of a few a bitmap.
const ROWS: usize = 9000;

pub fn selected(index: &Index, filter: &Filter) -> Vec<u64> {
    numbers_of(&index.select(filter).unwrap_or_else(|error| panic!("{error}")))
}

fn numbers_of(selection: &Selection) -> Vec<u64> {
    let mut numbers: Vec<u64> = selection.ids().map(|id| number(&id.unwrap())).collect();
    numbers.sort_unstable();
    assert_eq!((selection.len(), selection.is_empty()), (numbers.len() as u64, numbers.is_empty()));
    numbers
}

fn assert_agree(ledger: &mut Ledger, expressions: usize, random: &mut Random) {
    ledger.check();
    let (Ledger { case, table, labels, .. }, mut telling) = (&*ledger, 0);
    let rows =
        Vec::from_iter(table.keys().map(|&id| (id, value_of(&id_of(labels.id_kind, id)), labels.record(id))));
    for _ in 0..expressions {
        let expression = Expression::random(labels, ROWS, random.below(4), random);
        let matching =
            rows.iter().filter(|(number, id, record)| expression.truth(*number, id, record) == Some(true));
        let expected = Vec::from_iter(matching.map(|row| row.0));
        let filters = [None, Some(&mut *random)].map(|random| expression.filter(labels.id_kind, random));
        for filter in &filters {
            let found = selected(&case.index, filter);
            assert!(
                found == expected,
                "{} rows for {}: {expression:?}\n{filter:?}",
                found.len(),
                expected.len()
            );
        }
        let query = random.normal_rows(1, case.index.dim());
        let hits = case.index.search(query.row(0)).filter(&filters[0]).run().unwrap();
        assert_eq!(hits.len(), expected.len().min(10), "{expression:?}");
        assert!(hits.iter().all(|hit| expected.binary_search(&number(&hit.id)).is_ok()), "{expression:?}");
        telling += usize::from((1..rows.len()).contains(&expected.len()));
    }
    assert!(2 * telling > expressions, "only {telling} filters kept some rows and not others");
}

fn agree_through_changes(id_kind: IdKind, thresholds: Thresholds, seed: u64) {
    let mut random = Random::new(seed);
    let mut ledger =
        Ledger::new(4).labelled(id_kind, seed).writing(|it| it.thresholds(thresholds).defer_upkeep(true));
    let ids = Vec::from_iter((0..ROWS as u64).map(|row| row * 7919 % ROWS as u64));
    ledger.commit(|entry| {
        ids.chunks(500).for_each(|ids| entry.add_with_ids(&random.normal_rows(ids.len(), 4), ids))
    });
    assert_agree(&mut ledger, 400, &mut random);
    // A few deletes are kept as a list, and many as a bitmap.
    for step in [1000, 3] {
        ledger.commit(|entry| {
            entry.upsert(&random.normal_rows(5, 4), &ids[step..step + 5]);
            entry.delete(ids.iter().copied().step_by(step));
        });
        assert_agree(&mut ledger, 200, &mut random);
    }
    assert!(segments(&ledger.case.index) >= 3);
    assert_eq!(ledger.case.is_indexed(), thresholds.least_indexed_rows < ROWS);
}

#[test]
fn random_filters_agree_on_scanned_segments() {
    agree_through_changes(
        IdKind::Number,
        Thresholds { least_indexed_rows: usize::MAX, ..Thresholds::default() },
        310,
    );
}

#[test]
fn random_filters_agree_on_indexed_segments() {
    agree_through_changes(IdKind::Text, segments_of(6400), 311);
}

#[test]
fn two_matching_rows_give_two_hits() {
    let rows = Random::new(312).embeddings(5000, 16, 6);
    let chosen = [Column::new("chosen", FieldType::Boolean, (0..5000).map(|row| row % 2500 == 7))];
    let folder = Folder::new();
    let index = folder.builder(16).build(rows.vectors().with_fields(&chosen)).unwrap();
    assert!(index.info().unwrap().segments[0].index.is_some());
    let found = |filter: Filter| {
        let hits = index.search(rows.row(2507)).filter(&filter).run().unwrap();
        Vec::from_iter(hits.iter().map(|hit| number(&hit.id)))
    };
    assert_eq!(found(field("chosen").eq(true)), [2507, 7]);
    assert_eq!(found(Filter::ids([7, 2507, 7, 9999])), [2507, 7]);
    assert_eq!(found(Filter::callback(|id| id.number().unwrap() % 2500 == 7)), [2507, 7]);
    assert_eq!(found(field("chosen").is_null()), [0; 0]);
}

#[test]
fn a_selection_keeps_its_commit_and_follows_the_searched_one() {
    let (folder, years) = (Folder::new(), [Column::new("year", FieldType::Integer, [1, 2, 2])]);
    let mut index = built(&folder, &years);
    let selection = index.select(&field("year").eq(2)).unwrap();
    let mut transaction = index.writer().begin().unwrap();
    transaction.delete(&[1]).unwrap();
    transaction.add(zeros(3).with_fields(&years)).unwrap();
    transaction.commit().unwrap();
    index.writer().compact().unwrap();
    let found = |index: &Index| index.search(&[0.0]).filter(&selection).run();
    assert!(found(&index).unwrap().iter().map(|hit| number(&hit.id)).eq([1, 2]));
    assert!(index.refresh().unwrap());
    assert!(found(&index).unwrap().iter().map(|hit| number(&hit.id)).eq([2, 4, 5]));
    assert_eq!(numbers_of(&selection), [1, 2]);
    assert_invalid(found(&Folder::new().builder(1).build(zeros(1)).unwrap()), "no field \"year\"");
}

#[test]
fn a_callback_is_asked_only_about_live_rows_that_the_rest_leaves() {
    let (folder, asked) = (Folder::new(), Arc::new(Mutex::new(Vec::new())));
    let index = built(&folder, &[Column::new("x", FieldType::Integer, 0..1000)]);
    let mut transaction = index.writer().begin().unwrap();
    transaction.delete(&[1]).unwrap();
    let (index, log) = (transaction.commit().unwrap().index, asked.clone());
    let callback = Filter::callback(move |id| {
        log.lock().unwrap().push(id.number().unwrap());
        id.number() != Some(2)
    });
    assert_eq!(selected(&index, &callback.and(field("x").lt(4))), [0, 3]);
    assert_eq!(*asked.lock().unwrap(), [0, 2, 3]);
}

#[test]
fn id_means_the_whole_range_of_ids_unless_a_field_has_that_name() {
    let (folder, ids) = (Folder::new(), [0, (1 << 53) + 1, 1 << 63, u64::MAX - 1, u64::MAX]);
    let mut transaction = folder.builder(1).create().unwrap().writer().begin().unwrap();
    assert_eq!(transaction.delete_where(&field("id").gt(1)).unwrap(), 0);
    transaction.add_with_ids(zeros(5), &ids).unwrap();
    let index = transaction.commit().unwrap().index;
    for (text, expected) in [
        ("id = 18446744073709551615", &ids[4..]),
        ("ID > 9223372036854775807", &ids[2..]),
        ("id IN (-1, 9007199254740992, 9007199254740993.0, 18446744073709551616)", &[]),
        ("id <= 9007199254740992.0", &ids[..1]),
        ("id < 1e30 AND id > -1", &ids),
    ] {
        assert_eq!(selected(&index, &text.parse().unwrap()), expected, "{text}");
    }
    let index = built(&Folder::new(), &[Column::new("Id", FieldType::Integer, [1, 0])]);
    assert_eq!([field("id").eq(0), Filter::ids([0])].map(|filter| selected(&index, &filter)), [[1], [0]]);
}

#[test]
fn nesting_ends_at_the_stated_depth() {
    let index = built(&Folder::new(), &[Column::new("x", FieldType::Integer, [1, 2])]);
    let one = || field("x").eq(1);
    let text = |opening: &str, closing: &str, depth| {
        Filter::parse(&(opening.repeat(depth) + "x = 1" + &closing.repeat(depth)))
    };
    let ways: [&dyn Fn(usize) -> annfile::Result<Filter>; 5] = [
        &|depth| text("(", ")", depth),
        &|depth| text("NOT ", "", depth),
        &|depth| text("x = 3 OR x < 2 AND (", ")", depth),
        &|depth| Ok((0..depth).fold(one(), |inner, _| !inner)),
        &|depth| {
            Ok((0..depth)
                .fold(one(), |inner, level| if level % 2 == 0 { inner.and(one()) } else { one().or(inner) }))
        },
    ];
    for nested in ways {
        assert_eq!(selected(&index, &nested(MAX_FILTER_DEPTH).unwrap()), [0]);
        for depth in [MAX_FILTER_DEPTH + 1, 100_000] {
            assert_invalid(nested(depth).and_then(|filter| index.select(&filter)), "more than 64 levels");
        }
    }
}

/// Work that grew with the square of these lengths would take many minutes.
#[test]
fn long_lists_and_chains_are_no_deeper_and_take_linear_time() {
    const TERMS: usize = 100_000;
    let index = built(&Folder::new(), &[Column::new("x", FieldType::Integer, 0..70_000)]);
    let evens = || (0..TERMS as i64).map(|term| 2 * (term * 7919 % TERMS as i64));
    let chain = |term: fn(i64) -> String, word| evens().map(term).collect::<Vec<_>>().join(word);
    for text in [
        format!("x IN ({})", chain(|even| even.to_string(), ",")),
        chain(|even| format!("x={even}"), " OR "),
        chain(|even| format!("x BETWEEN {even} AND {even}.5"), " OR "),
        format!("NOT ({})", chain(|even| format!("id={}", even + 1), " OR ")),
    ] {
        assert!(
            selected(&index, &text.parse().unwrap()).into_iter().eq((0..70_000).step_by(2)),
            "{text:.40}"
        );
    }
    let unequal = || evens().map(|even| field("x").ne(even));
    for filter in [unequal().reduce(Filter::and), unequal().reduce(|chain, next| next.and(chain))] {
        assert!(selected(&index, &filter.unwrap()).into_iter().eq((1..70_000).step_by(2)));
    }
}
