//! Collecting a query's k nearest hits.

use crate::id::{Id, IdRef};

/// One result of a search. [`Index::fields_of`](crate::Index::fields_of) gives its fields.
#[derive(Clone)]
pub struct Hit {
    /// The row's id.
    pub id: Id,
    /// The exact distance to the stored vector, in single precision. Only a distance that is too large
    /// or too small for an `f32` uses the range of the `f64`.
    pub distance: f64,
    /// The place of its segment in the commit that was searched.
    pub(crate) member: u32,
    pub(crate) row: u32,
}

impl PartialEq for Hit {
    fn eq(&self, other: &Hit) -> bool {
        self.id == other.id && self.distance == other.distance
    }
}

impl std::fmt::Debug for Hit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Hit").field("id", &self.id).field("distance", &self.distance).finish()
    }
}

/// A hit whose id is still in the file.
#[derive(Clone, Copy)]
pub(crate) struct Found<'a> {
    id: IdRef<'a>,
    pub distance: f64,
    member: u32,
    pub row: u32,
}

impl Found<'_> {
    /// Nearer first, and then the smaller id.
    #[inline]
    fn is_before(&self, other: &Found) -> bool {
        self.distance < other.distance || (self.distance == other.distance && self.id < other.id)
    }
}

/// Up to this `k` the hits are kept in order. Beyond it they are gathered and selected in bulk.
const MAX_SORTED: usize = 32;

#[derive(Default)]
pub(crate) struct Nearest<'a> {
    /// The place of the segment that is being searched.
    pub member: u32,
    hits: Vec<Found<'a>>,
    k: usize,
    bound: f64,
}

impl<'a> Nearest<'a> {
    /// `k` must be at least 1.
    pub fn new(k: usize, radius: f64) -> Self {
        Nearest { member: 0, hits: Vec::with_capacity(k.min(MAX_SORTED) + 1), k, bound: radius }
    }

    /// No hit beyond this can be among the nearest.
    #[inline]
    pub fn bound(&self) -> f64 {
        self.bound
    }

    pub fn k(&self) -> usize {
        self.k
    }

    pub fn is_full(&self) -> bool {
        self.hits.len() >= self.k
    }

    /// Takes a hit that is within the bound.
    #[inline]
    pub fn push(&mut self, id: IdRef<'a>, row: u32, distance: f64) {
        let hit = Found { id, distance, member: self.member, row };
        self.hits.push(hit);
        if self.k > MAX_SORTED {
            return if self.hits.len() / 2 >= self.k {
                self.tighten()
            };
        }
        let mut place = self.hits.len() - 1;
        while place > 0 && hit.is_before(&self.hits[place - 1]) {
            self.hits[place] = self.hits[place - 1];
            place -= 1;
        }
        self.hits[place] = hit;
        self.hits.truncate(self.k);
        self.bound = self.hits.get(self.k - 1).map_or(self.bound, |last| last.distance);
    }

    /// Brings the bound up to date.
    #[inline]
    pub fn tighten(&mut self) {
        if self.k > MAX_SORTED && self.hits.len() >= self.k {
            self.bound = self.hits.select_nth_unstable_by(self.k - 1, order).1.distance;
            self.hits.truncate(self.k);
        }
    }

    pub fn into_hits(self) -> Vec<Hit> {
        let hit = |Found { id, distance, member, row }| Hit { id: id.into(), distance, member, row };
        self.into_sorted().into_iter().map(hit).collect()
    }

    pub fn into_sorted(mut self) -> Vec<Found<'a>> {
        if self.k > MAX_SORTED {
            self.tighten();
            self.hits.sort_unstable_by(order);
            self.hits.shrink_to_fit();
        }
        self.hits
    }
}

fn order(a: &Found, b: &Found) -> std::cmp::Ordering {
    a.distance.total_cmp(&b.distance).then_with(|| a.id.cmp(&b.id))
}
