//! A transaction takes effect whole, step by step as it was told, or not at all.

use crate::bad_input::assert_invalid;
use crate::case::{always_indexed, least_budget, segments_of};
use crate::data::{ELEMENTS, Random, Rows};
use crate::expression::Expression;
use crate::ledger::{Entry, Ledger, segments};
use annfile::{Element, Error, Id, IdKind, Vectors};

fn column(values: &[f32]) -> Rows {
    Rows { dim: 1, values: values.to_vec() }
}

#[test]
fn each_step_sees_the_earlier_ones() {
    // The rows of the earlier steps are still waiting, or are in segments already.
    for segment_rows in [100, 2, 1] {
        let mut ledger = Ledger::new(1).writing(|writer| writer.thresholds(segments_of(segment_rows)));
        ledger.commit(|entry| assert_eq!(entry.add(&column(&[0.0, 1.0, 2.0])), 0..3));
        ledger.commit(|entry| {
            entry.delete([1, 1, 99]);
            entry.add_with_ids(&column(&[10.0]), &[1]);
            assert_eq!(entry.add(&column(&[3.0, 4.0])), 3..5);
            entry.delete([3]);
            entry.upsert(&column(&[40.0, 20.0, 41.0, 9.0]), &[4, 2, 4, 9]);
            entry.delete([9, 2, 3]);
            assert_eq!(entry.add(&column(&[5.0])), 10..11);
            assert_eq!(entry.transaction.before().get(1).unwrap().unwrap().vector, [1.0]);
        });
        let case = ledger.check();
        assert_eq!(
            (&case.model.ids[..], &case.model.rows.values[..]),
            (&[0, 1, 4, 10][..], &[0.0, 10.0, 41.0, 5.0][..])
        );
        assert_eq!((case.index.get(2).unwrap(), case.index.contains(9).unwrap()), (None, false));
    }
}

/// `next` is one more than the highest id so far.
fn random_step(entry: &mut Entry, next: &mut u64, random: &mut Random) {
    let count = random.below(25);
    let mut ids: Vec<u64> = (0..count).map(|_| random.below(*next as usize + 5) as u64).collect();
    match random.below(11) {
        0..3 => {
            let rows = random.normal_rows(count, 3);
            ids = (*next..*next + count as u64).collect();
            match entry.labels.id_kind {
                IdKind::Number => assert_eq!(entry.add(&rows), *next..*next + count as u64),
                IdKind::Text => entry.add_with_ids(&rows, &ids),
            }
        }
        3..5 => entry.upsert(&random.normal_rows(count, 3), &ids),
        5..7 => {
            let mut seen = std::collections::HashSet::new();
            ids.retain(|&id| !entry.has(id) && seen.insert(id));
            entry.add_with_ids(&random.normal_rows(ids.len(), 3), &ids);
        }
        7..10 => entry.delete(ids.drain(..)),
        _ => {
            // Three conditions together leave most rows alone.
            let parts = (0..3).map(|_| Expression::random(entry.labels, *next as usize + 5, 1, random));
            entry.delete_where(&Expression::Joined(true, parts.collect()), random);
            ids.clear();
        }
    }
    *next = ids.iter().fold(*next, |next, id| next.max(id + 1));
}

#[test]
fn random_steps_agree_with_a_map() {
    for (seed, id_kind, thresholds, defer) in [
        (200, IdKind::Number, segments_of(1000), false),
        (201, IdKind::Text, segments_of(16), false),
        (202, IdKind::Number, segments_of(16), true),
        (206, IdKind::Text, always_indexed(), false),
    ] {
        let (mut random, mut next) = (Random::new(seed), 0);
        let mut ledger = Ledger::new(3)
            .labelled(id_kind, seed)
            .writing(|it| it.thresholds(thresholds).defer_upkeep(defer));
        for round in 0..60 {
            ledger.commit(|entry| {
                (0..random.below(6)).for_each(|_| random_step(entry, &mut next, &mut random))
            });
            if round % 25 == 24 {
                ledger.writer.compact().unwrap();
            }
            ledger.check().assert_exact(&random.normal_rows(2, 3), 7);
        }
        assert_eq!(annfile::fsck(ledger.case.folder.file()).unwrap().problems, []);
    }
}

#[test]
fn a_refused_batch_changes_nothing_and_the_transaction_goes_on() {
    let mut ledger = Ledger::new(1);
    ledger.commit(|entry| _ = entry.add(&column(&[0.0, 1.0])));
    ledger.commit(|entry| {
        entry.add_with_ids(&column(&[5.0]), &[5]);
        let (transaction, two) = (&mut entry.transaction, column(&[8.0, 9.0]));
        let error = transaction.add_with_ids(two.vectors(), &[70, 1]).unwrap_err();
        assert!(matches!(error, Error::IdExists { id: Id::Number(1), row: 2 }), "{error}");
        let error = transaction.add_with_ids(two.vectors(), &[70, 5]).unwrap_err();
        assert!(
            matches!(error, Error::RepeatedId { id: Id::Number(5), first_row: 0, second_row: 2 }),
            "{error}"
        );
        let error = transaction.add_with_ids(two.vectors(), &[70, 70]).unwrap_err();
        assert!(
            matches!(error, Error::RepeatedId { id: Id::Number(70), first_row: 1, second_row: 2 }),
            "{error}"
        );
        let error = transaction.upsert(column(&[8.0, f32::NAN]).vectors(), &[0, 70]).unwrap_err();
        assert!(matches!(error, Error::NotFinite { row: 2, column: 0 }), "{error}");
        let error = transaction.add(Vectors::new(&two.values, 2).unwrap()).unwrap_err();
        assert!(matches!(error, Error::WrongDimension { expected: 1, found: 2 }), "{error}");
        assert_invalid(transaction.upsert(two.vectors(), &[0]), "1 ids for 2 vectors");
        assert_eq!(entry.add(&column(&[6.0])), 6..7);
    });
    ledger.check();
}

#[test]
fn a_dropped_or_empty_transaction_leaves_the_same_bytes() {
    let rows = Random::new(203).normal_rows(5000, 64);
    let mut ledger = Ledger::new(64).writing(|writer| writer.thresholds(segments_of(500)));
    ledger.commit(|entry| _ = entry.add(&rows.select(0..10)));
    let before = ledger.case.folder.bytes();
    let mut transaction = ledger.writer.begin().unwrap();
    transaction.add(rows.vectors()).unwrap();
    transaction.delete(&[3]).unwrap();
    transaction.set_metadata(b"never").unwrap();
    assert!(ledger.case.folder.bytes().len() > before.len(), "no segment was written ahead");
    ledger.check();
    drop(transaction);
    assert!(ledger.case.folder.bytes() == before);

    ledger.commit(|entry| {
        entry.add(&rows.select(0..0));
        entry.delete([10, u64::MAX]);
    });
    assert!(ledger.case.folder.bytes() == before);
    ledger.commit(|entry| assert_eq!(entry.add(&rows.select(0..1)), 10..11));
    ledger.case.folder.assert_holds(&["index.ann"]);
}

#[test]
fn an_id_is_never_given_out_again() {
    let (mut ledger, one) = (Ledger::new(1), column(&[1.0]));
    ledger.commit(|entry| entry.add_with_ids(&column(&[1.0, 2.0]), &[40, 7]));
    ledger.commit(|entry| entry.delete([40]));
    ledger.writer.compact().unwrap();
    ledger.commit(|entry| assert_eq!(entry.add(&one), 41..42));
    ledger.commit(|entry| {
        entry.add_with_ids(&one, &[90]);
        entry.delete([7, 41, 90]);
    });
    assert!(ledger.writer.compact().unwrap().is_empty());
    ledger.copy().commit(|entry| assert_eq!(entry.add(&one), 91..92));
}

#[test]
fn the_highest_id_works_but_ends_the_numbering() {
    let (mut ledger, one) = (Ledger::new(1), column(&[1.0]));
    ledger.commit(|entry| {
        entry.add_with_ids(&one, &[u64::MAX - 2]);
        assert_invalid(entry.transaction.add(column(&[1.0; 3]).vectors()), "too few ids");
        assert_eq!(entry.add(&one), u64::MAX - 1..u64::MAX);
        entry.add_with_ids(&column(&[2.0, 3.0]), &[u64::MAX, 0]);
    });
    ledger.commit(|entry| entry.upsert(&column(&[4.0]), &[u64::MAX]));
    assert_eq!(ledger.check().index.search(&[9.0]).run().unwrap()[0].id, u64::MAX);
    ledger.commit(|entry| entry.delete([u64::MAX, u64::MAX]));
    ledger.writer.compact().unwrap();
    assert_invalid(ledger.writer.begin().unwrap().add(one.vectors()), "too few ids");
    ledger.check();
}

#[test]
fn any_element_type_is_taken_where_it_is_exact() {
    let common = Rows::from_fn(3, 5, |row, column| (31 * column + row) as f32);
    for (element, unfit) in [
        (Element::F32, &[][..]),
        (Element::F16, &[0.1, 2049.0, 1e5]),
        (Element::Bf16, &[0.1, 257.0]),
        (Element::U8, &[0.5, -1.0, 256.0, 1e30]),
        (Element::I8, &[0.5, -129.0, 128.0]),
    ] {
        let mut ledger = Ledger::create(5, |builder| builder.element(element));
        for given in ELEMENTS {
            let (mut transaction, bytes) = (ledger.writer.begin().unwrap(), common.bytes(given));
            let ids = transaction.add(Vectors::from_bytes(&bytes, given, 5).unwrap()).unwrap();
            for &bad in unfit {
                let rows = common.map(|row, column, good| if (row, column) == (1, 4) { bad } else { good });
                let error = transaction.add(rows.vectors()).unwrap_err();
                let Error::Inexact { row, column, value, element: own } = error else { panic!("{error}") };
                assert_eq!((row, column, value, own), (4, 4, bad, element));
            }
            transaction.commit().unwrap();
            ledger.table.extend(ids.zip(common.iter().map(<[f32]>::to_vec)));
        }
        assert_eq!(ledger.check().index.element(), element);
    }
}

#[test]
fn metadata_lasts_until_it_is_replaced() {
    let (mut ledger, largest) = (Ledger::new(1), vec![7; 64 << 10]);
    assert_eq!(ledger.case.index.metadata(), b"");
    for metadata in [&b"\0odd\xff"[..], &largest, b""] {
        ledger.commit(|entry| {
            entry.transaction.set_metadata(b"replaced").unwrap();
            entry.transaction.set_metadata(metadata).unwrap();
            assert_invalid(entry.transaction.set_metadata(&vec![0; largest.len() + 1]), "65537 bytes");
        });
        assert!(ledger.check().index.metadata() == metadata);
        (0..10).for_each(|_| _ = ledger.commit(|entry| _ = entry.add(&column(&[1.0]))));
        ledger.writer.compact().unwrap();
        assert!(ledger.check().index.metadata() == metadata);
    }
}

#[test]
fn a_transaction_of_several_segments_needs_only_the_least_budget() {
    let (rows, queries) = Random::new(204).embeddings(7600, 32, 8).hold_out(100);
    let (mut ledger, thresholds) = (Ledger::new(32).labelled(IdKind::Text, 204), segments_of(2500));
    let writer = ledger.writer.clone().thresholds(thresholds).defer_upkeep(true);
    let error = writer.clone().memory(1).begin().err().unwrap();
    assert!(matches!(error, Error::BudgetTooSmall { given_bytes: 1, .. }), "{error}");

    let mut roomy = ledger.copy().writing(|writer| writer.thresholds(thresholds).defer_upkeep(true));
    ledger.writer = writer.memory(least_budget(&rows.select(0..2500)));
    for ledger in [&mut ledger, &mut roomy] {
        ledger.commit(|entry| {
            entry.add_with_ids(&rows.select(0..5200), &Vec::from_iter(0..5200));
            entry.delete((0..5200).step_by(50));
            entry.upsert(&rows.select(5200..7500), &Vec::from_iter((4000..6300).rev()));
        });
    }
    assert!(ledger.case.folder.bytes() == roomy.case.folder.bytes());
    let case = ledger.check();
    assert!(segments(&case.index) >= 3 && case.is_indexed());
    case.assert_exact(&queries, 10);
    case.folder.assert_holds(&["index.ann"]);
}

#[test]
fn all_rows_can_be_deleted_and_the_first_replaced() {
    for count in [3, 3000] {
        let (rows, mut ledger) = (Random::new(205).embeddings(2 * count + 1, 16, 6), Ledger::new(16));
        ledger.commit(|entry| _ = entry.add(&rows.select(0..count)));
        ledger.commit(|entry| entry.delete(0..count as u64));
        assert_eq!(ledger.check().index.search(rows.row(0)).run().unwrap(), []);
        ledger.commit(|entry| {
            entry.add_with_ids(&rows.select(count..2 * count), &Vec::from_iter(0..count as u64))
        });
        ledger.commit(|entry| entry.upsert(&rows.select([2 * count]), &[0]));
        let case = ledger.check();
        let answers = case.search(&rows.select([2 * count, count]), 1, Default::default());
        assert_eq!((answers[0][0].id.number(), answers[0][0].distance), (Some(0), 0.0));
        assert!(answers[1][0].distance > 0.0);
        assert_eq!(answers.work().codes_scored > 0, count > 3);
    }
}
