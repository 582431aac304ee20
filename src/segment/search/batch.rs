//! Taking a batch of queries through one segment's codes, in an order that suits the memory.
//!
//! All queries are routed first and then walked in bucket order, so that consecutive ones share cache
//! lines and pages. A few walks take turns, so that one computes while the others' loads are in flight.

use super::effort::deeper;
use super::meter::Meter;
use super::plan::Plan;
use super::ranking::Ranking;
use super::rerank::Rerank;
use super::steps::{Next, Unserved};
use super::sweep::{Course, Sweep};
use super::walk::{Memory, Terrain, Walk};
use super::{Eligible, Policy, Seeker, Target, Work};
use crate::error::Result;
use crate::kernels::{
    Candidate, Codebook, Plane, Prefetcher, ProjectionBuffer, Scoring, as_values_mut, prefetch_all,
};
use crate::metric::Metric;
use crate::segment::reader::IndexView;
use crate::storage::{PAGE_BYTES, Part, Phase, prefer_huge_pages};
use std::cell::Cell;
use std::ops::Range;

/// Queries projected in one go.
const TILE: usize = 16;
/// Walks that take turns: one for each part of a step.
const LANES: usize = 4;
/// Queries that are walked, and then reranked together.
const WAVE: usize = 32;
/// The most memory for the projected queries that are sorted together.
const SORTED_BYTES: usize = 32 << 20;

/// A thread's working memory. It is kept between searches, so that a single query allocates little.
#[derive(Default)]
struct Workspace {
    placed: Vec<Plane>,
    projection: ProjectionBuffer,
    frontier: Vec<u32>,
    routes: Routes,
    walks: Vec<Walk>,
    sweep: Sweep,
    prefetcher: Prefetcher,
    rerank: Rerank,
    live: LiveCandidates,
    unserved: Vec<Unserved>,
}

#[derive(Default)]
struct Routes {
    projected: Vec<Plane>,
    leaves: Vec<u32>,
    list: Vec<Route>,
}

struct Route {
    seeker: usize,
    first_leaf: u32,
    leaves: Range<usize>,
}

thread_local!(static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) });

/// A walk's candidates that are eligible, and their ranks among all.
#[derive(Default)]
struct LiveCandidates {
    candidates: Vec<Candidate>,
    ranks: Vec<usize>,
    /// Those that went into ranks, and have not been counted as work yet.
    exact_distances: u64,
}

impl LiveCandidates {
    fn take_from(&mut self, all: &[Candidate], eligible: Eligible) -> Result<()> {
        self.candidates.clear();
        self.ranks.clear();
        for (rank, &candidate) in (1..).zip(all) {
            if eligible.contains(candidate.row())? {
                self.candidates.push(candidate);
                self.ranks.push(rank);
            }
        }
        Ok(())
    }

    /// The greater depth that `seeker` needs, if any, once its live candidates have been taken from `all`.
    fn deeper(
        &mut self,
        target: &Target,
        terrain: &Terrain,
        seeker: &Seeker,
        all: &[Candidate],
    ) -> Result<Option<usize>> {
        let &Policy { k, depth, .. } = terrain.policy;
        let has_deleted = target.minds_deleted_rows() && self.candidates.len() < all.len();
        if !(has_deleted && matches!(terrain.index.space.metric, Metric::Lp(_))) {
            return Ok(deeper(k, depth, &self.ranks, all.len()));
        }
        // The codes estimate Euclidean distances, whose order says little about this metric's.
        let (rows, mut meter) =
            (Vec::from_iter(all.iter().map(|candidate| candidate.row())), Meter::new(target));
        self.exact_distances += rows.len() as u64;
        target.depth_past_deleted(depth, meter.measure(&seeker.query, &rows)?.iter().copied().zip(rows))
    }
}

/// Sweeps by a plan, or else walks.
pub(super) fn search_codes<'a>(
    target: &Target<'a, '_>,
    index: &IndexView,
    policy: &Policy,
    sweep: Option<&Plan>,
    seekers: &mut [Seeker<'a>],
) -> Result<(Work, Vec<Unserved>)> {
    let books = Codebook::of_lines(index.model.lines(), index.model.steps, index.anchors);
    let terrain = Terrain { kernels: target.kernels, index, books, policy };
    let course = sweep.map(|plan| Course::new(&terrain, plan, target.quality.miss()));
    let mut workspace = WORKSPACE.take().unwrap_or_default();
    workspace.walks.resize_with(LANES, Walk::default);
    let (mut work, mut unserved) = (Work::default(), Vec::new());
    let sorted = SORTED_BYTES / size_of::<Plane>() / index.model.steps.len();
    for (first, seekers) in (0..).step_by(sorted).zip(seekers.chunks_mut(sorted)) {
        work.codes_scored += workspace.route(&terrain, target.eligible, sweep.is_some(), seekers) as u64;
        work += workspace.rank_and_rerank(&terrain, target, course.as_ref(), seekers)?;
        unserved.extend(
            workspace.unserved.drain(..).map(|query| Unserved { seeker: first + query.seeker, ..query }),
        );
    }
    if seekers.len() > 1024 {
        workspace.routes = Routes::default();
    }
    WORKSPACE.set(Some(workspace));
    Ok((work, unserved))
}

impl Workspace {
    /// Projects each query and, for a walk, finds its leaves. Returns the number of codes scored.
    fn route(&mut self, terrain: &Terrain, eligible: Eligible, is_sweep: bool, seekers: &[Seeker]) -> usize {
        let (Terrain { kernels, index, books, policy }, routes) = (terrain, &mut self.routes);
        let book = &books[0];
        let (inputs, planes, mut scored) = (index.model.mean.len(), index.model.steps.len(), 0);
        let Ranking { scorers: [scorer, ..], pool, .. } = &mut self.walks[0].ranking;
        routes.projected.clear();
        routes.projected.reserve(seekers.len() * planes);
        prefer_huge_pages(routes.projected.spare_capacity_mut());
        routes.leaves.clear();
        routes.list.clear();
        routes.list.reserve(seekers.len());
        for (tile, seekers) in seekers.chunks(TILE).enumerate() {
            self.placed.resize(seekers.len() * inputs, Plane::default());
            for (seeker, placed) in seekers.iter().zip(self.placed.chunks_mut(inputs)) {
                let (values, padding) = as_values_mut(placed).split_at_mut(index.model.projection.dim);
                seeker.query.decode(*kernels, values);
                padding.fill(0.0);
                index.space.place_query(*kernels, placed, seeker.query.squared_norm);
            }
            routes.projected.resize((tile * TILE + seekers.len()) * planes, Plane::default());
            let projected = &mut routes.projected[tile * TILE * planes..];
            kernels.project(index.model.projection, &self.placed, projected, &mut self.projection);
            for ((place, seeker), query) in (tile * TILE..).zip(seekers).zip(projected.chunks(planes)) {
                // A zero query has no direction: every row is as near as any other, and ids decide.
                if seeker.query.squared_norm == 0.0 && index.space.geometry() != Metric::L2 {
                    self.unserved.push(Unserved { seeker: place, next: Next::Scan });
                    continue;
                } else if is_sweep {
                    routes.list.push(Route { seeker: place, first_leaf: 0, leaves: 0..0 });
                    continue;
                }
                scorer.start(book, query);
                let scoring = Scoring {
                    book,
                    scorer,
                    lines: index.tree.records,
                    stride: 1,
                    prefetcher: &mut self.prefetcher,
                };
                scored += index.tree.route(*kernels, scoring, policy.beams, pool, &mut self.frontier);
                let leaves = pool.candidates().map(|leaf| index.tree.rows(leaf.row(), index.rows));
                if eligible.are_scarce_in(leaves, policy) {
                    self.unserved.push(Unserved { seeker: place, next: Next::Sweep });
                    continue;
                }
                let first = routes.leaves.len();
                routes.leaves.extend(pool.candidates().map(|leaf| leaf.row()));
                let first_leaf = routes.leaves.get(first).copied().unwrap_or(0);
                routes.list.push(Route { seeker: place, first_leaf, leaves: first..routes.leaves.len() });
            }
        }
        routes.list.sort_unstable_by_key(|route| route.first_leaf);
        scored
    }

    fn rank_and_rerank<'a>(
        &mut self,
        terrain: &Terrain,
        target: &Target<'a, '_>,
        course: Option<&Course>,
        seekers: &mut [Seeker<'a>],
    ) -> Result<Work> {
        let segment = target.segment;
        let mut work = Work::default();
        // The first wave is a single query, as it may be all that is needed to see that pages are resident.
        let mut wave = 0..self.routes.list.len().min(1);
        while !wave.is_empty() {
            let mut phase = segment.pager.begin(&segment.map, Part::Hot);
            let scored = match course {
                None => self.walk(terrain, target, wave.clone(), seekers, &mut phase)?,
                Some(course) => self.sweep(terrain, course, wave.clone(), &mut phase),
            } as u64;
            phase.end(wave.len(), scored / 4, 20_000 + 200 * scored);

            let mut phase = segment.pager.begin(&segment.map, Part::Cold);
            let read = self.rerank.run(
                terrain.kernels,
                (segment, &terrain.index.space),
                terrain.policy,
                seekers,
                &mut phase,
            )? as u64;
            let row_bytes = segment.row_bytes as u64;
            phase.end(
                wave.len(),
                read * (2 + row_bytes / PAGE_BYTES as u64),
                20_000 + read * (1000 + row_bytes / 2),
            );

            let exact_distances = read + std::mem::take(&mut self.live.exact_distances);
            work += Work { codes_scored: scored, exact_distances };
            let size = WAVE * if segment.pager.is_missing(Part::Cold) { 4 } else { 1 };
            wave = wave.end..self.routes.list.len().min(wave.end + size);
        }
        Ok(work)
    }

    /// Sweeps for some routes, and queues their candidates. Returns the number of codes scored.
    fn sweep(&mut self, terrain: &Terrain, course: &Course, wave: Range<usize>, phase: &mut Phase) -> usize {
        let (mut memory, planes) =
            (Memory { prefetcher: &mut self.prefetcher, phase }, terrain.index.model.steps.len());
        let sweep = |&Route { seeker, .. }: &Route| {
            self.sweep.run(terrain, course, &self.routes.projected[seeker * planes..][..planes], &mut memory);
            let Sweep { candidates, ranking, .. } = &self.sweep;
            match candidates.len() < course.least_candidates() {
                true => self.unserved.push(Unserved { seeker, next: Next::Scan }),
                false => self.rerank.add(seeker, candidates, ranking.scorers[0].resolution()),
            }
            ranking.codes_scored
        };
        self.routes.list[wave].iter().map(sweep).sum()
    }

    /// Walks for some routes, and queues their candidates. Returns the number of codes scored.
    fn walk(
        &mut self,
        terrain: &Terrain,
        target: &Target,
        mut waiting: Range<usize>,
        seekers: &[Seeker],
        phase: &mut Phase,
    ) -> Result<usize> {
        let (routes, planes) = (&self.routes, terrain.index.model.steps.len());
        let are_all_eligible = target.eligible.count(target.segment) == target.segment.rows();
        let query_of = |route: &Route| &routes.projected[route.seeker * planes..][..planes];
        let mut memory = Memory { prefetcher: &mut self.prefetcher, phase };
        let lanes = self.walks.len().min(waiting.len());
        let (mut walking, mut unfinished, mut scored) = ([None::<&Route>; LANES], waiting.len(), 0);
        // Each turn takes four walks one part of a step further. So what one part asks for has the
        // others' work to arrive in.
        let [mut locating, mut gathering, mut screening, mut advancing] =
            [0, 1, 2, 3].map(|behind| (3 * lanes - behind) % lanes);
        while unfinished > 0 {
            self.walks[locating].locate(terrain, &mut memory);
            let walk = &mut self.walks[gathering];
            if walking[gathering].is_none()
                && let Some(route) = waiting.next().map(|next| &routes.list[next])
            {
                walk.start(
                    terrain,
                    query_of(route),
                    &routes.leaves[route.leaves.clone()],
                    seekers[route.seeker].hidden,
                );
                walking[gathering] = Some(route);
            }
            walk.gather(terrain, &mut memory);
            self.walks[screening].screen(terrain, &mut memory);
            let walk = &mut self.walks[advancing];
            let has_ended = |route: &mut &Route| {
                walk.advance(terrain, &mut memory)
                    && !walk.start_again_if_crowded(terrain, seekers[route.seeker].hidden)
            };
            if let Some(route) = walking[advancing].take_if(has_ended) {
                let findable = terrain.index.rows as usize - seekers[route.seeker].hidden.len();
                let (seeker, resolution) = (route.seeker, walk.ranking.scorers[0].resolution());
                match walk.candidates() {
                    few if few.len() < terrain.policy.depth.min(findable) => {
                        self.unserved.push(Unserved { seeker, next: Next::Sweep })
                    }
                    all if are_all_eligible => self.rerank.add(seeker, all, resolution),
                    all => {
                        self.live.take_from(all, target.eligible)?;
                        match self.live.deeper(target, terrain, &seekers[seeker], all)? {
                            None => self.rerank.add(seeker, &self.live.candidates, resolution),
                            Some(depth) => self.unserved.push(Unserved { seeker, next: Next::Walk(depth) }),
                        }
                    }
                }
                (unfinished, scored) = (unfinished - 1, scored + walk.ranking.codes_scored);
                if let Some(next) = routes.list.get(waiting.start) {
                    prefetch_all(query_of(next));
                    prefetch_all(&seekers[next.seeker..][..1]);
                    prefetch_all(&routes.leaves[next.leaves.clone()]);
                }
            }
            [locating, gathering, screening, advancing] =
                [if locating + 1 == lanes { 0 } else { locating + 1 }, locating, gathering, screening];
        }
        Ok(scored)
    }
}
