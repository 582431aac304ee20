//! What an index should hold, in a plain map, and the comparison with what it does hold.

use super::{Checked, ensure};
use annfile::{Index, Quality};
use std::collections::BTreeMap;

pub const DIM: usize = 6;

/// Stands for one vector.
pub type Stamp = u32;

#[derive(Clone, Default, PartialEq)]
pub struct Model {
    pub rows: BTreeMap<u64, Stamp>,
    pub metadata: Vec<u8>,
    /// One more than the highest id ever used.
    pub next_id: u64,
}

/// Stamps below 256 give bytes, so that segments differ in their encodings.
pub fn vector(stamp: Stamp) -> [f32; DIM] {
    std::array::from_fn(|column| {
        let mixed = (u64::from(stamp) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (10 * column);
        if stamp < 256 { (mixed % 256) as f32 } else { (mixed % 1024) as f32 / 4.0 }
    })
}

pub fn values(stamps: &[Stamp]) -> Vec<f32> {
    stamps.iter().flat_map(|&stamp| vector(stamp)).collect()
}

impl Model {
    pub fn insert(&mut self, ids: &[u64], stamps: &[Stamp]) {
        self.rows.extend(ids.iter().copied().zip(stamps.iter().copied()));
        self.next_id = ids.iter().fold(self.next_id, |next, id| next.max(id + 1));
    }

    /// Whether `index` has exactly these rows and this metadata.
    pub fn matches(&self, index: &Index) -> Checked<bool> {
        if index.len() != self.rows.len() as u64 || index.metadata() != self.metadata {
            return Ok(false);
        }
        let mut rows = index.rows();
        for (&id, &stamp) in &self.rows {
            if !rows.next().transpose()?.is_some_and(|row| row.id == id && row.vector == vector(stamp)) {
                return Ok(false);
            }
        }
        Ok(rows.next().is_none())
    }

    /// Looks up and searches around `id`. Tells whether a search used codes.
    pub fn check_queries(&self, index: &Index, id: u64) -> Checked<bool> {
        let stored = self.rows.get(&id).map(|&stamp| vector(stamp).to_vec());
        ensure!(index.get(id)?.map(|row| row.vector) == stored, "get({id}) is wrong");
        let query = stored.unwrap_or_else(|| vec![100.0; DIM]);
        let distance = |&stamp: &Stamp| {
            vector(stamp).iter().zip(&query).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
        };
        let mut truth: Vec<f64> = self.rows.values().map(distance).collect();
        truth.sort_by(f64::total_cmp);
        truth.truncate(3);
        let mut used_codes = false;
        for quality in [Quality::Exact, Quality::Effort(10)] {
            let batch = index.search_batch(annfile::Vectors::new(&query, DIM)?);
            let answers = batch.top(3).quality(quality).threads(1).run()?;
            let hits = &answers[0];
            ensure!(hits.len() == truth.len(), "{quality:?} finds {hits:?}");
            for (hit, least) in hits.iter().zip(&truth) {
                let is_near = |distance: f64| (hit.distance - distance).abs() < 1e-3;
                ensure!(
                    hit.id.number().and_then(|id| self.rows.get(&id)).map(distance).is_some_and(is_near),
                    "{hit:?} is no live row"
                );
                ensure!(!matches!(quality, Quality::Exact) || is_near(*least), "{hit:?} is not the nearest");
            }
            used_codes |= answers.work().codes_scored > 0;
        }
        Ok(used_codes)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (rows, metadata, next_id) = (self.rows.len(), self.metadata.len(), self.next_id);
        write!(formatter, "({rows} rows, {metadata} bytes of metadata, next id {next_id})")
    }
}
