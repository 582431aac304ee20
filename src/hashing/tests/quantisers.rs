//! Thresholds, allocation, packing and the precision-recall curve.

use super::*;
use crate::hashing::allocation::allocate;
use crate::hashing::examples::Neighbours;
use crate::hashing::fields::{Coding, Field};
use crate::hashing::npq::Grid;
use crate::hashing::thresholds::{Sorted, single_bit};

/// A column of eight points, and which of them are neighbours.
const COLUMN: [f32; 8] = [-8.0, -7.0, -2.0, -1.0, 1.0, 2.0, 7.0, 8.0];
const PAIRS: [[u16; 2]; 5] = [[0, 1], [0, 2], [1, 2], [3, 4], [6, 7]];

fn packed(fields: &Fields, values: &[f32]) -> Vec<u8> {
    let mut code = vec![0xFF; fields.used_bits().div_ceil(8)];
    fields.pack(values.into(), &mut code);
    code
}

fn column_codes(coding: Coding, thresholds: Vec<f32>) -> [u8; 8] {
    let fields = Fields::new(vec![Field { column: 0, coding, thresholds }]);
    COLUMN.map(|value| packed(&fields, &[value])[0] >> (8 - fields.used_bits()))
}

fn region(thresholds: &[f32], value: f32) -> usize {
    thresholds.iter().filter(|&&threshold| threshold < value).count()
}

fn squared_error(values: &[f32], thresholds: &[f32]) -> f64 {
    let error = |&value: &f32| {
        let peers = values.iter().filter(|&&other| region(thresholds, other) == region(thresholds, value));
        let (sum, count) = peers.fold((0.0, 0.0), |(sum, count), &peer| (sum + f64::from(peer), count + 1.0));
        (f64::from(value) - sum / count).powi(2)
    };
    values.iter().map(error).sum()
}

fn f_measure(values: &[f32], pairs: &[[u16; 2]], thresholds: &[f32], beta: f64) -> f64 {
    let regions: Vec<usize> = values.iter().map(|&value| region(thresholds, value)).collect();
    let kept = pairs.iter().filter(|[a, b]| regions[*a as usize] == regions[*b as usize]).count() as f64;
    let together: usize =
        (0..values.len()).map(|a| (0..a).filter(|&b| regions[a] == regions[b]).count()).sum();
    let (split, wrong, weight) = (pairs.len() as f64 - kept, together as f64 - kept, 1.0 + beta * beta);
    weight * kept / (weight * kept + beta * beta * split + wrong)
}

/// Whole numbers below 9, with repeats, and some pairs of them.
fn small_column(random: &mut Random) -> (Vec<f32>, Vec<[u16; 2]>) {
    let values: Vec<f32> = (0..2 + random.below(14)).map(|_| random.below(9) as f32).collect();
    let pairs = (0..values.len() as u16).flat_map(|a| (0..a).map(move |b| [a, b]));
    let gap = |[a, b]: [u16; 2]| (values[a as usize] - values[b as usize]).abs() as usize;
    let pairs = pairs.filter(|&pair| pair == [1, 0] || random.below(2 + gap(pair)) == 0).collect();
    (values, pairs)
}

/// Every way to cut such a column into at most `regions`.
fn all_thresholds(regions: usize) -> impl Iterator<Item = Vec<f32>> {
    let sets = (0..256_u32).filter(move |set| (set.count_ones() as usize) < regions);
    sets.map(|set| (0..8).filter(|cut| set >> cut & 1 == 1).map(|cut| cut as f32 + 0.5).collect())
}

#[test]
fn sbq_dbq_and_mq_give_the_worked_codes() {
    let sorted = Sorted::new(COLUMN.to_vec());
    assert_eq!(column_codes(Coding::Binary(1), single_bit(&COLUMN)), [0, 0, 0, 0, 1, 1, 1, 1]);
    assert_eq!(sorted.double_bit(), [-7.0, 2.0]);
    assert_eq!(column_codes(Coding::Double, sorted.double_bit()), [1, 1, 0, 0, 0, 0, 2, 2]);
    assert_eq!(sorted.k_means(4), [-4.5, 0.0, 4.5]);
    assert_eq!(squared_error(&COLUMN, &sorted.k_means(4)), 2.0);
    assert_eq!(column_codes(Coding::Binary(2), sorted.k_means(4)), [0, 0, 1, 1, 2, 2, 3, 3]);
    assert_eq!(Sorted::new(COLUMN.map(|value| value + 100.0).to_vec()).double_bit(), [93.0, 102.0]);
}

#[test]
fn columns_with_few_distinct_values_get_few_thresholds() {
    let (constant, two) = (Sorted::new(vec![3.0; 5]), Sorted::new(vec![0.0, 0.0, 0.0, 4.0]));
    assert!(single_bit(&[3.0; 5]).is_empty() && constant.double_bit().is_empty());
    assert!(constant.k_means(4).is_empty());
    assert_eq!((two.double_bit(), two.k_means(16)), (vec![1.0], vec![2.0]));
    let grid = Grid::new(&[3.0; 5], &[[0, 1]]);
    assert_eq!(grid.exact(4, 1.0, grid.whole()), grid.whole());
    assert_eq!(grid.local(4, 0.5, 1.0, &mut seeded(1)), grid.whole());
    // No float lies between these two.
    let lower = 1.0_f32.next_up();
    assert_eq!(Sorted::new(vec![lower, lower.next_up()]).k_means(2), [lower]);
}

#[test]
fn npq_gives_the_worked_scores_and_thresholds() {
    let grid = Grid::new(&COLUMN, &PAIRS);
    let table: [(&[f32], f64); 6] = [
        (&[], 10.0 / 33.0),
        (&[0.0], 8.0 / 17.0),
        (&[-7.0, 2.0], 6.0 / 13.0),
        (&[-4.5, 0.0, 4.5], 4.0 / 9.0),
        (&[-1.5], 5.0 / 9.0),
        (&[-1.5, 1.5, 4.5], 1.0),
    ];
    for (thresholds, expected) in table {
        assert_near(grid.f_measure(&grid.partition(thresholds), 1.0), expected, 1e-12);
    }
    let exact = |regions| grid.thresholds(&grid.exact(regions, 1.0, grid.whole()));
    assert_eq!(exact(2), [-1.5]);
    assert_eq!(exact(4), [-1.5, 1.5, 4.5]);
    assert_eq!(column_codes(Coding::Binary(2), exact(4)), [0, 0, 0, 1, 1, 2, 3, 3]);
    assert_eq!(grid.thresholds(&grid.local(4, 1.0, 1.0, &mut seeded(1))), exact(4));
    assert_eq!(grid.thresholds(&grid.local(4, 0.0, 1.0, &mut seeded(1))), [-4.5, 0.0, 4.5]);
}

#[test]
fn mq_and_npq_reach_the_optima_of_brute_force() {
    let mut random = seeded(2);
    for round in 0..120 {
        let ((values, pairs), regions) = (small_column(&mut random), 2 << (round % 3));
        let thresholds = Sorted::new(values.clone()).k_means(regions);
        let least =
            all_thresholds(regions).map(|cuts| squared_error(&values, &cuts)).fold(f64::MAX, f64::min);
        assert!(thresholds.len() < regions && thresholds.is_sorted());
        assert_near(squared_error(&values, &thresholds), least, 1e-9);

        let (grid, beta) = (Grid::new(&values, &pairs), [0.5, 1.0, 2.0, 10.0][round % 4]);
        let thresholds = grid.thresholds(&grid.exact(regions, beta, grid.whole()));
        let best =
            all_thresholds(regions).map(|cuts| f_measure(&values, &pairs, &cuts, beta)).fold(0.0, f64::max);
        assert!(thresholds.len() < regions);
        assert_near(f_measure(&values, &pairs, &thresholds, beta), best, 1e-12);
    }
}

#[test]
fn local_search_ends_where_no_single_move_gains() {
    let mut random = seeded(3);
    for _ in 0..40 {
        let (values, pairs) = small_column(&mut random);
        let variance = squared_error(&values, &[]).max(1e-9);
        let score = |cuts: &[f32]| {
            0.6 * f_measure(&values, &pairs, cuts, 1.0)
                + 0.4 * (1.0 - squared_error(&values, cuts) / variance)
        };
        let grid = Grid::new(&values, &pairs);
        let found = grid.thresholds(&grid.local(4, 0.6, 1.0, &mut random));
        assert!(score(&found) >= score(&Sorted::new(values.clone()).k_means(4)) - 1e-9);
        let all = grid.thresholds(&grid.partition(&values));
        for (moved, &to) in (0..found.len()).flat_map(|moved| all.iter().map(move |to| (moved, to))) {
            let mut cuts = found.clone();
            cuts[moved] = to;
            assert!(found.contains(&to) || score(&cuts) <= score(&found) + 1e-9);
        }
    }
}

#[test]
fn a_long_column_is_scored_rightly_on_its_quantiles() {
    let mut random = seeded(4);
    let values: Vec<f32> = (0..700).map(|_| (random.gaussian() * 200.0).round().max(-150.0)).collect();
    let pairs = (0..700_u16).flat_map(|a| (0..a).map(move |b| [a, b]));
    let pairs: Vec<_> =
        pairs.filter(|&[a, b]| (values[a as usize] - values[b as usize]).abs() < 20.0).collect();
    let grid = Grid::new(&values, &pairs);
    let partition = grid.exact(16, 2.0, grid.whole());
    assert_eq!(partition.len(), 17);
    let expected = f_measure(&values, &pairs, &grid.thresholds(&partition), 2.0);
    assert_near(grid.f_measure(&partition, 2.0), expected, 1e-12);
}

#[test]
fn vbq_gives_the_worked_allocation() {
    let grid = Grid::new(&COLUMN, &[[0, 1], [2, 3], [4, 5], [6, 7]]);
    let second = [1, 2, 4].map(|regions| grid.f_measure(&grid.exact(regions, 1.0, grid.whole()), 1.0));
    assert_eq!(second, [0.25, 0.5, 1.0]);
    assert_eq!(allocate(&[&[0.25, 0.35, 0.40], &second], 2), [0, 2]);
}

#[test]
fn the_allocation_is_that_of_brute_force_with_its_ties() {
    let mut random = seeded(5);
    for _ in 0..200 {
        let tenths: Vec<[usize; 4]> = (0..4).map(|_| std::array::from_fn(|_| random.below(4))).collect();
        let budget = random.below(9);
        let all = (0..256).map(|number| Vec::from_iter((0..4).map(|column| number >> (2 * column) & 3)));
        // The last column is the most significant digit, so the first best favours the earlier columns.
        let expected = all.filter(|bits| bits.iter().sum::<usize>() <= budget).min_by_key(|bits| {
            let score: usize = bits.iter().zip(&tenths).map(|(&bits, tenths)| tenths[bits]).sum();
            (std::cmp::Reverse(score), bits.iter().sum::<usize>())
        });
        let scores: Vec<_> = tenths.iter().map(|tenths| tenths.map(|tenths| tenths as f64 / 8.0)).collect();
        assert_eq!(Some(allocate(&Vec::from_iter(scores.iter().map(|s| &s[..])), budget)), expected);
    }
}

fn whole_numbers(widths: &[usize]) -> Vec<Field> {
    let field = |(column, &bits): (usize, &usize)| {
        let thresholds = (1..1 << bits).map(|region| region as f32 - 1.0).collect();
        Field { column, coding: Coding::Binary(bits), thresholds }
    };
    widths.iter().enumerate().map(field).collect()
}

#[test]
fn no_field_crosses_a_nibble() {
    let fields = Fields::tightly(whole_numbers(&[2, 3, 1, 4, 3, 2, 2]));
    assert_eq!(fields.used_bits(), 18);
    assert_eq!(fields.layout(3), [0b1000_1001, 0b1001_1010, 0b1011_1111]);
    assert_eq!(
        packed(&fields, &[1.0, 5.0, 1.0, 9.0, 7.0, 2.0, 3.0]),
        [0b1001_1011, 0b1110_0110, 0b1100_0000]
    );
}

#[test]
fn codes_are_ranked_by_manhattan_distance() {
    let fields = Fields::new(whole_numbers(&[2, 2, 2]));
    let [query, far, near] =
        [[0.0, 1.0, 0.0], [3.0, 0.0, 0.0], [0.0, 2.0, 2.0]].map(|row| packed(&fields, &row));
    assert_eq!((query[0], far[0]), (0b0001_0000, 0b1100_0000));
    // The true row is 3 away and the other 4, though both differ from the query in 3 bits.
    let curve =
        Curve::of(kernels(), &fields.layout(1), &query, &[far, near].concat(), &Neighbours(vec![vec![2]]));
    assert_eq!(curve.unwrap().0, [(1.0, 1.0), (1.0, 0.5)]);
}

#[test]
fn the_curve_has_the_worked_area() {
    let rows = [0b00, 0b01, 0b10, 0b11, 0b101, 0b110];
    let curve = Curve::of(kernels(), &[0xFF], &[0], &rows, &Neighbours(vec![vec![0b001011]])).unwrap();
    assert_eq!(curve.0, [(1.0 / 3.0, 1.0), (2.0 / 3.0, 2.0 / 3.0), (1.0, 0.5)]);
    assert_near(curve.area(), 29.0 / 36.0, 1e-12);
    assert!(Curve::of(kernels(), &[0xFF], &[0], &rows, &Neighbours(vec![vec![0]])).is_none());
}

#[test]
fn the_radius_is_the_mean_distance_to_the_fiftieth_other_row() {
    let line = Array2::from_shape_fn((300, 1), |(row, _)| row as f32);
    let expected: usize = (0..100).map(|row| if row < 25 { 50 - row } else { 25 }).sum();
    let examples = dense(&line);
    assert_near(examples.radius(Metric::L2, |distance| distance), expected as f64 / 100.0, 1e-9);
    let near = examples.neighbours(&examples.rows[70..71], &examples.rows, 2.0);
    assert_eq!(Vec::from_iter((0..300).filter(|&row| near.has(0, row))), [69, 70, 71]);
}
