//! An input as a file, and the uses that it is put to.

use crate::hits::assert_well_formed;
use crate::simulation::naming::id_of;
use crate::simulation::step::Site;
use crate::simulation::strategies::{may_find_fewer, strategies_of};
use crate::simulation::{FILE_NAME, temporary_folder};
use annfile::{
    Column, Element, Error, ErrorKind, FieldType, Filter, Id, IdKind, Index, Metric, Projection, Quality,
    Quantizer, Result, Row, Strategy, Thresholds, Vectors, Writer, field,
};
use std::path::{Path, PathBuf};

/// Enough for an exact search to take its path for batches.
const QUERIES: usize = 9;
/// A crafted file may have a thousand fields, which would only take time.
pub const FILTERED_FIELDS: usize = 8;
/// The second is the first that is selected in bulk.
const KS: [usize; 2] = [3, 33];

/// [`Specimen::change`] gives the first id a vector of zeros, and deletes the others.
pub const UPSERTED: u64 = 1;
pub const DELETED: [u64; 3] = [2, 100, 171];

pub struct Specimen {
    pub path: PathBuf,
    may_index: bool,
    _folder: tempfile::TempDir,
}

impl Specimen {
    pub fn new(bytes: &[u8]) -> Specimen {
        let folder = temporary_folder();
        let path = folder.path().join(FILE_NAME);
        std::fs::write(&path, bytes).expect("room for the input");
        // Indexing takes far longer than all the rest, so few inputs get it.
        Specimen { path, may_index: crc32fast::hash(bytes).is_multiple_of(16), _folder: folder }
    }

    pub fn writer(&self, path: &Path) -> Writer {
        let site = Site::unsynced(path);
        let least_indexed_rows = if self.may_index { 0 } else { usize::MAX };
        site.writer().thresholds(Thresholds { least_indexed_rows, ..site.thresholds })
    }

    /// Commits a transaction, with its upkeep.
    pub fn change(&self) -> Result<Index> {
        let mut transaction = self.writer(&self.path).begin()?;
        let zeros = vec![0f32; dense_dim(transaction.before())];
        let code = vec![0; transaction.before().method().given_code_bytes.unwrap_or(0)];
        let vectors = Vectors::new(&zeros, zeros.len())?;
        let (upserted, deleted) =
            (id_in(transaction.before(), UPSERTED), DELETED.map(|id| id_in(transaction.before(), id)));
        // This widens the seeds' integers, and a crafted file may have a field that cannot take it.
        let year = [Column::new("year", FieldType::Float, [0.5])];
        match transaction.upsert(vectors.with_fields(&year).with_codes(&code), &[&upserted]) {
            Err(error) if error.kind() == ErrorKind::Input => {
                transaction.upsert(vectors.with_codes(&code), &[&upserted])?
            }
            result => result?,
        }
        transaction.delete(&deleted[1..])?;
        transaction.delete_where(&Filter::ids(&deleted[..1]))?;
        let committed = transaction.commit()?;
        committed.upkeep.map(|()| committed.index)
    }
}

/// A sparse file takes dense vectors of any dimension, and its own may be billions.
fn dense_dim(index: &Index) -> usize {
    if index.element() == Element::Sparse { 16 } else { index.dim() }
}

/// The id of the index's own kind that stands for `number`.
pub fn id_in(index: &Index, number: u64) -> Id {
    id_of(index.id_kind().unwrap_or(IdKind::Number), number)
}

/// A file without a sound hash function needs a new one, which a projection or a quantizer may refuse to learn
/// from the rows that there are.
pub fn is_untrainable(error: &Error) -> bool {
    let Error::Invalid { message } = error else { return false };
    let subject = message.split(' ').next().unwrap_or_default();
    subject.parse::<Projection>().is_ok() || subject.parse::<Quantizer>().is_ok()
}

/// Only the file's content may be blamed for an error.
pub fn unless_refused<T>(result: Result<T>) -> Option<T> {
    let blames_file =
        |error: &Error| matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Foreign | ErrorKind::TooNew);
    result.inspect_err(|error| assert!(blames_file(error) || is_untrainable(error), "{error:?}")).ok()
}

/// Each use goes ahead whatever became of the others, as they read different sections.
pub fn read_in_every_way(index: &Index) -> Vec<Result<()>> {
    let qualities = [Quality::Effort(10), Quality::Recall(0.9), Quality::Exact];
    let searches = qualities
        .into_iter()
        .flat_map(|quality| KS.map(|k| search(index, k, (Strategy::Auto, quality), None)));
    let strategies =
        strategies_of(&index.method()).into_iter().filter(|&strategy| strategy != Strategy::Auto);
    let steered = strategies.map(|strategy| search(index, 3, (strategy, Quality::Effort(8)), None));
    let found = [0, 1, 100, u64::MAX].map(|id| look_up(index, &id_in(index, id)));
    let filtered = filters(index)
        .into_iter()
        .zip(qualities.into_iter().cycle())
        .map(|(filter, quality)| search(index, 3, (Strategy::Auto, quality), Some(&filter)));
    let whole = [describe(index), all_rows(index).map(drop), all_codes(index).map(drop), export_graph(index)];
    searches.chain(steered).chain(found).chain(filtered).chain(whole).collect()
}

/// Empty if the file has no hash codes.
pub fn all_codes(index: &Index) -> Result<Vec<(Id, Vec<u8>)>> {
    if index.method().has_codes() { index.codes()?.collect() } else { Ok(Vec::new()) }
}

/// Unless the graph is stored in one piece, this would only repeat the searches.
fn export_graph(index: &Index) -> Result<()> {
    if !index.method().has_knn_graph() || index.info()?.segments.len() != 1 {
        return Ok(());
    }
    index
        .neighbours(1)
        .try_for_each(|found| found.map(|(_, hits)| assert_well_formed(&hits, hits.len().min(1))))
}

fn has_right_length(index: &Index, row: &Row) -> bool {
    row.vector.len() == row.indices.as_ref().map_or(index.dim(), Vec::len)
}

/// Between them they read every array of a column, and the order of the ids.
fn filters(index: &Index) -> Vec<Filter> {
    let some_ids = || Filter::ids([3, 7, 500].map(|id| id_in(index, id)));
    let of_fields = index.fields().iter().take(FILTERED_FIELDS).flat_map(|own| {
        let name = || field(own.name());
        let test = match own.field_type() {
            FieldType::Integer | FieldType::Float => name().gt(-1),
            FieldType::Boolean => name().eq(true),
            FieldType::Text => name().starts_with("a"),
            FieldType::Timestamp => name().lt("1970-02-01"),
            FieldType::List => !name().contains("a"),
        };
        [test.clone().or(name().is_null()), test.and(some_ids())]
    });
    of_fields.chain([!some_ids(), Filter::callback(|id| id.to_string().len() % 2 == 0)]).collect()
}

pub fn all_rows(index: &Index) -> Result<Vec<Row>> {
    let rows: Vec<Row> = index.rows().collect::<Result<_>>()?;
    assert!(rows.is_sorted_by(|a, b| a.id < b.id), "the ids do not ascend");
    assert!(rows.iter().all(|row| has_right_length(index, row)));
    Ok(rows)
}

fn describe(index: &Index) -> Result<()> {
    let info = index.info()?;
    let live_rows = info.segments.iter().map(|segment| segment.rows - segment.deleted_rows);
    assert_eq!(live_rows.sum::<u64>(), index.len());
    assert!(info.hot_bytes <= info.file_bytes && info.reclaimable_bytes <= info.file_bytes, "{info:?}");
    assert!(index.metadata().len() <= 64 << 10);
    Ok(())
}

fn look_up(index: &Index, id: &Id) -> Result<()> {
    let found = index.get(id)?;
    assert_eq!(found.is_some(), index.contains(id)?);
    assert!(found.is_none_or(|row| has_right_length(index, &row)));
    Ok(())
}

fn search(
    index: &Index,
    k: usize,
    (strategy, quality): (Strategy, Quality),
    filter: Option<&Filter>,
) -> Result<()> {
    let (dim, code_bytes) = (dense_dim(index), index.method().given_code_bytes.unwrap_or(0));
    let bound = if index.element() == Element::Bit { 2 } else { 61 };
    let values: Vec<f32> = (0..QUERIES * dim).map(|at| (at * at % 61 % bound) as f32).collect();
    let codes: Vec<u8> = (0..QUERIES * code_bytes).map(|at| (at * 37) as u8).collect();
    let alone = index.search(&values[..dim]).codes(&codes[..code_bytes]);
    let batch = index.search_batch(Vectors::new(&values, dim)?).codes(&codes);
    let mut alone = alone.top(k).strategy(strategy).quality(quality);
    let mut batch = batch.top(k).strategy(strategy).quality(quality);
    let selection = filter.map(|filter| index.select(filter)).transpose()?;
    if let Some(selection) = &selection {
        (alone, batch) = (alone.filter(selection), batch.filter(selection));
    }
    let (alone, answers) = (alone.run()?, batch.threads(1).run()?);
    // A batch scans codes where one query probes their tables, and those of a crafted file may list any rows.
    if !index.method().has_codes() && index.metric() != Metric::Hamming {
        assert_eq!(answers[0], alone);
    }
    let rows = selection.as_ref().map_or(index.len(), |selection| selection.len());
    for hits in answers.iter().chain([&alone[..]]) {
        let most = rows.min(k as u64) as usize;
        assert_well_formed(hits, if may_find_fewer(strategy) { hits.len().min(most) } else { most });
    }
    alone.iter().try_for_each(|hit| index.fields_of(hit).map(drop))
}
