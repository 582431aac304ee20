//! Searching sparse rows through their postings, which rule out nearly all rows and never a hit.

use super::meter::Meter;
use super::{Seeker, Target, Work};
use crate::buckets::{Postings, Tally};
use crate::error::Result;
use crate::kernels::entries;
use crate::storage::{PAGE_BYTES, Part};

/// The keys of so many rows stay in the first-level cache. The first blocks are shorter, as the bound is still loose.
const BLOCK_ROWS: usize = 6144;
const FIRST_BLOCK_ROWS: usize = 512;
/// The first bound comes from so many rows for each hit.
const TRIED_PER_HIT: usize = 3;

impl<'a> Target<'a, '_> {
    pub(super) fn search_postings(&self, postings: &Postings, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let (segment, mut work, mut meter) = (self.segment, Work::default(), Meter::new(self));
        let (mut keys, mut selected, mut rows) = (vec![[0.0; 16]; BLOCK_ROWS / 16], vec![], vec![]);
        for seeker in seekers {
            let mut phase = segment.pager.begin(&segment.map, Part::Hot);
            let Some(mut tally) = Tally::new(postings, seeker.query.metric, entries(seeker.query.row)) else {
                work += self.scan(std::slice::from_mut(seeker))?;
                continue;
            };
            if phase.announcing {
                tally.lists.iter().for_each(|(_, list)| phase.want(list));
                phase.want(postings.sizes);
                phase.announce();
            }
            let listed = tally.lists.iter().map(|(_, list)| list.len() as u64).sum::<u64>();
            let (first_bound, read_before) = (self.first_bound(&tally, seeker, &mut meter)?, meter.rows_read);
            let mut first = 0;
            while first < segment.rows() {
                let block = first..segment.rows().min(first + first.clamp(FIRST_BLOCK_ROWS, BLOCK_ROWS));
                let bound = first_bound.min(seeker.nearest.bound());
                let limit = tally.next(postings.sizes, block.clone(), bound, keys.as_flattened_mut());
                selected.clear();
                self.kernels.select(&keys[..block.len().div_ceil(16)], [f32::NAN, limit], &mut selected);
                rows.clear();
                for row in
                    selected.iter().map(|&place| first as u32 + place).filter(|&row| row < block.end as u32)
                {
                    rows.extend(self.admits(seeker, row)?.then_some(row));
                }
                if !rows.is_empty() {
                    meter.rerank(seeker, &rows)?;
                    seeker.nearest.tighten();
                }
                first = block.end;
            }
            let steps = listed + segment.rows() as u64;
            phase.end(
                1,
                8 * steps / PAGE_BYTES as u64,
                50_000 + 5 * steps + 2000 * (meter.rows_read - read_before),
            );
            work.codes_scored += listed;
        }
        work.exact_distances += meter.rows_read;
        Ok(work)
    }

    /// A distance within which there are `k` hits, from some of the rows that share the query's rarest indices.
    fn first_bound(&self, tally: &Tally, seeker: &Seeker, meter: &mut Meter) -> Result<f64> {
        let mut rows = Vec::new();
        let listed = tally.lists.iter().flat_map(|(_, list)| *list).map(|entry| entry.index);
        for row in listed.take(TRIED_PER_HIT * self.k).filter(|&row| (row as usize) < self.segment.rows()) {
            rows.extend(self.admits(seeker, row)?.then_some(row));
        }
        rows.sort_unstable();
        rows.dedup();
        if rows.len() < self.k {
            return Ok(f64::INFINITY);
        }
        Ok(*meter
            .measure(&seeker.query, &rows)?
            .to_vec()
            .select_nth_unstable_by(self.k - 1, f64::total_cmp)
            .1)
    }
}
