//! Every way in which a file can be searched. The crash simulation and the fuzz targets use this too.

use annfile::{Gnns, Graph, Method, Start, Strategy};

/// Those that a file made by `method` has the parts for.
pub fn strategies_of(method: &Method) -> Vec<Strategy> {
    let (has_codes, has_graph) = (method.has_codes(), method.graph != Some(Graph::None));
    let short = Gnns { restarts: 3, steps: 4, ..Gnns::default() };
    let expand = method.has_knn_graph().then_some(2);
    let all = [
        (true, Strategy::Auto),
        (has_codes, Strategy::Buckets { max_hamming: Some(0) }),
        (has_codes, Strategy::Buckets { max_hamming: Some(2) }),
        (has_codes, Strategy::Codes),
        (has_graph, Strategy::Walk),
        (has_graph, Strategy::Gnns(short)),
        (
            has_graph && has_codes,
            Strategy::Gnns(Gnns { start: Start::Hash, expand, stops_early: true, ..short }),
        ),
    ];
    all.into_iter().filter_map(|(is_there, strategy)| is_there.then_some(strategy)).collect()
}

/// Whether it may return fewer than `k` hits.
pub fn may_find_fewer(strategy: Strategy) -> bool {
    matches!(strategy, Strategy::Buckets { .. } | Strategy::Gnns(_))
}
