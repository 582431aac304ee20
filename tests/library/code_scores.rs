//! `eval::codes`: its scores behave as hash functions are known to, and nonsense is refused before any work.

use crate::data::{Random, Rows};
use annfile::Projection::{self, *};
use annfile::Quantizer::{self, *};
use annfile::eval::{CodeScore, CodeTrial, codes};
use annfile::{ErrorKind, Vectors};
use std::sync::Mutex;

fn trial(projections: &[Projection], quantizers: &[Quantizer], bits: &[usize]) -> CodeTrial {
    let (projections, quantizers, bits) = (projections.to_vec(), quantizers.to_vec(), bits.to_vec());
    CodeTrial { projections, quantizers, bits, splits: 1, ..CodeTrial::default() }
}

fn scores(vectors: Vectors, trial: &CodeTrial) -> Vec<CodeScore> {
    codes(vectors, trial, |_| ()).unwrap()
}

fn areas(vectors: Vectors, trial: &CodeTrial) -> Vec<f64> {
    scores(vectors, trial).iter().map(|score| score.auprc).collect()
}

#[test]
fn longer_codes_score_higher_and_each_score_is_the_area_of_its_curve() {
    let rows = Random::new(1).embeddings(1400, 16, 6);
    let scores = scores(rows.vectors(), &trial(&[Lsh, Sikh], &[Sbq], &[4, 16, 128]));
    let cells: Vec<_> = scores.iter().map(|score| (score.projection, score.bits)).collect();
    assert_eq!(cells, [(Lsh, 4), (Lsh, 16), (Lsh, 128), (Sikh, 4), (Sikh, 16), (Sikh, 128)]);
    assert!(scores.chunks(3).all(|by_length| by_length.is_sorted_by(|a, b| a.auprc < b.auprc)));
    for CodeScore { curve, auprc, .. } in scores {
        assert!(curve.is_sorted_by(|a, b| a.0 <= b.0) && curve[curve.len() - 1].0 == 1.0);
        let rest: f64 =
            curve.windows(2).map(|ends| (ends[1].0 - ends[0].0) * (ends[0].1 + ends[1].1) / 2.0).sum();
        assert!((curve[0].0 * curve[0].1 + rest - auprc).abs() < 1e-12);
    }
}

#[test]
fn vbq_and_itq_gain_where_few_directions_matter() {
    let rows =
        Random::new(2).normal_rows(900, 12).map(|_, at, value| if at < 3 { value } else { value / 50.0 });
    let [sbq, mq, vbq, itq, ..] = areas(rows.vectors(), &trial(&[Pcah, Itq], &[Sbq, Mq, Vbq], &[12]))[..]
    else {
        panic!("too few scores")
    };
    assert!(sbq < mq && mq + 0.2 < vbq && sbq + 0.1 < itq, "{sbq} {mq} {vbq} {itq}");
}

#[test]
fn labels_lead_ssh_to_the_direction_that_parts_the_classes() {
    // The widest direction is noise, and the neighbours of a row are on its side of a narrower one.
    let side = |row: usize| if row.is_multiple_of(2) { 1.0 } else { -1.0 };
    let rows = Random::new(3)
        .normal_rows(300, 2)
        .map(|row, at, value| if at == 0 { 1.3 * value } else { side(row) });
    let unlabelled = trial(&[Pcah, Ssh], &[Sbq], &[1]);
    let labelled =
        CodeTrial { labels: Some((0..300).map(|row| 1 + row % 2).collect()), ..unlabelled.clone() };
    let (without, with) = (scores(rows.vectors(), &unlabelled), scores(rows.vectors(), &labelled));
    assert!(without[0].curve == without[1].curve && without[0] == with[0]);
    assert!(with[1].curve[0].0 == 1.0 && with[0].curve[0].0 < 1.0);
}

#[test]
fn a_score_depends_on_the_seed_and_not_on_other_cells() {
    let rows = Random::new(4).embeddings(300, 12, 5);
    let all = CodeTrial { splits: 2, ..trial(&[Sh, Itq, Pcah], &[Npq, Sbq], &[8, 4]) };
    let reports = Mutex::new(Vec::new());
    let report = |progress: annfile::Progress| reports.lock().unwrap().push((progress.done, progress.total));
    for score in codes(rows.vectors(), &all, report).unwrap() {
        let alone = CodeTrial { splits: 2, ..trial(&[score.projection], &[score.quantizer], &[score.bits]) };
        assert_eq!(scores(rows.vectors(), &alone)[0], score);
        let first_split = &scores(rows.vectors(), &CodeTrial { splits: 1, ..alone.clone() })[0];
        assert!(first_split.curve == score.curve && first_split.auprc != score.auprc);
        assert_ne!(scores(rows.vectors(), &CodeTrial { seed: 1, ..alone })[0], score);
    }
    assert_eq!(*reports.lock().unwrap(), Vec::from_iter((0..=24).map(|done| (done, 24))));
}

#[test]
fn tfidf_is_the_weighting_done_by_hand() {
    let mut random = Random::new(5);
    let counts =
        Rows::from_fn(200, 30, |_, term| f32::from(random.below(30) >= term) * (1 + random.below(3)) as f32);
    let documents_with = |term: usize| counts.iter().filter(|row| row[term] != 0.0).count() as f64;
    let rarities: Vec<f64> = (0..30).map(|term| (200.0 / documents_with(term)).ln()).collect();
    let (mut starts, mut terms, mut weights) = (vec![0], Vec::new(), Vec::new());
    for row in counts.iter() {
        let raw: Vec<f64> =
            row.iter().zip(&rarities).map(|(&count, rarity)| f64::from(count) * rarity).collect();
        let length = raw.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
        weights.extend(raw.iter().map(|weight| (weight / length) as f32));
        terms.extend(0..30);
        starts.push(terms.len() as u64);
    }
    let plain = trial(&[Lsh, Pcah], &[Sbq], &[16]);
    let by_hand = scores(Vectors::sparse(&starts, &terms, &weights, 30).unwrap(), &plain);
    assert_eq!(scores(counts.vectors(), &CodeTrial { tfidf: true, ..plain }), by_hand);
}

#[test]
fn nonsense_is_refused_before_any_work() {
    let (rows, fine) = (Random::new(6).normal_rows(20, 24), CodeTrial::default());
    let refusals = [
        (trial(&[Lsh, Pcah], &[Sbq], &[8, 32]), "only 24 dimensions"),
        (trial(&[Lsh, Itq], &[Sbq], &[16]), "at most 15"),
        (trial(&[Lsh, MinHash], &[Sbq], &[8]), "minhash needs sets"),
        (trial(&[Lsh], &[Sbq, Dbq], &[1]), "the number of bits"),
        (trial(&[Lsh], &[], &[8]), "a quantizer"),
        (CodeTrial { splits: 0, ..fine.clone() }, "a split"),
        (CodeTrial { labels: Some(vec![1; 3]), ..fine.clone() }, "3 labels for 20 rows"),
    ];
    for (trial, reason) in refusals {
        let error = codes(rows.vectors(), &trial, |_| panic!("work has begun")).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(reason), "{error}");
    }
    let reason = |rows: Rows| codes(rows.vectors(), &fine, |_| ()).unwrap_err().to_string();
    assert!(reason(rows.select(0..9)).contains("not 9"));
    assert!(reason(rows.select([0; 30])).contains("no query is closer"));
    assert!(reason(rows.map(|row, _, value| if row == 7 { f32::NAN } else { value })).contains("row 7"));
}
