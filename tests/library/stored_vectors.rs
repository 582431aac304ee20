//! Vectors come back as they went in, unless lossy storage was asked for.

use crate::case::{Case, segments_of};
use crate::data::{ELEMENTS, Random, Rows};
use crate::model::Model;
use annfile::{Element, Metric, Store, bf16, f16};

/// Checks every vector bit for bit, and returns each segment's encoding.
fn encodings_after_round_trip(case: &Case) -> Vec<&'static str> {
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    for (&id, row) in case.model.ids.iter().zip(case.model.rows.iter()) {
        assert_eq!(bits(&case.index.get(id).unwrap().unwrap().vector), bits(row), "id {id}");
    }
    case.index.info().unwrap().segments.iter().map(|segment| segment.stored_as).collect()
}

#[test]
fn every_finite_value_of_every_type_comes_back() {
    let mut random = Random::new(40);
    for element in ELEMENTS {
        let value = |bits: u16| match element {
            Element::F16 => f16::from_bits(bits).to_f32(),
            Element::Bf16 => bf16::from_bits(bits).to_f32(),
            Element::U8 => f32::from(bits as u8),
            Element::I8 => f32::from(bits as i8),
            _ => f32::from_bits(u32::from(bits) << 16 | random.bits() as u16 as u32),
        };
        let mut values: Vec<f32> = (0..=u16::MAX).map(value).filter(|value| value.is_finite()).collect();
        values.resize(values.len().next_multiple_of(19), values[0]);
        let case = Case::build(Model::new(Rows { dim: 19, values }, Metric::L2), element, |builder| builder);
        assert!(case.is_indexed());
        assert_eq!(encodings_after_round_trip(&case), [element.name()]);
    }
}

#[test]
fn floats_are_narrowed_only_where_nothing_is_lost() {
    let cases = [
        (255.0, "u8"),
        (-128.0, "i8"),
        (-0.0, "f16"),
        (256.0, "f16"),
        (-129.0, "f16"),
        (0.5, "f16"),
        (65_504.0, "f16"),
        (f16::from_bits(1).to_f32(), "f16"),
        (65_536.0, "bf16"),
        (f32::from_bits(1 << 16), "bf16"),
        (0.1, "f32"),
        (2049.0, "f32"),
        (f32::from_bits(1), "f32"),
        (f32::MAX, "f32"),
    ];
    for (odd_one, encoding) in cases {
        for count in [5, 2100] {
            let mut random = Random::new(41);
            let mut rows = Rows::from_fn(count, 17, |_, _| random.below(128) as f32);
            rows.values[17 * count - 1] = odd_one;
            let case = Case::new(rows, Metric::L2);
            assert_eq!(encodings_after_round_trip(&case), [encoding], "with {odd_one:e}");
            assert_eq!((case.index.element(), case.is_indexed()), (Element::F32, count > 5));
        }
    }
}

#[test]
fn each_segment_is_narrowed_on_its_own() {
    let rows = Rows::from_fn(30, 3, |row, column| (row + column) as f32 * [1.0, -1.0, 0.1][row / 10]);
    let model = Model::new(rows.clone(), Metric::L2);
    let case = Case::build(model, Element::F32, |builder| builder.thresholds(segments_of(10)));
    assert_eq!(encodings_after_round_trip(&case), ["u8", "i8", "f32"]);
    case.assert_exact(&rows, 30);
}

#[test]
fn lossy_storage_rounds_to_the_nearest_level() {
    let rows = Random::new(42).normal_rows(50, 33).map(|row, _, value| (row % 7) as f32 * value + row as f32);
    let stored = |store| {
        Case::build(Model::new(rows.clone(), Metric::L2), Element::F32, |builder| builder.store(store))
            .stored
            .rows
    };
    assert_eq!(stored(Store::F16).values, rows.fitted_to(Element::F16).values);
    for (rounded, row) in stored(Store::I8).iter().zip(rows.iter()) {
        let [least, greatest] = [f32::min, f32::max].map(|pick| row.iter().copied().reduce(pick).unwrap());
        let half_step = (greatest - least) / 510.0 * 1.01;
        assert!(rounded.iter().zip(row).all(|(a, b)| (a - b).abs() <= half_step), "{rounded:?} for {row:?}");
    }
}

#[test]
fn lossy_storage_is_not_used_where_exact_is_as_small() {
    let rows = Random::new(43).normal_rows(50, 33).fitted_to(Element::U8);
    for store in [Store::F16, Store::I8] {
        let case =
            Case::build(Model::new(rows.clone(), Metric::L2), Element::F32, |builder| builder.store(store));
        assert_eq!(encodings_after_round_trip(&case), ["u8"]);
    }
}

#[test]
fn a_build_keeps_the_element_type_that_was_asked_for() {
    let folder = crate::case::Folder::new();
    let build = |value: f32| {
        let builder = folder.builder(1).element(Element::F16).overwrite(true);
        builder.build(annfile::Vectors::new(&[value], 1).unwrap())
    };
    assert_eq!(build(0.5).unwrap().element(), Element::F16);
    assert!(matches!(build(0.1), Err(annfile::Error::Inexact { row: 0, .. })));
}
