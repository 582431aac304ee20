//! Walks on exact distances: the greedy ones of GNNS, and the best-first one over a kNN graph.

use super::meter::Meter;
use super::{Gnns, Seeker, Start, Target, Work};
use crate::error::Result;
use crate::graph::Csr;
use crate::kernels::prefetch_all;
use crate::random::Random;
use crate::storage::Part;
use foldhash::fast::FixedState;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

/// A kNN graph may fall apart into pieces, so a best-first walk starts at several rows.
const LEAST_STARTS: usize = 16;
/// Rows that it expands at once, so that their neighbours' loads overlap.
const STRIDE: usize = 2;

/// The rows that one query has measured.
struct Explorer<'t, 'a> {
    target: &'t Target<'a, 't>,
    graph: Csr<'a>,
    meter: Meter<'t, 'a>,
    /// Infinity for the rows that are hidden from the query.
    known: HashMap<u32, f64, FixedState>,
    /// Those that the last step has added.
    fresh: Vec<(f64, u32)>,
    rows: Vec<u32>,
}

impl<'a> Target<'a, '_> {
    pub(super) fn gnns(&self, graph: Csr<'a>, settings: Gnns, seekers: &mut [Seeker<'a>]) -> Result<Work> {
        let graph = Csr { max_degree: graph.max_degree.min(settings.expand.unwrap_or(usize::MAX)), ..graph };
        self.explore(graph, (settings.start, settings.restarts), seekers, |explorer, seeker, starts| {
            explorer.walk_greedily(seeker, starts, &settings)?;
            self.offer_admitted(seeker, explorer.measured())
        })
    }

    pub(super) fn walk_best_first(
        &self,
        graph: Csr<'a>,
        depth: usize,
        width: usize,
        seekers: &mut [Seeker<'a>],
    ) -> Result<Work> {
        let (start, mut repeated) =
            (if self.shape.is_some() { Start::Hash } else { Start::Random }, Work::default());
        let mut work =
            self.explore(graph, (start, LEAST_STARTS + width / 4), seekers, |explorer, seeker, _| {
                explorer.walk_best_first(seeker, width)?;
                if !explorer.has_admitted(seeker, self.k)? {
                    repeated += self.scan(std::slice::from_mut(seeker))?;
                } else if self.minds_deleted_rows()
                    && let Some(depth) = self.depth_past_deleted(depth, explorer.measured())?
                {
                    repeated += self.search_classic(depth, std::slice::from_mut(seeker))?;
                } else {
                    self.offer_admitted(seeker, explorer.measured())?;
                }
                Ok(())
            })?;
        work += repeated;
        Ok(work)
    }

    /// Calls `walk` for each seeker, once its starts have been measured.
    fn explore(
        &self,
        graph: Csr<'a>,
        (start, count): (Start, usize),
        seekers: &mut [Seeker<'a>],
        mut walk: impl FnMut(&mut Explorer<'_, 'a>, &mut Seeker<'a>, Vec<u32>) -> Result<()>,
    ) -> Result<Work> {
        let (known, fresh, rows, mut work) = Default::default();
        let mut explorer = Explorer { target: self, graph, meter: Meter::new(self), known, fresh, rows };
        for seekers in seekers.chunks_mut(self.together(count)) {
            let starts = match start {
                Start::Hash => self.nearest_codes(
                    seekers,
                    count,
                    |seeker, row| Ok(!seeker.hidden.contains(&row)),
                    &mut work,
                )?,
                Start::Random => seekers.iter().map(|seeker| self.random_rows(seeker, count)).collect(),
            };
            for (seeker, starts) in seekers.iter_mut().zip(starts) {
                explorer.known.clear();
                explorer.known.extend(seeker.hidden.iter().map(|&row| (row, f64::INFINITY)));
                explorer.measure_new(seeker, starts.iter().copied())?;
                walk(&mut explorer, seeker, starts)?;
            }
        }
        Ok(Work { exact_distances: explorer.meter.rows_read, ..work })
    }

    /// They are the same whether the query comes alone or in a batch.
    fn random_rows(&self, seeker: &Seeker, count: usize) -> Vec<u32> {
        let (descriptor, rows) = (&self.segment.descriptor, self.segment.rows());
        let fingerprint = crc32fast::hash(seeker.query.as_row(descriptor.encoding).1);
        let mut random = Random::new(descriptor.schema.seed ^ u64::from(fingerprint));
        (0..count).map(|_| random.below(rows) as u32).collect()
    }
}

impl<'a> Explorer<'_, 'a> {
    fn neighbours(&self, row: u32) -> impl Iterator<Item = u32> + use<'a> {
        // Only damage yields a row out of range.
        let last = self.target.segment.rows() as u32 - 1;
        self.graph.edges_of(row).iter().map(move |&neighbour| neighbour.min(last))
    }

    fn measure_new(&mut self, seeker: &Seeker, rows: impl Iterator<Item = u32>) -> Result<()> {
        self.rows.clear();
        for row in rows {
            if let Entry::Vacant(place) = self.known.entry(row) {
                place.insert(f64::INFINITY);
                self.rows.push(row);
            }
        }
        self.fresh.clear();
        self.fresh.extend(
            self.meter.measure(&seeker.query, &self.rows)?.iter().copied().zip(self.rows.iter().copied()),
        );
        self.known.extend(self.fresh.iter().map(|&(distance, row)| (row, distance)));
        Ok(())
    }

    /// Measures the neighbours of `rows`.
    fn expand(&mut self, seeker: &Seeker, rows: impl Iterator<Item = u32> + Clone) -> Result<()> {
        let (segment, graph) = (self.target.segment, self.graph);
        let mut phase = segment.pager.begin(&segment.map, Part::Hot);
        let lists = rows.clone().map(|row| graph.edges_of(row));
        if phase.announcing {
            lists.clone().for_each(|edges| phase.want(edges));
            phase.announce();
        }
        let count = lists.map(prefetch_all).count() as u64;
        phase.end(1, 2 * count, 20_000 + 1000 * count);
        let neighbours: Vec<u32> = rows.flat_map(|row| self.neighbours(row)).collect();
        self.measure_new(seeker, neighbours.into_iter())
    }

    /// The walks take their steps together, which changes none of them.
    fn walk_greedily(&mut self, seeker: &Seeker, starts: Vec<u32>, settings: &Gnns) -> Result<()> {
        let (mut walks, mut expanded) =
            (Vec::from_iter((0u32..).zip(starts)), HashSet::with_hasher(FixedState::default()));
        for _ in 0..settings.steps {
            // Going on from a row for the second time would only repeat the walk.
            walks.retain(|&walk| expanded.insert(walk));
            if walks.is_empty() {
                break;
            }
            self.expand(seeker, walks.iter().map(|&(_, row)| row))?;
            walks.retain_mut(|(_, row)| {
                let measured = self.neighbours(*row).map(|neighbour| (self.known[&neighbour], neighbour));
                let next = measured.min_by(|a, b| a.0.total_cmp(&b.0));
                let next = next.filter(|&(distance, _)| !settings.stops_early || distance < self.known[row]);
                next.map(|(_, next)| *row = next).is_some()
            });
        }
        Ok(())
    }

    fn walk_best_first(&mut self, seeker: &Seeker, width: usize) -> Result<()> {
        // The nearest rows so far in order, each with whether it has been expanded.
        let (mut beam, mut expanding) = (Vec::<(f64, u32, bool)>::new(), Vec::new());
        loop {
            for &(distance, row) in &self.fresh {
                if beam.get(width - 1).is_none_or(|last| distance < last.0) {
                    beam.insert(beam.partition_point(|other| other.0 <= distance), (distance, row, false));
                    beam.truncate(width);
                }
            }
            expanding.clear();
            for (_, row, is_expanded) in beam.iter_mut().filter(|entry| !entry.2).take(STRIDE) {
                *is_expanded = true;
                expanding.push(*row);
            }
            if expanding.is_empty() {
                return Ok(());
            }
            self.expand(seeker, expanding.iter().copied())?;
        }
    }

    fn has_admitted(&self, seeker: &Seeker, count: usize) -> Result<bool> {
        let verdicts = self.known.keys().map(|&row| self.target.admits(seeker, row));
        let mut admitted = verdicts.filter(|verdict| !matches!(verdict, Ok(false))).take(count);
        Ok(admitted.try_fold(0, |sum, verdict| verdict.map(|_| sum + 1))? == count)
    }

    fn measured(&self) -> impl Iterator<Item = (f64, u32)> {
        self.known.iter().map(|(&row, &distance)| (distance, row))
    }
}
