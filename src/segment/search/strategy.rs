//! The ways in which a search may be asked to go.

use crate::error::{Error, Result, named_enum};
use crate::method::{Graph, Method};

/// More restarts would only fill the memory.
const MAX_RESTARTS: usize = 1 << 20;

/// The parts of an index that a search uses. Distances are exact with each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Strategy {
    /// The best way that the file has to reach the asked quality.
    #[default]
    Auto,
    /// Compares the query with the rows whose code, in any table, is near its own. There may be fewer than `k`.
    Buckets {
        /// The largest code distance. The default is 2, or 0 for MinHash.
        max_hamming: Option<usize>,
    },
    /// Ranks all rows by their codes, and compares the query with the best. The effort is their number.
    Codes,
    /// Greedy walks on the graph. They may find fewer than `k` rows.
    Gnns(Gnns),
    /// A best-first walk on the graph. The effort is its width.
    Walk,
}

/// The settings of graph nearest-neighbour search (Hajebi et al. 2011), for each segment of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gnns {
    /// The number of walks. The default is 10.
    pub restarts: usize,
    /// The most steps of each. The default is 10.
    pub steps: usize,
    /// A step looks at so many of a row's nearest neighbours. The default is all that the graph has.
    pub expand: Option<usize>,
    /// Where the walks start.
    pub start: Start,
    /// Whether a walk ends at the first step that brings it no nearer.
    pub stops_early: bool,
}

impl Default for Gnns {
    fn default() -> Self {
        Gnns { restarts: 10, steps: 10, expand: None, start: Start::Random, stops_early: false }
    }
}

/// Where the walks of [`Gnns`] start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At random rows, which follow from the query and the file's seed.
    #[default]
    Random,
    /// At the rows whose codes are nearest to the query's.
    Hash,
}

named_enum!(Start, "start", { Random => "random", Hash => "hash" });

impl Strategy {
    /// Whether it cannot do without the queries' codes.
    pub(crate) fn needs_codes(self) -> bool {
        matches!(
            self,
            Strategy::Buckets { .. } | Strategy::Codes | Strategy::Gnns(Gnns { start: Start::Hash, .. })
        )
    }

    /// Fails unless a file made by `method` can be searched so.
    pub(crate) fn check(self, method: &Method) -> Result<()> {
        let problem = match self {
            _ if self.needs_codes() && !method.has_codes() => {
                "this search needs hash codes, and the index was built without a projection or given codes"
            }
            Strategy::Gnns(_) | Strategy::Walk if method.graph == Some(Graph::None) => {
                "this search needs a graph, and the index was built without one"
            }
            Strategy::Gnns(Gnns { expand: Some(_), .. }) if !method.has_knn_graph() => {
                "only a kNN graph lists neighbours nearest first, so that a step can take the first few"
            }
            Strategy::Gnns(
                Gnns { restarts: 0, .. } | Gnns { steps: 0, .. } | Gnns { expand: Some(0), .. },
            ) => "restarts, steps and expansions must be at least 1",
            Strategy::Gnns(Gnns { restarts, .. }) if restarts > MAX_RESTARTS => {
                return Err(Error::invalid(format!(
                    "there can be at most {MAX_RESTARTS} restarts, and not {restarts}"
                )));
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }
}
