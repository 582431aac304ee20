//! Calibrating a file on its user's queries.

use super::draft::Draft;
use super::queries::{Queries, check_shape};
use super::{Index, Writer};
use crate::error::{Error, Result};
use crate::kernels::OwnedQuery;
use crate::method::Graph;
use crate::segment::{Probe, calibrated_strategy, effort_ratio, measure_tuning};
use crate::vectors::Vectors;

/// Fewer queries cannot show a recall of 0.95 for one hit.
const LEAST_QUERIES: usize = 100;
/// More would take longer, and hardly narrow the bounds.
const MOST_QUERIES: usize = 2000;

/// The result of [`Writer::tune`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The index with its new calibration.
    pub index: Index,
    /// How many of the queries were used. None are if every search of the file is exact, as when it is small.
    pub queries: usize,
}

impl Writer {
    /// Measures the recall that each effort gives for `queries`, and commits that, so that an asked recall
    /// holds for queries like them. It is for queries that do not resemble the rows, such as questions asked of passages.
    ///
    /// It needs at least 100 queries, and uses up to 2,000, evenly spread. They are not stored. The result
    /// is kept as a ratio to the file's own calibration, so it lasts through adds and compaction.
    pub fn tune(&self, queries: Vectors) -> Result<Tuned> {
        let (file, index) = self.lock()?;
        let (queries, shape) = (sampled(&index, queries)?, index.0.coder()?.map(|coder| &coder.shape));
        let calibrated = index
            .0
            .largest_first()
            .find_map(|(_, member)| Some((&*member.segment, calibrated_strategy(&member.segment)?)));
        let Some(largest) = calibrated else { return Ok(Tuned { index, queries: 0 }) };
        let method = index.method();
        if method.given_code_bytes.is_some() && method.graph != Some(Graph::SmallWorld) {
            return Err(Error::invalid("an index that searches by given codes cannot be tuned"));
        }
        let mut draft = Draft::after(&self.settings, file, &index.0, 0)?;
        draft.tuning = draft
            .run(usize::MAX, |draft| measure_tuning(draft.context(), largest, shape, &queries))?
            .within_limit();
        let index = draft.commit()?.0;
        self.remember(&index);
        Ok(Tuned { queries: queries.len(), index })
    }

    /// Commits a return to the file's own calibration.
    pub fn forget_tuning(&self) -> Result<Index> {
        let (file, index) = self.lock()?;
        if !index.is_tuned() {
            return Ok(index);
        }
        let mut draft = Draft::after(&self.settings, file, &index.0, 0)?;
        draft.tuning = None;
        Ok(draft.commit()?.0).inspect(|index| self.remember(index))
    }
}

impl Index {
    /// Whether [`Writer::tune`] has calibrated it on queries.
    pub fn is_tuned(&self) -> bool {
        self.0.manifest.tuning.is_some()
    }

    /// How many times the effort of the file's own calibration a search for `k` hits at `recall` takes.
    /// None where the tuning queries did not show that recall, so that such a search is exact.
    pub fn tuned_effort_ratio(&self, k: usize, recall: f64) -> Option<f64> {
        self.0.manifest.tuning.as_ref().map_or(Some(1.0), |tuning| effort_ratio(tuning, k, recall))
    }
}

/// The queries to use.
fn sampled(index: &Index, queries: Vectors) -> Result<Vec<Probe>> {
    let (kernels, schema) = (index.0.kernels, &index.0.manifest.schema);
    check_shape(schema, queries)?;
    let (rows, count) = (queries.rows(), queries.rows().min(MOST_QUERIES));
    if rows < LEAST_QUERIES {
        return Err(Error::invalid(format!(
            "tuning needs at least {LEAST_QUERIES} queries, and there are {rows}"
        )));
    }
    let (coder, mut probes) = (index.0.coder()?, Vec::with_capacity(count));
    for row in (0..count).map(|place| place * rows / count) {
        Queries::new(kernels, schema, queries.slice(row..row + 1), row)?.for_each(
            &index.0,
            row,
            |query| {
                let (encoding, bytes) = query.as_row(schema.encoding());
                let code = coder.map_or(Vec::new(), |coder| {
                    coder.codes((kernels, schema), [query].into_iter(), &[]).into()
                });
                probes.push(Probe {
                    query: OwnedQuery::of_row(kernels, encoding, schema.dim, bytes),
                    code,
                    row: None,
                });
            },
        )?;
    }
    Ok(probes)
}
