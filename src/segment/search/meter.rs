//! Exact distances to the rows that a lookup or a walk has come upon.

use super::{Seeker, Target};
use crate::error::Result;
use crate::kernels::{ExactQuery, prefetch_all};
use crate::storage::{PAGE_BYTES, Part};

/// Vectors are prefetched about this far ahead.
const AHEAD_BYTES: usize = 2048;

pub(super) struct Meter<'t, 'a> {
    target: &'t Target<'a, 't>,
    distances: Vec<f64>,
    pub rows_read: u64,
}

impl<'t, 'a> Meter<'t, 'a> {
    pub fn new(target: &'t Target<'a, 't>) -> Self {
        Meter { target, distances: Vec::new(), rows_read: 0 }
    }

    /// The distance to each of `rows`.
    pub fn measure(&mut self, query: &ExactQuery, rows: &[u32]) -> Result<&[f64]> {
        let Target { kernels, segment, .. } = *self.target;
        let mut phase = segment.pager.begin(&segment.map, Part::Cold);
        if phase.announcing {
            rows.iter().for_each(|&row| segment.want_for_hit(row, &mut phase));
            phase.announce();
        }
        let ahead = (AHEAD_BYTES / segment.row_bytes).clamp(1, 12);
        rows.iter().take(ahead).for_each(|&row| prefetch_all(segment.unverified_vector(row)));
        self.distances.clear();
        for (place, &row) in rows.iter().enumerate() {
            let upcoming = segment.unverified_vector(rows[(place + ahead).min(rows.len() - 1)]);
            let distance = kernels.distance(
                query,
                segment.descriptor.encoding,
                segment.unverified_vector(row),
                upcoming,
            );
            segment.verify_vector(row)?;
            self.distances.push(if distance.is_finite() {
                distance
            } else {
                return Err(segment.not_finite(row));
            });
        }
        let (count, row_bytes) = (rows.len() as u64, segment.row_bytes as u64);
        phase.end(1, count * (1 + row_bytes / PAGE_BYTES as u64), 20_000 + count * (1000 + row_bytes / 2));
        self.rows_read += count;
        Ok(&self.distances)
    }

    /// Measures distinct `rows` that the seeker may have, and offers them.
    pub fn rerank(&mut self, seeker: &mut Seeker<'a>, rows: &[u32]) -> Result<()> {
        let segment = self.target.segment;
        for (&row, &distance) in rows.iter().zip(self.measure(&seeker.query, rows)?) {
            seeker.offer(segment, row, distance)?;
        }
        Ok(())
    }
}
