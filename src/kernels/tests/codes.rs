//! Distances between packed codes, against a model that reads their fields bit by bit.

use super::*;

fn manhattan(layout: &[u8], a: &[u8], b: &[u8]) -> usize {
    let bit = |bytes: &[u8], at: usize| isize::from(bytes[at / 8] >> (7 - at % 8) & 1);
    let (mut sum, mut difference) = (0, 0isize);
    for at in 0..8 * layout.len() {
        if bit(layout, at) == 1 {
            sum += std::mem::take(&mut difference).unsigned_abs();
        }
        difference = 2 * difference + bit(a, at) - bit(b, at);
    }
    sum + difference.unsigned_abs()
}

fn bytes(random: &mut Random, count: usize) -> Vec<u8> {
    (0..count).map(|_| whole(random, 0, 255) as u8).collect()
}

fn within(distances: impl Iterator<Item = usize>, limit: u16) -> Vec<(u32, u16)> {
    (0..).zip(distances.map(|distance| distance as u16)).filter(|found| found.1 <= limit).collect()
}

#[test]
fn regions_are_as_far_apart_as_their_numbers() {
    let (query, other) = (CodeQuery::new(&[0b1010_1010], &[0b0001_0000]), [0b1100_0000]);
    assert_eq!((query.distance(&other), manhattan(&[0b1010_1010], &[0b0001_0000], &other)), (4, 4));
    // Adjacent regions, though both bits differ.
    assert_eq!(query.distance(&[0b0010_0000]), 1);
}

#[test]
fn every_layout_of_a_byte_matches_the_model() {
    for mask in (0..=255u8).filter(|mask| mask & 0x88 == 0x88) {
        for a in 0..=255 {
            let query = CodeQuery::new(&[mask], &[a]);
            assert!(
                (0..=255).all(|b| query.distance(&[b]) == manhattan(&[mask], &[b], &[a])),
                "{mask:b}, {a:b}"
            );
        }
    }
}

/// Compares the first codes, as queries, with all.
fn check_codes(layout: &[u8], codes: &[u8], queries: usize, panel: &mut CodePanel) {
    let codes = codes.chunks(layout.len());
    let distances_of = |own| Vec::from_iter(codes.clone().map(|code| manhattan(layout, own, code)));
    let distances: Vec<Vec<usize>> = codes.clone().take(queries).map(distances_of).collect();
    let queries: Vec<_> = codes.clone().take(queries).map(|own| CodeQuery::new(layout, own)).collect();
    let limit_of = |(place, all): (usize, &Vec<usize>)| [u16::MAX, all[all.len() / 2] as u16, 0][place % 3];
    let limits: Vec<u16> = distances.iter().enumerate().map(limit_of).collect();
    for kernels in Kernels::available() {
        let mut found = vec![vec![(9, 9)]; queries.len()];
        panel.load(kernels, layout.len(), codes.clone());
        kernels.codes_within(panel, &queries, &limits, &mut found);
        for ((found, all), &limit) in found.iter().zip(&distances).zip(&limits) {
            assert_eq!(*found, within(all.iter().copied(), limit), "{kernels:?}, {layout:x?}, limit {limit}");
        }
    }
}

#[test]
fn panels_find_the_codes_within_each_limit() {
    let (mut random, mut panel) = (Random::new(20), CodePanel::default());
    for size in [1, 2, 3, 7, 8, 9, 16, 17, 33, 1024] {
        let mixed = bytes(&mut random, size).iter().map(|mask| mask | 0x88).collect();
        for layout in [vec![SINGLE_BITS; size], vec![0xAA; size], vec![0x88; size], mixed] {
            for (count, queries) in [(130, 9), (1, 1), (63, 4), (64, 3), (65, 5)] {
                let mut codes = bytes(&mut random, count * size);
                // The first code and the last are as far apart as codes can be.
                codes[..size].fill(0);
                codes[(count - 1) * size..].fill(255);
                check_codes(&layout, &codes, queries, &mut panel);
            }
        }
    }
}

#[test]
fn single_queries_find_the_bits_within_their_limit() {
    let mut random = Random::new(21);
    for (kernels, size) in Kernels::available().flat_map(|kernels| (1..=66).map(move |size| (kernels, size)))
    {
        let (query, codes, stride) =
            (bytes(&mut random, size), bytes(&mut random, 70 * (size + 3)), size + 3);
        let distance = |code: &[u8]| manhattan(&vec![SINGLE_BITS; size], &query, &code[..size]);
        for limit in [0, 4 * size as u16, u16::MAX] {
            let (mut found, packed) = (Vec::new(), &codes[..70 * size]);
            kernels.bits_within(&query, packed, limit, &mut found);
            assert_eq!(found, within(packed.chunks(size).map(distance), limit), "{kernels:?}, {size}");

            let (mut found, rows) = (Vec::new(), Vec::from_iter((0..70).step_by(3)));
            kernels.listed_bits_within(&query, (&codes, stride), &rows, limit, &mut found);
            let mut expected = within(codes.chunks(stride).map(distance), limit);
            expected.retain(|(row, _)| rows.contains(row));
            assert_eq!(found, expected, "{kernels:?}, {size}");
        }
    }
}
