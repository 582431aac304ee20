//! VBQ's sharing of a budget of bits among columns: a multiple-choice knapsack, solved exactly.

use std::cmp::Reverse;

/// Scores are summed in units of this, so that ties do not depend on the order of the terms.
const SCORE_UNIT: f64 = 1.0 / (1u64 << 40) as f64;

/// The bits for each column that give the greatest sum of `scores[column][bits]` within `budget`.
/// On a tie it uses the fewest bits, then favours the earlier columns.
pub(super) fn allocate(scores: &[&[f64]], budget: usize) -> Vec<usize> {
    // For each budget, the best score of the columns so far and the bits that it takes.
    let mut best = vec![(0, Reverse(0)); budget + 1];
    let mut choices = Vec::new();
    for scores in scores {
        let scores: Vec<i64> = scores.iter().map(|score| (score / SCORE_UNIT).round() as i64).collect();
        let choose = |budget: usize| {
            let options = scores.iter().enumerate().take(budget + 1).map(|(bits, score)| {
                let (earlier, Reverse(used)) = best[budget - bits];
                ((earlier + score, Reverse(used + bits)), Reverse(bits as u8))
            });
            options.max().expect("a score for no bits")
        };
        let chosen: Vec<Reverse<u8>>;
        (best, chosen) = (0..=budget).map(choose).unzip();
        choices.push(chosen);
    }
    let (mut left, mut allocation) = (budget, vec![0; scores.len()]);
    for (bits, chosen) in allocation.iter_mut().zip(choices).rev() {
        *bits = chosen[left].0.into();
        left -= *bits;
    }
    allocation
}
