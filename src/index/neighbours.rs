//! The kNN graph of a file's live rows: as it is stored, or else by a search for each row.

use super::rows::Located;
use super::{Index, Member, Row};
use crate::error::Result;
use crate::graph::Csr;
use crate::id::Id;
use crate::method::Graph;
use crate::segment::{Hit, Nearest, Quality};
use crate::vectors::Vectors;

/// About so many values of rows, or hits, make one batch of searches.
const BATCH_VALUES: usize = 4 << 20;

type Neighbours = (Id, Vec<Hit>);

impl Index {
    /// Each row's `k` nearest others, by ascending id.
    ///
    /// They are those of the stored kNN graph, if that is one piece with no deleted rows and a degree of at least `k`.
    /// An approximate graph's lists may be short. Otherwise each row is searched for: exactly if the file's graph is
    /// exact, and else at the default recall.
    pub fn neighbours(&self, k: usize) -> impl Iterator<Item = Result<Neighbours>> {
        let mut order = self.0.in_id_order();
        let batch_rows =
            (BATCH_VALUES / self.0.manifest.schema.planned_dim().max(k.saturating_mul(8))).max(64);
        let batches = std::iter::from_fn(move || {
            let rows: Result<Vec<_>> = order.by_ref().take(batch_rows).collect();
            match rows.and_then(|rows| self.neighbours_of(&rows, k)) {
                Ok(lists) => (!lists.is_empty()).then(|| lists.into_iter().map(Ok).collect()),
                Err(error) => Some(vec![Err(error.in_file(&self.0.path))]),
            }
        });
        batches.flatten()
    }

    fn neighbours_of(&self, rows: &[Located], k: usize) -> Result<Vec<Neighbours>> {
        if let [Member { segment, deleted, .. }] = &self.0.members[..]
            && deleted.rows() == 0
            && let Some(graph) =
                segment.verified_knn_graph()?.filter(|graph| (1..=graph.max_degree).contains(&k))
        {
            return rows
                .iter()
                .map(|row| self.stored_neighbours(Csr { max_degree: k, ..graph }, row))
                .collect();
        }
        let rows: Vec<Row> = rows.iter().map(|row| self.0.vector_row(row)).collect::<Result<_>>()?;
        let values: Vec<f32> = rows.iter().flat_map(|row| &row.vector).copied().collect();
        let indices: Vec<u32> = rows.iter().flat_map(|row| row.indices.iter().flatten()).copied().collect();
        let mut starts = vec![0];
        rows.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.vector.len() as u64));
        let queries = match self.0.manifest.schema.is_sparse() {
            true => Vectors::sparse(&starts, &indices, &values, self.dim())?,
            false => Vectors::new(&values, self.dim())?,
        };
        let is_exact = matches!(self.method().graph, Some(Graph::Naive | Graph::Fast));
        let quality = if is_exact { Quality::Exact } else { Quality::default() };
        let answers = self.search_batch(queries).top(k.saturating_add(1)).quality(quality).run()?;
        let others = |(row, hits): (Row, &[Hit])| {
            let others = hits.iter().filter(|hit| hit.id != row.id).take(k).cloned().collect();
            (row.id, others)
        };
        Ok(rows.into_iter().zip(answers.iter()).map(others).collect())
    }

    fn stored_neighbours(&self, graph: Csr, own: &Located) -> Result<Neighbours> {
        let (kernels, segment) = (self.0.kernels, &own.member.segment);
        let (query, mut nearest) =
            (segment.query_of(kernels, own.row)?, Nearest::new(graph.max_degree, f64::INFINITY));
        let query = query.query(kernels, self.metric());
        for &row in graph.edges_of(own.row).iter().filter(|&&row| (row as usize) < segment.rows()) {
            nearest.push(segment.id(row)?, row, segment.distance(kernels, &query, row)?);
        }
        Ok((own.id.into(), nearest.into_hits()))
    }
}
