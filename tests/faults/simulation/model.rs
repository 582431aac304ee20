//! What an index should hold, in a plain map, and the comparison with what it does hold.

use super::naming::{id_of, number};
use super::strategies::{may_find_fewer, strategies_of};
use super::{Checked, ensure};
use annfile::{Column, FieldType, Fields, IdKind, Index, Quality, Row, Strategy, Value};
use std::collections::BTreeMap;

pub const DIM: usize = 6;

/// Stands for one vector and its fields.
pub type Stamp = u32;
pub const LARGE_STAMP: Stamp = 1 << 16;

#[derive(Clone, PartialEq)]
pub struct Model {
    pub rows: BTreeMap<u64, Stamp>,
    pub metadata: Vec<u8>,
    /// One more than the highest id ever used.
    pub next_id: u64,
    /// The file learns it from its first row.
    pub id_kind: IdKind,
}

/// Stamps below 256 give bytes, so that segments differ in their encodings.
pub fn vector(stamp: Stamp) -> [f32; DIM] {
    std::array::from_fn(|column| {
        let mixed = (u64::from(stamp) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (10 * column);
        if stamp < 256 { (mixed % 256) as f32 } else { (mixed % 1024) as f32 / 4.0 }
    })
}

/// With the zeros that a sparse row leaves out.
fn vector_of(row: &Row) -> Vec<f32> {
    let Some(indices) = &row.indices else { return row.vector.clone() };
    let mut vector = vec![0.0; DIM];
    indices.iter().zip(&row.vector).for_each(|(&index, &value)| vector[index as usize] = value);
    vector
}

pub fn values(stamps: &[Stamp]) -> Vec<f32> {
    stamps.iter().flat_map(|&stamp| vector(stamp)).collect()
}

/// Small stamps give no fields, middling ones a whole score, and large ones tags and a score that needs floats.
pub fn score(stamp: Stamp) -> Option<f64> {
    let parts = if stamp < LARGE_STAMP { 1.0 } else { 4.0 };
    (stamp >= 256 && !stamp.is_multiple_of(7)).then(|| f64::from(stamp % 40) / parts)
}

fn tags(stamp: Stamp) -> Value {
    (stamp >= LARGE_STAMP)
        .then(|| Vec::from_iter((0..stamp % 3).map(|tag| (stamp % 5 * tag).to_string())))
        .into()
}

/// The columns in which `stamps` have any value.
pub fn columns(stamps: &[Stamp]) -> Vec<Column> {
    let mut scores = Column::new("score", FieldType::Float, stamps.iter().map(|&stamp| score(stamp)));
    if stamps.iter().all(|&stamp| stamp < LARGE_STAMP) {
        scores.field_type = FieldType::Integer;
    }
    let all = [scores, Column::new("tags", FieldType::List, stamps.iter().map(|&stamp| tags(stamp)))];
    all.into_iter().filter(|column| column.values.iter().any(|value| *value != Value::Null)).collect()
}

fn are_fields_of(stamp: Stamp, fields: &Fields) -> bool {
    fields.get("score").and_then(Value::as_float) == score(stamp)
        && *fields.get("tags").unwrap_or(&Value::Null) == tags(stamp)
}

impl Model {
    pub fn new(id_kind: IdKind) -> Model {
        Model { rows: BTreeMap::new(), metadata: Vec::new(), next_id: 0, id_kind }
    }

    pub fn insert(&mut self, ids: &[u64], stamps: &[Stamp]) {
        self.rows.extend(ids.iter().copied().zip(stamps.iter().copied()));
        self.next_id = ids.iter().fold(self.next_id, |next, id| next.max(id + 1));
    }

    /// Whether `index` has exactly these rows and this metadata.
    pub fn matches(&self, index: &Index) -> Checked<bool> {
        if index.len() != self.rows.len() as u64
            || index.metadata() != self.metadata
            || index.id_kind() != (self.next_id > 0).then_some(self.id_kind)
        {
            return Ok(false);
        }
        let mut rows = index.rows();
        for (&id, &stamp) in &self.rows {
            let Some(row) = rows.next().transpose()? else { return Ok(false) };
            if row.id != id_of(self.id_kind, id)
                || vector_of(&row) != vector(stamp)
                || !are_fields_of(stamp, &row.fields)
            {
                return Ok(false);
            }
        }
        Ok(rows.next().is_none())
    }

    /// Looks up and searches around `id`, by every strategy. Tells whether a search used codes.
    pub fn check_queries(&self, index: &Index, id: u64) -> Checked<bool> {
        let stored = self.rows.get(&id).map(|&stamp| vector(stamp).to_vec());
        ensure!(
            index.get(id_of(self.id_kind, id))?.map(|row| vector_of(&row)) == stored,
            "get({id}) is wrong"
        );
        let query = stored.unwrap_or_else(|| vec![100.0; DIM]);
        let distance = |&stamp: &Stamp| {
            vector(stamp).iter().zip(&query).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
        };
        let mut truth: Vec<f64> = self.rows.values().map(distance).collect();
        truth.sort_by(f64::total_cmp);
        truth.truncate(3);
        let mut used_codes = false;
        let ways = strategies_of(&index.method()).into_iter().map(|strategy| (strategy, Quality::Effort(10)));
        for (strategy, quality) in ways.chain([(Strategy::Auto, Quality::Exact)]) {
            let batch = index.search_batch(annfile::Vectors::new(&query, DIM)?);
            let answers = batch.top(3).strategy(strategy).quality(quality).threads(1).run()?;
            let hits = &answers[0];
            ensure!(
                hits.len() == truth.len() || may_find_fewer(strategy) && hits.len() < truth.len(),
                "{strategy:?}, {quality:?} finds {hits:?}"
            );
            for (hit, least) in hits.iter().zip(&truth) {
                let is_near = |distance: f64| (hit.distance - distance).abs() < 1e-3;
                let stamp =
                    self.rows.get(&number(&hit.id)).ok_or_else(|| format!("{hit:?} is no live row"))?;
                ensure!(
                    is_near(distance(stamp)) && are_fields_of(*stamp, &index.fields_of(hit)?),
                    "{hit:?} is wrong"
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
