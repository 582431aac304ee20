//! Measuring the recall of each effort on a segment.
//!
//! In a build each sample query is a row, which is hidden from its own search. A query with near-copies is tried
//! both with and without them, and the lower of the two averages counts: users' queries may be either.

use super::truth::{DEPTH, Sample};
use crate::buckets::CodeShape;
use crate::error::Result;
use crate::format::CalibrationPoint;
use crate::job::Watcher;
use crate::kernels::Kernels;
use crate::segment::search::{Found, LEAST_EFFORT};
use crate::segment::{Deleted, Eligible, Nearest, Quality, Seeker, Segment, Strategy, Target};
use rayon::prelude::*;

/// Each k that is calibrated, and one in how many queries it takes. A larger k varies less from query to query.
const CURVES: [(usize, usize); 4] = [(1, 1), (10, 1), (32, 4), (DEPTH, 5)];
const LEAST_QUERIES: usize = 48;
/// Standard errors by which a stored recall lies below the measured one.
const CAUTION: f64 = 1.5;
const ENOUGH_RECALL: f64 = 0.998;
const MOST_EFFORT: usize = 2500;
const MOST_RERANKED: usize = 20_000;

/// One query at one k.
struct Trial<'a> {
    sample: &'a Sample,
    hidden: Vec<u32>,
    /// The rows of the true neighbours, ascending, and the stored distance of the last, with which ties count.
    right_rows: Vec<u32>,
    last_distance: f64,
    found: usize,
    /// What an exact search of the stored vectors finds. A trial that gets there is not run again.
    findable: usize,
}

/// A segment, and the way of searching it that is measured.
#[derive(Clone, Copy)]
pub(super) struct Bench<'a> {
    pub kernels: Kernels,
    pub segment: &'a Segment,
    pub shape: Option<&'a CodeShape>,
    pub strategy: Strategy,
}

impl<'a> Bench<'a> {
    pub fn target(self, k: usize, quality: Quality, queries: usize) -> Target<'a, 'a> {
        let (Bench { kernels, segment, shape, strategy }, eligible) = (self, Eligible::Live(&Deleted::NONE));
        Target {
            kernels,
            segment,
            eligible,
            k,
            radius: f64::INFINITY,
            quality,
            strategy,
            shape,
            tuning: None,
            queries,
        }
    }
}

pub(super) fn calibrate(
    bench: Bench,
    all: &[Sample],
    lossy: bool,
    watcher: &Watcher,
) -> Result<Vec<CalibrationPoint>> {
    let (stage, Bench { kernels, segment, strategy, .. }) =
        (watcher.stage("calibrating", CURVES.len())?, bench);
    let most_effort = if strategy == Strategy::Codes { MOST_RERANKED } else { MOST_EFFORT };
    let mut points = Vec::new();
    for (k, one_in) in CURVES {
        let samples = &all[..(all.len() / one_in).max(LEAST_QUERIES).min(all.len())];
        // Every sample as it is, and then those that have copies again without them.
        let variants = samples.iter().map(|sample| (sample, 0));
        let variants = variants
            .chain(samples.iter().filter(|sample| sample.copies > 0).map(|sample| (sample, sample.copies)));
        let new_trial = |(sample, copies)| Trial::new(kernels, segment, sample, copies, k, lossy);
        let mut trials: Vec<Trial> =
            variants.collect::<Vec<_>>().into_par_iter().map(new_trial).collect::<Result<_>>()?;
        let (mut effort, mut recall) = (LEAST_EFFORT, 0.0f64);
        while bench.target(k, Quality::Exact, 1).is_worth(strategy, effort)?
            && effort <= most_effort
            && recall < ENOUGH_RECALL
        {
            watcher.check_cancelled()?;
            run(bench, &mut trials, k, effort)?;
            let (plain, without_copies) = trials.split_at(samples.len());
            let uncopied =
                plain.iter().zip(samples).filter(|(_, sample)| sample.copies == 0).map(|(trial, _)| trial);
            let measured = lower_bound(plain.iter(), k).min(lower_bound(uncopied.chain(without_copies), k));
            let has_levelled_off = effort > 200 && measured < recall + 0.0005;
            recall = recall.max(measured);
            points.push(CalibrationPoint { k: k as u32, effort: effort as u32, recall: recall as f32 });
            if trials.iter().all(Trial::is_settled) || (lossy && has_levelled_off) {
                // Where rounded vectors cap the recall, a scan would not lift it. This effort is the best there is.
                let is_capped = lossy && trials.iter().any(|trial| trial.found < k);
                points.extend(is_capped.then_some(CalibrationPoint {
                    k: k as u32,
                    effort: effort as u32 + 1,
                    recall: 1.0,
                }));
                break;
            }
            effort = next_effort(effort, recall);
        }
        if effort == LEAST_EFFORT && recall == 0.0 {
            // The segment is too small to walk for this k, and the table says so.
            points.push(CalibrationPoint { k: k as u32, effort: effort as u32, recall: 0.0 });
        }
        stage.advance(1)?;
    }
    Ok(points)
}

/// Steps get longer where runs get dear, and where fewer users ask.
fn next_effort(effort: usize, recall: f64) -> usize {
    match effort {
        _ if recall >= 0.991 => 2 * effort,
        ..=50 => effort * 13 / 10,
        _ => effort * 3 / 2,
    }
}

fn run(bench: Bench, trials: &mut [Trial], k: usize, effort: usize) -> Result<()> {
    let mut open: Vec<&mut Trial> = trials.iter_mut().filter(|trial| !trial.is_settled()).collect();
    let share = open.len().div_ceil(4 * rayon::current_num_threads()).max(1);
    open.par_chunks_mut(share).try_for_each(|trials| {
        let mut seekers: Vec<_> = trials.iter().map(|trial| trial.seeker(bench, k)).collect();
        bench.target(k, Quality::Effort(effort), seekers.len()).search(&mut seekers)?;
        let found = trials
            .iter()
            .zip(seekers)
            .map(|(trial, seeker)| trial.count_right(&seeker.nearest.into_sorted()));
        let found: Vec<usize> = found.collect();
        trials.iter_mut().zip(found).for_each(|(trial, found)| trial.found = found);
        Ok(())
    })
}

impl<'a> Trial<'a> {
    /// The first `copies` neighbours are hidden, as well as the query's own row.
    fn new(
        kernels: Kernels,
        segment: &Segment,
        sample: &'a Sample,
        copies: usize,
        k: usize,
        lossy: bool,
    ) -> Result<Self> {
        let (copies, neighbours) = sample.neighbours.split_at(copies);
        let (last, query) = (
            neighbours[k.min(neighbours.len()) - 1],
            sample.query.query(kernels, segment.descriptor.schema.metric),
        );
        let stored_distance = |row: u32| segment.distance(kernels, &query, row);
        let right = neighbours.iter().take_while(|neighbour| neighbour.distance <= last.distance);
        let mut trial = Trial {
            sample,
            hidden: copies.iter().map(|copy| copy.row).chain(sample.row).collect(),
            right_rows: right.map(|neighbour| neighbour.row).collect(),
            last_distance: if lossy { stored_distance(last.row)? } else { last.distance },
            found: 0,
            findable: k,
        };
        trial.right_rows.sort_unstable();
        if lossy {
            let mut nearest = Nearest::new(k, f64::INFINITY);
            for neighbour in neighbours.iter().take(k + k / 4 + 8) {
                nearest.push(segment.id(neighbour.row)?, neighbour.row, stored_distance(neighbour.row)?);
            }
            trial.findable = trial.count_right(&nearest.into_sorted()).max(1);
        }
        Ok(trial)
    }

    fn seeker(&self, bench: Bench, k: usize) -> Seeker<'_> {
        let query = self.sample.query.query(bench.kernels, bench.segment.descriptor.schema.metric);
        Seeker {
            query,
            nearest: Nearest::new(k, f64::INFINITY),
            hidden: &self.hidden,
            code: &self.sample.code,
        }
    }

    fn count_right(&self, hits: &[Found]) -> usize {
        hits.iter()
            .filter(|hit| {
                hit.distance == self.last_distance || self.right_rows.binary_search(&hit.row).is_ok()
            })
            .count()
    }

    fn is_settled(&self) -> bool {
        self.found >= self.findable
    }
}

/// A lower confidence bound of the mean recall. It allows for one more miss than was seen, so that a
/// sample without any does not promise perfection.
fn lower_bound<'a>(trials: impl Iterator<Item = &'a Trial<'a>>, k: usize) -> f64 {
    let misses = trials.map(|trial| 1.0 - trial.found as f64 / k as f64).chain([1.0 / k as f64]);
    let [count, sum, squares] =
        misses.fold([0.0; 3], |[count, sum, squares], miss| [count + 1.0, sum + miss, squares + miss * miss]);
    let variance = (squares - sum * sum / count).max(0.0) / (count - 1.0);
    1.0 - sum / count - CAUTION * (variance / count).sqrt()
}
