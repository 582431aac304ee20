//! Finding each bag's best class with few searches.
//!
//! A descriptor's cost for a class is its squared distance to that class's nearest row. One search among all
//! classes gives the costs for those that it meets, and a floor under the others. Each bag's most promising
//! class is then completed by searches in its pool. Any other is searched only while it could still win.
//! If the searches are exact, so is the outcome.

use super::descriptors::Descriptors;
use super::nbnn::Pools;
use crate::{Quality, Result};
use std::ops::Range;

/// The hits of the search among all classes.
const SHORTLIST: usize = 32;
/// With so many rows in the average pool, an exact search among all classes costs more than it saves.
const LEAST_LARGE_POOL: u64 = 1000;
/// A rival's open costs are found in steps, between which it may drop out. Each takes so many times the one before.
const GROWTH: usize = 2;

/// A sum of costs, and its class. The less wins.
type Standing = (f64, usize);

pub(super) struct Contest<'a, 'c> {
    pools: &'a mut Pools<'c>,
    descriptors: &'a Descriptors,
    /// Their rows, bag after bag. From here on, a descriptor is known by its place in this list.
    rows: Vec<usize>,
    bags: Vec<Range<usize>>,
    /// For each descriptor: the least cost of any class that its shortlist lacks.
    floors: Vec<f64>,
    /// For each class: the descriptors whose shortlists have it, ascending, and their costs.
    listed: Vec<Vec<(usize, f64)>>,
    /// For each bag: the best class that is complete.
    best: Vec<Standing>,
}

/// One bag's costs for one class.
struct Entry {
    bag: usize,
    /// With the floors in place of those that are open, so that the sum can only grow.
    costs: Vec<f64>,
    /// Places in the bag. The last is searched first.
    open: Vec<usize>,
}

impl<'a, 'c> Contest<'a, 'c> {
    /// `members` are pairs of a bag and a row of `descriptors`, ascending.
    pub fn new(pools: &'a mut Pools<'c>, descriptors: &'a Descriptors, members: &[(usize, usize)]) -> Self {
        let mut bags: Vec<Range<usize>> = Vec::new();
        for bag in members.chunk_by(|one, next| one.0 == next.0) {
            let start = bags.last().map_or(0, |before| before.end);
            bags.push(start..start + bag.len());
        }
        Contest {
            rows: members.iter().map(|&(_, row)| row).collect(),
            floors: vec![0.0; members.len()],
            listed: vec![Vec::new(); pools.classes.len()],
            best: vec![(f64::INFINITY, usize::MAX); bags.len()],
            pools,
            descriptors,
            bags,
        }
    }

    /// Each bag's winner.
    pub fn decide(mut self) -> Result<Vec<Standing>> {
        let (classifier, classes) = (self.pools.classifier, self.pools.classes.len());
        if classifier.quality != Quality::Exact || classifier.examples() / (classes as u64) < LEAST_LARGE_POOL
        {
            self.shortlist()?;
        }
        let favourites = self.favourites();
        for is_favourite in [true, false] {
            for class in 0..classes {
                let bags = (0..self.bags.len()).filter(|&bag| (favourites[bag] == class) == is_favourite);
                let entries = bags.filter_map(|bag| self.entry(bag, class)).collect();
                self.complete(class, entries, if is_favourite { usize::MAX } else { 1 })?;
            }
        }
        Ok(self.best)
    }

    fn shortlist(&mut self) -> Result<()> {
        let Pools { classifier, classes, .. } = &*self.pools;
        let queries = self.descriptors.gather(self.rows.iter().copied())?;
        for (descriptor, hits) in classifier.nearest(queries.vectors()?, SHORTLIST)?.iter().enumerate() {
            for hit in hits {
                let class = classes.binary_search(&classifier.label_of(hit)?);
                let listed = &mut self.listed[class.map_err(|_| classifier.inconsistent())?];
                self.floors[descriptor] = hit.distance.powi(2);
                if listed.last().is_none_or(|&(last, _)| last != descriptor) {
                    listed.push((descriptor, self.floors[descriptor]));
                }
            }
        }
        Ok(())
    }

    /// For each bag, the class whose listed costs lie the furthest below the floors.
    fn favourites(&self) -> Vec<usize> {
        let bag_of = |descriptor| self.bags.partition_point(|bag| bag.end <= descriptor);
        let mut favourites = vec![(0.0, 0); self.bags.len()];
        for (class, listed) in self.listed.iter().enumerate() {
            for of_bag in listed.chunk_by(|one, next| bag_of(one.0) == bag_of(next.0)) {
                let lead: f64 = of_bag.iter().map(|&(descriptor, cost)| self.floors[descriptor] - cost).sum();
                let favourite = &mut favourites[bag_of(of_bag[0].0)];
                if lead > favourite.0 {
                    *favourite = (lead, class);
                }
            }
        }
        favourites.into_iter().map(|(_, class)| class).collect()
    }

    /// None if the shortlists show that the class cannot win.
    fn entry(&self, bag: usize, class: usize) -> Option<Entry> {
        let (Range { start, end }, listed) = (self.bags[bag].clone(), &self.listed[class]);
        let place_of = |bound| listed.partition_point(|&(descriptor, _)| descriptor < bound);
        let listed = &listed[place_of(start)..place_of(end)];
        let mut costs = self.floors[start..end].to_vec();
        listed.iter().for_each(|&(descriptor, cost)| costs[descriptor - start] = cost);
        if (costs.iter().sum(), class) > self.best[bag] {
            return None;
        }
        let is_open = |place: &usize| listed.binary_search_by_key(&(start + place), |known| known.0).is_err();
        let mut open: Vec<usize> = (0..costs.len()).filter(is_open).collect();
        // A descriptor that is far from all rows tends to add the most.
        open.sort_by(|&one, &other| costs[one].total_cmp(&costs[other]));
        Some(Entry { bag, costs, open })
    }

    /// Searches the pool of `class` until each entry has lost or is its bag's best. The first search takes
    /// `step` descriptors of each.
    fn complete(&mut self, class: usize, mut entries: Vec<Entry>, mut step: usize) -> Result<()> {
        loop {
            entries.retain(|Entry { bag, costs, open }| {
                let standing = (costs.iter().sum(), class);
                let can_win = standing < self.best[*bag];
                if can_win && open.is_empty() {
                    self.best[*bag] = standing;
                }
                can_win && !open.is_empty()
            });
            if entries.is_empty() {
                return Ok(());
            }
            let mut asked = Vec::new();
            for (number, Entry { open, .. }) in entries.iter_mut().enumerate() {
                asked.extend(open.drain(open.len().saturating_sub(step)..).map(|place| (number, place)));
            }
            let rows =
                asked.iter().map(|&(number, place)| self.rows[self.bags[entries[number].bag].start + place]);
            let costs = self.pools.costs(class, self.descriptors.gather(rows)?.vectors()?)?;
            asked
                .into_iter()
                .zip(costs)
                .for_each(|((number, place), cost)| entries[number].costs[place] = cost);
            step = step.saturating_mul(GROWTH);
        }
    }
}
