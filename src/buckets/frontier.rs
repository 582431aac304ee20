//! How far a lookup has gone in each table, and what going on would cost.
//!
//! Real codes crowd into some buckets. A table in which the query lies among many rows is taken less far, and the
//! others make up for it.

use super::HashTable;

/// Rough costs in nanoseconds: for a step, for each bucket that it opens, and for each row in those.
const PER_STEP: f64 = 80.0;
const PER_BUCKET: f64 = 20.0;
const PER_ROW: f64 = 11.0;
/// The share of its excess over the mean size that a bucket passes on to those one further out.
const CROWDING: f64 = 0.4;

pub(super) fn step_cost(buckets: f64, rows: f64) -> f64 {
    PER_STEP + PER_BUCKET * buckets + PER_ROW * rows
}

/// One table's next step.
#[derive(Clone, Copy)]
struct Step {
    distance: usize,
    /// About how many buckets lie at that distance, and how many rows in each.
    buckets: f64,
    bucket_rows: f64,
    cost: f64,
    key_bits: usize,
    mean_bucket_rows: f64,
}

impl Step {
    fn advance(&mut self, bucket_rows: f64) {
        self.distance += 1;
        self.buckets *=
            (self.key_bits.saturating_sub(self.distance - 1) as f64 / self.distance as f64).max(1.0);
        self.bucket_rows = self.mean_bucket_rows + CROWDING * (bucket_rows - self.mean_bucket_rows);
        self.cost = step_cost(self.buckets, self.buckets * self.bucket_rows);
    }
}

#[derive(Default)]
pub(super) struct Frontier {
    steps: Vec<Step>,
    foreseen: Vec<Step>,
}

impl Frontier {
    /// Takes each table with the size of the query's own bucket.
    pub fn start<'t>(&mut self, tables: impl Iterator<Item = (&'t HashTable<'t>, u32)>) {
        self.steps.clear();
        self.steps.extend(tables.map(|(table, rows)| Step {
            distance: 0,
            buckets: 1.0,
            bucket_rows: rows.into(),
            cost: step_cost(1.0, rows.into()),
            key_bits: table.bits.len(),
            mean_bucket_rows: mean_bucket_rows(table),
        }));
    }

    /// The table, the distance and the likely cost of the step to take next.
    pub fn cheapest(&self) -> (usize, usize, f64) {
        let table = cheapest_of(&self.steps);
        (table, self.steps[table].distance, self.steps[table].cost)
    }

    /// Notes that a table's step found so many rows in each bucket.
    pub fn advance(&mut self, table: usize, bucket_rows: f64) {
        self.steps[table].advance(bucket_rows);
    }

    /// Whether so many further steps are likely to cost at most `budget`.
    pub fn can_take(&mut self, steps: usize, mut budget: f64) -> bool {
        self.foreseen.clone_from(&self.steps);
        (0..steps).all(|_| {
            let table = cheapest_of(&self.foreseen);
            let step = &mut self.foreseen[table];
            budget -= step.cost;
            step.advance(step.bucket_rows);
            budget >= 0.0
        })
    }
}

fn mean_bucket_rows(table: &HashTable) -> f64 {
    table.rows.len() as f64 / (table.starts.len() - 1) as f64
}

fn cheapest_of(steps: &[Step]) -> usize {
    // Costs are positive, so their bits order as they do.
    (0..steps.len()).min_by_key(|&table| steps[table].cost.to_bits()).unwrap_or(0)
}

/// Whether a usual query finds all codes within `radius` in at most `budget` nanoseconds.
pub(crate) fn can_probe(tables: &[HashTable], radius: u16, budget: f64) -> bool {
    let mut frontier = Frontier::default();
    frontier.start(tables.iter().map(|table| (table, mean_bucket_rows(table) as u32)));
    !tables.is_empty() && frontier.can_take(usize::from(radius) + 1, budget)
}
