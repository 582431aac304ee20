//! Ground truth: a matrix with each query's true neighbours in a row, nearest first.

use std::path::Path;

use annfile::{Id, IdKind, Index};
use anyhow::{Context, Result, ensure};

use crate::convert::conform_id;
use crate::guard::guarded;
use crate::{Format, Options, Purpose, Rows, Source, counted, name_of};

const BATCH_ROWS: usize = 256;

/// The first `k` ids of every row, as ids of the kind that `index` has.
pub fn read_truth(path: &Path, queries: usize, k: usize, index: &Index) -> Result<Vec<Id>> {
    let read = || -> Result<_> {
        let source = Source::open(path, None)?;
        let holds_arrays = |format: &Format| {
            format.layout().is_some() || matches!(format, Format::Npz | Format::Safetensors | Format::Hdf5)
        };
        let format = Format::stated_by(&source).filter(holds_arrays).context(
            "cannot tell its format; the truth must be a .npy, .npz, .ivecs, .ibin, .safetensors or .hdf5 file",
        )?;
        let mut reader = format.open(source, &Options { purpose: Purpose::Truth, ..Options::default() })?;
        let columns = reader.found().dim;
        ensure!(columns >= k, "it holds {} a query, but -k is {k}", counted(columns as u64, "id"));
        let (mut ids, mut batch) = (Vec::new(), Rows::default());
        loop {
            batch.clear();
            reader.read(BATCH_ROWS, &mut batch)?;
            if batch.count == 0 {
                break;
            }
            ids.extend(batch.ids.chunks(columns).flat_map(|row| &row[..k]).cloned());
            ensure!(ids.len() <= queries * k, "it holds more rows than the {queries} of the queries");
        }
        let rows = ids.len() / k;
        ensure!(rows == queries, "it holds {}, but the queries have {queries}", counted(rows as u64, "row"));
        for (place, id) in ids.iter_mut().enumerate() {
            conform_id(id, index.id_kind().unwrap_or(IdKind::Number))
                .with_context(|| format!("row {}", place / k))?;
        }
        Ok(ids)
    };
    guarded(read).with_context(|| name_of(path))
}
