//! k-means on rows in memory. Rows are assigned by their 6-bit points, and centres are exact means.

use crate::codes::{Rows, robust_mean};
use crate::kernels::{Kernels, MAX_TARGETS, Plane, Points, Probes, untag};
use rayon::prelude::*;

/// Rounds on a sample, and then on all rows.
const SAMPLE_ROUNDS: usize = 6;
const FULL_ROUNDS: usize = 2;
const SAMPLE_ROWS_PER_CLUSTER: usize = 96;

/// Cluster centres, ready to take rows.
pub(crate) struct Centres {
    pub rows: Rows,
    origin: Vec<Plane>,
    points: Points,
}

impl Centres {
    fn new(kernels: Kernels, rows: Rows, origin: &[Plane]) -> Centres {
        let mut points = Points::new(rows.planes);
        rows.iter().for_each(|row| points.push(kernels, row, origin));
        Centres { rows, origin: origin.to_vec(), points }
    }

    /// The nearest centre of each row.
    pub fn assign(&self, kernels: Kernels, rows: &[&[Plane]]) -> Vec<u16> {
        let mut labels = self.assign_packed(kernels, &pack(kernels, rows, &self.origin));
        labels.truncate(rows.len());
        labels
    }

    fn assign_packed(&self, kernels: Kernels, packs: &[Probes]) -> Vec<u16> {
        let nearest = packs.par_iter().with_min_len(32).map(|probes| {
            let mut minima = [[0.0; 16]];
            kernels.stripe_minima(probes, self.points.view(), &mut minima, None);
            minima[0].map(|minimum| untag(minimum) as u16)
        });
        nearest.collect::<Vec<_>>().into_flattened()
    }
}

fn pack(kernels: Kernels, rows: &[&[Plane]], origin: &[Plane]) -> Vec<Probes> {
    let pack_lanes = |points: &mut Points, rows: &[&[Plane]]| {
        points.clear();
        rows.iter().for_each(|row| points.push(kernels, row, origin));
        let mut probes = Probes::new(origin.len());
        probes.fill(kernels, points.view());
        probes
    };
    rows.par_chunks(16).with_min_len(32).map_init(|| Points::new(origin.len()), pack_lanes).collect()
}

/// The places in `labels` that have each label, leaving out labels that none has.
pub(super) fn members(labels: &[u16]) -> impl Iterator<Item = Vec<u32>> + use<> {
    let mut counts = vec![0; labels.iter().max().map_or(0, |&label| usize::from(label) + 1)];
    labels.iter().for_each(|&label| counts[usize::from(label)] += 1);
    let mut members: Vec<Vec<u32>> = counts.into_iter().map(Vec::with_capacity).collect();
    (0..).zip(labels).for_each(|(place, &label)| members[usize::from(label)].push(place));
    members.into_iter().filter(|members| !members.is_empty())
}

/// Up to `count` centres for `rows`, ordered so that neighbours in the list tend to be near each other.
/// Also returns each row's centre.
pub(crate) fn kmeans(kernels: Kernels, rows: &[&[Plane]], count: usize) -> (Centres, Vec<u16>) {
    let count = count.min(MAX_TARGETS).min(rows.len());
    let spread_out =
        |count: usize| (0..count).map(move |place| rows[(2 * place + 1) * rows.len() / (2 * count)]);
    let origin =
        robust_mean(kernels, &spread_out(rows.len().min(64)).map(|row| (row, 1.0)).collect::<Vec<_>>());
    let mut centres = Rows::zeros(0, origin.len());
    spread_out(count).for_each(|row| centres.push(row));
    let packs = pack(kernels, rows, &origin);
    let sample: Vec<_> = spread_out(rows.len().min(count * SAMPLE_ROWS_PER_CLUSTER)).collect();
    let sample_packs = (sample.len() < rows.len()).then(|| pack(kernels, &sample, &origin));
    let sampled = sample_packs.iter().map(|packs| (&sample[..], packs, SAMPLE_ROUNDS));
    let full_rounds = FULL_ROUNDS + if sample_packs.is_some() { 0 } else { SAMPLE_ROUNDS / 2 };
    for (rows, packs, rounds) in sampled.chain([(rows, &packs, full_rounds)]) {
        for _ in 0..rounds {
            let labels = Centres::new(kernels, centres, &origin).assign_packed(kernels, packs);
            centres = means(kernels, rows, members(&labels[..rows.len()]).collect());
        }
    }
    let centres = Centres::new(kernels, chained(kernels, &centres), &origin);
    let mut labels = centres.assign_packed(kernels, &packs);
    labels.truncate(rows.len());
    (centres, labels)
}

fn means(kernels: Kernels, rows: &[&[Plane]], clusters: Vec<Vec<u32>>) -> Rows {
    let mut means = Rows::zeros(clusters.len(), rows[0].len());
    let clusters_per_task = 1 + 1024 * clusters.len() / rows.len();
    means.values.par_chunks_mut(means.planes).zip(clusters).with_min_len(clusters_per_task).for_each(
        |(mean, members)| {
            let share = 1.0 / members.len() as f32;
            members.iter().for_each(|&member| kernels.add_scaled(mean, rows[member as usize], share));
        },
    );
    means
}

/// The rows in the order of a walk that always goes on to the nearest one not yet taken.
fn chained(kernels: Kernels, rows: &Rows) -> Rows {
    let (mut chain, mut left) = (Rows::zeros(0, rows.planes), rows.iter().collect::<Vec<_>>());
    let mut last = left[0];
    while !left.is_empty() {
        let distances = left.iter().map(|row| kernels.squared_distance(last, row)).enumerate();
        last = left.swap_remove(distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(place, _)| place));
        chain.push(last);
    }
    chain
}

/// Divides `rows` into clusters of about `usual` and at most `limit` rows. `cluster` labels some rows
/// with one of so many clusters.
pub(super) fn divide<E>(
    rows: Vec<u32>,
    usual: usize,
    limit: usize,
    cluster: &impl Fn(&[u32], usize) -> Result<Vec<u16>, E>,
) -> Result<Vec<Vec<u32>>, E> {
    let count = (rows.len() + usual / 2) / usual;
    if count <= 1 && rows.len() <= limit {
        return Ok(vec![rows]);
    }
    let mut clusters = Vec::new();
    for mut part in members(&cluster(&rows, count.max(2))?) {
        part.iter_mut().for_each(|place| *place = rows[*place as usize]);
        if part.len() <= limit {
            clusters.push(part);
        } else if part.len() <= rows.len() - rows.len().div_ceil(64) {
            clusters.extend(divide(part, usual, limit, cluster)?);
        } else {
            // Rows that k-means cannot part, such as copies, are cut up in their order.
            clusters
                .extend(part.chunks(part.len().div_ceil(part.len().div_ceil(usual))).map(<[u32]>::to_vec));
        }
    }
    Ok(clusters)
}
