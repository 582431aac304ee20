//! The quality and the cost of a way to build the kNN graph.

use crate::error::{During, Error, Result};
use crate::index::Index;
use crate::method::{Graph, Method};
use crate::segment::{InputValues, KnnGraph, compared_pairs, train_hasher};
use std::sync::Arc;
use std::time::Instant;

/// How one way to build a kNN graph did.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GraphScore {
    /// The share of the exact graph's edges that it has. An edge as short as a row's last true one counts.
    pub recall: f64,
    /// The share of all pairs of rows that it compares.
    pub scan_rate: f64,
    /// The time to train, hash and compare, without reading the input or writing a file.
    pub seconds: f64,
}

/// Builds a kNN graph of the rows of `index` by `method`, without storing it, and compares it with the exact one.
///
/// The index has one segment, no deleted rows and no codes, like a fresh build with [`Graph::None`].
/// `threads` is 0 for one per core.
pub fn graph(index: &Index, method: Method, threads: usize) -> Result<GraphScore> {
    let (mut context, segment) = index.workbench(method)?;
    let method = context.schema.method;
    if !method.has_knn_graph() || method.given_code_bytes.is_some() {
        return Err(Error::invalid(
            "the graph to evaluate must be naive, fast or aknn, and make its own codes",
        ));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other);
    pool.during("start threads to evaluate", &index.0.path)?.install(|| {
        let (start, is_approximate) = (Instant::now(), method.graph == Some(Graph::Aknn));
        if is_approximate {
            context.hasher = Some(Arc::new(train_hasher(&context, segment, &InputValues::default())?));
        }
        let built = KnnGraph::build(&context, segment)?;
        let (seconds, pairs) =
            (start.elapsed().as_secs_f64(), (segment.rows() * (segment.rows() - 1)) as f64);
        let scan_rate = if is_approximate { compared_pairs(&context, segment)? as f64 / pairs } else { 1.0 };
        context.schema.method.graph = Some(Graph::Fast);
        let exact =
            (method.graph != Some(Graph::Fast)).then(|| KnnGraph::build(&context, segment)).transpose()?;
        Ok(GraphScore { recall: recall(&built, exact.as_ref().unwrap_or(&built)), scan_rate, seconds })
    })
}

fn recall(built: &KnnGraph, exact: &KnnGraph) -> f64 {
    let (mut right, mut all) = (0, 0);
    for (built, exact) in built.lists().zip(exact.lists()) {
        right += built.iter().filter(|edge| edge.distance <= exact[exact.len() - 1].distance).count();
        all += exact.len();
    }
    right as f64 / all as f64
}
