//! Searching by packed codes: buckets within a radius, ranking by code, and rows that are codes themselves.

use super::code_guard::CodeGuard;
use super::meter::Meter;
use super::{Seeker, Target, Work};
use crate::buckets::{CodeShape, Lookup, Seek, can_probe};
use crate::error::Result;
use crate::method::Projection;
use crate::segment::structures::Codes;
use std::ops::Range;

/// Queries that go through the codes together. Fewer do where each may keep many rows.
const MOST_TOGETHER: usize = 512;
const MOST_KEPT_ROWS: usize = 1 << 23;
/// A radius search that should take no more nanoseconds than this is faster by the tables than by a walk.
const WALK_NANOSECONDS: f64 = 20_000.0;

impl<'a> Target<'a, '_> {
    /// The size of the groups of queries that each may keep `rows` rows.
    pub(super) fn together(&self, rows: usize) -> usize {
        (MOST_KEPT_ROWS / rows.clamp(1, self.segment.rows())).clamp(8, MOST_TOGETHER)
    }

    /// Runs the seeks of `seekers` on some parts of `codes`. Returns the number of codes scored.
    fn look_up(
        &self,
        (codes, parts): (&Codes, Range<usize>),
        seeks: &mut [Seek],
        admits: impl Fn(usize, u32) -> Result<bool>,
    ) -> Result<u64> {
        let mut lookup = Lookup::new(self.kernels, codes.bytes, codes.shape, &codes.tables, parts);
        lookup.run(seeks, admits, &mut CodeGuard::new(self.segment, codes))?;
        Ok(lookup.codes_scored as u64)
    }

    /// For each seeker, the `count` rows that it `admits` whose codes are nearest, ties going to the smaller id.
    pub(super) fn nearest_codes(
        &self,
        seekers: &[Seeker],
        count: usize,
        admits: impl Fn(&Seeker, u32) -> Result<bool>,
        work: &mut Work,
    ) -> Result<Vec<Vec<u32>>> {
        let codes = self.segment.codes(self.shape.expect("the file has codes"))?;
        let seeks = seekers.iter().map(|seeker| Seek {
            code: seeker.code,
            count,
            limit: u16::MAX,
            found: Vec::new(),
        });
        let (mut seeks, all) = (Vec::from_iter(seeks), (&codes, 0..codes.shape.parts()));
        work.codes_scored += self.look_up(all, &mut seeks, |place, row| admits(&seekers[place], row))?;
        let first_rows = |Seek { found, limit, .. }: Seek| {
            let (mut rows, mut tied) = (Vec::with_capacity(found.len().min(count)), Vec::new());
            for &(row, distance) in &found {
                match distance == limit && found.len() > count {
                    true => tied.push((self.segment.id(row)?, row)),
                    false => rows.push(row),
                }
            }
            let wanted = count.saturating_sub(rows.len());
            if wanted < tied.len() {
                tied.select_nth_unstable(wanted);
            }
            rows.extend(tied.iter().take(wanted).map(|&(_, row)| row));
            rows.sort_unstable();
            Ok(rows)
        };
        seeks.into_iter().map(first_rows).collect()
    }

    /// Reranks enough of the best codes to find the `depth` nearest rows, or scans.
    pub(super) fn rank_by_codes(&self, depth: usize, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let Some(count) = self.codes_to_rerank(depth)? else { return self.scan(seekers) };
        let (mut work, mut meter) = (Work::default(), Meter::new(self));
        // Only their distances tell how far deleted rows push back the hits.
        let takes_deleted = self.minds_deleted_rows();
        let admits = |seeker: &Seeker, row| Ok(takes_deleted || self.admits(seeker, row)?);
        for seekers in seekers.chunks_mut(self.together(count)) {
            let best = self.nearest_codes(seekers, count, admits, &mut work)?;
            for (seeker, rows) in seekers.iter_mut().zip(best) {
                let measured = meter.measure(&seeker.query, &rows)?.iter().copied().zip(rows.iter().copied());
                if takes_deleted && let Some(depth) = self.depth_past_deleted(depth, measured.clone())? {
                    work += self.rank_by_codes(depth, std::slice::from_mut(seeker))?;
                } else {
                    self.offer_admitted(seeker, measured)?;
                }
            }
        }
        work.exact_distances += meter.rows_read;
        Ok(work)
    }

    /// Reranks the rows whose code is within `radius` in any table.
    pub(super) fn search_buckets(&self, radius: Option<usize>, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let is_minhash = self.segment.descriptor.schema.method.projection == Some(Projection::MinHash);
        let limit = radius.unwrap_or(if is_minhash { 0 } else { 2 }).min(u16::MAX.into()) as u16;
        let codes = self.segment.codes(self.shape.expect("the file has codes"))?;
        let (mut work, mut meter) = (Work::default(), Meter::new(self));
        for seekers in seekers.chunks_mut(self.together(usize::MAX)) {
            let mut unions = vec![Vec::new(); seekers.len()];
            for part in 0..codes.shape.parts() {
                let seeks = seekers.iter().map(|seeker| Seek {
                    code: seeker.code,
                    count: usize::MAX,
                    limit,
                    found: Vec::new(),
                });
                let (mut seeks, admits) =
                    (Vec::from_iter(seeks), |place, row| self.admits(&seekers[place], row));
                work.codes_scored += self.look_up((&codes, part..part + 1), &mut seeks, admits)?;
                for (rows, seek) in unions.iter_mut().zip(seeks) {
                    rows.extend(seek.found.iter().map(|&(row, _)| row));
                    if rows.len() > self.segment.rows() || part + 1 == codes.shape.parts() {
                        rows.sort();
                        rows.dedup();
                    }
                }
            }
            seekers.iter_mut().zip(unions).try_for_each(|(seeker, rows)| meter.rerank(seeker, &rows))?;
        }
        Ok(Work { exact_distances: meter.rows_read, ..work })
    }

    /// Whether the rows are bits whose tables answer this search's radius faster than a walk.
    pub(super) fn has_small_hamming_radius(&self) -> Result<bool> {
        if self.radius == f64::INFINITY || !self.segment.has_rows_as_codes() {
            return Ok(false);
        }
        let shape = CodeShape::of_bits(self.segment.descriptor.schema.dim, 1);
        let codes = self.segment.rows_as_codes(&shape)?;
        Ok(can_probe(&codes.tables, self.radius as u16, WALK_NANOSECONDS))
    }

    /// The exact hits under the Hamming distance.
    pub(super) fn search_bits(&self, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let shape = CodeShape::of_bits(self.segment.descriptor.schema.dim, 1);
        let codes = self.segment.rows_as_codes(&shape)?;
        let mut work = Work::default();
        for seekers in seekers.chunks_mut(self.together(self.k)) {
            let seeks = seekers.iter().map(|seeker| Seek {
                code: seeker.query.row,
                count: self.k,
                limit: seeker.nearest.bound() as u16,
                found: Vec::new(),
            });
            let (mut seeks, admits) = (Vec::from_iter(seeks), |place, row| self.admits(&seekers[place], row));
            work.exact_distances += self.look_up((&codes, 0..1), &mut seeks, admits)?;
            for (seeker, seek) in seekers.iter_mut().zip(seeks) {
                for (row, distance) in seek.found {
                    seeker.offer(self.segment, row, distance.into())?;
                }
            }
        }
        Ok(work)
    }
}
